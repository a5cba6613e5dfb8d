"""A segmented scan: upright, with a pale ground, and with neighbours in different colours however many."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse

from ..files.colors import cluster_colors
from ..scans.upward import upright_axes
from .canvas import MOST_RENDERED, Picture, checked, inside_box, sample
from .shaded import View, shaded_view

_GROUND, _NOISE = (222, 219, 212), (60, 60, 60)
_COLOURS = 16  # of the files' palette; later ones are too like these
_NEAR = (1, 5, 15)  # pixels apart at which two segments should differ
_MARGIN = 0.08
_GRID = 24  # cells across the plan in which a ceiling is sought
_ROOFED = 0.7  # of the ground's cells lie under a ceiling, at one height, in a room
_WIDTH = 14  # inches


def segments(model: Any, points: Any, *, labels: Any = None, title: str = "", **view: float) -> Figure:
    """A fitted ``SpectralSegmentation`` and its ``points``, from the side and from above.

    A room is drawn without its ceiling. ``view`` is the first panel's ``elevation`` and ``azimuth``, in
    degrees about the scan's own upward direction. ``labels`` are for a sample of the points.
    """
    points, labels = sample(*checked(points, model.labels_ if labels is None else labels), MOST_RENDERED)
    report, is_ground = model.report_, model.segments_["ground"]
    axes, centre = upright_axes(np.array(report.up)), np.median(points, axis=0)
    points, is_ground = (points - centre) @ axes.T, is_ground & (is_ground.sum() == 1)
    shown = inside_box(points, _MARGIN)
    on_ground = np.r_[model.segments_["ground"], False][labels[shown]]
    ceiling = np.inf if model.scene == "trees" else _ceiling(points[shown], on_ground)
    shown &= points[:, 2] < ceiling
    points, labels = points[shown], labels[shown]

    side = {"elevation": 35.0 if ceiling == np.inf else 55.0, "azimuth": _across(points)}
    if isinstance(report.viewpoint, tuple) and not _among(eye := axes @ (report.viewpoint - centre), points):
        side["azimuth"] = float(np.degrees(np.arctan2(eye[1], eye[0])))  # a camera saw only this side
    views = [shaded_view(points, **(side | view)), shaded_view(points, 90, -90)]
    colors = _colors(views, labels, is_ground)[labels]
    images = [each.outlined(labels).image(colors) for each in views]

    shapes = np.array([image.shape[0] / image.shape[1] for image in images])
    if shapes.sum() < 1.1:  # two wide views go one over the other
        figure = Picture.of(_WIDTH * 0.8, _WIDTH * 0.8 * shapes.sum() + 1)
        panels = figure.subplots(2, 1, height_ratios=list(shapes))
    else:
        figure = Picture.of(_WIDTH, min(_WIDTH / (1 / shapes).sum(), 10) + 1)
        panels = figure.subplots(1, 2, width_ratios=list(1 / shapes))
    names = "from the side", "from above" + ", without the ceiling" * (ceiling < np.inf)
    for ax, image, name in zip(panels, images, names, strict=True):
        ax.imshow(image)
        ax.set_title(name, fontsize="medium", color="0.4")
        ax.set_axis_off()
    count = f"{len(is_ground):,} segment{'s' * (len(is_ground) > 1)}"
    return figure.titled(f"{title}: {count}" if title else count)


def _among(place: np.ndarray, points: np.ndarray) -> bool:
    low, high = np.quantile(points[:, :2], [0.05, 0.95], axis=0)
    return bool(((place[:2] > low) & (place[:2] < high)).all())


def _across(points: np.ndarray) -> float:
    """An azimuth that looks nearly across the scan's length, which then fills the picture."""
    (xx, xy), (_, yy) = np.cov(points[:, :2].T, bias=True)
    return float(np.degrees(np.arctan2(2 * xy, xx - yy)) / 2 - 70)


def _ceiling(points: np.ndarray, ground: np.ndarray) -> float:
    """A height just under the ceiling, or infinity if most of the ground has none."""
    if not ground.any():
        return np.inf
    plan = points[:, :2] - points[:, :2].min(axis=0)
    cells = (plan * ((_GRID - 1) / (plan.max() or 1))).astype(int) @ [_GRID, 1]
    floor, tops = np.median(points[ground, 2]), np.full(_GRID**2, -np.inf)
    np.maximum.at(tops, cells, points[:, 2])
    heights = tops[cells[ground]] - floor
    usual = np.median(heights)
    roofed = np.mean(abs(heights - usual) < 0.15 * usual) > _ROOFED and usual > 5 * points[ground, 2].std()
    return float(floor + 0.85 * usual) if roofed else np.inf


def _colors(views: list[View], labels: np.ndarray, is_ground: np.ndarray) -> np.ndarray:
    """Each segment in turn keeps its colour in files if it can, and else takes the least used around it.

    The last colour is for the label −1.
    """
    count, pairs = len(is_ground), []
    for view in views:
        shown = np.where(view.rows >= 0, labels[view.rows], -1)
        for axis in (0, 1):
            for step in _NEAR:
                beside = np.roll(shown, step, axis)
                border = (shown != beside) & (shown >= 0) & (beside >= 0)
                pairs.append(np.array([shown[border], beside[border]]))
    first, second = np.concatenate(pairs, axis=1)
    borders = sparse.csr_array((np.ones(len(first)), (first, second)), (count, count))
    borders, chosen = borders + borders.T, np.full(count, _COLOURS)
    for segment in np.flatnonzero(~is_ground):
        around = slice(*borders.indptr[segment : segment + 2])
        clashes = np.bincount(chosen[borders.indices[around]], borders.data[around], _COLOURS + 1)[:_COLOURS]
        chosen[segment] = (segment + np.roll(clashes, -segment).argmin()) % _COLOURS
    return np.vstack([np.vstack([cluster_colors(np.arange(_COLOURS)), _GROUND])[chosen], _NOISE])
