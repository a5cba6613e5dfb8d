"""The table of segments as a file: CSV, or a layer of outlines that a GIS opens in the right place."""

import importlib
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..extras import needs_extra
from ..files.output import whole_file
from .coordinates import Frame, system_named
from .outputs import CSV_SUFFIXES, check_suffix

_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}  # GDAL's names
LAYER_SUFFIXES = (*_DRIVERS, ".parquet")
_HAIR = 0.01  # voxels around a point or a line, which a layer of polygons could not hold


def check_table(path: Path) -> None:
    check_suffix(path, (*CSV_SUFFIXES, *LAYER_SUFFIXES))
    with needs_extra("files", f"writing {path}"):
        for library, suffixes in {"shapely": LAYER_SUFFIXES, "pyogrio": _DRIVERS}.items():
            if path.suffix.lower() in suffixes:
                importlib.import_module(library)


def write_table(path: Path, model: Any, frame: Frame) -> None:
    """Places are in the file's coordinates, and lengths and areas in the unit of z."""
    segments, suffix = _in_the_files_coordinates(model, frame), path.suffix.lower()
    columns = {name: np.ascontiguousarray(segments[name]) for name in segments.dtype.names or ()}
    with whole_file(path) as scratch:
        if suffix in LAYER_SUFFIXES:
            write = _write_geoparquet if suffix == ".parquet" else _write_through_gdal
            write(scratch, columns, _polygons(model, frame), system_named(frame.crs) if frame.crs else None)
        else:  # `ground` is 0 or 1, which every spreadsheet reads alike
            formats = ["%.12g" if values.dtype.kind == "f" else "%d" for values in columns.values()]
            np.savetxt(scratch, segments, formats, ",", header=",".join(columns), comments="")


def _in_the_files_coordinates(model: Any, frame: Frame) -> np.ndarray:
    segments = model.segments_.copy()
    if frame.projection is not None and len(segments):
        for x, y in ((f"{place}_x", f"{place}_y") for place in ("centroid", "top", "box")):
            segments[x], segments[y] = frame.backward(segments[x], segments[y])
        corners = model.outlines_
        starts = np.searchsorted(corners["segment"], segments["segment"])
        for axis, values in zip("xy", frame.backward(corners["x"], corners["y"]), strict=True):
            segments[f"min_{axis}"] = np.minimum.reduceat(values, starts)
            segments[f"max_{axis}"] = np.maximum.reduceat(values, starts)
    return segments


def _polygons(model: Any, frame: Frame) -> np.ndarray:
    """The outlines on the two axes that lie most nearly level, which are x and y in any map."""
    import shapely

    corners = model.outlines_
    level = np.delete(np.c_[corners["x"], corners["y"], corners["z"]], np.abs(model.report_.up).argmax(), 1)
    shapes = np.empty(len(model.segments_), object)
    shapes = shapely.convex_hull(shapely.multipoints(level, indices=corners["segment"], out=shapes))
    thin = model.segments_["width"] < (hair := _HAIR * model.report_.voxel_size)
    shapes[thin] = shapely.buffer(shapes[thin], hair, cap_style="square", join_style="bevel")
    counterclockwise = shapely.reverse(shapes)
    return shapely.transform(counterclockwise, lambda xy: np.column_stack(frame.backward(*xy.T)))


def _write_through_gdal(path: Path, columns: dict[str, np.ndarray], shapes: np.ndarray, system: Any) -> None:
    import shapely
    from pyogrio.raw import write

    driver, crs, options = _DRIVERS[path.suffix.lower()], system and system.to_wkt(), {}
    if driver == "GeoJSON" and system:
        # GeoJSON can name a system only by its code. From any other, GDAL goes to longitude and latitude.
        if code := system.to_epsg():
            crs = f"EPSG:{code}"
        else:
            options = {"RFC7946": "YES", "COORDINATE_PRECISION": "9"}
    layout = {"layer": "segments", "driver": driver, "geometry_type": "Polygon", "layer_options": options}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")  # the summary says so
            write(path, shapely.to_wkb(shapes), list(columns.values()), list(columns), crs=crs, **layout)
    except RuntimeError as error:  # as all of pyogrio's are, on a full disk too
        raise OSError(str(error)) from error


def _write_geoparquet(path: Path, columns: dict[str, np.ndarray], shapes: np.ndarray, system: Any) -> None:
    """The GDAL in pyogrio's wheels has no driver for Parquet."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    import shapely

    column = {"encoding": "WKB", "geometry_types": ["Polygon"], "crs": system and system.to_json_dict()}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    geometry = pa.array(shapely.to_wkb(shapes), pa.binary())
    pq.write_table(pa.table(columns | {"geometry": geometry}, metadata={"geo": json.dumps(geo)}), path)
