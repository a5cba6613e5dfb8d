"""From a graph and the settings to the pencil that the solvers take."""

from ..backends.interface import Array, Backend, Graph
from ..settings import Settings
from ..sparse.graphs import Components
from ..sparse.laplacian import pencil_level
from .pencil import Pencil
from .regularised import regularised


def pencil_of(
    backend: Backend,
    graph: Graph,
    components: Components,
    settings: Settings,
    counts: Array | None,
    loops: Array | None,
    gained: Array | None,
) -> Pencil:
    """`counts` and `loops` are as in `pencil_level`, and `gained` as in `regularised`."""
    level = pencil_level(backend, graph, settings.laplacian, counts, loops, components.number == 1)
    if settings.laplacian == "unnormalized":
        pencil = Pencil(backend, level, components, unit=float(level.degree.sum() / level.mass.sum()))
    else:
        pencil = Pencil(backend, level, components, may_be_rough=settings.affinity == "precomputed")
    return regularised(pencil, gained)
