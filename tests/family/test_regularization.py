"""Regularisation, against the dense matrix (D + τ)^−½ A (D + τ)^−½."""

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from sklearn.metrics import adjusted_rand_score

from bench import planted
from gpuspectral import SpectralClustering, datasets, two_way_cut


def fit(matrix, k=2, sample_weight=None, **options):
    options = {
        "affinity": "precomputed",
        "regularization": "auto",
        "assign_labels": "kmeans",
        "random_state": 0,
        "device": "cpu",
    } | options
    return SpectralClustering(k, **options).fit(matrix, sample_weight=sample_weight)


def dense_modes(matrix, tau, count):
    weights = matrix.toarray().astype(float)
    degree = np.diag(weights.sum(axis=1) + tau)
    return scipy.linalg.eigh(degree - weights, degree, subset_by_index=[0, count - 1])


@pytest.mark.parametrize("solver", ["lobpcg", "lanczos", "dense"])
def test_the_spectrum_is_that_of_the_dense_matrix(device, solver):
    matrix = 7 * planted.with_chains(450, 3, 30)[0]
    values, vectors = dense_modes(matrix, 50, 2)
    model = fit(matrix, regularization=50, laplacian="random_walk", eigen_solver=solver, device=device)
    np.testing.assert_allclose(model.eigenvalues_[:2], values, rtol=1e-4, atol=1e-12)
    assert abs(np.corrcoef(model.embedding_[:, 1], vectors[:, 1])[0, 1]) > 0.999


@pytest.mark.parametrize("strength", [1e-3, 3, 100])
@pytest.mark.parametrize(
    "graph",
    [
        nx.barabasi_albert_graph(400, 2, seed=0),
        nx.gnm_random_graph(500, 300, seed=0),
        nx.disjoint_union_all([nx.cycle_graph(n) for n in (100, 120, 140, 160)]),
        nx.disjoint_union_all([nx.barbell_graph(40, 0), *[nx.cycle_graph(3)] * 150]),
    ],
    ids=["power law", "fragments", "cycles", "barbell and triangles"],
)
def test_no_eigenvalue_is_missed(graph, strength):
    matrix = nx.to_scipy_sparse_array(graph, dtype=np.float32)
    model = fit(matrix, 3, regularization=strength, min_cluster_size=1)
    assert model.report_.converged
    exact = dense_modes(matrix, strength, 3)[0]
    np.testing.assert_allclose(model.eigenvalues_[:3], exact, atol=1e-3 * exact[-1])


@pytest.mark.parametrize("assign_labels", ["kmeans", "bisect"])
def test_dangling_chains_do_not_hide_two_communities(device, assign_labels):
    matrix, truth = planted.with_chains(1000, 4, 60)
    labels = fit(matrix, assign_labels=assign_labels, device=device).labels_
    assert adjusted_rand_score(labels[:1000], truth) > 0.98


def test_without_it_they_do():
    matrix, truth = planted.with_chains(1000, 4, 60)
    assert (
        adjusted_rand_score(fit(matrix, regularization=None, min_cluster_size=1).labels_[:1000], truth) < 0.01
    )
    assert adjusted_rand_score(two_way_cut(matrix, regularization="auto").labels[:1000], truth) > 0.98


def test_the_number_of_communities_is_found():
    assert fit(planted.communities(900, 3, mixing=0.03)[0], "auto", max_clusters=6).n_clusters_ == 3


def test_a_separate_component_is_no_free_cut():
    matrix, truth = planted.communities(1000, mixing=0.2)
    labels = fit(scipy.sparse.block_diag([matrix, nx.to_scipy_sparse_array(nx.cycle_graph(100))])).labels_
    assert adjusted_rand_score(labels[:1000], truth) > 0.98


@pytest.mark.parametrize("solver", ["lobpcg", "lanczos", "dense"])
def test_isolated_nodes_take_part(device, solver):
    matrix = scipy.sparse.block_diag([np.zeros((60, 60)), planted.communities(200)[0], np.zeros((60, 60))])
    model = fit(matrix, 2, regularization=0.5, min_cluster_size=1, eigen_solver=solver, device=device)
    np.testing.assert_allclose(model.eigenvalues_[:2], dense_modes(matrix, 0.5, 2)[0], rtol=1e-3, atol=1e-9)


def test_components_with_no_eigenvector_are_exactly_zero(device):
    pairs = nx.to_scipy_sparse_array(nx.disjoint_union_all([nx.path_graph(2)] * 100))
    matrix = scipy.sparse.block_diag([planted.communities(300)[0], pairs])
    lengths = np.linalg.norm(fit(matrix, min_cluster_size=1, device=device).embedding_, axis=1)
    np.testing.assert_allclose(lengths, np.arange(500) < 300, atol=1e-6)


def test_auto_does_no_harm_to_a_graph_of_points():
    points, truth = datasets.rings(1000)
    assert adjusted_rand_score(fit(points, 3, affinity="nearest_neighbors").labels_, truth) == 1


def test_close_eigenvalues_far_from_zero_are_told_apart():
    """On a regular graph τ moves every eigenvalue to near ⅕, and changes no eigenvector."""
    n = 3000
    ring = nx.to_scipy_sparse_array(nx.cycle_graph(n))
    model = fit(ring, 3, laplacian="random_walk")
    waves = np.c_[np.cos(2 * np.pi * np.arange(n) / n), np.sin(2 * np.pi * np.arange(n) / n)]
    assert scipy.linalg.subspace_angles(model.embedding_[:, 1:], waves).max() < 0.05


def test_isolated_nodes_do_not_stall_the_search_for_smooth_vectors():
    """Multigrid holds their τ as mass, which is right only near the shift that it was built for."""
    ring = nx.to_scipy_sparse_array(nx.cycle_graph(5000))
    model = fit(
        scipy.sparse.block_diag([ring, np.zeros((500, 500))]), 3, regularization=0.5, min_cluster_size=1
    )
    assert model.report_.converged
    assert model.report_.products < 1000


def test_auto_is_a_quarter_of_the_mean_degree_in_any_unit():
    matrix, _ = planted.with_chains(100, 2, 10)
    expected = dense_modes(matrix, matrix.sum() / 120 / 4, 2)[0]
    for scale in (1e-20, 1, 1e20):
        np.testing.assert_allclose(fit(scale * matrix).eigenvalues_[:2], expected, atol=1e-6)


def test_equal_sample_weights_change_nothing():
    matrix, _ = planted.with_chains(100, 2, 10)
    plain, weighted = (fit(matrix, sample_weight=each, regularization=5) for each in (None, np.full(120, 3)))
    np.testing.assert_allclose(weighted.eigenvalues_, plain.eigenvalues_, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"laplacian": "unnormalized"}, "needs a normalised Laplacian"),
        ({"eigen_solver": "raft"}, "got eigen_solver='raft'"),
        ({"regularization": 1e9}, "at most 1,000 times the mean degree"),
        ({"regularization": -1}, "regularization must be .*got -1"),
        ({"assign_labels": "bisect", "cut_objective": "ratio_cut"}, "divides by volume, got 'ratio_cut'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fit(planted.communities(40)[0], **options)
