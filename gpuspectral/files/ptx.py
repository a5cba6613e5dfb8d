"""Leica's PTX: for each scan its grid's size, its pose, and a line for every cell of the grid."""

import itertools
from pathlib import Path
from typing import BinaryIO

import numpy as np

from . import records
from .cloud import AXES, NORMALS, RGB, Cloud, Fields
from .extensions import open_bytes
from .stations import joined_scans

# The grid's columns and rows, the scanner's position and three axes, and a 4 by 4 matrix.
_HEADER_WIDTHS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]
_FIELDS = (*AXES, "intensity", *RGB, *NORMALS)
_POINT_WIDTHS = (3, 4, 7, 10)


def read(path: Path) -> Cloud:
    scans: list[Fields] = []
    positions = []
    with open_bytes(path) as file:
        while header := list(itertools.islice((line for line in file if line.strip()), len(_HEADER_WIDTHS))):
            count, matrix = _parse_header(header, len(scans))
            if count:
                scans.append(_registered(_read_points(file, count), matrix))
                positions.append(matrix[3, :3])
    fields, viewpoint = joined_scans(scans, positions)
    return Cloud(fields, AXES, viewpoint=viewpoint)


def _parse_header(lines: list[bytes], scan: int) -> tuple[int, np.ndarray]:
    rows = [line.decode("utf-8-sig").split() for line in lines]
    if list(map(len, rows)) != _HEADER_WIDTHS:
        raise ValueError(
            f"scan {scan + 1} does not start with PTX's ten lines of sizes, position, axes and matrix"
        )
    return int(rows[0][0]) * int(rows[1][0]), np.array(rows[-4:], np.float64)


def _read_points(file: BinaryIO, count: int) -> Fields:
    start = file.tell()
    width = len(next((line for line in file if line.strip()), b"").split())
    file.seek(start)
    if width not in _POINT_WIDTHS:
        raise ValueError(
            f"it is truncated, or a point is not x, y, z, intensity and colour: got {width} numbers"
        )
    fields = records.read_text(file, np.dtype([(name, "f8") for name in _FIELDS[:width]]), count)
    for name in fields.keys() & RGB:
        if fields[name].max() > 1:
            fields[name] = fields[name].astype(np.uint8)
    return fields


def _registered(fields: Fields, matrix: np.ndarray) -> Fields:
    """Move the points out of the scanner's frame, where (0, 0, 0) means no return. `matrix` acts on rows."""
    local = np.column_stack([fields[axis] for axis in AXES])
    local[~local.any(axis=1)] = np.nan
    fields |= zip(AXES, (local @ matrix[:3, :3] + matrix[3, :3]).T, strict=True)
    if NORMALS[0] in fields:
        normals = np.column_stack([fields[name] for name in NORMALS]) @ matrix[:3, :3]
        fields |= zip(NORMALS, normals.T, strict=True)
    return fields
