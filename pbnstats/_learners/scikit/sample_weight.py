"""Hand `sample_weight` to a classifier, wherever in a pipeline, a search or an ensemble it lies."""

from __future__ import annotations

from typing import Any, Self

from sklearn import config_context
from sklearn.pipeline import Pipeline

from ..._frame.sample import Array
from .introspection import deciders, is_pipeline, sub_estimators


class WeightedPipeline(Pipeline):
    """A pipeline that takes `sample_weight` for its last step.

    A search weights its own scores, and an ensemble its members, only under that very name.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        if sample_weight is not None:
            params[_weight_keyword(self)] = sample_weight
        return super().fit(X, y, **params)


def fit_weighted(model: Any, x: Any, y: Array, weights: Array) -> None:
    """Fit `model`, which must be a copy: the pipelines within it become weighted ones."""
    for part in deciders(model):
        for estimator in filter(is_pipeline, sub_estimators(part)):
            if type(estimator) is Pipeline:
                estimator.__class__ = WeightedPipeline
    with config_context(enable_metadata_routing=False):
        model.fit(x, y, **{_weight_keyword(model): weights})


def _weight_keyword(model: Any) -> str:
    if not is_pipeline(model):
        return "sample_weight"
    name, last = model.steps[-1]
    return f"{name}__{_weight_keyword(last)}"
