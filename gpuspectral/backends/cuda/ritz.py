"""The Rayleigh–Ritz step on CUDA: one kernel for narrow blocks, and cuSOLVER for wide ones."""

import cupy
import numpy as np
from numpy.typing import DTypeLike

from ..cpu.ritz import FAILED, HostRitz
from ..interface import Array
from ..interface.ritz import DEPENDENT, SHIFT, SPARE_WATCHED, Goal, Progress
from .card import current_card
from .launch import kernels
from .transfers import upload

NARROW = 20  # columns, up to which the small matrices fit in shared memory; as in kernels/ritz.cu
HOST_SIZE = 192  # rows of a dense eigenproblem, up to which LAPACK is done before cuSOLVER
BLOCK = 512  # as in kernels/ritz.cu


def steps_on_host(width: int) -> bool:
    """Whether LAPACK takes the step. It is all in float64, which takes a T4 or a GeForce milliseconds."""
    return NARROW < width <= HOST_SIZE // 3 or not current_card().has_fast_doubles


class KernelRitz:
    """The `Ritz` step as one kernel. Only `look` waits, so the host queues iterations ahead of the device."""

    queue = 6  # most solves need this many, and a skipped iteration costs only its launches

    def __init__(self, width: int, locked: int) -> None:
        self.width, self.locked = width, locked
        self.coefficients = cupy.empty((3 * width, 2 * width))
        self._progress, self._step_stiffness = cupy.empty(width + 3), cupy.empty((width, width))
        self._scratch, self._flags = cupy.empty((2, 3 * width, 3 * width)), cupy.empty(2, np.int32)
        self.finished, self.idle = self._flags[:1], self._flags[1:]
        self._round_to(cupy.empty(width + 1, np.float32))
        self._may_have_finished = False

    def restart(self, gram: Array, goal: Goal) -> None:
        self._step(gram, goal, restarts=True)

    def update(self, gram: Array, goal: Goal) -> None:
        self._step(gram, goal, restarts=False)

    def resume(self, precision: DTypeLike) -> None:
        if self._may_have_finished:
            self._flags.fill(0)
        if self._rounded.dtype != precision:
            self._step_stiffness.fill(0)
            self._round_to(cupy.concatenate([self._progress[: self.width], self.shift.astype(precision)]))

    def look(self) -> Progress:
        *values, rank, iterations, error = self._progress.get().tolist()
        if np.isnan(error):
            raise np.linalg.LinAlgError(FAILED)
        return Progress(np.array(values), int(rank), int(iterations), error)

    def _round_to(self, rounded: Array) -> None:
        """Use this array for the values and the shift, which the kernel rounds to the blocks' precision."""
        self._rounded, self.values, self.shift = rounded, rounded[:-1], rounded[-1:]

    def _step(self, gram: Array, goal: Goal, restarts: bool) -> None:
        dtype, self._may_have_finished = self._rounded.dtype, not restarts
        basis = gram, self.width, self.locked, restarts, DEPENDENT * np.finfo(dtype).eps
        aims = goal.wanted, goal.wanted + SPARE_WATCHED, goal.tolerance, goal.reach, goal.least_scale, SHIFT
        state = self._progress, self._rounded, self._step_stiffness, self.coefficients
        kernels("ritz", Real=dtype).rayleigh_ritz(1, BLOCK, *basis, *aims, *state, self._scratch, self._flags)


class SolverRitz(HostRitz):
    """`HostRitz`'s steps on CuPy's arrays, through cuSOLVER. Only the eigenvalues come to the host."""

    xp = cupy
    to_host, from_host = staticmethod(cupy.asnumpy), staticmethod(upload)
