"""The rest of the spectral family, beside outside references. On a GPU our times include the upload."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import sklearn.cluster
import sklearn.manifold
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import eigsh

import gpuspectral as gs

from .. import planted, scores
from ..case import Accuracy, Call, Case, Tool

ON_GRAPH = {"affinity": "precomputed", "random_state": 0}


def _case(make: Any, ours: Callable[[Any, str], Any], reference: Tool, score: Any = scores.labels) -> Case:
    return Case(
        "The family", make, [Tool(lambda matrix, device: partial(ours, matrix, device)), reference], score
    )


def _reference(name: str, needs: str, work: Callable[[Any], Any]) -> Tool:
    return Tool(lambda matrix, device: partial(work, matrix), name, needs, "cpu")


def _networkx(work: Callable[[Any, Any], Any], kind: str = "Graph") -> Tool:
    def prepare(matrix: Any, device: str) -> Call:
        import networkx as nx

        return partial(work, nx, nx.from_scipy_sparse_array(matrix, create_using=getattr(nx, kind)))

    return Tool(prepare, "networkx", "networkx", "cpu")


def _chain_graph(n: int) -> tuple[Any, np.ndarray]:
    points, truth = gs.datasets.scene(n)
    return csr_array(gs.affinity_graph(points, weights="connectivity"), dtype=float), truth


def cut_scores(n: int) -> Case:
    def theirs(nx: Any, graph: Any) -> float:
        sets = (set(range(label, n, 8)) for label in range(8))
        return sum(nx.cut_size(graph, s, weight="weight") / nx.volume(graph, s, "weight") for s in sets)

    return _case(
        partial(planted.communities, n, 8),
        lambda matrix, device: gs.cut_scores(matrix, np.arange(n) % 8, device=device).normalized_cut,
        _networkx(theirs),
        lambda matrix, truth, cut: {"Ncut": float(cut)},
    )


def two_way_cut(n: int) -> Case:
    def theirs(nx: Any, graph: Any) -> np.ndarray:
        side = nx.spectral_bisection(graph, normalized=True, tol=1e-3, method="lobpcg", seed=0)[0]
        return np.isin(np.arange(n), list(side))

    return _case(
        partial(planted.communities, n),
        lambda matrix, device: gs.two_way_cut(matrix, device=device).labels,
        _networkx(theirs),
    )


def bisect(n: int) -> Case:
    def ours(matrix: Any, device: str) -> Any:
        return gs.SpectralClustering(8, assign_labels="bisect", device=device, **ON_GRAPH).fit_predict(matrix)

    def theirs(matrix: Any) -> np.ndarray:
        """Halves the largest cluster each time."""
        labels = np.zeros(n, int)
        halves = sklearn.cluster.SpectralClustering(2, eigen_solver="amg", n_init=1, **ON_GRAPH)
        for label in range(1, 8):
            nodes = np.flatnonzero(labels == np.bincount(labels).argmax())
            labels[nodes[halves.fit_predict(matrix[nodes][:, nodes]) == 1]] = label
        return labels

    return _case(partial(_chain_graph, n), ours, _reference("scikit-learn", "pyamg", theirs))


def coclustering(n: int, topics: int, length: int) -> Case:
    def make() -> tuple[Any, np.ndarray]:
        matrix, truth, _ = planted.corpus(n, n // 10, topics, length)
        return matrix[:, matrix.sum(axis=0) > 0], truth  # scikit-learn fails on an empty column

    theirs = sklearn.cluster.SpectralCoclustering(topics, random_state=0)
    return _case(
        make,
        lambda table, device: (
            gs.SpectralCoclustering(topics, device=device, random_state=0).fit(table).row_labels_
        ),
        _reference("scikit-learn", "sklearn", lambda table: theirs.fit(table).row_labels_),
    )


def random_walk(n: int, scaling: str) -> Case:
    def ours(matrix: Any, device: str) -> Any:
        return gs.SpectralEmbedding(7, scaling=scaling, device=device, **ON_GRAPH).fit_transform(matrix)

    def score(matrix: Any, truth: Any, vectors: np.ndarray) -> Accuracy:
        weighted = vectors.T * matrix.sum(axis=1)
        values = scipy.linalg.eigvalsh((weighted - vectors.T @ matrix) @ vectors, weighted @ vectors)
        return {"Σλ": float(values.sum())}

    theirs = sklearn.manifold.SpectralEmbedding(7, eigen_solver="amg", **ON_GRAPH).fit_transform
    return _case(partial(_chain_graph, n), ours, _reference("scikit-learn", "pyamg", theirs), score)


def ordering(n: int) -> Case:
    def score(matrix: Any, places: np.ndarray, order: Any) -> Accuracy:
        return {"off by": int(min(np.abs(places[way] - np.arange(n)).max() for way in (order, order[::-1])))}

    return _case(
        partial(planted.band, n, 10),
        lambda matrix, device: gs.spectral_ordering(matrix, device=device),
        _networkx(lambda nx, graph: nx.spectral_ordering(graph, method="tracemin_lu", seed=0)),
        score,
    )


def ranking(n: int, ours: Callable[[Any, str], Any], theirs: Callable[[Any, Any], Any]) -> Case:
    return _case(
        lambda: (planted.web(n), None),
        ours,
        _networkx(lambda nx, graph: [*theirs(nx, graph).values()], "DiGraph"),
        lambda matrix, truth, ranks: {"top": float(np.max(ranks))},
    )


def regularization(n: int) -> Case:
    def ours(matrix: Any, device: str) -> Any:
        return gs.SpectralClustering(2, regularization="auto", device=device, **ON_GRAPH).fit_predict(matrix)

    def theirs(matrix: Any) -> np.ndarray:
        """No library has Qin and Rohe's (D + τ)^−½ A (D + τ)^−½, so this is a script for two clusters."""
        degree = matrix.sum(axis=1)
        scale = diags_array((degree + degree.mean() / 4) ** -0.5)
        return eigsh(scale @ matrix @ scale, 2, which="LA", tol=1e-3)[1][:, 0] > 0

    return _case(partial(planted.with_chains, n, 4, 100), ours, _reference("scipy", "scipy", theirs))


FAMILIES = {
    "cut_scores": cut_scores,
    "two_way_cut": two_way_cut,
    "bisect": bisect,
    "coclustering": partial(coclustering, topics=20, length=20),
    "coclustering_long": partial(coclustering, topics=8, length=60),
    "diffusion": partial(random_walk, scaling="diffusion"),
    "commute_time": partial(random_walk, scaling="commute_time"),
    "ordering": ordering,
    "pagerank": lambda n: ranking(  # NetworkX's tolerance is for each node, and ours for their sum
        n, lambda web, device: gs.pagerank(web, device=device), lambda nx, web: nx.pagerank(web, tol=1e-8 / n)
    ),
    "hits": lambda n: ranking(
        n, lambda web, device: gs.hits(web, device=device)[1], lambda nx, web: nx.hits(web)[1]
    ),
    "regularization": regularization,
}
