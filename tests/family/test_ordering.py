"""Spectral ordering and the picture of the affinity matrix, against NetworkX and closed forms."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse

import gpuspectral
from bench import planted
from gpuspectral import spectral_ordering
from gpuspectral.estimators.cuts import affinity_image


def same_or_reversed(order, expected):
    return list(order) in (list(expected), list(expected)[::-1])


@pytest.mark.parametrize("laplacian", ["unnormalized", "random_walk"])
def test_a_shuffled_path_comes_back_in_order(device, laplacian):
    matrix, places = planted.band(1000, 1)
    assert same_or_reversed(
        places[spectral_ordering(matrix, laplacian=laplacian, device=device)], range(1000)
    )


def test_the_order_agrees_with_networkx():
    graph = nx.connected_watts_strogatz_graph(300, 6, 0.05, seed=0)
    rng = np.random.default_rng(0)
    nx.set_edge_attributes(graph, {edge: rng.uniform(0.5, 1) for edge in graph.edges}, "weight")
    expected = nx.spectral_ordering(graph, tol=1e-12, method="tracemin_lu", seed=0)
    assert same_or_reversed(spectral_ordering(nx.to_scipy_sparse_array(graph), device="cpu"), expected)


def test_each_component_is_ordered_by_itself(device):
    sizes = [7, 1, 2, 30, 3]
    whole = scipy.sparse.block_diag([planted.band(n, 1, seed=n)[0] for n in sizes], "csr")
    shuffle = np.random.default_rng(0).permutation(sum(sizes))
    matrix = whole[shuffle][:, shuffle]
    order = spectral_ordering(matrix, device=device)
    rows, columns = matrix[order][:, order].nonzero()
    assert sorted(order) == list(range(sum(sizes)))
    assert set(rows - columns) == {-1, 1}


def test_a_graph_that_is_in_order_stays_so():
    assert spectral_ordering(np.eye(9, k=1)).tolist() == list(range(9))
    assert spectral_ordering(np.zeros((3, 3))).tolist() == [0, 1, 2]
    assert spectral_ordering(np.ones((1, 1))).tolist() == [0]


def test_the_image_by_cluster_is_the_sorted_matrix_averaged(device):
    matrix, labels = planted.communities(60, 3)
    order = np.argsort(labels, kind="stable")
    ordered = 3 * matrix.toarray()[order][:, order]
    np.testing.assert_allclose(affinity_image(3 * matrix, labels, device=device), ordered)
    averaged = ordered.reshape(6, 10, 6, 10).mean(axis=(1, 3))
    np.testing.assert_allclose(affinity_image(3 * matrix, labels, 6, device), averaged)


def test_the_image_in_spectral_order_shows_the_blocks():
    image = affinity_image(planted.communities(1001, mixing=0.05)[0], pixels=2)
    assert image.diagonal().min() > 20 * image[0, 1]


@pytest.mark.parametrize("by_cluster", [False, True])
@pytest.mark.parametrize("scale", [0, 1])
def test_the_plot_spans_the_nodes(by_cluster, scale):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    matrix, labels = planted.communities(600, 3)
    ax = gpuspectral.plot.affinity(scale * matrix, labels if by_cluster else None, figure.subplots())
    figure.draw_without_rendering()
    assert ax.images[0].get_array().shape == (500, 500)
    assert ax.get_xlim() == (0, 600)
