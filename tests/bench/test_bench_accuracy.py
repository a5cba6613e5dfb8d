"""The accuracy table."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons

from bench import accuracy


def test_the_table_scores_both_methods_and_leaves_noise_out(tmp_path, capsys):
    X, y = make_moons(300, noise=0.04, random_state=0)
    np.savez(tmp_path / "moons.npz", X=X, y=np.where(np.arange(300) < 20, -1, y))
    X, y = make_blobs(90, centers=[[0, 0], [30, 0], [0, 30]], random_state=0)
    np.savez(tmp_path / "shuffled.npz", X=X, y=np.random.default_rng(0).permutation(y))
    accuracy.main([str(tmp_path), "--device", "cpu", "--seeds", "2"])
    lines = capsys.readouterr().out.splitlines()
    headings, _, moons, shuffled, mean = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in lines[:5]
    )
    assert headings[4:6] == ["ARI, gpuspectral", "ARI, scikit-learn"]
    assert moons == ["moons", "300", "2", "2", *["1.000"] * 4]
    assert abs(float(shuffled[4])) < 0.1
    assert float(mean[4]) == pytest.approx((1 + float(shuffled[4])) / 2, abs=1e-3)


def test_a_folder_that_cannot_be_scored_is_named(tmp_path, capsys):
    for message in ("has no .npz file", "points.npz: it must hold the arrays X and y, got X"):
        with pytest.raises(SystemExit):
            accuracy.main([str(tmp_path)])
        assert message in capsys.readouterr().err
        np.savez(tmp_path / "points.npz", X=np.eye(3))
