"""Refuse a classifier that has its own threshold, since a fit uses only the classifier's scores."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from ..._frame.raw_rows import RawRows
from .fitting import log_odds, model_inputs
from .introspection import name_of, nested_classifiers

#: The most rows on which a classifier's classes are compared with its scores.
_MAX_ROWS = 2000
#: A score this near 0 may be given either class.
_TIED = 0.01


def check_threshold_wrappers(model: Any) -> None:
    """Raise `ValueError` if one of scikit-learn's wrappers moves the threshold from one half."""
    from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

    for part in nested_classifiers(model):
        if isinstance(part, TunedThresholdClassifierCV) or (
            isinstance(part, FixedThresholdClassifier) and part.threshold not in ("auto", 0.5)
        ):
            raise _refusal(part)


def check_classes_follow_scores(model: Any, x: Any) -> None:
    """Raise `ValueError` if a fitted classifier's `predict` cuts its scores elsewhere than at 0.

    `x` has the training rows. A flexible classifier scores none of them near the threshold, so
    dense rows are also tried with each column shuffled.
    """
    if not hasattr(model, "predict") or not any(map(_may_cut_elsewhere, nested_classifiers(model))):
        return
    rng = np.random.default_rng(0)
    x = x[rng.permutation(len(x))[:_MAX_ROWS]]
    follows = _classes_follow_scores(model, x)
    if follows and not isinstance(x, RawRows):
        # A transformer may reject such combinations of values.
        with suppress(ValueError), np.errstate(all="ignore"):
            follows = _classes_follow_scores(model, rng.permuted(x, axis=0))
    if not follows:
        raise _refusal(model)


def _may_cut_elsewhere(part: Any) -> bool:
    """Return whether the classifier has a `threshold`, or a `predict` from another package."""
    module = getattr(getattr(part, "predict", None), "__module__", "")
    return hasattr(part, "threshold") or not str(module).startswith("sklearn.")


def _classes_follow_scores(model: Any, x: Any) -> bool:
    called = np.ravel(model.predict(model_inputs(x))) == 1
    scores = [log_odds(model, x)]
    if hasattr(model, "decision_function"):  # an SVC follows these, and not its probabilities
        scores.append(np.ravel(model.decision_function(model_inputs(x))))
    return any(
        len(each) == len(called) and ((called == (each > 0)) | (np.abs(each) < _TIED)).all()
        for each in scores
    )


def _refusal(model: Any) -> ValueError:
    return ValueError(
        f"{name_of(model)} has a threshold of its own, which this fit would ignore because it uses "
        "only the classifier's scores. Give the classifier without its threshold, and then set "
        "the threshold on the result, as in res.with_threshold(probability=0.2)."
    )
