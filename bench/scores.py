"""How right an answer is. Large answers are scored on a sample, so that scoring takes a moment."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.neighbors import NearestNeighbors

from .case import Accuracy, Record

LABEL_SAMPLE = 200_000
RECALL_SAMPLE = 64
EDGE_SAMPLE_VALUES = 60_000  # rows times dimensions
LEAST_SEGMENT = 20  # points; a smaller one is neither missed nor false


def merit(record: Record) -> float:
    """From 0 to 1, by which tools are compared. It is 0 for all where no answer is known to be right."""
    accuracy = record.get("accuracy", {})
    return next((accuracy[name] for name in ("ARI", "F1", "recall", "accurate") if name in accuracy), 0)


def on_host(array: Any) -> np.ndarray:
    """Of NumPy, CuPy or PyTorch."""
    if hasattr(array, "get"):
        return array.get()
    return np.asarray(array.cpu() if hasattr(array, "cpu") else array)


def _every(rows: int, sample: int) -> slice:
    return slice(None, None, -(-rows // max(sample, 1)))


def nothing(data: Any, truth: Any, answer: Any) -> Accuracy:
    return {}


def labels(data: Any, truth: np.ndarray, answer: Any) -> Accuracy:
    """Rows with a negative true label are not scored. What a tool calls noise is one more cluster."""
    rows, found = _every(len(truth), LABEL_SAMPLE), on_host(answer)
    scored = truth[rows] >= 0
    pair = truth[rows][scored], found[: len(truth)][rows][scored]
    return {
        "ARI": adjusted_rand_score(*pair),
        "NMI": normalized_mutual_info_score(*pair, average_method="max"),
        "clusters": int(np.count_nonzero(np.bincount(found[found >= 0]))),
    }


def cut(data: Any, truth: None, answer: Any) -> Accuracy:
    """With no true labels: the share of edges cut, and the largest cluster's, as a tiny cluster is cheap."""
    found = on_host(answer)
    if scipy.sparse.issparse(data) and data.shape[0] == data.shape[1]:
        edges = data.tocoo()
        crossing = np.average(found[edges.row] != found[edges.col], weights=edges.data)
    else:
        rows = _every(data.shape[0], EDGE_SAMPLE_VALUES // data.shape[1])
        nearest = NearestNeighbors(n_neighbors=11).fit(data).kneighbors(data[rows])[1][:, 1:]
        crossing = np.mean(found[nearest] != found[rows, None])
    return {"edges cut": float(crossing), "largest": float(np.bincount(found).max() / len(found))}


def instances(data: Any, truth: np.ndarray, answer: Any) -> Accuracy:
    """F1 of the segments, the ground among them, that match a true one at an IoU over a half."""
    found = on_host(answer)
    objects, segments = np.bincount(truth), np.bincount(found + 1)[1:]  # noise, −1, is in no segment
    kept = found >= 0
    shared = scipy.sparse.csr_array((np.ones(kept.sum()), (truth[kept], found[kept]))).tocoo()
    matched = shared.data > (objects[shared.row] + segments[shared.col] - shared.data) / 2
    matched &= np.minimum(objects[shared.row], segments[shared.col]) >= LEAST_SEGMENT
    counted = np.sum(objects >= LEAST_SEGMENT) + np.sum(segments >= LEAST_SEGMENT)
    return {"F1": float(2 * matched.sum() / counted), "segments": int(np.count_nonzero(segments))}


def neighbours(k: int, points: np.ndarray, truth: Any, indices: Any) -> Accuracy:
    """The share of the k nearest others that were found; one at the k-th distance is as good as another."""
    rows, found = _every(len(points), RECALL_SAMPLE), []
    for row, listed in zip(range(len(points))[rows], on_host(indices[rows]), strict=True):
        squared: Any = sum((column - column[row]) ** 2 for column in points.T)
        near = squared[np.setdiff1d(listed, row)] <= np.partition(squared, k)[k] * (1 + 1e-5)
        found.append(min(k, near.sum()) / k)
    return {"recall": float(np.mean(found))}
