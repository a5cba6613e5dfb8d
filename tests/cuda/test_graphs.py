"""The kernels that build, reshape and multiply graphs, against NumPy on awkward shapes."""

import numpy as np
import pytest

from tests.cuda.awkward import GRAPHS, as_type, from_edges, random_graph
from tests.cuda.compare import blocks, graphs

pytestmark = pytest.mark.cuda(checked=True)


@pytest.mark.parametrize(("n", "k"), [(2, 1), (31, 30), (33, 1), (257, 9), (70, 40)])
def test_symmetrisation(pair, n, k):
    random = np.random.default_rng(n)
    ranks = random.random((n, n)) * np.arange(1, n + 1) + np.diag(np.full(n, np.inf))  # low nodes are hubs
    indices = np.argsort(ranks)[:, :k].astype(np.int32)
    graphs.compare_symmetrisation(pair, indices, random.uniform(0.1, 1, (n, k)).astype(np.float32))


@pytest.mark.parametrize("name", GRAPHS)
def test_reshaping(pair, name):
    graph = GRAPHS[name]()
    graphs.compare_reshaping(pair, graph)
    graphs.compare_components(pair, graph)
    graphs.compare_coarsening(pair, graph)


def test_reshaping_in_float64(pair):
    graph = as_type(random_graph(100, 150), np.float64)
    graphs.compare_reshaping(pair, graph)
    graphs.compare_components(pair, graph)
    graphs.compare_coarsening(pair, graph)


def test_contraction_takes_more_scratch_when_it_needs_it(pair, monkeypatch):
    monkeypatch.setattr("gpuspectral.backends.cuda.graphs.AMPLE_BYTES", 0)
    graph = random_graph(600, 6000)
    pair.close("contract", graph, pair.reference.group(np.arange(600, dtype=np.int32), 600), scale=0)


@pytest.mark.parametrize("count", [2, 40])
def test_contraction_with_long_rows_signed_weights_and_empty_groups(pair, count):
    graph, random = random_graph(500, 2000), np.random.default_rng(0)
    labels = 2 * (count * random.random(500) ** 3).astype(np.int32)
    pair.close("contract", graph.with_weights(graph.weights - 0.5), pair.reference.group(labels, 2 * count))


@pytest.mark.parametrize("name", GRAPHS)
def test_products(pair, name):
    graph = GRAPHS[name]()
    blocks.compare_products(pair, graph, 4)
    blocks.compare_multigrid(pair, graph, 4)


@pytest.mark.parametrize(("width", "dtype"), [(1, "f8"), (7, "f4"), (12, "f4"), (20, "f8")])
def test_products_of_each_width(pair, width, dtype):
    graph = as_type(random_graph(65, 200), dtype)
    blocks.compare_products(pair, graph, width)
    blocks.compare_multigrid(pair, graph, width)


def test_hubs_that_a_whole_block_takes_over(pair):
    leaves = np.arange(2200)
    blocks.compare_multigrid(pair, from_edges(2200, np.repeat([1, 2, 2199], 2200), np.tile(leaves, 3)), 8)
