"""The commands' arguments. The estimator checks the values of its own parameters."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__

_EXAMPLES = """\
examples:
  gpuspectral cluster scan.ply -k 6 -o clusters.ply --colors --plot clusters.png
  gpuspectral segment scan.laz -o objects.laz --plot objects.png
  gpuspectral cluster embeddings.npy -k auto --metric cosine -o labels.npy
  gpuspectral cluster edges.csv -k 10 -o nodes.csv
"""
_FORMATS = (
    "a scan (LAS, LAZ, PLY, PCD, E57, PTX, OBJ, XYZ, PTS, KITTI's .bin), a table or an edge list (CSV, TSV, "
    "Parquet), a network (GML, GraphML, Pajek), or a matrix (.npy, .npz, .mtx, .safetensors, .h5ad); "
    "text may be gzipped"
)
_SCAN_FORMATS = "a scan, or a table or matrix with x, y and z"


def _word_or(number: Callable[[str], Any]) -> Callable[[str], Any]:
    """For parameters that take a number or a word such as "auto"."""

    def convert(text: str) -> Any:
        try:
            return number(text)
        except ValueError:
            return text

    return convert


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]


# A parameter's name, type, placeholder (none for a flag) and help. The option is the name with dashes.
Option = tuple[str, Callable[[str], Any], str, str]
Add = Callable[..., Any]  # a group's add_argument

_ESTIMATOR: dict[str, list[Option]] = {
    "clusters": [
        ("n_clusters", _word_or(int), "K", "how many, or 'auto' to choose from the data (default: 8)"),
        ("min_clusters", int, "K", "the fewest that 'auto' may choose (default: 1)"),
        ("max_clusters", int, "K", "the most that 'auto' may choose (default: no limit)"),
        ("detail", float, "D", "above 1, 'auto' chooses finer clusters; below 1, coarser (default: 1)"),
        ("min_cluster_size", _word_or(int), "N", "smaller groups take no cluster; 1 turns repairs off"),
        ("noise", bool, "", "a row that belongs to no cluster gets the label -1"),
        ("assign_labels", str, "NAME", "auto (default), tree, kmeans, discretize, cluster_qr or bisect"),
        ("cut_objective", str, "NAME", "bisect's: normalized_cut, ratio_cut, min_max_cut, conductance, cut"),
        ("n_init", int, "N", "restarts of k-means"),
    ],
    "graph (chosen from the data unless given)": [
        ("affinity", str, "NAME", "nearest_neighbors, mutual_neighbors, radius, precomputed, or rbf etc."),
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
_SEGMENTATION: list[Option] = [
    ("n_segments", _word_or(int), "K", "auto (default), or a count; a large one gives superpoints"),
    ("scene", str, "NAME", "objects (default), or trees for a forest plot"),
    ("detail", float, "D", "multiplies the count that auto chooses (default: 1)"),
    ("voxel_size", _word_or(float), "S", "in the unit of z (default: auto)"),
    ("viewpoint", _word_or(_numbers), "X,Y,Z", "where the sensor stood (default: the file's, or auto)"),
    ("up", _word_or(_numbers), "AXIS", "z, -z, y and so on, or X,Y,Z (default: a map's z, or auto)"),
    ("min_segment_size", _word_or(int), "N", "a segment of fewer points joins the nearest (default: auto)"),
]
_SEGMENT_EXAMPLES = """\
examples:
  gpuspectral segment scan.laz -o objects.laz --classify --table objects.gpkg --plot objects.png
  gpuspectral segment plot.las --scene trees --label-field treeID -o trees.laz
  gpuspectral segment room.ply -k 5000 --features colour --adjacency edges.csv -o superpoints.ply
  gpuspectral segment survey/*.laz --workers 4 -o objects
"""
_ADDED_FIELDS = ("red", "green", "blue", "rgb", "classification", "heightaboveground", "probability")


class _Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._negative_number_matcher = re.compile(r"-([\d.]|[xyz]$)")  # so that -1,2,3 and -z are values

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
    top.add_argument("--version", action="version", version=f"gpuspectral {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_arguments in [
        ("cluster", "cluster a file and write it back with labels", _add_cluster),
        ("segment", "split a scan into its objects and write it back with labels", _add_segment),
        ("demo", "cluster a generated scene that k-means gets wrong", _add_demo),
        ("check", "name the device and compare each CUDA stage with NumPy on it", _add_device),
    ]:
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.formatter_class = top.formatter_class
        add_arguments(command)
        command.add_argument("--traceback", action="store_true", help="show where an error came from")
    return top


def estimator_parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    """The parameters that the user gave, and the seed. The rest keep the estimator's defaults."""
    names = [option[0] for group in [*_ESTIMATOR.values(), _SEGMENTATION] for option in group]
    given = {name: vars(arguments).get(name) for name in [*names, "device", "n_jobs", "random_state"]}
    return {name: value for name, value in given.items() if value is not None}


def _add_cluster(command: argparse.ArgumentParser) -> None:
    command.usage, command.epilog = "%(prog)s IN [-k K] [-o OUT] [options]", _EXAMPLES
    add_input, add = _add_job(command, _FORMATS, "clustered", _ESTIMATOR)
    text = "whether the rows of a table are points or edges; an edge's --columns are its nodes and weight"
    add_input("--read-as", choices=["auto", "points", "graph", "bipartite"], default="auto", help=text)
    add_input("--sample-weight", metavar="COLUMN", help="the column that says how much each row weighs")
    add("--probabilities", action="store_true", help="also write how firmly each row belongs, from 0 to 1")
    add("--table", type=Path, metavar="CSV", help="each cluster's size, conductance and most typical row")


def _add_segment(command: argparse.ArgumentParser) -> None:
    command.usage, command.epilog = "%(prog)s IN [-o OUT] [options]", _SEGMENT_EXAMPLES
    parameters = {"segments (chosen from the data unless given)": _SEGMENTATION}
    add_input, add = _add_job(command, _SCAN_FORMATS, "segmented", parameters)
    text = "colour, intensity or the names of fields, whose edges also part segments; any unit will do"
    add_input("--features", action="extend", type=lambda s: s.split(","), metavar="A,B", help=text)
    add_input("--no-ground", action="store_true", help="the scan has no ground, floor or table")
    text = "also write HeightAboveGround, and give unclassified ground the class 2 and noise the class 7"
    add("--classify", action="store_true", help=text)
    text = "each segment's height, top and box as .csv, or with its outline as .gpkg, .geojson or .parquet"
    add("--table", type=Path, metavar="FILE", help=text)
    add("--adjacency", type=Path, metavar="CSV", help="the pairs of segments that touch, as an edge list")


def _add_job(
    command: argparse.ArgumentParser, formats: str, participle: str, parameters: dict[str, list[Option]]
) -> tuple[Add, Add]:
    """The options that `cluster` and `segment` share. Returns the means to add more for input and output."""
    _add_input(add_input := command.add_argument_group("input").add_argument, formats)
    add = command.add_argument_group("output").add_argument
    text = (
        "the input's rows with the field ClusterID, in the format of the extension; .npy holds the "
        f"labels alone (default: NAME.{participle}.EXT in the current folder)"
    )
    add("-o", "--output", type=Path, metavar="OUT", help=text)
    add("--label-field", type=_field_name, default="ClusterID", metavar="NAME", help="in place of ClusterID")
    add("--colors", "--colours", action="store_true", help="also give each cluster a colour in OUT")
    add("--plot", type=Path, metavar="PNG", help="draw the result")
    add("--view", type=_view, default={}, metavar="E,A", help="the picture's elevation and azimuth (35,-60)")
    add("--report", type=Path, metavar="JSON", help="write the summary, in full, as JSON")
    for title, options in parameters.items():
        group = command.add_argument_group(title)
        for name, convert, placeholder, text in options:
            flags = [*(["-k"] if name in ("n_clusters", "n_segments") else []), "--" + name.replace("_", "-")]
            kind: Any = {"type": convert, "metavar": placeholder} if placeholder else {"action": "store_true"}
            group.add_argument(*flags, **kind, default=None, help=text)
    _add_running(command.add_argument_group("running"))
    tiles = command.add_argument_group("many tiles as one cloud, on Dask").add_mutually_exclusive_group()
    tiles.add_argument("--scheduler", metavar="ADDRESS", help="of a running cluster; OUT is a folder")
    tiles.add_argument("--workers", type=int, metavar="N", help="start a local cluster; OUT is a folder")
    return add_input, add


def _add_demo(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-n", "--points", type=int, default=100_000, metavar="N", help="in the scene (default: 100000)")
    add("--plot", type=Path, metavar="PNG", help="the picture (default: gpuspectral-demo.png)")
    _add_running(command)


def _add_running(group: Any) -> None:
    _add_device(group)
    group.add_argument("--n-jobs", type=int, metavar="N", help="threads on the CPU (default: all)")
    seed = {"dest": "random_state", "help": "the same seed gives the same labels (default: 0)"}
    group.add_argument("--seed", "--random-state", type=int, default=0, metavar="N", **seed)
    group.add_argument("-q", "--quiet", action="store_true", help="no progress bar and no summary")


def _add_device(group: Any) -> None:
    group.add_argument("--device", default="auto", metavar="NAME", help="auto (default), cuda, cuda:N or cpu")


def _view(text: str) -> dict[str, int]:
    try:
        return dict(zip(["elevation", "azimuth"], map(int, text.split(",")), strict=True))
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be two whole degrees, such as 90,-90, got {text!r}") from None


def _field_name(text: str) -> str:
    """One that every format can hold, and that no other added field has."""
    if not re.fullmatch(r"[A-Za-z]\w{0,29}", text, re.ASCII) or text.lower() in _ADDED_FIELDS:
        raise argparse.ArgumentTypeError(
            "must be a letter and up to 29 more letters, digits or underscores, "
            f"and none of {', '.join(_ADDED_FIELDS)}; got {text!r}"
        )
    return text


def _add_input(add: Add, formats: str) -> None:
    add("inputs", nargs="+", type=Path, metavar="IN", help=formats)
    text = "names, positions from 0, or ranges such as 3-5 (default: x, y and z where the file has them)"
    add("--columns", action="extend", type=lambda names: names.split(","), metavar="A,B,C", help=text)
    add("--header", action=argparse.BooleanOptionalAction, help="whether a table's first row is its header")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a text table's decimal mark: . or ,")
    add("--bin-width", type=int, metavar="N", help="the float32 numbers that a .bin file has for each point")
    text = "LAS classes to leave out and label -1, such as 2 for the ground"
    add("--ignore-class", action="extend", type=_classes, default=[], metavar="N,N", help=text)
    add("--keep-origin", action="store_true", help="many rows at 0, 0, 0 are points, not missing returns")
    add("--crs", help="the coordinate system, such as EPSG:4326, or none (default: the file's)")


def _classes(text: str) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(f"must be class numbers, such as 2 or 2,7,9, got {text!r}")
    return [int(word) for word in words]
