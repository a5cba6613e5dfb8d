"""What the commands that label one file share: reading it, writing it back, the report and the summary.

job = Job.start(arguments, "clustered", "graph")
model = fit(job.chosen.X)
job.finish(model, summary=[...], facts={...}, draw=...)
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import backends, files
from ..backends.interface import Stage
from ..files.cloud import abridged
from ..files.extensions import extension
from ..files.formats import WRITERS, output_name
from ..files.selection import describe_skipped
from ..report import duration
from .console import report_rows, show, status
from .outputs import check_extras, unused_name, write_picture, write_report

Row = tuple[str, str]  # of a summary: a name and a text

_SIZES_SHOWN = 20


@dataclass(frozen=True)
class Job:
    """A file that has been read, and whose outputs are known to be writable."""

    arguments: argparse.Namespace
    source: Path
    output: Path
    cloud: files.Cloud
    chosen: files.Selection
    read_seconds: float

    @classmethod
    def start(cls, arguments: argparse.Namespace, participle: str, *stages: Stage) -> "Job":
        """Check the paths and the device, then read. The default output is ``NAME.participle.EXT``.

        A GPU compiles the kernels of the `stages` meanwhile.
        """
        source, output = _checked_paths(arguments, participle)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the fit will say why a GPU is passed over
            backends.select(arguments.device).prepare(*stages)
        started = time.perf_counter()
        with status(arguments, f"reading {source.name}"):
            cloud = files.read(source, read_as=arguments.read_as, columns=arguments.columns)
            chosen = chosen_rows(cloud, arguments)
            files.check_fields(output, cloud)
        return cls(arguments, source, output, cloud, chosen, time.perf_counter() - started)

    def finish(
        self,
        model: Any,
        *,
        summary: Iterable[Row],
        facts: Callable[[], dict[str, Any]],
        draw: Callable[[], Any],
        notes: Iterable[str] = (),
        also_wrote: Iterable[Path] = (),
    ) -> None:
        """Write the model's labels, then the report and the picture if they were asked for, and the summary.

        ``summary``, ``facts`` and ``notes`` are what the command adds to them; ``draw`` returns a figure.
        """
        arguments, started = self.arguments, time.perf_counter()
        with status(arguments, f"writing {self.output.name}"):
            files.write(self.output, self.cloud, self.chosen.expand(model.labels_), colors=arguments.colors)
        seconds = {"read": self.read_seconds, "write": time.perf_counter() - started}
        if arguments.report:
            write_report(arguments.report, self._facts(model, seconds) | facts() | model.report_.to_dict())
        if arguments.plot:
            with status(arguments, f"drawing {arguments.plot.name}"):
                write_picture(arguments.plot, draw())
        if not arguments.quiet:
            paths = [self.output, *also_wrote, arguments.report, arguments.plot]
            written = ", ".join(map(str, filter(None, paths)))
            show([*self._input_rows(), *summary, *report_rows(model.report_), ("wrote", written)])
            show(("note", note) for note in [*self._notes(), *notes])

    def _facts(self, model: Any, seconds: dict[str, float]) -> dict[str, Any]:
        return {
            "input": str(self.source),
            "output": str(self.output),
            "file_seconds": seconds,
            "rows": len(self.cloud),
            "columns": list(self.chosen.columns),
            "skipped": self.chosen.skipped,
            "parameters": {name: value for name, value in model.get_params().items() if name != "verbose"},
        }

    def _input_rows(self) -> list[Row]:
        noun = "rows" if self.cloud.graph is None else "nodes"
        rows = [("read", f"{self.source}: {len(self.cloud):,} {noun} in {duration(self.read_seconds)}")]
        rows.append(self._columns_row())
        return rows + ([("label -1", describe_skipped(self.chosen.skipped))] if self.chosen.skipped else [])

    def _columns_row(self) -> Row:
        cloud, chosen = self.cloud, self.chosen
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

    def _notes(self) -> list[str]:
        """Notes on an ignored class that matched nothing, and on what the output's format could not keep."""
        classes, suffix = self.cloud.classification, extension(self.output)
        ignored = [] if classes is None else self.arguments.ignore_class
        notes = [f"no point is of class {number}" for number in ignored if not np.any(classes == number)]
        if self.cloud.crs and WRITERS[suffix] == "text":
            notes.append(f"{suffix} has no place for the input's coordinate system; .laz and .ply keep it")
        return notes


def chosen_rows(
    cloud: files.Cloud, arguments: argparse.Namespace, allow_empty: bool = False
) -> files.Selection:
    return files.select(
        cloud,
        arguments.columns if cloud.graph is None else None,  # an edge list's were used by `read`
        arguments.ignore_class,
        keep_origin=arguments.keep_origin,
        weight_column=getattr(arguments, "sample_weight", None),
        allow_empty=allow_empty,
    )


def cluster_sizes(sizes: list[int]) -> str:
    shown = "  ".join(f"{size:,}" for size in sizes[:_SIZES_SHOWN])
    return shown if len(sizes) <= _SIZES_SHOWN else f"{shown}  ... (from {min(sizes):,} to {max(sizes):,})"


def _checked_paths(arguments: argparse.Namespace, participle: str) -> tuple[Path, Path]:
    source, *others = arguments.inputs
    if others:
        or_output = "" if arguments.output else ", or name the output with -o"
        raise ValueError(f"got {len(others) + 1} inputs: add --workers N if they are tiles{or_output}")
    stem, suffix = output_name(source)
    output = arguments.output or unused_name(f"{stem}.{participle}", suffix)
    files.check_output(output, [source])
    if arguments.colors and extension(output) == ".npy":
        raise ValueError("--colors needs an output with fields, such as .ply: .npy holds the labels alone")
    check_extras(arguments.report, arguments.plot, [source, output])
    return source, output
