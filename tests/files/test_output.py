"""What holds for every format: nothing lost, nothing half written, one line for an error."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from gpuspectral import files
from gpuspectral.files import ply
from gpuspectral.files.colors import cluster_colors

for library in ("laspy", "pye57", "pyarrow"):
    pytest.importorskip(library)

FORMATS = [".las", ".laz", ".ply", ".pcd", ".e57", ".xyz", ".csv", ".tsv", ".parquet"]


@pytest.fixture
def cloud(load, xyz):
    kinds = [("t", ">f8"), ("z", "f8"), ("x", "f8"), ("y", "f8"), ("red", "u1"), ("n", "i8"), ("on", "?")]
    rows = np.zeros(len(xyz), kinds)
    rows["x"], rows["y"], rows["z"] = xyz.T
    rows["t"], rows["red"], rows["n"], rows["on"] = np.pi, 200, -(2**40), True
    return load("a.npy", rows)


@pytest.mark.parametrize("suffix", FORMATS)
def test_fields_survive_every_format_and_a_second_run(suffix, cloud, save, xyz, labels):
    first = files.read(save(f"first{suffix}", cloud, labels))
    second = files.read(save(f"second{suffix}", first, labels[::-1], colors=True))
    for again in (first, second):
        # A LAS coordinate is an integer times a scale, which may differ in the last bit.
        np.testing.assert_allclose(files.select(again).X, xyz, rtol=4e-16 if ".la" in suffix else 0)
        for name in ("t", "n", "on"):
            np.testing.assert_array_equal(again.fields[name], cloud.fields[name])
    np.testing.assert_array_equal(second.fields["ClusterID"], labels[::-1])
    np.testing.assert_array_equal(second.fields["ClusterID_1"], labels)
    np.testing.assert_array_equal(second.fields["red"].astype(int) % 256, cluster_colors(labels[::-1])[:, 0])
    assert any((values == 200).all() for name, values in second.fields.items() if name.startswith("red_"))


def test_pts_has_a_count_and_the_coordinates_first(cloud, save, xyz, labels):
    path = save("a.pts", cloud, labels)
    assert path.read_text().startswith("40\n")
    np.testing.assert_array_equal(np.loadtxt(path, skiprows=1)[:, [0, 1, 2, -1]], np.c_[xyz, labels])


@pytest.mark.parametrize("suffix", [".las", ".laz", ".ply", ".pcd", ".e57", ".pts", ".parquet", ".npy"])
def test_a_truncated_file_is_one_line_of_error(suffix, cloud, load, save, labels, capfd):
    data = save(f"whole{suffix}", cloud, labels).read_bytes()
    for size in np.linspace(0, len(data) - 10, 12).astype(int):
        with pytest.raises(ValueError, match=rf"^cannot read .*cut\{suffix}: [^\n]+$"):
            load(f"cut{suffix}", data[:size])
    assert capfd.readouterr().err == ""


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(
    cloud, save, labels, tmp_path, monkeypatch
):
    def interrupted(path, *_):
        path.write_text("half")
        raise KeyboardInterrupt

    (tmp_path / "b.ply").write_text("old")
    monkeypatch.setattr(ply, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save("b.ply", cloud, labels)
    assert (tmp_path / "b.ply").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["a.npy", "b.ply"]


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_input_is_never_replaced(link, cloud, save, labels, tmp_path):
    if link:
        link(tmp_path / "a.npy", tmp_path / "b.npy")
    with pytest.raises(ValueError, match="is the input"):
        save("b.npy" if link else "a.npy", cloud, labels)


def test_a_private_file_stays_private(cloud, save, labels, tmp_path):
    (tmp_path / "b.npy").touch(0o600)
    assert save("b.npy", cloud, labels).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing/b.ply", "No such file"),
        ("a.npy/b.ply", "Not a directory"),
        (".", "regular"),
        ("b.obj", ".laz"),
    ],
)
def test_an_unwritable_path(name, message, cloud, tmp_path):
    with pytest.raises((OSError, ValueError), match=f"cannot write .*{message}"):
        files.check_output(tmp_path / name)


@pytest.mark.parametrize("suffix", [".las", ".ply", ".pcd", ".e57"])
def test_a_format_that_would_lose_a_field_is_refused(suffix, load):
    with pytest.raises(ValueError, match="cannot hold the text in the field 'name'"):
        files.check_fields(f"b{suffix}", load("a.csv", "x,y,z,name\n1,2,3,oak\n"))
    with pytest.raises(ValueError, match="needs x, y and z"):
        files.check_fields(f"b{suffix}", load("a.npy", np.eye(5)))


def test_labels_of_the_wrong_length(cloud, save):
    with pytest.raises(ValueError, match=r"each of the 40 rows.*shape \(2,\)"):
        save("b.ply", cloud, [0, 1])


def test_a_missing_library_names_the_extra(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "laspy", None)
    monkeypatch.delitem(sys.modules, "gpuspectral.files.las", raising=False)
    with pytest.raises(ImportError, match=r"needs laspy.*\[files\]"):
        load("a.laz", "LASF")


def test_colours_are_distinct():
    assert len(np.unique(cluster_colors(np.arange(-1, 200)), axis=0)) == 201


def test_on_arm_the_missing_e57_library_is_explained(load, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(ImportError, match="pye57, which has no wheel for this machine"):
        load("a.e57", "ASTM-E57")


@pytest.mark.parametrize("suffix", [*FORMATS, ".npy", ".csv.gz"])
@pytest.mark.parametrize("room", [100, 6000])
def test_a_full_disk_is_one_line_and_leaves_nothing(suffix, room, load, save, tmp_path):
    """A limit on the size of files fails a write as a full disk does."""
    resource = pytest.importorskip("resource")
    cloud = load("a.npy", np.random.default_rng(0).random((3000, 3)))
    files.check_output(tmp_path / f"b{suffix}")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match=rf"^cannot write \S*b\{suffix}: [^\n]*(too large|full)$"):
            save(f"b{suffix}", cloud, np.arange(3000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.listdir(tmp_path) == ["a.npy"]


@pytest.mark.skipif(os.name != "posix", reason="Windows ends a process without a signal")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_stopped_process_leaves_no_partial_file(name, tmp_path):
    script = f"""
import pathlib, signal
from gpuspectral.files.output import whole_file
signal.signal(signal.{name}, signal.SIG_DFL)
with whole_file(pathlib.Path({str(tmp_path / "b.ply")!r})) as scratch:
    scratch.write_text("half")
    signal.raise_signal(signal.{name})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -getattr(signal, name)
    assert os.listdir(tmp_path) == []
