"""The cluster tree's kernels, against NumPy on awkward shapes."""

import numpy as np
import pytest

from gpuspectral.selfcheck import merging
from tests.cuda.awkward import GRAPHS, as_type, random_graph

pytestmark = pytest.mark.cuda(checked=True)


@pytest.mark.parametrize("paris", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_merging(pair, name, paris):
    merging.compare_merging(pair, GRAPHS[name](), paris)


@pytest.mark.parametrize("name", GRAPHS)
def test_borders(pair, name):
    merging.compare_borders(pair, GRAPHS[name](), 5)


def test_borders_of_clusters_that_would_be_emptied(pair):
    merging.compare_borders(pair, random_graph(120, 400), 70)


def test_weight_leaving_in_float64(pair):
    labels = np.arange(100, dtype=np.int32) % 3
    pair.close("leaving", as_type(random_graph(100, 150), np.float64), labels, scale=0)
