"""Which way is up, from a sample of a scan on the host. `flat` marks the points that lie on a plane.

Most frames have z up, some have y, and a camera's frame is as tilted as the camera was.
"""

import numpy as np

from .arrays import TINY, dot

Y, Z = np.eye(3)[1:]

ALIKE = 0.97  # the cosine between normals that face the same way: 14°
CONVENTION = 0.2  # an upright frame is believed if its level planes have this share of the best plane's votes
PLANAR = 0.1  # of the sample; with fewer on planes, as in a wood, those are chance
LEAST_PLANES = 8  # points, which a sensor's noisy planes must have to be believed
BOX = 0.02  # of the sample lies outside the scene's box at each side
SHELL = 0.05  # of the box's width, at each side, holds the floor, the walls and the ceiling
LOW = 1 / 3  # of the box's height, under which most of what stands in it lies
INDOORS = 0.8  # of the sample has something far over or under it, in a room
SPIN = 3  # times as far along z as along y, in the mean square, go the rays of a sensor that spins about y
# the cosine within which a camera sees, and within which its floor faces the top of its picture: 60°
AHEAD = 0.5


def up_of(points: np.ndarray, normals: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """z for a low scan; z or else y, if level planes bear that out; otherwise the largest plane's normal."""
    low, high = np.quantile(points, [BOX, 1 - BOX], axis=0)
    if flat.sum() <= PLANAR * len(points) or (high - low)[2] < LOW * (high - low)[:2].min():
        return Z
    best, votes = _commonest(normals[flat], signed=False)
    _, level_y, level_z = (flat[:, None] & (abs(normals) > ALIKE)).T
    shares = (points - low) / (high - low + TINY)
    things = shares[(abs(shares - 0.5) < 0.5 - SHELL).all(axis=1)]
    _, in_y, in_z = np.median(things, axis=0) if len(things) else np.full(3, 0.5)
    if level_z.sum() >= CONVENTION * votes:  # in a room, walls face along both
        stands_in_z = min(in_z, np.quantile(shares[level_z, 2], 0.75)) < LOW
        return Y if in_y < LOW and level_y.sum() > level_z.sum() and not stands_in_z else Z
    if level_y.sum() >= CONVENTION * votes and (abs(best[1]) < ALIKE or abs(in_y - 0.5) > 0.5 - LOW):
        return (best * np.sign(best[1]) if abs(best[1]) > ALIKE else Y) * (1 if in_y < 1 - LOW else -1)
    return best * (1 if _leans(points @ best) >= 0 else -1)


def up_for_sensor(rays: np.ndarray, normals: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """The same where `rays` lead from a sensor, which every plane faces."""
    if flat.sum() < LEAST_PLANES:
        return Z
    normals = (normals * np.where(dot(normals, rays) > 0, -1, 1)[:, None])[flat]
    (best, votes), ahead = _commonest(normals, signed=True), _camera_axis(rays)
    _, in_y, in_z = (rays**2 / (dot(rays, rays)[:, None] + TINY)).mean(axis=0)
    if ahead is not None and ahead[2]:  # OpenCV's has y down and z ahead, and OpenGL's the reverse
        floors = normals[normals @ (-ahead[2] * Y) > AHEAD]
    elif in_z > SPIN * in_y and ahead is None:
        floors = normals[abs(normals[:, 1]) > ALIKE]
    elif (normals[:, 2] > ALIKE).sum() >= CONVENTION * votes:
        return Z
    else:
        floors = normals[(normals[:, 2] > AHEAD) & (ahead is not None)]
    floor, floor_votes = _commonest(floors, signed=True) if len(floors) else (best, 0)
    return floor if floor_votes >= CONVENTION * votes else best


def hangs(columns: np.ndarray, level: np.ndarray) -> bool:
    """Whether the scan is upside down: things hang under its level planes, and these form one surface.

    A row of `columns` has a point's height, and then those of its nearest as seen from above. A ceiling has
    things under it too, but nearly everywhere. So has a wide roof, but they all end at one level, the ground.
    """
    own, (low, high) = columns[:, 0], np.sort(columns, axis=1)[:, [1, -2]].T
    tall = np.quantile(high - low, 1 - BOX)
    things = high - low > LOW * tall
    over, under = ((level & (gap > LOW * tall)).sum() for gap in (high - own, own - low))
    if under <= max(2 * over, LEAST_PLANES) or things.mean() > INDOORS:
        return False
    one_surface = np.quantile((high - np.median(columns, axis=1))[level], 3 / 4) < tall / 10
    return bool(one_surface and low[things].std() > (1 - LOW) * high[things].std())


def faces_camera(rays: np.ndarray, planes: np.ndarray) -> bool:
    """A camera that faces a wall or a bin has one range and one spacing, but things stand on its side."""
    ahead = _camera_axis(rays)
    if ahead is None or not len(planes):
        return False
    normal = _commonest(planes, signed=False)[0]
    return abs(normal @ ahead) > AHEAD and _leans(rays @ (normal * np.sign(normal @ ahead))) < 0


def upright_axes(up: np.ndarray) -> np.ndarray:
    """A rotation that takes `up` to z, and leaves x as nearly as it can."""
    across = np.eye(3)[int(abs(up[0]) > ALIKE)]
    across = across - up * (across @ up)
    across /= np.linalg.norm(across)
    return np.array([across, np.cross(up, across), up])


def _camera_axis(rays: np.ndarray) -> np.ndarray | None:
    """The axis, with its sign, near which nearly all the rays lie."""
    directions = rays / np.sqrt(dot(rays, rays) + TINY)[:, None]
    mean = directions.mean(axis=0)
    axis = np.sign(mean) * np.eye(3)[abs(mean).argmax()]
    return axis if np.mean(directions @ axis > AHEAD) > 0.9 else None


def _leans(heights: np.ndarray) -> float:
    """Positive if more lies far above the densest level than far below it."""
    ordered, part = np.sort(heights), max(len(heights) // 8, 1)
    level = ordered[(ordered[part:] - ordered[:-part]).argmin() + part // 2]
    return float(np.quantile(ordered, [BOX, 1 - BOX]).sum() - 2 * level)


def _commonest(normals: np.ndarray, signed: bool) -> tuple[np.ndarray, int]:
    """The direction that most normals face, and how many do."""
    cosines = normals[:: -(-len(normals) // 128)] @ normals.T
    alike = (cosines if signed else np.abs(cosines)) > ALIKE
    best = alike.sum(axis=1).argmax()
    total = (np.sign(cosines[best]) * alike[best]).astype(float) @ normals
    return total / np.linalg.norm(total), int(alike[best].sum())
