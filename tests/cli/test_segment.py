"""``gpuspectral segment`` from a file to a file."""

import json
from pathlib import Path

import numpy as np
import pytest

from gpuspectral import datasets, files
from tests.scans import scenes

POINTS, TRUTH = datasets.yard(5000, 2)


@pytest.fixture
def run(command):
    """Run the command in a folder that holds scan.xyz."""
    np.savetxt("scan.xyz", POINTS, "%.4f")
    return lambda words: command(f"segment {words}")


def labels_in(path):
    return files.read(path).fields["ClusterID"].astype(int)


def write_csv(points, **fields):
    table = np.column_stack([points, *fields.values()])
    np.savetxt("scan.csv", table, "%.10g", ",", header=",".join([*"xyz", *fields]), comments="")


def test_one_command_writes_the_labels_the_tables_the_report_and_the_picture(run):
    pytest.importorskip("matplotlib")
    status, text = run("scan.xyz -o out.ply --table t.csv --adjacency a.csv --report r.json --plot p.png")
    labels, report = labels_in("out.ply"), json.loads(Path("r.json").read_text())
    assert status == 0 and scenes.f1(TRUTH, labels) == 1
    assert (
        "3, chosen from the data" in text and "t.csv, a.csv" in text and f"{report['voxel_size']:.3g}" in text
    )
    table = np.genfromtxt("t.csv", delimiter=",", names=True)
    assert table["points"].tolist() == np.bincount(labels).tolist() == report["segment_sizes"]
    assert table["ground"].tolist() == [1, 0, 0]
    assert table["max_z"][2] == pytest.approx(POINTS[:, 2].max(), abs=1e-4)
    assert np.loadtxt("a.csv", delimiter=",", skiprows=1)[:, :2].tolist() == [[0, 1], [1, 2]]
    assert Path("p.png").stat().st_size > 10_000


def test_superpoints_and_a_viewpoint_under_the_default_name(run):
    status, text = run("scan.xyz -k 120 --viewpoint=-1,2,30")
    assert status == 0 and "viewpoint -1, 2, 30" in text
    assert len(np.unique(np.loadtxt("scan.segmented.xyz")[:, -1])) == 120


def test_the_files_ground_class_and_normals_are_used(run):
    x, y = np.random.default_rng(0).uniform(0, 50, (2, 6000))
    roof = (abs(x - 25) < 22) & (abs(y - 25) < 22)
    write_csv(np.c_[x, y, 10 * roof], classification=2 - roof, nx=0 * x, ny=0 * x, nz=1 + 0 * x)
    status, text = run("scan.csv -o out.csv")
    assert status == 0 and "the file's normals, ground" in text
    np.testing.assert_array_equal(labels_in("out.csv"), roof)


def test_an_organised_pcd_gives_its_viewpoint_and_keeps_its_missing_returns(run):
    points = np.r_[POINTS[:-2], np.full((2, 3), np.nan)]
    header = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 100\nHEIGHT 50\n"
    np.savetxt(
        "scan.pcd",
        points,
        "%.4f",
        header=f"{header}VIEWPOINT 2 3 40 1 0 0 0\nPOINTS 5000\nDATA ascii",
        comments="",
    )
    status, text = run("scan.pcd -o out.npy")
    assert status == 0 and "viewpoint 2, 3, 40" in text
    assert np.flatnonzero(np.load("out.npy") < 0).tolist() == [4998, 4999]


@pytest.mark.parametrize("names", ["colour", "intensity", "red,intensity"])
def test_features_by_name(run, names):
    points = np.c_[np.random.default_rng(0).random((4000, 2)), np.zeros(4000)]
    paint = 255 * (points[:, 0] + points[:, 1] > 1)
    write_csv(points, red=paint, green=paint, blue=paint, intensity=paint)
    assert run(f"scan.csv -k 40 --features {names} -o out.npy")[0] == 0
    shares = np.bincount(labels := np.load("out.npy"), paint > 0) / np.bincount(labels)
    assert np.minimum(shares, 1 - shares).max() < 0.1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("scan.xyz --columns x,y", "needs x, y and z"),
        ("scan.xyz --features colour", "no 'colour'"),
        ("scan.xyz --viewpoint 1,2", "three finite numbers"),
        ("scan.xyz --viewpoint 1,2,nan", "three finite numbers"),
        ("absent.xyz --scene forest", "scene must be"),
        ("scan.xyz --report scan.xyz", "two purposes"),
        ("scan.xyz -o out.csv --table out.csv", "two purposes"),
        ("scan.xyz --table t.csv --adjacency t.csv", "two purposes"),
    ],
)
def test_refusals_write_nothing(run, words, message):
    status, text = run(words)
    assert status != 0 and message in text
    assert [path.name for path in Path().iterdir()] == ["scan.xyz"]
