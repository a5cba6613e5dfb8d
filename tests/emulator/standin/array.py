"""Stands in for ``cupy.ndarray``. It never mixes with host arrays, and counts each launch and each wait."""

import functools
import sys
import types

import numpy as np

from ..state import counters
from . import device, memory, real

DLPACK_CUDA = 2
# Calls whose result's size depends on the data, or that read a status, and so wait for the device.
SYNCHRONISING = {
    **dict.fromkeys(("nonzero", "flatnonzero", "argwhere", "unique", "compress", "extract"), 1),
    **dict.fromkeys(("eigh", "eigvalsh", "svd", "qr", "cholesky", "solve", "inv", "lstsq"), 1),
    **dict.fromkeys(("bincount", "histogram", "isin", "setdiff1d", "union1d", "intersect1d"), 2),
}
# CuPy gives every other result in C order, where NumPy follows its inputs or its own convenience.
KEEPS_ORDER = {"astype", "copy", "asfortranarray", "zeros", "ones", "full"}
KEEPS_ORDER |= {"zeros_like", "ones_like", "full_like"}
FORTRAN_ORDER = {"eigh", "svd", "qr", "solve", "einsum"}  # cuSOLVER's layout, or one that is not promised
SORTS = {"sort", "argsort"}
# The positional arguments that are shapes or counts, for which NumPy takes a 0-d array and CuPy does not.
SIZED_BY = {
    **dict.fromkeys(("zeros", "ones", "full", "identity"), slice(1)),
    **dict.fromkeys(("arange", "eye", "tri"), slice(3)),
    **dict.fromkeys(("reshape", "broadcast_to", "tile", "partition", "argpartition"), slice(1, None)),
    **dict.fromkeys(("zeros_like", "ones_like", "full_like"), slice(0)),
    "linspace": slice(2, 3),
}
SIZE_KEYWORDS = ("shape", "num", "reps", "kth")


def adopt(values):
    """A device array on memory that already belongs to the device."""
    array = object.__new__(ndarray)
    array._values, array._device = values, device.work_on_current()
    return array


def stored(values, order="C"):
    """A new device array with a copy of these values."""
    if order == "K":
        order = "F" if values.flags.fnc else "C"
    array = adopt(memory.allocate(values.shape, values.dtype, order))
    array._values[...] = values
    return array


def unwrap(value):
    if isinstance(value, ndarray):
        return value._values
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return type(value)(map(unwrap, value)) if type(value) in (tuple, list) else value


def _arrays_in(values):
    for value in values:
        if isinstance(value, ndarray):
            yield value
        elif isinstance(value, tuple | list):
            yield from _arrays_in(value)


def _owner(values):
    return values if values.base is None else values.base


def run(name, function, *arguments, **keywords):
    """Calls a NumPy function on device arrays. Unless it only makes views, that counts as a launch."""
    inputs = list(_arrays_in((*arguments, *keywords.values())))
    if function is np.ndarray.sort and not arguments[0].flags.c_contiguous:
        raise NotImplementedError("Sorting non-contiguous array is not supported.")
    if name in SIZED_BY:
        sizes = (*arguments[SIZED_BY[name]], *(keywords.get(key) for key in SIZE_KEYWORDS))
        if any(_arrays_in(sizes)):
            raise TypeError(f"{name}: a device array cannot be interpreted as an integer")
    if name in SORTS:
        if keywords.get("kind") not in (None, "stable"):
            raise ValueError("kind can only be None or 'stable'")
        keywords["kind"] = "stable"
    with np.errstate(all="ignore"):
        result = function(*unwrap(arguments), **{key: unwrap(value) for key, value in keywords.items()})
    order = "K" if name in KEEPS_ORDER else "F" if name in FORTRAN_ORDER else "C"
    made = []
    wrapped = _wrap(result, inputs, order, made)
    writes = result is None or keywords.get("out") is not None or isinstance(function, np.ufunc)
    if made or writes:
        if any(array._device != device.getDevice() for array in inputs):
            raise ValueError("The device where the array resides is different from the current device")
        counters.operation(name, *inputs, *made)
    counters.syncs += SYNCHRONISING.get(name, 0)
    if name == "repeat" and len(inputs) > 1:
        counters.syncs += 1
    return wrapped


def _wrap(result, inputs, order, made):
    if isinstance(result, tuple | list):
        parts = [_wrap(part, inputs, order, made) for part in result]
        return result._make(parts) if hasattr(result, "_make") else type(result)(parts)
    if not isinstance(result, np.ndarray | np.generic):
        return result
    for array in inputs:
        if result is array._values:
            return array
    for array in inputs:
        if result.base is _owner(array._values):
            view = object.__new__(ndarray)
            view._values, view._device = result, array._device
            return view
    made.append(stored(np.asarray(result), order))
    return made[-1]


def elementwise(function, *arguments, **keywords):
    """Calls a ufunc. CuPy compiles these to flush float32 to zero below its normal range."""
    if any(isinstance(value, list | tuple) for value in arguments):
        raise TypeError("Unsupported type <class 'list'>")
    result = run(function.__name__, function, *arguments, **keywords)
    if isinstance(result, ndarray) and result.dtype == np.float32 and function is not np.matmul:
        values = result._values
        np.multiply(values, 0, out=values, where=np.abs(values) < np.finfo(np.float32).tiny)
    return result


def _index(key):
    """A key as NumPy's, and the arrays in it. Out of range it raises, where CuPy would wrap round."""
    parts = []
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, slice):
            bounds = (part.start, part.stop, part.step)
            part = slice(*(int(bound) if isinstance(bound, ndarray) else bound for bound in bounds))
        elif isinstance(part, list | np.ndarray):
            part = np.asarray(part)
            counters.upload(part.nbytes)
        elif isinstance(part, ndarray):
            part = part._values
        parts.append(part)
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    counters.syncs += any(array.dtype == bool for array in arrays)
    # With an ellipsis, one element is a view with no dimensions, as it is in CuPy.
    return (*parts, *(() if any(part is ... for part in parts) else (...,))), arrays


class ndarray:
    __slots__ = ("__weakref__", "_device", "_values")
    __module__ = "cupy"
    __hash__ = None

    def __new__(cls, shape, dtype=float, *, order="C"):
        return adopt(memory.allocate(shape, dtype, order))

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        original, member = getattr(real.cupy.ndarray, name), getattr(self._values, name)
        if not callable(member):
            return _wrap(member, [self], "C", []) if isinstance(member, np.ndarray) else member

        def method(*arguments, **keywords):
            real.check_call(original, self, *arguments, **keywords)
            return run(name, getattr(np.ndarray, name), self, *arguments, **keywords)

        return method

    @property
    def data(self):
        return types.SimpleNamespace(ptr=self._values.ctypes.data, device_id=self._device)

    @property
    def device(self):
        return device.Device(self._device)

    @property
    def flags(self):
        flags = self._values.flags
        return _Flags(flags.c_contiguous, flags.f_contiguous)

    def get(self, stream=None, order="C", out=None, blocking=True):
        with self.device:
            counters.download(self.nbytes)
        if out is None:
            return self._values.copy(order)
        _check_same_layout(out, self)
        out[...] = self._values
        return out

    def set(self, arr, stream=None):
        _check_same_layout(arr, self)
        counters.upload(self.nbytes)
        self._values[...] = arr

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def tobytes(self, order="C"):
        return self.get().tobytes(order)

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key):
        key, arrays = _index(key)
        result = _wrap(self._values[key], [self], "C", [])
        if arrays:
            counters.operation("take", *arrays, result, result)
        return result

    def __setitem__(self, key, value):
        (key, arrays), value = _index(key), unwrap(value)
        if isinstance(value, list | tuple):
            raise TypeError("Unsupported type <class 'list'>")
        if arrays and np.ndim(value):
            value = value.astype(self.dtype)  # a copy, since it may be a view of what is overwritten
        self._values[key] = value
        written = self._values[key]
        counters.operation("scatter" if arrays else "copy", *arrays, written, np.asarray(value))
        if arrays and np.ndim(value) and ((written != value) & (value == value)).any():
            raise ValueError("an index is repeated with different values, and CuPy may store either")

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        if "out" in keywords:
            (keywords["out"],) = keywords["out"]
        # A NumPy scalar on the left of a comparison arrives as an array.
        inputs = [part[()] if isinstance(part, np.ndarray) and not part.ndim else part for part in inputs]
        return getattr(getattr(sys.modules["cupy"], ufunc.__name__), method)(*inputs, **keywords)

    def __array_function__(self, function, kinds, arguments, keywords):
        module = functools.reduce(getattr, function.__module__.split(".")[1:], sys.modules["cupy"])
        return getattr(module, function.__name__)(*arguments, **keywords)

    @property
    def __cuda_array_interface__(self):
        return {**self._values.__array_interface__, "stream": device.get_current_stream().ptr or 1}

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return self._values.__dlpack__(max_version=max_version)

    def __dlpack_device__(self):
        return DLPACK_CUDA, self._device

    def __reduce__(self):
        return sys.modules["cupy"].array, (self.get(),)

    def __copy__(self):
        return self.copy()

    def __deepcopy__(self, memo):
        return self.copy()

    def __repr__(self):
        return repr(self._values)

    def __format__(self, specification):
        return format(self.get(), specification)


class _Flags:
    __slots__ = ("c_contiguous", "f_contiguous")

    def __init__(self, c_contiguous, f_contiguous):
        self.c_contiguous, self.f_contiguous = c_contiguous, f_contiguous

    def __getitem__(self, name):
        return getattr(self, name.lower())


def _check_same_layout(host, array):
    if not isinstance(host, np.ndarray) or host.dtype != array.dtype:
        raise TypeError(f"the host array must be a numpy.ndarray of {array.dtype}")
    if host.shape != array.shape:
        raise ValueError(f"Shape mismatch: {host.shape} on the host, {array.shape} on the device")
    if not (array.flags.c_contiguous or array.flags.f_contiguous):
        raise RuntimeError("the device array must be contiguous")


def _define_operators():
    def define(name, method):
        setattr(ndarray, f"__{name}__", method)

    arithmetic = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide}
    arithmetic |= {"floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power, "matmul": np.matmul}
    arithmetic |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    arithmetic |= {"lshift": np.left_shift, "rshift": np.right_shift}
    for name, ufunc in arithmetic.items():
        define(name, lambda a, b, f=ufunc: NotImplemented if _defers(b) else elementwise(f, a, b))
        define(f"r{name}", lambda a, b, f=ufunc: elementwise(f, b, a))
        define(f"i{name}", lambda a, b, f=ufunc: elementwise(f, a, b, out=a))
    others = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
    others |= {"eq": np.equal, "ne": np.not_equal, "neg": np.negative, "pos": np.positive}
    others |= {"abs": np.absolute, "invert": np.invert}
    for name, ufunc in others.items():
        define(name, lambda *operands, f=ufunc: elementwise(f, *operands))
    for kind in (bool, int, float, complex):
        define(kind.__name__, lambda a, kind=kind: kind(a.get()))


def _defers(operand):
    return getattr(operand, "__array_ufunc__", True) is None


_define_operators()
