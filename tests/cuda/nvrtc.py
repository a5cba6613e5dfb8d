"""Compiles kernel files as CuPy would on a GPU, with no driver, and reads the compiler's report.

``python -m tests.cuda.nvrtc FILE [ARCHITECTURE]`` prints the report for each instance of ``kernels/FILE.cu``.
Given stages for FILE, such as ``eigenvectors,graph,centres``, it times what a first call compiles for them.
"""

import ctypes
import functools
import itertools
import json
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from typing import NamedTuple

from gpuspectral.backends.cuda import launch
from tests.emulator.cache import cached
from tests.emulator.standin.real import cupy

# CuPy binds one version of NVRTC, so both are loaded from their own packages.
PACKAGES = {12: "nvidia-cuda-nvrtc-cu12", 13: "nvidia-cuda-nvrtc"}
OLDEST_IN_13 = 75
# By NVRTC's version: only 12 has the P100 and the V100, and it is what Colab's T4 has.
TARGETS = [(12, 60), (12, 70), (12, 75), (13, 80), (13, 90), (13, 100), (13, 120)]

_REPORT = re.compile(
    r"Function properties for (\w+)\n.*?(\d+) bytes stack frame, (\d+) bytes spill stores.*\n"
    r".*Used (\d+) registers(?:.*?(\d+) bytes smem)?"
)


def instances():
    """Every kernel file, with every choice of parameters that it allows."""
    for path in sorted(launch.FOLDER.glob("*.cu")):
        allowed = launch.choices(path.stem)
        for values in itertools.product(*allowed.values()):
            yield path.stem, dict(zip(allowed, values, strict=True))


class Usage(NamedTuple):
    """What one kernel takes: bytes, but for the registers."""

    local: int
    spilled: int
    registers: int
    shared: int


class Compiled(NamedTuple):
    log: str
    ptx: str


class CompileError(Exception):
    pass


@functools.cache
def _library(version):
    files = {file.name: file.locate() for file in metadata.files(PACKAGES[version])}
    builtins = next(name for name in files if name.startswith("libnvrtc-builtins.so"))
    ctypes.CDLL(str(files[builtins]))  # NVRTC asks for it by name
    return ctypes.CDLL(str(files[f"libnvrtc.so.{version}"]))


def missing_nvrtc(version=13):
    """Why NVRTC cannot be used, or None."""
    try:
        _library(version)
    except (ImportError, OSError, StopIteration) as error:
        return f"NVRTC {version} is not installed (it comes with {PACKAGES[version]}): {error}"
    return None


def _options(architecture):
    # Kernels include no headers, so CuPy's search paths are left out of its options.
    given = cupy._core.core.assemble_cupy_compiler_options(launch.OPTIONS)
    return (
        *(option for option in given if not option.startswith("-I")),
        *("-ftz=true", "--device-as-default-execution-space"),
        *(f"-arch=sm_{architecture}", "--ptxas-options=-v"),
    )


def compiled(code, architecture, version=13):
    options = _options(architecture)

    def make(path):
        path.write_text(json.dumps(_compile(_library(version), code, options)), "utf-8")

    path = cached((code, options, metadata.version(PACKAGES[version])), ".json", make)
    return Compiled(*json.loads(path.read_bytes()))


def _compile(nvrtc, code, options):
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), b"kernel.cu", 0, None, None)
    words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    failed = nvrtc.nvrtcCompileProgram(program, len(options), words)

    def text(name):
        getattr(nvrtc, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        getattr(nvrtc, f"nvrtcGet{name}")(program, buffer := ctypes.create_string_buffer(size.value))
        return buffer.value.decode()

    result = Compiled(text("ProgramLog"), "" if failed else text("PTX"))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    if failed:
        raise CompileError(result.log)
    return result


def usage(log):
    return {name: Usage(*(int(size or 0) for size in sizes)) for name, *sizes in _REPORT.findall(log)}


def time_stages(stages, architecture, version):
    def seconds(file):
        start = time.thread_time()
        _compile(_library(version), launch.source(file, launch.first_instance(file)), _options(architecture))
        return time.thread_time() - start

    files, start = [file for stage in stages for file in launch.files_of(stage)], time.perf_counter()
    with ThreadPoolExecutor(min(os.cpu_count(), launch.COMPILERS)) as pool:
        taken = dict(zip(files, pool.map(seconds, files), strict=True))
    print(*(f"{file:14}{spent:.2f} s" for file, spent in taken.items()), sep="\n")
    print(f"processor {sum(taken.values()):.2f} s, wall {time.perf_counter() - start:.2f} s")


def main(wanted, architecture=90):
    version = 13 if int(architecture) >= OLDEST_IN_13 else 12
    if "," in wanted:
        time_stages(wanted.split(","), architecture, version)
    for file, parameters in instances():
        if file == wanted:
            print(file, *(f"{name}={value}" for name, value in parameters.items()))
            log = compiled(launch.source(file, parameters), architecture, version).log
            for name, used in sorted(usage(log).items()):
                print(f"  {name:28}", *(f"{what} {size:<6}" for what, size in used._asdict().items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
