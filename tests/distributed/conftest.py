"""One cluster of two worker processes on loopback, for all the tests here."""

import logging

import pytest

from tests import emulator

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    from gpuspectral.distributed import local_cluster

    folder = str(tmp_path_factory.mktemp("workers"))
    with local_cluster(2, "cpu", local_directory=folder, silence_logs=logging.CRITICAL) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    """The current client, for one test. Its workers have the emulated GPU if this process has."""
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        if emulator.installed():
            client.run(_emulate, emulator.settings.devices)
        yield client


@pytest.fixture(autouse=True)
def parts_as_small_as_chunks(monkeypatch):
    monkeypatch.setattr("gpuspectral.distributed.clustering.SMALL_PART", 1)
    monkeypatch.setattr("gpuspectral.distributed.segmentation.SMALL_PART", 1)


def _emulate(devices):
    if not emulator.installed():
        emulator.install()
    emulator.settings.devices = devices
