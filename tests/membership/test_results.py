"""Probabilities, the table of clusters, the tree and the score."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.model_selection import GridSearchCV, KFold

from gpuspectral import SpectralClustering, cut_scores
from gpuspectral.backends.cpu.backend import CpuBackend


def test_every_route_has_results_that_agree_with_its_labels(fitted):
    X, model = fitted
    labels, sure, table = model.labels_, model.probabilities_, model.clusters_
    assert sure.dtype == np.float32 and sure.min() >= 0 and sure.max() <= 1 and not sure[labels < 0].any()
    assert_array_equal(table["size"], np.bincount(labels + 1)[1:])
    assert_array_equal(labels[table["exemplar"]], table["cluster"])
    assert_allclose(table["probability"], [sure[labels == each].mean() for each in range(4)], rtol=1e-5)
    assert sure[table["exemplar"]].mean() > sure.mean()
    assert_array_equal(model.tree_.labels(4), labels)
    assert hierarchy.is_valid_linkage(model.tree_.to_linkage())
    shares, predicted = model.predict_proba(X), model.predict(X)
    assert shares.dtype == np.float32 and shares.min() >= 0
    assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    assert_array_equal(shares.argmax(axis=1)[predicted >= 0], predicted[predicted >= 0])
    assert model.score(X) > model.recut(1).score(X)


def test_the_probabilities_and_the_table_follow_their_definitions(fit):
    X = make_blobs(150, centers=[[0, 0], [4, 0], [8, 0]], random_state=0)[0]
    model = fit(X, 3)
    W, labels, table = model.affinity_matrix_.toarray(), model.labels_, model.clusters_
    staying = W * (labels[:, None] == labels) / W.sum(axis=1, keepdims=True)
    assert_allclose(model.probabilities_, (staying @ staying).sum(axis=1), atol=1e-5)
    assert_allclose(table["conductance"], cut_scores(W, labels, device="cpu").conductance, rtol=1e-4)
    between = np.eye(3)[labels].T @ W @ np.eye(3)[labels] * (1 - np.eye(3))
    assert_array_equal(table["nearest"], between.argmax(axis=1))
    for cluster, row in table[["cluster", "exemplar"]]:
        assert np.linalg.norm(X[row] - X[labels == cluster].mean(axis=0)) < 0.5


def test_a_point_between_two_clusters_is_shared(fit):
    X = np.c_[np.linspace(-1, 1, 100), np.zeros(100)]
    shares = fit(X, 2).predict_proba([[-0.9, 0], [0, 0.001], [0.9, 0]])
    assert_allclose(np.sort(shares, axis=1), [[0, 1], [0.5, 0.5], [0, 1]], atol=0.15)


def test_a_result_too_large_for_the_memory_is_refused(monkeypatch):
    X = np.random.default_rng(0).random((400, 2))
    model = SpectralClustering(100, device="cpu").fit(X)
    monkeypatch.setattr(CpuBackend, "has_room", lambda self, size: False)
    with pytest.raises(MemoryError, match=r"100,000 rows and 100 columns needs 0\.04 GB"):
        model.predict_proba(np.tile(X, (250, 1)))
    assert_array_equal(model.predict(X), model.labels_)


def test_the_table_shows_in_a_notebook_and_its_columns_are_plain():
    table = SpectralClustering(40, device="cpu").fit(np.random.default_rng(0).random((400, 2))).clusters_
    assert type(table["size"]) is np.ndarray
    assert table._repr_html_().count("<tr>") == 32 and "<th>exemplar</th>" in table[:3]._repr_html_()


def test_the_tree_is_nested_around_the_labels(fit):
    centres = np.array([[0, 0], [12, 0], [100, 0], [112, 0]])
    X, truth = make_blobs(160, centers=centres, random_state=0)
    model = fit(X, 4)
    tree, labels = model.tree_, model.labels_
    assert ari(tree.labels(2), truth // 2) == 1
    finer = tree.labels(5)
    assert_array_equal(finer[finer < 4], labels[finer < 4])
    assert ari(hierarchy.fcluster(tree.to_linkage(), 4, "maxclust"), labels) == 1
    assert ari(hierarchy.fcluster(tree.to_linkage(4), 2, "maxclust")[labels], truth // 2) == 1
    far_apart = model.merge(labels[[np.argmin(X[:, 0]), np.argmax(X[:, 0])]])
    assert_array_equal(far_apart.tree_.labels(3), far_apart.labels_)
    assert ari(far_apart.tree_.labels(4), truth) == 1


@pytest.mark.parametrize("columns, count", [(2, 3), (2, 7), (20, 5)])
def test_a_grid_search_finds_the_count_of_blobs(columns, count):
    X = make_blobs(150 * count, columns, centers=count, center_box=(-40, 40), random_state=2)[0]
    grid, folds = {"n_clusters": [2, count - 1, count, count + 1, 2 * count]}, KFold(2)
    search = GridSearchCV(
        SpectralClustering(device="cpu", random_state=0), grid, cv=folds, error_score="raise"
    )
    assert search.fit(X).best_params_ == {"n_clusters": count}


def test_levels_are_known_only_after_auto(fit):
    model = fit(make_blobs(150, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)[0], "auto")
    assert_array_equal(model.recut(3).labels_, model.labels_)
    assert model.recut(3).levels_ == model.levels_ and 3 in model.levels_
    assert model.recut(77).levels_ is None and model.split(0, 2).levels_ is None
