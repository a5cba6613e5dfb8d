"""Tables as text: XYZ, PTS, CSV, TSV and edge lists."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import cells, edges
from .cloud import Cloud, Options, require_count
from .extensions import SCAN_TABLES, extension, read_bytes
from .fields import AXES, NORMALS, RGB, counts_rows, distinct, find_coordinates, is_numeric, is_whole
from .layout import REMARK, detect_layout
from .rows import Table
from .text_output import write

__all__ = ["read", "write"]

_KONECT = re.compile(rb"(?:\xef\xbb\xbf)?% *(sym|asym|bip)\b")
# NetworkX ends each edge with a dictionary, as in 0 1 {'weight': 4}. The group is the weight.
_WEIGHT = rb"""(?:[^\r\n]*?['"]weight['"]: (?:np\.\w+\()?['"]?([^'",)}]*))?"""
_DICTIONARY = re.compile(rb"""(?m)(?<=[\s,;|])\{(?=['"}])%b[^\r\n]*\}(?=[ \t]*(?:\r|$))""" % _WEIGHT)
_WIDEST_SCAN = 12  # x, y and z, a colour, a normal, an intensity and a label or two
_UNIT_LENGTH = 0.02  # how far from 1 a normal's length is after rounding to two decimals


def read(path: Path, options: Options) -> Cloud:
    data, suffix = read_bytes(path), extension(path)
    if options.read_as != "points" and (konect := _KONECT.match(data)):
        options = options._replace(read_as="bipartite" if konect[1] == b"bip" else "graph")
    if suffix == ".ncol":  # the format has no header
        options = options._replace(header=bool(options.header))
    first = next((line for line in _sample(data) if line.strip() and not REMARK.match(line)), "")
    if options.read_as != "points" and _DICTIONARY.search(cells.encoded(first)):
        data = _DICTIONARY.sub(lambda found: found[1] or b"1", data)
        options = options._replace(read_as=options.read_as if options.is_graph else "graph", header=False)
    cloud = _cloud(Table(data, suffix, detect_layout(_sample(data), suffix, options)), options)
    return edges.as_graph(cloud, options) if options.is_graph else cloud


def _sample(data: bytes) -> list[str]:
    """Enough of the first lines to show the layout: fewer if they are long, as rows of embeddings are."""
    lines: list[str] = []
    rows = size = quotes = 0
    for line in io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "surrogateescape", newline=""):
        lines.append(line)
        size, quotes = size + len(line), quotes + line.count('"')
        rows += quotes % 2 == 0 and not REMARK.match(line)  # after a stray quotation mark, no row ends
        if rows >= (30 if size > 100_000 else 400) or len(lines) > 10_000:
            break
    return lines


def _cloud(table: Table, options: Options) -> Cloud:
    header, is_scan = table.layout.header or [], table.suffix in SCAN_TABLES
    names = distinct(name or f"unnamed_{index}" for index, name in enumerate(header))
    names = names or [f"column_{index}" for index in range(table.layout.width)]
    ends, decimal = edges.ends_among(names, options, sure=True), table.layout.decimal
    results = [cells.converted(raw, decimal, names[at] in ends) for at, raw in enumerate(table.columns())]
    columns = [values for values, _ in results]
    faults = {index: fault for index, (_, fault) in enumerate(results) if fault}
    measured = [at for at, values in enumerate(columns) if is_numeric(values) and values.ndim == 1]
    _check_extent(table, [columns[at] for at in measured], len(columns[0]))
    measured, doubt = sorted([*measured, *faults]), ""
    if len(measured) > 3 and len(columns[0]) > 2 and counts_rows(columns[0]):
        del measured[0]  # surveyors and pandas number the points before x, y and z
    if is_scan and len(measured) == 2 and any(map(any, columns[measured[1] + 1 :][:1])):
        measured.append(measured[1] + 1)  # a z that is no number is reported, not dropped
    if not header and not options.is_graph:
        found, is_open = _scan_names([columns[index] for index in measured], table.suffix)
        names = [dict(zip(measured, found, strict=False)).get(at) or name for at, name in enumerate(names)]
        scan, features = (f"--columns {','.join(map(str, chosen))}" for chosen in (measured[:3], measured))
        doubt = f"with no header, it could be a scan ({scan}) or features ({features})" if is_open else ""
    # A separator at the end of each row makes a column with no name and nothing in it.
    filled = [at for at, v in enumerate(columns) if any(header[at : at + 1]) or is_numeric(v) or any(v)]
    fields = {names[at]: columns[at] for at in filled}
    axes = find_coordinates(fields) or tuple(names[at] for at in measured[:3] if is_scan and measured[1:])
    cloud = Cloud(fields, axes, guessed_names=not header, doubt=doubt, lines=table.lines[table.is_data])
    for index, (row, wanted) in faults.items():
        cloud.faults[names[index]] = cloud.bad_cell(names[index], row, columns[index][row], wanted)
    cloud = replace(cloud, empty_rows=tuple(np.flatnonzero(table.is_empty[table.is_data])), native=table)
    return cloud if axes else _with_geometry(cloud)


def _with_geometry(cloud: Cloud) -> Cloud:
    """The cloud with x, y and z from its first column of WKT, if it has one."""
    for name, values in cloud.fields.items():
        if values.dtype == object and any(map(cells.GEOMETRY.fullmatch, values[: cells.CELLS_JUDGED])):
            from . import geometry

            shapes = geometry.from_text(values)
            return cloud.positioned(geometry.coordinates_of(shapes), (name,) * geometry.are_points(shapes))
    return cloud


def _check_extent(table: Table, numbers: list[np.ndarray], count: int) -> None:
    """Refuse a scan with fewer rows than it claims, and a last row of sums, which would be a far point."""
    above = table.data[table.starts[0] : table.starts[table.layout.first_line]].splitlines()
    if table.suffix in SCAN_TABLES and (counts := [int(line) for line in above if line.strip().isdigit()]):
        require_count(counts[-1] + table.counts, count)
    last = np.flatnonzero(table.is_data)[-1]
    is_named = re.search(r"(?i)\b(totals?|sum)\b", table.row(last))
    if is_named and any(np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3) for values in numbers):
        raise ValueError(f"line {table.lines[last]} is a row of totals, not a point: delete it")


def _scan_names(columns: list[np.ndarray], suffix: str) -> tuple[list[str], bool]:
    """Names for columns of numbers that have no header, and whether they could be a scan or features.

    Two or three are coordinates. More are a scan if the extension says so, or if the others are of another
    kind than x and y, and hold a normal or an 8-bit colour.
    """
    is_scan = suffix in SCAN_TABLES
    if not 3 < len(columns) <= _WIDEST_SCAN or not all(map(is_numeric, columns)):
        return list(AXES) if is_scan or len(columns) in (2, 3) else [], False
    rows = np.nan_to_num(np.column_stack([values[:: 1 + len(values) // 10_000] for values in columns]))
    kinds = "".join(map(_kind, rows.T))
    for start in range(3, len(kinds) - 2):
        lengths = np.linalg.norm(rows[:, start : start + 3], axis=1)  # 0 where no normal was estimated
        if "n" not in kinds and lengths.any() and (abs(lengths[lengths > 0] - 1) < _UNIT_LENGTH).all():
            kinds = f"{kinds[:start]}nnn{kinds[start + 3 :]}"
    names = [*AXES, *[""] * (len(kinds) - 3)]
    for triple, pattern in [(NORMALS, "nnn"), (RGB, "bbb|fff|www" if is_scan else "bbb")]:
        starts = [found.start() + 3 for found in re.finditer(f"(?={pattern})", kinds[3:])]
        if len(starts) == 1 or (starts and suffix == ".pts"):  # PTS has the intensity before the colour
            names[starts[-1] : starts[-1] + 3] = triple
    names[3] = names[3] or ("intensity" if names[4:5] in ([], ["red"]) else "")
    is_unlike = {*kinds[3:]}.isdisjoint(kinds[:2] + "r")
    return (names, False) if is_scan or (is_unlike and re.search("nnn|bbb", kinds[3:])) else ([], is_unlike)


def _kind(values: np.ndarray) -> str:
    """A letter for a column: b for bytes, w for other whole numbers, f for fractions, r for real numbers."""
    highest = np.inf if values.min() < 0 else values.max()
    return ("b" if highest <= 255 else "w") if is_whole(values) else "f" if highest <= 1 else "r"
