"""Stands in for ``cupyx.scipy.ndimage``: SciPy's functions, held to CuPy's signatures and refusals.

Measurements by label are not offered. CuPy sums them with floating-point atomics, whose order changes the
result's bits, and compares every cell with every label.
"""

import inspect

import numpy as np
import scipy.ndimage

from ..state import counters
from . import real
from .array import ndarray, run
from .functions import asarray

# The filters that each function runs in turn.
ORDER_FILTERS = {
    **dict.fromkeys(("minimum_filter", "maximum_filter", "minimum_filter1d", "maximum_filter1d"), 1),
    **dict.fromkeys(("grey_erosion", "grey_dilation", "median_filter", "rank_filter"), 1),
    **dict.fromkeys(("grey_opening", "grey_closing", "white_tophat", "black_tophat"), 2),
    **{"percentile_filter": 1, "morphological_gradient": 2},
}
LINEAR_FILTERS = {"correlate", "convolve", "correlate1d", "convolve1d", "sobel", "prewitt", "laplace"}
LINEAR_FILTERS |= {"uniform_filter", "uniform_filter1d", "gaussian_filter", "gaussian_filter1d"}
BINARY_FILTERS = {"binary_erosion": 1, "binary_dilation": 1, "binary_opening": 2, "binary_closing": 2}
OTHERS = {"label", "distance_transform_edt", "map_coordinates", "zoom", "shift", "binary_fill_holes"}
DEVICE_ARGUMENTS = ("input", "image", "weights", "coordinates", "mask")
LABEL_LAUNCHES, DISTANCE_LAUNCHES = 7, 16
LONGEST_SHORT_SIDE = 2**15  # up to which the distance transform's indices are int16


def _launched(name, count, *arrays):
    """Counts the launches that CuPy makes beyond the one that `run` counts."""
    for _ in range(count - 1):
        counters.operation(name, *arrays)


def _order_filter(name, given):
    image = given["input"]
    if np.isnan(image._values).any() or np.isnan(given.get("cval", 0)):
        raise ValueError(f"{name} of NaN differs between CuPy and SciPy")
    shaped = given.get("footprint") is not None or given.get("structure") is not None
    counters.syncs += 3 * shaped * ORDER_FILTERS[name]  # it looks at the footprint from the host
    separable = not shaped and not name.endswith(("1d", "median_filter", "rank_filter", "percentile_filter"))
    _launched(name, ORDER_FILTERS[name] * 2 * (image.ndim if separable else 1), image)


def _linear_filter(name, given):
    image = given["input"]
    if name.startswith("uniform") and not np.isfinite(image._values).all():
        raise ValueError(f"{name} of NaN or infinity differs between CuPy and SciPy")
    _launched(name, 1 if name.startswith(("correlate", "convolve")) else 2 * image.ndim, image)


def _binary_filter(name, given):
    iterations, structure = given.get("iterations", 1), given.get("structure")
    if iterations != 1 and not given.get("brute_force"):
        raise NotImplementedError("only brute_force iteration has been implemented")
    if iterations < 1:
        raise NotImplementedError("CuPy waits for the device at every step until nothing changes")
    if isinstance(structure, np.ndarray | list):
        raise TypeError(f"{name}: structure must be a CuPy array or a shape")
    if isinstance(structure, int | tuple):
        given["structure"] = np.ones(np.broadcast_to(structure, given["input"].ndim), bool)
    else:
        counters.syncs += 2 * BINARY_FILTERS[name]
    counters.syncs += BINARY_FILTERS[name] * iterations * (iterations > 1)
    _launched(name, BINARY_FILTERS[name] * iterations, given["input"])


def _distance_transform(image, sampling=None, return_distances=True, return_indices=False, **options):
    """CuPy breaks ties between equally near cells in another way than SciPy, and so does this."""
    if image.ndim not in (2, 3):
        raise NotImplementedError("Only 2D and 3D distance transforms are supported.")
    if image.all():
        raise ValueError("with no background CuPy's distances and indices mean nothing")
    distances, indices = scipy.ndimage.distance_transform_edt(np.flip(image), sampling, return_indices=True)
    indices = np.stack([size - 1 - np.flip(along) for size, along in zip(image.shape, indices, strict=True)])
    distances = np.flip(distances).astype(np.float64 if options.pop("float64_distances", True) else "f4")
    if options:
        raise NotImplementedError(f"the stand-in does not offer {', '.join(options)}")
    indices = indices.astype(np.int16 if max(image.shape) <= LONGEST_SHORT_SIDE else np.int32)
    if return_distances and return_indices:
        return distances, indices
    return indices if return_indices else distances


def _derive(name, original):
    if name == "generate_binary_structure":
        return lambda rank, connectivity: asarray(scipy.ndimage.generate_binary_structure(rank, connectivity))
    if name not in {*ORDER_FILTERS, *LINEAR_FILTERS, *BINARY_FILTERS, *OTHERS}:
        return None

    def function(*arguments, **keywords):
        given = dict(inspect.signature(original).bind(*arguments, **keywords).arguments)
        for key in DEVICE_ARGUMENTS:
            if given.get(key) is not None and not isinstance(given[key], ndarray):
                raise TypeError(f"ndimage.{name}: {key} must be a CuPy array, got {type(given[key])}")
        twin = getattr(scipy.ndimage, name)
        if name in ORDER_FILTERS:
            _order_filter(name, given)
        elif name in LINEAR_FILTERS:
            _linear_filter(name, given)
        elif name in BINARY_FILTERS:
            _binary_filter(name, given)
        elif name in ("label", "binary_fill_holes"):
            counters.syncs += 1 + isinstance(given.get("structure"), ndarray)
            _launched(name, LABEL_LAUNCHES, given["input"])
        elif name == "distance_transform_edt":
            twin = _distance_transform
            _launched(name, DISTANCE_LAUNCHES, given["image"])
        for key in ("footprint", "structure"):  # these may come from the host
            if isinstance(given.get(key), np.ndarray):
                given[key] = asarray(given[key])
        return run(name, twin, **given)

    function.__name__ = name
    return function


ndimage = real.Module(real.cupyx.scipy.ndimage, _derive)
