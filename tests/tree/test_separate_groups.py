"""A small separate group gives way only to a real cut, and strays take no cluster."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari

from gpuspectral import SpectralClustering
from tests.tree.data import blobs, from_edges, grid, network, topics, worst_f1

CASES = {
    "small and far": blobs([2500, 20], [[0, 0], [100, 0]]),
    "fewer than the neighbours": blobs([1500, 6], [[0, 0], [60, 0]]),
    "sizes of every order": blobs([900, 900, 15, 25, 60, 130], grid(3, 2, 50)),
    "sparse beside dense": blobs([1200, 40], [[0, 0], [70, 0]], [0.2, 6]),
    "in space": blobs([1500, 18, 30], [[0, 0, 0], [40, 0, 0], [0, 0, 90]]),
    "a tight topic": topics([350, 350, 12], 96, [0.9, 0.9, 0.2]),
    "a lone number": (
        np.c_[[3.0, 3.3, 4.1, 3.8, 12.2, 13, 12.5, 19.4, 20.3, 19.9, 55]],
        np.repeat(range(4), [4, 3, 3, 1]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_separate_groups_come_out_separate(fit, name):
    X, truth = CASES[name]
    assert worst_f1(truth, fit(X, truth.max() + 1).labels_) > 0.97


def test_a_recut_upward_finds_them_and_so_does_auto(fit):
    X, truth = blobs([1200, 1200, 16, 16], grid(2, 2, 50))
    model = fit(X, 2)
    assert worst_f1(truth, model.recut(4).labels_) == worst_f1(truth, model.recut("auto").labels_) == 1


def test_a_small_group_gives_way_to_a_real_cut(fit):
    X, truth = blobs([800, 800, 16], [[0, 0], [5, 0], [60, 0]])
    labels = fit(X, 2).labels_
    assert ari(truth[:1600], labels[:1600]) > 0.95 and (labels[1600:] == labels[800]).all()


def test_a_group_that_is_not_small_does_not(fit):
    X, truth = blobs([600, 600, 90], [[0, 0], [12, 0], [900, 0]])
    assert worst_f1(truth // 2, fit(X, 2).labels_) == 1


@pytest.mark.parametrize("k", [3, 30])
def test_strays_take_no_cluster_even_of_a_blob(fit, k):
    strays = 40 * np.c_[np.cos(np.arange(6)), np.sin(np.arange(6))] * np.c_[1:7] ** 3
    assert np.bincount(fit(np.r_[blobs(1500, [[0, 0]])[0], strays], k).labels_).min() > 2


@pytest.mark.parametrize("spread, k", [(0.5, 3), (30, 2)])
def test_a_few_far_points_are_counted_unasked_only_if_they_are_tight(fit, spread, k):
    X = np.r_[blobs(500, [[0, 0], [7, 0]])[0], spread * grid(3, 2) + 30]
    assert fit(X, "auto").n_clusters_ == k


@pytest.mark.parametrize("dimensions", [1, 2, 3, 64])
def test_tiny_groups_that_are_nearer_to_each_other_than_to_the_rest(fit, dimensions):
    X, truth = blobs([500, 4, 5, 3], np.outer([0, 9000, 9150, 9400], np.eye(dimensions)[0]))
    model = fit(X, 4)
    assert worst_f1(truth, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(X[500:] + 0.1), model.labels_[500:])


def test_near_copies_within_a_cluster_stay_tied_to_it(fit):
    X = topics([100] * 3, 20, 0.6)[0].repeat(3, axis=0)
    X += np.random.default_rng(0).normal(0, 1e-3, X.shape)
    assert fit(X, "auto").n_clusters_ == 3


@pytest.mark.parametrize("k", [3, "auto"])
def test_a_valley_on_a_line_beats_chance_gaps_whatever_the_densities(fit, k):
    X, truth = blobs([3000, 150, 900], [[0], [7.5], [15]])
    assert worst_f1(truth, fit(X, k).labels_) > 0.97


def test_many_far_specks_do_not_add_up_to_a_cluster(fit):
    X, truth = blobs(2500, [[0, 0], [5.5, 0]])
    specks, _ = blobs(16, np.random.default_rng(1).uniform(-40, 40, (40, 2)) + np.array([0, 90]), 0.03)
    assert ari(truth, fit(np.r_[X, specks], 2).labels_[:5000]) > 0.95


def test_no_chance_cut_of_a_blobs_outskirts_outweighs_a_separate_group():
    X, truth = blobs([30_000, 200], [[0, 0], [100, 0]], seed=17)
    assert worst_f1(truth, SpectralClustering(2, device="cpu", random_state=0).fit_predict(X)) == 1


def test_a_small_group_is_noticed_though_no_wanted_eigenvector_lives_on_it(fit):
    strip = grid(1000, 3) + np.random.default_rng(0).normal(0, 0.05, (3000, 2))
    X = np.r_[strip, blobs(4, [[500, 400]])[0]]
    assert worst_f1(np.repeat([0, 1], [3000, 4]), fit(X, 2).labels_) == 1


def test_a_gap_counts_even_where_halving_costs_less_than_its_faint_edges():
    strip = grid(8000, 3) + np.random.default_rng(0).normal(0, 0.05, (24_000, 2))
    X = np.r_[strip, blobs(4, [[500, 400]])[0]]
    labels = SpectralClustering(2, device="cpu", random_state=0).fit_predict(X)
    assert worst_f1(np.repeat([0, 1], [24_000, 4]), labels) == 1


def test_fragments_that_hold_much_of_the_data_are_not_strays():
    X = np.r_[blobs(1000, [[0, 0], [6, 0]])[0], blobs(16, grid(10, 6, 2) + np.array([-6, 12]), 1e-3)[0]]
    assert SpectralClustering(2, device="cpu", random_state=0).fit(X)._state.solved.set_aside == 0


def test_a_constant_column_changes_nothing(fit):
    for X in (blobs(200, [[0], [7]])[0], blobs(150, [[0, 0, 0], [4, 0, 0]])[0]):
        plain, padded = fit(X, 2), fit(np.c_[X, np.full(len(X), 3.0)], 2)
        assert ari(plain.labels_, padded.labels_) == 1 and plain.n_neighbors_ == padded.n_neighbors_


def test_a_rounded_column_changes_little(fit):
    X, truth = blobs(700, [[0, 0], [7, 0], [3.5, 6]])
    X[:, 1] = X[:, 1].round()
    model = fit(X, 3)
    assert worst_f1(truth, model.labels_) > 0.98 and "column 1 was rounded" in model.report_.repairs[0]
    np.testing.assert_array_equal(model.transform(X[:50]), model.embedding_[:50])


def test_parallel_lines_are_not_taken_for_rounding(fit):
    truth, along = np.arange(800) % 8, np.linspace(0, 1, 800)
    assert ari(truth, fit(np.c_[along, truth], 8).labels_) == 1


def test_a_networks_debris_and_chains_take_no_cluster(fit):
    matrix, truth = network([200, 200], 10, 0.2)
    chain, clique = from_edges(np.arange(7), np.arange(1, 8), 8), np.ones((5, 5))
    matrix = sparse.block_diag([matrix, chain, clique, np.zeros((20, 20))]).tolil()
    matrix[0, 400] = 1
    assert ari(truth, fit(matrix, 2, affinity="precomputed").labels_[:400]) > 0.8
    labels = fit(matrix, 3, affinity="precomputed").labels_
    assert set(labels[400:]) <= set(labels[:400])


@pytest.mark.parametrize("tie", [0, 2])
def test_a_clique_beside_a_random_network(fit, tie):
    random = from_edges(*np.random.default_rng(0).integers(600, size=(2, 4000)), 600)
    matrix = sparse.block_diag([random, np.ones((12, 12))]).tolil()
    matrix[0, 600] = tie
    assert worst_f1(np.repeat([0, 1], [600, 12]), fit(matrix, 2, affinity="precomputed").labels_) == 1


def test_a_small_networks_isolated_nodes_take_no_clusters(fit):
    matrix, truth = network([14] * 10, 8, 0.1)
    labels = fit(sparse.block_diag([matrix, np.zeros((15, 15))]), 10, affinity="precomputed").labels_
    assert ari(truth, labels[:140]) > 0.85
