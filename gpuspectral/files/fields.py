"""Fields, which are a file's columns by name: what their names mean, and how new ones are named."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

Fields = dict[str, np.ndarray]

AXES = ("x", "y", "z")
RGB = ("red", "green", "blue")
NORMALS = ("nx", "ny", "nz")

_AXIS_NAMES = ({"x", "easting"}, {"y", "northing"}, {"z", "elevation", "height"})
_UNIT = re.compile(r"\s*[\[(].*[\])]$")  # as in "X [m]"
# The names of an edge's two ends, as ``field_key`` spells them and joined by a comma.
_END_NAMES = re.compile(
    r"(source|src|from|start)(?P<noun>(node|vertex)?(id)?),(target|dest|dst|destination|to|end(?=node))(?P=noun)"
    r"|(?P<stem>node|nodeid|vertex|id|protein|gene)(1,(?P=stem)2|a,(?P=stem)b)"
)
_COLUMNS_SEARCHED = 16  # for an edge's ends, since a table of features may have thousands


def field_key(name: str) -> str:
    """One spelling for laspy's ``gps_time``, PDAL's ``GpsTime`` and CloudCompare's ``scalar_Gps_Time``."""
    return re.sub(r"[ _]", "", name.lower().removeprefix("scalar_"))


def find_coordinates(names: Iterable[str]) -> tuple[str, ...]:
    """The names that mean x, y and z, or x and y alone, or none."""
    plain = {name: _UNIT.sub("", name).strip().lower() for name in names}
    found = []
    for axis, synonyms in zip(AXES, _AXIS_NAMES, strict=True):
        if not (matches := [name for name in plain if plain[name] in synonyms]):
            break
        found.append(min(matches, key=lambda name: (name != axis, plain[name] != axis)))
    return tuple(found) if len(found) > 1 else ()


def find_ends(names: Iterable[str]) -> list[str]:
    """The names that mean the two ends of an edge, or none."""
    keys = {name: field_key(name).lstrip("#") for name in itertools.islice(names, _COLUMNS_SEARCHED)}
    return next(([a, b] for a in keys for b in keys if _END_NAMES.fullmatch(f"{keys[a]},{keys[b]}")), [])


def find_fields(fields: Fields, spellings: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """The names of the numeric fields that have the first complete set of keys, or none."""
    names = {field_key(name): name for name in reversed(fields) if is_numeric(fields[name])}
    return next((tuple(names[key] for key in keys) for keys in spellings if names.keys() >= set(keys)), ())


def _numbered(name: str, taken: Iterable[str]) -> str:
    """The first of ``name_1``, ``name_2``... that is not taken in any letter case."""
    lowered = {other.lower() for other in taken}
    return next(f"{name}_{n}" for n in itertools.count(1) if f"{name}_{n}".lower() not in lowered)


def distinct(names: Iterable[str]) -> list[str]:
    """The names with repeats numbered."""
    result: dict[str, None] = {}
    for name in names:
        result[_numbered(name, result) if name in result else name] = None
    return list(result)


def make_room(names: Iterable[str], added: Iterable[str]) -> list[str]:
    """The names, with a number on any that an added field also has: viewers look for the new one by name."""
    result, added = list(names), list(added)
    for position, name in enumerate(result):
        if name.lower() in map(str.lower, added):
            result[position] = _numbered(name, result + added)
    return result


def merged(fields: Fields, added: Fields) -> Fields:
    """The old fields and then the added ones. An old one with an added one's name is renamed."""
    return dict(zip(make_room(fields, added), fields.values(), strict=True)) | added


def with_axes(fields: Fields, axes: Fields) -> Fields:
    """The axes and then the other fields, without any that only repeats the axis of its name."""
    numeric = (name for name in axes if name in fields and is_numeric(fields[name]))
    repeats = [name for name in numeric if np.array_equal(fields[name], axes[name], equal_nan=True)]
    return axes | merged({name: values for name, values in fields.items() if name not in repeats}, axes)


def flattened(fields: Fields) -> Fields:
    """Each field of vectors as one column for each component."""
    names, columns = [], []
    for name, values in fields.items():
        names += [name] if values.ndim == 1 else [f"{name}_{index}" for index in range(values.shape[1])]
        columns += [values] if values.ndim == 1 else list(values.T)
    return dict(zip(distinct(names), columns, strict=True))


def is_numeric(values: np.ndarray) -> bool:
    return values.dtype.kind in "biuf"


def is_whole(values: np.ndarray) -> bool:
    """Whether a column holds whole numbers, of any type."""
    return values.dtype.kind in "iu" or (values.dtype.kind == "f" and holds(np.int64, values))


def counts_rows(values: np.ndarray) -> bool:
    """Whether a column only numbers the rows, from 0 or 1. An empty row need not have a number."""
    is_possible = values.dtype.kind in "iuf" and values.ndim == 1 and values[0] in (0, 1)
    return is_possible and bool((np.diff(values[~np.isnan(values)]) == 1).all())


def holds(dtype: Any, values: np.ndarray) -> bool:
    """Whether every value survives a conversion to ``dtype``."""
    with np.errstate(invalid="ignore", over="ignore"):
        converted = values.astype(dtype, copy=False)
        same_sign = np.array_equal(converted < 0, values < 0)
        return same_sign and np.array_equal(converted.astype(values.dtype), values, equal_nan=True)
