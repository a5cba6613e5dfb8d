"""The cluster tree's kernels, against NumPy on awkward shapes."""

import numpy as np
import pytest

from gpuspectral.selfcheck import merging
from gpuspectral.selfcheck.pair import identical
from tests.cuda.awkward import GRAPHS, as_type, from_edges, random_graph

pytestmark = pytest.mark.cuda(checked=True)


@pytest.mark.parametrize("name", GRAPHS)
def test_merging(pair, name):
    merging.compare_merging(pair, GRAPHS[name](), paris=False)


@pytest.mark.parametrize("name", ["one edge", "33 nodes", "fragments", "equal weights"])
def test_merging_by_paris_with_links(pair, name):
    merging.compare_merging(pair, GRAPHS[name](), paris=True, linked=True)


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
        "PHASES_PER_BIT": 16,
    }.items():
        monkeypatch.setattr(f"gpuspectral.backends.cuda.merging.{limit}", value)
    merging.compare_merging(pair, graph, paris=False)


@pytest.mark.parametrize("name", GRAPHS)
def test_levels(pair, name):
    merging.compare_levels(pair, GRAPHS[name]())


def test_levels_with_several_tiles_to_a_block(pair, monkeypatch):
    monkeypatch.setattr("gpuspectral.backends.cuda.levels.CURVE_BLOCKS", 3)
    merging.compare_levels(pair, random_graph(2500, 4000))


@pytest.mark.cuda(checked=False)
def test_waiting_times_of_large_groups_that_come_late(pair):
    sizes = np.ones(300_000, np.float32)
    sizes[[5, 262_143, 262_144, 280_000, 299_999]] = 16, 8, 8, 4, 4
    waits = pair.exact("waiting_times", sizes, 16.0, 3)
    assert waits[sizes > 1].tolist() == [0, 1, 2, 2, 3] and (waits[sizes == 1] == 3).all()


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
    refined = pair.exact("refine_borders", graph, mass, labels, 40, 30, 0.0)
    for sweep in range(30):
        nodes = np.c_[mass, cpu.leaving(graph, labels)]
        labels = cpu.move_borders(
            graph, labels, nodes, cpu.group_sums(cpu.group(labels, 40), nodes), sweep, 0.0
        )
    identical("labels", refined, labels)


def test_weight_leaving_in_float64(pair):
    labels = np.arange(100, dtype=np.int32) % 3
    pair.close("leaving", as_type(random_graph(100, 150), np.float64), labels, scale=0)
