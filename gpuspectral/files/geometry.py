"""Coordinates from a column of geometries, as GeoParquet has in WKB and GeoPandas writes to CSV in WKT."""

import numpy as np
import shapely

from .fields import AXES, Fields


def coordinates_of(shapes: np.ndarray) -> Fields:
    """x, y and perhaps z of each point, or x and y of another shape's centroid. NaN where there is none."""
    shapes = shapes.copy() if are_points(shapes) else shapely.centroid(shapes)
    shapes[shapely.is_empty(shapes)] = None
    axes = AXES if 2 * shapely.has_z(shapes).sum() > shapely.is_geometry(shapes).sum() else AXES[:2]
    values, rows = shapely.get_coordinates(shapes, include_z=len(axes) == len(AXES), return_index=True)
    table = np.full((len(shapes), len(axes)), np.nan)
    table[rows] = values
    return dict(zip(axes, table.T, strict=True))


def are_points(shapes: np.ndarray) -> bool:
    """Whether every shape is a point, empty or missing."""
    kinds = shapely.get_type_id(shapes)
    return bool(((kinds <= shapely.GeometryType.POINT) | shapely.is_empty(shapes)).all())


def from_text(cells: np.ndarray) -> np.ndarray:
    return shapely.from_wkt(np.array([cell.strip() or None for cell in cells], object))
