"""From whatever the caller holds to the backend's arrays. Nothing here writes to the caller's memory."""

import sys
from collections import deque
from contextlib import AbstractContextManager, nullcontext
from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import check_array

from ..backends.interface import Array, Backend, Graph, SparseRows
from ..files.anndata import is_anndata, matrix_of
from ..points.cloud import refuse_rows
from ..points.rows import as_dense, dense_bytes, without_zeros
from ..sparse.memory import approve
from .networks import adjacency, is_network

DLPACK_CUDA = (2, 13)  # device memory and managed memory
MOST_ROWS = 2**31 - 1  # rows and columns are numbered in int32
# Dense products are about a hundred times as quick for each term, and have an approximate search.
NARROW = 2048  # columns; sparse rows up to this wide are made dense if there is room
FILLED = 1 / 16  # wider rows are made dense too if this share of their entries is filled
EXACT_COUNTS = 2**24  # float32 holds whole numbers up to here
EXACT_COORDINATES = 2**53  # float64 holds them up to here
# The least sample weight, over the mean; products of lighter ones would underflow float32.
LIGHTEST_WEIGHT = 1e-12


def recognise(X: Any, name: str = "X") -> Any:
    """X as a 2-D array or sparse matrix of NumPy, SciPy or CuPy, where it already is and without a copy."""
    source = adjacency(X, name) if is_network(X) else unwrapped(matrix_of(X) if is_anndata(X) else X)
    if gpu_of(source) is None:
        _refuse_other_objects(source, name)
        source = check_array(
            source, accept_sparse=True, dtype="numeric", ensure_all_finite=False, input_name=name
        )
        if source.dtype == object:  # a list with None in it
            source = source.astype(float)
    elif source.ndim != 2 or 0 in source.shape:
        raise ValueError(f"{name} must be 2-D with a row for each point, got shape {source.shape}")
    if source.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, got {source.dtype}")
    if max(source.shape) > MOST_ROWS:
        advice = "; use gpuspectral.distributed" * (source.shape[0] > MOST_ROWS)
        raise ValueError(f"{name} may have {MOST_ROWS:,} rows and columns, got shape {source.shape}{advice}")
    return source


def gpu_of(source: Any) -> int | None:
    """The GPU that holds a recognised array or matrix, or None if the host does."""
    cupy = sys.modules.get("cupy")
    values = source.data if is_sparse(source) and not scipy.sparse.issparse(source) else source
    return int(values.device.id) if cupy and isinstance(values, cupy.ndarray) else None


def is_sparse(source: Any) -> bool:
    on_device = sys.modules.get("cupyx.scipy.sparse")
    return scipy.sparse.issparse(source) or bool(on_device and on_device.issparse(source))


def move(backend: Backend, array: Any) -> Array:
    """A NumPy or CuPy array on the backend, in its own type and layout."""
    gpu = gpu_of(array)
    if gpu is None:
        return backend.from_host(array)
    if backend.device == f"cuda:{gpu}":
        return array
    if backend.device == "cpu":
        return array.get()
    with _using(gpu):  # the copy runs on the other device, which knows nothing of this one's stream
        backend.xp.cuda.get_current_stream().synchronize()
    return backend.xp.array(array)


def to_host(array: Any) -> np.ndarray:
    """An array of any library, wherever it is, as NumPy's."""
    array = unwrapped(array)
    return np.asarray(array) if gpu_of(array) is None else array.get()


def floats(backend: Backend, array: Any) -> Array:
    """A C-contiguous array on the backend, in the narrower of float32 and float64 that holds it."""
    dtype = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    if gpu_of(array) is None and (not array.dtype.isnative or array.dtype.itemsize > 8):
        array = array.astype(dtype)  # types that the device lacks
    return backend.xp.ascontiguousarray(move(backend, array), dtype)


def points(backend: Backend, source: Any) -> Array:
    """Dense rows of coordinates."""
    rows = _coordinates(backend, source)
    if isinstance(rows, SparseRows):
        subject = f"X is sparse, and a dense copy of its {len(rows):,} rows of {rows.columns:,} columns"
        approve(backend, dense_bytes(rows), subject, "Reduce it first, with TruncatedSVD say")
    return as_dense(backend, rows)


def rows_to_search(backend: Backend, source: Any) -> Array | SparseRows:
    """Rows of coordinates. Sparse ones stay so if they are wide, or too many to be dense."""
    rows = _coordinates(backend, source)
    if not isinstance(rows, SparseRows):
        return rows
    quicker_dense = rows.columns <= NARROW or rows.matrix.entries >= FILLED * len(rows) * rows.columns
    if quicker_dense and backend.has_room(dense_bytes(rows)):
        return as_dense(backend, rows)
    return without_zeros(backend, rows)


def _coordinates(backend: Backend, source: Any) -> Array | SparseRows:
    rows = matrix(backend, source)
    values = rows.weights if isinstance(rows, Graph) else rows
    if source.dtype.kind in "iu" and values.size and source.dtype.itemsize == 8:
        largest = max(float(values.max()), -float(values.min()))
        if largest >= EXACT_COORDINATES:
            raise ValueError(
                f"X has whole numbers as large as {largest:.3g}, and float64 rounds those from 2**53 on; "
                "subtract an origin first"
            )
    return SparseRows(rows, source.shape[1]) if isinstance(rows, Graph) else rows


def matrix(backend: Backend, source: Any, square: str | None = None) -> Array | Graph:
    """The matrix on the backend, dense or sparse as it came. `square` names what needs it to be square."""
    if square and source.shape[0] != source.shape[1]:
        raise ValueError(f"{square} needs a square matrix, got shape {source.shape}")
    return csr(backend, source) if is_sparse(source) else floats(backend, source)


def csr(backend: Backend, source: Any) -> Graph:
    """Any sparse format as CSR, with repeated entries summed. Stored zeros stay, as they may be distances."""
    if (gpu := gpu_of(source)) is None and source.format == "csr" and source.has_canonical_format:
        indptr, indices = (move(backend, part) for part in (source.indptr, source.indices))
        values = floats(backend, source.data)
        return Graph(indptr.astype(np.int64, copy=False), indices.astype(np.int32, copy=False), values)
    with nullcontext() if gpu is None else _using(gpu):
        entries = source.tocoo()
    rows, columns = (move(backend, part).astype(np.int32) for part in (entries.row, entries.col))
    return backend.assemble(rows, columns, floats(backend, entries.data), source.shape[0])


def vector(backend: Backend, values: Any, rows: int, name: str) -> Array:
    """One number for each row, on the backend. A single number stands for all."""
    values = np.full(rows, values) if isinstance(values, int | float | np.number) else unwrapped(values)
    if gpu_of(values) is None:
        values = check_array(values, ensure_2d=False, ensure_all_finite=False, input_name=name)
    if values.shape != (rows,) or values.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must hold one number for each of the {rows} rows, got {values.dtype} of shape "
            f"{values.shape}"
        )
    return move(backend, values)


def checked_weights(backend: Backend, given: Any, rows: int, name: str) -> tuple[Array, float]:
    """A float64 weight for each row, and the greatest."""
    values = vector(backend, given, rows, name).astype(float)
    least, most = backend.to_host(backend.xp.stack([values.min(), values.max()]))
    if not (least >= 0 and most < np.inf):
        bad = ~((values >= 0) & (values < np.inf))
        refuse_rows(backend, bad, name, "NaN, infinity or a negative", "a weight is 0 or more")
    if most == 0:
        raise ValueError(f"{name} must have a positive entry, got all weights zero")
    return values, float(most)


def weights(backend: Backend, sample_weight: Any, rows: int) -> Array | None:
    """float32 weights. Whole numbers count copies of a point; any others are scaled to a mean of 1."""
    if sample_weight is None:
        return None
    xp, (values, most) = backend.xp, checked_weights(backend, sample_weight, rows, "sample_weight")
    if most > EXACT_COUNTS or backend.count(values != xp.floor(values)):
        positive, values = values > 0, values / most
        values = xp.maximum(values * (backend.count(positive) / values.sum()), LIGHTEST_WEIGHT) * positive
    return values.astype(np.float32)


def _refuse_other_objects(X: Any, name: str) -> None:
    """NumPy would take any object that can be indexed apart item by item, which can go on for minutes."""
    plain = isinstance(X, list | tuple | memoryview | deque) or is_sparse(X)
    if not (plain or hasattr(X, "__array__") or hasattr(X, "__array_interface__") or isinstance(X, Number)):
        raise TypeError(
            f"{name} must be an array, a data frame, a sparse matrix, a graph or an AnnData, "
            f"got {type(X).__name__}"
        )


def _using(gpu: int) -> AbstractContextManager[None]:
    from ..backends.cuda.card import using  # it imports CuPy

    return using(gpu)


def unwrapped(X: Any) -> Any:
    """Other libraries' CUDA arrays as CuPy's, on a stream that waits for their owner's queued work."""
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(np.promote_types(X.dtype, np.float32)), np.nan)
    if isinstance(X, np.ndarray) or is_sparse(X) or gpu_of(X) is not None:
        return X
    kind = type(X)  # a data frame would answer for any attribute that is a column's name
    if hasattr(kind, "detach"):
        X = _plain_tensor(X)
    if hasattr(kind, "to_cupy"):
        return X.to_cupy()
    # DLPack comes first, because PyTorch names its stream only there.
    if hasattr(kind, "__dlpack_device__") and X.__dlpack_device__()[0] in DLPACK_CUDA:
        import cupy

        with _using(X.__dlpack_device__()[1]):
            return cupy.from_dlpack(X)
    if hasattr(X, "__cuda_array_interface__"):
        import cupy

        return cupy.asarray(X)
    if hasattr(kind, "__dlpack__") and not hasattr(kind, "__array__"):
        return np.from_dlpack(X)
    return X


def _plain_tensor(tensor: Any) -> Any:
    """The tensor detached and widened: PyTorch exports none with a gradient, and NumPy has no bfloat16."""
    if str(tensor.layout) != "torch.strided":
        raise TypeError(f"a sparse tensor must come as a SciPy or cupyx matrix, got {tensor.layout}")
    tensor = tensor.detach()
    return tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor
