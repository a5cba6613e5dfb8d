"""What is asked of dask-cuda, which cannot be installed without a GPU, so a stand-in takes the calls."""

import runpy
import sys
import types
from importlib.machinery import ModuleSpec

import numpy as np
import pytest
from dask.sizeof import sizeof
from dask.utils import Dispatch

from gpuspectral.backends import select
from gpuspectral.backends.interface import Graph
from gpuspectral.distributed import local
from gpuspectral.eigen.multigrid import Multigrid
from gpuspectral.graph.network import Network
from gpuspectral.operators.device import DeviceOperator
from gpuspectral.operators.parts.graph import Part
from gpuspectral.settings import Settings


def results_of_tasks(device):
    """One of each kind of holder, for a ring of nodes."""
    backend, n = select(device), 2000
    with backend.active():
        ring = np.sort(np.c_[np.arange(n) - 1, np.arange(n) + 1] % n).astype(np.int32).ravel()
        graph = Graph(*map(backend.from_host, (2 * np.arange(n + 1), ring, np.ones(2 * n, np.float32))))
        operator = DeviceOperator(backend, Network.of(backend, graph))
        pencil, groups = operator.pencil(Settings()), backend.group(operator.components.labels, 1)
        return [
            graph,
            Part(graph, n, *[None] * 4),
            groups,
            (pencil.level, 1.0),
            operator,
            Multigrid(pencil, 4),
        ]


def test_dask_sees_the_size_of_what_they_hold():
    assert all(sizeof(result) > 2000 * 8 for result in results_of_tasks("cpu"))


@pytest.mark.cuda
@pytest.mark.filterwarnings("ignore:.*found in sys.modules:RuntimeWarning")
def test_dask_cuda_sees_them_as_device_objects(monkeypatch):
    """By default it knows arrays of the GPU, and looks inside lists and tuples."""
    import cupy

    on_device = Dispatch()
    on_device.register(object, lambda each: isinstance(each, cupy.ndarray))
    on_device.register((list, tuple), lambda items: any(map(on_device, items)))
    results = results_of_tasks("cuda")
    assert not any(map(on_device, results))
    module = types.SimpleNamespace(is_device_object=on_device)
    monkeypatch.setitem(sys.modules, "dask_cuda.is_device_object", module)
    monkeypatch.setattr(sizeof, "register", lambda *_: None)
    runpy.run_module("gpuspectral.distributed.tasks", alter_sys=True)  # as a worker's first task does
    assert all(map(on_device, results)) and not any(map(on_device, results_of_tasks("cpu")))


@pytest.mark.cuda
def test_a_gpu_gets_one_worker_on_loopback(monkeypatch):
    import cupy

    from gpuspectral.backends.cuda import card

    dask_cuda = types.SimpleNamespace(LocalCUDACluster=dict, __spec__=ModuleSpec("dask_cuda", None))
    monkeypatch.setitem(sys.modules, "dask_cuda", dask_cuda)
    monkeypatch.setattr(local, "LocalCluster", dict)
    asked = local.local_cluster(64)
    assert asked["n_workers"] == cupy.cuda.runtime.getDeviceCount() and asked["device_memory_limit"] < 1
    assert (asked["host"], asked["dashboard_address"]) == ("127.0.0.1", "127.0.0.1:0")
    assert local.local_cluster(64, "cpu")["n_workers"] == 64

    jetson = card.current_card()._replace(shares_host_memory=True)
    monkeypatch.setattr(card, "current_card", lambda: jetson)
    assert "device_memory_limit" not in local.local_cluster(64)

    monkeypatch.setitem(sys.modules, "dask_cuda", None)
    with pytest.warns(UserWarning, match="install dask-cuda"):
        asked = local.local_cluster(64)
    assert asked["n_workers"] == 1 and asked["memory_limit"] <= cupy.cuda.runtime.memGetInfo()[1]
