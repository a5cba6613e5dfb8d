"""``gpuspectral check``: compares each stage of the CUDA path with NumPy, on the device at hand.

The tests run the same comparisons on awkward shapes; here they run on one ordinary input of each kind.
"""

import time
from collections.abc import Callable

import numpy as np

from ..backends import DeviceError, select, why_no_gpu
from ..backends.interface import Graph
from ..datasets import SCENE_CLUSTERS, embeddings, scene, yard
from . import blocks, centres, graphs, levels, merging, points, solver, surfaces
from .fits import compare_fits
from .pair import Mismatch, Pair

SIZE = 4000  # enough for many blocks in every kernel and for several multigrid levels
NEIGHBOURS = 12
WIDTH = 12  # the solver's block for a scene of this many clusters
PASSED, FAILED = 0, 1


def run(device: str = "auto") -> int:
    """Print a line for each stage. Fails if a stage differs, or if a GPU that was named cannot be used."""
    if device == "cpu":
        print("There is nothing to compare on the CPU: the NumPy path is the reference.")
        return PASSED
    if device == "auto" and (problem := why_no_gpu()):
        print(f"The CUDA path was not checked: {problem}.")
        print(f"Clustering will run on the CPU ({select('cpu').hardware}).")
        return PASSED
    try:
        pair = Pair(select("cuda" if device == "auto" else device))
    except DeviceError as error:
        print(f"The CUDA path was not checked: {error}.")
        return FAILED
    print(
        f"Comparing {pair.backend.device} ({pair.backend.hardware}) with NumPy; kernels compile on first use."
    )
    stages = _stages(pair)
    failed = [name for name, compare in stages.items() if not _passes(name, compare)]
    print(f"{len(failed)} of {len(stages)} stages FAILED." if failed else f"All {len(stages)} stages agree.")
    return FAILED if failed else PASSED


def _passes(name: str, compare: Callable[[], object]) -> bool:
    print(f"  {name:34}", end="", flush=True)
    start = time.perf_counter()
    try:
        compare()
    except Exception as error:  # a stage that cannot compile or launch is a finding, like a wrong answer
        print("FAILED", error if isinstance(error, Mismatch) else f"{type(error).__name__}: {error}")
        return False
    print(f"ok  {time.perf_counter() - start:5.1f} s")
    return True


def _stages(pair: Pair) -> dict[str, Callable[[], object]]:
    """Each stage's input is made by NumPy, so that one failure does not cause the next."""
    cloud = scene(SIZE, 0)[0].astype(np.float32)
    scan = yard(SIZE, 0)[0]
    voxels = (10 * scan).astype(np.float32)
    vectors = embeddings(SIZE // 8, 0)[0].astype(np.float32)
    lists = pair.reference.tree_neighbours(cloud, NEIGHBOURS)
    reach = float(np.median(lists.squared[:, -1]))
    wide_reach = float(np.median(pair.reference.tile_neighbours(vectors, NEIGHBOURS).squared[:, -1]))
    weights = (1 / (1 + lists.squared / reach)).astype(np.float32)
    graph: Graph = pair.reference.symmetrise(lists.indices, weights, False)
    starts = cloud[: 2 * SCENE_CLUSTERS].reshape(2, SCENE_CLUSTERS, -1)
    return {
        "preparing points": lambda: points.compare_preparation(pair, cloud, np.float32),
        "distinct points in order": lambda: points.compare_nodes(pair, np.r_[cloud, cloud[::9]]),
        "Morton order": lambda: points.compare_morton_keys(pair, cloud),
        "neighbours, few dimensions": lambda: points.compare_neighbours(
            pair, "tree_neighbours", cloud, NEIGHBOURS
        ),
        "neighbours, many dimensions": lambda: points.compare_neighbours(
            pair, "tile_neighbours", vectors, NEIGHBOURS
        ),
        "neighbours on tensor cores": lambda: points.compare_shortlists(pair, vectors, NEIGHBOURS),
        "sparse rows": lambda: points.compare_sparse(pair, vectors * (vectors > 0.1), NEIGHBOURS),
        "radius graph, few dimensions": lambda: points.compare_within(pair, "tree_within", cloud, reach),
        "radius graph, many dimensions": lambda: points.compare_within(
            pair, "tile_within", vectors, wide_reach
        ),
        "weights": lambda: graphs.compare_weights(pair, lists),
        "symmetrisation": lambda: graphs.compare_symmetrisation(pair, lists.indices, weights),
        "sparse assembly": lambda: graphs.compare_reshaping(pair, graph),
        "connected components": lambda: graphs.compare_components(pair, graph),
        "coarsening": lambda: graphs.compare_coarsening(pair, graph),
        "cluster tree": lambda: merging.compare_merging(pair, graph, paris=False, linked=True),
        "cluster tree of a network": lambda: merging.compare_wide_rounds(pair),
        "levels and their evidence": lambda: levels.compare_levels(pair, graph),
        "moving borders": lambda: merging.compare_borders(pair, graph, SCENE_CLUSTERS),
        "sparse products": lambda: blocks.compare_products(pair, graph, WIDTH),
        "multigrid smoothing": lambda: blocks.compare_multigrid(pair, graph, WIDTH),
        "multigrid hierarchy and cycle": lambda: solver.compare_hierarchy(pair, graph, WIDTH),
        "LOBPCG steps": lambda: solver.compare_iterations(pair, graph, WIDTH),
        "dense products": lambda: blocks.compare_dense(pair, (3, SIZE, WIDTH), 2, np.float32),
        "k-means sampling": lambda: centres.compare_sampling(pair, SIZE, SIZE // 4),
        "k-means seeding": lambda: centres.compare_seeding(pair, cloud, SCENE_CLUSTERS, 2),
        "k-means assignment": lambda: centres.compare_assignment(pair, cloud, None, starts),
        "voxels": lambda: surfaces.compare_voxels(pair, scan),
        "normals and creases": lambda: surfaces.compare_surfaces(pair, voxels, 24, 12),
        "runs of voxels": lambda: surfaces.compare_runs(pair, SIZE, SIZE // 50),
        "turning normals": lambda: surfaces.compare_turning(pair, voxels),
        "rasters": lambda: surfaces.compare_rasters(pair, (45, 70), 0.9),
        "terrain": lambda: surfaces.compare_terrain(pair, voxels),
        "shortest paths": lambda: surfaces.compare_paths(pair, graph),
        "whole segmentation": lambda: surfaces.compare_segmentations(pair.backend.device, scan),
        "k-means iterations": lambda: centres.compare_lloyd(pair, cloud, None, starts),
        "whole fit": lambda: compare_fits(pair.backend.device, cloud, n_clusters=SCENE_CLUSTERS),
    }
