"""Check that a LAS or LAZ file holds what its header claims.

laspy returns what it finds without an error, and makes up as many records as a damaged count claims.
lazrs aborts the process on a damaged chunk table.
"""

from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs

from .cloud import require_count

_VLR_HEADER, _VLR_COUNT_AT, _POINTS_OFFSET_AT = 54, 100, 96
EVLR_HEADER, _EVLR_LENGTH_AT = 60, 20
_UNCHUNKED = 1  # the oldest compressor, which has no chunk table
_OFFSET_SIZE = 8  # compressed points start with the offset of their chunk table
_OFFSET_AT_END = 2**64 - 1  # left by a writer that could not seek back


def checked_head(path: Path) -> bytes:
    """The header and the records before the points."""
    with path.open("rb") as file:
        if file.read(4) != b"LASF":
            raise ValueError("a LAS or LAZ file starts with 'LASF'")
        room = min(read_integer(file, _POINTS_OFFSET_AT, 4), path.stat().st_size)
        if (count := read_integer(file, _VLR_COUNT_AT, 4)) * _VLR_HEADER > room:
            raise ValueError(f"the header claims {count:,} records: it is truncated or damaged")
        file.seek(0)
        return file.read(room)


def check_complete(path: Path, header: laspy.LasHeader) -> None:
    size, position = path.stat().st_size, header.start_of_first_evlr
    with path.open("rb") as file:
        room = max((min(size, position) if header.number_of_evlrs else size) - header.offset_to_point_data, 0)
        compressed = room and header.are_points_compressed and header.point_count
        held = _compressed_room(file, header, size) if compressed else room // header.point_format.size
        require_count(header.point_count, min(header.point_count, held))
        for _ in range(header.number_of_evlrs):  # these may hold the coordinate system
            position += EVLR_HEADER + read_integer(file, min(position + _EVLR_LENGTH_AT, size), 8)
            if position > size:
                raise ValueError("it is truncated in the records that follow its points")


def _compressed_room(file: BinaryIO, header: laspy.LasHeader, size: int) -> int:
    description = header.vlrs.get("LasZipVlr")[0].record_data
    if description[0] == _UNCHUNKED:
        return header.point_count
    table_at = read_integer(file, header.offset_to_point_data, 8)
    if table_at == _OFFSET_AT_END:
        table_at = read_integer(file, size - _OFFSET_SIZE, 8)
    chunk_bytes = table_at - header.offset_to_point_data - _OFFSET_SIZE
    # Each chunk starts with one uncompressed point; the last may be empty.
    most_chunks = chunk_bytes // header.point_format.size + 1
    if chunk_bytes > 0 and table_at < size and read_integer(file, table_at + 4, 4) <= most_chunks:
        file.seek(header.offset_to_point_data)
        chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(description))
        if sum(length for _, length in chunks) <= chunk_bytes:
            return sum(points for points, _ in chunks)
    raise ValueError("its compressed points are truncated or damaged")


def read_integer(file: BinaryIO, position: int, size: int) -> int:
    file.seek(position)
    return int.from_bytes(file.read(size), "little")
