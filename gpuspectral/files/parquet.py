"""Parquet, through pyarrow. A column of equally long lists is a field of vectors."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .amounts import amount_in
from .cloud import Cloud, Fields, distinct, find_coordinates, is_numeric, make_room, with_axes
from .geoparquet import find_geometry

_CRS_KEY = b"crs"
_CELLS_JUDGED = 200
_EXACT_INTEGERS = 2**53  # float64 holds every integer up to here


def read(path: Path) -> Cloud:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        table = file.read()
        geometry = find_geometry(file, table)
    fields, faults = {}, {}
    for name, column in zip(distinct(table.column_names), table.columns, strict=True):
        if geometry and name in geometry.replaced:
            continue
        try:
            fields[name] = _vectors(column) if _holds_vectors(column.type) else _scalars(column)
        except _Ragged as error:
            fields[name], faults[name] = _objects(column), f"the column {name!r} {error}"
        if amount := _amount_as_text(fields[name]):
            faults[name] = f"the column {name!r} holds text such as {amount!r}: store it as numbers"
    if geometry:
        fields, axes = with_axes(fields | geometry.shapes, geometry.axes), tuple(geometry.axes)
        return Cloud(
            fields, axes, crs=geometry.crs, faults=faults, position_names=geometry.replaced, native=table
        )
    coordinates = find_coordinates(name for name in fields if fields[name].ndim == 1)
    crs = (table.schema.metadata or {}).get(_CRS_KEY, b"").decode()
    return Cloud(fields, coordinates, crs=crs, faults=faults, native=table)


def check(cloud: Cloud) -> None:
    _table(cloud)


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    table = _table(cloud)
    renamed = table.rename_columns(make_room(table.column_names, added))
    for name, values in added.items():
        renamed = renamed.append_column(name, _column(values))
    pq.write_table(renamed.replace_schema_metadata(table.schema.metadata), path, write_page_checksum=True)


class _Ragged(ValueError):
    """A column of lists that is no matrix."""


def _amount_as_text(values: np.ndarray) -> str:
    """An example cell if the column is mostly like "$50", which must be reported and not skipped as text."""
    cells = (
        [cell for cell in values[:_CELLS_JUDGED] if isinstance(cell, str)] if values.dtype == object else []
    )
    amounts = [cell for cell in cells if amount_in(cell.strip())]
    return amounts[0] if 2 * len(amounts) > len(cells) else ""


def _holds_vectors(kind: pa.DataType) -> bool:
    lists = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return lists and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type))


def _vectors(column: pa.ChunkedArray) -> np.ndarray:
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    longest = int(lengths.max(initial=0))
    if len(short := np.flatnonzero(lengths != longest)):
        raise _Ragged(f"must hold {longest} numbers in every row, but row {short[0]} has {lengths[short[0]]}")
    return pc.list_flatten(column).to_numpy().reshape(len(column), longest)


def _scalars(column: pa.ChunkedArray) -> np.ndarray:
    kind = column.type
    if pa.types.is_decimal(kind):
        return column.cast(pa.float64()).to_numpy()
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        values = column.to_numpy()
        # Missing values turn integers into floats, which would round a long identifier.
        rounded = pa.types.is_integer(kind) and column.null_count and (abs(values) > _EXACT_INTEGERS).any()
        if not rounded:
            return values
    return _objects(column)


def _objects(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.string())  # Python's dates stop at microseconds
    return np.fromiter(column.to_pylist(), object, len(column))


def _table(cloud: Cloud) -> pa.Table:
    if isinstance(cloud.native, pa.Table):
        return cloud.native
    try:
        columns = {name: _column(values) for name, values in cloud.fields.items()}
        return pa.table(columns, metadata={_CRS_KEY: cloud.crs} if cloud.crs else None)
    except UnicodeError as error:
        raise ValueError("Parquet holds text as UTF-8: save the input as UTF-8, or write .csv") from error


def _column(values: np.ndarray) -> pa.Array:
    if not is_numeric(values):
        return pa.array([None if value is None else str(value) for value in values], pa.string())
    flat = pa.array(np.ascontiguousarray(values, values.dtype.newbyteorder("=")).ravel())
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
