"""Lists of edges, and tables of points that look like them."""

import io

import numpy as np
import pandas as pd
import pytest

from gpuspectral import files

RNG = np.random.default_rng(0)
UPPER = np.triu(RNG.random((30, 30)) < 0.3, 1) * RNG.integers(1, 9, (30, 30)) / 2
WEIGHTS = UPPER + UPPER.T
EDGES = [(a, b, UPPER[a, b]) for a, b in np.argwhere(UPPER)]
FRAME = pd.DataFrame(EDGES, columns=["source", "target", "weight"])
NUMBERS, NAMES = list(range(30)), [f"n{node:02}" for node in range(30)]


def listed(pattern, header=""):
    return header + "".join(pattern.format(a=a, b=b, w=w) + "\n" for a, b, w in EDGES)


SAVED_AS = {
    "header.csv": (listed("{a},{b}", "source,target\n"), NUMBERS, False),
    "weights.csv": (listed("{a},{b},{w}", "src,dst,weight\n"), NUMBERS, True),
    "bare.txt": (listed("{b} {a} {w}"), NUMBERS, True),
    "bare pairs.tsv": (listed("{a}\t{b}"), NUMBERS, False),
    "kinds.csv": (listed("{a},{b},knows"), NUMBERS, False),
    "floats.txt": (listed("{a:.6e} {b:.6e} {w:.6e}"), NUMBERS, True),
    "both directions.txt": (listed("{a} {b} {w}") + listed("{b} {a} {w}"), NUMBERS, True),
    "snap.txt": (listed("{a}\t{b}", "# Nodes: 30\n# FromNodeId\tToNodeId\n"), NUMBERS, False),
    "pandas.csv": (FRAME.to_csv(), NUMBERS, True),
    "other header.csv": (listed("{a},{b}", "user,friend\n"), NUMBERS, False),
    "gephi.csv": (listed("{a},{b},Undirected,7,{w}", "Source,Target,Type,Id,Weight\n"), NUMBERS, True),
    "networkx.txt": (listed("{a} {b} {{'color': 'red', 'weight': {w}}}"), NUMBERS, True),
    "networkx names.edgelist": (listed("n{a:02} n{b:02} {{}}"), NAMES, False),
    "gaps.edges": (listed("1{a:02}7 1{b:02}7"), [10 * node + 1007 for node in NUMBERS], False),
    "names.csv": (listed("n{a:02}, n{b:02}", "source,target\n"), NAMES, False),
    "bare names.txt": (listed("n{a:02} n{b:02}"), NAMES, False),
    "names and weights.txt": (listed("n{a:02} n{b:02} {w}"), NAMES, True),
    "proteins.txt": (listed("n{a:02} n{b:02} {w}", "protein1 protein2 combined_score\n"), NAMES, True),
    "two words.csv": (listed("n {a:02},n {b:02}", "who,knows\n"), [f"n {n:02}" for n in NUMBERS], False),
    "leading zeros.csv": (listed("{a:03},{b:03}", "source,target\n"), [f"{n:03}" for n in NUMBERS], False),
}


def assert_is_the_graph(cloud, nodes=NUMBERS, weighted=True):
    assert cloud.fields["node"].tolist() == nodes
    np.testing.assert_array_equal(files.select(cloud).X.toarray(), WEIGHTS if weighted else WEIGHTS > 0)


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_form_is_the_same_graph(name, load):
    text, nodes, weighted = SAVED_AS[name]
    assert_is_the_graph(load(name, text), nodes, weighted)


def test_edges_in_parquet_and_in_arrays(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    pairs = FRAME[["source", "target"]].to_numpy()
    np.savez(tmp_path / "a.npz", edges=pairs, weights=FRAME["weight"], y=np.zeros(30))
    np.savez(tmp_path / "b.npz", edge_index=pairs.T, edge_weight=FRAME["weight"])
    np.save(tmp_path / "a.npy", FRAME.to_numpy())
    for name in ("a.parquet", "a.npz", "b.npz"):
        assert_is_the_graph(files.read(tmp_path / name))
    with pytest.raises(ValueError, match="--read-as graph"):
        files.select(files.read(tmp_path / "a.npy"))
    assert_is_the_graph(files.read(tmp_path / "a.npy", read_as="graph"))


@pytest.mark.parametrize(
    "text",
    [
        listed("{a} {b}") + "3 3\n",
        listed("1{a:02}7 1{b:02}7"),
        listed("{a} {b} {w} 1700000000"),
        listed("{a},{b},{w}", "source,target,distance\n"),
    ],
    ids=["a loop", "gaps", "times", "distances"],
)
def test_a_table_that_could_be_either_names_the_option(text, load, tmp_path):
    cloud = load("a.txt", text)
    with pytest.raises(ValueError, match="--read-as points or --read-as graph"):
        files.select(cloud)
    assert len(files.select(files.read(tmp_path / "a.txt", read_as="points")).X) == len(cloud)
    assert len(files.read(tmp_path / "a.txt", read_as="graph", columns=[0, 1])) == 30


@pytest.mark.parametrize(
    ("name", "table", "header"),
    [
        ("a.txt", RNG.integers(10**6, size=(300, 2)), ""),
        ("a.txt", RNG.integers(-20, 20, size=(300, 3)), ""),
        ("a.txt", np.argwhere(np.ones((20, 20))) + np.array([512_000, 5_403_000]), ""),
        ("a.txt", RNG.integers(20, size=(300, 2)), "age income"),
        ("a.txt", np.c_[RNG.permutation(300) + 1, np.arange(300) % 2 * 7], "pupil marks"),
        ("a.txt", np.argwhere(UPPER), "x y"),
        ("a.xyz", np.argwhere(UPPER), ""),
    ],
    ids=["scattered", "negative", "a map's grid", "named", "one of each", "x and y", "a scan's extension"],
)
def test_whole_numbers_that_are_points(name, table, header, load):
    text = io.StringIO()
    np.savetxt(text, table, "%d", header=header)
    np.testing.assert_array_equal(files.select(load(name, text.getvalue())).X, table)


def test_a_source_and_a_target_that_are_no_nodes(load):
    cloud = load("a.csv", "source,target,mass\nweb,1,2.5\nbook,0,3.5\n")
    assert files.select(cloud).columns == ("mass",)


def test_repeats_add_up_and_the_heavier_direction_counts(load):
    graph = load("a.csv", "source,target,weight\na,b,1\na,b,2\nb,a,2.5\n,,\nb,c,4\n").graph
    assert graph.toarray().tolist() == [[0, 3, 0], [3, 0, 4], [0, 4, 0]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,b,1\nb,c,-2\n", "line 3: '-2.0' in the column 'weight' is not a weight of 0 or more"),
        ("a,b,1\nb,c,2\nc,d,heavy\n", "line 4: 'heavy' in the column 'weight'"),
        ("a,b,1\nb,,2\n", "line 3: the missing value in the column 'target'"),
        ("0,1,\n1,2,0.5\n2,3,1.5\n", "line 2: the missing value in the column 'weight'"),
        ("a,b,\nb,c,0.5\nc,d,1.5\n", "line 2: the missing value in the column 'weight'"),
        ("a,b,#DIV/0!\nb,c,0.5\nc,d,1.5\n", "line 2: '#DIV/0!' in the column 'weight'"),
        ("1,2,1\n2,,2\n", "line 3: the missing value in the column 'target'"),
    ],
)
def test_a_bad_edge_is_named(rows, message, load):
    with pytest.raises(ValueError, match=message):
        load("a.csv", "source,target,weight\n" + rows)


def test_the_names_of_nodes_stay_text(load, save):
    cloud = load("a.csv", 'source,target\nNA,007\n"Doe, J",NA\n007,@ann\n')
    expected = 'node,ClusterID\n007,0\n@ann,1\n"Doe, J",2\nNA,3\n'
    assert save("b.csv", cloud, range(4)).read_text() == expected


def test_a_name_from_another_format_does_not_become_a_formula(tmp_path, save):
    pd.DataFrame({"source": ["=1+1"], "target": ["b"]}).to_parquet(tmp_path / "a.parquet")
    assert "\n'=1+1,0\n" in save("b.csv", files.read(tmp_path / "a.parquet"), [0, 1]).read_text()


@pytest.mark.parametrize(
    "text", ["1 0 1.0\n2 0 1.0\n2 1 1.0\n3 2 0.1\n4 3 1.0\n", "b,a\nc,a\nc,b\nd,c\ne,d\n"]
)
def test_a_few_edges_are_enough(text, load):
    assert (load("a.txt", text).graph > 0).sum(axis=0).tolist() == [2, 2, 3, 2, 1]


def test_two_columns_of_yes_and_no_are_no_graph(load):
    assert files.select(load("a.csv", "yes,no,1.5\nno,yes,2.5\n" * 20)).X.shape == (40, 1)
