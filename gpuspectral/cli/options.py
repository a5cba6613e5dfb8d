"""The commands' arguments. The estimator checks the values of its own parameters."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

_EXAMPLES = """\
examples:
  gpuspectral cluster scan.ply -k 6 -o clusters.ply --colors --plot clusters.png
  gpuspectral segment scan.laz -o objects.laz --plot objects.png
  gpuspectral cluster embeddings.npy -k auto --metric cosine -o labels.npy
  gpuspectral cluster edges.csv -k 10 -o nodes.csv
"""


def _word_or(number: Callable[[str], Any]) -> Callable[[str], Any]:
    """For parameters that take a number or a word such as "auto"."""

    def convert(text: str) -> Any:
        try:
            return number(text)
        except ValueError:
            return text

    return convert


# The estimator's parameters by group: name, type, placeholder and help. The option is the name with dashes.
_ESTIMATOR: dict[str, list[tuple[str, Callable[[str], Any], str, str]]] = {
    "clusters": [
        ("n_clusters", _word_or(int), "K", "how many, or 'auto' to choose from the data (default: 8)"),
        ("min_clusters", int, "K", "the fewest that 'auto' may choose (default: 1)"),
        ("max_clusters", int, "K", "the most that 'auto' may choose (default: no limit)"),
        ("detail", float, "D", "above 1, 'auto' chooses finer clusters; below 1, coarser (default: 1)"),
        ("min_cluster_size", _word_or(int), "N", "smaller groups take no cluster; 1 turns repairs off"),
        ("assign_labels", str, "NAME", "auto (default), tree, kmeans, discretize, cluster_qr or bisect"),
        (
            "cut_objective",
            str,
            "NAME",
            "for bisect: normalized_cut, ratio_cut, min_max_cut, conductance, cut",
        ),
        ("n_init", int, "N", "restarts of k-means"),
    ],
    "graph (chosen from the data unless given)": [
        (
            "affinity",
            str,
            "NAME",
            "nearest_neighbors (default), mutual_neighbors, radius, rbf, precomputed, or a pairwise kernel",
        ),
        ("weights", str, "NAME", "self_tuning (default), gaussian or connectivity"),
        ("metric", str, "NAME", "euclidean (default), cosine, or precomputed if IN holds distances"),
        ("n_neighbors", int, "N", "neighbours of each point"),
        ("neighbor_search", str, "NAME", "auto (default), exact or approximate"),
        ("gamma", _word_or(float), "G", "Gaussian weights are exp(-G * distance^2); 'search' tries several"),
        ("radius", float, "R", "of the radius graph, in the data's unit"),
        ("degree", float, "D", "of --affinity poly"),
        ("coef0", float, "C", "of --affinity poly or sigmoid"),
        ("regularization", _word_or(float), "T", "a strength or 'auto', for graphs with very uneven degrees"),
    ],
    "eigenvectors": [
        ("laplacian", str, "NAME", "symmetric (default), random_walk or unnormalized"),
        ("eigen_solver", str, "NAME", "auto (default), lobpcg, lanczos, dense or raft"),
        ("eigen_tol", _word_or(float), "TOL", "the solver's relative tolerance"),
        ("n_components", int, "N", "eigenvectors to use (default: one for each cluster)"),
    ],
}
_SEGMENTATION: list[tuple[str, Callable[[str], Any], str, str]] = [
    ("n_segments", _word_or(int), "K", "auto (default), or a count; a large one gives superpoints"),
    ("scene", str, "NAME", "objects (default), or trees for a forest plot"),
    ("detail", float, "D", "multiplies the count that auto chooses (default: 1)"),
    ("voxel_size", _word_or(float), "S", "in the file's unit (default: auto)"),
    ("min_segment_size", _word_or(int), "N", "a segment of fewer points joins the nearest (default: auto)"),
]
_SEGMENT_EXAMPLES = """\
examples:
  gpuspectral segment scan.laz -o objects.laz --plot objects.png --table objects.csv
  gpuspectral segment plot.las --scene trees -o trees.laz
  gpuspectral segment room.ply -k 5000 --features colour --adjacency edges.csv -o superpoints.ply
  gpuspectral segment survey/*.laz --workers 4 -o objects
"""
_RUNNING = ("device", "n_jobs", "random_state")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments: ") and " -" not in message:
            message += "; a list takes commas and no spaces, as in --columns x,y,z"
        self.exit(2, f"gpuspectral: error: {message} (see {self.prog} --help)\n")


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="gpuspectral",
        description="Spectral clustering of point clouds, embeddings and graphs, on a GPU or the CPU.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_arguments in [
        ("cluster", "cluster a file and write it back with labels", _add_cluster),
        ("segment", "split a scan into its objects and write it back with labels", _add_segment),
        ("demo", "cluster a generated scene that k-means gets wrong", _add_demo),
        ("check", "name the device and compare each CUDA stage with NumPy on it", _add_device),
    ]:
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(
            name, help=summary, description=description, formatter_class=top.formatter_class
        )
        add_arguments(command)
        command.add_argument("--traceback", action="store_true", help="show where an error came from")
    return top


def estimator_parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    """The parameters that the user gave, and the seed. The rest keep the estimator's defaults."""
    names = [*(option[0] for group in _ESTIMATOR.values() for option in group), *_RUNNING]
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def segmentation_parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    names = [*(option[0] for option in _SEGMENTATION), "viewpoint", *_RUNNING]
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from .. import __version__

        print(f"gpuspectral {__version__}")
        parser.exit()


def _add_cluster(command: argparse.ArgumentParser) -> None:
    command.usage, command.epilog = "%(prog)s IN [-k K] [-o OUT] [options]", _EXAMPLES
    _add_input(command.add_argument_group("input").add_argument)
    add = command.add_argument_group("output").add_argument
    _add_output(add, "clustered", "the clusters, the spectrum and the embedding", "the eigenvalues")
    for title, options in _ESTIMATOR.items():
        group = command.add_argument_group(title)
        for name, convert, placeholder, text in options:
            flags = [*(["-k"] if name == "n_clusters" else []), "--" + name.replace("_", "-")]
            group.add_argument(*flags, type=convert, metavar=placeholder, help=text)
    _add_running(command.add_argument_group("running"))
    _add_dask(command)


def _add_dask(command: argparse.ArgumentParser) -> None:
    tiles = command.add_argument_group("many tiles as one cloud, on Dask").add_mutually_exclusive_group()
    tiles.add_argument("--scheduler", metavar="ADDRESS", help="of a running cluster; OUT is a folder")
    tiles.add_argument("--workers", type=int, metavar="N", help="start a local cluster; OUT is a folder")


def _add_segment(command: argparse.ArgumentParser) -> None:
    command.usage, command.epilog = "%(prog)s IN [-o OUT] [options]", _SEGMENT_EXAMPLES
    command.set_defaults(read_as="points")
    add = command.add_argument_group("input").add_argument
    add("inputs", nargs="+", type=Path, metavar="IN", help="a scan, or a table or matrix with x, y and z")
    _add_rows(add)
    add(
        "--features",
        action="extend",
        type=lambda text: text.split(","),
        default=[],
        metavar="A,B",
        help="colour, intensity or the names of fields, whose edges also part segments; any unit will do",
    )
    add(
        "--viewpoint",
        type=_place,
        metavar="X,Y,Z",
        help="where the sensor stood; write --viewpoint=-1,2,3 for a minus (default: the file's, or auto)",
    )
    add = command.add_argument_group("output").add_argument
    _add_output(add, "segmented", "the segments from the side and from above", "the segments' sizes")
    add("--table", type=Path, metavar="CSV", help="each segment's points, centroid, bounding box and ground")
    add("--adjacency", type=Path, metavar="CSV", help="the pairs of segments that touch, as an edge list")
    group = command.add_argument_group("segments (chosen from the data unless given)")
    for name, convert, placeholder, text in _SEGMENTATION:
        flags = [*(["-k"] if name == "n_segments" else []), "--" + name.replace("_", "-")]
        group.add_argument(*flags, type=convert, metavar=placeholder, help=text)
    _add_running(command.add_argument_group("running"))
    _add_dask(command)


def _add_input(add: Callable[..., Any]) -> None:
    formats = (
        "a scan (LAS, LAZ, PLY, PCD, E57, PTX, OBJ, XYZ, PTS, KITTI's .bin), a table or an edge list "
        "(CSV, TSV, Parquet), or a matrix (.npy, .npz, .mtx, .safetensors, .h5ad); text may be gzipped"
    )
    add("inputs", nargs="+", type=Path, metavar="IN", help=formats)
    add(
        "--read-as",
        choices=["auto", "points", "graph"],
        default="auto",
        help="whether the rows of a table are points or edges; an edge's --columns are its nodes and weight",
    )
    _add_rows(add)
    add("--sample-weight", metavar="COLUMN", help="the column that says how much each row weighs")


def _add_rows(add: Callable[..., Any]) -> None:
    add(
        "--columns",
        action="extend",
        type=lambda text: text.split(","),
        metavar="A,B,C",
        help="names, positions from 0, or ranges such as 3-5 (default: x, y and z where the file has them)",
    )
    add(
        "--ignore-class",
        action="extend",
        type=_classes,
        default=[],
        metavar="N,N",
        help="LAS classes to leave out and label -1, such as 2 for the ground",
    )
    add("--keep-origin", action="store_true", help="many rows at 0, 0, 0 are points, not missing returns")


def _add_output(add: Callable[..., Any], participle: str, drawn: str, reported: str) -> None:
    add(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="the input's rows with the field ClusterID, in the format of the extension; .npy holds the "
        f"labels alone (default: NAME.{participle}.EXT in the current folder)",
    )
    add("--colors", "--colours", action="store_true", help="also give each cluster a colour in OUT")
    add("--plot", type=Path, metavar="PNG", help=f"draw {drawn}")
    add("--view", type=_view, default={}, metavar="E,A", help="the picture's elevation and azimuth (35,-60)")
    add("--report", type=Path, metavar="JSON", help=f"write the summary and {reported} as JSON")


def _add_demo(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-n", "--points", type=int, default=100_000, metavar="N", help="in the scene (default: 100000)")
    add("--plot", type=Path, metavar="PNG", help="the picture (default: gpuspectral-demo.png)")
    _add_running(command)


def _add_running(group: Any) -> None:
    _add_device(group)
    group.add_argument("--n-jobs", type=int, metavar="N", help="threads on the CPU (default: all)")
    group.add_argument(
        "--seed",
        "--random-state",
        dest="random_state",
        type=int,
        default=0,
        metavar="N",
        help="the same seed gives the same labels (default: 0)",
    )
    group.add_argument("-q", "--quiet", action="store_true", help="no progress bar and no summary")


def _add_device(group: Any) -> None:
    group.add_argument("--device", default="auto", metavar="NAME", help="auto (default), cuda, cuda:N or cpu")


def _view(text: str) -> dict[str, int]:
    try:
        return dict(zip(["elevation", "azimuth"], map(int, text.split(",")), strict=True))
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be two whole degrees, such as 90,-90, got {text!r}") from None


def _place(text: str) -> list[float] | str:
    try:
        x, y, z = map(float, text.split(","))
    except ValueError:
        if text == "auto":
            return text
        raise argparse.ArgumentTypeError(
            f"must be auto or three numbers, such as 0,0,1.7, got {text!r}"
        ) from None
    return [x, y, z]


def _classes(text: str) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(f"must be class numbers, such as 2 or 2,7,9, got {text!r}")
    return [int(word) for word in words]
