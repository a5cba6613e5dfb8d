"""Refusals, errors, progress and the report."""

import gc
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from sklearn.exceptions import NotFittedError

import gpuspectral
from gpuspectral import SpectralClustering
from gpuspectral.labels import assign
from gpuspectral.report import Report


@pytest.mark.parametrize(
    "name, value, rule",
    [
        ("n_clusters", 0, "an integer of at least 1, or 'auto'"),
        ("n_clusters", 2.0, "an integer of at least 1, or 'auto'"),
        ("n_neighbors", True, "an integer of at least 1, or None"),
        ("gamma", float("nan"), "a finite number above 0"),
        ("affinity", "knn", "one of 'nearest_neighbors'"),
        ("assign_labels", ["kmeans"], "one of 'auto', 'tree', 'kmeans'"),
        ("random_state", -1, "an integer of at least 0"),
        ("output_type", "torch", "one of None, 'input'"),
        ("device", "gpu", "'auto', 'cpu', 'cuda' or 'cuda:N'"),
    ],
)
def test_a_bad_parameter_is_named_with_its_rule_and_value(blobs, name, value, rule):
    with pytest.raises(ValueError, match=f"^{name} must be {rule}") as caught:
        SpectralClustering(**{name: value}).fit(blobs[0])
    assert str(caught.value).endswith(f"got {value!r}")


def test_bad_input_is_refused_with_its_cause(blobs, device):
    X, holed = blobs[0], blobs[0].copy()
    holed[3::10, 1] = [np.nan, np.inf] * 9
    for data, weights, parameters, message in [
        (holed, None, {}, r"NaN or infinity in 18 of its 180 rows \(3, 13, 23, 33, 43, …\)"),
        (holed, None, {"affinity": "poly"}, "NaN or infinity in 18 of its 180 rows"),
        (np.ma.masked_invalid(holed), None, {}, "NaN or infinity in 18 of its 180 rows"),
        (X, None, {"affinity": "linear"}, "negative affinities"),
        (X, None, {"affinity": "chi2"}, "negative values.*is for histograms"),
        (X, None, {"affinity": "precomputed"}, r"needs a square matrix, got shape \(180, 2\)"),
        (np.tile(X[:2], (50, 1)), None, {}, "n_clusters=3 needs at least as many distinct points, got 2"),
        (X, np.ones(5), {}, "sample_weight must hold one number for each of the 180 rows"),
        (X, -np.arange(180), {}, "sample_weight has .* negative in 179 of its 180 rows"),
        (X, 0, {}, "sample_weight must have a positive entry"),
    ]:
        with pytest.raises(ValueError, match=message):
            SpectralClustering(3, device=device, **parameters).fit(data, sample_weight=weights)


def test_what_cannot_fit_is_refused_before_it_is_allocated(device):
    with pytest.raises(
        MemoryError, match=r"affinity='poly' gives a graph of 90,000,000,000 entries.* GB free"
    ):
        SpectralClustering(affinity="poly", device=device).fit(np.zeros((300_000, 1)))
    with pytest.raises(MemoryError, match=r"X is sparse.*TruncatedSVD"):
        gpuspectral.k_means(scipy.sparse.csr_array((1000, 10**9)), 2, device=device)


def test_a_parameter_with_no_effect_is_pointed_out(blobs):
    with pytest.warns(UserWarning, match="gamma=1.0 has no effect without affinity='rbf'") as caught:
        SpectralClustering(3, gamma=1.0).fit(blobs[0])
    assert caught[0].filename == __file__


def interrupt(*_, **__):
    raise KeyboardInterrupt


def test_an_interrupted_fit_leaves_no_model_and_the_next_works(blobs, device, monkeypatch):
    model = SpectralClustering(3, device=device, random_state=0)
    expected = model.fit_predict(blobs[0])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(assign, "kmeans", interrupt)
        model.fit(blobs[0])
    with pytest.raises(NotFittedError):
        model.predict(blobs[0])
    assert not hasattr(model, "labels_") and np.array_equal(model.fit_predict(blobs[0]), expected)


@pytest.mark.cuda
def test_device_memory_is_released_even_while_the_traceback_is_kept(blobs, monkeypatch):
    import cupy

    pool, model = cupy.get_default_memory_pool(), SpectralClustering(3, device="cuda")
    SpectralClustering(3, device="cuda").fit(blobs[0])  # what is cached for good is cached by now
    gc.collect()
    before = pool.used_bytes()
    model.fit(blobs[0])
    assert pool.used_bytes() > before
    monkeypatch.setattr(assign, "kmeans", interrupt)
    with pytest.raises(KeyboardInterrupt) as kept:
        model.fit(blobs[0])
    assert kept.tb is not None and pool.used_bytes() <= before


@pytest.mark.filterwarnings("error")
def test_a_fit_is_silent_unless_verbose(blobs, device, capsys):
    report = SpectralClustering(3, device=device).fit(blobs[0]).report_
    assert capsys.readouterr() == ("", "")
    assert list(report.seconds) == ["points", "neighbours", "graph", "eigenvectors", "labels"]
    SpectralClustering(3, device=device, verbose=True).fit(blobs[0])
    shown = capsys.readouterr().err
    assert 0 <= shown.index("neighbours") < shown.index("eigenvectors") < shown.index("done")


def test_the_report_shows_as_a_table():
    report = Report(
        "cuda:0", "A <GPU>", {"graph": 0.0021, "labels": 1.5}, False, 1200, 30.2, repairs=["a & b"]
    )
    assert repr(report).splitlines() == [
        "device    cuda:0 (A <GPU>)",
        "graph     2.1 ms",
        "labels    1.50 s",
        "total     1.50 s",
        "solver    DID NOT CONVERGE: 1,200 products, 30 graph passes",
        "repaired  a & b",
    ]
    page = report._repr_html_()
    assert page.count("<tr>") == 6 and "A &lt;GPU&gt;" in page and "a &amp; b" in page


def test_every_public_name_exists_and_importing_loads_none_of_them():
    assert all(getattr(gpuspectral, name).__name__ == name for name in gpuspectral.__all__)
    script = "import sys, gpuspectral; sys.exit(bool({'numpy', 'sklearn', 'cupy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", script], check=True)
