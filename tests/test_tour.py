"""The notebook in examples/ runs, and shows what its text says."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpuspectral import SpectralClustering, datasets
from gpuspectral.report import Report

TOUR = Path(__file__).parents[1] / "examples" / "tour.ipynb"


def test_the_tour_runs_in_a_kernel(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    pytest.importorskip("matplotlib")
    notebook = nbformat.read(TOUR, as_version=4)
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "".join(output.get("text", "") for output in outputs)
    shown = [output.get("data", {}) for output in outputs]

    assert [float(score) > 0.98 for score in re.findall(r"ARI ([\d.]+)", text)] == [True, True]
    assert text.count("ground: ") == 1 and text.count("object: ") == 3 and "pairs touch" in text
    assert "6 clusters" in text and "ClusterID" in text and "Warning" not in text
    assert len(re.findall(r"topic \d: my card", text)) == 2 and len(re.findall(r"topic \d", text)) == 4
    assert re.search(r"please help: label \d", text) and "soup: label -1" in text
    assert "eigenvectors" in text or any("application/vnd.jupyter.widget-view+json" in data for data in shown)
    assert sum("<table>" in data.get("text/html", "") for data in shown) == 2
    assert sum("image/png" in data for data in shown) == 6
    assert not list(tmp_path.iterdir())


@pytest.mark.cuda
def test_its_last_cell_stays_on_the_gpu():
    import cupy

    names = {
        "SpectralClustering": SpectralClustering,
        "points": datasets.scene(150)[0],
        "model": SimpleNamespace(report_=Report("cuda:0")),
    }
    exec("".join(json.loads(TOUR.read_text("utf-8"))["cells"][-1]["source"]), names)
    assert isinstance(names["first_ring"], cupy.ndarray) and 0 < len(names["first_ring"]) < 150
