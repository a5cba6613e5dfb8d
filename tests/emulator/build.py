"""Compiles the emulator's runtime, and CUDA source against it, with g++."""

import functools
import re
import shutil
import subprocess
from pathlib import Path

from .cache import cached

HERE = Path(__file__).parent
INCLUDE = HERE / "include"
OLDEST_GCC = 12  # the first with _Float16 on x86-64 and with poisoned local variables

_COMMON = ("-std=c++17", "-fPIC", "-fno-exceptions", "-fno-semantic-interposition", "-march=native")
_KERNEL = (
    *("-nostdinc", f"-I{INCLUDE}", "-include", "device.h", "-Werror=return-type"),
    *("-fno-strict-aliasing", "-fno-math-errno", "-fno-threadsafe-statics", "-fvisibility=hidden"),
)
_FAST = ("-O2", "-ffp-contract=fast")  # NVRTC fuses multiplies and adds too
_CHECKED = (
    *("-O1", "-g1", "-gdwarf-4", "-ftrivial-auto-var-init=pattern"),
    "-fsanitize=thread,alignment,bounds,signed-integer-overflow,integer-divide-by-zero",
    "-fsanitize=shift-exponent,float-cast-overflow",
    *("--param=tsan-instrument-func-entry-exit=0", "--param=tsan-distinguish-volatile=1"),
)

_KERNEL_NAME = re.compile(r'extern "C" __global__ void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\s*\(')
_COMMENT = re.compile(r"//.*")
_SHARED = re.compile(r"(extern\s+|static\s+)?((?:alignas|__align__)\([^;]*?\)\s+)?__shared__([^;]*);")
# runtime/phases.cpp is told where each task begins and each phase ends, and may deny a block its task.
_PHASE_HOOKS = {"take_ticket": "return ~0u;", "await_tasks": "all = 0;"}
_HOOKED = re.compile(rf"__device__ inline \w+ ({'|'.join(_PHASE_HOOKS)})\([^)]*\) \{{")
_ALIGNMENT = re.compile(r"(?:alignas|__align__)\((?:[^()]|\([^()]*\))*\)")
_INNERMOST_BRACKETS = re.compile(r"\[[^\[\]]*\]|\([^()]*\)")
_TEMPLATE_ARGUMENTS = re.compile(r"<.*>", re.DOTALL)


class CompileError(Exception):
    pass


def _gcc(*arguments, text=None):
    run = subprocess.run(["g++", *map(str, arguments)], input=text, text=True, capture_output=True)
    if run.returncode:
        raise CompileError(run.stderr)
    return run.stdout


@functools.cache
def missing_compiler():
    """Why kernels cannot be emulated on this machine, or None."""
    if not shutil.which("g++"):
        return "the emulator needs g++, which is not on the PATH"
    macros = _toolchain()
    if "__clang__" in macros or int(re.search(r"__GNUC__ (\d+)", macros)[1]) < OLDEST_GCC:
        return f"the emulator needs GCC {OLDEST_GCC} or later, and g++ is another compiler"
    return None


@functools.cache
def _toolchain():
    """The predefined macros, which name both the compiler's version and this processor's features."""
    return "\n".join(sorted(_gcc("-march=native", "-dM", "-E", "-xc++", "-", text="").splitlines()))


def _contents(*paths):
    return [path.read_text("utf-8") for path in sorted(paths)]


@functools.cache
def runtime():
    """The path of the library that holds the scheduler and the checker."""
    folder = HERE / "runtime"
    flags = (*_COMMON, "-O2", "-shared", "-Wl,-Bsymbolic-functions")
    key = (_toolchain(), flags, _contents(*folder.iterdir(), INCLUDE / "runtime.h"))
    return cached(key, ".so", lambda path: _gcc(*flags, *folder.glob("*.cpp"), "-o", path))


def kernel_names(code):
    return _KERNEL_NAME.findall(_COMMENT.sub("", code))


@functools.cache
def parameters(code, kernel):
    """The declaration of each."""
    bare = _COMMENT.sub("", code)
    start = next(found.end() for found in _KERNEL_NAME.finditer(bare) if found[1] == kernel)
    return bare[start : bare.index(")", start)].split(",")


def library(code, checked):
    """The path of a library that exports an ``emu::Entry`` named ``entry_NAME`` for each kernel."""
    hooked = _HOOKED.sub(
        lambda at: f"{at[0]} if (emu::{at[1]}()) {_PHASE_HOOKS[at[1]]}", _COMMENT.sub("", code)
    )
    text = _SHARED.sub(_rewrite_shared, hooked) + "".join(
        f'\nextern "C" EMU_EXPORTED const emu::Entry entry_{name} = emu::EntryOf<{name}>::entry;'
        for name in kernel_names(code)
    )
    flags = [*_COMMON, *_KERNEL, *(_CHECKED if checked else _FAST)]
    if (INCLUDE / "tensor_cores.h").exists():
        flags += ["-include", "tensor_cores.h"]

    def make(path):
        # Linking is a step of its own, without -fsanitize, so that the hooks are the runtime's.
        _gcc(*flags, "-xc++", "-c", "-", "-o", path.with_suffix(".o"), text=text)
        _gcc("-shared", "-Wl,-z,defs", path.with_suffix(".o"), runtime(), "-o", path)

    portable_flags = [flag for flag in flags if not flag.startswith("-I")]  # so checkouts share a cache
    return cached((text, portable_flags, runtime(), _contents(*INCLUDE.glob("*.h"))), ".so", make)


def _rewrite_shared(found):
    """A __shared__ variable becomes a reference to checked memory."""
    storage, alignment, declaration = (part or "" for part in found.groups())
    alignment += " ".join(_ALIGNMENT.findall(declaration))
    declaration = _ALIGNMENT.sub("", declaration)
    if storage.startswith("extern"):
        kind, name = re.fullmatch(r"(.*?)(\w+)\s*\[\]\s*", declaration, re.DOTALL).groups()
        return f"static auto* const {name} = reinterpret_cast<{kind}*>(emu::dynamic_shared);"
    bare = declaration
    while _INNERMOST_BRACKETS.search(bare):
        bare = _INNERMOST_BRACKETS.sub("", bare)
    names = [re.findall(r"\w+", part)[-1] for part in _TEMPLATE_ARGUMENTS.sub(" ", bare).split(",")]
    holder = f"SharedAt{found.start()}"
    return f"struct {holder} {{ {alignment} {declaration}; }};" + "".join(
        f" static auto& {name} = emu::shared<decltype({holder}::{name})>(alignof({holder}));"
        for name in names
    )


@functools.cache
def source_lines(path, offset):
    """The source lines at an offset in a checked library, from the innermost inlined call outwards."""
    lines = subprocess.check_output(["addr2line", "-s", "-i", "-e", path, offset], text=True).splitlines()
    return [line.split()[0] for line in lines if not line.startswith("entry.h")]
