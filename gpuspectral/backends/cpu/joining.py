"""A round of Borůvka's merging, as kernels/joining.cuh does it. A group is named by one of its members."""

import numpy as np

SCRAMBLE = 0x9E3779B1  # odd, so that multiplying by it can be undone
UNSCRAMBLE = pow(SCRAMBLE, -1, 2**32)


def choices(count: int, first: np.ndarray, second: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Each group's best offer among pairs of groups, or 0. `strengths` are whole, and may be negative."""
    pairs = _scrambled(first) ^ _scrambled(second)
    offers = abs(strengths).astype(np.uint64) << np.uint64(33) | pairs.astype(np.uint64) << np.uint64(1)
    offers |= strengths < 0
    best = np.zeros(count, np.uint64)
    for ends in (first, second):
        np.maximum.at(best, ends, offers)
    return best


def strength_of(offers: np.ndarray) -> np.ndarray:
    return (offers >> np.uint64(33)).astype(np.int64)


def followed(best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
