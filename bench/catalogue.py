"""From names to cases. A name is a family and any size, such as scene-1m, perhaps after a prefix."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .case import Case
from .cases import checks, clustering, counts, family, interfaces, scans, stages
from .targets import GPU_SECONDS

# An N at the end of a family's name stands for a number, which is its function's second argument.
FAMILIES = clustering.FAMILIES | scans.FAMILIES | stages.FAMILIES | interfaces.FAMILIES | family.FAMILIES
SIZE = re.compile(r"(?<=-)([1-9]\d*)([km]?)$")


def _given_as(library: str, case: Case) -> Case:
    tool = replace(case.tools[0], prepare=partial(case.tools[0].prepare, library=library), needs=library)
    return replace(case, topic=interfaces.TOPIC, tools=[tool])


PREFIXES: dict[str, Callable[[Case], Case]] = {
    "alone": lambda case: replace(case, tools=case.tools[:1]),
    "numpy": partial(_given_as, "numpy"),
    "torch": partial(_given_as, "torch"),
    "counts": counts.counted,
    "profile": counts.profiled,
}

GROUPS = {
    "quick": "scene-1k scene-10k embeddings128-5k powerlaw-10k clusters200-10k auto200-10k segment-20k "
    "predict100-10k recut200-10k knn-100k",
    "h100": " ".join(GPU_SECONDS) + " mesh-1m hub-1m automesh-1m autohub-1m",
    "cpu-docs": "scene-1k scene-10k scene-100k scene-1m embeddings128-50k powerlaw-100k alone-fashion-70k "
    "alone-onehot-50k alone-isotropic48-50k clusters200-100k alone-clusters10000-1m auto200-50k "
    "alone-auto10000-1m segment-120k segment-1200k knn-1m embed200-100k predict100-100k recut200-100k "
    "first-100k cli_cluster-500k cli_segment-500k",
    "shapes": "chain-1m discs-1m blobs-1m embeddings16-50k embeddings128-1m isotropic768-1m powerlaw-1m "
    "gaussian-3k radius-1m",
    "many": "clusters200-100k clusters1000-100k clusters10000-1m auto200-100k auto1000-100k auto10000-1m",
    "communities": "topics384-200k network-300k network-500k",
    "hubs": "alone-mesh-1m alone-hub-1m alone-automesh-1m alone-autohub-1m",
    "after": "alone-clusters10000-1m probabilities-1m table-1m noise-1m",
    "stages": "knn-1m eigen-1m embed200-100k",
    "interfaces": "numpy-scene-1m torch-scene-1m numpy-embeddings128-50k torch-embeddings128-50k "
    "alone-onehot-50k alone-isotropic48-50k predict100-1m predict100000-1m recut200-1m first-100k "
    "cli_cluster-1m cli_segment-1m dask-1m",
    "family": " ".join(f"{name}-200k" for name in family.FAMILIES),
    "files": " ".join(f"{name}-1m" for name in interfaces.FORMATS) + " draw-10m",
    "counts": "counts-1k counts-10k counts-embeddings128-3k counts-clusters200-20k counts-auto200-20k "
    "counts-segment-20k counts-network-20k counts-hub-20k counts-autohub-20k",
    "gpu": f"{' '.join(checks.CHECKS)} profile-1m profile-embeddings128-50k profile-auto10000-10m "
    "profile-segment-120k",
}


def points(name: str) -> int | None:
    found = SIZE.search(name)
    return int(found[1]) * {"": 1, "k": 1000, "m": 10**6}[found[2]] if found else None


def names(word: str, most_points: int | None = None) -> list[str]:
    """Of a group's cases, or the one that the word is, with no size over `most_points`."""
    return [
        SIZE.sub(str(most_points), name) if most_points and (points(name) or 0) > most_points else name
        for name in GROUPS.get(word, word).split()
    ]


def case(name: str) -> Case:
    if name in checks.CHECKS:
        return checks.CHECKS[name]
    head, _, rest = name.partition("-")
    if (n := points(name)) and head in PREFIXES:
        return PREFIXES[head](case(rest if "-" in rest else f"scene-{rest}"))
    if n and "-" not in rest:
        numbered = re.fullmatch(r"(\D+)([1-9]\d*)", head)
        if numbered and f"{numbered[1]}N" in FAMILIES:
            return FAMILIES[f"{numbered[1]}N"](n, int(numbered[2]))
        if head in FAMILIES and not head.endswith("N"):
            return FAMILIES[head](n)
    raise ValueError(f"{name} is no case, group, file or folder; --list shows the cases and groups")
