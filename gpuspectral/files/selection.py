"""Choose the columns and rows of a file that are clustered."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .cloud import (
    LABEL_FIELD,
    Cloud,
    Fields,
    abridged,
    counts_rows,
    field_key,
    find_fields,
    flattened,
    is_numeric,
)

# A mesh or a grid may have a real point at the origin, repeated once for each face that meets there.
MANY_AT_ORIGIN = 10

# Names of columns that identify, date or classify a row, and so are no measurement of it.
_BOOKKEEPING = re.compile(
    r"(.*[ _])?(id|date|timestamp)|index|unnamed.*|__index_level_.*"
    rf"|(label|class|cluster|target|{LABEL_FIELD})s?(_\d+)?",
    re.IGNORECASE,
)
_POSITIONS = re.compile(r"(\d+)(?:-(\d+))?")


@dataclass(frozen=True, eq=False)
class Selection:
    """What to cluster.

    Attributes:
        X: The chosen rows and columns, which are sparse if the file's are, or the file's graph.
        columns: The names of the fields in ``X``.
        kept: For each row of the file, whether it is in ``X``.
        skipped: How many rows were left out, by reason.
        weights: The weight of each row of ``X``, if a column was named for it.
    """

    X: Any
    columns: tuple[str, ...]
    kept: np.ndarray
    skipped: dict[str, int]
    weights: np.ndarray | None = None

    def expand(self, labels: np.ndarray) -> np.ndarray:
        """Labels for all the file's rows, with -1 for those left out."""
        expanded = np.full(len(self.kept), -1, np.int32)
        expanded[self.kept] = labels
        return expanded


def select(
    cloud: Cloud,
    columns: Sequence[str | int] | None = None,
    ignore_classes: Iterable[int] = (),
    *,
    keep_origin: bool = False,
    weight_column: str | int | None = None,
    allow_empty: bool = False,
) -> Selection:
    """The matrix to cluster: x, y and z where the file has them, and else its measurements.

    ``columns`` are names, positions from 0, or ranges such as ``"3-5"``. In a scan, rows with no return are
    left out: those with NaN and, unless ``keep_origin``, those at exactly (0, 0, 0) when there are many.
    So are the rows that are flagged as withheld, or whose ``classification`` is among ``ignore_classes``.
    It is an error if no row is left, unless ``allow_empty``: one tile of many may be all ground.
    """
    ignored = _ignored_classes(cloud, ignore_classes)
    if cloud.graph is not None:
        if columns or weight_column is not None:
            raise ValueError("columns cannot be chosen from a graph")
        return Selection(cloud.graph, (), np.ones(len(cloud), bool), {})
    if cloud.doubt and not columns:
        raise ValueError(cloud.doubt)
    weight = {} if weight_column is None else _as_numbers(cloud, named_columns(cloud, [weight_column]))
    if sum(values[0].size for values in weight.values()) > 1:
        raise ValueError(f"the weights must be one column, got {weight_column!r}")
    X, chosen = _chosen_matrix(cloud, columns, weight)
    kept, skipped = np.ones(len(cloud), bool), {}
    for reason, rows in (_rows_without_data(cloud, keep_origin) | ignored).items():
        if count := int(np.count_nonzero(kept & rows)):
            skipped[reason] = count
            kept &= ~rows
    if not kept.any() and not allow_empty:
        raise ValueError(f"no points are left to cluster: {describe_skipped(skipped)}")
    if not cloud.measurements and not isinstance(X, np.memmap):  # those are left to the fit's own check
        for name, values in (chosen | weight).items():
            require(cloud, name, values, np.isfinite(values).T | ~kept, "a finite number")
    weights = _as_matrix(cloud, weight)[kept, 0] if weight else None
    return Selection(X[kept] if skipped else X, tuple(chosen), kept, skipped, weights)


def describe_skipped(skipped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())


def require(cloud: Cloud, name: str, values: np.ndarray, good: np.ndarray, wanted: str) -> None:
    """Raise an error that names the first cell that is not ``good``, whose last axis runs over the rows."""
    if not good.all():
        *component, row = (int(index[0]) for index in np.nonzero(~good))
        raise ValueError(cloud.bad_cell(name, row, values[row, *component], wanted))


def _chosen_matrix(cloud: Cloud, columns: Sequence[str | int] | None, weight: Fields) -> tuple[Any, Fields]:
    wanted = [str(column).strip() for column in columns or list(cloud.measurements)[:1]]
    if len(wanted) == 1 and wanted[0] in cloud.measurements:
        matrix = cloud.measurements[wanted[0]]()
        return matrix, {wanted[0]: matrix}
    chosen = _as_numbers(cloud, named_columns(cloud, wanted) if wanted else _default_columns(cloud, weight))
    return _as_matrix(cloud, chosen), chosen


def _default_columns(cloud: Cloud, weight: Fields) -> Fields:
    fields = cloud.fields
    if cloud.coordinates:
        return {name: fields[name] for name in cloud.coordinates}
    if vectors := [name for name in fields if fields[name].ndim == 2]:
        widest = max(vectors, key=lambda name: fields[name].shape[1])
        return {widest: fields[widest]}
    numeric = {name: values for name, values in fields.items() if is_numeric(values) or name in cloud.faults}
    if not numeric:
        raise ValueError(f"no column holds numbers: the columns are {abridged(list(fields))}")
    measured = [name for name in numeric if name not in weight and not is_bookkeeping(name, fields[name])]
    return {name: fields[name] for name in measured or numeric}


def is_bookkeeping(name: str, values: np.ndarray) -> bool:
    return (values.dtype.kind in "iu" and counts_rows(values)) or _BOOKKEEPING.fullmatch(name) is not None


def named_columns(cloud: Cloud, wanted: Sequence[str | int]) -> Fields:
    single = flattened(cloud.fields)
    known = single | cloud.fields
    by_lowercase = {name.lower(): name for name in known}
    names = []
    for word in (str(column).strip() for column in wanted):
        positions = _POSITIONS.fullmatch(word)
        if word.lower() in by_lowercase:
            names.append(word if word in known else by_lowercase[word.lower()])
        elif word in cloud.position_names:
            names += cloud.coordinates
        elif positions and int(positions[1]) <= (last := int(positions[2] or positions[1])) < len(single):
            names += list(single)[int(positions[1]) : last + 1]
        else:
            choices = abridged([*cloud.measurements, *cloud.fields], 30)
            raise ValueError(
                f"there is no column {word!r}: give names from {choices}, "
                f"or positions from 0 to {len(single) - 1}"
            )
    return {name: known[name] for name in names}


def _as_matrix(cloud: Cloud, chosen: Fields) -> np.ndarray:
    if cloud.matrix is not None and list(chosen) == list(cloud.fields):
        return cloud.matrix
    columns = list(chosen.values())
    return columns[0] if len(columns) == 1 and columns[0].ndim == 2 else np.column_stack(columns)


def _as_numbers(cloud: Cloud, columns: Fields) -> Fields:
    return {name: numbers_in(cloud, name, values) for name, values in columns.items()}


def numbers_in(cloud: Cloud, name: str, values: np.ndarray) -> np.ndarray:
    if is_numeric(values):
        return values
    if name in cloud.faults:
        raise ValueError(cloud.faults[name])
    numbers = np.empty(len(values))
    for row, value in enumerate(values):
        try:
            numbers[row] = np.nan if value is None or value == "" else float(value)
        except (TypeError, ValueError):
            raise ValueError(cloud.bad_cell(name, row, value, "a number")) from None
    return numbers


def _rows_without_data(cloud: Cloud, keep_origin: bool) -> dict[str, np.ndarray]:
    empty = np.zeros(len(cloud), bool)
    empty[list(cloud.empty_rows)] = True
    reasons = {"empty": empty}
    axes = [cloud.fields[name] for name in cloud.coordinates]
    if axes and all(map(is_numeric, axes)):
        reasons["with no return (NaN)"] = ~np.logical_and.reduce([np.isfinite(axis) for axis in axes])
        # Natural numbers are pixels or counts rather than ranges, and zero is an ordinary value among them.
        natural = all(axis.dtype.kind != "f" and axis.min() >= 0 for axis in axes)
        if len(axes) == 3 and not keep_origin and not natural:
            at_origin = np.logical_and.reduce([axis == 0 for axis in axes])
            if np.count_nonzero(at_origin) >= MANY_AT_ORIGIN:
                reasons["with no return (0, 0, 0)"] = at_origin
        # LAS treats such points as deleted, and its flag survives a conversion to other formats.
        for name in find_fields(cloud.fields, [("withheld",)]):
            if np.isin(cloud.fields[name], (0, 1)).all():
                reasons["withheld"] = cloud.fields[name] == 1
    return reasons


def _ignored_classes(cloud: Cloud, classes: Iterable[int]) -> dict[str, np.ndarray]:
    if not (classes := list(classes)):
        return {}
    name = next((name for name in cloud.fields if field_key(name) == "classification"), None)
    if name is None:
        raise ValueError(
            f"classes cannot be ignored without a field 'classification': "
            f"the file has {abridged(list(cloud.fields))}"
        )
    values = numbers_in(cloud, name, cloud.fields[name])
    return {f"of class {number}": values == number for number in classes}
