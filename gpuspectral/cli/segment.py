"""``gpuspectral segment``: a scan in, the same scan with the label of each point's object out."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from .. import SpectralSegmentation, files
from ..estimators.segmentation import choices_of
from ..files.output import whole_file
from .console import wants_progress
from .job import Job, Row, cluster_sizes
from .options import segmentation_parameters
from .outputs import check_extras

GROUND = 2  # the LAS class
_COLOUR_WORDS = ("colour", "color", "rgb")


def run(arguments: argparse.Namespace) -> int:
    parameters = segmentation_parameters(arguments)
    choices_of(parameters)  # a mistyped option should not wait for a large file to be read
    job = Job.start(arguments, "segmented", "scans", "tree")
    tables = list(filter(None, [arguments.table, arguments.adjacency]))
    for place, path in enumerate(tables):
        check_extras(
            path,
            None,
            [job.source, job.output, *filter(None, [arguments.report, arguments.plot]), *tables[:place]],
        )
    if job.cloud.graph is not None or job.chosen.X.shape[1] != 3:
        raise ValueError(
            f"segment needs x, y and z, and {job.source} gives "
            f"{'a graph' if job.cloud.graph is not None else f'{job.chosen.X.shape[1]:,} numbers a row'}: "
            "name the three with --columns, or use gpuspectral cluster"
        )
    given = scan_attributes(job.cloud, job.chosen.kept, arguments)
    if (viewpoint := given.pop("viewpoint", None)) is not None:
        parameters.setdefault("viewpoint", viewpoint)
    model = SpectralSegmentation(**parameters, verbose=wants_progress(arguments)).fit(job.chosen.X, **given)

    if arguments.table:
        write_table(arguments.table, model.segments_)
    if arguments.adjacency:
        _write_adjacency(arguments.adjacency, model.adjacency_)
    used = [*given, *(["viewpoint"] if viewpoint is not None and arguments.viewpoint is None else [])]
    job.finish(
        model,
        summary=[*([("used", f"the file's {', '.join(used)}")] if used else []), *summary(model)],
        facts=lambda: segment_facts(model),
        draw=lambda: _picture(job, model),
        also_wrote=tables,
    )
    return 0


def scan_attributes(
    cloud: files.Cloud, kept: np.ndarray, arguments: argparse.Namespace
) -> dict[str, np.ndarray]:
    """What the file knows of the kept rows: its viewpoint, normals and ground, and the features asked for."""
    known = {"normals": cloud.normals, "features": _features(cloud, arguments.features)}
    if cloud.classification is not None and np.any(cloud.classification[kept] == GROUND):
        known["ground"] = cloud.classification == GROUND
    found = {name: values[kept] for name, values in known.items() if values is not None}
    if cloud.viewpoint is not None:
        found["viewpoint"] = cloud.viewpoint if cloud.viewpoint.ndim == 1 else cloud.viewpoint[kept]
    return found


def summary(model: Any) -> list[Row]:
    table, sizes = dict(model.report_.rows()), model.segments_["points"]
    how = ", chosen from the data" if model.n_segments == "auto" else ""
    ground = int(sizes[model.segments_["ground"]].sum())
    return [
        ("voxel", table["voxel size"]),
        ("viewpoint", table["viewpoint"]),
        ("ground", f"{ground:,} points" if ground else "none found"),
        ("segments", f"{model.n_segments_:,}{how}"),
        ("sizes", cluster_sizes(sizes.tolist())),
    ]


def segment_facts(model: Any) -> dict[str, Any]:
    used = {"viewpoint": model.report_.viewpoint or "auto"}  # from the report, as the parameter may be huge
    return {
        "parameters": {name: value for name, value in model.get_params().items() if name != "verbose"} | used,
        "n_segments": model.n_segments_,
        "segment_sizes": model.segments_["points"].tolist(),
    }


def write_table(path: Path, segments: np.ndarray) -> None:
    """Write the segments as CSV.

    The column `ground` is 0 or 1, which every spreadsheet and GIS reads alike.
    """
    names = segments.dtype.names or ()
    with whole_file(path) as scratch:
        formats = ["%.12g" if segments.dtype[name].kind == "f" else "%d" for name in names]
        np.savetxt(scratch, segments, formats, ",", header=",".join(names), comments="")


def _write_adjacency(path: Path, adjacency: Any) -> None:
    pairs = adjacency.tocoo()
    with whole_file(path) as scratch:
        edges = np.c_[pairs.row, pairs.col, pairs.data][pairs.row < pairs.col]
        np.savetxt(scratch, edges, ["%d", "%d", "%.9g"], ",", header="source,target,weight", comments="")


def _features(cloud: files.Cloud, names: list[str]) -> np.ndarray | None:
    columns = []
    for name in names:
        known = dict.fromkeys(_COLOUR_WORDS, cloud.colors) | {"intensity": cloud.intensity}
        values = (
            cloud.fields.get(name, known.get(name.lower()))
            if name.lower() not in _COLOUR_WORDS
            else cloud.colors
        )
        if values is None or values.dtype.kind not in "biuf":
            raise ValueError(
                f"--features: the file has no {name!r} in numbers; its fields are {', '.join(cloud.fields)}"
            )
        columns.append(values)
    return np.column_stack(columns) if columns else None


def _picture(job: Job, model: Any) -> Any:
    from .. import plot

    return plot.segments(model, job.chosen.X, title=job.source.name, **job.arguments.view)
