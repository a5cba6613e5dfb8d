"""Spectral embedding: a network's eigenvectors as coordinates, with no clusters made of them."""

from dataclasses import replace

import numpy as np

from . import pipeline
from .backends.interface import Level
from .eigen import coordinates
from .eigen.pencil import Pencil
from .operators.device import DeviceOperator
from .operators.interface import Eigenvectors
from .report import Report
from .settings import Settings

# The weights' unit may be this or its inverse; coordinates scale as its root, and must fit float32.
WIDEST_UNIT = 1e40


def embed(operator: DeviceOperator, settings: Settings, report: Report) -> Eigenvectors:
    """The eigenvalues, dropped one included, and the coordinates before any scaling of rows to length 1."""
    backend, network = operator.backend, operator.network
    first = int(settings.drop_first)
    count = settings.columns(0) + first
    if count > network.graph.size:
        raise ValueError(
            f"n_components={settings.n_components} needs at least {count} distinct points, got "
            f"{network.graph.size} among n_samples={len(network.node_of_row)}"
        )
    found = pipeline.eigenvectors(operator, count, count, settings, report)
    apart = found.component_count
    if apart > 1 and settings.scaling == "commute_time":
        raise ValueError(
            f"scaling='commute_time' needs a connected graph, got {apart:,} components, between which "
            "the time is infinite. Raise n_neighbors, set regularization, or embed each component alone"
        )
    if apart > 1:
        report.note(f"the graph had {apart:,} components, which the first coordinates only tell apart")
    with report.stage("eigenvectors"):
        spectrum, pencil = found.spectrum, operator.pencil(settings)
        if found.set_aside:  # outliers have no part in the sums that scale the coordinates
            kept, level = ~operator.outlier_nodes(count), pencil.level
            level = Level(level.graph, level.degree * kept, level.mass * kept)
            pencil = replace(pencil, level=level, components=pencil.components._replace(number=apart))
        vectors = coordinates.constant_first(pencil, spectrum)[:, first:]
        factors = _factors(pencil, spectrum.values[first:], network.weight_unit, settings)
        vectors = vectors * backend.from_host(factors * coordinates.signs(backend, vectors))
        spectrum = replace(spectrum, vectors=backend.xp.ascontiguousarray(vectors, np.float32))
    return replace(found, spectrum=spectrum)


def _factors(pencil: Pencil, values: np.ndarray, weight_unit: float, settings: Settings) -> np.ndarray:
    """The scale of each column, in the units of the caller's weights."""
    level, normalised = pencil.level, settings.laplacian != "unnormalized"
    if settings.scaling is not None:
        mass, volume = (float(each.sum(dtype=float)) for each in (level.mass, level.degree))
        if settings.scaling == "commute_time":
            return coordinates.commute_time(values, mass if normalised else volume)
        values = values if normalised else values * weight_unit
        return coordinates.diffusion(values, settings.diffusion_time, mass, normalised)
    if settings.laplacian != "random_walk":
        return np.ones(len(values))
    if not 1 / WIDEST_UNIT < weight_unit < WIDEST_UNIT:
        raise ValueError(
            f"affinities of about {weight_unit:.0e} give coordinates beyond float32's range; scale them, "
            "which scales the embedding and changes nothing else"
        )
    return np.full(len(values), weight_unit**-0.5)
