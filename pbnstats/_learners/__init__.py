"""Learners: each fits a method's risk over a grid of k, and scores held-out rows."""

# Importing a learner registers it. Error messages list the learners in this order.
# isort: off
from . import linear, network, classifier  # noqa: F401
from .ensemble import learner  # noqa: F401
