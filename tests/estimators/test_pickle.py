"""Saving a fitted model."""

import copy
import pickle
import pickletools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from gpuspectral import SpectralClustering, SpectralEmbedding, backends
from gpuspectral.estimators import storage


@pytest.mark.parametrize("parameters", [{}, {"affinity": "laplacian"}, {"metric": "precomputed"}], ids=str)
def test_a_loaded_model_answers_as_before(blobs, device, parameters):
    X = cdist(blobs[0], blobs[0][:120]) if "metric" in parameters else blobs[0]
    model = SpectralClustering(3, device=device, random_state=0, **parameters).fit(X[:120])
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    assert_array_equal(loaded.labels_, model.labels_)
    assert_array_equal(loaded.transform(X), model.transform(X))
    assert_array_equal(loaded.recut(2).labels_, model.recut(2).labels_)
    assert loaded.report_ == model.report_ and loaded._state.backend.device == model.report_.device


@pytest.mark.cuda
@pytest.mark.filterwarnings("ignore:Running on the CPU")
@pytest.mark.parametrize("kind", [SpectralClustering, SpectralEmbedding])
def test_a_model_fitted_on_a_gpu_loads_without_one(blobs, monkeypatch, kind):
    import cupy

    X = blobs[0]
    model = kind(3, device="cuda", random_state=0).fit(cupy.asarray(X[:120]))
    rows, expected, saved = model.embedding_.get(), model.transform(X), pickle.dumps(model)
    names = [text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)]
    assert not [name for name in names if "cupy" in name or "backends.cuda" in name]
    assert isinstance(model.embedding_, cupy.ndarray)
    monkeypatch.setattr(backends, "why_no_gpu", lambda: "no NVIDIA GPU is visible")
    loaded = pickle.loads(saved)
    assert isinstance(getattr(loaded, "labels_", rows), np.ndarray)
    with pytest.warns(UserWarning, match="The loaded model runs on cpu"):
        assert_allclose(loaded.transform(X), expected, atol=1e-5)
    assert_allclose(loaded.embedding_, rows, atol=1e-6)
    assert loaded.affinity_matrix_.shape == (120, 120)


def test_a_later_format_is_refused(blobs, monkeypatch):
    saved = pickle.dumps(SpectralClustering(3).fit(blobs[0]))
    monkeypatch.setattr(storage, "FORMAT", storage.FORMAT - 1)
    with pytest.raises(ValueError, match=f"saved in format {storage.FORMAT + 1}, and this gpuspectral reads"):
        pickle.loads(saved)


def test_a_file_names_only_the_estimator_and_its_loader(blobs):
    saved = pickle.dumps(SpectralClustering("auto", affinity="poly").fit(abs(blobs[0])), protocol=2)
    names = {
        text for code, text, _ in pickletools.genops(saved) if code.name == "GLOBAL" and "gpuspectral" in text
    }
    assert names == {
        "gpuspectral.estimators.clustering SpectralClustering",
        "gpuspectral.estimators.storage blank",
    }


def test_a_loaded_model_makes_what_the_fit_did_not_need(blobs):
    model = SpectralClustering(3, assign_labels="tree", random_state=0).fit(blobs[0])
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.tree_.to_linkage(), model.tree_.to_linkage())
    assert_array_equal(loaded.embedding_, model.embedding_)


def test_copies_and_memory_mapped_files(blobs, tmp_path):
    import joblib

    model = SpectralClustering(3, random_state=0).fit(blobs[0][:120])
    joblib.dump(model, tmp_path / "model")
    for twin in (copy.deepcopy(model), joblib.load(tmp_path / "model", mmap_mode="r")):
        assert_array_equal(twin.predict(blobs[0]), model.predict(blobs[0]))
        assert_array_equal(twin.recut(5).labels_, model.recut(5).labels_)
