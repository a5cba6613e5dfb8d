"""Phases within one launch: blocks take over from each other, and the emulator sees what they get wrong."""

import random

import numpy as np
import pytest

from gpuspectral.backends.cuda import launch, phases
from tests.emulator import configured, serial_work

pytestmark = pytest.mark.cuda(checked=True)

SIZE, SCHEDULES = 2000, 24
NO_BUG, IN_ONE_PHASE, IN_SHARED_MEMORY, IN_A_REGISTER, ONE_THREAD, ONE_COUNTER = range(6)
CODE = """
#line 1 "planted.cu"
extern "C" __global__ void reverse(u64* tallies, int* values, int* out, int* blocks, int n, int bug) {
  __shared__ int last;
  Phases phases(tallies);
  bool began = bug != 3;
  phases.each(n, [&](i64 at) {
    values[at] = int(at), began = true;
    if (at == n - 1) last = bug == 1 ? values[0] : int(at);
  });
  phases.each(n, [&](i64 at) {
    out[at] = bug == 2 && at == 0 ? last : began ? values[n - 1 - at] : -1;
    if (bug == 4 && at == 0) for (int other = 0; other < n; ++other) out[0] = max(out[0], values[other]);
    atomicAdd(blocks + (bug == 5 ? at % 4 : at), int(blockIdx.x));
  });
}
"""


def _reverse(bug=NO_BUG, schedule=0):
    """Returns whether the result is right, and the blocks that wrote it."""
    import cupy

    headers = [(launch.FOLDER / name).read_text("utf-8") for name in ("common.cuh", "phases.cuh")]
    kernel = cupy.RawModule(code="".join([*headers, CODE]), options=launch.OPTIONS).get_function("reverse")
    values, out, blocks = (cupy.zeros(SIZE, np.int32) for _ in range(3))
    arguments = phases.zeroed(2)[0], values, out, blocks, np.int32(SIZE), np.int32(bug)
    with configured(schedules=random.Random(schedule)):
        kernel((4,), (launch.THREADS,), arguments)
    return np.array_equal(out.get(), np.arange(SIZE)[::-1]), set(blocks.tolist())


def test_a_phase_sees_what_the_last_one_wrote_whichever_blocks_ran_it():
    right, blocks = zip(*(_reverse(NO_BUG, schedule) for schedule in range(SCHEDULES)), strict=True)
    assert all(right)
    assert max(map(len, blocks)) > 1


def test_a_block_that_takes_over_lacks_what_the_last_one_kept_in_a_register(counters):
    assert not all(_reverse(IN_A_REGISTER, schedule)[0] for schedule in range(SCHEDULES))


def test_a_task_that_reads_what_another_wrote_is_named_whichever_block_ran_that(counters):
    from tests.emulator.kernels import KernelError

    for schedule in range(SCHEDULES):
        with pytest.raises(KernelError, match="global-memory race between blocks"):
            _reverse(IN_ONE_PHASE, schedule)


def test_what_a_task_leaves_in_shared_memory_may_not_be_read_later(counters):
    from tests.emulator.kernels import KernelError

    with pytest.raises(KernelError, match=r"shared memory left by a task|uninitialised shared memory"):
        _reverse(IN_SHARED_MEMORY)


def test_each_phase_is_counted_once(counters):
    for schedule in range(SCHEDULES):
        _reverse(NO_BUG, schedule)
    assert (counters.kernels.total(), counters.phases) == (SCHEDULES, 2 * SCHEDULES)


def _metered(bug):
    with serial_work() as work:
        assert _reverse(bug)[0]
    return work


def test_evenly_divided_work_is_not_serial(counters):
    """Each thread has one item, and a cache line holds 32 of the counters."""
    work = _metered(NO_BUG)
    assert [(phase.accesses.count, phase.atomics.count) for phase in work] == [(1, 0), (3, 32)]
    assert work.chain == 4


def test_one_threads_long_loop_is_found(counters):
    work = _metered(ONE_THREAD)
    assert work[0].accesses.count == 1
    assert work[1].accesses.count > SIZE
    assert "planted.cu:11" in work.worst("accesses").place


def test_counters_that_share_a_cache_line_are_found(counters):
    work = _metered(ONE_COUNTER)
    assert work.atomics == SIZE
    assert "planted.cu:12" in str(work)
