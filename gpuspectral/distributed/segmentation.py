"""SpectralSegmentation of a Dask array.

A scan's ground and its level are found locally, so each part segments its own box and a margin around it, on
one grid of voxels. Two parts' segments are then one object if they share most of the rows that both saw.
"""

import math
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator, ClusterMixin

from ..backends import select
from ..backends.interface import Array, Backend
from ..estimators import arrays, scan_inputs, segmentation
from ..report import Report
from ..scans import prepare, results
from ..scans.levels import Segments
from ..scans.nodes import Given
from ..scans.prepare import Choices
from ..scans.report import ScanReport
from ..scans.segment import cut
from ..scans.survey import Survey
from .inputs import Chunks, check_points
from .partition import Cut, by_sender, plan_cuts, route, sample_of
from .tasks import Spread, in_order, numbers, spans

SMALL_PART = 1_000_000  # rows; the ground is found only in a box some times wider than the widest roof
BYTES_PER_ROW = 600  # at a task's peak, with the margin
MARGIN = 48  # voxels, or half a forest's height if that is more: an object's neighbours decide where it ends


class SpectralSegmentation(ClusterMixin, BaseEstimator):
    """`gpuspectral.SpectralSegmentation` for a Dask array, on the current client.

    `labels_` is a Dask array in the order and the chunks of X. `n_segments_`, `segments_` and `report_` are as
    on one device, and `part_size_` is about the most points in one task's box.
    """

    __init__ = segmentation.SpectralSegmentation.__init__

    def fit(
        self, X: Any, y: None = None, *, normals: Any = None, features: Any = None, ground: Any = None
    ) -> "SpectralSegmentation":
        choices, viewpoint = (
            segmentation.choices_of(self.get_params()),
            scan_inputs.one_viewpoint(self.viewpoint),
        )
        check_points(X, range(3, 4), "three columns, x, y and z")
        sensors = self.viewpoint if np.ndim(self.viewpoint) == 2 else None
        X, layout = _side_by_side(X, Given(normals, sensors, features, ground))
        chunks, host = Chunks(X, self.device, self.n_jobs), select("cpu", 1)
        tasks, self.part_size_ = chunks.tasks, chunks.part_size(SMALL_PART, BYTES_PER_ROW)
        with chunks.reporting(self.verbose) as report:
            with report.stage("points"):
                sample, distinct = sample_of(tasks, chunks.each, chunks.lengths, self.part_size_, 3)
                survey = prepare.survey_for(host, sample, choices, viewpoint, layout, round(distinct))
                places = _places(host, sample, survey)
                cuts = plan_cuts(places[:, :2], math.ceil(chunks.rows / self.part_size_))
                canopy = np.ptp(np.quantile(places[:, 2], [0.01, 0.99])) * (choices.scene == "trees")
                margin = 0 if choices.n_segments else max(MARGIN, canopy / 2)
                dealt = tasks.each(_deal, chunks.each, survey=survey, cuts=cuts, margin=margin)
                outboxes, sent = tasks.unzip(dealt, 2)
                inboxes = tasks.deliver(outboxes)
                shares = _shares(
                    choices, {part: len(rows) for part, rows in route(host, cuts, places).items()}
                )
                middle, known = len(inboxes) // 2, {"layout": layout, "survey": survey}
                pilot = tasks.one(
                    _resurvey, inboxes[middle], shares[middle], **known, whole=cuts == 0, viewpoint=viewpoint
                )
                grid = tasks.collect(pilot)
            with report.stage("tree"):
                done = tasks.each(
                    _segment, numbers(inboxes), inboxes, shares, **known, grid=grid, cuts=cuts, margin=margin
                )
                replies, facts = tasks.unzip(done, 2)
                tables, grounds, voxels = zip(*in_order(tasks.collect(facts)), strict=True)
            with report.stage("labels"):
                where = spans(dict(enumerate(map(len, tables))))
                labels, pairs = tasks.unzip(
                    tasks.each(_compare, sent, tasks.deliver(replies), chunks.lengths, where=where), 2
                )
                objects = _stitch(np.hstack(in_order(tasks.collect(pairs))), tables, np.concatenate(grounds))
                self.segments_ = _merged(np.concatenate(tables), objects)
                self.labels_ = chunks.array(tasks.each(_look_up, labels, table=objects))
        self.n_segments_, self.n_features_in_ = len(self.segments_), 3
        self.report_ = ScanReport.of(
            report, grid, sum(voxels), sensors is not None, self.segments_["ground"].any()
        )
        return self


def _side_by_side(X: da.Array, given: Given) -> tuple[da.Array, Given]:
    """One array with all that is known of the rows, and the columns that each kind has in it."""
    columns, layout = [X], {}
    for name, values in given._asdict().items():
        if values is not None:
            if np.shape(values)[:1] != X.shape[:1]:
                raise ValueError(
                    f"{name} must have a row for each of X's {X.shape[0]}, got {np.shape(values)}"
                )
            values, start = da.asarray(values), sum(each.shape[1] for each in columns)
            columns.append((values if values.ndim > 1 else values[:, None]).rechunk((X.chunks[0], -1)))
            layout[name] = slice(start, start + values.shape[1]) if values.ndim > 1 else start
    return da.hstack(columns) if layout else X, Given(**layout)


def _shares(choices: Choices, sampled: dict[int, int]) -> dict[int, Choices]:
    """A given count is shared among the parts by their points."""
    total, count = sum(sampled.values()), choices.n_segments
    if count is None:
        return dict.fromkeys(sampled, choices)
    ends = {
        part: (count * at.start // total, count * at.stop // total) for part, at in spans(sampled).items()
    }
    return {part: replace(choices, n_segments=max(end - start, 1)) for part, (start, end) in ends.items()}


def _places(backend: Backend, rows: Array, survey: Survey) -> Array:
    rows = backend.xp.ascontiguousarray(rows[:, :3])
    return backend.to_voxels(rows, survey.origin, survey.axes / survey.voxel).points


def _deal(
    backend: Backend, chunk: Any, survey: Survey, cuts: Cut | int, margin: float
) -> tuple[Spread, Spread]:
    rows = arrays.floats(backend, chunk)
    members = route(backend, cuts, _places(backend, rows, survey), margin)
    return {part: rows[which] for part, which in members.items()}, members


def _unpack(backend: Backend, inbox: Spread, layout: Given) -> tuple[Array, Given]:
    xp, rows = backend.xp, backend.xp.concatenate(in_order(inbox))
    normals, sensors, features, ground = (None if at is None else rows[:, at] for at in layout)
    given = scan_inputs.given(
        backend, len(rows), "auto" if sensors is None else sensors, normals, features, ground
    )
    return xp.ascontiguousarray(rows[:, :3]), given[1]


def _resurvey(
    backend: Backend,
    inbox: Spread,
    choices: Choices,
    layout: Given,
    survey: Survey,
    whole: bool,
    viewpoint: Any,
) -> Survey:
    """One part tries the voxel size for all. If it is the only part, it has all that one device would survey."""
    rows, given = _unpack(backend, inbox, layout)
    survey = prepare.survey_for(backend, rows, choices, viewpoint, given) if whole else survey
    return prepare.thinned(backend, rows, survey, choices, given).survey


def _segment(
    backend: Backend,
    part: int,
    inbox: Spread,
    choices: Choices,
    layout: Given,
    survey: Survey,
    grid: Survey,
    cuts: Cut | int,
    margin: float,
) -> tuple[Spread, Any]:
    """Each row's segment, from 1: negative in the margin, or 0 if it lies wholly there. And the box's table."""
    xp, (rows, given) = backend.xp, _unpack(backend, inbox, layout)
    found = cut(backend, prepare.scan_of(backend, rows, grid, choices.scene, given), choices, Report(""))
    if cuts != 0 and choices.n_segments and not found.in_superpoints:
        raise ValueError(
            "a count of objects cannot be shared among parts: use detail, or ask for superpoints"
        )
    nodes, (labels, count) = found.scan.nodes, (found.segments.labels, found.segments.count)
    own = xp.full(len(labels), margin == 0)
    own[route(backend, cuts, nodes.points * (grid.voxel / survey.voxel)).get(part, labels[:0])] = True
    present, inside = xp.unique(xp.where(own, labels, count), return_inverse=True)
    table = results.table(
        backend, replace(found, segments=Segments(inside.astype(np.int32), len(present))), rows
    )
    present, number = present[present < count], xp.zeros(count, np.int32)
    number[present] = xp.arange(1, len(present) + 1, dtype=np.int32)
    is_ground = (backend.to_host(present) == 0) & (not found.in_superpoints and bool(found.ground.any()))
    lengths, signed = (
        {chunk: len(each) for chunk, each in inbox.items()},
        number[labels] * xp.where(own, 1, -1),
    )
    replies = by_sender(backend, signed.astype(np.int32), nodes.node_of_row, lengths)
    return replies, (table[: len(present)], is_ground, backend.count(own))


def _compare(
    backend: Backend, sent: Spread, inbox: Spread, length: int, where: Spread
) -> tuple[Array, Array]:
    """Each row's segment in its own part; and how many rows of each such another part had in each of its own."""
    xp, labels = backend.xp, backend.xp.zeros(length, np.int64)
    for part, signed in inbox.items():
        labels[sent[part][signed > 0]] = signed[signed > 0] + (where[part].start - 1)
    pairs = [
        labels[sent[p][seen < 0]] << 32 | (where[p].start - 1 - seen[seen < 0]) for p, seen in inbox.items()
    ]
    pairs, counts = map(backend.to_host, xp.unique(xp.concatenate(pairs), return_counts=True))
    return labels, np.stack([pairs >> 32, pairs & 0xFFFFFFFF, counts])


def _stitch(pairs: np.ndarray, tables: tuple[np.ndarray, ...], ground: np.ndarray) -> np.ndarray:
    """The object of each part's segments: the ground first, and then from the largest."""
    n, part = len(ground), np.repeat(np.arange(len(tables)), list(map(len, tables)))
    shared = csr_array((pairs[2], (pairs[0], pairs[1])), (n, n))
    shared = (shared + shared.T).tocoo()
    ours, theirs = shared.row, shared.col
    in_sight = csr_array(
        (shared.data, (ours, part[theirs])), (n, len(tables))
    )  # rows that each other part saw
    fewer = np.minimum(in_sight[ours, part[theirs]], in_sight[theirs, part[ours]]) if shared.nnz else 0
    same = (2 * shared.data > fewer) & ~ground[ours] & ~ground[theirs]
    grounds = np.flatnonzero(ground)
    ends = np.r_[ours[same], grounds], np.r_[theirs[same], np.roll(grounds, 1)]
    objects = connected_components(csr_array((np.ones(len(ends[0])), ends), (n, n)), directed=False)[1]
    sizes = np.bincount(objects, np.where(ground, np.inf, np.concatenate(tables)["points"]))
    return np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)[objects]


def _merged(table: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """A record for each object, from those of its segments."""
    table, starts = table[np.argsort(objects)], np.unique(np.sort(objects), return_index=True)[1]
    points = np.add.reduceat(table["points"], starts)
    means = [np.add.reduceat(table[f"centroid_{axis}"] * table["points"], starts) / points for axis in "xyz"]
    least = [np.minimum.reduceat(table[f"min_{axis}"], starts) for axis in "xyz"]
    most = [np.maximum.reduceat(table[f"max_{axis}"], starts) for axis in "xyz"]
    ground = np.add.reduceat(table["ground"] * table["points"], starts) > points / 2
    return results.records(np.arange(len(starts)), points, *means, *least, *most, ground)


def _look_up(backend: Backend, labels: Array, table: np.ndarray) -> Array:
    return backend.from_host(table)[labels]
