"""The command, from its words to its tables."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from bench import catalogue, inputs, planted
from bench.__main__ import main


def run(folder, *words):
    code = main([*map(str, words), "--device=cpu", f"--out={folder}"])
    saved = json.loads((folder / "results.json").read_text("utf-8"))
    return code, saved["records"], (folder / "results.md").read_text("utf-8")


def test_a_case_is_timed_and_scored_beside_its_peer(tmp_path, capsys):
    code, (ours, peer), text = run(tmp_path, "clusters30-1m", "--most-points=900")
    assert code == 0 and capsys.readouterr().out == text
    assert (ours["case"], ours["tool"], peer["tool"]) == ("clusters30-900", "gpuspectral", "k-means")
    assert ours["accuracy"]["ARI"] > 0.8 and ours["accuracy"]["clusters"] == 30
    assert ours["seconds"] in ours["warm"] and "neighbours" in ours["stages"]
    assert "cores of" in text and f"ARI {peer['accuracy']['ARI']:.3f}" in text


def test_our_failure_fails_the_run_and_the_other_cases_still_run(tmp_path):
    code, (failed, fine), text = run(tmp_path, "clusters50-20", "knn-200", "--peers", "none")
    assert code == 1 and failed["problem"].startswith("ValueError") and failed["problem"] in text
    assert fine["accuracy"] == {"recall": 1}


def test_a_folder_of_points_and_networks_is_scored_with_and_without_the_count(tmp_path):
    (sets := tmp_path / "sets").mkdir()
    points, truth = inputs.blobs(300, 3)
    np.savez(sets / "blobs.npz", X=points, y=np.where(np.arange(300) < 30, -1, truth))
    graph, communities = planted.communities(200)
    np.savez(sets / "network.npz", edges=np.column_stack(graph.nonzero()), y=communities)
    code, records, text = run(tmp_path, sets, "--peers", "scikit-learn", "k-means", "leiden", "hdbscan")
    scores = {(each["case"], each["tool"]): each["accuracy"]["ARI"] for each in records}
    assert code == 0 and len(scores) == 10 and "Seconds, leiden" in text
    assert scores["sets/network, auto", "leiden"] > 0.9 < scores["sets/blobs, count given", "k-means"]
    mean = (scores["sets/blobs, auto", "leiden"] + scores["sets/network, auto", "leiden"]) / 2
    assert re.search(rf"\| Mean +\| +[\d.]+ \| +{mean:.3f} \| +– \|", text)  # HDBSCAN takes no network


def test_a_file_is_scored_by_its_cut(tmp_path):
    np.save(path := tmp_path / "two.npy", np.r_[inputs.blobs(300, 1)[0], inputs.blobs(100, 1)[0] + 50])
    _, (record,), _ = run(tmp_path, path, "-k2", "--peers", "none")
    assert record["accuracy"] == {"edges cut": 0, "largest": 0.75}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        *(([name], "is no case") for name in ("scene", "scene-0", "scene3-1k", "clustersN-1k", "scene-x-1k")),
        (["gpu"], "a GPU is needed for tests, memcheck"),
        (["scene-1k", "--peers", "leiden"], "no peer leiden"),
        (["--limit=0"], "above 0"),
        ([Path(__file__).parent], "has no .npz file"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(words, message, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run(tmp_path, *words)
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_every_group_and_every_command_in_the_docs_names_cases():
    root, words = Path(__file__).parents[2], set(catalogue.GROUPS)
    for page in (root / "README.md", *root.glob("docs/*.md")):
        for given in re.findall(r"python -m bench((?: [a-z][\w-]*(?![\w./-]))+)", page.read_text("utf-8")):
            words.update(given.split())
    assert all(catalogue.case(name).tools for word in words for name in catalogue.names(word))
