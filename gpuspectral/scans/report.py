"""A fit's report, with what was made of the scan."""

from dataclasses import dataclass

from ..report import Report
from .survey import Survey

Place = tuple[float, float, float]
NO_PART = ("solver", "repaired")  # of a clustering's report; segmenting solves for no eigenvectors


@dataclass(repr=False)
class ScanReport(Report):
    voxel_size: float = 0.0  # in the unit of the points
    voxels: int = 0
    viewpoint: Place | str | None = None  # or "one for each point"; None if no sensor is known
    up: Place = (0.0, 0.0, 1.0)
    has_ground: bool = False

    @classmethod
    def of(cls, report: Report, survey: Survey, voxels: int, seen: bool, has_ground: bool) -> "ScanReport":
        """`seen` says that each point's sensor is known, whether or not that is one for all."""
        found = cls(**report.to_dict(), voxel_size=survey.voxel, voxels=voxels, has_ground=has_ground)
        found.up, several = tuple(survey.axes[2].tolist()), "one for each point" if seen else None
        found.viewpoint = several if survey.viewpoint is None else tuple(survey.viewpoint.tolist())
        return found

    def rows(self) -> list[tuple[str, str]]:
        if isinstance(self.viewpoint, tuple):
            viewpoint = ", ".join(f"{value:.10g}" for value in self.viewpoint)
        else:
            viewpoint = self.viewpoint or "none: normals are as given, or turned outward along the surfaces"
        up = ", ".join(f"{round(value, 2) + 0:g}" for value in self.up)
        return [
            *(row for row in super().rows() if row[0] not in NO_PART),
            ("voxel size", f"{self.voxel_size:.3g} ({self.voxels:,} voxels)"),
            ("viewpoint", viewpoint),
            ("ground", f"found; up is {up}" if self.has_ground else "none found"),
        ]
