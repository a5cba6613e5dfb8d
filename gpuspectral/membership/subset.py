"""Some of a network's nodes, as a graph of their own that the pipeline can cluster."""

from dataclasses import dataclass, replace

import numpy as np

from ..backends.interface import Array
from ..operators.device import DeviceOperator
from ..settings import Settings


@dataclass(frozen=True)
class Subset:
    operator: DeviceOperator
    nodes: Array | None = None  # their numbers in the whole network, ascending; None if they are all of it
    whole_size: int = 0

    @classmethod
    def of(cls, whole: DeviceOperator, kept: Array | None, settings: Settings) -> "Subset":
        backend, network = whole.backend, whole.network
        if kept is None or backend.count(kept) == whole.size:
            return cls(whole)
        nodes = backend.xp.flatnonzero(kept).astype(np.int32)
        every = backend.xp.arange(len(nodes), dtype=np.int32)
        # With its space, `restricted` would search for a stand-in for each of the other nodes.
        part = replace(network, space=None).restricted(backend, kept)
        space = None if network.space is None else network.space.subset(nodes)
        part = replace(part, node_of_row=every, row_of_node=every, space=space, given=None)
        return cls(DeviceOperator.of(backend, part, settings), nodes, whole.size)

    def to_whole(self, values: Array, others: float = 0) -> Array:
        """A value for each of these nodes as one for each of the whole network's."""
        if self.nodes is None:
            return values
        result = self.operator.backend.xp.full((self.whole_size, *values.shape[1:]), others, values.dtype)
        result[self.nodes] = values
        return result
