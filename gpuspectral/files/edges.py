"""Tell a list of edges from a table of points, and turn it into a graph with a row for each node."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .cloud import Cloud, Fields, abridged, field_key, flattened, is_numeric, is_whole
from .selection import is_bookkeeping, named_columns, numbers_in, require

# The headers of an edge's two ends, as ``field_key`` spells them and joined by a comma.
_END_NAMES = re.compile(
    r"(source|src|from|start)(?P<noun>(node|vertex)?(id)?),(target|dest|dst|destination|to|end(?=node))(?P=noun)"
    r"|(?P<stem>node|nodeid|vertex|id|protein|gene)(1,(?P=stem)2|a,(?P=stem)b)"
)
_WEIGHT_NAME = re.compile(r"w|value|.*(weight|score|count|strength|similarity|affinity|frequency)s?")
_WIDEST = 4  # columns of an edge list whose header does not declare it: two nodes, a weight and a time
_COLUMNS_SEARCHED = 16  # for the headers of an edge's ends; a table of features may have thousands
_FEWEST_EDGES = 20  # fewer rows are no evidence against a table's header, as they show any pattern by chance
_FEWEST_NODES = 5  # fewer values are categories, such as yes and no
_SHARED = 0.1  # of one column's nodes, the share that must turn up in the other
_FILLED = 0.9  # of the numbers up to the highest node, the share that must be in use


def graph_cloud(nodes: np.ndarray, graph: Any) -> Cloud:
    return Cloud({"node": nodes}, graph=graph)


def sparse_cloud(rows: Any) -> Cloud:
    return Cloud({"row": np.arange(rows.shape[0])}, measurements={"values": lambda: rows})


def as_points(cloud: Cloud) -> Cloud:
    """The cloud as points: a square sparse matrix is then measurements, one row a point."""
    return cloud if cloud.graph is None else sparse_cloud(cloud.graph)


def as_graph(cloud: Cloud, wanted: Sequence[str | int] | None) -> Cloud:
    """The graph of a table that is known to list edges."""
    if cloud.graph is not None:
        if wanted:
            raise ValueError("columns cannot be chosen from a graph")
        return cloud
    if cloud.measurements:
        raise ValueError("a graph must be a square sparse matrix or a list of edges")
    columns = flattened(named_columns(cloud, wanted) if wanted else cloud.fields)
    if not wanted and sum(map(is_numeric, columns.values())) >= len(cloud) > _WIDEST:
        raise ValueError("it is a matrix and no list of edges: a dense graph takes --affinity precomputed")
    names = list(columns) if wanted else _edge_columns(cloud, columns)
    if len(names) not in (2, 3):
        raise ValueError(f"an edge has two nodes and perhaps a weight, got the columns {abridged(names)}")
    return _graph(cloud, {name: columns[name] for name in names})


def as_detected(cloud: Cloud, wanted: Sequence[str | int] | None) -> Cloud:
    """A graph if the table surely lists edges. Otherwise the table, with a ``doubt`` if it might."""
    columns, declared = cloud.fields, _declared_ends(cloud.fields)
    if wanted:
        are_ends = [field_key(str(name)) for name in wanted[:2]] == list(map(field_key, declared))
        return as_graph(cloud, wanted) if are_ends or cloud.graph is not None else cloud
    ends = _ends(columns)
    has_points = (cloud.coordinates and not cloud.guessed_names) or any(v.ndim > 1 for v in columns.values())
    if has_points or cloud.measurements or len(ends) < 2 or not all(_may_be_nodes(columns[n]) for n in ends):
        return cloud
    first, second = (np.delete(columns[name], list(cloud.empty_rows)) for name in ends)
    only_edges = len(_weight_candidates(cloud, columns, ends)) == len(_weight(cloud, columns, ends))
    if declared:  # but "source" and "target" may also be where a sample came from, and its class
        possible, sure = only_edges or is_numeric(first) == is_numeric(second), True
    else:
        possible, sure = _evidence(cloud, first, second)
    if possible and sure and only_edges:
        return as_graph(cloud, None)
    doubt = (
        "the table could be points, or a list of edges between the nodes in its columns "
        f"{' and '.join(_shown(cloud, ends))}: say which with --read-as points or --read-as graph"
    )
    return replace(cloud, doubt=doubt) if possible else cloud


def _evidence(cloud: Cloud, first: np.ndarray, second: np.ndarray) -> tuple[bool, bool]:
    """Whether two columns with no telling header may be the ends of edges, and whether they surely are.

    Nodes recur, and appear in both columns unless the graph is bipartite. Integer coordinates can do the
    same, but they also have rows with x = y, which would be self-loops. Few graphs have those, and the ones
    that do are published as text with no header.
    """
    if len(cloud.fields) > _WIDEST or not all(map(_is_complete, (first, second))):
        return False, False
    if not any(map(is_numeric, cloud.fields.values())) and not cloud.faults:  # words cannot be points
        return _Pairs.of(first, second).share_nodes(), True
    is_array, loops = cloud.matrix is not None, bool((first == second).any())
    if (is_array or not cloud.guessed_names) and (loops or len(first) < _FEWEST_EDGES):
        return False, False
    pairs = _Pairs.of(first, second)
    shared, numbered = pairs.share_nodes(), pairs.are_numbered()
    plain = not loops and (not is_numeric(pairs.nodes) or (numbered and not pairs.repeat()))
    possible = pairs.recur() and (shared or numbered)
    sure = shared and plain and not is_array and len(cloud.fields) < _WIDEST
    return possible, sure


@dataclass(frozen=True)
class _Pairs:
    """Two columns as positions in one sorted list of nodes."""

    nodes: np.ndarray
    sources: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray) -> "_Pairs":
        ends = np.concatenate([end.astype(np.int64) if is_numeric(end) else end for end in (first, second)])
        if is_numeric(ends):
            nodes, positions = np.unique(ends, return_inverse=True)
        else:
            names = [str(end).strip() for end in ends]
            position = {name: index for index, name in enumerate(sorted(set(names)))}
            nodes, positions = np.array(list(position), object), np.array([position[name] for name in names])
        return cls(nodes, positions[: len(first)], positions[len(first) :])

    def recur(self) -> bool:
        """Whether nodes recur in both columns. A column in which nothing repeats only identifies the rows."""
        repeats = all(np.bincount(end).max() > 1 for end in (self.sources, self.targets))
        return repeats and _FEWEST_NODES <= len(self.nodes) <= len(self.sources) + 1

    def share_nodes(self) -> bool:
        first, second = (np.bincount(e, minlength=len(self.nodes)) > 0 for e in (self.sources, self.targets))
        return bool((first & second).sum() >= _SHARED * min(first.sum(), second.sum()))

    def are_numbered(self) -> bool:
        return is_numeric(self.nodes) and bool(len(self.nodes) >= _FILLED * self.nodes[-1])

    def repeat(self) -> bool:
        return len(np.unique(self.sources * len(self.nodes) + self.targets)) < len(self.sources)


def _ends(columns: Fields) -> list[str]:
    """The columns that the header calls the ends of an edge; or the first two, after pandas' index."""
    unnamed = ("unnamed_", "__index_level_")
    return _declared_ends(columns) or [name for name in columns if not name.startswith(unnamed)][:2]


def _declared_ends(columns: Fields) -> list[str]:
    keys = {name: field_key(name) for name in list(columns)[:_COLUMNS_SEARCHED]}
    return next(([a, b] for a in keys for b in keys if _END_NAMES.fullmatch(f"{keys[a]},{keys[b]}")), [])


def _shown(cloud: Cloud, names: list[str]) -> list[str]:
    return [str(list(cloud.fields).index(name)) if cloud.guessed_names else repr(name) for name in names]


def _may_be_nodes(values: np.ndarray) -> bool:
    """Whether a column is text, or whole numbers of 0 or more. A missing value is reported later."""
    if not is_numeric(values):
        return True
    # The first rows rule out most tables, which saves a pass over a large one.
    return all(
        is_whole(part[part == part]) and not (part < 0).any() for part in (values[:_FEWEST_EDGES], values)
    )


def _is_complete(values: np.ndarray) -> bool:
    return not is_numeric(values) or bool(np.isfinite(values).all())


def _weight_candidates(cloud: Cloud, columns: Fields, ends: list[str]) -> list[str]:
    numeric = [name for name in columns if is_numeric(columns[name]) or name in cloud.faults]
    others = [name for name in numeric if name not in ends]
    return others if cloud.guessed_names else [n for n in others if not is_bookkeeping(n, columns[n])]


def _weight(cloud: Cloud, columns: Fields, ends: list[str]) -> list[str]:
    """The column of weights, or none. Another name may mean a distance or a time, and is not taken."""
    candidates = _weight_candidates(cloud, columns, ends)
    return [name for name in candidates if cloud.guessed_names or _WEIGHT_NAME.fullmatch(field_key(name))][:1]


def _edge_columns(cloud: Cloud, columns: Fields) -> list[str]:
    ends = _ends(columns)
    weight, candidates = _weight(cloud, columns, ends), _weight_candidates(cloud, columns, ends)
    if candidates and not weight:
        raise ValueError(
            f"is one of the columns {abridged(candidates)} the weight of an edge? Name the nodes, and the "
            f"weight if there is one, as in --columns {','.join([*ends, candidates[0]])}"
        )
    return ends + weight


def _graph(cloud: Cloud, columns: Fields) -> Cloud:
    """The edges as a graph. Repeats add up, and of an edge's two directions the heavier counts."""
    import scipy.sparse

    is_edge = np.ones(len(cloud), bool)
    is_edge[list(cloud.empty_rows)] = False
    first, second, *weight = columns
    for name in (first, second):
        require(cloud, name, columns[name], _is_node(columns[name]) | ~is_edge, "a name or a whole number")
    weights = np.ones(len(cloud))
    for name in weight:
        weights = numbers_in(cloud, name, columns[name]).astype(np.float64)
        require(
            cloud, name, weights, (np.isfinite(weights) & (weights >= 0)) | ~is_edge, "a weight of 0 or more"
        )
    if cloud.guessed_names and not any(map(is_numeric, cloud.fields.values())):
        is_edge[0] = not _starts_with_header(_Pairs.of(columns[first], columns[second]))
    pairs = _Pairs.of(columns[first][is_edge], columns[second][is_edge])
    size = len(pairs.nodes)
    directed = scipy.sparse.csr_array((weights[is_edge], (pairs.sources, pairs.targets)), shape=(size, size))
    return graph_cloud(pairs.nodes, directed.maximum(directed.T))


def _is_node(values: np.ndarray) -> np.ndarray:
    if is_numeric(values):
        return np.isfinite(values) & (values == np.floor(values))
    return np.array([value is not None and bool(str(value).strip()) for value in values])


def _starts_with_header(pairs: _Pairs) -> bool:
    """Whether the first row is a header.

    In a table of words, its only sign is that they appear nowhere else.
    """
    first = [pairs.sources[0], pairs.targets[0]]
    return len(pairs.sources) > 1 and not np.isin([pairs.sources[1:], pairs.targets[1:]], first).any()
