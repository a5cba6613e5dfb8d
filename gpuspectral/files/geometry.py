"""Coordinates from a column of geometries, as GeoParquet has in WKB and GeoPandas writes to CSV in WKT."""

import numpy as np
import shapely

from .cloud import AXES, Fields


def coordinates_of(shapes: np.ndarray) -> Fields:
    """x, y and perhaps z of each point, or x and y of another shape's centroid. NaN where there is none."""
    if not are_points(shapes):
        shapes = shapely.centroid(shapes)
    axes = AXES if shapely.has_z(shapes).any() else AXES[:2]
    values, rows = shapely.get_coordinates(shapes, include_z=len(axes) == len(AXES), return_index=True)
    table = np.full((len(shapes), len(axes)), np.nan)
    table[rows] = values
    return dict(zip(axes, table.T, strict=True))


def are_points(shapes: np.ndarray) -> bool:
    """Whether every shape is a point or missing."""
    return bool((shapely.get_type_id(shapes) <= shapely.GeometryType.POINT).all())


def from_text(cells: np.ndarray) -> np.ndarray:
    return shapely.from_wkt(np.array([cell.strip() or None for cell in cells], object))


def from_binary(cells: np.ndarray) -> np.ndarray:
    return shapely.from_wkb(cells)


def from_vertices(kind: str, vertices: np.ndarray, offsets: list[np.ndarray]) -> np.ndarray:
    """Shapes of one kind, such as "polygon". ``offsets`` go from the shapes down to their vertices."""
    return shapely.from_ragged_array(shapely.GeometryType[kind.upper()], vertices, offsets[::-1])


def as_text(shapes: np.ndarray) -> np.ndarray:
    return shapely.to_wkt(shapes, rounding_precision=-1)
