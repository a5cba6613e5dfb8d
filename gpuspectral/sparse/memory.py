"""Refusing work that cannot fit, before it starts."""

from ..backends.interface import Backend

ALWAYS_FITS = 1 << 24  # bytes; asking takes longer than work this small


def approve_graph(
    backend: Backend, nodes: int, entries: int, cause: str, columns: int = 0, tree: bool = False
) -> None:
    """Raise MemoryError unless the graph fits, with `columns` eigenvectors and, if asked, its tree."""
    for_graph = entries * backend.bytes_per_entry + tree * nodes * backend.bytes_per_leaf
    for_vectors = nodes * columns * backend.bytes_per_value
    vectors = f", with {columns:,} eigenvectors," if columns else ""
    subject = f"{cause} gives a graph of {entries:,} entries or more on {nodes:,} points, which{vectors}"
    remedy = "a graph of fewer neighbours, a smaller radius, a larger gamma, a sample of the points,"
    if for_vectors > for_graph:
        remedy = "fewer clusters or components, a sample of the points,"
    approve(backend, for_graph + for_vectors, subject, f"Use {remedy} or gpuspectral.distributed")


def approve(backend: Backend, needed: int, subject: str, advice: str) -> None:
    """Raise MemoryError unless this many bytes can be had."""
    if needed > ALWAYS_FITS and not backend.has_room(needed):
        raise MemoryError(
            f"{subject} needs {needed / 1e9:,.2f} GB, and {backend.device} has "
            f"{backend.free_bytes() / 1e9:,.2f} GB free. {advice}"
        )
