"""predict and transform."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import NearestNeighbors

from gpuspectral import SpectralClustering, SpectralEmbedding
from gpuspectral.estimators import inputs

GRAPHS = [
    {},
    {"affinity": "mutual_neighbors"},
    {"affinity": "radius"},
    {"affinity": "rbf"},
    {"affinity": "laplacian", "gamma": 2.0},
    {"weights": "connectivity", "laplacian": "random_walk"},
    {"weights": "gaussian", "laplacian": "unnormalized"},
    {"assign_labels": "discretize"},
    {"assign_labels": "cluster_qr", "laplacian": "random_walk"},
    {"assign_labels": "bisect"},
    {"weights": "connectivity", "regularization": "auto"},
]


def fit(X, k, device, sample_weight=None, **parameters):
    return SpectralClustering(k, device=device, random_state=0, **parameters).fit(
        X, sample_weight=sample_weight
    )


@pytest.mark.parametrize("parameters", GRAPHS, ids=str)
def test_fitted_points_keep_their_rows_and_new_ones_their_cluster(blobs, device, parameters):
    X, truth = blobs
    model = fit(X[:130], 3, device, **parameters)
    labels, rows = model.predict(X), model.transform(X)
    assert_array_equal(labels[:130], model.labels_)
    assert_array_equal(rows[:130], model.embedding_)
    assert labels.dtype == np.int32 and rows.dtype == np.float32
    assert ari(truth[130:], labels[130:]) > 0.85


@pytest.mark.parametrize("laplacian", ["random_walk", "symmetric"])
def test_transform_is_nystroms_formula(blobs, device, laplacian):
    (old, new), textbook = np.split(blobs[0], [130]), {"affinity": "rbf", "gamma": 0.5, "min_cluster_size": 1}
    walk = fit(old, 3, device, laplacian="random_walk", **textbook)
    weights = np.exp(-0.5 * cdist(new, old, "sqeuclidean"))
    expected = weights @ walk.embedding_ / weights.sum(axis=1, keepdims=True) / (1 - walk.eigenvalues_)
    if laplacian == "symmetric":
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert_allclose(fit(old, 3, device, laplacian=laplacian, **textbook).transform(new), expected, atol=1e-5)


@pytest.mark.parametrize("regularization", [None, 4.0])
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.coo_array])
def test_a_graphs_own_rows_give_back_its_eigenvectors(communities, device, kind, regularization):
    W = communities[0] * 1e-7
    strength = regularization and regularization * 1e-7
    model = fit(kind(W), 3, device, affinity="precomputed", regularization=strength)
    assert_allclose(model.transform(kind(W[5:70])), model.embedding_[5:70], atol=1e-4)
    assert_array_equal(model.predict(kind(W)), model.labels_)


@pytest.mark.parametrize("regularization", [None, "auto"])
def test_a_row_with_no_edge_joins_the_largest_cluster(communities, device, regularization):
    W = np.pad(communities[0], (0, 1))  # the last node is set aside
    model, queries = (
        fit(W, 3, device, affinity="precomputed", regularization=regularization),
        np.zeros((2, len(W))),
    )
    queries[1, -1] = 1
    assert_array_equal(model.predict(queries), [np.bincount(model.labels_).argmax(), model.labels_[-1]])
    assert_array_equal(model.transform(queries), 0)


@pytest.mark.parametrize("affinity", ["nearest_neighbors", "rbf", "radius"])
def test_distances_give_what_their_points_give(blobs, device, affinity):
    X, old = blobs[0], blobs[0][:130]
    shared = {"affinity": affinity, "weights": "gaussian", "n_neighbors": 10, "min_cluster_size": 1}
    by_points = fit(old, 3, device, **shared).transform(X)
    by_distances = fit(cdist(old, old), 3, device, metric="precomputed", **shared).transform(cdist(X, old))
    assert_allclose(by_distances @ by_distances.T, by_points @ by_points.T, atol=1e-3)


def test_listed_distances_may_be_fewer_than_the_neighbours(blobs, device):
    (X, truth), search = blobs, NearestNeighbors().fit(blobs[0][:130])
    model = fit(search.kneighbors_graph(X[:130], 16, "distance"), 3, device, metric="precomputed")
    labels = model.predict(search.kneighbors_graph(X, 6, "distance"))
    assert_array_equal(labels[:130], model.labels_)
    assert ari(truth[130:], labels[130:]) > 0.85
    with pytest.raises(ValueError, match="no distance in 2 of its 2 rows"):
        model.predict(scipy.sparse.csr_array((2, 130)))


def test_copies_keep_their_rows_and_near_copies_their_labels(blobs, device):
    speck = [30, 2] + 0.01 * np.random.default_rng(0).standard_normal((20, 2))
    X = np.r_[blobs[0], blobs[0][:20], speck] + 4e6
    model = fit(X, 3, device, min_cluster_size=25)
    assert "duplicate" in model.report_.repairs[0]
    assert_allclose(model.transform(X)[:200], model.embedding_[:200], atol=1e-5)
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("affinity", ["nearest_neighbors", "precomputed"])
def test_rows_of_zero_weight_are_placed_like_new_ones(blobs, communities, device, affinity):
    X, truth = communities if affinity == "precomputed" else blobs
    X, ignored = scipy.sparse.csr_array(X), np.arange(len(truth)) % 5 == 0
    model = fit(X, 3, device, ~ignored, affinity=affinity)
    kept = X[~ignored][:, ~ignored] if affinity == "precomputed" else X[~ignored]
    without = fit(kept, 3, device, affinity=affinity)
    expected = without.transform(X[:, ~ignored] if affinity == "precomputed" else X)
    assert_allclose(model.embedding_ @ model.embedding_.T, expected @ expected.T, atol=1e-3)
    assert_array_equal(model.predict(X), model.labels_)
    assert ari(truth, model.recut(3, assign_labels="discretize").labels_) > 0.9


def test_directions_in_many_dimensions(device):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=150)
    X = (rng.standard_normal((3, 24))[truth] + 0.6 * rng.standard_normal((150, 24))).astype(np.float32)
    model = fit(X[:100], 3, device, metric="cosine")
    assert_array_equal(model.transform(7.0 * X[:100].astype(float)), model.embedding_)
    assert ari(truth, model.predict(X * rng.uniform(0.1, 10, (150, 1)))) == 1


@pytest.mark.parametrize("affinity", ["nearest_neighbors", "radius", "rbf"])
def test_far_queries_get_the_nearest_cluster_and_finite_rows(blobs, device, affinity):
    X, _ = blobs
    model, far = fit(X, 3, device, affinity=affinity), [[-500, -300], [2.3, 900], [1e300, 0]]
    assert_array_equal(model.predict(far)[:2], model.predict([[0, 0], [2.3, 4]]))
    assert np.isfinite(model.transform(far)).all()


def test_an_eigenvalue_of_one_is_guarded():
    star = np.zeros((6, 6))
    star[0, 1:] = star[1:, 0] = 1
    model = SpectralEmbedding(3, affinity="precomputed", device="cpu").fit(star)
    assert_allclose(model.eigenvalues_[1:], 1)
    assert np.abs(model.transform(np.eye(6))).max() <= 10.001 * np.abs(model.embedding_).max()


def test_batches_change_nothing(blobs, device, monkeypatch):
    X = blobs[0].copy()
    model = fit(X[:100], 3, device)
    whole = model.transform(X)
    monkeypatch.setattr(inputs, "BATCH_VALUES", 70 * (2 + 3 + model._state.edges_per_query))
    assert_array_equal(model.transform(X), whole)
    assert_array_equal(model.transform(scipy.sparse.coo_matrix(X)), whole)
    X[75] = np.nan
    with pytest.raises(ValueError, match=r"in X\[70:140\], X has NaN or infinity in 1 of its 70 rows \(5\)"):
        model.transform(X)


def test_the_model_does_not_depend_on_the_callers_array(blobs):
    for affinity in ("nearest_neighbors", "laplacian"):
        X = blobs[0].copy()
        model = fit(X, 3, "cpu", affinity=affinity)
        X[:] = 0
        assert_array_equal(model.predict(blobs[0]), model.labels_)


def test_refusals(blobs, communities):
    with pytest.raises(NotFittedError):
        SpectralClustering().predict(blobs[0])
    with pytest.raises(ValueError, match="X has 3 features, but SpectralClustering is expecting 2"):
        fit(blobs[0], 3, "cpu").predict(np.ones((4, 3)))
    with pytest.raises(ValueError, match="negative affinities in 2 of its 2 rows"):
        fit(communities[0], 3, "cpu", affinity="precomputed").predict(-communities[0][:2])
