"""Stands in for ``cupy.RawModule``: runs kernels in the emulator, and refuses a launch that CUDA would."""

import ctypes
import functools
import math
import re

import numpy as np

from . import build
from .serial import Peak, Phase
from .standin.array import ndarray
from .standin.device import work_on_current
from .state import counters, settings

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
DEFAULT_SHARED_BYTES = 48 * 1024
MAX_SHARED_BYTES = 227 * 1024  # an H100's


class KernelError(Exception):
    """A kernel, or its launch, did something that is wrong or undefined on a GPU."""


class _Parameter(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_char),
        ("bytes", ctypes.c_ubyte),
        ("pointer", ctypes.c_bool),
        ("read_only", ctypes.c_bool),
    )

    def holds(self, dtype):
        return dtype.itemsize == self.bytes and self.kind.decode() in (dtype.kind, "V")


class _Entry(ctypes.Structure):
    _fields_ = (
        ("call", ctypes.c_void_p),
        ("parameters", ctypes.POINTER(_Parameter)),
        ("count", ctypes.c_int),
    )


class _Buffer(ctypes.Structure):
    _fields_ = (("start", ctypes.c_size_t), ("bytes", ctypes.c_size_t), ("read_only", ctypes.c_bool))


class _Launch(ctypes.Structure):
    _fields_ = (
        ("call", ctypes.c_void_p),
        ("arguments", ctypes.POINTER(ctypes.c_uint64)),
        ("buffers", ctypes.POINTER(_Buffer)),
        ("buffer_count", ctypes.c_size_t),
        ("grid_size", ctypes.c_uint * 3),
        ("block_size", ctypes.c_uint * 3),
        ("dynamic_shared_bytes", ctypes.c_size_t),
        ("shared_limit", ctypes.c_size_t),
        ("seed", ctypes.c_uint64),
        ("checked", ctypes.c_bool),
        ("metered", ctypes.c_bool),
    )


class _Peak(ctypes.Structure):
    _fields_ = (("count", ctypes.c_uint64), ("site", ctypes.c_uint64))


def _measured(kernel, library):
    """The serial work of each phase of the last launch."""
    peaks = ctypes.POINTER(_Peak)()
    count = _runtime().emu_measured(ctypes.byref(peaks))
    found = [Peak(peak.count, library, peak.site) for peak in peaks[: 2 * count]] if count else []
    return [Phase(kernel, number, *found[2 * number : 2 * number + 2]) for number in range(count)]


@functools.cache
def _runtime():
    return ctypes.PyDLL(str(build.runtime()))  # PyDLL keeps the GIL: the runtime is one device


@functools.cache
def _launcher():
    launch = _runtime().emu_launch
    launch.restype = ctypes.c_char_p
    return launch


class RawModule:
    def __init__(self, *, code, options=()):
        if not isinstance(options, tuple):
            raise TypeError("options must be a tuple")
        self._code, self._libraries = code, {}

    def get_function(self, name):
        work_on_current()
        if name not in build.kernel_names(self._code):
            raise KernelError(f'there is no extern "C" kernel named {name}')
        return RawKernel(self, name)

    def _library(self):
        hooked = settings.checked or settings.metered
        if hooked not in self._libraries:
            self._libraries[hooked] = ctypes.CDLL(str(build.library(self._code, hooked)))
        return self._libraries[hooked]


class RawKernel:
    __slots__ = ("_module", "max_dynamic_shared_size_bytes", "name")

    def __init__(self, module, name):
        self._module, self.name = module, name
        self.max_dynamic_shared_size_bytes = DEFAULT_SHARED_BYTES

    def __call__(self, grid, block, args, *, shared_mem=0):
        if not all(type(given) is tuple for given in (grid, block, args)):
            raise TypeError("grid, block and args must be tuples")
        library = self._module._library()
        entry = _Entry.in_dll(library, f"entry_{self.name}")
        words, buffers = self._pack(entry.parameters[: entry.count], args)
        launch = _Launch(
            entry.call,
            (ctypes.c_uint64 * len(words))(*words),
            (_Buffer * len(buffers))(*buffers),
            len(buffers),
            *self._dimensions(grid, block),
            shared_mem,
            self._shared_limit(shared_mem),
            settings.schedules.getrandbits(31),
            settings.checked,
            settings.metered,
        )
        counters.kernels[self.name] += 1
        counters.bytes_moved += sum(buffer.bytes for buffer in buffers)
        error = _launcher()(ctypes.byref(launch))
        counters.phases += ctypes.c_uint64.in_dll(_runtime(), "emu_phases").value
        counters.serial += _measured(self.name, library._name)
        if error:
            raise KernelError(f"{self.name}: {_with_source_lines(error.decode(), library._name)}")

    def _dimensions(self, grid, block):
        padded = [(*sizes, 1, 1)[:3] for sizes in (grid, block)]
        pairs = zip((*padded[0], *padded[1]), MAX_GRID + MAX_BLOCK, strict=True)
        if not all(1 <= size <= limit for size, limit in pairs) or math.prod(block) > MAX_THREADS:
            raise KernelError(f"{self.name}: invalid launch of grid {grid} and block {block}")
        return padded

    def _shared_limit(self, dynamic):
        """The most that static and dynamic shared memory may take together."""
        allowed = self.max_dynamic_shared_size_bytes
        if not dynamic <= allowed <= MAX_SHARED_BYTES:
            raise KernelError(
                f"{self.name}: invalid launch with {dynamic} of {allowed} bytes of shared memory"
            )
        return DEFAULT_SHARED_BYTES if allowed == DEFAULT_SHARED_BYTES else MAX_SHARED_BYTES

    def _pack(self, parameters, values):
        if len(values) != len(parameters):
            raise TypeError(f"{self.name} takes {len(parameters)} arguments, got {len(values)}")
        words, buffers = [], {}
        for at, (parameter, value) in enumerate(zip(parameters, values, strict=True)):
            if not _fits(parameter, value):
                wanted = f"{parameter.kind.decode()}{parameter.bytes}{'*' * parameter.pointer}"
                raise TypeError(f"{self.name}: argument {at} must be a {wanted}, got {type(value).__name__}")
            if isinstance(value, ndarray):
                if value.device.id != work_on_current():
                    raise KernelError(f"{self.name}: argument {at} is on another GPU")
                words.append(value.data.ptr)
                buffers[at] = _Buffer(words[-1], value.nbytes, parameter.read_only)
            else:
                words.append(0 if value is None else int.from_bytes(np.array(value).tobytes(), "little"))
        self._check_restricted(buffers)
        return words, _disjoint(buffers.values())

    def _check_restricted(self, buffers):
        """A GPU reads through such a pointer from a cache that sees no write, and reorders its accesses."""
        for at, declared in enumerate(build.parameters(self._module._code, self.name)):
            if "__restrict__" not in declared or (ours := buffers.get(at)) is None:
                continue
            for other, theirs in buffers.items():
                end = min(ours.start + ours.bytes, theirs.start + theirs.bytes)
                written = not (ours.read_only and theirs.read_only)
                if other != at and written and max(ours.start, theirs.start) < end:
                    raise KernelError(f"{self.name}: argument {other} overlaps {declared.strip()}")


def _fits(parameter, value):
    if not parameter.pointer:  # a Python number arrives as 64 bits
        return isinstance(value, np.generic | int | float) and parameter.holds(np.array(value).dtype)
    return value is None or (
        isinstance(value, ndarray) and value.flags.c_contiguous and parameter.holds(value.dtype)
    )


def _disjoint(buffers):
    """Joins arguments that overlap, so that a race between two names for one array is seen."""
    joined = []
    for buffer in sorted(buffers, key=lambda buffer: buffer.start):
        if joined and buffer.start < joined[-1].start + joined[-1].bytes:
            joined[-1].bytes = max(joined[-1].bytes, buffer.start + buffer.bytes - joined[-1].start)
            joined[-1].read_only &= buffer.read_only
        else:
            joined.append(buffer)
    return joined


def _with_source_lines(message, library):
    return re.sub(r"@(\w+)$", lambda at: "at " + " in ".join(build.source_lines(library, at[1])), message)
