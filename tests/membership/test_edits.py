"""split and merge."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari

from gpuspectral import SpectralClustering


def test_the_other_clusters_keep_their_labels_and_everything_follows(fitted):
    X, model = fitted
    before = model.labels_.copy()
    parted = model.split(1, 3)
    assert_array_equal(parted.labels_[before != 1], before[before != 1])
    assert set(parted.labels_[before == 1]) == {1, 4, 5}
    joined = parted.merge([2, 0])
    assert_array_equal(joined.labels_, np.array([0, 1, 0, 3, 4, 2, -1])[parted.labels_])
    assert_array_equal(model.labels_, before)
    loaded = pickle.loads(pickle.dumps(joined))
    assert loaded.n_clusters_ == loaded.n_clusters == len(loaded.clusters_) == 5
    assert_array_equal(loaded.tree_.labels(5), joined.labels_)
    assert np.mean(loaded.predict(X) == joined.labels_) > 0.9


def test_the_last_clusters_fill_the_gaps_in_order():
    model = SpectralClustering(7, device="cpu").fit(np.random.default_rng(0).random((200, 2)))
    assert_array_equal(model.merge([5, 1, 0, 2]).labels_, np.array([0, 0, 0, 3, 1, 0, 2])[model.labels_])
    assert model.split(0, 4).transform(np.zeros((1, 2))).shape == (1, 10)


def test_auto_finds_the_next_level_and_never_answers_one(fit):
    X, truth = make_blobs(200, centers=[[0, 0], [9, 0], [0, 9], [200, 0]], random_state=0)
    model = fit(X, 2)
    assert ari(model.split(model.labels_[truth == 0][0]).labels_, truth) == 1
    assert model.split(model.labels_[truth == 3][0]).n_clusters_ > 2


@pytest.mark.parametrize(
    "method, arguments, message",
    [
        ("split", (3,), "there is no cluster 3: the labels are 0 to 2"),
        ("split", (-1,), "there is no cluster -1"),
        ("split", (0.5,), "there is no cluster 0.5"),
        ("split", (0, 0), "n_clusters must be an integer of at least 1"),
        ("split", (0, 99), "cluster 0 cannot be split into 99 parts, as it has 20 distinct points"),
        ("merge", ([0, 7],), "there is no cluster 7"),
        ("merge", ([],), "must be a list of labels"),
        ("merge", (1,), "must be a list of labels, got 1"),
    ],
)
def test_refusals_change_nothing(method, arguments, message):
    X = make_blobs(60, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)[0]
    model = SpectralClustering(3, device="cpu").fit(X)
    before = model.labels_.copy()
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(*arguments)
    assert_array_equal(model.predict(X), before)


def test_near_copies_count_as_rows_and_share_every_result(fit):
    X, truth = make_blobs(240, centers=12 * np.eye(3, 5), random_state=0)
    X = np.repeat(np.r_[X, [[90, 0, 0, 70, 0]]], 3, axis=0)
    X += np.random.default_rng(0).normal(0, 1e-6, X.shape)
    model = fit(X, "auto", noise=True)
    assert ari(np.repeat(truth, 3), model.labels_[:-3]) > 0.9 and (model.labels_[-3:] == -1).all()
    for each in (model, model.split(0, 2)):
        labels = each.labels_
        assert not np.ptp(labels.reshape(-1, 3), axis=1).any()
        assert_array_equal(each.clusters_["size"], np.bincount(labels[labels >= 0]))
        assert_array_equal(each.predict(X), labels)
        assert_array_equal(each.tree_.labels(each.n_clusters_), labels)


def test_isolated_nodes_are_clusters_at_each_level_of_a_loaded_model(fit):
    same = np.equal.outer(*[np.arange(120) // 20] * 2)
    edges = np.triu(np.random.default_rng(0).random(same.shape) < np.where(same, 0.6, 0.03), 1)
    model = fit(np.pad(edges + edges.T, (0, 3)), "auto", affinity="precomputed")
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.recut(model.n_clusters_).labels_, model.labels_)
    assert len(model.levels_) > 1
    for k in model.levels_:
        level = loaded.recut(k)
        assert_array_equal(level.labels_, model.recut(k).labels_)
        assert level.levels_ == model.levels_ and (level.clusters_["size"][level.labels_[-3:]] == 1).all()
