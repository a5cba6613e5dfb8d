"""Pickling an estimator. A file names only the estimator's class and `blank`; the rest is plain values."""

import inspect
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

from ..backends import DeviceError, select
from ..backends.interface import Backend
from ..model import format1
from ..report import Report
from .results import Destination

FORMAT = 3


@dataclass(repr=False, eq=False, kw_only=True)
class Saved:
    """A base for estimators, to be listed before scikit-learn's, with the parameters that all have."""

    device: str = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool | int = False

    _report_class: ClassVar[type] = Report

    def __reduce__(self) -> tuple[Any, ...]:
        return blank, (type(self), FORMAT), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        saved = dict(super().__getstate__())  # type: ignore[call-overload]
        if "report_" in saved:
            saved["report_"] = saved["report_"].to_dict()
        if "_destination" in saved:
            saved["_destination"] = vars(saved["_destination"])
        return saved

    def __setstate__(self, saved: dict[str, Any]) -> None:
        """Parameters that are newer than the file take their defaults."""
        parameters = inspect.signature(type(self)).parameters
        saved = {name: each.default for name, each in parameters.items()} | saved
        for name, kind in (("report_", self._report_class), ("_destination", Destination)):
            if isinstance(saved.get(name), dict):
                saved[name] = kind(**saved[name])
        if isinstance(saved.get("_fitted"), format1.Record):
            saved["_fitted"] = format1.migrate(saved["_fitted"])
            saved["_made"] = {"eigenvalues": saved.pop("eigenvalues_")}
        super().__setstate__(saved)  # type: ignore[misc]


def blank(kind: type, version: int) -> Any:
    """An empty estimator for pickle to fill.

    Pickle calls this first, so a newer format is refused cleanly.
    """
    if version > FORMAT:
        raise ValueError(
            f"this {kind.__name__} was saved in format {version}, and this gpuspectral reads up to format "
            f"{FORMAT}; upgrade gpuspectral to load it"
        )
    if version == 1:
        format1.supply_classes()
    return object.__new__(kind)


def backend_of_saved(on_gpu: bool, device: str, n_jobs: int | None) -> Backend:
    """The kind of device that a model was fitted on, or else the CPU."""
    try:
        return select(device if on_gpu else "cpu", n_jobs)
    except DeviceError as error:
        backend = select("auto", n_jobs)
        warnings.warn(f"The loaded model runs on {backend.device}, since {error}", stacklevel=4)
        return backend
