"""Each threshold is needed: with another value, a scan of some kind comes out worse.

A row of a table is a constant, that other value, and the kind. "backend." is `backends.interface`.
"""

import functools
import importlib
import sys

import pytest

from tests.scans import kinds

OUTLOOK = """
    survey.EVEN 0.4 conveyor
    survey.EVEN 9 plume
    survey.FLAT 0 tabletop
    survey.HIDDEN 0 box alone
    survey.HIDDEN 2 plant
    upward.AHEAD 1 box from above
    upward.ALIKE 1 avenue
    upward.BOX 0.45 office with y up
    upward.CONVENTION 0 tilted street
    upward.CONVENTION 2 avenue
    upward.FLOOR -1 shelves from above
    upward.FLOOR 1 shelves from above
    upward.LEAST_PLANES 10000 tabletop
    upward.LOW 0 office with y up
    upward.LOW 3.33333 office with y up
    upward.PLANAR 0 wood
    upward.PLANAR 1 office with y up
    upward.SHELL 0 office with y up
    upward.SHELL 0.5 office with y up
    upward.SPIN 0 avenue
    upward.SPIN 1000 avenue with y up
"""

TERRAIN = """
    backend.terrain.CELL 1 lawn
    backend.terrain.CELL 16 trees from the air
    backend.terrain.CREEP 1 terraces
    backend.terrain.DRIFT 0.3 tabletop with outliers
    backend.terrain.FIRST_CELLS 10 balls alone
    backend.terrain.FIRST_CELLS 160 trees from the ground
    backend.terrain.FIRST_TOLERANCE 0 steep town
    backend.terrain.FIRST_TOLERANCE 12 avenue
    backend.terrain.LEVEL 0 avenue
    backend.terrain.LEVEL 1 avenue
    backend.terrain.LEVELLING 0 avenue
    backend.terrain.LEVELLING 0.5 trees from the ground
    backend.terrain.SPREAD 0 lawn
    backend.terrain.STEEPEST 0 steep town
    backend.terrain.STRAY 0 trees from the ground
    backend.terrain.STRAY 25 trees from the air
    backend.terrain.SUPPORT 2 trees from the ground
    backend.terrain.SUPPORT 32 steep town
    backend.terrain.THINNEST 0 steep town
    backend.terrain.THINNEST 6 steep town
    backend.terrain.TOLERANCE 1000 card
    terrain.COVER 1.5 yard
    terrain.ENDS 1 box alone
    terrain.PATCH 3 tabletop with outliers
    terrain.RUGGED 0 tabletop with outliers
    terrain.RUGGED 0.5 plant
    terrain.THICKEST 20 tabletop with outliers
    terrain.THICKNESS 0 lawn
    terrain.THICKNESS 35 lawn
"""

SEGMENTS = """
    backend.parts.CORE 20 tabletop with outliers
    backend.sides.CLEAR_VOTE 1 room
    backend.sides.CURLED 0 room
    backend.sides.CURLED 2 balls
    backend.sides.DRIFT -0.1 tabletop with zeros
    backend.sides.EDGE 5 tabletop with outliers
    backend.sides.GROUND_SAY 5 room
    backend.sides.OFF_PLANE 30 tabletop with zeros
    backend.sides.ON_RAY 0 tabletop with outliers
    backend.sides.ROUGHEST_VOTER 0 room
    backend.sides.SHEET 0 balls
    backend.sides.SHEET 3 room
    backend.surfaces.FOLDED 0 street
    backend.surfaces.OPPOSED 2.5 moved avenue
    backend.surfaces.WEDGED 5 street
    backend.terrain.CROWN_GAP 2 moved avenue
    backend.terrain.NARROWEST 1.5 windbreak
    bridges.ADRIFT 0 bush
    bridges.DWARFED 80 bush
    bridges.FLAT 1 box from above
    bridges.FLUSH 0 tabletop with outliers
    bridges.FLUSH 99 shelves from above
    bridges.GRAZED_GAP 0 cup
    bridges.GRAZING 0 box from above
    bridges.GRAZING 2.5 dense avenue
    bridges.HOST 16 office
    bridges.HOST_GAP 50 avenue
    bridges.LEAST_CROSSINGS 1 shelves from above
    bridges.LEAST_CROSSINGS 10000 tabletop with zeros
    bridges.LEG_GIRTH 0 avenue
    bridges.LEG_LENGTH 80 avenue
    bridges.LOW 25 office with y up
    bridges.NEAR 0 avenue
    bridges.NEAR 30 avenue
    bridges.PARALLEL 1 tabletop with outliers
    bridges.RIM 0 cup
    bridges.ROUND 3.5 avenue
    bridges.SMOOTH 0 tabletop with outliers
    bridges.TOUCHING 0 office
    bridges.TOUCHING 15 avenue
    crowns.AROUND 2 avenue
    crowns.AROUND 32 windbreak
    crowns.CELL_SHARE 0.6 windbreak
    crowns.LEAST_CELL 20 windbreak
    crowns.PROMINENCE 0 bush
    crowns.PROMINENCE 0.8 windbreak
    crowns.SIDELONG 0 avenue
    forest.BETWEEN_TREES 1 trees from the air
    forest.CANOPY 0 trees from the air
    forest.LINKS 2 trees from the air
    forest.LONGEST_STEP 0 trees from the air
    forest.SQUASH 4 trees from the air
    forest.STEMS_SEEN 0 trees from the air
    forest.TOP_CELLS 1 trees from the air
    forest.TOP_REACH 0.5 trees from the air
    forest.TOP_RIVALS 4 trees from the air
    forest.UNDERGROWTH 0.8 trees from the air
    hierarchy.CROWD 1e+06 tabletop with zeros
    hierarchy.LEAST_NODES 2 office with y up
    hierarchy.LEAST_NODES 40 dense avenue
    hierarchy.OBJECT_LEVEL 0 office with y up
    hierarchy.OBJECT_LEVEL 0.007 box from above
    hierarchy.ROOFED 7 solid
    hierarchy.SIZE_POWER 0 box from above
    hierarchy.SIZE_POWER 2.5 office with y up
    hierarchy.TREE_LEVEL 0 trees from the air
    parts.DIFFUSE 0 office with y up
    parts.DIFFUSE 4.5 bush
    parts.FLOATING 0 dense avenue
    parts.FOOT 0 lawn
    parts.FOOT 15 lawn
    parts.GENTLE 0.95 bank
    parts.HOLLOW 2 cup
    parts.OVERHEAD -1 windbreak
    parts.SCRAP 12 lawn
    parts.SCRAP 200 office with y up
    parts.SEAM 100 mound
    parts.SHALLOW 0 mound
    parts.SPARSE 0 windbreak
    parts.SPARSE 1e+09 tabletop with zeros
    parts.TALL 120 windbreak
    parts.TUFT 0 dense avenue
    parts.TUFT 3.33333 lawn
    parts.WISPY 2 bush
    prepare.COARSER 1 noisy room
    prepare.COARSER 17 noisy room
    prepare.RETRIES 0 noisy room
    surface.FOOT 0 solid
    surface.LINKS 4 box from above
    surface.PLANE_POINTS 96 box from above
    surface.SHARPNESS 0.1 avenue with y up
    surface.SHARPNESS 20 avenue with y up
    surface.SKIRT 8 solid
    surface.SOFTNESS 1e+09 tabletop
    surface.VOTERS 1 solid
    survey.AROUND 2 tabletop
    survey.AROUND 32 windbreak
    survey.LAYERS 120 corridor with y up
    survey.MOST_THINNING 0 windbreak
    survey.STRAY 1e+12 far strays
    survey.UNTHINNED 5000 trees from the ground
    survey.UNTHINNED 80000 windbreak
    terrain.THICKEST 0 noisy room
    upward.ALIKE 0 corridor with y up
"""


def rows_of(table):
    return pytest.mark.parametrize(
        ("name", "value", "kind"), [row.split(maxsplit=2) for row in table.strip().splitlines()]
    )


def mutate(monkeypatch, name, value):
    """In every module that has imported it."""
    home, _, constant = name.replace("backend.", "backends.interface.").rpartition(".")
    original = getattr(importlib.import_module(f"gpuspectral.{'scans.' * ('.' not in home)}{home}"), constant)
    for module in [each for key, each in sys.modules.items() if key.startswith("gpuspectral.")]:
        if vars(module).get(constant) is original:
            monkeypatch.setattr(module, constant, type(original)(float(value)))


@functools.cache
def as_it_is(measure, kind):
    return measure(kind)


def change(monkeypatch, measure, name, value, kind):
    before = as_it_is(measure, kind)
    mutate(monkeypatch, name, value)
    return measure(kind) - before


@rows_of(OUTLOOK)
def test_the_sensor_or_the_way_up_is_lost(monkeypatch, name, value, kind):
    assert abs(change(monkeypatch, kinds.outlook, name, value, kind)).max() > 0.3


@rows_of(TERRAIN)
def test_the_terrain_is_worse(monkeypatch, name, value, kind):
    assert change(monkeypatch, kinds.ground_error, name, value, kind) > 2


@rows_of(SEGMENTS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_segments_are_worse(monkeypatch, name, value, kind):
    assert change(monkeypatch, kinds.faults, name, value, kind) > 0
