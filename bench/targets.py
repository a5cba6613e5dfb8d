"""The figures that the project aims at, and whether a run meets them."""

from collections.abc import Iterator

from . import scores
from .case import OURS, Record
from .cases.clustering import OWN_FILES
from .markdown import duration, figure, size

GPU_SECONDS = {  # on an H100
    "scene-1k": 0.004,
    "scene-1m": 0.02,
    "scene-10m": 0.11,
    "embeddings128-50k": 0.0085,
    "clusters200-100k": 0.03,
    "clusters10000-10m": 0.2,
    "auto10000-10m": 0.2,
    "embed200-100k": 0.15,
    "segment-120k": 0.01,
    "segment-10m": 0.2,
    "first-100k": 2.7,
    "embeddings768-1m": 0.27,
    "topics384-1m": 0.4,
    "network-1m": 0.06,
    "scene-100m": 1.3,
}
SECONDS = {"cuda": GPU_SECONDS, "cpu": {"segment-120k": 0.3}}  # on two cores
SPEED_UPS = {
    ("cuda", "embeddings128-50k"): ("flashlib", 2),
    ("cpu", "scene-1m"): ("scikit-learn", 6),
    ("cpu", "network-300k"): ("leiden", 1),
    ("cpu", "network-500k"): ("leiden", 1),
    ("cpu", "topics384-200k"): ("evoc", 2),
    ("cpu", "segment-120k"): ("ground+dbscan", 2),
    ("cpu", OWN_FILES): ("scikit-learn", 4),  # meant for LiDAR
}
RELATIVE = {  # at most so many times the time of another case
    ("cpu", "segment-1200k"): ("segment-120k", 13),
    ("cuda", "hub-1m"): ("mesh-1m", 2),
    ("cuda", "autohub-1m"): ("automesh-1m", 2),
    **{
        (device, f"{family}-1m"): ("clusters10000-1m", 0.2)
        for device in ("cpu", "cuda")
        for family in ("probabilities", "table")
    },
}
DEVICE_BYTES = {("cuda", "scene-1m"): 350e6, ("cpu", "counts-1m"): 350e6, ("cuda", "scene-100m"): 350e8}
COUNTS = {"counts-1m": {"launches": 250, "waits": 15, "bytes": 13 * 10**9}}
AS_RIGHT = 0.02  # a library's settings that score this close to its best are as right
TIED = 0.005  # a point or two on a border


def best(attempts: list[Record]) -> Record:
    """Of one tool on one case: the fastest of those that are about as right as its most accurate."""
    if not (finished := [each for each in attempts if "seconds" in each]):
        return attempts[0]
    enough = max(map(scores.merit, finished)) - AS_RIGHT
    return min((each for each in finished if scores.merit(each) >= enough), key=lambda each: each["seconds"])


def verdicts(results: dict[str, dict[str, Record]]) -> Iterator[tuple[str, str, str, bool]]:
    """The case, the aim, what was measured and whether it is met. `results` are by case and then by tool."""
    finished = {
        name.removeprefix("alone-"): tools for name, tools in results.items() if "seconds" in tools[OURS]
    }
    for name, tools in finished.items():
        ours = tools[OURS]
        device, seconds = ours["device"], ours["seconds"]
        if aim := SECONDS[device].get(name):
            yield name, duration(aim), duration(seconds), seconds <= aim
        if aim := DEVICE_BYTES.get((device, name)):
            yield name, f"{size(aim)} on the device", size(ours["device_bytes"]), ours["device_bytes"] <= aim
        for what, aim in COUNTS.get(name, {}).items():
            total = ours["counts"]["all"][what]
            yield name, f"{aim:,} {what}", f"{total:,}", total <= aim
        smaller, aim = RELATIVE.get((device, name), (None, 0))
        if smaller in finished:
            growth = seconds / finished[smaller][OURS]["seconds"]
            yield name, f"{aim} times the time of {smaller}", figure(growth), growth <= aim
        peer, aim = SPEED_UPS.get((device, name)) or SPEED_UPS.get((device, ours["topic"]), (None, 0))
        if "seconds" in tools.get(peer, {}):
            speed_up = tools[peer]["seconds"] / seconds
            yield name, f"{aim} times as fast as {peer}", figure(speed_up), speed_up >= aim
            if theirs := scores.merit(tools[peer]):
                mine = scores.merit(ours)
                yield name, f"its score of {theirs:.3f}", f"{mine:.3f}", mine >= theirs - TIED
