"""From the caller's rows to nodes: centred, scaled, distinct, and in an order that keeps neighbours near."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from ..backends.interface import Array, Backend, Graph, Neighbours, SparseRows
from ..backends.interface.points import TREE_DIMENSIONS, Cloud, Standardised
from ..sparse.memory import approve
from .order import inverse, projected_order, spatial_order
from .rounding import common_step, dithered, has_ties
from .rows import as_dense, as_sparse, take, without_zeros

SAMPLE = 127  # rows; their median is a centre that outliers cannot move
FLOAT32_REACH = 1e15  # squared distances overflow float32 not far past this
FLOAT32_MARGIN = 200 * 2.0**-24  # a neighbourhood must span 200 of float32's steps
UNRESOLVED_SHARE = 1e-3  # if more than this share of the points lack that margin, all go to float64
BYTES_PER_ROW = 32  # what a row takes beside its values: its hash, its key and its place in the order


@dataclass(frozen=True)
class Frame:
    """How the caller's coordinates become the engine's: (x − centre) × scale, on unit rows if `cosine`."""

    # (d,), or for sparse points (2, c): the c columns whose centre is not 0, and those centres.
    centre: np.ndarray
    scale: float  # a power of two, over the `common_step` of the values, so that scaling rounds nothing
    cosine: bool
    varying: int | None = None  # how many columns differ within a sample, if they were counted
    tied: bool = False  # whether few columns vary and one of them repeats values, as a rounded one does
    dither: np.ndarray | None = None  # (d,) the range over which each coordinate is spread, if any is

    @property
    def sparse(self) -> bool:
        return self.centre.ndim == 2

    def place(self, backend: Backend, rows: Array | SparseRows, dtype: DTypeLike) -> Standardised:
        """Standardise rows. The result is sparse if the frame is, whether or not these rows are."""
        rows = _centred(backend, rows, *self.centre) if self.sparse else as_dense(backend, rows)
        placed = backend.standardise(rows, self.centre, self.scale, dtype, self.cosine)
        return placed if self.dither is None else dithered(placed, self.dither)

    def place_queries(
        self, backend: Backend, rows: Array | SparseRows, dtype: DTypeLike
    ) -> Array | SparseRows:
        """Standardise new rows, clipping any so far out that their distances would overflow `dtype`."""
        points, reach, _ = self.place(backend, rows, dtype)
        if not backend.count(~(reach <= _reach_limit(dtype))):
            return points
        refuse_not_finite(backend, backend.xp.isnan(reach))
        values = points.matrix.weights if self.sparse else points
        backend.xp.clip(values, -FLOAT32_REACH, FLOAT32_REACH, out=values)
        return points


def unmoved(backend: Backend, rows: Array, unit: bool = False) -> Standardised:
    """Standardise dense rows with no shift or scale, which gives their hashes. `unit` gives them length 1."""
    return backend.standardise(rows, np.zeros(rows.shape[1]), 1.0, rows.dtype, unit)


def choose_frame(backend: Backend, rows: Array | SparseRows, cosine: bool) -> Frame:
    picks = np.random.default_rng(0).integers(len(rows), size=SAMPLE, dtype=np.int32)
    sample = take(backend, rows, backend.from_host(picks))
    if isinstance(sample, SparseRows):
        return _sparse_frame(backend, sample.matrix, cosine)
    sample = _finite(backend.to_host(sample))
    if cosine:
        sample /= np.abs(sample).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
        sample /= np.linalg.norm(sample, axis=1, keepdims=True).clip(1)
    centre = np.partition(sample.T.copy(), SAMPLE // 2)[:, SAMPLE // 2].copy()
    spreads = np.sort(np.abs(sample / 2 - centre / 2).max(axis=1))
    step = common_step(sample)
    scale = _scale((spreads[SAMPLE // 2] or spreads[-1] or np.abs(centre).max()) / step) / step
    varying = int((sample != sample[0]).any(axis=0).sum())
    return Frame(centre, scale, cosine, varying, varying <= TREE_DIMENSIONS and has_ties(sample))


def distinct_rows(backend: Backend, rows: Array, sample_weight: Array | None) -> Array:
    """The rows to choose the frame from: of a small input, the distinct ones with any weight, sorted.

    An integer `sample_weight` then gives the same bits as repeated rows, as scikit-learn's checks demand.
    On inputs larger than the frame's sample, and on sparse rows, the two differ by rounding.
    """
    if len(rows) > SAMPLE or isinstance(rows, SparseRows):
        return rows
    kept = slice(None) if sample_weight is None else backend.to_host(sample_weight) > 0
    by_bytes = {row.tobytes(): row for row in backend.to_host(rows)[kept] + 0}  # adding 0 turns −0 into 0
    return backend.from_host(np.array([by_bytes[key] for key in sorted(by_bytes)]))


def make_cloud(
    backend: Backend, rows: Array, frame: Frame, dtype: DTypeLike, weights: Array | None, collapse: bool
) -> Cloud:
    """The rows may be sparse. With `collapse`, a point's copies become one node of their summed weight."""
    values = rows.matrix.entries if isinstance(rows, SparseRows) else rows.size
    needed = values * np.dtype(dtype).itemsize + len(rows) * BYTES_PER_ROW
    advice = "Use fewer columns, a sample of the rows, or gpuspectral.distributed"
    approve(backend, needed, f"A working copy of X's {len(rows):,} rows", advice)
    placed = frame.place(backend, rows, dtype)
    # Sparse rows count as copies if their hashes and their largest magnitudes agree.
    compared = placed._replace(points=placed.reach[:, None].copy()) if frame.sparse else placed
    spatial = not frame.sparse and rows.shape[1] <= TREE_DIMENSIONS
    cloud = backend.make_nodes(compared, _reach_limit(dtype), collapse, spatial)
    if cloud is None:
        refuse_not_finite(backend, backend.xp.isnan(placed.reach))
        return make_cloud(backend, rows, frame, np.float64, weights, collapse)
    points, reach, node_of_row, row_of_node, counts, crowded = cloud
    if frame.sparse:
        points = placed.points if counts is None else take(backend, placed.points, row_of_node)
    if weights is not None and counts is None:
        counts = backend.take_rows(weights, row_of_node)
    elif weights is not None:
        copies = backend.group(node_of_row, len(points))
        counts = backend.group_sums(copies, weights.astype(float)).astype(np.float32)
    if frame.sparse or (spatial and not crowded):
        return cloud._replace(points=points, counts=counts)
    del placed, compared, cloud
    order = (spatial_order if crowded else projected_order)(backend, points)
    by_node = points, reach, row_of_node, counts
    points, reach, row_of_node, counts = (None if x is None else backend.take_rows(x, order) for x in by_node)
    node_of_row = backend.take_rows(inverse(backend, order), node_of_row)
    return Cloud(points, reach, node_of_row, row_of_node, counts, False)


def float32_suffices(backend: Backend, reach: Array, neighbours: Neighbours) -> bool:
    unresolved = backend.count_unresolved(neighbours.squared, reach, FLOAT32_MARGIN, 1 / FLOAT32_REACH)
    return int(backend.to_host(unresolved)[0]) <= UNRESOLVED_SHARE * len(reach)


def warn_if_rounded(backend: Backend, rows: Array, frame: Frame, neighbours: Neighbours) -> None:
    """Warn if float32 input is so far from the origin, as map coordinates are, that it has lost detail."""
    if rows.dtype != np.float32 or frame.sparse:
        return
    step = float(np.spacing(np.float32(np.abs(frame.centre).max())))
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


def refuse_not_finite(backend: Backend, bad: Array, name: str = "X") -> None:
    refuse_rows(backend, bad, name, "NaN or infinity", "remove or fill them")


def check_finite(backend: Backend, rows: Array, name: str = "X") -> Array:
    """Return the rows, or raise an error that names those with NaN or infinity."""
    if backend.count(bad := ~backend.xp.isfinite(rows)):
        refuse_not_finite(backend, bad.any(axis=1), name)
    return rows


def _reach_limit(dtype: DTypeLike) -> float:
    return FLOAT32_REACH if np.dtype(dtype) == np.float32 else np.inf


def _finite(sample: np.ndarray) -> np.ndarray:
    """The sample in float64, with 0 for NaN and infinity. Those are refused later, when all can be named."""
    return np.where(np.isfinite(sample), sample, 0).astype(float)


def _scale(half_spread: float) -> float:
    """The power of two that brings twice `half_spread` to between ½ and 1."""
    return float(np.ldexp(1.0, np.clip(-1 - np.frexp(half_spread)[1], -1000, 1000)))


def _sparse_frame(backend: Backend, sample: Graph, cosine: bool) -> Frame:
    """A frame centred on each column's median.

    Only a column that most rows have can have a median other than 0, so the rows stay sparse.

    Without centring, a column of years or times would drown the others in the inner products.
    """
    if cosine:
        return Frame(np.empty((2, 0)), 1.0, cosine)
    values = _finite(backend.to_host(sample.weights))
    columns, places, counts = np.unique(backend.to_host(sample.indices), False, True, True)
    by_column, ends = values[np.lexsort((values, places))], np.cumsum(counts)
    centre = np.zeros(len(columns))
    for at in np.flatnonzero(counts > SAMPLE // 2):
        column = np.pad(by_column[ends[at] - counts[at] : ends[at]], (0, SAMPLE - counts[at]))
        centre[at] = np.partition(column, SAMPLE // 2)[SAMPLE // 2]
    spreads = np.abs(values / 2 - centre[places] / 2)
    spread = np.median(spreads[spreads > 0]) if spreads.any() else 1.0
    return Frame(np.stack([columns, centre])[:, centre != 0], _scale(spread), cosine)


def _centred(backend: Backend, rows: Array, columns: np.ndarray, centre: np.ndarray) -> SparseRows:
    rows = as_sparse(backend, rows)
    if len(columns) == 0:
        return rows
    xp, matrix, n = backend.xp, rows.matrix, len(rows)
    down = xp.concatenate([backend.entry_rows(matrix), xp.arange(n, dtype=np.int32).repeat(len(columns))])
    along = xp.concatenate([matrix.indices, xp.tile(backend.from_host(columns.astype(np.int32)), n)])
    values = xp.concatenate([matrix.weights.astype(float), xp.tile(backend.from_host(-centre), n)])
    return without_zeros(backend, SparseRows(backend.assemble(down, along, values, n), rows.columns))
