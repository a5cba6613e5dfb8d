"""Objects from the segments of overlapping parts.

A row has the segment that its own part gave it. Two parts' segments are one object if, of the rows that both
parts saw, they share most of the smaller's. All the parts' grounds are one, and join nothing else.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ..backends.interface import Array, Backend
from ..scans.results import records
from .chunks import Chunks
from .tasks import Spread, in_order, spans


def stitch(
    chunks: Chunks, sent: Spread, marks: Spread, tables: Spread, grounds: Spread
) -> tuple[Spread, Array]:
    """The labels by chunk, and the table of the objects.

    `marks` has, for the rows that each chunk `sent` to each part, their segment in that part's table, from 1.
    It is negative in the margin, and 0 far out in it or for a segment that lies wholly there. `grounds` says
    whether a part's first segment is its ground.
    """
    tasks, where = chunks.tasks, spans({part: len(table) for part, table in tables.items()})
    segments, pairs = tasks.unzip(tasks.each(_compare, sent, marks, chunks.lengths, where=where), 2)
    table = np.concatenate(in_order(tables))
    part_of = np.repeat(sorted(tables), [len(each) for each in in_order(tables)])
    ground = np.isin(np.arange(len(table)), [where[part].start for part in tables if grounds[part]])
    objects = objects_of(np.hstack(in_order(tasks.collect(pairs))), part_of, ground, table["points"])
    labels = tasks.each(lambda backend, each: backend.from_host(objects)[each], segments)
    return labels, _merged(table, objects)


def objects_of(pairs: np.ndarray, part_of: np.ndarray, ground: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Of each segment: the ground first, and then from the largest. `pairs` are as `_compare` gives them."""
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


def _compare(
    backend: Backend, sent: Spread, marks: Spread, length: int, where: Spread
) -> tuple[Array, Array]:
    """Each row's segment, of all the parts'; and (3, pairs): that, its segment in a margin, and a count."""
    xp, segments, pairs = backend.xp, backend.xp.zeros(length, np.int64), []
    for part, mark in marks.items():
        segments[sent[part][mark > 0]] = where[part].start + mark[mark > 0] - 1
    for part, mark in marks.items():
        pairs.append(segments[sent[part][mark < 0]] << 32 | where[part].start - mark[mark < 0] - 1)
    keys, counts = map(backend.to_host, xp.unique(xp.concatenate(pairs), return_counts=True))
    return segments, np.stack([keys >> 32, keys & 0xFFFFFFFF, counts])


def _merged(table: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """A record for each object, from those of its segments."""
    table, starts = table[np.argsort(objects)], np.unique(np.sort(objects), return_index=True)[1]
    points = np.add.reduceat(table["points"], starts)
    means = [np.add.reduceat(table[f"centroid_{axis}"] * table["points"], starts) / points for axis in "xyz"]
    least = [np.minimum.reduceat(table[f"min_{axis}"], starts) for axis in "xyz"]
    most = [np.maximum.reduceat(table[f"max_{axis}"], starts) for axis in "xyz"]
    ground = np.add.reduceat(table["ground"] * table["points"], starts) > points / 2
    return records(np.arange(len(starts)), points, *means, *least, *most, ground)
