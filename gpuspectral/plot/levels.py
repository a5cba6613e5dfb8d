"""Pictures of the level that a model has: its tree, the evidence for its count, and its clusters' sizes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from scipy.cluster.hierarchy import leaves_list

from ..files.colors import cluster_colors
from .canvas import axes_or_new, to_host

_LEAVES_EACH = 3  # for each cluster, to show what the next cuts would be
_FEWEST_LEAVES, _MOST_LEAVES = 30, 300
_MOST_BARS = 100


def tree(model: Any, ax: Axes | None = None, *, n_leaves: int | None = None) -> Axes:
    """The top of a fitted model's cluster tree, with a dashed line at its level.

    Below the line each branch has its cluster's colour. A tall stem is a cluster that is loosely tied to the
    rest. By default there are three leaves for each cluster, and at most 300; if the level lies deeper than
    the leaves, the title says so.
    """
    found, ax = model.tree_, axes_or_new(ax)
    count = found.n_clusters
    leaves = min(
        n_leaves or int(np.clip(_LEAVES_EACH * count, _FEWEST_LEAVES, _MOST_LEAVES)), len(found.rank)
    )
    ax.set(title=f"Tree, cut into {count:,}" + f" (the top {leaves:,} shown)" * (count >= leaves > 1))
    ax.set(xticks=[], ylabel="−log₁₀ of the weight cut")
    if leaves < 2:
        return ax
    linkage = found.to_linkage(leaves)
    floor = linkage[0, 2] - 0.05 * (np.ptp(linkage[:, 2]) or 1)
    places, heights = np.zeros(2 * leaves - 1), np.r_[np.full(leaves, floor), linkage[:, 2]]
    places[leaves_list(linkage)] = np.arange(leaves)
    pairs, colors = linkage[:, :2].astype(int), np.full((2 * leaves - 1, 3), 0.45)
    if count < leaves:
        colors[:leaves] = cluster_colors(_commonest(found.labels(leaves), to_host(model.labels_))) / 255
    lines, line_colors = [], []
    for merged, pair in enumerate(pairs, leaves):
        places[merged] = places[pair].mean()
        if merged < 2 * leaves - count:
            colors[merged] = colors[pair[0]]
        for child in pair:
            lines.append(
                [
                    (places[child], heights[child]),
                    (places[child], heights[merged]),
                    (places[merged], heights[merged]),
                ]
            )
            line_colors.append(colors[child])
    ax.add_collection(LineCollection(lines, colors=line_colors, linewidths=1.5 if leaves <= 100 else 0.7))
    if count < leaves:
        above = heights[2 * leaves - count] if count > 1 else 2 * heights[-1] - floor
        ax.axhline((heights[2 * leaves - count - 1] + above) / 2, color="0.2", linestyle="--", linewidth=1)
    ax.autoscale_view()
    return ax


def evidence(model: Any, ax: Axes | None = None) -> Axes:
    """After ``n_clusters="auto"``, the evidence for each count, and the one that was chosen."""
    if model.eigengaps_ is None:
        raise ValueError("only a fit with n_clusters='auto' has evidence for its count")
    ax, values, chosen = axes_or_new(ax), to_host(model.eigengaps_), model.n_clusters_
    counts = np.arange(1, len(values) + 1)
    if len(values) <= _MOST_BARS:
        ax.bar(counts, values, color="0.7")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        ax.semilogx(counts, values, color="0.5", linewidth=1)
    ax.axvline(chosen, color="C1", linewidth=1.5, label=f"k = {chosen:,}")
    ax.set(title="Evidence for each count", xlabel="clusters")
    ax.legend(loc="best")
    return ax


def sizes(model: Any, ax: Axes | None = None) -> Axes:
    """The points in each of a fitted model's clusters, from the largest."""
    ax, counts = axes_or_new(ax), np.sort(np.bincount(to_host(model.labels_)))[::-1]
    ax.stairs(counts, fill=True, color="0.7")
    ax.set(title="Sizes", xlabel="clusters, from the largest", ylabel="points", yscale="log")
    return ax


def _commonest(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The label that most of each group's rows have."""
    kinds = int(labels.max()) + 1
    pairs, counts = np.unique(groups.astype(np.int64) * kinds + labels, return_counts=True)
    commonest, order = np.zeros(int(groups.max()) + 1, int), np.argsort(counts)
    commonest[pairs[order] // kinds] = pairs[order] % kinds  # the last assignment stays
    return commonest
