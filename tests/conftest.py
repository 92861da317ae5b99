"""Fixtures for all tests."""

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


@pytest.fixture
def plain_draws(monkeypatch):
    """Leave each bootstrap draw where its refit put it."""
    monkeypatch.setattr("pbnstats._inference.sandwich.variance_inflation", lambda *_: 1.0)


@pytest.fixture
def few_trees(monkeypatch):
    """Make the ensemble quick, where its accuracy is not what is tested."""
    from pbnstats._learners.ensemble import base_estimators, growing

    monkeypatch.setattr(growing, "_MAX_TREES", 6)
    monkeypatch.setattr(growing, "_MIN_TREES", 6)
    monkeypatch.setattr(growing, "_ROUNDS", 3)
    monkeypatch.setattr(base_estimators, "_LANDMARKS", 25)
