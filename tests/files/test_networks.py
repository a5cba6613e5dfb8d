"""GML, GraphML and Pajek, as NetworkX writes them and as they are published."""

import numpy as np
import pytest

from gpuspectral import files

nx = pytest.importorskip("networkx")


@pytest.mark.parametrize("suffix", ["gml", "graphml", "net", "gml.gz"])
def test_a_network_as_networkx_writes_it(suffix, tmp_path):
    graph = nx.les_miserables_graph()
    write = {"net": nx.write_pajek, "graphml": nx.write_graphml}.get(suffix, nx.write_gml)
    write(graph, tmp_path / f"a.{suffix}")
    cloud = files.read(tmp_path / f"a.{suffix}")
    assert cloud.fields.get("label", cloud.fields["node"]).tolist() == list(graph)
    np.testing.assert_array_equal(cloud.graph.toarray(), nx.to_numpy_array(graph))


GML = """Creator "by hand"
graph
[
  node [ id 1 label "=Zoë" club 2 ]
  node [ id 2 label "=Zoë" club 3 ]
  node [ id 3 label "alone" club 3 ]
  edge [ source 1 target 2 value 1.5 ]
  edge [ source 2 target 1 value 1 ]
]
"""


def test_gml_with_repeated_labels_and_edges_and_a_lone_node(load, save):
    cloud = load("a.gml", GML)
    assert cloud.graph.toarray().tolist() == [[0, 2.5, 0], [2.5, 0, 0], [0, 0, 0]]
    rows = ["node,label,club,ClusterID", "1,'=Zoë,2,0", "2,'=Zoë,3,0", "3,alone,3,1"]
    assert save("b.csv", cloud, [0, 0, 1]).read_text("utf-8").splitlines() == rows


def test_two_attributes_that_could_be_the_weight(load):
    text = GML.replace("value 1.5", "value 1.5 score 7")
    with pytest.raises(ValueError, match=r"--columns.*score, value"):
        load("a.gml", text)
    assert load("a.gml", text, columns=["score"]).graph[0, 1] == 8


@pytest.mark.parametrize("vertices", ["", '1 "a b"\r\n2 "a b" 0.1 0.2\r\n3 c\r\n'])
def test_pajek_with_arcs_and_edges(vertices, load):
    cloud = load("a.net", f"% note\r\n*Vertices  3\r\n{vertices}*Arcs\r\n1 2 2\r\n*Edges\r\n2 3\r\n")
    assert cloud.graph.toarray().tolist() == [[0, 2, 0], [2, 0, 1], [0, 1, 0]]
    assert cloud.fields["label"].tolist() == (["a b", "a b", "c"] if vertices else ["1", "2", "3"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.net", "*Vertices 3\n*Edgeslist\n1 2 3\n", r"only \*Edges"),
        ("a.net", "*Vertices 3\n*Edges\n1 4\n", "the end '4'"),
        ("a.gml", GML[:-9], "damaged, truncated"),
        ("a.graphml", "<graphml><graph>", "damaged, truncated"),
    ],
)
def test_what_cannot_be_read_is_named(name, text, message, load):
    with pytest.raises(ValueError, match=message):
        load(name, text)
