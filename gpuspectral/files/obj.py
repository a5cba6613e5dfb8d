"""The vertices of a Wavefront OBJ file, in its order.

Mesh libraries merge, split or drop vertices as they build faces, and a label must match a ``v`` line.
"""

import re
from pathlib import Path

import numpy as np

from . import records
from .cloud import Cloud
from .extensions import read_text
from .fields import AXES, NORMALS, RGB, Fields

# A vertex's fields, by its count of numbers. w is standard; colours are a custom of MeshLab and scanners.
_VERTEX_FIELDS = {4: (*AXES, "w"), 6: (*AXES, *RGB), 7: (*AXES, *RGB, "alpha")}


def read(path: Path) -> Cloud:
    text = read_text(path).replace("\r", "\n")
    vertices, normals = (re.findall(rf"(?m)^[ \t]*{key}\s([^#\n]*)", text) for key in ("v", "vn"))
    if not vertices:
        raise ValueError("it has no vertices, which are lines such as 'v 1.0 2.0 3.0'")
    fields = _parsed(vertices, _VERTEX_FIELDS.get(max(len(line.split()) for line in vertices), AXES))
    has_normals = len(normals) == len(vertices) and "\nf" not in text  # faces may pair any with any vertex
    return Cloud(fields | (_parsed(normals, NORMALS) if has_normals else {}), AXES)


def _parsed(rows: list[str], names: tuple[str, ...]) -> Fields:
    """The rows as fields. A vertex that has only its position gets NaN for the rest."""
    lines = (row + " nan" * (len(names) - 3) if len(row.split()) == 3 else row for row in rows)
    return records.read_text(lines, np.dtype([(name, "f8") for name in names]), len(rows))
