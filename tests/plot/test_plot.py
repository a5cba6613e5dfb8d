"""The pictures, checked by what they put where."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from gpuspectral import SpectralClustering, SpectralEmbedding, datasets
from gpuspectral.files.colors import cluster_colors

plot = pytest.importorskip("gpuspectral.plot", exc_type=ImportError)
Figure = pytest.importorskip("matplotlib.figure").Figure

FROM_ABOVE = {"elevation": 90, "azimuth": -90}


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def topics():
    points, _ = datasets.embeddings(500, dimensions=64, topics=5)
    return points, SpectralClustering("auto", max_clusters=8, device="cpu", random_state=0).fit(points)


def sheet(z, side=60):
    x, y = np.mgrid[:side, :side].reshape(2, -1) / side
    return np.c_[x, y, np.full(side * side, z)]


def visible_labels(ax, count=3):
    """For each pixel, the label whose colour it is a shade of, or -1 where nothing was drawn."""
    image, colors = (
        np.asarray(ax.images[0].get_array(), float),
        cluster_colors(np.arange(count)).astype(float),
    )
    likeness = image[..., :3] @ (colors / np.linalg.norm(colors, axis=1, keepdims=True)).T
    return np.where(image[..., 3] > 0, likeness.argmax(axis=2), -1)


def dots(ax):
    return np.asarray(ax.collections[0].get_offsets())


@pytest.mark.parametrize(("elevation", "nearer"), [(90, 1), (-90, 0)])
def test_the_nearer_surface_hides_the_farther(elevation, nearer, ax):
    points, labels = np.r_[sheet(0), sheet(1)], np.repeat([0, 1], 3600)
    plot.clusters(points, labels, ax, elevation=elevation, azimuth=-90)
    seen = visible_labels(ax)
    assert (seen[seen >= 0] == nearer).mean() > 0.95


def test_from_above_east_is_right_and_north_is_up_in_map_coordinates(ax):
    points = sheet(0)
    labels = np.where(points[:, 1] > 0.5, 2, points[:, 0] > 0.5)
    seen = visible_labels(plot.clusters(points + np.array([512e3, 5403e3, 300]), labels, ax, **FROM_ABOVE))
    (west, east, north) = (np.argwhere(seen == label).mean(axis=0) / seen.shape for label in range(3))
    np.testing.assert_allclose([west, east, north], [[0.75, 0.25], [0.75, 0.75], [0.25, 0.5]], atol=0.03)


@pytest.mark.parametrize(("label", "filled"), [(0, True), (-1, True), (1, False)])
def test_a_far_point_shrinks_the_view_only_if_it_is_a_cluster(label, filled, ax):
    points, labels = np.r_[sheet(0), [[50, 50, 0], [np.nan, 0, 0]]], np.r_[np.zeros(3600, int), label, -1]
    seen = visible_labels(plot.clusters(points, labels, ax, **FROM_ABOVE))
    assert ((seen == 0).mean() > 0.3) == filled
    assert (seen == 1).any() != filled


def test_a_sample_is_drawn_and_no_small_cluster_is_lost(ax, backend):
    points = np.random.default_rng(0).random((200_000, 2))
    labels = np.r_[np.zeros(199_997, np.int32), 1, 1, -1].astype(np.int32)
    plot.clusters(backend.xp.asarray(points), backend.xp.asarray(labels), ax)
    assert 10_000 < len(dots(ax)) < 60_000
    np.testing.assert_array_equal(dots(ax)[-3:], points[-3:])
    np.testing.assert_allclose(ax.collections[0].get_facecolors()[-3:, :3], cluster_colors(labels[-3:]) / 255)


def test_many_columns_are_drawn_on_their_principal_plane(ax):
    rng = np.random.default_rng(0)
    flat = rng.normal(size=(50, 2))
    plot.clusters(100 + flat @ np.linalg.qr(rng.normal(size=(300, 2)))[0].T, np.zeros(50, int), ax)
    np.testing.assert_allclose(pdist(dots(ax)), pdist(flat), atol=1e-8)


@pytest.mark.parametrize("columns", [1, 2, 3, 4])
@pytest.mark.parametrize("rows", [1, 5])
def test_coincident_points(rows, columns, ax):
    plot.clusters(np.ones((rows, columns)), np.zeros(rows, int), ax)
    assert (visible_labels(ax) == 0).any() if columns == 3 else len(dots(ax)) == rows


@pytest.mark.parametrize(
    ("points", "labels", "message"),
    [
        (np.eye(3), [0, 1], r"one entry for each row of points, got \(2,\) and \(3, 3\)"),
        (np.ones(3), [0, 1, 2], r"must be a matrix.*\(3,\)"),
        (np.eye(2), ["oak", "elm"], "labels must be integers"),
        (np.full((2, 3), np.nan), [0, 1], "nothing to draw"),
    ],
)
def test_refusals(points, labels, message, ax):
    with pytest.raises(ValueError, match=message):
        plot.clusters(points, labels, ax)


def test_the_spectrum_marks_the_gap_after_k(ax):
    plot.spectrum(SimpleNamespace(eigenvalues_=np.array([0, 0.01, 0.25, 0.36]), n_clusters_=2), ax)
    (gap,) = ax.patches
    np.testing.assert_allclose(np.concatenate([line.get_ydata() for line in ax.lines]), [0, 0.1, 0.5, 0.6])
    np.testing.assert_allclose([gap.get_y(), gap.get_y() + gap.get_height()], [0.1, 0.5])


def test_the_evidence_has_a_bar_for_each_count_and_a_line_at_the_chosen_one(topics, ax):
    model = topics[1]
    plot.evidence(model, ax)
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], model.eigengaps_)
    assert (ax.patches[0].get_center()[0], ax.lines[0].get_xdata()[0]) == (1, model.n_clusters_)
    with pytest.raises(ValueError, match="auto"):
        plot.evidence(topics[1].recut(3), ax)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_trees_line_crosses_one_stem_for_each_cluster_in_its_colour(topics, count, ax):
    plot.tree(topics[1].recut(count), ax)
    level, (branches,) = ax.lines[0].get_ydata()[0], ax.collections
    crossed = np.array([low < level < high for (_, low), (_, high), _ in branches.get_segments()])
    assert crossed.sum() == (count if count > 1 else 0)
    if count == 5:
        colors = np.round(255 * branches.get_colors()[crossed, :3])
        np.testing.assert_array_equal(
            np.unique(colors, axis=0), np.unique(cluster_colors(np.arange(5)), axis=0)
        )


def test_an_overview_of_many_clusters_solves_for_no_eigenvectors():
    points = np.random.default_rng(0).random((4000, 2))
    fitted = SpectralClustering(400, device="cpu", random_state=0).fit(points)
    model = SimpleNamespace(
        **{
            name: getattr(fitted, name)
            for name in ("labels_", "n_clusters_", "eigengaps_", "levels_", "tree_")
        }
    )
    titles = [ax.get_title() for ax in plot.overview(model, points).axes]
    assert titles[1:] == ["Sizes", "Tree, cut into 400 (the top 300 shown)"]


def test_very_many_clusters_are_all_drawn_from_a_bounded_sample(ax):
    labels = np.arange(400_000) // 100
    plot.clusters(np.c_[labels, np.arange(len(labels)) % 100], labels, ax)
    assert len(dots(ax)) < 60_000 and len(np.unique(dots(ax)[:, 0])) == 4000


def test_clean_clusters_each_get_a_spot_of_their_own(ax):
    rows = np.diag(np.geomspace(1e-4, 1, 12))  # the rows of a large cluster are short, unless they are scaled
    plot.embedding(SimpleNamespace(embedding_=rows, labels_=np.arange(12)), ax)
    assert pdist(dots(ax)).min() > 0.2 * pdist(dots(ax)).max()


def test_clusters_with_nearly_one_centre_do_not_crush_the_picture(ax):
    rows = np.array([[1, 0, 0], [0, 1, 0], [0, 1, 1], [0, 1, -0.999]])
    plot.embedding(SimpleNamespace(embedding_=rows, labels_=np.array([0, 1, 2, 2])), ax)
    assert np.linalg.norm(dots(ax)[0] - dots(ax)[1]) > 0.5 * pdist(dots(ax)).max()


def test_a_spectral_embedding_is_drawn_as_it_is(topics, ax):
    model = SpectralEmbedding(3, device="cpu", random_state=0).fit(topics[0])
    np.testing.assert_array_equal(dots(plot.embedding(model, ax)), model.embedding_[:, :2])
    assert len(plot.spectrum(model, Figure().subplots()).lines[0].get_ydata()) == len(model.eigenvalues_)


def test_a_title_is_text_and_not_mathematics(topics):
    points, model = topics
    figure = plot.overview(model, points, title="$\\cost$.npy")
    figure.draw_without_rendering()
    assert figure.get_suptitle() == "$\\cost$.npy"
    assert (len(figure.axes), len(plot.overview(model).axes)) == (3, 2)


def test_a_comparison_has_a_panel_for_each_labelling():
    figure = plot.comparison(sheet(0, 10), {"first": np.zeros(100, int), "second": np.ones(100, int)})
    assert [(ax.get_title(), visible_labels(ax).max()) for ax in figure.axes] == [("first", 0), ("second", 1)]


def test_names_and_levels_go_on_the_pictures_and_noise_is_drawn():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(size=(150, 2)) + 20 * np.eye(3, 2).repeat(50, axis=0), [[200, 200]]]
    model = SpectralClustering("auto", noise=True, device="cpu").fit(X)
    assert model.labels_[-1] == -1 and len(plot.overview(model, X).axes) == 3
    assert [
        line.get_xdata()[0] for line in plot.evidence(model).lines[-len(model.levels_) :]
    ] == model.levels_
    assert plot.sizes(model).patches[0].get_data().values.sum() == np.sum(model.labels_ >= 0)
    for n_leaves in (None, 9):
        ax = plot.tree(model, names={0: "$5 or $6", 2: "c"}, n_leaves=n_leaves)
        assert [label.get_text() for label in ax.get_xticklabels()] == ["$5 or $6", "1", "c"]
    with pytest.raises(ValueError, match="one name for each of the 3 clusters, got 2"):
        plot.tree(model, names=["a", "b"])
