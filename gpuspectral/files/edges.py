"""Tables that list edges: when a table is one, and its graph, which has a row for each node."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import scipy.sparse

from .cloud import Cloud, Options, abridged
from .fields import Fields, counts_rows, field_key, find_ends, flattened, is_numeric, is_whole
from .selection import column_names, is_bookkeeping, numbers_in, require

_WEIGHT_NAME = re.compile(r"w|value|rating|.*(weight|score|count|strength|similarity|affinity|frequency)s?")
_WHOLE = re.compile(r"(0|-?[1-9]\d{0,18})(\.0+)?|\d\.\d+e\+(0\d|1[0-4])")  # also as np.savetxt writes them
_FEWEST_NODES = 5  # fewer values are categories, such as yes and no
_SHARED = 0.1  # of one column's values, the share that turns up in the other if they are nodes


def interpreted(cloud: Cloud, options: Options) -> Cloud:
    """A graph if the table is declared to list edges, or can be nothing else. Otherwise the table.

    That has a ``doubt`` if it could list edges as well as points.
    """
    if cloud.graph is not None or options.read_as == "points":
        return cloud
    fields, declared = cloud.fields, find_ends(cloud.fields)
    if options.is_graph or (declared and ends_among(fields, options) == declared and options.columns):
        return as_graph(cloud, options)
    has_points = (cloud.coordinates and not cloud.guessed_names) or any(v.ndim > 1 for v in fields.values())
    if options.columns or cloud.measurements or has_points or len(ends := ends_among(fields, options)) < 2:
        return cloud
    others = _other_numbers(cloud, fields, ends)
    is_plain = bool(declared) and weight_among(others) == others
    are_nodes = is_plain or _may_be_nodes(cloud, ends, len(others))
    if not declared and not are_nodes:
        return cloud
    # "source" and "target" may also be where a sample came from and its class, beside its features.
    is_declared = is_plain or (declared and are_nodes and weight_among(others))
    if is_declared or not (cloud.faults or any(map(is_numeric, fields.values()))):  # words cannot be points
        return as_graph(cloud, options)
    edges = f"edges between the nodes in its columns {' and '.join(_shown(cloud, ends))} (--read-as graph)"
    return replace(cloud, doubt=f"the table could be points (--read-as points) or {edges}")


def as_graph(cloud: Cloud, options: Options) -> Cloud:
    """The graph of a table that is known to list edges."""
    if cloud.measurements:
        raise ValueError("a graph must be a square sparse matrix or a list of edges")
    columns = flattened(cloud.fields)
    names = column_names(options.columns, list(columns)) or _edge_columns(cloud, columns, options)
    if len(names) not in (2, 3):
        raise ValueError(f"an edge has two nodes and perhaps a weight, got the columns {abridged(names)}")
    is_edge, weights = np.ones(len(cloud), bool), np.ones(len(cloud))
    is_edge[list(cloud.empty_rows)] = False
    for name in names[:2]:
        require(cloud, name, columns[name], _is_node(columns[name]) | ~is_edge, "a name or a whole number")
    for name in names[2:]:
        weights = numbers_in(cloud, name, columns[name]).astype(np.float64)
        is_weight = (weights >= 0) & (weights < np.inf)
        require(cloud, name, weights, is_weight | ~is_edge, "a weight of 0 or more")
    nodes, positions = _nodes(*(columns[name][is_edge] for name in names[:2]))
    fields = {"node": nodes}
    if options.read_as == "bipartite":  # the same name on each side is two nodes
        used, positions = np.unique(positions + np.array([[0], [len(nodes)]]), return_inverse=True)
        fields = {"node": nodes[used % len(nodes)], "side": used // len(nodes) + 1}
    return graph_cloud(fields, positions, weights[is_edge])


def graph_cloud(nodes: Fields, ends: np.ndarray, weights: np.ndarray) -> Cloud:
    """Nodes and their edges. Repeats add up, and of an edge's two directions the heavier counts."""
    directed = scipy.sparse.csr_array((weights, tuple(ends)), shape=(len(nodes["node"]),) * 2)
    return Cloud(nodes, graph=directed.maximum(directed.T))


def ends_among(names: Iterable[str], options: Options, sure: bool = False) -> list[str]:
    """What the caller or the header calls an edge's ends, or the first two columns after pandas' index.

    If they must be ``sure``, there are none unless the table is declared to list edges.
    """
    named = [name for name in names if not name.startswith(("unnamed_", "__index_level_"))]
    if sure and not options.is_graph:
        return find_ends(named) if options.read_as == "auto" else []
    return column_names(options.columns, list(names))[:2] or find_ends(named) or named[:2]


def weight_among(names: Iterable[str]) -> list[str]:
    """The one that is called the weight, or else those named like one. Others may be distances or times."""
    alike = [name for name in names if _WEIGHT_NAME.fullmatch(field_key(name))]
    return [name for name in alike if field_key(name) in ("weight", "combinedscore")][:1] or alike


def _other_numbers(cloud: Cloud, columns: Fields, ends: list[str]) -> list[str]:
    """The columns beside the ends that could be a weight, or a feature."""
    numeric = [n for n in columns if is_numeric(columns[n]) or n in cloud.faults or field_key(n) == "weight"]
    kept = [n for n in numeric if weight_among([n]) or not is_bookkeeping(n, columns[n])]
    return [name for name in (numeric if cloud.guessed_names else kept) if name not in ends]


def _edge_columns(cloud: Cloud, columns: Fields, options: Options) -> list[str]:
    """An edge's ends and its weight, which is the third column if there is no header."""
    if sum(map(is_numeric, columns.values())) >= len(cloud) > 4 and not find_ends(columns):
        raise ValueError("it is a matrix and no list of edges: a dense graph takes --affinity precomputed")
    others = _other_numbers(cloud, columns, ends := ends_among(columns, options))
    weight = weight_among(others)
    if cloud.guessed_names:  # a word in the third place may be the rest of a name that has a space
        others = list(columns)[2:3]
        weight = [name for name in others if is_numeric(columns[name]) or name in cloud.faults]
    if others and len(weight) != 1:
        plain, choices = f"--columns {','.join(_shown(cloud, ends))}", _shown(cloud, weight or others)
        spaces = ". A name with a space in it needs quotes, or another separator" * cloud.guessed_names
        weighted = f"one of the columns {abridged(choices)} ({plain},{choices[0]})"
        raise ValueError(f"an edge's weight could be 1 ({plain}) or {weighted}{spaces}")
    return ends + weight


def _may_be_nodes(cloud: Cloud, ends: list[str], other_numbers: int) -> bool:
    """Whether two columns could be nodes: they share their values, or both repeat as two sides would."""
    first, second = (np.delete(cloud.fields[name], list(cloud.empty_rows)) for name in ends)
    numeric = [values for values in (first, second) if is_numeric(values)]
    # The first rows rule out most tables, which saves a pass over a large one.
    parts = (values[:rows] for rows in (100, None) for values in numeric)
    is_table = other_numbers > 2 or (other_numbers and counts_rows(first) and not cloud.guessed_names)
    if (numeric and is_table and not find_ends(ends)) or not all(is_whole(p) and p.min() >= 0 for p in parts):
        return False
    nodes, positions = _nodes(first, second)
    counts = np.array([np.bincount(end, minlength=len(nodes)) for end in positions])
    is_shared = counts.all(axis=0).sum() >= _SHARED * np.count_nonzero(counts, axis=1).min()
    are_sides = nodes[-1] <= 2 * len(nodes) if len(numeric) == 2 else not numeric and other_numbers <= 1
    return bool(len(nodes) >= _FEWEST_NODES and (is_shared or (are_sides and counts.max(axis=1).min() > 1)))


def _shown(cloud: Cloud, names: list[str]) -> list[str]:
    return [str(list(flattened(cloud.fields)).index(name)) if cloud.guessed_names else name for name in names]


def _is_node(values: np.ndarray) -> np.ndarray:
    if is_numeric(values):  # past 2⁵³, two ids may have become one float
        return (values == np.floor(values)) & ((abs(values) < 2**53) | (values.dtype.kind != "f"))
    blanks = [value for value in set(values) if value is None or not str(value).strip()]
    return np.isin(values, blanks, invert=True)


def _nodes(*ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes in sorted order, as numbers if they all are, and the position among them of each end."""
    first, second = (end.astype(np.int64) if end.dtype.kind in "bf" else end for end in ends)
    if (both := np.stack([first, second])).dtype.kind in "iu":
        return np.unique(both, return_inverse=True)
    cells = list(map(str, [*first.tolist(), *second.tolist()]))
    # One name may be typed with or without padding, combined accents and no-break spaces.
    names: Any = {c: unicodedata.normalize("NFC", c).replace("\xa0", " ").strip() for c in set(cells)}
    if all(_WHOLE.fullmatch(n) and Decimal(n) % 1 == 0 and abs(Decimal(n)) < 2**63 for n in names.values()):
        names = {cell: int(Decimal(name)) for cell, name in names.items()}
    order = {node: index for index, node in enumerate(sorted(set(names.values())))}
    position = {cell: order[name] for cell, name in names.items()}
    nodes = np.array(list(order), object if isinstance(names[cells[0]], str) else np.int64)
    return nodes, np.fromiter(map(position.get, cells), np.int64).reshape(2, -1)
