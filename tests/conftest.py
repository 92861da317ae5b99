import pytest

from .helpers import simulate


@pytest.fixture
def data():
    return simulate()
