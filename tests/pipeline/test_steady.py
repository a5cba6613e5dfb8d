"""What should not change a clustering does not: near-copies, the unit, the order of the rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import kneighbors_graph

from gpuspectral import SpectralClustering
from tests.tree.data import blobs, grid, topics


def fit(X, k, device, **parameters):
    return SpectralClustering(k, device=device, random_state=0, **parameters).fit(X)


@pytest.mark.parametrize("jitter", [1e-3, 0.3])
def test_near_copies_take_no_cluster(device, jitter):
    X, truth = topics([200] * 4, 48, 1.8)
    copies = blobs(32, X[[0, 300, 500]], jitter, seed=1)[0]
    assert ari(truth, fit(np.r_[X, copies], 4, device).labels_[:800]) > 0.85


@pytest.mark.parametrize("copies", [3, 8])
def test_repeating_each_row_with_a_jitter_changes_nothing(device, copies):
    X = blobs(120, [[0, 0], [9, 0], [0, 9]])[0]
    repeated = blobs(copies, X, 1e-6, seed=1)[0]
    model = fit(repeated, "auto", device)
    assert ari(fit(X, "auto", device).labels_.repeat(copies), model.labels_) > 0.99
    assert model.n_clusters_ == 3 and "near-copies were merged" in model.report_.repairs[-1]
    assert fit(repeated, 500, device).n_clusters_ == 500  # they are kept apart if the count needs them


def test_a_few_tight_groups_are_clusters_and_not_near_copies(device):
    X, truth = blobs(np.arange(3, 15), grid(4, 3), 1e-4)
    assert ari(truth, fit(X, "auto", device).labels_) == 1


def test_neither_the_unit_nor_the_order_moves_a_label_among_equal_distances(device):
    X = topics([90] * 5, 12, 1.2)[0].round()
    labels, order = fit(X, "auto", device).labels_, np.random.default_rng(0).permutation(len(X))
    for unit in (0.1, 25.4):
        assert_array_equal(fit(X * unit, "auto", device).labels_, labels)
    assert_array_equal(fit(X[order], "auto", device).labels_, labels[order])


@pytest.mark.parametrize("itself", [True, False])
def test_longer_neighbour_lists_give_the_same_graph(device, itself):
    X = blobs(60, [[0, 0], [6, 0]])[0]
    lists = (kneighbors_graph(X, length, mode="distance", include_self=itself) for length in (10, 25))
    short, long = (
        fit(each, 2, device, metric="precomputed", n_neighbors=10).affinity_matrix_ for each in lists
    )
    np.testing.assert_allclose(short.toarray(), long.toarray(), rtol=1e-5)
