import pytest

from gpuspectral import SpectralClustering


@pytest.fixture
def fit(device):
    def fitted(X, k, **parameters):
        return SpectralClustering(k, device=device, **{"random_state": 0} | parameters).fit(X)

    return fitted
