"""Limits, failures and the choice of a peer's settings."""

import math
import os
import time

import numpy as np
import pytest

from bench import measure, scores, tables, targets
from bench.case import Case, Outcome, Tool


def records(*tools, limit=60, budget=math.inf):
    """Each tool's answer is its own ARI."""
    case = Case("Topic", lambda: (None, None), tools, lambda data, truth, ari: {"ARI": ari}, repeat=False)
    return list(measure.run({"case": case}, "cpu", None, measure.Limits(60, limit, budget)))


def answering(name="gpuspectral", *steps):
    def prepare(data, device, ari=1.0, sleep=0):
        return lambda: time.sleep(sleep) or ari

    return Tool(prepare, name, device="cpu", settings=steps or [{}])


def test_a_hang_a_crash_or_a_missing_library_costs_one_row():
    crash = Tool(lambda data, device: lambda: os._exit(3), "crash", device="cpu")
    absent = Tool(None, "absent", "no_such_module", "cpu")
    found = records(answering(), answering("hang", {"sleep": 600}), crash, absent, limit=1)
    assert [each.get("problem") for each in found] == [
        None,
        "over 1.00 s",
        "crashed with exit code 3",
        "skipped: it needs no_such_module",
    ]


def test_the_budget_ends_a_call_and_skips_the_rest():
    slow = Tool(lambda data, device: lambda: time.sleep(600))
    assert {each["problem"] for each in records(slow, answering("peer"), budget=0.3)} == {
        "skipped: the budget ran out"
    }


def test_a_peer_gets_dearer_settings_until_it_is_right_and_slower_solvers_are_cut_off():
    first = answering("peer", {"ari": 0.2}, {"ari": 0.99}, {"ari": 1.0})
    found = records(answering(), first, answering("peer", {"sleep": 600}))
    assert [each["settings"] for each in found[1:]] == [{"ari": 0.2}, {"ari": 0.99}, {"sleep": 600}]
    text = tables.document(found)
    assert found[-1]["outrun"] and "peer (ari=0.99)" in text and "0.200" not in text and "sleep" not in text


@pytest.mark.skipif(not os.path.exists("/proc/self/clear_refs"), reason="needs Linux")
def test_the_peak_of_memory_is_seen_though_it_has_passed():
    (record,) = records(Tool(lambda data, device: lambda: Outcome(np.ones(10**7).mean(), {"note": 1})))
    assert record["host_bytes"] == pytest.approx(8e7, rel=0.1) and record["note"] == 1


def test_targets_are_judged_on_their_own_device():
    def record(seconds, device, ari=1.0):
        return {"seconds": seconds, "device": device, "topic": "", "accuracy": {"ARI": ari}}

    results = {
        "scene-1m": {"gpuspectral": record(1, "cpu", 0.9), "scikit-learn": record(7, "cpu")},
        "scene-1k": {"gpuspectral": record(0.005, "cuda")},
        "segment-120k": {"gpuspectral": record(0.2, "cpu")},
        "segment-1200k": {"gpuspectral": record(3, "cpu")},
    }
    assert [row[2:] for row in targets.verdicts(results)] == [
        ("7.00", True),
        ("0.900", False),
        ("5.00 ms", False),
        ("200 ms", True),
        ("15.0", False),
    ]


def test_instance_f1_counts_merged_objects_and_not_noise_or_scraps():
    truth = np.repeat([0, 1, 2, 3], 100)
    found = np.r_[np.repeat([0, 1, 1], 100), np.repeat([2, -1, 3], [70, 25, 5])]
    assert scores.instances(None, truth, found) == {"F1": 2 * 2 / (4 + 3), "segments": 4}
