"""Old and small GPUs, broken installations, and caps on memory."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

from gpuspectral import SpectralClustering, affinity_graph, datasets, eigenvectors
from gpuspectral.backends import DeviceError, diagnosis, host_memory, select
from gpuspectral.labels.kmeans import kmeans
from gpuspectral.neighbours.approximate import worthwhile
from tests import emulator
from tests.neighbours.test_tiles import all_squared, assert_nearest, normal, search


@pytest.fixture
def pretend(monkeypatch, counters):
    """Makes the emulated GPU another card, with CUDA 12's compiler unless `oldest` says otherwise."""
    import cupy

    from gpuspectral.backends.cuda.card import card

    def become(capability=90, multiprocessors=132, integrated=0, oldest=50, double_cost=2):
        monkeypatch.setattr(emulator.settings, "double_cost", double_cost)
        known = {"name": b"Card", "major": capability // 10, "minor": capability % 10}
        known |= {"multiProcessorCount": multiprocessors, "integrated": integrated}
        original = cupy.cuda.runtime.getDeviceProperties
        monkeypatch.setattr(cupy.cuda.runtime, "getDeviceProperties", lambda at: original(at) | known)
        monkeypatch.setattr(cupy.cuda.nvrtc, "getSupportedArchs", lambda: (oldest, 90))
        card.cache_clear()

    yield become
    card.cache_clear()


@pytest.mark.cuda
@pytest.mark.parametrize("capability", [60, 70])
def test_a_gpu_without_tensor_cores_works_in_48_kb(pretend, monkeypatch, counters, capability):
    pretend(capability)
    monkeypatch.setattr("tests.emulator.kernels.MAX_SHARED_BYTES", 48 * 1024)
    monkeypatch.setattr("gpuspectral.backends.cuda.search.FEW_PAIRS", 0)
    points = normal(200, 12)
    assert_nearest(search(select(), points, 5), all_squared(points), 5, np.float32)
    X, truth = datasets.embeddings(200, dimensions=24, topics=2)
    model = SpectralClustering(2, random_state=0).fit(X)
    assert model.report_.device == "cuda:0" and abs(np.mean(model.labels_ == truth) - 0.5) > 0.4
    assert counters.kernels["offer_differences"] and not counters.kernels["offer_products"]


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("capability", "oldest", "reason"),
    [
        (70, 75, r"7\.0, which CUDA 13 cannot.*uninstall -y cupy-cuda13x.*cupy-cuda12x"),
        (52, 50, r"5\.2.*6\.0"),
    ],
)
def test_auto_leaves_a_gpu_that_cannot_work_and_says_why(pretend, capability, oldest, reason):
    import cupy

    pretend(capability, oldest=oldest)
    with pytest.raises(DeviceError, match=reason):
        select("cuda")
    with pytest.warns(UserWarning, match=f"Running on the CPU.*{reason}"):
        model = SpectralClustering(3).fit(cupy.asarray(datasets.rings(200)[0]))
    assert model.report_.device == "cpu" and isinstance(model.labels_, cupy.ndarray)


@pytest.mark.cuda
def test_auto_leaves_a_gpu_on_which_a_kernel_fails(monkeypatch):
    def fail(_):
        raise RuntimeError("all devices are busy")

    monkeypatch.setattr(diagnosis, "_try_out", fail)
    with pytest.warns(UserWarning, match="cannot run a kernel .all devices are busy"):
        assert select().device == "cpu"


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("installed", "error", "advice"),
    [
        (["cupy-cuda12x"], "no libnvrtc", r'Keep the CuPy .* "cupy-cuda12x\[ctk\]>=14"$'),
        (
            ["cupy-cuda12x", "cupy-cuda13x"],
            "",
            r'uninstall -y cupy-cuda12x cupy-cuda13x, .*"cupy-cuda12x\S+$',
        ),
        (["cupy-cuda13x"], "cudaErrorInsufficientDriver", r'uninstall -y cupy-cuda13x, .*"cupy-cuda12x\S+$'),
        (["cupy-cuda12x"], "cudaErrorInsufficientDriver", "Update the NVIDIA driver"),
        ([], "No module named 'cupy'", r'Mend it with pip install "cupy-cuda13x.*V100'),
    ],
)
def test_advice_never_leaves_two_cupys(monkeypatch, installed, error, advice):
    def fail():
        raise RuntimeError(error)

    monkeypatch.setattr("cupy.cuda.runtime.getDeviceCount", fail)
    monkeypatch.setattr(diagnosis, "has_gpu", lambda: True)
    monkeypatch.setattr(diagnosis, "_installed_cupys", lambda: installed)
    with pytest.raises(DeviceError, match=advice):
        select("cuda")


@pytest.mark.cuda
def test_a_slower_card_approximates_sooner(pretend):
    chosen = []
    for capability, multiprocessors in [(90, 132), (75, 40), (70, 80)]:  # H100, T4, V100
        pretend(capability, multiprocessors)
        chosen.append([worthwhile(select("cuda"), n, 384) for n in (25_000, 60_000, 150_000, 400_000)])
    assert np.sum(chosen, axis=1).tolist() == [1, 2, 3]


@pytest.mark.cuda
@pytest.mark.parametrize("components", [3, 66])
def test_a_card_with_slow_doubles_takes_the_ritz_step_on_the_host(pretend, counters, monkeypatch, components):
    pretend(75, 2, double_cost=32)
    monkeypatch.setattr("gpuspectral.backends.cuda.blocks.SolverRitz", None)
    graph = affinity_graph(np.random.default_rng(0).random((5 * components + 250, 2)), device="cpu")
    found, wanted = (eigenvectors(graph, components, device=device)[0] for device in ("cuda", "cpu"))
    assert counters.kernels["combine"] and not counters.kernels["rayleigh_ritz"]
    np.testing.assert_allclose(found, wanted, atol=2e-3 * wanted[-1])


def _centres(backend, points):
    return kmeans(backend, points, 5, restarts=2)[:2]


def _dense(backend, points):
    stack = points.reshape(2, -1, 4)
    out = backend.xp.empty_like(stack)
    backend.combine(stack, backend.gram(stack, stack, points[:, 0].copy(), 1), out)
    return (out,)


def _listed(graph):
    return graph.indptr, graph.indices, graph.weights


LONG_WORK = {  # by its kernel
    "lloyd": _centres,
    "seed_centres": _centres,
    "gram_parts": _dense,
    "combine": _dense,
    "nearest": lambda backend, points: backend.tree_neighbours(points, 5),
    "nearest_in_place": lambda backend, points: backend.tree_neighbours(points[:200], 150),
    "within": lambda backend, points: _listed(backend.tree_search(points).within(0.5, int)),
    "pairs_within": lambda backend, points: _listed(backend.tile_search(points[:200]).within(0.5, int)),
    "offer_products": lambda backend, points: backend.tile_neighbours(points, 3),
    "rank_candidates": lambda backend, points: backend.tile_neighbours(points[:50], 3),
}


@pytest.mark.cuda
@pytest.mark.parametrize("kernel", LONG_WORK)
def test_long_work_is_split_into_launches_with_no_change_to_any_bit(counters, monkeypatch, kernel):
    monkeypatch.setattr("gpuspectral.backends.cuda.search.FEW_PAIRS", 0)
    backend = select("cuda")
    points = backend.from_host(normal(600, 4))
    whole, launches = LONG_WORK[kernel](backend, points), counters.kernels[kernel]
    monkeypatch.setattr("gpuspectral.backends.cuda.card.LAUNCH_TERMS", 1)
    counters.reset()
    for found, wanted in zip(LONG_WORK[kernel](backend, points), whole, strict=True):
        np.testing.assert_array_equal(found.get(), wanted.get())
    assert counters.kernels[kernel] > launches > 0


@pytest.mark.cuda
def test_a_slower_card_gets_less_in_a_launch(pretend):
    from gpuspectral.backends.cuda.card import per_launch

    pretend(90, 128)
    fast = per_launch(2**20), per_launch(2**20, np.float64), per_launch(2**20, blocks=8)
    pretend(75, 32, double_cost=32)
    slow = per_launch(2**20), per_launch(2**20, np.float64), per_launch(2**20, blocks=8)
    assert np.divide(fast, slow).tolist() == [4, 64, 1]


@pytest.mark.cuda
@pytest.mark.parametrize("given", ["host", "device"])
def test_a_fit_on_the_second_gpu_never_touches_the_first(counters, monkeypatch, given):
    """It runs in a new thread, whose current GPU is the first, as is that of each thread that it starts."""
    import cupy

    from gpuspectral.backends.cuda import launch

    def fit():
        points = datasets.rings(300)[0]
        if given == "device":
            cupy.cuda.Device(1).use()
            points = cupy.asarray(points)
        model = SpectralClustering(3, device="cuda:1" if given == "host" else "auto").fit(points)
        model.predict(points[:5])
        return model.report_.device

    monkeypatch.setattr("gpuspectral.backends.cuda.transfers.PIECE_BYTES", 500)
    for cached in (launch.compile_ahead, launch._module, diagnosis._try_out):
        cached.cache_clear()
    with emulator.configured(devices=2), ThreadPoolExecutor(1) as thread:
        assert thread.submit(fit).result() == "cuda:1"
        wait([started for key, started in launch._STARTED.items() if key[0] == 1])
    assert counters.devices == {1}


@pytest.mark.cuda
def test_a_thread_that_was_using_a_gpu_goes_back_to_it(counters):
    import cupy

    with emulator.configured(devices=2):
        cupy.zeros(1)
        with select("cuda:1").active():
            assert cupy.zeros(1).device.id == 1
        assert cupy.zeros(1).device.id == 0 and counters.devices == {0, 1}


@pytest.mark.cuda
def test_memory_that_cuda_counts_as_used_is_not_refused(pretend, monkeypatch):
    import cupy

    monkeypatch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: (1000, 2**36))  # as under RMM's pool
    assert select("cuda").has_room(10**6) and not select("cuda").has_room(2**50)
    pretend(87, integrated=1)
    assert select("cuda").free_bytes() > 10**6


@pytest.mark.cuda
def test_a_large_array_is_uploaded_in_components(monkeypatch):
    monkeypatch.setattr("gpuspectral.backends.cuda.transfers.PIECE_BYTES", 100)
    backend, array = select("cuda"), normal(53, 40)
    for given in (array, array.T, array[::-1, ::9], array.astype(">f8"), array.ravel(), array.reshape(1, -1)):
        np.testing.assert_array_equal(backend.to_host(backend.from_host(given)), given)


@pytest.mark.parametrize(
    ("line", "folder", "cap", "use", "prefix"),
    [
        ("0::/job/step", "job", "memory.max", "memory.current", ""),
        (
            "4:memory:/docker/out-of-sight",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_",
        ),
    ],
)
def test_a_containers_cap_counts_and_its_cached_files_do_not(
    tmp_path, monkeypatch, line, folder, cap, use, prefix
):
    (tmp_path / folder / "step").mkdir(parents=True)
    files = {
        cap: 9000,
        use: 8000,
        "memory.stat": f"anon 7500\n{prefix}inactive_file 500",
        f"step/{cap}": "max",
    }
    for name, content in files.items():
        (tmp_path / folder / name).write_text(f"{content}\n")
    (tmp_path / "cgroup").write_text(f"5:cpu,cpuacct:/\n{line}\n")
    monkeypatch.setattr(host_memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(host_memory, "CGROUPS", tmp_path)
    assert select("cpu").free_bytes() == 1500


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce it")
@pytest.mark.parametrize(("limit", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_ulimit_counts(limit, used):
    script = f"""if True:
        import psutil, resource, runpy
        free = runpy.run_path({host_memory.__file__!r})["free_host_bytes"]
        resource.setrlimit(resource.{limit}, (psutil.Process().memory_info().{used} + 10**8, -1))
        print(free())"""
    assert 9e7 < int(subprocess.check_output([sys.executable, "-c", script])) <= 1e8


@pytest.mark.parametrize(
    ("dimensions", "components", "message"),
    [(3, 900, "with 900 eigenvectors, needs.*fewer clusters or components"), (600, None, "working copy")],
)
def test_what_will_not_fit_is_refused_before_the_search(
    backend, monkeypatch, dimensions, components, message
):
    monkeypatch.setattr("gpuspectral.sparse.memory.ALWAYS_FITS", 0)
    monkeypatch.setattr(type(backend), "has_room", lambda _, size: size < 2e6)
    monkeypatch.setattr("gpuspectral.neighbours.spaces.PointSpace.neighbours", None)
    with pytest.raises(MemoryError, match=message):
        SpectralClustering(2, n_components=components, device=backend.device).fit(normal(1000, dimensions))


@pytest.mark.parametrize("clusters", [9, 500])
def test_the_memory_that_is_asked_for_before_the_search_is_most_of_the_peak(monkeypatch, clusters):
    asked = []

    def has_room(_, size):
        asked.append(tracemalloc.get_traced_memory()[0] + size)
        return True

    monkeypatch.setattr(type(select("cpu")), "has_room", has_room)
    points = np.random.default_rng(0).random((150_000, 2))
    model = SpectralClustering(clusters, device="cpu", n_jobs=1, random_state=0)
    tracemalloc.start()
    try:
        model.fit(points)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.75 < asked[0] / peak < 1.15
