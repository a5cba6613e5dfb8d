"""``cluster`` and ``segment`` on Dask: many tiles in as one cloud, and a labelled file out for each.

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
from ..distributed import SpectralClustering, SpectralSegmentation, local_cluster
from ..distributed.clustering import checked_settings
from ..distributed.tasks import DaskTasks
from ..estimators.segmentation import choices_of
from ..files.cloud import abridged
from ..files.selection import describe_skipped
from ..report import duration
from .cluster import spectrum_facts
from .console import report_rows, show, status, wants_progress
from .job import chosen_rows, cluster_sizes
from .options import estimator_parameters, segmentation_parameters
from .outputs import check_extras, unused_name, write_report
from .segment import scan_attributes, segment_facts, summary, write_table

PATIENCE = 15  # seconds to wait for a scheduler to answer, and for its first worker


class Tile(NamedTuple):
    """What the client learns of a file."""

    rows: int
    shape: tuple[int, int]  # of what is clustered
    columns: tuple[str, ...]
    skipped: dict[str, int]
    crs: str
    version: tuple[int, int] | None
    known: dict[str, tuple[int, ...]]  # the shapes of its `scan_attributes`
    viewpoint: tuple[float, ...] | None  # if it has one for all of its points


def run(arguments: argparse.Namespace) -> int:
    segments = arguments.command == "segment"
    model = _checked_model(arguments)
    folder = arguments.output or unused_name("segmented" if segments else "clustered", "")
    sources, outputs = _checked_paths(arguments, folder)
    table = getattr(arguments, "table", None)
    with _folder_for_outputs(folder):
        check_extras(arguments.report, None, [*sources, *outputs])
        check_extras(table, None, [*sources, *outputs, *filter(None, [arguments.report])])
        with _connected(arguments) as client:
            tiles, sizes, seconds = _label(DaskTasks(client, "cpu", 1), model, sources, outputs, arguments)
            if arguments.report:  # the eigenvalues may need the workers
                found = segment_facts(model) if segments else spectrum_facts(model) | {"cluster_sizes": sizes}
    skipped = dict(sum((Counter(tile.skipped) for tile in tiles), Counter()))
    rows = sum(tile.rows for tile in tiles)
    if table:
        write_table(table, model.segments_)
    if arguments.report:
        facts = {
            "inputs": list(map(str, sources)),
            "outputs": list(map(str, outputs)),
            "file_seconds": seconds,
            "rows": rows,
            "columns": list(tiles[0].columns),
            "skipped": skipped,
            "parameters": {name: value for name, value in model.get_params().items() if name != "verbose"},
        }
        write_report(arguments.report, facts | found | model.report_.to_dict())
    if not arguments.quiet:
        many = "s" * (len(tiles) > 1)
        show(
            [
                ("read", f"{len(tiles):,} tile{many}: {rows:,} rows in {duration(seconds['read'])}"),
                ("columns", abridged(list(tiles[0].columns))),
                *([("label -1", describe_skipped(skipped))] if skipped else []),
                *(summary(model) if segments else _summary(model, sizes)),
                *report_rows(model.report_),
                ("wrote", f"{len(tiles):,} file{many} in {folder}" + (f", {table}" if table else "")),
            ]
        )
    return 0


def _summary(model: SpectralClustering, sizes: list[int]) -> list[tuple[str, str]]:
    how = ", chosen from the data" if model.n_clusters == "auto" else ""
    return [("clusters", f"{model.n_clusters_}{how}"), ("sizes", cluster_sizes(sizes))]


def _checked_model(arguments: argparse.Namespace) -> Any:
    for name in ("plot", "sample_weight", "adjacency"):
        if getattr(arguments, name, None) is not None:
            raise ValueError(f"--{name.replace('_', '-')} is not available with --workers or --scheduler")
    if arguments.workers is not None and arguments.workers < 1:
        raise ValueError(f"--workers must be at least 1, got {arguments.workers}")
    if arguments.command == "segment":
        choices_of(parameters := segmentation_parameters(arguments))
        return SpectralSegmentation(**parameters, verbose=wants_progress(arguments))
    model = SpectralClustering(**estimator_parameters(arguments), verbose=wants_progress(arguments))
    checked_settings(model.get_params())
    return model


def _checked_paths(arguments: argparse.Namespace, folder: Path) -> tuple[list[Path], list[Path]]:
    """The inputs and the outputs, as absolute paths since the workers have working folders of their own."""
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


def _label(
    tasks: DaskTasks, model: Any, sources: list[Path], outputs: list[Path], arguments: argparse.Namespace
) -> tuple[list[Tile], list[int], dict[str, float]]:
    """Read, fit and write. Returns the tiles, the clusters' sizes, and the time spent on files."""
    started = time.perf_counter()
    paths = dict(enumerate(zip(sources, outputs, strict=True)))
    with status(arguments, "reading the tiles"):
        contents, facts = tasks.unzip(tasks.each(_read, paths, arguments=arguments), 2)
        tiles = tasks.collect(list(facts.values()))
    _check_tiles(sources, tiles)
    seconds = {"read": time.perf_counter() - started}

    filled = {tile: tiles[tile] for tile in paths if tiles[tile].shape[0]}  # the others would get no chunk
    _fit(model, filled, contents)
    del contents

    started = time.perf_counter()
    with status(arguments, "writing the tiles"):
        labels = dict.fromkeys(paths, np.empty(0, np.int32))
        labels.update(zip(filled, tasks.client.compute(model.labels_.to_delayed().tolist()), strict=True))
        written = tasks.each(_write, paths, labels, facts, arguments=arguments)
        sizes: Counter[int] = sum(tasks.collect(list(written.values())), Counter())
    seconds["write"] = time.perf_counter() - started
    return tiles, [sizes[label] for label in sorted(sizes)], seconds


def _fit(model: Any, tiles: dict[int, Tile], contents: dict[int, Any]) -> None:
    """Fit the points, with those of the normals, ground, viewpoints and features that every tile has."""
    import dask
    import dask.array as da

    def joined(name: str) -> da.Array:
        shapes = {number: tile.known.get(name, tile.shape) for number, tile in tiles.items()}
        parts = (da.from_delayed(dask.delayed(contents[at])[name], shapes[at], float) for at in tiles)
        return da.concatenate(list(parts))

    given = {name: joined(name) for name in set.intersection(*(set(tile.known) for tile in tiles.values()))}
    if (viewpoints := given.pop("viewpoint", None)) is not None and isinstance(model.viewpoint, str):
        first, *others = {tile.viewpoint for tile in tiles.values()}
        model.viewpoint = viewpoints if others or first is None else first
    model.fit(joined("points"), **given)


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


def _read(_: Any, paths: tuple[Path, Path], arguments: argparse.Namespace) -> tuple[dict[str, Any], Tile]:
    source, output = paths
    cloud = files.read(source, read_as=arguments.read_as, columns=arguments.columns)
    if cloud.graph is not None:
        raise ValueError(f"{source} is a graph, and --workers and --scheduler take only points")
    files.check_output(output, [source])
    files.check_fields(output, cloud)
    try:
        chosen = chosen_rows(cloud, arguments, allow_empty=True)
        known = scan_attributes(cloud, chosen.kept, arguments) if arguments.command == "segment" else {}
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error
    viewpoint = tuple(known["viewpoint"].tolist()) if np.ndim(known.get("viewpoint", 0)) == 1 else None
    if viewpoint:
        known["viewpoint"] = np.tile(viewpoint, (len(chosen.X), 1))
    facts = chosen.X.shape, chosen.columns, chosen.skipped, cloud.crs, cloud.version
    tile = Tile(len(cloud), *facts, {name: values.shape for name, values in known.items()}, viewpoint)
    return {name: np.array(values, float) for name, values in (known | {"points": chosen.X}).items()}, tile


def _write(
    _: Any, paths: tuple[Path, Path], labels: np.ndarray, tile: Tile, arguments: argparse.Namespace
) -> Counter[int]:
    """Write a tile and return its clusters' sizes.

    It is read again, so no worker holds many tiles' fields.
    """
    source, output = paths
    cloud = files.read(source, read_as=arguments.read_as, columns=arguments.columns)
    if cloud.version != tile.version:
        raise ValueError(f"{source} has changed since it was read")
    chosen = chosen_rows(cloud, arguments, allow_empty=True)
    files.write(output, cloud, chosen.expand(labels), colors=arguments.colors)
    present, sizes = np.unique(labels, return_counts=True)
    return Counter(dict(zip(present.tolist(), sizes.tolist(), strict=True)))
