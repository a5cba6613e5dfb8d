"""A job on Dask: many tiles in as one cloud, and a labelled file out for each.

The workers read and write the tiles, so they must see the same paths as this process.
"""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np

from .. import files
from ..distributed import local_cluster
from ..distributed.tasks import DaskTasks
from ..files.cloud import abridged
from ..files.fields import Fields
from ..files.formats import WRITERS, output_name
from ..files.selection import describe_skipped
from .command import Command, Facts, Job
from .console import status
from .coordinates import system_named
from .outputs import check_outputs, unused_name

PATIENCE = 15  # seconds to wait for a scheduler to answer, and for its first worker

Paths = tuple[Path, Path]  # of a tile and of its labelled copy
Shapes = dict[str, tuple[int, ...]]  # of a tile's arrays


@contextmanager
def labelled(command: Command) -> Iterator[Job]:
    """Read, fit and write, and keep the workers until the block ends."""
    arguments = command.arguments
    for name in ("sample_weight", "adjacency"):
        if vars(arguments).get(name) is not None:
            raise ValueError(f"--{name.replace('_', '-')} is not available with --workers or --scheduler")
    if arguments.workers is not None and arguments.workers < 1:
        raise ValueError(f"--workers must be at least 1, got {arguments.workers}")
    folder = arguments.output or unused_name(command.participle, "")
    sources, outputs = _checked_paths(arguments, folder)
    with _folder_for_outputs(folder):
        check_outputs(arguments, sources, outputs)
        with _connected(arguments) as client:
            yield _label(DaskTasks(client, "cpu", 1), command, sources, outputs)


def _checked_paths(arguments: argparse.Namespace, folder: Path) -> tuple[list[Path], list[Path]]:
    """The inputs and the outputs, as absolute paths since the workers have working folders of their own."""
    if folder.is_file() or (not folder.exists() and folder.suffix.lower() in WRITERS):
        raise ValueError(f"-o must name a folder, which gets a file for each tile, got {folder}")
    sources = [path.absolute() for path in arguments.inputs]
    outputs = [folder.absolute() / "".join(output_name(source)) for source in sources]
    # Some file systems ignore case.
    name, count = Counter(output.name.lower() for output in outputs).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} tiles would be written as {name}, and each needs an output of its own")
    inputs = {source.resolve() for source in sources}
    if taken := next((output for output in outputs if output.resolve() in inputs), None):
        raise ValueError(f"{taken} is an input, which is never replaced: choose another folder")
    return sources, outputs


@contextmanager
def _folder_for_outputs(folder: Path) -> Iterator[None]:
    """Make the folder, and remove it again if it is new and still empty at the end."""
    new = not folder.exists()
    folder.mkdir(exist_ok=True)
    try:
        yield
    finally:
        if new and not any(folder.iterdir()):
            folder.rmdir()


@contextmanager
def _connected(arguments: argparse.Namespace) -> Iterator[Any]:
    from distributed import Client

    with ExitStack() as stack:
        where = arguments.scheduler
        if where is None:  # the workers would log every error that is about to be reported in one line
            cluster = local_cluster(arguments.workers, arguments.device, silence_logs=logging.CRITICAL)
            where = stack.enter_context(cluster)
        client = stack.enter_context(Client(where, timeout=PATIENCE))
        client.wait_for_workers(1, timeout=PATIENCE)
        yield client


def _label(tasks: DaskTasks, command: Command, sources: list[Path], outputs: list[Path]) -> Job:
    paths = dict(enumerate(zip(sources, outputs, strict=True)))
    seconds: dict[str, float] = {}
    with status(command.arguments, "reading the tiles", seconds, "read"):
        contents, *small = tasks.unzip(tasks.each(_read, paths, command=command), 3)
        shapes, facts = tasks.collect([[each[tile] for tile in paths] for each in small])
    _check_tiles(facts)
    filled = [tile for tile in paths if facts[tile].shape[0]]  # the others would get no chunk

    def joined(name: str) -> da.Array:
        parts = (da.from_delayed(dask.delayed(contents[at])[name], shapes[at][name], float) for at in filled)
        return da.concatenate(list(parts))

    # The fit gets those of the normals, ground, viewpoints and features that every tile has.
    given = {name: joined(name) for name in sorted(set.intersection(*(set(shapes[at]) for at in filled)))}
    frame = command.frame(facts)
    job = Job(frame.forward(given.pop("points")), given, frame, facts, outputs, seconds)
    job.model = command.fit(job)
    # The workers can now let go of the arrays, unless a picture needs the points.
    job.points, job.given = job.points if command.arguments.plot else None, dict.fromkeys(given)
    contents.clear()
    given.clear()

    results = command.results(job.model)
    with status(command.arguments, "writing the tiles", seconds, "write"):
        blocks = {name: dict(zip(filled, each.to_delayed(), strict=True)) for name, each in results.items()}
        empty = {name: np.empty(0, each.dtype) for name, each in results.items()}
        own = [dask.delayed({name: blocks[name].get(at, empty[name]) for name in results}) for at in paths]
        spread = dict(enumerate(tasks.client.compute(own)))
        tasks.collect(tasks.each(_write, paths, spread, small[1], command=command))
    return job


def _check_tiles(tiles: list[Facts]) -> None:
    def columns(tile: Facts) -> str:
        return f"{abridged(list(tile.columns))} ({tile.shape[1]} numbers)"

    for tile in tiles:
        if columns(tile).lower() != columns(tiles[0]).lower():
            raise ValueError(
                f"the tiles must have the same columns: {tiles[0].path} has {columns(tiles[0])}, "
                f"and {tile.path} has {columns(tile)}"
            )
    paths = {tile.crs: tile.path for tile in tiles if tile.crs}
    for one, other in zip(paths, list(paths)[1:], strict=False):
        if not ((system := system_named(one)) and system.equals(other, ignore_axis_order=True)):
            raise ValueError(f"{paths[one]} and {paths[other]} are in different coordinate systems")
    if not any(tile.shape[0] for tile in tiles):
        skipped = sum((tile.skipped for tile in tiles), Counter())
        raise ValueError(f"no points are left to cluster: {describe_skipped(skipped)}")


def _read(_: Any, paths: Paths, command: Command) -> tuple[Fields, Shapes, Facts]:
    files.check_output(paths[1], paths[:1])
    loaded = command.load(*paths)
    given = loaded.given | {"points": loaded.chosen.X}
    arrays = {name: np.array(each, float) for name, each in given.items()}
    if "viewpoint" in arrays:  # each tile may have been seen from another place
        arrays["viewpoint"] = arrays["viewpoint"] + np.zeros_like(arrays["points"])
    return arrays, {name: each.shape for name, each in arrays.items()}, loaded.facts


def _write(_: Any, paths: Paths, results: Fields, facts: Facts, command: Command) -> None:
    """The tile is read again, so that no worker holds the fields of many."""
    loaded = command.load(*paths)
    if loaded.facts.version != facts.version:
        raise ValueError(f"{paths[0]} has changed since it was read")
    command.save(loaded, paths[1], results)
