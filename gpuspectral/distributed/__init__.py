"""More points than one device holds, on dask.distributed. The decisions are still those of pipeline.py."""

from ..extras import needs_extra

with needs_extra("dask", "clustering on Dask"):
    from .clustering import SpectralClustering
    from .local import local_cluster
    from .segmentation import SpectralSegmentation

__all__ = ["SpectralClustering", "SpectralSegmentation", "local_cluster"]
