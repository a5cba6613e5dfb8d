"""Sparse rows are searched as dense ones are, and a space answers small batches without building anew."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import NearestNeighbors

import gpuspectral
from gpuspectral import SpectralClustering
from gpuspectral.neighbours import spaces
from gpuspectral.points.rows import as_sparse
from tests.neighbours.test_tiles import all_squared, assert_nearest, normal

WIDE = 2_000_000_000


def documents(n, seed=0):
    """Counts of hashed words on three topics, and the same without the unused columns."""
    rng, topics = np.random.default_rng(seed), np.arange(n) % 3
    words = np.where(rng.random((n, 30)) < 0.7, 40 * topics[:, None] + rng.integers(40, size=(n, 30)), 0)
    words = np.where(words, words, rng.integers(120, 900, size=(n, 30)))
    narrow = scipy.sparse.csr_array(
        (rng.uniform(1, 2, 30 * n), (np.arange(n).repeat(30), words.ravel())), (n, 900)
    )
    wide = scipy.sparse.csr_array((narrow.data, narrow.indices * 2_000_003, narrow.indptr), (n, WIDE))
    return wide, narrow.toarray(), topics


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_wide_rows_have_the_neighbours_of_dense_ones(device, monkeypatch, metric):
    monkeypatch.setattr("gpuspectral.neighbours.sparse.BLOCK_VALUES", 0)
    monkeypatch.setattr("gpuspectral.neighbours.sparse.LEAST_QUERIES", 64)
    wide, dense, _ = documents(150)
    expected = NearestNeighbors(n_neighbors=5, metric=metric).fit(dense).kneighbors()
    distances, indices = gpuspectral.nearest_neighbors(wide, 5, metric=metric, device=device)
    assert_allclose(distances, expected[0], rtol=1e-9)
    assert_array_equal(indices, expected[1])


def test_a_column_far_from_zero_costs_the_others_nothing(device):
    wide, dense, _ = documents(90)
    times = scipy.sparse.csr_array(1.7e12 + np.arange(90)[:, None] % 2)
    distances, _ = gpuspectral.nearest_neighbors(scipy.sparse.hstack([times, wide]), 4, device=device)
    assert_allclose(distances**2, np.sort(all_squared(np.c_[np.arange(90) % 2, dense]))[:, :4], rtol=1e-9)


def test_more_points_than_a_block_sums(backend):
    points, queries = (normal(n, 6, seed=n).clip(0) for n in (4200, 3))
    placed, asked = (as_sparse(backend, backend.from_host(rows)) for rows in (points, queries))
    found = spaces.PointSpace(backend, placed).query(asked, 40)
    assert_nearest(list(map(backend.to_host, found)), all_squared(points, queries), 40, np.float32)


@pytest.mark.parametrize("parameters", [{}, {"metric": "cosine"}, {"affinity": "radius", "radius": 12.2}])
def test_a_fit_on_wide_rows_is_that_on_dense_ones(device, parameters):
    wide, dense, topics = documents(120)
    rows = np.r_[:120, 5, 5, 17]
    ours, theirs = (
        SpectralClustering(3, device=where, random_state=0, **parameters).fit(X[rows])
        for X, where in ((wide, device), (dense, "cpu"))
    )
    assert abs(ours.affinity_matrix_ - theirs.affinity_matrix_).max() < 1e-4
    assert ari(ours.labels_, theirs.labels_) == 1 and ari(topics[rows], ours.labels_) > 0.9
    assert_array_equal(ours.predict(wide[:9]), ours.labels_[:9])
    new, new_dense, _ = documents(12, seed=1)
    answers = pickle.loads(pickle.dumps(ours)).predict(new)
    assert ari(np.r_[ours.labels_, answers], np.r_[theirs.labels_, theirs.predict(new_dense)]) == 1


def test_a_model_takes_new_rows_of_either_kind(device, monkeypatch):
    monkeypatch.setattr("gpuspectral.estimators.arrays.NARROW", 0)
    _, dense, _ = documents(60)
    kinds = dense, scipy.sparse.csr_array(dense)
    for fitted, asked in (kinds, kinds[::-1]):
        model = SpectralClustering(3, device=device, random_state=0).fit(fitted)
        assert_array_equal(model.predict(asked), model.labels_)


def test_wide_rows_that_are_not_finite_are_named(device):
    wide, _, _ = documents(30)
    wide.data[wide.indptr[[4, 9]]] = np.nan, -np.inf
    with pytest.raises(ValueError, match=r"NaN or infinity in 2 of its 30 rows \(4, 9\)"):
        SpectralClustering(3, device=device).fit(wide)


@pytest.mark.parametrize(
    ("dimensions", "builder"), [(3, "tree_search"), (12, "tile_search"), (0, "sparse_distances")]
)
def test_small_batches_share_one_index(backend, device, monkeypatch, dimensions, builder):
    X = normal(100, dimensions) if dimensions else documents(100)[0]
    model, built = SpectralClustering(2, device=device, random_state=0).fit(X), []
    build = getattr(type(backend), builder)
    monkeypatch.setattr(type(backend), builder, lambda *given: built.append(1) or build(*given))
    for start in range(3):
        assert_array_equal(model.predict(X[start : start + 2]), model.labels_[start : start + 2])
    assert len(built) == 1


@pytest.mark.parametrize("dimensions", [2, 9])
def test_a_radius_graph_that_cannot_fit_is_refused_from_a_sample(backend, monkeypatch, dimensions):
    monkeypatch.setattr(spaces, "PROBED_SIZE", 100)
    monkeypatch.setattr(spaces, "PROBES", 10)

    def refuse(entries):
        raise MemoryError(entries)

    with pytest.raises(MemoryError, match=f"^{200 * 200 // 2}$"):  # the whole count would be 200 * 199
        spaces.PointSpace(backend, backend.from_host(normal(200, dimensions))).within(1e6, refuse)
