"""A shaded view of points in 3-D, as an image."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

_PIXELS = 1000  # along the longer side of a 3-D view
_WIDEST_DOT = 7  # the radius in pixels
_RELIEF = 40  # how much a step in depth, as a share of the view's width, darkens the point behind it
_OUTLINE = 0.55  # the light on a border between two labels


class View(NamedTuple):
    """For each pixel."""

    rows: np.ndarray  # the nearest point, or −1
    light: np.ndarray  # from 0 to 1

    def image(self, colors: np.ndarray) -> np.ndarray:
        """RGBA, given the 8-bit colour of each point."""
        return np.dstack([colors[self.rows] * self.light[..., None], 255 * (self.rows >= 0)]).astype(np.uint8)

    def outlined(self, labels: np.ndarray) -> "View":
        """With a dark line between labels, which tells them apart where colours run out."""
        drawn, shown, border = self.rows >= 0, labels[self.rows], np.zeros(self.rows.shape, bool)
        for axis in (0, 1):
            border |= np.roll(drawn, 1, axis) & (shown != np.roll(shown, 1, axis))
        return View(self.rows, np.where(border, _OUTLINE * self.light, self.light))


def shaded_view(points: np.ndarray, elevation: float, azimuth: float) -> View:
    """Matplotlib's 3-D axes have no depth test."""
    view = points @ camera(elevation, azimuth).T
    view -= view.min(axis=0)
    view /= view[:, :2].max() or 1
    order = np.argsort(view[:, 2])
    column, row = (view[order, :2] * (_PIXELS - 1)).astype(np.intp).T + _WIDEST_DOT
    nearest = np.full((row.max() + 1 + _WIDEST_DOT, column.max() + 1 + _WIDEST_DOT), -1)
    np.maximum.at(nearest, (row, column), np.arange(len(order)))
    radius = _dot_radius(nearest >= 0)
    offsets = np.arange(-radius, radius + 1) ** 2
    nearest = ndimage.maximum_filter(nearest, footprint=np.add.outer(offsets, offsets) <= radius**2 + 0.5)
    shown = np.where(nearest >= 0, order[nearest], -1)
    return View(shown, _shading(np.where(nearest >= 0, view[shown, 2], 0), radius + 1))


def camera(elevation: float, azimuth: float) -> np.ndarray:
    """Rows: to the right in the picture, down in it, and toward the viewer."""
    up, around = np.radians([elevation, azimuth])
    toward = np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    right = np.array([-np.sin(around), np.cos(around), 0])
    return np.array([right, np.cross(right, toward), toward])


def _dot_radius(hit: np.ndarray) -> int:
    """Dots just large enough to close the gaps between points where they are of typical density."""
    window = 4 * _WIDEST_DOT
    density = np.quantile(ndimage.uniform_filter(hit.astype(np.float32), window)[hit], 0.2)
    return int(np.clip(np.round(np.sqrt(3 / density)), 1, _WIDEST_DOT))


def _shading(depth: np.ndarray, reach: int) -> np.ndarray:
    """Darken a pixel by how far its neighbours stand in front of it, which shows shape without normals."""
    steps = [np.roll(depth, shift, axis) - depth for shift in (-reach, reach) for axis in (0, 1)]
    return 0.45 + 0.55 * np.exp(-_RELIEF * np.maximum(steps, 0).mean(axis=0))
