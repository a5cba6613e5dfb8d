"""Phases within one launch: the emulator gives one block all their tasks, and must still see them race."""

import numpy as np
import pytest

from gpuspectral.backends.cuda import launch, phases

pytestmark = pytest.mark.cuda(checked=True)

SIZE = 1000
CODE = """
extern "C" __global__ void reverse(u64* tallies, int* values, int* out, int n, bool in_one_phase) {
  Phases phases(tallies);
  phases.each(n, [&](i64 at) {
    values[at] = int(at);
    if (in_one_phase && at == n - 1) out[at] = values[0];
  });
  phases.each(n, [&](i64 at) { out[at] = values[n - 1 - at]; });
}
"""


def _reverse(in_one_phase):
    import cupy

    headers = [(launch.FOLDER / name).read_text("utf-8") for name in ("common.cuh", "phases.cuh")]
    kernel = cupy.RawModule(code="".join([*headers, CODE]), options=launch.OPTIONS).get_function("reverse")
    values, out = cupy.zeros((2, SIZE), np.int32)
    kernel(
        (3,), (launch.THREADS,), (phases.zeroed(2)[0], values, out, np.int32(SIZE), np.bool_(in_one_phase))
    )
    return out.get()


def test_a_phase_sees_what_the_last_one_wrote():
    np.testing.assert_array_equal(_reverse(False), np.arange(SIZE)[::-1])


def test_a_task_that_reads_what_another_wrote_is_named(counters):
    from tests.emulator.kernels import KernelError

    with pytest.raises(KernelError, match="global-memory race between blocks"):
        _reverse(True)


def test_phases_are_counted(counters):
    _reverse(False)
    assert (counters.kernels.total(), counters.phases) == (1, 2)
