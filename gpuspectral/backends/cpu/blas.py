"""Limiting BLAS's threads for the length of a call, and leaving them as they were found.

BLAS has one thread count for the whole process, and calls in different threads end in any order. A call that
starts during another sees the other's limit, so every call restores the count that the first one saw. OpenMP,
which the k-d tree would use, is limited too: once its threads have run, it hangs after a fork.
"""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController


class _Limits:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers: set[int] = set()  # the threads that are inside a call
        self._found: Any = None  # a context that restores the counts from before the first caller
        if hasattr(os, "register_at_fork"):  # a forked child needs a new lock, as a lost thread may hold it
            os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", threading.Lock()))

    @contextmanager
    def __call__(self, count: int) -> Iterator[None]:
        caller = threading.get_ident()
        if caller in self._callers:
            with _libraries().limit(limits=count):
                yield
            return
        with self._lock:
            if not self._callers:
                self._found = _libraries().limit(limits=None)
            self._callers.add(caller)
        try:
            with self._found:
                _libraries().limit(limits=count)
                yield
        finally:
            self._callers.discard(caller)


blas_threads = _Limits()


def serial_blas() -> AbstractContextManager[None]:
    """Limit BLAS to one thread: its idle threads spin and starve ours, and small matrices gain nothing."""
    return blas_threads(1)


def stay_serial() -> None:
    """Renew `serial_blas`: another call's end lifts it, and OpenMP and MKL keep a count for each thread."""
    _libraries().limit(limits=1)


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
