"""Work out from its first lines how a text table is laid out: separator, decimal mark, title and header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from .amounts import amount_in, is_currency
from .cloud import find_coordinates

Row = list[str]

WHITESPACE = " "
MISSING = frozenset(["", "na", "n/a", "#n/a", "null", "none", "<na>"])

_LONGEST_CELL = 2**31 - 1  # the csv module's own limit is 131,072 characters, which a document exceeds
_NEARLY_ALL = 0.9  # of the lines; the rest may be a title
_SEPARATORS = "\t;|,"  # rarest in ordinary text first
_NUMBER = re.compile(
    r"[-+−]?((\d+([.,]\d+|\.)?|\.\d+)(e[-+]?\d+)?"
    r"|\d{1,3}([.,'’ \xa0\u202f]\d{3})+([.,]\d+)?|nan|inf(inity)?)",
    re.IGNORECASE,
)
_INTEGER = re.compile(r"[-+]?\d+")
_IDENTIFIER = re.compile(r"0\d+|-?\d{16,}")  # a float would lose its leading zeros or its last digits
_VECTOR = re.compile(r"\[\s*[-+.\d][-+.,\deE\s]*\]")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_GROUPED = re.compile(
    r"[-+−]?[1-9]\d{0,2}(?P<thousands>[.,'’ \xa0\u202f])\d{3}((?P=thousands)\d{3})*"
    r"((?!(?P=thousands))[.,]\d+)?"
)
_GEOMETRY = re.compile(r"(MULTI)?(POINT|LINESTRING|POLYGON) ?(Z|M|ZM)? ?(\(.*\)|EMPTY)", re.DOTALL)
_FRACTION = re.compile(r"[-+−]?\d+[.,]\d+")
_COMMENT_MARK = re.compile(r"(#+|//|%)\s*")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


class Kind(Enum):
    INTEGER = auto()
    REAL = auto()
    IDENTIFIER = auto()
    VECTOR = auto()
    GEOMETRY = auto()
    TEXT = auto()


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    thousands: str  # the mark between groups of digits, if some number shows it beyond doubt
    kinds: list[Kind]
    units: list[str]  # what each column's numbers are written with, such as "$" or "kg"; or ""
    first_line: int  # of the data; lines count from 0
    header: Row | None
    header_line: int | None
    header_mark: str  # such as the "# " that NumPy and the "//" that CloudCompare put before a header

    @property
    def measured(self) -> list[int]:
        """The positions of the columns of plain numbers."""
        return [index for index, kind in enumerate(self.kinds) if kind in (Kind.INTEGER, Kind.REAL)]


def split_rows(
    lines: Iterable[str], separator: str, *, blank: bool = False, strict: bool = False
) -> Iterator[tuple[int, Row]]:
    """The cells of each row, with the line on which it starts. Blank lines are left out unless ``blank``."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    for row in reader:
        if blank or len(row) > 1 or (row and row[0].strip()):
            yield line, row
        line = reader.line_num


def is_comment(row: Row, kinds: list[Kind]) -> bool:
    """Whether a row is a comment, and not data whose first cell is a hashtag or a spreadsheet's error."""
    if not _COMMENT_MARK.match(row[0]):
        return False
    if len(row) != len(kinds):
        return True
    if kinds[0] is Kind.TEXT:
        return not any(_is_value(cell.strip()) for cell in row)
    return not _SPREADSHEET_ERROR.fullmatch(row[0])


def is_count(row: Row) -> bool:
    return row[0].strip().isdecimal() and not any(row[1:])


def detect_layout(lines: list[str]) -> Layout:
    separator = _separator(lines)
    rows = {line: [cell.strip() for cell in row] for line, row in split_rows(lines, separator)}
    units = _take_units(rows)
    with_values = [row for row in rows.values() if any(map(_is_value, row))]
    with_values = [row for row in with_values if not _COMMENT_MARK.match(row[0])] or with_values
    width = _usual_width(with_values)
    kinds = _kinds([row for row in with_values if len(row) == width])
    data = {line: row for line, row in rows.items() if with_values and _is_data(row, kinds)}
    if not data or _is_mostly_words(rows, data, kinds):
        return _layout_of_words(rows, separator)
    named = any(len(row) == width and all(row) for line, row in rows.items() if line < min(data))
    if separator != WHITESPACE and not named and _is_numbered_header(*data.values()):
        del data[min(data)]
    full = [row for row in data.values() if len(row) == width]
    above = {line: row for line, row in rows.items() if line < min(data)}
    unmeasured = [line for line, row in above.items() if _has_lost_its_numbers(row, kinds)]
    header_line, mark, header = _header({at: row for at, row in above.items() if at not in unmeasured}, full)
    if header_line is None:
        header_line, mark, header = _header(above, full)
    first = min([*data, *(line for line in unmeasured if header_line is not None and line > header_line)])
    kinds = _kinds(full)
    units = units if len(units) == width else [""] * width
    decimal, thousands = _marks(full, kinds, separator)
    prices = (cell for row in full for cell, unit in zip(row, units, strict=True) if is_currency(unit))
    if decimal == "." and not thousands and any(map(_THOUSANDS.fullmatch, prices)):
        thousands = ","  # $1,200 is no price with three decimals
    return Layout(separator, decimal, thousands, kinds, units, first, header, header_line, mark)


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _VECTOR.fullmatch(cell) or _GEOMETRY.fullmatch(cell))


def _usual_width(rows: Iterable[Row]) -> int:
    widths = Counter(map(len, reversed(list(rows))))
    return max(widths, key=widths.__getitem__, default=0)


def _is_mostly_words(rows: dict[int, Row], data: dict[int, Row], kinds: list[Kind]) -> bool:
    """Whether the numbers are a few among words, as in a list of names of which one is 007."""
    below = [row for line, row in rows.items() if line >= min(data) and len(row) == len(kinds)]
    cells = [cell for row in below for cell, kind in zip(row, kinds, strict=True) if kind is not Kind.TEXT]
    return 2 * sum(map(_is_value, cells)) < sum(cell.lower() not in MISSING for cell in cells)


def _layout_of_words(rows: dict[int, Row], separator: str) -> Layout:
    """A table with no numbers can only be an edge list. A header cannot be told from its first row here."""
    rows = {line: row for line, row in rows.items() if any(row) and not _COMMENT_MARK.match(row[0])}
    width = _usual_width(rows.values())
    full = [line for line, row in rows.items() if len(row) == width and all(row[:2])]
    if width < 2 or len(full) < 2 or any("\0" in cell for row in rows.values() for cell in row):
        raise ValueError("it has no rows of numbers (text must be saved as UTF-8 or ASCII)")
    return Layout(separator, ".", "", [Kind.TEXT] * width, [""] * width, full[0], None, None, "")


def _take_units(rows: dict[int, Row]) -> list[str]:
    """The usual unit of each column that is mostly amounts. In ``rows``, those become bare numbers."""
    width = _usual_width(rows.values())
    full, units = [row for row in rows.values() if len(row) == width], []
    for index in range(width):
        filled = [row for row in full if row[index].lower() not in MISSING]
        found = [(row, amount) for row in filled if (amount := amount_in(row[index]))]
        found = found if 2 * len(found) >= len(filled) and len(found) > 1 else []
        units.append(Counter(amount.unit for _, amount in found).most_common(1)[0][0] if found else "")
        for row, amount in found:
            row[index] = amount.number
    return units


def _separator(lines: list[str]) -> str:
    """The first separator that finds numbers on at least half as many lines as the best one does."""
    # Lines of numbers and spaces come first, for a comma in them is a decimal mark.
    spaced = (line.split() for line in lines if " " in line.strip())
    votes = [(WHITESPACE, sum(all(map(_NUMBER.fullmatch, cells)) for cells in spaced))]
    tables = {
        separator: [row for _, row in split_rows(lines, separator)] for separator in _SEPARATORS + WHITESPACE
    }
    votes += [(separator, sum(map(_has_numbers, rows))) for separator, rows in tables.items()]
    best = max(count for _, count in votes)
    chosen = next(separator for separator, count in votes if 2 * count > best or not best)
    if (chosen == WHITESPACE and 2 * votes[0][1] <= best) or 2 * best < len(tables[chosen]):
        # Cells may be amounts or names, with a number as one word. A separator then parts all lines alike.
        return next((separator for separator in _SEPARATORS if _is_even(tables[separator])), chosen)
    return chosen


def _has_numbers(row: Row) -> bool:
    return len(row) > 1 and any(_is_value(cell.strip()) for cell in row)


def _is_even(rows: list[Row]) -> bool:
    rows = [row for row in rows if not _COMMENT_MARK.match(row[0])]
    width = _usual_width(rows)
    return width > 1 and sum(len(row) == width for row in rows) >= _NEARLY_ALL * len(rows)


def _kinds(rows: list[Row]) -> list[Kind]:
    return [
        _kind([cell for cell in column if cell.lower() not in MISSING]) for column in zip(*rows, strict=True)
    ]


def _kind(cells: list[str]) -> Kind:
    """A column's kind, by majority, so that a mistyped number is reported and does not make it text."""
    values = [cell for cell in cells if _is_value(cell)]
    if not values or 2 * len(values) < len(cells):
        return Kind.TEXT
    if _VECTOR.fullmatch(values[0]):
        return Kind.VECTOR
    if _GEOMETRY.fullmatch(values[0]):
        return Kind.GEOMETRY
    if not all(map(_INTEGER.fullmatch, values)):
        return Kind.REAL
    return Kind.IDENTIFIER if any(map(_IDENTIFIER.fullmatch, values)) else Kind.INTEGER


def _is_data(row: Row, kinds: list[Kind]) -> bool:
    """Whether a row is data, and so below the title and header. A damaged row counts, to be reported."""
    if is_comment(row, kinds) or (len(kinds) > 1 and len(row) == 1 and is_count(row)):
        return False
    if len(row) != len(kinds):
        return all(map(_is_value, row))
    cells = [cell for cell, kind in zip(row, kinds, strict=True) if kind is not Kind.TEXT]
    numbers = sum(map(_is_value, cells))
    missing = sum(cell.lower() in MISSING for cell in cells if cell)
    return numbers + missing > 0 and 2 * (numbers + missing) >= sum(map(bool, cells)) + (not numbers)


def _has_lost_its_numbers(row: Row, kinds: list[Kind]) -> bool:
    """Whether a row's numeric cells are all empty or errors. Above a header it is a title; below, data."""
    if len(row) != len(kinds) or not any(row) or is_comment(row, kinds):
        return False
    cells = [cell for cell, kind in zip(row, kinds, strict=True) if kind is not Kind.TEXT]
    return all(not cell or _SPREADSHEET_ERROR.fullmatch(cell) for cell in cells)


def _is_numbered_header(first: Row, *others: Row) -> bool:
    """Whether the first row is the header 0, 1, 2... that pandas writes for columns with no names."""
    positions = [index for index, cell in enumerate(first) if _is_value(cell)]
    if len(positions) < 2 or [first[index] for index in positions] != list(map(str, range(len(positions)))):
        return False
    if not first[0] or len(positions) > 3:  # too much of a coincidence for a row of data
        return bool(others)
    below = (row[positions[0] : positions[-1] + 1] for row in others)
    return bool(others) and not any(all(map(_INTEGER.fullmatch, cells)) for cells in below)


def _header(preamble: dict[int, Row], data: list[Row]) -> tuple[int | None, str, Row | None]:
    """Of the rows above the data, the one that names the columns best: not a title, nor a row of units."""
    width, candidates = len(data[0]), []
    for line, row in preamble.items():
        mark = _COMMENT_MARK.match(row[0])
        names, prefix = list(row), ""
        if mark and (mark.end() < len(row[0]) or len(row) > width):
            names[0], prefix = row[0][mark.end() :], mark[0]
            if not names[0] and len(row) > width:
                names, prefix = names[1:], prefix + " "
        if len(names) == width - 1:  # a separator ends each row of data, or R's row names start it
            names = [*names, ""] if not any(cells[-1] for cells in data) else ["", *names]
        variety = len(set(filter(None, names)))
        if len(names) == width and 2 * variety >= width and not (len(row) == 1 and is_count(row)):
            candidates.append(((bool(find_coordinates(names)), variety, line), (line, prefix, names)))
    return max(candidates)[1] if candidates else (None, "", None)


def _marks(rows: list[Row], kinds: list[Kind], separator: str) -> tuple[str, str]:
    """The decimal mark and the thousands mark. 1,234.5 and 1.234.567 each settle both; 1,234 does not."""
    columns = (
        column for column, kind in zip(zip(*rows, strict=True), kinds, strict=True) if kind is Kind.REAL
    )
    numbers = {cell: _GROUPED.fullmatch(cell) for column in columns for cell in column if _is_value(cell)}
    seen = {match["thousands"] for cell, match in numbers.items() if match and not _FRACTION.fullmatch(cell)}
    seen -= {mark for cell, match in numbers.items() if not match for mark in cell}  # as in 3.75
    thousands = seen.pop() if len(seen) == 1 else ""
    return {".": ",", ",": "."}.get(thousands) or _decimal(rows, separator), thousands


def _decimal(rows: list[Row], separator: str) -> str:
    """The decimal mark: a comma if more numbers have one than a point, unless it could mark thousands."""
    columns = [[cell for cell in column if _NUMBER.fullmatch(cell)] for column in zip(*rows, strict=True)]
    numbers = [cell for column in columns for cell in column]
    commas = [cell for cell in numbers if "," in cell]
    if sum("." not in cell for cell in commas) <= sum("." in cell for cell in numbers):
        return "."
    mixed = any(0 < sum("," in cell for cell in column) < len(column) for column in columns)
    doubtful = all(map(_THOUSANDS.fullmatch, commas)) and (mixed or separator == ",")
    return "." if doubtful else ","
