"""The neighbour search and the eigensolver alone, and wide embeddings."""

from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import scipy.spatial
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh

import gpuspectral

from .. import inputs, scores, tools
from ..case import Accuracy, Call, Case, Tool
from ..tools import place

TOPIC, NEIGHBOURS, VECTORS = "Stages", 30, inputs.SCENE_CLUSTERS
EIGENVALUE_ERROR = 2e-3  # of the largest wanted one; a solver within this is accurate
TOLERANCES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4)  # of a peer's residuals, in the same unit


def knn(n: int) -> Case:
    def ours(points: Any, device: str) -> Call:
        search, placed = gpuspectral.nearest_neighbors, place(points, device)
        return lambda: search(placed, NEIGHBOURS, device=device)[1]

    def kd_tree(points: Any, device: str) -> Call:
        tree = partial(scipy.spatial.KDTree, balanced_tree=False)
        return lambda: tree(points).query(points, NEIGHBOURS + 1, workers=-1)[1]

    def cuml(points: Any, device: str) -> Call:
        tools.use_rmm_pool()
        from cuml.neighbors import NearestNeighbors

        placed = place(points, device)
        return lambda: NearestNeighbors(n_neighbors=NEIGHBOURS + 1).fit(placed).kneighbors(placed)[1]

    def flashlib(points: Any, device: str) -> Call:
        from flashlib import flash_knn

        placed = place(points, device, "torch")
        return lambda: flash_knn(placed, placed, NEIGHBOURS + 1)[1]

    compared = [Tool(ours), Tool(kd_tree, "scipy", "scipy", "cpu")]
    compared += [Tool(cuml, "cuml", "cuml", "cuda"), Tool(flashlib, "flashlib", "flashlib", "cuda")]
    return Case(TOPIC, partial(inputs.scene, n), compared, partial(scores.neighbours, NEIGHBOURS))


def eigen(n: int) -> Case:
    """A peer gets the Laplacian ready made, and the loosest tolerance that turns out accurate."""

    def make() -> tuple[Any, np.ndarray]:
        graph = gpuspectral.affinity_graph(inputs.scene(n)[0], VECTORS)
        order = csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)  # kind to every tool's caches
        graph = graph[order][:, order].sorted_indices()
        exact = gpuspectral.eigenvectors(graph.astype(float), VECTORS, eigen_tol=5e-4)[0]
        return (graph, csgraph.laplacian(graph.astype(float), normed=True).tocsr(), float(exact[-1])), exact

    def score(problem: Any, exact: np.ndarray, answer: Any) -> Accuracy:
        """By the Ritz values of the vectors' span: no solver's word is taken for its eigenvalues."""
        vectors = scores.on_host(answer).astype(float)
        try:
            values = scipy.linalg.eigvalsh(vectors.T @ (problem[1] @ vectors), vectors.T @ vectors)
        except (ValueError, np.linalg.LinAlgError):  # they hold NaN, or repeat each other
            return {"accurate": False}
        error = float(np.abs(values - exact).max() / exact[-1])
        return {"accurate": error <= EIGENVALUE_ERROR, "error": error}

    def ours(problem: Any, device: str) -> Call:
        solve, placed = gpuspectral.eigenvectors, place(problem[0], device)
        return lambda: solve(placed, VECTORS, device=device)[1]

    def arpack(problem: Any, device: str, tol: float) -> Call:
        return lambda: eigsh(problem[1].tocsc(), VECTORS, sigma=-problem[2], tol=tol, ncv=32)[1]

    def raft(problem: Any, device: str, dtype: str, ncv: int, tol: float) -> Call:
        tools.use_rmm_pool()
        from pylibraft.sparse.linalg import eigsh

        placed = place(problem[1].astype(dtype), device)
        return lambda: eigsh(placed, k=VECTORS, which="SA", ncv=ncv, tol=tol * problem[2], seed=0)[1]

    compared = [Tool(ours), Tool(arpack, "scipy", "scipy", "cpu", [{"tol": tol} for tol in TOLERANCES])]
    for dtype, ncv in (("float64", 64), ("float64", 32), ("float32", 64)):
        settings = [{"dtype": dtype, "ncv": ncv, "tol": tol} for tol in TOLERANCES]
        compared.append(Tool(raft, "pylibraft", "pylibraft", "cuda", settings))
    return Case(TOPIC, make, compared, score)


def embed(n: int, columns: int) -> Case:
    """As many Gaussians as columns. The score is of each row's nearest cluster mean in the embedding."""

    def score(points: Any, truth: np.ndarray, answer: Any) -> Accuracy:
        rows = scores.on_host(answer)
        means = np.array([rows[truth == label].mean(axis=0) for label in np.unique(truth)])
        return scores.labels(points, truth, np.argmax(rows @ means.T - (means**2).sum(axis=1) / 2, axis=1))

    ours = tools.ours(columns, estimator="SpectralEmbedding")
    return Case(TOPIC, partial(inputs.blobs, n, columns), [ours], score)


FAMILIES = {"knn": knn, "eigen": eigen, "embedN": embed}
