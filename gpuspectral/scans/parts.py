"""The groups at the tree's own level, before any is joined to another. Their table is on the host."""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from .arrays import dot, unit
from .surface import Surface

HOLLOW = 0.2  # the mean cosine between a part's normals and the way to its centre, from which it is an inside
LEAST_INSIDE = 30  # nodes; smaller parts look hollow by noise
CLEAN = 0.2  # the roughness of a clean plane, as a depth camera sees it
FOOT = 1.5  # times the ground's thickness is the height of a part's foot; a part no higher is a bump
GENTLE = 0.9  # the mean z of the normals, in a part and in its foot, from which it is a rise in the ground
SHALLOW = 0.1  # the most that the mean height of such a rise is of its width


class Parts(NamedTuple):
    labels: Array  # (nodes,) int32, on the device
    sizes: np.ndarray  # in nodes
    centres: np.ndarray  # (parts, 3)
    normals: np.ndarray  # (parts, 3) means
    roughness: np.ndarray  # means
    clean: np.ndarray  # the share of the nodes that lie on a clean plane
    heights: np.ndarray  # the mean distance from the ground
    bottoms: np.ndarray  # the least height over the ground
    tops: np.ndarray  # the greatest z
    hollow: np.ndarray  # bool: the inside of a vessel
    bulging: np.ndarray  # bool: the outside of something
    ground: np.ndarray  # bool: a bump, or a mound or dip with no step at its foot, that the terrain missed


def parts_of(
    backend: Backend, surface: Surface, labels: Array, count: int, heights: Array, thickness: float
) -> Parts:
    """`heights` are those of the surface's nodes over a ground of this thickness."""
    xp, groups, points = backend.xp, backend.group(labels, count), surface.points
    sizes = (groups.starts[1:] - groups.starts[:-1])[:, None]
    centres = (backend.group_sums(groups, points.astype(float)) / sizes).astype(np.float32)
    inward = dot(surface.normals, unit(backend, backend.take_rows(centres, labels) - points))
    apart, columns = (
        abs(heights),
        [surface.normals, surface.roughness, (surface.roughness < CLEAN).astype(np.float32), inward],
    )
    foot = (apart < FOOT * thickness).astype(np.float32)
    sums = backend.group_sums(groups, xp.column_stack([*columns, apart, foot, foot * surface.normals[:, 2]]))
    boxes = backend.group_boxes(groups, xp.column_stack([heights, heights, points[:, 2]]))
    table = backend.to_host(xp.column_stack([sizes, boxes[:, 0, 0], boxes[:, 1, 2], centres, sums]))

    (sizes, bottoms, tops), centres, means = table[:, :3].T, table[:, 3:6], table[:, 6:] / table[:, :1]
    normals, (roughness, clean, inward, height, feet, level) = means[:, :3], means[:, 3:].T
    width = np.sqrt(sizes)
    rise = (
        (normals[:, 2] > GENTLE) & (level > GENTLE * feet) & (feet * width > 1) & (height < SHALLOW * width)
    )
    hollow, ground = (inward > HOLLOW) & (sizes >= LEAST_INSIDE), rise | (height < FOOT * thickness)
    bulging = (inward < -HOLLOW) & (sizes >= LEAST_INSIDE)
    return Parts(
        labels, sizes, centres, normals, roughness, clean, height, bottoms, tops, hollow, bulging, ground
    )
