"""What `cluster` and `segment` each supply to a job, and what they do alike with one file or one tile."""

import argparse
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import files
from ..backends.interface import Stage
from ..files.cloud import Fields, abridged
from . import reading
from .coordinates import NO_SYSTEM, Frame, frame_of, named_in_degrees, system_named

Row = tuple[str, str]  # of a summary: a name and a text

GROUND = 2  # the LAS class
LABELS = "labels"  # among the results for each row
_SAMPLE = 1000  # rows of each file, which show where it lies


class Facts(NamedTuple):
    """What a job must know of a file. It is small, so a worker can send it."""

    path: Path
    version: tuple[int, int] | None
    rows: int
    shape: tuple[int, ...]  # of what is clustered
    columns: tuple[str, ...]
    described: Row  # the columns or the graph, for the summary
    skipped: Counter[str]
    classes: Counter[int]  # the points of the ground's class and of the ignored ones
    crs: str
    sample: np.ndarray | None  # of the rows, if they start with x and y
    kept: np.ndarray  # a bit for each row that was fitted; empty unless a table of clusters needs it


class Loaded(NamedTuple):
    cloud: files.Cloud
    chosen: files.Selection
    given: Fields  # what the file says of the chosen rows, by the name that the estimator gives it
    facts: Facts


@dataclass(frozen=True)
class Done:
    """A fit whose labels are written. On tiles its arrays are Dask's, and the workers are still there."""

    model: Any
    points: Any  # as they were fitted; those of tiles are kept only for a picture
    frame: Frame
    facts: list[Facts]
    outputs: list[Path]
    used: list[str]  # what the fit took from the files besides the points
    seconds: dict[str, float]  # of reading and of writing
    loaded: Loaded | None = None  # unless the files are tiles


class Command(ABC):
    """Making one checks its options, so that a mistake does not wait for a large file to be read."""

    participle: str  # the default output is NAME.participle.EXT
    stages: tuple[Stage, ...]  # whose kernels a GPU compiles while the file is read

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.tiled = arguments.workers is not None or arguments.scheduler is not None
        if arguments.crs not in (None, NO_SYSTEM):
            system = system_named(arguments.crs)
            if system is None or not (system.is_geographic or system.is_projected):
                raise ValueError(
                    f"--crs must be a geographic or projected system, such as EPSG:4326, or {NO_SYSTEM}; "
                    f"got {arguments.crs!r}"
                )

    @abstractmethod
    def choose(self, cloud: files.Cloud) -> tuple[files.Selection, Fields]:
        """The rows to fit, and `Loaded.given`."""

    @abstractmethod
    def fit(
        self, points: Any, given: dict[str, Any], frame: Frame, facts: list[Facts]
    ) -> tuple[Any, list[str]]:
        """The fitted estimator, and `Done.used`."""

    @abstractmethod
    def results(self, model: Any) -> dict[str, Any]:
        """Arrays with a value for each fitted row, LABELS among them."""

    @abstractmethod
    def fields(self, loaded: Loaded, results: Fields) -> Fields:
        """The fields that are written beside the label, for all the file's rows."""

    @abstractmethod
    def write_tables(self, done: Done) -> None: ...

    @abstractmethod
    def report(self, model: Any, sizes: list[int]) -> dict[str, Any]:
        """The command's own keys."""

    @abstractmethod
    def picture(self, done: Done, title: str) -> Any: ...

    @abstractmethod
    def summary(self, model: Any) -> list[Row]: ...

    @abstractmethod
    def notes(self, done: Done) -> list[str]: ...

    def load(self, source: Path, output: Path) -> Loaded:
        cloud, classes = reading.read(source, self.arguments), Counter[int]()
        if self.tiled and cloud.graph is not None:
            raise ValueError(f"{source} is a graph, and --workers and --scheduler take only points")
        try:
            chosen, given = self.choose(cloud)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") if self.tiled else error from None
        files.check_fields(output, cloud)
        if self.arguments.label_field.lower() in map(str.lower, cloud.coordinates):
            raise ValueError(f"--label-field {self.arguments.label_field} is the name of a coordinate")
        if named_in_degrees((*chosen.columns[1::-1], *chosen.columns[2:])):  # x is the longitude
            order = [1, 0, 2][: len(chosen.columns)]
            chosen = replace(chosen, X=chosen.X[:, order], columns=tuple(chosen.columns[at] for at in order))
        if (known := cloud.classification) is not None:
            classes.update({n: np.count_nonzero(known == n) for n in {GROUND, *self.arguments.ignore_class}})
        own = len(chosen.columns) > 1 and chosen.columns[:2] == cloud.coordinates[:2]
        placed = own or named_in_degrees(chosen.columns) or self.arguments.crs not in (None, NO_SYSTEM)
        if placed and not (isinstance(chosen.X, np.ndarray) and chosen.X.shape[1] > 1):
            raise ValueError(f"--crs needs points with an x and a y, and {source} has none")
        sample = np.array(chosen.X[:: len(chosen.X) // _SAMPLE + 1, :3], float) if placed else None
        crs = self.arguments.crs or (cloud.crs if own else "")
        kept = np.packbits(
            chosen.kept[: None if self.arguments.command == "cluster" and self.arguments.table else 0]
        )
        about = chosen.X.shape, chosen.columns, _described(cloud, chosen), Counter(chosen.skipped), classes
        return Loaded(
            cloud, chosen, given, Facts(source, cloud.version, len(cloud), *about, crs, sample, kept)
        )

    def frame(self, facts: list[Facts]) -> Frame:
        """One for all the files, which are known to agree in their columns and their coordinate system."""
        samples = [each.sample for each in facts if each.sample is not None]
        if not samples:
            return Frame()
        crs, scan = max(each.crs for each in facts), self.arguments.command == "segment"
        return frame_of(np.concatenate(samples), facts[0].columns, crs, bool(self.arguments.crs), scan)

    def save(self, loaded: Loaded, output: Path, results: Fields) -> None:
        arguments, cloud = self.arguments, loaded.cloud
        if arguments.crs not in (None, NO_SYSTEM) and not cloud.crs:
            cloud = replace(cloud, crs=system_named(arguments.crs).to_wkt())
        labels, extra = loaded.chosen.expand(results[LABELS]), self.fields(loaded, results)
        files.write(
            output, cloud, labels, colors=arguments.colors, label_field=arguments.label_field, extra=extra
        )


def _described(cloud: files.Cloud, chosen: files.Selection) -> Row:
    if cloud.graph is not None:
        return "matrix", f"{chosen.X.nnz:,} stored values"
    text = abridged(list(chosen.columns))
    if len(chosen.columns) < chosen.X.shape[1]:
        text += f" ({chosen.X.shape[1]:,} numbers a row)"
    unused = [name for name in cloud.fields if name not in chosen.columns]
    were_guessed = cloud.guessed_names or not cloud.coordinates
    if unused and were_guessed and cloud.fields.keys() >= {*chosen.columns}:
        text += f"; not {abridged(unused)}"
    return "columns", text


def for_drawing(done: Done) -> tuple[np.ndarray, np.ndarray]:
    """The points and their labels. Of tiles, only as many as a picture shows leave the workers."""
    from ..plot.canvas import MOST_RENDERED

    step = 1 if done.loaded else len(done.points) // MOST_RENDERED + 1
    return np.asarray(done.points[::step]), np.asarray(done.model.labels_[::step])
