"""gamma="search": the bandwidth whose embedding has the tightest clusters (Ng, Jordan and Weiss, 2001).

Tightness alone would always choose a graph so narrow that it falls apart, since each fragment embeds as a
single point. So a bandwidth counts only if it leaves at most k components, and few outliers.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace

from sklearn.exceptions import ConvergenceWarning

from . import pipeline
from .backends.interface import Array, Backend, Graph
from .graph.build import choose_kernel, connect
from .graph.network import Network
from .graph.search import nearest_nodes
from .graph.weights import sample
from .labels.kmeans import kmeans
from .operators.device import DeviceOperator
from .report import Report
from .settings import Settings

STEP = 2.0  # between one gamma and the next
MOST_STEPS = 7  # each way from the default
PATIENCE = 2  # steps without a gain, after which the search turns back
GAIN = 0.98  # a candidate must have less than this share of the best distortion so far
TIGHT = 1e-4  # a distortion that leaves nothing to gain
MOST_LOST = 0.05  # the greatest share of the nodes that may be outliers


def searched_network(
    backend: Backend, data: Array | Graph, sample_weight: Array | None, settings: Settings, report: Report
) -> Network:
    """As `pipeline.build_network`, at the best gamma. An automatic k is chosen once, at the default gamma."""
    plain = pipeline.build_network(backend, data, sample_weight, settings, report)
    assert plain.kernel is not None and plain.kernel.width is not None
    scale, scratch = plain.kernel.scale, Report(backend.device)
    default = scale / plain.kernel.width * scale
    with report.stage("bandwidth"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # such a candidate is passed over
        # A sparse matrix of distances has no `space`, and each trial simply reads it again.
        same = replace(settings, n_neighbors=plain.kernel.n_neighbors)
        neighbours = None if plain.space is None else nearest_nodes(backend, plain, same, scratch)

        def network_at(step: int) -> Network:
            trial = replace(settings, gamma=default * STEP**step)
            if neighbours is None:
                return pipeline.build_network(backend, data, sample_weight, trial, scratch)
            kernel = choose_kernel(sample(backend, neighbours), plain.size, plain.dimensions, trial, scale)
            return connect(backend, plain, neighbours, kernel)

        k, start = _trial(backend, plain, settings, report)
        fixed = replace(settings, n_clusters=k)
        step = _descend(lambda step: _trial(backend, network_at(step), fixed, report)[1], start)
        return network_at(step) if step else plain


def _descend(distortion_at: Callable[[int], float], start: float) -> int:
    """The best step, looking first at wider kernels and then at narrower ones."""
    best, least = 0, start
    for direction in (-1, 1):
        misses = 0
        for step in range(direction, direction * (MOST_STEPS + 1), direction):
            if least <= TIGHT or misses == PATIENCE:
                break
            try:
                distortion = distortion_at(step)
            except MemoryError:  # a wider graph would be larger still
                break
            if distortion < GAIN * least:
                best, least, misses = step, distortion, 0
            elif least < math.inf:
                misses += 1
    return best


def _trial(backend: Backend, network: Network, settings: Settings, report: Report) -> tuple[int, float]:
    """The number of clusters, and the mean squared distance of their unit rows from their centres."""
    scratch, operator = Report(backend.device), DeviceOperator.of(backend, network, settings)
    k = settings.n_clusters or operator.evidence(scratch, False).choice(settings, operator.size).n_clusters
    found = pipeline.eigenvectors(operator, k, k, settings, scratch)
    report.products += scratch.products
    report.graph_passes += scratch.graph_passes
    if found.set_aside > MOST_LOST * network.size or found.component_count > k or not scratch.converged:
        return k, math.inf
    unit, _ = backend.leading_columns(found.spectrum.vectors, k, True)
    inertia = kmeans(backend, unit, k, network.counts, None, settings.n_init, settings.seed).inertia
    return k, inertia / (network.size if network.counts is None else float(network.counts.sum()))
