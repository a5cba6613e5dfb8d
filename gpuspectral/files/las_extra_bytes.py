"""The extra fields of a LAS record, where laspy needs help: their range, and bytes of no declared type.

The description of an untyped field has its length where others have their options. From 8 bytes up, laspy
takes that length for a scale or an offset, and refuses the file.
"""

import io
from pathlib import Path
from typing import BinaryIO

import laspy
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct, ExtraBytesVlr

from .cloud import distinct
from .las_extent import VLR_COUNT_AT, VLR_HEADER, read_integer

LONGEST_NAME = 30  # of the 32 bytes for a name, two are kept for a number after it

_LONGEST_UNTYPED = 7
_HEADER_SIZE_AT = 94
_USER_AT, _LENGTH_AT = 2, 20  # in a variable-length record
_DESCRIPTIONS = b"LASF_Spec".ljust(16, b"\0") + (4).to_bytes(2, "little")  # their record's user and ID
_SET_ASIDE = "set aside"
_RANGE_AT = (64, 88)  # where a description has its minimum and its maximum
_HAS_RANGE = 0b110  # the options that declare them


def opened_for_laspy(path: Path) -> BinaryIO:
    """The file, or a copy in which any descriptions that laspy would refuse are hidden until ``describe``."""
    with path.open("rb") as file:
        position = read_integer(file, _HEADER_SIZE_AT, 2)
        for _ in range(read_integer(file, VLR_COUNT_AT, 4)):
            length = read_integer(file, position + _LENGTH_AT, 2)
            file.seek(position)
            record = file.read(VLR_HEADER + length)
            if record[_USER_AT:].startswith(_DESCRIPTIONS) and any(
                map(_is_too_long, _parsed(record[VLR_HEADER:]))
            ):
                copy = io.BytesIO(path.read_bytes())
                copy.seek(position + _USER_AT)
                copy.write(_SET_ASIDE.encode())
                copy.seek(0)
                return copy
            position += VLR_HEADER + length
    return path.open("rb")


def describe(las: laspy.LasData) -> laspy.LasData:
    """Apply the descriptions that were set aside, if there are any."""
    for record in las.vlrs.get_by_id(_SET_ASIDE):
        las.vlrs.remove(record)
        described, point_format = ExtraBytesVlr(), laspy.PointFormat(las.point_format.id)
        described.extra_bytes_structs = _parsed(record.record_data)
        for description, field in zip(
            described.extra_bytes_structs, described.type_of_extra_dims(), strict=True
        ):
            if not description.data_type:
                field.scales = field.offsets = None
            point_format.add_extra_dimension(field)
        if rest := las.point_format.size - point_format.size:
            point_format.add_extra_dimension(laspy.ExtraBytesParams("ExtraBytes", f"{rest}u1"))
        las.header.point_format = point_format
        records = las.points.array.view(point_format.dtype())
        return laspy.LasData(las.header, laspy.PackedPointRecord(records, point_format))
    return las


def in_pieces(dimension: laspy.DimensionInfo) -> list[laspy.DimensionInfo]:
    """Split an untyped field into pieces that laspy can read back.

    It cannot be left undescribed, because the label comes after it.
    """
    count = dimension.num_elements
    sizes = [min(_LONGEST_UNTYPED, count - start) for start in range(0, count, _LONGEST_UNTYPED)]
    if len(sizes) == 1:
        return [dimension]
    names = distinct([dimension.name] + [dimension.name[:LONGEST_NAME]] * (len(sizes) - 1))
    return [
        dimension._replace(name=name, num_elements=size, num_bits=8 * size)
        for name, size in zip(names, sizes, strict=True)
    ]


def declare_ranges(header: laspy.LasHeader, records: np.ndarray) -> None:
    """Set each extra field's true range. laspy would give the first point's value for both ends."""
    for description in header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs:
        if not description.data_type:
            continue
        values, no_data = records[description.format_name()], description.no_data
        valid = [
            column[(column == column) & (no_data is None or column != no_data[index])]
            for index, column in enumerate(values.reshape(len(values), -1).T)
        ]
        description.options &= ~_HAS_RANGE
        if all(map(len, valid)):
            description.options |= _HAS_RANGE
            for offset, extreme in zip(_RANGE_AT, (np.min, np.max), strict=True):
                np.frombuffer(description, f"<{values.dtype.kind}8", len(valid), offset)[:] = [
                    *map(extreme, valid)
                ]


def _parsed(data: bytes) -> list[ExtraBytesStruct]:
    size = ExtraBytesStruct.size()
    return [ExtraBytesStruct.from_buffer_copy(data, start) for start in range(0, len(data) - size + 1, size)]


def _is_too_long(description: ExtraBytesStruct) -> bool:
    return not description.data_type and description.options > _LONGEST_UNTYPED
