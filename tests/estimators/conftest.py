import numpy as np
import pytest
from sklearn.datasets import make_blobs


@pytest.fixture(scope="session")
def blobs():
    """Three blobs that touch, so that the graph is connected and the eigenvectors decide."""
    points, truth = make_blobs(180, centers=[[0, 0], [4.6, 0], [2.3, 4]], cluster_std=0.8, random_state=1)
    points.flags.writeable = False
    return points, truth


@pytest.fixture(scope="session")
def communities():
    """A connected weighted graph of three communities, dense, with a zero diagonal."""
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(3), [30, 40, 50])
    edges = rng.random((120, 120)) < np.where(truth[:, None] == truth, 0.4, 0.02)
    upper = np.triu(edges * rng.uniform(0.5, 3, edges.shape), 1)
    return upper + upper.T, truth
