"""Seeded sparse matrices with a structure planted in them."""

import numpy as np
from scipy.sparse import csr_array


def _counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows)), (rows.astype(np.int32), columns.astype(np.int32))), shape)


def undirected(first: np.ndarray, second: np.ndarray, n: int) -> csr_array:
    apart = first != second
    one_way = _counts(first[apart], second[apart], (n, n))
    return one_way + one_way.T


def _community_edges(n: int, k: int, degree: int, mixing: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng, first = np.random.default_rng(seed), np.repeat(np.arange(n), degree // 2)
    community = np.where(rng.random(len(first)) < mixing, rng.integers(k, size=len(first)), first % k)
    return first, rng.integers(n // k, size=len(first)) * k + community


def communities(
    n: int, k: int = 2, degree: int = 20, mixing: float = 0.1, seed: int = 0
) -> tuple[csr_array, np.ndarray]:
    """A graph and its k communities. The share `mixing` of the edges ignores them."""
    return undirected(*_community_edges(n, k, degree, mixing, seed), n), np.arange(n) % k


def with_chains(n: int, chains: int, length: int, seed: int = 0) -> tuple[csr_array, np.ndarray]:
    """Two communities, the first n nodes, with chains dangling from them. Labels are for those n."""
    first, second = _community_edges(n, 2, 20, 0.2, seed)
    links = n + np.arange(chains * length)
    previous = links - 1
    previous[::length] = np.arange(chains)
    return undirected(np.r_[first, links], np.r_[second, previous], n + len(links)), np.arange(n) % 2


def band(n: int, width: int, seed: int = 0) -> tuple[csr_array, np.ndarray]:
    """Nodes in a row, each tied to the next `width`, and shuffled. With each node's place in the row."""
    node_at = np.random.default_rng(seed).permutation(n)
    first = np.concatenate([node_at[:-step] for step in range(1, width + 1)])
    second = np.concatenate([node_at[step:] for step in range(1, width + 1)])
    return undirected(first, second, n), np.argsort(node_at)


def web(n: int, degree: int = 10, seed: int = 0) -> csr_array:
    """A directed graph whose in-degrees follow a power law. A tenth of its nodes have no links."""
    rng = np.random.default_rng(seed)
    sources, targets = rng.integers(n - n // 10, size=n * degree), n * rng.random(n * degree) ** 3
    return _counts(sources, rng.permutation(n)[targets.astype(int)], (n, n))


def corpus(
    documents: int, words: int, topics: int, length: int = 60, mixing: float = 0.4, seed: int = 0
) -> tuple[csr_array, np.ndarray, np.ndarray]:
    """Word counts by Zipf's law, and each row's and column's topic. The share `mixing` ignores the topics."""
    rng, rows = np.random.default_rng(seed), np.repeat(np.arange(documents), length)
    topic = np.where(rng.random(len(rows)) < mixing, rng.integers(topics, size=len(rows)), rows % topics)
    rank = ((words // topics + 1) ** rng.random(len(rows))).astype(int) - 1
    table = _counts(rows, rank * topics + topic, (documents, words))
    return table, np.arange(documents) % topics, np.arange(words) % topics
