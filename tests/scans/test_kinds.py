"""With no parameter given, each kind of scan is turned the right way up and comes apart into its objects."""

import numpy as np
import pytest

from tests.scans import kinds

# The most faults in a kind that has some, with room for those that rounding decides. Others may have none.
FAULTS = {
    **dict.fromkeys(["box from above", "bush", "conveyor", "corridor with y up", "yard with y down"], 1),
    **dict.fromkeys(
        ["bin", "shelves", "noisy room", "windbreak with outliers", "yard with outliers", "rain"], 2
    ),
    **dict.fromkeys(["bin from above", "steep town", "park"], 4),
    **dict.fromkeys(["dense avenue", "moved avenue", "windbreak", "machine part"], 6),
    **dict.fromkeys(["shelves for OpenGL", "shelves for ROS", "shelves from above", "office", "wood"], 7),
    **dict.fromkeys(["office with y up", "furnished room"], 7),
    **dict.fromkeys(["avenue", "estate", "warehouse", "avenue with y up", "lawn"], 10),
}
Y, Z = [0, 1, 0], [0, 0, 1]


# A plume of steam comes apart into its puffs, and only its way up is tested.
@pytest.mark.parametrize("kind", [kind for kind in kinds.KINDS if kind != "plume"])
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
        ("yard with z down", [0, 0, -1], False),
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
