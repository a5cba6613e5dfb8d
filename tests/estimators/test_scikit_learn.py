"""At home in scikit-learn, and running code that was written for it or for cuML."""

import inspect

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster, manifold
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuspectral import SpectralClustering, SpectralEmbedding, spectral_clustering, spectral_embedding


@parametrize_with_checks([SpectralClustering(2, device="cpu"), SpectralEmbedding(device="cpu")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "ours, theirs",
    [(SpectralClustering, cluster.SpectralClustering), (SpectralEmbedding, manifold.SpectralEmbedding)],
)
def test_every_parameter_of_scikit_learns_is_taken_with_its_default(blobs, ours, theirs):
    defaults = {name: each.default for name, each in inspect.signature(theirs).parameters.items()}
    assert ours(**defaults).fit(blobs[0]).embedding_.shape[0] == len(blobs[0])


def without_diagonal(matrix):
    dense = scipy.sparse.csr_array(matrix).toarray()
    return dense - np.diag(dense.diagonal())


# scikit-learn's arguments, and what docs/scikit-learn.md says to change or add for the same graph.
BINARY = {"n_neighbors": 9, "weights": "connectivity"}
SAME_GRAPH = [
    ({"affinity": "rbf", "gamma": 1.0}, {}),
    ({"affinity": "nearest_neighbors", "n_neighbors": 10}, BINARY),
    ({"affinity": "precomputed_nearest_neighbors", "n_neighbors": 10}, BINARY),
    ({"affinity": "laplacian", "gamma": 0.7}, {}),
    ({"affinity": "chi2"}, {}),
    ({"affinity": "poly", "degree": 2, "coef0": 0.5}, {}),
    ({"affinity": "sigmoid", "gamma": 0.01, "coef0": 0}, {}),
    ({"affinity": "linear"}, {}),
    ({"affinity": "cosine"}, {}),
    ({"affinity": lambda a, b, soft: 1 / (soft + abs(a[0] - b[0])), "kernel_params": {"soft": 0.1}}, {}),
]


@pytest.mark.parametrize(
    "given, changed", SAME_GRAPH, ids=[str(each["affinity"])[:20] for each, _ in SAME_GRAPH]
)
def test_the_stated_arguments_reproduce_scikit_learns_graph(blobs, device, given, changed):
    X = blobs[0][:90] + 4
    X = cdist(X, X) if given["affinity"] == "precomputed_nearest_neighbors" else X
    theirs = cluster.SpectralClustering(3, random_state=0, n_init=1, **given).fit(X)
    textbook = {"min_cluster_size": 1, "laplacian": "random_walk", "device": device}
    ours = SpectralClustering(3, **given | changed | textbook).fit(X)
    expected = without_diagonal(theirs.affinity_matrix_)
    assert_allclose(ours.affinity_matrix_.toarray(), expected, rtol=1e-4, atol=2e-9)


def test_the_stated_arguments_reproduce_scikit_learns_labels_and_embedding(blobs, device):
    X, textbook = blobs[0], {"min_cluster_size": 1, "device": device, "random_state": 0}
    theirs = cluster.SpectralClustering(3, random_state=0).fit_predict(X)
    ours = SpectralClustering(3, affinity="rbf", gamma=1.0, laplacian="random_walk", **textbook)
    assert ari(theirs, ours.fit_predict(X)) == 1
    rows = SpectralEmbedding(n_neighbors=len(X) // 10 - 1, weights="connectivity", **textbook).fit_transform(
        X
    )
    assert_allclose(rows, manifold.SpectralEmbedding(random_state=0).fit_transform(X), atol=1e-5)


def test_an_embeddings_function_takes_all_the_points(blobs, device):
    X = blobs[0]
    model = SpectralEmbedding(affinity=rbf_kernel, device=device).fit(X[:100])
    assert_allclose(
        model.embedding_, manifold.SpectralEmbedding(affinity=rbf_kernel).fit_transform(X[:100]), atol=1e-5
    )
    given = SpectralEmbedding(affinity="precomputed", device="cpu").fit(rbf_kernel(X[:100]))
    assert_allclose(model.transform(X[100:]), given.transform(rbf_kernel(X[100:], X[:100])), atol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("solver", [None, "arpack", "amg", "lobpcg"])
def test_scikit_learns_solvers_and_tolerance(blobs, solver):
    X = np.r_[blobs[0], blobs[0] + 0.05]
    model = SpectralClustering(3, eigen_solver=solver, eigen_tol=0.0, random_state=np.random.RandomState(0))
    assert ari(np.tile(blobs[1], 2), model.fit_predict(X)) > 0.9


def test_the_functions_take_a_graph_as_scikit_learns_and_points_as_cumls(blobs, communities):
    (X, truth), (W, members) = blobs, communities
    assert ari(members, spectral_clustering(W, n_clusters=3, eigen_solver="arpack")) == 1
    assert ari(members, spectral_clustering(affinity=scipy.sparse.coo_matrix(W), n_clusters=3)) == 1
    assert ari(members, spectral_clustering(W, n_clusters=3, affinity="precomputed")) == 1
    assert ari(truth, spectral_clustering(X, n_clusters=3, random_state=0)) > 0.9
    assert spectral_embedding(adjacency=W).shape == (120, 8)
    assert spectral_embedding(X[:20] @ X[:20].T, n_components=2, n_neighbors=5).shape == (20, 2)


def test_a_pipeline_with_data_frames(blobs):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(blobs[0], columns=["east", "north"], index=np.arange(180) + 500)
    steps = make_pipeline(StandardScaler(), SpectralClustering(3, random_state=0)).set_output(
        transform="pandas"
    )
    rows = steps.fit_transform(frame)
    assert list(rows.columns) == [f"spectralclustering{i}" for i in range(3)] and rows.index.equals(
        frame.index
    )
    assert_array_equal(steps.predict(frame), steps[-1].labels_)
    with pytest.raises(ValueError, match="feature names"):
        steps[-1].recut(2).predict(frame[["north", "east"]])


def test_grid_search_on_points_and_on_a_graph(blobs, communities):
    for (X, truth), affinity in [(blobs, "nearest_neighbors"), (communities, "precomputed")]:
        order, model = np.random.default_rng(0).permutation(len(X)), SpectralClustering(affinity=affinity)
        X = X[order][:, order] if affinity == "precomputed" else X[order]
        grid = {"n_clusters": [2, 3, 6], "random_state": [0]}
        search = GridSearchCV(model, grid, scoring="adjusted_rand_score", cv=3).fit(X, truth[order])
        assert search.best_params_["n_clusters"] == 3 and search.best_score_ > 0.85
