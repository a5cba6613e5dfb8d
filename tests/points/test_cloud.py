"""From rows to nodes: every row finds its node, and nodes that are near each other come together."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuspectral import datasets
from gpuspectral.backends import select
from gpuspectral.backends.interface import Neighbours
from gpuspectral.neighbours.spaces import PointSpace
from gpuspectral.points.cells import cell_centres, nearest_cells
from gpuspectral.points.cloud import choose_frame, float32_suffices, make_cloud


def cloud_of(backend, X, weights=None):
    rows = backend.from_host(X)
    frame = choose_frame(backend, rows, cosine=False)
    return frame, make_cloud(backend, rows, frame, np.float32, weights, collapse=True)


def gaps(backend, points):
    """How far apart in the order each node and its nearest neighbour are."""
    nearest = backend.to_host(PointSpace(backend, points).neighbours(1)[0].indices)[:, 0]
    return np.abs(nearest - np.arange(len(nearest)))


@pytest.mark.parametrize("dimensions", [2, 20])
@pytest.mark.parametrize("weighed", [False, True])
def test_copies_become_one_node_with_their_weight(backend, monkeypatch, dimensions, weighed):
    monkeypatch.setattr("gpuspectral.points.order.CACHED_POINTS", 0)
    monkeypatch.setattr("gpuspectral.points.order.ORDER_CELLS", 3)
    rng = np.random.default_rng(0)
    drawn, weights = rng.integers(150, size=300), rng.integers(1, 5, 300).astype(np.float32) ** weighed
    X = rng.standard_normal((150, dimensions))[drawn]
    frame, cloud = cloud_of(backend, X, backend.from_host(weights) if weighed else None)
    nodes = backend.to_host(cloud.node_of_row)
    assert_allclose(backend.to_host(cloud.points)[nodes], (X - frame.centre) * frame.scale, rtol=1e-6)
    assert_array_equal(backend.to_host(cloud.counts), np.bincount(nodes, weights))
    assert_array_equal(backend.to_host(cloud.row_of_node), np.unique(nodes, return_index=True)[1])
    assert len(cloud.points) == len(set(drawn))


def test_a_crowded_cell_is_put_in_order_too(backend):
    X = np.random.default_rng(0).random((700, 2))
    X[:300] = 0.5 + 1e-12 * X[:300]
    rows = backend.from_host(X)
    cloud = make_cloud(backend, rows, choose_frame(backend, rows[300:], False), np.float64, None, True)
    assert np.quantile(gaps(backend, cloud.points), 0.75) < 10


def test_large_sets_of_many_dimensions_come_cell_by_cell(backend, monkeypatch):
    monkeypatch.setattr("gpuspectral.points.order.ORDER_CELLS", 8)
    X, _ = datasets.embeddings(400, dimensions=64, topics=8)
    scattered = np.median(gaps(backend, cloud_of(backend, X)[1].points))
    monkeypatch.setattr("gpuspectral.points.order.CACHED_POINTS", 0)
    assert np.median(gaps(backend, cloud_of(backend, X)[1].points)) < scattered / 3


@pytest.mark.parametrize(("too_close", "suffices"), [(1, True), (100, False)])
def test_float32_is_given_up_only_if_it_fails_more_than_a_few_points(backend, too_close, suffices):
    squared = np.ones((5000, 1), np.float32)
    squared[:too_close] = 1e-12
    neighbours = Neighbours(None, backend.from_host(squared))
    assert float32_suffices(backend, backend.xp.ones(5000, np.float32), neighbours) == suffices


def test_outliers_get_no_cells_of_their_own():
    backend, points = select("cpu"), np.random.default_rng(0).standard_normal((1280, 16)).astype(np.float32)
    points[::5] *= 1000 ** np.random.default_rng(1).random((256, 1), np.float32)
    centres, training = cell_centres(backend, points, 20, np.random.default_rng(0))
    assert np.diff(nearest_cells(backend, centres, training).starts).min() >= 3
