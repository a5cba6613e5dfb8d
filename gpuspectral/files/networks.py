"""GML, GraphML and Pajek, through NetworkX. The rows are the file's nodes, with their attributes."""

import re
import shlex
from pathlib import Path
from typing import Any

import networkx
import numpy as np

from .arrays import require_room
from .cloud import Cloud, Options
from .edges import graph_cloud, weight_among
from .extensions import extension, read_text
from .fields import with_axes


def read(path: Path, options: Options) -> Cloud:
    text = read_text(path).replace("\r", "\n")
    if extension(path) == ".gml":  # published files repeat edges and labels, which NetworkX must be told
        original = networkx.parse_gml(re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1), None)
    else:
        original = networkx.parse_graphml(text) if extension(path) == ".graphml" else _pajek(text)
    graph = networkx.convert_node_labels_to_integers(original)
    keys = {key: None for attributes in graph.nodes.values() for key in attributes}
    fields = {key: _column([value for _, value in graph.nodes(data=key)]) for key in keys}
    named = sorted({key for attributes in graph.edges.values() for key in attributes})
    key, *others = options.columns or weight_among(named) or ["weight"]
    if others or (options.columns and key not in named):
        raise ValueError(f"name the edges' weight with --columns: their attributes are {', '.join(named)}")
    edges = graph.edges(data=key, default=graph.graph.get("edge_default", {}).get(key, 1))
    table = np.array(list(edges), np.float64).reshape(-1, 3).T
    return graph_cloud(with_axes(fields, {"node": _column(list(original))}), table[:2].astype(int), table[2])


def _pajek(text: str) -> Any:
    """NetworkX needs a line for each vertex and merges those of one label, so it gets only their numbers."""
    text = re.sub(r"(?im)^\s*\*(edges|arcs)\b.*", "*arcs", re.sub(r"(?m)^\s*%.*", "", text))
    parts = re.search(r"(?ims)\*vertices\s+(\d+)[^\n]*(.*?)^(\*.*)", text)
    if not parts or re.search(r"(?im)^\s*\*(?!arcs\s|matrix\s)", parts[3]):
        raise ValueError("a Pajek network must be *Vertices and then only *Edges, *Arcs or *Matrix")
    require_room(count := int(parts[1]))
    vertices = [f"{number} {number}" for number in range(1, count + 1)]
    graph = networkx.parse_pajek([f"*vertices {count}", *vertices, *filter(None, parts[3].split("\n"))])
    if len(graph) != count:
        raise ValueError(f"an edge has the end {list(graph)[count]!r}, and there are {count:,} vertices")
    labels = dict(words[:2] for words in map(shlex.split, parts[2].split("\n")) if len(words) > 1)
    for number, attributes in graph.nodes.items():
        attributes["label"] = labels.get(attributes.pop("id"), number)
    return networkx.relabel_nodes(graph, int)


def _column(values: list[Any]) -> np.ndarray:
    are_numbers = all(isinstance(value, int | float) for value in values)
    return np.array(values) if are_numbers else np.array([v if v is None else str(v) for v in values], object)
