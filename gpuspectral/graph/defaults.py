"""What is chosen from the data when the user does not say. Nothing here depends on the unit of length.

docs/accuracy.md has what these values score on public data.
"""

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Recipe:
    """The self-tuning graph for one kind of data."""

    neighbours: int
    sharpness: float = 2.0  # an edge of the mean length weighs exp(−sharpness)
    fading: float = 8.0  # edges through sparse data fade as this power of the width
    faintest: float = 0.01  # but by no more than this factor
    gaps: bool = True  # whether clusters are parted by gaps, and not merely by fewer edges


SHAPES = Recipe(neighbours=14)
# Among features a sparse class is a varied one and not noise, so no edge fades.
FEATURES = Recipe(neighbours=30, faintest=1.0, gaps=False)
# No path leads round a chance gap in a curve, so it needs more neighbours. Only the fading marks a valley
# there, and it must go on below the density of the smallest cluster.
CURVES = Recipe(neighbours=30, fading=2.0, faintest=1e-6)
SHAPE_COLUMNS = 3  # Points with no more columns than this are a shape.
SURFACE = 2.3  # So are those of no more than this measured dimension. Surfaces measure 1.8 to 2.2.
CURVE = 1.6  # Up to this measured dimension the shape is made of curves.
SMALL = 1 / 16  # A group is small under this part of a fair share, n / k. Real classes seldom are.


def recipe(columns: int | None, laplacian: str = "symmetric", measured: float = math.inf) -> Recipe:
    if min(measured, columns or math.inf) <= CURVE:
        chosen = CURVES
    else:
        chosen = SHAPES if measured <= SURFACE or (columns or math.inf) <= SHAPE_COLUMNS else FEATURES
    if laplacian == "unnormalized":  # there a node of low degree is a cluster by itself, so degrees stay even
        return replace(chosen, sharpness=1.0, faintest=1.0)
    return chosen


def neighbour_count(points: int, columns: int | None, measured: float = math.inf) -> int:
    """Enough to connect a cluster. A small set gets fewer, so that they do not reach across its clusters.

    It is sized for the usual guess of √(n / 2) clusters and not for the number asked for, so that one graph
    serves every level.
    """
    chosen = recipe(columns, measured=measured)
    wanted = chosen.neighbours
    if chosen is CURVES:  # the widest chance gap grows as log n
        wanted = min(wanted, max(2 * points.bit_length() - 3, SHAPES.neighbours))
    return max(1, min(wanted, max(3, math.isqrt(2 * points) - 1), points - 1))
