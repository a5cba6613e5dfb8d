"""Many clusters, other levels, and the tree as SciPy sees it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score as ari

from gpuspectral import SpectralClustering
from tests.tree.data import blobs, from_edges, grid, network, topics

MANY = blobs(30, grid(6, 5, 6))


def test_many_clusters_need_no_eigenvectors_until_those_are_read(fit):
    model = fit(MANY[0], 30)
    assert ari(MANY[1], model.labels_) > 0.95 and model.report_.products == 0
    assert model.embedding_.shape == (900, 30) and model.eigenvalues_[0] == pytest.approx(0, abs=1e-6)


def test_many_topics(fit):
    X, truth = topics([15] * 30, 32, 0.7)
    assert ari(truth, fit(X, 30, metric="cosine").labels_) > 0.97


@pytest.mark.parametrize("k", [3, 30, 400, 900])
def test_recut_gives_what_a_direct_fit_gives(fit, k):
    direct, again = fit(MANY[0], k), fit(MANY[0], 60).recut(k)
    assert_array_equal(again.labels_, direct.labels_)
    assert len(set(direct.labels_)) == k and "neighbours" not in again.report_.seconds


def test_new_points_take_their_neighbours_cluster(fit):
    model, (new, truth) = fit(MANY[0], 30), blobs(5, grid(6, 5, 6), 0.7, seed=1)
    assert ari(truth, model.predict(new)) > 0.95
    assert_array_equal(model.predict(MANY[0]), model.labels_)


def test_the_linkage_has_the_trees_levels(fit):
    X = np.r_[MANY[0][:300], MANY[0][:7], [[500, 500]]]  # with copies, and a stray
    tree = fit(X, 10).tree_
    linkage = tree.to_linkage()
    assert (
        hierarchy.is_valid_linkage(linkage) and hierarchy.is_monotonic(linkage) and linkage[-1, 3] == len(X)
    )
    for k in (1, 2, 10, 77):
        assert ari(hierarchy.fcluster(linkage, k, "maxclust"), tree.labels(k)) == 1
    assert ari(MANY[1][:300], tree.labels(10)[:300]) > 0.9
    top = hierarchy.fcluster(tree.to_linkage(20), 10, "maxclust")
    assert ari(top[tree.labels(20)], tree.labels(10)) == 1
    with pytest.raises(ValueError, match="a level has from 1 to 301 clusters, got 400"):
        tree.labels(400)


@pytest.mark.parametrize("affinity", ["rbf", "radius", "mutual_neighbors"])
@pytest.mark.parametrize("laplacian", ["symmetric", "unnormalized"])
def test_the_tree_takes_any_graph(affinity, laplacian):
    X, truth = blobs(60, grid(3, 2, 8))
    model = SpectralClustering(6, affinity=affinity, laplacian=laplacian, assign_labels="tree", device="cpu")
    assert ari(truth, model.fit_predict(X)) > 0.97


def test_the_tree_overrules_k_means_on_uneven_clusters(fit):
    X, truth = blobs([770, 75, 75, 75], grid(2, 2, 5.3))
    assert ari(truth, fit(X, 4).labels_) > 0.9 > ari(truth, fit(X, 4, assign_labels="kmeans").labels_)


@pytest.mark.parametrize("seed", range(3))
def test_but_not_on_even_ones_where_it_would_follow_chance_gaps(seed):
    random, truth = np.random.default_rng(seed), np.arange(1000) % 2
    places = np.sqrt(random.random(1000)) * np.exp(2j * np.pi * random.random(1000)) + 1.94 * truth
    model = SpectralClustering(2, device="cpu", random_state=0).fit(np.c_[places.real, places.imag])
    assert "tree" not in model.report_.seconds and ari(truth, model.labels_) > 0.9


def test_the_tree_overrules_eigenvectors_that_halve_the_denser_of_two_rings(fit):
    X, truth = make_circles((1600, 200), factor=0.5, noise=0.07, random_state=0)
    assert ari(truth, fit(X, 2).labels_) > 0.98


@pytest.mark.cuda
def test_nothing_of_size_n_visits_the_host(counters):
    import cupy

    points = cupy.asarray(blobs(200, grid(10, 10, 5))[0], np.float32)
    counters.reset()
    assert SpectralClustering("auto", random_state=0).fit(points).n_clusters_ in range(95, 106)
    assert counters.largest_transfer < 4 * len(points)


def test_hubs_alone_do_not_call_for_the_tree():
    matrix, truth = network([700, 700], 16, 0.1)
    matrix = (
        matrix
        + from_edges(np.zeros(699, int), np.arange(1, 700), 1400)
        + from_edges([700] * 699, range(701, 1400), 1400)
    ).sign()
    model = SpectralClustering(2, affinity="precomputed", device="cpu", random_state=0).fit(matrix)
    assert "tree" not in model.report_.seconds and ari(truth, model.labels_) > 0.98


def test_borders_between_many_touching_clusters_are_straight(fit):
    X, truth = blobs(100, grid(5, 5, 5.0))
    assert ari(truth, fit(X, 25).labels_) > 0.94


def test_moving_borders_swallows_no_small_cluster(fit):
    X, truth = blobs([130] * 20 + [4] * 4, grid(6, 4, 40.0))
    assert ari(truth, fit(X, 24).labels_) == 1
    X, truth = blobs(4, grid(6, 5, 10.0), 0.3)
    assert ari(truth, fit(X, 30).labels_) == 1


@pytest.mark.parametrize("isolated", [0, 5])
def test_clear_communities_with_loose_ends_need_no_tree(fit, isolated):
    matrix, truth = network([150] * 3, 14, 0.05)
    chain = from_edges(np.arange(9), np.arange(1, 10), 10 + isolated)
    matrix = sparse.block_diag([matrix, chain]).tolil()
    matrix[0, 450] = matrix[450, 0] = 1
    model = fit(matrix, 3, affinity="precomputed")
    assert ari(truth, model.labels_[:450]) > 0.98 and "tree" not in model.report_.seconds
    plain = fit(matrix, 3, affinity="precomputed", assign_labels="kmeans")
    np.testing.assert_allclose(model.eigenvalues_, plain.eigenvalues_, atol=1e-3)


def test_a_path_is_cut_into_stretches():
    path = from_edges(np.arange(999), np.arange(1, 1000), 1000)
    model = SpectralClustering(3, affinity="precomputed", device="cpu", random_state=0).fit(path)
    assert np.count_nonzero(np.diff(model.labels_)) == 2


def test_records_in_groups_of_one_to_four(fit):
    X, truth = topics(np.random.default_rng(0).integers(1, 5, 150), 96, 0.3)
    assert ari(truth, fit(X, 150, metric="cosine").labels_) > 0.98


@pytest.mark.parametrize("k, least", [(5, 70), (30, 12), (40, 10)])
def test_min_cluster_size_is_kept(fit, k, least):
    X, _ = topics([150, 100, 80, 40, 20, 10], 24, 1.0)
    sizes = np.bincount(fit(X, k, min_cluster_size=least).labels_)
    assert len(sizes) == k and sizes.min() >= least


def test_min_cluster_size_is_kept_when_the_count_is_chosen_or_components_are_too_few(fit):
    X, _ = blobs([200, 60, 12, 5], grid(2, 2, 50))
    assert sorted(np.bincount(fit(X, "auto", min_cluster_size=50).labels_)) >= [50, 50]
    assert np.bincount(fit(X, 4, min_cluster_size=65).labels_).min() >= 65


def test_a_count_that_cannot_keep_min_cluster_size_is_refused(fit):
    X, _ = blobs(100, [[0, 0]])
    with pytest.raises(ValueError, match="n_clusters=3 with min_cluster_size=34 needs at least 102 points"):
        fit(X, 3, min_cluster_size=34)
    with pytest.raises(ValueError, match="copies of a point stay together"):
        fit(np.r_[X[:10], X[:1].repeat(90, axis=0)], 2, min_cluster_size=20)
