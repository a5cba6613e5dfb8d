"""What every picture needs: a figure to draw on, and a sample of the points on the host."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..estimators.arrays import gpu_of, to_host, unwrapped

MOST_RENDERED = 1_000_000  # in a 3-D view, which has about as many pixels
_MOST_VALUES = 10_000_000  # in a sample of wide rows
_CROP = 0.005  # of the points at each side; a LiDAR's few far returns would dwarf the rest
_LEAST_PER_CLUSTER = 200  # so that sampling never hides a small cluster; fewer each if there are very many


class Picture(Figure):
    """A notebook shows a plain figure only once pyplot has drawn something in it."""

    @classmethod
    def of(cls, width: float = 12, height: float = 7) -> "Picture":
        return cls(figsize=(width, height), dpi=120, layout="constrained")

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()

    def titled(self, title: str) -> "Picture":
        """A file's name may hold anything."""
        self.suptitle(title.encode(errors="replace").decode(), parse_math=False)
        return self


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def indexable(array: Any) -> Any:
    """As an array of NumPy or of CuPy, where it is."""
    return array if gpu_of(array := unwrapped(array)) is not None else np.asarray(array)


def inside_box(points: np.ndarray, margin: float) -> np.ndarray:
    """Which points are in the box that holds nearly all, once it is widened by this share of its length."""
    low, high = np.quantile(points, [_CROP, 1 - _CROP], axis=0, method="nearest")
    margin *= (high - low).max()
    return ((points >= low - margin) & (points <= high + margin)).all(axis=1)


def sample(points: Any, labels: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """About ``most`` finite rows on the host, from every cluster."""
    labels, most = labels.astype(np.intp, copy=False), min(most, _MOST_VALUES // points.shape[1])
    if len(labels) > most:
        shifted = np.maximum(labels, -1) + 1
        sizes = np.bincount(shifted)
        least = min(_LEAST_PER_CLUSTER, max(most / np.count_nonzero(sizes), 5))
        chance = np.maximum(most / len(labels), least / np.maximum(sizes, 1))
        rows = np.flatnonzero(np.random.default_rng(0).random(len(labels), np.float32) < chance[shifted])
        points, labels = points[rows], labels[rows]
    points = to_host(points).astype(np.float64)
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        raise ValueError("there is nothing to draw: no row of points is finite")
    return points[finite], labels[finite]


def checked(points: Any, labels: Any) -> tuple[Any, np.ndarray]:
    """The points where they are, and their labels on the host."""
    points, labels = indexable(points), to_host(labels)
    if points.ndim != 2 or not points.size:
        raise ValueError(f"points must be a matrix with a row for each point, got the shape {points.shape}")
    if labels.dtype.kind not in "biu":
        raise ValueError(f"labels must be integers, got {labels.dtype}")
    if labels.shape != points.shape[:1]:
        raise ValueError(
            f"labels must have one entry for each row of points, got {labels.shape} and {points.shape}"
        )
    return points, labels
