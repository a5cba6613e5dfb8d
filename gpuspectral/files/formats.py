"""Which module reads and writes each extension.

A format's module has ``read``, perhaps ``write(path, cloud, added)``, and perhaps ``check(cloud)``, which
raises if the format cannot hold the cloud. It is imported on first use, so its libraries are optional.
"""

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
from .cloud import LABEL_FIELD, Cloud, Options, file_version
from .colors import cluster_colors
from .extensions import EDGE_TABLES, GZIP, OTHER_TABLES, SCAN_TABLES, extension, unzipped
from .fields import RGB, Fields
from .output import check_writable, whole_file

WRITERS = {".las": "las", ".laz": "las", ".ply": "ply", ".pcd": "pcd", ".e57": "e57", ".parquet": "parquet"}
WRITERS |= {".h5ad": "h5ad", ".npy": "arrays"} | dict.fromkeys([*SCAN_TABLES, *OTHER_TABLES], "text")
# The formats that are only read, each with its module and the nearest format that has a place for a label.
_READ_ONLY = {
    ".ptx": ("ptx", ".ply"),
    ".obj": ("obj", ".ply"),
    ".bin": ("kitti", ".ply"),
    ".geoparquet": ("parquet", ".parquet"),
    **dict.fromkeys([".npz", ".safetensors", ".mtx"], ("arrays", ".npy")),
    **dict.fromkeys(EDGE_TABLES, ("text", ".csv")),
    **dict.fromkeys([".gml", ".graphml", ".net", ".pajek"], ("networks", ".csv")),
}
READERS = WRITERS | {suffix: module for suffix, (module, _) in _READ_ONLY.items()}
READ_AS = ("auto", "points", "graph", "bipartite")

_SCANS = (".las", ".laz", ".ply", ".pcd", ".e57", ".ptx", ".obj", ".bin", *SCAN_TABLES)
_WITHOUT_PYE57 = ("aarch64", "ARM64")  # Linux and Windows on Arm, where the files extra leaves it out

PathLike = str | os.PathLike[str]


def read(
    path: PathLike,
    *,
    read_as: str = "auto",
    columns: Sequence[str | int] | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    bin_width: int | None = None,
) -> Cloud:
    """Read a scan, a table or a graph, by what its extension and header declare. Nothing is unpickled.

    The keywords settle what a file leaves open. ``read_as`` is "points", "graph" or "bipartite", and makes a
    file of any other extension a text table. ``columns`` are those that will be used: of an edge list, the
    two nodes and perhaps the weight. ``header`` says whether a text table's first row names its columns,
    ``decimal`` is its decimal mark, and ``bin_width`` is how many numbers a ``.bin`` file has for each point.
    """
    path, suffix = Path(path), extension(Path(path))
    for name, value, choices in [("read_as", read_as, READ_AS), ("decimal", decimal, (None, ".", ","))]:
        if value not in choices:
            raise ValueError(f"{name} must be one of {choices}, got {value!r}")
    if bin_width is not None and suffix != ".bin":
        raise ValueError(f"--bin-width is only for .bin files, got {path}")
    path.open("rb").close()  # a file that is missing or locked is not to be called damaged
    if not (version := file_version(path))[0]:
        raise ValueError(f"cannot read {path}: the file is empty")
    if read_as == "auto" and suffix not in READERS and not path.name.startswith("out."):  # as KONECT's are
        advice = "For a text table of another name, give --read-as points or --read-as graph"
        raise ValueError(f"cannot read {path}: the extension must be one of {' '.join(READERS)}. {advice}")
    if read_as == "auto" and (suffix in (*_SCANS, *EDGE_TABLES) or suffix not in READERS):
        read_as = "points" if suffix in _SCANS else "graph"
    module = _module(path, name := READERS.get(suffix, "text"), "read")
    options = Options(read_as, [str(column).strip() for column in columns or ()], header, decimal)
    with needs_extra("files", f"reading {path}"), _read_errors(path):
        arguments = [options] if name in ("text", "arrays", "networks") else [bin_width] * (name == "kitti")
        cloud = module.read(path, *arguments)
        if not len(cloud):
            raise ValueError("it holds no points")
        cloud = edges.interpreted(cloud, options)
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
        wanted = f"one integer for each of the {len(cloud):,} rows (see Selection.expand)"
        raise ValueError(f"labels must be {wanted}, got {labels.dtype} of shape {labels.shape}")
    check_output(path, [cloud.path] if cloud.path else [])
    added = {label_field: labels.astype(np.int32)}  # the label comes first
    colours = zip(RGB, cluster_colors(labels).T, strict=True) if colors else ()
    for name, values in [*(extra or {}).items(), *colours]:
        if np.shape(values) != labels.shape or name in added:
            raise ValueError(f"the field {name!r} needs a name of its own and one number for each row")
        added[name] = np.asarray(values)
    with needs_extra("files", f"writing {path}"), whole_file(path) as scratch:
        _writer(path).write(scratch, cloud, added)


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output that is one of the inputs, is unwritable, or has no writer on this machine."""
    check_writable(Path(path), map(Path, inputs))
    _writer(Path(path))


def check_fields(path: PathLike, cloud: Cloud) -> None:
    """Refuse an output whose format would lose one of the cloud's fields."""
    with needs_extra("files", f"writing {path}"):
        getattr(_writer(Path(path)), "check", lambda _: None)(cloud)


def is_scan(path: Path) -> bool:
    """Whether the format is one for points in space."""
    return extension(path) in _SCANS


def output_name(source: Path) -> tuple[str, str]:
    """The stem and the extension of the file that best holds ``source`` with labels."""
    plain, suffix = unzipped(source), extension(source)
    if suffix not in READERS:
        return plain.name, ".csv"
    stem = plain.stem.removesuffix(".copc").removesuffix(".pcd")
    return stem, source.name.removeprefix(plain.stem) if suffix in WRITERS else _READ_ONLY[suffix][1]


def _writer(path: Path) -> ModuleType:
    if extension(path) not in WRITERS:
        raise ValueError(f"cannot write {path}: the extension must be one of {' '.join(WRITERS)}")
    if path.stem.lower().endswith(".copc"):
        raise ValueError(f"cannot write {path} with a COPC index: write .laz, and convert it with PDAL")
    return _module(path, WRITERS[extension(path)], "write")


def _module(path: Path, name: str, verb: str) -> ModuleType:
    suffix = extension(path)
    if path != unzipped(path) and name not in ("text", "ptx", "obj", "networks") and suffix != ".mtx":
        raise ValueError(f"cannot {verb} {path}: only text may be gzipped, so use {suffix} without {GZIP}")
    if name == "e57" and platform.machine() in _WITHOUT_PYE57 and not importlib.util.find_spec("pye57"):
        advice = "install a C++ compiler and Xerces-C, then run pip install pye57"
        raise ImportError(f"the {suffix} format needs pye57, which has no wheel for this machine: {advice}")
    with needs_extra("networks" if name == "networks" else "files", f"the {suffix} format"):
        return importlib.import_module(f"{__package__}.{name}")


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
        cause = str(error).strip().split("\n")[0] or type(error).__name__
        if type(error) is not ValueError:
            cause = f"it is damaged, truncated or not a {path.suffix} file ({cause})"
        raise ValueError(f"cannot read {path}: {cause}") from error
