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
    prior = options.number("prior", prior, 0, 1)
    single = options.is_single(sampling)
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
    called, labelled = _called_and_labelled(model, X, y, positive)
    if unlabeled is None:
        unlabeled = getattr(_final_classifier(model), "unlabeled", None)
    is_unlabeled = ~labelled if unlabeled is None else np.asarray(y) == unlabeled
    if not is_unlabeled.any():
        raise ValueError(f"No row to score is unlabeled (y = {unlabeled!r}). Use stratified folds.")
    # In a single sample, the labelled positives are part of the population's sample too.
    population = (is_unlabeled | labelled) if single else is_unlabeled
    recall = called[labelled].mean()
    # The error is π·FNR plus the share called positive that is not, P(called) - π·recall.
    return float(1 - prior + 2 * prior * recall - called[population].mean())


def _weighted_accuracy(prior: float, positive: Any, model: Any, X: Any, y: Any) -> float:
    called, labelled = _called_and_labelled(model, X, y, positive)
    recall = called[labelled].mean()
    specificity = (~called[~labelled]).mean()
    return float(prior * recall + (1 - prior) * specificity)


def _called_and_labelled(model: Any, X: Any, y: Any, positive: Any) -> tuple[Array, Array]:
    """Return which rows the model calls positive, and which are labelled so."""
    if positive is None:
        positive = getattr(_final_classifier(model), "positive_", np.unique(y)[-1])
    labelled = np.asarray(y) == positive
    if labelled.all() or not labelled.any():
        raise ValueError("The rows to score must hold positives and others. Use stratified folds.")
    called = np.asarray(model.predict(X)) == positive
    return called, labelled


def _final_classifier(model: Any) -> Any:
    """Return the classifier inside a search or a pipeline."""
    model = getattr(model, "best_estimator_", model)
    if hasattr(model, "steps"):
        _, last_step = model.steps[-1]
        return _final_classifier(last_step)
    return model
