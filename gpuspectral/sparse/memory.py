"""Refusing work that cannot fit, before it starts."""

from ..backends.interface import Backend

# These are what every fit takes at least, so that none is refused that would have run.
BYTES_PER_ENTRY = 16  # an index and a weight, and the neighbour lists or the coarser graphs beside them
BYTES_PER_VALUE = 16  # of an eigenvector: the solver's blocks of float32
ALWAYS_FITS = 1 << 24  # bytes; asking takes longer than work this small


def approve_graph(backend: Backend, nodes: int, entries: int, cause: str, columns: int = 0) -> None:
    """`columns` is how many eigenvectors will be sought on it."""
    for_graph, for_vectors = entries * BYTES_PER_ENTRY, nodes * columns * BYTES_PER_VALUE
    needed = for_graph + for_vectors
    if needed <= ALWAYS_FITS or backend.has_room(needed):
        return
    vectors = f", with {columns:,} eigenvectors," if columns else ""
    remedy = (
        "fewer clusters or components, a sample of the points,"
        if for_vectors > for_graph
        else "affinity='nearest_neighbors' with fewer neighbours, a smaller radius or a larger gamma,"
    )
    raise MemoryError(
        f"{cause} gives a graph of {entries:,} entries on {nodes:,} points, which{vectors} needs "
        f"{needed / 1e9:,.2f} GB, and {backend.device} has {backend.free_bytes() / 1e9:,.2f} GB free. Use "
        f"{remedy} or gpuspectral.distributed"
    )
