"""Each kind of scan comes apart into its objects, with no parameter given."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sklearn.metrics import adjusted_rand_score

from gpuspectral import SpectralSegmentation, datasets
from tests.scans import scenes

TILT = Rotation.from_rotvec([1.0, 1.4, 0.2])
FAR = np.array([5e8, 4e9, 2e5])


def fit(points, *count, known=None, **parameters):
    return SpectralSegmentation(*count, device="cpu", **parameters).fit(points, **(known or {}))


def score(labelled, **parameters):
    return scenes.f1(labelled[1], fit(labelled[0], **parameters).labels_)


@pytest.mark.parametrize(
    ("make", "sensor"),
    [
        (scenes.tabletop, True),
        (scenes.street, True),
        (lambda: scenes.tabletop(boxes=[([-0.2, -0.1, 0], [-0.05, 0.1, 0.08])], cups=(), pitch=88), True),
        (scenes.room, False),
        (scenes.town, False),
        (lambda: scenes.town(hills=18), False),
        (scenes.balls, False),
        (lambda: datasets.yard(30_000), False),
    ],
    ids=["tabletop", "street", "bin", "room", "town", "steep town", "balls", "yard"],
)
def test_every_object_is_found_and_the_ground_is_segment_0(make, sensor):
    points, truth = make()
    model = fit(points)
    matches = scenes.overlaps(truth, model.labels_)
    assert matches.max(axis=1).min() > 0.75 and matches[0, 0] > 0.9
    assert model.n_segments_ <= truth.max() + 2
    assert model.segments_["ground"].tolist() == [True] + [False] * (model.n_segments_ - 1)
    assert model.report_.viewpoint == ((0, 0, 0) if sensor else None)


@pytest.mark.parametrize(
    ("make", "ground"),
    [(scenes.plant, None), (lambda: scenes.balls(ground=False), False)],
    ids=["plant", "balls"],
)
def test_things_with_no_ground(make, ground):
    points, truth = make()
    model = fit(points, known={"ground": ground})
    assert scenes.f1(truth, model.labels_) == 1
    assert not model.report_.has_ground and not model.segments_["ground"].any()


@pytest.mark.parametrize("aerial", [False, True])
@pytest.mark.parametrize("strays", [0, 100])
def test_a_forest_on_a_slope(aerial, strays):
    points, truth = scenes.forest(aerial=aerial, side=6 if aerial else 3, slope=0.3)
    under = points[truth == 0][:strays] - np.random.default_rng(0).uniform([0, 0, 2], [0, 0, 9], (strays, 3))
    labels = fit(np.r_[points, under], scene="trees").labels_
    assert scenes.f1(truth, labels[: len(truth)]) > 0.95


def test_trees_that_were_cut_out_of_their_ground():
    points, truth = scenes.forest(side=3)
    model = fit(points[truth > 0], scene="trees")
    assert scenes.f1(truth[truth > 0], model.labels_) == 1 and not model.report_.has_ground


def test_the_rows_order_repeats_and_unit_change_nothing():
    points, _ = scenes.street(beams=32, columns=900)
    labels, order = fit(points).labels_, np.random.default_rng(0).permutation(len(points))
    np.testing.assert_array_equal(fit(points[order]).labels_, labels[order])
    for changed in (points * 2.0**-300, points * 3.28084):
        np.testing.assert_array_equal(fit(changed).labels_, labels)
    assert adjusted_rand_score(fit(points * 1000 + FAR, viewpoint=FAR).labels_, labels) > 0.999
    assert adjusted_rand_score(fit(np.tile(points, (3, 1))).labels_[: len(points)], labels) > 0.99


@pytest.mark.parametrize("make", [scenes.street, lambda: datasets.yard(30_000)])
def test_a_tilted_frame(make):
    points, truth = make()
    model = fit(TILT.apply(points))
    assert scenes.f1(truth, model.labels_) > 0.95
    assert model.report_.up @ TILT.apply([0, 0, 1]) > 0.99


def test_far_strays_and_missing_returns_at_the_origin_disturb_nothing():
    points, truth = datasets.yard(15_000)
    labels = fit(np.r_[points + FAR / 1000, [[1e30, 0, 0]], np.zeros((4000, 3))]).labels_
    assert scenes.f1(truth, labels[: len(truth)]) == 1
    assert (labels[len(truth) :] == -1).all()


def test_the_ground_is_as_thick_as_its_noise():
    points, truth = scenes.room(spacing=0.04, noise=0.03)
    assert scenes.overlaps(truth, fit(points).labels_)[0, 0] > 0.8


def test_a_thin_book_on_a_table_is_no_ground():
    assert score(scenes.tabletop(boxes=[([-0.15, 0.45, 0], [0.1, 0.65, 0.022])], cups=())) == 1


def test_two_boxes_in_line_stay_apart_if_the_gap_is_seen():
    boxes = [([-0.2, 0.6, 0], [-0.03, 0.7, 0.12]), ([0.03, 0.6, 0], [0.2, 0.7, 0.12])]
    points, truth = scenes.tabletop(boxes=boxes, cups=())
    assert scenes.overlaps(truth, fit(points).labels_).max(axis=1).min() > 0.9


def test_a_sensor_for_each_point():
    points, truth = scenes.tabletop(boxes=scenes.STACK, cups=(), pixels=200)
    sensors = np.repeat([[0.0, 0, 0], [3, 0, 0]], len(points), axis=0) + 40
    model = fit(np.tile(points, (2, 1)) + sensors, viewpoint=sensors)
    assert scenes.f1(np.r_[truth, np.where(truth, truth + 2, 0)], model.labels_) == 1
    assert model.report_.viewpoint == "one for each point"


def test_normals_say_which_side_of_a_fold_is_outside():
    """The fold hangs over a floor, with nothing else to tell its sides apart."""
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 8000))
    points = np.r_[np.c_[x, abs(x), y + 2], np.c_[2 * x, 2 * y, 0 * x]] + 9
    counts = []
    for side in (1, -1):
        normals = np.r_[side * np.c_[-np.sign(x), 1 + 0 * x, 0 * x], np.tile([0, 0, 1], (8000, 1))]
        normals[::100] = np.nan
        counts.append(fit(points, known={"normals": normals}).n_segments_)
    assert counts == [3, 2]


def test_normals_that_all_point_inward_are_not_believed():
    points, truth = scenes.balls()
    centres = np.array([points[truth == each].mean(axis=0) for each in range(4)])
    inward = np.where(truth[:, None] > 0, centres[truth] - points, [0, 0, -1])
    assert score((points, truth), known={"normals": inward}) > 0.85


def test_normals_of_any_sign_are_not_believed():
    points, truth = datasets.yard(15_000)
    assert score((points, truth), known={"normals": np.random.default_rng(0).normal(size=points.shape)}) == 1


def test_a_known_ground_is_used_where_a_roof_covers_most_of_the_scan():
    x, y = np.random.default_rng(0).uniform(0, 50, (2, 12_000))
    roof = (abs(x - 25) < 22) & (abs(y - 25) < 22)
    model = fit(np.c_[x, y, 10.0 * roof], known={"ground": ~roof & (np.arange(len(x)) % 3 == 0)})
    np.testing.assert_array_equal(model.labels_, roof)


@pytest.mark.parametrize("unit", [1, 65535, 1e-6])
def test_colour_parts_flush_boxes_in_any_unit(unit):
    boxes = [([-0.2, 0.6, 0], [0, 0.8, 0.1]), ([0, 0.6, 0], [0.2, 0.8, 0.1])]
    points, truth = scenes.tabletop(boxes=boxes, cups=(), pixels=250)
    colours = np.array([[0.5, 0.4, 0.3], [0.8, 0.1, 0.1], [0.1, 0.2, 0.7]])[truth]
    colours += np.random.default_rng(0).normal(0, 0.03, colours.shape)
    assert score((points, truth)) < 1 == score((points, truth), known={"features": unit * colours})


def test_noise_shading_and_constants_as_features_do_no_harm():
    points, truth = scenes.tabletop(pixels=250)
    noise = np.random.default_rng(0).integers(0, 256, len(points))
    for features in (
        noise,
        np.c_[noise, 1e9 + points[:, 0], np.full(len(points), 0.1)],
        np.ones(len(points)),
    ):
        assert score((points, truth), known={"features": features}) == 1
