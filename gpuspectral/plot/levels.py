"""Pictures of the level that a model has: its tree, the evidence for its count, and its clusters' sizes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from scipy.cluster.hierarchy import leaves_list

from ..estimators.arrays import to_host
from ..files.colors import cluster_colors
from .canvas import axes_or_new

_LEAVES_EACH = 3  # for each cluster, to show what the next cuts would be
_FEWEST_LEAVES, _MOST_LEAVES = 30, 300
_MOST_BARS = 100


def tree(model: Any, ax: Axes | None = None, *, n_leaves: int | None = None, names: Any = None) -> Axes:
    """The top of a fitted model's cluster tree, with a dashed line at its level.

    Below the line each branch has its cluster's colour. A tall stem is a cluster that is weakly linked to the
    rest. By default there are three leaves for each cluster, and at most 300; if the level lies deeper than
    the leaves, the title says so.

    ``names`` is a list with a name for each cluster, or a dict with those of some labels. The leaves are then
    by default the clusters themselves.
    """
    found, ax = model.tree_, axes_or_new(ax)
    count = found.n_clusters
    if names is not None:
        names, n_leaves = _names(names, count), n_leaves or count
        if n_leaves < count:
            raise ValueError(f"names need a leaf for each of the {count} clusters, got n_leaves={n_leaves}")
    usual = int(np.clip(_LEAVES_EACH * count, _FEWEST_LEAVES, _MOST_LEAVES))
    leaves = min(n_leaves or usual, len(found.rank))
    ax.set(title=f"Tree, cut into {count:,}" + f" (the top {leaves:,} shown)" * (count > leaves > 1))
    ax.set(xticks=[], ylabel="−log₁₀ of the weight cut")
    if leaves < 2:
        return ax
    linkage = found.to_linkage(leaves)
    floor = linkage[0, 2] - 0.05 * (np.ptp(linkage[:, 2]) or 1)
    places, heights = np.zeros(2 * leaves - 1), np.r_[np.full(leaves, floor), linkage[:, 2]]
    places[leaves_list(linkage)] = np.arange(leaves)
    pairs, colors = linkage[:, :2].astype(int), np.full((2 * leaves - 1, 3), 0.45)
    if count <= leaves:
        labels = np.zeros(leaves + 1, int)  # the last is for noise
        labels[found.labels(leaves)] = found.labels(count)
        colors[:leaves] = cluster_colors(labels[:-1]) / 255
        if names is not None:
            middles = np.bincount(labels[:-1], places[:leaves]) / np.bincount(labels[:-1])
            ax.set_xticks(middles, names, rotation=90, parse_math=False)
    lines, line_colors = [], []
    for merged, pair in enumerate(pairs, leaves):
        places[merged] = places[pair].mean()
        if merged < 2 * leaves - count:
            colors[merged] = colors[pair[0]]
        for child in pair:
            lines.append(np.c_[places[[child, child, merged]], heights[[child, merged, merged]]])
            line_colors.append(colors[child])
    ax.add_collection(LineCollection(lines, colors=line_colors, linewidths=1.5 if leaves <= 100 else 0.7))
    if count < leaves:
        above = heights[2 * leaves - count] if count > 1 else 2 * heights[-1] - floor
        ax.axhline((heights[2 * leaves - count - 1] + above) / 2, color="0.2", linestyle="--", linewidth=1)
    ax.autoscale_view()
    return ax


def evidence(model: Any, ax: Axes | None = None) -> Axes:
    """After ``n_clusters="auto"``, the evidence for each count, with a line at each of the ``levels_``."""
    if model.eigengaps_ is None:
        raise ValueError("only a fit with n_clusters='auto' has evidence for its count")
    ax, values, chosen = axes_or_new(ax), to_host(model.eigengaps_), model.n_clusters_
    counts = np.arange(1, len(values) + 1)
    if len(values) <= _MOST_BARS:
        ax.bar(counts, values, color="0.7")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        ax.semilogx(counts, values, color="0.5", linewidth=1)
    for level in model.levels_:
        color, style = ("C1", "-") if level == chosen else ("C0", "--")
        ax.axvline(level, color=color, linestyle=style, linewidth=1.5, label=f"k = {level:,}")
    ax.set(title="Evidence for each count", xlabel="clusters")
    ax.legend(loc="best")
    return ax


def sizes(model: Any, ax: Axes | None = None) -> Axes:
    """The points in each of a fitted model's clusters, from the largest."""
    ax, counts = axes_or_new(ax), np.sort(np.bincount(to_host(model.labels_) + 1)[1:])[::-1]
    ax.stairs(counts, fill=True, color="0.7")
    ax.set(title="Sizes", xlabel="clusters, from the largest", ylabel="points", yscale="log")
    return ax


def _names(names: Any, count: int) -> list[str]:
    """A cluster that a dict leaves out is named by its label."""
    if isinstance(names, Mapping):
        return [str(names.get(label, label)) for label in range(count)]
    if len(names) != count:
        raise ValueError(f"names must have one name for each of the {count} clusters, got {len(names)}")
    return [str(name) for name in names]
