"""Find the geometry of a Parquet file: GeoParquet's metadata, Parquet's own geometry type, or GeoArrow's."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .cloud import AXES, Fields

_EXTENSION_NAME, _EXTENSION_METADATA = b"ARROW:extension:name", b"ARROW:extension:metadata"
_DEFAULT_CRS = "OGC:CRS84"  # GeoParquet's, where a column names none: longitude and latitude


@dataclass(frozen=True)
class Geometry:
    """Coordinates; the columns that they stand for; and other shapes as WKT, by the name of their column."""

    axes: Fields
    replaced: tuple[str, ...]
    shapes: Fields
    crs: str


def find_geometry(file: pq.ParquetFile, table: pa.Table) -> Geometry | None:
    """A file may hold the same points twice, as PDAL's do: in WKB, and as lists of three numbers."""
    systems = _declared(file, table.schema)
    if not systems:
        return None
    axes: Fields = {}
    replaced, shapes = [], {}
    for name in systems:
        found, text = _decoded(table[name])
        axes = axes or found
        same = found.keys() == axes.keys() and all(np.array_equal(found[a], axes[a], True) for a in axes)
        if same and text is None:
            replaced.append(name)
        elif text is not None:
            shapes[name] = text
    return Geometry(axes, tuple(replaced), shapes, _as_wkt(next(iter(systems.values()))))


def _declared(file: pq.ParquetFile, schema: pa.Schema) -> dict[str, Any]:
    """Each column of geometries with its coordinate system, the primary one first."""
    try:
        geo = json.loads((file.metadata.metadata or {}).get(b"geo", b"{}"))
    except ValueError:  # the key is not reserved, so it may hold anything
        geo = {}
    described = sorted(geo.get("columns", {}).items(), key=lambda item: item[0] != geo.get("primary_column"))
    systems = {name: column.get("crs", _DEFAULT_CRS) for name, column in described}
    for column in file.schema:
        if column.logical_type.type in ("GEOMETRY", "GEOGRAPHY") or str(column.logical_type).startswith(
            "Geo"
        ):
            systems.setdefault(
                column.path, json.loads(column.logical_type.to_json()).get("crs", _DEFAULT_CRS)
            )
    for field in schema:
        metadata = field.metadata or {}
        if metadata.get(_EXTENSION_NAME, b"").startswith(b"geoarrow."):
            systems.setdefault(field.name, json.loads(metadata.get(_EXTENSION_METADATA) or "{}").get("crs"))
    return {name: crs for name, crs in systems.items() if name in schema.names}


def _decoded(column: pa.ChunkedArray) -> tuple[Fields, np.ndarray | None]:
    """The coordinates, and the shapes as text if they are more than points."""
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    kind = column.type
    if pa.types.is_struct(kind):
        return {a: pc.struct_field(column, a).to_numpy() for a in AXES if kind.get_field_index(a) >= 0}, None
    if pa.types.is_fixed_size_list(kind):
        table = np.full((len(column), kind.list_size), np.nan)
        table[column.is_valid().to_numpy()] = pc.list_flatten(column).to_numpy().reshape(-1, kind.list_size)
        return dict(zip(AXES, table.T, strict=False)), None
    if pa.types.is_nested(kind):
        raise ValueError(
            "its geometries are GeoArrow's lines or polygons: save them as WKB, or as their centroids"
        )
    from . import geometry

    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    shapes = (
        geometry.from_text(column.fill_null("").to_numpy())
        if is_text
        else geometry.from_binary(column.to_numpy())
    )
    return geometry.coordinates_of(shapes), None if geometry.are_points(shapes) else geometry.as_text(shapes)


def _as_wkt(crs: Any) -> str:
    """The other formats cannot hold PROJJSON."""
    if not crs:
        return ""
    import pyproj

    try:
        system = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:  # such as "srid:5", which only the database that wrote it knows
        return ""
    code = system.to_json_dict().get("id", {})
    return f"EPSG:{code['code']}" if code.get("authority") == "EPSG" else system.to_wkt()
