"""Dividing space into boxes, one for each part."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.stats import iqr

from ..backends.interface import Array, Backend
from ..operators.parts.tasks import Spread


class Cut(NamedTuple):
    axis: int
    value: float
    below: "Boxes"
    above: "Boxes"


Boxes: TypeAlias = Cut | int  # a k-d tree whose leaves are the numbers of parts


def plan_boxes(sample: np.ndarray, parts: int, first: int = 0) -> Boxes:
    """Boxes with equal shares of the sample, cut across their longest axis so that borders are short."""
    if parts == 1 or not np.ptp(sample, axis=0).any():
        return first
    spread = iqr(sample, axis=0)  # outliers must not choose the axis
    axis = int((spread if spread.any() else np.ptp(sample, axis=0)).argmax())
    values, before = np.unique(np.sort(sample[:, axis]), return_index=True)  # equal values stay on one side
    best = 1 + int(np.abs(before[1:] / len(sample) - parts // 2 / parts).argmin())
    value = max(values[best - 1] / 2 + values[best] / 2, math.nextafter(values[best - 1], math.inf))
    lower = sample[:, axis] < value
    count = min(max(round(parts * before[best] / len(sample)), 1), parts - 1)
    below = plan_boxes(sample[lower], count, first)
    return Cut(axis, float(value), below, plan_boxes(sample[~lower], parts - count, first + count))


def route(backend: Backend, boxes: Boxes, points: Array, margins: Array | float = 0.0) -> Spread:
    """{part: the rows, ascending, in its box or within their margin of it}, without the empty parts."""
    by_point = backend.xp.zeros(len(points)) + margins

    def descend(node: Boxes, rows: Array) -> Spread:
        if not len(rows):
            return {}
        if isinstance(node, int):
            return {node: rows}
        height, margin = points[:, node.axis][rows] - node.value, by_point[rows]
        return descend(node.below, rows[height < margin]) | descend(node.above, rows[height >= -margin])

    return descend(boxes, backend.xp.arange(len(points), dtype=np.int32))
