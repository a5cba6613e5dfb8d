"""An estimator whose fitted state stays on its device, and whose attributes are made from that on demand."""

from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from sklearn.exceptions import NotFittedError

from ..backends.interface import Backend
from .running import running
from .storage import Saved, backend_of_saved


class OnBackend(Protocol):
    @property
    def backend(self) -> Backend: ...


State = TypeVar("State", bound=OnBackend)


class Stateful(Saved, Generic[State]):
    device: str
    n_jobs: int | None
    _fitted: State | dict[str, Any]  # a loaded model keeps its saved dict here until it is first used
    _made: dict[str, Any]  # attributes that are made when first asked for

    def _rebuild(self, backend: Backend, flat: dict[str, Any]) -> State:
        raise NotImplementedError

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

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or name in ("_fitted", "_made")]:
            delattr(self, name)
