"""The ground, the heights over it, and the outliers that belong to nothing."""

import numpy as np
import pytest

from gpuspectral import SpectralSegmentation, datasets
from tests.scans import kinds, scenes

YARD, TRUTH = datasets.yard(20_000)


def fit(points, ground=None, **parameters):
    return SpectralSegmentation(device="cpu", **parameters).fit(points, ground=ground)


@pytest.mark.parametrize(
    "height",
    [
        lambda x, y: -0.8 * np.clip(1.5 - abs(abs(y - 30) - 5.5), 0, 1),
        lambda x, y: 6.0 * (x > 25),
        lambda x, y: 0.7 * x,
    ],
    ids=["road between ditches", "cliff", "steep slope"],
)
def test_the_ground_is_whole(height):
    points, truth = kinds.landscape(height)
    assert np.mean(fit(points).labels_[truth == 0] == 0) > 0.97


def test_a_hill_beside_a_plain_is_ground_in_a_sparse_survey():
    x, y = np.mgrid[:120:1.0, :120:2.0].reshape(2, -1)
    z = 0.4 * np.maximum(x - 85, 0) + np.random.default_rng(0).normal(0, 0.03, len(x))
    assert np.mean(fit(np.c_[x, y, z] + 1e4).labels_ == 0) > 0.98


def test_narrow_lanes_between_roofs_are_ground():
    x, y = np.random.default_rng(0).uniform(0, 150, (2, 30_000))
    roof = (x % 12 > 1.5) & (y > 25)
    labels = fit(np.c_[x, y, (9 + x // 12 % 3 * 3) * roof] + 1e4).labels_
    assert np.mean((labels == 0) == ~roof) > 0.98


@pytest.mark.parametrize("shift", [[40, 0, 10], [9000, 7000, -300]])
def test_tiles_at_other_heights_have_their_ground(shift):
    truth = np.r_[TRUTH, np.where(TRUTH, TRUTH + TRUTH.max(), 0)]
    model = fit(np.r_[YARD, YARD + shift])
    assert scenes.overlaps(truth, model.labels_)[0, 0] > 0.95 and scenes.f1(truth, model.labels_) > 0.9


def test_heights_are_over_the_terrain_and_in_the_points_unit(device):
    points, _ = scenes.town(spacing=1.0, width=74)
    x, y, z = (points - [500_000, 4_000_000, 200]).T
    heights = SpectralSegmentation(device=device).fit(points * 100).heights_
    error = abs(heights / 100 - (z - 6 * np.sin(x / 30) * np.cos(y / 40)))
    assert heights.dtype == np.float32 and np.median(error) < 0.15 and error.max() < 1.5


def test_a_scan_that_is_said_to_have_no_ground_has_none():
    model = fit(YARD, ground=False)
    assert not model.report_.has_ground and not model.segments_["ground"].any()
    np.testing.assert_allclose(model.heights_, YARD[:, 2] - YARD[:, 2].min(), atol=0.1)


def test_pitched_roofs_whose_ground_was_removed_are_no_ground():
    rng, houses = np.random.default_rng(0), []
    for x, y in np.mgrid[:100:20, :100:20].reshape(2, -1).T:
        u, v = rng.uniform(-4, 4, (2, 600))
        houses.append(np.c_[x + u, y + v, rng.uniform(7, 12) - abs(v)])
    points, truth = scenes.joined(houses, 0.05, rng)
    model = fit(points + 1000)
    assert not model.report_.has_ground and scenes.f1(truth, model.labels_) == 1


@pytest.mark.parametrize("scene", ["objects", "trees"])
def test_birds_are_outliers_in_every_result(scene):
    points = YARD if scene == "objects" else scenes.forest(aerial=True)[0]
    rng = np.random.default_rng(0)
    both = np.r_[points, np.c_[rng.uniform(0, 9, (30, 2)), rng.uniform(60, 900, 30)]]
    model = fit(both, scene=scene)
    labels, count = model.labels_, model.n_segments_
    assert (labels[-30:] == -1).all() and np.mean(labels[:-30] == -1) < 1e-3
    assert model.segments_["points"].sum() == np.sum(labels >= 0) and model.segments_["height"].max() < 25
    assert model.adjacency_.shape == (count, count) and (model.recut(count + 2).labels_[-30:] == -1).all()
    np.testing.assert_array_equal(model.tree_.labels(count), labels)
    np.testing.assert_array_equal(model.predict(both), labels)


def test_returns_from_under_the_ground_do_not_pull_it_down():
    under = YARD[TRUTH == 0][:100] - np.random.default_rng(0).uniform([0, 0, 1], [0, 0, 9], (100, 3))
    labels = fit(np.r_[YARD, under]).labels_
    assert scenes.overlaps(TRUTH, labels[:-100])[0, 0] > 0.95 and (labels[-100:] != 0).all()
