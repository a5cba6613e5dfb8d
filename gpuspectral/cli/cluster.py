"""``gpuspectral cluster``: one file in, the same file with labels out."""

import argparse
from typing import Any

import numpy as np

from .. import SpectralClustering
from ..estimators.parameters import check
from ..files.formats import is_scan
from ..settings import Settings
from .console import wants_progress
from .job import Job, Row, cluster_sizes
from .options import estimator_parameters

_GROUND = 2  # the LAS class
_MOST_SOLVED_FOR_REPORT = 100  # the most eigenvalues that --report computes if the fit did not need them


def run(arguments: argparse.Namespace) -> int:
    parameters = estimator_parameters(arguments)
    check(parameters)  # a mistyped option should not wait for a large file to be read
    count: Any = parameters.get("n_clusters", Settings.n_clusters)
    by_tree = count == "auto" or Settings().by_tree(count)
    job = Job.start(arguments, "clustered", "graph", "tree" if by_tree else "eigenvectors")
    if job.cloud.graph is not None and parameters.get("metric") != "precomputed":
        parameters.setdefault("affinity", "precomputed")
    model = SpectralClustering(**parameters, verbose=wants_progress(arguments))
    model.fit(job.chosen.X, sample_weight=job.chosen.weights)
    job.finish(
        model,
        summary=_summary(model),
        facts=lambda: _facts(model),
        draw=lambda: _picture(job, model),
        notes=_scan_notes(job),
    )
    return 0


def _summary(model: Any) -> list[Row]:
    rows = []
    if values := _graph_values(model):
        rows.append(("graph", ", ".join([model.affinity, *(f"{n} {v:.4g}" for n, v in values.items())])))
    how = ", chosen from the data" if model.n_clusters == "auto" else ""
    rows.append(("clusters", f"{model.n_clusters_}{how}"))
    return [*rows, ("sizes", cluster_sizes(np.bincount(model.labels_).tolist()))]


def _facts(model: Any) -> dict[str, Any]:
    return {
        "graph": _graph_values(model),
        "cluster_sizes": np.bincount(model.labels_).tolist(),
        **spectrum_facts(model),
    }


def spectrum_facts(model: Any) -> dict[str, Any]:
    affordable = "eigenvectors" in model.report_.seconds or model.n_clusters_ <= _MOST_SOLVED_FOR_REPORT
    return {
        "n_clusters": int(model.n_clusters_),
        "eigenvalues": model.eigenvalues_.tolist() if affordable else None,
        "eigengaps": None if model.eigengaps_ is None else model.eigengaps_.tolist(),
    }


def _graph_values(model: Any) -> dict[str, Any]:
    """The parameters of the graph as they were used, whether given or chosen from the data."""
    values = {name: getattr(model, name + "_") for name in ("n_neighbors", "gamma", "radius")}
    return {name: np.asarray(value).item() for name, value in values.items() if value is not None}


def _picture(job: Job, model: Any) -> Any:
    from .. import plot

    pairwise = model.affinity.startswith("precomputed") or model.metric == "precomputed"
    points = job.chosen.X if isinstance(job.chosen.X, np.ndarray) and not pairwise else None
    return plot.overview(model, points, title=job.source.name, **job.arguments.view)


def _scan_notes(job: Job) -> list[str]:
    """Advice for a scan, where clustering by distance alone joins the ground to the objects on it."""
    notes, classes = [], job.cloud.classification
    ground = 0 if classes is None or job.arguments.ignore_class else np.count_nonzero(classes == _GROUND)
    if 0 < ground < len(job.cloud):
        notes.append(f"{ground:,} points are ground, which --ignore-class {_GROUND} leaves out")
    if is_scan(job.source):
        notes.append("to part the objects of a scan from the ground and each other, use gpuspectral segment")
    return notes
