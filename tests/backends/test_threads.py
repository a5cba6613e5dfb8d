"""Nothing is shared between fits: no thread outlives a call, and BLAS is left as it was found."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gpuspectral import SpectralClustering
from gpuspectral.backends import select


def blas_counts():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_fitted_model_holds_no_thread_and_predicts_in_a_forked_child():
    X, before = np.random.default_rng(0).random((6000, 2)), set(threading.enumerate())
    model = SpectralClustering(2, n_jobs=2, device="cpu", random_state=0).fit(X)
    assert set(threading.enumerate()) <= before
    child = multiprocessing.get_context("fork").Process(target=model.predict, args=(X + 0.001,))
    child.start()
    child.join(60)
    status = child.exitcode
    child.kill()
    assert status == 0


@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_overlapping_calls_leave_blas_as_they_found_it(device, leaving):
    def set_counts(count):
        with ThreadPoolExecutor(1) as passing:  # threadpoolctl ignores others while the setter lives
            passing.submit(threadpool_limits, count, "blas").result()

    original, calls = max(blas_counts()), [select(device).active() for _ in range(2)]
    set_counts(3)
    try:
        with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
            threads = first, second
            for thread, call in zip(threads, calls, strict=True):
                thread.submit(call.__enter__).result()
                assert thread.submit(blas_counts).result() == {1}
            for which in leaving:
                threads[which].submit(calls[which].__exit__, None, None, None).result()
            assert [thread.submit(blas_counts).result() for thread in threads] == [{3}, {3}]
    finally:
        set_counts(original)


def test_one_backend_serves_calls_from_several_threads():
    backend = select("cpu", 2)

    def call(count):
        with backend.active():
            return backend.map(abs, range(-count, 0))

    with ThreadPoolExecutor(4) as callers:
        assert list(map(sum, callers.map(call, range(40)))) == [n * (n + 1) // 2 for n in range(40)]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_shared_work_keeps_its_order_may_nest_and_passes_errors_on(threads):
    backend = select("cpu", threads)
    with backend.active():
        sums = backend.map(lambda row: sum(backend.map(lambda column: row * column, range(4))), range(30))
        assert sums == [6 * row for row in range(30)]
        with pytest.raises(ZeroDivisionError):
            backend.map(lambda at: 1 / (at - 17), range(30))
