"""Compare fitted models on labelled test rows, by paired tests over rows or clusters."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._api.results import Results
from .._diagnostics.note import Note, SummaryRow, detail_if, warn_of
from .._diagnostics.ranges import assumption_row
from .._frame.sample import Array, shares
from .._frame.sampling_design import SamplingDesign
from .._metrics.labelled_rows import (
    ignored_strata,
    label_evidence,
    missing_weights,
    pooled_evidence,
    stated_prior,
    takes_unlabeled,
    unlabeled_scores,
)
from .._metrics.metrics import METRICS, ClassifierOutput, ConfusionMatrix, Metric, ThresholdMetric
from .._metrics.weights import EvaluationWeights
from .._utils.options import quoted_list
from .comparison import Comparison
from .models import SharedRows, TestRows, own_fitted, shared_design, shared_prior
from .pairwise import ComparisonResults, Criteria, PairwiseTests, ResultKey, pairwise_tests
from .significance import ROUNDING, Difference, combine, sign_test, t_test

#: The metrics on which fitted models are tested.
COMPARED_METRICS = ("accuracy", "fnr", "fpr", "auc")
#: Two models that disagree on effectively fewer rows or clusters are compared by an exact test,
#: since the t approximation to a sum of so few terms is poor. Rows count by their weights.
_FEW_DISAGREEMENTS = 25
#: Estimates and their differences are rounded to this many decimals, so that equal ones tie.
_DECIMALS = 14
#: Numbers that differ by less than this share of the largest differ by rounding error.
_TOLERANCE = 1e-10
_WITHOUT_NEGATIVES = "For positive and unlabeled rows, use each fit's pu_metrics(test)."
_ABOUT_FITS = "The tests compare these fitted models only"


def compare_fits(
    models: Mapping[Hashable, Any],
    test: TestRows,
    prior: float | None,
    negatives: bool,
    metric: str,
    criteria: Criteria,
) -> Comparison:
    """Test the models on each of `COMPARED_METRICS`; `metric` decides which is best."""
    outputs = {}
    fits: dict[Hashable, Fit] = {}
    notes: list[Note] = []
    for name, model in models.items():
        if isinstance(model, Results):
            outputs[name] = test.of_fit(model)
            fits[name] = model._fit
        else:
            outputs[name], assumed = test.of_classifier(name, model)
            notes += assumed
            if (estimator := own_fitted(model)) is not None:
                fits[name] = estimator.results_._fit

    design = shared_design(test.table, (fit.spec.arguments for fit in fits.values()))
    notes += [note for fit in fits.values() for note in missing_weights(fit, design)]
    prior_origin = "as in the models" if prior is None else "given"
    if prior is None:
        priors = {name: stated_prior(fits[name]) if name in fits else None for name in models}
        prior = shared_prior(priors.values())
        notes += _different_priors(priors)
    rows = SharedRows.of(test.labelled, design, outputs, prior)
    if rows.weights.n_clusters == 1:
        raise ValueError(
            "The test rows lie in a single cluster, so no test is possible. Give test rows from "
            "more clusters."
        )
    notes += _training_rows(models, test)
    notes += ignored_strata("strata" in design, rows.weights)
    if not negatives:
        notes = _check_negatives(fits, test, rows) + notes

    all_tests = {
        ResultKey(name): _PairedRows(METRICS[name], rows.weights, rows.outputs).tests(criteria)
        for name in COMPARED_METRICS
    }
    # A classifier has no positive class of its own, so the summary says which was taken.
    all_ours = all(isinstance(model, Results) for model in models.values())
    positive = "" if all_ours else f" ({test.labels.positive!r})"
    summary_rows = _summary_rows(rows, design, positive, prior_origin)
    scope = Note(
        "about-fits",
        f"{_ABOUT_FITS}. To compare the methods over new training samples, use study().",
        footnote=f"{_ABOUT_FITS}, and not the methods that fitted them.",
    )
    directions: dict[Hashable, bool] = {
        name: METRICS[name].lower_is_better for name in (metric, *COMPARED_METRICS)
    }
    results = ComparisonResults(all_tests, criteria, directions)
    return Comparison(results, tuple(summary_rows), (*dict.fromkeys(notes), scope))


def _summary_rows(
    rows: SharedRows, design: SamplingDesign, positive: str, prior_origin: str
) -> Iterator[SummaryRow]:
    weights = rows.weights
    n_positive, n_negative = weights.sizes
    yield "Test rows", f"{n_positive} positive{positive}, {n_negative} negative"
    yield detail_if(not rows.n_dropped, ("Rows dropped", str(rows.n_dropped)))
    for title, name in ("Frequency weights", "weights"), ("Sampling weights", "sampling_weights"):
        if name in design:
            yield title, str(design.columns[name].name)
    if weights.clusters is not None:
        yield "Clusters", f"{weights.n_clusters}, by {design.columns['groups'].name}"
    if weights.strata is not None:
        yield "Strata", f"{len(weights.strata.sizes)}, by {design.columns['strata'].name}"
    origin = "the test rows' share" if weights.stated_prior is None else prior_origin
    yield assumption_row("prior", weights.prior, origin)
    yield (
        "Test",
        f"paired t-test over {'rows' if weights.clusters is None else 'clusters'} (exact test "
        "if few predictions differ); DeLong's test for the AUC",
    )


def _different_priors(priors: Mapping[Hashable, float | None]) -> Iterator[Note]:
    """Yield a note if the models do not all have the same prior."""
    if len(set(priors.values())) > 1:
        each = (f"{name!r} {'none' if p is None else f'{p:g}'}" for name, p in priors.items())
        yield Note.caution(
            "priors-differ",
            f"The models have different priors ({', '.join(each)}), so the accuracy is computed at "
            "the test rows' share of positives. For the accuracy at another prevalence, give "
            "prior=.",
        )


def _training_rows(models: Mapping[Hashable, Any], test: TestRows) -> Iterator[Note]:
    """Yield a note if any of this package's fits was fitted to the test rows."""
    ours = {name: res for name, res in models.items() if isinstance(res, Results)}
    names = [name for name, res in ours.items() if test.are_training_rows(res)]
    if names:
        yield Note.caution(
            "test-rows-fitted",
            f"The test rows are the training rows of {quoted_list(names)}, so the results are "
            "optimistic and favour flexible models. Give other rows, or use study().",
        )


def _check_negatives(fits: Mapping[Hashable, Fit], test: TestRows, rows: SharedRows) -> list[Note]:
    """Refuse test rows that are unlabeled. If any fit is a PU fit, return a note on the rows."""
    evidence = {
        name: label_evidence(fit, rows.weights, rows.outputs[name].score)
        for name, fit in fits.items()
        if takes_unlabeled(fit.method)
    }
    if not evidence:
        return []
    together = pooled_evidence(list(evidence.values()))
    name = next(iter(evidence))
    others = f"test rows labelled {test.labels.other!r}"
    taken = (
        f"The {others} are scored as negatives, although {name!r} was fitted with that label "
        "meaning unlabeled"
    )
    if together.negatives:
        return [Note("taken-as-negatives", f"{taken}. {_WITHOUT_NEGATIVES}")]
    remedy = f"{_WITHOUT_NEGATIVES} If they are known to be negatives, give negatives=True."
    if together.unlabeled or any(unlabeled_scores(fits[each]) is None for each in evidence):
        raise ValueError(
            f"The {others} look like the unlabeled rows that {name!r} was fitted to, so scoring "
            f"them as negatives would count the positives among them as errors. {remedy}"
        )
    text = (
        f"{taken}, and their scores do not show whether they are negatives or unlabeled. {remedy}"
    )
    note = Note.warning("test-rows-ambiguous", text)
    warn_of([note])
    return [note]


@dataclass(frozen=True)
class _PairedRows:
    """One metric of several models on the same rows.

    A row's influence on the difference of two models is the difference of its influences on them.
    For independent rows of equal weight, that gives the paired t-test, and DeLong's for the AUC.
    """

    metric: Metric
    weights: EvaluationWeights
    outputs: Mapping[Hashable, ClassifierOutput]

    @property
    def n_observations(self) -> int:
        return round(sum(map(self.weights.size_of, self.metric.samples(self.weights))))

    def tests(self, criteria: Criteria) -> PairwiseTests:
        estimates, influences = {}, {}
        for name, output in self.outputs.items():
            estimates[name] = self.metric.estimate(self.weights, output)
            influences[name] = self.metric.with_influence(self.weights, output)[1]
        n = self.n_observations

        def test(first: Hashable, second: Hashable) -> Difference:
            gap = round(estimates[first] - estimates[second], _DECIMALS)
            std_error, df = self._std_error(influences[first] - influences[second])
            difference = t_test(n, gap, std_error, df, std_error * np.sqrt(n), criteria.alpha)
            pair = self.outputs[first], self.outputs[second]
            return self._if_few_disagree(difference, *pair, criteria.alpha)

        rows = [
            (round(estimates[name], _DECIMALS), self._std_error(influences[name])[0], n)
            for name in self.outputs
        ]
        table = pd.DataFrame(rows, list(self.outputs), ["estimate", "std.error", "n"])
        return pairwise_tests(table, test, self.metric.lower_is_better, criteria, test)

    def _std_error(self, influence: Array) -> tuple[float, float]:
        """Return the standard error, with the classical test's degrees of freedom if it applies."""
        weights = self.weights
        std_error, df = weights.std_error(influence)
        each = weights.total / weights.counts
        if weights.units is None and np.ptp(each) <= _TOLERANCE * each.max():
            df = np.inf
            if isinstance(self.metric, ThresholdMetric):
                samples = self.metric.samples(weights)
                squares = weights.by_unit(influence) ** 2
                variances = np.array([squares @ (sample > 0) for sample in samples])
                sizes = [round(weights.size_of(sample)) for sample in samples]
                df = combine(variances * sizes, sizes)[1]
        return (std_error if std_error > ROUNDING else 0.0), df

    def _if_few_disagree(
        self,
        difference: Difference,
        first: ClassifierOutput,
        second: ClassifierOutput,
        alpha: float,
    ) -> Difference:
        """Mark a difference that rests on few rows or clusters, and give it any exact test.

        The exact test's interval is the difference ± the largest one that would not be significant.
        It agrees with the p value, but is too short when only a handful of rows disagree. The
        statistic is still t.
        """
        leverage, signs = self._disagreements(first, second)
        largest = self._steps(np.abs(leverage))[0].max()
        steps, counts = self._steps(leverage * signs)
        moved = steps > _TOLERANCE * largest
        steps, counts = steps[moved], counts[moved]
        if _effective_count(steps, counts) >= _FEW_DISAGREEMENTS:
            return difference
        difference = difference._replace(step=largest)
        if not isinstance(self.metric, ThresholdMetric):
            return difference
        gap = difference.estimate
        p, margin = sign_test(gap, counts, steps, alpha)
        low, high = np.round([gap - margin, gap + margin], _DECIMALS - 1).clip(-1, 1)
        return difference._replace(p=p, low=low + 0, high=high + 0)  # adding 0 turns -0.0 into 0.0

    def _disagreements(
        self, first: ClassifierOutput, second: ClassifierOutput
    ) -> tuple[Array, Array]:
        """Return how far each row can move the metric, and 1, -1 or 0 for how the models differ.

        For a metric that is linear in the confusion matrix, the products add up to the difference.
        """
        class_weights = self.weights.class_weights()
        if isinstance(self.metric, ThresholdMetric):
            slopes = self.metric.derivatives(ConfusionMatrix.of(class_weights, first.called))
            leverage = class_weights.positive * (slopes.true_positive - slopes.false_negative)
            leverage += class_weights.negative * (slopes.false_positive - slopes.true_negative)
            return leverage, 1.0 * first.called - second.called
        ours, theirs = (
            self.metric.linearize(each, class_weights).gradient for each in (first, second)
        )
        own_class = np.where(self.weights.positive > 0, *np.subtract(ours, theirs))
        leverage = shares(self.weights.positive) + shares(self.weights.other)
        return leverage, 1.0 * (np.abs(own_class) > _TOLERANCE)

    def _steps(self, terms: Array) -> tuple[Array, Array]:
        """Return the size of each observation's or cluster's term, and how many have that term."""
        if self.weights.clusters is None:
            return np.abs(terms) / self.weights.counts, self.weights.counts
        totals = np.bincount(self.weights.clusters, terms)
        return np.abs(totals), np.ones(len(totals))


def _effective_count(steps: Array, counts: Array) -> float:
    """Return how many steps of one size would make a sum as nearly normal as these do."""
    if not len(steps):
        return 0
    squares = (steps / steps.max()) ** 2
    return round((counts @ squares) ** 2 / (counts @ squares**2), 6)
