"""Comparisons of the operations on scanned surfaces, and of a whole segmentation."""

from copy import copy
from typing import Any, cast

import numpy as np

from gpuspectral.backends.interface import Backend, Graph
from gpuspectral.estimators.segmentation import SpectralSegmentation
from gpuspectral.points.cloud import Frame
from gpuspectral.scans.operations import operations
from gpuspectral.scans.operations.rules import Sided
from gpuspectral.scans.sample import FARTHEST, box_of
from gpuspectral.scans.terrain import terrain_under

from .pair import OnHost, Pair, identical, require

TURNED = np.array([[2, -1, 2], [2, 2, -1], [-1, 2, 2]]) / 3  # a rotation
PLANAR = 0.7  # a rougher neighbourhood's normal turns with the last bits of its covariance
PLANE_ERROR = 0.02  # float32 knows the small eigenvalues of points near a line only so well
ON_THRESHOLD = 5e-4  # of the values
SAME_SEGMENT = 0.99  # of the points; rounding moves a few at the borders


class _WithScans:
    """A backend that has the scans' own operations too."""

    def __init__(self, backend: Backend) -> None:
        self._owners = operations(backend), backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._owners[not hasattr(self._owners[0], name)], name)


def _with_scans(pair: Pair) -> Pair:
    pair = copy(pair)
    pair.backend, pair.reference = (
        cast(Backend, _WithScans(each)) for each in (pair.backend, pair.reference)
    )
    return pair


def compare_voxels(pair: Pair, rows: np.ndarray) -> None:
    centre, width = rows[0].astype(float), float(np.ptp(rows, axis=0).max()) or 1.0
    for limit in (2 * width, width / 3):
        frame = Frame(centre, FARTHEST / limit, cosine=False)
        near = rows[(abs(rows - centre) <= FARTHEST / frame.scale).all(axis=1)].astype(float)
        for backend in (pair.backend, pair.reference):
            found = box_of(backend, backend.from_host(rows), frame)
            identical("box_of", found, np.array([near.min(axis=0), near.max(axis=0)]))
    pair.close("to_voxels", rows, OnHost(centre), OnHost(TURNED * 100 / width))
    count = len(rows) // 300 + 1
    pair.exact("group_boxes", pair.reference.group(np.arange(len(rows), dtype=np.int32) % count, count), rows)


def compare_least(pair: Pair, size: int, count: int) -> None:
    random = np.random.default_rng(size)
    labels = np.sort(random.integers(count, size=size, dtype=np.int32))
    values = random.integers(-5, 5, size).astype(np.float32)  # with ties
    for each in (labels, random.permutation(labels)):
        pair.exact("least_of_groups", each, count + 1, values)


def compare_rasters(pair: Pair, shape: tuple[int, int], gaps: float) -> None:
    pair, random = _with_scans(pair), np.random.default_rng(shape)
    surface = random.normal(0, 3, shape).cumsum(axis=0).astype(np.float32)
    pair.close("filled", np.where(random.random(shape) < gaps, np.float32(np.inf), surface), scale=10)
    for first, last in ((1, 1), (3, 6)):
        pair.close("openings", surface, first, last, 0.3)


def compare_terrain(pair: Pair, points: np.ndarray) -> None:
    """The same code runs on both, but on two libraries' filters."""
    with pair.backend.active():
        terrain, ground = terrain_under(pair.backend, pair.backend.from_host(points), 20, None)
        found = pair.backend.to_host(terrain.heights), pair.backend.to_host(ground)
    terrain, ground = terrain_under(pair.reference, points, 20, None)
    same = np.mean((abs(found[0] - terrain.heights) < PLANE_ERROR) & (found[1] == ground))
    require(same >= SAME_SEGMENT, f"terrain: only {same:.1%} of the heights agree")


def compare_turning(pair: Pair, points: np.ndarray) -> np.ndarray:
    """With the lowest tenth as the ground. Gives the normals."""
    indices = pair.reference.tree_neighbours(points, min(24, len(points) - 1)).indices
    surface = Sided(
        points, *pair.reference.fit_planes(points, indices), points[:, 2] < np.quantile(points[:, 2], 0.1)
    )
    found, normals = _with_scans(pair).both("outward", surface, indices[:, :4].copy())
    wrong = np.count_nonzero(~(abs(found - normals) < 1e-4))  # a vote at a threshold may fall to either side
    require(wrong <= ON_THRESHOLD * normals.size, f"outward: {wrong} of {normals.size} values differ")
    return normals


def compare_surfaces(pair: Pair, points: np.ndarray, listed: int, linked: int) -> None:
    pair, neighbours = _with_scans(pair), pair.reference.tree_neighbours(points, listed)
    found, planes = pair.both("fit_planes", points, neighbours.indices)
    require(
        abs(found.roughness - planes.roughness) < PLANE_ERROR + planes.roughness**2 / 4,
        "fit_planes: roughness",
    )
    require(abs(np.linalg.norm(found.normals, axis=1) - 1) < 1e-5, "fit_planes: a normal is no unit vector")
    sines = np.linalg.norm(np.cross(found.normals, planes.normals), axis=1)
    require(sines[planes.roughness < PLANAR] < PLANE_ERROR, "fit_planes: normals differ")

    creases = pair.close("creases", points, planes, neighbours, linked, scale=1)
    for features in (None, planes.normals):
        pair.close("crease_weights", neighbours, linked, creases, features, 0.1, scale=0)
    facing = np.where(points[:, :1] > 0, planes.normals, -planes.normals)
    turned = pair.both("fit_planes", points, neighbours.indices, facing)[0].normals
    require((turned * facing).sum(axis=1) > -1e-6, "fit_planes: a normal faces away")


def compare_paths(pair: Pair, graph: Graph) -> None:
    seeds = np.full(graph.size, -1, np.int32)
    seeds[::97] = np.arange(len(seeds[::97])) % 5
    pair.exact("nearest_seed", graph.with_weights(3 * graph.weights.astype(np.float32)), seeds)


def compare_segmentations(device: str, points: np.ndarray, **parameters: object) -> None:
    found, expected = (
        SpectralSegmentation(device=each).set_params(**parameters).fit(points) for each in (device, "cpu")
    )
    require(
        found.n_segments_ == expected.n_segments_, f"{found.n_segments_} segments for {expected.n_segments_}"
    )
    pairs = np.unique((found.labels_.astype(np.int64) << 32) + expected.labels_, return_counts=True)[1]
    same = np.sort(pairs)[-expected.n_segments_ - 1 :].sum() / len(points)
    require(same >= SAME_SEGMENT, f"only {same:.1%} of the points are in the same segment")
