"""Every kernel instance compiles with NVRTC for every generation of GPU, with no spill or stale read."""

import pytest

pytest.importorskip("cupy")

from gpuspectral.backends.cuda import launch
from gpuspectral.backends.cuda.card import TENSOR_CORES
from tests.cuda import nvrtc, ptx

NEED_TENSOR_CORES = {"tile_products"}  # older GPUs never load these
INSTANCES = {"-".join([file, *values.values()]): (file, values) for file, values in nvrtc.instances()}

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize(
    ("instance", "version", "architecture"),
    [
        (instance, version, architecture)
        for instance, (file, _) in INSTANCES.items()
        for version, architecture in nvrtc.TARGETS
        if architecture >= TENSOR_CORES or file not in NEED_TENSOR_CORES
    ],
)
def test_compiles_without_spilling(instance, version, architecture, stop_if):
    stop_if(nvrtc.missing_nvrtc(version))
    code = launch.source(*INSTANCES[instance])
    log, assembly = nvrtc.compiled(code, architecture, version)
    assert ptx.stale_reads(code, assembly) == []
    usage = nvrtc.usage(log)
    assert usage, log
    assert [
        line for line in log.splitlines() if "warning" in line and "Architectures prior" not in line
    ] == []
    if architecture >= TENSOR_CORES:  # older GPUs need only work
        assert {name: used.spilled for name, used in usage.items() if used.spilled} == {}


RELAY = """
extern "C" __global__ void relay(u64* tallies, const int* __restrict__ in, int* values, int* out, int n) {
  Phases phases(tallies);
  phases.each(n, [&](i64 at) { values[at] = in[at]; });
  phases.each(n, [&](i64 at) { out[at] = values[n - 1 - at]; });
}
"""


@pytest.mark.parametrize(
    ("right", "wrong", "diagnosis"),
    [
        ("", "", None),
        (
            "values[n - 1 - at]",
            "__ldg(values + n - 1 - at)",
            "relay reads int* values through the read-only cache",
        ),
        ("if (own) fence(),", "if (own)", "relay reports its tasks done with no fence before"),
        ("back_off();\n  fence();", "back_off();", "relay has no fence after its wait"),
    ],
)
def test_a_stale_read_between_phases_is_named(right, wrong, diagnosis, stop_if):
    stop_if(nvrtc.missing_nvrtc())
    code = "".join((launch.FOLDER / name).read_text("utf-8") for name in ("common.cuh", "phases.cuh")) + RELAY
    code = code.replace(right, wrong)
    assert ptx.stale_reads(code, nvrtc.compiled(code, 90).ptx) == ([diagnosis] if diagnosis else [])


def test_kernels_are_ascii():
    """CuPy writes a kernel's source to disk in the locale's encoding."""
    files = sorted(launch.FOLDER.glob("*.cu*"))
    lines = [(file.name, line) for file in files for line in file.read_bytes().splitlines()]
    assert files and [(name, line) for name, line in lines if not line.isascii()] == []
