"""The picture of a segmented scan."""

import numpy as np
import pytest

from gpuspectral import SpectralSegmentation
from gpuspectral.files.colors import cluster_colors
from tests.scans import scenes

plot = pytest.importorskip("gpuspectral.plot", exc_type=ImportError)


def picture(points, *count):
    model = SpectralSegmentation(*count, device="cpu").fit(points)
    figure = plot.segments(model, points, title="scan")
    return model, figure, np.asarray(figure.axes[1].images[0].get_array(), float)


def pale(image):
    """Of the drawn pixels, the share that has no hue."""
    drawn = image[image[..., 3] > 0, :3]
    return np.mean(np.ptp(drawn, axis=1) < 15)


def test_a_cameras_frame_is_turned_upright_and_its_table_is_pale():
    model, figure, above = picture(scenes.tabletop(pixels=160)[0])
    assert figure.get_suptitle() == f"scan: {model.n_segments_} segments"
    assert 0.88 < pale(above) < 0.98  # as the camera sees it, the objects cover a quarter


def test_a_room_is_drawn_without_its_ceiling():
    _, figure, above = picture(scenes.room(spacing=0.08)[0])
    assert "ceiling" in figure.axes[1].get_title() and pale(above) > 0.6


def test_neighbours_among_a_thousand_segments_differ_in_colour():
    points = np.c_[np.mgrid[:200, :200].reshape(2, -1).T, np.zeros(40_000)]
    model, _, above = picture(points, 1000)
    rows, columns = (7 + (999 * each / 199).astype(int) for each in (199 - points[:, 1], points[:, 0]))
    palette = cluster_colors(np.arange(16)).astype(float)
    hues = (above[rows, columns, :3] @ (palette / np.linalg.norm(palette, axis=1)[:, None]).T).argmax(axis=1)
    hue = [np.bincount(hues[model.labels_ == segment]).argmax() for segment in range(1000)]
    touching = model.adjacency_.tocoo()
    assert np.mean(np.take(hue, touching.row) == np.take(hue, touching.col)) < 0.01  # by chance, 0.06
