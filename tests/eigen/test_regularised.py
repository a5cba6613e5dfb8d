"""The regularised pencil on the graphs for which it has special care: regular ones, and unconnected ones."""

import numpy as np
import pytest
import scipy.linalg

from gpuspectral.backends import select
from gpuspectral.eigen.regularised import regularised
from gpuspectral.eigen.solve import smallest_eigenpairs
from tests.cuda.awkward import from_edges
from tests.eigen.test_eigensolvers import _pencil

RING, TAU = 600, 0.5


def ring_and_pairs(pairs):
    ring, firsts = np.arange(RING), RING + 2 * np.arange(pairs)
    return from_edges(RING + 2 * pairs, np.r_[ring, firsts], np.r_[(ring + 1) % RING, firsts + 1], 1.0)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("pairs", [0, 200])
def test_the_eigenvalues_are_exact_and_the_small_components_get_zeros(pairs, count):
    backend, graph = select("cpu", 1), ring_and_pairs(pairs)
    with backend.active():
        spectrum = smallest_eigenpairs(regularised(_pencil(backend, graph), np.full(graph.size, TAU)), count)
        weights = backend.to_sparse(graph).toarray().astype(float)
        mass = np.diag(weights.sum(axis=1) + TAU)
        exact = scipy.linalg.eigvalsh(mass - weights, mass, subset_by_index=(0, count - 1))
    assert spectrum.converged
    np.testing.assert_allclose(spectrum.values, exact, atol=2e-6)
    assert not spectrum.vectors[RING:, :count].any()


def test_a_regular_graph_keeps_a_positive_first_eigenvalue_for_errors_to_be_measured_against():
    pencil = regularised(_pencil(select("cpu", 1), ring_and_pairs(0)), np.full(RING, TAU))
    assert pencil.ground.min() > 1e-7
