"""Ray-cast scans of whole sites, as (points, labels), in metres."""

import numpy as np
from scipy.spatial.transform import Rotation

from tests.scans.casting import box, cast, photograph, registered, solid, spin

FLOOR = [box([-500, -500, -1], [500, 500, 0])]


def walls(low, high, thickness=0.2):
    (x, y, z), (u, v, w), t = low, high, thickness
    return [
        box([x - t, y - t, z], [x, v + t, w]),
        box([u, y - t, z], [u + t, v + t, w]),
        box([x, y - t, z], [u, y, w]),
        box([x, v, z], [u, v + t, w]),
    ]


def car(rng, x, y, z=0.0):
    length, height = rng.uniform([3.9, 0.55], [4.7, 0.75])
    wheels = [solid("box", [x + a * length, y, z], [0.6, 1.7, 0.3]) for a in (-0.3, 0.3)]
    body = solid("box", [x, y, z + 0.25], [length, 1.8, height])
    return [*wheels, body, solid("ball", [x, y, z + 0.3], [0.75 * length, 1.7, 0.6 + height])]


def person(rng, x, y, z=0.0):
    height, yaw = rng.uniform([1.35, 0], [1.6, 180])
    return [solid("drum", [x, y, z], [0.5, 0.32, height], yaw), solid("ball", [x, y, z + height], [0.22] * 3)]


def tree(rng, x, y, z=0.0, height=9.0, width=5.0, free_path=0.7):
    """A trunk, and a crown of leafy clumps."""
    crown = [
        solid("ball", [x, y, z + 0.35 * height], [0.8 * width] * 2 + [0.65 * height], free_path=free_path)
    ]
    for u, v, w in rng.uniform([-0.3, -0.3, 0.3], [0.3, 0.3, 0.6], (6, 3)) * [width, width, height]:
        crown.append(solid("ball", [x + u, y + v, z + w], [0.45 * width] * 3, free_path=free_path))
    return [solid("drum", [x, y, z], [0.04 * height] * 2 + [0.5 * height]), *crown]


def bin_of_boxes(seed=0, pitch=70, pixels=400, roll=8):
    """Boxes and cans that touch or are stacked, in a bin on a table. The bin's floor is the table."""
    rng, things = np.random.default_rng(seed), []
    for row, y in enumerate((-0.17, -0.01)):
        x = -0.27
        for column in range(4):
            size = rng.uniform([0.1, 0.11, 0.03], [0.135, 0.15, 0.05])
            size[2] += 0.06 * ((row + column) % 2)
            foot, shape = [x + size[0] / 2, y + 0.08, 0], rng.choice(["box", "box", "drum"])
            things.append([solid(shape, foot, size)])
            if rng.random() < 0.3:
                things.append(
                    [solid("box", np.add(foot, [0, 0, size[2]]), [0.07, 0.06, 0.05], 90 * rng.random())]
                )
            x += size[0]
    place = 0.8 * np.array([0, -np.cos(np.radians(pitch)), np.sin(np.radians(pitch))])
    bin_ = walls([-0.3, -0.2, 0], [0.3, 0.2, 0.15], 0.012)
    return photograph(rng, place, pitch, pixels, things, bin_, FLOOR, roll=roll)


def shelves(seed=0, pitch=15, pixels=400):
    """A camera before three boards and their back. No floor is in sight."""
    rng, things, boards = np.random.default_rng(seed), [], [box([-2, 0.35, -2], [2, 0.4, 3])]
    for z in (0, 0.36, 0.72):
        boards.append(box([-2, 0, z - 0.02], [2, 0.35, z]))
        x = -0.55
        while x < 0.45:
            size = rng.uniform([0.08, 0.08, 0.1], [0.2, 0.15, 0.26])
            foot = [x + size[0] / 2, size[1] / 2 + 0.02 + 0.07 * (len(things) % 2), z]
            things.append([solid(rng.choice(["box", "drum"]), foot, size)])
            x += size[0] + rng.choice([0, 0.04, 0.1])
    return photograph(rng, np.array([0, -1.05, 0.8]), pitch, pixels, things, boards, roll=-3)


def avenue(seed=0, beams=64, columns=1024, fan=(-25, 15), slope=0.08):
    """A spinning LiDAR's frame on a hill, with kerbs, houses, cars, people, posts and trees."""
    rng, things = np.random.default_rng(seed), []
    kerbs = [box([-90, 5, 0], [90, 30, 0.14]), box([-90, -30, 0], [90, -5, 0.14])]
    houses = [
        box([x, y, 0], [x + 17, y + 8, rng.uniform(6, 12)]) for x in range(-60, 60, 20) for y in (11, -19)
    ]
    for side in (-1, 1):
        things += [
            car(rng, x + rng.uniform(-0.5, 0.5), 3.9 * side) for x in range(-30, 31, 6) if rng.random() < 0.6
        ]
        for x in np.arange(-28, 29, 14) + rng.uniform(-2, 2, 5):
            things.append(tree(rng, x, 7 * side, 0.14))
            things.append(person(rng, x + rng.uniform(2, 5), rng.uniform(6, 10) * side, 0.14))
            things.append([solid("drum", [x + 8, 5.6 * side, 0.14], [0.15, 0.15, 4])])
    rays = spin(beams, columns, *fan)
    points, labels = cast(rng, np.array([0, 0, 1.9]), rays, things, houses, FLOOR + kerbs, 0.02, 80.0)
    points[:, 2] += slope * (np.hypot(points[:, 0] - 5, 8) - np.hypot(5, 8)) * (points[:, 0] > -3) - 1.9
    return points, labels


def table(x, y, length=1.6, width=0.8):
    legs = [[x + a * (length - 0.1), y + b * (width - 0.1), 0] for a in (-0.5, 0.5) for b in (-0.5, 0.5)]
    top = solid("box", [x, y, 0.71], [length, width, 0.04])
    return [top, *(solid("box", foot, [0.05, 0.05, 0.71]) for foot in legs)]


def chair(x, y):
    legs = [solid("box", [x + a, y + b, 0], [0.04, 0.04, 0.42]) for a in (-0.2, 0.2) for b in (-0.2, 0.2)]
    seat, back = (
        solid("box", [x, y, 0.42], [0.45, 0.45, 0.05]),
        solid("box", [x, y - 0.2, 0.47], [0.45, 0.05, 0.45]),
    )
    return [seat, back, *legs]


def office(seed=0, beams=200):
    """Four stations, registered, in a room with a ceiling."""
    rng, things = np.random.default_rng(seed), []
    for x, y in np.array([[2, 2], [5.8, 2], [2.2, 4.6], [6, 4.6]]) + rng.uniform(-0.2, 0.2, (4, 2)):
        things += [table(x, y), chair(x, y - 0.85), [solid("box", [x + 0.3, y, 0.75], [0.4, 0.3, 0.3], 20)]]
    things += [[box([0, 2.9, 0], [0.5, 3.9, 1.9])], [box([3.5, 5.55, 0], [4.6, 6, 1.1])]]
    things += [[solid("drum", [7.5, 0.6, 0], [0.4, 0.4, 0.6])], person(rng, 4, 0.7)]
    shell = [*walls([0, 0, 0], [8, 6, 2.7]), box([0, 0, 2.7], [8, 6, 3])]
    stations = [[0.9, 0.8, 1.5], [4, 3.2, 1.5], [7.3, 5.3, 1.5], [7.1, 2.8, 1.5]]
    points, labels = registered(
        rng, stations, spin(beams, 2 * beams, -60, 88), things, shell, FLOOR, noise=0.003
    )
    return np.add(points, [12, -7, 3]), labels


def corridor(seed=0, beams=160):
    """Five stations along walls that outweigh the floor."""
    rng, things = np.random.default_rng(seed), []
    for x in np.arange(2, 29, 2.5):
        y, kind = rng.choice([0.3, 1.7]), rng.integers(3)
        shape, size = ("box", "drum")[kind % 2], rng.uniform([0.5, 0.6, 0.6], [1.2, 0.6, 1.8])
        things.append(person(rng, x, 0.4 + 0.6 * y) if kind == 2 else [solid(shape, [x, y, 0], size)])
    shell = [*walls([0, 0, 0], [30, 2, 3]), box([0, 0, 3], [30, 2, 3.2])]
    stations = [[x, 1, 1.5] for x in (0.8, 8.2, 15.8, 23.2, 28.5)]
    points, labels = registered(
        rng, stations, spin(beams, 2 * beams, -60, 88), things, shell, FLOOR, noise=0.003
    )
    return np.add(Rotation.from_rotvec([0, 0, 0.5]).apply(points), [40, 9, 0]), labels


def from_the_air(rng, width, spacing, things, land, noise=0.05):
    """Rays that lean by up to 15°, onto ground of the height land(x, y). Things are built on z = 0."""
    x, y = np.mgrid[0:width:spacing, 0:width:spacing].reshape(2, -1)
    feet = np.c_[x, y, 0 * x] + rng.normal(0, 0.3 * spacing, (len(x), 3)) * [1, 1, 0]
    rays = np.c_[0.5 * (x / width - 0.5), 0.05 + 0 * x, -1 + 0 * x]
    rays /= np.linalg.norm(rays, axis=1)[:, None]
    points, labels = cast(
        rng, feet - 200 * rays, rays, things, (), [box([-99, -99, -1], [9999, 9999, 0])], noise
    )
    bases = np.array([0] + [land(*each[0].centre[:2]) for each in things])[labels]
    below = land(points[:, 0], points[:, 1])
    points[:, 2] = np.maximum(
        points[:, 2] + np.where(labels > 0, bases, below), np.where(labels > 0, below, -np.inf)
    )
    return np.add(points, [500000, 4000000, 200]), labels


def estate(seed=0, spacing=1.2, hills=10.0):
    """A sparse survey of hills, with halls up to 80 m long, houses and trees."""
    rng, things = np.random.default_rng(seed), []
    for plot, (x, y) in enumerate(np.mgrid[50:400:100, 50:400:100].reshape(2, -1).T):
        if plot % 3 == 0:
            things.append(
                [solid("box", [x, y, 0], rng.uniform([50, 35, 11], [80, 55, 16]), 90 * rng.random())]
            )
            continue
        for u, v in np.mgrid[-30:31:30, -30:31:30].reshape(2, -1).T + rng.uniform(-4, 4, (9, 2)) + [x, y]:
            yaw, kind = 180 * rng.random(), rng.random()
            if kind < 0.35:
                roof = solid("box", [u, v, 2], [7, 14, 7], yaw, 45)
                things.append([solid("box", [u, v, 0], [9.8, 14, 5.5], yaw), roof])
            elif kind < 0.7:
                things.append(tree(rng, u, v, 0, *rng.uniform([12, 9], [22, 14]), 1.5))
    return from_the_air(
        rng, 400, spacing, things, lambda x, y: hills * np.sin(x / 60) * np.cos(y / 75) + 0.05 * x
    )


def windbreak(seed=0, spacing=0.45):
    """From the air: rows of trees whose crowns grow together, and a hedge."""
    rng, things = np.random.default_rng(seed), [[solid("box", [50, 52, 0], [70, 2.5, 3], free_path=0.5)]]
    for y in (25, 78):
        for x in np.arange(12, 90, 9.5):
            things.append(tree(rng, x, y + rng.uniform(-2, 2), 0, *rng.uniform([16, 10.5], [24, 13]), 1.5))
    return from_the_air(rng, 100, spacing, things, lambda x, y: 0.03 * x + np.sin(y / 20))


def plume(seed=0, puffs=500, beams=260):
    """Puffs of steam, between a post and a shed, from one station."""
    rng = np.random.default_rng(seed)
    heights = 9 * rng.random(puffs)
    feet = np.c_[rng.normal(0, 1, (puffs, 2)) * (0.5 + 0.12 * heights[:, None]), heights]
    steam = [solid("ball", foot, rng.uniform(0.15, 0.7, 3), free_path=0.35) for foot in feet]
    things = [steam, [box([-1, 5, 0], [2, 7, 2.2])], [solid("drum", [-2, -5, 0], [0.4, 0.4, 2])]]
    rays = spin(beams, 9 * beams, -20, 45)
    points, labels = cast(
        rng, np.array([-12, 0, 2.5]), rays[rays[:, 0] > 0.6], things, (), FLOOR, 0.005, 25.0
    )
    return np.add(points, [300, 200, 50]), labels


def machine_part(seed=0, pixels=130):
    """A shaft through a flange, with a block on it, from all sides and with no ground. Each is labelled."""
    rng = np.random.default_rng(seed)
    things = [[solid("drum", [0, 0, 0], [0.2, 0.2, 0.03])], [solid("drum", [0, 0, 0.03], [0.06, 0.06, 0.15])]]
    things += [
        [solid("box", [0, 0, 0.18], [0.12, 0.1, 0.06], 30)],
        [solid("ball", [0, 0, -0.07], [0.09] * 3)],
    ]
    stations = rng.normal(size=(14, 3))
    stations = np.repeat(0.6 * stations / np.linalg.norm(stations, axis=1)[:, None], pixels**2, axis=0)
    rays = rng.uniform([-0.13, -0.13, -0.1], [0.13, 0.13, 0.26], stations.shape) - stations
    points, labels = cast(rng, stations, rays / np.linalg.norm(rays, axis=1)[:, None], things, noise=1e-4)
    return Rotation.random(random_state=seed).apply(points), labels
