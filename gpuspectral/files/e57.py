"""E57, through pye57's binding of libE57Format.

A file's scans are read one after the other, each moved by its pose into the file's common frame.
pye57's own reader drops invalid rows and unknown fields, and its writer rounds to single precision.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from pye57 import libe57
from pye57.utils import convert_spherical_to_cartesian, copy_node, get_fields, get_node
from scipy.spatial.transform import Rotation

from .cloud import Cloud, color_fields, require_count, spatial_fields
from .fields import AXES, RGB, Fields, distinct, flattened, holds, make_room, merged
from .records import joined_scans

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLORS = ("colorRed", "colorGreen", "colorBlue")
_NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")  # libE57's extension
_STANDARD = dict(zip([*AXES, *RGB, "intensity"], [*_CARTESIAN, *_COLORS, "intensity"], strict=True))
_PLAIN = {standard: plain for plain, standard in _STANDARD.items()}
# A field that the standard lacks must be in an extension's namespace.
_PREFIX, _NAMESPACE = "gpuspectral", "urn:gpuspectral:e57"
_NO_RETURN = 2  # of an InvalidState field


class _Scans(list[Fields]):
    """Each scan's fields as stored: in its own frame, and unscaled."""


def read(path: Path) -> Cloud:
    with _opened(path, "r") as image:
        root, nodes = image.root(), list(image.root()["data3D"])
        stored = [_read_stored(image, scan["points"]) for scan in nodes]
        scans, positions = list(map(_interpreted, nodes, stored)), list(map(_translation, nodes))
        crs = root["coordinateMetadata"].value() if root.isDefined("coordinateMetadata") else ""
    fields, viewpoint = joined_scans(scans, positions)
    # A cloud that was merged or converted has no pose, or the identity. A grid or ranges show a real station.
    from_stations = np.any(positions) or any({"rowIndex", _SPHERICAL[0]} & scan.keys() for scan in stored)
    return Cloud(fields, AXES, crs=crs, viewpoint=viewpoint if from_stations else None, native=_Scans(stored))


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    added = {_e57_name(name): values for name, values in added.items()}
    with _opened(path, "w") as image:
        image.extensionsAdd("", libe57.E57_V1_0_URI)
        image.extensionsAdd(_PREFIX, _NAMESPACE)
        image.root().set("data3D", libe57.VectorNode(image, True))
        if isinstance(cloud.native, _Scans):
            with _opened(cloud.unchanged_path(), "r") as source:
                return _copy_file(source, image, cloud.native, added)
        root, scan = image.root(), libe57.StructureNode(image)
        root.set("formatName", libe57.StringNode(image, "ASTM E57 3D Imaging Data File"))
        root.set("versionMajor", libe57.IntegerNode(image, libe57.E57_FORMAT_MAJOR))
        root.set("versionMinor", libe57.IntegerNode(image, libe57.E57_FORMAT_MINOR))
        root.set("coordinateMetadata", libe57.StringNode(image, cloud.crs))
        for node in (root, scan):
            node.set("guid", libe57.StringNode(image, f"{{{uuid4()}}}"))
        _add_scan(image, scan, merged(check(cloud), added), [])


@contextmanager
def _opened(path: Path, mode: str) -> Iterator[Any]:
    image = libe57.ImageFile(str(path), mode)
    try:
        yield image
        image.close()
    except libe57.E57Exception as error:  # it does not say why a write failed
        raise OSError(str(error).split("\n")[0] + "; the disk may be full" * (mode == "w")) from error
    finally:
        image.cancel()  # which does nothing once the file is closed


def _buffers(image: Any, fields: Fields) -> Any:
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in fields.items():
        buffers.append(libe57.SourceDestBuffer(image, name, values, len(values), True, False))
    return buffers


def _leaves(parent: Any) -> dict[str, Any]:
    """The node of each number in a table's record, by its path: a record may nest structures and vectors."""
    prototype = libe57.StructureNode(parent.prototype()) if hasattr(parent, "prototype") else parent
    leaves: dict[str, Any] = {}
    for index, name in enumerate(get_fields(prototype)):
        if isinstance(node := get_node(prototype, index), libe57.StructureNode | libe57.VectorNode):
            leaves |= {f"{name}/{path}": leaf for path, leaf in _leaves(node).items()}
        elif isinstance(node, libe57.StringNode):
            raise ValueError(f"its records have text in the field {name!r}, which pye57 cannot read")
        else:
            leaves[name] = node
    return leaves


def _read_stored(image: Any, points: Any) -> Fields:
    fields = {name: np.empty(points.childCount()) for name in _leaves(points)}
    if count := points.childCount():
        with closing(points.reader(_buffers(image, fields))) as reader:
            require_count(count, reader.read())
    return fields


def _interpreted(scan: Any, stored: Fields) -> Fields:
    prototype = _leaves(scan["points"])
    fields = {name: _scaled(prototype[name], values) for name, values in stored.items()}
    if _CARTESIAN[0] in fields:
        xyz = np.column_stack([fields.pop(name) for name in _CARTESIAN]).astype(np.float64)
    else:
        xyz = convert_spherical_to_cartesian(np.column_stack([fields[name] for name in _SPHERICAL]))
    state = "cartesianInvalidState" if _CARTESIAN[0] in stored else "sphericalInvalidState"
    xyz[fields.get(state, 0) != 0] = np.nan
    if scan.isDefined("pose/rotation"):
        rotation = Rotation.from_quat([scan["pose"]["rotation"][part].value() for part in "xyzw"])
        xyz = rotation.apply(xyz)
        if fields.keys() >= set(_NORMALS):
            normals = rotation.apply(np.column_stack([fields[name] for name in _NORMALS]))
            fields.update(zip(_NORMALS, normals.T, strict=True))
    names = distinct([*AXES, *map(_plain_name, fields)])
    return dict(zip(names, [*(xyz + _translation(scan)).T, *fields.values()], strict=True))


def _translation(scan: Any) -> np.ndarray:
    posed = scan.isDefined("pose/translation")
    return np.array([scan["pose"]["translation"][axis].value() if posed else 0.0 for axis in AXES])


def _scaled(node: Any, values: np.ndarray) -> np.ndarray:
    if isinstance(node, libe57.IntegerNode):
        narrow = np.promote_types(np.min_scalar_type(node.minimum()), np.min_scalar_type(node.maximum()))
        return values.astype(narrow if narrow.kind in "iu" else np.int64)
    return values * node.scale() + node.offset() if isinstance(node, libe57.ScaledIntegerNode) else values


def _plain_name(name: str) -> str:
    return _PLAIN.get(name, "_".join(part.rpartition(":")[2] for part in name.split("/")))


def _e57_name(name: str) -> str:
    xml_name = name.encode("ascii", "replace").decode().replace("?", "_")
    return _STANDARD.get(name) or f"{_PREFIX}:{'' if xml_name[0].isalpha() else '_'}{xml_name}"


def check(cloud: Cloud) -> Fields:
    """The fields of another format as E57 would store them."""
    if isinstance(cloud.native, _Scans):
        return {}
    fields = flattened(spatial_fields(cloud, "E57"))
    if long := [name for name, values in fields.items() if not holds(np.float64, values)]:
        raise ValueError(f"E57 cannot be given the 64-bit integers in {long[0]!r}: write .las or .parquet")
    colors = dict(zip(color_fields(fields), RGB, strict=False))
    names = distinct(_e57_name(colors.get(name, name)) for name in fields)
    stored = dict(zip(names, fields.values(), strict=True))
    valid = np.logical_and.reduce([np.isfinite(fields[axis]) for axis in AXES])
    stored.update({name: np.where(valid, stored[name], 0).astype(np.float64) for name in _CARTESIAN})
    return stored if valid.all() else stored | {"cartesianInvalidState": np.where(valid, 0, _NO_RETURN)}


def _copy_file(source: Any, image: Any, scans: _Scans, added: Fields) -> None:
    """Copy everything in the source, poses and photographs included, and add the new fields to each scan."""
    for index in range(source.extensionsCount()):
        if source.extensionsPrefix(index) not in ("", _PREFIX):
            image.extensionsAdd(source.extensionsPrefix(index), source.extensionsUri(index))
    pending: list[dict[str, Any]] = []  # pairs of nodes whose bulk data must wait until both are in a file

    def copy_children(old: Any, new: Any, *skipped: str) -> None:
        for name in (name for name in get_fields(old) if name not in skipped):
            node, tables, blobs = copy_node(old[name], image)
            new.set(name, node)
            pending.extend(tables + blobs)

    copy_children(source.root(), image.root(), "data3D")
    start = 0
    for old, stored in zip(source.root()["data3D"], scans, strict=True):
        stop, scan = start + old["points"].childCount(), libe57.StructureNode(image)
        copy_children(old, scan, "points", "colorLimits" if _COLORS[0] in added else "")
        # A stored name that a new field needs is moved into the extension.
        moved = dict(zip(stored, make_room(map(_plain_name, stored), map(_plain_name, added)), strict=True))
        fields = {_e57_name(moved[name]) if name in added else name: stored[name] for name in stored}
        types = [copy_node(node, image)[0] for node in _leaves(old["points"]).values()]
        _add_scan(image, scan, fields | {name: values[start:stop] for name, values in added.items()}, types)
        start = stop
    for pair in pending:
        if isinstance(pair["in"], libe57.BlobNode):
            pair["out"].write(pair["in"].read_buffer(), 0, pair["in"].byteCount())
        else:
            _write_stored(image, pair["out"], _read_stored(source, pair["in"]))


def _add_scan(image: Any, scan: Any, fields: Fields, known_types: list[Any]) -> None:
    """Append a scan. ``known_types`` are the prototype's nodes for its first fields."""
    prototype = libe57.StructureNode(image)
    for index, (name, values) in enumerate(fields.items()):
        for end, character in enumerate(name):
            if character == "/" and not prototype.isDefined(name[:end]):
                prototype.set(name[:end], libe57.StructureNode(image))
        prototype.set(name, known_types[index] if index < len(known_types) else _type_for(image, values))
    points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
    scan.set("points", points)
    image.root()["data3D"].append(scan)
    _write_stored(image, points, fields)


def _type_for(image: Any, values: np.ndarray) -> Any:
    if values.dtype.kind == "f":
        return libe57.FloatNode(image, 0.0, libe57.E57_DOUBLE)
    low, high = int(values.min(initial=0)), int(values.max(initial=1))
    is_colour = values.dtype in (np.uint8, np.uint16)  # viewers take a colour's full scale from its type
    return libe57.IntegerNode(image, low, low, np.iinfo(values.dtype).max if is_colour else high)


def _write_stored(image: Any, points: Any, fields: Fields) -> None:
    doubles = {name: np.ascontiguousarray(values, np.float64) for name, values in fields.items()}
    if count := len(next(iter(doubles.values()))):
        writer = points.writer(_buffers(image, doubles))
        try:
            writer.write(count)
            writer.close()
        finally:
            del writer  # if a traceback kept it past its file's cancellation, the process would crash
