"""Turn the rows of a text table into columns, with ``pyarrow.csv``."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .layout import MISSING, WHITESPACE, Kind, Layout, Row
from .rows import Body, cells_of, concatenated, decoded, encoded, joined

_BLOCK_BYTES = 1 << 23  # what one of the parser's threads takes; a block must hold the longest row
_QUOTED = '"(?:[^"]|"")*"'
_TOTALS = ("total", "totals", "grand total", "sum")


def read_columns(body: Body, layout: Layout) -> tuple[list[np.ndarray], dict[int, tuple[int, str]]]:
    """The columns, and for each that stays text because of a bad cell: that cell's row and what it lacks."""
    table = pa.concat_tables(
        _split(body, rows, layout) for rows in body.batches() if body.is_data[rows].any()
    )
    columns, faults = [], {}
    for index, (kind, unit, cells) in enumerate(zip(layout.kinds, layout.units, table.columns, strict=True)):
        try:
            if kind in (Kind.INTEGER, Kind.REAL):
                columns.append(_numbers(cells, layout, unit))
            else:
                columns.append(_vectors(cells) if kind is Kind.VECTOR else _texts(cells))
        except _BadCell as bad:
            columns.append(_texts(cells))
            faults[index] = bad.row, bad.wanted
    last = int(np.flatnonzero(body.is_data)[-1])
    _refuse_totals(body.lines[last], cells_of(body.text, last, layout), columns)
    return columns, faults


class _BadCell(Exception):
    def __init__(self, row: int, wanted: str) -> None:
        self.row, self.wanted = row, wanted


def _split(body: Body, rows: slice, layout: Layout) -> pa.Table:
    """The cells of the rows that are data, as bytes."""
    width, text = len(layout.kinds), body.text[rows]
    if body.is_empty[rows].any():
        text = pc.if_else(body.is_empty[rows], layout.separator.join(['""'] * width), text)
    text = joined(_without_padding(pc.filter(text, body.is_data[rows]), layout.separator), "\n")
    names, longest = list(map(str, range(width))), pc.max(pc.binary_length(text)).as_py()
    try:
        table = pyarrow.csv.read_csv(
            concatenated(text),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(_BLOCK_BYTES, 2 * longest)),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
        )
    except pa.ArrowInvalid:
        _refuse_uneven_row(body, rows, layout)
        raise
    if len(table) != len(text):
        raise ValueError(f"a quotation mark after line {body.lines[rows][0] - 1} is not closed properly")
    return table


def _without_padding(text: pa.Array, separator: str) -> pa.Array:
    """Strip padding: the parser takes every space for a separator, and a quote only at a cell's start."""
    has_quotes = ord('"') in np.frombuffer(concatenated(text), np.uint8)
    if separator == WHITESPACE:
        text = pc.ascii_trim_whitespace(text)
        if has_quotes:
            return _replaced(text, rf"({_QUOTED}|[^ \t]+)[ \t]+", r"\1 ")
        return pc.binary_join(pc.ascii_split_whitespace(text), pa.scalar(WHITESPACE, text.type))
    text = pc.ascii_rtrim(text, "\r\n")
    if has_quotes and pc.any(pc.match_substring(text, f'{separator} "')).as_py():
        return _replaced(text, rf"(^|[{separator}]) *({_QUOTED})", r"\1\2")
    return text


def _replaced(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """A regex replacement on the bytes, since the text need not be UTF-8."""
    return pc.replace_substring_regex(text.view(pa.large_binary()), pattern, replacement).view(text.type)


def _refuse_uneven_row(body: Body, rows: slice, layout: Layout) -> None:
    """Find and name the row of the wrong width, since the parser's threads do not know their line numbers."""
    for index in rows.start + np.flatnonzero(body.is_data[rows] & ~body.is_empty[rows]):
        row = cells_of(body.text, index, layout)
        if len(row) != len(layout.kinds):
            raise ValueError(
                f"line {body.lines[index]} has {len(row)} columns where the others have {len(layout.kinds)}: "
                f"{layout.separator.join(row)[:60]!r}"
            )


def _texts(cells: pa.ChunkedArray) -> np.ndarray:
    return np.fromiter(map(decoded, cells.to_numpy()), object, len(cells))


def _numbers(cells: pa.ChunkedArray, layout: Layout, unit: str) -> np.ndarray:
    """The cells as float64, with NaN for a missing value. A percentage becomes its fraction."""
    if layout.decimal == "." and not unit:
        with suppress(pa.ArrowInvalid):  # most columns are clean
            return np.require(cells.cast(pa.float64()).to_numpy(), requirements="W")
    text = pc.replace_substring_regex(cells, r"^\s+|\s+$", "")
    missing = pc.match_substring_regex(text, f"(?i)^({'|'.join(map(re.escape, MISSING))})$")
    # Among percentages, a bare 0.5 could be a half or half a per cent.
    lacks_unit = pc.invert(pc.match_substring(text, "%" if unit == "%" else ""))
    text = _plain(text, layout, unit)
    point = re.escape(layout.decimal)
    number = rf"(?i)^[-+]?((\d+{point}?\d*|{point}\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
    bad = pc.and_not(pc.or_(pc.invert(pc.match_substring_regex(text, number)), lacks_unit), missing)
    if (row := pc.index(bad, True).as_py()) >= 0:
        raise _BadCell(row, f"a plain number of {unit}" if unit else "a plain number, such as -1234.5")
    text = pc.if_else(missing, b"nan", pc.replace_substring(text, layout.decimal, "."))
    return text.cast(pa.float64()).to_numpy() / (100 if unit == "%" else 1)


def _plain(text: pa.ChunkedArray, layout: Layout, unit: str) -> pa.ChunkedArray:
    """The cells without their unit or thousands marks, and with any form of minus as "-"."""
    text = pc.replace_substring(text, "−", "-")
    if unit:
        space = encoded("( |\xa0|\u202f)*")
        text = pc.replace_substring_regex(
            text, space + re.escape(encoded(unit)) + space, "", max_replacements=1
        )
    text = pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")  # as accountants write it
    if layout.thousands:
        thousands, point = re.escape(encoded(layout.thousands)), re.escape(encoded(layout.decimal))
        grouped = pc.match_substring_regex(
            text, rb"^[-+]?[1-9]\d{0,2}(%b\d{3})+(%b\d+)?$" % (thousands, point)
        )
        text = pc.if_else(grouped, pc.replace_substring(text, encoded(layout.thousands), ""), text)
    return text


def _vectors(cells: pa.ChunkedArray) -> np.ndarray:
    """A matrix from cells such as "[0.1, 0.2]", which is how pandas writes a column of embeddings."""
    text = pc.replace_substring(cells, ",", " ").cast(options=pc.CastOptions.unsafe(pa.large_string()))
    lists = pc.ascii_split_whitespace(pc.ascii_trim(text, "[] \r\n"))
    lengths = pc.list_value_length(lists).to_numpy()
    length = int(np.bincount(lengths).argmax())
    try:
        if (lengths == length).all():
            return pc.list_flatten(lists).cast(pa.float64()).to_numpy().reshape(-1, length).copy()
        row = int(np.argmax(lengths != length))
    except (pa.ArrowInvalid, UnicodeError):
        number = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)$"
        words = pc.list_flatten(lists).cast(pa.large_binary())
        row = pc.index(pc.match_substring_regex(words, number), False).as_py() // length
    raise _BadCell(row, f"a list of {length:,} numbers, as the others are")


def _refuse_totals(line: int, row: Row, columns: list[np.ndarray]) -> None:
    """Refuse a spreadsheet's last row of sums, which would be clustered as a far point."""
    named = any(cell.strip(" :").lower() in _TOTALS for cell in row)
    numeric = (column for column in columns if column.dtype.kind == "f" and column.ndim == 1)
    if named and any(np.isclose(column[-1], np.nansum(column[:-1]), rtol=1e-3) for column in numeric):
        raise ValueError(f"line {line} is a row of totals, not a point: delete it")
