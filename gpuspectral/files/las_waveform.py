"""Carry a LAS file's waveform record into its labelled copy.

The record follows the points, and the header says where it is. Wider points move it. In LAS 1.4 it is
usually one of the extended records, which laspy copies; in 1.3 laspy does not read it.
"""

import os
import shutil
from pathlib import Path
from typing import BinaryIO

import laspy

from .las_extent import EVLR_HEADER, EVLR_LENGTH_AT, read_integer

_POINTER_AT = 227  # in the header
_RECORD_ID, _RECORD_ID_AT = 65_535, 18


def copy_waveforms(source: Path, old: laspy.LasHeader, target: Path, new: laspy.LasHeader) -> None:
    """Copy the record and update the header's pointer. The points' offsets, relative to it, stay valid."""
    with source.open("rb") as original, target.open("rb+") as copy:
        position = _among_extended_records(copy, new)
        if not position and _starts_record(original, old.start_of_waveform_data_packet_record, old):
            position = copy.seek(0, os.SEEK_END)
            original.seek(old.start_of_waveform_data_packet_record)
            shutil.copyfileobj(original, copy)
        copy.seek(_POINTER_AT)
        copy.write(position.to_bytes(8, "little"))


def _among_extended_records(file: BinaryIO, header: laspy.LasHeader) -> int:
    """The record's position, or 0."""
    position = header.start_of_first_evlr
    for _ in range(header.number_of_evlrs):
        if _starts_record(file, position, header):
            return position
        position += EVLR_HEADER + read_integer(file, position + EVLR_LENGTH_AT, 8)
    return 0


def _starts_record(file: BinaryIO, position: int, header: laspy.LasHeader) -> bool:
    """Whether the waveform record is really there: programs that drop it often leave the pointer."""
    within = header.offset_to_point_data <= position < os.fstat(file.fileno()).st_size
    return within and read_integer(file, position + _RECORD_ID_AT, 2) == _RECORD_ID
