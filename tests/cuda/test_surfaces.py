"""The kernels on scanned surfaces, against NumPy on awkward shapes."""

import numpy as np
import pytest

from gpuspectral.points.cloud import Frame
from gpuspectral.scans.sample import box_of
from tests.cuda.awkward import GRAPHS, from_edges
from tests.cuda.compare import surfaces
from tests.cuda.compare.pair import OnHost

pytestmark = pytest.mark.cuda(checked=True)


def fold(n):
    """A noisy corner between a floor and a wall, with points about a voxel apart."""
    random = np.random.default_rng(n)
    x, y = random.uniform(-0.5, 0.5, (2, n)) * np.sqrt(n)
    return (np.c_[np.maximum(x, 0), y, np.maximum(-x, 0)] + random.normal(0, 0.05, (n, 3))).astype(np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [1, 33, 5000])
def test_voxels(pair, n, dtype):
    surfaces.compare_voxels(pair, (fold(n) - np.array([1e4, -3.0, 0.0])).astype(dtype))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_row_that_is_not_finite_leaves_no_box(pair, bad):
    rows = fold(700)
    rows[600, 2] = bad
    for backend in (pair.backend, pair.reference):
        with pytest.raises(ValueError, match=r"NaN or infinity in 1 of its 700 rows \(600\)"):
            box_of(backend, backend.from_host(rows), Frame(np.zeros(3), 1.0, cosine=False))


def test_far_rows_are_drawn_in_to_the_edge_of_the_keys(pair):
    rows = np.array([[1e300, 0, 0], [-1e300, 0, 0], [1e9, 0, 0], [0.4, -0.4, 0], [0, 0, 0]])
    keys = pair.exact("to_voxels", rows, OnHost(np.zeros(3)), OnHost(np.eye(3))).keys
    assert keys[0] == keys[2] > keys[3] == keys[4] > keys[1]


@pytest.mark.parametrize(("n", "listed", "linked"), [(2, 1, 1), (9, 8, 8), (33, 24, 12), (301, 13, 5)])
def test_planes_creases_and_weights(pair, n, listed, linked):
    surfaces.compare_surfaces(pair, fold(n), listed, linked)


@pytest.mark.parametrize("shape", [(1, 0, 0), (1, 1, 0), (0, 1, 1), (1, 1, 1)])
def test_exact_lines_planes_and_lattices(pair, shape):
    lattice = np.unique(np.mgrid[:12, :4, :4].reshape(3, -1).T * shape, axis=0).astype(np.float32)
    surfaces.compare_surfaces(pair, lattice, 8, 4)


@pytest.mark.parametrize(("size", "count"), [(1, 1), (33, 40), (257, 3), (1000, 100)])
def test_the_least_value_of_each_group(pair, size, count):
    surfaces.compare_least(pair, size, count)


@pytest.mark.parametrize("gaps", [0, 0.9, 1])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (1, 70), (33, 18)])
def test_rasters(pair, shape, gaps):
    surfaces.compare_rasters(pair, shape, gaps)


@pytest.mark.cuda(checked=False)
@pytest.mark.parametrize("n", [1, 33, 3000])
def test_terrain(pair, n):
    surfaces.compare_terrain(pair, fold(n) * np.float32([1, 1, 0.2]))


@pytest.mark.parametrize("name", GRAPHS)
def test_paths(pair, name):
    surfaces.compare_paths(pair, GRAPHS[name]())


@pytest.mark.parametrize("n", [2, 33, 257, 700])
def test_turning_normals(pair, n):
    surfaces.compare_turning(pair, fold(n))


def test_a_ball_over_a_floor_faces_outward(pair):
    random = np.random.default_rng(0)
    ways = random.normal(size=(900, 3))
    ways /= np.linalg.norm(ways, axis=1)[:, None]
    points = np.r_[8 * ways + [0, 0, 20], random.uniform([-5, -5, 0], [5, 5, 0.1], (100, 3))].astype(
        np.float32
    )
    assert ((surfaces.compare_turning(pair, points)[:900] * ways).sum(axis=1) > 0.9).all()


def test_a_path_that_is_longer_than_one_batch_of_sweeps(pair):
    chain = from_edges(90, np.arange(89), np.arange(1, 90))
    seeds = np.r_[7, np.full(89, -1)].astype(np.int32)
    assert (
        pair.exact("nearest_seed", chain.with_weights(chain.weights.astype(np.float32)), seeds) == 7
    ).all()
