"""What the formats for scans share: a text header, fixed records as text or binary, and several stations."""

import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np

from .cloud import require_count
from .fields import AXES, Fields, flattened, is_numeric, merged

_CRS_PIECE = 200  # RPly, which many viewers use, refuses header lines past 1,024 bytes
_ROWS_AT_ONCE = 65_536


def header_lines(file: BinaryIO) -> Iterator[str]:
    """Lines that are not blank, for as long as the caller takes them."""
    while line := file.readline(1 << 20):  # a file of another format may be one long line
        if line.strip():
            yield line.decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    raise ValueError("its header has no end: it is truncated or of another format")


def crs_comments(mark: str, crs: str) -> list[str]:
    """The coordinate reference system as comments: neither PLY nor PCD has a place of its own for it."""
    text = " ".join(crs.splitlines())
    return [f"{mark} crs {text[start : start + _CRS_PIECE]}" for start in range(0, len(text), _CRS_PIECE)]


def crs_from(mark: str, comments: list[str]) -> str:
    return "".join(line.removeprefix(f"{mark} crs ") for line in comments if line.startswith(f"{mark} crs "))


def read_binary(file: BinaryIO, record: np.dtype, count: int) -> Fields:
    require_count(count, min(count, (os.fstat(file.fileno()).st_size - file.tell()) // record.itemsize))
    rows = np.fromfile(file, record, count).astype(record.newbyteorder("="), copy=False)
    return {name: rows[name] for name in record.names or ()}


def read_text(lines: Iterable[Any], record: np.dtype, count: int) -> Fields:
    """The next ``count`` lines that are not blank.

    Floats are read as float64 whatever ``record`` says: map coordinates are often declared single.
    """
    kinds = {name: record[name] for name in record.names or ()}
    wide = [(name, np.dtype("f8") if k.base.kind == "f" else k.base, k.shape) for name, k in kinds.items()]
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # no rows is reported below
            rows = np.loadtxt(itertools.islice((x for x in lines if x.strip()), count), wide, None, ndmin=1)
    except ValueError as error:
        raise ValueError(f"its points are truncated or damaged: {str(error).split('; use')[0]}") from error
    require_count(count, len(rows))
    return {name: rows[name] for name in kinds}


def write_rows(file: BinaryIO, fields: Fields, types: list[np.dtype], as_text: bool) -> None:
    if as_text:
        return file.writelines(map(str.encode, text_lines(flattened(fields))))
    record = [(name, kind, fields[name].shape[1:]) for name, kind in zip(fields, types, strict=True)]
    file.writelines(np.rec.fromarrays(batch, record).data for batch in _batches(fields))


def text_lines(columns: Fields, separator: str = " ", cell: Callable[[object], str] = str) -> Iterator[str]:
    """Many rows at a time. Numbers have the fewest digits that read back exactly; text passes ``cell``."""
    for batch in _batches(columns):
        numbers = [values.view("u1") if values.dtype == bool else values for values in batch]
        cells = [map(repr if is_numeric(values) else cell, values.tolist()) for values in numbers]
        yield "\n".join(map(separator.join, zip(*cells, strict=True))) + "\n"


def _batches(fields: Fields) -> Iterator[list[np.ndarray]]:
    """The rows a few at a time, so that writing needs little memory."""
    for start in range(0, len(next(iter(fields.values()))), _ROWS_AT_ONCE):
        yield [values[start : start + _ROWS_AT_ONCE] for values in fields.values()]


def joined_scans(scans: list[Fields], positions: list[np.ndarray]) -> tuple[Fields, np.ndarray | None]:
    """All the scans' fields, NaN where one lacks a field, and the position from which each row was seen."""
    if len(scans) < 2:
        return (scans[0], positions[0]) if scans else ({}, None)
    sizes, fields = [len(scan[AXES[0]]) for scan in scans], {}
    for name in {name: None for scan in scans for name in scan}:
        fields[name] = np.concatenate([s[name] if name in s else np.full(len(s["x"]), np.nan) for s in scans])
    return merged(fields, {"scan": np.repeat(range(len(scans)), sizes)}), np.repeat(positions, sizes, axis=0)
