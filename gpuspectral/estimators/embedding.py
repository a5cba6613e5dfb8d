"""SpectralEmbedding."""

from dataclasses import KW_ONLY, dataclass, replace

from ..embedding import embed
from ..graph.pairwise import Pairwise
from ..model.fitted import Fitted
from ..report import Report
from ..settings import Settings
from . import parameters
from .base import SpectralEstimator


@dataclass(repr=False, eq=False)
class SpectralEmbedding(SpectralEstimator):
    """Coordinates from the smallest eigenvectors of a graph Laplacian: Laplacian eigenmaps.

    Parameters
    ----------
    n_components : int
        The number of coordinates.
    scaling : None, "diffusion" or "commute_time"
        None leaves the eigenvectors orthonormal under the degrees, as scikit-learn does. With "diffusion",
        distance between rows is diffusion distance after `diffusion_time` steps. With "commute_time",
        squared distance is the expected length of a random walk there and back. Both are exact when all
        the eigenvectors are used.
    drop_first : bool
        Whether to leave out the constant eigenvector.
    affinity : str or callable
        As in `SpectralClustering`, except that a function takes all of X and returns the matrix.
    laplacian : "random_walk", "unnormalized" or "symmetric"
        "symmetric" scales each row to length 1.

    The other parameters are those of `SpectralClustering`.

    Attributes
    ----------
    embedding_ : float32 array
        Where X was, and in its order.
    eigenvalues_ : array
        Ascending, starting with the constant vector's 0 even if that was dropped.
    affinity_matrix_, n_neighbors_, gamma_, radius_, report_
        As in `SpectralClustering`.
    """

    n_components: int = 2
    _: KW_ONLY
    scaling: str | None = None
    diffusion_time: float = 1.0
    drop_first: bool = True
    laplacian: str = "random_walk"

    def _settings(self) -> tuple[Settings, Pairwise | None]:
        given = vars(self)
        parameters.check(given, n_components=parameters.whole(1), gamma=parameters.POSITIVE | parameters.NONE)
        if self.scaling is not None and self.laplacian == "symmetric":
            raise ValueError(
                f"scaling={self.scaling!r} needs laplacian='random_walk' or 'unnormalized', got 'symmetric'"
            )
        settings = replace(parameters.settings_of(given), n_clusters=None)
        return settings, parameters.pairwise_of(given, whole_matrix=True)

    def _solve(self, state: Fitted, report: Report) -> Fitted:
        return replace(state, solved=embed(state.operator, state.settings, report))
