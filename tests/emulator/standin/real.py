"""The installed CuPy, which imports without a driver, as the authority on what exists and what it accepts."""

import functools
import inspect
import re
import types

import cupy
import cupyx.scipy.ndimage
import cupyx.scipy.sparse

sparse = cupyx.scipy.sparse

__all__ = ["Module", "check_call", "cupy", "cupyx", "sparse"]


class Module(types.ModuleType):
    """Offers members under the names of a real module, and refuses a name which that module lacks."""

    def __init__(self, original, derive=None, **members):
        super().__init__(original.__name__)
        self.__spec__, self.__file__ = original.__spec__, getattr(original, "__file__", None)
        self._original, self._derive = original, derive
        for name, member in members.items():
            getattr(original, name)
            setattr(self, name, member)

    def __getattr__(self, name):
        original = getattr(self._original, name)
        member = self._derive(name, original) if self._derive and not name.startswith("_") else None
        if member is None:
            raise AttributeError(f"{self.__name__}.{name} exists, but the stand-in does not offer it")
        setattr(self, name, member)
        return member


@functools.cache
def _signature(function):
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        pass
    # Cython puts it on the docstring's first line, with C types: "sort(self, int axis=-1, kind=None)".
    found = re.match(r"[\w.]+\((.*)\)(?: ->.*)?\n", function.__doc__ or "")
    if not found:
        return None
    parts = (part.partition("=") for part in re.sub(r"\(.*?\)", "", found[1]).split(", ") if part)
    plain = [name.split(":")[0].split()[-1] + "=0" * len(equals) for name, equals, _ in parts]
    return inspect.signature(eval(f"lambda {', '.join(plain)}: None"))


def check_call(function, *arguments, **keywords):
    """Raises the TypeError that the real function would for these arguments' number and names."""
    if signature := _signature(function):
        signature.bind(*arguments, **keywords)
