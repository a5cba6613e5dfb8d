"""Ray-cast scans of kinds that the constants were not chosen on, as (points, labels), in metres."""

import numpy as np

from tests.scans.casting import UNSCORED, box, cast, photograph, registered, solid, spin
from tests.scans.sites import FLOOR, car, chair, from_the_air, person, table, tree, walls


def conveyor(seed=0):
    """Parcels from straight above, with the floor in sight beside the belt."""
    rng, things = np.random.default_rng(seed), []
    for x in np.arange(-0.75, 0.8, 0.3):
        for y in (-0.17, 0.17):
            if rng.random() < 0.8:
                shape, size = (
                    rng.choice(["box", "box", "ball"]),
                    rng.uniform([0.15, 0.15, 0.06], [0.27, 0.27, 0.3]),
                )
                things.append([solid(shape, [x, y, 0], size, rng.uniform(-15, 15))])
    rails = [box([-3, y, -0.1], [3, y + 0.05, 0.08]) for y in (-0.45, 0.4)]
    floor, belt = box([-9, -9, -1], [9, 9, -0.7]), box([-3, -0.4, -0.1], [3, 0.4, 0])
    return photograph(rng, np.array([0, 0, 1.6]), 90, 480, things, [*rails, floor], [belt], noise=0.001)


def warehouse(seed=0):
    """Pallets, drums and people, by a LiDAR of 32 beams."""
    rng, things, sensor = np.random.default_rng(seed), [], np.array([0, 0, 1.6])
    for x in range(-12, 13, 4):
        for y in (-6, -2.5, 2.5, 6):
            if rng.random() < 0.7:
                height = rng.uniform(0.6, 1.3)
                things.append([solid("box", [x, y, 0], [1.2, 1, height], rng.uniform(-10, 10))])
                if rng.random() < 0.4:
                    things.append([solid("drum", [x, y, height], [0.6, 0.6, 0.9])])
    things += [person(rng, 2, 0.5), person(rng, -6, -0.7)]
    hall = [*walls([-16, -9, 0], [16, 9, 6.6]), box([-16, -9, 6.6], [16, 9, 7.6])]
    points, labels = cast(rng, sensor, spin(32, 1800, -22, 22), things, hall, FLOOR, 0.015)
    return points - sensor, labels


def car_park(seed=0):
    """From a drone."""
    rng = np.random.default_rng(seed)
    things = [
        car(rng, x, y) for x in (8, 14, 26, 32, 44) for y in np.arange(5, 40, 2.7) if rng.random() < 0.6
    ]
    things += [tree(rng, x, 46, 0, 9, 6) for x in (8, 17, 26, 40)]
    return from_the_air(rng, 52, 0.1, things, lambda x, y: 0.02 * x + 0.01 * y, 0.02)


def park(seed=0):
    """Trees, people, bushes and tables, from three stations."""
    rng, things = np.random.default_rng(seed), []
    for x, y in np.mgrid[-12:13:8, -12:13:8].reshape(2, -1).T + rng.uniform(-1, 1, (16, 2)):
        bush = [solid("ball", [x, y, -0.3], [2, 2, 1.6], free_path=0.15)]
        things.append([tree(rng, x, y, 0, 8, 5, 0.4), person(rng, x, y), bush, table(x, y)][rng.integers(4)])
    stations = [[0, 0, 1.6], [8, 8, 1.6], [-8, 0, 1.6]]
    points, labels = registered(
        rng, stations, spin(260, 900, -40, 60), things, (), FLOOR, noise=0.004, reach=25.0
    )
    points[:, 2] += 0.5 * np.sin(points[:, 0] / 6) + 0.05 * points[:, 1]
    return np.add(points, [3e5, 5e6, 80]), labels


def furnished_room(seed=0):
    """By a robot's noisy depth camera."""
    rng = np.random.default_rng(seed)
    things = [
        table(0.4, 2.4, 1.2, 0.7),
        chair(-0.7, 2),
        [solid("box", [0.3, 2.3, 0.75], [0.25, 0.2, 0.2], 30)],
    ]
    things.append([solid("drum", [0.75, 2.3, 0.75], [0.12, 0.12, 0.25])])
    things += [
        [solid("ball", [rng.uniform(-0.3, 0.3), 1.6, 0], [0.24] * 3)],
        [box([-1.6, 2.7, 0], [-0.9, 3.2, 1.2])],
    ]
    return photograph(
        rng, np.array([0, 0, 1.25]), 20, 480, things, walls([-1.8, -1, 0], [2, 3.2, 2.6]), FLOOR, roll=2
    )


def rain(seed=0):
    """A street in which 4% of the beams stop at a drop."""
    rng, sensor = np.random.default_rng(seed), np.array([0, 0, 2.0])
    things = [car(rng, x, y) for x in range(-21, 22, 7) for y in (-3.5, 3.5, 7) if rng.random() < 0.5]
    things += [person(rng, *place) for place in rng.uniform([-15, -9], [15, -6], (5, 2))]
    wall = [box([-70, 11, 0], [70, 12, 3])]
    points, labels = cast(rng, sensor, spin(40, 1800, -25, 10), things, wall, FLOOR, 0.02, 70.0)
    points, drops = points - sensor, np.flatnonzero(rng.random(len(points)) < 0.04)
    points[drops] *= np.minimum(
        (1 + rng.gamma(2, 2, len(drops))) / np.linalg.norm(points[drops], axis=1), 0.9
    )[:, None]
    labels[drops] = UNSCORED
    return points, labels


def fruit(seed=0):
    """Twenty, close packed."""
    rng = np.random.default_rng(seed)
    feet = [[0.075 * (i + j % 2 / 2) - 0.17, 0.066 * j - 0.1, 0] for i in range(5) for j in range(4)]
    things = [[solid("ball", foot, rng.uniform(0.07, 0.08, 3))] for foot in feet]
    return photograph(rng, np.array([0, -0.3, 0.5]), 60, 400, things, (), FLOOR)
