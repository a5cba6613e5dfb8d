"""AnnData, laid out with h5py by the rules of its specification."""

import numpy as np
import pytest
import scipy.sparse as sp

from gpuspectral import files

h5py = pytest.importorskip("h5py")

COUNTS = np.array([[0, 2, 0, 1], [3, 0, 0, 0], [0, 0, 5, 4]], np.float32)


def annotated(path, layout="csr", reduced=None):
    with h5py.File(path, "w") as file:
        if layout == "dense":
            file["X"] = COUNTS
        else:
            matrix = sp.csr_array(COUNTS).asformat(layout)
            for part in ("data", "indices", "indptr"):
                file[f"X/{part}"] = getattr(matrix, part)
            file["X"].attrs.update({"encoding-type": f"{layout}_matrix", "shape": matrix.shape})
        file["obs/_index"], file["obs/ClusterID"] = ["AAC", "AAG", "ACT"], [7, 8, 9]
        file["obs/type/codes"], file["obs/type/categories"] = np.array([1, -1, 0], "i1"), ["B", "T"]
        file["obs/age/values"], file["obs/age/mask"] = [30, 0, 50], [False, True, False]
        file["obs"].attrs.update({"_index": "_index", "column-order": ["type", "age", "ClusterID"]})
        if reduced is not None:
            file["obsm/X_umap"], file["obsm/X_pca"] = np.zeros((3, 2)), reduced
    return files.read(path)


@pytest.mark.parametrize("layout", ["csr", "csc", "dense"])
def test_counts_are_clustered_as_they_are_stored(layout, tmp_path):
    X = files.select(annotated(tmp_path / "a.h5ad", layout)).X
    assert sp.issparse(X) == (layout != "dense")
    np.testing.assert_array_equal(sp.csr_array(X).toarray(), COUNTS)


def test_principal_components_come_before_the_counts(tmp_path):
    cloud = annotated(tmp_path / "a.h5ad", reduced=np.eye(3))
    assert (files.select(cloud).columns, files.select(cloud).X.tolist()) == (("X_pca",), np.eye(3).tolist())
    assert files.select(cloud, ["X"]).X.shape == COUNTS.shape
    with pytest.raises(ValueError, match="give names from X_pca, X, X_umap"):
        files.select(cloud, ["X_tsne"])


def test_the_label_joins_the_annotations(tmp_path, save):
    cloud = annotated(tmp_path / "a.h5ad")
    with h5py.File(save("b.h5ad", cloud, [1, 0, 1])) as file:
        assert list(file["obs"].attrs["column-order"]) == ["type", "age", "ClusterID_1", "ClusterID"]
        assert (list(file["obs/ClusterID"]), list(file["obs/ClusterID_1"])) == ([1, 0, 1], [7, 8, 9])
        assert list(file["X/data"]) == [2, 1, 3, 5, 4]
    rows = ["_index,type,age,ClusterID_1,ClusterID", "AAC,T,30.0,7,1", "AAG,,nan,8,0", "ACT,B,50.0,9,1"]
    assert save("b.csv", cloud, [1, 0, 1]).read_text().splitlines() == rows


def test_another_format_cannot_become_h5ad(load):
    with pytest.raises(ValueError, match=r"only an \.h5ad input"):
        files.check_fields("b.h5ad", load("a.npy", np.eye(5)))
