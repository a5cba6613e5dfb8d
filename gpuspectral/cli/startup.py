"""Import the libraries quickly. On a GPU they take longer than the fit of a million points."""

import gc
import importlib
import importlib.util
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

# scikit-learn's base classes import these, which is half of a command's start, and a fit uses neither.
_SELDOM_USED = ("scipy.stats", "pandas")


def import_libraries() -> None:
    """Import scikit-learn without the modules that a command seldom uses, unless it is imported already."""
    if "sklearn" in sys.modules:
        return
    gc.disable()  # an import makes many objects and no garbage
    for name in _SELDOM_USED:
        with suppress(ImportError):
            if name not in sys.modules and importlib.util.find_spec(name):
                sys.modules[name] = _Deferred(name)
    try:
        importlib.import_module("sklearn.base")
    finally:
        for name in _SELDOM_USED:
            _withdraw(name)
        gc.freeze()  # later collections, and the one at exit, skip those objects
        gc.enable()


class _Deferred(ModuleType):
    """Stands in for a module while scikit-learn is imported, and imports it if it is ever used."""

    def __getattr__(self, attribute: str) -> Any:
        _withdraw(self.__name__)
        return getattr(importlib.import_module(self.__name__), attribute)


def _withdraw(name: str) -> None:
    if isinstance(sys.modules.get(name), _Deferred):
        del sys.modules[name]
