"""What is chosen from the data when the user does not say. Nothing here depends on the unit of length.

docs/accuracy.md has what these values score on public data.
"""

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Recipe:
    """The self-tuning graph for one kind of data."""

    neighbours: int
    sharpness: float  # an edge of the mean length weighs exp(−sharpness)
    one_way: float  # the factor for a neighbour that does not have the point among its own
    faintest: float  # the least factor for an edge through sparse data
    gaps: bool = True  # whether clusters are parted by gaps, and not merely by fewer ties
    leeway: float = 1.0  # on evenly sampled data, edges fade only past this many times the median width
    fading: float = 8.0  # the power of the width by which they do
    ends_early: bool = True  # whether a neighbourhood ends at a jump in its distances


# Shapes in the plane or in space are parted by narrow gaps, which only a sharp kernel notices. Among points
# that lie at random, one in twenty has 1.3 times the median width; to fade those is to draw cracks at random.
SHAPES = Recipe(neighbours=14, sharpness=3.0, one_way=1.0, faintest=0.01, leeway=1.3)
# Among features a sharp kernel only finds near-copies. What crosses between classes is the one-way edge to a
# hub (Radovanović, Nanopoulos and Ivanović, 2010), and it takes more neighbours to have enough mutual ones.
# A sparse class there is a varied one, not noise, so its edges barely fade.
FEATURES = Recipe(neighbours=30, sharpness=1.0, one_way=0.15, faintest=0.5, gaps=False)
# Along a thin curve widths vary twice as much by chance, and no path leads round a crack, so fading is slow.
CURVES = replace(SHAPES, fading=2.0)
# On a line the graph is one even chain, and only the fading marks a valley. It must go on below the density
# of the smallest cluster, which may be a thousandth of the largest's.
LINES = Recipe(neighbours=30, sharpness=1.0, one_way=1.0, faintest=1e-6, leeway=1.3, fading=2.0)
SHAPE_DIMENSIONS = 3
# Data of no more than this measured dimension is a shape, however many columns it has. Surfaces measure
# 1.8 to 2.2, and small solids 2.5 or more.
SURFACE = 2.3
CURVE = 1.6  # and up to this it is made of curves, which measure 1 to 1.5 as they thicken


def recipe(dimensions: int | None, laplacian: str = "symmetric", measured: float = math.inf) -> Recipe:
    chosen = FEATURES if dimensions is None or dimensions > SHAPE_DIMENSIONS else SHAPES
    if dimensions == 1:
        chosen = LINES
    elif measured <= CURVE:
        chosen = CURVES
    if laplacian == "unnormalized":  # there a node of low degree is a cluster by itself, so degrees stay even
        return replace(chosen, sharpness=1.0, one_way=1.0, faintest=1.0)
    return chosen


def neighbour_count(points: int, dimensions: int | None) -> int:
    """Enough to connect a cluster. A small set gets fewer, so that they do not reach across its clusters.

    It is sized for the usual guess of √(n / 2) clusters and not for the number asked for, so that one graph
    serves every level.
    """
    return max(1, min(recipe(dimensions).neighbours, max(3, math.isqrt(2 * points) - 1), points - 1))
