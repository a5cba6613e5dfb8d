"""pipeline.py for points that are spread over workers: chunks → parts → graph → eigenvectors → labels.

The client only directs. Dropping a spread frees its results, so none is named for longer than it is needed.
"""

from typing import NamedTuple

import numpy as np

from ..graph import defaults
from ..labels.count import eigengaps, linkage_gaps
from ..neighbours.links import single_linkage
from ..report import Report
from ..settings import Settings
from . import centres
from .aside import labels_for_all
from .graph import Parts, connect, headcount, settle_kernel
from .links import piece_tree
from .partition import Partition, partition, to_chunks
from .search import search
from .solver import eigenvectors
from .specks import Repaired, repair
from .tasks import Spread, Tasks, look_up


class Clusters(NamedTuple):
    labels: Spread
    number: int
    eigenvalues: np.ndarray
    gaps: np.ndarray | None  # the evidence for 1, 2, … clusters, if their number was chosen


def fit(
    tasks: Tasks,
    chunks: Spread,
    lengths: dict[int, int],
    part_size: int,
    on_host: bool,
    settings: Settings,
    report: Report,
) -> Clusters:
    """The labels are by chunk, and finished. No chunk is empty, and `chunks` is used up."""
    with report.stage("points"):
        dealt = partition(tasks, chunks, lengths, part_size, settings.metric == "cosine", settings.repairs)
        chunks.clear()
    parts = build_graph(tasks, dealt, sum(lengths.values()), part_size, settings, report)
    origins, places = dealt.origins, dealt.places
    del dealt
    with report.stage("repairs"):
        repaired = repair(tasks, parts, settings, report)
        del parts
    found, aside = cluster(tasks, repaired, settings, report), repaired.aside
    with report.stage("labels"):
        labels = found.labels if aside is None else labels_for_all(tasks, aside, found.labels)
        labels = to_chunks(tasks, origins, places, labels, on_host)
        tasks.finish(labels)
    return found._replace(labels=labels)


def build_graph(
    tasks: Tasks, dealt: Partition, rows: int, part_size: int, settings: Settings, report: Report
) -> Parts:
    with report.stage("points"):
        headcounts = tasks.collect(tasks.each(headcount, dealt.counts))
    sizes, dimensions = {part: each.size for part, each in headcounts.items()}, dealt.boxes.shape[2]
    size = sum(sizes.values())
    if size < max(settings.fewest_clusters, 2):
        raise ValueError(
            f"n_clusters={settings.n_clusters or 'auto'} needs at least {max(settings.fewest_clusters, 2)} "
            f"distinct points, got {size} among n_samples={rows}"
        )
    if size < rows:
        report.repairs.append(f"{rows - size:,} duplicate points were merged with their copies")
    with report.stage("neighbours"):
        k = settings.n_neighbors or defaults.neighbour_count(size, dimensions, settings.most_clusters)
        found, ghosts = search(tasks, dealt.boxes, dealt.points, min(k, size - 1))
    with report.stage("graph"):
        kernel = settle_kernel(tasks, found, sizes, dimensions, settings, dealt.frame.scale)
        nodes, graphs, borders = connect(tasks, found, ghosts, dealt.counts, kernel)
    return Parts(dealt.boxes, part_size, kernel, dealt.points, nodes, graphs, borders, headcounts)


def cluster(tasks: Tasks, repaired: Repaired, settings: Settings, report: Report) -> Clusters:
    parts, pieces, k, gaps = repaired.parts, repaired.pieces, settings.n_clusters, None
    if pieces.number > settings.most_clusters:
        with report.stage("labels"):
            tree = piece_tree(tasks, parts, pieces) if repaired.links is None else repaired.links
            if k is None:
                gaps = linkage_gaps(tree.data, settings.max_clusters)
                k = int(gaps.argmax()) + 1
            report.repairs.append(
                f"the graph had {pieces.number:,} separate pieces, so the nearest were joined"
            )
            return Clusters(
                tasks.each(look_up, pieces.labels, table=single_linkage(tree, k)), k, np.zeros(k), gaps
            )
    if pieces.number == k:
        return Clusters(pieces.labels, pieces.number, np.zeros(pieces.number), None)
    with report.stage("eigenvectors"):
        count = min(k or settings.max_clusters + 1, parts.size)
        spectrum, finest = eigenvectors(tasks, parts, pieces, count, settings, report)
        report.converged = spectrum.converged
        if k is None:
            gaps = eigengaps(spectrum.values)
            k = max(int(gaps.argmax()) + 1 if len(gaps) else 1, pieces.number)
    if pieces.number == k:
        return Clusters(pieces.labels, k, spectrum.values, gaps)
    with report.stage("labels"):
        labels = centres.assign(tasks, spectrum.vectors, finest, parts, k, settings)
    return Clusters(labels, k, spectrum.values, gaps)
