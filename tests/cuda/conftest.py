import pytest

from gpuspectral.backends import select
from tests.cuda.compare.pair import Pair


@pytest.fixture
def pair():
    return Pair(select("cuda"))
