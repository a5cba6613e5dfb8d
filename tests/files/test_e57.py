"""E57, checked with pye57's own reader and writer."""

import numpy as np
import pytest

from gpuspectral import files

pye57 = pytest.importorskip("pye57")
libe57 = pye57.libe57

QUARTER_TURN = np.array([np.sqrt(0.5), 0, 0, np.sqrt(0.5)])
STATION = np.array([512_000.0, 5_403_000.0, 310.0])
PHOTOGRAPH = np.arange(200, dtype=np.uint8)


@pytest.fixture
def survey(tmp_path):
    """Two scans with different poses and fields, a missing return and a photograph."""
    axes = {"cartesianX": np.array([1.0, 2.0]), "cartesianY": np.zeros(2), "cartesianZ": np.array([3.0, 4.0])}
    colors = {f"color{name}": np.array([10, 20], "u1") for name in ("Red", "Green", "Blue")}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(axes | colors, name="hall", rotation=QUARTER_TURN, translation=STATION)
        file.write_scan_raw(axes | {"cartesianInvalidState": np.array([2, 0], "i1")}, name="yard")
        image, blob = libe57.StructureNode(file.image_file), libe57.BlobNode(file.image_file, len(PHOTOGRAPH))
        image.set("jpegImage", blob)
        file.root["images2D"].append(image)
        blob.write(PHOTOGRAPH, 0, len(PHOTOGRAPH))
    return files.read(tmp_path / "a.e57")


def test_scans_are_moved_into_one_frame(survey):
    chosen = files.select(survey)
    expected = [STATION + np.array([0, 1, 3]), STATION + np.array([0, 2, 4]), [2, 0, 4]]
    np.testing.assert_allclose(chosen.X, expected, rtol=0, atol=1e-9)
    assert chosen.kept.tolist() == [True, True, False, True]
    assert survey.fields["scan"].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("colors", [False, True])
def test_scans_poses_and_photographs_come_back(colors, survey, save):
    path = save("b.e57", survey, [0, 1, -1, 1], colors=colors)
    with pye57.E57(str(path)) as file:
        assert [file.get_header(index)["name"].value() for index in (0, 1)] == ["hall", "yard"]
        np.testing.assert_array_equal(file.get_header(0).translation, STATION)
        arrays, buffers = file.make_buffers(["cartesianX"], 2)
        file.get_header(0).points.reader(buffers).read()
        assert arrays["cartesianX"].tolist() == [1, 2]
        np.testing.assert_array_equal(file.root["images2D"][0]["jpegImage"].read_buffer(), PHOTOGRAPH)
    again = files.read(path)
    assert again.fields["ClusterID"].tolist() == [0, 1, -1, 1]
    assert again.fields["red_1" if colors else "red"][:2].tolist() == [10, 20]


def test_another_format_becomes_a_scan_that_pye57_reads(load, save, xyz, labels):
    xyz[0] = np.nan
    with pye57.E57(str(save("a.e57", load("a.npy", xyz), labels))) as file:
        scan = file.read_scan(0)
    np.testing.assert_array_equal(np.column_stack([scan[f"cartesian{axis}"] for axis in "XYZ"]), xyz[1:])


def test_spherical_coordinates_in_scaled_integers(tmp_path):
    stored = {"sphericalRange": 2000.0, "sphericalAzimuth": 500.0, "sphericalElevation": 0.0}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        image = file.image_file
        prototype, scan = libe57.StructureNode(image), libe57.StructureNode(image)
        for name in stored:
            prototype.set(name, libe57.ScaledIntegerNode(image, 0, 0, 10_000, 0.001, 0.0))
        points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
        scan.set("points", points)
        file.data3d.append(scan)
        arrays, buffers = file.make_buffers(stored, 1, do_scaling=False)
        for name, value in stored.items():
            arrays[name][0] = value
        writer = points.writer(buffers)
        writer.write(1)
        writer.close()
    cloud = files.read(tmp_path / "a.e57")
    np.testing.assert_allclose(files.select(cloud).X, [[2 * np.cos(0.5), 2 * np.sin(0.5), 0]])
    files.write(tmp_path / "b.e57", cloud, [0])
    np.testing.assert_array_equal(files.select(files.read(tmp_path / "b.e57")).X, files.select(cloud).X)


def test_each_row_knows_its_station(survey, load, save, xyz, labels):
    assert survey.viewpoint.tolist() == [STATION.tolist()] * 2 + [[0, 0, 0]] * 2
    assert files.read(save("b.e57", load("a.npy", xyz), labels)).viewpoint is None


def table(image, parent, name, record):
    """Write a table of one record, whose fields may be in structures."""
    prototype = libe57.StructureNode(image)
    for group in {path.split("/")[0] for path in record if "/" in path}:
        prototype.set(group, libe57.StructureNode(image))
    for path in record:
        prototype.set(path, libe57.FloatNode(image, 0.0, libe57.E57_DOUBLE))
    node = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
    parent.set(name, node)
    arrays, buffers = [np.array([value], float) for value in record.values()], libe57.VectorSourceDestBuffer()
    for path, values in zip(record, arrays, strict=True):
        buffers.append(libe57.SourceDestBuffer(image, path, values, 1, True, False))
    writer = node.writer(buffers)
    writer.write(1)
    writer.close()


def test_nested_records_come_back_and_normals_turn_with_the_scan(tmp_path, save):
    point = {"cartesianX": 1, "cartesianY": 0, "cartesianZ": 0, "nor:more/nor:depth": 7}
    point |= {"nor:normalX": 1, "nor:normalY": 0, "nor:normalZ": 0}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        image = file.image_file
        image.extensionsAdd("nor", "urn:normals")
        scan, pose, rotation = (libe57.StructureNode(image) for _ in range(3))
        for part, value in zip("wxyz", QUARTER_TURN, strict=True):
            rotation.set(part, libe57.FloatNode(image, value))
        pose.set("rotation", rotation)
        scan.set("pose", pose)
        file.data3d.append(scan)
        table(image, scan, "points", point)
        table(image, scan, "groups", {"pointCount": 1, "cartesianBounds/xMinimum": -2.5})
    path = save("b.e57", files.read(tmp_path / "a.e57"), [3])
    again = files.read(path)
    np.testing.assert_allclose(again.normals, [[0, 1, 0]], atol=1e-12)
    assert (again.fields["more_depth"].tolist(), again.fields["ClusterID"].tolist()) == ([7], [3])
    with pye57.E57(str(path)) as file:
        bound, buffers = np.empty(1), libe57.VectorSourceDestBuffer()
        buffers.append(libe57.SourceDestBuffer(file.image_file, "cartesianBounds/xMinimum", bound, 1))
        reader = file.data3d[0]["groups"].reader(buffers)
        reader.read()
        reader.close()
    assert bound == -2.5
