"""A graph in parts with no cluster: tasks that run at once, and one device's graph divided at will."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gpuspectral.backends.interface import Backend, Graph
from gpuspectral.operators.parts.graph import Halo, Part, Parts
from gpuspectral.operators.parts.operator import PartsOperator
from gpuspectral.operators.parts.tasks import Tasks


@dataclass
class AtOnce(Tasks):
    backend: Backend

    def each(self, function, first, *others, **constants):
        with self.backend.active():
            return {
                part: function(self.backend, first[part], *(each.get(part) for each in others), **constants)
                for part in first
            }

    def pick(self, wanted):
        return {key: function(result) for key, (function, result) in wanted.items()}

    def collect(self, small):
        return small


def divided(single, part_of, settings, leaves=None):
    """The operator of the `single` one's graph, with each node in the part, from 0, that `part_of` says."""
    backend, network = single.backend, single.network
    whole = Part.of(single, single.size, network.space.points, settings.laplacian)
    graph = whole.graph
    matrix = csr_array(tuple(map(backend.to_host, (graph.weights, graph.indices, graph.indptr))))
    each, exports = {}, {part: {} for part in range(part_of.max() + 1)}
    for part in exports:
        own = np.flatnonzero(part_of == part)
        ghosts = np.setdiff1d(matrix[own].indices, own)
        ghosts = ghosts[np.argsort(part_of[ghosts], kind="stable")]
        for other in set(part_of[ghosts].tolist()):
            sent = np.searchsorted(np.flatnonzero(part_of == other), ghosts[part_of[ghosts] == other])
            exports[other][part] = backend.from_host(sent.astype(np.int32))
        nodes = np.r_[own, ghosts]
        rows = matrix[own][:, nodes]
        starts = np.pad(rows.indptr.astype(np.int64), (0, len(ghosts)), "edge")
        local = Graph(*map(backend.from_host, (starts, rows.indices.astype(np.int32), rows.data)))
        each[part] = Part(local, len(own), *(values[backend.from_host(nodes)] for values in whole[2:]))
    halo = Halo(AtOnce(backend), exports, {part: each[part].own for part in each})
    leaves = leaves or max(halo.sizes.values())
    return PartsOperator.of(Parts(each, halo), network.kernel, leaves, settings)


def joined(operator, spread, part_of):
    """A spread's own rows on the host, in the order of the one device's nodes."""
    to_host, sizes = operator.tasks.backend.to_host, operator.parts.halo.sizes
    rows = np.concatenate([to_host(spread[part])[:size] for part, size in sorted(sizes.items())])
    return rows[np.argsort(np.argsort(part_of, kind="stable"))]
