"""The parts' graphs and their ghosts are together the graph that one device builds."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse

import gpuspectral
from gpuspectral import pipeline
from gpuspectral.backends import select
from gpuspectral.distributed.boxes import plan_boxes, route
from gpuspectral.distributed.chunks import Chunks
from gpuspectral.distributed.clustering import checked_settings
from gpuspectral.distributed.graph import build_graph
from gpuspectral.distributed.nodes import Nodes
from gpuspectral.operators.parts.graph import concatenated
from gpuspectral.operators.parts.tasks import spans
from gpuspectral.report import Report

RNG = np.random.default_rng(0)
# At most 1,024 points, so that the samples which choose the kernel are the same.
UNEVEN = np.r_[RNG.normal(size=(600, 3)), 0.1 * RNG.normal(size=(300, 3)), 50 * RNG.normal(size=(8, 3))]
SHEET = RNG.uniform(size=(900, 2)) @ RNG.normal(size=(2, 5))


def settings_of(**options):
    return checked_settings(gpuspectral.SpectralClustering(2, **options).get_params())


def spread_graph(points, settings, part_size):
    """The whole matrix, each row's node in it, and the parts' sizes."""
    nodes = Nodes(Chunks(da.from_array(points, (500, -1)), "cpu", 1), part_size, 14, settings)
    parts, _ = build_graph(nodes, settings, Report("cpu"))
    graph = parts.halo.tasks.one(concatenated, parts.each, parts.halo.ids()).result().graph
    numbers = {part: np.arange(span.start, span.stop) for part, span in spans(nodes.sizes).items()}
    return dense(graph), nodes.to_rows(numbers).compute(), list(nodes.sizes.values())


def dense(graph):
    return scipy.sparse.csr_array((graph.weights, graph.indices, graph.indptr), (graph.size,) * 2).toarray()


@pytest.mark.parametrize(
    ("points", "part_size", "options"),
    [
        pytest.param(UNEVEN + 4e6, 200, {}, id="uneven density and strays"),
        pytest.param(UNEVEN, 400, {"affinity": "mutual_neighbors", "weights": "gaussian"}, id="mutual"),
        pytest.param(RNG.normal(size=(900, 6)), 400, {"metric": "cosine"}, id="features by cosine"),
        pytest.param(SHEET, 400, {}, id="a surface in five columns"),
        pytest.param(UNEVEN[:40], 12, {"n_neighbors": 20}, id="more neighbours than a part has"),
    ],
)
def test_the_graph_has_no_seams(client, points, part_size, options):
    settings = settings_of(**options)
    matrix, nodes, sizes = spread_graph(points, settings, part_size)
    assert len(sizes) > 2 and max(sizes) <= 1.4 * part_size
    single = pipeline.build_network(select("cpu"), points, None, settings, Report("cpu", ""))
    expected = dense(single.graph)[np.ix_(single.node_of_row, single.node_of_row)]
    np.testing.assert_array_equal(matrix[np.ix_(nodes, nodes)] > 0, expected > 0)
    np.testing.assert_allclose(matrix[np.ix_(nodes, nodes)], expected, rtol=5e-3, atol=1e-8)


def test_boxes_share_a_lattice_evenly_and_hold_each_point_once():
    points = np.indices((40, 40, 2)).reshape(3, -1).T.astype(float)
    members = route(select("cpu"), plan_boxes(points, 7), points)
    assert sorted(np.concatenate(list(members.values()))) == list(range(len(points)))
    assert len(members) == 7 and max(map(len, members.values())) <= 1.1 * len(points) / 7


def test_a_margin_sends_a_point_to_every_box_within_it():
    points = np.arange(10.0)[:, None]
    members = route(select("cpu"), plan_boxes(points, 2), points, 2.0)
    assert [list(rows) for rows in members.values()] == [list(range(7)), list(range(3, 10))]


def test_a_part_is_no_larger_than_a_chunk_or_than_memory_allows(client):
    chunks = Chunks(da.zeros((3000, 2), chunks=1000), "cpu", 1)
    assert (chunks.part_size(10, 100), chunks.part_size(2000, 100)) == (1000, 2000)
    assert chunks.part_size(10, chunks.task_bytes / 300.5) == 300
