"""The stand-in's modules, by the names that they take in ``sys.modules``."""

import numpy as np

from ..kernels import RawModule
from . import functions, memory, real
from .array import ndarray
from .device import cuda
from .ndimage import ndimage
from .sparse import sparse

_OWN = ("array", "asarray", "ascontiguousarray", "asnumpy", "from_dlpack", "empty", "empty_like")
_OWN += ("count_nonzero", "array_equal")

cupy = real.Module(
    real.cupy,
    functions.derived_from(np),
    **{name: getattr(functions, name) for name in _OWN},
    __version__=real.cupy.__version__,
    _environment=real.cupy._environment,  # the real NVRTC binding imports it
    ndarray=ndarray,
    RawModule=RawModule,
    cuda=cuda,
    linalg=real.Module(real.cupy.linalg, functions.derived_from(np.linalg)),
    is_available=cuda.is_available,
    get_default_memory_pool=memory.MemoryPool,
    get_array_module=lambda *arrays: cupy if any(isinstance(a, ndarray) for a in arrays) else np,
)
cupyx = real.Module(
    real.cupyx,
    errstate=functions.errstate,
    empty_pinned=np.empty,
    scipy=real.Module(real.cupyx.scipy, ndimage=ndimage, sparse=sparse),
)

MODULES = {
    "cupy": cupy,
    "cupy.linalg": cupy.linalg,
    "cupy.cuda": cuda,
    "cupy.cuda.memory": cuda.memory,
    "cupy.cuda.runtime": cuda.runtime,
    "cupyx": cupyx,
    "cupyx.scipy": cupyx.scipy,
    "cupyx.scipy.ndimage": ndimage,
    "cupyx.scipy.sparse": sparse,
}
