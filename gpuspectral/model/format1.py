"""Migrates a model that version 0.1 saved, in format 1.

That format pickled the package's own classes by name. Pickle looks those up as it reads, so the ones that are
gone get an empty class when such a file is opened, and the values are then copied out into the flat format.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

import numpy as np

CLASSES = {
    "backends.interface.types": ("Graph",),
    "backends.interface.weights": ("Scales",),
    "eigen.pencil": ("Pieces", "Spectrum"),
    "embedding": ("Embedding",),
    "estimators.fitted": ("Fitted",),
    "estimators.results": ("Destination",),
    "estimators.storage": ("Stored", "_Backend", "_Downloaded"),
    "graph.defaults": ("Recipe",),
    "graph.network": ("Network",),
    "graph.pairwise": ("Pairwise",),
    "graph.points": ("Frame",),
    "graph.queries": ("Edges",),
    "graph.spaces": ("DistanceSpace", "PointSpace"),
    "graph.weights": ("Kernel",),
    "pipeline": ("Clustering",),
    "settings": ("Settings",),
}
FEATURE_DIMENSION = 10.0  # format 1 did not keep the measured one; real features measure 5 to 20


class Record:
    """Stands for any class of format 1. Pickle sets a dataclass's fields, and passes a named tuple's."""

    items: tuple[Any, ...]

    def __new__(cls, *items: Any) -> "Record":
        record = super().__new__(cls)
        record.items = items
        return record

    def __iter__(self) -> Any:
        return iter(self.items)


def supply_classes() -> None:
    for name, classes in CLASSES.items():
        name = f"gpuspectral.{name}"
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError:
            module = sys.modules[name] = ModuleType(name)
        for each in classes:
            vars(module).setdefault(each, Record)


def migrate(stored: Any) -> dict[str, Any]:
    fitted, flat = stored.fitted, {"on_gpu": stored.on_gpu, "repairs": list(stored.fitted.repairs)}
    network, found = fitted.network, fitted.found

    def put(key: str, source: Any, names: Any = None) -> None:
        for name in () if source is None else names or set(vars(source)) - {"items", "backend", "recipe"}:
            if (value := _array(vars(source)[name])) is not None or key == "settings":
                flat[f"{key}.{name}".lstrip(".")] = value

    put("", network, ("node_of_row", "row_of_node", "counts", "weight_unit"))
    put("", fitted, ("points",))
    for key in ("graph", "given", "space", "frame", "kernel"):
        put(key, vars(network)[key])
    put("settings", fitted.settings)
    put("pairwise", fitted.pairwise)
    put("solved.spectrum", found.spectrum)
    if network.kernel is not None:
        put("kernel.recipe", network.kernel.recipe)
        flat["kernel.recipe.gaps"] = gaps = network.kernel.recipe.leeway > 1
        columns = flat["space.points"].shape[1] if "space.points" in flat else np.inf
        dimension = (3 if columns == 3 else 2) if gaps else FEATURE_DIMENSION
        flat["kernel.dimension"] = float(min(columns, dimension))
    if network.scales is not None:
        keys = "scales.width", "scales.reach", "scales.strength"
        flat |= dict(zip(keys, map(_array, network.scales), strict=True))
    flat["solved.pieces"] = tuple(vars(network)["pieces"])[1]
    if "labels" in vars(found):
        put("clustering", found, ("n_clusters", "labels", "centres"))
        flat["clustering.evidence"] = vars(found)["gaps"]
    if fitted.weightless is not None:
        rows, (edges, own) = fitted.weightless
        put("weightless.graph", edges)
        flat |= {"weightless.rows": _array(rows), "weightless.own": _array(own)}
    strength = flat["settings.regularization"]
    if strength and len(flat["graph.indices"]) and (strength != "auto" or network.kernel is None):
        # Version 0.1 regularised by edges between all pairs, so `recut` must not reuse these eigenvectors.
        flat["solved.spectrum.converged"] = False
    return flat


def _array(value: Any) -> Any:
    """An array that was on a GPU is wrapped."""
    return vars(value)["values"] if isinstance(value, Record) else value
