"""Aggregation multigrid: a starting block and a preconditioner from one hierarchy of graphs.

Merging nodes turns (L, M) into a smaller pencil of the same form (Livne and Brandt, 2012). The cycle adds
up a Jacobi step from every level, carried by smoothed interpolation (Vassilevski and Yang, 2014). It must be
symmetric: one that only smooths on the way up is cheaper, but on long thin graphs it stalls with a
preconditioned residual that looks converged.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..backends.interface import Array, Backend, Flag
from ..backends.interface.multigrid import Coarsening, Modes
from . import dense
from .pencil import Pencil, cast

MOST_DENSE = 2048  # the most nodes of the coarsest level; a larger one would save little
# The least, before the last merging: that keeps about a quarter, and must hold the block.
NODES_PER_COLUMN = 8


class Multigrid:
    """A preconditioner for blocks of this `width`. It holds only arrays, so Dask can move it."""

    def __init__(self, pencil: Pencil, width: int, nullity: int | None = None) -> None:
        """The cycle leaves out the first `nullity` eigenvectors, by default the pencil's null space."""
        backend, components = pencil.backend, pencil.components.number
        self.nullity = components if nullity is None else nullity
        # The deepest levels cost LOBPCG about an iteration each, so it pays to stop as soon as is affordable.
        affordable = int((backend.dense_per_sparse * pencil.level.graph.entries * width) ** (1 / 3))
        # The most weakly linked nodes join no others: they may be all that is left of a wanted vector.
        protected = 2 * width
        coarsest = max(NODES_PER_COLUMN * width, backend.free_size, min(affordable, MOST_DENSE))
        coarsening = backend.coarsen(cast(backend, pencil.level, np.float32), protected, coarsest)
        self.hierarchy = coarsening.hierarchy
        self.values, self.vectors = _coarsest_modes(backend, coarsening, components)
        self.first: Array | None = None  # the starting block on the second level, if there are enough modes
        if len(self.values) > width:
            self.first = self._carried_up(pencil, coarsening, width)
        self._modes: Modes | None = None

    def start(self, pencil: Pencil, out: Array) -> None:
        """Write the starting block on the finest level."""
        pencil.backend.interpolate(self.hierarchy, self.first, out)
        pencil.tally(pencil.level.graph.entries)

    def cycle(self, pencil: Pencil, rhs: Array, shift: Array, out: Array, skip: Flag = None) -> None:
        """out ≈ (L + shift M)⁻¹ rhs; `out` may be `rhs`. It is left to the caller to `tally` it."""
        if self._modes is None or self._modes.values.dtype != rhs.dtype:
            parts = self.values[self.nullity :], self.vectors[:, self.nullity :]
            self._modes = Modes(*(pencil.backend.from_host(part.astype(rhs.dtype, "C")) for part in parts))
        pencil.backend.cycle(self.hierarchy, self._modes, rhs, shift, out, skip)

    def tally(self, pencil: Pencil, cycles: int = 1) -> None:
        """Record the cycles' work.

        Q and Qᵀ each count as a pass over their level, though they are sparser.
        """
        entries = self.hierarchy.entries
        pencil.tally(cycles * (2 * sum(entries) - entries[-1]), cycles * (2 * len(entries) - 1))

    def _carried_up(self, pencil: Pencil, coarsening: Coarsening, width: int) -> Array:
        """The coarsest level's first eigenvectors, interpolated to the second level.

        Their order is unreliable, so a little of the later ones is mixed in.
        """
        backend, values = pencil.backend, np.maximum(self.values, np.spacing(self.values[-1]))
        mix = np.random.default_rng(0).standard_normal((len(values) - width, width)) / values[width:, None]
        mix *= 0.1 * np.sqrt(values[:width] / values[width]) / np.linalg.norm(mix, axis=0)
        mix = mix if isinstance(self.vectors, np.ndarray) else backend.from_host(mix)
        mixed = self.vectors[:, :width] + self.vectors[:, width:] @ mix
        block = backend.from_host(mixed.astype(np.float32, "C"))
        between = self.hierarchy.entries[1:-1]
        pencil.tally(2 * sum(between), 2 * len(between))
        return backend.carry_up(coarsening, block, 1e-3 * values[pencil.components.number])


def _coarsest_modes(backend: Backend, coarsening: Coarsening, components: int) -> tuple[np.ndarray, Array]:
    """The coarsest level's eigenvalues, on the host, and its eigenvectors, wherever its weights are.

    Merging never joins two components, so the level still has `components` of them.
    """
    weights, labels = coarsening.weights.astype(float), np.zeros(len(coarsening.mass), np.int32)
    weights = (weights + weights.T) / 2
    if components > 1:
        labels = connected_components(backend.to_host(weights > 0))[1]
    return dense.modes(backend, weights, coarsening.mass, labels, components)
