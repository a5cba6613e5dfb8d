"""``gpuspectral check``: runs each stage on the device at hand and with NumPy, and compares the results.

A stage runs twice on the device, and must give the same bits, which a race between threads would not.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.metrics import adjusted_rand_score

from .backends import select, why_no_gpu
from .datasets import SCENE_CLUSTERS, embeddings, scene, yard
from .estimators.clustering import SpectralClustering
from .estimators.segmentation import SpectralSegmentation
from .estimators.stages import affinity_graph, eigenvectors, k_means, nearest_neighbors

SIZE = 4200  # points: enough for several multigrid levels, and for the search to use the tensor cores
NETWORK_SIZE = 8400  # nodes: enough for the tree's wide rounds
LEAST_AGREEMENT = 0.99  # the adjusted Rand index of two labellings; a few points on a border may change sides
TOLERANCE = 0.005  # the error of other results, as a share of their norm

Stage = Callable[..., Any]  # from a `device` to labels, to real numbers or to a sparse matrix


def run(device: str = "auto") -> int:
    """Print a line for each stage. Returns 1 if one differs, and raises if the GPU cannot be used."""
    if device == "cpu":
        print("There is nothing to compare on the CPU: the NumPy path is the reference.")
        return 0
    if device == "auto" and (problem := why_no_gpu()):
        print(f"The CUDA path was not checked: {problem}.")
        print(f"Clustering will run on the CPU ({select('cpu').hardware}).")
        return 0
    backend = select("cuda" if device == "auto" else device)

    print(f"Comparing {backend.device} ({backend.hardware}) with NumPy; kernels compile on first use.")
    failed, every = 0, stages()
    for name, stage in every.items():
        print(f"  {name:34}", end="", flush=True)
        start = time.perf_counter()
        fault = fault_in(stage, backend.device)
        print(f"FAILED {fault}" if fault else f"ok  {time.perf_counter() - start:5.1f} s")
        failed += bool(fault)
    print(f"{failed} of {len(every)} stages FAILED." if failed else f"All {len(every)} stages agree.")
    return int(failed > 0)


def fault_in(stage: Stage, device: str) -> str | None:
    """How the device's result is wrong, or None if it is NumPy's."""
    expected = stage(device="cpu")
    try:
        found, again = stage(device=device), stage(device=device)
        if (found != again).sum():
            return "two runs differ, or give NaN"
        if expected.dtype.kind == "i":
            agreement = adjusted_rand_score(found, expected)
            return None if agreement >= LEAST_AGREEMENT else f"the labels agree at only ARI {agreement:.3f}"
        share = np.sqrt((abs(found - expected) ** 2).sum() / (expected**2).sum())
        return None if share <= TOLERANCE else f"the values differ by {share:.1%}"
    except Exception as error:  # a stage that cannot compile or launch is a finding, like a wrong answer
        return f"{type(error).__name__}: {error}"


def stages() -> dict[str, Stage]:
    """The later stages' graphs are made by NumPy, so that one failure does not cause the next."""
    cloud, scan, (vectors, _) = scene(SIZE)[0], yard(SIZE)[0], embeddings(SIZE, dimensions=32)
    few, copied = vectors[:500], np.r_[cloud, cloud[::9]]
    wide = scipy.sparse.random_array((300, 4000), density=0.02, format="csr", random_state=0)
    shape = scipy.sparse.csr_array(affinity_graph(cloud, device="cpu"))
    network = affinity_graph(embeddings(NETWORK_SIZE, dimensions=64)[0], n_neighbors=5, device="cpu")

    def distances(X: Any, **options: Any) -> Stage:
        return lambda device: nearest_neighbors(X, 12, device=device, **options)[0]

    def graph(X: Any, **options: Any) -> Stage:
        return lambda device: scipy.sparse.csr_array(affinity_graph(X, device=device, **options))

    def fit(X: Any, k: int | str, device: str, **options: Any) -> SpectralClustering:
        return SpectralClustering(k, random_state=0, device=device, **options).fit(X)

    topics = partial(fit, few, "auto", noise=True)
    return {
        "neighbours, few dimensions": distances(cloud),
        "neighbours, many dimensions": distances(few, metric="cosine"),
        "neighbours on tensor cores": distances(vectors),
        "approximate neighbours": distances(vectors, neighbor_search="approximate"),
        "neighbours of sparse rows": distances(wide),
        "neighbour graph, with copies": graph(copied),
        "radius graph, few dimensions": graph(cloud, affinity="radius", weights="gaussian"),
        "radius graph, many dimensions": graph(few, affinity="rbf"),
        "eigenvalues by multigrid": lambda device: eigenvectors(shape, SCENE_CLUSTERS, device=device)[0],
        "eigenvalues of a network": lambda device: eigenvectors(network, 6, device=device)[0],
        "k-means": lambda device: k_means(few, 6, device=device)[1],
        "cluster tree of a shape": lambda device: fit(cloud, "auto", device).labels_,
        "cluster tree of a network": lambda device: fit(network, "auto", device).labels_,
        "noise and probabilities": lambda device: topics(device).probabilities_,
        "new rows": lambda device: topics(device).predict(vectors[-500:]),
        "whole fit": lambda device: fit(copied, SCENE_CLUSTERS, device).labels_,
        "whole segmentation": lambda device: SpectralSegmentation(device=device).fit_predict(scan),
    }
