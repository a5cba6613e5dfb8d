"""What `cluster` and `segment` each supply to a job, and what they do alike with one file or one tile."""

import argparse
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gpuspectral

from .. import files
from ..backends.interface import Stage
from ..files.cloud import abridged
from ..files.fields import Fields
from .coordinates import NO_SYSTEM, Frame, checked_wkt, frame_of, named_in_degrees
from .options import estimator_parameters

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


@dataclass
class Job:
    """Files that have been read, and then their fit. On tiles the arrays are Dask's."""

    points: Any  # in the frame
    given: dict[str, Any]  # as in `Loaded`; the fit removes what it does not use
    frame: Frame
    facts: list[Facts]
    outputs: list[Path]
    seconds: dict[str, float]  # of reading and of writing
    loaded: Loaded | None = None  # unless the files are tiles
    model: Any = None


class Command(ABC):
    """Making one checks its options, so that a mistake does not wait for a large file to be read."""

    estimator_name: str  # in `gpuspectral`, and in `gpuspectral.distributed`
    participle: str  # the default output is NAME.participle.EXT
    stages: tuple[Stage, ...]  # whose kernels a GPU compiles while the file is read

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.tiled = arguments.workers is not None or arguments.scheduler is not None
        self.parameters = estimator_parameters(arguments)
        self.estimator = getattr(gpuspectral.distributed if self.tiled else gpuspectral, self.estimator_name)
        self.crs = "" if arguments.crs in (None, NO_SYSTEM) else checked_wkt(arguments.crs)

    @abstractmethod
    def choose(self, cloud: files.Cloud) -> tuple[files.Selection, Fields]:
        """The rows to fit, and `Loaded.given`."""

    @abstractmethod
    def fit(self, job: Job) -> Any:
        """The fitted estimator."""

    @abstractmethod
    def results(self, model: Any) -> dict[str, Any]:
        """Arrays with a value for each fitted row, LABELS among them."""

    @abstractmethod
    def fields(self, loaded: Loaded, results: Fields) -> Fields:
        """The fields that are written beside the label, for all the file's rows."""

    @abstractmethod
    def write_tables(self, job: Job) -> None: ...

    @abstractmethod
    def report(self, model: Any, sizes: list[int]) -> dict[str, Any]:
        """The command's own keys."""

    @abstractmethod
    def picture(self, job: Job, title: str) -> Any: ...

    @abstractmethod
    def summary(self, job: Job) -> list[Row]:
        """The command's own rows. Those named "note" come last."""

    def load(self, source: Path, output: Path) -> Loaded:
        arguments, classes = self.arguments, Counter[int]()
        options = {name: getattr(arguments, name) for name in ("columns", "header", "decimal", "bin_width")}
        cloud = files.read(source, read_as=getattr(arguments, "read_as", "points"), **options)
        if self.tiled and cloud.graph is not None:
            raise ValueError(f"{source} is a graph, and --workers and --scheduler take only points")
        try:
            chosen, given = self.choose(cloud)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") if self.tiled else error from None
        files.check_fields(output, cloud)
        if arguments.label_field.lower() in map(str.lower, cloud.coordinates):
            raise ValueError(f"--label-field {arguments.label_field} is the name of a coordinate")
        if named_in_degrees((*chosen.columns[1::-1], *chosen.columns[2:])):  # x is the longitude
            order = [1, 0, 2][: len(chosen.columns)]
            chosen = replace(chosen, X=chosen.X[:, order], columns=tuple(chosen.columns[at] for at in order))
        if (known := cloud.classification) is not None:
            classes.update({n: np.count_nonzero(known == n) for n in {GROUND, *arguments.ignore_class}})
        own = len(chosen.columns) > 1 and chosen.columns[:2] == cloud.coordinates[:2]
        placed = own or named_in_degrees(chosen.columns) or self.crs
        if placed and not (isinstance(chosen.X, np.ndarray) and chosen.X.shape[1] > 1):
            raise ValueError(f"--crs needs points with an x and a y, and {source} has none")
        sample = np.array(chosen.X[:: len(chosen.X) // _SAMPLE + 1, :3], float) if placed else None
        crs, has_exemplars = self.crs or cloud.crs * own, arguments.command == "cluster" and arguments.table
        kept = np.packbits(chosen.kept if has_exemplars else chosen.kept[:0])
        about = chosen.X.shape, chosen.columns, _described(cloud, chosen), Counter(chosen.skipped), classes
        facts = Facts(source, cloud.version, len(cloud), *about, crs, sample, kept)
        return Loaded(cloud, chosen, given, facts)

    def select(self, cloud: files.Cloud, also_ignored: tuple[int, ...] = ()) -> files.Selection:
        """The rows and columns that the options choose. An edge list's columns were used to read it."""
        given, weights = self.arguments, getattr(self.arguments, "sample_weight", None)
        columns = given.columns if cloud.graph is None else None
        options = {"keep_origin": given.keep_origin, "weight_column": weights, "allow_empty": self.tiled}
        return files.select(cloud, columns, [*given.ignore_class, *also_ignored], **options)

    def frame(self, facts: list[Facts]) -> Frame:
        """One for all the files, which are known to agree in their columns and their coordinate system."""
        samples = [each.sample for each in facts if each.sample is not None]
        if not samples or self.arguments.crs == NO_SYSTEM:
            return Frame()
        crs, scan = max(each.crs for each in facts), self.arguments.command == "segment"
        return frame_of(np.concatenate(samples), facts[0].columns, crs, bool(self.crs), scan)

    def save(self, loaded: Loaded, output: Path, results: Fields) -> None:
        cloud, extra = replace(loaded.cloud, crs=self.crs or loaded.cloud.crs), self.fields(loaded, results)
        options = {"colors": self.arguments.colors, "label_field": self.arguments.label_field}
        files.write(output, cloud, loaded.chosen.expand(results[LABELS]), extra=extra, **options)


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


def for_drawing(job: Job) -> tuple[np.ndarray, np.ndarray]:
    """The points and their labels. Of tiles, only as many as a picture shows leave the workers."""
    from ..plot.canvas import MOST_RENDERED

    step = 1 if job.loaded else len(job.points) // MOST_RENDERED + 1
    return np.asarray(job.points[::step]), np.asarray(job.model.labels_[::step])
