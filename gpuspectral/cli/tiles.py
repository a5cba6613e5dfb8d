"""``gpuspectral cluster`` on Dask: many tiles in as one cloud, and a labelled file out for each.

The workers read and write the tiles, so they must see the same paths as this process.
"""

import argparse
import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import files
from ..distributed import SpectralClustering, local_cluster
from ..distributed.clustering import checked_settings
from ..distributed.tasks import Tasks
from ..files.cloud import abridged
from ..files.selection import describe_skipped
from ..report import duration
from .console import report_rows, show, status, wants_progress
from .job import chosen_rows, cluster_sizes
from .options import estimator_parameters
from .outputs import check_extras, unused_name, write_report

PATIENCE = 15  # seconds to wait for a scheduler to answer, and for its first worker


class Tile(NamedTuple):
    """What the client learns of a file."""

    rows: int
    shape: tuple[int, int]  # of what is clustered
    columns: tuple[str, ...]
    skipped: dict[str, int]
    crs: str
    version: tuple[int, int] | None


def run(arguments: argparse.Namespace) -> int:
    model = SpectralClustering(**estimator_parameters(arguments), verbose=wants_progress(arguments))
    _check_options(arguments, model)
    folder = arguments.output or unused_name("clustered", "")
    sources, outputs = _checked_paths(arguments, folder)
    with _folder_for_outputs(folder):
        check_extras(arguments.report, None, [*sources, *outputs])
        with _connected(arguments) as client:
            tiles, sizes, seconds = _cluster(Tasks(client, "cpu", 1), model, sources, outputs, arguments)
    skipped = dict(sum((Counter(tile.skipped) for tile in tiles), Counter()))
    rows = sum(tile.rows for tile in tiles)
    if arguments.report:
        facts = {
            "inputs": list(map(str, sources)),
            "outputs": list(map(str, outputs)),
            "file_seconds": seconds,
            "rows": rows,
            "columns": list(tiles[0].columns),
            "skipped": skipped,
            "parameters": {name: value for name, value in model.get_params().items() if name != "verbose"},
            "n_clusters": model.n_clusters_,
            "cluster_sizes": sizes,
            "eigenvalues": model.eigenvalues_.tolist(),
        }
        write_report(arguments.report, facts | model.report_.to_dict())
    if not arguments.quiet:
        how, many = ", chosen by the eigengap" * (model.n_clusters == "auto"), "s" * (len(tiles) > 1)
        show(
            [
                ("read", f"{len(tiles):,} tile{many}: {rows:,} rows in {duration(seconds['read'])}"),
                ("columns", abridged(list(tiles[0].columns))),
                *([("label -1", describe_skipped(skipped))] if skipped else []),
                ("clusters", f"{model.n_clusters_}{how}"),
                ("sizes", cluster_sizes(sizes)),
                *report_rows(model.report_),
                ("wrote", f"{len(tiles):,} file{many} in {folder}"),
            ]
        )
    return 0


def _check_options(arguments: argparse.Namespace, model: SpectralClustering) -> None:
    for option, value in [("--plot", arguments.plot), ("--sample-weight", arguments.sample_weight)]:
        if value is not None:
            raise ValueError(f"{option} is not available with --workers or --scheduler")
    if arguments.workers is not None and arguments.workers < 1:
        raise ValueError(f"--workers must be at least 1, got {arguments.workers}")
    checked_settings(model.get_params())


def _checked_paths(arguments: argparse.Namespace, folder: Path) -> tuple[list[Path], list[Path]]:
    """Absolute, since the workers have working folders of their own."""
    if folder.is_file() or (not folder.exists() and folder.suffix.lower() in files.formats.WRITERS):
        raise ValueError(f"-o must name a folder, which gets a file for each tile, got {folder}")
    sources = [path.absolute() for path in arguments.inputs]
    outputs = [folder.absolute() / source.name for source in sources]
    # Some file systems ignore case.
    name, count = Counter(source.name.lower() for source in sources).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} tiles are named {name}, and each needs an output of its own")
    inputs = {source.resolve() for source in sources}
    if taken := next((output for output in outputs if output.resolve() in inputs), None):
        raise ValueError(f"{taken} is an input, which is never replaced: choose another folder")
    if arguments.colors and any(source.suffix.lower() == ".npy" for source in sources):
        raise ValueError("--colors needs tiles with fields, such as .ply: .npy holds the labels alone")
    return sources, outputs


@contextmanager
def _folder_for_outputs(folder: Path) -> Iterator[None]:
    """A failure leaves no empty folder behind."""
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
            where = stack.enter_context(local_cluster(arguments.workers, silence_logs=logging.CRITICAL))
        client = stack.enter_context(Client(where, timeout=PATIENCE))
        client.wait_for_workers(1, timeout=PATIENCE)
        yield client


def _cluster(
    tasks: Tasks,
    model: SpectralClustering,
    sources: list[Path],
    outputs: list[Path],
    arguments: argparse.Namespace,
) -> tuple[list[Tile], list[int], dict[str, float]]:
    """The tiles, the clusters' sizes, and the time spent on files."""
    import dask.array as da

    started, paths = time.perf_counter(), dict(enumerate(zip(sources, outputs, strict=True)))
    with status(arguments, "reading the tiles"):
        points, facts = tasks.unzip(tasks.each(_read, paths, arguments=arguments), 2)
        tiles = tasks.collect(list(facts.values()))
    _check_tiles(sources, tiles)
    seconds = {"read": time.perf_counter() - started}

    filled = [tile for tile in paths if tiles[tile].shape[0]]  # concatenate keeps no chunk for the others
    model.fit(da.concatenate([da.from_delayed(points[tile], tiles[tile].shape, float) for tile in filled]))

    started = time.perf_counter()
    with status(arguments, "writing the tiles"):
        labels = dict.fromkeys(paths, np.empty(0, np.int32))
        labels.update(zip(filled, tasks.client.compute(model.labels_.to_delayed().tolist()), strict=True))
        written = tasks.each(_write, paths, labels, facts, arguments=arguments, k=model.n_clusters_)
        sizes = np.sum(tasks.collect(list(written.values())), axis=0).tolist()
    return tiles, sizes, seconds | {"write": time.perf_counter() - started}


def _check_tiles(sources: list[Path], tiles: list[Tile]) -> None:
    def columns(tile: Tile) -> tuple[list[str], int]:
        return [name.lower() for name in tile.columns], tile.shape[1]

    def described(tile: Tile) -> str:
        return f"{abridged(list(tile.columns))} ({tile.shape[1]} numbers)"

    for source, tile in zip(sources, tiles, strict=True):
        if columns(tile) != columns(tiles[0]):
            raise ValueError(
                f"the tiles must have the same columns: {sources[0]} has {described(tiles[0])}, "
                f"and {source} has {described(tile)}"
            )
    systems = {tile.crs: source for source, tile in zip(sources, tiles, strict=True) if tile.crs}
    if len(systems) > 1:
        import pyproj

        first, *others = systems
        for other in others:
            if not pyproj.CRS(first).equals(other, ignore_axis_order=True):
                raise ValueError(f"{systems[first]} and {systems[other]} are in different coordinate systems")
    if not any(tile.shape[0] for tile in tiles):
        skipped = sum((Counter(tile.skipped) for tile in tiles), Counter())
        raise ValueError(f"no points are left to cluster: {describe_skipped(skipped)}")


def _read(_: Any, paths: tuple[Path, Path], arguments: argparse.Namespace) -> tuple[np.ndarray, Tile]:
    source, output = paths
    cloud = files.read(source, read_as=arguments.read_as, columns=arguments.columns)
    if cloud.graph is not None:
        raise ValueError(f"{source} is a graph, and --workers and --scheduler take only points")
    files.check_output(output, [source])
    files.check_fields(output, cloud)
    try:
        chosen = chosen_rows(cloud, arguments, allow_empty=True)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error
    tile = Tile(len(cloud), chosen.X.shape, chosen.columns, chosen.skipped, cloud.crs, cloud.version)
    return np.array(chosen.X, float), tile


def _write(
    _: Any, paths: tuple[Path, Path], labels: np.ndarray, tile: Tile, arguments: argparse.Namespace, k: int
) -> np.ndarray:
    """The file is read again, so that no worker holds the fields of more than one. Returns the sizes."""
    source, output = paths
    cloud = files.read(source, read_as=arguments.read_as, columns=arguments.columns)
    if cloud.version != tile.version:
        raise ValueError(f"{source} has changed since it was read")
    chosen = chosen_rows(cloud, arguments, allow_empty=True)
    files.write(output, cloud, chosen.expand(labels), colors=arguments.colors)
    return np.bincount(labels, minlength=k)
