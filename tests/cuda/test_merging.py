"""The cluster tree's kernels, against NumPy on awkward shapes."""

from unittest import mock

import numpy as np
import pytest

from gpuspectral.backends.cpu.hashing import salted
from gpuspectral.backends.cpu.rows import as_matrix
from tests.cuda.awkward import GRAPHS, as_type, from_edges, random_graph
from tests.cuda.compare import merging
from tests.cuda.compare.pair import identical

pytestmark = pytest.mark.cuda(checked=True)


@pytest.mark.parametrize("name", GRAPHS)
def test_merging(pair, name):
    merging.compare_merging(pair, GRAPHS[name](), paris=False)


@pytest.mark.parametrize("name", ["one edge", "33 nodes", "fragments", "equal weights"])
def test_merging_by_paris_with_links(pair, name):
    merging.compare_merging(pair, GRAPHS[name](), paris=True, linked=True)


@pytest.mark.parametrize("name", ["fragments", "equal weights", "one hub", "power law"])
def test_wide_rounds(pair, name, monkeypatch):
    for device in ("cpu", "cuda"):
        monkeypatch.setattr(f"gpuspectral.backends.{device}.merging.LARGE", 0)
    merging.compare_merging(pair, GRAPHS[name](), paris=True, linked=True)


def test_merging_pauses_within_a_round_and_resumes(pair, monkeypatch):
    from gpuspectral.backends.cuda import merging as cuda

    monkeypatch.setattr(cuda, "LAUNCH_ENTRIES", 100)
    with mock.patch.object(cuda, "in_phases", wraps=cuda.in_phases) as launch:
        merging.compare_merging(pair, GRAPHS["33 nodes"](), paris=True)
    assert launch.call_count > 5


@pytest.mark.cuda(checked=False)
def test_contracting_to_few_groups_sums_long_runs_in_blocks(pair):
    graph, labels = random_graph(9000, 20_000), np.arange(9000, dtype=np.int32) % 2
    pair.close("contract", graph, pair.reference.group(labels, 2), scale=0)


def test_a_vote_among_more_labels_than_a_table_holds(pair):
    graph = from_edges(2500, 3, np.arange(2500))
    assert (
        pair.exact("vote", graph, np.arange(2500, dtype=np.int32))[3]
        == graph.indices[3 + graph.weights[3:2502].argmax()]
    )


def test_merging_with_weights_of_every_size(pair):
    graph = from_edges(200, np.arange(199), np.arange(1, 200), np.geomspace(1e-25, 1, 199))
    pair.close("grow_tree", graph, None, np.ones(200, np.float32), None, False, scale=0)


@pytest.mark.parametrize("name", ["33 nodes", "star"])
def test_merging_in_slices_after_running_out_of_room_and_of_phases(pair, name, monkeypatch):
    graph = from_edges(300, 7, np.arange(300)) if name == "star" else GRAPHS[name]()
    for limit, value in {
        "LEAST_BYTES": 9000,
        "NODE_BYTES": 0,
        "MATCHING_BYTES": 0,
        "ENTRY_BYTES": 0,
        "LAUNCH_PHASES": 60,
    }.items():
        monkeypatch.setattr(f"gpuspectral.backends.cuda.merging.{limit}", value)
    merging.compare_merging(pair, graph, paris=False)


@pytest.mark.parametrize("name", GRAPHS)
def test_borders(pair, name):
    merging.compare_borders(pair, GRAPHS[name](), 5)


def test_borders_of_clusters_that_would_be_emptied(pair):
    merging.compare_borders(pair, random_graph(120, 400), 70)


@pytest.mark.parametrize("scale", [2.0**-60, 1.0, 2.0**60])
def test_refining_is_its_sweeps_one_by_one_at_any_scale(pair, scale):
    graph, cpu = random_graph(150, 500), pair.reference
    graph = graph.with_weights(graph.weights * np.float32(scale))
    mass, labels = cpu.row_sums(graph) + np.float32(scale), np.arange(150, dtype=np.int32) % 40
    pull = 2.0**-7 / scale
    refined = pair.exact("refine_borders", graph, mass, labels, 40, 30, pull)
    weights = as_matrix(graph).toarray().astype(float)
    for sweep in range(30):
        members = labels[:, None] == np.arange(40)
        votes, others = weights @ members, mass @ members - mass[:, None] * members
        worth = np.where((votes > 0) | members, votes - pull * mass[:, None] * others, -np.inf)
        its_turn = salted(np.arange(150), sweep // 2) % 2 == sweep % 2
        moves = its_turn & (worth.max(axis=1) > worth[members])
        moves &= np.isin(labels, labels[~moves])
        labels = np.where(moves, worth.argmax(axis=1), labels).astype(np.int32)
    identical("labels", refined, labels)


def test_weight_leaving_in_float64(pair):
    labels = np.arange(100, dtype=np.int32) % 3
    pair.close("leaving", as_type(random_graph(100, 150), np.float64), labels, scale=0)


def test_wide_rounds_on_a_network_of_uneven_degrees(pair):
    merging.compare_wide_rounds(pair)
