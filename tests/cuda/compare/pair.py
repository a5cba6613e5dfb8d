"""Calls one operation on a device and on NumPy, and compares what comes back."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuspectral.backends import Backend, select

ROUNDINGS = 200  # two orders of summation, and the device's faster exp, differ by fewer than this


class Mismatch(AssertionError):
    """The device's result is not NumPy's."""


class OnHost(NamedTuple):
    """Marks an array argument that an operation takes from the host."""

    array: np.ndarray


class Pair:
    """A backend under test, and the reference for it. Arguments and results are NumPy's."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.reference = backend, select("cpu")

    def both(self, operation: str, *arguments: Any, writes: int | None = None) -> tuple[Any, Any]:
        """The device's result and the reference's. An operation that `writes` to an argument gives that."""
        found = _call(self.backend, operation, arguments, writes)
        identical(f"{operation}, repeated", _call(self.backend, operation, arguments, writes), found)
        return found, _call(self.reference, operation, arguments, writes)

    def exact(self, operation: str, *arguments: Any) -> Any:
        found, expected = self.both(operation, *arguments)
        identical(operation, found, expected)
        return expected

    def close(self, operation: str, *arguments: Any, writes: int | None = None, scale: Any = None) -> Any:
        found, expected = self.both(operation, *arguments, writes=writes)
        close(operation, found, expected, scale)
        return expected


def _call(backend: Backend, operation: str, arguments: tuple, writes: int | None) -> Any:
    def download(value: Any) -> Any:
        return _map_arrays(value, backend.xp.ndarray, backend.to_host)

    with backend.active():
        placed = [
            _map_arrays(value, np.ndarray, lambda a: backend.from_host(a.copy())) for value in arguments
        ]
        result = _method(backend, operation)(*(v.array if isinstance(v, OnHost) else v for v in placed))
        for at, (after, before) in enumerate(zip(placed, arguments, strict=True)):
            if at != writes:
                identical(f"{operation}, argument {at} afterwards", download(after), before)
        return download(result if writes is None else placed[writes])


def _method(backend, operation):
    if operation == "tree_within":
        return lambda points, *rest: backend.tree_search(points).within(*rest)
    return getattr(backend, operation)


def _fields(value: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", map(str, range(len(value)))), value, strict=True))
    return None


def _map_arrays(value: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    fields = _fields(value)
    if fields is None or isinstance(value, OnHost):
        return convert(value) if isinstance(value, kind) else value
    parts = [_map_arrays(part, kind, convert) for part in fields.values()]
    return tuple(parts) if type(value) is tuple else type(value)(*parts)


def require(holds: Any, failure: str) -> None:
    if not np.all(holds):
        raise Mismatch(failure)


def identical(what: str, found: Any, expected: Any) -> None:
    close(what, found, expected, roundings=0)


def close(what: str, found: Any, expected: Any, scale: Any = None, roundings: float = ROUNDINGS) -> None:
    """Types, shapes and integers must be equal, and NaN only matches NaN.

    The error of a real number is measured against its own size plus `scale`, which stands for the terms
    that cancelled in it, and is by default the largest of its array.
    """
    if (fields := _fields(expected)) is not None:
        for (name, part), other in zip(fields.items(), (_fields(found) or {}).values(), strict=True):
            close(f"{what}, {name}", other, part, scale, roundings)
    elif not isinstance(expected, np.ndarray):
        require(found is expected or found == expected, f"{what}: {found} where NumPy has {expected}")
    elif (found.dtype, found.shape) != (expected.dtype, expected.shape):
        raise Mismatch(f"{what}: {found.dtype}{found.shape} where NumPy has {expected.dtype}{expected.shape}")
    elif (wrong := ~_agree(found, expected, scale, roundings)).any():
        first = tuple(np.argwhere(wrong)[0].tolist())
        raise Mismatch(
            f"{what}: {wrong.sum()} of {wrong.size} values differ; "
            f"at {list(first)} is {found[first]} where NumPy has {expected[first]}"
        )


def _agree(found: np.ndarray, expected: np.ndarray, scale: Any, roundings: float) -> np.ndarray:
    if expected.dtype.kind != "f":
        return found == expected
    if scale is None:
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    limits = np.finfo(expected.dtype)
    flushed = limits.tiny if roundings else 0
    share = roundings * float(limits.eps)
    return np.isclose(found, expected, share, share * np.asarray(scale, float) + flushed, equal_nan=True)
