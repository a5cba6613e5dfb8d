"""Whole fits by the CUDA backend: they agree with NumPy's, and keep their data on the device."""

import numpy as np
import pytest

from gpuspectral import SpectralClustering, datasets
from tests.cuda.compare.fits import compare_fits

pytestmark = pytest.mark.cuda


def test_the_demo_scene_through_several_levels():
    points, _ = datasets.scene(6000)
    report = compare_fits("cuda", points, n_clusters=datasets.SCENE_CLUSTERS).report_
    assert report.device.startswith("cuda")
    assert report.products > 2 * report.graph_passes > 0  # most products were on coarse levels


@pytest.mark.parametrize(
    "parameters",
    [
        {"affinity": "mutual_neighbors", "n_neighbors": 25, "laplacian": "random_walk"},
        {"affinity": "radius", "radius": 0.7, "weights": "connectivity", "laplacian": "unnormalized"},
        {"affinity": "rbf", "gamma": 6.0},
        {"eigen_solver": "lanczos", "n_neighbors": 30},
    ],
    ids=lambda parameters: str(next(iter(parameters.values()))),
)
def test_each_graph_laplacian_and_solver(parameters):
    random = np.random.default_rng(0)
    points = random.normal(size=(360, 2)) * [0.7, 0.4] + np.outer(np.arange(360) % 3, [2.8, 0])
    assert compare_fits("cuda", points, n_clusters=3, **parameters).report_.products > 0


def test_many_dimensions():
    compare_fits("cuda", datasets.embeddings(400, dimensions=24, topics=4)[0], n_clusters=4)


def test_nothing_of_size_n_visits_the_host(counters):
    import cupy

    points = cupy.asarray(datasets.scene(24_000)[0], np.float32)
    counters.reset()
    model = SpectralClustering(3, random_state=0).fit(points)
    assert isinstance(model.labels_, cupy.ndarray)
    assert counters.largest_transfer < 4 * len(points)
    assert counters.syncs <= 60
    assert counters.launches <= 1000


@pytest.mark.parametrize(
    ("clusters", "stages"), [(3, {"graph", "eigenvectors", "centres"}), (30, {"graph", "tree"})]
)
def test_a_fit_uses_all_that_is_compiled_ahead(clusters, stages, monkeypatch):
    from gpuspectral.backends.cuda import backend, launch

    prepared, used, original = set(), set(), launch._module

    def module(device, file, **parameters):
        used.add(found := original(device, file, **parameters))
        return found

    monkeypatch.setattr(launch, "_module", module)
    monkeypatch.setattr(backend, "compile_ahead", lambda device, stage: prepared.add(stage))
    points = np.random.default_rng(0).random((2500, 2), np.float32) * [3, 1]
    SpectralClustering(clusters, device="cuda", random_state=0).fit(points)
    assert prepared == stages
    ahead = [(file, launch.first_instance(file)) for stage in stages for file in launch.files_of(stage)]
    assert [each for each in ahead if each not in [module.instance for module in used]] == []
