"""One graph, whole and in parts, gives the pipeline the same answers."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from gpuspectral import pipeline
from gpuspectral.backends import select
from gpuspectral.operators.device import DeviceOperator
from gpuspectral.operators.parts import blocks
from gpuspectral.operators.parts.graph import Parts
from gpuspectral.report import Report
from gpuspectral.settings import Settings
from gpuspectral.sparse.scores import normalised_cut
from tests.operators.in_process import divided, joined


def whole_and_in_parts(backend, points, settings, parts, scattered=0.0):
    """The parts are slices of the nodes' order, but for a share of the nodes that go to any part."""
    network = pipeline.build_network(backend, backend.from_host(points), None, settings, Report(""))
    single, rng = DeviceOperator.of(backend, network, settings), np.random.default_rng(0)
    part_of = np.arange(network.size) * parts // network.size
    part_of = np.where(rng.random(network.size) < scattered, rng.permutation(part_of), part_of)
    return single, divided(single, part_of, settings), part_of


def blobs(seed, means, size):
    rng = np.random.default_rng(seed)
    return rng.normal(np.asarray(means, float)[rng.integers(len(means), size=size)])


@pytest.mark.parametrize("laplacian", ["symmetric", "unnormalized"])
@pytest.mark.parametrize("scattered", [0.0, 1.0])
def test_components_and_cuts_are_the_same_however_the_nodes_are_divided(backend, laplacian, scattered):
    points = np.r_[blobs(0, [[0, 0], [30, 0]], 500), blobs(1, [[0, 40]], 25)]
    points, settings = np.r_[points, points[:60]], Settings(3, laplacian=laplacian)
    with backend.active():
        single, spread, part_of = whole_and_in_parts(backend, points, settings, 3, scattered)
        assert {(each.component_count, each.smallest_component) for each in (single, spread)} == {(3, 25)}
        components = joined(spread, spread.component_labels(), part_of)
        assert adjusted_rand_score(backend.to_host(single.component_labels()), components) == 1
        labels = np.random.default_rng(0).integers(4, size=single.size, dtype=np.int32)
        by_part = {part: backend.from_host(labels[part_of == part]) for part in range(3)}
        expected = single.totals(backend.from_host(labels), 4)
        np.testing.assert_allclose(spread.totals(by_part, 4), expected, rtol=1e-4)


@pytest.mark.parametrize("scattered", [0.0, 0.1])
def test_eigenvalues_are_the_same_even_if_some_nodes_are_far_from_their_neighbours(scattered):
    backend, settings = select("cpu", 1), Settings(4)
    points = np.random.default_rng(0).uniform(size=(5000, 2)) * [1, 2.6]
    with backend.active():
        single, spread, _ = whole_and_in_parts(backend, points, settings, 5, scattered)
        expected, found = (each.solve(4, None, settings, Report("")).spectrum for each in (single, spread))
    assert found.converged
    np.testing.assert_allclose(found.values, expected.values, rtol=0.01, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_count_goes_by_the_points_and_not_by_the_few_leaves_that_stand_for_them(seed):
    backend, settings = select("cpu", 1), Settings(None)
    corners = 7 * np.indices((2,) * 6).reshape(6, -1).T
    points = blobs(seed, np.random.default_rng(seed).permutation(corners)[:30], 3000)
    with backend.active():
        single, spread, part_of = whole_and_in_parts(backend, points, settings, 9)
        expected, found = (pipeline.cluster(each, settings, Report(""))[0] for each in (single, spread))
    assert found.n_clusters == expected.n_clusters == 30
    assert adjusted_rand_score(expected.labels, joined(spread, found.labels, part_of)) > 0.97


@pytest.mark.parametrize("seed", range(3))
def test_uneven_clusters_of_a_clumpy_shape_are_cut_as_cheaply_as_on_one_device(seed):
    backend, settings, rng = select("cpu", 1), Settings(4, assign_labels="tree"), np.random.default_rng(seed)
    points = blobs(seed, rng.uniform(0, 75, (300, 2)), 12_000)
    with backend.active():
        single, spread, part_of = whole_and_in_parts(backend, points, settings, 12)
        expected, found = (pipeline.cluster(each, settings, Report(""))[0] for each in (single, spread))
        labellings = expected.labels, joined(spread, found.labels, part_of).astype(np.int32)
        whole, in_parts = (normalised_cut(*single.totals(labels, 4)) for labels in labellings)
    assert in_parts < 2 * whole


def solved_in_parts(points, parts, scattered):
    """The report of a solve that has converged."""
    backend, settings, report = select("cpu", 1), Settings(4), Report("")
    with backend.active():
        whole_and_in_parts(backend, points, settings, parts, scattered)[1].solve(4, None, settings, report)
    assert report.converged
    return report


def test_nodes_whose_neighbours_are_in_other_parts_do_not_spoil_the_coarse_levels(monkeypatch):
    points = np.random.default_rng(0).uniform(size=(5000, 2)) * [1, 2.6]
    kept_apart = solved_in_parts(points, 5, 0.4).products
    monkeypatch.setattr(blocks, "LEAST_INTERNAL", 0)
    assert kept_apart < 0.8 * solved_in_parts(points, 5, 0.4).products


def test_coarsening_stops_when_no_part_has_anything_to_merge(monkeypatch):
    levels, contracted = [], Parts.contracted

    def counted(parts, labels):
        levels.append(parts.size)
        assert len(levels) < 10
        return contracted(parts, labels)

    monkeypatch.setattr(Parts, "contracted", counted)
    solved_in_parts(np.random.default_rng(0).uniform(size=(1500, 2)), 16, 1.0)


def test_tiny_parts_still_give_a_coarse_level_that_holds_the_block(monkeypatch):
    backend, settings = select("cpu", 1), Settings(1)
    points = np.random.default_rng(0).uniform(size=(3000, 2)) * [12, 1]
    monkeypatch.setattr(blocks, "_noise", None)  # which only a start without coarse eigenvectors calls
    with backend.active():
        single, _, part_of = whole_and_in_parts(backend, points, settings, 3)
        assert divided(single, part_of, settings, 16).solve(20, None, settings, Report("")).spectrum.converged


def test_a_group_smaller_than_a_neighbourhood_is_seen_across_its_gap():
    backend, settings = select("cpu", 1), Settings(2)
    points = np.r_[blobs(0, [[0, 0]], 600), 0.1 * blobs(1, [[400, 0]], 6)]
    with backend.active():
        single, spread, _ = whole_and_in_parts(backend, points, settings, 3)
        assert {(each.component_count, each.smallest_component) for each in (single, spread)} == {(1, 6)}


def test_the_tree_has_leaves_enough_for_more_clusters_than_a_part_has_nodes():
    backend, settings = select("cpu", 1), Settings(36)
    points = blobs(0, 7 * np.indices((6, 6)).reshape(2, -1).T, 2000)
    with backend.active():
        single, _, part_of = whole_and_in_parts(backend, points, settings, 4)
        spread = divided(single, part_of, settings, 10)
        expected, found = (each.cut_tree(36, Report("")) for each in (single, spread))
    assert adjusted_rand_score(expected, joined(spread, found, part_of)) > 0.9


def test_centres_from_a_sample_give_the_borders_of_one_device():
    backend, settings, rng = select("cpu", 1), Settings(3), np.random.default_rng(0)
    points = rng.normal(3.5 * np.eye(3, 2)[rng.integers(3, size=90_000)])
    with backend.active():
        single, spread, part_of = whole_and_in_parts(backend, points, settings, 2)
        expected, found = (
            each.assign(each.solve(3, None, settings, Report("")), 3, settings, Report("")).labels
            for each in (single, spread)
        )
    assert adjusted_rand_score(expected, joined(spread, found, part_of)) > 0.99


@pytest.mark.parametrize("dimensions", [2, 5])
def test_many_clusters_get_the_same_borders(dimensions):
    backend, settings = select("cpu", 1), Settings(32)
    points = blobs(0, 5 * np.indices((8, 4) if dimensions == 2 else (2,) * 5).reshape(dimensions, -1).T, 3200)
    with backend.active():
        single, spread, part_of = whole_and_in_parts(backend, points, settings, 3)
        labels = single.levels.tree.cut(backend, 32)
        expected = single.refined(labels, 32, Report(""))
        found = spread.refined({part: labels[part_of == part] for part in range(3)}, 32, Report(""))
    assert np.mean(joined(spread, found, part_of) != expected) < np.mean(labels != expected) / 3


def test_piles_of_copies_are_counted_alike():
    backend, settings = select("cpu", 1), Settings(None)
    with backend.active():
        single, _, part_of = whole_and_in_parts(backend, blobs(0, [[0, 0]], 30).repeat(20, 0), settings, 2)
        operators = single, divided(single, part_of, settings, leaves=100)
        assert [each.evidence(Report(""), True).best for each in operators] == [30, 30]
