"""Scans segmented in several parts, beside one device."""

import dask.array as da
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import gpuspectral
from gpuspectral.distributed import SpectralSegmentation
from gpuspectral.scans.stitching import objects_of
from tests.scans import scenes

TOWN, HOUSES = scenes.town(width=112)  # the borders of four parts run through five of its nine objects


def spread_fit(points, parts, count="auto", given=None, **options):
    X = da.from_array(points, (-(-len(points) // parts), -1))
    return SpectralSegmentation(count, **{"device": "cpu"} | options).fit(X, **given or {})


def test_objects_and_their_table_are_whole_across_borders(client):
    model = spread_fit(TOWN, 4)
    labels, table = model.labels_.compute(), model.segments_
    assert labels.dtype == np.int32 and scenes.f1(HOUSES, labels) == 1
    assert np.mean(labels[HOUSES == 0] == 0) > 0.98 and list(np.flatnonzero(table["ground"])) == [0]
    assert list(table["points"]) == list(np.bincount(labels)) and (np.diff(table["points"][1:]) <= 0).all()
    for record in table:
        points = TOWN[labels == record["segment"]]
        expected = [*points.mean(axis=0), *points.min(axis=0), *points.max(axis=0)]
        np.testing.assert_allclose(record.tolist()[2:11], expected, rtol=0, atol=1e-4)


def test_parts_have_the_voxels_the_heights_and_the_outliers_of_one_device(client):
    points = np.r_[TOWN, TOWN[:9] + np.arange(1, 10)[:, None] * [0, 0, 90]]
    single, model = gpuspectral.SpectralSegmentation(device="cpu").fit(points), spread_fit(points, 4)
    labels, heights = model.labels_.compute(), model.heights_.compute()
    assert model.report_.voxel_size == single.report_.voxel_size and (labels[-9:] == -1).all()
    assert adjusted_rand_score(single.labels_, labels) > 0.99
    assert heights.dtype == np.float32 and np.quantile(abs(heights - single.heights_), 0.99) < 0.1


def test_trees_across_borders(client):
    points, trees = scenes.forest(side=3)
    single = gpuspectral.SpectralSegmentation(scene="trees", device="cpu").fit(points)
    labels = spread_fit(points, 2, scene="trees").labels_.compute()
    assert scenes.f1(trees, labels) >= scenes.f1(trees, single.labels_) - 0.06


def test_one_part_gives_the_very_labels_of_one_device(client):
    given = {"features": HOUSES % 2, "ground": HOUSES == 0}
    single = gpuspectral.SpectralSegmentation(5, device="cpu").fit(TOWN, **given)
    model = spread_fit(TOWN, 1, 5, given)
    assert adjusted_rand_score(single.labels_, model.labels_.compute()) == 1
    assert model.report_.voxel_size == single.report_.voxel_size


def test_a_count_of_superpoints_is_exact(client):
    sensors = da.from_array(TOWN + np.array([0, 0, 500]), 5000)
    model = spread_fit(TOWN, 3, 400, viewpoint=sensors)
    assert model.n_segments_ == len(np.unique(model.labels_.compute())) == 400
    assert model.report_.viewpoint == "one for each point"


@pytest.mark.cuda
def test_on_the_gpu(client):
    points, truth = scenes.town(spacing=1.0, width=74)
    model = spread_fit(points, 2, device="cuda")
    assert model.report_.device == "cuda"
    assert adjusted_rand_score(spread_fit(points, 2).labels_.compute(), model.labels_.compute()) > 0.99
    assert scenes.f1(truth, model.labels_.compute()) > 0.7


def test_segments_join_by_most_of_their_shared_rows_and_never_with_the_ground():
    """Parts 0 and 1 each have a ground and two things. Things 1 and 4 are one; 2 only grazes 4."""
    pairs = np.array([[1, 4, 50], [4, 1, 40], [2, 4, 2], [2, 3, 30], [5, 0, 9], [0, 3, 500]]).T
    ground, sizes = np.array([1, 0, 0, 1, 0, 0], bool), np.array([10, 60, 70, 10, 50, 20])
    assert list(objects_of(pairs, np.repeat([0, 1], 3), ground, sizes)) == [0, 1, 2, 0, 1, 3]
