"""SpectralEmbedding, against scikit-learn and the definitions of its scalings."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn import manifold

from gpuspectral import SpectralEmbedding, spectral_embedding


@pytest.mark.parametrize("drop_first", [True, False])
@pytest.mark.parametrize("norm_laplacian", [True, False])
def test_the_function_gives_scikit_learns_numbers(communities, device, norm_laplacian, drop_first):
    W, shared = communities[0] * 37, {"norm_laplacian": norm_laplacian, "drop_first": drop_first}
    theirs = manifold.spectral_embedding(W, n_components=3, random_state=0, **shared)
    ours = spectral_embedding(W, n_components=3, device=device, **shared)
    assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


def test_diffusion_by_the_unnormalised_laplacian_is_the_flow_of_heat(communities, device):
    W, heat = communities[0][:30, :30] * 5, {"scaling": "diffusion", "diffusion_time": 0.02}
    rows = spectral_embedding(W, n_components=29, norm_laplacian=False, device=device, **heat)
    spread = scipy.linalg.expm(0.02 * (W - np.diag(W.sum(axis=1)))) * np.sqrt(len(W))
    assert_allclose(pdist(rows), pdist(spread), rtol=1e-4)


@pytest.mark.parametrize("components", [3, 5])
def test_components_lose_only_the_constant_vector(device, components):
    W = scipy.linalg.block_diag(*[np.ones((size, size)) - np.eye(size) for size in range(6, 6 + components)])
    model = SpectralEmbedding(2, affinity="precomputed", device=device).fit(W)
    rows, degree = model.embedding_, W.sum(axis=1)
    assert_allclose(degree @ rows, 0, atol=1e-4)
    assert_allclose(rows.T * degree @ rows, np.eye(2), atol=1e-5)
    assert f"{components} components" in model.report_.repairs[0]
    with pytest.raises(ValueError, match=f"needs a connected graph, got {components} components"):
        model.set_params(scaling="commute_time").fit(W)


def test_a_curve_is_unrolled_and_new_points_fall_in_place(device):
    along = np.linspace(0, 1, 599)
    helix = np.c_[np.cos(9 * along), np.sin(9 * along), 2 * along]
    model = SpectralEmbedding(1, scaling="diffusion", device=device, random_state=0).fit(helix[::2])
    found = model.transform(helix)[:, 0]
    assert_allclose(found * np.sign(found[0]), np.sqrt(2) * np.cos(np.pi * along), atol=0.06)


def test_refusals(blobs):
    for parameters, message in [
        ({"n_components": 180}, "n_components=180 needs at least 181 distinct points, got 180"),
        ({"n_components": None}, "n_components must be an integer of at least 1; got None"),
        ({"gamma": "search"}, "gamma must be a finite number above 0, or None; got 'search'"),
        ({"scaling": "diffusion", "laplacian": "symmetric"}, "needs laplacian='random_walk' or"),
        ({"affinity": lambda X: np.full((180, 180), 1e-90)}, "beyond float32's range; scale them"),
        ({"affinity": lambda X: X}, r"affinity must return a square matrix of 180 rows, got \(180, 2\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            SpectralEmbedding(device="cpu", **parameters).fit(blobs[0])
