"""One test for each kind of input that real data brings, with default settings, on both backends."""

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from gpuspectral import SpectralClustering, datasets
from gpuspectral.labels.kmeans import weighted_sample

pytestmark = pytest.mark.filterwarnings("error")

TOUCHING = np.array([[0, 0], [5.6, 0], [2.8, 4.9]])
MAP_ORIGIN = np.array([431_000.0, 6_120_000.0])


def blobs(sizes, centres, spread=1.0, seed=0):
    centres = np.asarray(centres, float)
    truth = np.repeat(np.arange(len(centres)), sizes)
    noise = np.random.default_rng(seed).standard_normal((len(truth), centres.shape[1]))
    return centres[truth] + spread * noise, truth


def rings(n=360, seed=0):
    """Of radii 1 and 2, which k-means cuts across."""
    rng, truth = np.random.default_rng(seed), np.minimum(np.arange(n) % 3, 1)
    angle = np.linspace(0, 2 * np.pi, n, endpoint=False)
    return rng.normal(1.0 + truth, 0.04)[:, None] * np.c_[np.cos(angle), np.sin(angle)], truth


def grid(columns, rows, step=1.0):
    return step * np.indices((columns, rows), float).reshape(2, -1).T


def communities(size, k, inside, between, seed=0):
    truth = np.repeat(np.arange(k), size)
    odds = np.where(truth[:, None] == truth, inside, between)
    upper = np.triu(np.random.default_rng(seed).random(odds.shape) < odds, 1)
    return (upper | upper.T).astype(float), truth


def unscored(X, truth, extra):
    return np.r_[X, extra], np.r_[truth, np.full(len(extra), -1)]


@pytest.fixture
def fit(device):
    def fitted(X, k, sample_weight=None, **parameters):
        model = SpectralClustering(k, device=device, **{"random_state": 0} | parameters)
        return model.fit(X, sample_weight=sample_weight)

    return fitted


@pytest.fixture
def recovers(fit):
    """Asserts that the clusters are found, and that the report `says` what was repaired."""

    def check(X, truth, ari=0.97, says=None, **parameters):
        k, scored = truth.max() + 1, truth >= 0
        model = fit(X, k, **parameters)
        assert np.array_equal(np.unique(model.labels_), np.arange(k)) and model.report_.converged
        assert adjusted_rand_score(truth[scored], model.labels_[scored]) >= ari
        assert says is None or any(says in sentence for sentence in model.report_.repairs)
        return model

    return check


@pytest.mark.parametrize("affinity", ["nearest_neighbors", "rbf"])
def test_any_unit_of_length(recovers, affinity):
    X, truth = rings()
    for data in (X * 1e-200, X * 1e200, (X * 1e-25).astype(np.float32)):
        recovers(data, truth, 1, affinity=affinity)


def test_map_coordinates_and_a_row_at_the_origin(recovers):
    X, truth = rings()
    recovers(*unscored(X / 20 + MAP_ORIGIN, truth, [[0, 0]]), 1)
    recovers(X / 20 + MAP_ORIGIN, truth, 1, affinity="rbf", gamma=20 * 20**2)


def test_map_coordinates_already_rounded_are_pointed_out(fit):
    with pytest.warns(UserWarning, match="float32 and far from the origin.*steps of 0.5"):
        fit((rings()[0] + MAP_ORIGIN).astype(np.float32), 2)


def test_integer_fortran_strided_and_read_only_arrays(fit):
    X = (blobs(70, TOUCHING)[0] * 1000).round()
    expected, frozen = fit(X, 3).labels_, X.copy()
    frozen.flags.writeable = False
    for data in (X.astype(np.int16), np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], frozen):
        assert np.array_equal(fit(data, 3).labels_, expected)


def test_more_copies_than_neighbours(recovers):
    X, truth = rings()
    copies = np.random.default_rng(0).integers(15, 30, len(X))
    recovers(X.repeat(copies, axis=0), truth.repeat(copies), 1, f"{copies.sum() - len(X):,} duplicate")


def test_near_copies(recovers):
    X, truth = rings(120)
    noise = np.random.default_rng(0).normal(0, 1e-6, (120 * 16, 2))
    recovers(X.repeat(16, axis=0) + noise, truth.repeat(16), 1)


def test_a_pile_of_copies_is_a_cluster_and_so_is_one_heavy_row(recovers):
    X, truth = blobs(120, TOUCHING[:2])
    recovers(np.r_[X, np.full((150, 2), 30.0)], np.r_[truth, np.full(150, 2)])
    recovers(np.r_[X, [[30, 30]]], np.r_[truth, 2], 0.95, sample_weight=np.r_[np.ones(240), 150])


@pytest.mark.parametrize("columns", [2, 20])
def test_on_few_rows_whole_weights_give_the_bits_of_copies(fit, columns):
    rng = np.random.default_rng(0)
    X, weights, order = rng.random((30, columns)), rng.integers(4, size=30), rng.permutation(30)
    copied, weighed = fit(X.repeat(weights, axis=0), 3), fit(X[order], 3, weights[order])
    assert np.array_equal(copied.transform(X), weighed.transform(X))


def test_specks_take_their_neighbours_label(recovers):
    X, truth = blobs(600, TOUCHING)
    specks, _ = blobs(5, [[-40, 0], [45, -1], [3, 44]], 0.02)
    model = recovers(*unscored(X, truth, specks), 0.95)
    assert np.array_equal(model.labels_[1800::5], model.labels_[[0, 600, 1200]])


def test_without_the_repairs_a_speck_takes_a_cluster(fit):
    X = np.r_[blobs(200, TOUCHING[:2])[0], blobs(16, [[30, 30]], 0.02)[0]]
    assert np.bincount(fit(X, 2, min_cluster_size=1).labels_).min() == 16
    assert np.bincount(fit(X, 2, min_cluster_size=20).labels_).min() > 190


def test_strays(recovers):
    strays = [[-13, 1], [19, 2], [3, 18], [1, -14], [-11, 15], [1e9, 0]]
    recovers(*unscored(*blobs(150, TOUCHING), strays), 0.95)


def test_a_haze_of_noise(recovers):
    recovers(*unscored(*rings(900), np.random.default_rng(0).uniform(-3, 3, (120, 2))), 1)


def test_a_knot_of_near_copies_inside_a_cluster(recovers):
    X, truth = blobs(400, TOUCHING[:2])
    recovers(*unscored(X, truth, blobs(25, [[0.3, 0.2]], 1e-5)[0]), 0.95)


def test_a_small_distant_object_is_a_cluster(recovers):
    recovers(*blobs([600, 600, 20], [*TOUCHING[:2], [80, 0]]), 0.95)


def test_a_small_cluster_leaves_a_large_one_its_outskirts(recovers):
    X, truth = blobs([2500, 100], [[0, 0], [7, 0]], seed=2)
    model = recovers(X, truth, 0.98)
    assert np.mean(model.predict(X + 1e-3) == model.labels_) > 0.998


def test_the_sample_for_k_means_serves_both_a_large_cluster_and_a_small_one(backend):
    small = np.arange(10_000) < 50
    placed = [backend.from_host(each.astype(np.float32)) for each in (small[:, None], small + 1e-6)]
    sample, shares = weighted_sample(backend, placed[0], None, placed[1], 200, np.random.default_rng(0))
    sample, shares = backend.to_host(sample).ravel(), backend.to_host(shares)
    assert sample.mean() == pytest.approx(0.5, abs=0.02)
    assert [shares @ sample, shares.sum()] == pytest.approx([50, 10_000], rel=0.05)


def test_chance_gaps_in_even_data_seldom_draw_a_border():
    """Two discs that overlap a little, whose points lie at random."""
    scores, truth = [], np.arange(1200) % 2
    for rng in map(np.random.default_rng, range(8)):
        places = np.sqrt(rng.random(1200)) * np.exp(2j * np.pi * rng.random(1200)) + 1.94 * truth
        labels = SpectralClustering(2, device="cpu", random_state=0).fit_predict(
            np.c_[places.real, places.imag]
        )
        scores.append(adjusted_rand_score(truth, labels))
    assert np.median(scores) > 0.92 and min(scores) > 0.8


def test_a_dense_core_is_not_taken_for_near_copies(recovers):
    shell = np.random.default_rng(0).standard_normal((400, 3))
    recovers(np.r_[shell, blobs(200, [[0, 0, 0]], 0.01)[0]], np.repeat([0, 1], [400, 200]), 0.95)


def test_scan_lines_of_separate_walls(recovers):
    wall = np.c_[grid(60, 6) * [0.01, 0.15], np.zeros(360)]
    recovers(np.r_[wall, wall + np.array([0, 0, 0.6])], np.repeat([0, 1], 360), 1)
    noisy = np.r_[wall, wall + np.array([0, 0, 0.6])] + np.random.default_rng(0).normal(0, 1e-3, (720, 3))
    recovers(noisy, np.repeat([0, 1], 360), 1)


def test_a_cloud_of_fragments_is_cut_at_its_neck(recovers):
    centres = np.r_[grid(7, 7), grid(7, 7) + np.array([9, 0]), [[7, 3], [8, 3]]]  # two squares and a bridge
    truth = np.r_[np.arange(98) // 49, -1, -1]
    recovers(blobs(16, centres, 1e-4)[0], truth.repeat(16), 1)


def test_long_strips_joined_by_a_thread(recovers):
    strip = grid(100, 3)
    X = np.concatenate([strip + np.array([0, 12 * i]) for i in range(3)])
    thread = np.c_[np.full(40, 49.5), np.linspace(0, 26, 40)]
    assert recovers(*unscored(X, np.arange(900) // 300, thread), 0.95).eigenvalues_[1] > 0


def test_as_many_components_as_clusters_need_no_repair(recovers):
    assert recovers(*blobs(20, grid(6, 5, 30)), 1).report_.repairs == []


def test_more_components_than_clusters_in_any_order_and_with_any_seed(recovers):
    X, component = blobs(25, (20 * TOUCHING[:, None] + grid(2, 2, 15)).reshape(-1, 2))
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(X))
        recovers(X[order], component[order] // 4, 1, "12 separate components", random_state=seed)


def test_many_touching_clusters(recovers):
    recovers(*blobs(25, grid(5, 4, 6.5)), 0.95)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_embeddings(recovers, metric):
    recovers(*datasets.embeddings(200, dimensions=160, topics=4), 1, metric=metric)


def test_a_shape_in_many_columns_gets_the_graph_of_a_shape(fit):
    X, _ = rings()
    turned = X @ np.linalg.qr(np.random.default_rng(0).standard_normal((12, 12)))[0][:2]
    flat, deep = (fit(data, 2).affinity_matrix_.toarray() for data in (X, turned))
    np.testing.assert_allclose(deep, flat, atol=1e-4)


def test_tiny_inputs(recovers):
    recovers(np.ones((1, 3)), np.zeros(1, int), 1)
    recovers(*blobs(3, [[0, 0], [20, 0]]), 1)
    recovers(*blobs(1, grid(3, 3)), 1)
    recovers(np.array([[1, 0, 0], [0, 1, 0.5], [0, 0.5, 1]]), np.array([0, 1, 1]), 1, affinity="precomputed")


def test_the_same_seed_gives_the_same_bits(fit):
    X, _ = blobs(200, TOUCHING)
    first, second = fit(X, 5), fit(X, 5)
    assert np.array_equal(first.labels_, second.labels_)
    assert np.array_equal(first.embedding_, second.embedding_)


def test_isolated_nodes_at_any_scale_of_weight(recovers):
    W, truth = communities(60, 3, 0.3, 0.01)
    W, truth = np.pad(W, (0, 6)), np.r_[truth, np.full(6, -1)]
    for scale in (1e-30, 1e30):
        recovers(W * scale, truth, 1, affinity="precomputed")
        recovers(W * scale, truth, 1, "6 outliers", affinity="precomputed", assign_labels="kmeans")


def test_equal_cliques(recovers):
    recovers(*communities(8, 12, 1, 0), 1, affinity="precomputed")


def test_a_directed_graph(recovers):
    X, truth = blobs(60, TOUCHING)
    W = np.zeros((180, 180))
    np.put_along_axis(W, cdist(X, X).argsort()[:, 1:9], 1, axis=1)
    recovers(W, truth, 0.93, affinity="precomputed")


def test_any_sparse_format_and_wide_indices(recovers):
    W, truth = communities(30, 3, 0.5, 0.02)
    wide = scipy.sparse.csr_array(W)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    for matrix in (
        wide,
        scipy.sparse.dok_array(W),
        scipy.sparse.lil_matrix(W),
        scipy.sparse.coo_array(W > 0),
    ):
        recovers(matrix, truth, 1, affinity="precomputed")


def test_a_matrix_of_distances(recovers):
    X, truth = rings()
    recovers(cdist(X, X), truth, 1, metric="precomputed")


@pytest.mark.parametrize("method", ["kmeans", "discretize", "cluster_qr"])
def test_more_eigenvectors_than_clusters_give_exactly_k_labels(fit, method):
    labels = fit(blobs(60, TOUCHING)[0], 3, n_components=7, assign_labels=method).labels_
    assert np.unique(labels).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "X, k",
    [
        (blobs(32, grid(3, 2, 8))[0], 6),
        (rings()[0], 2),
        (rings()[0][rings()[1] == 0], 1),
        (blobs(50, [[0, 0]])[0], 1),
        (np.r_[blobs(250, TOUCHING)[0], np.random.default_rng(1).uniform(-30, 30, (12, 2))], 3),
        (TOUCHING.repeat(40, axis=0), 3),
        (datasets.embeddings(190, dimensions=64, topics=5)[0], 5),
        (datasets.embeddings(190, dimensions=64, topics=1)[0], 1),
    ],
    ids=["blobs", "rings", "one ring", "few points", "strays", "piles", "topics", "one topic"],
)
def test_auto_on_points(fit, X, k):
    assert fit(X, "auto").n_clusters_ == k


@pytest.mark.parametrize("k, inside, between", [(1, 0.1, 0), (2, 0.25, 0.06), (4, 0.4, 0.06)])
def test_auto_on_communities_that_are_closely_tied(fit, k, inside, between):
    assert fit(communities(192 // k, k, inside, between)[0], "auto", affinity="precomputed").n_clusters_ == k


def test_new_points_on_the_rings(fit):
    (X, _), (new, truth) = rings(), rings(100, seed=1)
    assert adjusted_rand_score(truth, fit(X, 2).predict(new)) == 1


def test_what_has_no_right_answer_is_refused(fit):
    X, _ = blobs(40, TOUCHING)
    with pytest.raises(ValueError, match="distinct points, got 1 "):
        fit(np.ones((100, 3)), 3)
    with pytest.raises(ValueError, match="negative affinities"):
        fit(np.corrcoef(X), 3, affinity="precomputed")
    X[7::20] = np.nan
    with pytest.raises(ValueError, match=r"in 6 of its 120 rows \(7, 27, "):
        fit(X, 3)
