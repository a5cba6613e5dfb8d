"""The eigensolvers against dense eigh and closed forms, on many kinds of graph."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import kneighbors_graph

from gpuspectral.backends import select
from gpuspectral.backends.cpu.blas import serial_blas
from gpuspectral.backends.interface import Graph
from gpuspectral.eigen import lobpcg
from gpuspectral.eigen.multigrid import Multigrid
from gpuspectral.eigen.operator import MultigridOperator
from gpuspectral.eigen.regularised import regularised
from gpuspectral.eigen.solve import pencil_of, smallest_eigenpairs
from gpuspectral.settings import Settings
from gpuspectral.sparse.graphs import Components
from tests.cuda.awkward import from_edges

N = 500


def _listed(matrix, weights=None):
    entries = scipy.sparse.coo_array(matrix)
    return from_edges(matrix.shape[0], entries.row, entries.col, weights)


def _cycle(n):
    return scipy.sparse.eye_array(n, k=1) + scipy.sparse.eye_array(n, k=1 - n)


def _power_law(random, exponent, degree):
    appeal = 1 + random.pareto(exponent, N)
    return from_edges(N, *random.choice(N, (2, N * degree // 2), p=appeal / appeal.sum()), 1.0)


def _copies(random):
    """Five identical parts on a hub, so that eigenvalues come four at a time."""
    part = kneighbors_graph(random.random((N // 5, 2)), 6)
    whole = scipy.sparse.block_diag([part] * 5 + [[[0]]], "lil")
    whole[N, :: N // 5] = 1
    return _listed(whole, 1.0)


def _communities(random):
    first, second = random.integers(N, size=(2, 30 * N))
    kept = (first % 6 == second % 6) | (random.random(len(first)) < 0.03)
    return from_edges(N, first[kept], second[kept], 1.0)


def _wide_weights(random):
    graph = kneighbors_graph(random.random((N, 2)), 6)
    return _listed(graph, 10 ** random.uniform(-5, 0, graph.nnz))


KINDS = {
    "sheet": lambda random: _listed(kneighbors_graph(random.random((N, 2)), 8)),
    "curve": lambda random: from_edges(N, np.arange(N - 1), np.arange(1, N), random.uniform(0.5, 1, N - 1)),
    "ten dimensions": lambda random: _listed(kneighbors_graph(random.normal(size=(N, 10)), 8)),
    "torus": lambda random: _listed(scipy.sparse.kronsum(_cycle(22), _cycle(22)), 1.0),
    "tree": lambda random: from_edges(N, np.arange(1, N), random.random(N - 1) * np.arange(1, N), 1.0),
    "bipartite": lambda random: from_edges(N, random.integers(50, size=2 * N), 50 + np.arange(2 * N) % 450),
    "power law": lambda random: _power_law(random, 1.5, 16),
    "steep power law": lambda random: _power_law(random, 1.1, 20),
    "copies": _copies,
    "communities": _communities,
    "wide weights": _wide_weights,
}


@pytest.fixture(autouse=True)
def _small_matrices():
    with serial_blas():
        yield


def _pencil(backend, graph, laplacian="symmetric", affinity="precomputed"):
    placed = Graph(*map(backend.from_host, (graph.indptr, graph.indices, graph.weights)))
    settings = Settings(affinity=affinity, laplacian=laplacian)
    return pencil_of(backend, placed, Components(*backend.components(placed)), settings, (None, None, None))


def _check(backend, graph, laplacian, solver, wanted, seed=0, tolerance=None, error=5e-3, **given):
    pencil = _pencil(backend, graph, laplacian, **given)
    count = pencil.components.number + wanted
    spectrum = smallest_eigenpairs(pencil, count, solver, tolerance, seed)
    weights = select("cpu").to_sparse(graph).toarray().astype(float)
    stiffness, mass = np.diag(weights.sum(axis=1)) - weights, backend.to_host(pencil.level.mass).astype(float)
    exact = scipy.linalg.eigvalsh(stiffness / np.sqrt(np.outer(mass, mass)), subset_by_index=(0, count - 1))
    assert spectrum.converged
    np.testing.assert_allclose(spectrum.values, exact, rtol=0, atol=error * exact[-1])
    vectors = backend.to_host(spectrum.vectors)[:, :count].astype(float)
    np.testing.assert_allclose(vectors.T * mass @ vectors, np.eye(count), atol=1e-3)
    np.testing.assert_allclose(vectors.T @ stiffness @ vectors, np.diag(exact), atol=5e-3 * exact[-1])


@pytest.mark.parametrize(
    ("solver", "affinity"), [("lobpcg", "precomputed"), ("lobpcg", "radius"), ("lanczos", "precomputed")]
)
@pytest.mark.parametrize("kind", KINDS)
def test_no_eigenvalue_is_missed(kind, solver, affinity):
    for seed in range(4):
        random, laplacian = np.random.default_rng(seed), ("symmetric", "unnormalized")[seed % 2]
        graph, wanted = KINDS[kind](random), int(random.integers(1, 13))
        _check(select("cpu"), graph, laplacian, solver, wanted, seed, affinity=affinity)


@pytest.mark.parametrize(("kind", "rough"), [("power law", True), ("sheet", False), ("torus", False)])
def test_a_network_is_told_from_a_surface(backend, kind, rough):
    assert _pencil(backend, KINDS[kind](np.random.default_rng(0))).is_rough() == rough


@pytest.mark.parametrize(
    ("kind", "solver"), [("copies", "lobpcg"), ("power law", "lobpcg"), ("sheet", "dense")]
)
def test_on_each_device(backend, kind, solver):
    _check(backend, KINDS[kind](np.random.default_rng(9)), "symmetric", solver, 4)


def test_the_dense_solver_on_a_graph_too_large_for_the_host(backend):
    _check(backend, _listed(_cycle(600), 1.0), "symmetric", "dense", 4, error=1e-6)


@pytest.mark.parametrize("solver", ["lobpcg", "lanczos"])
@pytest.mark.parametrize("kind", ["sheet", "curve", "communities"])
def test_the_finest_tolerance_can_be_reached(kind, solver):
    _check(select("cpu"), KINDS[kind](np.random.default_rng(0)), "symmetric", solver, 7, 0, 0.0, 1e-6)


@pytest.mark.parametrize(("dimensions", "most"), [(2, 45), (3, 40)])
def test_multigrid_converges_in_few_passes(backend, dimensions, most):
    points = np.random.default_rng(0).random((6000, dimensions)) * np.arange(1, dimensions + 1)
    pencil = _pencil(backend, _listed(kneighbors_graph(points, 12)), affinity="radius")
    assert smallest_eigenpairs(pencil, 6).converged
    assert pencil.graph_passes < most


def test_a_coarse_start_that_would_be_thrown_away_is_not_made():
    pencil = _pencil(select("cpu"), KINDS["ten dimensions"](np.random.default_rng(0)), affinity="radius")
    assert not MultigridOperator(pencil, 4).has_coarse_start


def test_the_coarsest_level_has_more_nodes_than_a_wide_block_has_columns():
    graph = _listed(kneighbors_graph(np.random.default_rng(0).random((3000, 2)), 10))
    assert Multigrid(_pencil(select("cpu"), graph, affinity="radius"), 400).first is not None


def _path(n):
    return from_edges(n, np.arange(n - 1), np.arange(1, n), 1.0)


@pytest.mark.parametrize("tau", [0.5, 1e-3])
def test_a_regularised_path_converges_in_few_passes(tau):
    """Its eigenvalues lie just above the floor, so it needs a new hierarchy as they fall, and float64."""
    pencil = regularised(_pencil(select("cpu"), _path(5000)), np.full(5000, tau))
    assert smallest_eigenpairs(pencil, 4).converged
    assert pencil.graph_passes < 140


def _precision_of_solve(graph, tolerance):
    operator = MultigridOperator(_pencil(select("cpu"), graph, "unnormalized"), 4)
    search = lobpcg.Lobpcg(operator, 4, np.random.default_rng(0))
    solution = search.converge(tolerance)
    assert solution.converged
    return search.precision, solution.iterations


def test_float64_is_taken_at_once_where_float32_cannot_reach_the_tolerance():
    assert _precision_of_solve(_path(20_000), 3e-2)[0] is np.float32
    precision, iterations = _precision_of_solve(_path(20_000), 1e-3)
    assert precision is np.float64 and iterations < 40


def test_float64_is_taken_when_float32_stalls(monkeypatch):
    monkeypatch.setattr(lobpcg.Lobpcg, "_too_fine", lambda *_: False)
    assert _precision_of_solve(_path(20_000), 1e-6)[0] is np.float64


def test_eigenvalues_too_small_for_float32():
    n = 200_000
    pencil = _pencil(select("cpu"), _path(n), "unnormalized")
    values = smallest_eigenpairs(pencil, 4).values
    np.testing.assert_allclose(values, 4 * np.sin(np.pi * np.arange(4) / (2 * n)) ** 2, rtol=5e-3)


@pytest.mark.parametrize(("solver", "cap"), [("lobpcg", "MAX_ITERATIONS"), ("lanczos", "MAX_PRODUCTS")])
def test_reaching_the_cap_is_reported(solver, cap, monkeypatch):
    monkeypatch.setattr(f"gpuspectral.eigen.{solver}.{cap}", 1)
    pencil = _pencil(select("cpu"), KINDS["curve"](np.random.default_rng(0)))
    with pytest.warns(ConvergenceWarning, match="stopped after"):
        assert not smallest_eigenpairs(pencil, 6, solver).converged


@pytest.mark.cuda
@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("error", [0, 0.05])
def test_what_raft_returns_is_deflated_and_checked(monkeypatch, copies, error):
    """A stand-in gives any basis of the null space, as RAFT may, and then exact or spoilt eigenvectors."""
    backend = select("cuda")

    def eigsh(matrix, k, **_):
        values, vectors = np.linalg.eigh(matrix.get().toarray())
        return values[:k], vectors[:, :k] + error * np.random.default_rng(0).normal(size=(len(values), k))

    monkeypatch.setitem(sys.modules, "pylibraft.sparse.linalg", SimpleNamespace(eigsh=eigsh))
    part = kneighbors_graph(np.random.default_rng(0).random((100, 2)), 8)
    graph = _listed(scipy.sparse.block_diag([part] * copies), 1.0)
    if error:
        with pytest.warns(ConvergenceWarning):
            assert not smallest_eigenpairs(_pencil(backend, graph), copies + 3, "raft").converged
    else:
        _check(backend, graph, "symmetric", "raft", 3, error=1e-6)


def test_raft_solves_or_says_what_is_missing(backend):
    from importlib.util import find_spec

    graph = KINDS["communities"](np.random.default_rng(0))
    if find_spec("pylibraft") and backend.device != "cpu":
        _check(backend, graph, "symmetric", "raft", 5)
    else:
        with pytest.raises((ImportError, ValueError), match=r"eigen_solver='raft' needs (pylibraft|a CUDA)"):
            smallest_eigenpairs(_pencil(backend, graph), 4, "raft")
