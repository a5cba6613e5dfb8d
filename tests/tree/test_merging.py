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
    assert rounds.call_count <= 60 and np.sum(expected == NODES) == (50 if name == "cliques" else 1)
    with backend.active():
        found = backend.to_host(merging.grow(backend, *placed(backend, matrix), paris=paris).parent)
    assert np.array_equal(found, expected)


def network(size, edges, communities=10):
    """Connected, with uneven degrees, and three edges in ten that ignore the communities."""
    random = np.random.default_rng(0)
    ours, theirs = (size * random.random((2, edges)) ** 2).astype(int)
    inside = (theirs - theirs % communities + ours % communities) % size
    theirs = np.where(random.random(edges) < 0.3, theirs, inside)
    path = from_edges(np.arange(size - 1), np.arange(1, size), size)
    return from_edges(ours[ours != theirs], theirs[ours != theirs], size) + path


def test_the_rounds_of_a_network_read_a_few_times_its_entries():
    cpu, matrix = select("cpu"), network(30_000, 200_000)
    with mock.patch.object(cpu, "_merge_round", wraps=cpu._merge_round) as rounds:
        merging.grow(cpu, *placed(cpu, matrix), paris=True)
    entries = [call.args[0].entries for call in rounds.call_args_list]
    assert sum(entries) < 7 * entries[0]  # pairs alone would read over 20 times


@pytest.mark.parametrize("paris", [False, True])
def test_the_merges_count_each_edge_and_each_product_of_masses_once(paris):
    cpu, matrix = select("cpu"), network(9000, 40_000)
    graph, mass = placed(cpu, matrix)
    merges = merging.grow(cpu, graph, mass, paris=paris)
    mass = mass.astype(float)
    assert merges.weight.sum(dtype=float) == pytest.approx(matrix.sum() / 2)
    assert merges.mass.astype(float) @ merges.other_mass == pytest.approx((mass.sum() ** 2 - mass @ mass) / 2)


def test_the_merges_give_the_cut_of_a_level():
    """Only nearly: a follower can be undone while a later merge, which counted its edges, is kept."""
    cpu = select("cpu")
    graph, mass = placed(cpu, network(9000, 40_000))
    merges = merging.grow(cpu, graph, mass, paris=True)
    undone = merges.linkage <= np.sort(merges.linkage)[9]
    cut = cpu.leaving(graph, cpu.split_forest(merges.parent, undone)[0]).sum() / 2
    assert undone.sum() == 10 and cut == pytest.approx(merges.weight[undone].sum(), 0.05)


def test_wide_rounds_keep_small_cliques_whole():
    """They lie in a ring."""
    cpu, size = select("cpu"), 6 * 1500
    ends = np.arange(5, size, 6)
    matrix = (
        sparse.kron(sparse.eye_array(1500), 1 - np.eye(6), "csr")
        + from_edges(ends, (ends + 1) % size, size) / 100
    )
    merges = merging.grow(cpu, *placed(cpu, matrix), paris=True)
    labels, _ = cpu.split_forest(merges.parent, merges.linkage <= np.sort(merges.linkage)[1499])
    assert np.array_equal(labels, np.arange(size) // 6)


def test_a_hub_moves(backend):
    """It has 5,000 edges, and only the last thousand, the heaviest, go to the other cluster."""
    leaves, labels = np.arange(1, 5001), np.arange(5001) > 4000
    matrix = from_edges(0 * leaves, leaves, 5001, np.where(labels[1:], 4.1, 1))
    matrix += from_edges(leaves[1:], leaves[:-1], 5001, np.where(leaves[1:] == 4001, 1, 10))
    with backend.active():
        problem = *placed(backend, matrix), backend.from_host(labels.astype(np.int32))
        moved = backend.to_host(backend.refine_borders(*problem, 2, 2, 0.1 / matrix.sum()))
    assert np.flatnonzero(moved != labels).tolist() == [0]


def test_the_linkage_is_the_eigenvalue_of_the_two_groups(backend):
    """Two triangles, joined by an edge of 0.1."""
    matrix = from_edges([0, 0, 1, 3, 3, 4, 2], [1, 2, 2, 4, 5, 5, 3], 6, [1, 1, 1, 2, 2, 2, 0.1])
    with backend.active():
        ties = np.sort(backend.to_host(merging.grow(backend, *placed(backend, matrix)).linkage))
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
