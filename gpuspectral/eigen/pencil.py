"""The eigenproblem as the solvers see it, and what they return."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from ..backends.interface import Array, Backend, Level
from ..backends.interface.blocks import PACK
from ..report import Report
from ..sparse.graphs import Components

PROBE_SWEEPS = 6
ROUGH_QUOTIENT = 0.35  # smoothed noise falls below 0.1 on a surface, and stays near 0.6 on a random graph


@dataclass(frozen=True)
class Spectrum:
    values: np.ndarray  # (count,) ascending, on the host
    vectors: Array  # (n, at least count), orthonormal under M; later columns are spare
    converged: bool = True


@dataclass
class Pencil:
    """(L, M) with its null space, and a tally of the products that have been spent on it."""

    backend: Backend
    level: Level
    components: Components
    unit: float = 1.0  # a typical degree over mass, which the largest eigenvalues are near
    may_be_rough: bool = False  # True for the normalised Laplacian of a graph that the caller gave
    ground: Array | None = None  # (n,) a positive diagonal that is added to L
    products: int = 0
    graph_passes: float = 0.0  # the entries that those products read, over the graph's

    @property
    def size(self) -> int:
        return self.level.graph.size

    @property
    def nullity(self) -> int:
        return self.components.number if self.ground is None else 0

    def tally(self, entries: int, products: int = 1) -> None:
        """Record some products with a graph. `entries` is how many they read together."""
        self.products += products
        self.graph_passes += entries / max(self.level.graph.entries, 1)

    def record(self, report: Report, spectrum: Spectrum) -> Spectrum:
        """Add the work, and whether it converged, to a report."""
        report.converged &= spectrum.converged
        report.products += self.products
        report.graph_passes += self.graph_passes
        return spectrum

    def apply(
        self, level: Level, block: Array, values: np.ndarray | None = None, out: Array | None = None
    ) -> Array:
        """L X − M X diag(values), where `level` is this pencil's own in the precision of the block."""
        self.tally(level.graph.entries)
        product = self.backend.laplacian_product(level, block, values, out)
        if self.ground is not None:
            product += self.ground[:, None] * block
        return product

    def is_rough(self) -> bool:
        """Whether smooth vectors are so few, as on a social network, that coarse levels add little."""
        if not self.may_be_rough:
            return False
        backend, level = self.backend, self.level
        x = backend.noise((self.size, 1), 0, level.mass.dtype) / backend.xp.sqrt(level.mass)[:, None]
        for _ in range(PROBE_SWEEPS):
            self.tally(level.graph.entries)
            x = backend.smooth(level, x, None, float(np.finfo(np.float32).eps))  # a lone node has no degree
        x -= (level.mass[:, None] * x).sum() / level.mass.sum()
        forms = backend.xp.stack([self.apply(level, x), level.degree[:, None] * x])
        stiffness, volume = backend.to_host((forms * x).sum(axis=(1, 2)))
        return bool(stiffness > ROUGH_QUOTIENT * volume)

    def for_multigrid(self, shift: float) -> "Pencil":
        """A pencil with no `ground` and the same L + shift M, since multigrid takes only pure Laplacians."""
        return self

    def restored(self, spectrum: Spectrum) -> Spectrum:
        """Undo any transformation of the problem, in a solver's result."""
        return spectrum

    def write_null_space(self, block: Array) -> None:
        """Fill a block with the null vectors, which are the components' indicators, and then zeros."""
        rows = np.eye(self.components.number, block.shape[1], dtype=block.dtype)
        rows[self.nullity :] = 0
        self.backend.take_rows(self.backend.from_host(rows), self.components.labels, block)


def cast(backend: Backend, level: Level, dtype: DTypeLike) -> Level:
    """The level in another precision. The degrees are summed anew, so that L's rows still sum to 0."""
    if level.degree.dtype == dtype:
        return level
    graph = level.graph.with_weights(level.graph.weights.astype(dtype))
    degree = backend.row_sums(graph)
    return Level(graph, degree, degree if level.mass is level.degree else level.mass.astype(dtype))


def block_width(count: int, components: int) -> int:
    """The columns of a block for `count` eigenvectors, as a multiple of PACK.

    Spare columns speed up the last wanted one, and catch an eigenvalue that the start ranked too high.
    """
    wanted = count - components
    return -(-(count + max(min(3, wanted + 1), wanted // 4)) // PACK) * PACK
