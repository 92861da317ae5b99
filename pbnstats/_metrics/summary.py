"""The summary rows and the notes of an evaluation, and of the importance of variables."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._diagnostics import methods, probabilities
from .._diagnostics.note import Affects, Note, SummaryRow
from .._diagnostics.ranges import range_rows
from .._learners.linear import LinearModel
from .._methods.base import BIASED_NEGATIVES
from .._methods.margins import MarginsPbN
from .._methods.ranges import Ranges
from .._summary.text import Table
from .evaluation_set import EvaluationSet
from .performance import PerformanceEstimates

#: Below these counts, of observations in a sample and of clusters, intervals are marked.
_FEW_OBSERVATIONS = 10
_FEW_CLUSTERS = 10
#: A rule that finds less than this share of the positives is pointed to `with_threshold`.
_LOW_RECALL = 0.2
_NO_INTERVALS = "Do not trust the intervals"


def summary_rows(held_out: EvaluationSet) -> Iterator[SummaryRow]:
    """Yield the summary rows on the fit, the rows that were scored, and the prior."""
    fit, weights = held_out.fit, held_out.weights
    whole = "" if weights.n_clusters is None else f", keeping {weights.n_clusters} clusters whole"
    folds = f"{len(held_out.folds)}-fold cross-validation{whole}"
    yield "Fit", methods.title(fit)
    yield "Judged on", folds if held_out.is_cross_validated else "test rows"
    n_positive, n_other = weights.sizes
    if _has_confidences(held_out):
        yield "Rows", f"{n_positive} positives, with their confidences"
    else:
        yield "Rows", f"{n_positive} positives and {n_other} {_describe_others(held_out)}"
    if weights.strata is not None:
        yield "Design", str(weights.units)
    elif weights.n_clusters is not None and not held_out.is_cross_validated:
        yield "Clusters", str(weights.n_clusters)
    if held_out.n_dropped:
        yield "Rows dropped", str(held_out.n_dropped)
    origin = "as in these rows" if weights.stated_prior is None else "stated"
    prior = Ranges.of(held_out.prior).prior
    if fit.method.prior_estimated and held_out.prior == fit.prior_range:
        origin = methods.prior_origin(fit)
    yield "Prior π", f"{weights.prior:.4g} ({origin})"
    is_raked = held_out.is_cross_validated and isinstance(fit.method, MarginsPbN)
    yield from range_rows(Ranges(prior, fit.as_trained.ranges.rho if is_raked else None))


def threshold_row(held_out: EvaluationSet) -> SummaryRow:
    """Return the summary row on the fit's threshold."""
    rule = held_out.fit.rule
    chosen = rule.threshold
    loss = rule.settings.loss
    default = f"probability {loss.probability(np.array(rule.cut)):.4g}"
    return "Threshold", default if chosen is None else chosen.describe(loss)


def confusion_cells(performance: PerformanceEstimates) -> Table:
    """Return the confusion table as text."""
    counts = performance.confusion
    decimals = 0 if (counts % 1 == 0).all(axis=None) else 1
    rows = ((name, *(f"{n:.{decimals}f}" for n in values)) for name, *values in counts.itertuples())
    return ("", *(f"called {name}" for name in counts)), *rows


def problems(held_out: EvaluationSet, performance: PerformanceEstimates) -> Iterator[Note]:
    """Yield the notes that are serious enough for a warning."""
    if performance.contradicts_prior:
        known = (
            "" if held_out.is_cross_validated else " If they are negatives, give negatives=True."
        )
        yield Note.warning(
            "prior-contradicted",
            f"The unlabeled rows contradict the prior of {held_out.prior}: they hold fewer rows "
            "like the positives than that. The estimates are cut back into range, and the "
            "intervals allow for any lower prior. Check that the positives are a fair sample; then "
            f"lower the prior, or check sampling.{known}",
        )


def caveats(held_out: EvaluationSet) -> Iterator[Note]:
    """Yield the assumptions and limits of the estimates, which go with every table and plot."""
    fit, weights = held_out.fit, held_out.weights
    if held_out.was_fitted:
        yield Note.caution(
            "test-rows-fitted",
            "These test rows were in the fit, so the figures flatter it. Leave out test, to "
            "cross-validate.",
        )
    if _has_confidences(held_out):
        yield Note.caution(
            "needs-true-confidences",
            "No negative was seen: all but the recall holds only if the confidences are true.",
        )
    elif weights.others != "negatives":
        yield Note.caution("from-unlabeled", _unlabeled_caveat(held_out))
    elif held_out.evidence is not None:
        yield Note.caution(
            "taken-as-negatives",
            f"The test rows labelled {fit.encoder.labels.other!r} are taken as known negatives, "
            "since they score lower than unlabeled rows would. If not, give negatives=False.",
        )
    elif BIASED_NEGATIVES in fit.method.roles:
        yield Note.caution("biased-negatives", _biased_negatives_caveat(held_out))
    yield from held_out.design_notes
    if held_out.n_failed:
        yield Note.caution(
            "refits-not-converged",
            f"{held_out.n_failed} of the {len(held_out.folds)} refits did not converge.",
        )
    if held_out.is_cross_validated and held_out.n_dropped:
        yield Note.caution(
            "unseen-levels",
            "Observations with a level that the other folds lack are left out: "
            f"{held_out.n_dropped}. Merge rare levels to keep them.",
        )
    n_further_strata = 0 if weights.strata is None else len(weights.strata.sizes) - 1
    if min(weights.sizes) < _FEW_OBSERVATIONS:
        yield Note.caution(
            "small-sample",
            f"One group has only {min(weights.sizes)} observations. {_NO_INTERVALS}.",
            Affects.INTERVALS,
        )
    elif weights.n_clusters is not None and weights.n_clusters - n_further_strata < _FEW_CLUSTERS:
        yield Note.caution(
            "few-clusters",
            f"There are only {weights.units}. {_NO_INTERVALS}.",
            Affects.INTERVALS,
        )


def metric_caveats(held_out: EvaluationSet, performance: PerformanceEstimates) -> Iterator[Note]:
    """Yield the caveats that concern only some of the metrics."""
    fit = held_out.fit
    if performance.is_clipped and not performance.contradicts_prior:
        yield Note.caution(
            "cut-to-range",
            "An estimate was cut back into its range: that is noise, or a prior that is too high.",
        )
    if not performance.cells.flagged:
        yield Note.caution(
            "none-called-positive",
            "No row is called positive, so the precision is undefined, and is given as 0.",
        )
    if performance.table["estimate"]["recall"] < _LOW_RECALL and fit.rule.threshold is None:
        yield Note.caution(
            "finds-few", "The rule finds few of the positives. To find more, use with_threshold()."
        )
    if probabilities.is_uncalibrated(fit) or any(probabilities.prior_mismatch(fit)):
        yield Note.caution(
            "probabilities-only-rank",
            "This fit's probabilities are made to rank rows, so the Brier score, the log loss and "
            "the calibration say little of it.",
            Affects.PROBABILITIES,
        )


def method_notes(held_out: EvaluationSet) -> Iterator[Note]:
    """Yield the notes that only a summary needs."""
    if held_out.is_cross_validated:
        yield Note(
            "cross-validated",
            "Each fold is scored by a fit without it. The intervals cover the noise of the rows "
            "scored, and that of refitting.",
        )


def _has_confidences(held_out: EvaluationSet) -> bool:
    return bool(np.any((held_out.weights.positive > 0) & (held_out.weights.other > 0)))


def _describe_others(held_out: EvaluationSet) -> str:
    if held_out.weights.others != "negatives":
        return f"unlabeled ({held_out.weights.others})"
    is_biased = held_out.is_cross_validated and BIASED_NEGATIVES in held_out.fit.method.roles
    return "biased negatives" if is_biased else "negatives"


def _unlabeled_caveat(held_out: EvaluationSet) -> str:
    fit = held_out.fit
    is_estimate = fit.method.prior_estimated and not (fit.ranges or fit.original)
    noise = " The intervals take the estimated prior as known." if is_estimate else ""
    if fit.original is not None and not held_out.is_cross_validated:
        noise += " These rows are taken to be from the population that with_prior() was for."
    prior = "in its range" if held_out.prior and held_out.prior.ends else "right"
    return (
        "With no negatives, all but the recall is inferred from the unlabeled rows. That holds if "
        f"the prior is {prior}, and the positives are a fair sample of all positives.{noise}"
    )


def _biased_negatives_caveat(held_out: EvaluationSet) -> str:
    fit = held_out.fit
    if not held_out.is_cross_validated:
        return (
            "The test negatives are taken as a fair sample of all negatives. If they are biased, "
            "as the fit's were, only the recall can see past that."
        )
    if isinstance(fit.method, MarginsPbN):
        return (
            "The biased negatives are weighted to the known margins. Only the recall can see "
            "negatives that those do not account for."
        )
    bounds = " res.bounds() shows by how much." if isinstance(fit.model, LinearModel) else ""
    return (
        "These figures cannot see the unseen negatives. Only the recall is the population's: the "
        "rest take the observed negatives for all negatives, and are too good if the others look "
        f"more like positives.{bounds}"
    )
