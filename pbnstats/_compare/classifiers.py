"""What a fitted scikit-learn classifier says of rows, and which of ours is inside one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._frame.sample import Array
from .._learners.scikit.introspection import deciders, is_pipeline
from .._metrics.metrics import ClassifierOutput
from .._utils.options import warn

#: A probability may be outside [0, 1] by this much through rounding.
_TOLERANCE = 1e-6


def classifier_output(
    model: Any, x: Any, complete: Array, positive: Any, with_probabilities: bool = False
) -> ClassifierOutput:
    """Apply a model to `x`, which has the `complete` ones of the rows. The others score NaN."""
    # A classifier that is not scikit-learn's may lack `classes_`, and was then fitted to 0 and 1.
    is_second = list(getattr(model, "classes_", (0, 1)))[-1] == positive

    def probabilities() -> Array:
        return np.asarray(model.predict_proba(x))[:, int(is_second)]

    called = np.zeros(len(complete), dtype=bool)
    called[complete] = np.asarray(model.predict(x)) == positive
    score = np.full(len(complete), np.nan)
    probability = score.copy()
    if hasattr(model, "decision_function"):
        score[complete] = np.ravel(model.decision_function(x)) * (1 if is_second else -1)
    elif hasattr(model, "predict_proba"):
        score[complete] = probabilities()
    else:
        score[complete] = called[complete]
    if np.isnan(score[complete]).any():
        raise ValueError("The classifier gave NaN scores.")
    if with_probabilities:
        probability[complete] = probabilities()
        if (np.abs(probability - 0.5) > 0.5 + _TOLERANCE).any():
            warn("The classifier gave probabilities outside [0, 1], which were cut back.")
    return ClassifierOutput(score, probability.clip(0, 1), called)


def fitting_function(part: Any) -> Callable[..., Any] | None:
    """Return the function of one of this package's estimators, or None for anything else."""
    is_ours = any(kind.__module__.startswith("pbnstats.") for kind in type(part).__mro__)
    return getattr(type(part), "_function", None) if is_ours else None


def own_estimator(model: Any) -> Any:
    """Return the outermost of this package's estimators in an unfitted model, or None."""
    return next(filter(fitting_function, deciders(model)), None)


def own_fitted(model: Any) -> Any:
    """Return the estimator of this package whose scores a fitted model passes on, or None."""
    if is_pipeline(model):
        return own_fitted(model.steps[-1][1])
    if hasattr(model, "best_estimator_"):
        return own_fitted(model.best_estimator_)
    return model if fitting_function(model) and hasattr(model, "results_") else None
