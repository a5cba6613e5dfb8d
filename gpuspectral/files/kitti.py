"""Points as bare float32 records: KITTI's ``.bin``, nuScenes' ``.pcd.bin``, and any width that is given.

Such a file may be one frame or a registered map, so it does not say where a sensor stood.
"""

from functools import partial
from pathlib import Path

import numpy as np

from .cloud import Cloud
from .fields import AXES

_NAMES = {4: (*AXES, "intensity"), 5: (*AXES, "intensity", "ring")}  # of KITTI and of nuScenes
_FARTHEST = 1e7  # metres, with room for map coordinates; other bytes read as floats go far beyond it
_WIDTHS, _COMPARED, _ALIKE = range(1, 17), 100_000, 0.9


def read(path: Path, width: int | None = None) -> Cloud:
    values = np.fromfile(path, "<f4")
    if width is None:
        width = 5 if path.name.lower().endswith(".pcd.bin") else _period(values[:_COMPARED])
    if width < len(AXES):
        raise ValueError(f"--bin-width must be at least 3, for x, y and z, got {width}")
    records = values[: len(values) // width * width].reshape(-1, width)
    xyz = records[:, : len(AXES)]
    if records.nbytes != path.stat().st_size or (np.isfinite(xyz) & (abs(xyz) > _FARTHEST)).any():
        raise ValueError(f"it is truncated, or is not float32 records of {width} numbers: see --bin-width")
    names = _NAMES.get(width, (*AXES, *(f"column_{position}" for position in range(len(AXES), width))))
    return Cloud(dict(zip(names, records.T, strict=True)), AXES)


def _period(values: np.ndarray) -> int:
    """The least width at which a column's numbers are about as alike as at any, if that is 4 or 5.

    Two numbers of one column differ less, on average, than two of a mixture of columns, by the columns'
    energy distance (Székely and Rizzo, 2013). The square root keeps the widest column from deciding alone.
    A record is compared with the next, and else with one at random, since a sensor may interleave its beams.
    """
    values = np.where(np.isfinite(values), values, 0).astype(float)
    tables = [values[: len(values) // w * w].reshape(-1, w) for w in _WIDTHS if 2 * w <= len(values)]
    for others in (partial(np.roll, shift=1, axis=0), np.random.default_rng(0).permutation) if tables else ():
        gaps = np.array([np.sqrt(abs(table - others(table))).mean() for table in tables])
        if (width := _WIDTHS[np.argmax(_ALIKE * gaps <= gaps.min())]) in _NAMES:
            return width
    raise ValueError("its numbers are not in fours, as in KITTI: say how many a point has with --bin-width")
