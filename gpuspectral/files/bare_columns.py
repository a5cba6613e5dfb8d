"""Name the columns of a table that has no header, where their values show that it is a scan."""

from typing import NamedTuple

import numpy as np

from .cloud import AXES, NORMALS, RGB, is_numeric, is_whole

_WIDEST_SCAN = 12  # x, y and z, a colour, a normal, an intensity and a label or two
_ROWS_JUDGED = 10_000
_UNIT_LENGTH = 0.02  # how far from 1 a normal's length is after rounding to two decimals


class Guess(NamedTuple):
    names: list[str | None]  # None for a column with no evident meaning
    may_be_scan: bool = False  # True if the columns fit a scan but could not be named as one


def guess_names(columns: list[np.ndarray], is_scan: bool) -> Guess:
    """Names for the columns of numbers.

    The first three are x, y and z if the extension says so (``is_scan``), or if the others are what a
    scanner adds: a normal, a colour or an intensity, and perhaps more whole numbers or fractions.
    """
    unknown: list[str | None] = [None] * len(columns)
    if len(columns) <= len(AXES) or not all(map(is_numeric, columns)):
        return Guess([*AXES, *unknown][: len(columns)] if is_scan or len(columns) in (2, 3) else unknown)
    if len(columns) > _WIDEST_SCAN and not is_scan:
        return Guess(unknown)
    rows = np.column_stack([values[:: 1 + len(values) // _ROWS_JUDGED] for values in columns])
    rows = rows[np.isfinite(rows).all(axis=1)]
    xyz, others = rows[:, : len(AXES)], rows[:, len(AXES) :]
    names = _attribute_names(others)
    fits = bool(len(rows)) and _are_attributes(xyz, others, names)
    return Guess([*AXES, *names]) if is_scan or (fits and any(names)) else Guess(unknown, fits)


def _attribute_names(others: np.ndarray) -> list[str | None]:
    names: list[str | None] = [None] * others.shape[1]
    if not len(others):
        return names
    starts = list(range(len(names) - 2))
    # Four columns that could hold a colour are an intensity and a colour, or a colour and a label. A label
    # has far fewer distinct values.
    colour_first = len(names) > 3 and len(np.unique(others[:, 3])) < len(np.unique(others[:, 0])) / 2
    for triple, fits in [(NORMALS, _is_normal), (RGB, _is_color)]:
        for start in starts if colour_first else reversed(starts):
            if not any(names[start : start + 3]) and fits(others[:, start : start + 3]):
                names[start : start + 3] = triple
                break
    if names[0] is None and (len(names) == 1 or names[1] == RGB[0]):
        names[0] = "intensity"
    return names


def _is_normal(triple: np.ndarray) -> bool:
    """Whether each row has length 1, or is the zeros that stand for a normal that was not estimated."""
    lengths = np.linalg.norm(triple, axis=1)
    return bool(lengths.any() and (abs(lengths[lengths > 0] - 1) < _UNIT_LENGTH).all())


def _is_color(triple: np.ndarray) -> bool:
    return _within(triple, 1) or (is_whole(triple) and _within(triple, 65_535))


def _within(values: np.ndarray, highest: float) -> bool:
    return bool(values.min() >= 0 and values.max() <= highest)


def _are_attributes(xyz: np.ndarray, others: np.ndarray, names: list[str | None]) -> bool:
    """Whether the other columns differ in kind from the first three, as those of plain features would not."""
    if is_whole(xyz[:, :2]):  # millimetres or voxels, beside a colour of 8 bits
        return RGB[0] in names and _within(others[:, names.index(RGB[0]) :][:, :3], 255) and _is_wide(xyz)
    return all(
        name in NORMALS or is_whole(values) or (_within(values, 1) and not _within(xyz, 1))
        for name, values in zip(names, others.T, strict=True)
    )


def _is_wide(xyz: np.ndarray) -> bool:
    return not any(_within(axis, 255) for axis in xyz.T[:2])
