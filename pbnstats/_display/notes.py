"""What a reader must know before trusting a fit: its warnings, and the summary's notes.

The method, the scorer, the rule and the covariance each have their own say. Here are the order,
and the notes that belong to none of them. docs/notes.md lists what triggers the gravest.
"""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from .._core.options import listing
from .._core.separation import few_overlapping
from .._inference.metrics import PUEstimates
from .._inference.regime import Kind
from .._inference.support import FEW, TOO_FEW
from .._inputs.extras import named_in
from .._methods.base import DISTRUST
from .._results import coefficients
from .._results.fit import Fit
from .._sigma.best_bin import MARGIN
from . import likelihood, probabilities, regimes

#: Below these counts a fit warns, and intervals are marked as unreliable.
_TINY_GROUP = 10
_FEW_UNITS = 20
_FEW_CLUSTERS_IN_GROUP = 12
_FEW_EFFECTIVE = 50
#: With this many draws, an SD over twice what their quartiles imply is put down to outliers.
_ENOUGH_DRAWS = 30
_NORMAL_QUARTILE_RANGE = 1.349

PRIOR_ASSUMPTION = (
    "The estimate of π assumes that the labelled positives are a fair sample of all positives, and "
    "that some region holds positives only. Where the classes overlap everywhere it is too high, "
    "and its interval does not cover that."
)


def problems(fit: Fit) -> Iterator[str]:
    """Yield what is serious enough for a warning. This does not run the bootstrap."""
    method = fit.method
    if min(fit.tally.sizes) < _TINY_GROUP:
        groups = zip(fit.tally.sizes, method.groups, strict=True)
        counted = " and ".join(f"{size} {group.name.lower()}" for size, group in groups)
        yield (
            f"Only {counted}: the fit is unreliable with fewer than {_TINY_GROUP} in a group. "
            "Collect more rows."
        )
    else:
        yield from _heavy_weights(fit, _TINY_GROUP, "The fit is unreliable")
    if method.prior_estimated and not MARGIN < (fit.prior or 0) < 1 - MARGIN:
        yield (
            f"The estimate of π is at its limit, {fit.prior}: the unlabeled rows look all alike or "
            "all unlike the positives. Give the prior as a number."
        )
    yield from failure(fit)
    if fit.rule.debiasing.problem is not None:
        yield fit.rule.debiasing.problem
    yield from probabilities.constant_fit(fit)
    yield from probabilities.accepts_all(fit)
    yield from probabilities.unfit_default_phi(fit)
    yield from method.problems(fit)
    yield from fit.scorer.problems()


def failure(fit: Fit) -> Iterator[str]:
    """Yield the warning that there is no proper estimate, if that is so."""
    risk_problem = fit.method.risk_problem(fit)
    if risk_problem is not None:
        yield risk_problem
    elif fit.failed:
        remedy = "Raise alpha, or try another solver" if fit.alpha else "Leave alpha at its default"
        yield " ".join(["The fit did not converge.", *_separation(fit), f"{remedy}."])


def notes(fit: Fit) -> Iterator[str]:
    """Yield the summary's notes, the gravest first."""
    yield from problems(fit)
    if not fit.failed:  # otherwise the warning has them
        yield from _separation(fit)
    yield from regimes.explanation(fit)
    yield from likelihood.doubts(fit)
    yield from fit.covariance.failure_notes()
    if fit.regime.kind is Kind.LASSO and coefficients.has_draws(fit):
        yield "'kept' is the share of bootstrap replicates that keep a column."
    if fit.covariance.wanted:
        yield from _intervals(fit)
    yield from fit.rule.tuning_notes(fit.method)
    if fit.uses_sigma:
        yield from fit.method.sigma_notes(fit)
    if fit.method.adaptation is not None:
        yield from fit.method.adaptation.notes()
    yield from fit.tally.notes
    yield from _meaning(fit)


def log_odds(fit: Fit) -> Iterator[str]:
    """Yield why the estimates are no log-odds, or are so only on a condition."""
    estimates = "coefficients" if fit.has_coefficients else "scores"
    scale_note = fit.settings.loss.scale_note
    if scale_note:
        yield f"With this loss {estimates} are not log-odds: {scale_note}."
    elif fit.scorer.scale_note:
        yield fit.scorer.scale_note
    elif method_note := fit.method.log_odds_note(fit, estimates):
        yield method_note


def unsupported(fit: Fit) -> Iterator[str]:
    """Yield a note on the estimates that have no standard error, for want of clusters."""
    if fit.tally.n_clusters is None or not fit.covariance.wanted:
        return
    clusters = coefficients.effective_clusters(fit)
    names = clusters.index[clusters < TOO_FEW]
    if len(names):
        yield (
            f"No standard error, interval or p value for {listing(names)}: each rests on fewer "
            f"than about 5 of the {fit.tally.n_clusters} clusters, whose own noise cannot be told "
            "from the effect. Merge rare levels, choose a commoner reference level, or collect "
            "more clusters."
        )


def unweighted_test(fit: Fit, test: pd.DataFrame) -> Iterator[str]:
    """Yield a note if rows that a fit is judged on have unequal sampling weights of their own."""
    own = named_in(test, fit.call.arguments.get("sampling_weights"))
    if own is not None and own.nunique() > 1:
        yield (
            f"The test rows count equally: their sampling weights, {own.name!r}, are not used. So "
            "these figures describe the test sample, and not the population."
        )


def out_of_range(found: PUEstimates) -> Iterator[str]:
    """Yield a note on estimates from positive and unlabeled rows that had to be cut back."""
    values = " and ".join(f"{name} {value:.3g}" for name, value in found.cut.items())
    if found.highest_prior is not None:
        yield (
            f"The test rows contradict the prior of {found.prior:.3g}: it implies {values}, and "
            f"they allow a prior of at most about {found.highest_prior:.2g}. The estimates are cut "
            "back into range, and only the recall is right. Lower the prior, or check sampling=."
        )
    elif values:
        yield f"Cut back into range, from {values}: that is noise, or a prior that is too high."


def _meaning(fit: Fit) -> Iterator[str]:
    """Yield what the estimates are, and are not."""
    estimates = "coefficients" if fit.has_coefficients else "scores"
    if fit.method.prior_estimated:
        yield PRIOR_ASSUMPTION
    yield from fit.method.risk_notes(fit)
    yield from likelihood.notes(fit)
    yield from log_odds(fit)
    yield from probabilities.against_the_prior(fit)
    yield from fit.scorer.notes()
    yield from fit.rule.meaning_notes(estimates)
    if not fit.has_coefficients:
        yield f"{fit.scorer.noun} has no coefficients or standard errors."
    yield from fit.method.closing_notes(fit)


def _intervals(fit: Fit) -> Iterator[str]:
    resampled = fit.covariance.draws() is not None
    yield from unsupported(fit)
    if fit.settings.l1_ratio:  # only a model that an earlier release saved has these intervals
        yield (
            f"The lasso chose and shrank the coefficients with the same data. {DISTRUST}. To test "
            "the chosen columns, refit them on other rows."
        )
    else:
        yield from _outlying_draws(fit)
    yield from fit.covariance.method_notes()
    if fit.settings.tuned:
        source = "bootstrap" if resampled else "covariance"
        yield f"The {source} holds alpha at its chosen value, and does not cover that choice."
    n_clusters = fit.tally.n_clusters
    fewest = fit.tally.fewest_clusters
    if n_clusters is not None and n_clusters < _FEW_UNITS:
        used = "are resampled" if resampled else "give the standard errors"
        yield f"Only {n_clusters} clusters {used}. {DISTRUST}."
    elif fewest is not None and fewest < _FEW_CLUSTERS_IN_GROUP:
        yield f"One group lies in only {fewest} of the {n_clusters} clusters. {DISTRUST}."
    elif n_clusters is not None and fit.covariance.available():
        clusters = coefficients.effective_clusters(fit)
        doubtful = clusters.index[(clusters >= TOO_FEW) & (clusters < FEW)]
        if len(doubtful):
            yield (
                f"Fewer than about {FEW} of the {n_clusters} clusters carry {listing(doubtful)}. "
                f"{DISTRUST} of those."
            )
    if fit.regime.kind is Kind.FIRTH:  # its intervals hold in small samples
        return
    if _TINY_GROUP <= min(fit.tally.sizes) < _FEW_UNITS:
        yield f"One group has only {min(fit.tally.sizes)} observations. {DISTRUST}."
    elif min(fit.tally.effective_sizes) >= _TINY_GROUP:
        yield from _heavy_weights(fit, _FEW_EFFECTIVE, DISTRUST)


def _heavy_weights(fit: Fit, least: int, outcome: str) -> Iterator[str]:
    """Yield that sampling weights leave a group an effective size under `least`."""
    weighting = fit.tally.weighting
    if weighting is None:
        return
    for j, group in enumerate(fit.method.groups):
        size, effective = fit.tally.sizes[j], weighting.effective_sizes[j]
        if effective < min(least, max(size / 2, _FEW_UNITS)):
            yield (
                f"By their sampling weights the {size} {group.name.lower()} are worth only "
                f"{effective:.3g}, and one has {weighting.heaviest[j]:.0%} of the weight. "
                f"{outcome}. Check the largest weights; trimming them trades noise for bias."
            )


def _outlying_draws(fit: Fit) -> Iterator[str]:
    made = fit.covariance.draws()
    if made is None or len(made) < _ENOUGH_DRAWS:
        return
    draws = coefficients.draws(fit)
    robust_spread = (draws.quantile(0.75) - draws.quantile(0.25)) / _NORMAL_QUARTILE_RANGE
    inflated = draws.columns[coefficients.errors(fit) > 2 * robust_spread]
    if len(inflated):
        yield (
            f"A few replicates lie far out and inflate the standard errors of {listing(inflated)}. "
            "Prefer method='percentile' for their intervals."
        )


def _separation(fit: Fit) -> Iterator[str]:
    """Yield notes on what splits the groups, for a fit whose regime was not assessed."""
    overlap, causes = fit.separation()
    limit = "the penalty limits their size" if fit.alpha else "nothing limits their size"
    if overlap == 0:
        where = f" (see {listing(causes)})" if causes else ""
        yield (
            f"Complete separation: a linear boundary splits the two groups{where}. The data hardly "
            f"pins the coefficients down, and {limit}. {DISTRUST}."
        )
        return
    if causes:
        yield (
            f"Separation by {listing(causes)}: the groups do not overlap there. The data hardly "
            f"pins those coefficients down, and {limit}; do not trust their intervals and p values."
        )
    n_coef = fit.encoder.features.width
    if overlap < min(few_overlapping(n_coef), min(fit.tally.sizes) / 2):
        yield (
            f"Near separation: a linear boundary gets all but {overlap:.0f} observations right, so "
            f"these few set the size of {n_coef} coefficients. {DISTRUST}."
        )
