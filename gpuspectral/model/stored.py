"""A fitted model as a flat dict of NumPy arrays and plain values, which is what a saved file holds.

The keys are the format: "graph.indptr", "settings.laplacian" and so on. A part that the model lacks has no
keys. The tree is not stored, since the graph determines it. To rename or reinterpret a key, raise
`estimators.storage.FORMAT` and add a migration.
"""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ..backends.interface import Backend, Graph, SparseRows
from ..backends.interface.weights import Scales
from ..eigen.pencil import Spectrum
from ..graph.defaults import Recipe
from ..graph.network import Network
from ..graph.pairwise import Pairwise
from ..graph.weights import Kernel
from ..membership.outliers import Noise
from ..membership.subset import Subset
from ..neighbours.spaces import DistanceSpace, PointSpace
from ..operators.device import DeviceOperator
from ..operators.interface import Eigenvectors
from ..pipeline import Clustering
from ..points.cloud import Frame
from ..settings import Settings
from .fitted import Fitted
from .queries import Edges

Flat = dict[str, Any]
ON_HOST = ("frame.centre", "frame.dither", "solved.spectrum.values", "spectrum.values", "clustering.evidence")


def flatten(state: Fitted) -> Flat:
    backend, network = state.backend, state.network
    flat: Flat = {"on_gpu": backend.device != "cpu", "repairs": list(state.repairs)}

    def put(key: str, value: Any) -> None:
        if is_dataclass(value) or hasattr(value, "_fields"):
            for name in _names(type(value)):
                put(f"{key}.{name}".lstrip("."), getattr(value, name))
        elif isinstance(value, backend.xp.ndarray) and key not in ON_HOST:
            flat[key] = backend.to_host(value)
        elif value is not backend and (value is not None or key.startswith("settings.")):
            flat[key] = value

    put("", network)
    if network.given is network.graph:
        flat |= {key.replace("graph", "given"): flat[key] for key in flat if key.startswith("graph.")}
    for name in ("settings", "clustering", "solved", "pairwise", "points", "noise"):
        put(name, getattr(state, name))
    if state.solved is None:  # solved again on another machine, the vectors could have other signs
        put("spectrum", vars(state).get("spectrum"))
    if state.weightless is not None:
        put("weightless.rows", state.weightless[0])
        put("weightless", state.weightless[1])
    return flat


def rebuild(backend: Backend, flat: Flat) -> Fitted:
    flat = migrate(flat)

    def get(key: str) -> Any:
        value = flat.get(key)
        return backend.from_host(value) if isinstance(value, np.ndarray) and key not in ON_HOST else value

    def make(kind: type, key: str, **parts: Any) -> Any:
        prefix = f"{key}.".lstrip(".")
        if not any(each.startswith(prefix) for each in flat):
            return None
        return kind(**{name: get(prefix + name) for name in _names(kind) if prefix + name in flat}, **parts)

    sparse = make(SparseRows, "space.points", matrix=make(Graph, "space.points.matrix"))
    if "space.squared" in flat:
        space = make(DistanceSpace, "space", backend=backend)
    else:
        space = make(PointSpace, "space", backend=backend, **{} if sparse is None else {"points": sparse})
    graph, kernel = make(Graph, "graph"), make(Kernel, "kernel", recipe=make(Recipe, "kernel.recipe"))
    given = graph if flat.get("given.weights") is flat["graph.weights"] else make(Graph, "given")
    parts = {"frame": make(Frame, "frame"), "scales": make(Scales, "scales")}
    network = make(Network, "", graph=graph, given=given, space=space, kernel=kernel, **parts)
    settings, noise = make(Settings, "settings"), make(Noise, "noise")
    edges = make(Edges, "weightless", graph=make(Graph, "weightless.graph"))
    operator = DeviceOperator.of(backend, network, settings)
    body = Subset.of(operator, noise and noise.kept, settings)
    of_input = tuple(flat["repairs"]), make(Pairwise, "pairwise"), get("points")
    solved = make(Eigenvectors, "solved", spectrum=make(Spectrum, "solved.spectrum"))
    weightless, clustering = edges and (get("weightless.rows"), edges), make(Clustering, "clustering")
    state = Fitted(operator, body, settings, *of_input, weightless, noise, clustering, solved)
    if spectrum := make(Spectrum, "spectrum"):
        vars(state)["spectrum"] = spectrum
    return state


def migrate(flat: Flat) -> Flat:
    """From format 2, which had no noise and no levels. A count that was chosen is the only level known."""
    flat = {key.replace("solved.pieces", "solved.component_count"): value for key, value in flat.items()}
    if flat.get("clustering.evidence") is None:
        return flat
    return {"clustering.levels": (flat["clustering.n_clusters"],)} | flat


def _names(kind: Any) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind)) if is_dataclass(kind) else kind._fields
