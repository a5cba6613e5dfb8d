"""Eigensolvers alone, on one graph and at one accuracy.

A peer gets the normalised Laplacian ready made, in gpuspectral's cache-friendly row order, and a tolerance
found by trial with the answer in hand. Its time is that of its fastest accurate try. Our time includes
building the multigrid hierarchy.
"""

from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from gpuspectral import pipeline
from gpuspectral.backends import select
from gpuspectral.eigen.pencil import Pencil
from gpuspectral.eigen.solve import smallest_eigenpairs
from gpuspectral.report import Report
from gpuspectral.settings import Settings
from gpuspectral.sparse.laplacian import laplacian_graph

from . import scores
from .cases import Case
from .meter import Meter, Outcome
from .targets import Record
from .tools import Ours, Tool

REFERENCE_TOLERANCE = 5e-4  # of the residual: eigenvalues good to six digits, in float64
TOLERANCES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4)  # of the largest wanted eigenvalue


class Problem:
    """A case's graph, and a judge of vectors that takes no solver's word for their eigenvalues."""

    def __init__(self, case: Case, points: np.ndarray, device: str) -> None:
        self.backend, self.count, self._settings = select(device), case.clusters, Settings(case.clusters)
        backend = self.backend
        with backend.active():
            rows = backend.from_host(points)
            self.network = pipeline.build_network(backend, rows, None, self._settings, Report(device))
            pencil = self.pencil()
            graph = laplacian_graph(backend, pencil.level, "unnormalized")
            parts = (backend.to_host(part) for part in (graph.weights, graph.indices, graph.indptr))
            self.root = np.sqrt(backend.to_host(pencil.level.mass).astype(float))
            exact = smallest_eigenpairs(pencil, self.count, tolerance=REFERENCE_TOLERANCE)
        # Degrees that were rounded to float32 would move the eigenvalues by more than a solver may.
        matrix = scipy.sparse.csr_matrix(tuple(parts), dtype=float)
        matrix.setdiag(matrix.diagonal() - matrix @ np.ones(len(self.root)))
        matrix.data /= np.repeat(self.root, np.diff(matrix.indptr)) * self.root[matrix.indices]
        self.laplacian, self.exact = matrix, exact.values

    def pencil(self) -> Pencil:
        return pipeline.make_pencil(self.backend, self.network, self._settings)

    def solve(self) -> Outcome:
        with self.backend.active():
            pencil = self.pencil()
            vectors = smallest_eigenpairs(pencil, self.count).vectors
        return Outcome(vectors, {"products": pencil.products, "graph_passes": pencil.graph_passes})

    def score(self, vectors: Any, generalised: bool = False) -> Record:
        """By the Ritz values of their span."""
        vectors = scores.on_host(vectors)[:, : self.count].astype(float)
        if generalised:
            vectors *= self.root[:, None]
        try:
            values = scipy.linalg.eigvalsh(vectors.T @ (self.laplacian @ vectors), vectors.T @ vectors)
        except (ValueError, np.linalg.LinAlgError):  # they hold NaN, or repeat each other
            return {"accurate": False}
        return scores.of_eigenvalues(values, self.exact)


def measure(case: Case, tool: Tool, meter: Meter, points: np.ndarray) -> None:
    problem = Problem(case, points, "cuda" if tool.gpu else "cpu")
    if isinstance(tool, Ours):
        meter.measure(problem.solve, partial(problem.score, generalised=True))
        return
    del problem.network  # or it would count towards the peer's memory
    best: Record = {}
    tolerances: tuple[float, ...] = TOLERANCES
    for lanczos in tool.lanczos:
        matrix = tool.place(problem.laplacian.astype(lanczos["dtype"]))
        for tolerance in tolerances:
            call = partial(_solve, tool, matrix, problem, tolerance, lanczos["ncv"])
            record = meter.first(call, problem.score) | {"settings": lanczos | {"tolerance": tolerance}}
            if record["accurate"] and not best:  # the very first call also loaded the library's kernels
                meter.keep(record)
                record = meter.warm(call, record)
            best = min(best or record, record, key=_rank)
            meter.keep(best)
            if record["accurate"]:
                tolerances = (tolerance,)
                break
        if not best["accurate"]:
            break


def _solve(tool: Tool, matrix: Any, problem: Problem, tolerance: float, ncv: int) -> Outcome:
    return Outcome(tool.eigenvectors(matrix, problem.count, tolerance, float(problem.exact[-1]), ncv))


def _rank(record: Record) -> tuple[bool, float]:
    return (False, record["seconds"]) if record["accurate"] else (True, record.get("error", np.inf))
