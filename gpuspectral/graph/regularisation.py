"""How much regularisation adds to each degree."""

from ..backends.interface import Array, Backend
from ..settings import Settings
from .network import Network

AUTO = 0.25  # of the mean degree; the whole of it, as Qin and Rohe advise, confines the vectors to the hubs
STRONGEST = 1000  # times the mean degree; past this the graph's own edges drown in float32's rounding
FAINT = 1e-12  # of the mean degree; anything less is as good as none


def gained_degrees(backend: Backend, network: Network, settings: Settings) -> Array | None:
    """τ for each point that a node stands for, or None if there is none.

    "auto" is a share of the mean degree of a graph that was given. On a graph of points it is 0, since
    there τ would shrink each eigenvector onto one dense spot.
    """
    strength = settings.regularization
    if not strength or network.graph.entries == 0 or (strength == "auto" and network.kernel is not None):
        return None
    if settings.laplacian == "unnormalized":
        raise ValueError("regularization needs a normalised Laplacian, got laplacian='unnormalized'")
    if settings.eigen_solver == "raft":
        raise ValueError("regularization needs one of gpuspectral's own solvers, got eigen_solver='raft'")
    counts = backend.xp.ones(network.graph.size) if network.counts is None else network.counts.astype(float)
    mean = float(network.weighted(backend)[0].weights.sum(dtype=float) / counts.sum())
    tau = AUTO * mean if isinstance(strength, str) else strength / network.weight_unit
    if tau > STRONGEST * mean:
        raise ValueError(
            f"regularization must be at most {STRONGEST:,} times the mean degree, which is "
            f"{mean * network.weight_unit:.3g}; got {strength!r}"
        )
    return max(tau, FAINT * mean) * counts
