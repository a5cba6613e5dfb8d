"""Choose the columns and rows of a file that are clustered."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .cloud import LABEL_FIELD, Cloud, abridged
from .fields import Fields, counts_rows, field_key, find_fields, flattened, is_numeric, is_whole

# A mesh or a grid may have a real point at the origin, repeated once for each face that meets there.
MANY_AT_ORIGIN = 10

# Names of columns that identify, date or classify a row, and so are no measurement of it.
_BOOKKEEPING = re.compile(
    r"(?i)(.*[ _])?(id|date|timestamp)|index|unnamed.*|__index_level_.*"
    rf"|(label|class|cluster|target|{LABEL_FIELD})s?(_\d+)?"
)
POSITIONS = re.compile(r"xyz|(point|pos|position|coord|coordinate)s?|vertices")  # of a matrix, as keys
_POINTS = re.compile(rf"{POSITIONS.pattern}|x|.*(emb|embed|embedding|feat|feature|vector)s?")


@dataclass(frozen=True, eq=False)
class Selection:
    """What to cluster."""

    X: Any  # the chosen rows and columns, which are sparse if the file's are; or the file's graph
    columns: tuple[str, ...]  # the names of the fields in X
    kept: np.ndarray  # for each row of the file, whether it is in X
    skipped: dict[str, int]  # how many rows were left out, by reason
    weights: np.ndarray | None = None  # of each row of X, if a column was named for them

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
    kept, skipped = np.ones(len(cloud), bool), {}
    for reason, rows in _rows_left_out(cloud, keep_origin, list(ignore_classes)).items():
        if count := int(np.count_nonzero(kept & rows)):
            skipped[reason], kept = count, kept & ~rows
    if cloud.graph is not None:
        if columns or weight_column is not None:
            raise ValueError("columns cannot be chosen from a graph")
        return Selection(cloud.graph, (), kept, {})
    if cloud.doubt and not columns:
        raise ValueError(cloud.doubt)
    weight = {} if weight_column is None else _numbers(cloud, [str(weight_column)])
    if sum(values[0].size for values in weight.values()) > 1:
        raise ValueError(f"the weights must be one column, got {weight_column!r}")
    wanted = [str(column).strip() for column in columns or ()] or _default_columns(cloud, weight)
    chosen = _numbers(cloud, wanted)
    X, *others = chosen.values()
    X = np.column_stack([X, *others]) if others or X.ndim == 1 else X
    if not kept.any() and not allow_empty:
        raise ValueError(f"no points are left to cluster: {describe_skipped(skipped)}")
    if not cloud.measurements and not isinstance(X, np.memmap):  # those are left to the fit's own check
        for name, values in (chosen | weight).items():
            require(cloud, name, values, np.isfinite(values).T | ~kept, "a finite number")
    weights = next((values.ravel()[kept] for values in weight.values()), None)
    return Selection(X[kept] if skipped else X, tuple(chosen), kept, skipped, weights)


def describe_skipped(skipped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())


def require(cloud: Cloud, name: str, values: np.ndarray, good: np.ndarray, wanted: str) -> None:
    """Raise an error that names the first cell that is not ``good``, whose last axis runs over the rows."""
    if not good.all():
        *component, row = (int(index[0]) for index in np.nonzero(~good))
        raise ValueError(cloud.bad_cell(name, row, values[row, *component], wanted))


def _default_columns(cloud: Cloud, weight: Fields) -> list[str]:
    fields, vectors = cloud.fields, [name for name, values in cloud.fields.items() if values.ndim == 2]
    if cloud.measurements or cloud.coordinates or vectors:
        return list(cloud.measurements)[:1] or list(cloud.coordinates) or [main_matrix(vectors)]
    if not (numeric := [name for name in fields if is_numeric(fields[name]) or name in cloud.faults]):
        raise ValueError(f"no column holds numbers: the columns are {abridged(list(fields))}")
    return [n for n in numeric if n not in weight and not is_bookkeeping(n, fields[n])] or numeric


def main_matrix(names: list[str]) -> str:
    """Of a file's matrices, the only one, or the only one that is named like coordinates or features."""
    names = [name for name in names if _POINTS.fullmatch(field_key(name))] or names
    if len(names) > 1:
        raise ValueError(f"{abridged(names)} could each be the points: name one, as in --columns {names[0]}")
    return names[0]


def is_bookkeeping(name: str, values: np.ndarray) -> bool:
    is_identifier = values.dtype.kind in "iu" and values.max() >= 10**15  # no measurement has so many digits
    return is_identifier or counts_rows(values) or _BOOKKEEPING.fullmatch(name) is not None


def column_names(wanted: Sequence[str], single: list[str], others: Sequence[str] = ()) -> list[str]:
    """What names and positions stand for. Positions count the ``single`` columns, and not the ``others``."""
    known, names = {name.lower(): name for name in (*single, *others)}, []
    for word in wanted:
        positions = re.fullmatch(r"(\d+)(?:-(\d+))?", word)
        if word.lower() in known:
            names.append(word if word in single or word in others else known[word.lower()])
        elif positions and int(positions[1]) <= (last := int(positions[2] or positions[1])) < len(single):
            names += single[int(positions[1]) : last + 1]
        else:
            choices = f"{abridged(list(others or single), 30)}, or positions from 0 to {len(single) - 1}"
            raise ValueError(f"there is no column {word!r}: give names from {choices}")
    return names


def _numbers(cloud: Cloud, wanted: list[str]) -> Fields:
    single = flattened(cloud.fields)
    words = [n for word in wanted for n in (cloud.coordinates if word in cloud.position_names else [word])]
    names = column_names(words, list(single), [*cloud.measurements, *cloud.fields])
    if len(names) == 1 and names[0] in cloud.measurements:
        return {names[0]: cloud.measurements[names[0]]()}
    if matrices := cloud.measurements.keys() & names:
        raise ValueError(f"the matrix {min(matrices)!r} can only be clustered alone")
    single |= cloud.fields
    return {name: numbers_in(cloud, name, single[name]) for name in names}


def numbers_in(cloud: Cloud, name: str, values: np.ndarray) -> np.ndarray:
    if name in cloud.faults:
        raise ValueError(cloud.faults[name])
    if is_numeric(values):
        return values
    numbers = np.empty(len(values))
    for row, value in enumerate(values):
        try:
            numbers[row] = np.nan if value is None or value == "" else float(value)
        except (TypeError, ValueError):
            raise ValueError(cloud.bad_cell(name, row, value, "a number")) from None
    return numbers


def _rows_left_out(cloud: Cloud, keep_origin: bool, classes: list[int]) -> dict[str, np.ndarray]:
    reasons = {"empty": np.isin(np.arange(len(cloud)), cloud.empty_rows)} if cloud.empty_rows else {}
    axes = [cloud.fields[name] for name in cloud.coordinates]
    if axes and all(map(is_numeric, axes)):
        reasons["with no return (NaN)"] = ~np.logical_and.reduce([np.isfinite(axis) for axis in axes])
        # Natural numbers are pixels or counts rather than ranges, and zero is an ordinary value among them.
        natural = (axis.min() >= 0 and is_whole(axis) for axis in axes)
        at_origin = np.logical_and.reduce([axis == 0 for axis in axes])
        if len(axes) == 3 and not keep_origin and at_origin.sum() >= MANY_AT_ORIGIN and not all(natural):
            reasons["with no return (0, 0, 0)"] = at_origin
        # LAS treats such points as deleted, and its flag survives a conversion to other formats.
        for name in find_fields(cloud.fields, [("withheld",)]):
            if np.isin(cloud.fields[name], (0, 1)).all():
                reasons["withheld"] = cloud.fields[name] == 1
    if (known := cloud.classification if classes else np.empty(0)) is None:
        fields = abridged(list(cloud.fields))
        raise ValueError(f"classes cannot be ignored without a field 'classification': the file has {fields}")
    return reasons | {f"of class {number}": known == number for number in classes}
