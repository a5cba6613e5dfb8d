"""The Point Cloud Library's PCD: text, binary and compressed."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from . import records
from .cloud import (
    AXES,
    RGB,
    Cloud,
    Fields,
    color_fields,
    distinct,
    find_coordinates,
    holds,
    make_room,
    merged,
    require_count,
    rescaled_colors,
    spatial_fields,
    storable,
)

_PADDING = "_"
_PACKED_COLORS = ("rgb", "rgba")
_SHIFTS = {"red": 16, "green": 8, "blue": 0, "alpha": 24}
_SIZES = struct.Struct("<II")  # before compressed data: its size, and its size unpacked
_BEST_LZF_RATIO = 88  # three bytes stand for at most 264
_NO_VIEWPOINT = "0 0 0 1 0 0 0"


@dataclass
class _Stored:
    """A file's contents as PCD has them: the colour is one packed field."""

    fields: Fields
    types: list[np.dtype]
    width: int
    height: int
    comments: list[str]
    viewpoint: str = _NO_VIEWPOINT
    encoding: str = "binary"


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        header, comments = _read_header(file)
        record, (width, height) = _record_type(header), _grid(header)
        encoding = header["DATA"][0].lower()
        if encoding not in _READERS:
            raise ValueError(f"DATA must be one of {', '.join(_READERS)}, got {encoding!r}")
        fields = _READERS[encoding](file, record, width * height)
    for name, declared in zip(list(fields), header["FIELDS"], strict=True):
        if declared == _PADDING:
            del fields[name]
    viewpoint = " ".join(header.get("VIEWPOINT", [_NO_VIEWPOINT]))
    stored = _Stored(
        fields, [record[name].base for name in fields], width, height, comments, viewpoint, encoding
    )
    crs = records.crs_from([line.removeprefix("# ") for line in comments])
    return Cloud(
        _unpacked(stored), find_coordinates(fields), crs=crs, viewpoint=_position(stored), native=stored
    )


def check(cloud: Cloud) -> None:
    _as_pcd(cloud)


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    stored, added = _as_pcd(cloud), _packed(added)
    fields = stored.fields
    if "rgb" in added:  # PCL takes either packed field for the colour
        fields = dict(zip(make_room(fields, _PACKED_COLORS), fields.values(), strict=True))
    fields = merged(fields, added)
    types = [kind.newbyteorder("<") for kind in [*stored.types, *(values.dtype for values in added.values())]]
    with path.open("wb") as file:
        records.write_header(file, _header_lines(stored, fields, types))
        if stored.encoding == "ascii":
            records.write_text(file, fields)
        elif stored.encoding == "binary":
            records.write_binary(file, fields, types)
        else:
            _write_compressed(file, fields, types)


def _position(stored: _Stored) -> np.ndarray | None:
    """The sensor's position, if known. The origin counts only in an organised cloud, as it is the default."""
    pose = np.array(stored.viewpoint.split(), np.float64)
    return pose[:3] if len(pose) >= 3 and (pose[:3].any() or stored.height > 1) else None


def _read_header(file: BinaryIO) -> tuple[dict[str, list[str]], list[str]]:
    header: dict[str, list[str]] = {}
    comments = []
    lines = records.header_lines(file)
    while "DATA" not in header:
        line = next(lines).removeprefix("\ufeff")
        if line.startswith("#"):
            comments.append(line)
        else:
            key, *values = line.split()
            header[key.upper()] = values
    for key in ("FIELDS", "SIZE", "TYPE", "DATA"):
        if not header.get(key):
            raise ValueError(f"its header has no {key} line")
    return header, comments


def _record_type(header: dict[str, list[str]]) -> np.dtype:
    names = distinct(header["FIELDS"])
    described = [header["TYPE"], header["SIZE"], header.get("COUNT", ["1"] * len(names))]
    if any(len(line) != len(names) for line in described):
        raise ValueError(f"TYPE, SIZE and COUNT must each have {len(names)} entries, as FIELDS has")
    formats = [
        (f"<{kind.lower()}{size}", () if count == "1" else (int(count),))
        for kind, size, count in zip(*described, strict=True)
    ]
    return np.dtype([(name, *rest) for name, rest in zip(names, formats, strict=True)])


def _grid(header: dict[str, list[str]]) -> tuple[int, int]:
    """Width and height; the height of an unorganised cloud is 1."""
    width, height = int(header.get("WIDTH", "0")[0]), int(header.get("HEIGHT", "1")[0])
    count = int(header["POINTS"][0]) if "POINTS" in header else width * height
    if min(width, height, count) < 0:
        raise ValueError(f"WIDTH, HEIGHT and POINTS must not be negative, got {width}, {height} and {count}")
    if width * height not in (0, count):
        raise ValueError(f"the header claims {count:,} POINTS but a WIDTH and HEIGHT of {width} by {height}")
    return (width, height) if width * height else (count, 1)


def _read_text(file: BinaryIO, record: np.dtype, count: int) -> Fields:
    fields = records.read_text(file, record, count)
    require_count(count, count + sum(not line.isspace() for line in file))
    return fields


def _read_compressed(file: BinaryIO, record: np.dtype, count: int) -> Fields:
    """One LZF block, in which each field's values lie together."""
    import lzf

    packed_size, size = _SIZES.unpack(file.read(_SIZES.size))
    require_count(count, size // record.itemsize)
    if packed_size > records.bytes_left(file) or size > _BEST_LZF_RATIO * packed_size:
        raise ValueError("its compressed data is truncated")
    data = lzf.decompress(file.read(packed_size), size) if size else b""
    if data is None or len(data) != size:
        raise ValueError("its compressed data is damaged")
    return {
        name: np.frombuffer(data, kind, count, offset * count)
        for name, (kind, offset, *_) in (record.fields or {}).items()
    }


_READERS = {"ascii": _read_text, "binary": records.read_binary, "binary_compressed": _read_compressed}


def _write_compressed(file: BinaryIO, fields: Fields, types: list[np.dtype]) -> None:
    import lzf

    data = b"".join(
        values.astype(kind).tobytes() for values, kind in zip(fields.values(), types, strict=True)
    )
    packed = lzf.compress(data, len(data) + len(data) // 16 + 16)  # noise grows by one byte in 32
    file.write(_SIZES.pack(len(packed), len(data)) + packed)


def _header_lines(stored: _Stored, fields: Fields, types: list[np.dtype]) -> list[str]:
    return [
        *stored.comments,
        "VERSION 0.7",
        "FIELDS " + " ".join(fields),
        "SIZE " + " ".join(str(kind.itemsize) for kind in types),
        "TYPE " + " ".join(kind.kind.upper() for kind in types),
        "COUNT " + " ".join(str(values[0].size) for values in fields.values()),
        f"WIDTH {stored.width}",
        f"HEIGHT {stored.height}",
        f"VIEWPOINT {stored.viewpoint}",
        f"POINTS {stored.width * stored.height}",
        f"DATA {stored.encoding}",
    ]


def _unpacked(stored: _Stored) -> Fields:
    """The fields with the packed colour as red, green, blue and perhaps alpha, as other formats have it."""
    fields = dict(stored.fields)
    for name, kind in zip(stored.fields, stored.types, strict=True):
        if name in _PACKED_COLORS and kind.itemsize == 4 and fields[name].ndim == 1:
            bits = fields.pop(name).astype(kind).view("<u4")
            channels = list(_SHIFTS)[: len(name)]
            fields = merged(fields, {c: (bits >> _SHIFTS[c]).astype(np.uint8) for c in channels})
    return fields


def _packed(fields: Fields) -> Fields:
    """The fields with red, green and blue as PCL's one field. Colours of more than 8 bits also stay."""
    if not (names := color_fields(fields)):
        return fields
    stored = np.column_stack([fields[name] for name in names])
    channels = rescaled_colors(stored, np.uint8)
    bits = np.bitwise_or.reduce(
        channels.astype(np.uint32) << np.array([_SHIFTS[c] for c in RGB], "u4"), axis=1
    )
    replaced = names if np.array_equal(channels, stored) else ()
    return merged({name: values for name, values in fields.items() if name not in replaced}, {"rgb": bits})


def _as_pcd(cloud: Cloud) -> _Stored:
    if isinstance(cloud.native, _Stored):
        return cloud.native
    fields = _packed(spatial_fields(cloud, "PCD"))
    # PCL's point types take only single precision, so use it wherever nothing is lost.
    axis_type = np.dtype("f4" if all(holds(np.float32, fields[axis]) for axis in AXES) else "f8")
    types = [axis_type if name in AXES else storable(v.dtype) for name, v in fields.items()]
    comments = ["# .PCD v0.7 - Point Cloud Data file format"]
    comments += [f"# {comment}" for comment in records.crs_comments(cloud.crs)]
    stored = _Stored(fields, types, len(cloud), 1, comments)
    if cloud.viewpoint is not None and cloud.viewpoint.ndim == 1:
        stored.viewpoint = " ".join(map(repr, cloud.viewpoint.tolist())) + " 1 0 0 0"
    return stored
