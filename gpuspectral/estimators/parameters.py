"""The rule for each parameter, and from parameters to the pipeline's settings."""

import math
import numbers
import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ..graph.pairwise import KERNELS, Pairwise
from ..labels.bisect import OBJECTIVES
from ..settings import Settings
from .results import LIBRARIES


class Rule(NamedTuple):
    text: str  # completes "NAME must be …"
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.text}, or {other.text}", lambda value: self.allows(value) or other.allows(value))


def one_of(*choices: str | None) -> Rule:
    text = "one of " * (len(choices) > 1) + ", ".join(map(repr, choices))
    return Rule(text, lambda value: isinstance(value, str | None) and value in choices)


def whole(least: int) -> Rule:
    return Rule(f"an integer of at least {least}", lambda each: _is(each, numbers.Integral) and each >= least)


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


NONE, AUTO = one_of(None), one_of("auto")
NUMBER = Rule("a finite number", lambda value: _is(value, numbers.Real) and math.isfinite(value))
POSITIVE = Rule("a finite number above 0", lambda value: NUMBER.allows(value) and value > 0)
NOT_NEGATIVE = Rule("a finite number of at least 0", lambda value: NUMBER.allows(value) and value >= 0)
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
GRAPHS = ("nearest_neighbors", "mutual_neighbors", "radius", "rbf")
FROM_FIT = 5  # frames from a warning here to the line that called `fit`
GENERATORS = (np.random.RandomState, np.random.Generator)

RULES = {
    "n_clusters": whole(1) | AUTO,
    "min_clusters": whole(1),
    "max_clusters": whole(1) | NONE,
    "detail": POSITIVE,
    "affinity": one_of(*GRAPHS, "precomputed", "precomputed_nearest_neighbors", *KERNELS)
    | Rule("a function", callable),
    "weights": one_of("self_tuning", "gaussian", "connectivity"),
    "n_neighbors": whole(1) | NONE,
    "gamma": POSITIVE | one_of("search", None),
    "radius": POSITIVE | NONE,
    "metric": one_of("euclidean", "cosine", "precomputed"),
    "neighbor_search": one_of("auto", "exact", "approximate"),
    "min_cluster_size": whole(1) | AUTO,
    "noise": FLAG,
    "laplacian": one_of("symmetric", "random_walk", "unnormalized"),
    "regularization": NOT_NEGATIVE | one_of("auto", None),
    "n_components": whole(1) | NONE,
    "eigen_solver": one_of("auto", "lobpcg", "lanczos", "dense", "raft", "arpack", "amg", None),
    "eigen_tol": NOT_NEGATIVE | AUTO,
    "assign_labels": one_of("auto", "tree", "kmeans", "discretize", "cluster_qr", "bisect"),
    "cut_objective": one_of("auto", *OBJECTIVES),
    "n_init": whole(1) | AUTO,
    "scaling": one_of("diffusion", "commute_time", None),
    "diffusion_time": NOT_NEGATIVE,
    "drop_first": FLAG,
    "degree": NOT_NEGATIVE,
    "coef0": NUMBER,
    "kernel_params": Rule("a dict", lambda value: isinstance(value, Mapping)) | NONE,
    "n_jobs": Rule("an integer other than 0", lambda value: _is(value, numbers.Integral) and value != 0)
    | NONE,
    "random_state": whole(0) | Rule("a NumPy generator", lambda value: isinstance(value, GENERATORS)) | NONE,
    "verbose": FLAG | whole(0),
    "output_type": one_of(*LIBRARIES),
    "count": whole(1),
    "objective": one_of(*OBJECTIVES),
    "pixels": whole(1),
    "alpha": Rule("a number of at least 0 and below 1", lambda each: NOT_NEGATIVE.allows(each) and each < 1),
    "tol": POSITIVE,
    "max_iter": whole(1),
}

# scikit-learn's solvers find the same vectors as our default, which is quicker than any of them.
ALIASES: dict[str, dict[Any, Any]] = {
    "n_clusters": {"auto": None},
    "min_cluster_size": {"auto": None},
    "eigen_solver": {None: "auto", "arpack": "auto", "amg": "auto"},
    "eigen_tol": {"auto": None, 0: None},  # as in ARPACK, 0 leaves the choice to the solver
    "n_init": {"auto": Settings.n_init},
}


def check(parameters: Mapping[str, Any], **own_rules: Rule) -> None:
    """Hold each parameter to its rule, in RULES or given here. `device` is checked where it is selected."""
    rules = RULES | own_rules
    for name, value in parameters.items():
        if name in rules and not rules[name].allows(value):
            raise ValueError(f"{name} must be {rules[name].text}; got {value!r}")


def seed_of(random_state: Any) -> int:
    """An integer seed. None draws one from NumPy's global generator, as in scikit-learn."""
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))


def settings_of(parameters: Mapping[str, Any]) -> Settings:
    """Check the parameters, and resolve their aliases into plain values. Missing ones take defaults."""
    check(parameters)
    given = {each.name: parameters[each.name] for each in fields(Settings) if each.name in parameters}
    values = {name: value.item() if isinstance(value, np.generic) else value for name, value in given.items()}
    values |= {name: ALIASES[name].get(values[name], values[name]) for name in ALIASES if name in values}
    affinity = values.get("affinity", Settings.affinity)
    if affinity == "precomputed_nearest_neighbors":
        values |= {"affinity": "nearest_neighbors", "metric": "precomputed"}
    elif affinity not in GRAPHS:
        values["affinity"] = "precomputed"  # a pairwise kernel's matrix is made before the pipeline starts
    if values.get("gamma") == "search":
        values |= {"weights": _weights_for_search(affinity, values), "gamma": None, "search_gamma": True}
    settings = Settings(**values, seed=seed_of(parameters.get("random_state", 0)))
    check_bounds(settings)
    _warn_if_unused(settings)
    return settings


def check_bounds(settings: Settings) -> None:
    if settings.n_clusters is None and settings.min_clusters > (settings.max_clusters or math.inf):
        raise ValueError(
            f"min_clusters must be at most max_clusters, {settings.max_clusters}; got {settings.min_clusters}"
        )


def pairwise_of(parameters: Mapping[str, Any], whole_matrix: bool = False) -> Pairwise | None:
    """The kernel that `affinity` stands for, if it is a function or one of scikit-learn's names."""
    affinity = parameters.get("affinity")
    if not callable(affinity) and affinity not in KERNELS:
        return None
    given = {key: parameters[key] for key in ("gamma", "degree", "coef0") if parameters.get(key) is not None}
    keywords = dict(parameters.get("kernel_params") or {})
    return Pairwise(affinity, **given, keywords=keywords, whole_matrix=whole_matrix)


def _weights_for_search(affinity: Any, values: Mapping[str, Any]) -> str:
    if values.get("affinity") == "precomputed":
        raise ValueError(f"gamma='search' needs Gaussian weights, got affinity={affinity!r}")
    if affinity != "rbf" and values.get("weights") == "connectivity":
        raise ValueError("gamma='search' needs Gaussian weights, got weights='connectivity'")
    return "gaussian"


def _warn_if_unused(settings: Settings) -> None:
    if settings.affinity == "precomputed":
        return
    if settings.gamma is not None and settings.affinity != "rbf" and settings.weights != "gaussian":
        message = f"gamma={settings.gamma} has no effect without affinity='rbf' or weights='gaussian'"
        warnings.warn(message, stacklevel=FROM_FIT)
    if settings.radius is not None and settings.affinity != "radius":
        message = f"radius={settings.radius} has no effect without affinity='radius'"
        warnings.warn(message, stacklevel=FROM_FIT)
