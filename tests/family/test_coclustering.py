"""Co-clustering, against scikit-learn and the singular vectors of correspondence analysis."""

import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import sklearn.cluster
from sklearn.datasets import make_biclusters
from sklearn.metrics import adjusted_rand_score, consensus_score
from sklearn.utils.estimator_checks import check_estimator

from bench import planted
from gpuspectral import SpectralCoclustering


def correspondence_analysis(table, axes):
    shares = table / table.sum()
    rows, columns = shares.sum(axis=1)[:, None], shares.sum(axis=0)[:, None]
    left, singular, right = np.linalg.svd((shares - rows * columns.T) / np.sqrt(rows * columns.T), False)
    standard = np.r_[left / np.sqrt(rows), right.T / np.sqrt(columns)]
    return singular[:axes], (standard * singular)[:, :axes]


def assert_is_correspondence_analysis(model, table, tolerance):
    """Inner products do not depend on the axes' signs, nor on the basis of a repeated singular value."""
    singular, expected = correspondence_analysis(table, len(model.singular_values_))
    found = np.r_[model.row_coordinates_, model.column_coordinates_]
    np.testing.assert_allclose(model.singular_values_, singular, atol=tolerance)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=tolerance)


def test_scikit_learns_example_with_its_negative_entries(device):
    table, rows, columns = make_biclusters((120, 90), 5, noise=5, random_state=0)
    ours = SpectralCoclustering(5, svd_method="arpack", device=device, random_state=0).fit(table)
    theirs = sklearn.cluster.SpectralCoclustering(5, random_state=0).fit(table)
    assert (
        consensus_score(ours.biclusters_, theirs.biclusters_)
        == consensus_score(ours.biclusters_, (rows, columns))
        == 1
    )
    assert ours.get_submatrix(0, table).shape == ours.get_shape(0)
    assert "raised" in ours.report_.repairs[0]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours)).rows_, ours.rows_)


@pytest.mark.parametrize("shape", [(30, 12), (24, 300), (400, 240), (220, 260)])
def test_coordinates_are_those_of_correspondence_analysis(device, shape):
    table = planted.corpus(*shape, 4)[0]
    table = table[:, table.sum(axis=0) > 0]
    model = SpectralCoclustering(4, eigen_tol=1e-4, device=device, random_state=0).fit(table)
    assert model.row_coordinates_.shape == (shape[0], 3)
    assert_is_correspondence_analysis(model, table.toarray(), 2e-4)


@pytest.mark.parametrize("axes", [2, 4])
def test_a_table_in_separate_blocks(device, axes):
    rng = np.random.default_rng(0)
    table = scipy.linalg.block_diag(*(rng.random(shape) ** 3 for shape in [(10, 6), (20, 9), (7, 12)]))
    model = SpectralCoclustering(3, n_components=axes, device=device, random_state=0).fit(table)
    assert adjusted_rand_score(model.row_labels_, np.repeat(range(3), [10, 20, 7])) == 1
    assert_is_correspondence_analysis(model, table, 1e-5)


@pytest.mark.parametrize("offset", [0, 30, 300])
@pytest.mark.parametrize("shape", [(600, 300), (2000, 40)])
def test_faint_blocks_on_a_large_offset_are_as_exact_as_strong_ones(shape, offset):
    rows, columns = (np.arange(n) % 3 for n in shape)
    table = offset + (rows[:, None] == columns) + np.random.default_rng(0).random(shape)
    model = SpectralCoclustering(3, device="cpu", random_state=0).fit(table)
    singular, expected = correspondence_analysis(table, 2)
    assert adjusted_rand_score(model.row_labels_, rows) == 1
    np.testing.assert_allclose(model.singular_values_, singular, rtol=1e-3)
    assert scipy.linalg.subspace_angles(model.row_coordinates_, expected[: shape[0]]).max() < 0.01


def test_a_long_band_whose_singular_values_crowd_against_one(device):
    """Row i has columns i and i + 1, so the graph is a path and its first axis is half a cosine."""
    n = 1500
    table = scipy.sparse.eye_array(n, n + 1) + scipy.sparse.eye_array(n, n + 1, k=1)
    model = SpectralCoclustering(2, device=device, random_state=0).fit(table)
    wave = np.cos(np.pi * np.arange(n + 1) / n)
    assert abs(np.corrcoef(model.column_coordinates_[:, 0], wave)[0, 1]) > 0.999
    assert model.report_.converged and model.report_.graph_passes < 300


@pytest.mark.parametrize("size", [8, 300])
def test_a_table_of_lower_rank_than_there_are_clusters(size):
    halves = np.arange(size) % 2
    table = 1.0 + (halves[:, None] == halves)
    model = SpectralCoclustering(4, device="cpu", random_state=0).fit(table)
    assert model.report_.converged
    assert_is_correspondence_analysis(model, table, 1e-5)


def test_empty_rows_and_columns_change_nothing_else(device):
    table = planted.corpus(60, 30, 3)[0].toarray()
    padded = scipy.sparse.csr_array(np.pad(table, ((2, 1), (0, 4)), constant_values=-1))
    padded.data[padded.data < 0] = 0  # stored zeros are empty too
    plain, model = (
        SpectralCoclustering(3, device=device, random_state=0).fit(each) for each in (table, padded)
    )
    np.testing.assert_array_equal(model.row_labels_[2:-1], plain.row_labels_)
    np.testing.assert_allclose(model.column_coordinates_, np.pad(plain.column_coordinates_, ((0, 4), (0, 0))))
    assert model.rows_.sum(axis=0).tolist() == [1] * 63
    assert model.report_.repairs == ["3 rows and 4 columns were empty, and joined the largest cluster"]


def test_topics_are_found_beside_documents_with_words_of_their_own():
    table, topics, word_topics = planted.corpus(3000, 2000, 8)
    table = scipy.sparse.block_diag([table, scipy.sparse.eye_array(20)])
    model = SpectralCoclustering(8, device="cpu", random_state=0).fit(table)
    assert adjusted_rand_score(model.row_labels_[:3000], topics) > 0.99
    labels, truth = (
        np.r_[model.row_labels_[:3000], model.column_labels_[:400]],
        np.r_[topics, word_topics[:400]],
    )
    assert adjusted_rand_score(labels, truth) > 0.99


def test_axes_stop_at_the_rank_that_the_shape_allows():
    table = np.random.default_rng(0).random((40, 3))
    model = SpectralCoclustering(5, device="cpu", random_state=0).fit(table)
    assert set(model.row_labels_) | set(model.column_labels_) == set(range(5))
    assert model.row_coordinates_.shape == (40, 2)
    assert_is_correspondence_analysis(model, table, 1e-6)


def test_scikit_learns_estimator_checks():
    check_estimator(SpectralCoclustering(2, device="cpu", n_init=2), on_skip=None)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (np.zeros((5, 4)), {}, "rows that are not empty, got 0"),
        (np.eye(5, 2), {}, "n_clusters=3 needs at least as many rows that are not empty, got 2"),
        (scipy.sparse.csr_array(-np.eye(5)), {}, "negative"),
        (np.full((5, 4), -np.inf), {}, "NaN or infinity in 5 of its 5 rows"),
        (np.ones((5, 4)), {"n_clusters": "auto"}, "n_clusters must be an integer of at least 1; got 'auto'"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(ValueError, match=message):
        SpectralCoclustering(**options).fit(table)
