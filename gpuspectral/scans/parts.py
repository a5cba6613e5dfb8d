"""The groups at the tree's own level, before any is joined to another. Their table is on the host."""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from .arrays import dot, unit
from .surface import Surface
from .terrain import Terrain

HOLLOW = 0.2  # the mean cosine between a part's normals and the way to its centre, from which it is an inside
BUMP = 2  # times the ground's thickness; a part that is lower in the mean is ground


class Parts(NamedTuple):
    labels: Array  # (nodes,) int32, on the device
    sizes: np.ndarray  # in nodes
    centres: np.ndarray  # (parts, 3)
    normals: np.ndarray  # (parts, 3) means
    bottoms: np.ndarray  # the least height over the ground; infinite if there is none
    tops: np.ndarray  # the greatest z
    ground: np.ndarray  # bool: a bump or a dip that the terrain missed
    hollow: np.ndarray  # bool: the inside of a vessel


def parts_of(backend: Backend, surface: Surface, labels: Array, count: int, terrain: Terrain) -> Parts:
    xp, heights = backend.xp, backend.take_rows(terrain.heights, surface.nodes)
    groups = backend.group(labels, count)
    sizes = groups.sizes.astype(float)[:, None]

    def means(*columns: Array) -> Array:
        return (backend.group_sums(groups, xp.column_stack(columns).astype(float)) / sizes).astype(np.float32)

    centres, z = means(surface.points), surface.points[:, 2]
    inward = dot(surface.normals, unit(backend, backend.take_rows(centres, labels) - surface.points))
    bottoms = heights[backend.least_of_groups(labels, count, heights)]
    tops, mean = z[backend.least_of_groups(labels, count, -z)], means(surface.normals, inward, abs(heights))
    table = backend.to_host(xp.column_stack([centres, mean, bottoms, tops, sizes]))
    inward, heights, bottoms, tops, sizes = table[:, 6:].T
    bottoms = bottoms if terrain.thickness else np.full(count, np.inf)
    ground = heights < BUMP * terrain.thickness
    return Parts(labels, sizes, table[:, :3], table[:, 3:6], bottoms, tops, ground, inward > HOLLOW)
