"""Spectral clustering of large point clouds and embeddings on NVIDIA GPUs."""

import importlib
from typing import Any

__version__ = "0.3.0"

# Imported on first use, so that the command line's help does not wait for scikit-learn.
_HOMES = {
    "SpectralClustering": ".estimators.clustering",
    "SpectralSegmentation": ".estimators.segmentation",
    "SpectralEmbedding": ".estimators.embedding",
    "spectral_clustering": ".estimators.functions",
    "spectral_embedding": ".estimators.functions",
    "nearest_neighbors": ".estimators.stages",
    "affinity_graph": ".estimators.stages",
    "laplacian_matrix": ".estimators.stages",
    "eigenvectors": ".estimators.stages",
    "k_means": ".estimators.stages",
    "SpectralCoclustering": ".estimators.coclustering",
    "cut_scores": ".estimators.cuts",
    "two_way_cut": ".estimators.cuts",
    "spectral_ordering": ".estimators.cuts",
    "pagerank": ".estimators.ranking",
    "hits": ".estimators.ranking",
    "DeviceError": ".backends",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("plot", "files", "datasets", "distributed"):
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
