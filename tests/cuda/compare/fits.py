"""Comparison of whole fits."""

from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

from .pair import require

LEAST_AGREEMENT = 0.99  # adjusted Rand index: a few points on a border may change sides
EIGENVALUE_TOLERANCE = 0.005
ZERO = 1e-3  # as a share of the largest eigenvalue: the solver's accuracy is relative to that one


def compare_fits(device: str, data: Any, **parameters: Any) -> Any:
    """Gives the model that was fitted on the device."""
    from gpuspectral import SpectralClustering

    found, expected = (
        SpectralClustering(device=name, random_state=0, **parameters).fit(data) for name in (device, "cpu")
    )
    require(found.report_.converged, "the eigensolver did not converge")
    allowed = EIGENVALUE_TOLERANCE * np.maximum(expected.eigenvalues_, ZERO * expected.eigenvalues_.max())
    require(
        found.eigenvalues_.shape == allowed.shape
        and abs(found.eigenvalues_ - expected.eigenvalues_) <= allowed,
        f"eigenvalues {found.eigenvalues_} where NumPy has {expected.eigenvalues_}",
    )
    agreement = adjusted_rand_score(found.labels_, expected.labels_)
    require(agreement >= LEAST_AGREEMENT, f"the labels agree with NumPy's at only ARI {agreement:.3f}")
    return found
