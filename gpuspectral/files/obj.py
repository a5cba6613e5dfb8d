"""The vertices of a Wavefront OBJ file, in its order.

Mesh libraries merge, split or drop vertices as they build faces, and a label must match a ``v`` line.
"""

from pathlib import Path

import numpy as np

from .cloud import AXES, NORMALS, RGB, Cloud, Fields
from .records import parse_rows
from .rows import Lines

# A vertex's fields, by its count of numbers. w is standard; colours are a custom of MeshLab and scanners.
_VERTEX_FIELDS = {3: AXES, 4: (*AXES, "w"), 6: (*AXES, *RGB), 7: (*AXES, *RGB, "alpha")}


def read(path: Path) -> Cloud:
    statements: dict[str, dict[int, list[str]]] = {"v": {}, "vn": {}}
    has_faces = False
    for number, line in enumerate(Lines(path).onward(), 1):
        has_faces = has_faces or line.startswith("f")
        if line.lstrip().startswith("v"):
            keyword, *words = line.partition("#")[0].split()
            statements.get(keyword, {})[number] = words
    vertices, normals = statements["v"], statements["vn"]
    if not vertices:
        raise ValueError("it has no vertices, which are lines such as 'v 1.0 2.0 3.0'")
    fields = _parsed(vertices, _VERTEX_FIELDS.get(max(map(len, vertices.values())), AXES))
    if len(normals) == len(vertices) and not has_faces:  # faces may pair any normal with any vertex
        fields |= _parsed(normals, NORMALS)
    return Cloud(fields, AXES, lines=np.array(list(vertices)))


def _parsed(statements: dict[int, list[str]], names: tuple[str, ...]) -> Fields:
    """The statements as fields. A vertex that has only its position gets NaN for the rest."""
    absent = ["nan"] * (len(names) - len(AXES))
    rows = [" ".join(words + absent if len(words) == len(AXES) else words) for words in statements.values()]
    return parse_rows(
        rows, np.dtype([(name, "f8") for name in names]), lambda: zip(statements, rows, strict=True)
    )
