"""The emulator fails on each planted bug, whatever the order of threads, and passes the mended kernel."""

import random
from pathlib import Path

import numpy as np
import pytest

from tests.emulator import configured
from tests.emulator.build import kernel_names

pytestmark = [pytest.mark.cuda(checked=True), pytest.mark.usefixtures("counters")]

CODE = '#line 1 "planted_bugs.cu"\n' + Path(__file__).with_name("planted_bugs.cu").read_text("utf-8")
SCHEDULES = 5
DIAGNOSES = {
    "read_past_the_end": r"out of bounds \(4-byte read\) at planted_bugs.cu:16",
    "write_before_the_start": r"out of bounds \(4-byte write\)",
    "write_to_an_input": "write through a const pointer",
    "shared_overrun": "out of bounds",
    "dynamic_shared_overrun": "out of bounds",
    "local_overrun": "array index out of bounds",
    "missing_barrier": "shared-memory race between warps",
    "missing_barrier_before_reuse": "shared-memory race between warps",
    "missing_syncwarp": "shared-memory race within a warp",
    "syncwarp_of_half_the_lanes": "shared-memory race within a warp",
    "uninitialised_shared": "uninitialised shared memory",
    "barrier_after_exit": "divergent barrier",
    "barrier_in_a_branch": "divergent barrier",
    "shuffle_in_a_branch": "divergent warp collective",
    "shuffle_from_an_exited_lane": "reads inactive lane 31",
    "missing_atomic": "global-memory race between blocks",
    "stores_of_different_values": "global-memory race",
    "plain_read_of_an_atomic": "global-memory race",
    "missing_fence": "global-memory race between blocks",
    "neighbouring_bytes": "global-memory race within a warp",
    "misaligned_wide_load": "misaligned address",
    "shared_without_alignment": "misaligned address",
    "too_much_shared": "shared memory together pass",
    "offset_in_32_bits": "signed overflow",
    "shift_by_the_width": "shift by the type's width",
}


@pytest.mark.parametrize("name", kernel_names(CODE))
def test_the_bug_is_named_and_the_mended_kernel_passes(name):
    import cupy

    from tests.emulator.kernels import KernelError

    kernel = cupy.RawModule(code=CODE).get_function(name)

    def launch(bug):
        arrays = cupy.arange(128, dtype=np.int32), cupy.zeros(128, np.int32)
        kernel((2,), (64,), (*arrays, np.bool_(bug)), shared_mem=256)

    for seed in range(SCHEDULES):
        with configured(schedules=random.Random(seed)):
            launch(bug=False)
            with pytest.raises(KernelError, match=DIAGNOSES[name]):
                launch(bug=True)


def test_a_restricted_argument_may_not_overlap_a_written_one():
    import cupy

    from tests.emulator.kernels import KernelError

    code = 'extern "C" __global__ void copy(const int* __restrict__ in, int* out) { *out = *in; }'
    kernel, values = cupy.RawModule(code=code).get_function("copy"), cupy.zeros(4, np.int32)
    kernel((1,), (1,), (values[:2], values[2:]))
    with pytest.raises(KernelError, match=r"argument 1 overlaps const int\* __restrict__ in"):
        kernel((1,), (1,), (values[:3], values[2:]))
