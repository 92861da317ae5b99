"""A fit's warnings and notes, and the selection of them that goes with each table or plot.

The method, the model, the decision rule and the covariance each contribute notes. This module
gathers those, and adds the ones on sample size, clusters and separation.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._api.fit import Fit
from .._inference import coefficients
from .._inference.effective_clusters import FEW, TOO_FEW
from .._inference.identifiability import few_overlapping
from .._inference.regime import RegimeKind
from .._learners.linear import LinearModel
from .._methods.pbn import PbN
from .._nuisance.best_bin import MARGIN
from .._utils.memo import memoized
from .._utils.options import quoted_list
from . import decision, likelihood, methods, probabilities, regimes, statistics
from .note import DISTRUST, Affects, Note, Severity, affecting, at_least, texts
from .ranges import at_point

#: Below these counts a fit warns, and intervals are marked as unreliable.
_TINY_GROUP = 10
_FEW_UNITS = 20
_FEW_CLUSTERS_IN_GROUP = 12
_FEW_EFFECTIVE = 50
#: With this many draws, an SD over twice what their quartiles imply is put down to outliers.
_ENOUGH_DRAWS = 30
_NORMAL_QUARTILE_RANGE = 1.349

PRIOR_ASSUMPTION = Note(
    "estimated-prior",
    "The estimated prevalence is too high if the classes overlap everywhere. Its range allows for "
    "that, provided that negatives become rarer towards the highest scores.",
)
_NO_RANGE = Note(
    "estimated-prior",
    "The estimated prevalence is too high if the classes overlap everywhere, and this saved "
    "model's intervals do not allow for that. Refit with update() for intervals that do.",
)
TOO_FEW_CLUSTERS = Note.caution(
    "too-few-clusters",
    "An estimate that depends on too few clusters has no standard error, interval or p value. "
    "Merge rare levels, drop the term, or collect more clusters.",
)


def problems(fit: Fit) -> tuple[Note, ...]:
    """Return the fit's notes of severity `WARNING`. This does not run the bootstrap."""
    return at_least(_without_resampling(fit.as_trained), Severity.WARNING)


def notes(fit: Fit) -> tuple[Note, ...]:
    """Return all the summary's notes, the most severe first. This runs any bootstrap."""
    estimates = "coefficients" if isinstance(fit.model, LinearModel) else "scores"
    found, last = list(_other_prior(fit)), list(_range_column(fit))
    fit = fit.as_trained
    found += [
        *(() if fit.rule.failed else _separation(fit)),  # otherwise the warning has them
        *regimes.explanation(fit),
        *likelihood.shape_notes(fit),
        *_inference(fit),
        *decision.tuning_notes(fit.rule, fit.method),
        *([PRIOR_ASSUMPTION if fit.ranges else _NO_RANGE] if fit.method.prior_estimated else []),
        *likelihood.notes(fit),
        *log_odds(fit),
        *probabilities.prior_mismatch(fit),
        *decision.threshold_notes(fit.rule, estimates),
        *_without_resampling(fit),
    ]
    if not isinstance(fit.model, LinearModel):
        text = f"{fit.model.noun} has no coefficients or standard errors."
        found.append(Note.detail("no-coefficients", text))
    found += [*last, *_over_range(fit, found)]
    return tuple(sorted(dict.fromkeys(found), key=lambda note: -note.severity))


def _other_prior(fit: Fit) -> Iterator[Note]:
    if fit.original is None:
        return
    classes = ""
    if fit.rule.cut and fit.rule.threshold is None:
        classes = " The classes are as before, so that the false-negative rate is still phi."
    yield Note(
        "other-prior",
        f"The log-odds were shifted by {fit.rule.prior_shift:+.4f} for this prevalence. That "
        f"assumes that the inputs of each class are distributed as in the fitted data.{classes}",
    )


def _range_column(fit: Fit) -> Iterator[Note]:
    if not (fit.covariance.available() and fit.others()):
        return
    ranges = [str(fit.ranges)] if fit.ranges else []
    if fit.original is not None and fit.original.ranges.prior is not None:
        ranges.append(f"a fit at a prior from {fit.original.ranges.prior}")
    yield Note(
        "over-range",
        f"Each interval and p value holds for {', and '.join(ranges)}. The column 'range' is "
        "the share of an interval's width that this adds. The standard errors do not include it.",
    )


def _over_range(fit: Fit, own: Sequence[Note]) -> Iterator[Note]:
    """Yield the doubts about intervals that the other fits of a range add to the fit's `own`."""
    if not (fit.ranges.points and fit.covariance.available()):
        return
    seen = {note.code for note in own}
    for point, other in zip(fit.ranges.points, fit.others(), strict=True):
        for note in on_standard_errors(other):
            if note.code not in seen:
                seen.add(note.code)
                text = f"At {at_point(point)}: {note.text}"
                yield Note.caution(note.code, text, Affects.INTERVALS)
    yield from _withheld_in_range(fit)


def _withheld_in_range(fit: Fit) -> Iterator[Note]:
    """Yield a note if another fit of a range lacks standard errors that this fit has."""
    if not (fit.ranges.points and fit.covariance.available()):
        return
    own, *others = (coefficients.standard_errors(each).notna() for each in fit.over_range())
    for point, other in zip(fit.ranges.points, others, strict=True):
        if (own & ~other).any():
            yield Note.caution(
                "withheld-in-range",
                f"At {at_point(point)} the data do not determine the fit well enough for standard "
                "errors, so intervals over the whole range are missing. Give a smaller range or a "
                "single value, or collect more rows.",
            )
            return


def failure(fit: Fit) -> tuple[Note, ...]:
    """Return the warning that there is no proper estimate, if that is so."""
    explained = affecting(methods.method_notes(fit), Affects.ESTIMATES)
    if explained or not fit.rule.failed:
        return explained
    remedy = "Raise alpha, or try another solver" if fit.alpha else "Leave alpha at its default"
    text = " ".join(["The fit did not converge.", *texts(_separation(fit)), f"{remedy}."])
    return (Note.warning("not-converged", text, Affects.ESTIMATES),)


def log_odds(fit: Fit) -> Iterator[Note]:
    """Yield why the estimates are not log-odds, or are so only under a condition."""
    estimates = "coefficients" if isinstance(fit.model, LinearModel) else "scores"
    if reason := fit.settings.loss.scale_note:
        text = f"With the {fit.settings.loss.name} loss the {estimates} are not log-odds: {reason}."
        if scale := fit.settings.loss.scale:
            text += f" The probabilities take {scale.factor:.3g} times the score as the log-odds."
        yield Note.caution("loss-not-log-odds", text, Affects.LOG_ODDS)
    elif of_model := affecting(fit.model.notes(), Affects.LOG_ODDS):
        yield from of_model
    elif of_method := methods.log_odds_note(fit, estimates):
        yield of_method


def _without_resampling(fit: Fit) -> tuple[Note, ...]:
    """Return the notes that cost little. Every warning is among them."""
    found = [*_sample_size(fit), *failure(fit)]
    if fit.method.prior_estimated and not MARGIN < (fit.prior or 0) < 1 - MARGIN:
        text = (
            f"The estimated prevalence is at its limit, {fit.prior}: the unlabeled rows look all "
            "like, or all unlike, the positives. Give the prior as a number."
        )
        found.append(Note.warning("prior-at-limit", text))
    if fit.rule.debiasing.problem is not None:
        found.append(Note.warning("ridge-flattens", fit.rule.debiasing.problem))
    found += [
        *probabilities.constant_fit(fit),
        *probabilities.accepts_all(fit),
        *fit.sample_sizes.notes,
        *(() if fit.rule.threshold is None else fit.rule.threshold.notes),
        *fit.model.notes(),
        *methods.method_notes(fit),
    ]
    return tuple(dict.fromkeys(found))


def _sample_size(fit: Fit) -> Iterator[Note]:
    if min(fit.sample_sizes.by_role) >= _TINY_GROUP:
        for text in _heavy_weights(fit, _TINY_GROUP, "The fit is unreliable"):
            yield Note.warning("tiny-effective-size", text)
        return
    groups = zip(fit.sample_sizes.by_role, fit.method.roles, strict=True)
    counted = " and ".join(f"{size} {group.name.lower()}" for size, group in groups)
    yield Note.warning(
        "tiny-sample",
        f"Only {counted}: the fit is unreliable with fewer than {_TINY_GROUP} in a class. "
        "Collect more rows.",
    )


def _inference(fit: Fit) -> Iterator[Note]:
    yield from fit.covariance.failure_notes()
    if fit.regime.kind is RegimeKind.LASSO and coefficients.has_draws(fit):
        yield Note(
            "lasso-kept",
            "The column 'kept' is the share of bootstrap replicates that select the term.",
        )
    if fit.covariance.wanted:
        yield from _intervals(fit)


def unsupported(fit: Fit) -> Iterator[Note]:
    """Yield a note on the estimates that have no standard error, for want of clusters."""
    if fit.sample_sizes.n_clusters is None or not fit.covariance.wanted:
        return
    clusters = coefficients.effective_clusters(fit)
    names = clusters.index[clusters < TOO_FEW]
    if len(names):
        yield Note.caution(
            "too-few-clusters",
            f"No standard error, interval or p value for {quoted_list(names)}: each depends on "
            f"fewer than about 5 of the {fit.sample_sizes.n_clusters} clusters. Merge rare levels, "
            "choose a commoner reference level, or collect more clusters.",
        )


def _intervals(fit: Fit) -> Iterator[Note]:
    resampled = fit.covariance.draws() is not None
    yield from unsupported(fit)
    if fit.settings.l1_ratio:  # only a model that an earlier release saved has these intervals
        yield Note.caution(
            "lasso-intervals",
            f"The lasso chose and shrank the coefficients with the same data. {DISTRUST}. To test "
            "the chosen columns, refit them on other rows.",
            Affects.INTERVALS,
        )
    else:
        yield from _outlying_draws(fit)
    yield from fit.covariance.method_notes()
    if fit.settings.tuned:
        source = "bootstrap" if resampled else "covariance"
        yield Note(
            "alpha-held-fixed",
            f"The {source} holds the penalty alpha at its chosen value, so the intervals do not "
            "allow for that choice.",
        )
    n_clusters = fit.sample_sizes.n_clusters
    fewest = fit.sample_sizes.fewest_clusters
    # With strata, the intervals allow for few degrees of freedom.
    if n_clusters is not None and n_clusters < _FEW_UNITS and fit.sample_sizes.n_strata is None:
        yield Note.caution(
            "few-clusters",
            f"Only {n_clusters} clusters: the standard errors need at least {_FEW_UNITS}. "
            f"{DISTRUST}.",
            Affects.INTERVALS,
        )
    elif fewest is not None and fewest < _FEW_CLUSTERS_IN_GROUP:
        yield Note.caution(
            "few-clusters-in-group",
            f"One class lies in only {fewest} of the {n_clusters} clusters. {DISTRUST}.",
            Affects.INTERVALS,
        )
    elif n_clusters is not None and fit.covariance.available():
        clusters = coefficients.effective_clusters(fit)
        doubtful = clusters.index[(clusters >= TOO_FEW) & (clusters < FEW)]
        if len(doubtful):
            yield Note.caution(
                "few-effective-clusters",
                f"The estimates for {quoted_list(doubtful)} depend on fewer than about {FEW} of "
                f"the {n_clusters} clusters. {DISTRUST} of those terms.",
                Affects.INTERVALS,
            )
    if fit.regime.kind is RegimeKind.FIRTH:  # its intervals hold in small samples
        return
    if _TINY_GROUP <= min(fit.sample_sizes.by_role) < _FEW_UNITS:
        yield Note.caution(
            "small-sample",
            f"One class has only {min(fit.sample_sizes.by_role)} observations. {DISTRUST}.",
            Affects.INTERVALS,
        )
    elif min(fit.sample_sizes.effective_sizes) >= _TINY_GROUP:
        for text in _heavy_weights(fit, _FEW_EFFECTIVE, DISTRUST):
            yield Note.caution("small-effective-size", text, Affects.INTERVALS)


def _heavy_weights(fit: Fit, least: int, outcome: str) -> Iterator[str]:
    """Yield that sampling weights leave a group an effective size under `least`."""
    weighting = fit.sample_sizes.weighting
    if weighting is None:
        return
    for j, group in enumerate(fit.method.roles):
        size, effective = fit.sample_sizes.by_role[j], weighting.effective_sizes[j]
        if effective < min(least, max(size / 2, _FEW_UNITS)):
            yield (
                f"With their sampling weights the {size} {group.name.lower()} have an effective "
                f"sample size of {effective:.3g}, and one has {weighting.heaviest[j]:.0%} of the "
                f"weight. {outcome}. Check the largest weights; trimming them trades noise for "
                "bias."
            )


def _outlying_draws(fit: Fit) -> Iterator[Note]:
    made = fit.covariance.draws()
    if made is None or len(made) < _ENOUGH_DRAWS:
        return
    draws = coefficients.draws(fit)
    robust_spread = (draws.quantile(0.75) - draws.quantile(0.25)) / _NORMAL_QUARTILE_RANGE
    inflated = draws.columns[coefficients.standard_errors(fit) > 2 * robust_spread]
    if len(inflated):
        yield Note(
            "outlying-draws",
            "A few outlying bootstrap replicates inflate the standard errors of "
            f"{quoted_list(inflated)}. Use conf_int(method='percentile') for their intervals.",
        )


def _separation(fit: Fit) -> Iterator[Note]:
    """Yield notes on what splits the groups, for a fit whose regime was not assessed."""
    overlap, causes = statistics.separation(fit)
    remedy = f"{DISTRUST}. Leave alpha at its default" + (
        ", merge levels, or drop the term." if causes else "."
    )
    if overlap == 0:
        where = f" (see {quoted_list(causes)})" if causes else ""
        yield Note.caution(
            "complete-separation",
            f"Complete separation: a linear boundary splits the two classes{where}, so the data "
            f"do not determine the size of the coefficients. {remedy}",
            Affects.INTERVALS,
        )
        return
    if causes:
        yield Note.caution(
            "quasi-separation",
            f"Separation by {quoted_list(causes)}: the classes do not overlap there, so the data "
            f"do not determine the size of those coefficients. {remedy}",
            Affects.INTERVALS,
        )
    n_coef = fit.encoder.features.width
    if overlap < min(few_overlapping(n_coef), min(fit.sample_sizes.by_role) / 2):
        yield Note.caution(
            "near-separation",
            f"Near separation: a linear boundary misclassifies only {overlap:.0f} observations, "
            f"too few to determine {n_coef} coefficients. {remedy}",
            Affects.INTERVALS,
        )


@memoized
def on_standard_errors(fit: Fit) -> tuple[Note, ...]:
    """Return the notes that cast doubt on standard errors and p values. Runs any bootstrap."""

    return affecting(notes(fit), Affects.ESTIMATES | Affects.INTERVALS)


def on_log_odds(fit: Fit) -> tuple[Note, ...]:
    """Return the notes on why the scores and coefficients are not log-odds."""
    return affecting(log_odds(fit), Affects.LOG_ODDS)


def on_interpretation(fit: Fit) -> tuple[Note, ...]:
    """Return the notes on what the coefficients estimate, and under which assumption."""
    return affecting(methods.method_notes(fit), Affects.INTERPRETATION)


def on_selection(fit: Fit) -> tuple[Note, ...]:
    """Return the notes that a fit's odds ratios are not corrected for its biased negatives."""
    return on_interpretation(fit) if isinstance(fit.method, PbN) else ()


def on_probabilities(fit: Fit) -> tuple[Note, ...]:
    """Return the notes on why the predicted probabilities may be miscalibrated."""
    return (*on_log_odds(fit), *probabilities.prior_mismatch(fit))


def on_coefficients(fit: Fit) -> tuple[Note, ...]:
    """Return the notes to print with a table or plot of the coefficients."""
    withheld = *regimes.withheld(fit), *unsupported(fit), *_withheld_in_range(fit.as_trained)
    return tuple(dict.fromkeys([*on_standard_errors(fit), *withheld, *on_log_odds(fit)]))


def on_withheld(fit: Fit, cluster_note: Note) -> tuple[Note, ...]:
    """Return the notes on why a standard error is withheld; `cluster_note` is for few clusters."""
    by_regime = *regimes.withheld(fit), *_withheld_in_range(fit.as_trained)
    may_be_clusters = fit.sample_sizes.n_clusters is not None and fit.regime.has_standard_errors
    return *by_regime, *([cluster_note] if may_be_clusters else [])


def on_predictions(fit: Fit, which: str, withheld: bool) -> tuple[Note, ...]:
    """Return the notes to print with predictions or effects on the scale `which`.

    `withheld` is whether any of them lacks a standard error.
    """
    scale = on_probabilities(fit) if which == "prob" else on_log_odds(fit)
    withheld = withheld or not fit.regime.has_standard_errors
    return (
        *on_standard_errors(fit),
        *(on_withheld(fit, TOO_FEW_CLUSTERS) if withheld else ()),
        *scale,
    )
