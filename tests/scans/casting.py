"""A ray caster, which gives scans with a real sensor's shadows, scan lines and falling density."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

UNSCORED = -1  # the label of walls, bins and noise; the ground has 0


class Solid(NamedTuple):
    shape: str  # "box", "drum" or "ball", as stretched to `half`
    centre: np.ndarray
    half: np.ndarray
    turn: np.ndarray  # from its own axes to the world's
    free_path: float  # how far a ray gets in foliage; 0 for a surface


def solid(shape, foot, size, yaw=0.0, tilt=0.0, free_path=0.0):
    """`foot` is the middle of its underside before it is tilted about its centre. Angles are in degrees."""
    half, turn = np.divide(size, 2), Rotation.from_euler("yz", [tilt, yaw], degrees=True).as_matrix()
    return Solid(shape, np.add(foot, [0, 0, half[2]]), half, turn, free_path)


def box(low, high):
    size = np.subtract(high, low)
    return solid("box", low + size * [0.5, 0.5, 0], size)


def _span(shape, start, way):
    """Where each ray enters and leaves the shape of half-width 1."""
    round_ = {"box": 0, "drum": 2, "ball": 3}[shape]
    ends = (np.array([-1, 1])[:, None, None] - start[:, round_:]) / way[:, round_:]
    near, far = ends.min(axis=0).max(axis=1, initial=-np.inf), ends.max(axis=0).min(axis=1, initial=np.inf)
    if not round_:
        return near, far
    start, way = start[:, :round_], way[:, :round_]
    squared = (way**2).sum(axis=1)
    middle = -(start * way).sum(axis=1) / squared
    half = np.sqrt(middle**2 - ((start**2).sum(axis=1) - 1) / squared)
    return np.maximum(near, middle - half), np.minimum(far, middle + half)


def cast(rng, sensors, rays, things, stuff=(), ground=(), noise=0.0, reach=np.inf):
    """The points that unit `rays` hit, and their labels. Each thing is a list of solids, labelled from 1."""
    sensors, ranges, labels = (
        np.broadcast_to(sensors, rays.shape),
        np.full(len(rays), reach),
        np.zeros(len(rays), int),
    )
    for label, solids in [(0, ground), (UNSCORED, stuff), *enumerate(things, 1)]:
        for shape, centre, half, turn, free_path in solids:
            apart = centre - sensors
            along = np.einsum("ij,ij->i", apart, rays)
            some = np.flatnonzero(np.einsum("ij,ij->i", apart, apart) - along**2 < half @ half)
            with np.errstate(all="ignore"):
                near, far = _span(shape, -apart[some] @ turn / half, rays[some] @ turn / half)
            near += rng.exponential(free_path, len(near))
            hit = (near > 0) & (near < far) & (near < ranges[some])
            ranges[some[hit]], labels[some[hit]] = near[hit], label
    hit = ranges < reach
    errors = rng.normal(0, 1, hit.sum()) * (noise(ranges[hit]) if callable(noise) else noise)
    return sensors[hit] + rays[hit] * (ranges[hit] + errors)[:, None], labels[hit]


def spin(beams, columns, lowest, highest):
    """The rays of a spinning LiDAR, between two angles over the horizon."""
    tilt, turn = np.radians(np.mgrid[lowest : highest : 1j * beams, 0.1 : 360 : 360 / columns].reshape(2, -1))
    return np.c_[np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)]


def photograph(rng, place, pitch, pixels, *scene, roll=0.0, noise=0.0015, **more):
    """A depth camera's frame, with z ahead and y down. It looks along the world's y, `pitch` degrees down."""
    turn = Rotation.from_euler("zx", [roll, -90 - pitch], degrees=True)
    v, u = np.mgrid[-0.4 : 0.4 : 0.75j * pixels, -0.53 : 0.53 : 1j * pixels].reshape(2, -1)
    rays = turn.apply(np.c_[u, v, np.ones(len(u))] / np.sqrt(u * u + v * v + 1)[:, None])
    points, labels = cast(rng, place, rays, *scene, noise=lambda far: noise * far**2, reach=5.0, **more)
    return turn.inv().apply(points - place), labels


def registered(rng, stations, rays, *scene, **more):
    scans = [cast(rng, np.array(each, float), rays, *scene, **more) for each in stations]
    return tuple(np.concatenate(each) for each in zip(*scans, strict=True))


def with_outliers(scan, share, seed=0):
    """More points, anywhere in and just around the scan's box."""
    points, labels = scan
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    places = np.random.default_rng(seed).uniform(-0.1, 1.1, (int(share * len(points)), 3))
    return np.r_[points, low + places * (high - low)], np.r_[labels, np.full(len(places), UNSCORED)]
