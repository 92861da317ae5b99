"""Pass `sample_weight` to a classifier that may be nested in a pipeline, search or ensemble.

scikit-learn has two ways to do so, and neither serves every classifier. Some wrappers need metadata
routing, while AdaBoost and classifiers such as CatBoost's take no part in it.

The user need not enable routing. If it is enabled, the user's requests are followed, and an unset
request counts as True for a classifier or its scorer, and as False for a transformer. With a
classifier that takes no part in routing, the other steps' requests are ignored.
"""

from __future__ import annotations

from functools import cache
from inspect import signature
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..._frame.sample import Array
from .introspection import (
    first_without_sample_weight,
    is_pipeline,
    name_of,
    nested_classifiers,
    nested_parts,
)

#: The classifiers that pass weights on only by metadata routing.
_NEED_ROUTING = (
    FixedThresholdClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    RFECV,
    SelfTrainingClassifier,
    TunedThresholdClassifierCV,
)
#: The remedy that suits any classifier that cannot be given weights.
_WITHOUT_WEIGHTS = (
    "pn() without a prior, or pu(), which pass no weights unless you give sampling_weights"
)


def fit_weighted(model: Any, x: Any, y: Array, weights: Array) -> None:
    """Fit `model` with weights. Pass a clone, since its parts are changed to pass them on."""
    _check_takes_weights(model)
    routed = _uses_routing(model)
    with config_context(enable_metadata_routing=routed):
        if routed:
            _request_weights(model)
        else:
            for part in filter(_takes_only_prefixed_weights, nested_classifiers(model)):
                if part is not model:
                    part.__class__ = _weighted_pipeline(part.__class__)
        keyword = "sample_weight" if routed else _weight_keyword(model)
        try:
            model.fit(x, y, **{keyword: weights})
        except ValueError as error:
            for part in nested_parts(model):
                if hasattr(part, "fit_resample") and not is_pipeline(part):
                    raise ValueError(
                        f"{name_of(part)} resamples the rows, but not the weights that this fit "
                        f"gives them. Leave that step out; or use {_WITHOUT_WEIGHTS}."
                    ) from error
            raise


def _check_takes_weights(model: Any) -> None:
    if (unweighted := first_without_sample_weight(model)) is not None:
        raise ValueError(
            f"{type(unweighted).__name__} takes no sample_weight, and this fit weights its rows "
            "unequally. Use a classifier that takes weights, such as RandomForestClassifier(); or "
            f"use {_WITHOUT_WEIGHTS}."
        )
    # A pipeline's `score` accepts weights whatever its last step does, and a search would then
    # rank candidates that all scored NaN.
    for search in nested_classifiers(model):
        pipeline: Any = getattr(search, "estimator", None)
        if is_pipeline(pipeline) and getattr(search, "scoring", "") is None:
            last = pipeline.steps[-1][1]
            if hasattr(last, "score") and not _accepts_weights(last.score):
                raise ValueError(
                    f"{name_of(last)}.score takes no sample_weight, and this fit weights its rows "
                    "unequally. Give the search a scorer, such as scoring='neg_log_loss'."
                )


def _accepts_weights(method: Any) -> bool:
    parameters = signature(method).parameters.values()
    return any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters)


def _uses_routing(model: Any) -> bool:
    """Return whether a wrapper needs routing, or the user has said which parts get the weights."""
    classifiers = list(nested_classifiers(model))
    needing = [part for part in classifiers if isinstance(part, _NEED_ROUTING)]
    has_requests = get_config()["enable_metadata_routing"] and any(
        request is not None for part in nested_parts(model) for request in _requests(part).values()
    )
    if not (needing or has_requests):
        return False
    unroutable = [part for part in classifiers if not _is_routable(part)]
    if needing and unroutable:
        raise ValueError(
            f"{type(needing[0]).__name__} passes on this fit's weights only by metadata routing, "
            f"which cannot reach {name_of(unroutable[-1])}. Leave one of the two out; or use "
            f"{_WITHOUT_WEIGHTS}."
        )
    return not unroutable


def _is_routable(classifier: Any) -> bool:
    try:
        with config_context(enable_metadata_routing=True):
            get_routing_for_object(classifier)
    except NotImplementedError:
        return False
    last = classifier.steps[-1][1] if is_pipeline(classifier) else classifier
    return isinstance(last, BaseEstimator)


def _requests(part: Any) -> dict[str, Any]:
    """Return an estimator's or scorer's request for weights, by method: None if it is unset."""
    methods = [name for name in ("fit", "score") if hasattr(part, f"set_{name}_request")]
    if not methods:
        return {}
    # A wrapper overrides the base class's method to describe its sub-estimators instead.
    kind = BaseEstimator if isinstance(part, BaseEstimator) else type(part)
    own = kind.get_metadata_routing(part)
    requests = {name: getattr(own, name).requests for name in methods}
    return {k: each["sample_weight"] for k, each in requests.items() if "sample_weight" in each}


def _request_weights(model: Any) -> None:
    """Set the requests that the user has not: classifiers and their scorers get the weights."""
    classifiers = list(nested_classifiers(model))
    for part in nested_parts(model):
        if not isinstance(part, BaseEstimator):
            continue
        is_classifier = any(part is each for each in classifiers)
        _with_requests(part, is_classifier)
        if hasattr(part, "scoring") and isinstance(get_routing_for_object(part), MetadataRouter):
            if isinstance(part, RFECV | LogisticRegressionCV) and part.scoring in (None, "warn"):
                part.scoring = "accuracy"  # the default, which cannot be given a request
            part.scoring = _scorers_with_requests(part.scoring, is_classifier)
    if not any(_requests(part).get("fit") for part in classifiers):
        raise ValueError(
            f"{name_of(model)} declines weights by set_fit_request(sample_weight=False), and this "
            f"fit weights its rows unequally. Leave that request out; or use {_WITHOUT_WEIGHTS}."
        )


def _with_requests(part: Any, default: bool) -> Any:
    """Set each unset request to `default`. There is one set of weights, so an alias means True."""
    for method, request in _requests(part).items():
        wanted = default if request is None else bool(request)
        getattr(part, f"set_{method}_request")(sample_weight=wanted)
    return part


def _scorers_with_requests(scoring: Any, default: bool) -> Any:
    """Return the argument `scoring` as scorers with requests, which a name cannot have."""
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: _scorers_with_requests(each, default) for name, each in scoring.items()}
    if isinstance(scoring, str):
        return get_scorer(scoring).set_score_request(sample_weight=default)
    return _with_requests(scoring, default)


def _takes_only_prefixed_weights(model: Any) -> bool:
    return is_pipeline(model) and not has_fit_parameter(model, "sample_weight")


def _weight_keyword(model: Any) -> str:
    """Return the keyword of `fit` that passes weights to the final classifier, without routing."""
    prefix = f"{model.steps[-1][0]}__" if _takes_only_prefixed_weights(model) else ""
    return f"{prefix}sample_weight"


@cache
def _weighted_pipeline(kind: Any) -> type:
    """Return a subclass of a pipeline's class that passes `sample_weight` to its last step.

    A search weights its validation scores, and an ensemble its base estimators, only if the
    argument has exactly that name.
    """

    class Weighted(kind):
        def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
            if sample_weight is not None:
                params[f"{self.steps[-1][0]}__sample_weight"] = sample_weight
            return super().fit(X, y, **params)

        def __reduce__(self) -> tuple[Any, ...]:
            return _empty_weighted_pipeline, (kind,), self.__getstate__()

    Weighted.__name__ = kind.__name__
    return Weighted


def _empty_weighted_pipeline(kind: Any) -> Any:
    """Return an instance to unpickle into, since a class made at run time has no name to import."""
    return object.__new__(_weighted_pipeline(kind))
