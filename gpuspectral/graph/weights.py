"""From distances to affinities.

The self-tuning weights give each point a bandwidth of its own (Zelnik-Manor and Perona, 2004). That alone
makes a trail of noise as hard to cut as the clusters that it joins, so edges also fade where data is sparse.
And a group smaller than a neighbourhood would take its bandwidth from the gap around it, which hides any
smaller gap. So its neighbourhood ends where the distances jump, and an edge past both ends' is faint.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..backends.interface import Array, Backend, Graph, Neighbours
from ..backends.interface.weights import WIDTH_LIMIT, Falloff, Scales
from .defaults import SHAPE_COLUMNS, SHAPES, SURFACE, Recipe

FLOOR = 1e-5  # a neighbour always counts for something, so that no eigenvalue is too small to resolve
NEGLIGIBLE = 1e-9  # the fully connected graph drops weights below this
# A neighbourhood that is 1 + 1/d times as wide as usual ends where its distances jump by 1 + 2/d, in d
# dimensions. Past this many, real data varies more than random points do, so the factors fall no further.
HIGH_DIMENSION = 16
GAMMA_RANK = 7  # one bandwidth for all points is the median distance to this neighbour
RADIUS_SHARE = 0.75  # of the points have all their neighbours within the default radius
FEWEST_TO_MEASURE = 8  # neighbours; fewer say nothing of the dimension
SAMPLE = 1024  # points; enough to place a quantile within a few per cent


@dataclass(frozen=True)
class Kernel:
    """The graph's parameters once the defaults are settled. Lengths are in the engine's unit."""

    affinity: str
    weights: str
    n_neighbors: int
    recipe: Recipe
    dimension: float  # of the data, as measured; at most its columns
    typical: float = 1.0  # the usual width, if the weights are self-tuning
    width: float | None = None  # 1 / gamma, if they are Gaussian
    squared_radius: float | None = None
    scale: float = 1.0  # the engine's lengths over the caller's
    keeps_near: bool = False  # whether the network keeps its `near` distances


def sample(backend: Backend, neighbours: Neighbours) -> np.ndarray:
    """Some points' squared distances, on the host; the kernel is chosen from these alone.

    One comes from each of SAMPLE equal stretches: a fixed stride could fall in step with the data.
    """
    squared, size = neighbours.squared, len(neighbours.squared)
    if size > SAMPLE:
        places = (np.arange(SAMPLE) + np.random.default_rng(0).random(SAMPLE)) * (size / SAMPLE)
        squared = backend.take_rows(squared, backend.from_host(places.astype(np.int32)))
    return backend.to_host(squared).astype(float)


def usual_width(squared: np.ndarray) -> float:
    """The median of the points' mean distances to their neighbours."""
    return float(np.median(np.sqrt(squared).mean(axis=1).clip(1 / WIDTH_LIMIT, WIDTH_LIMIT)))


def measured_dimension(squared: np.ndarray, columns: int | None) -> float:
    """The power of the radius that the count of neighbours grows as (Karger and Ruhl, 2002)."""
    k, most = squared.shape[1], columns or math.inf

    def up_to(rank: int) -> float:
        """Over the doubling of the count that ends at this rank."""
        near, far = squared[:, rank // 2 - 1], squared[:, rank - 1]
        growth = np.median(np.log(far[near > 0] / near[near > 0])) / 2 if near.any() else 0
        return max(1.0, min(math.log(rank / (rank // 2)) / growth if growth > 0 else math.inf, most))

    if k < FEWEST_TO_MEASURE:
        return most
    # A small cluster's edge would pass for a surface, so among many columns two doublings must both show one.
    if most > SHAPE_COLUMNS and (both := max(up_to(k // 2), up_to(k))) > SURFACE:
        return both
    return up_to(min(k, SHAPES.neighbours))  # as if the shape had come in few columns


def typical_width(squared: np.ndarray) -> float:
    """One squared bandwidth for all points: 1 / gamma."""
    return _without_copies(squared[:, :GAMMA_RANK][:, -1], 0.5)


def typical_radius(squared: np.ndarray) -> float:
    """The default radius, squared."""
    return _without_copies(squared[:, -1], RADIUS_SHARE)


def nearest(backend: Backend, kernel: Kernel, neighbours: Neighbours) -> Neighbours:
    """Only as many as the kernel uses."""
    if neighbours.indices.shape[1] <= kernel.n_neighbors:
        return neighbours
    return Neighbours(*(backend.xp.ascontiguousarray(part[:, : kernel.n_neighbors]) for part in neighbours))


def local_scales(backend: Backend, kernel: Kernel, neighbours: Neighbours) -> Scales | None:
    if kernel.weights != "self_tuning":
        return None
    used, recipe = nearest(backend, kernel, neighbours), kernel.recipe
    usual_reach = kernel.typical * (1 + 1 / kernel.dimension)  # as a ball's radius is to its mean distance
    step = 1 / min(max(kernel.dimension, 2), HIGH_DIMENSION)
    wide, jump = (usual_reach * (1 + step)) ** 2, (1 + 2 * step) ** 2
    return backend.local_scales(used, kernel.typical, recipe.fading, recipe.faintest, wide, jump)


def take_scales(backend: Backend, scales: Scales | None, nodes: Array) -> Scales | None:
    return None if scales is None else Scales(*(backend.take_rows(part, nodes) for part in scales))


def neighbour_weights(
    backend: Backend,
    kernel: Kernel,
    neighbours: Neighbours,
    own: Scales | None,
    theirs: Scales | None,
    out: Array | None = None,
) -> Array:
    """A positive float32 weight for each neighbour, given the scales of the queries and of the points."""
    if own is None or theirs is None:
        return _fixed_weights(backend, kernel, neighbours.squared) + np.float32(NEGLIGIBLE)
    ends = kernel.squared_radius is None  # within a radius every pair counts, whatever the neighbourhoods
    return backend.tuned_weights(neighbours, own, theirs, Falloff(kernel.recipe.sharpness, ends, FLOOR), out)


def pair_weights(
    backend: Backend, kernel: Kernel, pairs: Graph, own: Scales | None, theirs: Scales | None
) -> Array:
    """The weights of a graph of squared distances, given the scales of its rows and of its columns."""
    if own is None:
        return _fixed_weights(backend, kernel, pairs.weights)
    each = Neighbours(pairs.indices[:, None], pairs.weights[:, None])
    own = take_scales(backend, own, backend.entry_rows(pairs))
    return neighbour_weights(backend, kernel, each, own, theirs).ravel()


def _fixed_weights(backend: Backend, kernel: Kernel, squared: Array) -> Array:
    if kernel.weights == "connectivity":
        return backend.xp.ones(squared.shape, np.float32)
    with np.errstate(over="ignore"):
        return backend.xp.exp(squared / -(kernel.width or 1.0)).astype(np.float32, copy=False)


def _without_copies(squared: np.ndarray, share: float) -> float:
    """A quantile, leaving out the distances to copies."""
    return float(np.quantile(squared[squared > 0], share, method="lower")) if squared.any() else 1.0
