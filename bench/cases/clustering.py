"""Whole fits: of generated data, of a user's file, and of a folder of labelled sets."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize

from gpuspectral import datasets, files

from .. import inputs, planted, scores, tools
from ..case import Case

OWN_FILES, ACCURACY, MANY = "Your files", "Accuracy", "Many clusters, or no count given"
TOPICS, COMMUNITIES = 100, 50
CUML_CLUSTERS = 200  # it needs an eigenvector for each


def fit(make: Callable[[], tuple[Any, Any]], k: int, wide: bool = False, **graph: Any) -> Case:
    return Case(
        "Few clusters", make, [tools.ours(k, **graph), *tools.spectral_peers(k, wide, **graph)], scores.labels
    )


def many(n: int, k: int, given: bool) -> Case:
    if given:
        compared = [tools.ours(k), tools.k_means(k), *tools.spectral_peers(k)[-1:] * (k <= CUML_CLUSTERS)]
    else:
        on_cpu = [tools.HDBSCAN] * (n <= tools.HDBSCAN_POINTS)
        compared = [tools.ours("auto"), *tools.LEIDENS, *on_cpu, tools.CUML_HDBSCAN]
    return Case(MANY, partial(inputs.blobs, n, k), compared, scores.labels)


def topics(n: int, dimensions: int) -> Case:
    """cuML's spectral clustering cannot choose the count, so it is told."""
    peers = [tools.EVOC, *tools.LEIDENS, tools.CUML_HDBSCAN, tools.spectral_peers(TOPICS)[-1]]
    ours = tools.ours("auto", metric="cosine")
    return Case(MANY, partial(inputs.topics, n, dimensions, TOPICS), [ours, *peers], scores.labels)


def network(make: Callable[[], tuple[Any, Any]]) -> Case:
    return Case(MANY, make, [tools.ours("auto", affinity="precomputed"), *tools.LEIDENS], scores.labels)


def own_file(path: Path, k: int) -> Case:
    """What `gpuspectral cluster` would cluster, in memory, so that no tool pays for the disk."""

    def make() -> tuple[Any, None]:
        data = files.select(files.read(path)).X
        return data if scipy.sparse.issparse(data) else np.array(data, np.result_type(data, np.float32)), None

    data = make()[0]
    is_graph = scipy.sparse.issparse(data) and data.shape[0] == data.shape[1]
    case = fit(make, k, wide=data.shape[1] > 3, affinity="precomputed" if is_graph else "nearest_neighbors")
    return replace(case, topic=OWN_FILES, score=scores.cut)


def labelled_sets(folder: Path, metric: str) -> Iterator[tuple[str, Case]]:
    """Two cases for each file: with the number of clusters given, and without."""
    if not (paths := sorted(folder.glob("*.npz"))):
        raise ValueError(f"{folder} has no .npz file")
    for path in paths:
        data, truth = (make := partial(_labelled, path, metric))()
        k, is_graph = len(np.unique(truth[truth >= 0])), scipy.sparse.issparse(data)
        graph = {"affinity": "precomputed"} if is_graph else {}
        ours = partial(tools.ours, **graph or {"metric": metric})
        spectral = replace(tools.spectral_peers(k, **graph)[0], needs="sklearn", settings=[{}])
        for count, compared in (
            ("count given", [ours(k), spectral] + [tools.k_means(k)] * (not is_graph)),
            ("auto", [ours("auto"), *tools.LEIDENS] + [tools.EVOC, tools.HDBSCAN] * (not is_graph)),
        ):
            case = Case(f"{ACCURACY}: {folder.name}, {count}", make, compared, scores.labels, repeat=is_graph)
            yield f"{folder.name}/{path.stem}, {count}", case


def _labelled(path: Path, metric: str) -> tuple[Any, np.ndarray]:
    with np.load(path) as file:
        if "y" not in file or not ("X" in file or "edges" in file):
            raise ValueError(f"{path} must hold the array y, and X or edges; it has {', '.join(file)}")
        truth = file["y"].astype(int)
        if "edges" in file:
            return planted.undirected(*file["edges"].T, len(truth)), truth
        points = file["X"].astype(np.promote_types(file["X"].dtype, np.float32))
    if points.ndim != 2 or truth.shape != (len(points),):
        raise ValueError(f"{path}: y must have a label for each row of X, got {truth.shape}, {points.shape}")
    return normalize(points) if metric == "cosine" else points, truth


FAMILIES = {
    "scene": lambda n: fit(partial(inputs.scene, n), inputs.SCENE_CLUSTERS),
    "chain": lambda n: fit(partial(datasets.scene, n), datasets.SCENE_CLUSTERS),
    "discs": lambda n: fit(partial(inputs.discs, n, 4), 4),
    "blobs": lambda n: fit(partial(inputs.blobs, n, 8), 8),
    "embeddingsN": lambda n, d: fit(partial(inputs.embeddings, n, d, 10), 10, wide=True),
    "isotropicN": lambda n, d: fit(partial(inputs.embeddings, n, d, 10, intrinsic=d), 10, wide=True),
    "onehot": lambda n: fit(partial(inputs.one_hot, n), 6, wide=True),
    "fashion": lambda n: fit(partial(inputs.fashion_mnist, n), 10, wide=True),
    "powerlaw": lambda n: fit(partial(inputs.power_law, n, 4), 4, wide=True, affinity="precomputed"),
    # Every tool is told the bandwidth, which is the distance to the 7th neighbour, or a radius that holds 30.
    "gaussian": lambda n: fit(partial(inputs.discs, n, 4), 4, affinity="rbf", gamma=n / 4 / 7),
    "radius": lambda n: fit(partial(inputs.discs, n, 4), 4, affinity="radius", radius=math.sqrt(30 * 4 / n)),
    "clustersN": partial(many, given=True),
    "autoN": partial(many, given=False),
    "topicsN": topics,
    "network": lambda n: network(partial(inputs.power_law, n, COMMUNITIES, degree=16, mixing=0.3)),
    "mesh": lambda n: fit(partial(inputs.mesh, n, hub=False), 4, affinity="precomputed"),
    "hub": lambda n: fit(partial(inputs.mesh, n, hub=True), 4, affinity="precomputed"),
    "automesh": lambda n: network(partial(inputs.mesh, n, hub=False)),
    "autohub": lambda n: network(partial(inputs.mesh, n, hub=True)),
}
