"""A fitted model off its device, for pickle."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from ..backends import DeviceError, select
from ..model.fitted import Fitted
from .arrays import gpu_of

FORMAT = 1  # raise it whenever anything that a Fitted holds changes its shape or meaning


class _Backend:
    """Stands where a backend was."""


class _Downloaded:
    def __init__(self, values: np.ndarray) -> None:
        self.values = values


@dataclass(frozen=True)
class Stored:
    fitted: Fitted  # with a placeholder for the backend, and for each array that was on a GPU
    on_gpu: bool

    @classmethod
    def of(cls, fitted: Fitted) -> "Stored":
        backend = fitted.backend

        def store(value: Any) -> Any:
            if gpu_of(value) is not None:
                return _Downloaded(backend.to_host(value))
            return _Backend() if value is backend else value

        with backend.active():
            return cls(_mapped(store, fitted, {}), backend.device != "cpu")

    def restored(self, device: str, n_jobs: int | None) -> Fitted:
        """On the kind of device that it was fitted on, or else on the CPU."""
        try:
            backend = select(device if self.on_gpu else "cpu", n_jobs)
        except DeviceError as error:
            backend = select("auto", n_jobs)
            warnings.warn(f"The loaded model runs on {backend.device}, since {error}", stacklevel=4)

        def restore(value: Any) -> Any:
            if isinstance(value, _Downloaded):
                return backend.from_host(value.values)
            return backend if isinstance(value, _Backend) else value

        with backend.active():
            return _mapped(restore, self.fitted, {})


def blank(kind: type, version: int) -> Any:
    """An estimator for pickle to fill. It comes first, so another format is refused before it can fail."""
    if version != FORMAT:
        raise ValueError(
            f"this {kind.__name__} was saved in format {version}, and this gpuspectral reads format "
            f"{FORMAT}; load it with the version that saved it, or fit it again"
        )
    return object.__new__(kind)


def _mapped(change: Callable[[Any], Any], value: Any, done: dict[int, Any]) -> Any:
    """Nested dataclasses and tuples with every leaf changed. What was shared stays shared."""
    if id(value) in done:
        return done[id(value)]
    if is_dataclass(value) and not isinstance(value, type):
        parts = {each.name: _mapped(change, getattr(value, each.name), done) for each in fields(value)}
        result: Any = replace(value, **parts)
    elif isinstance(value, tuple):
        result = getattr(value, "_make", tuple)(_mapped(change, each, done) for each in value)
    else:
        result = change(value)
    done[id(value)] = result
    return result
