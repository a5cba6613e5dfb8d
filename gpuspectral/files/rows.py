"""The rows of a text table as they stand in the file: where each begins, which are data, and their cells."""

import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .cells import decoded
from .layout import MARK, WHITESPACE, Layout, split_rows

_BYTES_AT_ONCE = 1 << 25
_BLOCK_BYTES = 1 << 23  # what one of the parser's threads takes; a block must hold the longest row
_QUOTED = '"(?:[^"]|"")*"'
_SPACED = (rf"({_QUOTED}|[^ \t]+)[ \t]+", r"\1 ")  # a cell and its padding, and what replaces them


def joined(*parts: pa.Array | str) -> pa.Array:
    """Row by row, these columns and constants end to end."""
    columns = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*columns)


def concatenated(texts: pa.Array) -> pa.Buffer:
    """The entries of a new array of large strings, end to end, with no copy."""
    return texts.buffers()[2][: np.frombuffer(texts.buffers()[1], np.int64)[len(texts)]]


class Table:
    """A text table whose bytes are ``data``. A line ends with LF, CR LF or CR, and includes that ending."""

    def __init__(self, data: bytes, suffix: str, layout: Layout) -> None:
        self.data, self.suffix, self.layout, self.has_quotes = data, suffix, layout, b'"' in data
        characters = np.frombuffer(data, np.uint8)
        ends = characters == ord("\n")
        if b"\r" in data:
            ends[:-1] |= (characters[:-1] == ord("\r")) & ~ends[1:]
        ends[-1] = True
        self.starts = np.r_[3 * data.startswith(codecs.BOM_UTF8), np.flatnonzero(ends) + 1]  # of each line
        bounds = self._row_bounds()
        self.text, self.lines = self._spans(bounds), bounds[:-1] + 1  # each row below the header; its line
        # A row of bare separators is how pandas writes NaN. It is data, unless it trails the table.
        self.is_data, self.is_empty = np.ones(len(self.text), bool), np.zeros(len(self.text), bool)
        self.counts = 0  # the sum of the counts, of which PTS has one before each scan
        count = r"|^\s*\d+\s*$" if suffix == ".pts" else ""
        unusual = rf'^{MARK.pattern}|^[\s"{re.escape(layout.separator)}]*${count}'  # these get a closer look
        for index in pc.indices_nonzero(pc.match_substring_regex(self.text, unusual)).to_pylist():
            row = layout.cells(line := self.row(index))
            self.counts += int(line) if line.strip().isdecimal() else 0
            self.is_empty[index] = is_empty = len(row) > 1 and not any(row)
            self.is_data[index] = is_empty or bool(MARK.match(line) and not layout.is_comment(line))
        self.is_data[np.flatnonzero(self.is_data & ~self.is_empty)[-1] + 1 :] = False

    def row(self, index: int) -> str:
        return decoded(self.text[index].as_buffer().to_pybytes())

    def batches(self) -> Iterator[slice]:
        """Ranges of rows, small enough that a few copies of one cost little memory."""
        step = max(1, len(self.text) * _BYTES_AT_ONCE // len(self.data))
        return (slice(start, start + step) for start in range(0, len(self.text), step))

    def columns(self) -> list[pa.ChunkedArray]:
        """The cells of the rows that are data, as bytes."""
        return pa.concat_tables(self._split(at) for at in self.batches() if self.is_data[at].any()).columns

    def _spans(self, bounds: np.ndarray) -> pa.Array:
        """The text from each of these lines to the next of them, with no copy."""
        buffers = [None, pa.py_buffer(self.starts[bounds].astype(np.int64)), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, buffers)

    def _row_bounds(self) -> np.ndarray:
        """The line on which each row starts, from 0, and then the end. A quoted cell may span lines."""
        numbers = np.arange(self.layout.first_line, len(self.starts))
        lines, starts = self._spans(numbers), [-1]
        if not self.has_quotes or not (pc.count_substring(lines, '"').to_numpy() % 2).any():
            return numbers
        with suppress(csv.Error):
            text = map(decoded, lines.view(pa.large_binary()).to_pylist())
            starts.extend(start for start, _ in split_rows(text, self.layout.separator, strict=True))
            return numbers[[*starts[1:], -1]]
        raise ValueError(f"a quotation mark after line {numbers[starts[-1] + 1]} is not closed properly")

    def _split(self, rows: slice) -> pa.Table:
        separator, width, text = self.layout.separator, self.layout.width, self.text[rows]
        if self.is_empty[rows].any():
            text = pc.if_else(self.is_empty[rows], separator.join(['""'] * width), text)
        padding = " \t\r\n" if separator == WHITESPACE else "\r\n"
        text = pc.ascii_trim(pc.filter(text, self.is_data[rows]), padding)
        # The parser takes every space for a separator, and a quotation mark only at the start of a cell.
        if separator == WHITESPACE and not self.has_quotes:
            text = pc.binary_join(pc.ascii_split_whitespace(text), pa.scalar(WHITESPACE, text.type))
        elif separator == WHITESPACE or (self.has_quotes and f'{separator} "'.encode() in self.data):
            padded = _SPACED if separator == WHITESPACE else (rf"(^|[{separator}]) *({_QUOTED})", r"\1\2")
            text = pc.replace_substring_regex(text.view(pa.large_binary()), *padded).view(text.type)
        names, longest = list(map(str, range(width))), pc.max(pc.binary_length(text)).as_py()
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                concatenated(joined(text, "\n")),
                pyarrow.csv.ReadOptions(column_names=names, block_size=max(_BLOCK_BYTES, 2 * longest)),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_binary())),
            )
            if len(table) == len(text):
                return table
        # The parser's threads do not know their line numbers, so the row at fault is looked for here.
        for index in rows.start + np.flatnonzero(self.is_data[rows] & ~self.is_empty[rows]):
            if len(row := self.layout.cells(self.row(index))) != width:
                found = f"line {self.lines[index]} has {len(row)} columns where the others have {width}"
                raise ValueError(f"{found}: {separator.join(row)[:60]!r}")
        raise ValueError(f"a quotation mark after line {self.lines[rows][0] - 1} is not closed properly")
