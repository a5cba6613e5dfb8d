"""From a graph and the settings to the pencil that the solvers take."""

from ..backends.interface import Array, Backend, Graph
from ..settings import Settings
from ..sparse.graphs import Components
from ..sparse.laplacian import pencil_level
from .pencil import Pencil
from .regularised import regularised


def pencil_of(
    backend: Backend, graph: Graph, components: Components, settings: Settings, by_node: tuple[Array, ...]
) -> Pencil:
    """`by_node` has the arguments `counts` and `loops` of `pencil_level`, and `gained` of `regularised`."""
    counts, loops, gained = by_node
    level = pencil_level(backend, graph, settings.laplacian, counts, loops, components.number == 1)
    if settings.laplacian == "unnormalized":
        pencil = Pencil(backend, level, components, unit=float(level.degree.sum() / level.mass.sum()))
    else:
        pencil = Pencil(backend, level, components, may_be_rough=settings.affinity == "precomputed")
    return regularised(pencil, gained)
