"""Coordinates as people have them, and what ``segment`` hands on: classes, heights and outlines."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import adjusted_rand_score

from gpuspectral import SpectralSegmentation, datasets, files

laspy, pyproj, pyogrio, shapely = map(pytest.importorskip, ["laspy", "pyproj", "pyogrio", "shapely"])

POINTS, TRUTH = datasets.yard(5000, 2)
UTM, ORIGIN = "EPSG:32632", np.array([500_000.0, 6_600_000.0, 100.0])  # near 60° north
CUSTOM = "+proj=tmerc +lat_0=59 +lon_0=8.7 +datum=WGS84 +units=m"  # a system with no code


def in_system(crs, points=POINTS):
    x, y, z = (points + ORIGIN).T
    return np.c_[
        *pyproj.Transformer.from_crs(UTM, pyproj.CRS(crs).to_2d(), always_xy=True).transform(x, y), z
    ]


def write_las(name, points, crs=None, **fields):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.offsets, header.scales = points[0], np.ptp(points, axis=0) / 1e6
    if crs:
        header.add_crs(pyproj.CRS(crs))
    las = laspy.LasData(header)
    las.xyz = points
    for field, values in fields.items():
        las[field] = values
    las.write(name)


def read_layer(name):
    """The columns, the outlines and the coordinate system."""
    if name.endswith(".parquet"):
        table = pq.read_table(name)
        crs = json.loads(table.schema.metadata[b"geo"])["columns"]["geometry"]["crs"]
        columns = {name: table[name].to_numpy() for name in table.column_names}
        return columns, shapely.from_wkb(columns["geometry"]), crs
    about, _, shapes, values = pyogrio.raw.read(name)
    return dict(zip(about["fields"], values, strict=True)), shapely.from_wkb(shapes), about["crs"]


def agree(labels, truth=TRUTH):
    return adjusted_rand_score(truth, labels) > 0.9


@pytest.mark.parametrize("table", ["t.gpkg", "t.geojson", "t.parquet"])
@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857", CUSTOM])
def test_outlines_lie_around_their_objects_and_are_measured_in_metres(command, crs, table):
    write_las("in.las", points := in_system(crs), crs)
    assert command(f"segment in.las -o out.npy --table {table}")[0] == 0
    (columns, shapes, declared), labels = read_layer(table), np.load("out.npy")
    assert agree(labels) and columns["points"].tolist() == np.bincount(labels[labels >= 0]).tolist()
    to_utm = pyproj.Transformer.from_crs(pyproj.CRS(declared), UTM, always_xy=True).transform
    for label, shape in enumerate(shapely.transform(shapes, lambda xy: np.c_[*to_utm(*xy.T)])):
        hull, own = (
            shapely.MultiPoint((POINTS + ORIGIN)[labels == label, :2]).convex_hull,
            points[labels == label],
        )
        assert shape.geom_type == "Polygon" and shapely.hausdorff_distance(shape, hull) < 0.005
        assert columns["area"][label] == pytest.approx(hull.area, rel=0.005)
        placed = [columns[name][label] for name in ("top_x", "top_y", "min_x", "max_y")]
        wanted = [*own[own[:, 2].argmax(), :2], own[:, 0].min(), own[:, 1].max()]
        assert placed == pytest.approx(wanted, rel=0, abs=1e-3 * np.ptp(points[:, 0]))


def test_heights_in_feet_on_a_map_in_metres(command):
    write_las("in.las", (POINTS + ORIGIN) / [1, 1, 0.3048], "EPSG:32632+8228")
    assert command("segment in.las -o out.npy --table t.csv")[0] == 0
    table, labels = np.genfromtxt("t.csv", delimiter=",", names=True), np.load("out.npy")
    area = shapely.MultiPoint(POINTS[labels == 1, :2]).convex_hull.area
    assert agree(labels) and table["area"][1] == pytest.approx(area / 0.3048**2, rel=0.005)


@pytest.mark.parametrize("points", [POINTS + ORIGIN, POINTS])
def test_a_system_that_cannot_fit_the_scan_is_disregarded(command, points):
    write_las("in.las", points, "EPSG:4326")
    status, text = command("segment in.las -o out.npy --table t.gpkg")
    assert status == 0 and agree(np.load("out.npy"))
    assert "cannot be in the file's WGS 84" in text and "t.gpkg has no coordinate system" in text
    assert read_layer("t.gpkg")[2] is None


@pytest.mark.parametrize("name", ["segment", "cluster -k 2"])
def test_degrees_with_no_system_are_refused_until_it_is_named(command, name):
    np.savetxt("in.xyz", in_system("EPSG:4326"), "%.10f")
    status, text = command(f"{name} in.xyz")
    assert status == 1 and "--crs EPSG:4326" in text and len(list(Path().iterdir())) == 1
    assert command(f"{name} in.xyz --crs EPSG:4326 -o out.laz")[0] == 0
    assert laspy.read("out.laz").header.parse_crs().to_epsg() == 4326


def test_the_estimator_refuses_degrees(device):
    with pytest.raises(ValueError, match="longitude and latitude"):
        SpectralSegmentation(device=device).fit(in_system("EPSG:4326"))


@pytest.mark.parametrize("header", ["lon,lat", "Latitude,Longitude"])
def test_places_are_clustered_across_the_180th_meridian(command, header):
    truth = np.arange(600) % 3
    places = np.array([[180, 65], [150, 60], [-20, -30]])[truth] + np.random.default_rng(0).normal(
        size=(600, 2)
    )
    places[:, 0] = (places[:, 0] + 180) % 360 - 180
    np.savetxt(
        "in.csv", places[:, :: 1 if header == "lon,lat" else -1], "%.6f", ",", header=header, comments=""
    )
    assert "--crs" in command("cluster in.csv -k 3")[1]
    assert command("cluster in.csv -k 3 --crs EPSG:4326 -o out.npy")[0] == 0 and agree(
        np.load("out.npy"), truth
    )
    assert command("cluster in.csv -k 4 --crs none -o out.npy")[0] == 0
    assert agree(np.load("out.npy"), np.where(places[:, 0] < -170, 3, truth))


@pytest.mark.parametrize("output", ["out.laz", "out.ply", "out.csv"])
def test_classes_are_given_only_where_there_were_none(command, output):
    birds = np.c_[POINTS[:3, :2], [40, 300, 900]]
    classes = np.r_[np.where(TRUTH == 1, 6, np.arange(len(TRUTH)) % 2), 7, 18, 1]
    classes[np.flatnonzero(TRUTH == 0)[:50]] = 11
    write_las("in.las", np.r_[POINTS, birds] + ORIGIN, UTM, classification=classes)
    assert command(f"segment in.las -o {output} --classify --label-field treeID --voxel-size 0.05")[0] == 0
    fields = files.read(output).fields
    labels, found, heights = fields["treeID"], fields["classification"], fields["HeightAboveGround"]
    assert "ClusterID" not in fields and (labels[-3:] == -1).all() and agree(labels[:-3])
    wanted = np.where(
        classes > 1, classes, np.select([(labels == 0) & (heights < 0.05), labels < 0], [2, 7], classes)
    )
    np.testing.assert_array_equal(found, wanted)
    assert np.quantile(abs(heights[labels == 0]), 0.95) < 0.1
    assert heights[-3:] == pytest.approx(birds[:, 2], abs=2)


@pytest.mark.parametrize("option", ["--no-ground", "--ignore-class 2"])
def test_no_ground_is_invented_when_there_is_none(command, option):
    x, y = np.random.default_rng(0).uniform(0, 50, (2, 6000))
    roof = (abs(x - 25) < 22) & (abs(y - 25) < 22)
    rows = roof | (option != "--no-ground")
    write_las("in.las", np.c_[x, y, 10 * roof + x / 100][rows], classification=2 - roof[rows])
    status, text = command(f"segment in.las -o out.las --classify {option} --report r.json")
    assert status == 0 and not json.loads(Path("r.json").read_text())["has_ground"]
    np.testing.assert_array_equal(laspy.read("out.las").classification, 2 - roof[rows])
    assert "there is no HeightAboveGround" in text


@pytest.mark.parametrize(
    ("up", "turn"), [("-z", [[1, 0, 0], [0, -1, 0], [0, 0, -1]]), ("0,1,0", np.eye(3)[[2, 0, 1]])]
)
def test_outlines_are_seen_from_above_whichever_way_is_up(command, up, turn):
    np.save("in.npy", POINTS @ turn)
    assert command(f"segment in.npy --up {up} -o out.npy --table t.geojson")[0] == 0
    columns, shapes, _ = read_layer("t.geojson")
    assert agree(np.load("out.npy"))
    np.testing.assert_allclose(shapely.area(shapes), columns["area"], rtol=1e-4)


def test_a_point_and_a_line_get_polygons_too(command):
    np.save("in.npy", POINTS[:60])
    assert command("segment in.npy -k 40 -o out.npy --table t.gpkg")[0] == 0
    columns, shapes, _ = read_layer("t.gpkg")
    assert (columns["area"] == 0).any() and shapely.is_valid(shapes).all()
    assert {shape.geom_type for shape in shapes} == {"Polygon"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out.copc.laz", "COPC"),
        ("--table t.shp", "the extension must be one of"),
        ("--adjacency a.parquet", "the extension must be one of"),
        ("--classify -o out.npy", "labels alone"),
        ("--label-field user_data", "LAS has a field user_data"),
        ("--label-field Classification", "none of"),
        ("--label-field tree-id", "must be a letter"),
        ("--crs EPSG:1", "--crs must be"),
        ("--up sideways", "up must be"),
        ("--up 0,0,0", "up must be"),
    ],
)
def test_a_mistake_is_refused_before_the_scan_is_read(command, options, message):
    Path("in.las").write_text("damaged")
    status, text = command(f"segment in.las {options}")
    assert status != 0 and message in text and text.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["in.las"]
