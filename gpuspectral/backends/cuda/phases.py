"""Launching a kernel that runs in phases; kernels/phases.cuh says how it does."""

from typing import Any

import cupy
import numpy as np

from ..interface import Array
from .card import current_card
from .launch import THREADS, Kernel

TALLY = 4  # uint64 values for each phase
APART = 8  # spare tallies, as in kernels/phases.cuh
RESIDENT = 3  # the blocks that a multiprocessor holds at once; more would only start late
SORT_PHASES = 32  # at most, for `sort_by_row` in kernels/sorting.cuh
ALIGNMENT = 16  # of an Arena's size and parts


def zeroed(phases: int, reported: int = 0) -> tuple[Array, Array]:
    """The tallies for this many phases, and int64 values for the kernel to report in."""
    zeros = cupy.zeros((words := tally_words(phases)) + reported, np.uint64)
    return zeros[:words], zeros[words:].view(np.int64)


def tally_words(phases: int) -> int:
    return TALLY * (phases + APART)


def most_blocks() -> int:
    """How many blocks the GPU runs at once."""
    return RESIDENT * current_card().multiprocessors


def in_phases(kernel: Kernel, threads: int, tallies: Array, *arguments: Any) -> None:
    """Launch a phased kernel with no more blocks than its largest phase, of `threads`, can use.

    An idle block would still take its turn at each phase's counter.
    """
    kernel(min(most_blocks(), threads // THREADS + 1), THREADS, tallies, *arguments)


def arena(size: float) -> tuple[Array, int]:
    """A buffer of about this many bytes and its size, which a kernel divides up as an `Arena`."""
    size = aligned(int(size))
    return cupy.empty(size, np.uint8), size


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT
