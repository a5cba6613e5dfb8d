"""How the searches divide their work: no division may lose a pair, and little may be done twice."""

import collections

import numpy as np
import pytest
from scipy.stats import binom

from gpuspectral.backends import select
from gpuspectral.backends.cpu import tile_radius, tile_search, tile_shortlists
from gpuspectral.backends.cuda.tile_plan import NO_PAIRS, Layout, plan_tiles
from tests.neighbours.test_tiles import (
    all_squared,
    assert_nearest,
    duplicates,
    fairly_tight_clusters,
    far_outlier,
    normal,
    search,
    tight_clusters,
    within,
)


@pytest.fixture(autouse=True)
def shortlists_at_any_size(request, monkeypatch):
    if request.node.get_closest_marker("cuda"):
        monkeypatch.setattr("gpuspectral.backends.cuda.search.FEW_PAIRS", 0)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_a_plan_holds_each_wanted_pair_once(seed, symmetric):
    rng = np.random.default_rng(seed)
    rows = np.r_[0, np.cumsum(rng.integers(0, 30, 4))]
    columns = rows if symmetric else np.r_[0, np.cumsum(rng.integers(1, 30, 4))]
    pairs = np.array([[2, 0], [1, 3], [0, 1]]) if seed % 2 else NO_PAIRS
    plan = plan_tiles(Layout(rows, columns, pairs, symmetric), side=1, width=1, capacity=4)

    met, tiles = np.zeros((rows[-1], columns[-1]), int), 0
    for first, top, bottom, left, right, first_shift, shifts in plan.bands:
        assert first == tiles
        tiles += (bottom - top) * shifts
        for shift in range(first_shift, first_shift + shifts):
            down = np.arange(top, bottom)
            along = left + (down - top + shift) % (right - left)
            met[down, along] += 1
            if symmetric and not (top == left and 2 * shift in (0, right - left)):
                met[along, down] += 1
    linked = np.eye(4, dtype=int)
    linked[tuple(pairs.T)] = linked[tuple(pairs.T[::-1])] = 1
    np.testing.assert_array_equal(met, linked.repeat(np.diff(rows), 0).repeat(np.diff(columns), 1))
    assert [tile for part in plan.passes for tile in part] == list(range(tiles))


def test_a_million_points_take_ten_passes():
    starts = np.array([0, 10**6])
    assert len(plan_tiles(Layout(starts, starts, NO_PAIRS, True), 128, 33, 132).passes) == 10


@pytest.mark.parametrize(("n", "most"), [(50_000, 5), (10**6, 6)])
def test_early_limits_save_passes_and_seldom_fall_too_far(n, most):
    layout = Layout(np.array([0, n]), np.array([0, n]), NO_PAIRS, True)
    plan = plan_tiles(layout, 128, 45, 180, early_limits=True)
    assert len(plan.passes) <= most < len(plan_tiles(layout, 128, 45, 180).passes) - 1
    seen = (2 * np.cumsum(plan.bands[:, 6]) - 1) * 128 / n
    # It has fallen too far if that many of a query's 32 nearest were among those seen.
    assert binom.sf(np.array(plan.ranks[:-1]) - 1, 32, seen[:-1]).sum() < 1e-6 and plan.ranks[-1] == 45


@pytest.mark.cuda(checked=True)
def test_a_limit_that_fell_too_far_is_noticed(monkeypatch):
    monkeypatch.setattr("gpuspectral.backends.cuda.tile_plan.DEVIATIONS", -0.99)
    points, queries = normal(1500, 9), normal(40, 9, seed=1)
    for k in (12, 150):  # the second leaves shortlists with fewer than k
        assert_nearest(
            search(select("cuda"), points, k, queries), all_squared(points, queries), k, np.float32
        )


def one_hot(n, seed=0):
    classes = np.random.default_rng(seed).integers(12, size=(n, 4))
    return np.eye(12, dtype=np.float32)[classes].reshape(n, -1)


@pytest.mark.parametrize("unit", [1, 0.3])
def test_tied_rows_are_searched_once(device, monkeypatch, unit):
    points = one_hot(400) * np.float32(unit)
    if device == "cuda":
        assert tries(monkeypatch, points) == (0, 0)
    else:
        monkeypatch.setattr(tile_search.TileSearch, "_search_again", None)
    assert_nearest(search(select(device), points, 6), all_squared(points), 6, np.float32)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(tile_search, "SIDE", 50)
    monkeypatch.setattr(tile_search, "REDO_SIDE", 20)
    monkeypatch.setattr(tile_radius, "SIDE", 30)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("spoil", [np.asarray, np.sort, far_outlier, tight_clusters, duplicates])
@pytest.mark.parametrize(("n", "k"), [(400, 5), (333, 70)])
def test_many_tiles_in_many_threads_on_the_cpu(spoil, n, k):
    points = spoil(normal(n, 10))
    threads, queries = select("cpu", 4), points[::3].copy()
    found = search(threads, points, k)
    assert_nearest(found, all_squared(points), k, np.float32)
    np.testing.assert_array_equal(found, search(select("cpu", 1), points, k))
    assert_nearest(search(threads, points, k, queries), all_squared(points, queries), k, np.float32)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("count", [None, 5, 170])
def test_a_radius_over_many_tiles_on_the_cpu(count):
    points, queries = normal(140, 10, np.float64), count and normal(count, 10, np.float64, seed=1)
    truth = all_squared(points, queries)
    dense = within(select("cpu", 4), points, 15.0, queries)
    np.testing.assert_allclose(dense, np.where(truth <= 15, truth, np.nan), rtol=1e-10)
    assert count or np.array_equal(dense, dense.T, equal_nan=True)


def test_shortlists_of_two_billion_points_keep_lower_bounds():
    bounds, indices = 1 + normal(600, 90) ** 2, 2**31 - 91 + np.arange(90)
    lists = tile_shortlists.Shortlists(600, 7, 2**31 - 1)
    lists.offer(bounds[:, :40], indices[:40])
    lists.offer(bounds[:, 40:].T.copy(), indices[40:], across=True)
    listed, kept = lists.candidates()
    least = np.sort(bounds)[:, :7]
    assert (kept <= least).all()
    np.testing.assert_allclose(kept, least, rtol=2**-15)
    np.testing.assert_allclose(np.take_along_axis(bounds, listed - indices[0], axis=1), least, rtol=2**-15)


@pytest.mark.cuda
def test_inboxes_that_overflow_and_short_launches_change_no_bit(monkeypatch):
    from gpuspectral.backends.cuda import tile_search

    backend, points = select("cuda"), tight_clusters(normal(310, 9))
    points[:20] = normal(20, 9)
    roomy = search(backend, points, 3)
    monkeypatch.setattr(tile_search.TileSearch, "_capacity", lambda *_: 2)
    monkeypatch.setattr(tile_search, "per_launch", lambda *_: 2)
    np.testing.assert_array_equal(search(backend, points, 3), roomy)


@pytest.mark.cuda
def test_more_row_tiles_than_share_the_cache():
    points, queries = normal(140, 9), normal(17 * 128 + 1, 9, seed=1)
    assert_nearest(search(select("cuda"), points, 1, queries), all_squared(points, queries), 1, np.float32)


@pytest.mark.cuda
def test_a_radius_over_runs_of_several_tiles(monkeypatch):

    monkeypatch.setattr("gpuspectral.backends.cuda.search.BUSY_BLOCKS", 12)
    points = normal(290, 9, np.float64)
    truth = all_squared(points)
    np.testing.assert_allclose(within(select("cuda"), points, 9.0), np.where(truth <= 9, truth, np.nan))


@pytest.mark.cuda(checked=True)
def test_every_kernel_under_the_memory_checker(monkeypatch):
    from gpuspectral.backends.cuda import tile_search

    monkeypatch.setattr(tile_search, "SECOND_SPARE", 2)
    monkeypatch.setattr(tile_search.TileSearch, "_capacity", lambda *_: 70)
    backend, points = select("cuda"), normal(270, 100)
    points[:30] = 1 + 1e-5 * points[:30]
    assert_nearest(search(backend, points, 2), all_squared(points), 2, np.float32)
    np.testing.assert_allclose(within(backend, points[:70], np.inf), all_squared(points[:70]), rtol=1e-5)


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("spoil", "second", "subtracted"), [(np.asarray, 0, 0), (far_outlier, 2, 2), (tight_clusters, 330, 330)]
)
def test_only_queries_in_doubt_are_searched_again(monkeypatch, spoil, second, subtracted):
    assert tries(monkeypatch, spoil(normal(330, 32))) == (second, subtracted)


@pytest.mark.cuda
def test_a_longer_shortlist_clears_fairly_tight_clusters(monkeypatch):
    second, subtracted = tries(monkeypatch, fairly_tight_clusters(normal(330, 32)))
    assert second > 30 and subtracted == 0


def tries(monkeypatch, points):
    """How many queries the CUDA search gives a second and a third try."""
    from gpuspectral.backends.cuda.tile_search import TileSearch

    sizes, rank = collections.defaultdict(int), TileSearch._rank

    def counted(self, rows, *rest):
        sizes[len(sizes)] = rows.size
        return rank(self, rows, *rest)

    monkeypatch.setattr(TileSearch, "_rank", counted)
    search(select("cuda"), points, 6)
    return sizes[1], sizes[2]
