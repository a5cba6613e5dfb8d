"""What PLY, PCD and PTX share: a text header, then fixed records as text or binary."""

import itertools
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import numpy as np

from .cloud import Fields, flattened, require_count

_LONGEST_HEADER_LINE = 1 << 20
_CRS = "crs "
_CRS_PIECE = 200  # RPly, which many viewers use, refuses header lines past 1,024 bytes
_ROWS_AT_ONCE = 65_536


def header_lines(file: BinaryIO) -> Iterator[str]:
    """Lines that are not blank, for as long as the caller takes them."""
    while line := file.readline(_LONGEST_HEADER_LINE):
        if line.strip():
            yield line.decode("utf-8", "surrogateescape").rstrip("\r\n")
    raise ValueError("its header has no end: it is truncated or of another format")


def write_header(file: BinaryIO, lines: list[str]) -> None:
    file.write("".join(line + "\n" for line in lines).encode("utf-8", "surrogateescape"))


def crs_comments(crs: str) -> list[str]:
    """The coordinate reference system as comments: neither format has a place of its own for it."""
    text = " ".join(crs.splitlines())
    return [_CRS + text[start : start + _CRS_PIECE] for start in range(0, len(text), _CRS_PIECE)]


def crs_from(comments: list[str]) -> str:
    return "".join(comment.removeprefix(_CRS) for comment in comments if comment.startswith(_CRS))


def bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def read_binary(file: BinaryIO, record: np.dtype, count: int) -> Fields:
    require_count(count, min(count, bytes_left(file) // record.itemsize))
    return _by_name(np.fromfile(file, record, count))


def read_text(file: BinaryIO, record: np.dtype, count: int) -> Fields:
    """The next ``count`` lines that are not blank."""

    def numbered() -> Iterator[tuple[int, str]]:
        file.seek(0)
        first = file.read(start).count(b"\n") + 1
        return enumerate((line.decode("latin-1") for line in file), first)

    start = file.tell()
    fields = parse_rows(
        itertools.islice((line for line in file if not line.isspace()), count), record, numbered
    )
    require_count(count, len(next(iter(fields.values()))))
    return fields


def parse_rows(
    lines: Iterable[str] | Iterable[bytes],
    record: np.dtype,
    numbered: Callable[[], Iterable[tuple[int, str]]],
) -> Fields:
    """Lines of numbers. ``numbered`` gives them again with their numbers, to say where an error is.

    Floats are read as float64 whatever ``record`` says: map coordinates are often declared single.
    """
    kinds = {name: record[name] for name in record.names or ()}
    wide = [(name, np.dtype("f8") if k.base.kind == "f" else k.base, k.shape) for name, k in kinds.items()]
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # no rows: the caller reports it
            return _by_name(np.loadtxt(lines, wide, comments=None, ndmin=1))
    except ValueError as error:
        columns = [(name, kind) for name, kind, shape in wide for _ in range(math.prod(shape))]
        faults = (_fault(number, line.split(), columns) for number, line in numbered())
        raise ValueError(next(filter(None, faults), str(error))) from error


def _fault(line: int, words: list[str], columns: list[tuple[str, np.dtype]]) -> str:
    if words and len(words) != len(columns):
        return f"line {line} has {len(words)} numbers and not {len(columns)}: it is truncated or damaged"
    for word, (name, kind) in zip(words, columns, strict=False):
        try:
            kind.type(word)
        except (ValueError, OverflowError):
            return f"line {line}: {word[:60]!r} in the column {name!r} is not a number of type {kind.name}"
    return ""


def write_binary(file: BinaryIO, fields: Fields, types: list[np.dtype]) -> None:
    record = [(name, kind, fields[name].shape[1:]) for name, kind in zip(fields, types, strict=True)]
    for batch in batches(fields):
        rows = np.empty(len(next(iter(batch.values()))), record)
        for name, values in batch.items():
            rows[name] = values
        file.write(rows.data)


def write_text(file: BinaryIO, fields: Fields) -> None:
    file.writelines(f"{' '.join(row)}\n".encode() for row in text_rows(flattened(fields)))


def text_rows(columns: Fields) -> Iterator[tuple[str, ...]]:
    """Numbers with the fewest digits that read back exactly."""
    for batch in batches(columns):
        yield from zip(*(map(repr, values.tolist()) for values in batch.values()), strict=True)


def batches(fields: Fields) -> Iterator[Fields]:
    """The rows a few at a time, so that writing needs little memory."""
    for start in range(0, len(next(iter(fields.values()))), _ROWS_AT_ONCE):
        yield {name: values[start : start + _ROWS_AT_ONCE] for name, values in fields.items()}


def _by_name(rows: np.ndarray) -> Fields:
    native = rows.astype(rows.dtype.newbyteorder("="), copy=False)
    return {name: native[name] for name in rows.dtype.names or ()}
