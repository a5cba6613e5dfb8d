"""From neighbours to the affinity graph."""

import math
from dataclasses import fields, replace
from functools import partial

import numpy as np

from ..backends.interface import Backend, Neighbours
from ..settings import Settings
from ..sparse.graphs import no_edges
from ..sparse.memory import approve_graph
from . import defaults, weights
from .network import NEAR, Network, Nodes
from .weights import Kernel


def choose_kernel(
    squared: np.ndarray, size: int, dimensions: int | None, settings: Settings, scale: float
) -> Kernel:
    """`squared` is a `weights.sample` of `size` nodes. The kernel may use fewer neighbours than it has."""
    measured = weights.measured_dimension(squared, dimensions)
    kind = "gaussian" if settings.affinity == "rbf" else settings.weights
    recipe = defaults.recipe(dimensions, settings.laplacian, measured)
    squared = squared[:, : settings.n_neighbors or defaults.neighbour_count(size, dimensions, measured)]
    kernel = Kernel(settings.affinity, kind, squared.shape[1], recipe, measured, scale=scale)
    typical = weights.usual_width(squared) if kind == "self_tuning" else kernel.typical
    kernel = replace(kernel, typical=typical, keeps_near=settings.noise)
    if kind == "gaussian":
        gamma = settings.gamma
        width = weights.typical_width(squared) if gamma is None else scale / gamma * scale
        kernel = replace(kernel, width=width)
        if settings.affinity == "rbf":
            kernel = replace(kernel, squared_radius=-math.log(weights.NEGLIGIBLE) * width)
    if settings.affinity == "radius":
        radius = None if settings.radius is None else squared_length(settings.radius, settings.metric, scale)
        kernel = replace(kernel, squared_radius=radius or weights.typical_radius(squared))
    return kernel


def connect(
    backend: Backend, nodes: Nodes, neighbours: Neighbours, kernel: Kernel, consume: bool = False
) -> Network:
    """With `consume`, the weights may overwrite the distances, which lowers the peak of memory."""
    neighbours = weights.nearest(backend, kernel, neighbours)
    space, scales = nodes.space, weights.local_scales(backend, kernel, neighbours)
    near = neighbours.squared[:, :NEAR].copy() if kernel.keeps_near else None
    if nodes.size == 1:
        graph = no_edges(backend, 1)
    elif space is None or kernel.squared_radius is None:
        out = neighbours.squared if consume and neighbours.squared.dtype == np.float32 else None
        values = weights.neighbour_weights(backend, kernel, neighbours, scales, scales, out)
        graph = backend.symmetrise(neighbours.indices, values, mutual=kernel.affinity == "mutual_neighbors")
    else:
        approve = partial(approve_graph, backend, space.size, cause=f"affinity={kernel.affinity!r}")
        pairs = space.within(kernel.squared_radius, approve)
        graph = pairs.with_weights(weights.pair_weights(backend, kernel, pairs, scales, scales))
    parts = (getattr(nodes, each.name) for each in fields(Nodes))
    return Network(*parts, graph=graph, kernel=kernel, scales=scales, near=near)


def squared_length(distance: float, metric: str, scale: float) -> float:
    """A distance of the caller's as the engine has it. Cosine distance is half the squared chord."""
    return 2 * distance * scale * scale if metric == "cosine" else (distance * scale) * (distance * scale)
