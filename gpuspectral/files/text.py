"""Tables as text: XYZ, PTS, CSV, TSV and edge lists."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from . import networkx_lines
from .bare_columns import guess_names
from .cells import read_columns
from .cloud import (
    Cloud,
    Fields,
    counts_rows,
    distinct,
    find_coordinates,
    is_numeric,
    is_whole,
    require_count,
    with_axes,
)
from .extensions import SCAN_TABLES, extension
from .layout import Kind, Layout, detect_layout, is_count, split_rows
from .rows import Body, Lines
from .text_output import Source, write

__all__ = ["read", "write"]


def read(path: Path) -> Cloud:
    lines, suffix = Lines(path), extension(path)
    sample = lines.sample()
    if networkx_lines.are_in(sample):
        return networkx_lines.read(lines)
    layout = detect_layout(sample)
    body = Body.of(lines, layout, has_counts=suffix == ".pts")
    columns, faults = read_columns(body, layout)
    counts = [row for _, row in split_rows(sample[: layout.first_line], layout.separator) if is_count(row)]
    if counts and suffix in SCAN_TABLES:
        require_count(int(counts[-1][0]) + body.counts, len(columns[0]))
    measured = _measured(layout, columns, suffix in SCAN_TABLES)
    names, doubt = _names(layout, columns, measured, suffix in SCAN_TABLES)
    fields = _fields(layout, names, columns)
    coordinates = find_coordinates(fields)
    if not coordinates and suffix in SCAN_TABLES and len(measured) > 1:
        coordinates = tuple(names[index] for index in measured[:3])
    cloud = Cloud(
        fields,
        coordinates,
        guessed_names=not layout.header,
        doubt=doubt,
        empty_rows=tuple(np.flatnonzero(body.is_empty[body.is_data]).tolist()),
        lines=body.lines[body.is_data],
        native=Source(suffix, layout),
    )
    for index, (row, wanted) in faults.items():
        cloud.faults[names[index]] = cloud.bad_cell(names[index], row, columns[index][row], wanted)
    if Kind.GEOMETRY in layout.kinds and not coordinates:
        return _with_geometry(cloud, names[layout.kinds.index(Kind.GEOMETRY)])
    return cloud


def _measured(layout: Layout, columns: list[np.ndarray], is_scan: bool) -> list[int]:
    """The positions of the columns that may be x, y, z and what a scanner adds to them."""
    measured = layout.measured
    if len(measured) > 3 and layout.kinds[0] is Kind.INTEGER and _is_point_number(columns[0]):
        return measured[1:]
    if is_scan and len(measured) == 2 and measured[1] + 1 < len(columns) and any(columns[measured[1] + 1]):
        return [*measured, measured[1] + 1]  # a z that is no number is reported, not dropped
    return measured


def _is_point_number(values: np.ndarray) -> bool:
    """Whether a column numbers the points, as surveyors and pandas do before x, y and z."""
    return is_numeric(values) and len(values) > 2 and counts_rows(values)


def _names(
    layout: Layout, columns: list[np.ndarray], measured: list[int], is_scan: bool
) -> tuple[list[str], str]:
    """The names, and the question to ask if a table with no header could be a scan or features."""
    if layout.header:
        return distinct(name or f"unnamed_{index}" for index, name in enumerate(layout.header)), ""
    guess = guess_names([columns[index] for index in measured], is_scan)
    known = dict(zip(measured, guess.names, strict=True))
    doubt = (
        "the table has no header, and could be a scan or features: name the columns to cluster, as in "
        f"--columns {','.join(map(str, measured[:3]))} or --columns {','.join(map(str, measured))}"
    )
    names = [known.get(index) or f"column_{index}" for index in range(len(columns))]
    return names, doubt if guess.may_be_scan else ""


def _fields(layout: Layout, names: list[str], columns: list[np.ndarray]) -> Fields:
    """The columns by name, without the empty, nameless one that a separator at each row's end makes."""
    fields = {}
    for index, (name, kind, values) in enumerate(zip(names, layout.kinds, columns, strict=True)):
        if is_numeric(values) or (layout.header and layout.header[index]) or any(map(str.strip, values)):
            fields[name] = values.astype(np.int64) if kind is Kind.INTEGER and is_whole(values) else values
    return fields


def _with_geometry(cloud: Cloud, name: str) -> Cloud:
    from . import geometry

    shapes = geometry.from_text(cloud.fields[name])
    axes, replaced = geometry.coordinates_of(shapes), (name,) * geometry.are_points(shapes)
    others = {other: values for other, values in cloud.fields.items() if other not in replaced}
    return replace(cloud, fields=with_axes(others, axes), coordinates=tuple(axes), position_names=replaced)
