"""A sample of a scan's distinct rows, picked by a hash of their places in the scan's box.

Neither the rows' order nor their unit changes it, dropping a few rows drops only a few of it, and the
samples of a scan's chunks make up the sample of the whole.
"""

from typing import NamedTuple

import numpy as np

from ..backends.interface import Array, Backend
from ..backends.interface.surfaces import VOXEL_REACH
from ..points.cloud import Frame, check_finite, choose_frame
from .arrays import where

SMALLEST, LARGEST = 2048, 65536  # rows in a sample; the median spacing of the smallest is good to 2%
ONE_IN = 256  # rows is sampled between those limits, so that a wide survey's sample still shows its trees
FARTHEST = 1000  # typical distances from the centre; a row past this has no say in the box
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # multiplicative hashing (Knuth)


class Sample(NamedTuple):
    """On the host, by rising hash, so that its first rows are a sample too."""

    rows: np.ndarray  # (m, 3) float64
    box: np.ndarray  # (2, 3) the scan's least and greatest coordinates
    distinct: float  # an estimate of the scan's distinct rows


def sample_of(backend: Backend, rows: Array) -> Sample:
    box = box_of(backend, rows, choose_frame(backend, rows, cosine=False))
    return combined([picked(backend, rows, box, len(rows))], box, len(rows))


def box_of(backend: Backend, rows: Array, frame: Frame) -> np.ndarray:
    """The least and greatest coordinates, but for far outliers. Raises if a row is not finite."""
    xp, limit = backend.xp, FARTHEST / frame.scale
    columns = rows.T.copy()  # both libraries reduce a strided column slowly
    ends = xp.stack([end(column) for end in (xp.min, xp.max) for column in columns])
    box = backend.to_host(ends).astype(float).reshape(2, 3)
    if (abs(box - frame.centre) <= limit).all():  # which a row with NaN or infinity fails too
        return box
    check_finite(backend, rows)
    in_x, in_y, in_z = abs(columns - backend.from_host(frame.centre[:, None])) <= limit
    near = where(backend, in_x & in_y & in_z)
    return box_of(backend, rows[near], frame) if len(near) else np.tile(frame.centre, (2, 1))


def picked(backend: Backend, rows: Array, box: np.ndarray, total: int) -> tuple[np.ndarray, np.ndarray]:
    """The hashes and the rows that these may contribute to the sample of a scan of `total` rows."""
    width = float(np.ptp(box, axis=0).max()) or 1.0
    keys = backend.to_voxels(rows, box[0], np.eye(3) * (VOXEL_REACH - 1) / width).keys * SCRAMBLE
    hashes, wanted = (keys ^ keys >> np.uint64(32)) * SCRAMBLE, _size(total)
    share = min(9 * wanted / (8 * len(rows)), 1)
    while True:
        low = where(backend, hashes <= np.uint64(min(int(share * 2**64), 2**64 - 1)))
        low = low[backend.xp.unique(hashes[low], return_index=True)[1]] if len(low) else low
        if len(low) >= wanted or share == 1:
            return backend.to_host(hashes[low[:wanted]]), backend.to_host(rows[low[:wanted]])
        share = min(2 * share * wanted / max(len(low), 1), 1)  # many rows were copies


def combined(picks: list[tuple[np.ndarray, np.ndarray]], box: np.ndarray, total: int) -> Sample:
    """The sample of the whole, whose greatest hash counts the distinct rows (Bar-Yossef et al., 2002)."""
    hashes, rows = map(np.concatenate, zip(*picks, strict=True))
    hashes, first = (each[: _size(total)] for each in np.unique(hashes, return_index=True))
    distinct = len(hashes) * (2**64 / float(hashes[-1]) if len(hashes) == _size(total) else 1)
    return Sample(rows[first].astype(float), box, min(distinct, total))


def _size(total: int) -> int:
    return min(max(total // ONE_IN, SMALLEST), LARGEST)
