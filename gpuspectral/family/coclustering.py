"""Clustering the rows and the columns of a table together (Dhillon, 2001; Zha et al., 2001)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import pipeline
from ..backends.interface import Array, Backend, Graph
from ..operators.device import DeviceOperator
from ..operators.interface import Eigenvectors
from ..report import Report
from ..settings import Settings
from .bipartite import bipartite_eigenpairs
from .table import bipartite_network, correspondence, table_of


class Coclusters(NamedTuple):
    """Arrays have an entry for each of the table's rows, and then for each of its columns."""

    labels: Array
    coordinates: Array  # the principal coordinates of correspondence analysis
    singular_values: np.ndarray


def cocluster(
    backend: Backend, matrix: Array | Graph, shape: tuple[int, int], settings: Settings, report: Report
) -> Coclusters:
    k = settings.fewest_clusters
    with report.stage("graph"):
        # A dense table with negative entries is shifted up, because scikit-learn's examples pass such tables.
        if not isinstance(matrix, Graph) and -np.inf < (least := float(matrix.min())) < 0:
            report.note(f"the least entry was {least:.3g}, so every entry was raised by {-least:.3g}")
            matrix = matrix - least
        table = table_of(backend, matrix, np.dtype(np.float32))
        network = bipartite_network(backend, table, shape[1], report)
        del table
    if (filled := backend.count(network.row_of_node < shape[0])) < k:
        raise ValueError(
            f"n_clusters={k} needs at least as many rows that are not empty, got {filled} "
            f"among n_samples={shape[0]}"
        )
    operator = DeviceOperator.of(backend, network, settings)
    if operator.has_small_component(k) and (outliers := operator.outliers(k, report)):
        report.note(f"{outliers:,} outlying rows and columns were set aside, and joined the largest cluster")
        network = network.restricted(backend, ~operator.outlier_nodes(k))
        operator = DeviceOperator.of(backend, network, settings)

    rows = backend.count(network.row_of_node < shape[0])
    smaller_side = min(rows, network.size - rows)
    asked = 1 + (settings.n_components or k - 1)
    # Both count the constant vector.
    axes, needed = min(asked, smaller_side), min(max(asked, k), smaller_side)
    pencil = operator.pencil(settings)
    plain = replace(settings, n_components=axes, min_cluster_size=1)
    if pencil.components.number < needed:
        with report.stage("eigenvectors"):
            spectrum = bipartite_eigenpairs(pencil, rows, needed, settings.eigen_tol, settings.seed)
        vectors = Eigenvectors(pencil.record(report, spectrum), 0, pencil.components.number)
    else:
        vectors = operator.solve(needed, None, plain, report)
    labels = pipeline.cluster(operator, plain, report, vectors)[0].labels
    singular_values, coordinates = correspondence(pencil, vectors.spectrum, axes)
    labels = network.to_rows(backend, labels, int(backend.xp.bincount(labels).argmax()))
    return Coclusters(labels, network.to_rows(backend, coordinates), singular_values)
