"""Comparisons of the operations on scanned surfaces, and of a whole segmentation."""

import numpy as np

from ..backends.interface import Graph
from ..backends.interface.sides import Sided, Sightings
from ..estimators.segmentation import SpectralSegmentation
from .pair import OnHost, Pair, identical, require

TURNED = np.array([[2, -1, 2], [2, 2, -1], [-1, 2, 2]]) / 3  # a rotation
PLANAR = 0.7  # a rougher neighbourhood's normal turns with the last bits of its covariance
PLANE_ERROR = 0.02  # float32 knows the small eigenvalues of points near a line only so well
ON_THRESHOLD = 5e-4  # of the values
SAME_SEGMENT = 0.99  # of the points; rounding moves a few at the borders


def compare_voxels(pair: Pair, rows: np.ndarray) -> None:
    centre, width = rows[0].astype(float), float(np.ptp(rows, axis=0).max()) or 1.0
    for limit in (2 * width, width / 3):
        pair.exact("bounds", rows, OnHost(centre), limit)
    pair.close("to_voxels", rows, OnHost(centre), OnHost(TURNED * 100 / width))
    count = len(rows) // 300 + 1
    pair.exact("group_boxes", pair.reference.group(np.arange(len(rows), dtype=np.int32) % count, count), rows)


def compare_runs(pair: Pair, size: int, count: int) -> None:
    random = np.random.default_rng(size)
    labels = np.sort(random.integers(count, size=size, dtype=np.int32))
    keys = random.permutation(labels).astype(np.uint64) + np.uint64(2**63)
    found, expected = pair.both("group_keys", keys)
    identical("group_keys", (found.labels, found.starts), (expected.labels, expected.starts))
    identical("group_keys, members", np.sort(found.members), np.arange(size, dtype=np.int32))
    require(np.diff(found.labels[found.members]) >= 0, "group_keys: the members are not by group")
    values = random.integers(-5, 5, size).astype(np.float32)  # with ties
    for each in (labels, random.permutation(labels)):
        pair.exact("least_of_groups", each, count + 1, values)


def compare_sides(pair: Pair, points: np.ndarray, sensor: np.ndarray) -> np.ndarray:
    """Gives where the planes of the edges reappear."""
    reference, indices = (
        pair.reference,
        pair.reference.tree_neighbours(points, min(12, len(points) - 1)).indices,
    )
    normals, roughness = reference.fit_planes(points, indices)
    normals *= np.where(((sensor - points) * normals).sum(axis=1) < 0, -1, 1)[:, None]
    _mostly("side_votes", *pair.both("side_votes", points, normals, roughness, indices))
    graph = reference.symmetrise(indices, np.ones(indices.shape, np.float32), False)
    found, onward = pair.both("off_edges", points, normals, graph)
    _mostly("off_edges", found, onward)
    lines, followed = (pair.close("sight_lines", points, each, OnHost(sensor)) for each in (None, onward))
    sightings = Sightings(points, normals, onward, reference.tree_neighbours(lines, 1, followed))
    found, ends = pair.both("reappearances", points, sightings, OnHost(sensor))
    _mostly("reappearances", found, ends)
    return ends


def compare_turning(pair: Pair, points: np.ndarray) -> np.ndarray:
    """With the lowest tenth as the ground. Gives the normals."""
    indices = pair.reference.tree_neighbours(points, min(24, len(points) - 1)).indices
    surface = Sided(
        points, *pair.reference.fit_planes(points, indices), points[:, 2] < np.quantile(points[:, 2], 0.1)
    )
    voters = indices[:, :4].copy()
    found, normals = pair.both("outward", surface, voters, pair.reference.side_votes(*surface[:3], voters))
    _mostly("outward", found, normals)
    return normals


def _mostly(what: str, found: np.ndarray, expected: np.ndarray) -> None:
    """A value within rounding of a threshold may fall to either side."""
    wrong = np.count_nonzero(~(abs(found - expected) < 1e-4))
    require(wrong <= ON_THRESHOLD * expected.size, f"{what}: {wrong} of {expected.size} values differ")


def compare_surfaces(pair: Pair, points: np.ndarray, listed: int, linked: int) -> None:
    neighbours = pair.reference.tree_neighbours(points, listed)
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
        pair.close("crease_weights", neighbours, linked, creases, features, 2.0, 0.1, 1e-4, scale=0)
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
    pairs = np.unique(found.labels_.astype(np.int64) << 32 | expected.labels_, return_counts=True)[1]
    same = np.sort(pairs)[-expected.n_segments_ :].sum() / len(points)
    require(same >= SAME_SEGMENT, f"only {same:.1%} of the points are in the same segment")
