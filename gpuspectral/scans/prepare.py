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
        upright=choices.scene == "trees",
    )


def thinned(backend: Backend, rows: Array, survey: Survey, choices: Choices, given: Given) -> Scan:
    """Again with another voxel size, if the survey's voxels turn out too small or too few."""
    scan, wanted = scan_of(backend, rows, survey, choices.scene, given), choices.n_segments or 1
    for _ in range(0 if choices.voxel_size else RETRIES):
        size = len(scan.ground)
        if size < min(wanted, len(rows)):
            factor = FINER
        elif scan.terrain.thickness == THICKEST and choices.scene == "objects" and size > 100 * wanted:
            factor = COARSER
        else:
            break
        survey = replace(survey, voxel=survey.voxel * factor)
        scan = scan_of(backend, rows, survey, choices.scene, given)
    return scan


def scan_of(backend: Backend, rows: Array, survey: Survey, scene: str, given: Given | None = None) -> Scan:
    nodes = thin(backend, rows, survey, given)
    if nodes.ground is not None and backend.count(nodes.ground > 0):
        terrain = terrain_through(backend, nodes.points, nodes.ground > 0)
    else:
        terrain = terrain_under(backend, nodes.points, forest=scene == "trees")
    ground = abs(terrain.heights) < terrain.thickness
    # Given normals that point into the ground are all reversed, or are those of a solid's underside.
    if nodes.facing is not None and not nodes.seen:
        downward = backend.count(ground & (nodes.facing[:, 2] < 0))
        nodes = replace(nodes, facing=None) if 2 * downward > backend.count(ground) else nodes
    return Scan(survey, nodes, terrain, ground)
