"""The small matrices of LOBPCG, which stay on the device that holds the blocks."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from .types import Array

SHIFT = 0.1  # the shift, over the first unwanted eigenvalue; it bounds the gain on near-null vectors
DEPENDENT = 300  # a unit column is dependent if its squared part outside the others is under this many eps
SPARE_WATCHED = 3  # columns past the wanted ones that may hold an eigenvalue which the start ranked too high


class Goal(NamedTuple):
    wanted: int  # eigenpairs, null vectors included
    tolerance: float  # for each error, as a share of the scale: the largest wanted value
    reach: float  # a spare column must converge too if its value is within this many times the scale
    least_scale: float  # stands in for a scale of 0


class Progress(NamedTuple):
    values: np.ndarray  # (width,) the Ritz values, ascending
    rank: int  # how many columns of X are independent
    iterations: int  # since the last `restart`
    error: float  # the root of the largest watched rᵀz or gain in the last iteration, over the scale


class Ritz(Protocol):
    """The Rayleigh–Ritz step on the blocks [X P Z], of which X starts with `locked` null vectors."""

    width: int
    locked: int
    values: Array  # (width,)
    shift: Array  # one number, for the preconditioner (L + shift M)⁻¹
    coefficients: Array  # (3 width, 2 width) float64: the next [X P] is [X P Z] times these
    # The host queues iterations without waiting. These two flags let a GPU skip those that prove needless.
    finished: Array | None  # set when the goal is met
    idle: Array | None  # set by the next `update`, which leaves no new coefficients to apply
    queue: int  # the most iterations from one `look` to the next

    def restart(self, gram: Array, goal: Goal) -> None:
        """Take the first step, from a Gram matrix in which P and R are 0. The next P is 0 too."""

    def update(self, gram: Array, goal: Goal) -> None:
        """Take a step, from [X P Z]ᵀ [MX MP MZ R LZ] in float64, which it may overwrite.

        R is X's residual.
        """

    def resume(self, precision: DTypeLike) -> None:
        """Go on past the goal, with blocks of this type. In a new type P must start again from 0."""

    def look(self) -> Progress:
        """The progress so far. On a GPU this waits for the device."""
