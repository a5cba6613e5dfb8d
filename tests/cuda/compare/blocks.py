"""Comparisons of the products with blocks of vectors."""

import numpy as np

from gpuspectral.backends.interface import Graph, Level

from .pair import OnHost, Pair, close

SHIFT = 0.125


def compare_products(pair: Pair, graph: Graph, width: int) -> None:
    random, dtype = np.random.default_rng(0), graph.weights.dtype
    block = random.uniform(-1, 1, (graph.size, width)).astype(dtype)
    degree = pair.close("row_sums", graph, scale=0)
    pair.close("multiply", graph, block, scale=degree[:, None])
    pair.close("multiply", graph, block[:, 0].copy(), scale=degree)
    count = graph.size // 5 + 1
    groups = pair.exact("group", (count * random.random(graph.size) ** 4).astype(np.int32), count)
    pair.close("group_sums", groups, block)
    pair.close("group_sums", groups, degree, scale=0)


def compare_multigrid(pair: Pair, graph: Graph, width: int) -> None:
    random, dtype = np.random.default_rng(0), graph.weights.dtype
    block, rhs = random.uniform(-1, 1, (2, graph.size, width)).astype(dtype)
    level = Level(graph, pair.reference.row_sums(graph), random.uniform(0.5, 2, graph.size).astype(dtype))
    terms = level.degree[:, None] + 1
    pair.close("laplacian_product", level, block, scale=terms)
    pair.close("laplacian_product", level, block, OnHost(random.random(width)), rhs, writes=3, scale=terms)
    pair.close("smooth", level, block, rhs, SHIFT)
    pair.close("smooth", level, block, None, SHIFT, scale=1)


def compare_dense(pair: Pair, shape: tuple[int, int, int], other_count: int, dtype: type) -> None:
    """For a stack of this shape, and another with `other_count` blocks."""
    (count, n, width), random = shape, np.random.default_rng(0)
    stack = pair.exact("noise", shape, 1, dtype)
    other = pair.exact("noise", (other_count, n, width), 2, dtype)
    mass: np.ndarray = random.uniform(0.5, 2, n).astype(dtype)
    for weighted in sorted({0, (other_count + 1) // 2}):
        found, expected = pair.both("gram", stack, other, mass, weighted)
        close("gram", found.astype(dtype), expected.astype(dtype), scale=np.sqrt(n))
    coefficients = random.uniform(-1, 1, (count * width, other_count * width))
    pair.close("combine", stack, OnHost(coefficients), other, writes=2)
    for unit_rows in (False, True):
        pair.close("leading_columns", stack[0], width - 1, unit_rows, scale=0)
