"""The hardware and the versions that a figure was measured on."""

import datetime
import importlib.metadata
import platform
import re
from pathlib import Path
from typing import Any

import joblib
import psutil

import gpuspectral

from .markdown import size

_LIBRARIES = re.compile(
    r"(numpy|scipy|scikit-learn|pyamg|igraph|evoc|cupy|cuml|cugraph|pylibraft|flashlib|torch|dask)(-cu\w+)?"
)


def describe(device: str) -> dict[str, Any]:
    """The GPU is left out if `device` is "cpu"."""
    installed = {each.name.lower(): each.version for each in importlib.metadata.distributions() if each.name}
    return {
        "date": datetime.date.today().isoformat(),
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": _processor(),
        "cores": joblib.cpu_count(),  # unlike os.cpu_count, it respects a container's quota
        "memory_bytes": psutil.virtual_memory().total,
        "gpu": None if device == "cpu" else _gpu(),
        "versions": {"gpuspectral": gpuspectral.__version__, "python": platform.python_version()}
        | {name: installed[name] for name in sorted(installed) if _LIBRARIES.fullmatch(name)},
    }


def sentence(machine: dict[str, Any]) -> str:
    hardware = f"{machine['cores']} cores of {machine['cpu']} with {size(machine['memory_bytes'])}"
    if gpu := machine["gpu"]:
        hardware = f"{gpu['name']} (driver for CUDA {gpu['cuda']}) and {hardware}"
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return f"Measured on {machine['date']} on {hardware}; {versions}."


def _processor() -> str:
    """On Linux, `platform` knows only the architecture."""
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", listing.read_text("utf-8")) if listing.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def _gpu() -> dict[str, Any]:
    from cupy.cuda import runtime

    properties, driver = runtime.getDeviceProperties(0), runtime.driverGetVersion()
    return {
        "name": properties["name"].decode(),
        "memory_bytes": properties["totalGlobalMem"],
        "cuda": f"{driver // 1000}.{driver % 1000 // 10}",
    }
