"""The groups at the tree's own level, before any is joined to another. Their table is on the host."""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.parts import Measures, Samples
from .surface import Surface

HOLLOW = 0.2  # the mean cosine between a part's normals and the way to its centre, from which it is an inside
SCRAP = 50  # nodes; a smaller part may be a piece of something, like a car's seat or a tuft of a lawn
FOOT = 1.5  # times the ground's thickness is the height of a part's foot; a part no higher is a bump
TUFT = 1 / 3  # and so is a scrap with this much in its foot
GENTLE = 0.8  # the mean z of the normals, in a smooth part and in its foot, from which it is a rise: 37°
SEAM = 0.25  # of its width is the least length of its foot; a ramp to a roof or a deck has less
SHALLOW = 0.2  # the most that the mean height of such a rise is of its width
FLOATING = 4.0  # voxels over the ground, from which a part does not stand on it

DIFFUSE = 0.45  # the mean roughness of foliage or steam; a surface has less, however noisy
WISPY = 0.2  # that of a wisp, which can be a thin sheet
TALL = 12.0  # voxels over the ground; lower things, like far cars and people, are rough for want of points
OVERHEAD = 0.4  # the mean downward part of the normals in a lamp or a ceiling, which is neither
SPARSE = 3.0  # voxels between neighbours, from which roughness comes from scan lines or from outliers


class Parts(NamedTuple):
    labels: Array  # (nodes,) int32, on the device
    measures: Measures
    ground: np.ndarray  # bool, like the rest: a bump, a dip or a mound that the terrain missed
    hollow: np.ndarray  # the inside of a vessel
    bulging: np.ndarray  # the outside of something
    floating: np.ndarray
    diffuse: np.ndarray  # tall foliage, steam or spray
    wispy: np.ndarray  # rough enough to be a piece of that


def parts_of(
    backend: Backend, surface: Surface, labels: Array, count: int, heights: Array, thickness: float
) -> Parts:
    """`heights` are those of the surface's nodes over a ground of this thickness."""
    samples = Samples(surface.points, surface.normals, surface.roughness, surface.widths, heights)
    each = backend.measure_parts(backend.group(labels, count), samples, FOOT * thickness)
    width, dense = np.sqrt(each.sizes), (each.widths < SPARSE) & (each.normals[:, 2] > -OVERHEAD)
    rise = (each.normals[:, 2] > GENTLE) & (each.treads > GENTLE * each.feet) & (each.feet * width > SEAM)
    speck = (each.sizes < SCRAP) & ((each.feet > TUFT) | ((each.summits < thickness) & (thickness > 0)))
    return Parts(
        labels,
        each,
        ground=(rise & (each.heights < SHALLOW * width) & (each.roughness < WISPY))
        | (each.heights < FOOT * thickness)
        | speck,
        hollow=each.inward > HOLLOW,
        bulging=each.inward < -HOLLOW,
        floating=each.bottoms > FLOATING,
        diffuse=dense & (each.roughness > DIFFUSE) & (each.summits > TALL),
        wispy=dense & (each.roughness > WISPY),
    )
