"""GeoParquet and GeoArrow, packed by the rules of their specifications."""

import json
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpuspectral import files

laspy, pyproj = pytest.importorskip("laspy"), pytest.importorskip("pyproj")
shapely = pytest.importorskip("shapely")

POINTS = [[512000.5, 5403000.25, 310.0], [512010.0, 5403020.5, 311.5]]
WKB = [struct.pack("<BI3d", 1, 1001, *POINTS[0]), struct.pack(">BI3d", 0, 0x80000001, *POINTS[1]), None]
STRUCTS = [*(dict(zip("xyz", point, strict=True)) for point in POINTS), None]


@pytest.fixture
def geoparquet(tmp_path):
    def read(geometry, encoding="WKB", **others):
        column = {"encoding": encoding, "crs": pyproj.CRS("EPSG:32632").to_json_dict()}
        column["covering"] = {"bbox": {"xmin": ["bbox", "xmin"]}}
        others["bbox"] = [{"xmin": 0.0}] * len(geometry)
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
        columns = {"height": [9.5, 1.5, 4.5][: len(geometry)], "geometry": geometry, **others}
        pq.write_table(pa.table(columns, metadata={"geo": json.dumps(geo)}), tmp_path / "a.parquet")
        return files.read(tmp_path / "a.parquet")

    return read


@pytest.mark.parametrize(("geometry", "encoding"), [(WKB, "WKB"), (STRUCTS, "point")])
def test_points_are_clustered_and_can_become_laz(geometry, encoding, geoparquet, save, tmp_path):
    cloud = geoparquet(geometry, encoding, z=[1, 2, 3])
    chosen = files.select(cloud)
    assert (chosen.X.tolist(), chosen.kept.tolist()) == (POINTS, [True, True, False])

    las = laspy.read(save("b.laz", cloud, [0, 1, -1]))
    assert (las.xyz[:2].tolist(), las.header.parse_crs().to_epsg()) == (POINTS, 32632)
    assert (las.height.tolist(), np.array(las.withheld).tolist()) == ([9.5, 1.5, 4.5], [0, 0, 1])
    copy = pq.read_table(save("b.parquet", cloud, [0, 1, -1])).drop_columns("ClusterID")
    assert copy.equals(pq.read_table(tmp_path / "a.parquet"), check_metadata=True)


def test_points_that_pdal_stores_twice(tmp_path, save):
    def field(name, kind, extension):
        return pa.field(name, kind, metadata={"ARROW:extension:name": extension})

    fields = [
        field("xyz", pa.list_(pa.float64(), 3), "geoarrow.point"),
        field("wkb", pa.binary(), "geoarrow.wkb"),
    ]
    pq.write_table(pa.table([POINTS, WKB[:2]], pa.schema(fields)), tmp_path / "a.parquet")
    cloud = files.read(tmp_path / "a.parquet")
    assert files.select(cloud).X.tolist() == files.select(cloud, ["xyz"]).X.tolist() == POINTS
    assert list(laspy.read(save("b.laz", cloud, [0, 1])).point_format.extra_dimension_names) == ["ClusterID"]


@pytest.mark.parametrize("encoding", ["WKB", "polygon"])
def test_a_polygon_counts_as_its_centroid_and_is_kept(encoding, geoparquet, save):
    rings = np.array([[0.0, 0], [2, 0], [2, 4], [0, 4], [0, 0]]) + np.array([0, 6])[:, None, None]
    packed = [struct.pack("<BIII10d", 1, 3, 1, 5, *ring.flat) for ring in rings]
    nested = [[[{"x": x, "y": y} for x, y in ring]] for ring in rings]
    cloud = geoparquet(packed if encoding == "WKB" else nested, encoding)
    assert files.select(cloud).X.tolist() == [[1, 2], [7, 8]]
    assert "POLYGON ((0 0, 2 0, 2 4, 0 4, 0 0))" in save("b.csv", cloud, [0, 1]).read_text()
    with pytest.raises(ValueError, match="cannot hold the text in the field 'geometry'"):
        files.check_fields("b.laz", cloud)


@pytest.mark.parametrize(
    "empty", ["POINT Z EMPTY", "POINT EMPTY", "POLYGON Z EMPTY", "GEOMETRYCOLLECTION EMPTY"]
)
@pytest.mark.parametrize(
    ("shape", "place"),
    [("POINT (1 2)", [1, 2]), ("POINT Z (1 2 3)", [1, 2, 3]), ("LINESTRING Z (0 0 1, 2 4 1)", [1, 2])],
)
def test_an_empty_shape_loses_only_its_own_row(shape, place, empty, geoparquet):
    chosen = files.select(geoparquet(shapely.to_wkb(shapely.from_wkt([shape, empty, shape])).tolist()))
    assert (chosen.X.tolist(), chosen.kept.tolist()) == ([place, place], [True, False, True])


@pytest.mark.parametrize("empty", [[], [[]], None])
def test_an_empty_polygon_among_nested_lists(empty, geoparquet):
    ring = [{"x": x, "y": y} for x, y in [(0.0, 0.0), (2, 0), (2, 4), (0, 4), (0, 0)]]
    assert files.select(geoparquet([[ring], empty, [ring]], "polygon")).kept.tolist() == [True, False, True]
