"""The command line. Nothing heavy is imported until the arguments are understood, so --help is instant."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from .console import complain
from .options import parser
from .startup import import_libraries

_INTERRUPTED = 130  # the shell's convention: 128 + SIGINT


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: complain("warning", message)
        try:
            return _run(arguments)
        except KeyboardInterrupt:
            print("gpuspectral: interrupted", file=sys.stderr)
            return _INTERRUPTED


def _run(arguments: argparse.Namespace) -> int:
    import_libraries()
    from ..backends import DeviceError

    try:
        return _dispatch(arguments)
    except (ValueError, TypeError, OSError, ImportError, MemoryError, DeviceError) as error:
        if arguments.traceback:
            raise
        if isinstance(error, OSError) and error.filename:
            complain("error", f"{error.filename}: {error.strerror}")
        else:
            complain("error", str(error) or "out of memory")
        return 1


def _dispatch(arguments: argparse.Namespace) -> int:
    if arguments.command == "check":
        from .. import selfcheck

        return selfcheck.run(arguments.device)
    if arguments.command == "demo":
        from . import demo

        return demo.run(arguments)
    from . import job

    if arguments.command == "segment":
        from .segment import Segment

        return job.run(Segment(arguments))
    from .cluster import Cluster

    return job.run(Cluster(arguments))
