"""Counts, detail, the least size, and superpoints."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import kneighbors_graph

from gpuspectral import SpectralSegmentation, datasets
from tests.scans import scenes

POINTS, TRUTH = datasets.yard(20_000, 3)


@pytest.fixture(scope="module")
def model():
    return SpectralSegmentation(device="cpu").fit(POINTS)


def purity(truth, labels):
    return sum(np.bincount(truth[labels == each]).max() for each in np.unique(labels)) / len(truth)


@pytest.mark.parametrize("count", [1, 2, 4, 9, 15, 40, 700])
def test_a_count_is_met_by_a_fit_and_by_a_recut(model, count):
    for each in (model.recut(count), SpectralSegmentation(count, device="cpu").fit(POINTS)):
        assert each.n_segments_ == count
        np.testing.assert_array_equal(np.unique(each.labels_), np.arange(count))


def test_a_count_near_the_scans_own_keeps_the_ground_whole(model):
    finer = model.recut(model.n_segments_ + 3)
    assert scenes.overlaps(TRUTH, finer.labels_)[0, 0] > 0.95


@pytest.mark.parametrize(("size", "times", "more"), [(20_000, 2, 5), (100_000, 2, 0)])
def test_a_count_up_to_twice_the_scans_own_and_a_few_more_gives_objects(size, times, more):
    points, truth = datasets.yard(size, 3)
    own = SpectralSegmentation(device="cpu").fit(points)
    assert scenes.overlaps(truth, own.recut(times * own.n_segments_ + more).labels_)[0, 0] > 0.95


def test_superpoints_need_no_tree_of_the_objects():
    assert SpectralSegmentation(500, device="cpu").fit(POINTS)._state.found.objects is None


def test_voxels_shrink_until_there_are_enough():
    """Most of the points are in tight clumps, which a sample's spacing does not show."""
    rng = np.random.default_rng(0)
    points = np.repeat(np.c_[rng.random((2000, 2)), np.zeros(2000)], 20, axis=0) + rng.normal(
        0, 2e-4, (40_000, 3)
    )
    assert SpectralSegmentation(5000, device="cpu").fit(points).n_segments_ == 5000


def test_detail_scales_the_count_and_the_levels_nest(model):
    count, before = model.n_segments_, model.labels_.copy()
    coarse, fine = model.recut(detail=0.5), model.recut(detail=2)
    assert (coarse.n_segments_, fine.n_segments_) == (round(count / 2), 2 * count)
    assert purity(coarse.labels_, model.labels_) == 1 and purity(model.labels_, fine.labels_) > 0.999
    np.testing.assert_array_equal(
        SpectralSegmentation(detail=2, device="cpu").fit(POINTS).labels_, fine.labels_
    )
    np.testing.assert_array_equal(fine.recut(detail=1).labels_, before)
    np.testing.assert_array_equal(model.labels_, before)


def test_no_segment_is_under_the_least_size(model):
    least = int(np.sort(model.segments_["points"])[1]) + 1
    sizes = SpectralSegmentation(min_segment_size=least, device="cpu").fit(POINTS).segments_["points"]
    assert sizes.min() >= least and len(sizes) == model.n_segments_ - 2


def test_superpoints_are_connected_even_and_pure(model):
    labels = model.recut(500).labels_
    near = kneighbors_graph(POINTS, 16).tocoo()
    near.data = near.data * (labels[near.row] == labels[near.col])
    near.eliminate_zeros()
    assert connected_components(near, directed=False)[0] == 500
    assert np.bincount(labels).min() > 3
    assert np.bincount(labels).max() < 5 * len(labels) / 500 and purity(TRUTH, labels) > 0.98


def test_superpoints_follow_a_colours_edge():
    points = np.c_[np.random.default_rng(0).random((10_000, 2)), np.zeros(10_000)]
    painted = (np.sin(9 * points[:, 0]) + np.sin(11 * points[:, 1]) > 0.3).astype(int)
    fitted = [SpectralSegmentation(100, device="cpu").fit(points, features=each) for each in (None, painted)]
    assert purity(painted, fitted[0].labels_) < 0.93 and purity(painted, fitted[1].labels_) > 0.97


def test_as_many_segments_as_points_and_no_more():
    assert SpectralSegmentation(300, device="cpu").fit(POINTS[:300]).n_segments_ == 300
    with pytest.raises(ValueError, match=r"n_segments=301 is too many.* 300 voxels"):
        SpectralSegmentation(301, device="cpu").fit(POINTS[:300])
