"""Scorers that need not a random sample of negatives."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.metrics._scorer import _Scorer

from .._frame.sample import Array
from .._frame.tables import as_array
from .._metrics.metrics import ConfusionMatrix, accuracy
from .._metrics.weights import EvaluationWeights, Others
from .._utils import options
from ._classifiers import _Classifier
from ._inputs import tagged_positive


def pu_scorer(
    prior: float, *, sampling: str = "case-control", positive: Any = None, unlabeled: Any = None
) -> Callable[..., float]:
    """Return a scorer that estimates accuracy without bias from positives and unlabeled rows.

    On few rows the estimate can exceed 1. The scorer works with any scikit-learn classifier,
    wherever a scorer from ``make_scorer`` does, and takes ``sample_weight``.

    Parameters
    ----------
    prior : float
        The prevalence: the share of positives in the population.
    sampling : {"case-control", "single"}
        As in `pu`.
    positive : optional
        The value of ``y`` for positives. By default the classifier's ``positive``, or else the
        greatest value of ``y``.
    unlabeled : optional
        The value of ``y`` for unlabeled rows. By default the classifier's ``unlabeled``, or else
        every value but the positive one.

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
    return _Accuracy.of(_pu_accuracy, positive, prior=prior, single=single, unlabeled=unlabeled)


def pbn_scorer(prior: float, *, positive: Any = None) -> Callable[..., float]:
    """Return a scorer for positives and biased negatives: the accuracy, weighted to the prior.

    The scorer treats the observed negatives as representative, and so cannot measure errors on the
    unobserved negatives. Use it to choose a penalty or a model, but not `phi`, `rho` or `unseen`.
    The unlabeled rows of a `PUbNClassifier` are left out.

    Parameters
    ----------
    prior : float
        The prevalence: the share of positives in the population.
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
    return _Accuracy.of(_weighted_accuracy, positive, prior=options.number("prior", prior, 0, 1))


class _Accuracy(_Scorer):
    """What ``make_scorer`` returns, but with the labels that it lacks taken from the classifier.

    This is the only use of scikit-learn's private `_Scorer`. A plain callable would not do, since
    `TunedThresholdClassifierCV` reads a scorer's private attributes.
    """

    @classmethod
    def of(cls, metric: Callable[..., float], positive: Any, **arguments: Any) -> _Accuracy:
        return cls(metric, sign=1, kwargs={"pos_label": positive, **arguments})

    def _score(self, method_caller: Any, estimator: Any, X: Any, y_true: Any, **more: Any) -> float:
        arguments = self._kwargs | more
        classifiers = list(_own_classifiers(estimator))
        if arguments.get("unlabeled") is None:
            unlabeled_values = [
                classifier.unlabeled
                for classifier in classifiers
                if hasattr(classifier, "unlabeled")
            ]
            arguments["unlabeled"] = _common_value(unlabeled_values, "unlabeled")
        if arguments["pos_label"] is None:
            greatest = _greatest(as_array(y_true), arguments["unlabeled"])
            own = [
                getattr(classifier, "positive_", classifier.positive) for classifier in classifiers
            ]
            arguments["pos_label"] = _common_value(
                [greatest if p is None else p for p in own], "positive"
            )
        return self._score_func(y_true, estimator.predict(X), **arguments)


def _own_classifiers(model: Any) -> Iterator[Any]:
    """Yield the classifiers of this package that are inside a model, however deep.

    They are found among its parameters, since an ensemble's fitted copies know only a recoded y.
    """
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, _Classifier):
        yield model
    elif isinstance(model, list | tuple):
        for part in model:
            yield from _own_classifiers(part)
    elif hasattr(model, "get_params") and not isinstance(model, type):
        yield from _own_classifiers(list(model.get_params(deep=False).values()))


def _common_value(values: list[Any], name: str) -> Any:
    """Return the one value that the classifiers have for an argument; None if there are none."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 1:
        raise ValueError(
            f"The classifiers in this model differ in {name}: {options.quoted_list(distinct)}. "
            f"Give them all the same value of {name}."
        )
    return distinct[0] if distinct else None


def _pu_accuracy(
    y_true: Any,
    y_pred: Any,
    *,
    prior: float,
    single: bool,
    pos_label: Any = None,
    unlabeled: Any = None,
    sample_weight: Any = None,
) -> float:
    y, called, labelled = _read(y_true, y_pred, pos_label, unlabeled)
    is_unlabeled = ~labelled if unlabeled is None else y == unlabeled
    if not is_unlabeled.any():
        raise ValueError(f"No row to score is unlabeled (y = {unlabeled!r}). Use stratified folds.")
    others: Others = "single" if single else "case-control"
    return _accuracy(called, labelled, is_unlabeled, others, prior, sample_weight)


def _weighted_accuracy(
    y_true: Any,
    y_pred: Any,
    *,
    prior: float,
    pos_label: Any = None,
    unlabeled: Any = None,
    sample_weight: Any = None,
) -> float:
    y, called, labelled = _read(y_true, y_pred, pos_label, unlabeled)
    negative = ~labelled & (y != unlabeled) if len(np.unique(y)) > 2 else ~labelled
    return _accuracy(called, labelled, negative, "negatives", prior, sample_weight)


def _read(y_true: Any, y_pred: Any, positive: Any, unlabeled: Any) -> tuple[Array, Array, Array]:
    """Return the labels, which rows are called positive, and which are labelled so."""
    y = as_array(y_true).ravel()
    predicted = np.asarray(y_pred).ravel()
    if positive is None:
        positive = tagged_positive(predicted)
    if positive is None:
        positive = _greatest(y, unlabeled)
    labelled = y == positive
    if labelled.all() or not labelled.any():
        raise ValueError(
            "The rows to score must include both positives and other rows. Use stratified folds."
        )
    return y, predicted == positive, labelled


def _greatest(y: Array, unlabeled: Any) -> Any:
    """Return the greatest label that is a class."""
    return max((value for value in np.unique(y).tolist() if value != unlabeled), default=None)


def _accuracy(
    called: Array, positive: Array, other: Array, others: Others, prior: float, sample_weight: Any
) -> float:
    """Return the accuracy at the prior, not clipped. `positive` and `other` mark the samples."""
    n_rows = len(called)
    given = np.ones(n_rows) if sample_weight is None else as_array(sample_weight)
    if given.shape != (n_rows,) or not (np.isfinite(given) & (given >= 0)).all():
        raise ValueError(f"sample_weight must be a number ≥ 0 for each of the {n_rows} rows.")
    if not (given[positive].any() and given[other].any()):
        raise ValueError(
            "Among the rows to score, one label has no weight. Check sample_weight, or use "
            "stratified folds."
        )
    total = given / given.max()
    counts = np.ones(n_rows)  # they affect only standard errors
    weights = EvaluationWeights(total * positive, total * other, counts, None, others, prior)
    return float(accuracy(ConfusionMatrix.of(weights.class_weights(), called)))
