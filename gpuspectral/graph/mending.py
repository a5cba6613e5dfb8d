"""Keeping specks and fragments from being taken for clusters.

A speck is a group of points that is smaller than a cluster may be and is barely tied to the rest. Each has an
eigenvalue near zero, so left alone they crowd out the real clusters. A few are set aside, and take the label
of the nearest point that is kept. Where much of the data is in small groups, they are what it is made of (a
scan's lines, say). Unless clear gaps part them into the clusters, the graph is widened until they join.
"""

import itertools
from typing import Protocol, TypeVar

import numpy as np
from scipy.sparse import coo_array

from ..neighbours.links import THINNING, single_linkage
from ..report import Report
from ..settings import Settings
from .density import absorbed_groups
from .specks import FRAGMENT, FRAGMENTED, Census, Verdict, judge_groups, piece_sizes

MAX_WIDENINGS = 8  # the last takes every 65,536th point, which is more than a scan line has
CLEAR = 1.2  # a gap this many times as wide as the next is not one of a scan's evenly spaced gaps

Repaired = TypeVar("Repaired")


class Site(Protocol[Repaired]):
    """A graph, wherever it is held, and its groups that hold together without their weak edges."""

    @property
    def given(self) -> bool:
        """Whether the graph came without geometry, so that nothing is nearer than anything else."""

    @property
    def n_neighbors(self) -> int: ...

    @property
    def census(self) -> Census | None:
        """None if there is only one group."""

    def contacts(self, minor: np.ndarray) -> np.ndarray | None:
        """`density.contacts` from these groups to the rest, counted by group; None if it does not apply."""

    def whole(self) -> Repaired:
        """With nothing set aside."""

    def without(self, verdict: Verdict) -> Repaired: ...

    def linked(self, repaired: Repaired) -> tuple[Repaired, coo_array]:
        """The shortest links that join its pieces, which it keeps for later."""

    def widened(self, fragment: np.ndarray, stride: int) -> "Site[Repaired]":
        """With edges from these groups to their neighbours among every stride-th point."""


def mend(site: Site[Repaired], settings: Settings, report: Report) -> Repaired:
    for widening in itertools.count(1):
        if (census := site.census) is None:
            return site.whole()
        verdict = _judge(site, census, settings)
        lost, final = int(census.nodes[verdict.piece < 0].sum()), site.given or widening > MAX_WIDENINGS
        if final or verdict.share <= FRAGMENTED:
            if census.nodes.sum() - lost < settings.most_clusters and lost:
                return site.whole()
            repaired = site.without(verdict)
            if final or verdict.fragmented <= FRAGMENTED:
                break
            repaired, links = site.linked(repaired)
            if _falls_apart(links, piece_sizes(verdict.piece, census.sizes), settings):
                break
        if widening == 1:
            report.repairs.append(
                f"{verdict.fragmented:.0%} of the points lay in small fragments, so the graph was widened"
            )
        site = site.widened(verdict.fragment, THINNING**widening)
    if lost:
        which = "1 point in a speck was" if lost == 1 else f"{lost:,} points in specks were"
        fate = "joined the largest cluster" if site.given else "took the label of the nearest other point"
        report.repairs.append(f"{which} set aside, and {fate}")
    return repaired


def _judge(site: Site[Repaired], census: Census, settings: Settings) -> Verdict:
    verdict = judge_groups(census, settings)
    doubtful = verdict.fragmented > FRAGMENTED or (verdict.minor & (verdict.piece >= 0)).any()
    if not doubtful or verdict.minor.all() or (contacts := site.contacts(verdict.minor)) is None:
        return verdict
    return judge_groups(census, settings, absorbed_groups(contacts, census, verdict, site.n_neighbors))


def _falls_apart(links: coo_array, sizes: np.ndarray, settings: Settings) -> bool:
    """Whether joining the nearest pieces, of these sizes, leaves real clusters with clear gaps between."""
    lengths = np.r_[np.inf, np.sort(links.data)[::-1], 0]
    counts = np.flatnonzero(lengths[:-1] >= CLEAR * lengths[1:]) + 1
    wanted = counts[(counts >= (settings.n_clusters or 2)) & (counts <= settings.most_clusters)]
    least = FRAGMENT * sizes.sum() / settings.most_clusters
    return any(np.bincount(single_linkage(links, k), sizes).min() >= least for k in wanted)
