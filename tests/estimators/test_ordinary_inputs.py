"""What other libraries make, and what rounding leaves, is taken as it comes."""

import igraph
import networkx
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import kneighbors_graph

import gpuspectral
from gpuspectral import SpectralClustering, SpectralEmbedding, datasets
from gpuspectral.estimators.networks import adjacency


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("include_self", [True, False])
def test_scikit_learns_neighbour_graph(blobs, device, mode, include_self):
    graph = kneighbors_graph(blobs[0], 10, mode=mode, include_self=include_self)
    model = SpectralClustering(3, affinity="precomputed_nearest_neighbors", n_neighbors=10, device=device)
    assert ari(blobs[1], model.set_params(random_state=0).fit_predict(graph)) > 0.9
    assert model.n_neighbors_ == 10 - include_self
    with pytest.raises(ValueError, match="n_neighbors=12 needs as many"):
        model.set_params(n_neighbors=12).fit(graph)


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("parameter", ["metric", "affinity"])
def test_rounding_below_zero_is_zero_and_more_is_refused(device, kind, parameter):
    X, truth = datasets.embeddings(60, dimensions=64, topics=2)
    cosines = (X @ X.T).astype(float)
    matrix = np.abs(1 - cosines) if parameter == "metric" else cosines.clip(0) ** 2
    model = SpectralClustering(2, device=device, random_state=0, **{parameter: "precomputed"})
    matrix[0, 0], matrix[1, 1] = -9e-16, -2.4e-7
    assert ari(truth, model.fit_predict(kind(matrix))) == 1
    assert_array_equal(model.predict(kind(matrix[:2])), model.labels_[:2])
    matrix[2, 3] = -1e-3
    for unit in (1, 1e-9, 1e9):
        with pytest.raises(ValueError, match="negative"):
            model.fit(kind(matrix * unit))


@pytest.mark.parametrize("width", [64, 100_000])
def test_rows_of_zeros_have_no_direction_and_shape_nothing(device, width):
    X, truth = datasets.embeddings(90, dimensions=64, topics=3)
    zero = np.arange(90) % 20 == 0
    X = scipy.sparse.csr_array(X * ~zero[:, None])
    X.resize((90, width))
    model, without = (SpectralClustering(3, metric="cosine", device=device, random_state=0) for _ in range(2))
    assert ari(truth[~zero], model.fit_predict(X)[~zero]) == 1
    assert_allclose(model.eigenvalues_, without.fit(X[~zero]).eigenvalues_, atol=1e-4)
    assert_array_equal(model.predict(X), model.labels_)
    distances, indices = gpuspectral.nearest_neighbors(X, 4, metric="cosine", device=device)
    assert (distances[zero] == 1).all() and not zero[indices].any()
    with pytest.raises(ValueError, match="only zeros in every row"):
        model.fit(X * 0)


def in_networkx(W):
    return networkx.relabel_nodes(networkx.from_numpy_array(W), lambda node: f"n{-node}")


def in_igraph(W):
    return igraph.Graph.Weighted_Adjacency(W, mode="undirected")


@pytest.mark.parametrize("make", [in_networkx, in_igraph])
def test_a_library_s_graph_is_its_weighted_adjacency(communities, device, make):
    W, truth = communities[0][::2, ::2], communities[1][::2]
    graph, given = make(W), {"device": device, "random_state": 0}
    model = SpectralClustering(3, **given).fit(graph)
    assert_allclose(model.affinity_matrix_.toarray(), W)
    assert_array_equal(model.labels_, SpectralClustering(3, affinity="precomputed", **given).fit_predict(W))
    assert_allclose(gpuspectral.affinity_graph(graph, device=device).toarray(), W)
    assert_allclose(SpectralEmbedding(**given).fit(graph).affinity_matrix_.toarray(), W)
    np.testing.assert_equal(*(gpuspectral.cut_scores(X, truth, device=device) for X in (graph, W)))
    for function in (gpuspectral.pagerank, gpuspectral.spectral_ordering):
        assert_allclose(function(graph, device=device), function(W, device=device))
    with pytest.raises(ValueError, match="X is a graph already"):
        SpectralClustering(affinity="rbf").fit(graph)


@pytest.mark.parametrize("kind", [networkx.MultiGraph, networkx.MultiDiGraph])
def test_loops_parallel_edges_and_missing_weights(kind):
    graph = kind([(0, 1, {"weight": 2.5}), (0, 1), (2, 2), (2, 1, {"weight": 0.5})])
    graph.add_node(3)
    for same in (graph, igraph.Graph.from_networkx(graph)):
        assert_array_equal(adjacency(same).toarray(), networkx.to_numpy_array(graph))
    graph.add_edge(0, 3, weight="heavy")
    with pytest.raises(ValueError, match="'weight' is not a number"):
        adjacency(graph)


def test_affinity_graph_takes_a_kernels_own_parameters(device):
    X = np.random.default_rng(0).random((30, 4))
    expected = (0.5 * X @ X.T + 2) ** 2 * (1 - np.eye(len(X)))
    found = gpuspectral.affinity_graph(X, affinity="poly", gamma=0.5, degree=2, coef0=2, device=device)
    assert_allclose(found.toarray(), expected)
    with pytest.raises(TypeError, match="n_neighbours"):
        gpuspectral.affinity_graph(X, n_neighbours=5)


def test_affinity_graph_takes_the_count_second(blobs, device):
    positional = gpuspectral.affinity_graph(blobs[0], 30, device=device)
    assert (positional != gpuspectral.affinity_graph(blobs[0], n_clusters=30, device=device)).nnz == 0
