"""Operations on a scan as it is seen from above: the ground under it, and the crowns over it.

Points are (n, 3) float32 with z up, and lengths are in voxels. A quantile here is the start of its bin, in a
histogram of BINS whose last takes all that is greater.
"""

from typing import NamedTuple, Protocol

from .types import Array, Neighbours

BINS = 256  # a thread of a block has one each
LENGTH_BIN = 2.0**-5  # for lengths within a patch, which are a few voxels
RESIDUAL_BIN = 2.0**-12  # of a cell's width; the bins reach past STEEPEST / TOLERANCE
HEIGHT_BIN, HEIGHT_BINS = 2.0**-6, 1024  # for heights over the ground, from −8 voxels to 8

CELL = 4  # voxels across the smallest cell: enough to hold a point of the ground between two scan lines
LEVEL = 0.75  # the least z of the normal where a cell's lowest point lies: 41°
SPREAD = 1.5  # times the lower quartile of the patches' depths; a deeper one's lowest point is a stray
STRAY = 2.5  # times the usual distance to a second neighbour, which tells strays where no plane shows
FIRST_CELLS = 40  # at least, in the first surface, so that its median is the ground's and not one roof's
SUPPORT = 8  # points of the surface in each local plane
LEVELLING = 0.05  # the ridge on such a plane's slopes, which points along one scan line leave open
FIRST_TOLERANCE = 3  # times the median residual
TOLERANCE = 8  # times the lower quartile of the residuals, which is the ground's even under much clutter
THINNEST = 0.6  # voxels; no tolerance is less, and the ground is no thinner
STEEPEST = 0.4  # of a cell's width: no tolerance is greater, whatever the others' residuals
DRIFT = 0.03  # the slope at which the ground may leave the surface where no point holds that down
CREEP = 4  # rounds at most in which the surface creeps up to a brink that its coarse planes cut off
SETTLED = 0.01  # a round that adds less than this share is the last

CROWN_GAP = 0.2  # of their height, across which two cells of the canopy are neighbours
NARROWEST = 0.15  # of its height is the least radius of a crown; a narrower one is a shoot or a wisp
LEAFY = 0.5  # of its cells, at least; a heap of wisps with fewer is a clutter of small things
PASS_STEPS = 16  # to a voxel: the heights of passes are whole numbers
CROWN_ROUNDS = 64  # at most; each about halves the basins


class Cells(NamedTuple):
    """The squares of the map that hold points, in Morton order."""

    cell_of: Array  # (n,) int32
    chosen: Array  # (m,) int32, a point of each
    keys: Array  # (m,) uint64, as `to_voxels` gives them for z = 0


class Settled(NamedTuple):
    heights: Array  # (n,) float32
    ruggedness: float  # the least, over the levels, of the usual residual over the cells' width
    cover: float  # the share of the cells that are in the surface


class TerrainOperations(Protocol):
    def settle_terrain(
        self, points: Array, cells: Cells, patches: Neighbours, normals: Array | None
    ) -> Settled | None:
        """Progressive densification (Axelsson, 2000), from the lowest points of cells that are CELL wide.

        `patches` are those points' nearest, themselves included, and `normals` the patches' planes, or None
        in a forest. A point is sound if its plane is LEVEL, and no member of its patch is further from it
        along the normal than SPREAD times the usual, or THINNEST; in a forest, if it is no STRAY. With fewer
        than SUPPORT sound points the answer is None.

        Each level has the lowest sound point of cells twice as wide as the last, until under 4 FIRST_CELLS
        are left. The first surface is those within FIRST_TOLERANCE of their median height; in a forest, those
        that rise at over 45° from one other at most. Each finer level adds the points whose residual from
        `terrain_planes` is under the tolerance plus DRIFT × their distance from the surface. The tolerance is
        TOLERANCE times the lower quartile of the new points' residuals, between THINNEST and STEEPEST. Then
        any cell's lowest point may join, CREEP times or until the surface has SETTLED.
        """

    def terrain_planes(self, ground: Array, places: Array, neighbours: Neighbours) -> Array:
        """For each place, (its height above the plane of its neighbours in `ground`, ∂z/∂x, ∂z/∂y).

        A neighbour weighs 1 / (d² + d₀² + 1), where d₀ is the nearest's distance. LEVELLING times the
        neighbours' horizontal variance is added to that along each axis.
        """

    def count_heights(self, heights: Array) -> Array:
        """uint32 counts: of all lower heights, of each of HEIGHT_BINS around 0, and of all higher."""

    def watershed(
        self,
        peaks: Array,
        heights: Array,
        neighbours: Neighbours,
        leafy: Array,
        width: float,
        prominence: float,
    ) -> Array:
        """For each cell of a canopy, the int32 cell that tops its crown; −1 unless that is LEAFY.

        `peaks` are the highest points of cells of this `width`, and are `heights` over the ground, and
        `neighbours` are in plan, and `leafy` is int32, 0 or 1. Two are linked within two cells, or within
        CROWN_GAP of the lesser height, by a pass as high as the lower. Each cell starts as a basin. In a
        round, every basin whose top is less than `prominence` × its height over its highest pass joins the
        basin beyond that, as groups join in `outward`. If none does, those under NARROWEST do so.
        """
