"""Fits in several parts across worker processes, beside the fit on one device."""

import gc
import os
import pickle
import signal
from functools import cache

import dask
import dask.array as da
import numpy as np
import pytest
from scipy.cluster.hierarchy import is_valid_linkage
from sklearn.metrics import adjusted_rand_score

import gpuspectral
from gpuspectral.distributed import SpectralClustering
from gpuspectral.operators.parts.blocks import BlocksInParts
from tests import emulator

RNG = np.random.default_rng(0)
CENTRES = 4.5 * np.array([[0, 0], [1, 0], [0, 1], [1, 1], [2, 0.5]])
BLOBS = CENTRES[RNG.integers(5, size=6000)] + RNG.normal(size=(6000, 2))  # they overlap by a few per cent
CHUNKS = (2000, 1500, 0, 2000, 500)


def spread_fit(points, chunks, n_clusters, **options):
    X = da.from_array(points, (chunks, -1))
    return SpectralClustering(n_clusters, **{"device": "cpu", "random_state": 0} | options).fit(X)


def single_fit(points, n_clusters, **options):
    return gpuspectral.SpectralClustering(n_clusters, device="cpu", random_state=0, **options).fit(points)


def agreement(model, single):
    return adjusted_rand_score(single.labels_, model.labels_.compute())


@cache
def undisturbed():
    """Plain results, which outlive the client that the first test had."""
    model = spread_fit(BLOBS, CHUNKS, 5)
    return model.labels_.compute(), model.labels_.chunks, model.eigenvalues_, model.report_


def test_touching_clusters_are_those_of_one_device(client):
    (labels, chunks, eigenvalues, report), single = undisturbed(), single_fit(BLOBS, 5)
    assert (chunks, labels.dtype, set(labels)) == ((CHUNKS,), np.int32, set(range(5)))
    assert report.converged and report.graph_passes > 0
    assert adjusted_rand_score(single.labels_, labels) >= 0.98
    np.testing.assert_allclose(eigenvalues, single.eigenvalues_, rtol=0.03, atol=1e-8)


@pytest.mark.cuda
def test_a_fit_on_the_gpu_stays_there(client):
    import cupy

    rng = np.random.default_rng(1)
    points = np.r_[BLOBS[:1500], [[-30, 0]] + 0.01 * rng.normal(size=(16, 2)), BLOBS[:20]]
    options = {"min_cluster_size": 30, "assign_labels": "kmeans"}
    X = da.from_array(points, (800, -1)).map_blocks(cupy.asarray, meta=cupy.empty((0, 0)))
    model = SpectralClustering(5, random_state=0, **options).fit(X)
    assert model.report_.device == "cuda" and "outlier" in model.report_.repairs[-1]
    blocks = client.gather(client.compute(model.labels_.to_delayed().tolist()))
    assert all(isinstance(block, cupy.ndarray) for block in blocks)
    labels = np.concatenate([block.get() for block in blocks])
    assert adjusted_rand_score(single_fit(points, 5, **options).labels_, labels) >= 0.97
    by_tree = client.gather(
        client.compute(model.recut(5, assign_labels="tree").labels_.to_delayed().tolist())
    )
    assert adjusted_rand_score(np.concatenate([block.get() for block in by_tree]), labels) >= 0.85
    if emulator.installed():
        assert any(client.run(_kernel_launches).values())


def _kernel_launches():
    return emulator.counters.kernels.total()


@pytest.mark.parametrize("derive", [lambda labels: labels.to_delayed().tolist(), dask.optimize])
def test_what_is_made_of_the_labels_outlives_them_and_their_model(client, derive):
    derived = derive(spread_fit(BLOBS[:600], 300, 2).labels_)
    gc.collect()
    client.submit(int, pure=False).result()  # by now the scheduler has heard of every future that was dropped
    assert len(np.concatenate(dask.compute(*derived))) == 600


def test_tiles_give_the_labels_of_shuffled_rows(client):
    order = np.argsort(BLOBS[:, 1])
    labels = spread_fit(BLOBS[order], 2000, 5).labels_.compute()
    np.testing.assert_array_equal(labels, undisturbed()[0][order])


def test_a_killed_worker_changes_no_label(client, monkeypatch):
    expected, expand, killed = undisturbed()[0], BlocksInParts.expand, []

    def expand_and_kill(blocks):
        gram = expand(blocks)
        if not killed:
            holder = client.who_has([blocks.stacks[0]])[blocks.stacks[0].key][0]
            killed.extend(client.run(os.getpid, workers=[holder]).values())
            os.kill(killed[0], signal.SIGKILL)
        return gram

    monkeypatch.setattr(BlocksInParts, "expand", expand_and_kill)
    np.testing.assert_array_equal(spread_fit(BLOBS, CHUNKS, 5).labels_.compute(), expected)
    assert killed and killed[0] not in client.run(os.getpid).values()


def test_copies_strays_and_more_components_than_clusters(client):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=2000)
    points = np.array([[0, 0], [2, 0], [20, 0], [22, 0]])[truth] + rng.uniform(size=(2000, 2))
    points = np.r_[points, [[-3, 0]] + 0.01 * rng.normal(size=(4, 2)), [[1e6, 0]], points[:300]] + 5e6
    model = spread_fit(points, 800, 2, min_cluster_size=20)
    assert adjusted_rand_score(np.r_[truth // 2, [0] * 4, 1, truth[:300] // 2], model.labels_.compute()) == 1
    (copies, strays, components), single = model.report_.repairs, single_fit(points, 2, min_cluster_size=20)
    assert [copies, components] == single.report_.repairs[::2] and "outliers" in strays


def test_strays_take_no_eigenvector_and_join_the_nearest_cluster_in_another_part(client, monkeypatch):
    """They fill a part of their own, which drops out of the eigenproblem."""
    monkeypatch.setattr("gpuspectral.operators.interface.MOST_OUTLIERS", 0.5)
    centres = np.repeat([[0, 0, 0], [4.5, 0, 0], [40, 0, 0]], [500, 500, 200], axis=0)
    points = np.random.default_rng(0).normal(centres)
    options = {"min_cluster_size": 210, "assign_labels": "kmeans"}
    model, single = spread_fit(points, 200, 2, **options), single_fit(points, 2, **options)
    assert "outliers" in model.report_.repairs[0] and model.eigenvalues_[1] > 1e-4
    assert np.ptp(model.labels_.compute()[1000:]) == 0
    assert agreement(model, single) >= 0.98


def test_near_copies_are_merged_and_curves_get_more_neighbours_as_on_one_device(client):
    turn, truth = np.random.default_rng(0).uniform(0, 2 * np.pi, 1200), np.arange(1200) % 2
    points = (np.c_[np.cos(turn), np.sin(turn)] * (1 + truth)[:, None]).repeat(3, axis=0)
    points += np.random.default_rng(1).normal(0, 1e-9, points.shape)
    model, single = spread_fit(points, 1000, "auto"), single_fit(points, "auto")
    assert "near-copies" in model.report_.repairs[0] and model.n_clusters_ == single.n_clusters_ == 2
    assert adjusted_rand_score(truth.repeat(3), model.labels_.compute()) == 1


def test_min_cluster_size_is_kept(client):
    labels = spread_fit(BLOBS, CHUNKS, 25, min_cluster_size=len(BLOBS) // 28).labels_.compute()
    assert np.bincount(labels, minlength=25).min() >= len(BLOBS) // 28


def test_a_rounded_column_is_spread_as_on_one_device(client):
    points = np.c_[BLOBS[:, 0], (2 * BLOBS[:, 1]).round() / 2]
    model, single = spread_fit(points, 3000, 5), single_fit(points, 5)
    assert "column 1 was rounded" in model.report_.repairs[0] and agreement(model, single) >= 0.95


def test_a_long_path_has_its_eigenvalues_after_several_levels_in_parts(client):
    n, options = 6000, {"n_neighbors": 2, "weights": "connectivity", "assign_labels": "tree"}
    model = spread_fit(np.c_[np.arange(n), np.zeros(n)], n // 4, 4, **options)
    assert "eigenvectors" not in model.report_.seconds
    np.testing.assert_allclose(model.eigenvalues_, 1 - np.cos(np.pi * np.arange(4) / n), rtol=0.01)


def test_features_balanced_by_size(client):
    rng = np.random.default_rng(1)
    points = 2 * rng.normal(size=(4, 6))[rng.integers(4, size=2400)] + rng.normal(size=(2400, 6))
    model = spread_fit(points, 800, 4, laplacian="unnormalized")
    single = single_fit(points, 4, laplacian="unnormalized")
    assert agreement(model, single) >= 0.97
    np.testing.assert_allclose(model.eigenvalues_, single.eigenvalues_, rtol=0.05, atol=1e-8)


def test_a_stray_takes_no_cluster_where_the_leaves_are_few_for_the_count(client):
    rng = np.random.default_rng(1)
    truth = rng.integers(144, size=7000)
    points = np.r_[rng.normal(7.0 * np.c_[truth // 12, truth % 12]), [[-9, -9]]]
    labels = spread_fit(points, 900, 144).labels_.compute()
    assert np.bincount(labels).min() > 20


def test_many_clusters_unasked_and_every_other_level(client):
    rng = np.random.default_rng(1)
    truth = rng.integers(64, size=9000)
    points = 6.0 * np.c_[truth // 8, truth % 8] + rng.normal(size=(9000, 2))
    model, single = spread_fit(points, 3000, "auto"), single_fit(points, "auto")
    assert model.n_clusters_ == single.n_clusters_ == 64 == model.eigengaps_.argmax() + 1
    assert agreement(model, single) >= 0.98

    tree, leaves = model.tree_, model.leaves_.compute()
    assert is_valid_linkage(tree.to_linkage()) and leaves.max() + 1 == len(tree.rank) < 3100
    assert adjusted_rand_score(truth, tree.labels(64)[leaves]) >= 0.95

    finer = model.recut(100)
    assert (len(np.unique(finer.labels_.compute())), model.n_clusters_) == (100, 64)
    assert model.recut("auto", max_clusters=40, assign_labels="tree").n_clusters_ <= 40
    with pytest.raises(ValueError, match="too few for 5,000 clusters"):
        model.recut(5000)
    assert pickle.loads(pickle.dumps(finer)).n_clusters_ == 100


@pytest.mark.parametrize("size", [20, 200])
def test_one_part_gives_the_very_labels_of_one_device(client, size):
    rng = np.random.default_rng(1)
    points = np.repeat([[0, 0], [12, 0], [0, 12]], size, axis=0) + rng.normal(size=(3 * size, 2))
    model, single = spread_fit(points, -1, "auto"), single_fit(points, "auto")
    assert model.n_clusters_ == 3 and agreement(model, single) == 1


def test_local_workers_reuse_the_memory_of_freed_arrays(client):
    assert set(client.run(os.getenv, "MALLOC_MMAP_THRESHOLD_").values()) == {str(2**25)}
