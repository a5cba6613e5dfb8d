"""Choosing the number of clusters."""

import numpy as np

MARGIN = 1.2  # sampling noise alone seldom makes √λ grow this much faster than on a curve
BULK = 0.2  # a random graph's eigenvalues start about here if its degree is 5, and higher if that is more
TOWERING = 3.0  # among a random graph's smallest eigenvalues, no gap is this many times any other
OUTSIDE = 1.15  # times the bulk's 1 − λ; an eigenvalue that a chance dangling bit gives stays nearer
PILE = 15  # copies; from here on they fill all of one another's neighbourhood
FEWEST_GAPS = 4  # to call one of them towering


def eigengaps(values: np.ndarray, network: bool = False) -> np.ndarray:
    """The evidence for 1, 2, … clusters, from the gaps in √λ (von Luxburg, 2007, section 8.3).

    Without clusters √λ grows fastest on a plain curve, in proportion to the count, so only what a gap has
    beyond that is evidence. On a closed curve eigenvalues come in pairs, so the odd counts get half a step
    more. Chance gaps widen with the count, and are scaled down by its root. One cluster has the evidence 0,
    and so is chosen when no other count has any.

    In a `network`, a graph that was given, communities may be tied far more closely than parts of a curve.
    """
    roots, counts = np.sqrt(values), np.arange(2, len(values))
    excess = np.maximum(roots[2:] - MARGIN * roots[1:-1] * (counts + counts % 2 / 2) / (counts - 1), 0)
    if network and len(counts) >= FEWEST_GAPS:
        excess = np.maximum(excess, _before_bulk(roots))
    return np.r_[0, excess / np.sqrt(counts)][: len(values) - 1]


def _before_bulk(roots: np.ndarray) -> np.ndarray:
    """The gap, if any, between the communities' eigenvalues and the crowd that every random graph has.

    Nadakuditi and Newman, 2012: communities can be found just as long as their eigenvalues stay outside it.
    """
    gaps, below, above = np.diff(roots[1:]), roots[1:-1] ** 2, roots[2:] ** 2
    outside = (above > BULK) & (1 - below > OUTSIDE * np.abs(1 - above))
    return np.where(outside & (gaps > TOWERING * np.sort(gaps)[-2]), gaps, 0)


def pile_gaps(counts: np.ndarray) -> np.ndarray | None:
    """The same evidence for a few distinct points, if each has so many copies that it is a cluster."""
    return np.eye(len(counts))[-1] if counts.min() >= PILE else None


def linkage_gaps(lengths: np.ndarray, most: int) -> np.ndarray:
    """The same evidence for a graph with more pieces than `most`, from the links that would join them."""
    longest = np.log(np.maximum(np.sort(lengths)[::-1][:most], np.finfo(float).tiny))
    return np.r_[0, -np.diff(longest)]
