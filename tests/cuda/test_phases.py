"""Phases within one launch: the emulator gives one block all their tasks, and must still see them race."""

import numpy as np
import pytest

from gpuspectral.backends.cuda import launch, phases

pytestmark = pytest.mark.cuda(checked=True)

SIZE = 1000
NO_BUG, IN_ONE_PHASE, IN_SHARED_MEMORY = range(3)
CODE = """
extern "C" __global__ void reverse(u64* tallies, int* values, int* out, int n, int bug) {
  __shared__ int last;
  Phases phases(tallies);
  phases.each(n, [&](i64 at) {
    values[at] = int(at);
    if (at == n - 1) last = bug == 1 ? values[0] : int(at);
  });
  phases.each(n, [&](i64 at) { out[at] = bug == 2 && at == 0 ? last : values[n - 1 - at]; });
}
"""


def _reverse(bug=NO_BUG):
    import cupy

    headers = [(launch.FOLDER / name).read_text("utf-8") for name in ("common.cuh", "phases.cuh")]
    kernel = cupy.RawModule(code="".join([*headers, CODE]), options=launch.OPTIONS).get_function("reverse")
    values, out = cupy.zeros((2, SIZE), np.int32)
    kernel((3,), (launch.THREADS,), (phases.zeroed(2)[0], values, out, np.int32(SIZE), np.int32(bug)))
    return out.get()


def test_a_phase_sees_what_the_last_one_wrote():
    np.testing.assert_array_equal(_reverse(), np.arange(SIZE)[::-1])


def test_a_task_that_reads_what_another_wrote_is_named(counters):
    from tests.emulator.kernels import KernelError

    with pytest.raises(KernelError, match="global-memory race between blocks"):
        _reverse(IN_ONE_PHASE)


def test_what_a_task_leaves_in_shared_memory_may_not_be_read_later(counters):
    from tests.emulator.kernels import KernelError

    with pytest.raises(KernelError, match="shared memory left by a task"):
        _reverse(IN_SHARED_MEMORY)


def test_phases_are_counted(counters):
    _reverse()
    assert (counters.kernels.total(), counters.phases) == (1, 2)
