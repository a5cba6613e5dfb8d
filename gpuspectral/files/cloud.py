"""What every reader returns and every writer takes, and the rules for naming its fields."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

Fields = dict[str, np.ndarray]

LABEL_FIELD = "ClusterID"  # PDAL's name, used in every format
AXES = ("x", "y", "z")
RGB = ("red", "green", "blue")
NORMALS = ("nx", "ny", "nz")

_AXIS_NAMES = ({"x", "easting"}, {"y", "northing"}, {"z", "elevation", "height"})
_UNIT = re.compile(r"\s*[\[(].*[\])]$")  # as in "X [m]"
# The names of colours and normals, as ``field_key`` spells them. A single name is a field of vectors.
_COLOR_NAMES = (RGB, ("r", "g", "b"), ("diffusered", "diffusegreen", "diffuseblue"), ("colors",), ("rgb",))
_NORMAL_NAMES = (NORMALS, ("normalx", "normaly", "normalz"), ("normals",), ("normal",))


@dataclass(frozen=True, eq=False, repr=False)
class Cloud:
    """The rows of one file, in the file's order.

    Attributes:
        fields: Each field by name, one entry a row. A field of vectors is 2-D; text has dtype object.
        coordinates: The names of the fields that hold x, y and perhaps z, if the file has them.
        position_names: The columns that they came from, if the file stores x, y and z together.
        graph: The sparse affinity matrix, if the file is a graph.
        crs: The coordinate reference system as WKT or an EPSG code, or "".
        viewpoint: The sensor's position, of shape (3,) or one for each row, if the file gives it.
        matrix: All the fields side by side, where the file stores them so and no copy is needed.
        measurements: Matrices that are kept apart from the fields, such as sparse counts. Each is a
            function that loads it, and the first is what is clustered by default.
        guessed_names: Whether the file has no names for its columns, so that the reader chose them.
        doubt: The error to raise if the table can be read in two ways and no columns are named.
        faults: For a numeric field with a cell that is no number, where that cell is.
        empty_rows: Rows of a text table that hold separators and nothing else.
        lines: For a text table, the line on which each row starts.
        native: What the reader keeps so that its own writer can reproduce the rest of the file.
        path: The file that was read.
        version: That file's size and time of last change when it was read.
    """

    fields: Fields
    coordinates: tuple[str, ...] = ()
    graph: Any = None
    crs: str = ""
    viewpoint: np.ndarray | None = None
    matrix: np.ndarray | None = None
    measurements: dict[str, Callable[[], Any]] = field(default_factory=dict)
    guessed_names: bool = False
    doubt: str = ""
    faults: dict[str, str] = field(default_factory=dict)
    empty_rows: tuple[int, ...] = ()
    lines: np.ndarray | None = None
    position_names: tuple[str, ...] = ()
    native: Any = None
    path: Path | None = None
    version: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(next(iter(self.fields.values()), ()))

    def __repr__(self) -> str:
        return f"<Cloud of {len(self):,} rows: {abridged(list(self.fields))}>"

    @property
    def normals(self) -> np.ndarray | None:
        """The file's normals, of shape (rows, 3)."""
        return self._triple(_NORMAL_NAMES)

    @property
    def colors(self) -> np.ndarray | None:
        """The file's red, green and blue from 0 to 1, of shape (rows, 3)."""
        stored = self._triple(_COLOR_NAMES)
        return None if stored is None else stored.astype(np.float32) / full_scale(stored)

    @property
    def intensity(self) -> np.ndarray | None:
        """The strength of each return, in the sensor's own unit."""
        return self._scalar("intensity", "reflectance", "remission")

    @property
    def classification(self) -> np.ndarray | None:
        """The LAS class of each row."""
        return self._scalar("classification")

    def _scalar(self, *keys: str) -> np.ndarray | None:
        names = find_fields(self.fields, [(key,) for key in keys])
        return self.fields[names[0]] if names else None

    def _triple(self, spellings: Iterable[Sequence[str]]) -> np.ndarray | None:
        columns = [self.fields[name] for name in find_fields(self.fields, spellings)]
        stacked = np.column_stack(columns) if columns else None
        return stacked if stacked is not None and stacked.shape[1] == 3 else None

    def bad_cell(self, name: str, row: int, value: object, wanted: str) -> str:
        """A message that says where a cell is, as its user would count."""
        place = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        column = f"the column {name!r}"
        if self.guessed_names and name in self.fields:
            column = f"the column at position {list(self.fields).index(name)}"
        missing = value is None or value != value or not str(value).strip()
        shown = "the missing value" if missing else repr(str(value).strip()[:60])
        return f"{place}: {shown} in {column} is not {wanted}"

    def unchanged_path(self) -> Path:
        """The file's path, for a writer that copies from it. Raises if it has changed since it was read."""
        if self.path is None or file_version(self.path) != self.version:
            raise ValueError(f"{self.path} has changed since it was read")
        return self.path


def file_version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def find_coordinates(names: Iterable[str]) -> tuple[str, ...]:
    """The names that mean x, y and z, or x and y alone, or none."""
    plain = {name: _UNIT.sub("", name).strip().lower() for name in names}
    found = []
    for axis, synonyms in zip(AXES, _AXIS_NAMES, strict=True):
        matches = [name for name in plain if plain[name] in synonyms]
        if not matches:
            break
        found.append(min(matches, key=lambda name: (name != axis, plain[name] != axis)))
    return tuple(found) if len(found) > 1 else ()


def field_key(name: str) -> str:
    """One spelling for laspy's ``gps_time``, PDAL's ``GpsTime`` and CloudCompare's ``scalar_Gps_Time``."""
    return re.sub(r"[ _]", "", name.lower().removeprefix("scalar_"))


def find_fields(fields: Fields, spellings: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """The names of the numeric fields that have the first complete set of keys, or none."""
    names = {field_key(name): name for name in reversed(fields) if is_numeric(fields[name])}
    return next((tuple(names[key] for key in keys) for keys in spellings if names.keys() >= set(keys)), ())


def color_fields(fields: Fields) -> tuple[str, ...]:
    """The names of three columns of red, green and blue, or none."""
    names = find_fields(fields, [keys for keys in _COLOR_NAMES if len(keys) == len(RGB)])
    return names if all(fields[name].ndim == 1 for name in names) else ()


def full_scale(colors: np.ndarray) -> int:
    """The value that means full brightness. Types do not tell: many LAS files hold 8-bit colours in 16."""
    brightest = np.fmax.reduce(colors, axis=None)
    return 1 if colors.dtype.kind == "f" and brightest <= 1 else 255 if brightest <= 255 else 65_535


def rescaled_colors(colors: np.ndarray, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """Colours of any depth on the full scale of ``dtype``."""
    top = np.iinfo(dtype).max
    return np.clip(np.nan_to_num(colors * (top / full_scale(colors))), 0, top).round().astype(dtype)


def free_name(name: str, taken: Iterable[str]) -> str:
    """``name``, or the first of ``name_1``, ``name_2``... that is not taken in any letter case."""
    lowered = {other.lower() for other in taken}
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
    return next(candidate for candidate in candidates if candidate.lower() not in lowered)


def distinct(names: Iterable[str]) -> list[str]:
    """The names with repeats numbered."""
    result: dict[str, None] = {}
    for name in names:
        result[free_name(name, result) if name in result else name] = None
    return list(result)


def make_room(names: Iterable[str], added: Iterable[str]) -> list[str]:
    """The names, with a number on any that an added field also has: viewers look for the new one by name."""
    result, added = list(names), list(added)
    wanted = {name.lower() for name in added}
    for position, name in enumerate(result):
        if name.lower() in wanted:
            result[position] = free_name(name, result + added)
    return result


def merged(fields: Fields, added: Fields) -> Fields:
    """The old fields and then the added ones. An old one with an added one's name is renamed."""
    return dict(zip(make_room(fields, added), fields.values(), strict=True)) | added


def with_axes(fields: Fields, axes: Fields) -> Fields:
    """The axes and then the other fields, without any that only repeats the axis of its name."""
    others = {
        name: values
        for name, values in fields.items()
        if not (name in axes and is_numeric(values) and np.array_equal(values, axes[name], equal_nan=True))
    }
    return axes | merged(others, axes)


def flattened(fields: Fields) -> Fields:
    """Each field of vectors as one column for each component."""
    columns = []
    for name, values in fields.items():
        if values.ndim == 1:
            columns.append((name, values))
        else:
            columns += [(f"{name}_{index}", column) for index, column in enumerate(values.T)]
    names = distinct(name for name, _ in columns)
    return dict(zip(names, (values for _, values in columns), strict=True))


def spatial_fields(cloud: Cloud, format_name: str) -> Fields:
    """The fields as the formats for scans want them: x, y and z first, numbers only, no spaces in names."""
    if not cloud.coordinates:
        raise ValueError(
            f"{format_name} needs x, y and z, and the input has none: write .csv, .parquet or .npy"
        )
    for name, values in cloud.fields.items():
        if not is_numeric(values):
            raise ValueError(
                f"{format_name} cannot hold the text in the field {name!r}: write .csv, .parquet or .npy"
            )
    axes = [cloud.fields[name] for name in cloud.coordinates]
    if len(axes) < len(AXES):
        axes.append(np.zeros_like(axes[0]))
    others = {name: values for name, values in cloud.fields.items() if name not in cloud.coordinates}
    names = distinct([*AXES, *(re.sub(r"\W+", "_", name) or "field" for name in others)])
    return dict(zip(names, [*axes, *others.values()], strict=True))


def is_numeric(values: np.ndarray) -> bool:
    return values.dtype.kind in "biuf"


def is_whole(values: np.ndarray) -> bool:
    """Whether a column holds whole numbers, of any type."""
    return values.dtype.kind in "iu" or (values.dtype.kind == "f" and holds(np.int64, values))


def counts_rows(values: np.ndarray) -> bool:
    """Whether a column of whole numbers only numbers the rows."""
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def storable(dtype: np.dtype) -> np.dtype:
    """The nearest type that the formats for scans can store: they have no booleans and no half floats."""
    return np.dtype({"?": "u1", "e": "f4"}.get(dtype.char, dtype.char))


def holds(dtype: Any, values: np.ndarray) -> bool:
    """Whether every value survives a conversion to ``dtype``."""
    if values.dtype == dtype:
        return True
    with np.errstate(invalid="ignore", over="ignore"):
        converted = values.astype(dtype)
        same_sign = np.array_equal(converted < 0, values < 0)
        return same_sign and np.array_equal(converted.astype(values.dtype), values, equal_nan=True)


def abridged(names: list[str], most: int = 8) -> str:
    """Names on one line, however many there are."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])}, ..., {names[-1]} ({len(names):,} in all)"


def require_count(claimed: int, held: int) -> None:
    if claimed != held:
        advice = ": it is truncated or damaged" if held < claimed else ""
        raise ValueError(f"the header claims {claimed:,} points but the file holds {held:,}{advice}")
