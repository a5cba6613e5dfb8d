"""What stands in the way of the CUDA path, and how to mend it."""

import functools
import os
import shutil
import sys
from importlib import metadata
from pathlib import Path

CUPY_12, CUPY_13 = "cupy-cuda12x", "cupy-cuda13x"


def why_no_gpu() -> str | None:
    """Why CUDA cannot be used, or None if CuPy sees a GPU and has a compiler. It starts no work on a GPU."""
    try:
        import cupy

        count = cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError) as error:
        if not has_gpu():  # CUDA's own message for this blames the driver's version
            return "no NVIDIA GPU is visible (a container needs --gpus all)"
        remedy = _remedy(needs_12="InsufficientDriver" in str(error))
        return f"this machine has an NVIDIA GPU, but CuPy does not work ({error}). {remedy}"
    if count == 0:
        return "no NVIDIA GPU is visible"
    try:
        cupy.cuda.nvrtc.getVersion()
    except (ImportError, RuntimeError, OSError) as error:
        return f"CuPy cannot find CUDA's run-time compiler ({error}). {_remedy()}"
    return None


def why_not_this_gpu(index: int | None) -> str | None:
    """Why this GPU (by default the current one) cannot run kernels, or None. Call `why_no_gpu` first."""
    import cupy

    from .cuda.card import OLDEST, card

    index = cupy.cuda.runtime.getDevice() if index is None else index
    if index >= (count := cupy.cuda.runtime.getDeviceCount()):
        return f"it does not exist: this machine shows {count} GPU(s)"
    name, capability, *_ = card(index)
    described = f"the {name} has compute capability {capability / 10:.1f}"
    if capability < OLDEST:
        return f"{described}, and the least that works is {OLDEST / 10:.1f}"
    if capability < min(cupy.cuda.nvrtc.getSupportedArchs()):
        version = cupy.cuda.nvrtc.getVersion()[0]
        return f"{described}, which CUDA {version} cannot compile for. {_remedy(needs_12=True)}"
    try:
        _try_out(index)
    except (RuntimeError, MemoryError, OSError, cupy.cuda.compiler.CompileException) as error:
        return (
            f"the {name} cannot run a kernel ({str(error).strip()}). If it is not busy or full: {_remedy()}"
        )
    return None


def has_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if any(Path("/dev").glob("nvidia[0-9]*")) or shutil.which("nvidia-smi"):
        return True
    try:
        return sys.modules["cupy"].cuda.is_available()
    except (KeyError, AttributeError, RuntimeError):
        return False


@functools.cache
def _try_out(index: int) -> None:
    """Compile one kernel of ours, and one of CuPy's, which needs headers too. Most fits use both."""
    import cupy

    from .cuda.card import using
    from .cuda.launch import kernels

    with using(index):
        kernels("copies")
        cupy.arange(1, dtype="int32")


def _installed_cupys() -> list[str]:
    names = {(each.name or "").replace("_", "-") for each in metadata.distributions()}
    return sorted(name for name in names if name == "cupy" or name.startswith("cupy-cuda"))


def _remedy(needs_12: bool = False) -> str:
    """Advice on mending CuPy.

    Two CuPy packages cannot coexist, so an installed one is kept or removed first.
    """
    found = _installed_cupys()
    if found == [CUPY_12] and needs_12:
        return "Update the NVIDIA driver"
    if found in ([CUPY_12], [CUPY_13]) and not needs_12:
        return f'Keep the CuPy that is installed, and mend it with pip install "{found[0]}[ctk]>=14"'
    removal = f"pip uninstall -y {' '.join(found)}, and then " if found else ""
    if needs_12 or CUPY_12 in found:
        return f'Mend it with {removal}pip install "{CUPY_12}[ctk]"'
    return (
        f'Mend it with {removal}pip install "{CUPY_13}[ctk]" '
        f'(or "{CUPY_12}[ctk]" for a V100 or P100, or if nvidia-smi shows CUDA 12)'
    )
