"""Carry a LAS file's waveform record into its labelled copy.

The record follows the points, and the header says where it is. Wider points move it. In LAS 1.4 it is
usually one of the extended records, which laspy copies; in 1.3 laspy does not read it.
"""

import os
import shutil
from pathlib import Path

import laspy

from .las_extent import EVLR_HEADER, read_integer

WAVEFORMS = 65_535  # the record's ID
_POINTER_AT, _ID_AT = 227, 18  # in the header, and in the record


def copy_waveforms(source: Path, old: laspy.LasData, target: Path) -> None:
    """The record ends the copy. The points' offsets, which are relative to it, stay valid."""
    start = old.header.start_of_waveform_data_packet_record
    with source.open("rb") as original, target.open("rb+") as copy:
        position, size = copy.seek(0, os.SEEK_END), original.seek(0, os.SEEK_END)
        if copied := [record for record in old.evlrs or [] if record.record_id == WAVEFORMS]:
            position -= EVLR_HEADER + len(copied[-1].record_data)
        elif start < size and read_integer(original, start + _ID_AT, 2) == WAVEFORMS:
            original.seek(start)
            shutil.copyfileobj(original, copy)
        else:  # programs that drop the record often leave the pointer
            position = 0
        copy.seek(_POINTER_AT)
        copy.write(position.to_bytes(8, "little"))
