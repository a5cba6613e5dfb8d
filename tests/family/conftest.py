import pytest

from gpuspectral.backends.cpu.blas import serial_blas


@pytest.fixture(autouse=True)
def _one_blas_thread():
    """The references decompose small dense matrices, on which more threads only wait for each other."""
    with serial_blas():
        yield
