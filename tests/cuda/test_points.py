"""The kernels on points, against NumPy on awkward shapes."""

import numpy as np
import pytest

from gpuspectral.points.order import spatial_order
from tests.cuda.awkward import AROUND_BOUNDARIES, CLOUDS, scattered
from tests.cuda.compare import points as compare
from tests.cuda.compare.graphs import compare_symmetrisation, compare_weights
from tests.emulator.state import configured

pytestmark = pytest.mark.cuda(checked=True)


@pytest.mark.parametrize(("n", "d"), [(1, 1), (33, 2), (257, 3), (31, 9), (9, 130)])
@pytest.mark.parametrize(("given", "made"), [("f4", "f4"), ("f8", "f4"), ("f4", "f8"), ("f8", "f8")])
def test_preparation(pair, n, d, given, made):
    points = scattered(n, d, given)
    if n > 8:
        points[3, -1], points[5, 0], points[7] = np.nan, -np.inf, -0.0
    compare.compare_preparation(pair, points, made)


@pytest.mark.parametrize("d", [1, 2, 3, 8])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_curve_keys(pair, d, dtype):
    points = scattered(257, d, dtype)
    points[:3] = [[0], [1e12], [-4]]
    compare.compare_morton_keys(pair, points)


@pytest.mark.parametrize(("n", "d", "dtype"), [(1, 1, "f4"), (33, 2, "f8"), (257, 3, "f4"), (90, 11, "f4")])
@pytest.mark.parametrize("few_keys", [0, 4096])
def test_nodes(pair, monkeypatch, n, d, dtype, few_keys):
    monkeypatch.setattr("gpuspectral.backends.cuda.points.FEW_KEYS", few_keys)
    points = scattered(n, d, dtype)
    compare.compare_nodes(pair, points)
    compare.compare_nodes(pair, points[np.random.default_rng(0).integers(n, size=2 * n)])
    compare.compare_nodes(pair, np.r_[points, 1e-9 * points + 0.01 * (dtype == "f8")])  # a crowded cell
    for fault in (np.nan, np.inf, 1e20):
        points[-1, -1] = fault
        compare.compare_nodes(pair, points)


def test_rows_whose_hashes_collide_stay_apart(pair):
    points = scattered(70)
    placed = pair.reference.standardise(points, np.zeros(3), 1.0, np.float32)
    nodes = pair.exact("make_nodes", placed._replace(hashes=placed.hashes | ~np.uint64(1)), 1e15, True, True)
    assert nodes.counts is None


@pytest.mark.parametrize(
    ("n", "d", "dtype", "k"), [(2, 1, "f4", 1), (70, 900, "f8", 33), (300, 20, "f4", 70)]
)
def test_sparse_rows(pair, n, d, dtype, k):
    points = scattered(n, d, dtype)
    points[np.random.default_rng(0).random((n, d)) < 0.6], points[0] = 0, 0
    compare.compare_sparse(pair, points, k)


@pytest.mark.parametrize(("n", "k", "hub"), [(3, 1, 1024), (37, 5, 1024), (37, 6, 3), (262, 259, 1024)])
def test_symmetrising_with_hubs_and_long_lists(pair, monkeypatch, n, k, hub):
    monkeypatch.setattr("gpuspectral.backends.cuda.graphs.HUB", hub)
    rng = np.random.default_rng(0)
    preference = rng.random((n, n)) * np.arange(1, n + 1) + np.diag(np.full(n, np.inf))
    indices = np.ascontiguousarray(np.argsort(preference)[:, :k], np.int32)
    with configured(checked=k < 100):
        compare_symmetrisation(pair, indices, rng.uniform(0.1, 1, (n, k)).astype(np.float32))


@pytest.mark.parametrize("n", AROUND_BOUNDARIES[1:])
def test_neighbours_around_boundaries(pair, n):
    compare.compare_neighbours(pair, "tree_neighbours", scattered(n), min(n - 1, 7))


@pytest.mark.parametrize("cloud", CLOUDS)
def test_neighbours_in_awkward_clouds(pair, cloud):
    lists = compare.compare_neighbours(pair, "tree_neighbours", CLOUDS[cloud](), 5)
    compare_weights(pair, lists)


@pytest.mark.parametrize(
    ("d", "dtype", "k"), [(1, "f4", 1), (2, "f8", 32), (3, "f4", 33), (5, "f4", 4), (8, "f8", 3)]
)
def test_neighbours_of_each_instance(pair, d, dtype, k):
    compare.compare_neighbours(pair, "tree_neighbours", scattered(70, d, dtype), k)


@pytest.mark.parametrize("k", [144, 256])
def test_long_lists_in_shared_memory_and_in_place(pair, k):
    compare.compare_neighbours(pair, "tree_neighbours", scattered(260), k, scattered(33, seed=1))


@pytest.mark.parametrize(("n", "count"), [(1, 5), (40, 100), (1100, 1), (1100, 37)])
def test_neighbours_of_other_points(pair, n, count):
    compare.compare_neighbours(pair, "tree_neighbours", scattered(n), min(n, 3), scattered(count, seed=1))


@pytest.mark.parametrize("cloud", CLOUDS)
def test_pairs_within_a_radius(pair, cloud):
    compare.compare_within(pair, "tree_within", CLOUDS[cloud]()[:130], 1.1)


@pytest.mark.parametrize(("d", "dtype", "radius"), [(2, "f8", 0.2), (6, "f4", 3.0), (8, "f8", 1e-9)])
def test_pairs_with_other_points(pair, d, dtype, radius):
    compare.compare_within(pair, "tree_within", scattered(100, d, dtype), radius, scattered(9, d, dtype, 1))


def _sheet(n):
    return np.random.default_rng(0).random((n, 3), np.float32) * np.float32([1, 1, 1e-3])


def _with_stray(points):
    points[0] = 1e9
    return points


SPREADS = {
    "sheet": _sheet,
    "with a far stray": lambda n: _with_stray(_sheet(n)),
    "a dense core": lambda n: _sheet(n) * np.float32(1e-6) ** (np.arange(n)[:, None] % 2).astype("f4"),
    "one place": lambda n: np.ones((n, 3), np.float32),
}


@pytest.mark.parametrize("spread", SPREADS)
def test_the_tree_computes_few_distances(pair, spread):
    from gpuspectral.backends.cuda.tree import Tree

    backend, n = pair.backend, 40_000  # three levels of boxes
    with configured(checked=False):
        points = backend.from_host(SPREADS[spread](n))
        points = backend.take_rows(points, spatial_order(backend, points))
        tally = backend.xp.zeros(1, np.uint64)
        found = Tree(points).nearest(8, tally=tally)
    expected = pair.reference.tree_neighbours(
        backend.to_host(points), 8, backend.to_host(points[::97].copy())
    )
    np.testing.assert_allclose(backend.to_host(found.squared)[::97, :7], expected.squared[:, 1:], rtol=1e-5)
    assert 32 <= int(tally[0]) / n < 700


def test_a_search_by_cells_and_the_ranking_of_candidates(pair):
    compare.compare_shortlists(pair, np.random.default_rng(0).normal(size=(200, 24)).astype(np.float32), 5)
