"""Pictures of a result: the clusters, their tree, the spectrum, the embedding and the affinity matrix.

``overview``, ``comparison`` and ``segments`` return a whole figure and leave pyplot alone. The others draw on
``ax``, or on a new pyplot figure, and return the axes.
Arrays may be on the GPU: only the labels and a sample of the rows come to the host.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ..estimators.arrays import recognise, to_host
from ..estimators.cuts import affinity_image
from ..extras import needs_extra
from ..files.colors import cluster_colors
from .shaded import camera, shaded_view

with needs_extra("plot", "drawing"):
    from matplotlib.axes import Axes
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from .canvas import MOST_RENDERED, Picture, axes_or_new, checked, indexable, inside_box, sample
    from .levels import evidence, sizes, tree
    from .scans import segments

__all__ = ["affinity", "clusters", "comparison", "embedding", "evidence", "overview", "segments"]
__all__ += ["sizes", "spectrum", "tree"]

_MOST_DOTS = 50_000  # in a scatter plot; Matplotlib draws about 100,000 a second
_DISTINCT = 20  # colours that the eye tells apart
_FEW = 20  # clusters, whose eigenvectors cost little and can be told apart in one picture
_MOST_POLES = 100  # clusters around a circle
_PCA_ROWS = 5_000
_FAINTEST = 1e-4  # of the strongest affinity: more decades would leave no contrast among the strong ones


def clusters(
    points: Any, labels: Any, ax: Axes | None = None, *, elevation: float = 35, azimuth: float = -60
) -> Axes:
    """Points in the colour of their cluster, and grey where the label is -1.

    Three columns are drawn as a shaded view from ``elevation`` and ``azimuth`` (degrees, z up).
    More columns are reduced to their two principal components.
    """
    points, labels = checked(points, labels)
    solid = points.shape[1] == 3
    points, labels = sample(points, labels, MOST_RENDERED if solid else _MOST_DOTS)
    ax = axes_or_new(ax)
    if solid:
        # A few points far from the rest would shrink everything else to a dot. A whole cluster is kept.
        near = inside_box(points @ camera(elevation, azimuth)[:2].T, 0.5)
        near |= (labels >= 0) & ~np.isin(labels, labels[near])
        view, labels = shaded_view(points[near], elevation, azimuth), labels[near]
        view = view.outlined(labels) if labels.max() >= _DISTINCT else view
        ax.imshow(view.image(cluster_colors(labels)))
        ax.set_axis_off()
    elif points.shape[1] == 1:
        _scatter(ax, np.c_[points, labels], labels).set(xlabel="value", ylabel="cluster")
    elif points.shape[1] == 2:
        _scatter(ax, points, labels).set_aspect("equal", "datalim")
    else:
        _scatter(ax, _principal_plane(points), labels).set(xlabel="component 1", ylabel="component 2")
    return ax


def spectrum(model: Any, ax: Axes | None = None) -> Axes:
    """The square roots of a fitted model's eigenvalues, and the gap after its k if it has more than k.

    Reading the eigenvalues of very many clusters takes long; ``tree`` and ``evidence`` need none.
    """
    ax = axes_or_new(ax)
    roots = np.sqrt(np.maximum(to_host(model.eigenvalues_), 0))
    ranks, k = np.arange(1, len(roots) + 1), getattr(model, "n_clusters_", len(roots))
    ax.plot(ranks[:k], roots[:k], "o", markersize=4, clip_on=False)
    if k < len(roots):
        ax.plot(ranks[k:], roots[k:], "o", markersize=4, color="grey")
        ax.axhspan(roots[k - 1], roots[k], color="C1", alpha=0.25, linewidth=0, label=f"gap at k = {k}")
        ax.legend(loc="best")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(title="Spectrum", xlabel="rank", ylabel="√ eigenvalue")
    return ax


def embedding(model: Any, ax: Axes | None = None) -> Axes:
    """A fitted model's embedding, laid out on a plane that keeps its clusters apart.

    Tight spots are clean cuts, and a trail between two spots is a contact between two clusters.
    A ``SpectralEmbedding`` has no clusters, and is drawn by its first two coordinates.
    """
    rows, clustered = indexable(model.embedding_), hasattr(model, "labels_")
    labels = to_host(model.labels_) if clustered else np.zeros(len(rows), int)
    rows, labels = sample(rows, labels, _MOST_DOTS)
    rows, labels = rows[labels >= 0], labels[labels >= 0]  # noise has no part in the eigenvectors
    plane = _spread_plane(rows, labels) if clustered else _two_columns(rows)
    ax = _scatter(axes_or_new(ax), plane, labels, least_size=10)
    ax.set(title="Embedding", xticks=[], yticks=[])
    return ax


def affinity(matrix: Any, labels: Any = None, ax: Axes | None = None, *, device: str = "auto") -> Axes:
    """An affinity matrix sorted by ``labels``, or without them in spectral order. Clusters show as blocks.

    A large matrix is averaged down where it is. The shades are logarithmic, so that weak edges show too.
    """
    image, nodes = affinity_image(matrix, labels, device=device), recognise(matrix).shape[0]
    ax, weights = axes_or_new(ax), image[image > 0] if image.any() else np.ones(1)
    shades = LogNorm(max(weights.min(), _FAINTEST * weights.max()) / 2, weights.max())
    ax.imshow(image, "Blues", shades, interpolation="nearest", extent=(0, nodes, nodes, 0))
    ax.set(title="Affinities in spectral order" if labels is None else "Affinities by cluster")
    return ax


def overview(model: Any, points: Any = None, *, title: str = "", **view: float) -> Figure:
    """The clusters (given the fitted ``points``) and two views of how they were cut, in one figure.

    Those are the spectrum and the embedding; with many clusters, their sizes and the tree. After
    ``n_clusters="auto"`` the first gives way to the evidence for each count.
    ``view`` is the ``elevation`` and ``azimuth`` of ``clusters``.
    """
    figure, few = Picture.of(), model.n_clusters_ <= _FEW
    if points is None:
        panels = figure.subplot_mosaic("ES")
    else:
        panels = figure.subplot_mosaic("CS;CE", width_ratios=[5, 2])
        clusters(points, model.labels_, panels["C"], **view)
    (evidence if model.eigengaps_ is not None else spectrum if few else sizes)(model, panels["S"])
    (embedding if few else tree)(model, panels["E"])
    return figure.titled(title)


def comparison(points: Any, labellings: Mapping[str, Any]) -> Figure:
    """The same points under several labellings, side by side, each below its name."""
    figure = Picture.of(5.5 * len(labellings), 4)
    for ax, name in zip(figure.subplots(1, len(labellings), squeeze=False)[0], labellings, strict=True):
        clusters(points, labellings[name], ax).set_title(name, parse_math=False)
    return figure


def _principal_plane(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=0)
    few = centred[:: len(rows) // _PCA_ROWS + 1]
    return centred @ _two_columns(randomized_svd(few, 2, random_state=0)[2].T)


def _spread_plane(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The clusters stand around a circle, and each pulls a row by the squared cosine between the two.

    Clean clusters are the corners of a simplex, and its principal plane piles most of them on one spot.
    """
    present, index = np.unique(labels, return_inverse=True)
    if min(len(present), rows.shape[1]) < 3 or len(present) > _MOST_POLES:
        return _principal_plane(rows)
    centres = np.zeros((len(present), rows.shape[1]))
    np.add.at(centres, index, rows)
    centres = normalize(centres)
    turns = np.argsort(np.argsort(np.arctan2(*_principal_plane(centres).T))) * 2 * np.pi / len(present)
    pulls = normalize(np.maximum(normalize(rows) @ centres.T, 0)) ** 2
    return pulls @ np.c_[np.cos(turns), np.sin(turns)]


def _two_columns(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows[:, :2], [(0, 0), (0, max(2 - rows.shape[1], 0))])


def _scatter(ax: Axes, xy: np.ndarray, labels: np.ndarray, least_size: float = 1.5) -> Axes:
    size = np.clip(20_000 / len(xy), least_size, 25)
    ax.scatter(xy[:, 0], xy[:, 1], c=cluster_colors(labels) / 255, s=size, linewidths=0, rasterized=True)
    return ax
