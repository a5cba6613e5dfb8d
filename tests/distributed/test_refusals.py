"""What the Dask mode lacks is refused by name, and so is bad input."""

import dask.array as da
import numpy as np
import pytest

from gpuspectral.distributed import SpectralClustering, SpectralSegmentation

POINTS = np.random.default_rng(0).normal(size=(200, 3))
X = da.from_array(POINTS, (100, -1))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("affinity", "rbf"),
        ("affinity", "radius"),
        ("affinity", "precomputed"),
        ("metric", "precomputed"),
        ("gamma", "search"),
        ("neighbor_search", "approximate"),
        ("regularization", "auto"),
        ("n_components", 4),
        ("eigen_solver", "lanczos"),
        ("assign_labels", "bisect"),
        ("device", "cuda:1"),
        ("output_type", "numpy"),
    ],
)
def test_an_option_that_is_lacking(name, value):
    with pytest.raises(ValueError, match=f"{name}={value!r} is not available on Dask"):
        SpectralClustering(2, **{name: value}).fit(X)


def test_sample_weight():
    with pytest.raises(ValueError, match="sample_weight is not available on Dask"):
        SpectralClustering(2).fit_predict(X, sample_weight=np.ones(200))


@pytest.mark.parametrize("method", ["predict", "transform", "embedding_"])
def test_a_method_that_is_lacking(method):
    model = SpectralClustering(2)
    assert not hasattr(model, method)
    with pytest.raises(AttributeError, match=f"{method} is not available on Dask"):
        getattr(model, method)


@pytest.mark.parametrize(
    ("points", "error", "message"),
    [
        (POINTS, TypeError, "must be a Dask array, got ndarray"),
        (da.zeros((200, 9)), ValueError, r"1 to 8 columns.*\(200, 9\)"),
        (X[:, 0], ValueError, r"a row for each point.*\(200,\)"),
        (X.astype(complex), ValueError, "real numbers.*complex128"),
        (X, ValueError, "there is no Dask client"),
    ],
)
def test_before_any_work(points, error, message):
    with pytest.raises(error, match=message):
        SpectralClustering(2).fit(points)


def test_bad_rows_are_named_across_chunks_and_the_next_fit_works(client):
    model, bad = SpectralClustering(3, device="cpu"), POINTS.copy()
    bad[[7, 150], [0, 2]] = np.nan, np.inf
    with pytest.raises(ValueError, match=r"NaN or infinity in 2 of its 200 rows \(7, 150\)"):
        model.fit(da.from_array(bad, (100, 2)))
    bad[[7, 150]] = 0
    with pytest.raises(ValueError, match=r"only zeros, which have no direction, in 2 of its 200 rows"):
        SpectralClustering(3, metric="cosine", device="cpu").fit(da.from_array(bad, (100, 2)))
    with pytest.raises(ValueError, match="at least one row"):
        model.fit(X[X[:, 0] > 9])
    with pytest.raises(
        ValueError, match="=3 needs at least as many distinct points, got 2 among n_samples=200"
    ):
        model.fit(X[:, :1] > 0)
    labels = model.fit_predict(X[X[:, 0] > 0])  # chunks of unknown length
    assert len(labels) == (POINTS[:, 0] > 0).sum() and set(labels.compute()) == {0, 1, 2}


def test_a_scan_and_what_comes_with_it(client):
    model = SpectralSegmentation(device="cpu")
    with pytest.raises(ValueError, match=r"three columns.*\(200, 2\)"):
        model.fit(X[:, :2])
    with pytest.raises(ValueError, match=r"features must have X's 200 rows, got shape \(100,\)"):
        model.fit(X, features=X[:100, 0])
    with pytest.raises(ValueError, match="device='cuda:1' is not available on Dask"):
        SpectralSegmentation(device="cuda:1").fit(X)
    with pytest.raises(ValueError, match="ground must be True or False"):
        model.fit(X, ground=X[:, 0])
    with pytest.raises(ValueError, match="a count of those cannot be shared among parts"):
        SpectralSegmentation(2, device="cpu").fit(X)
