"""What a sample of a scan settles for all of it: the voxel size, the viewpoint, and which way is up."""

from dataclasses import dataclass

import numpy as np

from ..backends.interface import Backend
from .arrays import TINY
from .sample import FARTHEST, SMALLEST, Sample
from .upward import ALIKE, faces_camera, hangs, up_for_sensor, up_of, upright_axes

AROUND = 8  # neighbours in the sample, which give its spacing and its planes
COLUMN = 16  # neighbours as seen from above, which span the height of what stands there
TALL = 0.97  # the quantile of those heights that stands for the scene's

UNTHINNED = 20_000  # voxels; a scan of fewer has no detail to spare
SPACINGS = 2.5  # across a voxel: enough to even out scan lines and a depth camera's steps
FEWEST_LAYERS, MOST_LAYERS = 16, 28  # voxels in the scene's height, however sparse or dense the points are
SMALL_LAYERS = 8  # voxels in the height of its smaller things, if that is finer
COARSEST = 6  # the fewest that rounded coordinates may leave
FOREST_LAYERS = 120  # the most in a forest, whose stems must stay apart
VOXELS_EACH = 12  # at least, for each of a given number of segments
RUNGS = 4  # sizes of voxel to an octave
BLOCK = 256  # voxels; the origin is a multiple of this from the corner of the scan's box

FLAT = 0.25  # the roughness under which a plane of the sample has a vote
# The scatter of the spacings in direction, over that in space, is up to 0.75 from a sensor and else over 0.9.
EVEN = 0.85
RANGE = 40  # times the scan's size is the farthest that a sensor stands from it
HIDDEN = 0.2  # the most of a sensor's sample that seems to lie behind its neighbour in direction


@dataclass(frozen=True)
class Choices:
    """What the caller asked for. None leaves a value to the data."""

    n_segments: int | None = None
    scene: str = "objects"
    voxel_size: float | None = None
    min_segment_size: int | None = None  # in rows
    detail: float = 1.0
    up: tuple[float, float, float] | None = None  # a unit vector
    ground: bool = True  # whether to look for one


@dataclass(frozen=True)
class Survey:
    """In the caller's coordinates. A point's place in voxels is axes @ (point − origin) / voxel."""

    origin: np.ndarray  # (3,) a place in the middle of the scan
    axes: np.ndarray  # (3, 3) orthonormal rows; the last points up
    voxel: float
    viewpoint: np.ndarray | None  # (3,) if one sensor saw everything
    height: float = 0.0  # of the taller things in the scene

    def place(self, point: np.ndarray) -> np.ndarray:
        return self.axes @ (point - self.origin) / self.voxel


def survey_of(
    backend: Backend, sample: Sample, choices: Choices, viewpoint: np.ndarray | None, find_sensor: bool = True
) -> Survey:
    """Settle what is not given."""
    centre, up = np.median(sample.rows, axis=0), np.array(choices.up or (0, 0, 1), float)
    size = float(np.median(np.abs(sample.rows - centre).max(axis=1))) or 1.0
    if len(sample.rows) <= COLUMN:
        return Survey(centre, upright_axes(up), choices.voxel_size or size / MOST_LAYERS, viewpoint)

    every = ((sample.rows - centre) / size).clip(-FARTHEST, FARTHEST)
    points, find_up = every[:SMALLEST], choices.up is None and choices.scene == "objects"
    reach, normals, flat = _planes(backend, points)
    if viewpoint is None and find_sensor:
        viewpoint = np.zeros(3) if _seen_from(backend, -centre / size, points, reach, normals[flat]) else None
    if find_up and viewpoint is None:
        up = up_of(points, normals, flat)
    elif find_up:
        up = up_for_sensor(points - (viewpoint - centre) / size, normals, flat)
    columns = _columns(backend, every @ upright_axes(up).T)
    if find_up and viewpoint is None and hangs(columns[: len(points)], flat & (abs(normals @ up) > ALIKE)):
        up = 0 - up

    # On a surface, AROUND points of the sample cover π reach², so the scan covers a square of this side.
    side = size * float(np.median(reach)) * np.sqrt(np.pi / AROUND * len(points))
    heights = size * np.diff(np.sort(columns, axis=1)[:, [1, -2]])
    height = float(np.quantile(heights, TALL))
    small = float(np.quantile(heights[heights >= height / 10], 1 / 4))
    finest = min(height / (FOREST_LAYERS if choices.scene == "trees" else MOST_LAYERS), small / SMALL_LAYERS)
    coarsest = height / FEWEST_LAYERS if viewpoint is None else np.inf  # a sensor may see only flat things
    voxel = choices.voxel_size or _unrounded(sample, _voxel(sample, choices, side, finest, coarsest), height)
    origin = sample.box[0] + np.round((centre - sample.box[0]) / (BLOCK * voxel)) * BLOCK * voxel
    return Survey(origin, upright_axes(up), voxel, viewpoint, height)


def _voxel(sample: Sample, choices: Choices, side: float, finest: float, coarsest: float) -> float:
    """A few spacings, within limits that the scene sets, so that more points do not make the voxel finer.

    The size is a rung of a fixed ladder down from the scan's width, and so a few rows more or less leave
    the grid as it is.
    """
    spacing = side / np.sqrt(sample.distinct)
    voxel = np.clip(SPACINGS * spacing, finest, coarsest)
    voxel = min(max(voxel, spacing), side / np.sqrt(max(UNTHINNED, VOXELS_EACH * (choices.n_segments or 1))))
    width = float(np.ptp(sample.box, axis=0).max()) or voxel
    return width * 2 ** (np.round(RUNGS * np.log2(voxel / width)) / RUNGS)


def _unrounded(sample: Sample, voxel: float, height: float) -> float:
    """Far from the origin, float32 has steps that a finer voxel would take for gaps."""
    rounded = (sample.rows.clip(-(2**100), 2**100).astype(np.float32) == sample.rows).all(axis=0)
    step = (2.0 ** (np.frexp(np.median(abs(sample.rows), axis=0))[1] - 24) * rounded).max()
    if step > max(voxel, height / COARSEST):
        raise ValueError(
            f"the coordinates have been rounded to float32, which this far from the origin has steps of "
            f"{step:.3g}, in a scene about {height:.3g} high; read them as float64, or subtract an origin "
            "before rounding"
        )
    return float(max(voxel, step))


def _columns(backend: Backend, points: np.ndarray) -> np.ndarray:
    """For each sampled point, its own z and then that of its nearest as seen from above."""
    plan = backend.from_host(points[:, :2].astype(np.float32))
    return np.c_[points[:, 2], points[backend.to_host(backend.tree_neighbours(plan, COLUMN).indices), 2]]


def _planes(backend: Backend, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sampled point's distance to its last neighbour, its normal, and whether it lies on a plane."""
    placed = backend.from_host(points.astype(np.float32))
    neighbours = backend.tree_neighbours(placed, AROUND)
    normals, roughness = backend.fit_planes(placed, neighbours.indices)
    found = backend.to_host(backend.xp.column_stack([neighbours.squared[:, -1], roughness, normals]))
    return np.sqrt(found[:, 0].astype(float)) + TINY, found[:, 2:], found[:, 1] < FLAT


def _seen_from(
    backend: Backend, place: np.ndarray, points: np.ndarray, reach: np.ndarray, planes: np.ndarray
) -> bool:
    """Whether a sensor stood at `place`: the points are evenly spread in direction, and none is hidden."""
    rays = points - place
    ranges = np.linalg.norm(rays, axis=1) + TINY
    if np.median(ranges) > RANGE:
        return False
    nearest = backend.tree_neighbours(backend.from_host((rays / ranges[:, None]).astype(np.float32)), AROUND)
    found = backend.xp.column_stack([nearest.indices[:, 0], nearest.squared[:, -1]])
    others, squared = backend.to_host(found).T
    even = np.log(squared + TINY).std() / 2 < EVEN * np.log(reach).std()
    hidden = np.linalg.norm(points - points[others.astype(int)], axis=1) > 2 * reach
    return bool(hidden.mean() < HIDDEN and (even or faces_camera(rays, planes)))
