"""The scans that are only read (KITTI, nuScenes, OBJ, PTX), and what any scan says beside its positions."""

import functools
import gzip

import numpy as np
import pytest

from gpuspectral import files

# Without the time in it, so that every worker collects the same parameters.
gzipped = functools.partial(gzip.compress, mtime=0)

MESH = (
    "# a mesh\no one\nv 1 2 3\nvt 0 1\nvn 0 0 1\n v\t4 5 6.5 # unused\no two\nv 1 2 3\nf 1/1/1 3/1/1 1/1/1\n"
)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.obj", MESH),
        ("a.obj", "\ufeff" + MESH.replace("\n", "\r\n")),
        ("a.obj.gz", gzipped(MESH.encode())),
    ],
)
def test_every_vertex_of_a_mesh_keeps_its_place(name, data, load):
    cloud = load(name, data)
    assert files.select(cloud).X.tolist() == [[1, 2, 3], [4, 5, 6.5], [1, 2, 3]]
    assert cloud.normals is cloud.colors is cloud.viewpoint is None


def test_a_point_cloud_as_obj(load):
    cloud = load("a.obj", "vn 0 0 1\nv 1 2 3 1 0.5 0\nvn 0 1 0\nv 4 5 6 0 0 0.25\n")
    assert cloud.normals.tolist() == [[0, 0, 1], [0, 1, 0]]
    assert cloud.colors.tolist() == [[1, 0.5, 0], [0, 0, 0.25]]


def ptx(position, points):
    """A scan of two cells, turned a quarter about z."""
    axes = ["0 1 0", "-1 0 0", "0 0 1"]
    return "\n".join(["2", "1", position, *axes, *(f"{a} 0" for a in axes), f"{position} 1", *points, ""])


FIRST = ptx("512000 5403000 10", ["1 0 2 0.5 10 20 30", "0 0 0 0.5 0 0 0"])
SECOND = ptx("0 0 1", ["0 3 0 0.1", "4 0 0 0.2"])


@pytest.mark.parametrize("name", ["a.ptx", "a.ptx.gz"])
def test_ptx_scans_are_moved_into_one_frame(name, load):
    data = (FIRST + SECOND).replace("\n", "\r\n").encode()
    cloud = load(name, gzipped(data) if name.endswith("gz") else data)
    chosen = files.select(cloud)
    assert chosen.X.tolist() == [[512000, 5403001, 12], [-3, 0, 1], [0, 4, 1]]
    assert chosen.kept.tolist() == [True, False, True, True]
    assert cloud.viewpoint.tolist() == [[512000, 5403000, 10]] * 2 + [[0, 0, 1]] * 2
    assert (cloud.fields["scan"].tolist(), cloud.fields["green"][0]) == ([0, 0, 1, 1], 20)


PLY = "ply\nformat ascii 1.0\nelement vertex 2\n{}end_header\n"
XYZ = "".join(f"property float {axis}\n" for axis in "xyz")
PCD = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH {}\nHEIGHT {}\nVIEWPOINT {} 1 0 0 0\nDATA ascii\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.obj", MESH.replace("6.5", "6,5"), "'6,5' .* row 1, column 3"),
        ("a.obj", MESH.replace(" 6.5", ""), "requires 3 columns but 2 were found at row 2"),
        ("a.obj", "o empty\n", "no vertices"),
        ("a.ptx", FIRST + SECOND.replace("0.2", "?"), r"'\?' .* row 1, column 4"),
        ("a.ptx", FIRST.rpartition("0 0 0 0.5")[0], "claims 2 points but the file holds 1"),
        ("a.ptx", FIRST + "1 2 3 0.5 1 2 3\n", "scan 2 does not start"),
        ("a.ply", PLY.format(XYZ) + "1 2 3\n\n4 five 6\n", "'five' .* row 1, column 2"),
        ("a.pcd", PCD.format(2, 1, "0 0 0") + "1 2 3\n4 5 six\n", "'six' .* row 1, column 3"),
        ("a.ply.gz", gzipped(b"ply"), "only text may be gzipped"),
        ("a.xyz.gz", gzipped(b"1 2 3\n" * 99)[:-9], "truncated"),
    ],
)
def test_damage_is_named(name, text, message, load):
    with pytest.raises(ValueError, match=message):
        load(name, text)


@pytest.mark.parametrize(
    ("grid", "position", "expected"),
    [((2, 1), "0 0 0", None), ((1, 2), "0 0 0", [0] * 3), ((2, 1), "1 2 3", [1, 2, 3])],
)
def test_the_origin_is_a_viewpoint_only_in_an_organised_pcd(grid, position, expected, load):
    np.testing.assert_equal(load("a.pcd", PCD.format(*grid, position) + "1 2 3\n4 5 6\n").viewpoint, expected)


@pytest.mark.parametrize(
    "header",
    [
        "nx,ny,nz,red,green,blue,intensity,classification",
        "NormalX,NormalY,NormalZ,Red,Green,Blue,Intensity,Classification",
        "normal_x,normal_y,normal_z,R,G,B,scalar_Intensity,scalar_Classification",
    ],
)
def test_attributes_under_each_program_s_names(header, load):
    cloud = load("a.csv", f"x,y,z,{header}\n1,2,3,0,0,1,255,0,0,7,2\n")
    assert (cloud.normals.tolist(), cloud.colors.tolist()) == ([[0, 0, 1]], [[1, 0, 0]])
    assert (cloud.intensity.tolist(), cloud.classification.tolist()) == ([7], [2])
