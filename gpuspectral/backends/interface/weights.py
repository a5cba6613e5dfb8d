"""Turning distances into affinities."""

from typing import NamedTuple, Protocol

from .types import Array, Neighbours

WIDTH_LIMIT = 1e18  # widths stay between this and its inverse, so that the product of two fits in float32


class Scales(NamedTuple):
    """What the weights need to know of each point's neighbourhood; (n,) float32 each."""

    width: Array  # the mean distance to its neighbours
    reach: Array  # the squared distance to the last of them, or to the last before a jump
    strength: Array  # at most 1, and less where the points are sparse


class Falloff(NamedTuple):
    sharpness: float
    ends: bool
    floor: float


class WeightOperations(Protocol):
    def local_scales(
        self, neighbours: Neighbours, typical: float, fading: float, faintest: float, wide: float, jump: float
    ) -> Scales:
        """The strength is (typical / width)^fading, between `faintest` and 1.

        A reach that would pass `wide` stops where the squared distances first grow by the factor `jump`,
        after the second neighbour.
        """

    def tuned_weights(
        self, neighbours: Neighbours, own: Scales, theirs: Scales, falloff: Falloff, out: Array | None = None
    ) -> Array:
        """A float32 weight for each neighbour j (of `theirs`) of each query i (of `own`):

        (exp(−sharpness d² / (widthᵢ widthⱼ)) + floor) × min(strengthᵢ, strengthⱼ). If neighbourhoods have
        `ends`, only the floor is left where d² passes both reachᵢ and reachⱼ.
        `out` may be the float32 squared distances themselves.
        """
