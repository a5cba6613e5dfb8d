"""The Point Cloud Library's PCD: text, binary and compressed."""

import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from . import records
from .cloud import Cloud, color_fields, require_count, rescaled_colors, spatial_fields, storable
from .fields import AXES, Fields, distinct, find_coordinates, holds, make_room, merged

_PACKED_COLORS = ("rgb", "rgba")
_SHIFTS = [("red", 16), ("green", 8), ("blue", 0), ("alpha", 24)]
_SIZES = struct.Struct("<II")  # before compressed data: its size, and its size unpacked
_NO_VIEWPOINT = ["0", "0", "0", "1", "0", "0", "0"]  # a position and a quaternion
_BEST_LZF_RATIO = 88  # three bytes stand for at most 264


class _Stored(NamedTuple):
    """A file's contents as PCD has them: the colour is one packed field."""

    fields: Fields
    types: list[np.dtype]
    comments: list[str]
    height: int  # of the grid; 1 if the cloud is not organised
    viewpoint: list[str]
    encoding: str


def read(path: Path) -> Cloud:
    header, comments = {"WIDTH": ["0"], "HEIGHT": ["1"], "VIEWPOINT": _NO_VIEWPOINT}, []
    with path.open("rb") as file:
        lines = records.header_lines(file)
        while "DATA" not in header:
            if (line := next(lines)).startswith("#"):
                comments.append(line)
            else:
                header[line.split()[0].upper()] = line.split()[1:]
        record, encoding, height = _record_type(header), header["DATA"][0].lower(), int(header["HEIGHT"][0])
        grid = int(header["WIDTH"][0]) * height
        count = int(header.get("POINTS", [grid])[0])
        if min(count, height) < 0 or grid not in (0, count):
            raise ValueError(f"the header claims {count:,} POINTS, and {grid:,} by its WIDTH and HEIGHT")
        if encoding not in _READERS:
            raise ValueError(f"DATA must be one of {', '.join(_READERS)}, got {encoding!r}")
        fields = _READERS[encoding](file, record, count)
        if encoding == "ascii":
            require_count(count, count + sum(not line.isspace() for line in file))
    fields = {name: fields[name] for name, word in zip(fields, header["FIELDS"], strict=True) if word != "_"}
    types = [record[name].base for name in fields]  # "_" was padding
    stored = _Stored(fields, types, comments, height if grid else 1, header["VIEWPOINT"], encoding)
    # The origin is the default, so it counts as the sensor's position only in an organised cloud.
    position = np.array(stored.viewpoint[:3], np.float64)
    viewpoint = position if len(position) == 3 and (position.any() or stored.height > 1) else None
    crs = records.crs_from("#", comments)
    return Cloud(_unpacked(stored), find_coordinates(fields), crs=crs, viewpoint=viewpoint, native=stored)


def check(cloud: Cloud) -> _Stored:
    """What would be written."""
    if isinstance(cloud.native, _Stored):
        return cloud.native
    fields = _packed(spatial_fields(cloud, "PCD"))
    # PCL's point types take only single precision, so use it wherever nothing is lost.
    axis_type = np.dtype("f4" if all(holds(np.float32, fields[axis]) for axis in AXES) else "f8")
    types = [axis_type if name in AXES else storable(v.dtype) for name, v in fields.items()]
    comments = ["# .PCD v0.7 - Point Cloud Data file format", *records.crs_comments("#", cloud.crs)]
    position = np.zeros(3) if cloud.viewpoint is None or cloud.viewpoint.ndim > 1 else cloud.viewpoint
    return _Stored(fields, types, comments, 1, [*map(repr, position.tolist()), *_NO_VIEWPOINT[3:]], "binary")


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    stored, added = check(cloud), _packed(added)
    names = make_room(stored.fields, _PACKED_COLORS * ("rgb" in added))  # PCL takes either for the colour
    fields = merged(dict(zip(names, stored.fields.values(), strict=True)), added)
    types = [kind.newbyteorder("<") for kind in [*stored.types, *(storable(v.dtype) for v in added.values())]]
    header = {"VERSION": ["0.7"], "FIELDS": fields, "SIZE": [kind.itemsize for kind in types]}
    header |= {"TYPE": [kind.kind.upper() for kind in types], "COUNT": [v[0].size for v in fields.values()]}
    header |= {"WIDTH": [len(cloud) // stored.height], "HEIGHT": [stored.height]}
    header |= {"VIEWPOINT": stored.viewpoint, "POINTS": [len(cloud)], "DATA": [stored.encoding]}
    lines = [*stored.comments, *(" ".join(map(str, [key, *values])) for key, values in header.items()), ""]
    with path.open("wb") as file:
        file.write("\n".join(lines).encode("utf-8", "surrogateescape"))
        if stored.encoding != "binary_compressed":
            return records.write_rows(file, fields, types, stored.encoding == "ascii")
        import lzf

        data = b"".join(v.astype(kind).tobytes() for v, kind in zip(fields.values(), types, strict=True))
        packed = lzf.compress(data, len(data) + len(data) // 16 + 16)  # noise grows by one byte in 32
        file.write(_SIZES.pack(len(packed), len(data)) + packed)


def _record_type(header: dict[str, list[str]]) -> np.dtype:
    names = distinct(header.get("FIELDS", []))
    described = [header.get("TYPE", []), header.get("SIZE", []), header.get("COUNT", ["1"] * len(names))]
    if not names or any(len(line) != len(names) for line in described):
        raise ValueError("its header must have FIELDS, and for each of them a TYPE, a SIZE and any COUNT")
    kinds = [f"<{kind.lower()}{size}" for kind, size in zip(*described[:2], strict=True)]
    formats = [(kind, () if n == "1" else (int(n),)) for kind, n in zip(kinds, described[2], strict=True)]
    return np.dtype({"names": names, "formats": formats})


def _read_compressed(file: BinaryIO, record: np.dtype, count: int) -> Fields:
    """One LZF block, in which each field's values lie together."""
    import lzf

    packed_size, size = _SIZES.unpack(file.read(_SIZES.size))
    require_count(count, size // record.itemsize)
    is_whole = len(packed := file.read()[:packed_size]) == packed_size >= size / _BEST_LZF_RATIO
    if not is_whole or len(data := lzf.decompress(packed, size) or b"") != size:
        raise ValueError("its compressed data is truncated or damaged")
    places = (record.fields or {}).items()
    return {name: np.frombuffer(data, kind, count, offset * count) for name, (kind, offset, *_) in places}


_READERS = {"ascii": records.read_text, "binary": records.read_binary, "binary_compressed": _read_compressed}


def _unpacked(stored: _Stored) -> Fields:
    """The fields with the packed colour as red, green, blue and perhaps alpha, as other formats have it."""
    fields = dict(stored.fields)
    for name, kind in zip(stored.fields, stored.types, strict=True):
        if name in _PACKED_COLORS and kind.itemsize == 4 and fields[name].ndim == 1:
            bits = fields.pop(name).astype(kind).view("<u4")
            fields = merged(fields, {c: (bits >> at).astype("u1") for c, at in _SHIFTS[: len(name)]})
    return fields


def _packed(fields: Fields) -> Fields:
    """The fields with red, green and blue as PCL's one field. Colours of more than 8 bits also stay."""
    if not (names := color_fields(fields)):
        return fields
    stored = np.column_stack([fields[name] for name in names])
    channels = rescaled_colors(stored, np.uint8)
    others = {n: values for n, values in fields.items() if n not in names or (channels != stored).any()}
    return merged(others, {"rgb": channels @ np.array([1 << 16, 1 << 8, 1], np.uint32)})
