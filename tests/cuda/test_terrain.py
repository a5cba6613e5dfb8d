"""The kernels for a scan's ground, crowns and parts, against NumPy on awkward shapes."""

import numpy as np
import pytest

from gpuspectral.selfcheck import terrain
from tests.cuda.test_surfaces import fold

pytestmark = pytest.mark.cuda(checked=True)


def hills(n, spacing):
    """With a roof in one corner, and a few points under the ground."""
    random = np.random.default_rng(n)
    x, y = random.uniform(-0.5, 0.5, (2, n)) * np.sqrt(n) * spacing
    z = (
        3 * np.sin(x / 25) * np.cos(y / 30)
        + 12 * (np.minimum(x, y) > 0.3 * x.max())
        + random.normal(0, 0.05, n)
    )
    return np.c_[x, y, z - 9 * (np.arange(n) % 97 == 96)].astype(np.float32)


@pytest.mark.parametrize("forest", [False, True])
@pytest.mark.parametrize(("n", "spacing"), [(5, 1), (40, 4), (500, 2.5)])
def test_terrain_of_no_level_one_and_two(pair, n, spacing, forest):
    assert (terrain.compare_terrain(pair, hills(n, spacing), forest) is None) == (n == 5)


@pytest.mark.cuda(checked=False)
def test_terrain_of_several_levels_and_two_levels_of_boxes(pair):
    points = hills(3000, 3)
    heights = terrain.compare_terrain(pair, points, False).heights
    assert (
        np.mean(abs(heights[abs(points[:, 2]) < 4]) < 0.6) > 0.98
        and np.median(heights[points[:, 2] > 8]) > 10
    )


@pytest.mark.parametrize("n", [2, 33, 300])
def test_a_ragged_canopy(pair, n):
    terrain.compare_watershed(
        pair, np.random.default_rng(n).uniform([-20, 0, 5], [20, 30, 25], (n, 3)).astype(np.float32)
    )


def test_a_crown_for_each_leafy_hill(pair):
    x, y = np.mgrid[-39:40:2, -9:10:2].reshape(2, -1)
    peaks = np.c_[x, y, 30 - np.hypot(x % 20 - 9, y - 1)].astype(np.float32)
    tops = terrain.compare_watershed(pair, peaks)
    assert (tops[x < -1] == -1).all() and np.unique(peaks[tops[x > 1], 0]).tolist() == [9, 29]


@pytest.mark.parametrize(("n", "count"), [(2, 2), (33, 1), (300, 40), (1100, 3)])
def test_parts(pair, n, count):
    terrain.compare_parts(pair, fold(n), count)
