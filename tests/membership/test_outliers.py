"""noise=True."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import kneighbors_graph

from gpuspectral import SpectralClustering, datasets


def scattered(size, columns, outliers):
    """Two dense blobs and a broad, sparse one, in uniform noise."""
    centres = np.eye(3, columns, -1) * [[0], [15], [45]]
    X, truth = make_blobs([size, size, size // 4], centers=centres, cluster_std=[1, 1, 3], random_state=0)
    noise = np.random.default_rng(0).uniform(-150, 150, (outliers, columns))
    return np.r_[X, noise], np.r_[truth, np.full(outliers, -1)]


def assert_sorted_out(labels, truth):
    assert np.mean(labels[truth < 0] < 0) > 0.9
    assert max(np.mean(labels[truth == each] < 0) for each in range(3)) < 0.1
    both = (labels >= 0) & (truth >= 0)
    assert ari(labels[both], truth[both]) > 0.95


@pytest.mark.parametrize("columns", [2, 3, 20])
@pytest.mark.parametrize("outliers", [50, 800])
def test_scattered_points_take_no_cluster_and_a_sparse_cluster_stays(columns, outliers):
    X, truth = scattered(1000, columns, outliers)
    assert_sorted_out(SpectralClustering(3, noise=True, device="cpu", random_state=0).fit_predict(X), truth)


def test_a_broad_cluster_with_no_valley_stays_in_many_dimensions():
    rng = np.random.default_rng(0)
    along = np.r_[rng.uniform(0, 20, 1500), rng.uniform(20, 60, 300)]
    X = rng.normal(size=(1800, 30)) * np.interp(along, [15, 35], [1, 2.5])[:, None] + np.outer(
        along, np.eye(30)[0]
    )
    labels = SpectralClustering(2, noise=True, device="cpu").fit_predict(X)
    assert np.mean(labels[along > 40] < 0) < 0.3


def test_new_rows_are_held_to_the_limit_of_the_cluster_beside_them(fit):
    X, truth = scattered(240, 2, 20)
    model = fit(X, 3, noise=True)
    assert_sorted_out(model.labels_, truth)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_array_equal(each.predict(X), model.labels_)
        assert_array_equal(each.predict([[0, 0.1], [-5.5, 0], [5.5, 45], [1e9, 0]]) < 0, [0, 1, 0, 1])
    assert not model.embedding_[model.labels_ < 0].any() and model.normalized_cut_ < 0.01


def test_recut_turns_noise_on_and_off():
    X, _ = scattered(240, 2, 20)
    plain, noisy = (
        SpectralClustering(3, noise=noise, device="cpu", random_state=0).fit(X) for noise in (False, True)
    )
    assert_array_equal(plain.recut(3, noise=True).labels_, noisy.labels_)
    assert_array_equal(noisy.recut(3, noise=False).labels_, plain.labels_)
    assert_array_equal(noisy.recut(7).labels_ < 0, noisy.labels_ < 0)


@pytest.mark.parametrize("listed", [False, True])
def test_distances_find_the_same_noise(listed):
    X, truth = scattered(240, 2, 20)
    distances = kneighbors_graph(X, 14, mode="distance") if listed else cdist(X, X)
    model = SpectralClustering(3, metric="precomputed", noise=True, device="cpu", random_state=0).fit(
        distances
    )
    assert_sorted_out(model.labels_, truth)
    assert np.mean(model.predict(distances) == model.labels_) > 0.98


def test_rows_from_other_topics_are_rejected():
    X, truth = datasets.embeddings(3000, topics=20)
    known = truth < 10
    model = SpectralClustering(10, metric="cosine", noise=True, device="cpu", random_state=0).fit(
        X[known][300:]
    )
    assert np.mean(model.predict(X[known][:300]) < 0) < 0.1 and np.mean(model.predict(X[~known]) < 0) > 0.5


def test_a_row_of_zeros_has_no_direction_and_is_noise(fit):
    X = np.random.default_rng(0).normal(size=(60, 30))
    X[0] = 0
    model = fit(X, 2, metric="cosine", noise=True)
    assert model.labels_[0] == model.predict(sparse.csr_array(X[:1]))[0] == -1


def test_even_data_and_a_point_with_many_copies_are_not_noise():
    lattice = np.mgrid[:20, :20].reshape(2, -1).T
    model = SpectralClustering(2, noise=True, device="cpu").fit(np.r_[lattice, np.full((50, 2), 90)])
    assert model.labels_.min() == 0 and model.predict([[90, 90.1]])[0] == model.labels_[-1]


def test_in_a_graph_noise_is_what_is_barely_connected(fit):
    W = sparse.block_diag([np.ones((12, 12)), np.ones((9, 9)), np.ones((2, 2)), np.zeros((2, 2))]).toarray()
    W[0, 12] = W[12, 0] = 1
    W[0, -1] = W[-1, 0] = 1e-6
    model = fit(W, 2, affinity="precomputed", noise=True)
    assert ari(model.labels_, np.repeat([0, 1, -1], [12, 9, 4])) == 1 and model.labels_[-1] == -1
    assert_array_equal(model.predict(W), model.labels_)


def test_too_few_points_left_is_an_error():
    with pytest.raises(ValueError, match="noise=True leaves 0 of the 5 distinct points, too few for 2"):
        SpectralClustering(2, affinity="precomputed", noise=True, device="cpu").fit(np.eye(5))
