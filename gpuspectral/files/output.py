"""Output that appears whole or not at all, and never in place of an input."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

# What `kill`, a job scheduler, `docker stop` and a closed terminal send. Windows has no SIGHUP.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise now what writing ``path`` would raise after the work."""
    if path.exists():
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"{path} is the input, which is never replaced: choose another name")
        if not path.is_file():
            raise ValueError(f"cannot write {path}: it is not a regular file")
        if not os.access(path, os.W_OK):
            raise PermissionError(f"cannot write {path}: it is read-only")
    with _scratch(path) as scratch:
        scratch.touch()


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes ``path`` only if the block ends without an error."""
    with _scratch(path) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path.resolve())


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    """The same name in a hidden folder beside ``path``, as a rename is atomic only on one file system."""
    try:
        with (
            tempfile.TemporaryDirectory(prefix=".gpuspectral-", dir=path.resolve().parent) as folder,
            _removed_if_stopped(folder),
        ):
            yield Path(folder, path.name)
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _removed_if_stopped(folder: str) -> Iterator[None]:
    """Remove the folder on a stop signal, which ends Python without running any ``with`` block's exit.

    A handler that the program has set is left alone, and only the main thread may set one.
    """

    def stop(number: int, _: object) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        raise SystemExit(128 + number)  # a container's first process survives the signal

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [n for n in _STOP_SIGNALS if in_main_thread and signal.getsignal(n) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
