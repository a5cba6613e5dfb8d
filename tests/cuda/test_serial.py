"""In whole fits, no thread's work and no cache line's atomics grow in step with the number of points."""

import numpy as np
import pytest

from bench import inputs
from gpuspectral import SpectralClustering, SpectralSegmentation, affinity_graph
from gpuspectral.backends import select
from tests.emulator import serial_work
from tests.emulator.serial import Peak, Phase, SerialWork

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("counters"), pytest.mark.filterwarnings("ignore")]

SMALL, LARGE = 900, 3600
GROWTH = 2.5  # more than this, for four times the points, counts as in step
# Counts under these shares of the points pass: a block that shares a hub's row, and an atomic for each warp
# where eight lanes share a point.
HARMLESS = {"accesses": 1 / 10, "atomics": 1 / 4}
# A walk of the tree of boxes takes as long as its unluckiest query, which varies widely between samples.
WALKS = {"nearest"}


def growing(small, large):
    return [
        f"{kernel}: {before} to {peak.count} {what} at {peak.place}"
        for kernel, work in large.by_kernel().items()
        for what, share in HARMLESS.items()
        if small.of(kernel) and kernel not in WALKS
        if (peak := work.worst(what)).count > GROWTH * (before := small.of(kernel).worst(what).count)
        if peak.count > share * LARGE
    ]


def _network(graph, clusters):
    return lambda: SpectralClustering(clusters, affinity="precomputed", device="cuda", random_state=0).fit(
        graph
    )


def _points(points, clusters):
    return lambda: SpectralClustering(clusters, device="cuda", random_state=0).fit(points)


def _hub(n):
    graph = inputs.mesh(n, hub=True)[0]
    graph.data[:] = 1
    return graph


def _one_huge_segment(n):
    """A ball that holds most of the points, on a floor."""
    random = np.random.default_rng(0)
    ball, floor = random.normal(size=(n - n // 4, 3)), random.uniform(-1.5, 1.5, (n // 4, 3)) * [1, 1, 0.001]
    scan = np.r_[ball / np.linalg.norm(ball, axis=1, keepdims=True) + [0, 0, 1], floor]
    return lambda: SpectralSegmentation(device="cuda").fit(scan)


def _search(n):
    from gpuspectral.backends.cuda.tile_search import TileIndex, TileSearch

    backend = select("cuda")
    points = backend.from_host(inputs.embeddings(n, 16, 4)[0])
    return lambda: TileSearch(backend, points, 3, points[:16]).everywhere(TileIndex(points))


FITS = {
    "hub, tree": lambda n: _network(_hub(n), "auto"),
    "light hub, eigenvectors": lambda n: _network(inputs.mesh(n, hub=True)[0], 4),
    "power law": lambda n: _network(inputs.power_law(n, 4, degree=6)[0], "auto"),
    "embeddings": lambda n: _network(
        affinity_graph(inputs.embeddings(n, 16, 4)[0], n_neighbors=6, device="cpu"), "auto"
    ),
    "search of embeddings": _search,
    "few large clusters": lambda n: _points(inputs.blobs(n, 2)[0], 2),
    "one huge segment": _one_huge_segment,
}


@pytest.mark.parametrize("name", FITS)
def test_serial_work_does_not_grow_with_the_points(name, monkeypatch):
    monkeypatch.setattr("gpuspectral.backends.cuda.points.FEW_KEYS", 0)  # up to which all pairs are compared
    works = []
    for n in (SMALL, LARGE):
        fit = FITS[name](n)
        with serial_work() as work:
            fit()
        works.append(work)
    assert all(works)
    assert growing(*works) == []


def test_a_count_that_grows_with_the_points_is_named(monkeypatch):
    def work(accesses, atomics):
        return SerialWork([Phase("planted", 0, Peak(accesses, "", 0), Peak(atomics, "", 0))])

    monkeypatch.setattr(Peak, "place", "here")
    assert growing(work(500, 1000), work(600, 1200)) == growing(work(10, 28), work(40, 112)) == []
    assert growing(work(SMALL, 5), work(LARGE, 5)) == ["planted: 900 to 3600 accesses at here"]
    assert growing(work(5, SMALL), work(5, LARGE)) == ["planted: 900 to 3600 atomics at here"]
