"""Comparisons of the operations on points, neighbour search among them."""

import numpy as np

from gpuspectral.backends.interface import Graph, Neighbours
from gpuspectral.backends.interface.points import TREE_DIMENSIONS
from gpuspectral.points.rows import as_sparse

from .pair import ROUNDINGS, OnHost, Pair, close, identical, require

KEY_BITS = 48  # of a Morton key's 64, leaving room for its prefix


def compare_preparation(pair: Pair, points: np.ndarray, dtype: type) -> None:
    centre = OnHost(np.nanmedian(points, axis=0).astype(float))
    found, expected = pair.both("standardise", points, centre, 0.5, dtype)
    finite = np.isfinite(points).all(axis=1)  # what the other rows hold is of no use
    close("standardise, points", found.points[finite], expected.points[finite], scale=0, roundings=1)
    close("standardise, reach", found.reach, expected.reach, scale=0, roundings=1)
    identical("standardise, hashes", found.hashes[finite], expected.hashes[finite])
    rows = np.random.default_rng(0).integers(0, len(points), len(points) + 3, dtype=np.int32)
    for values in (expected.points, expected.reach, expected.hashes):
        pair.exact("take_rows", values, rows)
    found, expected = pair.both("standardise", points[finite], OnHost(0 * centre.array), 0.5, dtype, True)
    close("standardise, unit rows", found, expected, scale=0)


def compare_nodes(pair: Pair, points: np.ndarray) -> None:
    placed = pair.reference.standardise(points, np.zeros(points.shape[1]), 1.0, points.dtype)
    for collapse in (True, False):
        for spatial in {False, points.shape[1] <= TREE_DIMENSIONS}:
            pair.exact("make_nodes", placed, 1e15, collapse, spatial)
    squared = np.ascontiguousarray(np.nan_to_num(points[:, :2]).clip(-1e9, 1e9) ** 2)
    pair.exact("count_unresolved", squared, placed.reach.clip(0, 1e9), 0.5, 0.0)


def compare_shortlists(pair: Pair, points: np.ndarray, k: int) -> None:
    """A search by cells takes the path of large inputs whatever its size."""
    cells = pair.reference.group(np.arange(len(points), dtype=np.int32) % 2, 2)
    found, expected = pair.both("cell_neighbours", points, k, cells, OnHost(np.array([[0, 1]])))
    close("cell_neighbours, distances", found.squared, expected.squared, scale=0)
    found, expected = pair.both(
        "nearest_candidates", points, expected.indices[:, ::-1].copy(), 2, cells.members
    )
    close("nearest_candidates, distances", found.squared, expected.squared, scale=0)


def compare_sparse(pair: Pair, points: np.ndarray, k: int) -> None:
    rows, by_column = as_sparse(pair.reference, points), as_sparse(pair.reference, points.T).matrix
    for unit in (False, True):
        pair.close("standardise", rows, None, 0.5, points.dtype.type, unit, scale=0)
    norms = np.square(points, dtype=float).sum(axis=1)
    backend, put = pair.backend, pair.backend.from_host

    def placed(matrix: Graph) -> Graph:
        return Graph(put(matrix.indptr), put(matrix.indices), put(matrix.weights))

    with backend.active():
        to_points = backend.sparse_distances(placed(by_column), put(norms))
        found = backend.to_host(to_points(placed(rows.matrix), put(norms)))
    expected = pair.reference.sparse_distances(by_column, norms)(rows.matrix, norms)
    close("sparse_distances", found, expected)
    pair.exact("least_in_rows", expected, k, 0)


def compare_morton_keys(pair: Pair, points: np.ndarray) -> None:
    bits = KEY_BITS // max(points.shape[1], 2)
    pair.exact("morton_keys", points, None, 0, bits)
    pair.exact("morton_keys", points, np.arange(len(points)) % 7, bits, bits)


def compare_neighbours(
    pair: Pair, operation: str, points: np.ndarray, k: int, queries: np.ndarray | None = None
) -> Neighbours:
    """Ties may go either way, so the distances must be NumPy's, and the indices must have those distances."""
    found, expected = pair.both(operation, points, k, queries)
    close(f"{operation}, distances", found.squared, expected.squared, scale=0)
    indices = found.indices
    require(indices.dtype == np.int32 and indices.shape == found.squared.shape, f"{operation}: wrong layout")
    require((indices >= 0) & (indices < len(points)), f"{operation}: an index is out of range")
    rows = np.arange(len(indices))[:, None]
    actual = _squared_distances(points, queries, rows, indices)
    close(f"{operation}, distances of the points named", found.squared, actual, scale=0)
    require(np.diff(found.squared) >= 0, f"{operation}: a list is not nearest first")
    require(np.diff(np.sort(indices)) > 0, f"{operation}: a list names a point twice")
    require(queries is not None or indices != rows, f"{operation}: a point is its own neighbour")
    return expected


def compare_within(
    pair: Pair, operation: str, points: np.ndarray, squared_radius: float, queries: np.ndarray | None = None
) -> None:
    """Only pairs that are within rounding of the radius may be in one graph and not in the other."""
    approved: list[int] = []
    found, expected = pair.both(operation, points, squared_radius, approved.append, queries)
    require(approved[0] == found.entries, f"{operation}: {approved[0]} approved, {found.entries} made")
    require(found.size == expected.size and found.indptr[-1] == found.entries, f"{operation}: wrong size")
    keys, expected_keys = _pair_keys(found, len(points)), _pair_keys(expected, len(points))
    require(np.diff(keys) > 0, f"{operation}: a row's columns are not ascending and distinct")
    actual = _squared_distances(points, queries, *np.divmod(keys, len(points)))
    close(f"{operation}, distances", found.weights, actual, scale=0)
    disputed = _squared_distances(points, queries, *np.divmod(np.setxor1d(keys, expected_keys), len(points)))
    margin = ROUNDINGS * np.finfo(points.dtype).eps * squared_radius
    require(abs(disputed - squared_radius) < margin, f"{operation}: {len(disputed)} pairs missing or extra")


def _pair_keys(graph: Graph, columns: int) -> np.ndarray:
    return np.repeat(np.arange(graph.size), np.diff(graph.indptr)) * columns + graph.indices


def _squared_distances(
    points: np.ndarray, queries: np.ndarray | None, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    differences = (points if queries is None else queries)[rows].astype(float) - points[columns]
    return np.square(differences).sum(axis=-1).astype(points.dtype)
