"""Runs the CUDA path without a GPU: a checking emulator for kernels, behind a strict stand-in for CuPy.

    from tests.emulator import counters, install
    install()  # before anything imports cupy
    SpectralClustering(device="cuda").fit(points)
    print(counters.launches, counters.syncs)

docs/testing.md says what it catches and what it cannot see.
"""

import sys

from .serial import serial_work
from .state import configured, counters, settings

__all__ = ["configured", "counters", "install", "installed", "serial_work", "settings"]


def install(**changes):
    """Replace ``cupy`` and ``cupyx`` in this process, and make these changes to `settings`."""
    from .standin.modules import MODULES

    for name, value in changes.items():
        getattr(settings, name)
        setattr(settings, name, value)
    for name in [name for name in sys.modules if name.partition(".")[0] in ("cupy", "cupyx")]:
        del sys.modules[name]
    sys.modules.update(MODULES)


def installed():
    """Whether ``import cupy`` gives the stand-in."""
    return type(sys.modules.get("cupy")).__module__.startswith(__name__)
