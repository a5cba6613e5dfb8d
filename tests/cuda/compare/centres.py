"""Comparisons of the steps of k-means."""

import numpy as np

from .pair import OnHost, Pair, close, require


def compare_sampling(pair: Pair, n: int, size: int) -> None:
    """Small whole numbers, so that both find the same sums."""
    random = np.random.default_rng(0)
    weights, importance = random.integers(4, size=(2, n)).astype(np.float32)
    weights[0] = importance[-1] = 5
    pair.close("sample_rows", weights, importance, OnHost(np.r_[0, random.random(size), 1 - 2**-53]), scale=0)


def compare_seeding(pair: Pair, points: np.ndarray, k: int, restarts: int, trials: int = 3) -> None:
    """The points are rounded to a coarse grid. Every sum is then exact, so both make the same choices."""
    random = np.random.default_rng(0)
    grid = np.round(points * (4 / max(np.abs(points).max(), 1e-9))).astype(np.float32)
    weights = random.integers(1, 4, len(points)).astype(np.float32)
    draws = random.integers(1, 256, (restarts, k, trials)) / 256
    pair.exact("seed_centres", grid, weights, OnHost(draws))


def compare_assignment(
    pair: Pair, points: np.ndarray, weights: np.ndarray | None, centres: np.ndarray
) -> None:
    """Near-ties may go either way; the means and totals must then be those of the labels that were given."""
    found, expected = pair.both("assign", points, weights, centres)
    norms = np.square(points).sum(axis=1)
    close("assign, distances", found.squared, expected.squared, scale=norms)
    require((found.labels >= 0) & (found.labels < centres.shape[1]), "assign: a label is out of range")
    for restart, labels in enumerate(found.labels):
        own = centres[restart]
        close("assign, labels", np.square(points - own[labels]).sum(axis=1), found.squared[restart], norms)
        first_copy = (own[:, None] == own).all(axis=2).argmax(axis=1)
        require(first_copy[labels] == labels, "assign: a tie did not go to the first centre")
        shares = (labels == np.arange(len(own))[:, None]) * (
            1.0 if weights is None else weights.astype(float)
        )
        totals = np.c_[shares.sum(axis=1), shares @ found.squared[restart]]
        means = np.divide(shares @ points, totals[:, :1], out=own.astype(float), where=totals[:, :1] > 0)
        close("assign, means", found.means[restart], means.astype(np.float32))
        close("assign, totals", found.totals[restart].astype(np.float32), totals.astype(np.float32), 0)


def compare_lloyd(pair: Pair, points: np.ndarray, weights: np.ndarray | None, centres: np.ndarray) -> None:
    """A device that takes all the steps at once must stop where NumPy's loop does."""
    results = []
    for backend in (pair.backend, pair.reference):
        with backend.active():
            placed = [
                None if each is None else backend.from_host(each) for each in (points, weights, centres)
            ]
            used, step = backend.lloyd(*placed, 300)
            results.append((*map(backend.to_host, (used, step.means)), step.totals.astype(np.float32)))
    close("Lloyd's steps", results[0], results[1], roundings=1e4)  # a point on a border may change sides
