"""The segments' table and outlines, against Shapely and against shapes of known size."""

import numpy as np
import pytest

from gpuspectral.scans import table
from gpuspectral.scans.upward import upright_axes

MAP = np.array([512_000.0, 5_403_000.0, 300.0])


def summary_of(backend, rows, labels, heights=None, axes=None):
    labels, axes = np.asarray(labels, np.int32), np.eye(3) if axes is None else axes
    given = [backend.from_host(each) for each in (rows, labels, labels == 0)]
    heights = None if heights is None else backend.from_host(heights.astype(np.float32))
    return table.summarise(backend, *given[:2], int(labels.max()) + 1, given[2], heights, axes)


def assorted(rng):
    """Clouds, a grid, a ring, a line, a pole and a lone point, with some rows of noise."""
    turn = np.linspace(0, 2 * np.pi, 200)
    shapes = [rng.normal(size=(size, 3)) * rng.uniform(0.1, 5, 3) for size in (900, 300, 40, 3, 2, 1)]
    shapes += [np.indices((7, 4, 2)).reshape(3, -1).T, np.c_[np.cos(turn), np.sin(turn), turn]]
    shapes += [np.arange(9)[:, None] * [0, 1, 1], np.arange(9)[:, None] * [0, 0, 1], rng.normal(size=(5, 3))]
    rows = np.concatenate([shape + rng.integers(-50, 50, 3) for shape in shapes]) + MAP
    labels = np.repeat([*range(len(shapes) - 1), -1], [len(shape) for shape in shapes])
    order = rng.permutation(len(rows))
    return rows[order], labels[order]


@pytest.mark.parametrize("seed", range(3))
def test_each_measure_is_that_of_the_segments_own_points(backend, seed):
    shapely = pytest.importorskip("shapely")
    rows, labels = assorted(np.random.default_rng(seed))
    heights = rows[:, 2] - 0.1 * (rows[:, 0] - MAP[0])
    segments, outlines = table.describe(summary_of(backend, rows, labels, heights), np.eye(3))
    assert segments["ground"].tolist() == [True] + [False] * 9
    for record in segments:
        own, corners = rows[labels == record["segment"]], outlines[outlines["segment"] == record["segment"]]
        for name, wanted in {"centroid": own.mean(0), "min": own.min(0), "max": own.max(0)}.items():
            np.testing.assert_allclose([record[f"{name}_{a}"] for a in "xyz"], wanted, rtol=0, atol=1e-6)
        assert (record["points"], record["top_z"]) == (len(own), own[:, 2].max())
        assert record["height"] == pytest.approx(heights[labels == record["segment"]].max())
        plan, drawn = (own - MAP)[:, :2], np.c_[corners["x"], corners["y"]] - MAP[:2]
        hull = shapely.MultiPoint(plan).convex_hull
        assert record["area"] == pytest.approx(hull.area, abs=1e-6)
        assert not hull.area or shapely.Polygon(drawn).symmetric_difference(hull).area < 1e-6

        turned = (plan @ [1, 1j])[:, None] * np.exp(
            -1j * np.radians([record["heading"], *np.arange(0, 90, 0.5)])
        )
        lengths, widths = np.ptp(turned.real, axis=0), np.ptp(turned.imag, axis=0)
        assert [record["length"], record["width"]] == pytest.approx([lengths[0], widths[0]], abs=1e-5)
        assert record["length"] + record["width"] <= (lengths + widths).min() + 1e-5
        middle = complex(record["box_x"] - MAP[0], record["box_y"] - MAP[1])
        middle *= np.exp(-1j * np.radians(record["heading"]))
        assert abs((turned[:, 0] - middle).real).max() == pytest.approx(record["length"] / 2, abs=1e-5)


@pytest.mark.parametrize("up", [(0, 0, 1), (0, 0, -1), (0, 1, 0), (0.6, 0, 0.8)])
def test_a_car_seen_from_a_corner_gets_its_own_box_whichever_way_is_up(backend, up):
    sides = np.r_[np.linspace(0, 4.3, 40), 1j * np.linspace(0, 1.8, 20)] * np.exp(1j * np.radians(130))
    axes = upright_axes(np.array(up, float))
    rows = np.c_[sides.real, sides.imag, np.linspace(0.2, 1.5, 60)] @ axes
    (car,), _ = table.describe(summary_of(backend, rows.astype("f4"), np.zeros(60), axes=axes), axes)
    measures = [car[name] for name in ("length", "width", "heading", "height")]
    assert measures == pytest.approx([4.3, 1.8, 130, 1.3], abs=1e-3)


def test_the_parts_of_a_scan_give_the_table_of_the_whole(backend):
    rows, labels = assorted(np.random.default_rng(5))
    rows, labels = rows[labels >= 0], labels[labels >= 0]
    parts, objects = [], []
    for part in np.array_split(np.arange(len(rows)), 3):
        present, own = np.unique(labels[part], return_inverse=True)
        parts.append(summary_of(backend, rows[part], own, rows[part, 2]))
        objects.append(present)
    parts.append(summary_of(backend, rows[:3], [-1, -1, -1]))
    whole, _ = table.describe(summary_of(backend, rows, labels, rows[:, 2]), np.eye(3))
    joined, _ = table.describe(table.merged(parts, np.concatenate(objects)), np.eye(3))
    for name in set(whole.dtype.names) - {
        "heading",
        "top_x",
        "top_y",
    }:  # a ring has no heading, a grid no top
        np.testing.assert_allclose(joined[name], whole[name], rtol=0, atol=1e-5, err_msg=name)
