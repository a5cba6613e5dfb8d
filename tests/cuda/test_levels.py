"""The kernels that order and measure a tree's levels, against NumPy on awkward shapes."""

import numpy as np
import pytest

from tests.cuda.awkward import GRAPHS, random_graph
from tests.cuda.compare.levels import compare_levels

pytestmark = pytest.mark.cuda(checked=True)


@pytest.mark.parametrize("name", GRAPHS)
def test_levels(pair, name):
    compare_levels(pair, GRAPHS[name]())


def test_levels_with_several_tiles_to_a_block(pair, monkeypatch):
    monkeypatch.setattr("gpuspectral.backends.cuda.merging.CURVE_BLOCKS", 3)
    compare_levels(pair, random_graph(2500, 4000))


@pytest.mark.cuda(checked=False)
def test_waiting_times_of_large_groups_that_come_late(pair):
    sizes = np.ones(300_000, np.float32)
    sizes[[5, 262_143, 262_144, 280_000, 299_999]] = 16, 8, 8, 4, 4
    waits = pair.exact("waiting_times", sizes, 16.0, 3)
    assert waits[sizes > 1].tolist() == [0, 1, 2, 2, 3] and (waits[sizes == 1] == 3).all()
