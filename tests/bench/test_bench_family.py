"""The family's benchmark runs, and both sides of a row solve the same problem."""

import pytest

from bench import family


def test_every_row_is_measured(capsys, monkeypatch):
    monkeypatch.setattr("bench.timing.REPEATS", 0)
    family.main(["--nodes", "1000", "--device", "cpu"])
    lines = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    rows = {cells[0].strip(): [cell.strip() for cell in cells[-2:]] for cells in lines[2:]}
    assert list(rows) == list(family.ROWS)
    for name in ("cut_scores", "two_way_cut", "ordering", "pagerank", "hits"):
        assert rows[name][0] == rows[name][1]


def test_an_unknown_row_is_refused(capsys):
    with pytest.raises(SystemExit):
        family.main(["sorting"])
    assert "got 'sorting'" in capsys.readouterr().err
