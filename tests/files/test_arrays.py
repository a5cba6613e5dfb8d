"""NumPy files, graphs and Parquet."""

import gzip
import io
import json
import pickle
import re

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from gpuspectral import files

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

BANNER = "%%MatrixMarket matrix coordinate real general\n% a comment, with words\n"


@pytest.mark.parametrize("columns", [1, 4, 64])
def test_npy_is_mapped_and_not_copied(columns, load):
    array = np.random.default_rng(0).random((20, columns), np.float32)
    X = files.select(load("a.npy", array)).X
    assert isinstance(X, np.memmap)
    assert X.dtype == np.float32
    np.testing.assert_array_equal(X, array)


def test_npy_output_is_the_labels_alone(load, save, xyz, labels):
    np.testing.assert_array_equal(np.load(save("b.NPY", load("a.npy", xyz), labels)), labels)


def test_npz_of_features_and_targets(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(4), y=np.arange(4), names=np.array(["a", "b"]))
    assert files.select(files.read(tmp_path / "a.npz")).columns == ("X",)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
@pytest.mark.parametrize("bare", [False, True])
def test_nothing_is_unpickled(suffix, bare, load):
    file = io.BytesIO()
    if bare:
        pickle.dump(Trap(), file)
    else:
        (np.save if suffix == ".npy" else np.savez)(file, np.array([Trap()], object))
    with pytest.raises(ValueError, match="cannot read") as caught:
        load("a" + suffix, file.getvalue())
    assert "was unpickled" not in str(caught.value)


@pytest.mark.parametrize("array", [np.zeros((2, 2, 2)), np.ones((3, 2), complex), np.array(["a"])])
def test_an_array_that_is_no_table_of_numbers(array, load):
    with pytest.raises(ValueError, match="real numbers, one row a point"):
        load("a.npy", array)


@pytest.mark.parametrize(("name", "write"), [("a.npz", sp.save_npz), ("a.mtx", scipy.io.mmwrite)])
def test_graphs(name, write, tmp_path, save):
    graph = sp.csr_array([[0, 0.5, 0], [0.5, 0, 2], [0, 2, 0]])
    write(tmp_path / name, graph)
    cloud = files.read(tmp_path / name)
    np.testing.assert_array_equal(files.select(cloud).X.toarray(), graph.toarray())
    assert save("b.csv", cloud, [0, 1, 1]).read_text() == "node,ClusterID\n0,0\n1,1\n2,1\n"


def test_matrix_market_whose_last_line_has_no_end(load):
    assert load("a.mtx", BANNER + "2 2 1\n1 2 0.5 ").graph[0, 1] == 0.5


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("2 2 1\n1 2 0,5\n", "line 4 .*','"),
        ("2 2 1\n1 2 5\0\n", "x00"),
        ("2 2 2\n1 2 5\n", "Truncated"),
    ],
)
def test_damaged_matrix_market(body, message, load):
    with pytest.raises(ValueError, match=message):
        load("a.mtx", BANNER + body)


def test_a_graph_with_an_index_out_of_range(tmp_path):
    np.savez(tmp_path / "a.npz", format="csr", shape=[2, 2], data=[1.0], indices=[99], indptr=[0, 1, 1])
    with pytest.raises(ValueError, match="indices"):
        files.read(tmp_path / "a.npz")


def test_parquet_keeps_its_schema_and_clusters_its_embeddings(tmp_path, save):
    table = pa.table(
        {
            "text": ["=1+1", None],
            "id": [2**60 + 1, None],
            "when": pa.array([1, 2], pa.timestamp("ns", "UTC")),
            "stars": [5, 3],
            "embedding": pa.array([[1, 2, 3], [4, 5, 6]], pa.list_(pa.float32())),
        },
        metadata={"geo": "kept"},
    )
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=1)
    cloud = files.read(tmp_path / "a.parquet")
    assert files.select(cloud).X.tolist() == [[1, 2, 3], [4, 5, 6]]

    written = pq.read_table(save("b.parquet", cloud, [1, 0]))
    assert written.drop_columns("ClusterID").equals(
        pq.read_table(tmp_path / "a.parquet"), check_metadata=True
    )
    first = pd.read_csv(save("b.csv", cloud, [1, 0]), dtype=str).iloc[0]
    assert (first["text"], first["id"], first["embedding_2"]) == ("'=1+1", str(2**60 + 1), "3.0")


def test_a_missing_embedding_is_named_and_no_other_column_stands_in(tmp_path):
    pq.write_table(pa.table({"stars": [5, 3], "embedding": [[1.0, 2.0], None]}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="'embedding' must hold 2 numbers in every row, but row 1 has 0"):
        files.select(files.read(tmp_path / "a.parquet"))


RECORDS = np.rec.fromarrays([[1.5, 4], [2, 5], [3, 6], ["oak", "ash"]], names="x,y,z,name")
XYZ = [[1.5, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    "arrays",
    [
        {"cloud": RECORDS},
        {"cloud": RECORDS.reshape(1, 2)},
        {"cloud": RECORDS, "y": [0, 1], "pose": np.eye(2)[0, :1]},
        {"colors": np.zeros((2, 3)), "points": XYZ},
    ],
    ids=["records", "a grid of records", "records and more", "a colour before the position"],
)
def test_a_scan_in_npz(arrays, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    cloud = files.read(tmp_path / "a.npz")
    assert (cloud.coordinates, files.select(cloud).X.tolist()) == (("x", "y", "z"), XYZ)


@pytest.mark.parametrize(("name", "write"), [("a.npz", sp.save_npz), ("a.mtx", scipy.io.mmwrite)])
def test_wide_sparse_rows_stay_sparse(name, write, tmp_path, save):
    rows = sp.coo_array(([1, 2, 3], ([0, 2, 2], [5, 7, 10**9])), shape=(3, 10**9 + 1))
    write(tmp_path / name, rows)
    cloud = files.read(tmp_path / name)
    assert cloud.graph is None and (rows.tocsr() != files.select(cloud).X).nnz == 0
    assert save("b.csv", cloud, [0, 1, 1]).read_text() == "row,ClusterID\n0,0\n1,1\n2,1\n"


def test_a_square_sparse_matrix_can_be_read_as_points(tmp_path):
    sp.save_npz(tmp_path / "a.npz", sp.eye_array(3, format="csr"))
    cloud = files.read(tmp_path / "a.npz", read_as="points")
    assert cloud.graph is None
    np.testing.assert_array_equal(files.select(cloud).X.toarray(), np.eye(3, 4))  # no longer square


def test_cell_ranger_s_cells_are_its_columns(tmp_path, load):
    (tmp_path / "barcodes.tsv.gz").write_bytes(gzip.compress(b"AAC-1\nAAG-1\n"))
    cloud = load("matrix.mtx.gz", gzip.compress((BANNER + "3 2 2\n1 2 5\n3 1 4\n").encode()))
    assert cloud.fields["barcode"].tolist() == ["AAC-1", "AAG-1"]
    assert files.select(cloud).X.toarray().tolist() == [[0, 0, 4], [5, 0, 0]]


def safetensors(**tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (kind, values) in tensors.items():
        span = [len(data), len(data) + values.nbytes]
        header[name], data = (
            {"dtype": kind, "shape": values.shape, "data_offsets": span},
            data + values.tobytes(),
        )
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


@pytest.mark.parametrize("kind", ["F32", "F16", "BF16", "I8"])
def test_embeddings_in_safetensors(kind, load):
    pytest.importorskip("safetensors")
    X = np.arange(-5, 5, dtype="<f4").reshape(2, 5)
    stored = {"F32": X, "F16": X.astype("<f2"), "BF16": X.view("<u2")[:, 1::2], "I8": X.astype("i1")}[kind]
    data = safetensors(ids=("I64", np.array([7, 9])), vectors=(kind, stored))
    np.testing.assert_array_equal(files.select(load("a.safetensors", data)).X, X)
    with pytest.raises(ValueError, match="truncated"):
        load("b.safetensors", data[:-1])


IDS, VECTORS = np.arange(60).reshape(2, 30), np.array([[1.5, 2, 3, 4], [5, 6, 7, 8]])


@pytest.mark.parametrize(
    ("arrays", "columns", "expected"),
    [
        ({"input_ids": IDS, "sentence_embeddings": VECTORS}, None, VECTORS),
        ({"rgba": VECTORS, "xyz": XYZ}, None, XYZ),
        ({"faces": np.ones((9, 3), int), "vertices": XYZ}, None, XYZ),
        ({"train": np.ones((9, 4)), "test": VECTORS}, ["test"], VECTORS),
    ],
    ids=["token ids", "colours", "faces", "named"],
)
def test_an_archive_s_array_is_chosen_by_name_and_not_by_size(arrays, columns, expected, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    cloud = files.read(tmp_path / "a.npz", columns=columns)
    np.testing.assert_array_equal(files.select(cloud, columns).X, expected)


def test_matrices_with_no_telling_name_are_asked_about(tmp_path):
    np.savez(tmp_path / "a.npz", first=IDS, second=VECTORS)
    pq.write_table(pa.table({"first": list(IDS), "second": list(VECTORS)}), tmp_path / "a.parquet")
    for name in ("a.npz", "a.parquet"):
        with pytest.raises(ValueError, match=r"first, second could each .* --columns first"):
            files.select(files.read(tmp_path / name))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"points": XYZ, "features": VECTORS}, "points, features could each"),
        ({"input_ids": IDS, "embeddings": np.ones((2, 30, 4))}, r"one row for each point.*embeddings"),
    ],
)
def test_no_other_array_stands_in(arrays, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        files.read(tmp_path / "a.npz")


def test_an_archive_of_edges_and_features_is_asked_about(tmp_path):
    np.savez(tmp_path / "a.npz", edge_index=[[0, 1, 1], [1, 0, 1]], x=VECTORS)
    with pytest.raises(ValueError, match=re.escape("graph (--read-as graph) or points (--columns x)")):
        files.read(tmp_path / "a.npz")
    assert files.read(tmp_path / "a.npz", read_as="graph").graph.toarray().tolist() == [[0, 1], [1, 1]]
    assert files.select(files.read(tmp_path / "a.npz", columns=["x"]), ["x"]).X.shape == (2, 4)


def test_more_nodes_than_the_memory_holds_are_refused_unallocated(load, tmp_path):
    with pytest.raises(MemoryError, match="900,000,000,000 rows need over"):
        load("a.mtx", BANNER + "900000000000 900000000000 1\n1 2 1\n")
    np.savez(tmp_path / "a.npz", format="coo", shape=[9 * 10**11] * 2, data=[1.0], row=[0], col=[1])
    with pytest.raises(MemoryError, match="rows need over"):
        files.read(tmp_path / "a.npz")


def test_prices_that_parquet_stores_as_text_are_not_passed_over(tmp_path):
    pq.write_table(pa.table({"stars": [5, 3], "price": ["$50", "$7"]}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"'price' holds text such as '\$50'"):
        files.select(files.read(tmp_path / "a.parquet"))
