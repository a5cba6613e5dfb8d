"""The approximate search: its recall is real, and it saves work or else is exact."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from gpuspectral.backends import select
from gpuspectral.neighbours import approximate, projection
from gpuspectral.neighbours.approximate import approximate_neighbours, worthwhile


def topics(n, dimensions, count, noise=0.5):
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((count, dimensions))
    return (centres[np.arange(n) % count] + noise * rng.standard_normal((n, dimensions))).astype(np.float32)


def curved_sheet(n, dimensions):
    rng = np.random.default_rng(0)
    return np.sin(rng.standard_normal((n, 3)) @ rng.standard_normal((3, dimensions)) / 2)


def with_strays(points):
    points[:5] *= 1e7
    return points


def run(backend, points, k, seed=0):
    found, recall = approximate_neighbours(backend, backend.from_host(points), k, seed)
    return backend.to_host(found.indices), backend.to_host(found.squared), recall


def true_recall(points, indices, squared):
    """Also checks that the lists are of distinct other points, with their true distances, nearest first."""
    points = points.astype(float)
    exact = ((points[indices] - points[:, None]) ** 2).sum(axis=2)
    np.testing.assert_allclose(squared, exact, rtol=1e-5)
    assert (np.diff(np.sort(np.c_[indices, np.arange(len(points))])) > 0).all() and (
        np.diff(squared) >= 0
    ).all()
    distances, _ = NearestNeighbors(n_neighbors=indices.shape[1], algorithm="brute").fit(points).kneighbors()
    return (exact <= distances[:, -1:] ** 2 * (1 + 1e-4)).mean()


@pytest.fixture
def shares(monkeypatch):
    """Makes cells small, and collects the share of all pairs that each plan compares."""
    seen, choose = [], approximate._choose_pairs

    def recorded(promise, needed, sizes, *rest):
        pairs = choose(promise, needed, sizes, *rest)
        seen.append(approximate.compared_share(sizes, pairs))
        return pairs

    monkeypatch.setattr(approximate, "CELL_SIZE", 100)
    monkeypatch.setattr(approximate, "_choose_pairs", recorded)
    return seen


@pytest.mark.parametrize(
    "points",
    [
        topics(6000, 32, 8),
        topics(6000, 32, 150),
        topics(6000, 16, 9, 1e-4),
        with_strays(curved_sheet(6000, 24)),
    ],
    ids=["topics", "more topics than cells", "tight topics", "sheet with strays"],
)
def test_the_reported_recall_holds_for_all_points_at_a_fraction_of_the_work(points, shares):
    indices, squared, recall = run(select("cpu"), points, 15)
    truth = true_recall(points, indices, squared)
    assert min(recall, truth) >= 0.95 and abs(recall - truth) < 0.02
    assert shares[0] < 0.3


def test_both_backends(backend, shares, monkeypatch):
    monkeypatch.setattr(approximate, "LEAST_PARTNERS", 1)
    monkeypatch.setattr("gpuspectral.points.cells.LLOYD_STEPS", 1)
    monkeypatch.setattr(approximate, "SAMPLE_SIZES", (128, 128))
    points = curved_sheet(1200, 12).astype(np.float32)
    indices, squared, recall = run(backend, points, 5)
    assert 0.95 <= recall < 1 and true_recall(points, indices, squared) >= 0.95 and shares[0] < 0.75


@pytest.mark.usefixtures("shares")
@pytest.mark.parametrize(("directions", "searched"), [(3, 4), (9, 10), (32, 32)])
def test_only_as_many_axes_are_searched_as_find_the_neighbours(backend, monkeypatch, directions, searched):
    monkeypatch.setattr(projection, "LEAST_POINTS", 0)
    monkeypatch.setattr(projection, "WIDTHS", (4, 10))
    monkeypatch.setattr(projection, "HOPELESS", 0)
    monkeypatch.setattr("gpuspectral.points.cells.LLOYD_STEPS", 0)
    monkeypatch.setattr(approximate, "SAMPLE_SIZES", (64, 64))
    monkeypatch.setattr(approximate, "LARGEST_SHARE", 1)
    monkeypatch.setattr(approximate, "LEAST_PARTNERS", 1)
    rng, widths, search = np.random.default_rng(0), [], backend.cell_neighbours
    points = (
        rng.standard_normal((400, directions)) @ np.linalg.qr(rng.standard_normal((32, 32)))[0][:directions]
    )
    points = (points + 0.01 * rng.standard_normal(points.shape)).astype(np.float32)
    monkeypatch.setattr(
        backend, "cell_neighbours", lambda *given: widths.append(given[0].shape[1]) or search(*given)
    )
    indices, squared, recall = run(backend, points, 5)
    assert widths == [searched] and min(recall, true_recall(points, indices, squared)) >= 0.95


@pytest.mark.usefixtures("shares")
@pytest.mark.parametrize(
    ("points", "k"),
    [(topics(3000, 64, 1), 10), (topics(200, 16, 4), 10), (np.ones((1500, 9)), 3), (topics(1500, 9, 3), 400)],
    ids=["noise", "few", "identical", "large k"],
)
def test_the_search_is_exact_where_cells_cannot_help(points, k):
    backend = select("cpu")
    indices, _, recall = run(backend, points, k)
    assert recall == 1
    np.testing.assert_array_equal(indices, backend.tile_neighbours(points, k).indices)


@pytest.mark.usefixtures("shares")
def test_a_curve_is_not_severed_where_its_cells_meet():
    # So few neighbours lie across a border that the aimed recall alone would pair no cells.
    along = np.linspace(0, 3, 12_000)[:, None]
    indices, _, _ = run(select("cpu"), np.sin(along * np.arange(1, 13)), 2)
    graph = csr_array((np.ones(indices.size), indices.ravel(), 2 * np.arange(len(indices) + 1)))
    assert connected_components(graph, directed=False)[0] == 1


@pytest.mark.usefixtures("shares")
def test_one_seed_gives_the_same_bits_with_any_threads():
    points = curved_sheet(3000, 16)
    np.testing.assert_equal(
        run(select("cpu", 1), points, 8, seed=3), run(select("cpu", 3), points, 8, seed=3)
    )


def test_only_large_searches_are_approximate_by_default(backend):
    assert not worthwhile(backend, 10_000, 4096)
    assert worthwhile(backend, 1_000_000, 768)
    assert worthwhile(select("cpu"), 70_000, 784)


@pytest.mark.usefixtures("shares")
def test_a_search_that_finds_too_few_is_done_again_exactly(monkeypatch):
    monkeypatch.setattr(approximate, "AIMED_RECALL", 0.2)
    points = topics(3000, 64, 1)
    indices, squared, recall = run(select("cpu"), points, 10)
    assert recall == 1 and true_recall(points, indices, squared) > 0.999


@pytest.mark.usefixtures("shares")
def test_distances_that_differ_only_by_rounding_count_as_found(monkeypatch):
    backend, points = select("cpu"), topics(3000, 32, 30, 0.1)
    plain, search = run(backend, points, 5)[2], backend.cell_neighbours

    def rounded_up(*given):
        found = search(*given)
        return found._replace(squared=found.squared * np.float32(1 + 1e-6))

    monkeypatch.setattr(backend, "cell_neighbours", rounded_up)
    monkeypatch.setattr(approximate, "LEAST_RECALL", 0)
    assert run(backend, points, 5)[2] == pytest.approx(plain, abs=0.01)


def test_axes_that_lose_a_tenth_of_the_neighbours_are_not_used(monkeypatch):
    monkeypatch.setattr(projection, "LEAST_POINTS", 0)
    monkeypatch.setattr(projection, "WIDTHS", (4,))
    backend, every = select("cpu"), np.arange(1000, dtype=np.int32)
    spreads = np.r_[np.ones(4), np.full(12, 0.17)]
    points = (np.random.default_rng(0).standard_normal((1000, 16)) * spreads).astype(np.float32)
    truth = backend.tile_neighbours(points, 11, points).indices
    assert projection.projection(backend, points, every, truth, every)[0] is points
    monkeypatch.setattr(projection, "LEAST_KEPT", 0.7)
    assert projection.projection(backend, points, every, truth, every)[0].shape == (1000, 4)
