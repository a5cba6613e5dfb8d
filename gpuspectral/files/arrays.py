"""Arrays: NumPy's .npy and .npz, SciPy's sparse matrices in .npz, Matrix Market and .safetensors."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from ..backends.host_memory import free_host_bytes
from .cloud import Cloud, Options
from .extensions import GZIP, extension, read_bytes, read_text, unzipped
from .fields import AXES, Fields, field_key, find_coordinates, is_numeric, is_whole, merged
from .selection import POSITIONS, main_matrix

_EDGE_NAMES = ("edges", "edgeindex", "edgelist")
_WEIGHT_NAMES = ("weight", "weights", "edgeweight", "edgeweights")
_BYTES_A_ROW = 100  # less than any fit needs for a point or a node, even one with no edges


def read(path: Path, options: Options) -> Cloud:
    if extension(path) == ".mtx":
        return _read_matrix_market(path, options)
    if extension(path) == ".safetensors":
        return _named_arrays(dict(_read_tensors(path)), options)
    if extension(path) == ".npz":
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if {"format", "shape", "data"} <= set(archive):
                return _sparse_cloud(scipy.sparse.load_npz(path), options)
            return _named_arrays(dict(archive), options)
    try:
        return _dense_cloud(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise ValueError(f"it is truncated, or is not a plain array of numbers ({error})") from error


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    data = io.BytesIO()  # NumPy would not say why a write to a file fell short
    np.save(data, next(iter(added.values())))
    path.write_bytes(data.getbuffer())


def _dense_cloud(array: np.ndarray) -> Cloud:
    if array.dtype.names:
        return _table({}, array)
    if array.ndim not in (1, 2) or not is_numeric(array) or array.shape[1:] == (0,):
        raise ValueError(f"the array must be real numbers, one row a point, got {array.dtype} {array.shape}")
    if array.shape[1:] in [(2,), (3,)]:
        return Cloud(dict(zip(AXES, array.T, strict=False)), AXES[: array.shape[1]], guessed_names=True)
    return Cloud({"values": array[:, None] if array.ndim == 1 else array}, guessed_names=True)


def _sparse_cloud(matrix: Any, options: Options) -> Cloud:
    """A square sparse matrix is a graph. Any other holds measurements, one row a point."""
    matrix = checked_sparse(matrix)
    if matrix.shape[0] == matrix.shape[1] and options.read_as != "points" and not options.columns:
        return Cloud({"node": np.arange(matrix.shape[0])}, graph=matrix)
    if matrix.shape[0] == matrix.shape[1]:  # an empty column keeps the estimator from taking it for a graph
        matrix.resize(matrix.shape[0], matrix.shape[0] + 1)
    return Cloud({"row": np.arange(matrix.shape[0])}, measurements={"values": lambda: matrix})


def checked_sparse(matrix: Any) -> Any:
    """The matrix as CSR. SciPy's compiled code trusts the indices, so they are checked first."""
    if matrix.ndim != 2 or not is_numeric(matrix):
        raise ValueError(f"a sparse matrix must be real numbers in rows, got {matrix.dtype} {matrix.shape}")
    require_room(matrix.shape[0])
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return scipy.sparse.csr_array(matrix)


def require_room(rows: int) -> None:
    """Refuse a count of rows that costs a file a few bytes to declare, and that the memory cannot hold."""
    if (needed := rows * _BYTES_A_ROW / 1e9) > (free := free_host_bytes() / 1e9):
        raise MemoryError(f"its {rows:,} rows need over {needed:,.1f} GB, and {free:,.1f} GB are free")


def _read_matrix_market(path: Path, options: Options) -> Cloud:
    # SciPy's parser crashes on an unfinished last line and on a NUL, and reads "0,5" as 0.
    data = read_bytes(path) + b"\n"
    body = re.sub(rb"(\s*%.*\n)*", b"", data, count=1)
    if strange := body.translate(None, b"0123456789+-.eE \t\r\n"):
        line = data.count(b"\n", 0, len(data) - len(body) + body.index(strange[0])) + 1
        raise ValueError(f"line {line} must hold plain numbers only, but has {chr(strange[0])!r}")
    matrix = scipy.io.mmread(io.BytesIO(data))
    if isinstance(matrix, np.ndarray) and matrix.shape[0] != matrix.shape[1]:
        return _dense_cloud(matrix)
    # Cell Ranger puts the cells' names beside a matrix.mtx that has a column for each cell.
    name = re.sub(r"matrix$", "barcodes.tsv", unzipped(path).stem)
    beside = filter(Path.is_file, (path.with_name(name + suffix) for suffix in ("", GZIP)))
    barcodes = next((read_text(file).splitlines() for file in beside if name.endswith(".tsv")), [])
    if len(barcodes) == matrix.shape[1] != matrix.shape[0]:
        return replace(_sparse_cloud(matrix.T, options), fields={"barcode": np.array(barcodes, object)})
    return _sparse_cloud(scipy.sparse.coo_array(matrix), options)


def _read_tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """The file's tensors. The library's NumPy loader refuses bfloat16, which many embeddings are saved in."""
    import safetensors

    for name, tensor in sorted(safetensors.deserialize(path.read_bytes())):
        if not (kind := re.fullmatch(r"(B?F|I|U)(8|16|32|64)", tensor["dtype"].replace("BOOL", "U8"))):
            raise ValueError(f"the tensor {name!r} is {tensor['dtype']}: save it as float16 or float32")
        values = np.frombuffer(tensor["data"], f"<{kind[1][-1].lower()}{int(kind[2]) // 8}")
        if kind[1] == "BF":  # the upper half of a float32
            values = (values.view("<u2").astype(np.uint32) << 16).view(np.float32)
        yield name, values.reshape(tensor["shape"])


def _named_arrays(arrays: Fields, options: Options) -> Cloud:
    """A cloud of the array that the caller or the names choose, and of those that have as many rows."""
    named = [name for name in options.columns if name in arrays]
    records = [name for name in arrays if arrays[name].dtype.names]
    matrices = [name for name in arrays if arrays[name].ndim > 1 and field_key(name) not in _EDGE_NAMES]
    if not named and options.read_as != "points" and (edges := _edge_table(arrays)):
        if matrices and not options.is_graph:
            raise ValueError(f"it could be a graph (--read-as graph) or points (--columns {matrices[0]})")
        return Cloud(edges)
    if len(arrays) < 2 and not named:
        return _dense_cloud(next(iter(arrays.values()), np.empty(0)))
    axes = find_coordinates(name for name in arrays if arrays[name].ndim == 1)
    longest = max(arrays, key=lambda name: arrays[name].shape[:1])
    main = (named or axes or [main_matrix(records or matrices or [longest])])[0]
    alike = [n for n, values in arrays.items() if values.shape[:1] == arrays[main].shape[:1]]
    fields = {n: arrays[n] for n in alike if n not in records and (arrays[n].ndim < 3 or n == main)}
    cloud = _table(fields, *(arrays[name] for name in alike if name in records))
    is_xyz = POSITIONS.fullmatch(field_key(main)) and arrays[main].shape[1:] == (len(AXES),)
    return cloud.positioned(dict(zip(AXES, arrays[main].T, strict=True)), (main,)) if is_xyz else cloud


def _edge_table(arrays: Fields) -> Fields:
    """An array ``edges`` of pairs, or PyTorch Geometric's ``edge_index`` with a pair in each column."""
    by_key = {field_key(name): values for name, values in arrays.items()}
    key = next((key for key in _EDGE_NAMES if key in by_key), None)
    if key is None or by_key[key].ndim != 2 or 2 not in by_key[key].shape or not is_whole(by_key[key]):
        return {}
    sources, targets = by_key[key].T if by_key[key].shape[1] == 2 and key != "edgeindex" else by_key[key]
    weights = [by_key[key] for key in _WEIGHT_NAMES if key in by_key and by_key[key].shape == sources.shape]
    return dict(zip(["source", "target", "weight"], [sources, targets, *weights], strict=False))


def _table(fields: Fields, *structured: np.ndarray) -> Cloud:
    """These fields and those of the structured arrays. A grid of records is read row by row."""
    for records in structured:
        fields = merged(fields, {name: records.reshape(-1)[name] for name in records.dtype.names or ()})
    if wrong := {name: values.shape for name, values in fields.items() if values.ndim not in (1, 2)}:
        raise ValueError(f"an array must have one row for each point, got the shapes {wrong}")
    fields = {name: v if is_numeric(v) else v.astype(str).astype(object) for name, v in fields.items()}
    return Cloud(fields, find_coordinates(name for name in fields if fields[name].ndim == 1))
