"""``gpuspectral segment``: a scan in, the same scan with the label of each point's object out."""

import argparse
from typing import Any

import numpy as np
from pykdtree.kdtree import KDTree

from .. import files
from ..estimators.scan_inputs import one_viewpoint
from ..estimators.segmentation import choices_of
from ..files.fields import Fields
from ..files.output import whole_file
from ..scans.upward import upright_axes
from . import layers
from .command import GROUND, LABELS, Command, Job, Loaded, Row, for_drawing
from .console import wants_progress
from .outputs import CSV_SUFFIXES, check_suffix

HEIGHT_FIELD = "HeightAboveGround"  # PDAL's name
UNCLASSIFIED, NOISE = (0, 1), (7, 18)  # the LAS classes: never classified or unassigned; low or high noise
_COLOUR_WORDS = ("colour", "color", "rgb")
_TERRAIN_SAMPLE = 200_000  # fitted rows, which give the terrain under the rows that were left out


class Segment(Command):
    estimator_name, participle, stages = "SpectralSegmentation", "segmented", ("scans", "tree")

    def __init__(self, arguments: argparse.Namespace) -> None:
        super().__init__(arguments)
        choices_of(self.parameters)
        one_viewpoint(self.parameters.get("viewpoint", "auto"))
        if arguments.table:
            layers.check_table(arguments.table)
        if arguments.adjacency:
            check_suffix(arguments.adjacency, CSV_SUFFIXES)

    def choose(self, cloud: files.Cloud) -> tuple[files.Selection, Fields]:
        classes = cloud.classification
        chosen = self.select(cloud, () if classes is None else NOISE)
        if cloud.graph is not None or chosen.X.shape[1] != 3:
            held = "a graph" if cloud.graph is not None else f"{chosen.X.shape[1]:,} numbers a row"
            raise ValueError(
                f"segment needs x, y and z, and the file gives {held}: "
                "name the three with --columns, or use gpuspectral cluster"
            )
        known = {"normals": cloud.normals, "features": _features(cloud, self.arguments.features or [])}
        known["ground"] = None if classes is None else classes == GROUND
        given = {name: values[chosen.kept] for name, values in known.items() if values is not None}
        if (sensor := cloud.viewpoint) is not None and self.arguments.viewpoint is None:
            given["viewpoint"] = sensor if sensor.ndim == 1 else sensor[chosen.kept]
        return chosen, given

    def fit(self, job: Job) -> Any:
        arguments, parameters = self.arguments, {"up": job.frame.up or "auto"} | self.parameters
        classified = any(each.classes[GROUND] for each in job.facts)
        groundless = arguments.no_ground or (classified and GROUND in arguments.ignore_class)
        if groundless or not classified:
            job.given.pop("ground", None)
        given: dict[str, Any] = job.given | ({"ground": False} if groundless else {})
        if not isinstance(sensor := given.pop("viewpoint", parameters.get("viewpoint", "auto")), str):
            if np.ndim(sensor) == 2 and bool((sensor == sensor[0]).all()):  # as when tiles share one
                sensor = np.asarray(sensor[0])
            parameters["viewpoint"] = job.frame.forward(sensor)
        model = self.estimator(**parameters, verbose=wants_progress(arguments)).fit(job.points, **given)
        self.axes = upright_axes(np.array(model.report_.up))
        return model.set_params(viewpoint=model.report_.viewpoint or "auto")  # a report cannot list millions

    def results(self, model: Any) -> dict[str, Any]:
        if not self.arguments.classify:
            return {LABELS: model.labels_}
        is_ground = np.r_[model.segments_["ground"], False].take  # the last is for the label −1
        ground = model.labels_.map_blocks(is_ground, dtype=bool) if self.tiled else is_ground(model.labels_)
        ground = ground & (model.heights_ < model.report_.voxel_size)  # its segment also holds undergrowth
        heights = {HEIGHT_FIELD: model.heights_} if model.report_.has_ground else {}
        return {LABELS: model.labels_, "ground": ground} | heights

    def fields(self, loaded: Loaded, results: Fields) -> Fields:
        if not self.arguments.classify:
            return {}
        old, kept = loaded.cloud.classification, loaded.chosen.kept
        classes = np.full(len(kept), UNCLASSIFIED[1], np.uint8) if old is None else old.copy()
        rows, free = np.flatnonzero(kept), np.isin(classes[kept], UNCLASSIFIED)
        classes[rows[free & results["ground"]]] = GROUND
        classes[rows[free & (results[LABELS] < 0)]] = NOISE[0]
        if HEIGHT_FIELD not in results:
            return {"classification": classes}
        return {"classification": classes, HEIGHT_FIELD: _heights(loaded, results[HEIGHT_FIELD], self.axes)}

    def write_tables(self, job: Job) -> None:
        if self.arguments.table:
            layers.write_table(self.arguments.table, job.model, job.frame)
        if self.arguments.adjacency:
            pairs = job.model.adjacency_.tocoo()
            edges = np.c_[pairs.row, pairs.col, pairs.data][pairs.row < pairs.col]
            with whole_file(self.arguments.adjacency) as scratch:
                np.savetxt(scratch, edges, "%d,%d,%.9g", header="source,target,weight", comments="")

    def report(self, model: Any, sizes: list[int]) -> dict[str, Any]:
        return {"n_segments": model.n_segments_, "segment_sizes": sizes}

    def picture(self, job: Job, title: str) -> Any:
        from .. import plot

        points, labels = for_drawing(job)
        return plot.segments(job.model, points, labels=labels, title=title, **self.arguments.view)

    def summary(self, job: Job) -> list[Row]:
        model, table, rows = job.model, self.arguments.table, dict(job.model.report_.rows())
        ground = model.segments_["points"][model.segments_["ground"]].sum()
        no_heights = self.arguments.classify and not model.report_.has_ground
        adrift = bool(table) and table.suffix.lower() in layers.LAYER_SUFFIXES and not job.frame.crs
        return [
            ("used", f"the file's {', '.join(job.given)}" * bool(job.given)),
            ("voxel", rows["voxel size"]),
            ("viewpoint", rows["viewpoint"]),
            ("ground", rows["ground"].replace("found", f"{ground:,} points") if ground else "none"),
            ("segments", f"{model.n_segments_:,}" + ", chosen from the data" * (model.n_segments == "auto")),
            ("note", f"with no ground, there is no {HEIGHT_FIELD}" * no_heights),
            ("note", f"{table} has no coordinate system; if the scan is on a map, give --crs" * adrift),
        ]


def _heights(loaded: Loaded, fitted: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """For all rows. One that was left out, as by its class, is measured from a fitted row near it."""
    cloud, chosen = loaded.cloud, loaded.chosen
    heights = np.full(len(cloud), np.nan, np.float32)
    heights[chosen.kept] = fitted
    if len(fitted) and chosen.skipped and chosen.columns == cloud.coordinates:
        rows = np.flatnonzero(~chosen.kept)
        others = np.column_stack([cloud.fields[name][rows] for name in chosen.columns]).astype(float)
        placed = np.isfinite(others).all(axis=1) & others.any(axis=1)
        step = len(fitted) // _TERRAIN_SAMPLE + 1
        sample, others = chosen.X[::step] @ axes.T, others[placed] @ axes.T
        nearest = KDTree(sample[:, :2].copy()).query(others[:, :2].copy())[1]
        heights[rows[placed]] = others[:, 2] - sample[nearest, 2] + fitted[::step][nearest]
    return heights


def _features(cloud: files.Cloud, names: list[str]) -> np.ndarray | None:
    columns = []
    for name in names:
        synonym = cloud.intensity if name.lower() == "intensity" else None
        values = cloud.colors if name.lower() in _COLOUR_WORDS else cloud.fields.get(name, synonym)
        if values is None or values.dtype.kind not in "biuf":
            raise ValueError(
                f"--features: the file has no {name!r} in numbers; its fields are {', '.join(cloud.fields)}"
            )
        columns.append(values)
    return np.column_stack(columns) if columns else None
