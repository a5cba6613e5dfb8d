"""From a raw scan to its objects, its trees or its superpoints."""

import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from ..backends import select
from ..points.cloud import check_finite
from ..report import Report
from ..scans import results, stored, table
from ..scans.prepare import row_heights
from ..scans.report import ScanReport
from ..scans.segment import FittedScan, cut, segment
from ..scans.survey import Choices
from ..tree.export import ClusterTree
from . import arrays, scan_inputs
from .parameters import AUTO, POSITIVE, check, one_of, whole
from .results import Destination
from .running import running
from .storage import Stateful

RULES = {
    "n_segments": whole(1) | AUTO,
    "scene": one_of("objects", "trees"),
    "voxel_size": POSITIVE | AUTO,
    "min_segment_size": whole(1) | AUTO,
    "detail": POSITIVE,
}
AXES = dict(zip(["x", "y", "z", "-x", "-y", "-z"], np.r_[np.eye(3), 0 - np.eye(3)], strict=True))


@dataclass(repr=False, eq=False)
class SpectralSegmentation(Stateful[FittedScan], ClusterMixin, BaseEstimator):
    """Label every point of a 3-D scan with its object. The ground, if there is one, is segment 0.

    No default depends on the unit of length, or on where the scan lies.

    Parameters
    ----------
    n_segments : "auto" or int
        A count up to about twice the scan's own gives that many objects. A greater one gives that many
        superpoints: connected patches of similar size, which respect creases and the features' edges.
    scene : "objects" or "trees"
        "trees" splits a forest plot, scanned from the ground or from the air.
    viewpoint : "auto" or array of shape (3,) or (n, 3)
        Where the sensor stood. "auto" takes the origin if the points look like a sensor's frame.
    up : "auto", an axis such as "y" or "-z", or array of shape (3,)
        The upward direction. "auto" finds it from the planes in the scan, and is z for "trees".
    voxel_size : "auto" or float
        In the points' unit. The points in one voxel share a label.
    min_segment_size : "auto" or int
        In points. A smaller segment joins the nearest one, unless it is a speck far from all.
    detail : float
        Multiplies the count that "auto" chooses.
    device, n_jobs, verbose
        As in `SpectralClustering`.
    random_state
        Accepted as in `SpectralClustering`. Nothing is drawn at random, so the labels do not depend on it.

    Attributes
    ----------
    labels_ : int32 array of shape (n,)
        After the ground, the segments are numbered from the largest. Outliers get -1.
    heights_ : float32 array of shape (n,)
        Each point's height over the terrain or, in a scan with no ground, over its lowest point.
    n_segments_ : int
    segments_ : structured array with a record for each segment
        Its number, points, centroid, bounding box, whether it is ground, and its height, top, upright box
        and area.
    outlines_ : structured array with a record for each corner of a segment's outline
    adjacency_ : sparse matrix of shape (n_segments_, n_segments_)
        How many pairs of neighbouring voxels two segments share.
    tree_
        The cluster tree of the voxels, on the host. The segments are one of its levels.
    report_
        The device, the times, and the voxel size, viewpoint and upward direction that were used.
    """

    n_segments: int | str = "auto"
    _: KW_ONLY
    scene: str = "objects"
    viewpoint: Any = "auto"
    up: Any = "auto"
    voxel_size: float | str = "auto"
    min_segment_size: int | str = "auto"
    detail: float = 1.0

    _report_class = ScanReport
    _flatten, _rebuild = staticmethod(stored.flatten), staticmethod(stored.rebuild)

    def fit(
        self, X: Any, y: None = None, *, normals: Any = None, features: Any = None, ground: Any = None
    ) -> "SpectralSegmentation":
        """Segment the (n, 3) points X.

        `normals` (n, 3) say which side is outside where there is no viewpoint. `features` (n,) or (n, f),
        such as colour or intensity, may have any unit. `ground` (n,) is True for points known to be ground,
        and `ground=False` says that the scan has none.
        """
        choices, source = choices_of(self.get_params(), ground), scan_inputs.coordinates(X, y)
        extras = normals, features, ground if choices.ground else None
        backend, destination = select(self.device, self.n_jobs, arrays.gpu_of(source)), Destination.of(source)
        self._forget()

        def work(report: Report) -> None:
            rows = scan_inputs.own_rows(backend, source)
            viewpoint, given = scan_inputs.given(backend, len(rows), self.viewpoint, *extras)
            found = segment(backend, rows, choices, viewpoint, given, report)
            self._publish(FittedScan(backend, rows, found), destination, report)

        with running(backend, self.verbose) as report:
            work(report)
        return self

    def recut(self, n_segments: int | str = "auto", *, detail: float | None = None) -> "SpectralSegmentation":
        """A fitted copy at another level, with no new search. This model stays as it is.

        The first recut between objects and superpoints grows the other tree, which takes about as long as a
        fit, on the voxels that the fit chose.
        """
        state, model = self._state, copy.copy(self)
        model.n_segments, model.detail = n_segments, self.detail if detail is None else detail
        asked, found = choices_of(model.get_params()), state.found
        choices = replace(found.choices, n_segments=asked.n_segments, detail=asked.detail)
        with running(state.backend) as report:
            found = cut(state.backend, found.scan, choices, report, found)
            model._publish(state._replace(found=found), self._destination, report)
        both = replace(state.found, objects=found.objects, superpoints=found.superpoints)
        self._fitted = state._replace(found=both)
        return model

    def predict(self, X: Any) -> Any:
        """The segment of the fitted voxel that is nearest to each point. A fitted point gets its own."""
        state, source = self._state, scan_inputs.coordinates(X)
        with running(state.backend):
            rows = check_finite(state.backend, arrays.floats(state.backend, source))
            labels = results.nearest_labels(state.backend, state.found, rows)
            return Destination.of(source).array(state.backend, labels)

    @property
    def segments_(self) -> np.ndarray:
        return self._once("tables", _tables)[0]

    @property
    def outlines_(self) -> np.ndarray:
        return self._once("tables", _tables)[1]

    @property
    def heights_(self) -> Any:
        return self._rows_once("heights", lambda it: row_heights(it.backend, it.found.scan, it.rows))

    @property
    def adjacency_(self) -> Any:
        def make(state: FittedScan) -> Any:
            return self._destination.sparse(state.backend, results.adjacency(state.backend, state.found))

        return self._once("adjacency", make)

    @property
    def tree_(self) -> ClusterTree:
        return self._once("tree", lambda state: results.cluster_tree(state.backend, state.found))

    def _publish(self, state: FittedScan, destination: Destination, report: Report) -> None:
        backend, scan = state.backend, state.found.scan
        self.labels_ = destination.array(backend, results.row_labels(backend, state.found))
        self._fitted, self._destination, self._made = state, destination, {}
        self.n_segments_, self.n_features_in_ = state.found.segments.count, 3
        has_ground = backend.count(state.found.ground) > 0
        self.report_ = ScanReport.of(report, scan.survey, len(scan.ground), scan.nodes.seen, has_ground)


def _tables(state: FittedScan) -> tuple[np.ndarray, np.ndarray]:
    summary = results.summary(state.backend, state.found, state.rows)
    return table.describe(summary, state.found.scan.survey.axes)


def choices_of(parameters: dict[str, Any], ground: Any = None) -> Choices:
    """Checked parameters as plain values, with None for "auto"."""
    check(parameters, **RULES)
    values = {name: np.asarray(parameters[name]).item() for name in RULES if name in parameters}
    values |= {"up": _direction(parameters.get("up", "auto")), "ground": ground is not False}
    return Choices(**{name: value for name, value in values.items() if value != "auto"})


def _direction(up: Any) -> tuple[float, ...] | None:
    """A unit vector, or None for "auto"."""
    if isinstance(up, str) and up == "auto":
        return None
    up = up.tolist() if hasattr(up, "tolist") else up
    vector = np.array(AXES.get(up, ()) if isinstance(up, str) else up)
    if vector.shape != (3,) or vector.dtype.kind not in "iuf" or not 0 < np.linalg.norm(vector) < np.inf:
        raise ValueError(
            f"up must be 'auto', an axis such as 'y' or '-z', or three numbers that are not all 0; got {up!r}"
        )
    return tuple((vector / np.linalg.norm(vector)).tolist())
