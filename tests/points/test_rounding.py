"""Only columns of measurements that were coarsely rounded are spread out, and each by its own offsets."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from gpuspectral import SpectralClustering
from gpuspectral.backends import select
from gpuspectral.points.rounding import dithered, rounding_steps


@pytest.mark.parametrize(
    ("values", "step"),
    [(np.arange(8), 1), (np.arange(3), 0), (np.cumsum([1, 2, 3, 2, 4, 2, 3, 5]), 0)],
    ids=["rounded", "a few categories", "unevenly spaced"],
)
def test_which_columns_count_as_rounded(values, step):
    backend, rng = select("cpu"), np.random.default_rng(0)
    two_clusters = rng.random(2000) + 10 * rng.integers(2, size=2000)
    points = np.c_[rng.choice(values, 2000), two_clusters].astype(np.float32)
    assert rounding_steps(backend, points, backend.tree_neighbours(points, 15)).tolist() == [step, 0]


@pytest.mark.parametrize("pair", [(0, 1), (0, 2), (1, 2)])
def test_a_grid_is_spread_evenly_over_its_cells(backend, pair):
    grid = np.indices((12, 12, 12), float).reshape(3, -1).T.copy()
    placed = backend.standardise(backend.from_host(grid), np.zeros(3), 1.0, np.float64)
    offsets = backend.to_host(dithered(placed, np.ones(3)).points) - grid
    counts = np.histogram2d(*offsets[:, pair].T, bins=5, range=[(-0.5, 0.5)] * 2)[0]
    assert counts.sum() == len(grid) and counts.min() > 30


def test_clusters_are_found_where_two_columns_were_rounded():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=40_000)
    X = rng.normal(np.array([[0, 0, 0], [5, 0, 0], [0, 5, 0]])[truth])
    X[:, :2] = X[:, :2].round()
    model = SpectralClustering("auto", device="cpu", random_state=0).fit(X)
    assert adjusted_rand_score(truth, model.labels_) > 0.85
