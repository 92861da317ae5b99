"""What a study records of each method: the metrics of `evaluate`, and the user's functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._metrics.metrics import METRICS, ClassifierOutput
from .._metrics.weights import EvaluationWeights
from .._utils import options

#: What a function is given, by the name of its second parameter; for any other, probabilities.
_BY_PARAMETER = {
    **dict.fromkeys(["y_pred", "pred", "predicted", "called", "y2"], "called"),
    **dict.fromkeys(["y_score", "score", "scores"], "score"),
}
_IN_WORDS = {"called": "classes", "score": "scores", "probability": "probabilities"}


@dataclass(frozen=True)
class StudyMetric:
    """A metric that is `known` by name, or a `function` of the labels and the predictions."""

    lower_is_better: bool
    known: str | None = None
    function: Callable[..., Any] | None = None
    #: The field of `ClassifierOutput` that it is computed from.
    takes: str = "score"
    #: Whether it depends on the prior; for a function, whether it takes ``sample_weight``.
    is_weighted: bool = False

    @property
    def is_a_share(self) -> bool:
        return self.known is not None and METRICS[self.known].maximum == 1

    def title(self, name: Hashable, prior: str | None, has_weights: bool) -> str:
        """Return what a summary calls the metric; `prior` is any that was given, in words."""
        words = str(name) if self.known else f"{name} of the {_IN_WORDS[self.takes]}"
        if self.is_weighted:
            return words if prior is None else f"{words} at {prior}"
        misses_weights = not self.known and (prior is not None or has_weights)
        return f"{words}, unweighted" if misses_weights else words

    def value(self, weights: EvaluationWeights, output: ClassifierOutput) -> float:
        """Return the metric of one method's `output` on the test rows."""
        if self.known is not None:
            return METRICS[self.known].estimate(weights, output)

        assert self.function is not None
        arguments = {}
        are_equal = weights.stated_prior is None and not np.ptp(weights.total)
        if self.is_weighted and not (are_equal and weights.counts.max() == 1):
            arguments["sample_weight"] = weights.population() * weights.counts.sum()
        predicted = getattr(output, self.takes).astype(int if self.takes == "called" else float)
        value = self.function((weights.positive > 0).astype(int), predicted, **arguments)
        if np.ndim(value) or not np.isfinite(value):
            raise ValueError(f"A metric must return one finite number, not {value!r}.")
        return float(value)


def read_metrics(metric: Any, lower_is_better: bool) -> dict[Hashable, StudyMetric]:
    """Return the metrics that the argument `metric` of `study` gives, by name."""
    if isinstance(metric, Mapping):
        named = list(metric.items())
    else:
        is_list = isinstance(metric, Sequence) and not isinstance(metric, str)
        named = [(_name_of(each), each) for each in (metric if is_list else [metric])]
    if not named or len(dict(named)) < len(named):
        raise ValueError(
            "metric must have at least one entry, and no name twice. Name functions in a dict, "
            "such as {'cost': f}."
        )
    if not any(callable(each) for _, each in named):
        options.only_for("a function as the metric", lower_is_better=lower_is_better)
    return {
        name: _of_function(name, each, lower_is_better) if callable(each) else _of_name(each)
        for name, each in named
    }


def _name_of(metric: Any) -> str:
    function = getattr(metric, "func", metric)  # inside a functools.partial
    return getattr(function, "__name__", str(metric)).replace("<lambda>", "score")


def _of_name(name: Any) -> StudyMetric:
    known = options.choice("metric", name, METRICS)
    metric = METRICS[known]
    takes = "probability" if metric.needs_probabilities else "score"
    is_weighted = metric.describes == "population"
    return StudyMetric(metric.lower_is_better, known, takes=takes, is_weighted=is_weighted)


def _of_function(
    name: Hashable, function: Callable[..., Any], lower_is_better: bool
) -> StudyMetric:
    signature = inspect.signature(function)
    try:
        signature.bind(None, None)
    except TypeError:
        raise TypeError(
            f"The metric {name!r} must be a function of the labels and the predictions, such as "
            "sklearn.metrics.matthews_corrcoef, and not a scorer."
        ) from None
    second = [*signature.parameters, ""][1]
    own_name = _name_of(function)
    # Some versions of scikit-learn call the probabilities of this one function `y_pred`.
    takes = "probability" if own_name == "log_loss" else _BY_PARAMETER.get(second, "probability")
    is_loss = any(each.endswith(("loss", "error")) for each in (str(name), own_name))
    is_weighted = "sample_weight" in signature.parameters
    return StudyMetric(lower_is_better or is_loss, None, function, takes, is_weighted)


def check_probabilities(
    methods: Mapping[Any, Any], metrics: Mapping[Hashable, StudyMetric]
) -> None:
    """Refuse a classifier without probabilities, if a metric needs them."""
    needing = [name for name, metric in metrics.items() if metric.takes == "probability"]
    for name, method in methods.items():
        if needing and hasattr(method, "fit") and not hasattr(method, "predict_proba"):
            raise ValueError(
                f"The metric {needing[0]!r} needs probabilities, and {name!r} has no "
                "predict_proba. Wrap it in CalibratedClassifierCV. A function gets classes or "
                "scores if its second parameter is named y_pred or y_score."
            )
