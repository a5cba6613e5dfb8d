"""Small scans of many kinds, and a count of what a segmentation gets wrong in each."""

import functools

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from gpuspectral import SpectralSegmentation, datasets
from gpuspectral.backends import select
from gpuspectral.scans.sample import sample_of
from gpuspectral.scans.survey import Choices, survey_of
from tests.scans import later_sites, scenes, sites
from tests.scans.casting import UNSCORED, with_outliers

WHOLE = 0.85  # the least IoU of the ground with segment 0


def mapped(scan, matrix):
    return scan[0] @ np.array(matrix, float).T, scan[1]


def y_up(scan):
    """And in millimetres."""
    return mapped(scan, [[1000, 0, 0], [0, 0, 1000], [0, -1000, 0]])


def moved(scan):
    return scan[0] + [500_000, 4_000_000, 100], scan[1]


def with_zeros(scan):
    """As an organised cloud has for its missing returns."""
    extra = len(scan[1]) // 3
    return np.r_[scan[0], np.zeros((extra, 3))], np.r_[scan[1], np.full(extra, UNSCORED)]


def with_far_strays(scan):
    far = np.random.default_rng(0).normal(0, 1e9, (20, 3))
    return np.r_[scan[0], far], np.r_[scan[1], np.full(len(far), UNSCORED)]


def lawn():
    points, labels = datasets.yard(20_000, 1)
    points[:, 2] += np.random.default_rng(0).exponential(0.05, len(labels)) * (labels == 0)
    return points, labels


def standing(scan):
    return tuple(each[scan[1] != 0] for each in scan)


def wood_with_strays():
    points, labels = scenes.forest(aerial=True, side=6, slope=0.3)
    under = points[labels == 0][:100] - np.random.default_rng(0).uniform([0, 0, 2], [0, 0, 9], (100, 3))
    return np.r_[points, under], np.r_[labels, np.full(100, UNSCORED)]


def facade():
    """With z up, and a wall along y that outweighs the ground, under trees that stand close to it."""
    rng, size = np.random.default_rng(0), ([0, 0, 0], [40, 9, 14])
    crowns = [rng.normal([x, 2.5, 9], 0.5, (700, 3)) for x in (6, 16, 26, 34)]
    return scenes.joined([*(scenes.cuboid(rng, *size, 0.2, face) for face in "zy"), *crowns], 0.01, rng)


def landscape(height):
    """Level but for height(x, y), with a shed."""
    rng = np.random.default_rng(0)
    shed = [5, 5, 0], [11, 10, 7]
    land = scenes.outside(scenes.rectangle(rng, [0, 0, 0], [50, 0, 0], [0, 50, 0], 0.3), [shed])
    land[:, 2] = height(land[:, 0], land[:, 1])
    return scenes.joined([land, scenes.cuboid(rng, *shed, 0.3)], 0.01, rng)


def tabletop(**more):
    return scenes.tabletop(pixels=250, **more)


def avenue(seed=1):
    return sites.avenue(seed, 16, 1800, (-15, 15), 0.04)


KINDS = {
    "tabletop": tabletop,
    "cup": lambda: scenes.tabletop(boxes=[]),
    "screened": lambda: tabletop(boxes=scenes.SCREENED, cups=()),
    "thin book": lambda: scenes.tabletop(boxes=[([-0.15, 0.45, 0], [0.1, 0.65, 0.022])], cups=()),
    "box from above": lambda: tabletop(boxes=[([-0.2, -0.1, 0], [-0.05, 0.1, 0.08])], cups=(), pitch=88),
    "tabletop with zeros": lambda: with_zeros(tabletop()),
    "tabletop with outliers": lambda: with_outliers(tabletop(), 0.03),
    "bin": lambda: sites.bin_of_boxes(1, 55, 300),
    "shelves": lambda: sites.shelves(0, pixels=300),
    "shelves for OpenGL": lambda: mapped(scan_of("shelves from above"), np.diag([1, -1, -1])),
    "shelves for ROS": lambda: mapped(scan_of("shelves from above"), [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]),
    "shelves from above": lambda: sites.shelves(1, 25),
    "street": lambda: scenes.street(beams=32, columns=900),
    "tilted street": lambda: mapped(
        scenes.street(beams=32, columns=900), Rotation.from_rotvec([1, 1.4, 0]).as_matrix()
    ),
    "avenue": avenue,
    "dense avenue": lambda: sites.avenue(2, 64, 900, (-22, 22)),
    "moved avenue": lambda: moved(sites.avenue(3, 48, 900)),
    "avenue with y up": lambda: y_up(avenue()),
    "room": lambda: scenes.room(spacing=0.06),
    "noisy room": lambda: scenes.room(spacing=0.03, noise=0.03),
    "office": lambda: sites.office(1, 140),
    "office with y up": lambda: y_up(sites.office(0, 110)),
    "corridor with y up": lambda: y_up(sites.corridor(0, 100)),
    "town": lambda: scenes.town(spacing=0.8),
    "steep town": lambda: scenes.town(spacing=0.8, hills=18),
    "estate": lambda: sites.estate(1, 1.8, 16),
    "windbreak": sites.windbreak,
    "windbreak with outliers": lambda: with_outliers(sites.windbreak(), 0.02),
    "yard": lambda: datasets.yard(20_000),
    "yard with outliers": lambda: with_outliers(datasets.yard(20_000), 0.03),
    "yard with y down": lambda: mapped(datasets.yard(20_000), [[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "yard with z down": lambda: mapped(datasets.yard(20_000), np.diag([1, -1, -1])),
    "far strays": lambda: with_far_strays(datasets.yard(15_000)),
    "facade": facade,
    "wood": lambda: standing(scenes.forest(side=3)),
    "bank": lambda: landscape(lambda x, y: 0.6 * (x - 30).clip(0, 5)),
    "mound": lambda: landscape(lambda x, y: 1.5 * np.exp(-((x - 30) ** 2 + (y - 30) ** 2) / 14)),
    "terraces": lambda: landscape(lambda x, y: 0.35 * (x - 15).clip(0, 4) + 0.35 * (y - 30).clip(0, 4)),
    "lawn": lawn,
    "bin from above": lambda: sites.bin_of_boxes(2, 88, 250),
    "bush": scenes.bush,
    "plume": lambda: sites.plume(puffs=300, beams=200),
    "balls": lambda: scenes.balls(3, apart=1.8),
    "plant": scenes.plant,
    "conveyor": later_sites.conveyor,
    "warehouse": later_sites.warehouse,
    "car park": later_sites.car_park,
    "park": later_sites.park,
    "furnished room": later_sites.furnished_room,
    "rain": later_sites.rain,
    "fruit": later_sites.fruit,
    "machine part": lambda: sites.machine_part(pixels=90),
    "trees from the ground": lambda: scenes.forest(side=3, slope=0.3),
    "trees from the air": wood_with_strays,
    "trees cut out": lambda: standing(scenes.forest(side=3)),
}


@functools.cache
def scan_of(kind):
    return KINDS[kind]()


def outlook(kind):
    """Which way is up, and then 1 if a sensor was found."""
    survey = survey_of(select("cpu"), sample_of(select("cpu"), scan_of(kind)[0]), Choices(), None)
    return np.r_[survey.axes[2], survey.viewpoint is not None]


def faults(kind):
    """Objects that were missed, segments that are no object, and 1 if the ground is wrong."""
    points, truth = scan_of(kind)
    model = SpectralSegmentation(scene="trees" if "trees" in kind else "objects", device="cpu").fit(points)
    shared = sparse.coo_array((np.ones(len(truth)), (truth - UNSCORED, model.labels_ + 1))).toarray()
    sizes, shared = shared.sum(axis=1), shared[:, 1:]  # outliers are no segment
    segments = shared.sum(axis=0)
    overlaps = (shared / (sizes[:, None] + segments - shared))[1:]
    missed = (overlaps[1:].max(axis=1) <= 0.5) & (sizes[2:] >= 20)
    spurious = (overlaps.max(axis=0) <= 0.5) & (shared[0] < segments / 2)
    if sizes[1]:
        wrong_ground = overlaps[0, 0] < WHOLE or not model.report_.has_ground
    else:
        wrong_ground = model.report_.has_ground and not sizes[0]
    return int(missed.sum() + spurious.sum() + wrong_ground)
