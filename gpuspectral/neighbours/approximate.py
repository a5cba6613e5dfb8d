"""Approximate neighbours for large sets of many dimensions.

k-means cuts the points into cells, and only promising pairs of cells are compared. An inverted file lets each
point choose its own cells. Pairing whole cells instead keeps every product dense, and one product serves
both. The exact neighbours of a sample show how many pairs are needed, before any is compared.
"""

import numpy as np

from ..backends.interface import Array, Backend, Neighbours
from ..points.cells import cell_centres, draw, nearest_cells
from .projection import AXES_FROM, projection

LEAST_RECALL = 0.95
AIMED_RECALL = (1 + LEAST_RECALL) / 2  # over three standard errors above it, on the smallest sample
SAMPLE_SIZES = (512, 2048)  # the least and most points whose exact neighbours are found
SAMPLE_SHARE = 1 / 256  # of the points are sampled, within those sizes
SAME = 1e-5  # squared distances this close are equal: two searches may sum in different orders

CELL_SIZE = 384  # smaller cells would prune more, but their tiles are too small to run at full speed
MOST_CELLS = 1024  # limited, because the host scores every pair of cells
VOTES = 8  # nearest centres of a training point that count towards pairing
LEAST_PARTNERS = 4  # cells paired with each, whatever the sample says, so that no cluster is severed

LARGEST_SHARE = 0.75  # of all pairs of points; beyond it the exact search costs about the same
WORTHWHILE_SECONDS = 0.1  # an exact search that is quicker is not worth an approximation
WORTHWHILE_POINTS = 20_000  # with fewer, the sample and the nearest cells are much of the whole


def worthwhile(backend: Backend, n: int, dimensions: int) -> bool:
    """Whether the approximate search should be the default."""
    return n >= WORTHWHILE_POINTS and backend.tile_seconds(n, dimensions) >= WORTHWHILE_SECONDS


def approximate_neighbours(backend: Backend, points: Array, k: int, seed: int) -> tuple[Neighbours, float]:
    """Each point's neighbours, and the share of a sample's true k nearest among them: at least 0.95.

    Where cells would save little or find too few, the search is exact and the recall is 1.
    """
    count = min(len(points) // max(CELL_SIZE, k), MOST_CELLS)
    if count > 2 * LEAST_PARTNERS:
        found = _search_cells(backend, points, k, count, np.random.default_rng(seed))
        if found is not None and found[1] >= LEAST_RECALL:
            return found
    return backend.tile_neighbours(points, k), 1.0


def _search_cells(
    backend: Backend, points: Array, k: int, count: int, rng: np.random.Generator
) -> tuple[Neighbours, float] | None:
    """The neighbours and their recall, or None if too many pairs would have to be compared."""
    n = len(points)
    sample = draw(backend, n, int(np.clip(n * SAMPLE_SHARE, *SAMPLE_SIZES)), rng)
    # Each finds itself first.
    truth = backend.tile_neighbours(points, k + 1, backend.take_rows(points, sample))
    true_indices = backend.to_host(truth.indices)
    drawn = draw(backend, n, AXES_FROM, rng)
    projected, wanted, kept = projection(backend, points, sample, true_indices, drawn)
    centres, training = cell_centres(backend, projected, count, rng)
    votes = backend.to_host(backend.tile_neighbours(centres, min(VOTES, len(centres)), training).indices)
    cells = nearest_cells(backend, centres, projected)
    sizes = np.diff(backend.to_host(cells.starts))
    needed = backend.to_host(backend.take_rows(cells.labels, truth.indices.ravel())).reshape(-1, k + 1)
    scores = _pair_scores(backend, votes, len(sizes))
    pairs = _choose_pairs(scores, needed, sizes, wanted, AIMED_RECALL / kept)
    if compared_share(sizes, pairs) > LARGEST_SHARE and projected is points:
        return None
    found = backend.cell_neighbours(projected, wanted, cells, pairs)
    if projected is not points:
        found = backend.nearest_candidates(points, found.indices, k, cells.members)
    # Recall is measured by distance, so that any of several equally near points counts.
    ours, last = backend.take_rows(found.squared, sample), backend.to_host(truth.squared)[:, -1:]
    return found, float((backend.to_host(ours) <= last * (1 + SAME)).mean())


def compared_share(sizes: np.ndarray, pairs: np.ndarray) -> float:
    """The share of all pairs of points that lie within one cell or in two paired cells."""
    return float(sizes @ sizes + 2 * sizes[pairs[:, 0]] @ sizes[pairs[:, 1]]) / float(sizes.sum()) ** 2


def _pair_scores(backend: Backend, votes: np.ndarray, count: int) -> np.ndarray:
    """For two cells, a symmetric estimate of the neighbours found for each pair of points compared.

    Two cells score high if their points have the same few nearest centres, which are the `votes`.
    """
    weights = np.broadcast_to(np.arange(1, votes.shape[1] + 1) ** -2.0, votes.shape)
    tally = np.bincount((votes[:, :1] * count + votes).ravel(), weights.ravel(), count**2)
    profile = tally.astype(np.float32).reshape(count, count)
    tiny = np.finfo(np.float32).tiny
    profile /= np.outer(profile.sum(axis=1) + tiny, np.sqrt(profile.sum(axis=0)) + 1)
    placed = backend.from_host(profile)
    scores = backend.to_host(placed @ placed.T)
    np.fill_diagonal(scores, np.inf)
    return scores


def _choose_pairs(
    scores: np.ndarray, needed: np.ndarray, sizes: np.ndarray, k: int, aim: float
) -> np.ndarray:
    """The pairs of cells, most promising first, until they hold the share `aim` of the sample's neighbours.

    A row of `needed` is the cell of a sampled point, and then the cells of its true neighbours.
    """
    chosen = scores >= np.quantile(scores[needed[:, :1], needed[:, 1:]], 1 - aim, method="lower")
    # Each cell also takes its best partners, until it has LEAST_PARTNERS and over 2 k points to choose from.
    remaining, cells = scores.copy(), np.arange(len(sizes))
    reached = np.zeros_like(sizes)
    partners = -1  # a cell's first choice is itself
    while len(cells) and partners + 1 < len(sizes):
        best = remaining[cells].argmax(axis=1)
        chosen[cells, best], remaining[cells, best] = True, -1
        reached[cells] += sizes[best]
        partners += 1
        cells = cells[(reached[cells] <= 2 * k) | (partners < LEAST_PARTNERS)]
    first, second = np.divmod(np.flatnonzero(np.triu(chosen | chosen.T, 1)), len(sizes))
    order = np.argsort(-scores[first, second], kind="stable")
    return np.column_stack([first[order], second[order]])
