"""From rows to a scan: its nodes, and how high each stands over the ground."""

from dataclasses import dataclass, replace

import numpy as np

from ..backends.interface import Array, Backend
from .nodes import Given, Nodes, thin
from .survey import Survey, survey_of
from .terrain import THICKEST, Terrain, terrain_through, terrain_under

RETRIES = 3  # of the voxel size
COARSER = 1.7  # the factor on a voxel that is too small for the noise
FINER = 0.25  # and on one that leaves fewer nodes than segments were asked for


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


@dataclass(frozen=True, eq=False)
class Scan:
    survey: Survey
    nodes: Nodes
    terrain: Terrain
    ground: Array  # (nodes,) bool


def prepare(
    backend: Backend, rows: Array, choices: Choices, viewpoint: np.ndarray | None, given: Given
) -> Scan:
    """Survey the rows and thin them."""
    return thinned(backend, rows, survey_for(backend, rows, choices, viewpoint, given), choices, given)


def survey_for(
    backend: Backend,
    rows: Array,
    choices: Choices,
    viewpoint: np.ndarray | None,
    given: Given,
    total: int | None = None,
) -> Survey:
    """`rows` may be a random part of a scan of `total` rows."""
    return survey_of(
        backend,
        rows,
        viewpoint,
        choices.voxel_size,
        total=total,
        segments=choices.n_segments or 1,
        find_sensor=given.sensors is None,
        up=choices.up,
        upright=choices.scene == "trees",
    )


def thinned(backend: Backend, rows: Array, survey: Survey, choices: Choices, given: Given) -> Scan:
    """Again with another voxel size, if the survey's voxels turn out too small or too few."""
    scan, wanted = scan_of(backend, rows, survey, choices, given), choices.n_segments or 1
    for _ in range(0 if choices.voxel_size else RETRIES):
        size = len(scan.ground)
        if size < min(wanted, len(rows)):
            factor = FINER
        elif scan.terrain.thickness == THICKEST and choices.scene == "objects" and size > 100 * wanted:
            factor = COARSER
        else:
            break
        survey = replace(survey, voxel=survey.voxel * factor)
        scan = scan_of(backend, rows, survey, choices, given)
    return scan


def scan_of(backend: Backend, rows: Array, survey: Survey, choices: Choices, given: Given) -> Scan:
    nodes = thin(backend, rows, survey, given)
    if not choices.ground:
        terrain = Terrain(nodes.points[:, 2] - nodes.points[:, 2].min(), 0.0)
    elif nodes.ground is not None and backend.count(nodes.ground > 0):
        terrain = terrain_through(backend, nodes.points, nodes.ground > 0)
    else:
        terrain = terrain_under(backend, nodes.points, forest=choices.scene == "trees")
    ground = abs(terrain.heights) < terrain.thickness
    # Given normals that point into the ground are all reversed, or are those of a solid's underside.
    if nodes.facing is not None and not nodes.seen:
        downward = backend.count(ground & (nodes.facing[:, 2] < 0))
        nodes = replace(nodes, facing=None) if 2 * downward > backend.count(ground) else nodes
    return Scan(survey, nodes, terrain, ground)


def row_heights(backend: Backend, scan: Scan, rows: Array) -> Array:
    """The float32 height of each row over the terrain, in the caller's unit."""
    survey, nodes = scan.survey, scan.nodes
    z = backend.to_voxels(rows, survey.origin, survey.axes / survey.voxel).points[:, 2]
    under = backend.take_rows(nodes.points[:, 2] - scan.terrain.heights, nodes.node_of_row)
    return (z - under) * np.float32(survey.voxel)
