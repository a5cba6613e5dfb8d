"""From chunks in the caller's order to parts that are boxes in space.

The sample that places the boxes is chosen by hashing coordinates, so they do not depend on the rows' order.
"""

import math
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..estimators import arrays
from .tasks import Spread, Tasks, in_order, spans

PER_PART = 1024  # sampled points, which make the parts equal to within a few per cent
LEAST_SAMPLED = 4096  # enough to choose a frame, or to survey a scan
NAMED = 5  # bad rows in an error


class Cut(NamedTuple):
    """A k-d tree whose leaves are the numbers of parts."""

    axis: int
    value: float
    below: "Cut | int"
    above: "Cut | int"


def sample_of(tasks: Tasks, chunks: Spread, lengths: dict[int, int], part_size: int, columns: int) -> Any:
    """Some distinct rows, on the host, and an estimate of how many there are. Refuses rows with no place."""
    total, where, rate = sum(lengths.values()), spans(lengths), PER_PART / max(part_size, 16 * PER_PART)
    found = tasks.collect(tasks.each(_sample, chunks, rate=rate, columns=columns))
    if bad := sum(each[2] for each in found.values()):
        rows = np.concatenate([found[chunk][3] + where[chunk].start for chunk in sorted(found)])
        first = ", ".join(map(str, rows[:NAMED])) + ", …" * (bad > NAMED)
        raise ValueError(f"X has NaN or infinity in {bad} of its {total} rows ({first}); remove or fill them")
    hashes, rows = (np.concatenate([each[item] for each in in_order(found)]) for item in (0, 1))
    chosen = _least_hashes(np, hashes, rate)
    return rows[chosen], min(total, len(chosen) * 2.0**64 / (float(hashes[chosen[-1]]) + 1))


def plan_cuts(sample: np.ndarray, parts: int, leaves: Iterator[int] | None = None) -> Cut | int:
    """Boxes with equal shares of the sample, cut across their longest axis so that borders are short."""
    leaves = leaves or count()
    if parts == 1 or not np.ptp(sample, axis=0).any():
        return next(leaves)
    low, high = np.quantile(sample, [0.1, 0.9], axis=0)  # strays must not choose the axis
    axis = int((high - low if (high > low).any() else np.ptp(sample, axis=0)).argmax())
    values, below = np.unique(np.sort(sample[:, axis]), return_index=True)
    best = 1 + int(np.abs(below[1:] / len(sample) - parts // 2 / parts).argmin())
    lower, share = sample[:, axis] < values[best], below[best] / len(sample)
    first = min(max(round(parts * share), 1), parts - 1)  # a wall of equal coordinates is never cut
    value = max(values[best - 1] / 2 + values[best] / 2, math.nextafter(values[best - 1], math.inf))
    halves = plan_cuts(sample[lower], first, leaves), plan_cuts(sample[~lower], parts - first, leaves)
    return Cut(axis, float(value), *halves)


def route(backend: Backend, cuts: Cut | int, points: Array, margins: Array | float = 0.0) -> Spread:
    """For each part, the points (ascending) that are in its box, or within their margin of it."""
    margins = backend.xp.zeros(len(points)) + margins

    def descend(node: Cut | int, rows: Array) -> Spread:
        if isinstance(node, int) or not len(rows):
            return {node: rows} if len(rows) else {}  # type: ignore[dict-item]
        height, margin = points[:, node.axis][rows] - node.value, margins[rows]
        return descend(node.below, rows[height < margin]) | descend(node.above, rows[height >= -margin])

    return descend(cuts, backend.xp.arange(len(points), dtype=np.int32))


def by_sender(backend: Backend, values: Array, entries: Array, lengths: dict[int, int]) -> Spread:
    """The replies to an inbox whose messages had these `lengths`, and whose rows became these `entries`."""
    return {sender: backend.take_rows(values, entries[span]) for sender, span in spans(lengths).items()}


def _sample(backend: Backend, chunk: Any, rate: float, columns: int) -> tuple[Any, ...]:
    """The hashes and the rows of the chunk's share, how many of its rows are bad, and the first of those."""
    rows = arrays.floats(backend, chunk[:, :columns])
    _, reach, hashes = backend.standardise(rows, np.zeros(columns), 1.0, np.float64)
    chosen, bad = _least_hashes(backend.xp, hashes, rate), backend.xp.flatnonzero(backend.xp.isnan(reach))
    sample = backend.to_host(hashes[chosen]), backend.to_host(rows[chosen])
    return *sample, len(bad), backend.to_host(bad[:NAMED])


def _least_hashes(xp: Any, hashes: Array, rate: float) -> Array:
    """One row for each hash in the lowest share `rate` of their range, or for the LEAST_SAMPLED lowest."""
    distinct, first = xp.unique(hashes, return_index=True)
    return first[: max(int(xp.count_nonzero(distinct < np.uint64(rate * 2.0**64))), LEAST_SAMPLED)]
