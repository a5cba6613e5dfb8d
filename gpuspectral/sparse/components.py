"""Connected components."""

from typing import NamedTuple

from ..backends.interface import Array


class Components(NamedTuple):
    """The connected components of a graph. Their indicators are the null space of its Laplacian."""

    labels: Array
    number: int
