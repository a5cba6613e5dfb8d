"""Bringing clusters up to the caller's least size. This is seldom needed, so it is done on the host."""

import numpy as np
from scipy.sparse import csr_array


def filled(graph: csr_array, points: np.ndarray, labels: np.ndarray, count: int, least: int) -> np.ndarray:
    """The labels after each small cluster has taken the nearest nodes that other clusters can spare.

    `points` has each node's weight. The nearest nodes are those that a walk from the cluster reaches first,
    and among those the ones that send it the greatest share of their edges.
    """
    labels, sizes = labels.copy(), np.bincount(labels, points, count)
    degree = graph.sum(axis=1) + np.finfo(float).tiny
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=count)))
    reached = np.full(len(labels), -1)
    for cluster in np.flatnonzero(sizes < least):
        front = members[cluster]
        while sizes[cluster] < least:
            reached[front] = cluster
            edges = graph[front]
            nodes, places = np.unique(edges.indices, return_inverse=True)
            nodes = nodes[np.argsort(-np.bincount(places, edges.data) / degree[nodes], kind="stable")]
            front = nodes[reached[nodes] != cluster]
            if not len(front) and not len(front := np.flatnonzero(reached != cluster)):
                raise ValueError(
                    f"min_cluster_size={least} cannot be kept by {count} clusters, since copies of a point "
                    "stay together; lower one of the two"
                )
            for node in front:
                if sizes[cluster] < least <= sizes[labels[node]] - points[node]:
                    sizes[labels[node]] -= points[node]
                    sizes[cluster] += points[node]
                    labels[node] = cluster
    return labels
