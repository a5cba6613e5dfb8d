"""SpectralSegmentation of a Dask array.

A scan's ground and its level are found locally. So each part segments its own box and a margin around it, all
on one grid of voxels, and scans/stitching.py makes objects of the parts' segments.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from ..backends import select
from ..backends.interface import Array, Backend
from ..estimators import arrays, scan_inputs, segmentation
from ..operators.parts.graph import divided
from ..operators.parts.tasks import Spread, in_order, numbers, spans
from ..points.cloud import choose_frame
from ..report import Report
from ..scans import prepare, stitching, table
from ..scans.nodes import Given
from ..scans.report import ScanReport
from ..scans.sample import Sample, box_of, combined, picked
from ..scans.segment import cut
from ..scans.survey import Choices, Survey, survey_of
from .boxes import Boxes, plan_boxes, route
from .chunks import Chunks, check_points

SMALL_PART = 1_000_000  # rows; the ground is found only in a box some times wider than the widest roof
BYTES_PER_ROW = 600  # at a task's peak, with the margin
MARGIN = 64  # voxels, or half a forest's height if that is more: an object's neighbours decide where it ends
TRUSTED = 0.5  # share of the margin whose labels count; farther out, objects are cut by its edge


class Plan(NamedTuple):
    survey: Survey
    boxes: Boxes  # in the two horizontal axes, in voxels
    margin: float
    columns: Given  # which columns of a chunk hold the normals, viewpoints, features and ground
    choices: dict[int, Choices]  # of each part


class SpectralSegmentation(ClusterMixin, BaseEstimator):
    """`gpuspectral.SpectralSegmentation` for a Dask array, on the current client.

    `labels_` and `heights_` are Dask arrays in the chunks of X. `n_segments_`, `segments_` and `report_` are
    as on one device, and `part_size_` is about the most points in one task's box.
    """

    __init__ = segmentation.SpectralSegmentation.__init__

    def fit(
        self, X: Any, y: None = None, *, normals: Any = None, features: Any = None, ground: Any = None
    ) -> "SpectralSegmentation":
        choices = segmentation.choices_of(self.get_params(), ground)
        check_points(X, range(3, 4), "three columns, x, y and z")
        sensor = scan_inputs.one_viewpoint(self.viewpoint)
        sensors = self.viewpoint if np.ndim(self.viewpoint) == 2 else None
        X, columns = _side_by_side(X, Given(normals, sensors, features, ground if choices.ground else None))
        chunks, host = Chunks(X, self.device, self.n_jobs), select("cpu", 1)
        tasks, part_size = chunks.tasks, chunks.part_size(SMALL_PART, BYTES_PER_ROW)
        parts = math.ceil(chunks.rows / part_size)

        with chunks.reporting(self.verbose) as report:
            with report.stage("points"):
                some = chunks.sample(part_size, 3)[0]
                scan_inputs.refuse_degrees(some)
                survey = survey_of(host, _sample(chunks, some), choices, sensor, sensors is None)
                plan = _plan(some, survey, parts, choices, columns)
                outboxes, sent = tasks.unzip(tasks.each(_send, chunks.each, plan=plan), 2)
                inboxes = tasks.deliver(outboxes)
            with report.stage("tree"):
                segmented = tasks.each(_segment, numbers(inboxes), inboxes, plan=plan)
                outboxes, heights, *facts = tasks.unzip(segmented, 5)
                del inboxes, segmented
                summaries, grounds, voxels = tasks.collect(facts)
            with report.stage("labels"):
                marks = tasks.deliver(outboxes)
                where = spans({part: len(each.sizes) for part, each in summaries.items()})
                compared = tasks.each(stitching.compare, sent, marks, chunks.lengths, where=where)
                segments, pairs = tasks.unzip(compared, 2)
                objects, summary = stitching.stitch(tasks.collect(pairs), summaries, grounds)
                self.segments_, self.outlines_ = table.describe(summary, plan.survey.axes)
                objects = np.append(objects, np.int32(-1))  # an outlier reads the last
                labels = tasks.each(lambda backend, each: backend.from_host(objects)[each], segments)
                self.labels_ = chunks.array(labels)
                heights = tasks.each(_heights, sent, tasks.deliver(heights), chunks.lengths)
                self.heights_ = chunks.array(heights).astype(np.float32)
        self.n_segments_, self.part_size_, self.n_features_in_ = len(self.segments_), part_size, 3
        seen, has_ground = sensors is not None, bool(self.segments_["ground"].any())
        self.report_ = ScanReport.of(report, plan.survey, sum(voxels.values()), seen, has_ground)
        return self


def _side_by_side(X: da.Array, given: Given) -> tuple[da.Array, Given]:
    """One array of X and the `given` arrays side by side, and the columns that each has in it."""
    blocks, columns = [X], {}
    for name, values in given._asdict().items():
        if values is not None:
            if np.shape(values)[:1] != X.shape[:1]:
                raise ValueError(f"{name} must have X's {X.shape[0]} rows, got shape {np.shape(values)}")
            values, start = da.asarray(values), sum(each.shape[1] for each in blocks)
            blocks.append((values if values.ndim > 1 else values[:, None]).rechunk((X.chunks[0], -1)))
            columns[name] = slice(start, start + values.shape[1]) if values.ndim > 1 else start
    return da.hstack(blocks) if columns else X, Given(**columns)


def _sample(chunks: Chunks, some: np.ndarray) -> Sample:
    """The very sample that one device would take. `some` of the rows say which are far outliers."""
    frame, total = choose_frame(select("cpu", 1), some, cosine=False), chunks.rows

    def each(function: Callable[..., Any], *arguments: Any) -> list[Any]:
        def task(backend: Backend, chunk: Any) -> Any:
            return function(backend, arrays.floats(backend, chunk[:, :3]), *arguments)

        return in_order(chunks.tasks.collect(chunks.tasks.each(task, chunks.each)))

    corners = np.concatenate(each(box_of, frame))
    box = np.array([corners.min(axis=0), corners.max(axis=0)])
    return combined(each(picked, box, total), box, total)


def _plan(sample: np.ndarray, survey: Survey, parts: int, choices: Choices, columns: Given) -> Plan:
    """Plan the boxes. A count of superpoints is shared among them by their points, and needs no margin."""
    host, count = select("cpu", 1), choices.n_segments
    places = _places(host, sample, survey)
    boxes = plan_boxes(places[:, :2], parts)
    where = spans({part: len(rows) for part, rows in route(host, boxes, places).items()})
    if count is None:
        canopy = survey.height / survey.voxel if choices.scene == "trees" else 0
        return Plan(survey, boxes, max(MARGIN, canopy / 2), columns, dict.fromkeys(where, choices))
    shares = {p: count * at.stop // len(sample) - count * at.start // len(sample) for p, at in where.items()}
    return Plan(survey, boxes, 0, columns, {p: replace(choices, n_segments=shares[p] or 1) for p in shares})


def _places(backend: Backend, rows: Array, survey: Survey) -> Array:
    rows = backend.xp.ascontiguousarray(rows[:, :3])
    return backend.to_voxels(rows, survey.origin, survey.axes / survey.voxel).points


def _send(backend: Backend, chunk: Any, plan: Plan) -> tuple[Spread, Spread]:
    """The outbox, and which rows it has for each part."""
    rows = arrays.floats(backend, chunk)
    members = route(backend, plan.boxes, _places(backend, rows, plan.survey), plan.margin)
    return {part: rows[which] for part, which in members.items()}, members


def _receive(backend: Backend, inbox: Spread, columns: Given) -> tuple[Array, Given]:
    rows = backend.xp.concatenate(in_order(inbox))
    normals, sensors, features, ground = (None if at is None else rows[:, at].copy() for at in columns)
    viewpoint = "auto" if sensors is None else sensors
    return rows[:, :3].copy(), scan_inputs.given(backend, len(rows), viewpoint, normals, features, ground)[1]


def _within(backend: Backend, plan: Plan, part: int, places: Array, share: float) -> Array:
    """A mask of the places within the part's box plus this share of its margin; all, if there is none."""
    inside = backend.xp.full(len(places), plan.margin == 0)
    inside[route(backend, plan.boxes, places, share * plan.margin).get(part, slice(0))] = True
    return inside


def _segment(backend: Backend, part: int, inbox: Spread, plan: Plan) -> tuple[Any, ...]:
    """Segment one box. Returns the rows' marks and heights by chunk, its summary, ground flag and voxels."""
    choices, (rows, given) = plan.choices[part], _receive(backend, inbox, plan.columns)
    scan = prepare.scan_of(backend, rows, plan.survey, choices, given)
    found = cut(backend, scan, choices, Report(""))
    if len(plan.choices) > 1 and choices.n_segments and not found.in_superpoints:
        raise ValueError(
            "n_segments is small enough to ask for objects, and a count of those cannot be shared among "
            "parts: leave it at 'auto' and give a detail, or ask for more, which are superpoints"
        )
    own, near = (_within(backend, plan, part, scan.nodes.points, share) for share in (0, TRUSTED))
    marks, summary, ground = stitching.marks_of(backend, found, rows, own, near)
    sizes = {chunk: len(each) for chunk, each in inbox.items()}
    outbox = divided(backend, marks[scan.nodes.node_of_row], sizes)
    heights = backend.xp.where(own[scan.nodes.node_of_row], prepare.row_heights(backend, scan, rows), -np.inf)
    return outbox, divided(backend, heights, sizes), summary, ground, backend.count(own)


def _heights(backend: Backend, sent: Spread, answers: Spread, length: int) -> Array:
    """Each row of a chunk takes its height from the part that owns it. The others answer −∞."""
    heights = backend.xp.full(length, -np.inf, np.float32)
    for part, values in answers.items():
        heights[sent[part]] = backend.xp.maximum(heights[sent[part]], values)
    return heights
