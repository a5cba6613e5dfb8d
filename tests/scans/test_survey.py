"""The scale comes from the scene, and a few points more or less change nothing."""

import numpy as np
import pytest

from gpuspectral import SpectralSegmentation, datasets
from gpuspectral.backends import select
from gpuspectral.scans.sample import sample_of
from gpuspectral.scans.survey import Choices, survey_of
from tests.scans import scenes, sites

CPU = select("cpu")
MAP = np.array([5e5, 5.4e6, 100])


def survey(points):
    return survey_of(CPU, sample_of(CPU, points), Choices(), None)


def fit(points, **parameters):
    return SpectralSegmentation(device="cpu", **parameters).fit(points)


def test_sixteen_times_the_points_leave_the_voxel_as_it_is():
    sparse, dense = (survey(scenes.room(spacing=spacing)[0]).voxel for spacing in (0.028, 0.007))
    assert 0.8 < dense / sparse < 1.25


def test_a_hundredth_fewer_points_leave_the_grid_and_the_objects():
    points = scenes.town(width=112)[0]
    kept = np.random.default_rng(0).random(len(points)) > 0.01
    whole, thinned = fit(points), fit(points[kept])
    assert whole.report_.voxel_size == thinned.report_.voxel_size
    assert scenes.f1(whole.labels_[kept], thinned.labels_) == 1


def test_map_coordinates_in_float32_are_segmented_at_their_resolution():
    points, truth = scenes.town(spacing=0.25, width=74)
    model = fit((points + np.array([0, 5e6, 0])).astype(np.float32).astype(float))
    assert model.report_.voxel_size == 1 and scenes.f1(truth, model.labels_) == 1


def test_map_coordinates_in_float32_are_refused_where_their_steps_hide_the_objects():
    with pytest.raises(ValueError, match=r"rounded to float32.*steps of 0.5,"):
        fit((datasets.yard(80_000)[0] + MAP).astype(np.float32))


def test_a_registered_map_around_the_origin_has_no_sensor():
    frames = [scenes.street(seed, 16, 900)[0] + [9 * seed, 0, 0] for seed in range(5)]
    assert survey(np.concatenate(frames)).viewpoint is None and survey(frames[0]).viewpoint is not None


@pytest.mark.parametrize("seed", range(3))
def test_a_ceiling_is_not_the_ground_upside_down(seed):
    assert survey(sites.corridor(seed, 100)[0]).axes[2, 2] == 1


@pytest.mark.parametrize("up", ["-y", [0, -2, 0]])
def test_a_given_way_up_is_used(up):
    points, truth = scenes.forest(aerial=True, side=6)
    model = fit(points[:, [0, 2, 1]] * [1, -1, 1], up=up, scene="trees")
    assert model.report_.up == (0, -1, 0) and scenes.f1(truth, model.labels_) > 0.9


@pytest.mark.parametrize("up", ["north", [0, 0, 0], [0, 1], [0, np.nan, 1], None])
def test_a_way_up_that_is_none_is_refused(up):
    with pytest.raises(ValueError, match="up must be"):
        fit(np.eye(3), up=up)


@pytest.mark.parametrize(("radius", "height"), [(2, 25), (7, 10)], ids=["conifers", "oaks"])
def test_a_crowns_width_comes_from_the_canopy(radius, height):
    rng = np.random.default_rng(0)
    places = (np.mgrid[:4, :4].reshape(2, -1).T + rng.uniform(0.4, 0.6, (16, 2))) * 2.3 * radius
    plan = rng.uniform(0, 9.2 * radius, (12_000, 2))
    reach = np.linalg.norm(plan[:, None] - places, axis=2) / radius
    truth, out = np.where(reach.min(axis=1) < 1, reach.argmin(axis=1) + 1, 0), reach.min(axis=1)
    boughs = 0.4 * np.sin(2 * plan).prod(axis=1) - rng.exponential(0.3, len(plan))
    points = np.c_[plan, (height * (1 - 0.6 * out**2) + boughs) * (truth > 0)]
    assert scenes.f1(truth, fit(points + MAP, scene="trees").labels_) > 0.95


def test_a_scan_too_large_for_the_memory_is_refused_before_the_work(monkeypatch):
    monkeypatch.setattr(type(CPU), "free_bytes", lambda _: 10**7)
    with pytest.raises(MemoryError, match=r"Segmenting 300,000 points needs .*distributed"):
        fit(np.full((300_000, 3), np.nan))
