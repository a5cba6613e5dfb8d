"""Neighbours are right in any unit and at any range of scales, and the links between pieces are short."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from gpuspectral.backends import select
from gpuspectral.neighbours.links import links_between
from gpuspectral.neighbours.nearest import nearest_rows
from gpuspectral.neighbours.spaces import PointSpace
from gpuspectral.sparse.pieces import Pieces

NORMAL = np.random.default_rng(0).standard_normal((300, 3))


@pytest.mark.parametrize(
    "points",
    [
        1e-44 * NORMAL,
        np.r_[NORMAL[:-1], [[1e25, 0, 0]]],
        np.r_[NORMAL[:200], 1e4 + 1e-2 * NORMAL[200:]] - 1e4,
    ],
    ids=["a unit whose inverse overflows", "an outlier whose square overflows", "a tight group far out"],
)
def test_float32_rows_get_their_true_distances(points):
    rows = points.astype(np.float32)
    distances, _ = nearest_rows(select("cpu"), rows, 4, False, "exact", 0)
    expected = np.sort(cdist(rows.astype(float), rows.astype(float)))[:, 1:5]
    assert_allclose(distances, expected, rtol=1e-4, atol=2e-45)


def test_the_link_between_two_small_pieces_is_their_shortest():
    backend, along = select("cpu"), np.arange(200.0)
    points = np.r_[np.c_[along, 0 * along], np.c_[along, 5 + 0.5 * np.abs(along - 101)]].astype(np.float32)
    pieces = Pieces(np.repeat(np.int32([0, 1]), 200), 2)
    assert_allclose(links_between(backend, PointSpace(backend, points), pieces).squared, [25])
