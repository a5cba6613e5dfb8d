"""``gpuspectral check`` passes on a sound device, and reports each way in which a stage can be wrong."""

from functools import cache

import numpy as np
import pytest

from gpuspectral import selfcheck

VALUES, LABELS = np.linspace(1, 2, 100), np.arange(100) % 4
stages = cache(selfcheck.stages)


@pytest.mark.cuda
@pytest.mark.parametrize("share", range(4))
def test_every_stage_agrees(share):
    faults = {name: selfcheck.fault_in(stages()[name], "cuda") for name in list(stages())[share::4]}
    assert faults and not any(faults.values()), faults


@pytest.mark.parametrize(
    ("expected", "on_device", "fault"),
    [
        (VALUES, lambda: VALUES * 1.001, None),
        (LABELS, lambda: 3 - LABELS, None),
        (VALUES, lambda: VALUES * 1.1, "differ by 10.0%"),
        (VALUES, lambda: VALUES * np.nan, "NaN"),
        (VALUES, lambda: VALUES + 1e-9 * np.random.default_rng().random(), "two runs differ"),
        (VALUES, lambda: VALUES[1:], "ValueError"),
        (LABELS, lambda: np.sort(LABELS), "agree at only"),
        (LABELS, lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_what_counts_as_a_fault(expected, on_device, fault):
    found = selfcheck.fault_in(lambda device: expected if device == "cpu" else on_device(), "cuda")
    assert fault in found if fault else found is None


@pytest.mark.cuda
def test_a_failed_stage_is_named_and_the_others_still_run(monkeypatch, capsys):
    planted = {"wrong": lambda device: VALUES * len(device), "right": lambda device: VALUES}
    monkeypatch.setattr(selfcheck, "stages", lambda: planted)
    assert selfcheck.run("cuda") == 1
    _, wrong, right, total = capsys.readouterr().out.splitlines()
    assert "FAILED" in wrong and " ok " in right and total == "1 of 2 stages FAILED."
