"""Compiles the files in kernels/ and launches them, checking every argument against the C signature.

A file is compiled once for each choice of its compile-time parameters. It lists the choices that it allows
in one comment, such as ``// instances: Real=float,double D=3,8``, and no other can be asked for, so the
tests can compile everything that a user might run. A file that every fit of some stage needs says so in
another, such as ``// stages: graph scans``, and its first instance is then compiled ahead in a thread.
"""

import functools
import re
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import cupy
import numpy as np
from joblib import cpu_count

_PACKAGE = Path(__file__).resolve().parents[2]
FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"
OPTIONS = ("--std=c++17",)
WARP = 32
THREADS = 256  # the block size of every kernel that has no reason to want another
ROW_LANES = 8  # as in kernels/rows.cuh
STATIC_SHARED_LIMIT = 48 * 1024  # a kernel must ask for more than this
COMPILERS = 6  # threads; NVRTC releases the GIL
_STARTED: dict[tuple[int | str, ...], "Future[Module]"] = {}  # by device, file and parameters

C_TYPES = {
    "bool": np.bool_,
    "u8": np.uint8,
    "i8": np.int8,
    "u16": np.uint16,
    "int": np.int32,
    "unsigned": np.uint32,
    "i64": np.int64,
    "u64": np.uint64,
    "f16": np.float16,
    "float": np.float32,
    "double": np.float64,
}
_C_NAMES = {np.dtype(kind): name for name, kind in C_TYPES.items()}
_SIGNATURE = re.compile(r'extern "C" __global__ void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\s*\(([^)]*)\)')
_INCLUDE = re.compile(r'#include "(.+)"')


def lanes_for(items: float, each: int) -> int:
    """How many adjacent lanes should share these items, so that a lane has at least `each`."""
    return min(WARP, 1 << max(int(items // each).bit_length() - 1, 0))


class Parameter(NamedTuple):
    name: str
    dtype: np.dtype
    pointer: bool


def _declared(file: str, key: str) -> list[str]:
    line = re.search(rf"^// {key}:(.*)$", (FOLDER / f"{file}.cu").read_text("utf-8"), re.MULTILINE)
    return line[1].split() if line else []


def choices(file: str) -> dict[str, list[str]]:
    """The values that each compile-time parameter of a kernel file may take."""
    pairs = (word.split("=") for word in _declared(file, "instances"))
    return {name: values.split(",") for name, values in pairs}


@functools.cache
def files_of(stage: str) -> list[str]:
    """The files that a stage is sure to need. The longest, and so the slowest to compile, come first."""
    files = [path.stem for path in FOLDER.glob("*.cu") if stage in _declared(path.stem, "stages")]
    return sorted(files, key=lambda file: (-len(source(file, {})), file))


def first_instance(file: str) -> dict[str, str]:
    return {name: values[0] for name, values in choices(file).items()}


def source(file: str, parameters: dict[str, str]) -> str:
    """The text to compile. Headers are pasted in, because CuPy's cache does not notice when one changes."""
    seen: set[str] = set()

    def paste(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        lines = (FOLDER / name).read_text("utf-8").splitlines()
        return f'#line 1 "{name}"\n' + "\n".join(
            f'{paste(found[1])}\n#line {number + 1} "{name}"' if (found := _INCLUDE.match(line)) else line
            for number, line in enumerate(lines, 1)
        )

    constants = [
        f"using {name} = {value};" if value in C_TYPES else f"constexpr int {name} = {value};"
        for name, value in parameters.items()
    ]
    return "\n".join([paste("common.cuh"), *constants, paste(f"{file}.cu"), ""])


class Kernel:
    """One compiled kernel. CuPy checks neither types nor strides, so this does."""

    def __init__(self, name: str, function: Any, parameters: list[Parameter]) -> None:
        self.name, self._function, self._parameters = name, function, parameters
        self._scalars = [(at, each.dtype.type) for at, each in enumerate(parameters) if not each.pointer]
        self._pointers = [(at, each.dtype) for at, each in enumerate(parameters) if each.pointer]
        self._shared_limit = STATIC_SHARED_LIMIT

    def __call__(
        self, blocks: int | tuple[int, ...], threads: int, *arguments: Any, shared_bytes: int = 0
    ) -> None:
        """Launch on the current stream. None is a null pointer, and a grid of no blocks does nothing."""
        checked = list(arguments)
        if len(checked) != len(self._parameters):
            raise ValueError(f"{self.name} takes {len(self._parameters)} arguments, got {len(checked)}")
        for at, kind in self._scalars:
            checked[at] = kind(checked[at])  # raises if an integer does not fit
        for at, dtype in self._pointers:
            if (value := checked[at]) is not None and not (
                isinstance(value, cupy.ndarray) and value.dtype == dtype and value.flags.c_contiguous
            ):
                name = self._parameters[at].name
                found = f"{type(value).__name__} of {getattr(value, 'dtype', None)}"
                raise TypeError(f"{self.name}: {name} must be a C-contiguous {dtype} CuPy array, got {found}")
        if shared_bytes > self._shared_limit:
            self._function.max_dynamic_shared_size_bytes = self._shared_limit = shared_bytes
        grid = blocks if isinstance(blocks, tuple) else (blocks,)
        if all(grid):
            self._function(grid, (threads,), tuple(checked), shared_mem=shared_bytes)

    def in_parts(self, most: int, blocks: int, threads: int, *arguments: Any, shared_bytes: int = 0) -> None:
        """Launch `most` blocks at a time. The kernel's first parameter gets the number of a part's first."""
        for first in range(0, blocks, most):
            self(min(most, blocks - first), threads, first, *arguments, shared_bytes=shared_bytes)

    def over(self, count: int, *arguments: Any) -> None:
        """Launch at least `count` threads."""
        self(-(-count // THREADS), THREADS, *arguments)


class Module:
    """The kernels of one file, as attributes."""

    def __init__(self, file: str, parameters: dict[str, str]) -> None:
        allowed = choices(file)
        if allowed.keys() != parameters.keys() or any(v not in allowed[k] for k, v in parameters.items()):
            raise ValueError(f"{file}.cu allows {allowed}, got {parameters}")
        self.instance, code = (file, parameters), source(file, parameters)
        compiled = cupy.RawModule(code=code, options=OPTIONS)
        for name, declared in _SIGNATURE.findall(re.sub(r"//.*", "", code)):
            signature = [_parse(text, parameters) for text in declared.split(",")]
            setattr(self, name, Kernel(name, compiled.get_function(name), signature))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Kernel: ...


def _parse(declaration: str, parameters: dict[str, str]) -> Parameter:
    kind, name = (word for word in re.findall(r"\w+", declaration) if word not in ("const", "__restrict__"))
    return Parameter(name, np.dtype(C_TYPES[parameters.get(kind, kind)]), "*" in declaration)


@functools.cache
def compile_ahead(device: int, stage: str) -> None:
    """Compile a stage's files in threads, while the earlier stages run and CuPy compiles its own kernels."""
    pool = ThreadPoolExecutor(min(cpu_count(), COMPILERS), initializer=cupy.cuda.Device(device).use)
    for file in files_of(stage):
        parameters = first_instance(file)
        _STARTED[device, file, *parameters.values()] = pool.submit(Module, file, parameters)
    pool.shutdown(wait=False)


@functools.cache
def _module(device: int, file: str, **parameters: np.dtype | int) -> Module:
    spelled = {k: _C_NAMES[v] if isinstance(v, np.dtype) else str(int(v)) for k, v in parameters.items()}
    for stage in _declared(file, "stages"):  # where nobody announced a stage, its longest file does
        if file == files_of(stage)[0] and spelled == first_instance(file):
            compile_ahead(device, stage)
    started = _STARTED.get((device, file, *spelled.values()))
    if started is None or started.cancel() or started.exception():
        return Module(file, spelled)
    return started.result()


def kernels(file: str, **parameters: np.dtype | int) -> Module:
    """The kernels of ``kernels/<file>.cu`` on the current device: ``kernels("tree", Real=x.dtype, D=3)``."""
    return _module(cupy.cuda.runtime.getDevice(), file, **parameters)
