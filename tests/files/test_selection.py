"""Which columns and rows are clustered."""

import numpy as np
import pytest

from gpuspectral import files

TABLE = "n,user_id,Length,width,name,mass,label\n1,70,1.5,2,a,3,0\n2,50,4.5,5,b,6,1\n3,60,7.5,8,c,9,1\n"


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (None, ("Length", "width", "mass")),
        (["mass", " length"], ("mass", "Length")),
        ([0, "2-3"], ("n", "Length", "width")),
    ],
)
def test_columns(columns, expected, load):
    cloud = load("a.csv", TABLE)
    chosen = files.select(cloud, columns)
    assert chosen.columns == expected
    np.testing.assert_array_equal(chosen.X.T, [cloud.fields[name] for name in expected])


def test_a_date_is_no_feature_however_it_is_written(load):
    for dates in (["2024-03-10", "2024-03-12"], ["45361", "45363"]):
        cloud = load("a.csv", "Survey date,mass\n{},1.5\n{},2.5\n".format(*dates))
        assert files.select(cloud).columns == ("mass",)


def test_positions_reach_into_a_matrix(load):
    assert files.select(load("a.npy", np.arange(12.0).reshape(2, 6)), ["0", "4-5"]).X.tolist()[1] == [
        6,
        10,
        11,
    ]


def test_weights_are_no_feature(load):
    chosen = files.select(load("a.csv", TABLE), weight_column="mass")
    assert (chosen.columns, chosen.weights.tolist()) == (("Length", "width"), [3, 6, 9])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["depth"]}, "no column 'depth': give names from n, user_id.*0 to 6"),
        ({"columns": ["5-7"]}, "no column '5-7'"),
        ({"columns": ["name"]}, "line 2: 'a' in the column 'name' is not a number"),
        ({"weight_column": "2-3"}, "weights must be one column"),
        ({"ignore_classes": [2]}, "without a field 'classification'"),
    ],
)
def test_refusals(options, message, load):
    with pytest.raises(ValueError, match=message):
        files.select(load("a.csv", TABLE), **options)


def test_rows_with_no_return_and_ignored_classes_are_counted_once(load):
    rows = ["1.5,2,3,1", "nan,2,3,2", "4,5,6,2", "7,8,inf,1", "0,0,1,5"] + ["0,0,0,1"] * 12
    cloud = load("a.csv", "\n".join(["x,y,z,Classification", *rows]))
    chosen = files.select(cloud, ignore_classes=[2, 9])
    assert chosen.skipped == {"with no return (NaN)": 2, "with no return (0, 0, 0)": 12, "of class 2": 1}
    assert chosen.expand(np.array([0, 1])).tolist() == [0, -1, -1, -1, 1] + [-1] * 12
    assert len(files.select(cloud, keep_origin=True).X) == 15
    with pytest.raises(ValueError, match=r"no points are left.*of class 1"):
        files.select(cloud, ignore_classes=[1, 2, 5])
    assert files.select(cloud, ignore_classes=[1, 2, 5], allow_empty=True).X.shape == (0, 3)


@pytest.mark.parametrize("separator", [",", " , "])
def test_whole_coordinates_keep_the_origin_however_they_are_spaced(separator, load):
    text = "x,y,z\n1,2,3\n" + "0,0,0\n" * 12
    assert files.select(load("a.csv", text.replace(",", separator))).kept.all()


@pytest.mark.parametrize(
    "points",
    [np.r_[np.zeros((2, 3)), np.eye(3)], np.zeros((50, 3), np.uint8), np.zeros((50, 8))],
    ids=["few", "black pixels", "features"],
)
def test_zeros_that_are_data(points, load):
    assert files.select(load("a.npy", points)).kept.all()
