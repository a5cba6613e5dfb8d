"""The coordinate system of a LAS file, which is WKT or GeoTIFF's keys."""

import laspy
import pyproj
from laspy.vlrs.known import WktCoordinateSystemVlr
from pyproj.exceptions import CRSError

# GeoTIFF's keys for the EPSG code of a system, and for that of its unit of length.
_PROJECTED, _GEOGRAPHIC, _VERTICAL = (3072, 3076), (2048, None), (4096, 4099)


def crs_of(las: laspy.LasData) -> str:
    records = [*las.vlrs, *(las.evlrs or [])]
    for record in records:
        if isinstance(record, WktCoordinateSystemVlr) and record.string.strip():
            return record.string
    keys = [key for record in records for key in getattr(record, "geo_keys", [])]
    codes = {key.id: key.value_offset for key in keys if key.tiff_tag_location == 0}
    pairs = _PROJECTED if _PROJECTED[0] in codes else _GEOGRAPHIC, _VERTICAL
    flat, vertical = (_system(codes.get(system, 0), codes.get(unit, 0)) for system, unit in pairs)
    if flat and vertical and vertical.is_vertical:
        return pyproj.crs.CompoundCRS(f"{flat.name} + {vertical.name}", [flat.to_2d(), vertical]).to_wkt()
    return "" if not flat else flat.srs if flat.srs.startswith("EPSG:") else flat.to_wkt()


def _system(code: int, unit_code: int) -> pyproj.CRS | None:
    """The unit's key overrides the system's own: many surveys give NAVD88, which is in metres, in feet."""
    try:
        system = pyproj.CRS.from_epsg(code)
    except CRSError:  # none, or a user-defined one
        return None
    unit = {int(each.code): each for each in pyproj.get_units_map("EPSG", "linear").values()}.get(unit_code)
    if not unit or system.is_geographic or system.is_compound or unit.code == system.axis_info[0].unit_code:
        return system
    facts = {key: value for key, value in system.to_json_dict().items() if key != "id"}
    for axis in facts["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": unit.name, "conversion_factor": unit.conv_factor}
    return pyproj.CRS(facts)


def add_crs(header: laspy.LasHeader, crs: str) -> None:
    """LAS asks for WKT 1. That cannot describe some systems, such as EPSG:4979, which get WKT 2."""
    header.global_encoding.wkt = True
    if crs.startswith(("EPSG:", "PROJCRS", "GEOGCRS", "COMPOUNDCRS")):
        system = pyproj.CRS(crs)
        try:
            crs = system.to_wkt("WKT1_GDAL")
        except CRSError:
            crs = system.to_wkt()
    if crs:
        header.vlrs.append(WktCoordinateSystemVlr(crs))
