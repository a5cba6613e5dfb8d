"""Noise, probabilities and the table of clusters in parts, beside those on one device."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import gpuspectral
from gpuspectral.distributed import SpectralClustering


def test_results_match_those_of_one_device(client):
    centres = [[0, 0], [5, 0], [0, 40]]
    X = make_blobs([400, 400, 100], centers=centres, cluster_std=[1, 1, 3], random_state=0)[0]
    X = np.r_[X, X[:10], np.random.default_rng(0).uniform(-150, 150, (30, 2))]
    options = {"noise": True, "assign_labels": "tree", "device": "cpu", "random_state": 0}
    single = gpuspectral.SpectralClustering(3, **options).fit(X)
    model = SpectralClustering(3, **options).fit(da.from_array(X, ((400, 0, len(X) - 400), 2)))
    labels, sure, table = model.labels_.compute(), model.probabilities_.compute(), model.clusters_
    assert_array_equal(labels < 0, single.labels_ < 0)
    assert adjusted_rand_score(labels, single.labels_) > 0.99 and labels.min() < 0
    assert sure.dtype == np.float32 and model.probabilities_.chunks == model.labels_.chunks
    assert np.mean(abs(sure - single.probabilities_)) < 0.005
    assert_array_equal(table["size"], np.bincount(labels + 1)[1:])
    assert_array_equal(labels[table["exemplar"]], table["cluster"])
    theirs = single.clusters_[single.labels_[table["exemplar"]]]
    assert_allclose(X[table["exemplar"]], X[theirs["exemplar"]], atol=0.2)
    assert_allclose(table["conductance"], theirs["conductance"], rtol=0.2, atol=1e-4)
    plain = model.recut("auto", noise=False)
    assert model.levels_ is None and plain.n_clusters_ in plain.levels_
    assert plain.clusters_["size"].sum() == len(X)


@pytest.mark.cuda
def test_results_stay_on_the_gpu(client):
    import cupy

    X = np.r_[make_blobs(300, centers=[[0, 0], [5, 0]], random_state=0)[0], [[90, 0]]]
    on_gpu = da.from_array(X, (160, 2)).map_blocks(cupy.asarray, meta=cupy.empty((0, 0)))
    model = SpectralClustering(2, noise=True, assign_labels="tree").fit(on_gpu)
    blocks = client.gather(client.compute(model.probabilities_.to_delayed().tolist()))
    sure = np.concatenate([block.get() for block in blocks])
    assert sure[-1] == 0 and sure[model.clusters_["exemplar"]].min() > 0.99
