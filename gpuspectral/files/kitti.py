"""LiDAR frames as bare float32 records: KITTI's ``.bin`` and nuScenes' ``.pcd.bin``."""

from pathlib import Path

import numpy as np

from .cloud import AXES, Cloud, is_whole

_KITTI = (*AXES, "intensity")
_NUSCENES = (*_KITTI, "ring")
_FARTHEST = 1e7  # metres, with room for map coordinates; other bytes read as floats go far beyond it
_BRIGHTEST = 65_535


def read(path: Path) -> Cloud:
    """There is no header, so the values must show that the records have the width that is assumed."""
    values = np.fromfile(path, "<f4")
    for names in [_NUSCENES] if path.name.lower().endswith(".pcd.bin") else [_KITTI, _NUSCENES]:
        if path.stat().st_size % (len(names) * values.itemsize) == 0:
            records = values.reshape(-1, len(names))
            if _is_a_frame(records):
                return Cloud(dict(zip(names, records.T, strict=True)), AXES, viewpoint=np.zeros(len(AXES)))
    raise ValueError(
        "it is truncated, or is not float32 records of x, y, z and intensity as in KITTI, "
        "or of those and a ring as in nuScenes"
    )


def _is_a_frame(records: np.ndarray) -> bool:
    """Whether the values fit. At a wrong width, coordinates land among the intensities, some negative."""
    xyz, added = records[:, : len(AXES)], records[:, len(AXES) :]
    far = np.isfinite(xyz) & (abs(xyz) > _FARTHEST)
    return not (far.any() or ((added < 0) | (added > _BRIGHTEST)).any()) and is_whole(added[:, 1:])
