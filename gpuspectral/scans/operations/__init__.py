"""The scans' own backend operations: specified in `rules`, and written with NumPy and as CUDA launches."""

from typing import cast

from ...backends.cpu.threads import Threads
from ...backends.interface import Backend
from .cpu import CpuOperations
from .rules import Operations


def operations(backend: Backend) -> Operations:
    if backend.device == "cpu":
        return CpuOperations(cast(Threads, backend))
    from .cuda import CudaOperations  # it imports CuPy

    return CudaOperations()
