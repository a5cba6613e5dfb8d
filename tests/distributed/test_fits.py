"""Fits across worker processes, beside the fit on one device."""

import os
import signal
from functools import cache

import dask.array as da
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import gpuspectral
from bench import distributed as benchmark
from gpuspectral.distributed import SpectralClustering, centres
from gpuspectral.distributed.solver import SpreadIteration
from gpuspectral.labels.membership import cuts_less
from tests import emulator

RNG = np.random.default_rng(0)
CENTRES = 4.5 * np.array([[0, 0], [1, 0], [0, 1], [1, 1], [2, 0.5]])
BLOBS = CENTRES[RNG.integers(5, size=6000)] + RNG.normal(size=(6000, 2))  # they overlap by a few per cent
CHUNKS = (2000, 1500, 0, 2000, 500)


def spread_fit(points, chunks, n_clusters, **options):
    X = da.from_array(points, (chunks, -1))
    return SpectralClustering(n_clusters, device="cpu", random_state=0, **options).fit(X)


def single_fit(points, n_clusters, **options):
    return gpuspectral.SpectralClustering(n_clusters, device="cpu", random_state=0, **options).fit(points)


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
    np.testing.assert_allclose(eigenvalues, single.eigenvalues_, rtol=0.02, atol=1e-8)


@pytest.mark.cuda
def test_touching_clusters_on_the_gpu_stay_there(client):
    import cupy

    X = da.from_array(BLOBS, (CHUNKS, -1)).map_blocks(cupy.asarray, meta=cupy.empty((0, 0)))
    model = SpectralClustering(5, random_state=0).fit(X)
    assert model.report_.device == "cuda"
    blocks = client.gather(client.compute(model.labels_.to_delayed().tolist()))
    assert all(isinstance(block, cupy.ndarray) for block in blocks)
    labels = np.concatenate([block.get() for block in blocks])
    assert adjusted_rand_score(single_fit(BLOBS, 5).labels_, labels) >= 0.98
    if emulator.installed():
        assert all(client.run(_kernel_launches).values())


def _kernel_launches():
    return emulator.counters.kernels.total()


def test_tiles_give_the_labels_of_shuffled_rows(client):
    order = np.argsort(BLOBS[:, 1])
    labels = spread_fit(BLOBS[order], 2000, 5).labels_.compute()
    np.testing.assert_array_equal(labels, undisturbed()[0][order])


def test_a_killed_worker_changes_no_label(client, cluster, monkeypatch):
    expected, advance, killed = undisturbed()[0], SpreadIteration.advance, []

    def advance_and_kill(state, *arguments):
        result = advance(state, *arguments)
        if not killed:
            holder = client.who_has([state.stacks[0]])[state.stacks[0].key][0]
            killed.extend(client.run(os.getpid, workers=[holder]).values())
            os.kill(killed[0], signal.SIGKILL)
        return result

    monkeypatch.setattr(SpreadIteration, "advance", advance_and_kill)
    np.testing.assert_array_equal(spread_fit(BLOBS, CHUNKS, 5).labels_.compute(), expected)
    assert killed and killed[0] not in client.run(os.getpid).values()


def test_specks_copies_and_more_pieces_than_clusters(client):
    rng = np.random.default_rng(0)
    centres = np.array([[0, 0], [2, 0], [20, 0], [22, 0]])
    truth = rng.integers(4, size=2000)
    points = centres[truth] + rng.uniform(size=(2000, 2))
    points = np.r_[points, [[-3, 0]] + 0.01 * rng.normal(size=(4, 2)), [[1e6, 0]], points[:300]]
    model = spread_fit(points + 5e6, 800, 2, min_cluster_size=20)
    assert adjusted_rand_score(np.r_[truth // 2, [0] * 4, 1, truth[:300] // 2], model.labels_.compute()) == 1
    assert model.report_.repairs == single_fit(points + 5e6, 2, min_cluster_size=20).report_.repairs
    assert len(model.report_.repairs) == 3


def test_scan_lines_are_joined_across_parts(client):
    along, across = np.meshgrid(np.linspace(0, 1, 60), 0.25 * np.arange(60))
    sheet = np.c_[along.ravel(), across.ravel()]
    points = np.r_[sheet[:2400], sheet[2400:] + np.array([0, 1.0])]
    points += np.random.default_rng(0).normal(0, 1e-4, points.shape)
    model, single = spread_fit(points, 1200, 3), single_fit(points, 3)
    assert "widened" in model.report_.repairs[0]
    assert adjusted_rand_score(single.labels_, model.labels_.compute()) > 0.9


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_small_cluster_does_not_take_a_large_ones_outskirts(client, monkeypatch, device):
    truth, judged = np.repeat([0, 1], [2500, 100]), []
    points = 7 * np.eye(2)[truth] * [0, 1] + np.random.default_rng(2).normal(size=(len(truth), 2))
    monkeypatch.setattr(centres, "cuts_less", lambda *cuts: judged.append(cuts) or cuts_less(*cuts))
    X = da.from_array(points, (700, -1))
    labels = SpectralClustering(2, device=device, random_state=0).fit_predict(X).compute()
    assert adjusted_rand_score(truth, labels) >= 0.98
    ((new, old),) = judged
    kept, graph = new if cuts_less(new, old) else old, single_fit(points, 2).affinity_matrix_
    expected = gpuspectral.cut_scores(graph, labels, device="cpu").normalized_cut
    assert (kept[0] / kept[1]).sum() == pytest.approx(expected, rel=0.1)


def test_a_long_path_has_its_eigenvalues_after_many_levels_in_parts(client, monkeypatch):
    monkeypatch.setattr("gpuspectral.distributed.solver.COARSE_SHARE", 0)
    n = 20_000
    model = spread_fit(np.c_[np.arange(n), np.zeros(n)], n // 2, 4, n_neighbors=2, weights="connectivity")
    np.testing.assert_allclose(model.eigenvalues_, 1 - np.cos(np.pi * np.arange(4) / n), rtol=0.01)


def test_the_number_of_clusters_is_chosen_on_a_small_input(client):
    model, single = spread_fit(BLOBS[:600], 300, "auto"), single_fit(BLOBS[:600], "auto")
    assert model.n_clusters_ == single.n_clusters_ == 5
    assert adjusted_rand_score(single.labels_, model.labels_.compute()) >= 0.98


def test_the_benchmark_scores_a_fit(client, tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark, "CHUNK", 8000)
    benchmark.save_scene(tmp_path, 16_000)
    result = benchmark.fit_on(client, tmp_path, "cpu")
    assert result["points"] == 16_000 and result["right"] > 0.99
