"""PLY, text and binary. The vertices are the rows; faces and other elements pass through as they are."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from . import records
from .cloud import Cloud, spatial_fields
from .fields import Fields, distinct, find_coordinates, flattened, holds, merged

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8"}
_NAMES = {np.dtype(code): name for name, code in _TYPES.items()}
_USUAL = "binary_little_endian"
_BYTE_ORDERS: dict[str, Any] = {"ascii": "=", _USUAL: "<", "binary_big_endian": ">"}


@dataclass
class _Element:
    count: int
    properties: list[list[str]]  # the words after "property"
    data: bytes = b""  # as it was in the file; not kept for the vertices


class _Header(NamedTuple):
    encoding: str
    comments: list[str]  # whole lines, obj_info among them
    elements: dict[str, _Element]

    def dtype(self, name: str) -> np.dtype:
        return np.dtype(_TYPES.get(name, name)).newbyteorder(_BYTE_ORDERS[self.encoding])


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        header, fields = _read_header(file), {}
        for name, element in header.elements.items():
            if name != "vertex":
                element.data = _read_other(file, header, name)
                continue
            if lists := [words[-1] for words in element.properties if words[0] == "list"]:
                raise ValueError(f"a vertex property must be a single number, but {lists[0]!r} is a list")
            kinds, names = zip(*element.properties, strict=True)
            record = np.dtype(list(zip(distinct(names), map(header.dtype, kinds), strict=True)))
            read_rows = records.read_text if header.encoding == "ascii" else records.read_binary
            fields = read_rows(file, record, element.count)
    crs = records.crs_from("comment", header.comments)
    return Cloud(fields, find_coordinates(fields), crs=crs, native=header)


def check(cloud: Cloud) -> tuple[_Header, Fields]:
    """The header and the fields that would be written."""
    if isinstance(cloud.native, _Header):
        return cloud.native, cloud.fields
    fields = flattened(spatial_fields(cloud, "PLY"))
    vertices = _Element(len(cloud), [[_type_for(name, fields[name]), name] for name in fields])
    return _Header(_USUAL, records.crs_comments("comment", cloud.crs), {"vertex": vertices}), fields


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    header, fields = check(cloud)
    fields = merged(fields, added)
    types = [kind for kind, _ in header.elements["vertex"].properties]
    types += map(_type_for, added, added.values())
    lines = ["ply", f"format {header.encoding} 1.0", *header.comments]
    for name, element in header.elements.items():
        properties = zip(types, fields, strict=True) if name == "vertex" else element.properties
        lines += [f"element {name} {element.count}", *(" ".join(["property", *row]) for row in properties)]
    with path.open("wb") as file:
        file.write("\n".join([*lines, "end_header\n"]).encode("utf-8", "surrogateescape"))
        for name, element in header.elements.items():
            file.write(element.data)
            if name == "vertex":
                records.write_rows(file, fields, list(map(header.dtype, types)), header.encoding == "ascii")


def _read_header(file: BinaryIO) -> _Header:
    lines, header = records.header_lines(file), _Header(_USUAL, [], {})
    if next(lines).strip().lower() != "ply":
        raise ValueError("a PLY file starts with the line 'ply'")
    for line in itertools.takewhile(lambda line: line.strip() != "end_header", lines):
        match line.split():
            case ["format", encoding, _] if encoding in _BYTE_ORDERS:
                header = header._replace(encoding=encoding)
            case ["element", name, count] if count.isdecimal() and name not in header.elements:
                header.elements[name] = element = _Element(int(count), [])
            case ["property", *words] if header.elements and len(words) in (2, 4):
                element.properties.append(words)
            case ["comment" | "obj_info", *_]:
                header.comments.append(line)
            case _:
                raise ValueError(f"its header has a line that is not PLY: {line[:60]!r}")
    return header


def _read_other(file: BinaryIO, header: _Header, name: str) -> bytes:
    element, start = header.elements[name], file.tell()
    if header.encoding == "ascii":
        lines = list(itertools.islice((line for line in file if not line.isspace()), element.count))
        if len(lines) == element.count:
            return b"".join(line.rstrip() + b"\n" for line in lines)
    elif (size := _binary_size(rest := file.read(), header, element)) <= len(rest):
        file.seek(start + size)
        return rest[:size]
    raise ValueError(f"it is truncated: the header claims {element.count:,} of the element {name!r}")


def _binary_size(data: bytes, header: _Header, element: _Element) -> int:
    """The bytes that an element takes, which is more than ``len(data)`` if it is cut short."""
    # For each property, the bytes of a list's length, if it is a list, and of one value.
    sizes = [[header.dtype(word).itemsize for word in words[-3:-1]] for words in element.properties]
    end, lengths_at, order = 0, list[int](), 1 if header.encoding == _USUAL else -1
    for row in range(element.count):
        for *prefix, size in sizes:
            stop = end + sum(prefix)
            lengths_at += range(end, stop) if row == 0 else ()
            end = stop + size * (int.from_bytes(data[end:stop][::order], "little") if prefix else 1)
        if end > len(data):
            break
        if row == 0 and (total := end * element.count) <= len(data):  # triangles alone need no walk
            lengths = np.frombuffer(data, "u1", total).reshape(element.count, end)[:, lengths_at]
            if (lengths == lengths[0]).all():
                return total
    return end


def _type_for(name: str, values: np.ndarray) -> str:
    narrowest_first = ["f8"] if values.dtype.kind == "f" else ["u1", "i4", "u4", "f8"]
    for dtype in [values.dtype, *map(np.dtype, narrowest_first)]:
        if dtype in _NAMES and holds(dtype, values):
            return _NAMES[dtype]
    raise ValueError(f"PLY cannot hold the 64-bit integers in {name!r}: write .las, .pcd or .parquet")
