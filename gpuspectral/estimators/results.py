"""Handing results back where the input was, or as cuML's `output_type` asks."""

import importlib
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from ..backends import cuda_backend, select
from ..backends.interface import Array, Backend, Graph
from ..sparse.memory import approve
from .arrays import gpu_of, move

# The library that each output_type stands for. None is the input's own: NumPy on the host, CuPy on a GPU.
LIBRARIES = {
    None: None,
    "input": None,
    "array": None,
    "numpy": "numpy",
    "cupy": "cupy",
    "numba": "numba",
    "pandas": "pandas",
    "cudf": "cudf",
    "df_obj": "frame",
    "dataframe": "frame",
    "series": "frame",
}


@dataclass(frozen=True)
class Destination:
    """The library and the device in which the caller gets results."""

    library: str = "numpy"
    gpu: int | None = None  # where the input was, if on a GPU

    @classmethod
    def of(cls, source: Any, output_type: str | None = None) -> "Destination":
        gpu, library = gpu_of(source), LIBRARIES[output_type]
        if library is None:
            library = "numpy" if gpu is None else "cupy"
        elif library == "frame":
            library = "pandas" if gpu is None else "cudf"
        destination = cls(library, gpu)
        importlib.import_module(library)  # a missing library should fail before the work, not after it
        if not destination.on_host and gpu is None:
            select("cuda")
        return destination

    @property
    def on_host(self) -> bool:
        return self.library in ("numpy", "pandas")

    def approve(self, backend: Backend, rows: int, columns: int) -> None:
        """Raise MemoryError unless a float32 result fits, both where it is made and where it goes."""
        subject = f"A result of {rows:,} rows and {columns:,} columns"
        for each in (backend, self._holder(backend)[0]):
            approve(each, 4 * rows * columns, subject, "Pass fewer rows at a time")

    def array(self, backend: Backend, values: Array) -> Any:
        if self.on_host:
            values = backend.to_host(values)
        else:
            holder, context = self._holder(backend)
            with context:
                values = move(holder, values)
        if self.library in ("pandas", "cudf"):
            frames = importlib.import_module(self.library)
            return frames.Series(values) if values.ndim == 1 else frames.DataFrame(values)
        if self.library == "numba":
            return importlib.import_module("numba.cuda").as_cuda_array(values)
        return values

    def sparse(self, backend: Backend, graph: Graph) -> Any:
        """A CSR matrix of SciPy on the host, and of cupyx on a GPU."""
        holder, context = self._holder(backend)
        with context:
            return holder.to_sparse(Graph(*(move(holder, part) for part in graph.arrays)))

    def _holder(self, backend: Backend) -> tuple[Backend, AbstractContextManager[None]]:
        """The backend that is to hold a result, and the context in which to move the result there."""
        device = "cpu" if self.on_host else "cuda" if self.gpu is None else f"cuda:{self.gpu}"
        if device in (backend.device, backend.device.partition(":")[0]):
            return backend, nullcontext()
        holder = select("cpu") if self.on_host else cuda_backend(self.gpu)
        return holder, holder.active()
