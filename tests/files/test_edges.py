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


SPACED, TAGS = [f"n {node:02}" for node in NUMBERS], [f"#t{node:02}" for node in NUMBERS]
STRING = "protein1 protein2 fusion coexpression_score combined_score\n"
# Files that declare a graph, or can be nothing else: the text, the nodes, and whether it has weights.
DECLARED = {
    "header.csv": (listed("{a},{b}", "source,target\n"), NUMBERS, False),
    "weights.csv": (listed("{a},{b},{w}", "src,dst,weight\n"), NUMBERS, True),
    "quoted.csv": (listed('"{a}","{b}","{w}"', "src,dst,weight\n"), NUMBERS, True),
    "snap.txt": (listed("{a}\t{b}", "# Nodes: 30\n# FromNodeId\tToNodeId\n"), NUMBERS, False),
    "pandas.csv": (FRAME.to_csv(), NUMBERS, True),
    "gephi.csv": (
        listed("{a},{b},Undirected,7,,{w},1.5", "Source,Target,Type,Id,Label,Weight,km\n"),
        NUMBERS,
        True,
    ),
    "string.txt": (listed("n{a:02} n{b:02} 0 7 {w}", STRING), NAMES, True),
    "string.tsv": (listed("n{a:02}\tn{b:02}\t{w}", "#node1\tnode2\tcombined_score\n"), NAMES, True),
    "out.club": (listed("{a}\t{b} ", "% sym unweighted\n% 130 30 30\n"), NUMBERS, False),
    "out.messages": (listed("{a} {b} {w} 1700000000", "% asym positive\n"), NUMBERS, True),
    "konect.tsv": (listed("{a}\t{b}", "% sym unweighted\n"), NUMBERS, False),
    "comment.edges": (listed("{a} {b} {w}", "# my weighted graph\n"), NUMBERS, True),
    "networkx.txt": (listed("{a} {b} {{'color': 'red', 'weight': {w}}}"), NUMBERS, True),
    "networkx names.edgelist": (listed("n{a:02} n{b:02} {{}}"), NAMES, False),
    "networkx semicolons.txt": (listed("n {a:02};n {b:02};{{'weight': '{w}'}}\r"), SPACED, True),
    "networkx commas.csv": (listed("{a},{b},{{'weight': np.float64({w}), 'to': 'x'}}"), NUMBERS, True),
    "gaps.edges": (listed("1{a:02}7 1{b:02}7"), [10 * node + 1007 for node in NUMBERS], False),
    "other spacing.edges": (listed("{a}\t{b}\t{w}").replace("\t", " ", 2), NUMBERS, True),
    "other spacing.edgelist": (listed("n{a:02}\tn{b:02}\t{w}").replace("\t", "  ", 2), NAMES, True),
    "names.csv": (listed("n{a:02}, n{b:02}", "source,target\n"), NAMES, False),
    "bare names.txt": (listed("n{a:02} n{b:02}"), NAMES, False),
    "hashtags.csv": (listed("#t{a:02},#t{b:02},{w}", "# tags of May\nsource,target,weight\n"), TAGS, True),
    "hashtags.edges": (listed("#t{a:02} #t{b:02}", "# two words\n"), TAGS, False),
    "units.csv": (listed("{a:02}m,{b:02}m", "source,target\n"), [f"{n:02}m" for n in NUMBERS], False),
    "leading zeros.csv": (listed("{a:03},{b:03}", "source,target\n"), [f"{n:03}" for n in NUMBERS], False),
}
# Files that could also be points.
UNDECLARED = {
    "bare.txt": (listed("{b} {a} {w}"), NUMBERS, True),
    "bare pairs.tsv": (listed("{a}\t{b}"), NUMBERS, False),
    "floats.txt": (listed("{a:.6e} {b:.6e} {w:.6e}"), NUMBERS, True),
    "both directions.txt": (listed("{a} {b} {w}") + listed("{b} {a} {w}"), NUMBERS, True),
    "times.txt": (listed("{a} {b} {w} 1700000000"), NUMBERS, True),
    "other header.csv": (listed("{a},{b}", "u,v\n"), NUMBERS, False),
    "friends.csv": (listed("n{a:02},n{b:02},{w}", "user,friend,weight\n"), NAMES, True),
    "names and weights.txt": (listed("n{a:02} n{b:02} {w}"), NAMES, True),
}


def assert_is_the_graph(cloud, nodes=NUMBERS, weighted=True):
    assert cloud.fields["node"].tolist() == nodes
    np.testing.assert_array_equal(files.select(cloud).X.toarray(), WEIGHTS if weighted else WEIGHTS > 0)


@pytest.mark.parametrize("name", DECLARED)
def test_every_declared_form_is_the_same_graph(name, load):
    text, nodes, weighted = DECLARED[name]
    assert_is_the_graph(load(name, text), nodes, weighted)


@pytest.mark.parametrize("name", UNDECLARED)
def test_a_table_that_could_be_either_names_the_option(name, load):
    text, nodes, weighted = UNDECLARED[name]
    first = text.splitlines()[-1].replace(",", " ").split()[:2]
    with_loop = text + text.splitlines()[-1].replace(first[1], first[0], 1) + "\n"
    for table in (text, with_loop):
        with pytest.raises(ValueError, match=r"points \(--read-as points\) or edges .*--read-as graph"):
            files.select(load(name, table))
    assert load(name, text, read_as="points").graph is None
    assert_is_the_graph(load(name, text, read_as="graph"), nodes, weighted)


@pytest.mark.parametrize(
    "text",
    ["".join(f"{n} {n // 2}\n" for n in range(1, 40)), listed("n{a},n{b},1,2.5,3", "user,friend,a,b,c\n")],
    ids=["a tree", "names with many attributes"],
)
def test_edges_that_look_like_a_table_are_asked_about(text, load):
    with pytest.raises(ValueError, match="--read-as graph"):
        files.select(load("a.txt", text))


def test_any_extension_is_a_table_once_it_is_declared(load):
    with pytest.raises(ValueError, match="--read-as points or --read-as graph"):
        load("a.dat", listed("{a} {b} {w}"))
    assert_is_the_graph(load("a.dat", listed("{a} {b} {w}"), read_as="graph"))
    assert len(files.select(load("a.dat", listed("{a} {b} {w}"), read_as="points")).X) == len(EDGES)


def test_a_first_row_of_new_names_is_a_header_only_if_that_is_said(load):
    text = listed("n{a:02} n{b:02}", "ann bob\n")
    with pytest.raises(ValueError, match=r"'ann, bob' could be a header \(--header\) or data"):
        load("a.txt", text)
    assert_is_the_graph(load("a.txt", text, header=True), NAMES, False)
    assert len(load("a.txt", text, header=False)) == len(load("a.edges", text)) == 32
    assert len(load("a.ncol", listed("{a} {b}", "ann bob\n"))) == 32


def test_long_ids_stay_apart_wherever_they_first_come(load):
    ids = [1_200_000_000_000_000_001, 1_200_000_000_000_000_002]
    text = "source,target\n" + "1,2\n" * 900 + "1,{}\n,\n2,{}\n".format(*ids)
    assert load("a.csv", text).fields["node"].tolist() == [1, 2, *ids]
    assert load("a.csv", text.replace("\n,\n", "\n")).fields["node"].tolist() == [1, 2, *ids]
    with pytest.raises(ValueError, match="not a name or a whole number"):
        load("a.npy", np.array([[1, ids[0]], [2, ids[1]]], float), read_as="graph")


@pytest.mark.parametrize(
    ("text", "options"),
    [("% bip unweighted\n1 1\n1 2\n3 2\n", {}), ("1 1\n1 2\n3 2\n", {"read_as": "bipartite"})],
)
def test_the_sides_of_a_bipartite_graph_stay_apart(text, options, load, save):
    cloud = load("out.events", text, **options)
    assert np.argwhere(np.triu(cloud.graph.toarray())).tolist() == [[0, 2], [0, 3], [1, 3]]
    assert save("b.csv", cloud, [0] * 4).read_text() == "node,side,ClusterID\n1,1,0\n3,1,0\n1,2,0\n2,2,0\n"


def test_people_and_numbered_events_under_source_and_target(load):
    assert load("a.csv", "Source,Target\nann,1\nann,2\nbob,2\n").fields["node"].tolist() == [
        "1",
        "2",
        "ann",
        "bob",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Ann Lee Bob Ray {'weight': 2}\nBob Ray Cy Day {}\n", "A name with a space in it needs quotes"),
        ("New York Boston {}\nBoston Salem {}\nSalem Troy {}\n", "line 1 has 4 columns"),
        ("ann bob\nbob cy 1.5\ncy di 2\nbob di 1\n", "line 1 has 2 columns"),
        ("source target km\n1 2 7.5\n2 3 1.5\n", r"1 \(--columns source,target\) or .*source,target,km"),
    ],
)
def test_an_open_weight_or_name_is_asked_about(text, message, load):
    with pytest.raises(ValueError, match=message):
        load("a.edgelist", text)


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
    ("name", "table", "header"),
    [
        ("a.txt", RNG.integers(10**6, size=(300, 2)), ""),
        ("a.txt", RNG.integers(-20, 20, size=(300, 3)), ""),
        ("a.txt", np.argwhere(np.ones((20, 20))) + np.array([512_000, 5_403_000]), ""),
        ("a.txt", RNG.integers(20, size=(300, 2)) * [3, 1000] + [18, 9000], "age income"),
        ("a.txt", np.c_[RNG.permutation(300) + 100, np.arange(300) % 2 * 7], "pupil marks"),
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
    with pytest.raises(ValueError, match="--read-as points"):
        files.select(cloud)
    assert files.select(cloud, ["mass"]).X.tolist() == [[2.5], [3.5]]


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
    expected = 'node,ClusterID\n007,0\n\'@ann,1\n"Doe, J",2\nNA,3\n'
    assert save("b.csv", cloud, range(4)).read_text() == expected


def test_a_name_from_another_format_does_not_become_a_formula(tmp_path, save):
    pd.DataFrame({"source": ["=1+1"], "target": ["b"]}).to_parquet(tmp_path / "a.parquet")
    assert "\n'=1+1,0\n" in save("b.csv", files.read(tmp_path / "a.parquet"), [0, 1]).read_text()


@pytest.mark.parametrize(
    "text", ["1 0 1.0\n2 0 1.0\n2 1 1.0\n3 2 0.1\n4 3 1.0\n", "b,a\nc,a\nc,b\nd,c\ne,d\n"]
)
def test_a_few_edges_are_enough(text, load):
    assert (load("a.edges", text).graph > 0).sum(axis=0).tolist() == [2, 2, 3, 2, 1]


def test_two_columns_of_yes_and_no_are_no_graph(load):
    assert files.select(load("a.csv", "yes,no,1.5\nno,yes,2.5\n" * 20)).X.shape == (40, 1)
