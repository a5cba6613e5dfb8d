"""Find the geometry of a Parquet file: GeoParquet's metadata, Parquet's own geometry type, or GeoArrow's."""

import json
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .fields import AXES, Fields

_EXTENSION_NAME, _EXTENSION_METADATA = b"ARROW:extension:name", b"ARROW:extension:metadata"
_DEFAULT_CRS = "OGC:CRS84"  # GeoParquet's, where a column names none: longitude and latitude


class Geometry(NamedTuple):
    """The coordinates, the columns that they replace, and any other shapes as WKT by column name."""

    axes: Fields
    replaced: tuple[str, ...]
    shapes: Fields
    crs: str


class _Column(NamedTuple):
    encoding: str  # "wkb", "wkt", or the kind of shape that nested lists hold, such as "polygon"
    crs: Any
    box: str = ""  # the column of its bounding boxes, which is an index and no data


def find_geometry(file: pq.ParquetFile, table: pa.Table) -> Geometry | None:
    """The file's geometry, if any. A second column of the same points, as PDAL writes, is dropped."""
    columns = _declared(file, table.schema)
    if not columns:
        return None
    axes: Fields = {}
    replaced, shapes = [column.box for column in columns.values() if column.box], {}
    for name, column in columns.items():
        found, text = _decoded(table[name], column.encoding)
        axes = axes or found
        if text is not None:
            shapes[name] = text
        elif found.keys() == axes.keys() and all(np.array_equal(found[a], axes[a], True) for a in axes):
            replaced.append(name)
    return Geometry(axes, tuple(replaced), shapes, _crs_text(next(iter(columns.values())).crs))


def _declared(file: pq.ParquetFile, schema: pa.Schema) -> dict[str, _Column]:
    """The columns of geometries, the primary one first."""
    try:
        geo = json.loads((file.metadata.metadata or {}).get(b"geo", b"{}"))
    except ValueError:  # the key is not reserved, so it may hold anything
        geo = {}
    columns = {}
    for name in sorted(geo.get("columns", {}), key=lambda name: name != geo.get("primary_column")):
        facts = geo["columns"][name]
        box = facts.get("covering", {}).get("bbox", {}).get("xmin", [""])[0]
        columns[name] = _Column(facts.get("encoding", "wkb").lower(), facts.get("crs", _DEFAULT_CRS), box)
    for stored in file.schema:
        if stored.logical_type.type in ("GEOMETRY", "GEOGRAPHY"):
            crs = json.loads(stored.logical_type.to_json()).get("crs", _DEFAULT_CRS)
            columns.setdefault(stored.path, _Column("wkb", crs))
    for field in schema:
        metadata = field.metadata or {}
        family, _, encoding = metadata.get(_EXTENSION_NAME, b"").decode().partition(".")
        if family == "geoarrow" and encoding != "box":
            crs = json.loads(metadata.get(_EXTENSION_METADATA) or "{}").get("crs")
            columns.setdefault(field.name, _Column(encoding, crs))
    return {name: column for name, column in columns.items() if name in schema.names}


def _decoded(column: pa.ChunkedArray, encoding: str) -> tuple[Fields, np.ndarray | None]:
    """The coordinates, and the shapes as text if they are more than points."""
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    if encoding == "point":
        return dict(zip(AXES, _vertices(column).T, strict=False)), None
    import shapely

    from . import geometry

    if encoding in ("wkb", "wkt"):
        shapes = (shapely.from_wkb if encoding == "wkb" else shapely.from_wkt)(column.to_numpy())
    else:
        offsets = []
        while pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            offsets.append(np.r_[0, pc.list_value_length(column).fill_null(0).to_numpy().cumsum()])
            column = pc.list_flatten(column)
        kind = shapely.GeometryType[encoding.upper()]
        shapes = shapely.from_ragged_array(kind, _vertices(column), offsets[::-1])
    text = None if geometry.are_points(shapes) else shapely.to_wkt(shapes, rounding_precision=-1)
    return geometry.coordinates_of(shapes), text


def _vertices(column: pa.ChunkedArray) -> np.ndarray:
    """A matrix of vertices, from a structure of x, y and z or from lists of them. A missing one is NaN."""
    kind = column.type
    if pa.types.is_struct(kind):
        return np.column_stack([pc.struct_field(column, a) for a in AXES if kind.get_field_index(a) >= 0])
    table = np.full((len(column), kind.list_size), np.nan)
    table[column.is_valid().to_numpy()] = pc.list_flatten(column).to_numpy().reshape(-1, kind.list_size)
    return table[:, : len(AXES)]


def _crs_text(crs: Any) -> str:
    """The system as an EPSG code or else as WKT, since the other formats cannot hold PROJJSON."""
    if not crs:
        return ""
    import pyproj

    try:
        system = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:  # such as "srid:5", which only the database that wrote it knows
        return ""
    code = system.to_json_dict().get("id", {})
    return f"EPSG:{code['code']}" if code.get("authority") == "EPSG" else system.to_wkt()
