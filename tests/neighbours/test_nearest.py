"""Neighbours are right in any unit and at any range of scales, and the links between components are short."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from gpuspectral.backends import select
from gpuspectral.neighbours.links import links_between
from gpuspectral.neighbours.nearest import nearest_rows
from gpuspectral.neighbours.spaces import PointSpace
from gpuspectral.sparse.graphs import Components

NORMAL = np.random.default_rng(0).standard_normal((300, 3))


@pytest.mark.parametrize(
    "points",
    [
        1e-44 * NORMAL,
        np.r_[NORMAL[:-1], [[1e25, 0, 0]]],
        np.r_[NORMAL[:200], 1e4 + 1e-2 * NORMAL[200:]] - 1e4,
        np.r_[NORMAL[:200] + 50, 1e-9 * NORMAL[200:]],
    ],
    ids=["the unit's inverse overflows", "a square overflows", "tight and far out", "centring makes copies"],
)
def test_float32_rows_get_their_true_distances(points):
    rows = points.astype(np.float32)
    distances, _ = nearest_rows(select("cpu"), rows, 4, False, "exact", 0)
    expected = np.sort(cdist(rows.astype(float), rows.astype(float)))[:, 1:5]
    assert_allclose(distances, expected, rtol=1e-4, atol=2e-45)


@pytest.mark.parametrize("dimensions", [2, 12])
def test_copies_are_each_others_neighbours_and_few_are_searched(backend, monkeypatch, dimensions):
    random, searched, search = np.random.default_rng(0), [], PointSpace.neighbours
    copies = np.repeat(np.arange(40), [300, 2, 3, 4, 5, 6] + [1] * 34)
    rows = random.random((40, dimensions), np.float32)[random.permutation(copies)]
    monkeypatch.setattr(PointSpace, "neighbours", lambda own, k: searched.append(own.size) or search(own, k))
    with backend.active():
        found = nearest_rows(backend, backend.from_host(rows), 4, False, "exact", 0)
        distances, indices = map(backend.to_host, found)
    between = cdist(rows, rows) + np.diag(np.full(len(rows), np.inf))
    assert_allclose(distances, np.sort(between)[:, :4], rtol=1e-5)
    assert_allclose(distances, np.take_along_axis(between, indices, axis=1), rtol=1e-5)
    assert np.diff(np.sort(indices)).all()
    assert set(searched) == {5 + 2 + 3 + 4 + 5 + 5 + 34}


def test_the_link_between_two_small_components_is_their_shortest():
    backend, along = select("cpu"), np.arange(200.0)
    points = np.r_[np.c_[along, 0 * along], np.c_[along, 5 + 0.5 * np.abs(along - 101)]].astype(np.float32)
    components = Components(np.repeat(np.int32([0, 1]), 200), 2)
    assert_allclose(links_between(backend, PointSpace(backend, points), components).squared, [25])
