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
from . import results, table
from .levels import Segments
from .segment import Segmentation


def marks_of(
    backend: Backend, found: Segmentation, rows: Array, own: Array, near: Array
) -> tuple[Array, table.Summary, bool]:
    """A part's mark for each node, the summary of what lies in its box, and whether that starts with ground.

    A mark is the node's segment in that summary, from 1. It is negative for nodes that are `near` the box but
    not its `own`, and 0 for outliers, nodes farther out, and a segment that lies wholly in the margin.
    """
    xp, labels = backend.xp, found.segments.labels
    present = xp.unique(labels[own & (labels >= 0)])
    number = xp.zeros(found.segments.count + 1, np.int32)  # the label −1 reads the last
    number[present] = xp.arange(1, len(present) + 1, dtype=np.int32)
    in_box = replace(found, segments=Segments(number[labels] * own - 1, len(present)))
    ground = not found.in_superpoints and bool(number[0]) and backend.count(found.ground) > 0
    marks = xp.where(own, number[labels], -number[labels] * near)
    return marks, results.summary(backend, in_box, rows), ground


def compare(backend: Backend, sent: Spread, marks: Spread, length: int, where: Spread) -> tuple[Array, Array]:
    """For a chunk that `sent` rows to the parts and got their `marks` back: each row's segment, of all the
    parts' end to end; and (3, pairs): that, the row's segment in a margin, and how many rows have the two.
    """
    xp, segments, pairs = backend.xp, backend.xp.full(length, -1, np.int64), []
    for part, mark in marks.items():
        segments[sent[part][mark > 0]] = where[part].start + mark[mark > 0] - 1
    for part, mark in marks.items():
        both = (mark < 0) & (segments[sent[part]] >= 0)
        pairs.append(segments[sent[part][both]] << 32 | where[part].start - mark[both] - 1)
    keys, counts = map(backend.to_host, xp.unique(xp.concatenate(pairs), return_counts=True))
    return segments, np.stack([keys >> 32, keys & 0xFFFFFFFF, counts])


def stitch(pairs: Spread, summaries: Spread, grounds: Spread) -> tuple[np.ndarray, table.Summary]:
    """Each segment's object, and the objects' summary, from what `compare` and `marks_of` gave."""
    counts = {part: len(each.sizes) for part, each in summaries.items()}
    where, sizes = spans(counts), np.concatenate([each.sizes for each in in_order(summaries)])
    ground = np.isin(np.arange(len(sizes)), [where[part].start for part in counts if grounds[part]])
    part_of = np.repeat(sorted(counts), in_order(counts))
    objects = objects_of(np.hstack(in_order(pairs)), part_of, ground, sizes)
    return objects, table.merged(in_order(summaries), objects)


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
