"""From eigenvectors to labels: the rotations, choosing k, cutting again, and the search for gamma."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import kneighbors_graph

from gpuspectral import SpectralClustering, cut_scores
from gpuspectral.labels.rotation import cluster_qr, discretize


def fit(X, k, device, **parameters):
    return SpectralClustering(k, device=device, random_state=0, **parameters).fit(X)


@pytest.mark.parametrize("method", [discretize, cluster_qr])
def test_a_rotation_finds_turned_indicators(backend, method):
    rng, sizes = np.random.default_rng(0), np.array([200, 5, 60, 30, 90])
    truth = np.repeat(np.arange(5), sizes)
    noisy = (np.eye(5)[truth] + 0.08 * rng.standard_normal((len(truth), 5))) / np.sqrt(sizes[truth, None])
    rows = (noisy @ np.linalg.qr(rng.standard_normal((5, 5)))[0]).astype(np.float32)
    with backend.active():
        assert ari(truth, backend.to_host(method(backend, backend.from_host(rows), 5).labels)) == 1


@pytest.mark.parametrize("method", ["discretize", "cluster_qr"])
def test_rotations_agree_with_scikit_learn_where_clusters_overlap(device, method):
    X, _ = datasets.make_blobs(160, centers=[[0, 0], [3, 0], [0, 3], [3, 3]], random_state=0)
    shared = {"affinity": "rbf", "gamma": 1.0, "assign_labels": method}
    theirs = cluster.SpectralClustering(4, random_state=0, **shared).fit_predict(X)
    assert ari(theirs, fit(X, 4, device, min_cluster_size=1, **shared).labels_) > 0.95


@pytest.mark.parametrize("method", ["auto", "tree", "kmeans", "discretize", "cluster_qr", "bisect"])
@pytest.mark.parametrize("k, n_components", [(3, 8), (5, 2), (1, None), (12, None)])
def test_there_are_exactly_k_labels(method, k, n_components):
    X = np.random.default_rng(0).standard_normal((12, 2))
    labels = fit(X, k, "cpu", assign_labels=method, n_components=n_components).labels_
    assert_array_equal(np.unique(labels), np.arange(k))


def test_auto_shows_its_evidence(blobs, device):
    model = fit(blobs[0], "auto", device, max_clusters=6)
    assert model.n_clusters_ == model.eigengaps_.argmax() + 1 == 3
    assert (len(model.eigengaps_), len(model.eigenvalues_), model.embedding_.shape[1]) == (6, 3, 3)
    assert model.recut(3).eigengaps_ is None


def test_recut_reuses_the_graph_and_what_it_can_of_the_spectrum(blobs, device):
    X, truth = blobs
    model = fit(X, 5, device)
    before, fewer, more = model.labels_.copy(), model.recut(3), model.recut(7, assign_labels="cluster_qr")
    assert ari(fit(X, 3, device).labels_, fewer.labels_) == 1
    assert_array_equal(fewer.predict(X), fewer.labels_)
    assert fewer.eigenvalues_.tolist() == model.eigenvalues_.tolist()
    assert "neighbours" not in fewer.report_.seconds and fewer.report_.products == 0
    assert (more.n_clusters, more.assign_labels, len(set(more.labels_))) == (7, "cluster_qr", 7)
    assert_allclose(more.eigenvalues_[:5], model.eigenvalues_, atol=1e-6)
    assert ari(truth, model.recut("auto").labels_) > 0.9
    assert model.n_clusters_ == 5 and np.array_equal(model.labels_, before)
    assert model.recut(3, regularization=1.0).eigenvalues_[1] > 2 * model.eigenvalues_[1]


def test_recut_of_separate_components_joins_the_nearest():
    X, truth = datasets.make_blobs(200, centers=[[0, 0], [30, 0], [200, 0], [260, 0]], random_state=0)
    model = fit(X, 2, "cpu")
    assert ari(truth // 2, model.labels_) == 1 and "4 separate components" in model.report_.repairs[0]
    four = model.recut(4)
    assert ari(truth, four.labels_) == 1 and four.report_.repairs == []
    three = four.recut(3)
    assert (
        ari(np.maximum(truth, 1), three.labels_) == ari(three.embedding_.argmax(axis=1), three.labels_) == 1
    )


def test_recut_refusals(blobs):
    model = fit(blobs[0], 3, "cpu")
    for k, changes, message in [
        (0, {}, "n_clusters must be an integer of at least 1"),
        (181, {}, "n_clusters=181 needs at least as many distinct points, got 180"),
        (3, {"n_neighbors": 5}, "recut keeps the graph.*got n_neighbors"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.recut(k, **changes)


def test_the_normalised_cut_is_that_of_the_public_graph_and_labels(blobs, device):
    model = fit(blobs[0], 3, device)
    expected = cut_scores(model.affinity_matrix_, model.labels_, device="cpu").normalized_cut
    assert model.normalized_cut_ == pytest.approx(expected, rel=1e-5) and expected > 0


def distortion(model):
    rows, labels = model.embedding_, model.labels_
    centres = np.array([rows[labels == label].mean(axis=0) for label in range(model.n_clusters_)])
    return ((rows - centres[labels]) ** 2).sum(axis=1).mean()


def test_the_search_for_gamma_tightens_the_clusters_in_any_unit():
    X, truth = datasets.make_blobs(120, n_features=40, centers=3, cluster_std=9, random_state=0)
    default, searched = (fit(X, 3, "cpu", affinity="rbf", gamma=gamma) for gamma in (None, "search"))
    assert distortion(searched) < distortion(default) / 2 and ari(truth, searched.labels_) > 0.95
    assert_array_equal(fit(X, 3, "cpu", affinity="rbf", gamma=searched.gamma_).labels_, searched.labels_)
    small = fit(X / 1024, 3, "cpu", affinity="rbf", gamma="search")
    assert small.gamma_ == pytest.approx(searched.gamma_ * 1024**2, rel=1e-4)


def test_the_search_for_gamma_is_the_same_on_points_and_on_listed_distances(blobs, device):
    X, shared = blobs[0][:80], {"weights": "gaussian", "n_neighbors": 12, "min_cluster_size": 1}
    listed = kneighbors_graph(X, 12, mode="distance")
    expected = fit(listed, 3, "cpu", metric="precomputed", gamma="search", **shared).gamma_
    assert fit(X, 3, device, gamma="search", **shared).gamma_ == pytest.approx(expected, rel=1e-4)
    assert expected > 1.9 * fit(X, 3, "cpu", **shared).gamma_


def test_the_search_for_gamma_does_not_settle_on_crumbs():
    X = np.random.default_rng(0).random((150, 2))
    model = fit(X, 2, "cpu", gamma="search", min_cluster_size=1)
    assert model.report_.repairs == [] and model.report_.seconds["bandwidth"] > 0
    assert model.eigenvalues_[1] > 0


def test_the_search_for_gamma_needs_gaussian_weights(blobs):
    for parameters in ({"weights": "connectivity"}, {"affinity": "precomputed"}, {"affinity": "poly"}):
        with pytest.raises(ValueError, match="gamma='search' needs Gaussian weights"):
            fit(blobs[0], 3, "cpu", gamma="search", **parameters)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_chosen_values_reproduce_the_graph(blobs, metric):
    X, shared = blobs[0] + 5, {"affinity": "radius", "weights": "gaussian", "metric": metric}
    chosen = fit(X, 3, "cpu", **shared)
    given = fit(X, 3, "cpu", gamma=chosen.gamma_, radius=chosen.radius_ * (1 + 1e-6), **shared)
    assert abs(chosen.affinity_matrix_ - given.affinity_matrix_).sum() < 1e-3 * given.affinity_matrix_.sum()
