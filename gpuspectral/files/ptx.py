"""Leica's PTX: for each scan its grid's size, its pose, and a line for every cell of the grid."""

import itertools
from pathlib import Path

import numpy as np

from . import records
from .cloud import Cloud
from .extensions import open_bytes
from .fields import AXES, NORMALS, RGB, Fields

# The grid's columns and rows, the scanner's position and three axes, and a 4 by 4 matrix.
_HEADER_WIDTHS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]
_FIELDS = (*AXES, "intensity", *RGB, *NORMALS)


def read(path: Path) -> Cloud:
    scans, positions = list[Fields](), []
    with open_bytes(path) as file:
        lines = (line for line in file if line.strip())
        while header := [line.decode("utf-8-sig").split() for line in itertools.islice(lines, 10)]:
            if list(map(len, header)) != _HEADER_WIDTHS:
                raise ValueError(f"scan {len(scans) + 1} does not start with PTX's ten header lines")
            if count := int(header[0][0]) * int(header[1][0]):
                first, matrix = next(lines, b"0 0 0"), np.array(header[-4:], np.float64)
                record = np.dtype([(name, "f8") for name in _FIELDS[: len(first.split())]])
                points = records.read_text(itertools.chain([first], lines), record, count)
                scans.append(_registered(points, matrix))
                positions.append(matrix[3, :3])
    fields, viewpoint = records.joined_scans(scans, positions)
    return Cloud(fields, AXES, viewpoint=viewpoint)


def _registered(fields: Fields, matrix: np.ndarray) -> Fields:
    """Move the points out of the scanner's frame, where (0, 0, 0) means no return. `matrix` acts on rows."""
    local = np.column_stack([fields[axis] for axis in AXES])
    local[~local.any(axis=1)] = np.nan
    fields |= zip(AXES, (local @ matrix[:3, :3] + matrix[3, :3]).T, strict=True)
    if NORMALS[0] in fields:
        normals = np.column_stack([fields[name] for name in NORMALS]) @ matrix[:3, :3]
        fields |= zip(NORMALS, normals.T, strict=True)
    return fields | {n: fields[n].astype(np.uint8) for n in fields.keys() & RGB if fields[n].max() > 1}
