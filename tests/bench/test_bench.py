"""The measuring tools give right figures and survive what they measure. No test here judges a speed."""

import json
import os
import sys
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.sparse
import scipy.spatial
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import kneighbors_graph

from bench import cases, gpu, inputs, memory, results, scores, suite, tasks, tools
from bench.__main__ import main
from bench.meter import Meter, Outcome
from bench.targets import TARGETS, verdicts
from bench.tools.base import Tool
from bench.tools.host import Scipy, Sklearn
from bench.tools.plain import PlainCupy
from bench.worker import Worker

CASES = {case.name: case for case in cases.catalogue()}


def small(name, n=600):
    return replace(CASES[name], points=n, make=partial(inputs.scene, n))


def measured(case, tool, our_ari=None):
    records = []
    tasks.measure(case, tool, Meter(tool.gpu, tool.wait, records.append), our_ari)
    return records[-1]


@pytest.fixture
def one_warm_call(monkeypatch):
    monkeypatch.setattr("bench.meter.ENOUGH_SECONDS", 0)


@pytest.mark.parametrize(
    "make",
    [inputs.scene, partial(inputs.discs, clusters=4), partial(inputs.blobs, clusters=8)]
    + [partial(inputs.embeddings, dimensions=64, clusters=10, intrinsic=each) for each in (16, 64)],
)
def test_clusters_touch_but_stand_out(make):
    points, labels = make(4000)
    graph = kneighbors_graph(points, 10).tocoo()
    assert points.dtype == np.float32
    assert connected_components(graph)[0] == 1
    assert 0.8 < (labels[graph.row] == labels[graph.col]).mean() < 1


def test_inputs_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(inputs, "CHUNK_VALUES", 300)
    threaded = inputs.scene(1050)[0]
    monkeypatch.setattr(inputs, "Threads", partial(inputs.Threads, 1))
    assert np.array_equal(inputs.scene(1050)[0], threaded)
    assert len(np.unique(threaded, axis=0)) == 1050


def test_power_law_has_hubs_and_communities():
    graph, labels = inputs.power_law(5000, 4)
    degrees, entries = np.diff(graph.indptr), graph.tocoo()
    assert (graph != graph.T).nnz == 0 and not graph.diagonal().any()
    assert degrees.min() > 0 and degrees.max() > 10 * np.median(degrees)
    assert (labels[entries.row] != labels[entries.col]).mean() == pytest.approx(0.15 * 3 / 4, abs=0.015)


def test_words_choose_cases_and_peers():
    def names(words, gpu):
        return {case.name for case in cases.choose(words, False, gpu)}

    assert len(CASES) == len(cases.catalogue())
    assert {name for target in TARGETS for name in target.cases} | cases.QUICK | cases.QUICK_ON_GPU <= set(
        CASES
    )
    assert names(["h100"], True) == {target.case for target in TARGETS if target.group == "h100"}
    assert names(["knn"], True) - names(["knn"], False) == names(["knn-10m"], False) == {"knn-10m"}
    assert [tool.name for tool in tools.choose(["sklearn-arpack", "raft"], False)[0]] == ["sklearn-arpack"]
    assert tools.choose(["none"], True) == ([], [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sceen", "no case is chosen by sceen"),
        ("--peers faiss", "no peer is called faiss"),
        ("--file missing.laz", "there is no file missing.laz"),
        ("100m", "meant for a GPU"),
        ("--budget 0", "must be above 0"),
        ("-k 0", "must be above 0"),
    ],
)
def test_mistakes_are_named(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main([*arguments.split(), "--device", "cpu"])
    assert message in capsys.readouterr().err


def test_a_run_writes_what_can_be_shown_again(tmp_path, capsys):
    np.save(tmp_path / "mine.npy", inputs.blobs(300, 2)[0])
    (tmp_path / "torn.npy").write_bytes(b"\x93NUMPY")
    files = [f"--file={tmp_path / name}" for name in ("torn.npy", "mine.npy")]
    code = main(["scene-1k", *files, "-k2", "--peers=sklearn-arpack", "--device=cpu", f"--out={tmp_path}"])
    saved = (tmp_path / "results.json").read_text("utf-8")
    records = {(each["case"], each["tool"]): each for each in json.loads(saved)["records"]}

    assert code == 1 and "torn.npy" in records["torn.npy", "gpuspectral"]["problem"]
    assert (
        records["scene-1k", "gpuspectral"]["ari"] > 0.9 and records["scene-1k", "sklearn-arpack"]["ari"] > 0.9
    )
    assert (
        0
        < sum(records["scene-1k", "gpuspectral"]["stages"].values())
        < records["scene-1k", "gpuspectral"]["seconds"]
    )
    assert records["mine.npy", "gpuspectral"]["largest"] == pytest.approx(0.5, abs=0.1)
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")
    printed = capsys.readouterr().out
    results.main([str(tmp_path / "results.json")] * 2)
    assert printed == capsys.readouterr().out == (tmp_path / "results.md").read_text("utf-8")
    assert "--file=mine.npy" in printed

    (tmp_path / "other.json").write_text(saved.replace('"cores": ', '"cores": 1'), "utf-8")
    with pytest.raises(ValueError, match="different hardware"):
        results.load([tmp_path / "results.json", tmp_path / "other.json"])


def test_a_failure_costs_one_record(monkeypatch):
    case, never = small("scene-1k", 300), float("inf")
    with closing(Worker(tools.Ours("cpu"))) as worker:
        assert worker.measure(replace(case, make=partial(os._exit, 3)), 60, never) == {
            "problem": "crashed with exit code 3"
        }
        assert worker.measure(replace(case, clusters=301), 60, never)["problem"].startswith("ValueError")
        assert worker.measure(CASES["first-100k"], 0.01, never)["more_than"] == 0.01
        asleep = replace(case, make=partial(time.sleep, 60))
        assert "budget" in worker.measure(asleep, 60, time.monotonic())["problem"]
        assert "seconds" in worker.measure(case, 60, never)
        monkeypatch.setattr("bench.worker.MEMORY_SHARE", 0)
        assert "of memory" in worker.measure(asleep, 60, never)["problem"]


def test_hopeless_sizes_are_not_tried():
    slow = {"case": "scene-100k", "family": "scene", "points": 100_000, "seconds": 3.0}
    assert suite.hopeless(CASES["scene-1m"], [slow], 10) == "scene-100k took 3.00 s"
    assert suite.hopeless(CASES["scene-1m"], [slow], 30) is None
    assert suite.hopeless(CASES["blobs-1m"], [slow], 10) is None


@pytest.mark.usefixtures("one_warm_call")
def test_a_peer_gets_the_cheapest_settings_that_are_right():
    case = small("scene-1k")
    truth = case.make()[1]

    class Guesser(Tool):
        ladder = tuple({"known": known} for known in (0, 590, 600))

        def fit(self, case, data, known):
            return Outcome(np.where(np.arange(600) < known, truth, 0))

    assert measured(case, Guesser(), our_ari=0.0)["settings"] == {"known": 0}
    assert measured(case, Guesser(), our_ari=0.95)["settings"] == {"known": 590}


class PlainNumpy(PlainCupy):
    """cupyx follows SciPy, so the same pipeline runs here."""

    library, sparse_library, gpu = "numpy", "scipy.sparse", False
    place, wait = Tool.place, Tool.wait


@pytest.mark.usefixtures("one_warm_call")
@pytest.mark.parametrize("tool", [PlainNumpy(), Sklearn("arpack")], ids=["plain", "sklearn"])
def test_peers_cluster_every_graph_that_they_claim(tool):
    discs = replace(CASES["discs-1k"], make=partial(inputs.discs, 600, 4))
    for case in (
        discs,
        replace(discs, parameters={"affinity": "rbf", "gamma": 20}),
        replace(discs, parameters={"affinity": "radius", "radius": 0.4}),
        replace(CASES["powerlaw-10k"], make=partial(inputs.power_law, 400, 4)),
    ):
        assert not tool.can(case) or measured(case, tool)["ari"] > 0.85


@pytest.mark.usefixtures("one_warm_call")
@pytest.mark.parametrize("tool", [tools.Ours("cpu"), Scipy(), PlainNumpy()], ids=["ours", "scipy", "plain"])
def test_stages_alone_are_scored(tool):
    assert measured(small("knn-1m"), tool)["recall"] == 1
    assert measured(small("eigen-1m"), tool)["accurate"]


@pytest.mark.usefixtures("one_warm_call")
def test_a_solver_that_skips_an_eigenvalue_is_not_accurate():
    class Skipper(Scipy):
        def eigenvectors(self, laplacian, count, *rest):
            return np.delete(np.linalg.eigh(laplacian.toarray())[1], 3, axis=1)[:, :count]

    assert not measured(small("eigen-1m", 300), Skipper())["accurate"]


@pytest.mark.usefixtures("one_warm_call")
def test_new_points_and_a_new_process_are_timed():
    assert measured(small("predict-1m", 2000), tools.Ours("cpu"))["ari"] > 0.9
    record = measured(small("first-100k"), tools.Ours("cpu"))
    assert list(record["cold"]) == list(record["cached"]) == ["import", "fit", "second fit"]


def test_scores_notice_wrong_answers():
    points = np.random.default_rng(0).random((500, 3))
    nearest = scipy.spatial.KDTree(points).query(points, 13)[1]
    for columns, recall in ((np.r_[:11], 1), (np.r_[1:11], 1), (np.r_[3:13], 0.8), (np.r_[[1] * 10], 0.1)):
        assert scores.of_neighbours(np, points, nearest[:, columns], 10)["recall"] == pytest.approx(recall)
    assert scores.of_labels(points, np.array([0, 0, 1, 1, -1, -1]), np.array([1, 1, 0, 0, 0, 1]))["ari"] == 1
    path = scipy.sparse.diags([np.ones(4), np.ones(4)], [-1, 1])
    assert scores.of_labels(path, None, np.array([0, 0, 0, 0, 1])) == {"edges_cut": 0.25, "largest": 0.8}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux resets a process's peak")
def test_host_peak_sees_what_was_freed():
    np.ones(20_000_000)  # an earlier and higher peak
    with memory.host_peak(record := {}):
        np.ones(10_000_000)
    assert record["host_bytes"] == pytest.approx(80e6, rel=0.1)


def test_targets_are_judged_against_the_fastest_right_peer():
    def record(tool, seconds, ari, **more):
        facts = {"case": "scene-1m", "gpu": False, "from_file": False, "points": 10**6, "host_bytes": 1}
        return facts | {"tool": tool, "seconds": seconds, "ari": ari} | more

    peers = [
        record("sklearn-lobpcg", 1, 0.3),
        record("sklearn-amg", 30, 0.99),
        record("sklearn-arpack", 99, 1),
    ]
    rows = [row[1:] for row in verdicts([record("gpuspectral", 12, 1, host_bytes=2), *peers])]
    assert rows[0] == ("3 times as fast as sklearn-amg", "2.50", False)
    assert [met for *_, met in rows[1:]] == [True, False]
    on_gpu = record("gpuspectral", 0.04, 1, gpu=True, device_bytes=7e8)
    assert [row[2:] for row in verdicts([on_gpu, *peers])] == [("40.0 ms", True), ("700", False)]


def test_the_gpu_command_shares_out_its_budget(tmp_path, monkeypatch, capsys):
    asked = {}

    def run(batch, seconds, log):
        asked[batch[0].name] = seconds
        return [(job.name, "ran out of time" if job.name == "racecheck" else "passed", "") for job in batch]

    monkeypatch.setattr(gpu, "why_no_gpu", lambda: None)
    monkeypatch.setattr(gpu, "run", run)
    assert gpu.main(["--parts=suite,tests", "--budget=8000", f"--out={tmp_path}", "h100"]) == 0
    assert list(asked) == ["tests", "suite"]
    assert list(asked.values()) == pytest.approx([3000, 8000], rel=0.05)  # the tests left their share unused
    assert gpu.main([f"--out={tmp_path}"]) == 1
    assert "ran out of time" in capsys.readouterr().out


def test_gpu_jobs_end_within_their_time(tmp_path, capsys):
    programs = {
        "fine": "pass",
        "broken": "raise SystemExit('the cause')",
        "stuck": "import time; time.sleep(60)",
    }
    batch = [gpu.Job(name, [sys.executable, "-Sc", code]) for name, code in programs.items()]
    finished = gpu.run([*batch[:2], gpu.Job("absent", ["no-such-program"])], 60, tmp_path / "log")
    assert [row[1].split()[0] for row in finished] == ["not", "passed", "failed"]
    assert "the cause" in capsys.readouterr().out
    assert "# broken: failed with exit code 1\n\nthe cause" in (tmp_path / "log").read_text("utf-8")
    assert gpu.run(batch[2:], 0.1, None)[0][1] == "ran out of time"
    command = gpu.jobs("suite", 115, tmp_path, ["h100", "--peers", "raft"])[0].command
    options = gpu.suite_parser().parse_args(command[command.index("bench") + 1 :])
    assert (options.words, options.peers, options.budget, options.out) == (["h100"], ["raft"], 100, tmp_path)
