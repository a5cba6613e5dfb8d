"""The benchmark's inputs. Each function returns ``(data, labels)``; rows labelled −1 are not scored.

Points are float32 and come in random order. They are drawn in threads, a chunk at a time, and do not depend
on the number of threads. The clusters touch: separate ones would leave the eigensolver nothing to do.
"""

import gzip
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from .case import Unavailable

Labelled = tuple[np.ndarray, np.ndarray]

CHUNK_VALUES = 1 << 19
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
SCENE_CLUSTERS = 9


def scene(n: int, seed: int = 0) -> Labelled:
    """Eight spheres that sink a little into a sheet, which holds half of the points.

    A normalised cut rightly shares the sheet out among the spheres, so it is not scored.
    """
    centres = np.array([(x, y, 0.84) for x in (1.5, 4.5, 7.5, 10.5) for y in (1.5, 4.5)], np.float32)

    def draw(rng: np.random.Generator, count: int) -> Labelled:
        labels = np.maximum(rng.integers(-len(centres), len(centres), count), -1)
        normal = rng.standard_normal((count, 3), np.float32)
        sheet = rng.random((count, 3), np.float32) * np.array([12, 6, 0], np.float32)
        sheet[:, 2] = 0.002 * normal[:, 2]
        return np.where(labels[:, None] < 0, sheet, centres[labels] + 0.85 * _unit(normal)), labels

    return _in_chunks(n, 3, seed, draw)


def discs(n: int, clusters: int) -> Labelled:
    """Unit discs on a grid in the plane, each joined to the next by a neck a fifth of its width."""
    centres = 1.96 * _grid(clusters, 2)

    def draw(rng: np.random.Generator, count: int) -> Labelled:
        labels, radii = rng.integers(clusters, size=count), np.sqrt(rng.random((count, 1), np.float32))
        return centres[labels] + radii * _unit(rng.standard_normal((count, 2), np.float32)), labels

    return _in_chunks(n, 2, 0, draw)


def blobs(n: int, clusters: int) -> Labelled:
    """Gaussians on a grid in space, five standard deviations apart."""
    centres = 5 * _grid(clusters, 3)

    def draw(rng: np.random.Generator, count: int) -> Labelled:
        labels = rng.integers(clusters, size=count)
        return centres[labels] + rng.standard_normal((count, 3), np.float32), labels

    return _in_chunks(n, 3, 0, draw)


def embeddings(n: int, dimensions: int, clusters: int, intrinsic: int = 16) -> Labelled:
    """Unit vectors from overlapping Gaussians that lie near a subspace of `intrinsic` dimensions.

    Learned embeddings vary in far fewer directions than they have. With `intrinsic` equal to `dimensions`,
    a cluster has no structure that a search could use.
    """
    # At this distance between centres, equally many neighbours cross whatever the dimension.
    centres = np.eye(clusters, intrinsic, dtype=np.float32) * np.float32(3 * intrinsic**0.25 / 2**0.5)
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((dimensions, intrinsic), np.float32))[0]
    blur = np.float32(0.2 * math.sqrt(12 * intrinsic / dimensions))  # a fifth of a cluster's own spread

    def draw(rng: np.random.Generator, count: int) -> Labelled:
        labels = rng.integers(clusters, size=count)
        vectors = centres[labels] + rng.standard_normal((count, intrinsic), np.float32)
        if intrinsic < dimensions:
            vectors = vectors @ axes.T + blur * (rng.random((count, dimensions), np.float32) - 0.5)
        return _unit(vectors), labels

    return _in_chunks(n, dimensions, 0, draw)


def topics(n: int, dimensions: int, count: int = 100, intrinsic: int = 12) -> Labelled:
    """Unit vectors like a text model's: topics of uneven sizes, in related tens.

    The topics lie in a subspace of 64 dimensions at most, and each varies along `intrinsic` axes of its own.
    One text in five leans towards a second topic, by up to a half, so the topics touch.
    """
    shape, span = np.random.default_rng(0), min(64, dimensions)
    normal = partial(shape.standard_normal, dtype=np.float32)
    centres = 0.5 * normal((-(-count // 10), span)).repeat(10, axis=0)[:count] + 0.4 * normal((count, span))
    spreads = normal((count, intrinsic, span)) * np.float32(0.9 / math.sqrt(intrinsic))
    axes, sizes = np.linalg.qr(normal((dimensions, span)))[0], 1 / np.sqrt(np.arange(1, count + 1))
    blur = np.float32(0.5 * math.sqrt(span / dimensions))

    def draw(rng: np.random.Generator, size: int) -> Labelled:
        labels, _ = both = rng.choice(count, (2, size), p=sizes / sizes.sum())
        along = rng.standard_normal((size, intrinsic), np.float32)
        own, second = centres[both] + np.einsum("ij,tijk->tik", along, spreads[both])
        lean = rng.random((size, 1), np.float32) * (rng.random((size, 1)) < 0.2) / 2
        noise = blur * rng.standard_normal((size, dimensions), np.float32)
        return _unit((own + lean * (second - own)) @ axes.T + noise), labels

    return _in_chunks(n, dimensions, 0, draw)


def power_law(n: int, clusters: int, degree: int = 20, mixing: float = 0.15) -> tuple[Any, np.ndarray]:
    """Communities whose degrees have a tail of exponent 2.5 (Karrer and Newman's block model, 2011).

    A share `mixing` of the edges ignores the communities. Returns a symmetric CSR matrix.
    """
    rng, edges = np.random.default_rng(0), n * degree // 2
    appeal = np.minimum(1 + rng.pareto(1.5, n), n / 100)
    # Each node stands in `stubs` as often as it has appeal, and the nodes of a community stand together.
    stubs = np.repeat(np.arange(n, dtype=np.int32), np.rint(4 * appeal).astype(int))
    labels = np.arange(n) * clusters // n
    bounds = np.searchsorted(labels[stubs], np.arange(clusters + 1))
    sources = stubs[np.arange(edges) * len(stubs) // edges]
    homes = np.where(rng.random(edges) < mixing, rng.integers(clusters, size=edges), labels[sources])
    targets = stubs[rng.integers(bounds[homes], bounds[homes + 1])]
    names, proper = rng.permutation(n).astype(np.int32), sources != targets
    ends = names[sources[proper]], names[targets[proper]]
    directed = scipy.sparse.csr_matrix((np.ones(len(ends[0]), np.float32), ends), (n, n))
    return directed + directed.T, labels[np.argsort(names)]


def mesh(n: int, hub: bool) -> tuple[Any, np.ndarray]:
    """A square grid of four quarters, which are joined by a tenth of their borders' edges.

    The `hub` is one more node that is joined to all, so lightly that the quarters stay the clusters.
    """
    side = math.isqrt(n) // 2 * 2
    nodes = np.arange(side**2, dtype=np.int32).reshape(side, side)
    first, second = np.r_[nodes[1:].flat, nodes[:, 1:].flat], np.r_[nodes[:-1].flat, nodes[:, :-1].flat]
    labels = (np.arange(side)[:, None] * 2 // side * 2 + np.arange(side) * 2 // side).ravel()
    kept = (labels[first] == labels[second]) | ((first // side + first % side) % 10 == 0)
    weights = np.ones(np.count_nonzero(kept), np.float32)
    directed = scipy.sparse.csr_matrix((weights, (first[kept], second[kept])), (side**2, side**2))
    if not hub:
        return directed + directed.T, labels
    spokes = scipy.sparse.csr_matrix(np.full((1, side**2), 1 / side**2, np.float32))
    return scipy.sparse.bmat([[directed + directed.T, spokes.T], [spokes, None]], "csr"), np.r_[labels, -1]


def fashion_mnist(n: int) -> Labelled:
    """The first n of 70,000 pictures of clothes, of 784 pixels each (Xiao, Rasul and Vollgraf, 2017)."""
    if not FASHION_MNIST.is_dir():
        raise Unavailable("it needs Debian's package dataset-fashion-mnist")

    def read(kind: str, header: int) -> np.ndarray:
        paths = (FASHION_MNIST / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
        return np.concatenate(
            [np.frombuffer(gzip.decompress(p.read_bytes())[header:], np.uint8) for p in paths]
        )

    return read("images-idx3", 16).reshape(-1, 784)[:n] / np.float32(255), read("labels-idx1", 8)[:n]


def one_hot(n: int) -> Labelled:
    """Eight questions with six answers, in 48 columns. A class favours one answer. Most distances tie."""
    rng = np.random.default_rng(0)
    labels = rng.integers(6, size=n)
    answers = np.where(rng.random((n, 8)) < 0.55, labels[:, None], rng.integers(6, size=(n, 8)))
    return np.eye(6, dtype=np.float32)[answers].reshape(n, -1), labels


def _in_chunks(
    n: int, width: int, seed: int, draw: Callable[[np.random.Generator, int], Labelled]
) -> Labelled:
    points, labels, step = np.empty((n, width), np.float32), np.empty(n, np.int16), CHUNK_VALUES // width

    def fill(start: int) -> None:
        rows = slice(start, min(start + step, n))
        points[rows], labels[rows] = draw(np.random.default_rng([seed, start]), rows.stop - start)

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(0, n, step)))
    return points, labels


def _grid(count: int, dimensions: int) -> np.ndarray:
    side = math.ceil(count ** (1 / dimensions) - 1e-9)
    return np.column_stack(np.unravel_index(np.arange(count), (side,) * dimensions)).astype(np.float32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    """Among 100 million draws in float32, one can be all zeros."""
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + np.float32(1e-30))[:, None]
