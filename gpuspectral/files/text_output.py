"""Write a table as text: a copy of the input with more columns, or any other cloud's fields."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import decoded, encoded
from .cloud import Cloud
from .extensions import SCAN_TABLES, extension, open_bytes
from .fields import Fields, flattened, make_room, merged
from .layout import MARK, WHITESPACE
from .records import text_lines
from .rows import Table, concatenated, joined

_FORMULA = re.compile(r"(?!-\d+\.?\d*(e[-+]\d+)?$)[=+\-@\t\r]")  # how one starts; a negative number is none
# Whatever the separator, a reader would take these for the end of a cell or a row, for padding or a comment.
_NEEDS_QUOTES = re.compile(r'["\r\n\t]|^\s|\s$|^(#|%|//)')


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    suffix = extension(path)
    with open_bytes(path, "wb") as file:
        if isinstance(cloud.native, Table) and cloud.native.suffix == suffix:
            return _copy_with_columns(file, cloud.native, added)
        first = {name: cloud.fields[name] for name in cloud.coordinates} if suffix in SCAN_TABLES else {}
        fields = flattened(merged(first | cloud.fields, added))
        separator = {".csv": ",", ".tsv": "\t"}.get(suffix, WHITESPACE)
        header = "# " * (separator == WHITESPACE) + _row(fields, separator)
        file.write(encoded(f"{len(cloud) if suffix == '.pts' else header}\n"))
        file.writelines(map(encoded, text_lines(fields, separator, lambda value: _cell(value, separator))))


def _copy_with_columns(file: BinaryIO, table: Table, added: Fields) -> None:
    """Copy the input with the new cells before each row's line ending, so every other byte stays."""
    layout, first, starts = table.layout, table.row(0), table.starts
    padding = " \t\r\n" if layout.separator == WHITESPACE else "\r\n"
    separator = "\t" if layout.separator == WHITESPACE and "\t" in first else layout.separator
    decimal = "," if layout.decimal == "," and separator != "," else "."
    ending = first.removeprefix(first.rstrip("\r\n")) or "\n"
    above = [decoded(table.data[starts[line] : starts[line + 1]]) for line in range(layout.first_line)]
    if layout.header:  # it is written afresh only if a name must change or is missing
        start, names = layout.header_line, make_room(layout.header, added)
        stop = start + 1 + sum(name.count("\n") for name in layout.header)
        header = "".join(above[start:stop]).rstrip(padding)
        if names != layout.header or len(layout.cells(header)) < len(names):
            header = (mark[0] if (mark := MARK.match(header)) else "") + _row(names, separator)
        above[start:stop] = [header, separator, _row(added, separator), ending]
    file.write(table.data[: starts[0]] + encoded("".join(above)))
    position = np.maximum(np.cumsum(table.is_data) - 1, 0)  # of each row among the labels
    for rows in table.batches():
        parts: list[pa.Array | str] = [pc.ascii_rtrim(table.text[rows], padding)]
        for values in added.values():
            cells = pa.array(values[position[rows]]).cast(pa.large_string())
            parts += [separator, pc.replace_substring(cells, ".", decimal)]
        file.write(concatenated(pc.if_else(table.is_data[rows], joined(*parts, ending), table.text[rows])))


def _row(cells: Iterable[str], separator: str) -> str:
    return separator.join(_cell(cell, separator) for cell in cells)


def _cell(value: object, separator: str) -> str:
    """A cell, quoted if need be, and with an apostrophe if a spreadsheet would run it as a formula.

    The ``csv`` module is not used, because before Python 3.13 it leaves a carriage return bare.
    """
    text = "" if value is None else str(value)
    text = "'" + text if _FORMULA.match(text) else text
    plain = separator not in text and not _NEEDS_QUOTES.search(text) and (text or separator != WHITESPACE)
    return text if plain else '"' + text.replace('"', '""') + '"'
