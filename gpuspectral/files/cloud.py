"""What every reader is told and returns, and what every writer takes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .fields import AXES, NORMALS, RGB, Fields, distinct, find_fields, is_numeric, with_axes

LABEL_FIELD = "ClusterID"  # PDAL's name, used in every format
_COLOR_NAMES = (RGB, ("r", "g", "b"), ("diffusered", "diffusegreen", "diffuseblue"))  # as keys


class Options(NamedTuple):
    """What the caller has said about a file, or its extension has. ``formats.read`` explains each."""

    read_as: str
    columns: list[str]
    header: bool | None
    decimal: str | None

    @property
    def is_graph(self) -> bool:
        return self.read_as in ("graph", "bipartite")


@dataclass(frozen=True, eq=False, repr=False)
class Cloud:
    """The rows of one file, in the file's order."""

    fields: Fields  # by name, one entry a row; a field of vectors is 2-D, and text has dtype object
    coordinates: tuple[str, ...] = ()  # the names of the fields that hold x, y and perhaps z
    graph: Any = None  # the sparse affinity matrix, if the file is a graph
    crs: str = ""  # the coordinate reference system, as WKT or an EPSG code
    viewpoint: np.ndarray | None = None  # the sensor's position, of shape (3,) or one for each row
    # What loads each matrix that is apart from the fields, such as sparse counts. The first is the default.
    measurements: dict[str, Callable[[], Any]] = field(default_factory=dict)
    guessed_names: bool = False  # whether the file has no names for its columns, so the reader chose them
    doubt: str = ""  # the error to raise if the table can be read in two ways and no columns are named
    faults: dict[str, str] = field(default_factory=dict)  # where a numeric field has a cell that is no number
    empty_rows: tuple[int, ...] = ()  # the rows of a text table that hold only separators
    lines: np.ndarray | None = None  # the line on which each row of a text table starts
    position_names: tuple[str, ...] = ()  # the columns that held x, y and z together
    native: Any = None  # what the reader keeps, so that its own writer can reproduce the rest of the file
    path: Path | None = None  # the file that was read
    version: tuple[int, int] | None = None  # that file's size and time of last change when it was read

    def __len__(self) -> int:
        return len(next(iter(self.fields.values()), ()))

    def __repr__(self) -> str:
        return f"<Cloud of {len(self):,} rows: {abridged(list(self.fields))}>"

    @property
    def normals(self) -> np.ndarray | None:
        """The file's normals, of shape (rows, 3)."""
        return self._stacked(3, NORMALS, ("normalx", "normaly", "normalz"), ["normals"], ["normal"])

    @property
    def colors(self) -> np.ndarray | None:
        """The file's red, green and blue from 0 to 1, of shape (rows, 3)."""
        stored = self._stacked(3, *_COLOR_NAMES, ["colors"], ["rgb"])
        return None if stored is None else stored.astype(np.float32) / _full_scale(stored)

    @property
    def intensity(self) -> np.ndarray | None:
        """The strength of each return, in the sensor's own unit."""
        return self._stacked(1, ["intensity"], ["reflectance"], ["remission"])

    @property
    def classification(self) -> np.ndarray | None:
        """The LAS class of each row."""
        return self._stacked(1, ["classification"])

    def _stacked(self, width: int, *spellings: Sequence[str]) -> np.ndarray | None:
        """The first fields that have one of these sets of keys, if together they are so wide."""
        columns = [self.fields[name] for name in find_fields(self.fields, spellings)]
        is_found = sum(values[0].size for values in columns) == width
        return (np.column_stack(columns) if columns[1:] else columns[0]) if is_found else None

    def positioned(self, axes: Fields, replaced: tuple[str, ...]) -> "Cloud":
        """The cloud with these x, y and z first, in place of the fields that held them together."""
        fields = with_axes({name: v for name, v in self.fields.items() if name not in replaced}, axes)
        return replace(self, fields=fields, coordinates=tuple(axes), position_names=replaced)

    def bad_cell(self, name: str, row: int, value: object, wanted: str) -> str:
        """A message that says where a cell is, as its user would count."""
        place = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        is_bare = self.guessed_names and name in self.fields
        column = f"at position {list(self.fields).index(name)}" if is_bare else repr(name)
        missing = value is None or value != value or not str(value).strip()
        shown = "the missing value" if missing else repr(str(value).strip()[:60])
        return f"{place}: {shown} in the column {column} is not {wanted}"

    def unchanged_path(self) -> Path:
        """The file's path, for a writer that copies from it. Raises if it has changed since it was read."""
        if self.path is None or file_version(self.path) != self.version:
            raise ValueError(f"{self.path} has changed since it was read")
        return self.path


def file_version(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_size, status.st_mtime_ns


def spatial_fields(cloud: Cloud, format_name: str) -> Fields:
    """The fields as the formats for scans want them: x, y and z first, numbers only, no spaces in names."""
    texts = [name for name, values in cloud.fields.items() if not is_numeric(values)]
    if texts or not cloud.coordinates:
        lack = f"cannot hold the text in the field {texts[0]!r}" if texts else "needs x, y and z"
        raise ValueError(f"{format_name} {lack}: write .csv, .parquet or .npy")
    axes = [cloud.fields[name] for name in cloud.coordinates]
    axes += [np.zeros_like(axes[0])] * (len(AXES) - len(axes))
    others = {name: values for name, values in cloud.fields.items() if name not in cloud.coordinates}
    names = distinct([*AXES, *(re.sub(r"\W+", "_", name) or "field" for name in others)])
    return dict(zip(names, [*axes, *others.values()], strict=True))


def color_fields(fields: Fields) -> tuple[str, ...]:
    """The names of three columns of red, green and blue, or none."""
    names = find_fields(fields, _COLOR_NAMES)
    return names if all(fields[name].ndim == 1 for name in names) else ()


def _full_scale(colors: np.ndarray) -> int:
    """The value that means full brightness. Types do not tell: many LAS files hold 8-bit colours in 16."""
    brightest = np.fmax.reduce(colors, axis=None)
    return 1 if colors.dtype.kind == "f" and brightest <= 1 else 255 if brightest <= 255 else 65_535


def rescaled_colors(colors: np.ndarray, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """Colours of any depth on the full scale of ``dtype``."""
    top = np.iinfo(dtype).max
    return np.clip(np.nan_to_num(colors * (top / _full_scale(colors))), 0, top).round().astype(dtype)


def storable(dtype: np.dtype) -> np.dtype:
    """The nearest type that the formats for scans can store: they have no booleans and no half floats."""
    return np.dtype({"?": "u1", "e": "f4"}.get(dtype.char, dtype.char))


def abridged(names: list[str], most: int = 8) -> str:
    """Names on one line, however many there are."""
    shown = names if len(names) <= most else [*names[: most - 1], f"..., {names[-1]} ({len(names):,} in all)"]
    return ", ".join(shown)


def require_count(claimed: int, held: int) -> None:
    if claimed != held:
        advice = ": it is truncated or damaged" if held < claimed else ""
        raise ValueError(f"the header claims {claimed:,} points but the file holds {held:,}{advice}")
