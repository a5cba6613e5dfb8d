"""NetworkX and igraph graphs as adjacency matrices. Neither library is imported unless the caller has."""

import sys
from typing import Any

import numpy as np
import scipy.sparse


def is_network(X: Any) -> bool:
    return _is_graph_of("networkx", X) or _is_graph_of("igraph", X)


def adjacency(graph: Any, name: str = "X") -> scipy.sparse.coo_array:
    """A row for each node, in the graph's own order. An edge weighs its "weight", or 1 if it has none.

    Parallel edges add up, and a directed edge is in its source's row only.
    """
    if _is_graph_of("networkx", graph):
        numbers = {node: number for number, node in enumerate(graph)}
        edges = list(graph.edges(data="weight"))
        size, ends = len(numbers), [(numbers[source], numbers[target]) for source, target, _ in edges]
        given = [weight for _, _, weight in edges]
    else:
        size, ends = graph.vcount(), graph.get_edgelist()
        given = graph.es["weight"] if "weight" in graph.es.attributes() else [None] * len(ends)
    if size == 0:
        raise ValueError(f"{name} is a graph with no nodes")
    try:
        weights = np.fromiter((1 if weight is None else weight for weight in given), float, len(given))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is a graph whose 'weight' is not a number on every edge: {error}") from None
    rows, columns = np.array(ends, np.int32).reshape(-1, 2).T
    if not graph.is_directed():
        back = rows != columns
        rows, columns = np.r_[rows, columns[back]], np.r_[columns, rows[back]]
        weights = np.r_[weights, weights[back]]
    return scipy.sparse.coo_array((weights, (rows, columns)), (size, size))


def _is_graph_of(library: str, X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), "Graph", ()))
