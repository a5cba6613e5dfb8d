"""What each released format saved opens whole. `cases.py` wrote the files, format 1's with version 0.1."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from gpuspectral import SpectralClustering, datasets, pipeline

FILES = sorted(Path(__file__).parent.glob("format*/*.pkl"))
# New rows are placed by today's rules. Their labels are always the same, but in these files some coordinates
# move, and this share of them stays within 0.1.
MOVED = {
    "format1/regularised": 0.96,  # version 0.1 regularised by edges between all pairs
    "format1/strays": 0.75,  # two of the eight rows are far outliers, whose edges are now all equally faint
    "format1/strays_on_cuda": 0.75,
    "format2/distances": 0.91,  # one row's neighbourhood now ends where its distances jump
}
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
    "ignore:Running on the CPU",
    "ignore:The loaded model runs on",
)


def test_every_format_has_files():
    from gpuspectral.estimators.storage import FORMAT

    assert {path.parent.name for path in FILES} == {f"format{version + 1}" for version in range(FORMAT)}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_answers_as_it_did(path):
    answers = dict(np.load(path.with_suffix(".npz")))
    new = answers.pop("new", None)
    new = sparse.csr_array(new) if path.stem == "listed" else new
    loaded = pickle.loads(path.read_bytes())
    for model in (loaded, pickle.loads(pickle.dumps(loaded))):
        for name, expected in answers.items():
            found = getattr(model, name) if name.endswith("_") else getattr(model, name)(new)
            found = found.toarray() if sparse.issparse(found) else found
            if name == "transform" and (share := MOVED.get(f"{path.parent.name}/{path.stem}")):
                assert np.mean(abs(found - expected) <= 0.1) >= share
            else:
                np.testing.assert_allclose(found, expected, atol=1e-4, err_msg=name)
        assert model.report_.seconds and model.get_params()
        if "predict" in answers:
            assert len(set(model.recut(4).labels_) - {-1}) == 4 and model.recut("auto").n_clusters_ >= 1
            assert len(model.tree_.to_linkage()) == len(model.labels_) - 1
            labels, k = model.labels_, model.n_clusters_
            np.testing.assert_array_equal(model.tree_.labels(k), labels)
            np.testing.assert_array_equal(labels[model.clusters_["exemplar"]], np.arange(k))
            np.testing.assert_array_equal(model.split(0, 2).merge([0, k]).labels_, labels)
            assert model.predict_proba(new).shape[1] == k and model.probabilities_.max() > 0.5
            assert k in model.levels_ if path.stem == "auto" else model.levels_ is None
            assert np.mean(model.recut(k, noise=True).labels_ >= 0) > 0.5


def test_an_embedding_that_was_solved_after_the_fit_is_saved(monkeypatch):
    """Another machine's solver may turn the vectors over, and a later step of a pipeline would not know."""
    X = datasets.embeddings(600, dimensions=16)[0]
    model = SpectralClustering("auto", random_state=0, device="cpu").fit(X[:500])
    expected = model.transform(X[500:])
    monkeypatch.delattr(pipeline, "eigenvectors")
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    np.testing.assert_array_equal(loaded.transform(X[500:]), expected)
    np.testing.assert_array_equal(loaded.eigenvalues_, model.eigenvalues_)
