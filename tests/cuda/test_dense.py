"""The dense products and the steps of k-means, against NumPy on awkward shapes."""

import numpy as np
import pytest

from tests.cuda.awkward import CLOUDS, scattered
from tests.cuda.compare import blocks, centres

pytestmark = pytest.mark.cuda(checked=True)


@pytest.mark.parametrize(
    ("shape", "others", "dtype"),
    [
        ((1, 1, 4), 1, "f4"),
        ((3, 33, 12), 5, "f4"),
        ((3, 257, 12), 2, "f4"),
        ((2, 129, 8), 1, "f8"),
        ((3, 65, 24), 3, "f4"),
        ((1, 31, 68), 1, "f8"),
    ],
)
def test_dense_products(pair, shape, others, dtype):
    blocks.compare_dense(pair, shape, others, dtype)


@pytest.mark.parametrize("width", [20, 24])
def test_a_stack_can_be_combined_in_place(pair, width):
    backend, random = pair.backend, np.random.default_rng(0)
    stack, mix = random.random((3, 300, width), np.float32), random.random((3 * width, 2 * width))
    placed = backend.from_host(stack)
    backend.combine(placed, mix, placed[:2])
    np.testing.assert_allclose(np.hstack(backend.to_host(placed[:2])), np.hstack(stack) @ mix, rtol=1e-5)


@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (33, 17, 3), (1025, 2, 3)])
def test_seeding(pair, n, d, k):
    centres.compare_seeding(pair, scattered(n, d), k, 2)


def test_seeding_with_more_trials_than_one_pass_takes(pair):
    centres.compare_seeding(pair, scattered(70, 5), 3, 1, trials=11)


@pytest.mark.parametrize(("n", "size"), [(1, 1), (257, 300), (1000, 31)])
def test_sampling(pair, n, size):
    centres.compare_sampling(pair, n, size)


@pytest.mark.parametrize("n", [0, 1, 2047, 5000])
def test_counting(pair, n):
    mask = np.random.default_rng(0).random(n) < 0.7
    assert pair.backend.count(pair.backend.from_host(mask)) == mask.sum()


@pytest.mark.parametrize("sizes", [[640], [0, 64, 0, 1, 511, 0], [63, 1, 64, 300, 2]])
def test_large_groups_are_summed_in_spans(pair, monkeypatch, sizes):
    monkeypatch.setattr("gpuspectral.backends.cuda.blocks.GROUP_SPAN", 64)
    monkeypatch.setattr("gpuspectral.backends.cuda.blocks.WORTH_SPLITTING", 0)
    random = np.random.default_rng(0)
    labels = random.permutation(np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))
    for shape in ((), (4,)):
        pair.close(
            "group_sums", pair.reference.group(labels, len(sizes)), random.random((len(labels), *shape))
        )


def test_seeding_with_fewer_places_than_centres(pair):
    centres.compare_seeding(pair, CLOUDS["one place"](), 3, 1)


@pytest.mark.parametrize(
    ("n", "d", "k"), [(1, 1, 1), (255, 16, 16), (257, 17, 17), (600, 3, 5), (40, 260, 2)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_assignment(pair, n, d, k, weighted):
    weights = np.random.default_rng(0).uniform(0, 2, n).astype(np.float32) if weighted else None
    starts = scattered(2 * k, d, seed=1).reshape(2, k, d)
    starts[1, -1] = starts[1, 0]  # a tie, which leaves a centre empty
    centres.compare_assignment(pair, scattered(n, d), weights, starts)


def test_assignment_when_a_block_takes_several_tiles(pair, monkeypatch):
    monkeypatch.setattr("gpuspectral.backends.cuda.centres.most_blocks", lambda: 2)
    centres.compare_assignment(pair, scattered(1100), None, scattered(4, seed=1)[None])


@pytest.mark.parametrize(("n", "restarts"), [(1, 1), (300, 1), (90, 9)])
def test_all_of_lloyds_steps_in_one_launch(pair, n, restarts):
    weights = np.random.default_rng(0).uniform(0, 2, n).astype(np.float32)
    centres.compare_lloyd(pair, scattered(n), weights, scattered(4 * restarts, seed=1).reshape(-1, 4, 3))
