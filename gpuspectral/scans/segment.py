"""The steps from rows to segments: voxels, the ground, the surfaces' graph, its tree, and a level of that."""

from dataclasses import dataclass
from typing import NamedTuple

from ..backends.interface import Array, Backend
from ..report import Report
from .forest import forest_of
from .hierarchy import Hierarchy, of_objects, of_superpoints, of_trees
from .levels import Segments, at_own_level, of_forest, with_count
from .nodes import Given
from .prepare import Scan, prepare
from .survey import Choices

OBJECTS_UP_TO = 2  # times the scan's own count, and SPARE more; a greater count asks for superpoints
SPARE = 10
SMALLEST_OBJECTS = 50  # nodes; a count that leaves fewer to a segment asks for superpoints in any scan


@dataclass(frozen=True, eq=False)
class Segmentation:
    scan: Scan
    choices: Choices
    segments: Segments
    ground: Array  # (nodes,) bool
    in_superpoints: bool  # which hierarchy the segments were cut from
    objects: Hierarchy | None = None  # each is grown when a level first needs it
    superpoints: Hierarchy | None = None


class FittedScan(NamedTuple):
    """What a fitted estimator keeps."""

    backend: Backend
    rows: Array
    found: Segmentation


def segment(
    backend: Backend, rows: Array, choices: Choices, viewpoint: Array | None, given: Given, report: Report
) -> Segmentation:
    backend.prepare("scans", "tree")
    with report.stage("points"):
        scan = prepare(backend, rows, choices, viewpoint, given)
    return cut(backend, scan, choices, report)


def cut(
    backend: Backend, scan: Scan, choices: Choices, report: Report, grown: Segmentation | None = None
) -> Segmentation:
    """The level that `choices` ask for, from any hierarchies that have been `grown` already."""
    objects, superpoints = (grown.objects, grown.superpoints) if grown else (None, None)
    nodes, least, count = scan.nodes, choices.min_segment_size, choices.n_segments
    if count is None or count <= max(len(nodes.counts) / SMALLEST_OBJECTS, SPARE):
        with report.stage("tree"):
            forest = forest_of(backend, scan) if choices.scene == "trees" else None
            objects = objects if forest else objects or of_objects(backend, scan)
        with report.stage("labels"):
            if forest:
                segments, ground = of_forest(backend, nodes, forest, least), forest.ground
            elif objects:
                segments, ground = at_own_level(backend, nodes, objects, least), objects.ground
            wanted = count or max(1, round(segments.count * choices.detail))
            if wanted != segments.count and (count or 0) <= OBJECTS_UP_TO * segments.count + SPARE:
                objects = objects or of_trees(backend, scan)
                segments = with_count(backend, nodes, objects, least, wanted)
        if count is None or count == segments.count:
            return Segmentation(scan, choices, segments, ground, False, objects, superpoints)

    with report.stage("tree"):
        superpoints = superpoints or of_superpoints(backend, scan)
    with report.stage("labels"):
        segments = with_count(backend, nodes, superpoints, least, count)
    if segments.count < count:
        limit = f"segments of min_segment_size={least:,}" if least else "voxels, and each segment needs one"
        raise ValueError(
            f"n_segments={count:,} is too many: at a voxel size of {scan.survey.voxel:.3g} the scan has "
            f"{segments.count:,} {limit}"
        )
    return Segmentation(scan, choices, segments, scan.ground, True, objects, superpoints)


def hierarchy_of(backend: Backend, found: Segmentation) -> Hierarchy:
    """The one that the segments were cut from, which is grown again after loading a saved model."""
    if found.in_superpoints:
        return found.superpoints or of_superpoints(backend, found.scan)
    return found.objects or (of_trees if found.choices.scene == "trees" else of_objects)(backend, found.scan)
