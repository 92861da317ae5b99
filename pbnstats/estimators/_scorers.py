"""Scorers that need no fair sample of negatives."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._core import options
from .._core.sample import Array


def pu_scorer(
    prior: float, *, sampling: str = "case-control", positive: Any = None, unlabeled: Any = None
) -> Callable[..., float]:
    """Return a scorer that estimates accuracy without bias from positives and unlabeled rows.

    Being unbiased, the estimate can pass 1 on few rows. Any scikit-learn classifier may be scored.

    Parameters
    ----------
    prior, sampling
        As in `upu`.
    positive : optional
        By default the classifier's own, or else the greatest value of ``y``.
    unlabeled : optional
        The value of ``y`` for unlabeled rows. By default the classifier's own, or else any other.

    Examples
    --------
    >>> import pbnstats as pb
    >>> from pbnstats.estimators import NNPUClassifier
    >>> from sklearn.model_selection import cross_val_score
    >>> rows = pb.datasets.make_pu()
    >>> X, y = rows[["x1", "x2"]], rows["label"]
    >>> bool(cross_val_score(NNPUClassifier(0.4), X, y, scoring=pu_scorer(0.4)).mean() > 0.9)
    True
    """
    prior, single = options.number("prior", prior, 0, 1), options.is_single(sampling)
    return partial(_pu_accuracy, prior, single, positive, unlabeled)


def pbn_scorer(prior: float, *, positive: Any = None) -> Callable[..., float]:
    """Return a scorer for positives and biased negatives: the accuracy, weighted to the prior.

    That is one less the naive PbN risk under exact densities, so it takes the observed negatives
    to stand for all. It cannot see unseen ones: choose a penalty or a model by it, but not `phi`,
    `rho` or `unseen`.

    Parameters
    ----------
    prior : float
    positive : optional
        As in `pu_scorer`.

    Examples
    --------
    >>> import pbnstats as pb
    >>> from pbnstats.estimators import PbNClassifier
    >>> rows = pb.datasets.make_situation(1).train
    >>> X, y = rows[["x1", "x2"]], rows["label"]
    >>> 0.7 < pbn_scorer(0.5)(PbNClassifier(0.5).fit(X, y), X, y) < 0.9
    True
    """
    return partial(_weighted_accuracy, options.number("prior", prior, 0, 1), positive)


def _pu_accuracy(
    prior: float, single: bool, positive: Any, unlabeled: Any, model: Any, X: Any, y: Any
) -> float:
    called, truth = _called(model, X, y, positive)
    unlabeled = getattr(_last(model), "unlabeled", None) if unlabeled is None else unlabeled
    rest = ~truth if unlabeled is None else np.asarray(y) == unlabeled
    if not rest.any():
        raise ValueError(f"No row to score is unlabeled (y = {unlabeled!r}). Use stratified folds.")
    # The error is π·FNR plus the share called positive that is not, P(called) - π·recall.
    return float(
        1 - prior + 2 * prior * called[truth].mean() - called[rest | single * truth].mean()
    )


def _weighted_accuracy(prior: float, positive: Any, model: Any, X: Any, y: Any) -> float:
    called, truth = _called(model, X, y, positive)
    return float(prior * called[truth].mean() + (1 - prior) * (~called[~truth]).mean())


def _called(model: Any, X: Any, y: Any, positive: Any) -> tuple[Array, Array]:
    """Return which rows the model calls positive, and which are labelled so."""
    positive = (
        getattr(_last(model), "positive_", np.unique(y)[-1]) if positive is None else positive
    )
    truth = np.asarray(y) == positive
    if truth.all() or not truth.any():
        raise ValueError("The rows to score must hold positives and others. Use stratified folds.")
    return np.asarray(model.predict(X)) == positive, truth


def _last(model: Any) -> Any:
    """Return the classifier inside a search or a pipeline."""
    model = getattr(model, "best_estimator_", model)
    return _last(model.steps[-1][1]) if hasattr(model, "steps") else model
