"""What only a GPU can check: the CUDA tests on real hardware, and NVIDIA's compute-sanitizer."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import gpuspectral

from .. import inputs, scores
from ..case import Case, Outcome, Tool
from ..tools import command
from .interfaces import ELSEWHERE

POINTS = 1_531  # a prime, so that every last warp and tile is ragged
LIBRARY_KERNELS = ("cub", "thrust", "cupy_", "cublas", "nvjet", "gemm", "gemv")  # in their mangled names
# In a memory pool, an access past an array's end lands in its neighbour unseen.
SCRIPT = f"import cupy; cupy.cuda.set_allocator(None); from {__name__} import small_fits; small_fits('cuda')"


def _inputs(n: int) -> Iterator[tuple[Any, dict[str, Any]]]:
    scene, vectors = inputs.scene(n)[0], inputs.embeddings(n, 45, 4)[0]
    yield np.r_[scene, scene[:50], scene[:5] + 40, [[1e20, 0, 0]]], {}
    yield from ((scene, {"n_neighbors": count}) for count in (None, 100, 300))  # 300 exceed shared memory
    yield inputs.discs(n, 4)[0], {"affinity": "radius", "weights": "gaussian"}
    yield scene, {"affinity": "mutual_neighbors", "eigen_solver": "lanczos"}
    yield scene, {"eigen_tol": 1e-5, "laplacian": "unnormalized"}
    yield inputs.blobs(n, 27)[0], {"n_clusters": 27, "assign_labels": "kmeans"}
    yield inputs.blobs(n, 27)[0], {"n_clusters": "auto"}
    yield np.r_[vectors[::2] + 1000, vectors[1::2]], {}
    yield from ((vectors, {"neighbor_search": search}) for search in ("auto", "approximate"))
    yield vectors[: n // 3], {"affinity": "rbf"}
    yield scipy.sparse.random_array((n, 5000), density=0.01, format="csr", random_state=0), {}
    yield scipy.sparse.block_diag([inputs.power_law(n, 4)[0], np.zeros((3, 3))]), {"affinity": "precomputed"}


def small_fits(device: str, n: int = POINTS) -> None:
    """Runs that reach the kernels of every kind of fit."""
    for data, parameters in _inputs(n):
        model = (
            gpuspectral.SpectralClustering(4, device=device, random_state=0)
            .set_params(**parameters)
            .fit(data)
        )
        if isinstance(data, np.ndarray):
            model.predict(data[:77] * 1.001)
    scan = gpuspectral.datasets.yard(3 * n)[0]
    for scene in ("objects", "trees"):
        gpuspectral.SpectralSegmentation(scene=scene, device=device).fit(scan).recut(50).predict(scan[:77])


def _check(*words: str) -> Case:
    def call() -> Outcome:
        printed = command(words, cwd=Path(__file__).parents[2])
        return Outcome(None, ELSEWHERE | {"text": printed.strip().rpartition("\n")[2]})

    tool = Tool(lambda data, device: call, device="cuda")
    return Case("Checks on the GPU", lambda: (None, None), [tool], scores.nothing, repeat=False)


def _sanitizer(tool: str) -> Case:
    """Libraries probe for driver functions, which would pass for failed calls. Their races are not ours."""
    excluded = () if tool == "memcheck" else LIBRARY_KERNELS
    options = [word for name in excluded for word in ("--kernel-name-exclude", f"kns={name}")]
    options += [f"--tool={tool}", "--error-exitcode=1", "--report-api-errors=no"]
    return _check("compute-sanitizer", *options, sys.executable, "-c", SCRIPT)


# Each of the tests' processes holds a CUDA context of its own.
CHECKS = {"tests": _check(sys.executable, "-m", "pytest", "-q", "-m", "cuda", "--tb=short", "-n8")}
CHECKS |= {tool: _sanitizer(tool) for tool in ("memcheck", "racecheck", "synccheck")}
