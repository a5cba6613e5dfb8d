"""The demo, and what only a process of its own shows: imports, a terminal, missing libraries."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import gpuspectral
from gpuspectral import datasets
from gpuspectral.cli import main

OPTIONAL = ["matplotlib", "laspy", "lazrs", "pandas", "pye57", "pyproj", "lzf", "dask", "cupy"]
OPTIONAL += ["shapely", "h5py", "safetensors"]
ENVIRONMENT = os.environ | {
    "PYTHONPATH": os.pathsep.join([str(Path(gpuspectral.__file__).parents[1]), *sys.path])
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def without(libraries, *commands):
    """Run the commands in a process that cannot import these libraries."""
    script = f"""
import sys
from contextlib import suppress

class Absent:
    def find_spec(name, *_):
        if name in {libraries}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)

sys.meta_path.insert(0, Absent)
from gpuspectral.cli import main

for command in {commands}:
    with suppress(SystemExit):
        main(command.split())
"""
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=ENVIRONMENT)


def accuracies(summary):
    return list(map(float, re.search(r"accuracy +ARI ([\d.]+).*k-means scores ([\d.]+)", summary).groups()))


def test_help_waits_for_no_library():
    result = without(
        ["numpy", "scipy", "sklearn", "tqdm", "pyarrow", *OPTIONAL], "--help", "cluster -h", "--version"
    )
    assert result.stderr == ""
    assert all(word in result.stdout for word in ("demo", "check", "--ignore-class", gpuspectral.__version__))


def test_the_base_install_runs_the_demo_and_names_the_extras():
    np.savetxt("a.xyz", datasets.scene(300)[0])
    result = without(
        OPTIONAL,
        "demo -n 5000 --device cpu",
        "cluster a.xyz -o b.ply --device cpu",
        "cluster a.xyz -o b.laz",
        "cluster a.xyz --plot b.png",
    )
    assert accuracies(result.stdout)[0] > 0.98
    assert re.search(r"picture +none: .*gpuspectral\[plot\]", result.stdout)
    assert [re.search(r"gpuspectral\[(\w+)\]", line)[1] for line in result.stderr.splitlines()] == [
        "files",
        "plot",
    ]
    assert sorted(os.listdir()) == ["a.xyz", "b.ply"]


def test_the_demo_beats_k_means_and_saves_a_picture(capsys):
    pytest.importorskip("matplotlib")
    Path("gpuspectral-demo.png").write_text("someone's")
    assert main(["demo", "-n", "5000"]) == 0
    summary = capsys.readouterr().out
    ours, kmeans = accuracies(summary)
    assert ours > 0.98 and kmeans < 0.6
    assert re.search(r"device +(cpu|cuda)", summary) and re.search(r"neighbours [\d.]+ m?s", summary)
    assert Path("gpuspectral-demo.png").read_text() == "someone's"
    assert Path("gpuspectral-demo-2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("options", ["-n 10", "--seed -1", "--plot nowhere/a.png", "--device gpu"])
def test_a_mistake_in_the_demo(options, capsys):
    assert main(["demo", "-n", "1000", *options.split()]) == 1
    errors = capsys.readouterr().err
    assert errors.count("\n") == 1 and options.split()[1] in errors


def test_check_runs_on_the_device_asked_for_and_passes_on_its_status(monkeypatch):
    monkeypatch.setattr("gpuspectral.selfcheck.run", {"cuda:1": 3}.get)
    assert main(["check", "--device", "cuda:1"]) == 3


def test_a_terminal_shows_each_stage_and_a_closed_pipe_is_no_error():
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    np.save("a.npy", datasets.rings(500)[0])
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-m", "gpuspectral", "cluster", "a.npy", "--device", "cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=ENVIRONMENT) as process:
        process.stdout.close()
        os.close(terminal)
        shown = b""
        with open(screen, "rb", buffering=0) as output, suppress(OSError):  # Linux ends a terminal with EIO
            while chunk := output.read(4096):
                shown += chunk
    assert re.search(b"reading a.npy.*neighbours.*eigenvectors.*done.*writing", shown, re.DOTALL)
    assert process.returncode == 0


def test_a_fit_waits_for_no_statistics_and_they_still_work():
    np.save("a.npy", datasets.rings(300)[0])
    script = """
import sys
from gpuspectral.cli import main

assert main("cluster a.npy -k 3 --device cpu -q".split()) == 0
assert "scipy.stats" not in sys.modules
import pandas, scipy.stats, sklearn.utils.fixes

assert scipy.stats.rankdata([5, 3]).tolist() == [2, 1]
assert getattr(sklearn.utils.fixes, "pd", pandas).DataFrame is pandas.DataFrame
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=ENVIRONMENT)
    assert (result.returncode, result.stderr) == (0, "")


def test_checking_a_gpu_that_does_not_exist_is_an_error(capsys):
    assert main(["check", "--device", "cuda:99"]) == 1
    assert capsys.readouterr().err.startswith("gpuspectral: error: device='cuda:99' cannot be used")
