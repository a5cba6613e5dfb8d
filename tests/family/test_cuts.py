"""Cut scores, two-way cuts and bisection, against NetworkX, closed forms and exhaustive search."""

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from sklearn.metrics import adjusted_rand_score

from bench import planted
from gpuspectral import SpectralClustering, cut_scores, datasets, two_way_cut
from gpuspectral.labels.bisect import OBJECTIVES


def weighted_graph(n, seed):
    rng = np.random.default_rng(seed)
    graph = nx.connected_watts_strogatz_graph(n, 6, 0.2, seed=seed)
    nx.set_edge_attributes(graph, {edge: rng.lognormal(3) for edge in graph.edges}, "weight")
    return graph, nx.to_scipy_sparse_array(graph)


def by_networkx(graph, labels):
    sets = [set(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    cut = np.array([nx.cut_size(graph, each, weight="weight") for each in sets])
    inside = np.array([2 * graph.subgraph(each).size("weight") for each in sets])
    with np.errstate(divide="ignore"):
        return {
            "cut": cut.sum() / 2,
            "ratio_cut": (cut / [len(each) for each in sets]).sum(),
            "normalized_cut": (cut / [nx.volume(graph, each, "weight") for each in sets]).sum(),
            "min_max_cut": (cut / inside).sum(),
            "conductance": [nx.conductance(graph, each, weight="weight") for each in sets],
        }


def test_scores_agree_with_networkx(device):
    graph, matrix = weighted_graph(150, 0)
    labels = np.random.default_rng(0).choice([-1, 3, 40, 2**40], 150)
    scores = cut_scores(matrix, labels, device=device)
    for name, expected in by_networkx(graph, labels).items():
        np.testing.assert_allclose(getattr(scores, name), expected, rtol=1e-12)


def test_scores_of_a_barbell_with_text_labels_a_diagonal_and_a_lone_node(device):
    matrix = np.pad(nx.to_numpy_array(nx.barbell_graph(5, 0)), (0, 1)) + np.eye(11)
    scores = cut_scores(matrix, ["left"] * 5 + ["right"] * 5 + ["alone"], device=device)
    np.testing.assert_allclose(scores[:4], [1, 2 / 5, 2 / 21, 2 / 20])
    np.testing.assert_allclose(scores.conductance, [0, 1 / 21, 1 / 21])


def test_scores_of_one_cluster_and_of_singletons():
    _, matrix = weighted_graph(20, 1)
    assert cut_scores(matrix, np.zeros(20), device="cpu")[:4] == (0, 0, 0, 0)
    singletons = cut_scores(matrix, np.arange(20), device="cpu")
    assert (singletons.normalized_cut, singletons.min_max_cut) == (20, np.inf)


def test_the_model_reports_its_normalised_cut(device):
    matrix, _ = planted.communities(150, 3)
    model = SpectralClustering(3, affinity="precomputed", device=device, random_state=0).fit(matrix)
    expected = by_networkx(nx.from_scipy_sparse_array(matrix), model.labels_)["normalized_cut"]
    assert model.normalized_cut_ == pytest.approx(expected)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_sweep_finds_the_best_threshold_of_the_true_fiedler_vector(device, objective):
    graph, matrix = weighted_graph(40, 2)
    laplacian = nx.laplacian_matrix(graph).toarray()
    mass = np.eye(40) if objective in ("cut", "ratio_cut") else np.diag(laplacian.diagonal())
    vector = scipy.linalg.eigh(laplacian, mass)[1][:, 1]
    best = min(np.max(by_networkx(graph, vector > each)[objective]) for each in np.sort(vector)[:-1])
    found = two_way_cut(matrix, objective, device=device)
    assert found.score == pytest.approx(best)
    assert abs(np.corrcoef(found.fiedler, vector)[0, 1]) == pytest.approx(1)
    np.testing.assert_array_equal(found.labels, found.fiedler > found.threshold)


def test_a_long_path_is_cut_at_its_faintest_edge_in_float32(device):
    weights = np.random.default_rng(0).uniform(0.5, 1, 1999).astype(np.float32)
    weights[[700, 1300]] = 1e-7, 1e-9
    found = two_way_cut(scipy.sparse.diags_array([weights, weights], offsets=[1, -1]), device=device)
    np.testing.assert_array_equal(found.labels, np.arange(2000) > 1300)


def test_a_graph_in_components_is_cut_for_nothing(device):
    graph = nx.disjoint_union_all([nx.path_graph(3), nx.cycle_graph(9), nx.empty_graph(1)])
    found = two_way_cut(nx.to_scipy_sparse_array(graph), device=device)
    assert found.score == 0
    np.testing.assert_array_equal(found.labels, [1] * 3 + [0] * 9 + [1])


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(
    "graph", [nx.path_graph(2), nx.empty_graph(2), nx.star_graph(5), nx.complete_graph(6)]
)
def test_there_are_always_two_sides(graph, objective):
    assert set(two_way_cut(nx.to_numpy_array(graph), objective, device="cpu").labels) == {0, 1}


@pytest.mark.parametrize("objective", OBJECTIVES[:4])
def test_bisection_finds_a_ring_of_unequal_cliques(device, objective):
    sizes = [8, 30, 12, 20, 9]
    matrix, starts = scipy.linalg.block_diag(*(np.ones((n, n)) for n in sizes)), np.cumsum(sizes) - sizes
    matrix[starts, np.roll(starts, 1) + 1] = 1
    options = {"assign_labels": "bisect", "cut_objective": objective, "device": device}
    labels = SpectralClustering(5, affinity="precomputed", **options).fit_predict(matrix)
    assert adjusted_rand_score(labels, np.repeat(range(5), sizes)) == 1


@pytest.mark.parametrize("laplacian", ["symmetric", "unnormalized"])
def test_bisection_of_points_with_copies(laplacian):
    points, truth = datasets.scene(15_000)
    points, truth = np.r_[points, points[:500]], np.r_[truth, truth[:500]]
    model = SpectralClustering(8, assign_labels="bisect", laplacian=laplacian, device="cpu", random_state=0)
    assert adjusted_rand_score(model.fit_predict(points), truth) > 0.98


def test_bisection_of_a_graph_in_fewer_components_than_clusters(device):
    (first, truth), (second, _) = planted.communities(600, 3, mixing=0.05), planted.communities(90, 1)
    model = SpectralClustering(
        4, affinity="precomputed", assign_labels="bisect", device=device, random_state=0
    )
    labels = model.fit_predict(scipy.sparse.block_diag([first, second]))
    assert adjusted_rand_score(labels, np.r_[truth, [3] * 90]) > 0.95


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("k", [5, 12])
def test_bisection_gives_exactly_k_labels(objective, k):
    matrix = nx.to_numpy_array(nx.disjoint_union(nx.star_graph(6), nx.path_graph(5)))
    options = {"assign_labels": "bisect", "cut_objective": objective, "min_cluster_size": 1, "device": "cpu"}
    assert set(SpectralClustering(k, affinity="precomputed", **options).fit_predict(matrix)) == set(range(k))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: two_way_cut(np.ones((3, 3)), "best"), "objective must be one of .*got 'best'"),
        (lambda: two_way_cut(np.ones((1, 1))), "at least 2 nodes"),
        (lambda: two_way_cut(np.ones((3, 4))), r"square matrix, got shape \(3, 4\)"),
        (lambda: two_way_cut(-np.ones((3, 3))), "negative affinities"),
        (lambda: cut_scores(np.ones((3, 3)), [0, 1]), "labels must hold one number for each of the 3 rows"),
        (lambda: cut_scores(np.ones((3, 3)), [0, 1, np.nan]), "labels has NaN in 1 of its 3 rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
