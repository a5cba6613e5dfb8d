"""Choosing where to compute."""

import re
import warnings

from .cpu.backend import CpuBackend
from .diagnosis import has_gpu, why_no_gpu, why_not_this_gpu
from .interface import Backend

__all__ = ["Backend", "DeviceError", "cuda_backend", "select", "why_no_gpu"]


class DeviceError(RuntimeError):
    """The device that was asked for cannot be used."""


def select(device: str = "auto", n_jobs: int | None = None, gpu: int | None = None) -> Backend:
    """The backend for "auto", "cpu", "cuda" or "cuda:N". An explicit CUDA request never falls back.

    Without an N, the GPU is number `gpu`, which holds the data, or else the current one.
    """
    match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", device) if isinstance(device, str) else None
    if match is None:
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', got {device!r}")
    if device == "cpu":
        return CpuBackend(n_jobs)
    gpu = gpu if match[1] is None else int(match[1])
    problem = why_no_gpu() or why_not_this_gpu(gpu)
    if problem is None:
        return cuda_backend(gpu)
    if device != "auto":
        raise DeviceError(f"device={device!r} cannot be used: {problem}")
    if has_gpu():
        warnings.warn(f"Running on the CPU: {problem}. Pass device='cpu' to silence this.", stacklevel=2)
    return CpuBackend(n_jobs)


def cuda_backend(index: int | None) -> Backend:
    """A GPU's backend, unchecked, since a GPU that cannot run our kernels can still hold results."""
    import cupy

    from .cuda.backend import CudaBackend

    return CudaBackend(cupy.cuda.runtime.getDevice() if index is None else index)
