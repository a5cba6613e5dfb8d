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
