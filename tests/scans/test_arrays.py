"""The array expressions that a scan's steps share, on both devices."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuspectral.scans.arrays import group_keys


@pytest.mark.parametrize(("size", "count"), [(1, 1), (33, 40), (257, 3), (1000, 100)])
def test_equal_keys_are_grouped_by_rising_key(backend, size, count):
    keys = np.random.default_rng(size).integers(count, size=size, dtype=np.uint64) + np.uint64(2**63 - 1)
    groups = group_keys(backend, backend.from_host(keys))
    labels, members, starts = map(backend.to_host, (groups.labels, groups.members, groups.starts))
    _, expected, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    assert_array_equal(labels, expected.astype(np.int32), strict=True)
    assert_array_equal(starts, np.r_[0, sizes.cumsum()], strict=True)
    assert_array_equal(np.sort(members), np.arange(size, dtype=np.int32), strict=True)
    assert_array_equal(labels[members], np.sort(labels))
