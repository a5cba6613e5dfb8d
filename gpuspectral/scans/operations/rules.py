"""The operations of scans that need a kernel, with their constants. Lengths are in voxels."""

from typing import NamedTuple, Protocol

from ...backends.interface import Array, Neighbours
from ...backends.interface.surfaces import Planes

FOLIAGE = (0.25, 0.5)  # the smoothest plane near a true crease, and that among leaves, which have none
FOLDED = 0.5  # the roughness of a right-angled fold; a rougher place has two surfaces face to face
OPPOSED = 0.125  # the depth that opposed normals add there; more lets chance signs cut through steam
WEDGED = 0.5  # makes such a place about half as deep as a right angle
FAINTEST = 1e-4  # the most that a crease can weaken an edge
LEAST_AFFINITY = 1e-6  # before the crease's factor; keeps a far neighbour's weight within float32

ROUGHEST_VOTER = 0.6  # a point that is rougher, as in foliage, has no sides
WHOLE_VOTE = 256  # votes are whole numbers up to this, so that their totals are exact and seldom tie
SHEET = 0.3  # the greatest roughness within a smooth sheet
CURLED = 0.6  # the mean cosine between a sheet's normals and the way from its centre; 1 on a ball
GROUND_SAY = 20  # how many other points one whose side is known outweighs
SIDE_ROUNDS = 32  # of joining, at most; each about halves the groups


class Creases(NamedTuple):
    depth: Array  # (n,) 0 on a plane, about 0.25 in a right-angled corner
    width: Array  # (n,) the mean distance to the neighbours


class Sided(NamedTuple):
    points: Array  # (n, 3)
    normals: Array  # (n, 3)
    roughness: Array  # (n,)
    ground: Array  # (n,) bool


class Operations(Protocol):
    def creases(self, points: Array, planes: Planes, neighbours: Neighbours, k: int) -> Creases:
        """How sharply the surface folds inward at each point, over its first k neighbours.

        The depth is the mean of max(−b, 0) + OPPOSED max(−nᵢ·nⱼ, 0), for b = (nᵢ − nⱼ)·(pᵢ − pⱼ) / d,
        plus WEDGED × the roughness above FOLDED. Those two terms find the narrow wedge where round things
        touch, in which normals mean little. The depth fades to 0, linearly, as the least roughness among all
        the neighbours' neighbours goes through FOLIAGE.
        """

    def crease_weights(
        self, neighbours: Neighbours, k: int, creases: Creases, features: Array | None, softness: float
    ) -> Array:
        """(n, k) float32 weights for the first k neighbours, with (n, f) float32 features:

        (exp(−d² / (widthᵢ widthⱼ)) + LEAST_AFFINITY)
        × (exp(−max(depthᵢ, depthⱼ) / softness − |featuresᵢ − featuresⱼ|²) + FAINTEST).
        """

    def outward(self, surface: Sided, indices: Array) -> Array:
        """The normals, which come with z ≥ 0, turned outward (Hoppe et al., 1992).

        A point's vote on each listed neighbour is nᵢ·nⱼ − (nᵢ·e)(nⱼ·e), with e the unit vector between them,
        since a fold reverses the normals' parts along e. It is 0 if either point is rougher than
        ROUGHEST_VOTER.

        In a round every group of points takes its sign from the group with which it has the greatest total of
        votes, either way, and joins it (Borůvka), so that a few wrong votes are outweighed. A hash of the
        pair breaks ties, and of two groups that choose each other the earlier stays.

        First only the votes within a SHEET that is not ground count. A sheet that is CURLED, as a ball or a
        drum is, faces outward whatever it touches: in the wedge where it touches, the votes are confidently
        wrong. Those sheets and the ground become one group, and then all votes count. At last each group
        takes the side for which its points say most: GROUND_SAY each if their side was known, and else the
        normal's z, plus its cosine with the way from the group's centre.
        """

    def filled(self, raster: Array) -> Array:
        """A float32 raster whose infinite cells have a smooth blend of the others (Gortler et al., 1996).

        The means of the finite cells in blocks of 2 × 2 are filled in the same way. A gap takes its block's
        value, and then the mean of the 3 × 3 cells around it.
        """

    def openings(self, surface: Array, first: int, last: int, slope: float) -> tuple[Array, Array]:
        """Open a raster by squares of each radius in turn. Gives a ceiling, and the last opening.

        Where an opening cuts a cell by more than slope × radius, the ceiling is at most that far over it.
        Elsewhere it is infinite.
        """
