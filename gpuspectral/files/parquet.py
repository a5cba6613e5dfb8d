"""Parquet, through pyarrow. A column of equally long lists is a field of vectors."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .cells import CELLS_JUDGED, NUMBER, values_among
from .cloud import Cloud
from .fields import Fields, distinct, find_coordinates, is_numeric, make_room
from .geoparquet import find_geometry

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def read(path: Path) -> Cloud:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        table = file.read()
        geometry = find_geometry(file, table)
    columns = zip(distinct(table.column_names), table.columns, strict=True)
    parts = {name: _field(cells) for name, cells in columns if not geometry or name not in geometry.replaced}
    fields = {name: values for name, (values, _) in parts.items()}
    faults = {name: f"the column {name!r} {fault}" for name, (_, fault) in parts.items() if fault}
    crs = (table.schema.metadata or {}).get(b"crs", b"").decode()
    if geometry:
        cloud = Cloud(fields | geometry.shapes, crs=geometry.crs, faults=faults, native=table)
        return cloud.positioned(geometry.axes, geometry.replaced)
    coordinates = find_coordinates(name for name in fields if fields[name].ndim == 1)
    return Cloud(fields, coordinates, crs=crs, faults=faults, native=table)


def check(cloud: Cloud) -> pa.Table:
    """The table that would be written."""
    if isinstance(cloud.native, pa.Table):
        return cloud.native
    try:
        columns = {name: _column(values) for name, values in cloud.fields.items()}
        return pa.table(columns, metadata={b"crs": cloud.crs} if cloud.crs else None)
    except UnicodeError as error:
        raise ValueError("Parquet holds text as UTF-8: save the input as UTF-8, or write .csv") from error


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    table = check(cloud)
    renamed = table.rename_columns(make_room(table.column_names, added))
    for name, values in added.items():
        renamed = renamed.append_column(name, _column(values))
    pq.write_table(renamed.replace_schema_metadata(table.schema.metadata), path, write_page_checksum=True)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind)


def _field(column: pa.ChunkedArray) -> tuple[np.ndarray, str]:
    """A column's values, and what is wrong if they are meant as numbers but cannot be clustered."""
    kind, fault = column.type, ""
    if pa.types.is_decimal(kind):
        return column.cast(pa.float64()).to_numpy(), ""
    if _is_number(kind) or pa.types.is_boolean(kind):
        values = column.to_numpy()
        # Missing values turn integers into floats, which would round a long identifier.
        if not (pa.types.is_integer(kind) and column.null_count and (abs(values) > 2**53).any()):
            return values, ""
    elif isinstance(kind, _LISTS) and _is_number(kind.value_type):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        longest, row = int(lengths.max(initial=0)), int(lengths.argmin()) if len(lengths) else 0
        if (lengths == longest).all():
            return pc.list_flatten(column).to_numpy().reshape(len(column), longest), ""
        fault = f"must hold {longest} numbers in every row, but row {row} has {lengths[row]}"
    elif pa.types.is_temporal(kind):
        column = column.cast(pa.string())  # Python's dates stop at microseconds
    cells = column.to_pylist()
    for cell in values_among(cell for cell in cells[:CELLS_JUDGED] if isinstance(cell, str))[:1]:
        if NUMBER.fullmatch(cell) and not cell.isdecimal():
            fault = f"holds text such as {cell!r}: store it as numbers"
    return np.fromiter(cells, object, len(cells)), fault


def _column(values: np.ndarray) -> pa.Array:
    if not is_numeric(values):
        return pa.array([None if value is None else str(value) for value in values], pa.string())
    flat = pa.array(np.ascontiguousarray(values, values.dtype.newbyteorder("=")).ravel())
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
