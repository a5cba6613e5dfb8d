"""What goes in, and where the results come out."""

from types import MappingProxyType

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score as ari

import gpuspectral
from gpuspectral import SpectralClustering
from gpuspectral.estimators import arrays


def fit(X, device="auto", sample_weight=None, **parameters):
    return SpectralClustering(3, device=device, random_state=0, **parameters).fit(
        X, sample_weight=sample_weight
    )


def test_layouts_and_types_reach_the_backend_with_their_values(blobs, backend):
    X = np.round(100 * blobs[0])
    for same in (
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        *(X.astype(kind) for kind in (np.int16, np.int64, ">f4", np.float16, np.longdouble, object)),
        X.tolist(),
        scipy.sparse.csc_array(X),
        scipy.sparse.dok_array(X),
    ):
        with backend.active():
            points = arrays.points(backend, arrays.recognise(same))
            assert points.flags.c_contiguous and points.dtype in (np.float32, np.float64)
            assert_array_equal(backend.to_host(points), X)


@pytest.mark.parametrize("origin", [np.int64(2**62), np.int64(-(2**62)), np.uint64(2**63)])
def test_whole_numbers_that_float64_would_round_are_refused(blobs, device, origin):
    X = np.round(100 * (blobs[0] - blobs[0].min())).astype(origin.dtype)
    with pytest.raises(ValueError, match="subtract an origin"):
        fit(X + origin, device)
    assert_array_equal(fit(X + origin // 2**11, device).labels_, fit(X, device).labels_)


def test_data_frames_in_and_out(blobs):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(blobs[0], columns=["detach", "to_cupy"]).convert_dtypes()
    model = fit(frame, sample_weight=pandas.Series(np.ones(180)), output_type="pandas")
    assert isinstance(model.labels_, pandas.Series) and isinstance(model.embedding_, pandas.DataFrame)
    assert ari(blobs[1], model.predict(frame)) > 0.9
    frame.iloc[7, 0] = pandas.NA
    with pytest.raises(ValueError, match=r"NaN or infinity in 1 of its 180 rows \(7\)"):
        fit(frame)


def test_weights_in_either_byte_order(blobs, device):
    counts = np.random.default_rng(0).integers(1, 4, len(blobs[0]))
    native, swapped = (fit(blobs[0], device, counts.astype(kind)) for kind in ("<f8", ">f8"))
    assert_array_equal(native.embedding_, swapped.embedding_)


def test_weights_count_copies_and_their_unit_does_not_matter(blobs, device):
    X, rng = blobs[0][:100], np.random.default_rng(0)
    counts, shares = rng.integers(0, 4, 100), rng.uniform(0.5, 2, 100)
    weighted, repeated = fit(X, device, counts), fit(np.repeat(X, counts, axis=0), device)
    assert weighted.eigenvalues_ == pytest.approx(repeated.eigenvalues_, rel=1e-3)
    assert ari(np.repeat(weighted.labels_, counts), repeated.labels_) == 1
    assert_array_equal(fit(X, device, shares * 2.0**-200).embedding_, fit(X, device, shares).embedding_)


class Interfaced:
    """As pylibraft and Numba show their arrays."""

    def __init__(self, array):
        self.owner, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


class Tensor:
    """As PyTorch shows one that has a gradient: by DLPack, and only once it is detached."""

    layout = "torch.strided"

    def __init__(self, array, requires_grad=True):
        self.array, self.requires_grad = array, requires_grad

    def detach(self):
        return Tensor(self.array, requires_grad=False)

    def is_floating_point(self):
        return True

    def element_size(self):
        return self.array.itemsize

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **keywords):
        assert not self.requires_grad
        return self.array.__dlpack__(**keywords)


@pytest.mark.cuda
@pytest.mark.parametrize(
    "wrap", [lambda array: array, Interfaced, Tensor], ids=["cupy", "interface", "dlpack"]
)
def test_cuda_arrays_in_and_cupy_out_on_the_callers_stream(blobs, wrap):
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        X = cupy.asfortranarray(cupy.asarray(blobs[0])) * 2
        model = fit(wrap(X), sample_weight=wrap(cupy.ones(180)))
        results = model.labels_, model.embedding_, model.predict(wrap(X)), model.affinity_matrix_.data
    assert all(isinstance(each, cupy.ndarray) for each in results) and model.report_.device == "cuda:0"
    assert ari(blobs[1], model.labels_.get()) > 0.9
    assert_array_equal(model.predict(2 * blobs[0]), results[2].get())
    assert_array_equal(X.get(), 2 * blobs[0])


@pytest.mark.cuda
def test_a_tensor_from_a_side_stream_of_pytorch(blobs):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch needs a real GPU")
    X, busy = torch.tensor(blobs[0], device="cuda", requires_grad=True), torch.ones(8000, 8000, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        late = X * (busy @ busy @ busy)[0, 0]
        assert ari(blobs[1], fit(late).labels_.get()) > 0.9


@pytest.mark.cuda
def test_cupyx_matrices_in_and_out(communities):
    import cupy
    import cupyx.scipy.sparse as sparse

    W, truth = communities
    for kind in (sparse.csr_matrix, sparse.csc_matrix, sparse.coo_matrix):
        graph = kind(scipy.sparse.coo_matrix(W))
        model = fit(graph, affinity="precomputed")
        assert ari(truth, model.labels_.get()) == ari(truth, model.predict(graph).get()) == 1
    assert sparse.issparse(gpuspectral.laplacian_matrix(graph))
    assert isinstance(gpuspectral.eigenvectors(graph, 3)[1], cupy.ndarray)


@pytest.mark.cuda
def test_output_type_and_device_override_where_the_input_was(blobs):
    import cupy

    X = blobs[0][:60]
    assert isinstance(fit(cupy.asarray(X), output_type="numpy").labels_, np.ndarray)
    assert isinstance(fit(X, output_type="cupy").transform(X), cupy.ndarray)
    model = fit(cupy.asarray(X), "cpu")
    assert model.report_.device == "cpu" and isinstance(model.labels_, cupy.ndarray)


@pytest.mark.cuda
def test_new_points_never_visit_the_host(blobs, counters):
    import cupy

    X = cupy.asarray(np.random.default_rng(0).uniform(0, 4, (600, 2)))
    model = fit(cupy.asarray(blobs[0]))
    counters.reset()
    model.predict(X), model.transform(X), model.embedding_
    assert counters.largest_transfer < 180 and counters.syncs <= 10


def test_an_anndata_gives_its_principal_components(blobs):
    class Annotated:
        obs, X, obsm = None, np.zeros((len(blobs[0]), 9)), MappingProxyType({"X_pca": blobs[0]})

    model = SpectralClustering(3, device="cpu", random_state=0)
    np.testing.assert_array_equal(model.fit(Annotated()).predict(Annotated()), model.fit_predict(blobs[0]))


def test_an_object_that_is_no_array_is_refused_without_being_read():
    class Endless:
        def __len__(self):
            return 10**9

        def __getitem__(self, index):
            raise AssertionError("it was read")

    with pytest.raises(TypeError, match=r"X must be an array, .* got Endless"):
        SpectralClustering().fit(Endless())


def test_a_square_sparse_symmetric_matrix_is_a_graph(communities, device):
    W, model = scipy.sparse.csr_array(communities[0]), SpectralClustering(3, device=device, random_state=0)
    expected = SpectralClustering(3, affinity="precomputed", device=device, random_state=0).fit(W)
    np.testing.assert_array_equal(model.fit(W).predict(W[:9]), expected.predict(W[:9]))
    assert model.n_neighbors_ is None and "taken as a graph" in model.report_.repairs[0]
    lopsided = W.copy()
    lopsided.data[0] *= 2
    assert model.set_params(device="cpu").fit(lopsided).n_neighbors_ is not None
    assert model.fit(W.toarray()).n_neighbors_ is not None
    assert model.set_params(metric="cosine").fit(W).n_neighbors_ is not None
