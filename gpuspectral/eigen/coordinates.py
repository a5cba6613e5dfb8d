"""Eigenvectors as coordinates: Laplacian eigenmaps (Belkin and Niyogi, 2003) and their scalings."""

import numpy as np

from ..backends.interface import Array, Backend
from .pencil import Pencil, Spectrum


def constant_first(pencil: Pencil, spectrum: Spectrum) -> Array:
    """The eigenvectors in float64, with the null space turned so that it starts with the constant vector.

    The constant vector carries no information and can be dropped; the others still tell the components apart.
    """
    backend, count = pencil.backend, len(spectrum.values)
    vectors = spectrum.vectors[:, :count].astype(float)
    null = min(pencil.components.number, count)
    if null > 1:
        constant = backend.to_host((vectors[:, :null] * pencil.level.mass[:, None]).sum(axis=0))
        turn = np.linalg.qr(constant[:, None], mode="complete")[0]
        vectors[:, :null] = vectors[:, :null] @ backend.from_host(turn)
    return vectors


def signs(backend: Backend, vectors: Array) -> np.ndarray:
    """The factors that make each column's largest entry positive, as scikit-learn has them."""
    return np.where(backend.to_host(vectors.max(axis=0) + vectors.min(axis=0)) < 0, -1.0, 1.0)


def diffusion(values: np.ndarray, time: float, mass: float, normalised: bool) -> np.ndarray:
    """Column scales that make distance the diffusion distance (Coifman and Lafon, 2006).

    `mass` is the total. With a normalised Laplacian a random walk takes `time` steps, and with the
    unnormalised one heat flows for that long.
    """
    return np.sqrt(mass) * (np.abs(1 - values) ** time if normalised else np.exp(-time * values))


def commute_time(values: np.ndarray, volume: float) -> np.ndarray:
    """Column scales that make squared distance the expected length of a walk there and back.

    The rows' inner products are then the Laplacian's Green's function, times the volume (Qiu and Hancock,
    2007). Like that function, they leave out the constant vector.
    """
    return np.sqrt(np.divide(volume, values, out=np.zeros_like(values), where=values > 0))
