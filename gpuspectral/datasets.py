"""Seeded data whose right clustering is known. Every generator returns ``(points, labels)``."""

import numpy as np

SCENE_CLUSTERS = 8

# The scene's links have a radius of 1. At this thickness, two links that hang on a third clear each other.
_TUBE = 0.15
# Links hang loosely: the air between two of them is this wide, and a wire of points spans it.
_PLAY = 0.25
# The wire's points are this much closer than a surface's, so that no neighbour graph breaks the wire.
_WIRE_DENSITY = 1.5

_PLOT = 5.0  # metres across the square of the yard that each thing stands in
_PLOT_POINTS = 5_000  # which puts points 8 cm apart


def scene(n: int = 100_000, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A closed chain of eight interlocked rings in 3-D, each linked to the next by a thin wire.

    Every ring reaches deep into its neighbours, so k-means cuts the rings apart. The wires make the
    neighbour graph connected at any ``n``, so the eigensolver has real work. Rows come in random order.
    """
    rng = np.random.default_rng(seed)
    centres, frames = _chain()
    spacing = np.sqrt(SCENE_CLUSTERS * 4 * np.pi**2 * _TUBE / n)
    wires, wire_labels = _wires(centres, min(int(_WIRE_DENSITY * _PLAY / spacing), n // 100))
    labels = rng.integers(SCENE_CLUSTERS, size=n)
    points = np.empty((n, 3))
    for link in range(SCENE_CLUSTERS):
        rows = np.flatnonzero(labels == link)
        points[rows] = centres[link] + _torus(len(rows), rng) @ frames[link]
    rows = rng.choice(n, len(wires), replace=False)
    points[rows], labels[rows] = wires, wire_labels
    return points, labels


def rings(n: int = 2_000, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Three noisy concentric circles in 2-D, equally dense."""
    rng = np.random.default_rng(seed)
    radii = np.array([1.0, 2.0, 3.0])
    labels = rng.choice(len(radii), size=n, p=radii / radii.sum())
    angle = rng.uniform(0, 2 * np.pi, n)
    radius = rng.normal(radii[labels], 0.08)
    return radius[:, None] * np.c_[np.cos(angle), np.sin(angle)], labels


def embeddings(
    n: int = 10_000, seed: int = 0, *, dimensions: int = 128, topics: int = 6
) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors in float32, scattered around a few directions as a text model's embeddings are."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(topics, size=n)
    vectors = rng.standard_normal((topics, dimensions), dtype=np.float32)[labels]
    vectors += 1.5 * rng.standard_normal((n, dimensions), dtype=np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors, labels


def yard(n: int = 100_000, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A registered scan of crates, stacks of crates, drums and boulders on rolling ground, which has label 0.

    The unit is the metre and z is up. The yard grows with ``n``, by an object for about 4,000 points. Rows
    come in random order.
    """
    rng = np.random.default_rng(seed)
    side = max(1, round(np.sqrt(n / _PLOT_POINTS)))
    # Each plot holds a cuboid, a cylinder or a dome, and two cuboids in three carry a smaller one.
    plots = side * side
    kinds, turns = rng.choice(3, plots, p=[0.5, 0.3, 0.2]), rng.uniform(0, np.pi, plots)
    places = _PLOT * (np.c_[np.divmod(np.arange(plots), side)] + rng.uniform(0.42, 0.58, (plots, 2)))
    sizes = rng.uniform([0.9, 0.9, 0.9], [1.4, 1.4, 1.8], (plots, 3))  # two half-widths and the height
    sizes[kinds > 0, 1] = sizes[kinds > 0, 0]
    sizes[kinds == 2, 2] = sizes[kinds == 2, 0]
    stacked = np.flatnonzero((kinds == 0) & (rng.random(plots) < 2 / 3))
    plot = np.r_[np.arange(plots), stacked]
    bases, sizes = np.r_[np.zeros(plots), sizes[stacked, 2]], np.r_[sizes, sizes[stacked] * [0.55, 0.55, 0.7]]
    kinds, (a, b, h) = kinds[plot], sizes.T
    walls = np.choose(kinds, [4 * (a + b) * h, 2 * np.pi * a * h, 2 * np.pi * a * h])
    areas = np.r_[(side * _PLOT) ** 2, walls + np.choose(kinds, [4 * a * b, np.pi * a * a, 0 * a])]

    drawn = 2 * n + 100  # what lies under an object is dropped
    labels = rng.choice(len(areas), drawn, p=areas / areas.sum())
    points = np.c_[rng.uniform(0, side * _PLOT, (drawn, 2)), np.zeros(drawn)]
    on = labels[labels > 0] - 1
    local = _shells(kinds[on], sizes[on], rng.random(len(on)) < (walls / areas[1:])[on], rng)
    flat = (local[:, 0] + 1j * local[:, 1]) * np.exp(1j * turns[plot[on]])
    points[labels > 0] = np.c_[places[plot[on]] + np.c_[flat.real, flat.imag], local[:, 2] + bases[on]]

    here = (points[:, :2] // _PLOT).clip(0, side - 1).astype(int) @ [side, 1]
    flat = (points[:, :2] - places[here]) @ [1, 1j] * np.exp(-1j * turns[here])
    upper = np.full(plots, -1)
    upper[stacked] = plots + np.arange(len(stacked))
    cover = np.where(labels == 0, here, np.where(labels <= plots, upper[here], -1))
    in_cuboid = (abs(flat.real) < a[cover]) & (abs(flat.imag) < b[cover])
    within = np.where(kinds[cover] == 0, in_cuboid, abs(flat) < a[cover])
    kept = np.flatnonzero(~(within & (cover >= 0)))[:n]
    points, labels = points[kept], labels[kept]
    points[:, 2] += 0.4 * np.sin(points[:, 0] / 5) * np.cos(points[:, 1] / 7)
    return points + rng.normal(0, 0.005, points.shape), labels


def _shells(
    kinds: np.ndarray, sizes: np.ndarray, on_wall: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A point on the wall or the top of each cuboid (kind 0), cylinder (1) or dome (2), which stands at 0."""
    (a, b, h), (u, v) = sizes.T, rng.random((2, len(kinds)))
    z = np.where(on_wall, v * h, h)
    radius = a * np.where(kinds == 2, np.sqrt(1 - v * v), np.where(on_wall, 1, np.sqrt(v)))
    round_ = radius * np.exp(2j * np.pi * u)
    along = (2 * u % 1) * 2 * (a + b)  # half the way round a cuboid
    half = np.where(along < 2 * a, along - a + 1j * b, a + 1j * (along - 2 * a - b))
    wall = np.where(u < 0.5, half, -half)
    flat = np.where(kinds > 0, round_, np.where(on_wall, wall, a * (2 * u - 1) + 1j * b * (2 * v - 1)))
    return np.c_[flat.real, flat.imag, z]


def _chain() -> tuple[np.ndarray, np.ndarray]:
    """Each link's centre and axes: flat links on a square's corners, upright ones along its sides."""
    step = 2 - 2 * _TUBE - _PLAY
    square = [(-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)]
    centres = step * np.array([(x, y, 0) for x, y in square], float)
    axes = [(0, 1, 2), (0, 2, 1), (0, 1, 2), (1, 2, 0)] * 2
    return centres, np.eye(3)[axes]


def _torus(n: int, rng: np.random.Generator) -> np.ndarray:
    """Points spread evenly over a torus around the z axis."""
    # The outside of the tube has more area than the inside: invert that distribution.
    angles = np.linspace(0, 2 * np.pi, 257)
    tube = np.interp(rng.uniform(0, 2 * np.pi, n), angles + _TUBE * np.sin(angles), angles)
    around = rng.uniform(0, 2 * np.pi, n)
    radius = 1 + _TUBE * np.cos(tube)
    return np.c_[radius * np.cos(around), radius * np.sin(around), _TUBE * np.sin(tube)]


def _wires(centres: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """``count`` points across the air between each link and the next, labelled as the nearer link."""
    along = (np.arange(count) + 0.5) / max(count, 1)
    points, labels = [], []
    for link, centre in enumerate(centres):
        following = (link + 1) % len(centres)
        direction = centres[following] - centre
        direction /= np.linalg.norm(direction)
        points.append(centre + np.outer(1 - _TUBE - _PLAY * along, direction))
        labels.append(np.where(along < 0.5, link, following))
    return np.concatenate(points), np.concatenate(labels)
