"""The summary rows and the notes of an evaluation, and of the importance of variables."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._diagnostics import methods, probabilities
from .._diagnostics.note import Affects, Note, SummaryRow
from .._diagnostics.ranges import assumption_row, range_rows
from .._learners.linear import LinearModel
from .._methods.base import BIASED_NEGATIVES
from .._methods.margins import MarginsPbN
from .._methods.ranges import Ranges
from .._summary.text import Table
from .evaluation_set import EvaluationSet
from .labelled_rows import stated_prior
from .performance import PerformanceEstimates

#: With fewer observations in a sample, or fewer clusters, the variance is too poorly estimated
#: for the intervals, and a note says so.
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
    yield "Model", methods.title(fit)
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
    origin = "not given: the sample's share" if weights.stated_prior is None else "given"
    if stated_prior(fit) is not None and held_out.prior == fit.prior_range:
        origin = methods.prior_origin(fit)
    yield assumption_row("prior", weights.prior, origin)
    prior = Ranges.of(held_out.prior).prior
    is_raked = held_out.is_cross_validated and isinstance(fit.method, MarginsPbN)
    yield from range_rows(Ranges(prior, fit.as_trained.ranges.rho if is_raked else None))


def threshold_row(held_out: EvaluationSet) -> SummaryRow:
    """Return the summary row on the fit's threshold."""
    rule = held_out.fit.rule
    chosen = rule.threshold
    loss = rule.settings.loss
    default = f"probability {loss.probability(np.array(rule.cut)):.4g}"
    return "Threshold", default if chosen is None else chosen.describe(loss)


def intervals_row(held_out: EvaluationSet) -> SummaryRow:
    """Return the summary row on how the intervals of an evaluation are made."""
    refitting = ", widened for refitting" if held_out.is_cross_validated else ""
    return "Intervals", f"Wilson and delta method{refitting}"


def confusion_cells(performance: PerformanceEstimates) -> Table:
    """Return the confusion table as text."""
    counts = performance.confusion
    corner, decimals = ("counts", 0) if (counts % 1 == 0).all(axis=None) else ("weighted counts", 1)
    rows = (
        (f"actual {name}", *(f"{n:.{decimals}f}" for n in values))
        for name, *values in counts.itertuples()
    )
    return (corner, *(f"predicted {name}" for name in counts)), *rows


def problems(held_out: EvaluationSet, performance: PerformanceEstimates) -> Iterator[Note]:
    """Yield the notes that are serious enough for a warning."""
    if performance.contradicts_prior:
        known = (
            ""
            if held_out.is_cross_validated
            else " If the unlabeled rows are in fact known negatives, give negatives=True."
        )
        yield Note.warning(
            "prior-contradicted",
            f"The unlabeled rows contradict the prior of {held_out.prior}: too few of them "
            "resemble the positives. The estimates are clipped to their valid range, and the "
            "intervals allow for any lower prior. Check that the positives are a random sample of "
            f"all positives. Then lower the prior, or check sampling=.{known}",
        )


def caveats(held_out: EvaluationSet, of_importance: bool = False) -> Iterator[Note]:
    """Yield the assumptions and limits of the estimates, which go with every table and plot."""
    fit, weights = held_out.fit, held_out.weights
    affected = "the importance" if of_importance else "every measure except the recall"
    if held_out.was_fitted:
        yield Note.caution(
            "test-rows-fitted",
            "The model was fitted to these test rows, so the estimates are optimistic. To "
            "cross-validate instead, leave out the test rows.",
        )
    if _has_confidences(held_out):
        yield Note.caution(
            "needs-true-confidences",
            f"No negatives were observed, so {affected} assumes that the confidences are true "
            "probabilities.",
        )
    elif weights.others != "negatives":
        yield Note.caution("from-unlabeled", _unlabeled_caveat(held_out, affected))
    elif held_out.evidence is not None:
        yield Note.caution(
            "taken-as-negatives",
            f"The test rows labelled {fit.encoder.labels.other!r} are treated as known negatives, "
            "because they score lower than unlabeled rows would. If they are unlabeled, give "
            "negatives=False.",
        )
    elif BIASED_NEGATIVES in fit.method.roles:
        text = _biased_negatives_caveat(held_out, affected, suggest_bounds=not of_importance)
        yield Note.caution("biased-negatives", text)
    yield from held_out.design_notes
    if held_out.n_failed:
        yield Note.caution(
            "refits-not-converged",
            f"{held_out.n_failed} of the {len(held_out.folds)} refits did not converge.",
        )
    if held_out.is_cross_validated and held_out.n_dropped:
        yield Note.caution(
            "unseen-levels",
            "Observations left out because they have a level that no other fold has: "
            f"{held_out.n_dropped}. Merge rare levels to keep them.",
        )
    n_further_strata = 0 if weights.strata is None else len(weights.strata.sizes) - 1
    if min(weights.sizes) < _FEW_OBSERVATIONS:
        n_positive, n_other = weights.sizes
        sample = "positives" if n_positive <= n_other else _others_noun(held_out)
        yield Note.caution(
            "small-sample",
            f"Only {min(weights.sizes)} {sample} were scored. {_NO_INTERVALS}.",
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
            "An estimate fell outside its valid range and was clipped. The cause is sampling "
            "error, or a prior that is too high.",
        )
    if not performance.cells.flagged:
        yield Note.caution(
            "none-called-positive",
            "No row is predicted positive, so the precision is undefined. It is shown as 0.",
        )
    recall = performance.table["estimate"]["recall"]
    if recall < _LOW_RECALL and fit.rule.threshold is None:
        yield Note.caution(
            "finds-few",
            f"At this threshold the model misses {1 - recall:.0%} of the positives. To find more "
            "of them, lower the threshold by using with_threshold().",
        )
    if probabilities.is_uncalibrated(fit) or any(probabilities.prior_mismatch(fit)):
        yield Note.caution(
            "probabilities-only-rank",
            "This model's probabilities are not calibrated, and serve only to rank rows. Do not "
            "judge it by the Brier score, the log loss or the calibration plot.",
            Affects.PROBABILITIES,
        )


def method_notes(held_out: EvaluationSet) -> Iterator[Note]:
    """Yield the notes that only a summary needs."""
    if held_out.is_cross_validated:
        yield Note.detail(
            "cross-validated",
            "Each fold is scored by a model fitted to the other folds. The intervals cover the "
            "sampling error of the scored rows and the variation between those models.",
        )


def _has_confidences(held_out: EvaluationSet) -> bool:
    return bool(np.any((held_out.weights.positive > 0) & (held_out.weights.other > 0)))


def _describe_others(held_out: EvaluationSet) -> str:
    others = held_out.weights.others
    design = {"negatives": "", "case-control": " (case-control)", "single": " (single sample)"}
    return _others_noun(held_out) + design[others]


def _others_noun(held_out: EvaluationSet) -> str:
    if held_out.weights.others != "negatives":
        return "unlabeled rows"
    is_biased = held_out.is_cross_validated and BIASED_NEGATIVES in held_out.fit.method.roles
    return "biased negatives" if is_biased else "negatives"


def _unlabeled_caveat(held_out: EvaluationSet, affected: str) -> str:
    fit = held_out.fit
    is_estimate = fit.method.prior_estimated and not (fit.ranges or fit.original)
    noise = " The intervals treat the estimated prior as known." if is_estimate else ""
    if fit.original is not None and not held_out.is_cross_validated:
        noise += " The test rows are assumed to come from the new population given to with_prior()."
    prior = "in its range" if held_out.prior and held_out.prior.ends else "correct"
    return (
        f"There are no known negatives, so {affected} is inferred from the unlabeled rows. This "
        f"assumes that the prior is {prior}, and that the positives are a random sample of all "
        f"positives.{noise}"
    )


def _biased_negatives_caveat(held_out: EvaluationSet, affected: str, suggest_bounds: bool) -> str:
    fit = held_out.fit
    if not held_out.is_cross_validated:
        return (
            "The test negatives are assumed to represent all negatives. If they are biased like "
            f"the training negatives, then {affected} is biased too."
        )
    if isinstance(fit.method, MarginsPbN):
        return (
            f"The biased negatives are weighted to the known margins, and {affected} assumes that "
            "this weighting removes their bias."
        )
    has_bounds = suggest_bounds and isinstance(fit.model, LinearModel)
    bounds = " To see by how much, use res.bounds()." if has_bounds else ""
    return (
        f"Only the observed negatives were scored, so {affected} may not hold for the population. "
        "Performance is overstated if the unobserved negatives are harder to tell from the "
        f"positives.{bounds}"
    )
