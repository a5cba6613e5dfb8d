"""Segmentation, beside the usual pipeline: a ground filter, and then clustering by density."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.ndimage import grey_opening
from sklearn.cluster import DBSCAN

from gpuspectral import datasets

from .. import scores, tools
from ..case import Call, Case, Tool

# In metres, and chosen for the yard, which is in the peers' favour.
CELL, WIDEST_OBJECT, CLEARANCE, RADII = 0.25, 4.5, 0.12, (0.2, 0.3, 0.15)


def above_ground(points: np.ndarray) -> np.ndarray:
    """The ground is each cell's lowest point, with the objects removed by a morphological opening."""
    cells = ((points[:, :2] - points[:, :2].min(axis=0)) / CELL).astype(int)
    lowest = np.full(cells.max(axis=0) + 1, points[:, 2].max())
    np.minimum.at(lowest, tuple(cells.T), points[:, 2])
    ground = grey_opening(lowest, round(WIDEST_OBJECT / CELL), mode="nearest")
    return points[:, 2] > ground[tuple(cells.T)] + CLEARANCE


def _after_ground_filter(cluster: Callable[..., np.ndarray]) -> Callable[..., Call]:
    def call(points: np.ndarray, **settings: float) -> np.ndarray:
        above, labels = above_ground(points), np.zeros(len(points), int)
        found = cluster(points[above], **settings)
        labels[above] = np.where(found < 0, -1, found + 1)
        return labels

    return lambda points, device, **settings: partial(call, points, **settings)


def segment(n: int) -> Case:
    dbscan = _after_ground_filter(lambda points, eps: DBSCAN(eps, n_jobs=-1).fit_predict(points))
    peers = [Tool(dbscan, "ground+dbscan", "sklearn", "cpu", [{"eps": radius} for radius in RADII])]
    if n <= tools.HDBSCAN_POINTS:
        peers.append(Tool(_after_ground_filter(tools.hdbscan), "ground+hdbscan", "sklearn", "cpu"))
    ours = tools.ours(estimator="SpectralSegmentation")
    return Case("Segmentation", partial(datasets.yard, n), [ours, *peers], scores.instances)


FAMILIES = {"segment": segment}
