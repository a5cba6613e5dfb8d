"""``gpuspectral segment``: a scan in, the same scan with the label of each point's object out."""

import argparse
from typing import Any

import numpy as np
from pykdtree.kdtree import KDTree

from .. import SpectralSegmentation, files
from ..estimators.segmentation import choices_of
from ..files.cloud import Fields
from ..files.output import whole_file
from ..scans.upward import upright_axes
from . import layers
from .command import GROUND, LABELS, Command, Done, Facts, Loaded, Row, for_drawing
from .console import wants_progress
from .coordinates import Frame
from .options import segmentation_parameters
from .outputs import CSV_SUFFIXES, check_suffix
from .reading import chosen_rows

HEIGHT_FIELD = "HeightAboveGround"  # PDAL's name
UNCLASSIFIED, NOISE = (0, 1), (7, 18)  # the LAS classes: never classified or unassigned; low or high noise
_COLOUR_WORDS = ("colour", "color", "rgb")
_TERRAIN_SAMPLE = 200_000  # fitted rows, which give the terrain under the rows that were left out


class Segment(Command):
    participle, stages = "segmented", ("scans", "tree")

    def __init__(self, arguments: argparse.Namespace) -> None:
        super().__init__(arguments)
        self.parameters = segmentation_parameters(arguments)
        choices_of(self.parameters)
        self.estimator: Any = SpectralSegmentation
        if self.tiled:
            from ..distributed import segmentation

            self.estimator = segmentation.SpectralSegmentation
        if arguments.table:
            layers.check_table(arguments.table)
        if arguments.adjacency:
            check_suffix(arguments.adjacency, CSV_SUFFIXES)

    def choose(self, cloud: files.Cloud) -> tuple[files.Selection, Fields]:
        classes, options = cloud.classification, vars(self.arguments)
        ignored = [*self.arguments.ignore_class, *(() if classes is None else NOISE)]
        chosen = chosen_rows(cloud, argparse.Namespace(**options | {"ignore_class": ignored}), self.tiled)
        if cloud.graph is not None or chosen.X.shape[1] != 3:
            held = "a graph" if cloud.graph is not None else f"{chosen.X.shape[1]:,} numbers a row"
            raise ValueError(
                f"segment needs x, y and z, and the file gives {held}: "
                "name the three with --columns, or use gpuspectral cluster"
            )
        known = {"normals": cloud.normals, "features": _features(cloud, self.arguments.features)}
        known["ground"] = None if classes is None else classes == GROUND
        given = {name: values[chosen.kept] for name, values in known.items() if values is not None}
        if cloud.viewpoint is not None and self.arguments.viewpoint is None:
            given["viewpoint"] = (
                cloud.viewpoint if cloud.viewpoint.ndim == 1 else cloud.viewpoint[chosen.kept]
            )
        return chosen, given

    def fit(
        self, points: Any, given: dict[str, Any], frame: Frame, facts: list[Facts]
    ) -> tuple[Any, list[str]]:
        arguments, given, parameters = self.arguments, dict(given), dict(self.parameters)
        classified = any(each.classes[GROUND] for each in facts)
        none = arguments.no_ground or (classified and GROUND in arguments.ignore_class)
        if none or not classified:
            given.pop("ground", None)
        used = list(given)
        if not isinstance(viewpoint := given.pop("viewpoint", parameters.get("viewpoint", "auto")), str):
            parameters["viewpoint"] = _viewpoint(viewpoint, frame)
        if frame.up:
            parameters.setdefault("up", frame.up)
        model = self.estimator(**parameters, verbose=wants_progress(arguments))
        model.fit(points, **given, **({"ground": False} if none else {}))
        self.axes = upright_axes(np.array(model.report_.up))
        return model.set_params(viewpoint=model.report_.viewpoint or "auto"), used  # it may have been huge

    def results(self, model: Any) -> dict[str, Any]:
        if not self.arguments.classify:
            return {LABELS: model.labels_}
        is_ground = np.r_[model.segments_["ground"], False].take  # the last is for the label −1
        ground = model.labels_.map_blocks(is_ground, dtype=bool) if self.tiled else is_ground(model.labels_)
        heights = {HEIGHT_FIELD: model.heights_} if model.report_.has_ground else {}
        return {LABELS: model.labels_, "ground": ground} | heights

    def fields(self, loaded: Loaded, results: Fields) -> Fields:
        if not self.arguments.classify:
            return {}
        old, kept = loaded.cloud.classification, loaded.chosen.kept
        classes = np.full(len(kept), UNCLASSIFIED[1], np.uint8) if old is None else old.copy()
        found = np.select(
            [results["ground"], results[LABELS] < 0], [GROUND, NOISE[0]], classes[kept].astype(float)
        )
        classes[kept] = np.where(np.isin(classes[kept], UNCLASSIFIED), found, classes[kept])
        heights = (
            {HEIGHT_FIELD: _heights(loaded, results[HEIGHT_FIELD], self.axes)}
            if HEIGHT_FIELD in results
            else {}
        )
        return {"classification": classes} | heights

    def write_tables(self, done: Done) -> None:
        if self.arguments.table:
            layers.write_table(self.arguments.table, done.model, done.frame)
        if self.arguments.adjacency:
            pairs = done.model.adjacency_.tocoo()
            edges = np.c_[pairs.row, pairs.col, pairs.data][pairs.row < pairs.col]
            with whole_file(self.arguments.adjacency) as scratch:
                np.savetxt(
                    scratch, edges, ["%d", "%d", "%.9g"], ",", header="source,target,weight", comments=""
                )

    def report(self, model: Any, sizes: list[int]) -> dict[str, Any]:
        return {"n_segments": model.n_segments_, "segment_sizes": sizes}

    def picture(self, done: Done, title: str) -> Any:
        from .. import plot

        points, labels = for_drawing(done)
        return plot.segments(done.model, points, labels=labels, title=title, **self.arguments.view)

    def summary(self, model: Any) -> list[Row]:
        table, ground = dict(model.report_.rows()), model.segments_["points"][model.segments_["ground"]].sum()
        return [
            ("voxel", table["voxel size"]),
            ("viewpoint", table["viewpoint"]),
            ("ground", table["ground"].replace("found", f"{ground:,} points") if ground else "none"),
            ("segments", f"{model.n_segments_:,}" + ", chosen from the data" * (model.n_segments == "auto")),
        ]

    def notes(self, done: Done) -> list[str]:
        notes, table = [], self.arguments.table
        if self.arguments.classify and not done.model.report_.has_ground:
            notes.append(f"with no ground, there is no {HEIGHT_FIELD}")
        if table and table.suffix.lower() in layers.LAYER_SUFFIXES and not done.frame.crs:
            notes.append(f"{table} has no coordinate system; if the scan is on a map, name that with --crs")
        return notes


def _viewpoint(given: Any, frame: Frame) -> Any:
    """One place in the frame or one for each row, as an array of NumPy or of Dask."""
    if np.ndim(given) == 1 or bool((given == given[0]).all()):
        return frame.forward(np.asarray(given if np.ndim(given) == 1 else given[0]))
    return (
        frame.forward(given) if isinstance(given, np.ndarray) else given.map_blocks(frame.forward, meta=given)
    )


def _heights(loaded: Loaded, fitted: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """For all the file's rows. One that was left out by its class is measured from a fitted row near it."""
    cloud, chosen = loaded.cloud, loaded.chosen
    heights = np.full(len(cloud), np.nan, np.float32)
    heights[chosen.kept] = fitted
    if (
        len(fitted)
        and chosen.skipped
        and chosen.columns == cloud.coordinates
        and cloud.classification is not None
    ):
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
