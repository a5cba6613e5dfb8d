"""The files that the commands write: their names, the checks before the work, the report and the picture."""

import argparse
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..files.extensions import extension
from ..files.formats import WRITERS
from ..files.output import check_writable, whole_file

CSV_SUFFIXES = (".csv", ".txt")
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
_FIELD_OPTIONS = ("colors", "classify", "probabilities")


def unused_name(stem: str, suffix: str) -> Path:
    """The stem, numbered if need be, so that a name the user did not choose never replaces a file."""
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for path in (Path(stem + suffix) for stem in stems) if not path.exists())


def extra_paths(arguments: argparse.Namespace) -> list[Path]:
    """The files that were asked for beside the labels."""
    return [path for name in ("table", "adjacency", "report", "plot") if (path := vars(arguments).get(name))]


def check_outputs(arguments: argparse.Namespace, sources: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Refuse now what the labelled files could not hold, and another file that could not be written."""
    writers = {WRITERS.get(extension(output)) for output in outputs}
    for option in _FIELD_OPTIONS:
        if vars(arguments).get(option) and "arrays" in writers:
            raise ValueError(
                f"--{option} needs a format with fields, such as .ply: .npy holds the labels alone"
            )
    if "las" in writers:
        from ..files import las

        las.check_name(arguments.label_field)
    taken = [*sources, *outputs]
    for path in extra_paths(arguments):
        if path.resolve() in [other.resolve() for other in taken]:
            raise ValueError(f"{path} is given for two purposes: each file needs a name of its own")
        check_writable(path, taken)
        taken.append(path)
    if arguments.plot:
        check_picture(arguments.plot)


def check_suffix(path: Path, suffixes: Sequence[str], verb: str = "write") -> None:
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"cannot {verb} {path}: the extension must be one of {' '.join(suffixes)}")


def check_picture(path: Path) -> None:
    check_suffix(path, _PICTURE_SUFFIXES, "draw")
    from .. import plot  # noqa: F401  (says which extra is missing)


def write_report(path: Path, report: dict[str, Any]) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(json.dumps(report, indent=2) + "\n", encoding="ascii")


def write_picture(path: Path, figure: Any) -> None:
    with whole_file(path) as scratch:
        figure.savefig(scratch)
