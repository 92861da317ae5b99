"""One trial of a study: draw the data, fit every method, and record its metrics."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._formula.response import read_label
from .._formula.terms import read_terms
from .._frame.columns import Labels
from .._frame.model_frame import read_truth
from .._frame.sample import Array
from .._frame.sampling_design import subsampling
from .._metrics.labelled_rows import LabelledRows, label_evidence, pooled_evidence, takes_unlabeled
from .._metrics.metrics import METRICS, ClassifierOutput
from .._metrics.weights import EvaluationWeights
from .._utils import options
from .._utils.options import warn
from .._utils.process_state import call_seeded, one_task_at_a_time
from .models import (
    WEIGHT_ARGUMENTS,
    SharedRows,
    apply_fit,
    check_labels,
    shared_design,
    shared_prior,
)
from .study_data import Setting
from .study_methods import WITH_NEGATIVES, MethodAdapter, set_arguments

_T = TypeVar("_T")

#: What a function is given, by the name of its second parameter; for any other, probabilities.
_BY_PARAMETER = {
    **dict.fromkeys(["y_pred", "pred", "predicted", "called", "y2"], "called"),
    **dict.fromkeys(["y_score", "score", "scores"], "score"),
}
_IN_WORDS = {"called": "classes", "score": "scores", "probability": "probabilities"}
#: A unit of a study's work: the position of a setting, and the number of a trial.
Task: TypeAlias = tuple[int, int]
#: This many first trials hash their rows, from which the study sees whether trials share rows.
_HASHED_TRIALS = 5
#: The seed that classifiers are given is below this.
_SEED_LIMIT = 2**31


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
                "predict_proba. Wrap it in CalibratedClassifierCV. A metric function gets classes "
                "or scores if its second parameter is named y_pred or y_score."
            )


def trial_rng(seed: int, trial: int) -> np.random.Generator:
    """Return a trial's random generator, the same in every setting and on every worker."""
    return np.random.default_rng([seed, trial])


def call_in_trial(seed: int, trial: int, function: Callable[[], _T]) -> _T:
    """Call the user's code in one thread at a time, with the global generators seeded by trial."""
    (own_stream,) = trial_rng(seed, trial).spawn(1)
    with one_task_at_a_time():
        return call_seeded(int(own_stream.integers(_SEED_LIMIT)), function)


@dataclass
class TrialOutcome:
    """The scores, errors and warnings of one trial, by method."""

    #: A score for each of the plan's metrics.
    scores: dict[Hashable, list[float]] = field(default_factory=dict)
    errors: dict[Hashable, str] = field(default_factory=dict)
    warnings: dict[Hashable, str] = field(default_factory=dict)
    #: Test rows for each row that training could draw on.
    test_ratio: float = np.nan
    #: Test rows left out for a missing value or a weight of 0.
    n_dropped: int = 0
    #: Test rows left out for a level that some method's training rows lack, and the columns or
    #: terms that have such levels.
    n_unseen: int = 0
    unseen_in: list[str] = field(default_factory=list)
    #: The most validation rows that any method had to leave out for such a level.
    n_unseen_validation: int = 0
    #: Whether the test rows had frequency or sampling weights.
    is_weighted: bool = False
    #: Whether the test rows that were scored as negatives look like a PU fit's unlabeled rows.
    looks_unlabeled: bool = False
    #: A hash of each row, in the first trials only.
    row_hashes: Array | None = None

    @contextmanager
    def recording(self, name: Hashable) -> Iterator[None]:
        """Keep any error and the first warning of what is done for this method, and go on."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                yield
            except Exception as error:  # methods and metrics are the user's, and may raise anything
                self.errors[name] = _describe(error)
        if caught:
            self.warnings.setdefault(name, f"{caught[0].category.__name__}: {caught[0].message}")


class _Applied(NamedTuple):
    """One method's output on a trial's test rows."""

    output: ClassifierOutput
    #: Masks of the test rows with a level that its training rows lack, by column or term.
    unseen: dict[str, Array]
    #: The fit, unless the method is a classifier.
    fit: Fit | None = None
    n_unseen_validation: int = 0


@dataclass(frozen=True)
class StudyPlan:
    """The methods, metrics and seed, which every trial of a study has in common."""

    methods: Mapping[Hashable, Any]
    #: Each method's label scheme, if the rows are drawn from frames; None for generators.
    labels: Mapping[Hashable, str] | None
    metrics: Mapping[Hashable, StudyMetric]
    seed: int

    def run(self, setting: Setting, trial: int) -> TrialOutcome:
        """Run a trial. Whatever fails is recorded, and the rest goes on."""
        return call_in_trial(self.seed, trial, partial(self._outcome, setting, trial))

    def prior(self, setting: Setting) -> float | None:
        """Return the prior that the metrics are weighted to: the setting's, or all the methods'."""
        priors = (arguments.get("prior") for arguments in set_arguments(self.methods))
        return setting.prior or shared_prior(p if isinstance(p, float) else None for p in priors)

    def _outcome(self, setting: Setting, trial: int) -> TrialOutcome:
        outcome = TrialOutcome()
        try:
            self._run(setting, trial, outcome)
        except Exception as error:
            outcome.errors = dict.fromkeys(self.methods, _describe(error)) | outcome.errors
        return outcome

    def _run(self, setting: Setting, trial: int, outcome: TrialOutcome) -> None:
        """Fill in `outcome` step by step, so that it keeps what came before a failure."""
        # 1. Draw the rows, and read the test rows' labels.
        rng = trial_rng(self.seed, trial)
        draw = setting.draw(rng)
        terms = read_terms(setting.formula, draw.test, {}, list(setting.design.values()))
        labels = Labels.find(read_label(terms, draw.test).dropna(), setting.positive)
        labelled = LabelledRows.of_labels(read_truth(terms, labels, draw.test))
        outcome.test_ratio = len(draw.test) / max(draw.n_pool, 1)
        if trial < _HASHED_TRIALS and self.labels is None:
            rows = pd.concat([draw.train, draw.test])[list(terms.aliases)]
            # Not `fingerprints`, whose single precision would merge values far from zero.
            outcome.row_hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()

        # 2. Fit each method, and apply it.
        arguments = list(set_arguments(self.methods))
        prior = setting.prior or draw.prior
        if prior is None:
            design = shared_design(draw.test, arguments, WEIGHT_ARGUMENTS)
            prior = SharedRows.of(labelled, design, {}, None).weights.prior
        used = frozenset({*terms.aliases, *terms.label_aliases})
        adapter = MethodAdapter(setting, draw, prior, int(rng.integers(_SEED_LIMIT)), used)
        outputs = {}
        pu_fits = {}
        unseen: list[tuple[str, Array]] = []
        for name in self.methods:
            with outcome.recording(name):
                applied = self._apply(name, adapter, labelled)
                outputs[name], fit = applied.output, applied.fit
                unseen += applied.unseen.items()
                outcome.n_unseen_validation = max(
                    outcome.n_unseen_validation, applied.n_unseen_validation
                )
                if fit is not None:
                    arguments.append(fit.spec.arguments)
                    if takes_unlabeled(fit.method) and self.labels is None:
                        pu_fits[name] = fit

        # 3. Score all the methods on the same rows, with the same weights.
        design = shared_design(draw.test, arguments, WEIGHT_ARGUMENTS)
        outcome.n_unseen = int(np.any([mask for _, mask in unseen], axis=0).sum())
        outcome.unseen_in = list(dict.fromkeys(term for term, _ in unseen))
        shared = SharedRows.of(labelled, design, outputs, self.prior(setting), outcome.unseen_in)
        for name, output in shared.outputs.items():
            with outcome.recording(name):
                metrics = self.metrics.values()
                outcome.scores[name] = [each.value(shared.weights, output) for each in metrics]
        outcome.n_dropped = shared.n_dropped - outcome.n_unseen
        outcome.is_weighted = bool(design.columns)
        evidence = [
            label_evidence(fit, shared.weights, shared.outputs[name].score)
            for name, fit in pu_fits.items()
        ]
        outcome.looks_unlabeled = pooled_evidence(evidence).unlabeled

    def _apply(self, name: Hashable, adapter: MethodAdapter, labelled: LabelledRows) -> _Applied:
        """Fit one method, and apply it to the test rows."""
        unseen: dict[str, Array] = {}
        method = self.methods[name]
        labels = "pbn" if self.labels is None else self.labels[name]
        if hasattr(method, "fit"):
            with_probabilities = any(m.takes == "probability" for m in self.metrics.values())
            return _Applied(adapter.classify(method, labels, with_probabilities, unseen), unseen)

        with subsampling():
            res, n_unseen_validation = adapter.fit(method, labels)
        check_labels(res, adapter.draw.test, labelled)
        has_negatives = self.labels is not None and labels in WITH_NEGATIVES
        if has_negatives and takes_unlabeled(res._fit.method) and not res._fit.adaptation:
            warn(
                "This method treated known negatives as unlabeled rows. To give it unlabeled rows, "
                f"pass labels={{{name!r}: 'pu'}}."
            )
        output = apply_fit(res, adapter.draw.test, unseen)
        return _Applied(output, unseen, res._fit, n_unseen_validation)


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
