"""Matrix Market, through SciPy: a graph if it is square, and else measurements."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from .arrays import checked_sparse, dense_cloud, graph_or_rows
from .cloud import Cloud
from .edges import sparse_cloud
from .extensions import GZIP, read_bytes, unzipped

_COMMENTS = re.compile(rb"(\s*%.*\n)*")
_NUMBER_CHARACTERS = b"0123456789+-.eE \t\r\n"


def read(path: Path) -> Cloud:
    # The added line ending matters: SciPy's parser crashes on an unfinished last line.
    matrix = scipy.io.mmread(io.BytesIO(_plain_numbers(read_bytes(path) + b"\n")))
    if isinstance(matrix, np.ndarray):
        square = matrix.shape[0] == matrix.shape[1]
        return graph_or_rows(scipy.sparse.csr_array(matrix)) if square else dense_cloud(matrix)
    barcodes = _barcodes(path)
    if len(barcodes) == matrix.shape[1] != matrix.shape[0]:
        return replace(sparse_cloud(checked_sparse(matrix.T)), fields={"barcode": barcodes})
    return graph_or_rows(matrix)


def _plain_numbers(data: bytes) -> bytes:
    """Refuse anything but plain numbers: SciPy's parser crashes on a NUL, and reads "0,5" as 0."""
    body = _COMMENTS.sub(b"", data, count=1)
    if strange := body.translate(None, _NUMBER_CHARACTERS):
        position = len(data) - len(body) + body.index(strange[0])
        line = data.count(b"\n", 0, position) + 1
        raise ValueError(f"line {line} must hold plain numbers only, but has {chr(strange[0])!r}")
    return data


def _barcodes(path: Path) -> np.ndarray:
    """The cells' names, which Cell Ranger puts beside a ``matrix.mtx`` that has a column for each cell."""
    stem = unzipped(path).stem
    name = stem.removesuffix("matrix") + "barcodes.tsv"
    beside = [path.with_name(name + suffix) for suffix in ("", GZIP)] if stem.endswith("matrix") else []
    found = next(filter(Path.is_file, beside), None)
    return np.array(read_bytes(found).decode().splitlines() if found else [], object)
