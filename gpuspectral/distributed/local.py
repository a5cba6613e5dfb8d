"""A cluster on this machine that no other machine can reach."""

import warnings
from importlib.util import find_spec
from typing import Any

import dask
from distributed import LocalCluster

from ..backends import select
from ..backends.interface import Backend

DEVICE_SHARE = 0.5  # of a GPU's memory holds results, and the rest is for the running task
# By default Dask has malloc hand every freed array back to the system. Fresh pages for each temporary
# then take as long as the arithmetic. So arrays of up to 32 MB are reused, as they are outside Dask.
REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": 2**25, "MALLOC_TRIM_THRESHOLD_": 2**27}


def local_cluster(workers: int, device: str = "auto", **options: Any) -> LocalCluster:
    """Start single-threaded workers. With GPUs there is one on each, so perhaps fewer than `workers`."""
    # A Dask port runs any code that it is sent, and the health pages' port is open to the network by default.
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    options = {"threads_per_worker": 1, "scheduler_kwargs": {"dashboard": False}} | private | options
    setting = "distributed.nanny.pre-spawn-environ"
    with dask.config.set({setting: dask.config.get(setting) | REUSE_MEMORY}):
        return _start(select(device), workers, options)


def _start(backend: Backend, workers: int, options: dict[str, Any]) -> LocalCluster:
    if backend.device == "cpu":
        return LocalCluster(n_workers=workers, **options)
    if find_spec("dask_cuda") is None:
        warnings.warn("Using one worker on one GPU: install dask-cuda for one on each.", stacklevel=2)
        return LocalCluster(n_workers=1, **{"memory_limit": backend.free_bytes()} | options)
    from dask_cuda import LocalCUDACluster

    from ..backends.cuda.card import current_card

    workers = min(workers, backend.xp.cuda.runtime.getDeviceCount())
    # Where the GPU's memory is the host's there is nowhere to move results to, and dask-cuda refuses a limit.
    limit = {} if current_card().shares_host_memory else {"device_memory_limit": DEVICE_SHARE}
    return LocalCUDACluster(n_workers=workers, **limit | options)
