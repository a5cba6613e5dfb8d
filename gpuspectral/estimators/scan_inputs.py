"""Checking a scan, and what comes with it, and moving it to the backend."""

from typing import Any

import numpy as np

from ..backends.interface import Array, Backend
from ..points.cloud import check_finite
from ..scans.nodes import Given
from ..sparse.memory import approve
from . import arrays

_BYTES_PER_ROW = 64  # at least, while the rows are sorted into voxels and averaged
_SAMPLE, _FEWEST = 1000, 20  # rows by which longitude and latitude are known
_NEEDLE = 100  # height over width; in degrees, a survey 10 km wide with 10 m of relief has as much


def coordinates(X: Any, y: Any = None) -> Any:
    """X where it is, once it is known to hold x, y and z."""
    if y is not None and np.ndim(y) == 2:
        raise TypeError(
            "the second argument of fit is scikit-learn's unused y: write normals=… or features=…"
        )
    source = arrays.recognise(X)
    if arrays.is_sparse(source):
        raise TypeError("X must be a dense array of x, y and z, got a sparse matrix")
    if source.shape[1] != 3:
        advice = (
            "pass colour or intensity as features=X[:, 3:]"
            if source.shape[1] > 3
            else "SpectralClustering takes points of any dimension"
        )
        raise ValueError(f"X must have three columns, x, y and z, got shape {source.shape}; {advice}")
    return source


def own_rows(backend: Backend, source: Any) -> Array:
    """The caller may change their array after the fit, and the table of segments reads it later."""
    advice = "Use a part of the scan, or gpuspectral.distributed"
    approve(backend, len(source) * _BYTES_PER_ROW, f"Segmenting {len(source):,} points", advice)
    rows = arrays.points(backend, source)
    step = len(rows) // _SAMPLE + 1
    refuse_degrees(source[::step] if isinstance(source, np.ndarray) else backend.to_host(rows[::step]))
    return rows if backend.device != "cpu" and arrays.gpu_of(source) is None else rows.copy()


def look_like_degrees(sample: np.ndarray) -> bool:
    """Whether x and y are evidently longitude and latitude, in either order, while z is a length.

    Taken as lengths, such points make a needle that stands well away from the origin.
    """
    sample = sample[np.isfinite(sample).all(axis=1)]
    if len(sample) < _FEWEST:
        return False
    low, high = np.quantile(sample.astype(float), [0.01, 0.99], axis=0)
    width, (nearer, farther) = (high - low)[:2].max(), np.sort(abs(low[:2]))
    return bool(0 < width < min(1, farther, (high - low)[2] / _NEEDLE) and nearer <= 90 and farther <= 360)


def refuse_degrees(sample: np.ndarray) -> None:
    if look_like_degrees(sample):
        raise ValueError(
            "x and y seem to be longitude and latitude: project them into the unit of z, as with pyproj or "
            "the command's --crs. If they are lengths, subtract their mean"
        )


def given(
    backend: Backend, rows: int, viewpoint: Any, normals: Any, features: Any, ground: Any
) -> tuple[np.ndarray | None, Given]:
    """The viewpoint if it is one for all rows, and whatever has a value for each."""
    single, sensors = one_viewpoint(viewpoint), None
    if single is None and not isinstance(viewpoint, str):
        sensors = check_finite(backend, _columns(backend, viewpoint, "viewpoint", rows, 3), "viewpoint")
    if normals is not None:
        normals = _columns(backend, normals, "normals", rows, 3)
    if features is not None:
        if np.ndim(features) == 1:
            features = arrays.vector(backend, features, rows, "features")[:, None]
        features = check_finite(backend, _columns(backend, features, "features", rows), "features")
    if ground is not None:
        ground = arrays.vector(backend, ground, rows, "ground")
        if backend.count((ground != 0) & (ground != 1)):
            raise ValueError("ground must be True or False for each row, as is classification == 2")
    return single, Given(normals, sensors, features, ground)


def one_viewpoint(viewpoint: Any) -> np.ndarray | None:
    """A checked position; None for "auto", and for a matrix with one for each row."""
    if (isinstance(viewpoint, str) and viewpoint == "auto") or np.ndim(viewpoint) == 2:
        return None
    if np.shape(viewpoint) == (3,):
        place = np.array(viewpoint.tolist() if hasattr(viewpoint, "tolist") else viewpoint)
        if place.dtype.kind in "iuf" and np.isfinite(place).all():
            return place.astype(float)
    raise ValueError(
        f"viewpoint must be 'auto', three finite numbers, or three for each point; got {viewpoint!r}"
    )


def _columns(backend: Backend, values: Any, name: str, rows: int, columns: int | None = None) -> Array:
    shape = tuple(np.shape(values))
    if len(shape) != 2 or shape != (rows, columns or shape[1]):
        raise ValueError(
            f"{name} must have the shape ({rows}, {columns or 'any'}), a row for each point, got {shape}"
        )
    source = arrays.recognise(values, name)
    if arrays.is_sparse(source):
        raise TypeError(f"{name} must be dense, got a sparse matrix")
    return arrays.floats(backend, source)
