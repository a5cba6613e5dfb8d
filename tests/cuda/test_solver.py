"""The kernels of multigrid and LOBPCG, against NumPy on awkward shapes."""

import numpy as np
import pytest

from gpuspectral.backends.interface import Graph, Level
from gpuspectral.eigen.pencil import Pencil
from gpuspectral.eigen.solve import smallest_eigenpairs
from gpuspectral.sparse.graphs import Components
from tests.cuda.awkward import GRAPHS, from_edges
from tests.cuda.compare import solver

pytestmark = pytest.mark.cuda(checked=True)


def _band(n, reach=3):
    nodes = np.tile(np.arange(n), reach)
    return from_edges(n, nodes, (nodes + np.repeat(np.arange(1, reach + 1), n)) % n)


@pytest.mark.parametrize(
    "name", ["one edge", "33 nodes", "257 nodes", "shuffled path", "complete", "power law"]
)
def test_hierarchy(pair, name):
    solver.compare_hierarchy(pair, GRAPHS[name](), 4)


@pytest.mark.parametrize(("width", "dtype"), [(12, np.float32), (8, np.float64)])
def test_the_cycle_at_each_width(pair, width, dtype):
    solver.compare_hierarchy(pair, _band(200), width, dtype)


def test_a_hub_makes_one_long_row_to_sort_and_restrict(pair):
    solver.compare_hierarchy(pair, from_edges(2100, 700, np.arange(2100)), 4)


def test_buffers_that_are_too_small_grow(pair, monkeypatch):
    for name in ("KEPT_BYTES", "SCRATCH_BYTES", "AMPLE_BYTES"):
        monkeypatch.setattr(f"gpuspectral.backends.cuda.multigrid.{name}", 0)
    monkeypatch.setattr("gpuspectral.backends.cuda.multigrid.FIXED_BYTES", 24_576 + 16)
    solver.compare_hierarchy(pair, _band(300), 4)


def test_a_level_sorted_in_slices_has_the_same_bits_in_one_launch(pair, monkeypatch, counters):
    from tests.emulator import configured

    found, phases = [], []
    points = np.random.default_rng(0).random((3000, 3), np.float32)
    lists = pair.reference.tree_neighbours(points, 14)
    solid = pair.reference.symmetrise(lists.indices, lists.squared, mutual=False)
    placed = Graph(*map(pair.backend.from_host, (solid.indptr, solid.indices, solid.weights)))
    degree = pair.backend.row_sums(placed)
    for ample in (1 << 27, 0):
        monkeypatch.setattr("gpuspectral.backends.cuda.multigrid.AMPLE_BYTES", ample)
        counters.reset()
        with configured(checked=not ample):
            found.append(pair.backend.coarsen(Level(placed, degree, degree), 2, 100).weights)
        assert counters.kernels["build_levels"] == 1
        phases.append(counters.phases)
    assert phases[0] < phases[1]
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(("n", "width", "dtype"), [(31, 4, "f4"), (257, 12, "f4"), (90, 8, "f8")])
def test_iterations(pair, n, width, dtype):
    solver.compare_iterations(pair, _band(n), width, np.dtype(dtype).type)


@pytest.mark.parametrize("width", [20, 24, 68], ids=["the widest kernel", "LAPACK", "cuSOLVER"])
def test_iterations_of_wide_blocks(pair, width):
    from tests.emulator import configured

    with configured(checked=width == 20):
        solver.compare_iterations(pair, _band(4 * width), width, steps=2 + (width > 20))


@pytest.mark.parametrize(("noise", "rank"), [(1, 29), (1e-4, 28), (0, 28)])
def test_wide_blocks_are_whitened_without_their_dependent_columns(pair, noise, rank):
    """One column is 0, and one is another but for the noise."""
    columns = np.random.default_rng(0).normal(size=(200, 30)) / np.sqrt(200)
    columns[:, 3], columns[:, 20] = 0, columns[:, 7] + noise * columns[:, 20]
    with pair.backend.active():
        basis = pair.backend.ritz(68, 1).whiten(pair.backend.from_host(columns.T @ columns), 1e-5)
        whitened = columns @ pair.backend.to_host(basis)
    np.testing.assert_allclose(whitened.T @ whitened, np.eye(rank), atol=1e-10)


def test_iterations_with_a_hub(pair):
    solver.compare_iterations(
        pair, from_edges(2100, np.repeat([1, 2099], 2100), np.tile(np.arange(2100), 2)), 4, steps=1
    )


def test_fewer_nodes_than_columns_to_search(pair):
    """Z adds only one direction, so the others are dropped as dependent."""
    solver.compare_iterations(pair, _band(10), 8, steps=2)


def _solve(backend, graph, count, tolerance=None):
    placed = Graph(*map(backend.from_host, (graph.indptr, graph.indices, graph.weights)))
    degree = backend.row_sums(placed)
    pencil = Pencil(backend, Level(placed, degree, degree), Components(*backend.components(placed)))
    with backend.active():
        return smallest_eigenpairs(pencil, count, tolerance=tolerance)


def test_iterations_queued_after_convergence_change_nothing(pair, monkeypatch, counters):
    from tests.emulator import configured

    found = []
    for queue in (1, 30):
        monkeypatch.setattr("gpuspectral.backends.cuda.ritz.KernelRitz.queue", queue)
        counters.reset()
        with configured(checked=False):
            found.append(pair.backend.to_host(_solve(pair.backend, _band(400), 3).vectors))
    np.testing.assert_array_equal(*found)
    assert counters.syncs == 5  # the components, the hierarchy, the start, the iterations, and the download


@pytest.mark.parametrize(("count", "tolerance"), [(5, 1e-6), (60, None)], ids=["float64", "wide"])
def test_whole_solves(pair, count, tolerance):
    from tests.emulator import configured

    with configured(checked=False):
        found, expected = (
            _solve(each, _band(700), count, tolerance) for each in (pair.backend, pair.reference)
        )
    assert found.converged
    np.testing.assert_allclose(found.values, expected.values, atol=(tolerance or 2e-3) * expected.values[-1])
