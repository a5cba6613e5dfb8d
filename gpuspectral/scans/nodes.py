"""Thinning a scan to one node for each voxel that holds points."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.surfaces import VOXEL_REACH
from .arrays import dot, group_keys, unit
from .survey import Survey

STRAY_SHARE = 0.01  # of the voxels' rows may lie beyond the keys' reach, where they are drawn in to its edge


class Given(NamedTuple):
    """What the caller knows of each row besides its place."""

    normals: Array | None = None  # (rows, 3); a row of zeros or NaN is unknown
    sensors: Array | None = None  # (rows, 3) where the sensor stood
    features: Array | None = None  # (rows, f) float, finite
    ground: Array | None = None  # (rows,) bool


@dataclass(frozen=True, eq=False)
class Nodes:
    """In Morton order, with z up and the voxel as the unit of length. Values are float32 means over rows."""

    points: Array  # (n, 3)
    keys: Array  # (n,) uint64, ascending, of the voxels
    counts: Array  # (n,) rows
    node_of_row: Array  # (rows,) int32
    facing: Array | None = None  # (n, 3) a direction on the outer side of the surface
    seen: bool = False  # whether `facing` leads to a sensor, and is not a given normal
    features: Array | None = None  # (n, f) in the caller's units, less a constant
    ground: Array | None = None  # (n,) the share of rows that were given as ground


def thin(backend: Backend, rows: Array, survey: Survey, given: Given | None = None) -> Nodes:
    xp, given, axes = backend.xp, given or Given(), survey.axes / survey.voxel
    points, keys = backend.to_voxels(rows, survey.origin, axes)
    _refuse_if_too_wide(backend, rows, points, survey.voxel)
    voxels = group_keys(backend, keys)
    keys, counts = backend.take_rows(keys, voxels.firsts), voxels.sizes.astype(np.float32)

    def mean(values: Array) -> Array:
        # In float64 the sum is all but exact, so that the rows' order leaves no trace.
        sums = backend.group_sums(voxels, xp.ascontiguousarray(values, float))
        return (sums / (counts if values.ndim == 1 else counts[:, None])).astype(np.float32)

    centres, facing = mean(points), None
    if given.sensors is not None:
        facing = mean(unit(backend, backend.to_voxels(given.sensors, survey.origin, axes).points - points))
    elif survey.viewpoint is not None:
        facing = backend.from_host(survey.place(survey.viewpoint).astype(np.float32)) - centres
    elif given.normals is not None:
        known = xp.where(xp.isfinite(dot(given.normals, given.normals))[:, None], given.normals, 0)
        facing = mean(backend.to_voxels(unit(backend, known), np.zeros(3), survey.axes).points)
    # Less the first row, a time stamp keeps its steps in float32, and a constant column is exactly constant.
    features = None if given.features is None else mean(given.features - given.features[:1])
    ground = None if given.ground is None else mean(given.ground)
    seen = given.sensors is not None or survey.viewpoint is not None
    return Nodes(centres, keys, counts, voxels.labels, facing, seen, features, ground)


def _refuse_if_too_wide(backend: Backend, rows: Array, points: Array, voxel: float) -> None:
    """Far copies of one row lose nothing, and map coordinates often come with missing returns at 0."""
    beyond = abs(points) >= VOXEL_REACH
    if backend.count(beyond) <= STRAY_SHARE * len(points):
        return
    far = rows[beyond[:, 0] | beyond[:, 1] | beyond[:, 2]]
    if len(backend.xp.unique(far)) > STRAY_SHARE * len(points):
        raise ValueError(
            f"the scan reaches more than {VOXEL_REACH:,} voxels of {voxel:.3g} from its centre; segment its "
            "distant parts separately, or give a larger voxel_size"
        )
