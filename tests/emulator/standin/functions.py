"""Stands in for CuPy's functions: NumPy's, held to CuPy's signatures and to its narrower habits."""

import contextlib
import types

import numpy as np

from ..state import counters
from . import memory, real
from .array import DLPACK_CUDA, adopt, elementwise, ndarray, run, stored

# Functions whose first argument need not be a device array.
TAKES_HOST_VALUES = {"zeros", "ones", "full", "arange", "eye", "identity", "linspace", "einsum", "tri"}
TAKES_HOST_VALUES |= {"indices", "triu_indices", "tril_indices"}
TAKES_HOST_VALUES |= {"result_type", "can_cast", "isscalar", "ndim", "shape"}
TAKES_A_SEQUENCE = {"concatenate", "stack", "hstack", "vstack", "column_stack"}
ARRAYS_ONLY = {"where": 3, "bincount": 2, "isin": 2, "interp": 3}  # so many arguments cannot be lists
# The ufunc methods that CuPy has, with the element types that `at` has atomics for.
UFUNC_METHODS = {"reduce": {"add", "multiply"}, "accumulate": {"add", "multiply"}, "reduceat": {"add"}}
AT_TYPES = {"add": "ilqILQefd", "subtract": "iI", "maximum": "ilqILQfd", "minimum": "ilqILQfd"}
AT_TYPES |= dict.fromkeys(("bitwise_and", "bitwise_or", "bitwise_xor"), "ilqILQ")

_linalg_errors = ["ignore"]


class Ufunc:
    def __init__(self, ufunc):
        self._ufunc, self.__name__ = ufunc, ufunc.__name__

    def __call__(self, *arguments, out=None, dtype=None, casting="same_kind"):
        if len(arguments) > self._ufunc.nin:
            *arguments, out = arguments
        given = {} if out is None else {"out": out}
        return elementwise(self._ufunc, *arguments, dtype=dtype, casting=casting, **given)

    def at(self, a, indices, b=None):
        if a.dtype.char not in AT_TYPES.get(self.__name__, ""):
            raise TypeError(f"cupy.{self.__name__}.at does not support {a.dtype}")
        run(f"{self.__name__}.at", self._ufunc.at, a, indices, b)

    def __getattr__(self, method):
        if method not in (*UFUNC_METHODS, "outer"):
            raise AttributeError(method)
        if method != "outer" and self.__name__ not in UFUNC_METHODS[method]:
            raise NotImplementedError(f"`cupy.{self.__name__}.{method}` is not supported yet")
        original = getattr(getattr(real.cupy, self.__name__), method)
        return _function(f"{self.__name__}.{method}", original, getattr(self._ufunc, method))


def _check_later_operands(name, operands):
    for operand in operands:
        if isinstance(operand, list | tuple | range):
            raise TypeError(f"cupy.{name}: Unsupported type {type(operand)}")
    if name == "where":  # NumPy wraps a Python integer round, silently
        typed = [operand.dtype for operand in operands if hasattr(operand, "dtype")]
        for operand in operands:
            if type(operand) is int and typed and typed[0].kind in "iu":
                typed[0].type(operand)


def _function(name, original, numpy_function):
    def function(*arguments, **keywords):
        real.check_call(original, *arguments, **keywords)
        if arguments and name not in TAKES_HOST_VALUES:
            operands = arguments[0] if name in TAKES_A_SEQUENCE else arguments[: 1 + (name == "searchsorted")]
            for operand in operands:
                if not isinstance(operand, ndarray):
                    raise TypeError(f"cupy.{name}: Unsupported type {type(operand)}")
        if name in ARRAYS_ONLY:
            _check_later_operands(name, (*arguments[1 : ARRAYS_ONLY[name]], keywords.get("weights")))
        try:
            return run(name, numpy_function, *arguments, **keywords)
        except np.linalg.LinAlgError as error:
            if _linalg_errors[-1] == "raise":
                raise
            raise AssertionError(
                f'cupy.linalg.{name} fails silently without errstate(linalg="raise")'
            ) from error

    function.__name__ = name
    return function


def derived_from(numpy_module):
    """Makes the stand-in for a member of a CuPy module from the NumPy member of the same name."""

    def derive(name, original):
        twin = getattr(numpy_module, name, None)
        if twin is None or isinstance(original, types.ModuleType):
            return None
        if original is twin or not callable(original):
            return original
        if isinstance(twin, np.ufunc):
            return Ufunc(twin)
        return _function(name, original, twin)

    return derive


@contextlib.contextmanager
def errstate(*, linalg=None):
    _linalg_errors.append(linalg or _linalg_errors[-1])
    try:
        yield
    finally:
        _linalg_errors.pop()


def _on_device(source):
    """The device array that an object describes, without a copy; None for data on the host."""
    if isinstance(source, ndarray):
        return source
    if not hasattr(source, "__cuda_array_interface__"):
        return None
    interface = dict(source.__cuda_array_interface__, version=3)
    counters.syncs += interface.pop("stream", None) is not None
    return adopt(np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=source)))


def array(obj, dtype=None, copy=True, order="K", subok=False, ndmin=0, *, blocking=False):
    order = (order or "K").upper()
    if isinstance(obj, list | tuple) and any(isinstance(part, ndarray) for part in obj):
        obj = run("stack", np.stack, obj)
    if (source := _on_device(obj)) is not None:
        result = source.astype(dtype or source.dtype, order=order, copy=bool(copy))
        return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result
    values = np.array(obj, dtype, copy=None, ndmin=ndmin)
    counters.upload(values.nbytes)
    return stored(values.astype(values.dtype.newbyteorder("="), copy=False), order.replace("A", "K"))


array.__module__ = "cupy"  # where pickle looks for it


def asarray(a, dtype=None, order=None, *, copy=None, blocking=False):
    return array(a, dtype, copy, order)


def ascontiguousarray(a, dtype=None):
    if not isinstance(a, ndarray):
        raise TypeError(f"cupy.ascontiguousarray: Unsupported type {type(a)}")
    return array(a, dtype, None, "C", ndmin=1)


def asnumpy(a, stream=None, order="C", out=None, *, blocking=True):
    source = _on_device(a)
    return np.asarray(a, order=order) if source is None else source.get(order=order, out=out)


def from_dlpack(array, *, device=None, copy=None):
    if array.__dlpack_device__()[0] != DLPACK_CUDA:
        raise BufferError("CuPy is only able to import arrays that are on a CUDA device")
    exporter = types.SimpleNamespace(__dlpack__=lambda **_: array.__dlpack__(max_version=(1, 0)))
    return adopt(np.from_dlpack(exporter))


def empty(shape, dtype=float, order="C"):
    return adopt(memory.allocate(shape, dtype, order))


def empty_like(prototype, dtype=None, order="K", subok=None, shape=None):
    if order == "K":
        order = "C" if prototype.flags.c_contiguous or not prototype.flags.f_contiguous else "F"
    # CuPy 14.2 takes a shape of 0 for none.
    return empty(shape or prototype.shape, dtype or prototype.dtype, order)


def count_nonzero(a, axis=None):
    return run("count_nonzero", lambda values: np.asarray(np.count_nonzero(values, axis)), a)


def array_equal(a1, a2, equal_nan=False):
    return run("array_equal", lambda *pair: np.asarray(np.array_equal(*pair, equal_nan)), a1, a2)
