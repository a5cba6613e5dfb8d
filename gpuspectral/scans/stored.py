"""A segmentation as a flat dict of NumPy arrays and plain values, which is what a saved file holds.

The keys are the format. The trees are not stored, since the nodes determine them. To rename or reinterpret a
key, raise `estimators.storage.FORMAT` and add a migration.
"""

from typing import Any

import numpy as np

from ..backends.interface import Backend
from .levels import Segments
from .nodes import Nodes
from .prepare import Scan
from .segment import FittedScan, Segmentation
from .survey import Choices, Survey
from .terrain import Terrain


def flatten(state: FittedScan) -> dict[str, Any]:
    (backend, rows, found), scan = state, state.found.scan
    parts = {"choices": vars(found.choices), "survey": vars(scan.survey), "nodes": vars(scan.nodes)}
    parts |= {"terrain": scan.terrain._asdict(), "segments": vars(found.segments)}
    flat = {f"{part}.{name}": value for part, values in parts.items() for name, value in values.items()}
    flat |= {"rows": rows, "near_terrain": scan.ground, "ground": found.ground}
    flat["in_superpoints"] = found.in_superpoints
    on_host = {key: backend.to_host(v) for key, v in flat.items() if isinstance(v, backend.xp.ndarray)}
    return flat | on_host | {"on_gpu": backend.device != "cpu"}


def rebuild(backend: Backend, flat: dict[str, Any]) -> FittedScan:
    arrays = (key for key, value in flat.items() if isinstance(value, np.ndarray))
    flat = flat | {key: backend.from_host(flat[key]) for key in arrays if not key.startswith("survey.")}

    def make(kind: type, part: str) -> Any:
        return kind(**{key.partition(".")[2]: flat[key] for key in flat if key.startswith(f"{part}.")})

    scan = Scan(make(Survey, "survey"), make(Nodes, "nodes"), make(Terrain, "terrain"), flat["near_terrain"])
    parts = make(Choices, "choices"), make(Segments, "segments"), flat["ground"], flat["in_superpoints"]
    return FittedScan(backend, flat["rows"], Segmentation(scan, *parts))
