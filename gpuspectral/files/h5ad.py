"""AnnData's .h5ad, through h5py. The rows are its observations, and their annotations are the fields.

The anndata package is not used because it would hold back its user's version of pandas.
"""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse

from .anndata import REDUCED
from .arrays import checked_sparse
from .cloud import Cloud
from .fields import Fields, is_numeric, make_room

_GROUPS = ("obsm", "layers", "obsp")  # of matrices with a row for each observation
_SPARSE = {"csr_matrix": scipy.sparse.csr_array, "csc_matrix": scipy.sparse.csc_array}


def read(path: Path) -> Cloud:
    with h5py.File(path, "r") as file:
        if not isinstance(obs := file.get("obs"), h5py.Group) or "_index" not in obs.attrs:
            raise ValueError("it is not AnnData 0.7 or later: open it with anndata and write it again")
        fields = {name: _column(obs[name]) for name in [obs.attrs["_index"], *obs.attrs["column-order"]]}
        places = {"X": "X"} | {name: f"{group}/{name}" for group in _GROUPS for name in file.get(group, ())}
        places = {name: place for name, place in places.items() if place in file and _is_matrix(file[place])}
    if not places:
        raise ValueError("it has no matrix in X, obsm or layers")
    names = sorted(places, key=lambda name: name != REDUCED)
    loaders: dict[str, Any] = {name: partial(_matrix, path.absolute(), places[name]) for name in names}
    return Cloud(fields, measurements=loaders, native="h5ad")


def check(cloud: Cloud) -> None:
    if not isinstance(cloud.native, str):
        raise ValueError("only an .h5ad input can be written as .h5ad: write .csv, .parquet or .npy")


def write(path: Path, cloud: Cloud, added: Fields) -> None:
    """A copy of the input with more columns in ``obs``."""
    check(cloud)
    shutil.copyfile(cloud.unchanged_path(), path)
    with h5py.File(path, "r+") as file:
        obs = file["obs"]
        old = list(obs.attrs["column-order"])
        for old_name, new_name in zip(old, new := make_room(old, added), strict=True):
            obs.move(old_name, new_name)
        for name, values in added.items():
            obs[name] = values
            obs[name].attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
        obs.attrs["column-order"] = np.array([*new, *added], h5py.string_dtype())


def _column(element: Any) -> np.ndarray:
    """A column of `obs`. A missing value is NaN among numbers, and None among text."""
    if "categories" in element.attrs:  # as AnnData 0.7 wrote them
        element = {"codes": element, "categories": element.file[element.attrs["categories"]]}
    if isinstance(element, h5py.Dataset):
        return element.asstr()[:] if h5py.check_string_dtype(element.dtype) else element[:]
    if "codes" in element:  # of which -1 means missing
        return np.array([*_column(element["categories"]).tolist(), None], object)[element["codes"][:]]
    values, missing = _column(element["values"]), element["mask"][:]
    filler = np.array(np.nan if is_numeric(values) else None)
    return np.where(missing, filler, values) if missing.any() else values


def _is_matrix(element: Any) -> bool:
    is_dense = isinstance(element, h5py.Dataset) and element.ndim == 2 and is_numeric(element)
    return is_dense or element.attrs.get("encoding-type") in _SPARSE


def _matrix(path: Path, place: str) -> Any:
    """Load a matrix. Only the chosen one is loaded, since the counts can be far larger than their PCA."""
    with h5py.File(path, "r") as file:
        if isinstance(element := file[place], h5py.Dataset):
            return element[:]
        parts = tuple(element[part][:] for part in ("data", "indices", "indptr"))
        kind, shape = _SPARSE[element.attrs["encoding-type"]], tuple(element.attrs["shape"])
        return checked_sparse(kind(parts, shape=shape))
