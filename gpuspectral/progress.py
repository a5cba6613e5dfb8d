"""A live bar over a fit's stages, in a terminal or a notebook."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .report import STAGES, Report

LAYOUT = "{desc} |{bar}| {elapsed}"


@contextmanager
def progress(report: Report, wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Show the report's stages. `wait` lets the device catch up, so that the bar is not ahead of it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a notebook without widgets gets the text bar, which is no fault
        from tqdm.auto import tqdm

    @contextmanager
    def show(stage: str) -> Iterator[None]:
        if stage in STAGES:
            bar.n = max(bar.n, STAGES.index(stage))  # the tree and the eigenvectors come in either order
        bar.set_description_str(f"{report.device}: {stage:<12}")
        yield
        wait()

    with tqdm(total=len(STAGES), desc=report.device, bar_format=LAYOUT) as bar, report.watched(show):
        yield
        bar.n = bar.total
        bar.set_description_str(f"{report.device}: {'done':<12}")
