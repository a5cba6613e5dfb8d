"""What a file's name says: its format, and whether it is gzipped."""

import gzip
from pathlib import Path
from typing import BinaryIO, Literal, cast

GZIP = ".gz"
# Text tables, by what their extension says of their rows.
SCAN_TABLES = (".xyz", ".xyzi", ".xyzn", ".xyzrgb", ".pts", ".asc")  # the first three numbers are x, y and z
OTHER_TABLES = (".csv", ".tsv", ".txt")
EDGE_TABLES = (".edges", ".edgelist", ".ncol")
TEXT_TABLES = (*SCAN_TABLES, *OTHER_TABLES, *EDGE_TABLES)

_GZIP_LEVEL = 6  # the gzip program's own default; Python's 9 takes three times as long to save 1 %


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == GZIP


def unzipped(path: Path) -> Path:
    """The name without ``.gz``."""
    return path.with_suffix("") if is_gzipped(path) else path


def extension(path: Path) -> str:
    """The extension in lower case, without ``.gz``."""
    return unzipped(path).suffix.lower()


def open_bytes(path: Path, mode: Literal["rb", "wb"] = "rb") -> BinaryIO:
    return cast(BinaryIO, gzip.open(path, mode, _GZIP_LEVEL) if is_gzipped(path) else path.open(mode))


def read_bytes(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read()
