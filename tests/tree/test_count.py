"""Choosing the number of clusters."""

import networkx
import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import kneighbors_graph

from gpuspectral import SpectralClustering, datasets
from tests.tree.data import blobs, from_edges, grid, network, topics

NESTED = blobs(60, (grid(2, 2, 40)[:, None] + grid(2, 2, 5.5)).reshape(-1, 2))[0]


def test_there_is_no_ceiling(fit):
    X, truth = blobs(60, grid(7, 7, 5.5))
    model = fit(X, "auto")
    assert abs(model.n_clusters_ - 49) <= 2 and ari(truth, model.labels_) > 0.9
    assert model.eigengaps_.argmax() + 1 == model.n_clusters_
    np.testing.assert_array_equal(model.recut(model.n_clusters_).labels_, model.labels_)


def test_topics_that_overlap(fit):
    X, truth = topics([25] * 30, 48, 1.1)
    assert ari(truth, fit(X, "auto", metric="cosine").labels_) > 0.85


def test_a_few_vectors_of_each_kind(fit):
    assert fit(topics([4] * 3, 128, 0.9)[0], "auto", metric="cosine").n_clusters_ == 3


@pytest.mark.parametrize("dimensions", [1, 2, 3, 6, 40])
def test_no_structure_is_one_cluster(fit, dimensions):
    random = np.random.default_rng(dimensions)
    for X in (random.standard_normal((700, dimensions)), random.random((700, dimensions))):
        assert fit(X, "auto").n_clusters_ == 1


def test_the_evidence_is_graded(fit):
    model = fit(NESTED, "auto")
    assert model.n_clusters_ == 16 and model.eigengaps_[15] > model.eigengaps_[3] > model.eigengaps_[40]
    assert model.eigengaps_.argmax() == 15


def test_detail_and_the_bounds_move_the_level():
    model = SpectralClustering("auto", device="cpu", random_state=0).fit(NESTED)
    counts = [model.recut(detail=detail).n_clusters_ for detail in (0.01, 0.25, 1, 1.2, 3, 10)]
    assert counts == [1, 4, 16, 16, 48, 160]
    assert model.recut(max_clusters=5).n_clusters_ == 4 and model.recut(min_clusters=30).n_clusters_ == 30
    with pytest.raises(ValueError, match="min_clusters must be at most max_clusters, 3; got 5"):
        model.recut(min_clusters=5, max_clusters=3)
    with pytest.raises(ValueError, match="min_clusters=999 needs at least as many distinct points"):
        model.recut(min_clusters=999)


@pytest.mark.parametrize("sizes", [[150, 250], [50] * 9])
def test_communities_with_hubs(fit, sizes):
    matrix, truth = network(sizes, 12, 0.15)
    assert ari(truth, fit(matrix, "auto", affinity="precomputed").labels_) > 0.85


def test_a_random_network_has_only_its_components(fit):
    even = from_edges(*np.random.default_rng(0).integers(300, size=(2, 1500)), 300)
    for matrix in (even, network([300], 8, 1)[0]):
        assert fit(matrix, "auto", affinity="precomputed").n_clusters_ == connected_components(matrix)[0]


def test_a_given_graph_of_points_is_judged_as_a_shape():
    model = SpectralClustering("auto", affinity="precomputed", device="cpu")
    turn, truth = np.linspace(0, 2 * np.pi, 1000), np.arange(1000) % 2
    rings = np.c_[np.cos(turn), np.sin(turn)] * np.random.default_rng(0).normal(1 + truth, 0.05)[:, None]
    assert ari(truth, model.fit_predict(kneighbors_graph(rings, 10))) == 1
    assert model.fit(kneighbors_graph(blobs(300, grid(2, 2, 6))[0], 10)).n_clusters_ == 4


def test_the_first_cut_of_a_shape_gets_a_wider_margin():
    X = np.random.default_rng(0).random((400, 2))
    assert SpectralClustering("auto", device="cpu").fit(X).n_clusters_ == 1


def test_many_repeated_points_are_not_each_a_cluster():
    X = blobs(100, [[0, 0], [9, 0]])[0].repeat(16, axis=0)
    assert SpectralClustering("auto", device="cpu").fit(X).n_clusters_ == 2


@pytest.mark.parametrize("piles, copies", [(2, 3), (10, 20), (30, 5), (100, 20)])
def test_piles_of_copies_that_form_no_clusters_are_the_clusters(fit, piles, copies):
    X = np.random.default_rng(0).standard_normal((piles, 2)).repeat(copies, axis=0)
    assert fit(X, "auto").n_clusters_ == piles


def test_a_few_piles_are_the_clusters_however_they_lie(fit):
    assert fit(blobs(5, [[0, 0], [50, 0]])[0].repeat(20, axis=0), "auto").n_clusters_ == 10


def test_a_few_copies_of_a_blob_or_its_weights_make_no_piles():
    X, model = blobs(200, [[0, 0]])[0], SpectralClustering("auto", device="cpu")
    assert model.fit(X.repeat(4, axis=0)).n_clusters_ == 1
    assert model.fit(X, sample_weight=np.full(200, 50)).n_clusters_ == 1


SMALL_GRAPHS = {
    "barbell": (networkx.barbell_graph(5, 0), 2),
    "pairs": (networkx.caveman_graph(50, 2), 50),
    "ring of cliques": (networkx.ring_of_cliques(12, 5), 12),
    "caves": (networkx.connected_caveman_graph(4, 5), 4),
    "cycle": (networkx.cycle_graph(20), 1),
    "grid": (networkx.grid_2d_graph(5, 5), 1),
    "complete": (networkx.complete_graph(12), 1),
}


@pytest.mark.parametrize("name", SMALL_GRAPHS)
def test_small_graphs(fit, name):
    graph, k = SMALL_GRAPHS[name]
    assert fit(networkx.to_scipy_sparse_array(graph), "auto", affinity="precomputed").n_clusters_ == k


@pytest.mark.parametrize("groups, size, inside, outside", [(6, 60, 12, 9), (2, 400, 15, 5)])
def test_communities_of_even_degree_with_many_edges_between(fit, groups, size, inside, outside):
    graph = networkx.planted_partition_graph(
        groups, size, inside / size, outside / size / (groups - 1), seed=0
    )
    labels = fit(networkx.to_scipy_sparse_array(graph), "auto", affinity="precomputed").labels_
    assert ari(np.arange(groups * size) // size, labels) > 0.8


def test_what_all_pairs_share_hides_no_blocks(fit):
    truth, noise = np.arange(90) % 3, np.random.default_rng(0).random((90, 90))
    table = 0.5 + 0.3 * (truth[:, None] == truth) + 0.05 * (noise + noise.T)
    assert ari(truth, fit(table, "auto", affinity="precomputed").labels_) == 1


def test_chance_gaps_seldom_part_thin_curves():
    model, right = SpectralClustering("auto", device="cpu", random_state=0), 0
    for seed in range(12):
        along = np.random.default_rng(seed).random(400)
        X = np.c_[3 * along, np.sin(9 * along) / 4 + np.arange(400) % 2]
        right += model.fit(X).n_clusters_ == 2
    assert right >= 7


def test_a_real_network_needs_no_elbow():
    karate = networkx.to_scipy_sparse_array(networkx.karate_club_graph(), weight=None)
    assert SpectralClustering("auto", affinity="precomputed", device="cpu").fit(karate).n_clusters_ == 2


def test_communities_too_small_for_modularity_alone():
    model = SpectralClustering("auto", affinity="precomputed", device="cpu")
    assert model.fit(network([15] * 30, 8, 0.15, seed=1)[0]).n_clusters_ in range(28, 36)


@pytest.mark.parametrize("seed", range(3))
def test_misplaced_points_add_no_cluster(fit, seed):
    assert fit(datasets.embeddings(500, seed, dimensions=64, topics=5)[0], "auto").n_clusters_ == 5


def test_a_few_dozen_random_points_are_one_cluster():
    model = SpectralClustering("auto", device="cpu")
    assert (
        sum(model.fit(np.random.default_rng(seed).random((30, 2))).n_clusters_ == 1 for seed in range(10))
        >= 8
    )


def test_more_points_on_two_clean_circles_give_the_same_two():
    for size in (1000, 40_000):
        turn, truth = np.random.default_rng(1).uniform(0, 2 * np.pi, size), np.arange(size) % 2
        X = np.c_[np.cos(turn), np.sin(turn)] * (1 + truth)[:, None]
        assert ari(truth, SpectralClustering("auto", device="cpu").fit_predict(X)) == 1


def test_a_speaker_with_a_few_vectors_is_found(fit):
    X, truth = topics([120, 90, 5, 3], 192, 0.95)
    assert ari(truth, fit(X, "auto", metric="cosine").labels_) == 1


def test_levels_list_each_count_that_stands_out(fit):
    centres = (1.2 * np.eye(32)[:3, None] + 0.6 * np.eye(32)[3:15].reshape(3, 4, 32)).reshape(12, 32)
    X, truth = blobs(50, centres, 0.13)
    model = fit(X, "auto")
    assert model.n_clusters_ in model.levels_ and len(model.levels_) <= 4 and 3 in model.levels_
    assert ari(truth // 4, model.recut(3).labels_) == 1
    assert list(fit(topics([60] * 7, 32, 0.5)[0], "auto").levels_) == [7]
