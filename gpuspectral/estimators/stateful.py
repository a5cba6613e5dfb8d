"""An estimator whose fitted state stays on its device, and whose attributes are made from that on demand."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from sklearn.exceptions import NotFittedError

from ..backends.interface import Array, Backend
from .arrays import to_host
from .results import Destination
from .running import running
from .storage import Saved, backend_of_saved

State = TypeVar("State", bound=Any)  # which has a `backend`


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
