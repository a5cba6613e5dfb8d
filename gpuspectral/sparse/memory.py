"""Refusing a graph that cannot fit, before it is allocated."""

from ..backends.interface import Backend

BYTES_PER_ENTRY = 20  # an index and a weight, the distances that they come from, and a repaired copy
ALWAYS_FITS = 1 << 28  # bytes; asking the device takes longer than building a graph this small


def approve_graph(backend: Backend, nodes: int, entries: int, cause: str) -> None:
    needed = entries * BYTES_PER_ENTRY
    if needed > ALWAYS_FITS and needed > (free := backend.free_bytes()):
        raise MemoryError(
            f"{cause} gives a graph of {entries:,} entries on {nodes:,} points, which needs "
            f"{needed / 1e9:,.1f} GB, and {backend.device} has {free / 1e9:,.1f} GB free. Use "
            "affinity='nearest_neighbors' with fewer neighbours, a smaller radius or a larger gamma, or "
            "gpuspectral.distributed"
        )
