"""The stand-in refuses what CuPy refuses or gets silently wrong, and counts what a GPU would wait for."""

import pickle
import types

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse

from tests.emulator import configured

pytestmark = pytest.mark.cuda


@pytest.fixture
def cupy():
    import cupy

    return cupy


REFUSED_BY_CUPY = {
    "host operand": lambda xp, x: x + np.ones(4),
    "host operand on the left": lambda xp, x: np.ones(4) * x,
    "list operand": lambda xp, x: x + [1, 2, 3, 4],  # noqa: RUF005
    "implicit download": lambda xp, x: np.asarray(x),
    "host values assigned": lambda xp, x: x.__setitem__(slice(None), np.ones(4)),
    "host array concatenated": lambda xp, x: xp.concatenate([x, np.ones(4)]),
    "where=": lambda xp, x: xp.add(x, x, where=x > 0),
    "initial=": lambda xp, x: x.max(initial=0),
    "mode=": lambda xp, x: xp.take(x, xp.arange(2), mode="clip"),
    "maximum.reduce": lambda xp, x: xp.maximum.reduce(x),
    "quicksort": lambda xp, x: xp.argsort(x, kind="quicksort"),
    "lexsort of a tuple": lambda xp, x: xp.lexsort((x, x)),
    "0-d array as an index": lambda xp, x: [1, 2][x.argmin()],
    "text": lambda xp, x: xp.asarray(["a"]),
    "strided sort in place": lambda xp, x: x[::2].sort(),
    "list in where": lambda xp, x: xp.where(x > 0, x, [1, 2, 3, 4]),
    "list of weights": lambda xp, x: xp.bincount(x.astype(int), weights=[1, 2, 3, 4]),
    "list in isin": lambda xp, x: xp.isin(x, [1, 2]),
    "list in interp": lambda xp, x: xp.interp(x, [0, 3], [1, 2]),
    "0-d array as a shape": lambda xp, x: xp.zeros(x.argmax()),
    "0-d array in a shape": lambda xp, x: xp.empty((x.argmax(), 2)),
    "0-d array as a count": lambda xp, x: xp.linspace(0, 1, x.argmax()),
    "integer outside the type in where": lambda xp, x: xp.where(x > 0, x.astype(np.uint8), -1),
}


@pytest.mark.parametrize("name", REFUSED_BY_CUPY)
def test_refuses_what_cupy_does(cupy, name):
    with pytest.raises((TypeError, ValueError, NotImplementedError, AttributeError, OverflowError)):
        REFUSED_BY_CUPY[name](cupy, cupy.arange(4.0))


def test_results_are_laid_out_and_typed_as_in_cupy(cupy):
    x = cupy.arange(12, dtype=np.float32).reshape(3, 4)
    assert (x.T * 2).flags.c_contiguous
    assert x[:, cupy.arange(2)].flags.c_contiguous
    assert not x.T.astype(np.float64).flags.c_contiguous
    assert (np.float32(2) * x).dtype == (x * 2.0).dtype == np.float32
    assert isinstance(x.sum(), cupy.ndarray)
    assert x[1].data.ptr == x.data.ptr + 16
    assert float(cupy.exp(x - 100)[0, 0]) == 0  # flushed
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(x)).get(), x.get())


def test_foreign_device_arrays_are_shared(cupy):
    x = cupy.arange(6.0).reshape(2, 3).T
    described = types.SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__)
    for view in (cupy.asarray(described), cupy.from_dlpack(x)):
        assert (view.data.ptr, view.strides) == (x.data.ptr, x.strides)


def test_sparse_matrices_hold_device_arrays(cupy):
    from cupyx.scipy import sparse

    host = scipy.sparse.random(6, 6, density=0.4, format="csr", random_state=0)
    parts = host.data, host.indices, host.indptr.astype(np.int64)
    matrix = sparse.csr_matrix(tuple(map(cupy.asarray, parts)), shape=host.shape)
    assert sparse.issparse(matrix)
    assert matrix.indptr.dtype == np.int32
    np.testing.assert_allclose((matrix + matrix.T).tocoo().toarray().get(), (host + host.T).toarray())
    np.testing.assert_allclose((matrix @ cupy.ones(6)).get(), host @ np.ones(6))


ON_RASTERS = {
    "opening": lambda ndimage, x: ndimage.grey_opening(x, size=(3, 5), mode="nearest"),
    "footprint": lambda ndimage, x: ndimage.maximum_filter(x, footprint=np.eye(3, dtype=bool)),
    "smoothing": lambda ndimage, x: ndimage.gaussian_filter(x, 1.5),
    "dilation": lambda ndimage, x: ndimage.binary_dilation(x > 0.9, iterations=2, brute_force=True),
    "label": lambda ndimage, x: ndimage.label(x > 0.6, np.ones((3, 3)))[0],
    "distances": lambda ndimage, x: ndimage.distance_transform_edt(x < 0.9),
    "interpolation": lambda ndimage, x: ndimage.map_coordinates(x, 5 * x[:2], order=1, mode="nearest"),
}


@pytest.mark.parametrize("name", ON_RASTERS)
def test_rasters_are_filtered_as_by_scipy(cupy, name):
    from cupyx.scipy import ndimage

    raster = np.random.default_rng(0).random((12, 9), np.float32)
    found, wanted = ON_RASTERS[name](ndimage, cupy.asarray(raster)), ON_RASTERS[name](scipy.ndimage, raster)
    assert found.dtype == wanted.dtype
    np.testing.assert_allclose(found.get(), wanted, rtol=1e-5)


def test_the_nearest_cells_come_as_short_integers(cupy):
    from cupyx.scipy import ndimage

    empty = np.random.default_rng(0).random((12, 9)) < 0.8
    nearest = ndimage.distance_transform_edt(cupy.asarray(empty), None, False, True).get()
    assert nearest.dtype == np.int16
    assert not empty[tuple(nearest)].any()
    distances = np.linalg.norm(nearest - np.indices(empty.shape), axis=0)
    np.testing.assert_allclose(distances, scipy.ndimage.distance_transform_edt(empty))


REFUSED_ON_RASTERS = {
    "host raster": lambda ndimage, x: ndimage.label(x.get()),
    "host weights": lambda ndimage, x: ndimage.correlate(x, np.ones((3, 3))),
    "list of coordinates": lambda ndimage, x: ndimage.map_coordinates(x, [x[0], x[1]], order=1),
    "iterations": lambda ndimage, x: ndimage.binary_dilation(x > 0, iterations=2),
    "distances along a line": lambda ndimage, x: ndimage.distance_transform_edt(x[0]),
    "watershed": lambda ndimage, x: ndimage.watershed_ift,
}


@pytest.mark.parametrize("name", REFUSED_ON_RASTERS)
def test_refuses_on_rasters_what_cupy_does(cupy, name):
    from cupyx.scipy import ndimage

    with pytest.raises((TypeError, NotImplementedError, AttributeError)):
        REFUSED_ON_RASTERS[name](ndimage, cupy.eye(4))


@pytest.mark.usefixtures("counters")
def test_refuses_what_cupy_gets_silently_wrong(cupy):
    x = cupy.arange(4.0)
    with pytest.raises(IndexError):
        x[cupy.asarray([4])]
    with pytest.raises(ValueError, match="repeated"):
        x[cupy.asarray([1, 1])] = cupy.asarray([5.0, 6.0])
    with pytest.raises(AssertionError, match="silently"):
        cupy.linalg.cholesky(-cupy.eye(2))
    assert np.isnan(cupy.empty(3, np.float32).get()).all()


def test_counts_launches_waits_and_transfers(cupy, counters):
    x = cupy.asarray(np.arange(100.0))
    x.reshape(10, 10).T[2:]
    assert (counters.launches, counters.syncs, counters.uploads) == (0, 0, 1)
    doubled = x + x
    assert (counters.launches, counters.bytes_moved) == (1, 2400)
    assert doubled.max() > 0
    x[x > 50]
    assert (counters.syncs, counters.largest_transfer) == (2, 800)


def test_memory_is_released_and_runs_out(cupy, counters):
    before = counters.live_bytes
    view = cupy.zeros(1000)[:1]
    assert cupy.get_default_memory_pool().used_bytes() == before + 8000
    with configured(memory=before + 10_000), pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.zeros(1000)
    del view
    assert counters.live_bytes == before
