"""The searches for many dimensions, on both backends, against brute force in float64."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist


@pytest.fixture(
    params=["cpu", *(pytest.param(path, marks=pytest.mark.cuda) for path in ("cuda", "all pairs"))]
)
def device(request, monkeypatch):
    """On CUDA these inputs are small enough for all pairs, so shortlists have to be asked for."""
    if request.param == "cuda":
        monkeypatch.setattr("gpuspectral.backends.cuda.search.FEW_PAIRS", 0)
    return "cpu" if request.param == "cpu" else "cuda"


def normal(n, dimensions, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal((n, dimensions)).astype(dtype)


def all_squared(points, queries=None):
    squared = cdist(points if queries is None else queries, points, "sqeuclidean")
    if queries is None:
        np.fill_diagonal(squared, np.nan)
    return squared


def tolerance(dtype):
    return 3e-6 if dtype == np.float32 else 1e-10


def search(backend, points, k, queries=None):
    given = None if queries is None else backend.from_host(queries)
    return [backend.to_host(part) for part in backend.tile_neighbours(backend.from_host(points), k, given)]


def assert_nearest(found, truth, k, dtype):
    indices, squared = found
    assert (indices.dtype, squared.dtype, indices.shape) == (np.int32, dtype, (len(truth), k))
    assert (np.diff(np.sort(indices), axis=1) > 0).all()
    assert (np.diff(squared, axis=1) >= 0).all()
    for expected in (np.take_along_axis(truth, indices, axis=1), np.sort(truth)[:, :k]):
        np.testing.assert_allclose(squared, expected, rtol=tolerance(dtype), equal_nan=False)


def far_outlier(points):
    points[[3, 77]] = [[1e9], [-3e5]] * np.sign(points[[3, 77]])
    return points


def huge_column(points):
    points[:, 2] = 1e6 * np.sign(points[:, 2])
    return points


def tight_clusters(points):
    return points[np.arange(len(points)) % 2] + 1e-5 * points


def fairly_tight_clusters(points):
    return points[np.arange(len(points)) % 2] + 1e-2 * points


def duplicates(points):
    return points[np.minimum(np.arange(len(points)), 40)]


def tiny_among_large(points):
    points[30:] *= 1e-7
    return points


HARD = [far_outlier, huge_column, tight_clusters, fairly_tight_clusters, duplicates, tiny_among_large]


@pytest.mark.parametrize(
    ("n", "dimensions", "k"),
    [
        (2, 9, 1),
        (30, 1, 29),
        (127, 31, 5),
        (128, 32, 15),
        (129, 33, 20),
        (257, 130, 1),
        (500, 12, 256),
        (700, 9, 7),
    ],
)
def test_awkward_shapes(backend, n, dimensions, k):
    points = normal(n, dimensions)
    assert_nearest(search(backend, points, k), all_squared(points), k, np.float32)


@pytest.mark.parametrize(("n", "count", "k"), [(1, 3, 1), (20, 1, 20), (700, 5, 9), (90, 260, 3), (50, 0, 4)])
def test_queries(backend, n, count, k):
    points, queries = normal(n, 17, np.float64), normal(count, 17, np.float64, seed=1)
    queries[:1] = points[:1]
    assert_nearest(search(backend, points, k, queries), all_squared(points, queries), k, np.float64)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spoil", HARD)
def test_inputs_that_defeat_low_precision(backend, spoil, dtype):
    points = spoil(normal(330, 12, np.float64)).astype(dtype)
    assert_nearest(search(backend, points, 6), all_squared(points), 6, dtype)


@pytest.mark.parametrize("spoil", HARD)
def test_hard_queries(backend, spoil):
    points, queries = np.split(spoil(normal(360, 12))[::-1].copy(), [330])
    assert_nearest(search(backend, points, 4, queries), all_squared(points, queries), 4, np.float32)


@pytest.mark.parametrize("kind", ["binary", "identical", "simplex"])
def test_tied_distances(backend, kind):
    points = {"binary": normal(300, 9) > 0, "identical": np.ones((200, 9)), "simplex": np.eye(160)}[kind]
    assert_nearest(search(backend, points.astype(np.float32), 10), all_squared(points), 10, np.float32)


def test_an_index_serves_any_queries(backend):
    points = normal(200, 10)
    index = backend.tile_search(backend.from_host(points))
    for queries in (1e4 * normal(3, 10, seed=1), normal(40, 10, seed=2)):
        found = index.nearest(4, backend.from_host(queries))
        assert_nearest(list(map(backend.to_host, found)), all_squared(points, queries), 4, np.float32)


def test_a_distance_past_the_range_of_the_type_is_infinite_and_spoils_no_other(backend):
    points = normal(40, 10)
    points[0] = 1e30
    indices, squared = search(backend, points, 3)
    assert indices[0].tolist() == [1, 2, 3] and np.isinf(squared[0]).all()
    assert_nearest((indices[1:], squared[1:]), all_squared(points)[1:], 3, np.float32)


@pytest.mark.parametrize("k", [0, 10])
def test_an_impossible_k_is_refused(backend, k):
    with pytest.raises(ValueError, match=f"between 1 and 9.*got {k}"):
        search(backend, normal(10, 9), k)


@pytest.mark.parametrize("spoil", [np.asarray, tight_clusters])
def test_cells_are_searched_with_their_partners_and_no_others(backend, spoil):
    points = spoil(normal(620, 10))
    labels = np.random.default_rng(0).permutation(np.repeat(np.int32([0, 1, 3, 4, 5]), [300, 2, 129, 180, 9]))
    pairs = np.array([[3, 0], [1, 3], [2, 4], [1, 5]])
    linked = np.eye(6, dtype=bool)
    linked[tuple(pairs.T)] = True
    truth = np.where((linked | linked.T)[labels][:, labels], all_squared(points), np.nan)
    cells = backend.group(backend.from_host(labels), 6)
    found = backend.cell_neighbours(backend.from_host(points), 8, cells, pairs)
    assert_nearest([backend.to_host(part) for part in found], truth, 8, np.float32)


def within(backend, points, squared_radius, queries=None):
    """The graph as a dense matrix with NaN for absent pairs, after checking its form."""
    approved, given = [], None if queries is None else backend.from_host(queries)
    graph = backend.tile_search(backend.from_host(points)).within(squared_radius, approved.append, given)
    indptr, indices, weights = map(backend.to_host, (graph.indptr, graph.indices, graph.weights))
    assert (indptr.dtype, indices.dtype, weights.dtype) == (np.int64, np.int32, points.dtype)
    assert max(approved, default=0) == len(indices) and (indptr[0], indptr[-1]) == (0, len(indices))
    rows = np.repeat(np.arange(graph.size), np.diff(indptr))
    assert (np.diff(rows * len(points) + indices) > 0).all()
    dense = np.full((graph.size, len(points)), np.nan)
    dense[rows, indices] = weights
    return dense


def radius_between_distances(truth, share):
    """A radius that about this share of the pairs is within, and that rounding cannot move a pair across."""
    values = np.unique(truth[~np.isnan(truth)])
    gaps = np.flatnonzero(values[1:] > values[:-1] * (1 + 1e-5))
    at = gaps[int(share * len(gaps))]
    return (values[at] + values[at + 1]) / 2


@pytest.mark.parametrize(("n", "dimensions", "dtype"), [(64, 2, "f4"), (65, 17, "f8"), (200, 48, "f4")])
@pytest.mark.parametrize("share", [0.05, np.inf])
def test_pairs_within_a_radius(backend, n, dimensions, dtype, share):
    points = normal(n, dimensions, dtype)
    truth = all_squared(points)
    radius = share if share > 1 else radius_between_distances(truth, share)
    dense = within(backend, points, radius)
    np.testing.assert_allclose(dense, np.where(truth <= radius, truth, np.nan), rtol=tolerance(points.dtype))
    np.testing.assert_array_equal(dense, dense.T)


@pytest.mark.parametrize("spoil", HARD)
def test_hard_queries_within_a_radius(backend, spoil):
    points, queries = np.split(spoil(normal(200, 12, np.float64)), [133])
    truth = all_squared(points, queries)
    radius = radius_between_distances(truth, 0.2)
    expected = np.where(truth <= radius, truth, np.nan)
    np.testing.assert_allclose(within(backend, points, radius, queries), expected, rtol=1e-10)


@pytest.mark.parametrize("radius", [-1.0, 0.0, 2.0])
def test_the_radius_itself_is_within(backend, radius):
    points = (normal(100, 9) > 0) + 1000.1
    truth = all_squared(points)
    np.testing.assert_array_equal(within(backend, points, radius), np.where(truth <= radius, truth, np.nan))


def test_a_refused_count_ends_the_search(backend):
    def refuse(entries):
        raise MemoryError(entries)

    with pytest.raises(MemoryError, match=r"^90$"):
        backend.tile_search(backend.from_host(normal(10, 9))).within(np.inf, refuse)
