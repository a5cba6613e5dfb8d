"""What the commands print."""

import argparse
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..report import Report


def wants_progress(arguments: argparse.Namespace) -> bool:
    return sys.stderr.isatty() and not arguments.quiet


@contextmanager
def status(
    arguments: argparse.Namespace, activity: str, seconds: dict[str, float] | None = None, key: str = ""
) -> Iterator[None]:
    """On a terminal, say what is going on outside the fit, which has its own bar, and time it."""
    from tqdm import tqdm

    started = time.perf_counter()
    with tqdm(
        desc=_printable(activity), bar_format="{desc}", leave=False, disable=not wants_progress(arguments)
    ):
        yield
    if seconds is not None:
        seconds[key] = time.perf_counter() - started


def show(rows: Iterable[tuple[str, str]]) -> None:
    """Print a summary as two aligned columns."""
    for name, text in rows:
        line, encoding = _printable(f"{name:<10}{text}"), sys.stdout.encoding or "utf-8"
        try:
            print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)
        except BrokenPipeError:  # as with "| head": the work is done, and nobody wants the rest
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(kind: str, message: object) -> None:
    print(_printable(f"gpuspectral: {kind}: {' '.join(str(message).splitlines())}"), file=sys.stderr)


def report_rows(report: Report) -> list[tuple[str, str]]:
    """What every command says of a fit: repairs, convergence, the device and the time of each stage."""
    table = dict(report.rows())
    rows = [("repaired", sentence) for sentence in report.repairs]
    if not report.converged:
        rows.append(("warning", "the eigensolver did not converge, so the labels may be wrong"))
    rows += [(name, table[name]) for name in ("recall", "device") if name in table]
    stages = ", ".join(f"{stage} {table[stage]}" for stage in report.seconds)
    return [*rows, ("time", f"{table['total']}: {stages}")]


def _printable(text: str) -> str:
    """The text with control characters escaped: names from users' files must not drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
