"""Which module reads and writes each extension.

A format's module has ``read(path)``, perhaps ``write(path, cloud, added)``, and perhaps ``check(cloud)``,
which raises if the format cannot hold the cloud. It is imported on first use, so its libraries are optional.
"""

import importlib
import importlib.util
import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from ..extras import needs_extra
from . import edges
from .cloud import LABEL_FIELD, RGB, Cloud, Fields, file_version
from .colors import cluster_colors
from .extensions import EDGE_TABLES, GZIP, OTHER_TABLES, SCAN_TABLES, extension, is_gzipped, unzipped
from .output import check_writable, whole_file

WRITERS = {
    **dict.fromkeys([".las", ".laz"], "las"),
    ".ply": "ply",
    ".pcd": "pcd",
    ".e57": "e57",
    **dict.fromkeys([*SCAN_TABLES, *OTHER_TABLES], "text"),
    ".parquet": "parquet",
    ".h5ad": "h5ad",
    ".npy": "arrays",
}
READERS = WRITERS | {
    ".ptx": "ptx",
    ".obj": "obj",
    ".bin": "kitti",
    ".geoparquet": "parquet",
    **dict.fromkeys([".npz", ".safetensors"], "arrays"),
    ".mtx": "matrix_market",
    **dict.fromkeys(EDGE_TABLES, "text"),
}
READ_AS = ("auto", "points", "graph")

_SCANS = (".las", ".laz", ".ply", ".pcd", ".e57", ".ptx", ".obj", ".bin", *SCAN_TABLES)
_WITHOUT_PYE57 = ("aarch64", "ARM64")  # Linux and Windows on Arm, where the files extra leaves it out
_MAY_BE_GZIPPED = ("text", "ptx", "obj", "matrix_market")
# For a format that has no place for a label, the nearest that has. The others get the labels alone.
_STAND_INS = {
    **dict.fromkeys([".ptx", ".obj", ".bin"], ".ply"),
    ".geoparquet": ".parquet",
    **dict.fromkeys(EDGE_TABLES, ".csv"),
}

PathLike = str | os.PathLike[str]


def read(
    path: PathLike,
    *,
    read_as: str = "auto",
    columns: Sequence[str | int] | None = None,
    bin_width: int | None = None,
) -> Cloud:
    """Read a scan, a table or a graph, in the format that its extension names. Nothing is unpickled.

    ``read_as="points"`` or ``"graph"`` settles what a table or a square sparse matrix holds.
    ``columns`` are those that will be used. Of an edge list they are the two nodes, and perhaps the weight.
    ``bin_width`` is the count of numbers that a ``.bin`` file has for each point.
    """
    path = Path(path)
    if read_as not in READ_AS:
        raise ValueError(f"read_as must be one of {', '.join(READ_AS)}, got {read_as!r}")
    with path.open("rb") as file:
        if not file.read(1):
            raise ValueError(f"cannot read {path}: the file is empty")
    module, version = _module(path, READERS, "read"), file_version(path)
    if bin_width is not None and extension(path) != ".bin":
        raise ValueError(f"--bin-width is only for .bin files, got {path}")
    if read_as == "auto" and extension(path) in EDGE_TABLES:
        read_as = "graph"
    with needs_extra("files", f"reading {path}"), _read_errors(path):
        cloud = module.read(path) if bin_width is None else module.read(path, bin_width)
        if not len(cloud):
            raise ValueError("it holds no points")
        if read_as == "graph":
            cloud = edges.as_graph(cloud, columns)
        elif read_as == "points":
            cloud = edges.as_points(cloud)
        elif not is_scan(path):
            cloud = edges.as_detected(cloud, columns)
    return replace(cloud, path=path.absolute(), version=version)


def write(
    path: PathLike,
    cloud: Cloud,
    labels: ArrayLike,
    *,
    colors: bool = False,
    label_field: str = LABEL_FIELD,
    extra: Fields | None = None,
) -> None:
    """Write the cloud's rows with all their fields and the label, in the format that the extension names.

    ``labels`` has one entry for each row of the cloud. ``colors`` adds a colour for each cluster.
    ``extra`` are more fields of one number a row, by name. A ``.npy`` file holds the labels alone.
    """
    path, labels = Path(path), np.asarray(labels)
    if labels.shape != (len(cloud),) or labels.dtype.kind not in "iu":
        raise ValueError(
            f"labels must be one integer for each of the {len(cloud):,} rows (see Selection.expand), "
            f"got {labels.dtype} of shape {labels.shape}"
        )
    check_output(path, [cloud.path] if cloud.path else [])
    added = {label_field: labels.astype(np.int32)}  # the label comes first
    for name, values in (extra or {}).items():
        if np.shape(values) != labels.shape or name in added:
            raise ValueError(f"the field {name!r} needs a name of its own and one number for each row")
        added[name] = np.asarray(values)
    if colors:
        added.update(zip(RGB, cluster_colors(labels).T, strict=True))
    with needs_extra("files", f"writing {path}"), whole_file(path) as scratch, _write_errors():
        _module(path, WRITERS, "write").write(scratch, cloud, added)


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output that is one of the inputs, is unwritable, or has no writer on this machine."""
    check_writable(Path(path), map(Path, inputs))
    _module(Path(path), WRITERS, "write")


def check_fields(path: PathLike, cloud: Cloud) -> None:
    """Refuse an output whose format would lose one of the cloud's fields."""
    module = _module(Path(path), WRITERS, "write")
    if hasattr(module, "check"):
        with needs_extra("files", f"writing {path}"):
            module.check(cloud)


def is_scan(path: Path) -> bool:
    """Whether the format is one for points in space."""
    return extension(path) in _SCANS


def output_name(source: Path) -> tuple[str, str]:
    """The stem and the extension of the file that best holds ``source`` with labels."""
    plain = unzipped(source)
    if extension(source) in WRITERS:
        return plain.stem, source.name.removeprefix(plain.stem)
    return plain.stem, _STAND_INS.get(extension(source), ".npy")


def _module(path: Path, modules: dict[str, str], verb: str) -> ModuleType:
    suffix = extension(path)
    if suffix not in modules:
        raise ValueError(f"cannot {verb} {path}: the extension must be one of {' '.join(modules)}")
    if is_gzipped(path) and modules[suffix] not in _MAY_BE_GZIPPED:
        raise ValueError(f"cannot {verb} {path}: only text may be gzipped, so use {suffix} without {GZIP}")
    if (
        modules[suffix] == "e57"
        and platform.machine() in _WITHOUT_PYE57
        and not importlib.util.find_spec("pye57")
    ):
        raise ImportError(
            f"the {suffix} format needs pye57, which has no wheel for this machine: "
            "install a C++ compiler and Xerces-C, then run pip install pye57"
        )
    with needs_extra("files", f"the {suffix} format"):
        return importlib.import_module(f"{__package__}.{modules[suffix]}")


@contextmanager
def _read_errors(path: Path) -> Iterator[None]:
    """Turn any failure of a parser, a Rust panic included, into one error that names the file."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit, ImportError):
        raise
    except MemoryError as error:
        raise MemoryError(f"cannot read {path}: it is damaged or too large for memory ({error})") from error
    except BaseException as error:
        cause = _first_line(error)
        if type(error) is not ValueError:
            cause = f"it is damaged, truncated or not a {path.suffix} file ({cause})"
        raise ValueError(f"cannot read {path}: {cause}") from error


@contextmanager
def _write_errors() -> Iterator[None]:
    """Turn the compiled libraries' own exceptions, which they raise on a full disk, into OSError."""
    try:
        yield
    except (ValueError, OSError, ImportError, MemoryError):
        raise
    except Exception as error:
        raise OSError(f"{_first_line(error)}; the disk may be full") from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().split("\n")[0] or type(error).__name__
