"""A live bar over a fit's stages, in a terminal or a notebook."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .report import STAGES

LAYOUT = "{desc} |{bar}| {elapsed}"


@contextmanager
def progress(device: str, wait: Callable[[], None]) -> Iterator[Callable[[str | None], None]]:
    """Gives a watcher for a `Report`. `wait` lets the device catch up, so that the bar is not ahead of it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a notebook without widgets gets the text bar, which is no fault
        from tqdm.auto import tqdm

    def show(stage: str | None) -> None:
        if stage is None:
            wait()
            return
        if stage in STAGES:
            bar.n = max(bar.n, STAGES.index(stage))  # the tree and the eigenvectors come in either order
        bar.set_description_str(f"{device}: {stage:<12}")

    with tqdm(total=len(STAGES), desc=device, bar_format=LAYOUT) as bar:
        yield show
        bar.n = bar.total
        bar.set_description_str(f"{device}: {'done':<12}")
