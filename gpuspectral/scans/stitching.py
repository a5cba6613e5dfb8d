"""Objects from the segments of overlapping parts.

A row has the segment that its own part gave it. Two parts' segments are one object if, of the rows that both
parts saw, they share most of the smaller's. All the parts' grounds are one, and join nothing else.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ..backends.interface import Array, Backend
from ..operators.parts.tasks import Spread, in_order, spans
from . import results
from .levels import Segments
from .segment import Segmentation


def marks_of(
    backend: Backend, found: Segmentation, rows: Array, own: Array, near: Array
) -> tuple[Array, np.ndarray, bool]:
    """A part's mark for each node, the table of what lies in its box, and whether that starts with ground.

    A mark is the node's segment in that table, from 1. It is negative for nodes that are `near` the box but
    not its `own`, and 0 for those farther out or of a segment that lies wholly in the margin.
    """
    xp, labels, count = backend.xp, found.segments.labels, found.segments.count
    present, inside = xp.unique(xp.where(own, labels, count), return_inverse=True)  # the margin comes last
    in_box = replace(found, segments=Segments(inside.astype(np.int32), len(present)))
    present, number = present[present < count], xp.zeros(count, np.int32)
    number[present] = xp.arange(1, len(present) + 1, dtype=np.int32)
    ground = not found.in_superpoints and bool(number[0]) and bool(found.ground.any())
    table = results.table(backend, in_box, rows)[: len(present)]
    return xp.where(own, number[labels], -number[labels] * near), table, ground


def compare(backend: Backend, sent: Spread, marks: Spread, length: int, where: Spread) -> tuple[Array, Array]:
    """For a chunk that `sent` rows to the parts and got their `marks` back: each row's segment, of all the
    parts' end to end; and (3, pairs): that, the row's segment in a margin, and how many rows have the two.
    """
    xp, segments, pairs = backend.xp, backend.xp.zeros(length, np.int64), []
    for part, mark in marks.items():
        segments[sent[part][mark > 0]] = where[part].start + mark[mark > 0] - 1
    for part, mark in marks.items():
        pairs.append(segments[sent[part][mark < 0]] << 32 | where[part].start - mark[mark < 0] - 1)
    keys, counts = map(backend.to_host, xp.unique(xp.concatenate(pairs), return_counts=True))
    return segments, np.stack([keys >> 32, keys & 0xFFFFFFFF, counts])


def stitch(pairs: Spread, tables: Spread, grounds: Spread) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's object, and the objects' table, from what `compare` and `marks_of` gave."""
    where, table = spans({part: len(each) for part, each in tables.items()}), np.concatenate(in_order(tables))
    part_of = np.repeat(sorted(tables), [len(each) for each in in_order(tables)])
    ground = np.isin(np.arange(len(table)), [where[part].start for part in tables if grounds[part]])
    objects = objects_of(np.hstack(in_order(pairs)), part_of, ground, table["points"])
    return objects, _merged(table, objects)


def objects_of(pairs: np.ndarray, part_of: np.ndarray, ground: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Of each segment: the ground first, and then from the largest. `pairs` are as `compare` gives them."""
    n, grounds = len(sizes), np.flatnonzero(ground)
    shared = csr_array((pairs[2], (pairs[0], pairs[1])), (n, n))
    shared = (shared + shared.T).tocoo()
    ours, theirs = shared.row, shared.col
    seen = csr_array((shared.data, (ours, part_of[theirs])), (n, part_of.max() + 1))  # by each other part
    smaller = np.minimum(seen[ours, part_of[theirs]], seen[theirs, part_of[ours]]) if shared.nnz else 0
    same = (2 * shared.data > smaller) & ~ground[ours] & ~ground[theirs]
    ends = np.r_[ours[same], grounds], np.r_[theirs[same], np.roll(grounds, 1)]
    objects = connected_components(csr_array((np.ones(len(ends[0])), ends), (n, n)), directed=False)[1]
    totals = np.bincount(objects, np.where(ground, np.inf, sizes))
    return np.argsort(np.argsort(-totals, kind="stable")).astype(np.int32)[objects]


def _merged(table: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """A record for each object, from those of its segments."""
    table, starts = table[np.argsort(objects)], np.unique(np.sort(objects), return_index=True)[1]
    points = np.add.reduceat(table["points"], starts)
    means = [np.add.reduceat(table[f"centroid_{axis}"] * table["points"], starts) / points for axis in "xyz"]
    least = [np.minimum.reduceat(table[f"min_{axis}"], starts) for axis in "xyz"]
    most = [np.maximum.reduceat(table[f"max_{axis}"], starts) for axis in "xyz"]
    ground = np.add.reduceat(table["ground"] * table["points"], starts) > points / 2
    return results.records(np.arange(len(starts)), points, *means, *least, *most, ground)
