"""Rules that no whole generated scan depends on, each on the least input that shows it."""

import numpy as np
import pytest

from gpuspectral import SpectralSegmentation
from gpuspectral.backends import select
from gpuspectral.scans import bridges, forest
from gpuspectral.scans.crowns import crown_tops
from gpuspectral.scans.parts import parts_of
from gpuspectral.scans.surface import Surface
from gpuspectral.scans.survey import survey_of
from gpuspectral.scans.terrain import terrain_under
from tests.scans import kinds, scenes

CPU = select("cpu")
UP, DOWN, ASIDE = [0, 0, 1], [0, 0, -1], [1, 0, 0]


def block(low, high):
    return np.mgrid[tuple(map(slice, low, high))].reshape(3, -1).T.astype(np.float32)


def parts(*pieces):
    """Each piece is its points in voxels over the ground, its roughness and its normal."""
    points, roughness, normals = zip(*pieces, strict=True)
    labels = np.repeat(np.arange(len(pieces), dtype=np.int32), [len(each) for each in points])
    points, (normals, roughness) = (
        np.concatenate(points),
        (np.float32(each)[labels] for each in (normals, roughness)),
    )
    surface = Surface(None, points, normals, roughness, np.ones(len(labels), np.float32), None)
    return surface, parts_of(CPU, surface, labels, len(pieces), points[:, 2].copy(), 0.6)


def crowns(*pieces):
    """The set of tops in each piece."""
    surface, found = parts(*pieces)
    tops = crown_tops(CPU, surface.points, surface.points[:, 2].copy(), found, seen=False)
    return [set(tops[found.labels == each].tolist()) for each in range(len(pieces))]


def test_a_lamp_does_not_make_one_crown_of_the_plants_under_it():
    plants = [(block([x, 0, 1], [x + 8, 8, 20]), 0.6, ASIDE) for x in (0, 20)]
    first, second, lamp = crowns(*plants, (block([0, 0, 40], [28, 8, 42]), 0.6, DOWN))
    assert len(first | second) == 2 and lamp == {-1}


def test_a_crevice_parts_no_crown_and_a_valley_does():
    def count(width):
        halves = [(block([x, 0, 90], [x + 40, 40, 100]), 0.6, ASIDE) for x in (0, 40 + width)]
        return len(set.union(*crowns(*halves, (block([40, 0, 60], [40 + width, 40, 62]), 0.6, ASIDE))))

    assert (count(5), count(40)) == (1, 2)


@pytest.mark.parametrize(("width", "crowned"), [(4, True), (30, False)])
def test_smoother_pieces_join_a_crown_but_make_none(width, crowned):
    _, wisp = crowns(
        (block([0, 0, 1], [8, 8, 20]), 0.6, ASIDE), (block([8, 0, 15], [8 + width, 8, 20]), 0.3, ASIDE)
    )
    assert (wisp != {-1}) == crowned


@pytest.mark.parametrize(("bottom", "joined"), [(1, True), (3, False)])
def test_a_sliver_joins_its_host_if_it_is_low(bottom, joined):
    sliver = block([10, 0, bottom], [15, 10, bottom + 2])
    assert (
        len(
            bridges.to_hosts(
                CPU, *parts((block([0, 0, 1], [10, 10, 9]), 0.1, ASIDE), (sliver, 0.1, ASIDE)), None
            )
        )
        == joined
    )


@pytest.mark.parametrize(("normal", "joined"), [(UP, True), ([0, 0.5, 0.866], False)])
def test_a_face_comes_out_as_it_went_in(normal, joined):
    crossing = [[0, 0, 0.1, 0, 0, 0, *UP], [1, 1, 0.1, 12, 0, 0, *normal]]
    assert len(bridges._flush(np.array([crossing] * 5), np.zeros(2, bool))) == joined


def test_a_stem_is_narrow_and_crosses_its_band_with_no_gap():
    stems = [block([x, 0, 0], [x + 2, 2, 30]) for x in (0, 6)]
    stub, thicket = block([20, 0, 0], [22, 2, 14]), block([30, 0, 0], [60, 2, 30])
    points = np.concatenate([*stems, stub, thicket])
    seeds, count = forest._stems(CPU, points, points[:, 2].copy(), 100.0)
    assert count == 2 and points[seeds >= 0, 0].max() < 10


def test_a_forest_keeps_more_layers_than_other_scans():
    x, y = np.random.default_rng(0).uniform(0, 100, (2, 150_000))
    points = np.c_[x, y, 15.0 * (x > 70)] + 1e4
    assert survey_of(CPU, points, upright=True).voxel < 0.8 * survey_of(CPU, points).voxel


def test_a_station_between_the_origin_and_its_scan_is_no_sensor_at_the_origin():
    points = scenes.street(beams=32, columns=900)[0]
    points = points[points[:, 0] > abs(points[:, 1])] + [900, 0, 200]
    assert survey_of(CPU, points).viewpoint is None


def test_a_level_patch_under_a_small_part_of_the_scan_is_no_ground():
    rng = np.random.default_rng(0)
    feet = [block([x, y, 0], [x + 6, y + 6, 1]) for x in range(0, 400, 25) for y in range(0, 400, 25)]
    over = rng.uniform([0, 0, 30], [400, 400, 60], (40_000, 3)).astype(np.float32)
    assert terrain_under(CPU, np.concatenate([*feet, over])).thickness == 0


def test_a_settled_terrain_creeps_no_further(monkeypatch):
    searches, over = [], CPU._over
    monkeypatch.setattr(type(CPU), "_over", lambda _, *arguments: searches.append(1) or over(*arguments))
    assert terrain_under(CPU, block([0, 0, 0], [40, 40, 1])).thickness > 0 and len(searches) == 1


def test_a_count_of_superpoints_makes_the_voxels_small_enough():
    model = SpectralSegmentation(3000, device="cpu").fit(kinds.scan_of("card")[0])
    assert model.report_.voxels > 10 * 3000
