"""Join the scans that E57 and PTX hold, each taken from a station of its own."""

import numpy as np

from .cloud import AXES, Fields, merged


def joined_scans(scans: list[Fields], positions: list[np.ndarray]) -> tuple[Fields, np.ndarray | None]:
    """All the scans' fields, NaN where one lacks a field, and the position from which each row was seen."""
    sizes = [len(scan[AXES[0]]) for scan in scans]
    if len(scans) < 2:
        return (scans[0], positions[0]) if scans else ({}, None)
    fields = {
        name: np.concatenate(
            [
                scan[name] if name in scan else np.full(size, np.nan)
                for scan, size in zip(scans, sizes, strict=True)
            ]
        )
        for name in {name: None for scan in scans for name in scan}
    }
    return merged(fields, {"scan": np.repeat(range(len(scans)), sizes)}), np.repeat(positions, sizes, axis=0)
