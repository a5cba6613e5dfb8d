"""The rounds of merging and the moves of borders."""

from unittest import mock

import numpy as np
import pytest
from scipy import sparse

from gpuspectral.backends import select
from gpuspectral.backends.interface import Graph
from gpuspectral.sparse.scores import cluster_totals, normalised_cut
from gpuspectral.tree import merging
from tests.tree.data import from_edges

SIZE = 1500
NODES = np.arange(SIZE)
AWKWARD = {
    "a star": (np.zeros(SIZE - 1, int), NODES[1:], None),
    "a star of every weight": (np.zeros(SIZE - 1, int), NODES[1:], np.geomspace(1, 1e-12, SIZE - 1)),
    "a chain of ties": (NODES[:-1], NODES[1:], None),
    "a chain that fades slowly": (NODES[:-1], NODES[1:], np.linspace(2, 1, SIZE - 1)),
    "a chain that fades fast": (NODES[:-1], NODES[1:], np.geomspace(1, 1e-20, SIZE - 1)),
    "a chain of hubs": (np.r_[NODES[30:] % 30, NODES[:29]], np.r_[NODES[30:], NODES[1:30]], None),
    "cliques": (*np.nonzero(np.triu(NODES[:, None] // 30 == NODES // 30, 1)), None),
}


def placed(backend, matrix):
    parts = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)
    graph = Graph(*map(backend.from_host, parts))
    return graph, backend.row_sums(graph)


@pytest.mark.parametrize("paris", [False, True])
@pytest.mark.parametrize("name", AWKWARD)
def test_rounds_stay_few(backend, name, paris):
    """They are counted on the CPU. A GPU that grows the same tree has taken the same rounds."""
    ours, theirs, weights = AWKWARD[name]
    matrix, cpu = from_edges(ours, theirs, SIZE, weights), select("cpu")
    with mock.patch.object(cpu, "_merge_round", wraps=cpu._merge_round) as rounds:
        expected = merging.grow(cpu, *placed(cpu, matrix), paris=paris).parent
    assert rounds.call_count <= 46 and np.sum(expected == NODES) == (50 if name == "cliques" else 1)
    with backend.active():
        found = backend.to_host(merging.grow(backend, *placed(backend, matrix), paris=paris).parent)
    assert np.array_equal(found, expected)


def test_the_linkage_is_the_eigenvalue_of_the_two_groups(backend):
    """Two triangles, joined by an edge of 0.1."""
    matrix = from_edges([0, 0, 1, 3, 3, 4, 2], [1, 2, 2, 4, 5, 5, 3], 6, [1, 1, 1, 2, 2, 2, 0.1])
    with backend.active():
        ties = np.sort(backend.to_host(merging.grow(backend, *placed(backend, matrix)).tie))
    assert ties[:2] == pytest.approx([0, 0.1 / 6.1 + 0.1 / 12.1])


def test_refining_lowers_the_cut_and_empties_no_cluster(backend):
    random = np.random.default_rng(0)
    matrix = from_edges(NODES, (NODES + 1) % SIZE, SIZE) + from_edges(NODES, (NODES + 2) % SIZE, SIZE)
    labels = np.where(random.random(SIZE) < 0.1, random.integers(30, size=SIZE), NODES // 50).astype(np.int32)
    labels[25] = 30
    with backend.active():
        graph, mass = placed(backend, matrix)
        before = backend.from_host(labels)
        after = backend.refine_borders(graph, mass, before, 31, 8, 1 / matrix.sum())
        old, new = (cluster_totals(backend, graph, mass, each, 31) for each in (before, after))
    assert new[1].min() > 0 and normalised_cut(*new) < normalised_cut(*old)
    assert np.mean(backend.to_host(after) == NODES // 50) > np.mean(labels == NODES // 50) + 0.04


def test_a_stronger_pull_favours_the_smaller_cluster(backend):
    """Node 0 has four edges into a clique of 30, and three into a clique of 4."""
    matrix = sparse.block_diag([np.zeros((1, 1)), 1 - np.eye(30), 1 - np.eye(4), 1 - np.eye(120)]).tolil()
    ends = [1, 2, 3, 4, 31, 32, 33]
    matrix[0, ends] = matrix[ends, 0] = 1
    labels = np.repeat([1, 0, 1, 2], [1, 30, 4, 120]).astype(np.int32)
    with backend.active():
        graph, mass = placed(backend, sparse.csr_array(matrix))
        problem = graph, mass, backend.from_host(labels), 3, 8
        found = [int(backend.refine_borders(*problem, pull / matrix.sum())[0]) for pull in (1, 10)]
    assert found == [0, 1]
