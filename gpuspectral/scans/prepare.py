"""From rows to a scan: its nodes, and how high each stands over the ground."""

from dataclasses import dataclass, replace

import numpy as np

from ..backends.interface import Array, Backend
from ..sparse.memory import approve
from .nodes import Given, Nodes, thin
from .sample import sample_of
from .survey import Choices, Survey, survey_of
from .terrain import Terrain, no_terrain, terrain_under

BYTES_PER_NODE = 400  # at least, for the neighbours, the graph and the tree of a node that is not ground
RETRIES = 3  # with finer voxels, if points in clumps leave fewer nodes than the segments asked for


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
    survey = survey_of(backend, sample_of(backend, rows), choices, viewpoint, given.sensors is None)
    scan = scan_of(backend, rows, survey, choices, given)
    for _ in range(0 if choices.voxel_size else RETRIES):
        if len(scan.ground) >= min(choices.n_segments or 1, len(rows)):
            break
        scan = scan_of(backend, rows, replace(scan.survey, voxel=scan.survey.voxel / 4), choices, given)
    return scan


def scan_of(backend: Backend, rows: Array, survey: Survey, choices: Choices, given: Given) -> Scan:
    nodes = thin(backend, rows, survey, given)
    known = nodes.ground > 0 if nodes.ground is not None and backend.count(nodes.ground > 0) else None
    if choices.ground:
        terrain, ground = terrain_under(backend, nodes.points, survey.height / survey.voxel, known)
    else:
        terrain, ground = no_terrain(nodes.points)
    left = len(ground) - backend.count(ground)
    approve(backend, left * BYTES_PER_NODE, f"The graph of {left:,} voxels", "Use a larger voxel_size")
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
