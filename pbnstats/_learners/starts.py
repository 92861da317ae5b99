"""Where to start a linear fit whose risk can have several minima."""

from __future__ import annotations

import numpy as np
from scipy.special import logit

from .._core.lasso import lasso
from .._core.losses import LOSSES
from .._core.risk import Risk
from .._core.sample import Array
from .._core.solvers import newton
from .._core.workspace import Workspace
from .._methods.pu import PU
from .base import Task

#: A minimum that exists is reached in fewer Newton steps than this.
_MOST_STEPS = 40
#: A later start wins only if it lowers the risk by more than this share, which is rounding.
_TIED = 1e-9


def best_start(task: Task, workspace: Workspace, risk: Risk) -> Array:
    """Descend from the prior, and from the logistic fit of each of the method's `simpler` ones.

    Returns the lowest point reached, (1, coefficients). Of many rows, only some are used.
    """
    assert isinstance(task.method, PU)
    counts = task.sample.counts()
    prior = task.method.pi(counts)
    start = np.zeros_like(risk.penalty)
    if task.sample.intercept and prior is not None:
        start[:, 0] = logit(prior[:, 0]) - np.median(workspace.matrix.score(start))
    # The default ridge keeps a start finite where the groups separate.
    ridge = np.maximum(risk.penalty, 1 / task.sample.weights.sum())
    starts = [start]
    for method in task.method.simpler:
        weights = method.weights(counts, None, 1.0)
        logistic = Risk(risk.matrix, LOSSES["logistic"], *weights, ridge, method.floor, risk.l1)
        starts.append(_descend(workspace.thinned(logistic), start))
    risk = workspace.thinned(risk)
    ends = [_descend(risk, coef) for coef in starts]
    values = np.array([_value(risk, coef) for coef in ends])
    return ends[np.argmax(values <= values.min() * (1 + _TIED))]


def _descend(risk: Risk, start: Array) -> Array:
    return newton(risk, start, _MOST_STEPS) if risk.l1 is None else lasso(risk, start)


def _value(risk: Risk, coef: Array) -> float:
    return float(risk.exact(coef)[0] + (0 if risk.l1 is None else (risk.l1 * np.abs(coef)).sum()))
