"""Work out from its first lines how a text table is laid out: its separator, title and header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from .cells import MISSING, NUMBER, decimal_mark, values_among
from .cloud import Options
from .extensions import OTHER_TABLES
from .fields import find_coordinates, find_ends

Row = list[str]

WHITESPACE = " "
MARK = re.compile(r"\s*(#+|//|%+) *")  # what starts a comment, but also a hashtag
REMARK = re.compile(r"\s*(#+|//|%+)( |[\r\n]*$)")  # with a space after it, the mark starts no hashtag

_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


class Layout(NamedTuple):
    separator: str
    width: int
    starts_with_text: bool
    decimal: str = ""
    first_line: int = 0  # of the data; lines count from 0
    header: Row | None = None
    header_line: int = 0

    def is_comment(self, line: str) -> bool:
        """Whether a line is a comment, and no row that starts with a hashtag or a spreadsheet's error."""
        if not MARK.match(line) or _SPREADSHEET_ERROR.match(line):
            return False
        if not self.starts_with_text or len(row := self.cells(line)) != self.width:
            return True
        is_long = self.separator != WHITESPACE or self.width > 4  # and so no remark such as "% 34 78"
        return bool(REMARK.match(line)) and not (is_long and all(map(NUMBER.fullmatch, row[1:] or [""])))

    def cells(self, text: str) -> Row:
        return next(split_rows([text], self.separator))[1]


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[tuple[int, Row]]:
    """The cells of each row without their padding, and the line on which the row starts."""
    csv.field_size_limit(2**31 - 1)  # its own limit is 131,072 characters, which a document exceeds
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 0
    for row in reader:
        yield line, [cell.strip() for cell in row]
        line = reader.line_num


def detect_layout(lines: list[str], suffix: str, options: Options) -> Layout:
    plain = ["" if REMARK.match(line) else line for line in lines]
    separator = _separator(plain, suffix)
    rows = {line: row for line, row in split_rows(plain, separator) if any(row)}
    columns = list(zip(*_even_rows(rows.values()), strict=True))
    measured = [at for at, cells in enumerate(columns) if values_among(c for c in cells if c[:1] != "#")]
    decimal = options.decimal or decimal_mark([cell for at in measured for cell in columns[at]], separator)
    layout = Layout(separator, len(columns), 0 not in measured, decimal)
    rows = {line: row for line, row in rows.items() if not layout.is_comment(lines[line])}
    known = {cell for row in list(rows.values())[len(rows) // 2 :] for cell in row[:2] if cell}
    data = [line for line, row in rows.items() if _is_data(row, layout.width, measured, known)]
    if not data or (not measured and (min(layout.width, len(data)) < 2 or "\0" in lines[data[0]])):
        raise ValueError("it has no rows of numbers (text must be saved as UTF-8 or ASCII)")
    first = min(rows) if options.header is False else data[0]
    # NumPy, SNAP and CloudCompare write their headers as comments. Above edges, most comments are prose.
    names = {at: layout.cells(MARK.sub("", lines[at], 1)) for at in range(first) if MARK.match(lines[at])}
    names = {at: row for at, row in names.items() if len(row) == layout.width}
    names = {at: row for at, row in names.items() if find_ends(row) or not options.is_graph}
    names |= {at: row for at, row in rows.items() if at < first or (not measured and find_ends(row))}
    header = None if options.header is False else _best_header(names, rows, columns)
    is_open = options.header is None and suffix in OTHER_TABLES and not find_ends(names.get(header or 0, []))
    if header not in rows and (options.header or (is_open and _is_header(rows, data, measured))):
        header, names[first] = first, rows[first]
    if header is None:  # among spaces, a title of two words cannot be told from an edge with no weight
        short = [at for at in rows if len(rows[at]) == 2 and options.is_graph and separator == WHITESPACE]
        return layout._replace(first_line=min([first, *short]))
    # Below the header, only a row of units is passed over. It has nothing in the columns of text.
    data += [line for line, row in rows.items() if any(row[at] for at in {*range(len(row))} - {*measured})]
    if max(data) <= header:
        raise ValueError("it has no rows of numbers below its header")
    if len(row := names[header]) < layout.width:
        row = ["", *row] if any(columns[-1]) else [*row, ""]
    return layout._replace(first_line=min(at for at in data if at > header), header=row, header_line=header)


def _even_rows(rows: Iterable[Row]) -> list[Row]:
    """The rows of the width that is commonest in the later half, which is past any title."""
    rows = list(filter(any, rows))
    widths = Counter(map(len, reversed(rows[len(rows) // 2 :])))
    width = max(widths, key=widths.__getitem__, default=0)
    return [row for row in rows if len(row) == width]


def _separator(lines: list[str], suffix: str) -> str:
    """The separator that parts most lines alike and finds numbers, the rarest in text first; or spaces."""
    if suffix == ".ncol" or 2 * sum(map(_is_spaced, lines)) > sum(map(bool, map(str.strip, lines))):
        return WHITESPACE
    scores = {}
    for mark in "\t;|, ":
        even = _even_rows(rows := [row for _, row in split_rows(lines, mark) if any(row)])
        if even and len(even[0]) > 1 and 2 * len(even) >= len(rows):
            scores[mark] = any(map(values_among, zip(*even, strict=True))), len(even), len(even[0])
    spaces, tabs = scores.pop(WHITESPACE, None), scores.get("\t")
    if spaces and tabs and spaces[1] > tabs[1] and spaces[2] == tabs[2]:
        return WHITESPACE  # some rows have spaces in place of the tabs
    return max(scores, key=lambda mark: scores[mark][:2], default=WHITESPACE)


def _is_spaced(line: str) -> bool:
    """Whether spaces part a line's numbers, and perhaps a name. A comma in them is a decimal mark."""
    names = [word for word in line.split() if not NUMBER.fullmatch(word)]
    is_plain = not names or (not names[1:] and "\t" not in line and not re.search("[;|,]", names[0]))
    return " " in line.strip() and len(line.split()) > len(names) + 1 and is_plain


def _is_data(row: Row, width: int, measured: list[int], known: set[str]) -> bool:
    """Whether a row is data, and so no title, header or count. A damaged row counts, to be reported."""
    if len(row) != width:  # `known` are values of the first two columns, which no title starts with
        words = re.findall(r"[^\s;|,]+", " ".join(row))
        return len(words) > 1 and (all(map(NUMBER.fullmatch, words)) or known.issuperset(words[:2]))
    cells = ["0" if MISSING.match(c) or _SPREADSHEET_ERROR.match(c) else c for i in measured if (c := row[i])]
    return bool(values_among(cells)) if measured else all(row[:2])


def _best_header(names: dict[int, Row], rows: dict[int, Row], columns: list[Any]) -> int | None:
    """The line that names the columns best. A title or a row of units has fewer names, or stands apart."""

    def rank(line: int) -> tuple[bool, bool, int, int]:
        is_known = bool(find_coordinates(names[line]) or find_ends(names[line]))
        return is_known, line in rows, len({*names[line]} - {""}), line - sum(at < line for at in rows)

    # A name is missing if a separator ends each row, or if R's row names start it.
    are_row_names = columns[0][0] == "1" or not NUMBER.fullmatch(columns[0][0])
    is_short = not any(columns[-1]) or (are_row_names and len({*columns[0]}) == len(columns[0]))
    fitting = [at for at, row in names.items() if len(columns) - is_short <= len(row) <= len(columns)]
    varied = [at for at in fitting if 2 * rank(at)[2] >= len(columns) and not "".join(names[at]).isdecimal()]
    return max(varied, key=rank, default=None)


def _is_header(rows: dict[int, Row], data: list[int], measured: list[int]) -> bool:
    """Whether a first row of the same kind as the others is a header. Raises if it only may be."""
    first, *others = (rows[line] for line in data)
    numbers = [cell for cell in first if NUMBER.fullmatch(cell)]
    is_run = all(map(str.isdecimal, numbers)) and {int(b) - int(a) for a, b in pairwise(numbers)} == {1}
    is_unlike = len(numbers) > 3 or not first[0] or not any(row[0].isdecimal() for row in others)
    if is_run and numbers[0] == "0" and is_unlike and others:
        return True  # as pandas numbers the columns that have no names
    are_new_names = not measured and {*first[:2]}.isdisjoint(cell for row in others for cell in row[:2])
    if others and (are_new_names or (is_run and len(numbers) > 3)):  # such as years
        shown = ", ".join(first)[:60]
        raise ValueError(f"the row {shown!r} could be a header (--header) or data (--no-header)")
    return False
