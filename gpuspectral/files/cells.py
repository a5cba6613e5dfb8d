"""What the cells of a text table hold: numbers, amounts such as $50 or 12 kg, vectors, shapes or text."""

import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = re.compile(r"(?i)^\s*(|na|n/a|#n/a|null|none|<na>)\s*$")
GEOMETRY = re.compile(r"(MULTI)?(POINT|LINESTRING|POLYGON) ?(Z|M|ZM)? ?(\(.*\)|EMPTY)", re.DOTALL)
# A number with either decimal mark, and perhaps a currency or a unit. "4 Oak", "12B" and "4th" are none.
NUMBER = re.compile(
    r"[-+−(<>≤≥~']?(?P<before>[A-Z]{0,2}[$£¥₠-₿\udc80\udca3] ?|(USD|EUR|GBP|CHF) )?[-−(]?(?P<digits>"
    r"(\d{1,3}([.,'’ \xa0\u202f]\d{3})+|\d+|(?=\.\d))([.,]\d+|\.(?![a-z]{2}))?([eE][-+]?\d+)?|(?i:nan|inf)\b)"
    r"(?P<after>M|\s?(?!st|nd|rd|th|[ap]m$)[a-zµμ°%$£¥₠-₿][a-zA-Z/²³]{0,4}|\s[A-Z]{1,3})?[-)]?"
)
CELLS_JUDGED = 200  # a column's first cells show its kind

_VECTOR = re.compile(r"\[\s*[-+.\d][-+.,\deE\s]*\]")
_IDENTIFIER = re.compile(r"0\d+|-?\d{16,}")  # a float would lose its leading zeros or its last digits
_SPACE = "(?: |\xa0|\u202f)"
Converted = tuple[np.ndarray, tuple[int, str] | None]  # the values; a bad cell's row and what it should be
_PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"


def decoded(text: bytes) -> str:
    """Decode so that bytes which are not UTF-8, in names and text, are written back as they came."""
    return text.decode("utf-8", "surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def values_among(cells: Iterable[str]) -> list[str]:
    """A column's values if they are at least half of it, so that a mistyped number does not make it text."""
    filled = [cell.strip() for cell in cells if not MISSING.match(cell)]
    values = [cell for cell in filled if any(kind.fullmatch(cell) for kind in (NUMBER, _VECTOR, GEOMETRY))]
    return values if 2 * len(values) >= len(filled) else []


def decimal_mark(cells: list[str], separator: str) -> str:
    """The decimal mark that most numbers show, or "" if they leave it open, as 1,234 does."""
    numbers = [match["digits"] for match in map(NUMBER.fullmatch, cells) if match]
    commas = [number for number in numbers if number.rfind(",") > number.rfind(".")]
    points = sum(number.rfind(".") > number.rfind(",") for number in numbers)
    if all(re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", number) for number in commas):
        has_dollars = any("$" in cell for cell in cells)  # $1,200 is no price with three decimals
        # Spreadsheets write semicolons where the comma is the decimal mark, and scanners group no digits.
        return "." if points or has_dollars else "," if commas and separator in "; " else ""
    return "," if len(commas) >= points else "."


def texts(cells: pa.ChunkedArray) -> np.ndarray:
    coded = cells.combine_chunks().dictionary_encode()  # each distinct cell is decoded once
    return np.fromiter(map(decoded, coded.dictionary.to_pylist()), object)[coded.indices.to_numpy()]


def converted(cells: pa.ChunkedArray, decimal: str, are_names: bool) -> Converted:
    """A column of bytes as numbers, vectors or text. Names become numbers only where nothing is lost."""
    first = cells[:CELLS_JUDGED].to_pylist()
    if all(MISSING.match(decoded(cell)) for cell in first):
        first = cells.unique()[:CELLS_JUDGED].to_pylist()
    values = values_among(map(decoded, first))
    if values and all(cell.lstrip("-").isdecimal() for cell in values):
        with suppress(pa.ArrowInvalid):
            if (integers := cells.cast(pa.int64())).cast(pa.string()).cast(cells.type).equals(cells):
                return integers.to_numpy().copy(), None
        are_names = are_names or any(map(_IDENTIFIER.fullmatch, values))
    if are_names or not values or GEOMETRY.fullmatch(values[0]):
        return texts(cells), None
    number = NUMBER.fullmatch(values[0])
    unit = number and (number["before"] or number["after"])
    return _numbers(cells, decimal, (unit or "").strip()) if number else _vectors(cells)


def _has(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, encoded(pattern))


def _numbers(written: pa.ChunkedArray, decimal: str, unit: str) -> Converted:
    """The cells as float64, with NaN for a missing value. Every number but 0 must have the unit."""
    if unit and pc.any(lacks := pc.and_not(_has(written, "[1-9]"), _has(written, re.escape(unit)))).as_py():
        return texts(written), (pc.index(lacks, True).as_py(), f"a number of {unit}, as the first is")
    cells = written
    if decimal == ",":  # a point then groups digits, as an apostrophe does
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "'"), ",", ".")
    for repair in itertools.chain([None], _repairs(written, decimal, unit)):  # most columns need none
        cells = pc.replace_substring_regex(cells, *map(encoded, repair)) if repair else cells
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()).to_numpy().copy(), None
    row = pc.index(_has(cells, _PLAIN), False).as_py()
    return texts(written), (row, "a plain number, such as -1234.5 (--decimal .) or -1234,5 (--decimal ,)")


def _repairs(cells: pa.ChunkedArray, decimal: str, unit: str) -> Iterator[tuple[str, str]]:
    """Patterns and their replacements, which in turn make the numbers plain."""
    yield from [(MISSING.pattern, "nan"), (r"^\s+|\s+$", ""), ("−", "-")]
    yield from [(f"{_SPACE}*{re.escape(unit)}{_SPACE}*", "e-2" if unit == "%" else "")] if unit else []
    yield r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2"  # as accountants write a loss
    if not pc.any(_has(cells, r"^\D*[1-9]\d{3}")).as_py():  # all long numbers have groups of digits, or none
        group = f"(?:{_SPACE}|'|’{'|,' if decimal else ''})([0-9]{{3}})"
        yield rf"^(-?[1-9]\d?\d?){group}(?:{group})?(?:{group})?(\.\d*)?$", r"\1\2\3\4\5"


def _vectors(cells: pa.ChunkedArray) -> Converted:
    """A matrix from cells such as "[0.1, 0.2]", which is how pandas writes a column of embeddings."""
    text = pc.replace_substring(cells, ",", " ").cast(options=pc.CastOptions.unsafe(pa.large_string()))
    lists = pc.ascii_split_whitespace(pc.ascii_trim(text, "[] \r\n"))
    lengths = pc.list_value_length(lists).to_numpy()
    length = int(np.bincount(lengths).argmax())
    with suppress(pa.ArrowInvalid, UnicodeError):
        if (lengths == length).all():
            return pc.list_flatten(lists).cast(pa.float64()).to_numpy().reshape(-1, length).copy(), None
    is_bad = (lengths != length) | [not _VECTOR.fullmatch(cell.strip()) for cell in texts(cells)]
    return texts(cells), (int(is_bad.argmax()), f"a list of {length:,} numbers, as the others are")
