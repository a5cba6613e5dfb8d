"""From a file's coordinates to ones in which a step is equally long in every direction, and back.

Longitude and latitude are no such coordinates. Nor is Web Mercator, or a map in feet with heights in metres.
Those are projected stereographically about the data's centre, into the unit of z, which never changes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..estimators.scan_inputs import look_like_degrees
from ..extras import needs_extra

NO_SYSTEM = "none"  # for --crs
_LONGITUDES, _LATITUDES = ("lon", "lng", "long", "longitude"), ("lat", "latitude")
_STRETCH = 0.01  # a map is used as it is if its scale is this near to true; UTM's is within 0.001
_FLATTEST = 10  # units of relief to each degree of width; a flatter scan is not in degrees


@dataclass(frozen=True)
class Frame:
    """The coordinates in which the work is done."""

    crs: str = ""  # the file's horizontal system as WKT, if it has one that fits its values
    up: tuple[int, int, int] | None = None  # if that system says
    projection: Any = None  # a pyproj.Transformer from that system, unless its own coordinates serve
    unit: float = 1.0  # of z, in metres
    remark: str = ""  # for the summary

    def forward(self, points: Any) -> Any:
        """The file's points, whose first two numbers are x and y, in the frame. They may be on Dask."""
        if self.projection is None:
            return points
        if hasattr(points, "map_blocks"):
            return points.map_blocks(self.forward, meta=np.empty((0, 0)))
        points = np.array(points, float)
        points[..., 0], points[..., 1] = self.projection.transform(points[..., 0], points[..., 1])
        points[..., :2] /= self.unit
        return points

    def backward(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.projection is None:
            return x, y
        return self.projection.transform(x * self.unit, y * self.unit, direction="INVERSE")


def named_in_degrees(columns: tuple[str, ...]) -> bool:
    names = [name.lower() for name in columns]
    return len(names) in (2, 3) and names[0] in _LONGITUDES and names[1] in _LATITUDES


def system_named(text: str) -> Any:
    """The pyproj.CRS of an authority's code, WKT or a PROJ string, or None if it is none of those."""
    with needs_extra("files", "a coordinate system"):
        import pyproj
    try:
        return pyproj.CRS(text)
    except pyproj.exceptions.CRSError:
        return None


def checked_wkt(option: str) -> str:
    if (system := system_named(option)) and (system.is_geographic or system.is_projected):
        return str(system.to_wkt())
    raise ValueError(f"--crs must be a map's system, such as EPSG:4326, or {NO_SYSTEM}; got {option!r}")


def frame_of(sample: np.ndarray, columns: tuple[str, ...], crs: str, asked: bool, scan: bool) -> Frame:
    """The frame for points like the `sample`, which the file or, if `asked`, --crs puts in the system `crs`.

    Files often declare longitude and latitude by default, so a system that cannot fit is disregarded.
    """
    system = system_named(crs) if crs else None
    if system is None or not (system.is_geographic or system.is_projected):
        if named_in_degrees(columns) or (len(columns) == 3 and look_like_degrees(sample)):
            raise ValueError(
                "the points seem to be in longitude and latitude, and the file names no coordinate system: "
                f"give one, as in --crs EPSG:4326, to project them, or --crs {NO_SYSTEM} if they are not"
            )
        return Frame()
    import pyproj

    flat = system.to_2d()
    to_angles = pyproj.Transformer.from_crs(flat, globe := flat.geodetic_crs, always_xy=True)
    angles = np.array(to_angles.transform(*sample.T[:2])) * globe.axis_info[0].unit_conversion_factor
    spans = np.ptp(sample, axis=0)
    too_flat = scan and system.is_geographic and not asked and spans[2] < _FLATTEST * spans[1]
    if too_flat or not (abs(angles.T) <= [2 * np.pi, np.pi / 2]).all():
        if asked:
            raise ValueError(f"--crs: the points cannot be in {system.name}; the first is at {sample[0, :2]}")
        return Frame(remark=f"as they are, since they cannot be in the file's {system.name}")

    last = system.axis_info[-1]
    unit = last.unit_conversion_factor if system.is_projected or len(system.axis_info) == 3 else 1.0
    up = (0, 0, -1 if last.direction == "down" else 1)
    frame = Frame(flat.to_wkt(), up, _projection(flat, *angles), unit, f"{system.name}, projected locally")
    if system.is_projected:
        steps = frame.forward(np.median(sample[:, :2], axis=0) + np.eye(3, 2, -1))
        if sample.shape[1] == 2 or np.allclose(np.linalg.svdvals(steps[1:] - steps[0]), 1, atol=_STRETCH):
            return Frame(frame.crs, up, None, unit, system.name)
    return frame


def _projection(flat: Any, longitudes: np.ndarray, latitudes: np.ndarray) -> Any:
    """It is conformal, so it keeps each point's nearest neighbours even on a map of the world.

    Its centre is the mean direction, which holds across the 180th meridian. That is rounded to a hundredth
    of a degree, so that a file and its tiles get the same one.
    """
    from pyproj import Transformer, crs

    around = np.mean(np.cos(latitudes) * np.exp(1j * longitudes))
    centre = np.degrees([np.arctan2(np.sin(latitudes).mean(), abs(around)), np.angle(around)]).round(2)
    conversion = crs.coordinate_operation.StereographicConversion(*centre)
    local = crs.ProjectedCRS(conversion, geodetic_crs=flat.geodetic_crs)
    return Transformer.from_crs(flat, local, always_xy=True)
