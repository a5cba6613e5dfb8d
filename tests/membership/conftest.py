import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from gpuspectral import SpectralClustering

RNG = np.random.default_rng(0)
TRUTH = np.repeat(np.arange(4), [70, 50, 40, 30])
POINTS = 4.2 * np.array([[0, 0], [1, 0], [0, 1], [1, 1]])[TRUTH] + RNG.normal(size=(len(TRUTH), 2))
DISTANCES = cdist(POINTS, POINTS)
ROUTES = {
    "eigenvectors": (POINTS, {"assign_labels": "kmeans"}, None),
    "tree": (POINTS, {"assign_labels": "tree"}, None),
    "copies and weights": (np.r_[POINTS, POINTS[:9]], {}, np.arange(len(POINTS) + 9) % 5),
    "noise": (np.r_[POINTS, [[40, 3], [-30, 9]]], {"noise": True}, np.arange(len(POINTS) + 2) % 7 > 0),
    "graph": (sparse.csr_array(np.exp(-DISTANCES) * (DISTANCES < 2) * (DISTANCES > 0)), {}, None),
    "distances": (DISTANCES, {"metric": "precomputed"}, None),
    "kernel": (POINTS, {"affinity": "laplacian"}, None),
}


@pytest.fixture(params=ROUTES)
def fitted(request, device):
    """Four blobs that touch, as each kind of input, and a model of them."""
    X, parameters, weights = ROUTES[request.param]
    return X, SpectralClustering(4, device=device, random_state=0, **parameters).fit(X, sample_weight=weights)


@pytest.fixture
def fit(device):
    return lambda X, k, **parameters: SpectralClustering(k, device=device, random_state=0, **parameters).fit(
        X
    )
