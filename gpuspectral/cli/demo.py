"""``gpuspectral demo``: a generated scene, clustered beside k-means."""

import argparse
from pathlib import Path

from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from .. import SpectralClustering, datasets
from ..files.output import check_writable
from .console import report_rows, show, wants_progress
from .options import estimator_parameters
from .outputs import check_picture, unused_name, write_picture

_FEWEST_POINTS = 1_000  # with fewer, the gaps within a ring are as wide as those between rings
_KMEANS_SAMPLE = 50_000  # k-means is only the comparison, and should not be what the user waits for


def run(arguments: argparse.Namespace) -> int:
    if arguments.points < _FEWEST_POINTS:
        raise ValueError(f"--points must be at least {_FEWEST_POINTS:,}, got {arguments.points}")
    if arguments.random_state < 0:
        raise ValueError(f"--seed must not be negative, got {arguments.random_state}")
    picture, picture_note = _picture_path(arguments.plot)
    points, truth = datasets.scene(arguments.points, arguments.random_state)
    count = datasets.SCENE_CLUSTERS
    model = SpectralClustering(count, **estimator_parameters(arguments), verbose=wants_progress(arguments))
    kmeans = KMeans(count, n_init=3, random_state=arguments.random_state)
    labellings = {
        "gpuspectral": model.fit_predict(points),
        "k-means": kmeans.fit(points[:_KMEANS_SAMPLE]).predict(points),
    }
    scores = {name: adjusted_rand_score(truth, labels) for name, labels in labellings.items()}
    if picture:
        from .. import plot

        titled = {f"{name}: ARI {scores[name]:.2f}": labellings[name] for name in reversed(scores)}
        write_picture(picture, plot.comparison(points, titled))
    if not arguments.quiet:
        accuracy = "ARI {:.3f}, where 1 is perfect; k-means scores {:.3f}".format(*scores.values())
        show([("scene", f"{len(points):,} points on {count} interlocked rings"), *report_rows(model.report_)])
        show([("accuracy", accuracy), ("picture", picture_note)])
    return 0


def _picture_path(wanted: Path | None) -> tuple[Path | None, str]:
    """Where to draw, and what to say of it. The demo goes on without a picture that nobody asked for."""
    path = wanted or unused_name("gpuspectral-demo", ".png")
    try:
        check_writable(path)
        check_picture(path)
    except (ImportError, OSError) as error:
        if wanted:
            raise
        return None, f"none: {error}"
    return path, str(path)
