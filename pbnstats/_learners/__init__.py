"""The kinds of model: each fits a method's risk along a grid, and scores held-out rows."""

# Importing a learner registers it. Error messages offer them in this order.
# isort: off
from . import linear, network, classifier  # noqa: F401
from .ensemble import learner  # noqa: F401
