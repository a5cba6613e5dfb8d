"""The options that say how an input is read, and the steps from them to the rows that are clustered.

The parser imports this module, so the readers are imported only when a file is read.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..files import Cloud, Selection

_FORMATS = (
    "a scan (LAS, LAZ, PLY, PCD, E57, PTX, OBJ, XYZ, PTS, KITTI's .bin), a table or an edge list (CSV, TSV, "
    "Parquet), a network (GML, GraphML, Pajek), or a matrix (.npy, .npz, .mtx, .safetensors, .h5ad); "
    "text may be gzipped"
)


def add_cluster_input(add: Callable[..., Any]) -> None:
    """The inputs of `cluster`, which takes points or a graph."""
    add("inputs", nargs="+", type=Path, metavar="IN", help=_FORMATS)
    add(
        "--read-as",
        choices=["auto", "points", "graph", "bipartite"],
        default="auto",
        help="whether the rows of a table are points or edges; an edge's --columns are its nodes and weight",
    )
    _add_rows(add)
    add("--sample-weight", metavar="COLUMN", help="the column that says how much each row weighs")


def add_scan_input(add: Callable[..., Any]) -> None:
    """The inputs of `segment`, which takes only points."""
    add("inputs", nargs="+", type=Path, metavar="IN", help="a scan, or a table or matrix with x, y and z")
    _add_rows(add)


def read(source: Path, arguments: argparse.Namespace) -> "Cloud":
    from .. import files

    options = {name: getattr(arguments, name) for name in ("columns", "header", "decimal", "bin_width")}
    return files.read(source, read_as=getattr(arguments, "read_as", "points"), **options)


def chosen_rows(cloud: "Cloud", arguments: argparse.Namespace, allow_empty: bool = False) -> "Selection":
    from .. import files

    return files.select(
        cloud,
        arguments.columns if cloud.graph is None else None,  # an edge list's were used by `read`
        arguments.ignore_class,
        keep_origin=arguments.keep_origin,
        weight_column=getattr(arguments, "sample_weight", None),
        allow_empty=allow_empty,
    )


def _add_rows(add: Callable[..., Any]) -> None:
    add(
        "--columns",
        action="extend",
        type=lambda text: text.split(","),
        metavar="A,B,C",
        help="names, positions from 0, or ranges such as 3-5 (default: x, y and z where the file has them)",
    )
    add("--header", action=argparse.BooleanOptionalAction, help="whether a table's first row is its header")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a text table's decimal mark: . or ,")
    add("--bin-width", type=int, metavar="N", help="the float32 numbers that a .bin file has for each point")
    add(
        "--ignore-class",
        action="extend",
        type=_classes,
        default=[],
        metavar="N,N",
        help="LAS classes to leave out and label -1, such as 2 for the ground",
    )
    add("--keep-origin", action="store_true", help="many rows at 0, 0, 0 are points, not missing returns")


def _classes(text: str) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(f"must be class numbers, such as 2 or 2,7,9, got {text!r}")
    return [int(word) for word in words]
