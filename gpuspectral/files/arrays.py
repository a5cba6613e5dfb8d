"""Arrays: NumPy's .npy and .npz, SciPy's sparse matrices in .npz, and .safetensors."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from .cloud import (
    AXES,
    Cloud,
    Fields,
    field_key,
    find_coordinates,
    is_numeric,
    is_whole,
    merged,
    with_axes,
)
from .edges import graph_cloud, sparse_cloud

_POSITION_NAMES = ("xyz", "points", "positions", "coords", "coordinates", "vertices")
_EDGE_NAMES = ("edges", "edgeindex", "edgelist")
_WEIGHT_NAMES = ("weight", "weights", "edgeweight", "edgeweights")
_TENSOR_KINDS = {"F": "f", "I": "i", "U": "u"}


def read(path: Path) -> Cloud:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _read_archive(path)
    if suffix == ".safetensors":
        return _named_arrays(_read_tensors(path))
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"it is truncated, or is not a plain array of numbers ({error})") from error
    return dense_cloud(array)


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    data = io.BytesIO()  # NumPy would not say why a write to a file fell short
    np.save(data, next(iter(added.values())))
    path.write_bytes(data.getbuffer())


def dense_cloud(array: np.ndarray) -> Cloud:
    if array.dtype.names:
        return _table(_columns_of(array))
    if array.ndim not in (1, 2) or not is_numeric(array) or array.shape[1:] == (0,):
        raise ValueError(f"the array must be real numbers, one row a point, got {array.dtype} {array.shape}")
    matrix = array[:, None] if array.ndim == 1 else array
    if matrix.shape[1] in (2, 3):
        axes = AXES[: matrix.shape[1]]
        return Cloud(dict(zip(axes, matrix.T, strict=True)), axes, matrix=matrix, guessed_names=True)
    return Cloud({"values": matrix})


def checked_sparse(matrix: Any) -> Any:
    """The matrix as CSR. SciPy's compiled code trusts the indices, so they are checked first."""
    import scipy.sparse

    if matrix.ndim != 2 or not is_numeric(matrix):
        raise ValueError(f"a sparse matrix must be real numbers in rows, got {matrix.dtype} {matrix.shape}")
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return scipy.sparse.csr_array(matrix)


def graph_or_rows(matrix: Any) -> Cloud:
    """A square sparse matrix is a graph. Any other holds measurements, one row a point."""
    matrix = checked_sparse(matrix)
    rows, columns = matrix.shape
    return graph_cloud(np.arange(rows), matrix) if rows == columns else sparse_cloud(matrix)


def _read_archive(path: Path) -> Cloud:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive):
            import scipy.sparse

            return graph_or_rows(scipy.sparse.load_npz(path))
        return _named_arrays(dict(archive))


def _read_tensors(path: Path) -> Fields:
    """The file's tensors. The library's NumPy loader refuses bfloat16, which many embeddings are saved in."""
    import safetensors

    arrays = {}
    for name, tensor in sorted(safetensors.deserialize(path.read_bytes())):
        kind, data = tensor["dtype"], tensor["data"]
        if kind == "BF16":  # the upper half of a float32
            values = (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
        elif kind == "BOOL":
            values = np.frombuffer(data, bool)
        elif kind[0] in _TENSOR_KINDS and kind[1:] in ("8", "16", "32", "64"):
            values = np.frombuffer(data, f"<{_TENSOR_KINDS[kind[0]]}{int(kind[1:]) // 8}")
        else:
            raise ValueError(f"the tensor {name!r} is of type {kind}: save it as float16 or float32")
        arrays[name] = values.reshape(tensor["shape"])
    return arrays


def _named_arrays(arrays: Fields) -> Cloud:
    """A cloud of the largest array, and of those that have as many rows."""
    if not arrays:
        raise ValueError("it holds no arrays")
    if edges := _edge_table(arrays):
        return Cloud(edges)
    if len(arrays) == 1:
        return dense_cloud(*arrays.values())
    rows = max(arrays.values(), key=lambda values: values.size * len(values.dtype.names or "1")).shape[:1]
    arrays = {name: values for name, values in arrays.items() if values.shape[:1] == rows}
    fields = {name: values for name, values in arrays.items() if not values.dtype.names}
    for records in (values for values in arrays.values() if values.dtype.names):
        fields = merged(fields, _columns_of(records))
    return _table(fields)


def _edge_table(arrays: Fields) -> Fields:
    """An array ``edges`` of pairs, or PyTorch Geometric's ``edge_index`` with a pair in each column."""
    by_key = {field_key(name): values for name, values in arrays.items()}
    key = next((key for key in _EDGE_NAMES if key in by_key), None)
    if key is None or by_key[key].ndim != 2 or 2 not in by_key[key].shape or not is_whole(by_key[key]):
        return {}
    if any(values.ndim == 2 and other != key for other, values in by_key.items()):
        return {}  # points with a mesh or a graph over them
    sources, targets = by_key[key].T if by_key[key].shape[1] == 2 and key != "edgeindex" else by_key[key]
    weights = [by_key[key] for key in _WEIGHT_NAMES if key in by_key and by_key[key].shape == sources.shape]
    return dict(zip(["source", "target", "weight"], [sources, targets, *weights], strict=False))


def _columns_of(records: np.ndarray) -> Fields:
    """The fields of a structured array. A grid of records, such as an organised scan, is read row by row."""
    records = records.reshape(-1)
    return {name: records[name] for name in records.dtype.names or ()}


def _table(fields: Fields) -> Cloud:
    for name, values in fields.items():
        if values.ndim not in (1, 2):
            raise ValueError(f"{name!r} must have one row for each point, got the shape {values.shape}")
    fields = {name: v if is_numeric(v) else v.astype(str).astype(object) for name, v in fields.items()}
    coordinates = find_coordinates(name for name in fields if fields[name].ndim == 1)
    widths = {name: values.shape[1] for name, values in fields.items() if values.ndim == 2}
    position = next((name for name in widths if field_key(name) in _POSITION_NAMES), None)
    if not coordinates and position and widths[position] == max(widths.values()) == len(AXES):
        axes = dict(zip(AXES, fields[position].T, strict=True))
        others = {name: values for name, values in fields.items() if name != position}
        return Cloud(with_axes(others, axes), AXES, position_names=(position,))
    return Cloud(fields, coordinates)
