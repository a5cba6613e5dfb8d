"""From the caller's rows to nodes: centred, scaled, distinct, and in an order that keeps neighbours near."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from ..backends.interface import Array, Backend, Neighbours
from ..backends.interface.points import TREE_DIMENSIONS, Standardised
from .order import inverse, spatial_order

SAMPLE = 127  # rows; their median is a centre that strays cannot move
FLOAT32_REACH = 1e15  # squared distances overflow float32 not far past this
FLOAT32_MARGIN = 200 * 2.0**-24  # a neighbourhood must span 200 of float32's steps
UNRESOLVED_SHARE = 1e-3  # of the points may fall short of that before all go to float64


@dataclass(frozen=True)
class Frame:
    """How the caller's coordinates become the engine's: (x − centre) × scale, on unit rows if `cosine`."""

    centre: np.ndarray
    scale: float  # a power of two, so that scaling rounds nothing
    cosine: bool

    def place(self, backend: Backend, rows: Array, dtype: DTypeLike) -> Standardised:
        return backend.standardise(
            _on_sphere(backend, rows) if self.cosine else rows, self.centre, self.scale, dtype
        )


@dataclass(frozen=True)
class Cloud:
    points: Array  # (nodes, d)
    reach: Array  # (nodes,) each point's largest magnitude
    node_of_row: Array  # (rows,) int32
    row_of_node: Array  # (nodes,) int32, the first of the rows that a node stands for
    counts: Array | None  # (nodes,) float32, the rows' summed weights; None if all are 1


def choose_frame(backend: Backend, rows: Array, cosine: bool) -> Frame:
    picks = np.random.default_rng(0).integers(len(rows), size=SAMPLE, dtype=np.int32)
    sample = backend.take_rows(rows, backend.from_host(picks))
    sample = backend.to_host(_on_sphere(backend, sample, check=False) if cosine else sample).astype(float)
    sample = np.where(np.isfinite(sample), sample, 0)
    centre = np.partition(sample.T.copy(), SAMPLE // 2)[:, SAMPLE // 2].copy()
    spreads = np.sort(np.abs(sample / 2 - centre / 2).max(axis=1))
    spread = spreads[SAMPLE // 2] or spreads[-1] or np.abs(centre).max()
    return Frame(centre, float(np.ldexp(1.0, np.clip(-1 - np.frexp(spread)[1], -1000, 1000))), cosine)


def make_cloud(
    backend: Backend, rows: Array, frame: Frame, dtype: DTypeLike, weights: Array | None, collapse: bool
) -> Cloud:
    """With `collapse`, copies of a point become one node that weighs as much as they did."""
    xp = backend.xp
    points, reach, hashes = frame.place(backend, rows, dtype)
    farthest = float(reach.max())
    if np.isnan(farthest):
        refuse_rows(backend, xp.isnan(reach), "X", "NaN or infinity", "remove or fill them")
    if farthest > FLOAT32_REACH and points.dtype == np.float32:
        return make_cloud(backend, rows, frame, np.float64, weights, collapse)
    copies = _copies(backend, points, hashes) if collapse else None
    if copies is None:
        row_of_node = node_of_row = xp.arange(len(rows), dtype=np.int32)
    else:
        row_of_node, node_of_row = copies
        points = backend.take_rows(points, row_of_node)
        each = xp.ones(len(rows), np.float32) if weights is None else weights
        weights = backend.group_sums(backend.group(node_of_row, len(points)), each.astype(float)).astype(
            np.float32
        )
    if points.shape[1] <= TREE_DIMENSIONS:
        order = spatial_order(backend, points)
        points, row_of_node = backend.take_rows(points, order), backend.take_rows(row_of_node, order)
        node_of_row = backend.take_rows(inverse(backend, order), node_of_row)
        weights = None if weights is None else backend.take_rows(weights, order)
    return Cloud(points, backend.take_rows(reach, row_of_node), node_of_row, row_of_node, weights)


def float32_suffices(backend: Backend, reach: Array, neighbours: Neighbours) -> bool:
    least = reach * np.float32(FLOAT32_MARGIN) + np.float32(1 / FLOAT32_REACH)
    unresolved = backend.count(neighbours.squared[:, -1] < least * least)
    return unresolved <= UNRESOLVED_SHARE * len(reach)


def warn_if_rounded(backend: Backend, rows: Array, frame: Frame, neighbours: Neighbours) -> None:
    """Map coordinates that arrive in float32 have lost their detail already."""
    step = float(np.spacing(np.float32(np.abs(frame.centre).max()))) if rows.dtype == np.float32 else 0.0
    if step * frame.scale < 1e-5:
        return
    spacing = float(backend.xp.median(neighbours.squared[:, -1])) ** 0.5 / frame.scale
    if step > spacing / 10:
        warnings.warn(
            f"X is float32 and far from the origin, so it moves in steps of {step:g}, while a neighbourhood "
            f"is {spacing:.2g} wide. Load it as float64, or subtract an origin before casting it to float32.",
            stacklevel=2,
        )


def refuse_rows(backend: Backend, bad: Array, name: str, fault: str, remedy: str) -> None:
    rows = backend.xp.flatnonzero(bad)
    if len(rows):
        first = ", ".join(map(str, backend.to_host(rows[:5]))) + ", …" * (len(rows) > 5)
        raise ValueError(f"{name} has {fault} in {len(rows)} of its {len(bad)} rows ({first}); {remedy}")


def _on_sphere(backend: Backend, rows: Array, check: bool = True) -> Array:
    """On unit rows, the squared distance is twice the cosine distance."""
    xp = backend.xp
    with np.errstate(all="ignore"):
        largest = xp.maximum(rows.max(axis=1), -rows.min(axis=1))
        if check:
            refuse_rows(backend, largest == 0, "X", "only zeros", "metric='cosine' needs a direction")
        unit = rows / largest[:, None]  # first, so that the squares neither overflow nor vanish
        unit /= xp.linalg.norm(unit, axis=1)[:, None]
    return unit


def _copies(backend: Backend, points: Array, hashes: Array) -> tuple[Array, Array] | None:
    """Each distinct point's first row and each row's distinct point, or None if there are no copies."""
    xp, ordered = backend.xp, backend.xp.sort(hashes)
    same = ordered[1:] == ordered[:-1]
    if not backend.count(same):
        return None
    order = xp.argsort(hashes, kind="stable").astype(np.int32)
    pairs = xp.flatnonzero(same)
    same[pairs] = (points[order[pairs]] == points[order[pairs + 1]]).all(axis=1)  # hashes can collide
    heads = xp.concatenate([xp.ones(1, bool), ~same])
    return order[heads], backend.take_rows(xp.cumsum(heads, dtype=np.int32) - 1, inverse(backend, order))
