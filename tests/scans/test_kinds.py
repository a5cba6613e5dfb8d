"""With no parameter given, each kind of scan is turned the right way up and comes apart into its objects."""

import numpy as np
import pytest

from tests.scans import kinds

# The most faults in a kind that has some, with room for those that rounding decides. Others may have none.
FAULTS = {
    "warehouse": 8,
    "furnished room": 6,
    "rain": 4,
    "machine part": 3,
    "card": 2,
    "bin": 3,
    "shelves": 2,
    "shelves for OpenGL": 6,
    "shelves for ROS": 6,
    "shelves from above": 6,
    "avenue": 4,
    "dense avenue": 2,
    "moved avenue": 3,
    "avenue with y up": 5,
    "noisy room": 3,
    "office": 4,
    "office with y up": 5,
    "windbreak": 3,
    "windbreak with outliers": 6,
    "yard with outliers": 3,
    "lawn": 2,
    "bin from above": 3,
    "plume": 5,
}
Y, Z = [0, 1, 0], [0, 0, 1]


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_few_faults(kind):
    assert kinds.faults(kind) <= FAULTS.get(kind, 0)


@pytest.mark.parametrize(
    ("kind", "up", "sensor"),
    [
        ("avenue", Z, True),
        ("avenue with y up", Y, True),
        ("moved avenue", Z, False),
        ("office", Z, False),
        ("office with y up", Y, False),
        ("corridor with y up", Y, False),
        ("yard with y down", [0, -1, 0], False),
        ("facade", Z, False),
        ("wood", Z, False),
        ("plume", Z, False),
        ("bin from above", [0, 0, -1], True),
        ("shelves from above", [0, -0.906, -0.423], True),
        ("shelves for OpenGL", [0, 0.906, 0.423], True),
        ("shelves for ROS", [-0.423, 0, 0.906], True),
    ],
)
def test_the_way_up_and_the_sensor(kind, up, sensor):
    found = kinds.outlook(kind)
    assert np.dot(found[:3], up) > 0.97 and found[3] == sensor
