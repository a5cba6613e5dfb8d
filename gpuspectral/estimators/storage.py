"""An estimator's state: on its device while it is used, and as plain values in a pickle.

A file names only the estimator's class and `blank`. Attributes are made from the state on demand.
"""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from sklearn.exceptions import NotFittedError

from ..backends import DeviceError, select
from ..backends.interface import Array, Backend
from ..model import format1
from ..report import Report
from .arrays import to_host
from .results import Destination
from .running import running

FORMAT = 3
State = TypeVar("State", bound=Any)  # which has a `backend`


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


class Stateful(Saved, Generic[State]):
    _fitted: State | dict[str, Any]  # a loaded model keeps its saved dict here until it is first used
    _made: dict[str, Any]  # attributes that are made when first asked for
    _destination: Destination

    _flatten: Callable[[State], dict[str, Any]]  # to what a saved file holds
    _rebuild: Callable[[Backend, dict[str, Any]], State]  # and back

    @property
    def _state(self) -> State:
        if "_fitted" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first")
        if isinstance(self._fitted, dict):
            backend = backend_of_saved(self._fitted["on_gpu"], self.device, self.n_jobs)
            with backend.active():
                self._fitted = self._rebuild(backend, self._fitted)
        return self._fitted

    def _once(self, name: str, make: Callable[[State], Any]) -> Any:
        """make(state), computed at the first call and then kept."""
        state = self._state
        if name not in self._made:
            with running(state.backend):
                self._made[name] = make(state)
        return self._made[name]

    def _rows_once(self, name: str, make: Callable[[State], Array]) -> Any:
        return self._once(name, lambda state: self._destination.array(state.backend, make(state)))

    def __copy__(self) -> Self:
        """It shares the fitted arrays where they are, which pickling would download."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Nothing of a GPU's is saved, so the model loads anywhere. Its attributes are then on the host."""
        saved: dict[str, Any] = super().__getstate__() | ({"_made": {}} if "_made" in vars(self) else {})
        if not isinstance(state := saved.get("_fitted", {}), dict):
            with state.backend.active():
                saved["_fitted"] = self._flatten(state)
            if not self._destination.on_host:
                saved["_destination"] = vars(Destination())
                if "labels_" in saved:
                    saved["labels_"] = to_host(saved["labels_"])
        return saved

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or name in ("_fitted", "_made")]:
            delattr(self, name)
