"""Borůvka's merging by signed votes, as in kernels/joining.cuh. A group is named by one of its members."""

import numpy as np
from scipy import sparse

from ...backends.interface import Array
from .rules import SIDE_ROUNDS

SCRAMBLE = 0x9E3779B1  # odd, so that multiplying by it can be undone
UNSCRAMBLE = pow(SCRAMBLE, -1, 2**32)


def joined(groups: Array, signs: Array, first: Array, second: Array, votes: Array) -> tuple[Array, Array]:
    """Each point's group and sign after joining by the votes between the points `first` and `second`."""
    count, votes = len(groups) + 1, votes * signs.take(first) * signs.take(second)
    first, second = groups.take(first), groups.take(second)
    for _ in range(SIDE_ROUNDS):
        apart = np.flatnonzero(first != second)
        first, second = first.take(apart), second.take(apart)
        pairs = np.minimum(first, second).astype(np.int32), np.maximum(first, second).astype(np.int32)
        totals = sparse.csr_array((votes.take(apart), pairs), (count, count)).tocoo()
        first, second, votes = totals.row, totals.col, totals.data
        firm = np.flatnonzero(votes)
        if not len(firm):
            break
        ends, opposed = _followed(_choices(count, first.take(firm), second.take(firm), votes.take(firm)))
        flips = np.where(opposed, np.int32(-1), np.int32(1))
        votes, signs = votes * flips.take(first) * flips.take(second), signs * flips.take(groups)
        groups, first, second = ends.take(groups), ends.take(first), ends.take(second)
    return groups, signs


def _choices(count: int, first: np.ndarray, second: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Each group's best offer among pairs of groups, or 0. `strengths` are whole, and may be negative."""
    pairs = _scrambled(first) ^ _scrambled(second)
    offers = abs(strengths).astype(np.uint64) << np.uint64(33) | pairs.astype(np.uint64) << np.uint64(1)
    offers |= strengths < 0
    best = np.zeros(count, np.uint64)
    for ends in (first, second):
        np.maximum.at(best, ends, offers)
    return best


def _followed(best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each group's chain of choices ends, and whether an odd number of them were negative."""
    movers, ends, opposed = np.flatnonzero(best), np.arange(len(best)), np.zeros(len(best), bool)
    offers = best[movers]
    chosen = ((offers >> np.uint64(1)).astype(np.uint32) ^ _scrambled(movers)) * np.uint32(UNSCRAMBLE)
    moves = (best[chosen] != offers) | (chosen < movers)  # of two that choose each other the earlier stays
    movers = movers[moves]
    ends[movers], opposed[movers] = chosen[moves], offers[moves] & np.uint64(1)
    while len(movers := movers[ends[ends[movers]] != ends[movers]]):
        above = ends[movers]
        ends[movers], opposed[movers] = ends[above], opposed[movers] ^ opposed[above]
    return ends, opposed


def _scrambled(groups: np.ndarray) -> np.ndarray:
    return groups.astype(np.uint32) * np.uint32(SCRAMBLE)
