"""What a sample of a scan settles for all of it: the voxel size, the viewpoint, and which way is up."""

from dataclasses import dataclass

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.surfaces import VOXEL_REACH
from ..points.cloud import choose_frame, refuse_rows
from .arrays import where

SAMPLE = 2048  # rows; their median spacing is good to 2%
AROUND = 8  # neighbours in the sample, which give its spacing and its planes
STRAY = 1000  # typical distances from the centre; a row past this has no say in the sample's grid
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # multiplicative hashing (Knuth)

UNTHINNED = 20_000  # points; fewer have no detail to spare
MOST_THINNING = 6.25  # points to a voxel: enough to even out scan lines and a depth camera's steps
LAYERS = 30  # voxels of height are kept if the points allow, as an aerial survey needs all that it has
FOREST_LAYERS = 40  # more, so that the window of a treetop is some voxels wide
VOXELS_EACH = 12  # at least, for each of a given number of segments

ALIKE = 0.97  # the cosine between normals that face the same way: 14°
FLAT = 0.25  # the roughness under which a plane of the sample has a vote
CONVENTION = 0.2  # an upright frame is believed if its level planes have this share of the best plane's votes
FALLOFF = 0.5  # the least correlation between the logarithms of range and spacing in a sensor's frame
HIDDEN = 0.2  # the most of a sensor's sample that seems to lie behind its neighbour in direction


@dataclass(frozen=True)
class Survey:
    """In the caller's coordinates. A point's place in voxels is axes @ (point − origin) / voxel."""

    origin: np.ndarray  # (3,) a place in the middle of the scan
    axes: np.ndarray  # (3, 3) orthonormal rows; the last points up
    voxel: float
    viewpoint: np.ndarray | None  # (3,) if one sensor saw everything

    def place(self, point: np.ndarray) -> np.ndarray:
        return self.axes @ (point - self.origin) / self.voxel


def survey_of(
    backend: Backend,
    rows: Array,
    viewpoint: np.ndarray | None = None,
    voxel: float | None = None,
    *,
    total: int | None = None,
    segments: int = 1,
    find_sensor: bool = True,
    upright: bool = False,
) -> Survey:
    """Settle what is not given. `rows` may be a random part of a scan of `total` rows.

    `segments` is how many the voxels must allow, and `upright` says that this is a forest, with z up.
    """
    sample, distinct = _sample(backend, rows)
    distinct *= (total or len(rows)) / len(rows)
    origin = np.median(sample, axis=0)
    size = float(np.median(np.abs(sample - origin).max(axis=1))) or 1.0
    if len(sample) <= AROUND:
        return Survey(origin, np.eye(3), voxel or size / LAYERS, viewpoint)

    points = ((sample - origin) / size).clip(-STRAY, STRAY)
    reach, normals, flat = _planes(backend, points)
    sensor = None if viewpoint is None else (viewpoint - origin) / size
    if sensor is None and find_sensor and _seen_from(backend, -origin / size, points, reach, normals[flat]):
        viewpoint, sensor = np.zeros(3), -origin / size
    up = np.eye(3)[2] if upright else _up(points, normals, flat, sensor)

    # On a surface, AROUND points of the sample cover π reach², and the scan is denser by distinct / sample.
    spacing = float(np.median(reach)) * np.sqrt(np.pi / AROUND * len(sample) / distinct)
    thinning = min(distinct / UNTHINNED, distinct / (VOXELS_EACH * segments), MOST_THINNING)
    height = np.ptp(np.quantile(points @ up, [0.005, 0.995])) if sensor is None else np.inf
    layers = FOREST_LAYERS if upright else LAYERS
    chosen = max(min(spacing * np.sqrt(thinning), height / layers), spacing * min(np.sqrt(thinning), 1))
    return Survey(origin, upright_axes(up), voxel or float(chosen * size), viewpoint)


def _sample(backend: Backend, rows: Array) -> tuple[np.ndarray, float]:
    """Distinct rows in Morton order, and an estimate of how many the scan has.

    They are picked by their place in the bounding box, so neither the rows' order nor the unit matters.
    """
    xp, frame = backend.xp, choose_frame(backend, rows, cosine=False)
    box = backend.bounds(rows, frame.centre, STRAY / frame.scale)
    if box is None:
        refuse_rows(backend, ~xp.isfinite(rows).all(axis=1), "X", "NaN or infinity", "remove them")
    if box is None or (box[0] > box[1]).any():
        box = frame.centre + np.array([[-STRAY], [STRAY]]) / frame.scale
    width = float(np.ptp(box, axis=0).max()) or 1.0
    keys = backend.to_voxels(rows, box[0], np.eye(3) * (VOXEL_REACH - 1) / width).keys
    hashes = keys * SCRAMBLE
    hashes = (hashes ^ hashes >> np.uint64(32)) * SCRAMBLE
    share = min(SAMPLE / len(rows), 1.0)
    while True:
        picked = where(backend, hashes <= np.uint64(min(int(share * 2**64), 2**64 - 1)))
        picked = picked[xp.unique(keys[picked], return_index=True)[1]] if len(picked) else picked
        if len(picked) >= SAMPLE // 2 or share == 1:
            return backend.to_host(backend.take_rows(rows, picked)).astype(float), len(picked) / share
        share = min(share * SAMPLE / max(len(picked), 1), 1.0)  # most rows were copies


def _planes(backend: Backend, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sampled point's distance to its last neighbour, its normal, and whether it lies on a plane."""
    placed = backend.from_host(points.astype(np.float32))
    neighbours = backend.tree_neighbours(placed, AROUND)
    normals, roughness = backend.fit_planes(placed, neighbours.indices)
    found = backend.to_host(backend.xp.column_stack([neighbours.squared[:, -1], roughness, normals]))
    return np.sqrt(found[:, 0].astype(float)) + 1e-12, found[:, 2:], found[:, 1] < FLAT


def _seen_from(
    backend: Backend, place: np.ndarray, points: np.ndarray, reach: np.ndarray, planes: np.ndarray
) -> bool:
    """Whether a sensor stood at `place`: its points thin out with range, and none lies behind another."""
    rays = points - place
    ranges = np.linalg.norm(rays, axis=1) + 1e-12
    if np.median(ranges) > STRAY or np.ptp(reach) == 0 or np.ptp(ranges) == 0:
        return False
    falls_off = np.corrcoef(np.log(ranges), np.log(reach))[0, 1] > FALLOFF
    if not (falls_off or _faces_camera(rays, planes)):
        return False
    nearest = backend.tree_neighbours(backend.from_host((rays / ranges[:, None]).astype(np.float32)), 1)
    others = backend.to_host(nearest.indices)[:, 0]
    return bool(np.mean(np.linalg.norm(points - points[others], axis=1) > 2 * reach) < HIDDEN)


def _in_camera_frame(rays: np.ndarray) -> bool:
    """Depth cameras look along z, with y down, and see less than 60° to any side."""
    return bool(np.mean(rays[:, 2] > 0.5 * np.linalg.norm(rays, axis=1)) > 0.9)


def _faces_camera(rays: np.ndarray, planes: np.ndarray) -> bool:
    """A camera that faces a wall or a bin has one range and one spacing, but things stand on its side."""
    if not (len(planes) and _in_camera_frame(rays)):
        return False
    normal = _commonest(planes, signed=False)[0]
    return _leans(rays @ (normal * np.sign(normal[2]))) < 0


def _leans(heights: np.ndarray) -> float:
    """Positive if more lies far above the densest level than far below it."""
    ordered, part = np.sort(heights), max(len(heights) // 8, 1)
    level = ordered[(ordered[part:] - ordered[:-part]).argmin() + part // 2]
    return float(np.quantile(ordered, [0.02, 0.98]).sum() - 2 * level)


def _commonest(normals: np.ndarray, signed: bool) -> tuple[np.ndarray, int]:
    """The direction that most normals face, and how many do."""
    cosines = normals[:: -(-len(normals) // 128)] @ normals.T
    alike = (cosines if signed else np.abs(cosines)) > ALIKE
    best = alike.sum(axis=1).argmax()
    total = (np.sign(cosines[best]) * alike[best]).astype(float) @ normals
    return total / np.linalg.norm(total), int(alike[best].sum())


def _up(points: np.ndarray, normals: np.ndarray, flat: np.ndarray, sensor: np.ndarray | None) -> np.ndarray:
    """The normal of the largest plane, unless the frame's own convention has a plane to show for it."""
    z, normals = np.eye(3)[2], normals[flat]
    if len(normals) < AROUND:
        return z
    if sensor is not None:
        normals = normals * np.where((normals * (sensor - points[flat])).sum(axis=1) < 0, -1, 1)[:, None]
    best, votes = _commonest(normals, signed=sensor is not None)
    level = normals[:, 2] > ALIKE
    if level.sum() >= CONVENTION * votes:
        return best if sensor is not None and best[2] > ALIKE else z
    if sensor is None:
        return best * (1 if _leans(points @ best) >= 0 else -1)
    below = normals[normals[:, 1] < -0.5]
    if _in_camera_frame(points - sensor) and len(below):
        floor, floor_votes = _commonest(below, signed=True)
        return floor if floor_votes >= CONVENTION * votes else best
    return best


def upright_axes(up: np.ndarray) -> np.ndarray:
    """A rotation that takes `up` to z, and leaves x as nearly as it can."""
    across = np.eye(3)[int(abs(up[0]) > 0.9)]
    across = across - up * (across @ up)
    across /= np.linalg.norm(across)
    return np.array([across, np.cross(up, across), up])
