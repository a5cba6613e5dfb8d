"""Small generated scans of each kind, as (points, labels). The ground has label 0, if there is one."""

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation


def joined(parts, noise, rng, first=0):
    points = np.concatenate(parts)
    labels = np.repeat(np.arange(len(parts)), [len(part) for part in parts]) + first
    return points + rng.normal(0, noise, points.shape), labels


def rectangle(rng, corner, across, along, spacing):
    count = int(np.linalg.norm(np.cross(across, along)) / spacing**2)
    return corner + rng.random((count, 2)) @ np.array([across, along], float)


def cuboid(rng, low, high, spacing, faces="xXyYZ"):
    """A small letter is the face at `low`, and a capital that at `high`."""
    edges, sides = np.diag(np.subtract(high, low, dtype=float)), []
    for face in faces:
        axis = "xyz".index(face.lower())
        sides.append(rectangle(rng, low + edges[axis] * face.isupper(), *np.delete(edges, axis, 0), spacing))
    return np.concatenate(sides)


def outside(points, boxes):
    for low, high in boxes:
        points = points[~((points >= np.subtract(low, 1e-9)) & (points <= np.add(high, 1e-9))).all(axis=1)]
    return points


def room(seed=0, spacing=0.04, noise=0.003):
    """A registered scan from inside: a floor, a ceiling, four walls, and furniture, some against a wall."""
    rng, size = np.random.default_rng(seed), [6, 5, 2.6]
    boxes = [([0, 1, 0], [0.6, 2.4, 1.8]), ([2, 2, 0], [3.6, 3, 0.7]), ([2.5, 2.3, 0.7], [3.1, 2.7, 1.2])]
    boxes.append(([4.4, 0.6, 0], [5.2, 1.4, 0.9]))
    shell = [outside(cuboid(rng, [0, 0, 0], size, spacing, face), boxes) for face in "zZxXyY"]
    things = [cuboid(rng, *box, spacing, "XyYZ" + "x" * (box[0][0] > 0)) for box in boxes]
    things[1] = outside(things[1], boxes[2:3])
    points, labels = joined(shell + things, noise, rng)
    return np.add(points, [20, 30, 1]), labels


def town(seed=0, spacing=0.6, hills=6.0, width=150):
    """From the air, at map coordinates: flat and gabled roofs with no walls, and round crowns, on hills."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, width, (2, int(width / spacing) ** 2))

    def land(x, y):
        return hills * np.sin(x / 30) * np.cos(y / 40)

    z, labels = land(x, y), np.zeros(len(x), int)
    for label, place in enumerate(np.mgrid[18:width:38, 18:width:38].reshape(2, -1).T, 1):
        (u, v), base = place + rng.uniform(-4, 4, 2), land(*place)
        a, b, height = rng.uniform([5, 5, 7], [12, 9, 14])
        if label % 3:
            hit = (abs(x - u) < a) & (abs(y - v) < b)
            top = height - 0.5 * abs(y - v) * (label % 3 - 1) + 2
        else:
            radius = np.hypot(x - u, y - v)
            hit = (radius < 5) & (rng.random(len(x)) < 0.85)
            top = height + 3 - radius**2 / 6 - rng.exponential(0.5, len(x))
        z[hit], labels[hit] = base + top[hit], label
    return np.c_[x, y, z + rng.normal(0, 0.03, len(z))] + [500_000, 4_000_000, 200], labels


def plant(seed=0, leaves=9, each=2500):
    """Curved leaves around a stem (label 1), with no ground."""
    rng = np.random.default_rng(seed)
    turn, height = rng.uniform(0, 2 * np.pi, 2 * each), rng.uniform(0, 0.6, 2 * each)
    parts = [np.c_[0.006 * np.cos(turn), 0.006 * np.sin(turn), height]]
    for leaf in range(leaves):
        radius, turn = np.sqrt(rng.random(each)), rng.uniform(0, 2 * np.pi, each)
        along, across = 0.106 + 0.1 * radius * np.cos(turn), 0.04 * radius * np.sin(turn)
        blade = np.c_[along, across, 0.6 * along - 2 * along**2 + 2 * across**2 + 0.1 + 0.05 * leaf]
        parts.append(Rotation.from_rotvec([0, 0, 2.4 * leaf]).apply(blade))
    return joined(parts, 0.0003, rng, first=1)


def balls(seed=0, apart=1.9, each=3000, ground=True):
    """Three balls of radius 1 that touch or overlap, in wedges too narrow for any normal."""
    rng, centres = (
        np.random.default_rng(seed),
        np.array([[0, 0, 1], [apart, 0, 1], [apart / 2, 0.866 * apart, 1]]),
    )
    parts = [rectangle(rng, [-3, -3, 0], [8, 0, 0], [0, 8, 0], np.sqrt(4 * np.pi / each))] * ground
    for centre in centres:
        shell = rng.normal(size=(each, 3))
        shell = centre + shell / np.linalg.norm(shell, axis=1)[:, None]
        parts.append(shell[np.linalg.norm(shell[:, None] - centres, axis=2).min(axis=1) > 0.999])
    return joined(parts, 0.004, rng, first=int(not ground))


def forest(seed=0, aerial=False, slope=0.15, side=4):
    """Conical crowns that touch. From the ground their stems are seen too."""
    rng, width = np.random.default_rng(seed), 4.5 * side
    floor = rectangle(rng, [0, 0, 0], [width, 0, 0], [0, width, 0], 0.5 if aerial else 0.15)
    parts, count = [floor], 250 if aerial else 2500
    for place in (np.mgrid[:side, :side].reshape(2, -1).T + 0.5) * 4.5 + rng.uniform(-0.6, 0.6, (side**2, 2)):
        height, depth = rng.uniform(14, 20), np.sqrt(rng.random(count))
        radius = 2.4 * depth * rng.random(count) ** (0.1 if aerial else 0.5)
        z = height * (1 - 0.6 * depth)
        if not aerial:
            radius, z = np.r_[radius, np.full(1200, 0.15)], np.r_[z, rng.uniform(0, 0.8 * height, 1200)]
        turn = rng.uniform(0, 2 * np.pi, len(z))
        parts.append(np.c_[place + radius[:, None] * np.c_[np.cos(turn), np.sin(turn)], z])
    points, labels = joined(parts, 0.02, rng)
    points[:, 2] += slope * points[:, 0]
    return points, labels


def cast(rays, sensor, boxes, cups=()):
    """Each ray's first hit on the plane z = 0, on (low, high) boxes, or on (x, y, radius, height) cups."""
    with np.errstate(all="ignore"):
        ranges = [np.where(rays[:, 2] < 0, -sensor[2] / rays[:, 2], np.inf)]
        for box in boxes:
            crossings = np.sort([(np.subtract(corner, sensor)) / rays for corner in box], axis=0)
            near, far = crossings[0].max(axis=1), crossings[1].min(axis=1)
            ranges.append(np.where((near < far) & (near > 0), near, np.inf))
        for x, y, radius, height in cups:
            offset, flat = np.array([x, y]) - sensor[:2], rays[:, :2]
            middle = flat @ offset / (flat**2).sum(axis=1)
            half = np.sqrt(middle**2 - (offset @ offset - radius**2) / (flat**2).sum(axis=1))
            walls = np.array([middle - half, middle + half])
            # A camera gets no return where it grazes the wall.
            seen = (sensor[2] + walls * rays[:, 2] < height) & (walls > 0)
            ranges.append(np.where(seen, np.where(half > 0.2 * radius, walls, -1), np.inf).min(axis=0))
    return np.min(ranges, axis=0), np.argmin(ranges, axis=0)


STACK = [([-0.3, 0.6, 0], [-0.1, 0.8, 0.08]), ([-0.25, 0.66, 0.08], [-0.15, 0.74, 0.2])]
SCREENED = [([0.0, 0.85, 0], [0.3, 0.92, 0.12]), ([0.1, 0.68, 0], [0.14, 0.72, 0.25])]
BOOK = [([-0.15, 0.38, 0], [0.05, 0.52, 0.025])]
CUP = [(0.17, 0.5, 0.05, 0.1)]


def tabletop(seed=0, boxes=STACK + SCREENED + BOOK, cups=CUP, pixels=360, pitch=45):
    """A depth camera's frame: z ahead and y down, with noise along the rays."""
    rng, turn = np.random.default_rng(seed), Rotation.from_euler("x", -90 - pitch, degrees=True)
    v, u = np.mgrid[-0.36 : 0.3 : 0.75j * pixels, -0.5 : 0.5 : 1j * pixels].reshape(2, -1)
    rays = np.c_[u, v, np.ones(len(u))]
    ranges, labels = cast(turn.apply(rays), np.array([0, 0, 0.65]), boxes, cups)
    hit = (ranges > 0) & (ranges < 3)
    return rays[hit] * (ranges[hit] + rng.normal(0, 0.001, hit.sum()) * ranges[hit] ** 2)[:, None], labels[
        hit
    ]


def street(seed=0, beams=48, columns=1200):
    """A spinning LiDAR's frame, between two walls and two rows of parked cars."""
    rng = np.random.default_rng(seed)
    boxes = [([-60, 9, 0], [60, 10, 8]), ([-60, -10, 0], [60, -9, 8])]
    for x in range(-21, 22, 7):
        for y in (-5.5, 3.7):
            start = x + rng.uniform(-0.6, 0.6)
            boxes.append(([start - 2, y, 0.2], [start + 2, y + 1.8, rng.uniform(1.2, 1.5)]))
    tilt, turn = np.radians(np.mgrid[-24 : 3 : 1j * beams, 0.1 : 360 : 360 / columns].reshape(2, -1))
    rays = np.c_[np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)]
    ranges, labels = cast(rays, np.array([0, 0, 1.9]), boxes)
    hit = ranges < 70
    return rays[hit] * (ranges[hit] + rng.normal(0, 0.015, hit.sum()))[:, None], labels[hit]


def overlaps(truth, labels):
    """The IoU of each true label (a row) with each segment."""
    shared = sparse.coo_array((np.ones(len(truth)), (truth, np.asarray(labels) + 1))).toarray()
    return (shared / np.maximum(shared.sum(axis=1)[:, None] + shared.sum(axis=0) - shared, 1))[:, 1:]


def f1(truth, labels, least=20):
    """Of the segments and true labels with at least `least` points, matched at an IoU over a half."""
    matched = (overlaps(truth, labels) > 0.5)[np.bincount(truth) >= least].sum()
    return (
        2
        * matched
        / ((np.bincount(truth) >= least).sum() + (np.bincount(np.asarray(labels) + 1)[1:] >= least).sum())
    )


def bush():
    """Foliage on a lawn, with a wisp that hangs clear of it."""
    rng = np.random.default_rng(0)
    leaves = np.r_[
        rng.uniform([2, 2, 0], [4, 4, 2], (9000, 3)), rng.uniform([4.22, 3, 1.5], [4.67, 3.5, 2], (150, 3))
    ]
    return joined([rectangle(rng, [0, 0, 0], [7, 0, 0], [0, 7, 0], 0.08), leaves], 0.002, rng)
