"""What surrounds a fit: `predict`, `recut`, a first call, the command line, Dask, files and pictures."""

import io
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpuspectral
from gpuspectral import datasets, files

from .. import inputs, scores, tools
from ..case import Accuracy, Call, Case, Outcome, Tool
from ..tools import command, place

TOPIC, K = "Interfaces", inputs.SCENE_CLUSTERS
CLUSTER_SIZE = 100
ELSEWHERE = {"host_bytes": None, "device_bytes": None}  # the work is done by another process
FORMATS = ("laz", "las", "ply", "pcd", "e57", "parquet", "xyz")
FIRST_SCRIPT = """
import sys, time
start = time.perf_counter()
import numpy, gpuspectral
model = gpuspectral.SpectralClustering(int(sys.argv[1]), device=sys.argv[2], random_state=0)
labels = model.fit_predict(numpy.load("points.npy"))
print(time.perf_counter() - start)
numpy.save("labels.npy", labels)
"""


def _fitted(points: np.ndarray, device: str, k: int) -> Any:
    return gpuspectral.SpectralClustering(k, device=device, random_state=0).fit(place(points, device))


def predict(n: int, batch: int) -> Case:
    def make() -> tuple[Any, np.ndarray]:
        new, truth = inputs.scene(batch, seed=1)
        return (inputs.scene(n)[0], new), truth

    def ours(data: Any, device: str) -> Call:
        return partial(_fitted(data[0], device, K).predict, place(data[1], device))

    return Case(TOPIC, make, [Tool(ours)], scores.labels)


def recut(n: int, k: int) -> Case:
    """From a fit with half as many clusters."""

    def ours(points: np.ndarray, device: str) -> Call:
        model = _fitted(points, device, max(1, k // 2))
        return lambda: model.recut(k).labels_

    return Case(TOPIC, partial(inputs.blobs, n, k), [Tool(ours)], scores.labels)


def after_labels(n: int, attribute: str) -> Case:
    """The first read of a lazy attribute, after the fit of `clustersN` with a hundred points to a cluster."""

    def ours(points: np.ndarray, device: str) -> Call:
        labels = (model := _fitted(points, device, n // CLUSTER_SIZE)).labels_

        def call() -> Any:
            model._made.clear()
            getattr(model, attribute)
            return labels

        return call

    return Case(TOPIC, partial(inputs.blobs, n, n // CLUSTER_SIZE), [Tool(ours)], scores.labels)


def with_noise(n: int) -> Case:
    k = n // CLUSTER_SIZE
    return Case(TOPIC, partial(inputs.blobs, n, k), [tools.ours(k, noise=True)], scores.labels)


def first(n: int) -> Case:
    """From `import` to the labels, in a new process with nothing compiled."""

    def ours(points: np.ndarray, device: str) -> Call:
        np.save((folder := Path(tempfile.mkdtemp())) / "points.npy", points)
        # The driver has a cache too, in which NVRTC keeps what it has compiled.
        empty = os.environ | {"CUPY_CACHE_DIR": f"{folder}/cupy", "CUDA_CACHE_PATH": f"{folder}/driver"}

        def call() -> Outcome:
            printed = command([sys.executable, "-c", FIRST_SCRIPT, str(K), device], cwd=folder, env=empty)
            return Outcome(
                np.load(folder / "labels.npy"), ELSEWHERE | {"seconds": float(printed.split()[-1])}
            )

        return call

    return Case(TOPIC, partial(inputs.scene, n), [Tool(ours)], scores.labels, repeat=False)


def command_line(n: int, words: list[str], generate: Any, score: Any) -> Case:
    """From start to exit, LAZ to LAZ."""

    def ours(points: np.ndarray, device: str) -> Call:
        source = _written(points, "laz")
        out = source.with_stem("out")
        line = [
            sys.executable,
            "-m",
            "gpuspectral",
            *words,
            str(source),
            "-o",
            str(out),
            f"--device={device}",
        ]

        def call() -> Outcome:
            out.unlink(missing_ok=True)
            command(line)
            return Outcome(out, ELSEWHERE)

        return call

    def scored(points: np.ndarray, truth: np.ndarray, out: Path) -> Accuracy:
        import laspy

        return score(points, truth, np.asarray(laspy.read(out)[files.LABEL_FIELD], int))

    return Case(TOPIC, partial(generate, n), [Tool(ours, needs="laspy")], scored)


def on_dask(n: int) -> Case:
    """On two local workers, or one on a GPU. Every chunk has points from all over the scene."""

    def ours(points: np.ndarray, device: str) -> Call:
        import resource

        import dask.array
        from distributed import Client, wait

        from gpuspectral.distributed import SpectralClustering, local_cluster

        def call() -> Outcome:
            model = SpectralClustering(K, device=device, random_state=0)
            with local_cluster(2 if device == "cpu" else 1, device) as cluster, Client(cluster) as client:
                client.run(lambda: SpectralClustering.__name__)  # the workers' imports are not timed
                wait(chunks := dask.array.from_array(points, (-(-n // 8), -1)).persist())
                start = time.perf_counter()
                labels = model.fit_predict(chunks).compute()
                seconds = time.perf_counter() - start
                peak = max(client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss).values())
            return Outcome(labels, ELSEWHERE | {"seconds": seconds, "host_bytes": 1024 * peak})

        return call

    tool = Tool(ours, needs="distributed")
    return Case(TOPIC, partial(inputs.scene, n), [tool], scores.labels, repeat=False)


def _written(points: np.ndarray, suffix: str) -> Path:
    np.save(raw := Path(tempfile.mkdtemp(), "scan.npy"), points.astype(float).round(3))
    files.write(path := raw.with_suffix(f".{suffix}"), files.read(raw), np.zeros(len(points), np.int32))
    return path


def round_trip(n: int, suffix: str) -> Case:
    """Read a scan, choose its coordinates, and write it back with labels."""

    def ours(points: np.ndarray, device: str) -> Call:
        source, labels = _written(points, suffix), (np.arange(n) % 100).astype(np.int32)

        def call() -> Outcome:
            start = time.perf_counter()
            files.select(cloud := files.read(source))
            read = time.perf_counter()
            files.write(out := source.with_stem("out"), cloud, labels)
            return Outcome(out, {"stages": {"read": read - start, "write": time.perf_counter() - read}})

        return call

    def alone(points: np.ndarray, device: str) -> Call:
        import laspy

        out = (source := _written(points, suffix)).with_stem("out")
        return lambda: laspy.read(source).write(out) or out

    def score(points: np.ndarray, truth: Any, out: Path) -> Accuracy:
        return {"error": float(np.abs(files.select(files.read(out)).X - points.round(3)).max())}

    peers = [Tool(alone, "laspy", "laspy", "cpu")] * (suffix in ("las", "laz"))
    needs = {"laz": "laspy", "las": "laspy", "e57": "pye57"}.get(suffix, "gpuspectral")
    return Case("Files", partial(datasets.yard, n), [Tool(ours, needs=needs, device="cpu"), *peers], score)


def draw(n: int) -> Case:
    def ours(scene: Any, device: str) -> Call:
        picture = gpuspectral.plot.comparison
        return lambda: picture(scene[0], {"": scene[1]}).savefig(io.BytesIO(), format="png")

    tool = Tool(ours, needs="matplotlib", device="cpu")
    return Case("Files", lambda: (datasets.scene(n), None), [tool], scores.nothing)


FAMILIES = {
    "predictN": predict,
    "recutN": recut,
    "probabilities": partial(after_labels, attribute="probabilities_"),
    "table": partial(after_labels, attribute="clusters_"),
    "noise": with_noise,
    "first": first,
    "cli_cluster": lambda n: command_line(n, ["cluster", f"-k{K}"], inputs.scene, scores.labels),
    "cli_segment": lambda n: command_line(n, ["segment"], datasets.yard, scores.instances),
    "dask": on_dask,
    "draw": draw,
} | {suffix: partial(round_trip, suffix=suffix) for suffix in FORMATS}
