"""PLY, text and binary. The vertices are the rows; faces and other elements pass through as they are."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from . import records
from .cloud import (
    Cloud,
    Fields,
    distinct,
    find_coordinates,
    flattened,
    holds,
    merged,
    spatial_fields,
)

_TYPES = {
    name: np.dtype(code)
    for name, code in zip(
        ["char", "uchar", "short", "ushort", "int", "uint", "float", "double"],
        ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"],
        strict=True,
    )
}
_NAMES = {dtype: name for name, dtype in _TYPES.items()}
_BYTE_ORDERS: dict[str, Literal["=", "<", ">"]] = {
    "ascii": "=",
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}


@dataclass
class _Element:
    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)  # the words after "property"
    data: bytes = b""  # as it was in the file; not kept for the vertices


@dataclass
class _Header:
    encoding: str = "binary_little_endian"
    comments: list[str] = field(default_factory=list)  # whole lines, obj_info among them
    elements: list[_Element] = field(default_factory=list)

    @property
    def vertices(self) -> _Element:
        for element in self.elements:
            if element.name == "vertex":
                return element
        raise ValueError("it has no element 'vertex'")

    def dtype(self, name: str) -> np.dtype:
        return np.dtype(_TYPES.get(name, name)).newbyteorder(_BYTE_ORDERS[self.encoding])


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        header = _read_header(file)
        vertices = header.vertices
        for element in header.elements:
            if element is vertices:
                fields = _read_vertices(file, header)
            else:
                element.data = _read_other(file, header, element)
    crs = records.crs_from([line.removeprefix("comment ") for line in header.comments])
    return Cloud(fields, find_coordinates(fields), crs=crs, native=header)


def check(cloud: Cloud) -> None:
    _as_ply(cloud)


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    header, fields = _as_ply(cloud)
    fields = merged(fields, added)
    types = [words[0] for words in header.vertices.properties] + [_NAMES[v.dtype] for v in added.values()]
    lines = ["ply", f"format {header.encoding} 1.0", *header.comments]
    for element in header.elements:
        properties = zip(types, fields, strict=True) if element is header.vertices else element.properties
        lines.append(f"element {element.name} {element.count}")
        lines += [" ".join(["property", *words]) for words in properties]
    with path.open("wb") as file:
        records.write_header(file, [*lines, "end_header"])
        for element in header.elements:
            if element is not header.vertices:
                file.write(element.data)
            elif header.encoding == "ascii":
                records.write_text(file, fields)
            else:
                records.write_binary(file, fields, [header.dtype(name) for name in types])


def _read_header(file: BinaryIO) -> _Header:
    lines, header = records.header_lines(file), _Header()
    if next(lines).strip().removeprefix("\ufeff").lower() != "ply":
        raise ValueError("a PLY file starts with the line 'ply'")
    for line in itertools.takewhile(lambda line: line.strip() != "end_header", lines):
        match line.split():
            case ["format", encoding, _] if encoding in _BYTE_ORDERS:
                header.encoding = encoding
            case ["element", name, count] if count.isdecimal():
                header.elements.append(_Element(name, int(count)))
            case ["property", *words] if header.elements and len(words) in (2, 4):
                header.elements[-1].properties.append(words)
            case ["comment" | "obj_info", *_]:
                header.comments.append(line)
            case _:
                raise ValueError(f"its header has a line that is not PLY: {line[:60]!r}")
    return header


def _read_vertices(file: BinaryIO, header: _Header) -> Fields:
    properties = header.vertices.properties
    if lists := [words[-1] for words in properties if words[0] == "list"]:
        raise ValueError(f"a vertex property must be a single number, but {lists[0]!r} is a list")
    names = distinct(name for _, name in properties)
    record = np.dtype({"names": names, "formats": [header.dtype(kind) for kind, _ in properties]})
    read_rows = records.read_text if header.encoding == "ascii" else records.read_binary
    return read_rows(file, record, header.vertices.count)


def _read_other(file: BinaryIO, header: _Header, element: _Element) -> bytes:
    if header.encoding == "ascii":
        lines = list(itertools.islice((line for line in file if not line.isspace()), element.count))
        if len(lines) == element.count:
            return b"".join(line.rstrip() + b"\n" for line in lines)
    else:
        start, rest = file.tell(), file.read()
        size = _binary_size(rest, header, element)
        if size <= len(rest):
            file.seek(start + size)
            return rest[:size]
    raise ValueError(f"it is truncated: the header claims {element.count:,} of the element {element.name!r}")


def _binary_size(data: bytes, header: _Header, element: _Element) -> int:
    """The bytes that an element takes, which is more than ``len(data)`` if it is cut short."""
    endian: Literal["big", "little"] = "big" if header.encoding == "binary_big_endian" else "little"
    # For each property, the bytes of a list's length (0 for a single number) and of one value.
    sizes = [
        (header.dtype(words[1]).itemsize if words[0] == "list" else 0, header.dtype(words[-2]).itemsize)
        for words in element.properties
    ]
    end = 0
    lengths_at: list[int] = []
    for row in range(element.count):
        for prefix, size in sizes:
            if row == 0:
                lengths_at += range(end, end + prefix)
            end += prefix + size * (int.from_bytes(data[end : end + prefix], endian) if prefix else 1)
        if end > len(data):
            break
        if row == 0 and end * element.count <= len(data):
            # Most meshes are all triangles, and need no walk.
            rows = np.frombuffer(data, "u1", end * element.count).reshape(element.count, end)
            lengths = rows[:, lengths_at]
            if (lengths == lengths[0]).all():
                return end * element.count
    return end


def _as_ply(cloud: Cloud) -> tuple[_Header, Fields]:
    if isinstance(cloud.native, _Header):
        return cloud.native, cloud.fields
    fields = flattened(spatial_fields(cloud, "PLY"))
    vertices = _Element("vertex", len(cloud), [[_type_for(name, fields[name]), name] for name in fields])
    comments = [f"comment {text}" for text in records.crs_comments(cloud.crs)]
    return _Header(comments=comments, elements=[vertices]), fields


def _type_for(name: str, values: np.ndarray) -> str:
    narrowest_first = ["u1", "i4", "u4", "f8"] if values.dtype.kind != "f" else ["f8"]
    for dtype in [values.dtype, *map(np.dtype, narrowest_first)]:
        if dtype in _NAMES and holds(dtype, values):
            return _NAMES[dtype]
    raise ValueError(
        f"PLY cannot hold the 64-bit integers in the field {name!r}: write .las, .pcd or .parquet"
    )
