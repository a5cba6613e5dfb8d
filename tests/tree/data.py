"""Inputs whose clusters are known."""

import numpy as np
from scipy import sparse


def blobs(sizes, centres, spread=1.0, seed=0):
    centres = np.asarray(centres, float)
    truth = np.repeat(np.arange(len(centres)), sizes)
    noise = np.random.default_rng(seed).standard_normal((len(truth), centres.shape[1]))
    return centres[truth] + np.broadcast_to(spread, len(centres))[truth, None] * noise, truth


def grid(columns, rows, step=1.0):
    return step * np.indices((columns, rows), float).reshape(2, -1).T


def topics(sizes, dimensions, noise, seed=0):
    return blobs(
        sizes, np.random.default_rng(seed + 1).standard_normal((len(sizes), dimensions)), noise, seed
    )


def from_edges(ours, theirs, size, weights=None):
    weights = np.ones(len(ours)) if weights is None else weights
    matrix = sparse.csr_array((weights, (ours, theirs)), (size, size))
    return matrix.maximum(matrix.T)


def network(sizes, degree, mixing, seed=0):
    """Communities whose degrees follow a power law. The share `mixing` of the edges goes anywhere."""
    random, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    ends = np.r_[0, np.cumsum(np.minimum(random.pareto(1.6, len(truth)) + 1, 40))]
    edges, borders = len(truth) * degree // 2, ends[np.r_[0, np.cumsum(sizes)]]
    ours = np.searchsorted(ends, random.uniform(0, ends[-1], edges)) - 1
    anywhere = random.random(edges) < mixing
    low, high = (
        np.where(anywhere, 0, borders[truth[ours]]),
        np.where(anywhere, ends[-1], borders[truth[ours] + 1]),
    )
    return from_edges(ours, np.searchsorted(ends, random.uniform(low, high)) - 1, len(truth)).sign(), truth


def worst_f1(truth, labels):
    """Of the true groups' best matches, so that a small group counts as much as a large one."""
    table = sparse.coo_array((np.ones(len(truth)), (truth, labels))).toarray()
    return (2 * table / (table.sum(axis=1)[:, None] + table.sum(axis=0))).max(axis=1).min()
