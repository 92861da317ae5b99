import pytest

from .helpers import simulate


@pytest.fixture
def data():
    return simulate()


@pytest.fixture
def seeded_torch():
    """Return torch with a fixed stream: a new module's weights otherwise differ in each run."""
    torch = pytest.importorskip("torch")
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield torch
