"""The CPU's components start from two edges of each node, and must still be SciPy's."""

import numpy as np
import pytest
from scipy.sparse import random_array
from scipy.sparse.csgraph import connected_components

from gpuspectral.backends import select
from gpuspectral.backends.interface import Graph


@pytest.mark.parametrize("threshold", [0.0, 0.5, 0.9, 3.0])
@pytest.mark.parametrize("degree", [0, 0.5, 2, 12])
def test_components_are_numbered_by_their_first_nodes(degree, threshold):
    n = 700
    half = random_array((n, n), density=degree / 2 / n, random_state=0, dtype=np.float32)
    matrix = (half + half.T).tocsr()
    graph = Graph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)
    labels, count = select("cpu").components(graph, threshold)
    expected_count, expected = connected_components(matrix > threshold, directed=False)
    assert (count, labels.dtype) == (expected_count, np.int32)
    np.testing.assert_array_equal(labels, expected)
    assert (np.diff(np.unique(labels, return_index=True)[1]) > 0).all()
