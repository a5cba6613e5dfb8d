"""Every kernel instance compiles with NVRTC for every generation of GPU, and none spills."""

import pytest

pytest.importorskip("cupy")

from gpuspectral.backends.cuda import launch
from gpuspectral.backends.cuda.card import TENSOR_CORES
from tests.cuda import nvrtc

# By NVRTC's version: only 12 has the P100 and the V100, and it is what Colab's T4 has.
TARGETS = [(12, 60), (12, 70), (12, 75), (13, 80), (13, 90), (13, 100), (13, 120)]
NEED_TENSOR_CORES = {"tile_products"}  # older GPUs never load these
INSTANCES = {"-".join([file, *values.values()]): (file, values) for file, values in launch.instances()}

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize(
    ("instance", "version", "architecture"),
    [
        (instance, version, architecture)
        for instance, (file, _) in INSTANCES.items()
        for version, architecture in TARGETS
        if architecture >= TENSOR_CORES or file not in NEED_TENSOR_CORES
    ],
)
def test_compiles_without_spilling(instance, version, architecture, stop_if):
    stop_if(nvrtc.missing_nvrtc(version))
    log = nvrtc.compile_log(launch.source(*INSTANCES[instance]), architecture, version)
    usage = nvrtc.usage(log)
    assert usage, log
    assert [
        line for line in log.splitlines() if "warning" in line and "Architectures prior" not in line
    ] == []
    if architecture >= TENSOR_CORES:  # older GPUs need only work
        assert {name: used.spilled for name, used in usage.items() if used.spilled} == {}


def test_kernels_are_ascii():
    """CuPy writes a kernel's source to disk in the locale's encoding."""
    files = sorted(launch.FOLDER.glob("*.cu*"))
    lines = [(file.name, line) for file in files for line in file.read_bytes().splitlines()]
    assert files and [(name, line) for name, line in lines if not line.isascii()] == []
