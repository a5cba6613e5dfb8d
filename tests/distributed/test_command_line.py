"""``gpuspectral cluster`` and ``segment`` on many tiles."""

import json
from pathlib import Path

import numpy as np
import psutil
import pytest
from sklearn.metrics import adjusted_rand_score

from gpuspectral import datasets, files
from gpuspectral.cli import main
from tests.scans import scenes

RINGS, TRUTH = datasets.rings(1500)
SCAN = np.c_[RINGS, 0.1 * RINGS[:, 0]] + [512_000, 5_403_000, 300]
WEST = RINGS[:, 0] < 0  # every ring lies in both tiles


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds west.xyz and east.xyz. Returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    np.savetxt("west.xyz", SCAN[WEST], "%.4f")
    np.savetxt("east.xyz", SCAN[~WEST], "%.4f")

    def run(command):
        return main(["cluster", "-k", "3", "--device", "cpu", *command.split()]), *capsys.readouterr()

    return run


def test_las_tiles_come_back_with_their_fields_and_one_labelling(run, client, cluster):
    laspy = pytest.importorskip("laspy")
    tiles = {"west.laz": (SCAN[WEST], 1), "ground.laz": (SCAN[:50] - 1, 2), "east.laz": (SCAN[~WEST], 1)}
    for name, (points, kind) in tiles.items():
        tile = laspy.LasData(laspy.LasHeader(point_format=1))
        tile.header.scales, tile.header.offsets = np.full(3, 0.001), points[0].round()
        tile.x, tile.y, tile.z = points.T
        tile.classification, tile.gps_time = np.full(len(points), kind), np.arange(len(points)) / 7
        tile.write(name)
    options = f"--scheduler {cluster.scheduler_address} --ignore-class 2 -o out --report report.json"
    status, summary, errors = run(f"{' '.join(tiles)} {options}")
    assert (errors, status) == ("", 0)
    assert "3 tiles: 1,550 rows" in summary and "50 of class 2" in summary
    west, ground, east = written = [laspy.read(Path("out", name)) for name in tiles]
    for old, new in zip(map(laspy.read, tiles), written, strict=True):
        assert all(np.array_equal(old[field], new[field]) for field in old.point_format.dimension_names)
    labels = np.r_[west.ClusterID, east.ClusterID]
    assert adjusted_rand_score(np.r_[TRUTH[WEST], TRUTH[~WEST]], labels) == 1
    assert (ground.ClusterID == -1).all()
    assert json.loads(Path("report.json").read_text())["cluster_sizes"] == np.bincount(labels).tolist()


def test_a_cluster_of_its_own(run):
    assert run("west.xyz east.xyz --workers 1 -q") == (0, "", "")
    written = np.concatenate([np.loadtxt(f"clustered/{name}.xyz") for name in ("west", "east")])
    np.testing.assert_allclose(written[:, :3], np.r_[SCAN[WEST], SCAN[~WEST]], rtol=0, atol=1e-4)
    assert adjusted_rand_score(np.r_[TRUTH[WEST], TRUTH[~WEST]], written[:, 3]) == 1


def test_an_object_has_one_label_across_tiles(run, client, cluster, capsys):
    laspy = pytest.importorskip("laspy")
    points, truth = scenes.town(width=112)
    west = points[:, 0] < np.median(points[:, 0])  # through the middle row of houses
    for name, rows in {"west.laz": west, "east.laz": ~west}.items():
        tile = laspy.LasData(laspy.LasHeader(point_format=1))
        tile.header.scales, tile.header.offsets = np.full(3, 0.001), points[0].round()
        tile.x, tile.y, tile.z = points[rows].T
        tile.classification, tile.intensity = 1 + (truth[rows] == 0), 100 * (truth[rows] > 0)
        tile.write(name)
    options = f"--scheduler {cluster.scheduler_address} --device cpu --features intensity"
    command = f"segment west.laz east.laz {options} -o objects --table objects.csv --report report.json"
    assert main(command.split()) == 0 and "2 tiles" in capsys.readouterr().out
    written = [np.array(laspy.read(Path("objects", name)).ClusterID) for name in ("west.laz", "east.laz")]
    labels, truth = np.concatenate(written), np.r_[truth[west], truth[~west]]
    assert scenes.f1(truth, labels) == 1 and len(np.intersect1d(*written)) >= 3
    sizes = np.genfromtxt("objects.csv", delimiter=",", names=True)["points"].tolist()
    assert (
        sizes == np.bincount(labels).tolist() == json.loads(Path("report.json").read_text())["segment_sizes"]
    )


def test_tiles_in_degrees_give_what_one_file_gives(run, client, cluster, monkeypatch):
    monkeypatch.setattr("gpuspectral.distributed.segmentation.SMALL_PART", 5000)  # no seam moves a label
    laspy, pyogrio, _ = map(pytest.importorskip, ["laspy", "pyogrio", "matplotlib"])
    points, _ = datasets.yard(5000, 2)
    points = points[points[:, 0].argsort()] / [73_000, 111_000, 1] + [8, 49, 100]
    for name, rows in {"all": points, "a": points[:2500], "b": points[2500:]}.items():
        np.savetxt(f"{name}.obj", rows, "v %.11f %.11f %.4f")
    options = "--crs EPSG:4326 --classify --device cpu -q"
    assert main(f"segment all.obj {options} -o all.laz --table all.gpkg".split()) == 0
    options += f" --scheduler {cluster.scheduler_address} -o out --table tiles.gpkg --plot p.png"
    assert main(f"segment a.obj b.obj {options}".split()) == 0 and Path("p.png").stat().st_size > 10_000
    whole, tiles = laspy.read("all.laz"), [files.read(f"out/{name}.ply").fields for name in "ab"]
    for name in ("ClusterID", "classification", "HeightAboveGround"):
        np.testing.assert_allclose(np.concatenate([tile[name] for tile in tiles]), whole[name], atol=1e-3)
    ours, theirs = (pyogrio.raw.read(name)[3] for name in ("tiles.gpkg", "all.gpkg"))
    np.testing.assert_allclose(np.array(ours, float), np.array(theirs, float), atol=1e-3)


@pytest.mark.parametrize(("second", "used"), [("2 3 40", [2, 3, 40]), ("1 1 30", "one for each point")])
def test_each_tile_brings_its_viewpoint(run, client, cluster, second, used):
    for name, points, place in zip(
        "ab", np.split(datasets.yard(2000, 2)[0], 2), ["2 3 40", second], strict=True
    ):
        header = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 1000\nHEIGHT 1\n"
        header += f"VIEWPOINT {place} 1 0 0 0\nPOINTS 1000\nDATA ascii"
        np.savetxt(f"{name}.pcd", points, "%.4f", header=header, comments="")
    assert main(f"segment a.pcd b.pcd --scheduler {cluster.scheduler_address} --report r.json".split()) == 0
    assert json.loads(Path("r.json").read_text())["viewpoint"] == used


def test_tiles_get_noise_probabilities_a_table_and_a_picture(run, client, cluster):
    pytest.importorskip("matplotlib")
    np.savetxt("east.xyz", np.r_[np.full((9, 3), np.nan), SCAN[~WEST], SCAN[:1] + 500], "%.4f")
    options = "--noise --probabilities --table c.csv --plot p.png -o out"
    status, summary, errors = run(f"west.xyz east.xyz --scheduler {cluster.scheduler_address} {options}")
    assert (errors, status) == ("", 0) and "found to be noise" in summary and Path("p.png").exists()
    written = {name: np.loadtxt(f"out/{name}") for name in ("west.xyz", "east.xyz")}
    assert written["east.xyz"][-1, 3] == -1 and np.median(written["west.xyz"][:, 4]) > 0.9
    table = files.read("c.csv", read_as="points").fields
    rows = zip(table["exemplar_file"], table["exemplar"].astype(int), strict=True)
    assert [written[name][row, 3] for name, row in rows] == [0, 1, 2]


def test_a_local_cluster_listens_on_loopback_only(client, cluster):
    processes = [psutil.Process(), *(psutil.Process(nanny.pid) for nanny in cluster.workers.values())]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("west.xyz --workers 0", "--workers must be at least 1"),
        ("west.xyz --workers 1 --sample-weight z", "--sample-weight is not available"),
        ("west.xyz --workers 1 --assign-labels bisect", "assign_labels='bisect' is not available on Dask"),
        ("west.xyz --workers 1 -o out.xyz", "-o must name a folder"),
        ("west.xyz east.xyz --workers 1 -o .", "is an input, which is never replaced"),
        ("west.xyz old/west.xyz --workers 1", "2 tiles would be written as west.xyz"),
    ],
)
def test_a_mistake_is_refused_before_a_cluster_starts(run, command, message, monkeypatch):
    monkeypatch.delattr("gpuspectral.cli.tiles.local_cluster")
    status, _, errors = run(command)
    assert status == 1 and message in errors and errors.count("\n") == 1


@pytest.mark.parametrize(
    ("tile", "message"), [("flat.xyz", "the same columns"), ("missing.xyz", "missing.xyz: No such file")]
)
def test_a_bad_tile_is_named_and_leaves_no_folder(run, client, cluster, tile, message):
    np.savetxt("flat.xyz", RINGS)
    status, _, errors = run(f"west.xyz {tile} --scheduler {cluster.scheduler_address} -o out")
    assert status == 1 and message in errors and errors.count("\n") == 1
    assert not Path("out").exists()
