"""The models whose saved files are committed. `python -m tests.model.cases FOLDER` writes them.

A folder is written once, by the version that introduces its format, and is never written again.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from gpuspectral import SpectralClustering, SpectralCoclustering, SpectralEmbedding

ATTRIBUTES = ("labels_", "embedding_", "eigenvalues_", "eigengaps_", "row_labels_", "singular_values_")


def cases():
    """For each name: the model, its input, its weights, and new rows."""
    random = np.random.default_rng(0)
    X = np.repeat([[0, 0], [4.5, 0], [2, 4]], 24, axis=0) + random.normal(size=(72, 2))
    new, weights = X[::6] + 0.1, np.arange(72) % 4
    strays = np.r_[X, X[:5], [[40, 40], [40.1, 40]]]
    near = np.exp(-(cdist(X, X) ** 2)) * (cdist(X, X) < 2.5)
    listed = sparse.csr_array(cdist(X, X) * (cdist(X, X).argsort().argsort() < 9))
    network = {"affinity": "precomputed"}
    return {
        "auto": (SpectralClustering("auto"), X, None, new),
        "strays": (SpectralClustering(3, min_cluster_size=5), strays, None, strays[-8:]),
        "noise": (SpectralClustering(3, noise=True), strays, np.arange(79) % 9 > 0, strays[-8:] + 0.1),
        "weights": (SpectralClustering(3, assign_labels="cluster_qr"), X, weights, new),
        "regularised": (SpectralClustering(3, regularization="auto", **network), near, weights + 1, near[:9]),
        "network": (SpectralClustering(3, assign_labels="bisect", **network), near, weights, near[:9]),
        "distances": (
            SpectralClustering(2, metric="precomputed"),
            cdist(X[:40], X[:40]),
            None,
            cdist(new, X[:40]),
        ),
        "listed": (SpectralClustering(3, metric="precomputed"), listed, None, listed[:9]),
        "kernel": (SpectralClustering(2, affinity="laplacian"), X[:30], None, new),
        "embedding": (SpectralEmbedding(2, scaling="diffusion"), X, None, new),
        "coclustering": (SpectralCoclustering(2), near[:20, :40] + 0.1, None, None),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name, (model, data, weights, new) in cases().items():
        model.set_params(random_state=0).fit(data, **{} if weights is None else {"sample_weight": weights})
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(model))
        answers = {
            each: getattr(model, each) for each in ATTRIBUTES if getattr(model, each, None) is not None
        }
        if new is not None:
            answers["new"] = new.toarray() if sparse.issparse(new) else new
            answers["affinity_matrix_"] = model.affinity_matrix_.toarray()
            answers |= {
                each: getattr(model, each)(new) for each in ("predict", "transform") if hasattr(model, each)
            }
        np.savez_compressed(folder / f"{name}.npz", **answers)
