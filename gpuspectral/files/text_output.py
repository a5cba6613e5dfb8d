"""Write a table as text: a copy of the input with more columns, or any other cloud's fields."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cloud import Cloud, Fields, flattened, is_numeric, make_room, merged
from .extensions import SCAN_TABLES, TEXT_TABLES, extension, open_bytes
from .layout import WHITESPACE, Layout, split_rows
from .records import batches
from .rows import Body, Lines, concatenated, encoded, joined

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA_START = re.compile(r"[=+\-@\t\r]")
# Whatever the separator, a reader would take these for the end of a cell or a row, for padding or a comment.
_NEEDS_QUOTES = re.compile(r'["\r\n\t]|^\s|\s$|^#')


@dataclass(frozen=True)
class Source:
    """What the reader keeps of a text table."""

    suffix: str
    layout: Layout


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    suffix = extension(path)
    with open_bytes(path, "wb") as file:
        if isinstance(cloud.native, Source) and cloud.native.suffix == suffix:
            _copy_with_columns(Lines(cloud.unchanged_path()), cloud.native, file, added)
        else:
            _write_fields(file, suffix, cloud, added)


def _copy_with_columns(lines: Lines, source: Source, file: BinaryIO, added: Fields) -> None:
    """Copy the input with the new cells before each row's line ending, so every other byte stays."""
    layout = source.layout
    padding = " \t\r\n" if layout.separator == WHITESPACE else "\r\n"
    body = Body.of(lines, layout, has_counts=source.suffix == ".pts")
    ending = _line_ending(body)
    file.write(lines.byte_order_mark + encoded(_preamble(lines, layout, added, ending)))
    position = np.maximum(np.cumsum(body.is_data) - 1, 0)  # of each row among the labels
    for rows in body.batches():
        parts: list[pa.Array | str] = [pc.ascii_rtrim(body.text[rows], padding)]
        for values in added.values():
            parts += [layout.separator, pa.array(values[position[rows]]).cast(pa.large_string())]
        file.write(concatenated(pc.if_else(body.is_data[rows], joined(*parts, ending), body.text[rows])))


def _line_ending(body: Body) -> str:
    row = body.text[0].as_buffer().to_pybytes()
    return row[len(row.rstrip(b"\r\n")) :].decode() or "\n"


def _preamble(lines: Lines, layout: Layout, added: Fields, ending: str) -> str:
    """The title and the header. The header is written afresh only if a name must change or is missing."""
    above = [lines[number] for number in range(layout.first_line)]
    if not layout.header or layout.header_line is None:
        return "".join(above)
    start, separator = layout.header_line, layout.separator
    rows = [*split_rows(above[start:], separator, blank=True), (len(above) - start, [])]
    stop = start + rows[1][0]  # a quoted name may hold a line break
    names = make_room(layout.header, added)
    if names == layout.header and len(rows[0][1]) >= len(names):
        header = "".join(above[start:stop]).rstrip(" \t\r\n" if separator == WHITESPACE else "\r\n")
    else:
        header = layout.header_mark + _row(names, separator)
    return "".join([*above[:start], separator.join([header, *added]), ending, *above[stop:]])


def _write_fields(file: BinaryIO, suffix: str, cloud: Cloud, added: Fields) -> None:
    first = {name: cloud.fields[name] for name in cloud.coordinates} if suffix in SCAN_TABLES else {}
    fields = flattened(merged(first | cloud.fields, added))
    separator = _SEPARATORS.get(suffix, WHITESPACE)
    # A text table's cell, such as the node @ann, stays as it is. Other text must not become a formula.
    guard = str if cloud.path and extension(cloud.path) in TEXT_TABLES else _not_a_formula
    header = "# " * (separator == WHITESPACE) + _row(map(guard, fields), separator)
    file.write(encoded(f"{len(cloud) if suffix == '.pts' else header}\n"))
    for batch in batches(fields):
        columns = [
            map(repr, (values.view("u1") if values.dtype == bool else values).tolist())
            if is_numeric(values)
            else [_cell("" if value is None else guard(value), separator) for value in values]
            for values in batch.values()
        ]
        file.write(encoded("\n".join(map(separator.join, zip(*columns, strict=True))) + "\n"))


def _row(cells: Iterable[str], separator: str) -> str:
    return separator.join(_cell(cell, separator) for cell in cells)


def _cell(text: str, separator: str) -> str:
    """A cell, quoted if need be.

    Before Python 3.13 ``csv`` leaves a carriage return bare, splitting the row.
    """
    plain = separator not in text and not _NEEDS_QUOTES.search(text) and (text or separator != WHITESPACE)
    return text if plain else '"' + text.replace('"', '""') + '"'


def _not_a_formula(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA_START.match(value) else str(value)
