"""The stages as functions, against SciPy and scikit-learn."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import k_means
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import NearestNeighbors

import gpuspectral

LAPLACIANS = ["symmetric", "random_walk", "unnormalized"]


@pytest.mark.parametrize("dimensions, metric", [(3, "euclidean"), (20, "euclidean"), (5, "cosine")])
def test_nearest_neighbors(device, dimensions, metric):
    X = 1e-3 * np.random.default_rng(0).standard_normal((100, dimensions))
    expected = NearestNeighbors(n_neighbors=6, metric=metric).fit(X).kneighbors()
    offset = 0 if metric == "cosine" else 5000
    distances, indices = gpuspectral.nearest_neighbors(X + offset, 6, metric=metric, device=device)
    assert_array_equal(indices, expected[1])
    assert_allclose(distances, expected[0], rtol=1e-6)


def test_the_graph_is_the_fits_and_can_be_clustered_later(blobs, device):
    graph = gpuspectral.affinity_graph(blobs[0], n_clusters=3, device=device)
    model = gpuspectral.SpectralClustering(3, device=device, random_state=0).fit(blobs[0])
    assert (graph != model.affinity_matrix_).nnz == 0
    assert ari(model.labels_, gpuspectral.spectral_clustering(graph, n_clusters=3, device=device)) == 1


def dense_laplacian(W, kind):
    if kind == "random_walk":
        return np.eye(len(W)) - W / W.sum(axis=1, keepdims=True)
    return scipy.sparse.csgraph.laplacian(W, normed=kind == "symmetric")


@pytest.mark.parametrize("kind", LAPLACIANS)
def test_laplacians_and_their_eigenvectors(communities, device, kind):
    W = 100 * communities[0]
    L = gpuspectral.laplacian_matrix(scipy.sparse.csr_array(W), kind, device=device)
    assert_allclose(L.toarray(), dense_laplacian(W, kind), atol=1e-12)
    values, vectors = gpuspectral.eigenvectors(W, 4, kind, device=device)
    assert_allclose(values, np.sort(scipy.linalg.eigvals(L.toarray()).real)[:4], atol=1e-9)
    assert_allclose(L @ vectors, vectors * values, atol=1e-9)
    mass = W.sum(axis=1) if kind == "random_walk" else 1
    assert_allclose(vectors.T * mass @ vectors, np.eye(4), atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_k_means(blobs, device, weighted):
    X = 1000 * np.r_[blobs[0], blobs[0][:30]] + 1e7
    weights = np.random.default_rng(0).uniform(0, 0.3, len(X)) if weighted else None
    theirs = k_means(X, 3, sample_weight=weights, n_init=5, random_state=0, tol=0)
    centres, labels, inertia = gpuspectral.k_means(X, 3, sample_weight=weights, device=device)
    assert ari(theirs[1], labels) == 1 and inertia == pytest.approx(theirs[2], rel=1e-4)
    assert_allclose(centres[labels], theirs[0][theirs[1]], atol=0.1, rtol=0)


def test_k_means_finds_a_small_far_cluster():
    X = np.random.default_rng(0).standard_normal((40_000, 2))
    X[:3] += 1000
    assert sorted(np.bincount(gpuspectral.k_means(X, 2, device="cpu")[1])) == [3, 39_997]


def test_refusals():
    X = np.eye(4, 3)
    for call, message in [
        (
            lambda: gpuspectral.nearest_neighbors(X, 4),
            "n_neighbors must be below the number of points, 4; got 4",
        ),
        (lambda: gpuspectral.affinity_graph(X, weights="heat"), "weights must be one of .*; got 'heat'"),
        (lambda: gpuspectral.laplacian_matrix(X), r"W needs a square matrix, got shape \(4, 3\)"),
        (lambda: gpuspectral.eigenvectors(X @ X.T, 5), "count must be at most the number of nodes, 4; got 5"),
        (lambda: gpuspectral.k_means(np.ones((9, 2)), 2), "needs at least as many distinct points, got 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
