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

from .fields import distinct

LONGEST_NAME = 30  # of the 32 bytes for a name, two are kept for a number after it

_LONGEST_UNTYPED = 7
_DESCRIPTIONS = b"LASF_Spec".ljust(16, b"\0") + (4).to_bytes(2, "little")  # their record's user and ID
_LENGTH_AT, _DATA_AT, _SET_ASIDE = 18, 52, "set aside"  # from the user on; and another user, as long
_RANGE_AT = (64, 88)  # where a description has its minimum and its maximum
_HAS_RANGE = 0b110  # the options that declare them


def opened_for_laspy(path: Path, head: bytes) -> BinaryIO:
    """The file, or a copy in which any descriptions that laspy would refuse are hidden until ``describe``."""
    record = b"".join(head.partition(_DESCRIPTIONS)[1:])
    length = int.from_bytes(record[_LENGTH_AT : _LENGTH_AT + 2], "little")
    if all(
        each.data_type or each.options <= _LONGEST_UNTYPED for each in _parsed(record[_DATA_AT:][:length])
    ):
        return path.open("rb")
    hidden = _SET_ASIDE.encode() + _DESCRIPTIONS[len(_SET_ASIDE) :]
    return io.BytesIO(path.read_bytes().replace(_DESCRIPTIONS, hidden, 1))


def describe(las: laspy.LasData) -> laspy.LasData:
    """Apply the descriptions that were set aside, if there are any."""
    for record in las.vlrs.get_by_id(_SET_ASIDE):
        las.vlrs.remove(record)
        described, point_format = ExtraBytesVlr(), laspy.PointFormat(las.point_format.id)
        described.extra_bytes_structs = _parsed(record.record_data)
        for each, field in zip(described.extra_bytes_structs, described.type_of_extra_dims(), strict=True):
            if not each.data_type:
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
    sizes = [min(_LONGEST_UNTYPED, left) for left in range(dimension.num_elements, 0, -_LONGEST_UNTYPED)]
    if len(sizes) == 1:
        return [dimension]
    names = distinct([dimension.name] + [dimension.name[:LONGEST_NAME]] * (len(sizes) - 1))
    return [
        dimension._replace(name=name, num_elements=size, num_bits=8 * size)
        for name, size in zip(names, sizes, strict=True)
    ]


def declare_ranges(header: laspy.LasHeader, records: np.ndarray) -> None:
    """Set each extra field's true range. laspy would give the first point's value for both ends."""
    for each in (each for each in header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs if each.data_type):
        values, no_data = records[each.format_name()].reshape(len(records), -1), each.no_data
        valid = (values == values) & (no_data is None or values != no_data)
        known = valid.any(axis=0).all()
        each.options = each.options | _HAS_RANGE if known else each.options & ~_HAS_RANGE
        for offset, extreme in zip(_RANGE_AT, (np.min, np.max) if known else (), strict=False):
            ends = [extreme(column[rows]) for column, rows in zip(values.T, valid.T, strict=True)]
            np.frombuffer(each, f"<{values.dtype.kind}8", len(ends), offset)[:] = ends


def _parsed(data: bytes) -> list[ExtraBytesStruct]:
    size = ExtraBytesStruct.size()
    return [ExtraBytesStruct.from_buffer_copy(data, start) for start in range(0, len(data) - size + 1, size)]
