"""What a file's name says: its format, and whether it is gzipped."""

import gzip
from pathlib import Path
from typing import BinaryIO, Literal, cast

GZIP = ".gz"
# Text tables, by what their extension says of their rows.
SCAN_TABLES = (".xyz", ".xyzi", ".xyzn", ".xyzrgb", ".pts", ".asc")  # the first three numbers are x, y and z
OTHER_TABLES = (".csv", ".tsv", ".txt")
EDGE_TABLES = (".edges", ".edgelist", ".ncol")

_GZIP_LEVEL = 6  # the gzip program's own default; Python's 9 takes three times as long to save 1 %


def unzipped(path: Path) -> Path:
    """The name without ``.gz``."""
    return path.with_suffix("") if path.suffix.lower() == GZIP else path


def extension(path: Path) -> str:
    """The extension in lower case, without ``.gz``."""
    return unzipped(path).suffix.lower()


def open_bytes(path: Path, mode: Literal["rb", "wb"] = "rb") -> BinaryIO:
    return cast(BinaryIO, path.open(mode) if path == unzipped(path) else gzip.open(path, mode, _GZIP_LEVEL))


def read_text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", "surrogateescape")


def read_bytes(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read()
