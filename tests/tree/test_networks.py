"""Communities of networks as people have them: with leaves, uneven weights and many components."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score as ari

from gpuspectral.backends.interface import Graph
from gpuspectral.tree.borders import connected
from tests.tree.data import from_edges, network


def parts_of(matrix, labels):
    edges = sparse.coo_array(matrix)
    inside = labels[edges.row] == labels[edges.col]
    return connected_components(from_edges(edges.row[inside], edges.col[inside], len(labels)))[0]


def test_leaves_form_no_communities(fit):
    matrix, truth = network([40] * 6, 9, 0.08)
    hubs = np.random.default_rng(0).choice([3, 5, 50, 51, 130], 250)
    matrix = sparse.block_diag([matrix, sparse.csr_array((250, 250))]) + from_edges(
        hubs, 240 + np.arange(250), 490
    )
    assert ari(np.r_[truth, truth[hubs]], fit(matrix, "auto").labels_) > 0.9


def test_a_few_heavy_edges_hide_no_communities(fit):
    matrix, truth = network([150] * 4, 20, 0.1)
    upper = sparse.triu(matrix, 1).tocsr()
    upper.data = np.ceil(np.random.default_rng(0).lognormal(0, 2, upper.nnz))
    assert ari(truth, fit(upper + upper.T, "auto").labels_) > 0.9


def test_every_community_is_connected_and_every_component_has_its_own(fit):
    matrix, _ = network([60] * 10, 4, 0.25)
    model = fit(matrix, "auto")
    assert connected_components(matrix)[0] > 10
    for count in model.levels_:
        labels = model.recut(count).labels_
        assert parts_of(matrix, labels) == len(set(labels)) == count
    assert fit(matrix, "auto", max_clusters=12).n_clusters_ in range(5, 13)


@pytest.mark.parametrize("k", [3, 25])
def test_so_is_each_of_a_given_number(fit, k):
    matrix, _ = network([100] * 5, 4, 0.4)
    largest = (labels := connected_components(matrix)[1]) == np.bincount(labels).argmax()
    matrix = matrix[largest][:, largest]
    assert parts_of(matrix, fit(matrix, k).labels_) == k


def test_a_part_that_is_cut_off_joins_a_cluster_that_it_touches(backend):
    path = from_edges(np.arange(9), np.arange(1, 10), 10).tocsr()
    arrays = path.indptr.astype(np.int64), path.indices.astype(np.int32), path.data.astype(np.float32)
    labels = backend.from_host(np.array([0, 0, 0, 1, 1, 1, 2, 2, 1, 0], np.int32))
    found = connected(
        backend, Graph(*map(backend.from_host, arrays)), backend.xp.ones(10, np.float32), labels, 3
    )
    assert backend.to_host(found).tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, 2]
