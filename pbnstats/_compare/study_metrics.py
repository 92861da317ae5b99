"""What a study records of each method: the metrics of `evaluate`, and the user's functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._frame.sample import Array
from .._metrics.metrics import METRICS, OF_SCORES, ClassifierOutput, ConfusionMatrix, measure
from .._metrics.weights import ClassWeights
from .._utils import options

#: Each metric that is known by name, and whether lower is better.
_NAMED = {
    **METRICS,
    **dict.fromkeys(["recall", "specificity", "precision", "f1"], False),
    **{name: metric.direction < 0 for name, metric in OF_SCORES.items()},
}
#: Those that are the same at any prior, and those that need probabilities.
_OF_EACH_CLASS = ("fnr", "fpr", "auc", "recall", "specificity")
_OF_PROBABILITIES = ("brier", "log_loss")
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
    takes: str = "score"
    #: Whether it depends on the prior, through the rows' weights.
    is_weighted: bool = False

    @property
    def is_a_share(self) -> bool:
        return self.known not in (None, "log_loss")

    def title(self, name: Hashable, prior: str | None) -> str:
        """Return what a summary calls it; `prior` is any that was given, in words."""
        words = str(name) if self.known else f"{name} of the {_IN_WORDS[self.takes]}"
        if prior is not None and self.is_weighted:
            return f"{words} at {prior}"
        return f"{words}, unweighted" if prior is not None and not self.known else words

    def value(self, positive: Array, output: ClassifierOutput, prior: float | None) -> float:
        """Return the score on rows of which some are `positive`, at their own share or a prior."""
        if self.known in METRICS:
            return measure(positive, output.called, output.score, prior)[self.known].value
        share = float(positive.mean()) if prior is None else prior
        class_weights = ClassWeights(
            share * positive / positive.sum(), (1 - share) * ~positive / (~positive).sum()
        )
        if self.known in OF_SCORES:
            return float(OF_SCORES[self.known].compute(output, class_weights).value)
        if self.known is not None:
            cells = ConfusionMatrix(share, *(mass @ output.called for mass in class_weights))
            # As in `evaluate`, the precision is 0 if nothing is called.
            return float(np.nan_to_num(cells.measures()[self.known]))

        assert self.function is not None
        weights = {}
        if self.is_weighted and prior is not None:
            weights["sample_weight"] = np.add(*class_weights) * len(positive)
        said = getattr(output, self.takes).astype(int if self.takes == "called" else float)
        value = self.function(positive.astype(int), said, **weights)
        if np.ndim(value) or not np.isfinite(value):
            raise ValueError(f"A metric must return one finite number, not {value!r}.")
        return float(value)


def read_metrics(metric: Any, lower_is_better: bool) -> dict[Hashable, StudyMetric]:
    """Return each of the argument's metrics under its name."""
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
    known = options.choice("metric", name, _NAMED)
    takes = "probability" if known in _OF_PROBABILITIES else "score"
    return StudyMetric(_NAMED[known], known, takes=takes, is_weighted=known not in _OF_EACH_CLASS)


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
