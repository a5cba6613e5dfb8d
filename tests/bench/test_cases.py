"""Each kind of case at a small size, in this process."""

import tempfile
from contextlib import nullcontext
from unittest import mock

import pytest

from bench import catalogue, measure, scores
from bench.cases import checks, counts, family
from gpuspectral.report import STAGES, Report
from tests import emulator


@pytest.fixture(autouse=True)
def brief(monkeypatch, tmp_path):
    monkeypatch.setattr(measure, "REPEATS", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def measured(name, device="cpu", tool=0, settings=0):
    case, record = catalogue.case(name), {}
    chosen = case.tools[tool]
    measure.time_calls(record.update, case, chosen, chosen.settings[settings], device, 60)
    return record


@pytest.mark.parametrize(
    "name",
    [
        *("numpy-onehot-600", "powerlaw-1k", "predict50-1k", "recut27-1k", "embed8-500", "cli_segment-3k"),
        *("hub-900", "probabilities-800", "table-800", "noise-800"),
    ],
)
def test_our_answer_is_scored(name):
    assert scores.merit(measured(name)) > 0.7


@pytest.mark.parametrize("name", ["radius-1k", "eigen-1k", "knn-500", "segment-20k"])
def test_a_peer_is_right_at_its_best_settings(name):
    assert scores.merit(measured(name, tool=1, settings=-1 if name == "eigen-1k" else 0)) > 0.7


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_sanitizers_fits_reach_every_stage():
    stages = set()
    with mock.patch.object(Report, "stage", lambda report, name: nullcontext(stages.add(name))):
        checks.small_fits("cpu", 401)
    assert stages >= set(STAGES)


def test_a_file_comes_back_whole():
    assert measured("laz-500")["accuracy"]["error"] < 1e-3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", family.FAMILIES)
def test_the_family_and_its_references_solve_the_same_problem(name):
    ours, theirs = (next(iter(measured(f"{name}-2k", tool=tool)["accuracy"].items())) for tool in (0, 1))
    if ours[0] == "ARI":
        assert min(ours[1], theirs[1]) > 0.7
    else:
        assert ours[1] == pytest.approx(theirs[1], rel=0.02)


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["blobs-400", "knn-400", "eigen-400"])
def test_the_gpu_is_measured(name, monkeypatch):
    if emulator.installed():  # whose allocator has no hooks
        monkeypatch.setattr("bench.memory.device_peak", lambda record: nullcontext())
    record = measured(name, "cuda")
    assert scores.merit(record) > 0.8 and (emulator.installed() or record["device_bytes"] > 400 * 12)


@pytest.mark.cuda
def test_the_stages_share_out_everything_that_the_emulator_counted(counters):
    case = catalogue.case("blobs-400")
    found = counts.count(case.tools[0].prepare(case.make()[0], "cuda"), emulator, metered=False).details
    total = found["counts"].pop("all")
    assert {"neighbours", "graph", "other"} <= set(found["counts"]) and found["device_bytes"] > 400 * 12
    for what, seen in (
        ("launches", counters.launches),
        ("waits", counters.syncs),
        ("bytes", counters.bytes_moved),
    ):
        assert sum(stage.get(what, 0) for stage in found["counts"].values()) == total[what] == seen > 0


@pytest.mark.cuda
def test_serial_work_is_reported_with_the_counts(counters):
    record = measured("counts-hub-400")
    total = record["counts"].pop("all")
    for what in counts.SERIAL:
        assert max(stage[what] for stage in record["counts"].values()) == total[what] > 0
    assert "Busiest thread" in record["text"] and ".cu" in record["text"]


def test_a_profile_counts_only_the_marked_call():
    def event(category, name, start, length=1, correlation=None):
        return {
            "cat": category,
            "name": name,
            "ts": start,
            "dur": length,
            "args": {"correlation": correlation},
        }

    events = [
        event("cuda_driver", "cuLaunchKernel", 1, correlation=9),
        event("kernel", "warming_up", 12, correlation=9),
        event("user_annotation", "measured", 10, 92),
        event("cuda_driver", "cuLaunchKernel", 21, correlation=1),
        event("kernel", "weigh", 41, 100, correlation=1),
        event("cuda_runtime", "cudaLaunchKernel", 42, correlation=2),
        event("kernel", "void cub::detail::SortKernel<cub::Policy<int>>(int*)", 151, 40, correlation=2),
        event("cuda_runtime", "cudaMemcpyAsync", 43, correlation=3),
        event("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 55, 10, correlation=3),
        event("cuda_runtime", "cudaStreamSynchronize", 57, correlation=4),
        event("cuda_runtime", "cudaStreamSynchronize", 59, correlation=5),
    ]
    summary, listing = counts.kernel_table(events, "measured").split("\n\n")
    assert summary == "2 launches and 1 waits; the GPU is busy for 0.15 ms."
    assert [line.split()[1] for line in listing.splitlines()[2:]] == ["weigh", "SortKernel", "Memcpy"]
