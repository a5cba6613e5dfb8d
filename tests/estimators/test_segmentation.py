"""SpectralSegmentation's interface: its results, its refusals, its saved form, and both devices."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.cluster.hierarchy import is_valid_linkage
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

from gpuspectral import SpectralSegmentation, datasets
from tests.cuda.compare.surfaces import compare_segmentations
from tests.scans import scenes

POINTS, TRUTH = datasets.yard(5000, 2)
POINTS += [500_000, 4_000_000, 200]
LINE = np.linspace(0, 1, 500)[:, None]


def test_the_results_describe_the_labels(device):
    given = POINTS.copy()
    model = SpectralSegmentation(device=device).fit(given)
    given[:] = 0
    labels, table = model.labels_, model.segments_
    assert labels.dtype == np.int32 and scenes.f1(TRUTH, labels) == 1
    for record in table:
        own = POINTS[labels == record["segment"]]
        expected = [len(own), *own.mean(axis=0), *own.min(axis=0), *own.max(axis=0), record["segment"] == 0]
        np.testing.assert_allclose(record.tolist()[1:12], expected, atol=1e-6, rtol=0)
    # The small crate stands on the large one, and that on the ground.
    np.testing.assert_array_equal(model.adjacency_.toarray() > 0, [[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    assert adjusted_rand_score(model.tree_.labels(3), labels) == 1 and is_valid_linkage(
        model.tree_.to_linkage()
    )
    assert f"{model.report_.voxel_size:.3g}" in repr(model.report_) and "viewpoint" in repr(model.report_)


def test_predict(device):
    model = SpectralSegmentation(device=device).fit(POINTS[::2])
    np.testing.assert_array_equal(model.predict(POINTS[::2]), model.labels_)
    assert scenes.f1(TRUTH[1::2], model.predict(POINTS[1::2])) == 1
    with pytest.raises(ValueError, match="NaN or infinity in 1 of"):
        model.predict([[np.nan, 0, 0]])


@pytest.mark.parametrize("count", ["auto", 200])
def test_a_loaded_model_does_all_that_the_saved_one_did(device, count):
    model = SpectralSegmentation(count, device=device).fit(POINTS, features=TRUTH)
    saved = pickle.dumps(model)
    assert b"gpuspectral.scans" not in saved and b"cupy" not in saved
    loaded = pickle.loads(pickle.dumps(pickle.loads(saved)))
    assert repr(loaded.report_) == repr(model.report_)
    for read in (
        lambda each: each.labels_,
        lambda each: each.segments_,
        lambda each: each.tree_.rank,
        lambda each: each.predict(POINTS + 0.02),
        lambda each: each.recut(5).labels_,
    ):
        np.testing.assert_array_equal(read(loaded), read(model))


def test_a_model_of_format_2_opens():
    model = pickle.loads(Path(__file__).with_name("segmentation_format2.pkl").read_bytes())
    points, truth = datasets.yard(600, 0)
    assert scenes.f1(truth, model.predict(points)) == 1 and model.recut(40).n_segments_ == 40


def test_it_is_an_estimator():
    model = clone(SpectralSegmentation(viewpoint=[500_002, 4_000_002, 260], voxel_size=0.1, device="cpu"))
    with pytest.raises(NotFittedError):
        model.recut(3)
    assert len(model.fit_predict(POINTS, features=TRUTH)) == len(POINTS)
    assert (model.report_.voxel_size, model.report_.viewpoint) == (0.1, (500_002, 4_000_002, 260))
    with pytest.raises(ValueError, match="NaN"):
        model.fit(POINTS * np.nan)
    assert not hasattr(model, "labels_")


@pytest.mark.parametrize(
    "points",
    [
        POINTS[:1],
        POINTS[:2],
        POINTS[:9],
        np.ones((300, 3)),
        LINE * [1, 2, -1],
        LINE * [0, 0, 1],
        np.mgrid[:30, :30, :1].reshape(3, -1).T,
    ],
    ids=["one", "two", "nine", "copies", "line", "pole", "plane"],
)
@pytest.mark.parametrize("scene", ["objects", "trees"])
def test_what_has_no_parts_is_one_segment(device, scene, points):
    model = SpectralSegmentation(scene=scene, device=device).fit(points)
    assert model.n_segments_ == 1 and not model.labels_.any()
    assert model.segments_["points"].tolist() == [len(points)] and model.adjacency_.nnz == 0
    assert not model.tree_.labels(1).any()


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({}, {"X": POINTS[:, :2]}, "three columns.*SpectralClustering"),
        ({}, {"X": np.c_[POINTS, POINTS]}, "three columns.*features="),
        ({}, {"X": np.r_[POINTS, [[0, np.inf, 0]]]}, r"NaN or infinity in 1 of its 5001 rows \(5000\)"),
        ({}, {"X": np.r_[POINTS, POINTS + 1e8]}, "distant parts separately"),
        ({}, {"normals": POINTS[:, :2]}, r"normals must have the shape \(5000, 3\)"),
        ({}, {"normals": POINTS[1:]}, r"normals must have the shape \(5000, 3\)"),
        ({}, {"features": TRUTH[1:]}, "features must hold one number for each"),
        ({}, {"features": POINTS * np.nan}, "features has NaN"),
        ({}, {"ground": TRUTH}, "ground must be True or False"),
        ({"viewpoint": [0, np.nan, 0]}, {}, "three finite numbers"),
        ({"viewpoint": "above"}, {}, "three finite numbers"),
        ({"viewpoint": [0, 0]}, {}, "three finite numbers"),
        ({"viewpoint": POINTS[:7]}, {}, r"viewpoint must have the shape \(5000, 3\)"),
        ({"viewpoint": POINTS * np.inf}, {}, "viewpoint has NaN"),
        ({"voxel_size": 0}, {}, "voxel_size must be"),
        ({"voxel_size": 1e-9}, {}, "larger voxel_size"),
        ({"scene": "forest"}, {}, "scene must be one of"),
        ({"n_segments": 0}, {}, "n_segments must be"),
        ({"detail": -1}, {}, "detail must be"),
    ],
)
def test_refusals(parameters, arguments, message):
    with pytest.raises(ValueError, match=message):
        SpectralSegmentation(device="cpu", **parameters).fit(**{"X": POINTS} | arguments)


def test_normals_in_the_place_of_y_are_not_ignored():
    with pytest.raises(TypeError, match="normals="):
        SpectralSegmentation(device="cpu").fit(POINTS, POINTS)


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("make", "parameters"),
    [
        (lambda: scenes.tabletop(pixels=160), {}),
        (scenes.bush, {}),
        (lambda: scenes.forest(side=2), {"scene": "trees"}),
    ],
)
def test_the_devices_agree(make, parameters):
    compare_segmentations("cuda", make()[0], **parameters)


@pytest.mark.cuda
def test_a_frame_on_the_gpu_stays_there_and_takes_few_launches(counters):
    import cupy

    points = cupy.asarray(scenes.street(beams=32, columns=900)[0])
    features, normals = points[:, 2], cupy.ones_like(points)
    counters.reset()
    model = SpectralSegmentation().fit(points, features=features, normals=normals)
    assert isinstance(model.labels_, cupy.ndarray) and model.report_.viewpoint == (0, 0, 0)
    assert counters.largest_transfer <= 2048 * 16 * 4  # the neighbours in the survey's sample
    assert counters.launches < 680 and counters.syncs < 50
