"""What a sample of a scan settles for all of it: the voxel size, the viewpoint, and which way is up."""

from dataclasses import dataclass

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.surfaces import VOXEL_REACH
from ..points.cloud import choose_frame, refuse_rows
from .arrays import where
from .upward import faces_camera, up_for_sensor, up_of, upright_axes

SAMPLE = 2048  # rows; their median spacing is good to 2%
AROUND = 8  # neighbours in the sample, which give its spacing and its planes
STRAY = 1000  # typical distances from the centre; a row past this has no say in the sample's grid
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # multiplicative hashing (Knuth)

UNTHINNED = 20_000  # points; fewer have no detail to spare
MOST_THINNING = 6.25  # points to a voxel: enough to even out scan lines and a depth camera's steps
LAYERS = 30  # voxels of height are kept if the points allow, as an aerial survey needs all that it has
FOREST_LAYERS = 40  # more, so that the window of a treetop is some voxels wide
VOXELS_EACH = 12  # at least, for each of a given number of segments

FLAT = 0.25  # the roughness under which a plane of the sample has a vote
# The scatter of the spacings in direction, over that in space, is up to 0.75 from a sensor and else over 0.9.
EVEN = 0.85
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
    up: tuple[float, float, float] | None = None,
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
        return Survey(origin, upright_axes(np.array(up or (0, 0, 1.0))), voxel or size / LAYERS, viewpoint)

    points = ((sample - origin) / size).clip(-STRAY, STRAY)
    reach, normals, flat = _planes(backend, points)
    sensor = None if viewpoint is None else (viewpoint - origin) / size
    if sensor is None and find_sensor and _seen_from(backend, -origin / size, points, reach, normals[flat]):
        viewpoint, sensor = np.zeros(3), -origin / size
    if up or upright:
        top = np.array(up or (0, 0, 1.0))
    else:
        top = (
            up_of(points, normals, flat) if sensor is None else up_for_sensor(points - sensor, normals, flat)
        )

    # On a surface, AROUND points of the sample cover π reach², and the scan is denser by distinct / sample.
    spacing = float(np.median(reach)) * np.sqrt(np.pi / AROUND * len(sample) / distinct)
    thinning = min(distinct / UNTHINNED, distinct / (VOXELS_EACH * segments), MOST_THINNING)
    height = np.ptp(np.quantile(points @ top, [0.005, 0.995])) if sensor is None else np.inf
    layers = FOREST_LAYERS if upright else LAYERS
    chosen = max(min(spacing * np.sqrt(thinning), height / layers), spacing * min(np.sqrt(thinning), 1))
    return Survey(origin, upright_axes(top), voxel or float(chosen * size), viewpoint)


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
    """Whether a sensor stood at `place`: the points are evenly spread in direction, and none is hidden."""
    rays = points - place
    ranges = np.linalg.norm(rays, axis=1) + 1e-12
    if np.median(ranges) > STRAY:
        return False
    nearest = backend.tree_neighbours(backend.from_host((rays / ranges[:, None]).astype(np.float32)), AROUND)
    others, squared = backend.to_host(
        backend.xp.column_stack([nearest.indices[:, 0], nearest.squared[:, -1]])
    ).T
    even = np.log(squared + 1e-24).std() / 2 < EVEN * np.log(reach).std()
    hidden = np.linalg.norm(points - points[others.astype(int)], axis=1) > 2 * reach
    return bool(hidden.mean() < HIDDEN and (even or faces_camera(rays, planes)))
