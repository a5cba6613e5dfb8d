"""The rows of a text table as they stand in the file: where each begins, and which of them are data."""

import codecs
import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .extensions import read_bytes
from .layout import Layout, Row, is_comment, is_count, split_rows

_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 200_000  # rows of embeddings are long, and a few of them tell as much
_LEAST_SAMPLE_ROWS = 30
_MOST_SAMPLE_LINES = 10_000  # a stray quotation mark makes all that follows it look like one row
_BYTES_AT_ONCE = 1 << 25


def decoded(text: bytes) -> str:
    """Decode so that bytes which are not UTF-8, in names and text, are written back as they came."""
    return text.decode("utf-8", "surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def concatenated(texts: pa.Array) -> pa.Buffer:
    """The entries of an array of large strings, end to end, with no copy."""
    _, offsets, data = texts.buffers()
    start, stop = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]]
    return data[start:stop]


def joined(*parts: pa.Array | str) -> pa.Array:
    """Row by row, these columns and constants end to end."""
    columns = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*columns)


class Lines:
    """A whole file in memory. A line ends with LF, CR LF or CR, and includes that ending."""

    def __init__(self, path: Path) -> None:
        self.data = read_bytes(path)
        self.byte_order_mark = codecs.BOM_UTF8 if self.data.startswith(codecs.BOM_UTF8) else b""
        characters = np.frombuffer(self.data, np.uint8)
        ends = characters == ord("\n")
        if b"\r" in self.data:
            ends[:-1] |= (characters[:-1] == ord("\r")) & ~ends[1:]
        ends[-1:] = True
        # Of each line, and then the end.
        self.starts = np.r_[len(self.byte_order_mark), np.flatnonzero(ends) + 1]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, line: int) -> str:
        return decoded(self.data[self.starts[line] : self.starts[line + 1]])

    def onward(self, first: int = 0) -> Iterator[str]:
        return map(self.__getitem__, range(first, len(self)))

    def spans(self, bounds: np.ndarray) -> pa.Array:
        """The text from each of these lines to the next of them, with no copy."""
        buffers = [None, pa.py_buffer(self.starts[bounds].astype(np.int64)), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, buffers)

    def sample(self) -> list[str]:
        """Enough of the first lines to show the layout."""
        lines: list[str] = []
        rows = size = quotes = 0
        for line in self.onward():
            lines.append(line)
            size, quotes = size + len(line), quotes + line.count('"')
            rows += quotes % 2 == 0
            enough = _LEAST_SAMPLE_ROWS if size > _SAMPLE_CHARACTERS else _SAMPLE_ROWS
            if rows >= enough or len(lines) >= _MOST_SAMPLE_LINES:
                break
        return lines


@dataclass(frozen=True)
class Body:
    """The rows below the header.

    Attributes:
        text: Each row with its line ending. A quoted cell may make a row of several lines.
        lines: The line on which each row starts, from 1.
        is_data: False for blank lines, comments and the counts in PTS.
        is_empty: Rows of bare separators, which is how pandas writes NaN. They are data, except at the end
            of the table, where spreadsheets leave them.
        counts: The sum of the counts, of which PTS has one before each scan.
    """

    text: pa.Array
    lines: np.ndarray
    is_data: np.ndarray
    is_empty: np.ndarray
    counts: int

    @classmethod
    def of(cls, lines: Lines, layout: Layout, has_counts: bool) -> "Body":
        bounds = _row_bounds(lines, layout)
        text = lines.spans(bounds)
        is_data, is_empty, counts = np.ones(len(text), bool), np.zeros(len(text), bool), 0
        for index in _unusual_rows(text, layout, has_counts):
            row = cells_of(text, index, layout)
            is_a_count = has_counts and len(row) == 1 and is_count(row)
            counts += int(row[0]) if is_a_count else 0
            is_empty[index] = len(row) > 1 and not any(map(str.strip, row))
            is_data[index] = bool(row) and not is_a_count and not is_comment(row, layout.kinds)
        is_data[np.flatnonzero(is_data & ~is_empty)[-1] + 1 :] = False
        return cls(text, bounds[:-1] + 1, is_data, is_empty & is_data, counts)

    def batches(self) -> Iterator[slice]:
        """Ranges of rows, small enough that a few copies of one cost little memory."""
        step = max(1, len(self.text) * _BYTES_AT_ONCE // concatenated(self.text).size)
        return (slice(start, start + step) for start in range(0, len(self.text), step))


def cells_of(text: pa.Array, index: int, layout: Layout) -> Row:
    """One row's cells; none for a blank line."""
    row = decoded(text[index].as_buffer().to_pybytes())
    return next((cells for _, cells in split_rows([row], layout.separator)), [])


def _row_bounds(lines: Lines, layout: Layout) -> np.ndarray:
    """The line on which each row starts, from 0, and then the number of lines."""
    every_line = np.arange(layout.first_line, len(lines) + 1)
    if b'"' not in lines.data or not (pc.count_substring(lines.spans(every_line), '"').to_numpy() % 2).any():
        return every_line
    starts = []
    try:
        for offset, _ in split_rows(
            lines.onward(layout.first_line), layout.separator, blank=True, strict=True
        ):
            starts.append(layout.first_line + offset)
    except csv.Error as error:
        line = (starts[-1] + 1) if starts else layout.first_line
        raise ValueError(f"a quotation mark after line {line} is not closed properly ({error})") from error
    return np.array([*starts, len(lines)])


def _unusual_rows(text: pa.Array, layout: Layout, has_counts: bool) -> list[int]:
    """The few rows that may be blank, empty, a comment or a count, and so need a closer look."""
    pattern = rf'^[\s"]*(#|//|%)|^[\s"{re.escape(layout.separator.strip())}]*$' + r"|^\s*\d+\s*$" * has_counts
    matches = pc.match_substring_regex(text.view(pa.large_binary()), pattern)
    return pc.indices_nonzero(matches).to_pylist()
