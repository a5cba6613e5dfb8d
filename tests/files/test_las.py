"""LAS and LAZ, checked with laspy on records of random bytes."""

import struct

import numpy as np
import pytest

from gpuspectral import files
from gpuspectral.files.colors import cluster_colors

laspy = pytest.importorskip("laspy")
WktCoordinateSystemVlr, VLRList = laspy.vlrs.known.WktCoordinateSystemVlr, laspy.vlrs.vlrlist.VLRList

WKT = 'PROJCS["' + "a long name " * 100 + '"]'


def random_las(path, point_format, version=None, n=40):
    header = laspy.LasHeader(point_format=point_format, version=version)
    header.scales, header.offsets = np.array([0.001, 0.00025, 0.01]), np.array([512_000.0, 5_403_000.0, 0])
    header.add_extra_dim(laspy.ExtraBytesParams("range", "u2", "m", np.array([5.0]), np.array([0.1]), [9]))
    header.add_extra_dim(laspy.ExtraBytesParams("normal", "3i2"))
    header.vlrs += [WktCoordinateSystemVlr(WKT), laspy.VLR("someone", 7, "private", b"\x00\x01\xff")]
    dtype = header.point_format.dtype()
    # Small bytes make floats finite, and keep every point in one scanner channel.
    records = np.random.default_rng(0).integers(0, 16, (n, dtype.itemsize), np.uint8).view(dtype).ravel()
    las = laspy.LasData(header, laspy.PackedPointRecord(records, header.point_format))
    if header.version.minor == 4:
        las.evlrs = VLRList([laspy.VLR("someone", 8, "after the points", b"tail" * 10)])
    las.write(path)
    return las


def private_records(las):
    return [(r.record_id, r.record_data) for r in [*las.vlrs, *(las.evlrs or [])] if r.user_id == "someone"]


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("point_format", [0, 1, 3, 4, 6, 8])
def test_every_original_field_comes_back_identical(point_format, suffix, tmp_path, save, labels):
    old = random_las(tmp_path / f"a{suffix}", point_format)
    cloud = files.read(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(files.select(cloud).X, old.xyz[np.equal(old.withheld, 0)])

    new = laspy.read(save(f"b{suffix}", cloud, labels))
    assert new.header.are_points_compressed == (suffix == ".laz")
    assert (new.header.version, new.point_format.id) == (old.header.version, point_format)
    for name in old.point_format.dimension_names:
        np.testing.assert_array_equal(new[name], old[name], name)
    np.testing.assert_array_equal(new.xyz, old.xyz)
    np.testing.assert_array_equal(new["ClusterID"], labels)
    assert new.vlrs.get("WktCoordinateSystemVlr")[0].string == WKT
    assert private_records(new) == private_records(old)
    assert new.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[0].no_data == [9]


@pytest.mark.parametrize(("point_format", "version"), [(0, "1.1"), (1, "1.2"), (3, "1.2"), (6, "1.4")])
def test_colours_take_the_standard_fields_and_old_ones_move(point_format, version, tmp_path, save, labels):
    old = random_las(tmp_path / "a.las", point_format, version)
    new = laspy.read(save("b.las", files.read(tmp_path / "a.las"), labels, colors=True))
    np.testing.assert_array_equal(np.c_[new.red, new.green, new.blue] >> 8, cluster_colors(labels))
    for name in old.point_format.dimension_names:
        np.testing.assert_array_equal(
            new[name + "_1" if name in ("red", "green", "blue") else name], old[name]
        )


@pytest.mark.parametrize(("position", "patch"), [(25, b"\0"), (26, "Société".encode("latin-1"))])
def test_old_and_accented_headers_are_written_back(position, patch, tmp_path, load, save, labels):
    old = random_las(tmp_path / "a.las", 1, "1.1")
    data = bytearray((tmp_path / "a.las").read_bytes())
    data[position : position + len(patch)] = patch
    np.testing.assert_array_equal(laspy.read(save("b.las", load("a.las", data), labels)).xyz, old.xyz)


def test_an_index_into_the_old_file_is_dropped(tmp_path, load, save, labels):
    las = random_las(tmp_path / "a.laz", 6)
    las.vlrs.insert(0, laspy.VLR("copc", 1, "", bytes(160)))
    las.evlrs.append(laspy.VLR("copc", 1000, "", bytes(32)))
    las.write(tmp_path / "a.laz")
    new = laspy.read(save("b.laz", files.read(tmp_path / "a.laz"), labels))
    assert "copc" not in [record.user_id for record in [*new.vlrs, *new.evlrs]]


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("claim", [45, 4_000_000_000])
def test_a_header_that_claims_too_many_points(claim, suffix, tmp_path, load):
    random_las(tmp_path / f"a{suffix}", 3)
    data = bytearray((tmp_path / f"a{suffix}").read_bytes())
    struct.pack_into("<I", data, 107, claim)
    with pytest.raises(ValueError, match="truncated"):
        load(f"b{suffix}", data)


def test_a_header_that_claims_too_many_records(tmp_path, load):
    random_las(tmp_path / "a.las", 3)
    data = bytearray((tmp_path / "a.las").read_bytes())
    struct.pack_into("<I", data, 100, 2**31)
    with pytest.raises(ValueError, match="claims 2,147,483,648 records"):
        load("b.las", data)


@pytest.mark.parametrize(("colors", "version"), [(False, "1.1"), (True, "1.2")])
def test_the_version_rises_only_for_a_point_format_that_needs_it(colors, version, tmp_path, save, labels):
    random_las(tmp_path / "a.las", 1, "1.1")
    path = save("b.las", files.read(tmp_path / "a.las"), labels, colors=colors)
    assert str(laspy.read(path).header.version) == version


def test_a_damaged_chunk_table_does_not_abort_the_process(tmp_path, load):
    random_las(tmp_path / "a.laz", 3)
    data = bytearray((tmp_path / "a.laz").read_bytes())
    (table,) = struct.unpack_from("<q", data, struct.unpack_from("<I", data, 96)[0])
    struct.pack_into("<I", data, table + 4, 2**32 - 1)
    with pytest.raises(ValueError, match="damaged"):
        load("b.laz", data)


def test_a_file_cut_short_after_its_points(tmp_path, load):
    random_las(tmp_path / "a.las", 6)
    with pytest.raises(ValueError, match="truncated"):
        load("b.las", (tmp_path / "a.las").read_bytes()[:-5])


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".e57", ".parquet"])
def test_the_georeference_survives_other_formats(suffix, tmp_path, save, labels):
    random_las(tmp_path / "a.las", 1)
    between = files.read(save(f"b{suffix}", files.read(tmp_path / "a.las"), labels))
    assert laspy.read(save("c.las", between, labels)).vlrs.get("WktCoordinateSystemVlr")[0].string == WKT


def test_geotiff_keys_survive_other_formats(tmp_path, save, labels):
    import pyproj

    las = random_las(tmp_path / "a.las", 1)
    las.header.add_crs(pyproj.CRS("EPSG:32632"))
    las.write(tmp_path / "a.las")
    between = files.read(save("b.ply", files.read(tmp_path / "a.las"), labels))
    assert laspy.read(save("c.las", between, labels)).header.parse_crs().to_epsg() == 32632


def test_what_no_grid_holds_is_kept_in_full_beside_it(load, save):
    points = np.array([[0.25, np.pi, 1], [1000.125, np.e, np.nan]])
    las = laspy.read(save("a.las", load("a.npy", points), [0, -1]))
    assert list(las.point_format.extra_dimension_names) == ["exact_y", "exact_z", "ClusterID"]
    np.testing.assert_array_equal(np.c_[las.x, las.exact_y, las.exact_z], points)
    np.testing.assert_allclose(las.y, points[:, 1], atol=1e-9)


def test_a_field_takes_its_standard_place_only_if_it_fits(load, save):
    cloud = load("a.csv", "X,Y,Z,Classification,Intensity,return_number\n1,2,3,2,-5,1\n4,5,6,9,7,99\n")
    las = laspy.read(save("a.las", cloud, [0, 1]))
    assert np.c_[las.classification, las.Intensity_1, las.return_number_1].tolist() == [
        [2, -5, 1],
        [9, 7, 99],
    ]


@pytest.mark.parametrize("point_format", [1, 6])
def test_withheld_points_are_left_out_in_any_format(point_format, tmp_path, save, xyz, labels):
    las = laspy.create(point_format=point_format)
    las.header.offsets = xyz[0]
    las.xyz, las.withheld = xyz, np.arange(40) < 3
    las.write(tmp_path / "a.las")
    cloud = files.read(tmp_path / "a.las")
    for each in (cloud, files.read(save("b.ply", cloud, labels))):
        assert (files.select(each).skipped, files.select(each).kept.argmax()) == ({"withheld": 3}, 3)


WAVES = struct.pack("<H16sHQ32s", 0, b"LASF_Spec", 65_535, 100, b"waves") + bytes(range(100))


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(("version", "counted"), [("1.3", False), ("1.4", True), ("1.4", False)])
def test_the_waveform_record_follows_the_wider_points(version, counted, suffix, tmp_path, load, save, labels):
    random_las(tmp_path / "a.las", 4, version)
    data = bytearray((tmp_path / "a.las").read_bytes())
    data[6] |= 2  # the waveforms are internal
    struct.pack_into("<Q", data, 227, len(data))
    if counted:
        data[243] += 1
    path = save("b" + suffix, load("a.las", data + WAVES), labels)
    written = path.read_bytes()
    assert written[struct.unpack_from("<Q", written, 227)[0] :] == WAVES
    np.testing.assert_array_equal(files.read(path).fields["ClusterID"], labels)


def test_a_pointer_to_no_waveforms_is_cleared(tmp_path, load, save, labels):
    random_las(tmp_path / "a.las", 4, "1.3")
    data = bytearray((tmp_path / "a.las").read_bytes())
    struct.pack_into("<Q", data, 227, len(data))
    assert not laspy.read(
        save("b.las", load("a.las", data), labels)
    ).header.start_of_waveform_data_packet_record


@pytest.mark.parametrize("colors", [False, True])
@pytest.mark.parametrize("described", [False, True])
@pytest.mark.parametrize("count", [1, 3, 4, 8, 27])
def test_undocumented_extra_bytes_come_back(count, described, colors, tmp_path, load, save):
    las = laspy.create(point_format=0)
    las.x = [1.0]
    las.write(tmp_path / "a.las")
    data, extra = bytearray((tmp_path / "a.las").read_bytes()), bytes(range(1, count + 1))
    struct.pack_into("<H", data, 105, 20 + count)
    if described:  # as raw bytes, which is type 0
        description = struct.pack("<2xBB32s156x", 0, count, b"raw")
        data[227:227] = struct.pack("<H16sHH32s", 0, b"LASF_Spec", 4, 192, b"") + description
        struct.pack_into("<II", data, 96, 227 + 54 + 192, 1)
    path = save("b.las", load("a.las", data + extra), [5], colors=colors)
    assert path.read_bytes().endswith(extra + struct.pack("<i", 5))
    assert files.read(path).fields["ClusterID"].tolist() == [5]


def test_extra_fields_declare_their_true_range(tmp_path, save, labels):
    old = random_las(tmp_path / "a.las", 1)
    new = laspy.read(save("b.las", files.read(tmp_path / "a.las"), labels))
    scaled, vector, label = new.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs
    assert (label.min, label.max) == (-1, 2)
    np.testing.assert_allclose([*scaled.min, *scaled.max], [np.min(old["range"]), np.max(old["range"])])
    np.testing.assert_array_equal([vector.min, vector.max], [old.normal.min(axis=0), old.normal.max(axis=0)])


@pytest.mark.parametrize(
    ("names", "values"),
    [("red,green,blue", "255,51,0"), ("R,G,B", "1.0,0.2,0.0"), ("Red,Green,Blue", "65535,13107,0")],
)
def test_another_format_gets_16_bit_colours_and_a_first_return(names, values, load, save):
    las = laspy.read(save("a.las", load("a.csv", f"x,y,z,{names}\n1,2,3,{values}\n"), [0]))
    assert np.c_[las.red, las.green, las.blue].tolist() == [[65535, 13107, 0]]
    assert np.c_[las.return_number, las.number_of_returns].tolist() == [[1, 1]]


def test_pdal_s_names_take_their_standard_places(load, save):
    cloud = load("a.csv", "X,Y,Z,ReturnNumber,NumberOfReturns,GpsTime,PointSourceId\n1,2,3,2,3,4.5,6\n")
    las = laspy.read(save("a.las", cloud, [0]))
    assert np.c_[las.return_number, las.number_of_returns, las.gps_time].tolist() == [[2, 3, 4.5]]
    assert list(las.point_format.extra_dimension_names) == ["ClusterID"]


@pytest.mark.parametrize("scale", [1, 257])
def test_colours_are_packed_for_pcd(scale, tmp_path, save):
    pypcd4 = pytest.importorskip("pypcd4")
    las = laspy.create(point_format=2)
    las.x, las.red, las.green, las.blue = [1.0], [0x10 * scale], [0x20 * scale], [0xFF * scale]
    las.write(tmp_path / "a.las")
    pcd = pypcd4.PointCloud.from_path(save("b.pcd", files.read(tmp_path / "a.las"), [0])).pc_data
    assert pcd["rgb"].tolist() == [0x1020FF]
    assert scale == 1 or pcd["red"].tolist() == [0x1010]


@pytest.mark.parametrize("crs", ["EPSG:4979", "EPSG:8857", "EPSG:4978", "EPSG:32632+5703"])
def test_any_coordinate_system_can_be_written(crs, save):
    cloud = files.Cloud(dict(zip("xyz", np.eye(3), strict=True)), tuple("xyz"), crs=crs)
    assert laspy.read(save("a.laz", cloud, [0, 1, 2])).header.parse_crs().equals(crs)


@pytest.mark.parametrize(
    ("keys", "metres"),
    [
        ({3072: 2992, 3076: 9002, 4096: 5703, 4099: 9002}, [0.3048] * 3),
        ({3072: 2992, 4096: 5703}, [0.3048, 0.3048, 1]),
        ({3072: 26910, 3076: 9002}, [0.3048] * 2),
        ({3072: 26910, 3076: 9001, 4096: 5030}, [1, 1]),
        ({3072: 32767, 2048: 4269}, []),
    ],
)
def test_the_units_among_geotiff_keys_override_those_of_the_codes(keys, metres, tmp_path):
    import pyproj

    las = laspy.create(point_format=1)
    las.x = [1.0]
    entries = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys.items())]
    las.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", np.array(entries, "<u2").tobytes()))
    las.write(tmp_path / "a.las")
    crs = files.read(tmp_path / "a.las").crs
    assert [axis.unit_conversion_factor for axis in (pyproj.CRS(crs).axis_info if crs else [])] == metres


def test_padding_after_the_geotiff_keys_is_not_counted(tmp_path, save):
    keys = np.array([1, 1, 0, 1, 3072, 0, 1, 32632, 0, 0, 0, 0], "<u2").tobytes()
    las = laspy.create(point_format=1)
    las.x = [1.0]
    las.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", keys))
    las.write(tmp_path / "a.las")
    assert keys in save("b.las", files.read(tmp_path / "a.las"), [0]).read_bytes()


@pytest.mark.parametrize("point_format", [1, 6])
def test_classes_go_in_their_standard_place_and_keep_the_flags(point_format, tmp_path, save, labels):
    old = random_las(tmp_path / "a.las", point_format)
    old.synthetic = np.arange(40) % 2
    old.write(tmp_path / "a.las")
    extra = {"classification": np.arange(40) % 8, "HeightAboveGround": np.arange(40, dtype="f4")}
    new = laspy.read(save("b.laz", files.read(tmp_path / "a.las"), labels, label_field="treeID", extra=extra))
    assert list(new.point_format.extra_dimension_names) == ["range", "normal", "treeID", "HeightAboveGround"]
    for name, values in (extra | {"treeID": labels, "synthetic": old.synthetic}).items():
        np.testing.assert_array_equal(new[name], values, name)


@pytest.mark.parametrize("name", ["user_data", "PointSourceId", "X"])
def test_the_label_cannot_take_a_standard_name(name, load, save):
    with pytest.raises(ValueError, match="another name"):
        save("a.las", load("a.csv", "x,y,z\n1,2,3\n"), [0], label_field=name)
