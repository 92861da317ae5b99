"""Pass `sample_weight` to a classifier that may be nested in a pipeline, search or ensemble."""

from __future__ import annotations

from typing import Any, Self

from sklearn import config_context
from sklearn.pipeline import Pipeline

from ..._frame.sample import Array
from .introspection import is_pipeline, nested_classifiers, sub_estimators


class WeightedPipeline(Pipeline):
    """A pipeline that passes `sample_weight` to its last step.

    A search weights its validation scores, and an ensemble its base estimators, only if the
    argument has exactly that name.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        if sample_weight is not None:
            params[_weight_keyword(self)] = sample_weight
        return super().fit(X, y, **params)


def fit_weighted(model: Any, x: Any, y: Array, weights: Array) -> None:
    """Fit `model` with weights. Pass a clone: nested pipelines become `WeightedPipeline`s."""
    for part in nested_classifiers(model):
        for estimator in filter(is_pipeline, sub_estimators(part)):
            if type(estimator) is Pipeline:
                estimator.__class__ = WeightedPipeline
    with config_context(enable_metadata_routing=False):
        model.fit(x, y, **{_weight_keyword(model): weights})


def _weight_keyword(model: Any) -> str:
    """Return the keyword of `fit` that routes weights to the final classifier."""
    if not is_pipeline(model):
        return "sample_weight"
    name, last = model.steps[-1]
    return f"{name}__{_weight_keyword(last)}"
