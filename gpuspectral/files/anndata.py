"""Which matrix of an AnnData is clustered, whether it is in memory or in an ``.h5ad`` file."""

from typing import Any

REDUCED = "X_pca"  # what Scanpy's own neighbour search takes, where there is one


def is_anndata(data: Any) -> bool:
    return all(hasattr(data, name) for name in ("obsm", "obs", "X"))


def matrix_of(adata: Any) -> Any:
    """The principal components if there are any, and else X, which is loaded if it is backed by a file."""
    if (matrix := adata.obsm.get(REDUCED)) is None and (matrix := adata.X) is None:
        raise ValueError(f"the AnnData has neither X nor obsm[{REDUCED!r}]: pass the matrix itself")
    return matrix[:] if getattr(adata, "isbacked", False) else matrix
