"""gpuspectral, and the libraries that cluster, at their best fair settings."""

import random
import subprocess
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import sklearn.cluster
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

import gpuspectral
from gpuspectral import datasets

from .case import Call, Outcome, Tool

POOL_BYTES = 1 << 30  # of RMM, to begin with; without a pool, each allocation waits for the device


def place(data: Any, device: str, library: str = "cupy") -> Any:
    """On the device, as an array of that library. NumPy's stays on the host."""
    if library == "torch":
        import torch

        return torch.from_numpy(data).to(device)
    if device == "cpu" or library == "numpy":
        return data
    import cupy
    import cupyx.scipy.sparse

    return cupyx.scipy.sparse.csr_matrix(data) if scipy.sparse.issparse(data) else cupy.asarray(data)


def single(data: Any) -> Any:
    """For a peer that works in float32. Map coordinates would not survive the cast without being centred."""
    if data.dtype == np.float32:
        return data
    return (data if scipy.sparse.issparse(data) else data - data.mean(axis=0)).astype(np.float32)


def use_rmm_pool() -> None:
    import rmm

    rmm.reinitialize(pool_allocator=True, initial_pool_size=POOL_BYTES)


def command(words: Sequence[str], **options: Any) -> str:
    """What it prints. If it fails, the end of that is in the error."""
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"exit code {done.returncode}\n{done.stdout[-20_000:]}")
    return done.stdout


def ours(*count: int | str, estimator: str = "SpectralClustering", **parameters: Any) -> Tool:
    def prepare(data: Any, device: str, library: str = "cupy") -> Call:
        kind, placed = getattr(gpuspectral, estimator), place(data, device, library)

        def fit() -> Outcome:
            model = kind(*count, device=device, random_state=0, **parameters).fit(placed)
            answer = model.embedding_ if estimator == "SpectralEmbedding" else model.labels_
            return Outcome(answer, {"stages": model.report_.seconds, "report": repr(model.report_)})

        return fit

    return Tool(prepare)


def spectral_peers(
    k: int, wide: bool = False, affinity: str = "nearest_neighbors", **graph: float
) -> list[Tool]:
    """By default on a neighbour graph: scikit-learn's own default is dense, and ends near 30,000 points."""

    def scikit_learn(data: Any, device: str, **settings: Any) -> Call:
        model = sklearn.cluster.SpectralClustering(k, n_jobs=-1, random_state=0, **settings)
        if affinity != "radius":
            return partial(model.set_params(affinity=affinity, **graph).fit_predict, data)
        model.set_params(affinity="precomputed")
        return lambda: model.fit_predict(radius_neighbors_graph(data, graph["radius"], n_jobs=-1))

    def cuml(data: Any, device: str, **settings: Any) -> Call:
        use_rmm_pool()
        from cuml.cluster import SpectralClustering

        model = SpectralClustering(k, affinity=affinity, random_state=0, **settings)
        return partial(model.fit_predict, place(single(data), device))

    def flashlib(data: Any, device: str, **settings: Any) -> Call:
        from flashlib import flash_spectral_clustering

        # The tolerance lets it search in bfloat16, which its authors time; few dimensions need float32.
        tolerance, placed = 1e-3 if data.shape[1] >= 16 else None, place(single(data), device, "torch")
        return partial(flash_spectral_clustering, placed, k, tol=tolerance, **settings)

    of_points = affinity == "nearest_neighbors"
    wider, peers = {"n_neighbors": 20} if of_points else {}, []
    # The likely winner goes first, since its time limits the others'. Wide data defeats the factorisations.
    for solver in ("lobpcg", "amg", "arpack") if wide else ("amg", "arpack", "lobpcg"):
        # The iterative solvers' default tolerance grows with n, until it accepts noise.
        first, better = {"eigen_solver": solver}, wider | ({} if solver == "arpack" else {"eigen_tol": 1e-6})
        needs, settings = "pyamg" if solver == "amg" else "sklearn", [first, first | better]
        peers.append(Tool(scikit_learn, "scikit-learn", needs, "cpu", settings if better else [first]))
    if of_points:  # FlashLib takes a fixed number of steps, and has no test of convergence
        steps = [{"n_power_iter": count} for count in (15, 300, 6000)]
        peers.append(Tool(flashlib, "flashlib", "flashlib", "cuda", steps))
    if of_points or affinity == "precomputed":
        peers.append(Tool(cuml, "cuml", "cuml", "cuda", [{}, wider] if wider else [{}]))
    return peers


def k_means(k: int) -> Tool:
    model = sklearn.cluster.KMeans(k, random_state=0)
    return Tool(lambda data, device: partial(model.fit_predict, data), "k-means", "sklearn", "cpu")


def hdbscan(points: np.ndarray) -> np.ndarray:
    return sklearn.cluster.HDBSCAN(min_cluster_size=10, n_jobs=-1, copy=True).fit_predict(points)


def _leiden(data: Any, device: str) -> Call:
    """By modularity, on 15 neighbours, whose search is timed, or on a network in igraph's own form."""
    import igraph

    def graph_of(matrix: Any) -> Any:
        return igraph.Graph(data.shape[0], np.column_stack(scipy.sparse.triu(matrix + matrix.T, 1).nonzero()))

    def call() -> np.ndarray:
        random.seed(0)  # igraph draws from Python's generator
        graph = graph_of(kneighbors_graph(data, LEIDEN_NEIGHBOURS, n_jobs=-1)) if given is None else given
        return np.array(graph.community_leiden("modularity", weights).membership)

    given, weights = None, None
    if scipy.sparse.issparse(data):
        given, upper = graph_of(data), scipy.sparse.triu(data + data.T, 1).data
        weights = upper.tolist() if np.ptp(upper) else None
    return call


def _cugraph_leiden(data: Any, device: str) -> Call:
    """As `_leiden`, with cuML's search."""
    use_rmm_pool()
    import cudf
    import cugraph
    import cupy

    def graph_of(edges: Any) -> Any:
        graph, ends = cugraph.Graph(), {"source": edges.row, "destination": edges.col}
        graph.from_cudf_edgelist(cudf.DataFrame(ends | {"weight": edges.data}), edge_attr="weight")
        return graph

    def neighbours() -> Any:
        from cuml.neighbors import kneighbors_graph

        return graph_of(kneighbors_graph(placed, LEIDEN_NEIGHBOURS).tocoo())

    def call() -> Any:
        found = cugraph.leiden(neighbours() if given is None else given, random_state=0)[0]
        labels = cupy.full(data.shape[0], -1)  # it leaves out the nodes that have no edge
        labels[found["vertex"].to_cupy()] = found["partition"].to_cupy()
        return labels

    placed = place(single(data), device)
    given = graph_of(placed.tocoo()) if scipy.sparse.issparse(data) else None
    return call


def _cuml_hdbscan(data: Any, device: str) -> Call:
    use_rmm_pool()
    from cuml.cluster import HDBSCAN

    return partial(HDBSCAN(min_cluster_size=10).fit_predict, place(single(data), device))


def _evoc(data: np.ndarray, device: str) -> Call:
    """It always works by cosine. A row that it calls noise takes the label of a listed neighbour."""
    from evoc import EVoC

    def call(points: np.ndarray) -> np.ndarray:
        labels = (model := EVoC(random_state=0)).fit_predict(points)
        while len(noise := np.flatnonzero(labels < 0)):
            theirs = np.where(model.nn_inds_[noise] < 0, -1, labels[model.nn_inds_[noise]])
            labels[noise] = theirs[np.arange(len(noise)), (theirs >= 0).argmax(axis=1)]
            if (labels[noise] < 0).all():
                break
        return labels

    call(datasets.embeddings(2000)[0])  # Numba compiles or loads its functions, untimed
    return partial(call, single(data))


LEIDEN_NEIGHBOURS = 15
LEIDEN = Tool(_leiden, "leiden", "igraph", "cpu")
LEIDENS = [LEIDEN, Tool(_cugraph_leiden, "cugraph", "cugraph", "cuda")]
EVOC = Tool(_evoc, "evoc", "evoc", "cpu")
HDBSCAN = Tool(lambda data, device: partial(hdbscan, data), "hdbscan", "sklearn", "cpu")
CUML_HDBSCAN = Tool(_cuml_hdbscan, "cuml-hdbscan", "cuml", "cuda")
HDBSCAN_POINTS = 200_000  # its time is quadratic, and minutes at this size
