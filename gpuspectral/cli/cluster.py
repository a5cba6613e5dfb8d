"""``gpuspectral cluster``: a file in, the same file with labels out."""

import argparse
from typing import Any

import numpy as np

from .. import files
from ..estimators.parameters import check
from ..files.fields import Fields
from ..files.formats import is_scan
from ..settings import Settings
from .command import GROUND, LABELS, Command, Job, Loaded, Row, for_drawing
from .console import wants_progress
from .outputs import CSV_SUFFIXES, check_suffix

PROBABILITY_FIELD = "Probability"
_MOST_SOLVED_FOR_REPORT = 100  # the most eigenvalues that --report computes if the fit did not need them


class Cluster(Command):
    estimator_name, participle = "SpectralClustering", "clustered"

    def __init__(self, arguments: argparse.Namespace) -> None:
        super().__init__(arguments)
        check(self.parameters)
        if self.tiled:
            from ..distributed.clustering import checked_settings

            checked_settings(self.estimator(**self.parameters).get_params())
        count: Any = self.parameters.get("n_clusters", Settings.n_clusters)
        self.stages = "graph", "tree" if count == "auto" or Settings().by_tree(count) else "eigenvectors"
        if arguments.table:
            check_suffix(arguments.table, (*CSV_SUFFIXES, ".tsv", ".parquet"))

    def choose(self, cloud: files.Cloud) -> tuple[files.Selection, Fields]:
        if cloud.graph is not None and self.parameters.get("metric") != "precomputed":
            self.parameters.setdefault("affinity", "precomputed")
        chosen = self.select(cloud)
        return chosen, {} if chosen.weights is None else {"sample_weight": chosen.weights}

    def fit(self, job: Job) -> Any:
        model = self.estimator(**self.parameters, verbose=wants_progress(self.arguments))
        return model.fit(job.points, **job.given)

    def results(self, model: Any) -> dict[str, Any]:
        wanted = {PROBABILITY_FIELD: model.probabilities_} if self.arguments.probabilities else {}
        return {LABELS: model.labels_} | wanted

    def fields(self, loaded: Loaded, results: Fields) -> Fields:
        if not self.arguments.probabilities:
            return {}
        probabilities = np.zeros(len(loaded.cloud), np.float32)  # a row that was left out belongs nowhere
        probabilities[loaded.chosen.kept] = results[PROBABILITY_FIELD]
        return {PROBABILITY_FIELD: probabilities}

    def write_tables(self, job: Job) -> None:
        """An exemplar is given as a row of its file, with its text or its node's name."""
        if not self.arguments.table:
            return
        clusters = job.model.clusters_
        columns = {name: clusters[name] for name in clusters.dtype.names}
        exemplars = columns.pop("exemplar").astype(np.int64)
        starts = np.cumsum([0, *(each.shape[0] for each in job.facts)])
        tiles = np.searchsorted(starts, exemplars, "right") - 1
        for tile in np.unique(tiles):
            rows = np.flatnonzero(np.unpackbits(job.facts[tile].kept))
            exemplars[tiles == tile] = rows[exemplars[tiles == tile] - starts[tile]]
        about = {"exemplar_file": np.array([each.path.name for each in job.facts], object)[tiles]}
        if job.loaded:
            cloud = job.loaded.cloud
            names = [n for n, each in cloud.fields.items() if cloud.graph is not None or each.dtype == object]
            about = {f"exemplar_{name}": cloud.fields[name][exemplars] for name in names}
        files.write(self.arguments.table, files.Cloud(columns | about), exemplars, label_field="exemplar")

    def report(self, model: Any, sizes: list[int]) -> dict[str, Any]:
        affordable = "eigenvectors" in model.report_.seconds or model.n_clusters_ <= _MOST_SOLVED_FOR_REPORT
        return {
            "graph": _graph_values(model),
            "n_clusters": int(model.n_clusters_),
            "levels": model.levels_,
            "cluster_sizes": sizes,
            "eigenvalues": model.eigenvalues_.tolist() if affordable else None,
            "eigengaps": None if model.eigengaps_ is None else model.eigengaps_.tolist(),
        }

    def picture(self, job: Job, title: str) -> Any:
        from .. import plot

        model, view = job.model, self.arguments.view
        if not job.loaded:
            figure = plot.canvas.Picture.of()
            plot.clusters(*for_drawing(job), figure.subplots(), **view)
            return figure.titled(f"{title}: {model.n_clusters_:,} clusters")
        pairwise = model.affinity.startswith("precomputed") or model.metric == "precomputed"
        points = job.points if isinstance(job.points, np.ndarray) and not pairwise else None
        if points is not None and points.shape[1] == 2:  # a map of the world is best known in degrees
            points = job.loaded.chosen.X
        return plot.overview(model, points, title=title, **view)

    def summary(self, job: Job) -> list[Row]:
        """A scan gets advice, since clustering by distance alone joins the ground to the objects on it."""
        model, ground = job.model, sum(each.classes[GROUND] for each in job.facts)
        values = [f"{name} {value:.4g}" for name, value in _graph_values(model).items()]
        levels, scan = [f"{count:,}" for count in model.levels_ or ()], is_scan(job.facts[0].path)
        grounded = not self.arguments.ignore_class and 0 < ground < sum(each.rows for each in job.facts)
        return [
            ("graph", ", ".join([model.affinity, *values]) * bool(values)),
            ("clusters", f"{model.n_clusters_:,}" + ", chosen from the data" * (model.n_clusters == "auto")),
            ("levels", f"{'  '.join(levels)}  stand out" * (len(levels) > 1)),
            ("note", f"{ground:,} points are ground, which --ignore-class 2 leaves out" * bool(grounded)),
            ("note", "to part a scan's objects from the ground, use gpuspectral segment" * scan),
        ]


def _graph_values(model: Any) -> dict[str, Any]:
    """The parameters of the graph as they were used, whether given or chosen from the data."""
    values = {name: getattr(model, name + "_", None) for name in ("n_neighbors", "gamma", "radius")}
    return {name: np.asarray(value).item() for name, value in values.items() if value is not None}
