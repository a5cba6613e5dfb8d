import numpy as np
import pytest

from gpuspectral import files

UTM = np.array([512_000.0, 5_403_000.0, 310.0])


@pytest.fixture
def xyz():
    """Map coordinates in millimetres, which single precision would move by a quarter of a metre."""
    return (np.random.default_rng(0).uniform(0, 50, (40, 3)) + UTM).round(3)


@pytest.fixture
def labels():
    return np.arange(40) % 4 - 1


@pytest.fixture
def load(tmp_path):
    """Read a file that holds this text, these bytes or this array."""

    def load(name, content, **options):
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return files.read(path, **options)

    return load


@pytest.fixture
def save(tmp_path):
    """Write a cloud and return the path."""

    def save(name, cloud, labels, **options):
        files.write(tmp_path / name, cloud, np.asarray(labels), **options)
        return tmp_path / name

    return save
