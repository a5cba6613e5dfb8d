"""What a fit has been asked to do. The estimators check the values and resolve their aliases."""

from dataclasses import dataclass

# Up to here "auto" labels use eigenvectors, which place borders best. Their cost grows as the count squared.
FEW_CLUSTERS = 20
ROTATIONS = ("discretize", "cluster_qr")


@dataclass(frozen=True)
class Settings:
    n_clusters: int | None = 8  # None: choose
    min_clusters: int = 1
    max_clusters: int | None = None
    detail: float = 1.0
    affinity: str = "nearest_neighbors"  # or "mutual_neighbors", "radius", "rbf", "precomputed"
    weights: str = "self_tuning"
    n_neighbors: int | None = None
    gamma: float | None = None
    search_gamma: bool = False
    radius: float | None = None
    metric: str = "euclidean"
    neighbor_search: str = "auto"
    min_cluster_size: int | None = None
    noise: bool = False  # whether a row that belongs to no cluster gets the label −1
    laplacian: str = "symmetric"
    regularization: float | str | None = None
    n_components: int | None = None
    scaling: str | None = None  # of an embedding: "diffusion" or "commute_time"
    diffusion_time: float = 1.0
    drop_first: bool = True
    eigen_solver: str = "auto"
    eigen_tol: float | None = None
    assign_labels: str = "auto"
    cut_objective: str = "auto"
    n_init: int = 10
    seed: int = 0

    @property
    def fewest_clusters(self) -> int:
        return self.n_clusters or self.min_clusters

    @property
    def repairs(self) -> bool:
        """Whether copies are merged and outliers kept from taking clusters."""
        return self.min_cluster_size != 1

    @property
    def repairs_neighbourhoods(self) -> bool:
        """Whether near-copies and rounded columns are dealt with, which harm only neighbour graphs."""
        return self.repairs and self.affinity in ("nearest_neighbors", "mutual_neighbors")

    @property
    def free_route(self) -> bool:
        """Whether the caller has left it open how the labels are found."""
        return self.assign_labels == "auto" and self.n_components is None

    @property
    def compares(self) -> bool:
        """Whether the tree's labels may replace those of the eigenvectors."""
        return self.free_route and self.repairs and not self.regularization

    def by_tree(self, k: int, chosen: bool = False) -> bool:
        """Whether k clusters need no eigenvectors. `chosen` says that the tree gave their number."""
        many = k > FEW_CLUSTERS or (chosen and not self.regularization)
        return self.assign_labels == "tree" or (self.free_route and many)

    @property
    def eigenvectors(self) -> int:
        """How many eigenvectors the fit is sure to need."""
        k = self.n_clusters or 0
        return 0 if self.by_tree(k) else max(k, self.n_components or 0)

    @property
    def unit_rows(self) -> bool:
        """Whether the embedding's rows are scaled to length 1, as Ng, Jordan and Weiss do."""
        return self.laplacian == "symmetric"

    def columns(self, k: int) -> int:
        """The columns of the embedding for k clusters. The ROTATIONS need at least k."""
        least = k if self.assign_labels in ROTATIONS else 1
        return max(self.n_components or k, least)

    def check_count(self, nodes: int, rows: int, points: int) -> None:
        """Refuse the count if the distinct `nodes`, or the `points` that they stand for, are too few."""
        count, least = self.fewest_clusters, self.min_cluster_size or 1
        asked = f"{'n_clusters' if self.n_clusters else 'min_clusters'}={count}"
        if nodes < count:
            raise ValueError(
                f"{asked} needs at least as many distinct points, got {nodes} among n_samples={rows}"
            )
        if (needed := least * count) > points:
            asked += f" with min_cluster_size={least}"
            raise ValueError(f"{asked} needs at least {needed:,} points, got {points:,}")
