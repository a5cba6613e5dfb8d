"""The course of `cluster` and `segment`: read, fit, write the labels, and then whatever else is wanted."""

import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from .. import backends, files
from ..files.extensions import extension
from ..files.formats import WRITERS, output_name
from ..files.selection import describe_skipped
from ..report import duration
from .command import Command, Job, Row
from .console import report_rows, show, status
from .outputs import check_outputs, extra_paths, unused_name, write_picture, write_report

_SIZES_SHOWN = 20
_MINOR_VERSION_AT = 25  # in a LAS header


def run(command: Command) -> int:
    if command.tiled:
        from . import tiles

        with tiles.labelled(command) as job:
            _finish(command, job)
    else:
        _finish(command, _labelled(command))
    return 0


def _labelled(command: Command) -> Job:
    arguments = command.arguments
    source, output = _checked_paths(command)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the fit will say why a GPU is passed over
        backends.select(arguments.device).prepare(*command.stages)
    seconds: dict[str, float] = {}
    with status(arguments, f"reading {source.name}", seconds, "read"):
        loaded = command.load(source, output)
        frame = command.frame([loaded.facts])
        points = frame.forward(loaded.chosen.X)
    job = Job(points, loaded.given, frame, [loaded.facts], [output], seconds, loaded)
    job.model = command.fit(job)
    results = command.results(job.model)
    with status(arguments, f"writing {output.name}", seconds, "write"):
        command.save(loaded, output, results)
    return job


def _checked_paths(command: Command) -> tuple[Path, Path]:
    arguments = command.arguments
    source, *others = arguments.inputs
    if others:
        or_output = "" if arguments.output else ", or name the output with -o"
        raise ValueError(f"got {len(others) + 1} inputs: add --workers N if they are tiles{or_output}")
    stem, suffix = output_name(source)
    output = arguments.output or unused_name(f"{stem}.{command.participle}", suffix)
    files.check_output(output, [source])
    check_outputs(arguments, [source], [output])
    return source, output


def _finish(command: Command, job: Job) -> None:
    """Write the tables, the report and the picture, and print the summary."""
    arguments, model, facts = command.arguments, job.model, job.facts
    noise, *sizes = np.asarray(np.bincount(model.labels_ + 1)).tolist()
    rows, skipped = sum(each.rows for each in facts), sum((each.skipped for each in facts), Counter())
    tiles = f"{len(facts):,} tile{'s' * (len(facts) > 1)}"
    command.write_tables(job)
    if arguments.report:
        inputs, outputs = [str(each.path) for each in facts], list(map(str, job.outputs))
        report: dict[str, Any] = {"input": inputs[0], "output": outputs[0]}
        report = {"inputs": inputs, "outputs": outputs} if command.tiled else report
        report |= {"file_seconds": job.seconds, "rows": rows, "columns": list(facts[0].columns)}
        parameters = {name: value for name, value in model.get_params().items() if name != "verbose"}
        report |= {"skipped": dict(skipped), "noise": noise, "parameters": parameters}
        write_report(arguments.report, report | command.report(model, sizes) | model.report_.to_dict())
    if arguments.plot:
        with status(arguments, f"drawing {arguments.plot.name}"):
            figure = command.picture(job, tiles if command.tiled else facts[0].path.name)
            write_picture(arguments.plot, figure)
    if arguments.quiet:
        return
    source = tiles if command.tiled else facts[0].path
    noun = "nodes" if facts[0].described[0] == "matrix" else "rows"
    labelled = f"{tiles} in {job.outputs[0].parent}" if command.tiled else job.outputs[0]
    summary: list[Row] = [
        ("read", f"{source}: {rows:,} {noun} in {duration(job.seconds['read'])}"),
        facts[0].described,
        ("crs", job.frame.remark),
        ("label -1", describe_skipped(skipped + Counter({"found to be noise": noise}))),
        *command.summary(job),
        ("sizes", _abridged(sizes)),
        *report_rows(model.report_),
        ("wrote", ", ".join(map(str, [labelled, *extra_paths(arguments)]))),
        *(("note", note) for note in _notes(command, job)),
    ]
    show(sorted((row for row in summary if row[1]), key=lambda row: row[0] == "note"))


def _notes(command: Command, job: Job) -> list[str]:
    """Notes on an ignored class that matched nothing, and on the limits of the output's format."""
    absent = [n for n in command.arguments.ignore_class if not any(each.classes[n] for each in job.facts)]
    notes, suffix = [f"no point is of class {number}" for number in absent], extension(job.outputs[0])
    if job.frame.crs and not command.arguments.crs and WRITERS[suffix] == "text":
        notes.append(f"{suffix} has no place for the input's coordinate system; .laz and .ply keep it")
    if WRITERS[suffix] == "las":
        with job.outputs[0].open("rb") as file:
            if (minor := file.read(_MINOR_VERSION_AT + 1)[-1]) < 4:
                notes.append(f"PDAL reads the labels in LAS 1.{minor} with --readers.las.use_eb_vlr=true")
    return notes


def _abridged(sizes: list[int]) -> str:
    shown = "  ".join(f"{size:,}" for size in sizes[:_SIZES_SHOWN])
    return shown if len(sizes) <= _SIZES_SHOWN else f"{shown}  ... (from {min(sizes):,} to {max(sizes):,})"
