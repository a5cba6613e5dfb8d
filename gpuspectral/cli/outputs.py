"""The files that the commands write beside the labels, and the names that they choose."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..files.output import check_writable, whole_file

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def unused_name(stem: str, suffix: str) -> Path:
    """The stem, numbered if need be, so that a name the user did not choose never replaces a file."""
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for path in (Path(stem + suffix) for stem in stems) if not path.exists())


def check_extras(report: Path | None, picture: Path | None, others: Sequence[Path]) -> None:
    """Refuse, before the work, a report or a picture that cannot be written or would replace ``others``."""
    taken = list(others)
    for path in filter(None, [report, picture]):
        if path.resolve() in [other.resolve() for other in taken]:
            raise ValueError(f"{path} is given for two purposes: each file needs a name of its own")
        check_writable(path, taken)
        taken.append(path)
    if picture:
        if picture.suffix.lower() not in _PICTURE_SUFFIXES:
            raise ValueError(
                f"cannot draw {picture}: the extension must be one of {' '.join(_PICTURE_SUFFIXES)}"
            )
        from .. import plot  # noqa: F401  (says which extra is missing)


def write_report(path: Path, report: dict[str, Any]) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(json.dumps(report, indent=2) + "\n", encoding="ascii")


def write_picture(path: Path, figure: Any) -> None:
    with whole_file(path) as scratch:
        figure.savefig(scratch)
