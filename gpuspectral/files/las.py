"""LAS and LAZ, through laspy. The label is an extra dimension."""

import copy
import io
from pathlib import Path

import laspy
import numpy as np
from laspy.point.dims import DIMENSIONS_TO_TYPE, VERSION_TO_POINT_FMT

from .cloud import Cloud, color_fields, rescaled_colors, spatial_fields, storable
from .fields import AXES, RGB, Fields, distinct, field_key, flattened, holds, make_room
from .las_crs import add_crs, crs_of
from .las_extent import check_complete, checked_head
from .las_extra_bytes import LONGEST_NAME, declare_ranges, describe, in_pieces, opened_for_laspy
from .las_waveform import WAVEFORMS, copy_waveforms

_STORED_AXES, _CLASS = ("X", "Y", "Z"), "classification"
_WITH_COLOR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}  # the same point format with red, green and blue
_COLOR_SCALE = 257  # from 8 bits to the 16 that LAS specifies
_MOST_EXTRA_FIELDS = 336  # their descriptions must fit one record of 65,535 bytes, with five of ours
_GRID_STEPS = 2**31 - 2
_MOST_DECIMALS = 9


def read(path: Path) -> Cloud:
    with opened_for_laspy(path, checked_head(path)) as file, laspy.open(file, read_evlrs=False) as reader:
        check_complete(path, reader.header)
        las = describe(reader.read())
    names = [*AXES, *(name for name in las.point_format.dimension_names if name not in _STORED_AXES)]
    values = (np.asarray(las[name]) for name in names)
    return Cloud(dict(zip(distinct(names), values, strict=True)), AXES, crs=crs_of(las), native=las)


def check(cloud: Cloud) -> None:
    _as_las(cloud)


def check_name(name: str) -> None:
    """Refuse a name for the label that a reader would take for one of the format's own fields."""
    if field_key(name) in map(field_key, [*DIMENSIONS_TO_TYPE, *laspy.PointFormat(10).dimension_names]):
        raise ValueError(f"LAS has a field {name} of its own: the label needs another name, such as treeID")


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    check_name(next(iter(added)))
    las = _with_fields(_as_las(cloud), {name: values for name, values in added.items() if name != _CLASS})
    if _CLASS in added:  # from another format, classes that do not fit here are among the extra fields
        las[_CLASS] = np.where(np.isin(added[_CLASS], range(256)), added[_CLASS], 0).astype(np.uint8)
    compress = path.suffix.lower() == ".laz"  # in memory, since lazrs hides why a write to a file failed
    with io.BytesIO() if compress else path.open("wb") as file:
        # laspy leaves a header's text as bytes where it is not ASCII, and writes those only on "ignore".
        with laspy.LasWriter(file, las.header, compress, closefd=False, encoding_errors="ignore") as writer:
            writer.write_points(las.points)
            declare_ranges(writer.header, las.points.array)
            if las.evlrs:
                las.evlrs.sort(key=lambda record: record.record_id == WAVEFORMS)
                writer.write_evlrs(las.evlrs)
        if isinstance(file, io.BytesIO):
            path.write_bytes(file.getvalue())
    if las.header.start_of_waveform_data_packet_record:
        copy_waveforms(cloud.unchanged_path(), cloud.native, path)


def _with_fields(las: laspy.LasData, added: Fields) -> laspy.LasData:
    """A copy with wider records. The stored integers are copied, so no value passes through a float."""
    old = las.point_format
    stored_names = list(las.points.array.dtype.names)
    new_names = dict(zip(stored_names, make_room(stored_names, added), strict=True))
    colored = RGB[0] in added
    point_format = laspy.PointFormat(_WITH_COLOR.get(old.id, old.id) if colored else old.id)
    for moved in (d for d in old.dimensions if not d.is_standard or (colored and d.name in RGB)):
        point_format.dimensions += in_pieces(moved._replace(name=new_names[moved.name], is_standard=False))
    for name in (name for name in added if name not in RGB):
        point_format.add_extra_dimension(laspy.ExtraBytesParams(name, added[name].dtype))
    header = _header_for(las.header, point_format)
    points = laspy.ScaleAwarePointRecord.zeros(len(las.points), header=header)
    old_bytes, new_bytes = (each.array[:, None].view("u1") for each in (las.points, points))
    if colored:
        for name, (kind, start) in las.points.array.dtype.fields.items():
            new_start = points.array.dtype.fields[new_names[name]][1]
            new_bytes[:, new_start : new_start + kind.itemsize] = old_bytes[:, start : start + kind.itemsize]
    else:  # each old record is the start of its new one
        new_bytes[:, : old.size] = old_bytes
    for name, values in added.items():
        points.array[name] = values.astype(np.uint16) * _COLOR_SCALE if name in RGB else values
    return laspy.LasData(header, points)


def _header_for(original: laspy.LasHeader, point_format: laspy.PointFormat) -> laspy.LasHeader:
    header = copy.deepcopy(original)
    # A COPC index points into the old file's bytes. Without it the output is ordinary LAZ.
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    # laspy counts padding as keys, which PDAL then refuses.
    for keys in header.vlrs.get("GeoKeyDirectoryVlr"):
        keys.geo_keys_header.number_of_keys = sum(key.id > 0 for key in keys.geo_keys)
    fits = point_format.id in VERSION_TO_POINT_FMT.get(str(header.version), ())
    version = header.version if fits else laspy.LasHeader(point_format=point_format.id).version
    header.set_version_and_point_format(version, point_format)
    # laspy describes the extra fields afresh and forgets which value means "no data".
    described = {s.name: s for vlr in original.vlrs.get("ExtraBytesVlr") for s in vlr.extra_bytes_structs}
    for description in header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs:
        if description.data_type and description.name in described:
            description.no_data = described[description.name].no_data
    return header


def _as_las(cloud: Cloud) -> laspy.LasData:
    if isinstance(cloud.native, laspy.LasData):
        return cloud.native
    fields = flattened(spatial_fields(cloud, "LAS"))
    standard = _standard_colors(fields)
    header = laspy.LasHeader(version="1.4", point_format=7 if standard else 6)
    header.generating_software = "gpuspectral"
    add_crs(header, cloud.crs)
    located = np.logical_and.reduce([np.isfinite(fields[axis]) for axis in AXES])
    grid = _put_on_grid(header, fields)
    standard |= _standard_fields(header, fields)
    # Return numbers start at 1. A row with no position is stored at the grid's origin, and marked withheld.
    standard.setdefault("return_number", np.ones(len(cloud), np.uint8))
    standard.setdefault("number_of_returns", np.maximum(standard["return_number"], 1))
    standard["withheld"] = np.logical_or(standard.get("withheld", False), ~located)
    extra = _add_extra_fields(header, fields)
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(cloud), header=header))
    for name, values in (grid | extra).items():
        las.points.array[name] = values
    for name, values in standard.items():
        las[name] = values.astype(las.point_format.dimension_by_name(name).dtype or "u1")
    return las


def _put_on_grid(header: laspy.LasHeader, fields: Fields) -> Fields:
    """Take x, y and z out of ``fields`` as 32-bit integers, on the coarsest decimal grid that holds them.

    An axis that no grid holds (full floats, or NaN) also stays in ``fields``, as ``exact_x`` for example.
    """
    grid = {}
    for index, axis in enumerate(AXES):
        values = fields.pop(axis)
        finite = values[np.isfinite(values)].astype(np.float64)
        low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
        offset = np.round((low + high) / 2)
        reach = max(high - offset, offset - low, 1)
        finest = min(_MOST_DECIMALS, int(np.floor(np.log10(_GRID_STEPS / reach))))
        rounding = 2 * np.spacing(max(abs(low), abs(high)))
        for decimals in range(min(finest, 0), finest + 1):
            scale = 10.0**-decimals
            steps = np.round((values.astype(np.float64) - offset) / scale)
            if (abs(steps * scale + offset - values) <= rounding).all():
                break
        else:
            fields[f"exact_{axis}"] = values
        header.scales[index], header.offsets[index] = scale, offset
        grid[_STORED_AXES[index]] = np.where(np.isfinite(steps), steps, 0).astype(np.int32)
    return grid


def _standard_colors(fields: Fields) -> Fields:
    """Take the colour out of ``fields``, in LAS's 16 bits. If that would round it, the original stays too."""
    if not (names := color_fields(fields)):
        return {}
    stored = np.column_stack([fields[name] for name in names])
    if holds(np.uint16, stored):
        for name in names:
            del fields[name]
    return dict(zip(RGB, rescaled_colors(stored, np.uint16).T, strict=True))


def _standard_fields(header: laspy.LasHeader, fields: Fields) -> Fields:
    """Take out of ``fields`` those for which the point format has a place that holds their values."""
    own = header.point_format.standard_dimensions
    places = {field_key(d.name): d for d in own if d.name not in (*_STORED_AXES, *RGB)}
    standard = {}
    for name, values in list(fields.items()):
        place = places.pop(field_key(name), None)
        if place and holds(place.dtype or np.uint8, values) and values.max() <= place.max:
            standard[place.name] = fields.pop(name)
    return standard


def _add_extra_fields(header: laspy.LasHeader, fields: Fields) -> Fields:
    if len(fields) > _MOST_EXTRA_FIELDS:
        raise ValueError(f"LAS holds {_MOST_EXTRA_FIELDS} extra fields, not {len(fields)}: write .parquet")
    taken = [*header.point_format.dimension_names, *(header.point_format.dtype().names or ())]
    short = [name.encode()[:LONGEST_NAME].decode(errors="ignore") for name in fields]
    names = distinct(make_room(short, taken))
    extra = dict(zip(names, fields.values(), strict=True))
    header.add_extra_dims([laspy.ExtraBytesParams(name, storable(v.dtype)) for name, v in extra.items()])
    return extra
