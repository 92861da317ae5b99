"""Move a fit to a population with another prevalence: `Results.with_prior`.

If only the prevalence differs, Bayes' rule adds one constant to every row's log-odds.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from scipy.special import logit

from .._decision import threshold
from .._decision.set_threshold import carry_threshold
from .._diagnostics.note import Affects, affecting
from .._learners.linear import LinearModel
from .._methods.ranges import Range, Ranges
from .._utils.memo import Lazy
from .fit import Fit

_REFIT = "Refit with res.update(prior=...)"


def with_prior(fit: Fit, prior: Range) -> Fit:
    """Return the fit for another prior, with any threshold set again by the same request."""
    trained = fit.as_trained
    _check(trained)
    result = moved(trained, prior)
    chosen = result.rule.threshold
    if chosen is None or chosen.way == "recall":  # the recall does not depend on the prevalence
        return result
    if chosen.way == "share":
        fit.rows("a threshold by share", "set another first, with with_threshold()")
    return carry_threshold(fit, result)


def moved(fit: Fit, prior: Range) -> Fit:
    """Return a trained fit with its scores shifted to the prior. This needs no rows."""
    assert fit.prior is not None
    loss = fit.settings.loss
    shift = float(logit(prior.value) - logit(fit.prior)) / (
        loss.scale.factor if loss.scale else 1.0
    )
    rule = fit.rule.moved(shift)
    if rule.threshold is not None:
        probability = threshold.asked_probability(rule.threshold.way, rule.threshold.value)
        cut = rule.threshold.cut + shift
        if probability is not None:
            cut = threshold.at_probability(loss, probability)
        rule = replace(rule, threshold=replace(rule.threshold, cut=cut))
    covariance, others = fit.covariance, Lazy[tuple[Fit, ...]](tuple)
    if isinstance(fit.model, LinearModel):
        covariance = covariance.shifted(rule.model.coef - fit.coef)  # type: ignore[attr-defined]
        others = Lazy(partial(_others, fit, prior))
    negatives = (1 - prior.value) / (1 - fit.prior)  # the same share of them is observable
    rho = fit.ranges.rho and Range(*(negatives * each for each in fit.ranges.rho))
    return replace(
        fit,
        prior=prior.value,
        rho=fit.rho and negatives * fit.rho,
        rule=rule,
        covariance=covariance,
        ranges=replace(Ranges.of(prior), rho=rho),
        others=others,
        original=fit,
    )


def _others(fit: Fit, prior: Range) -> tuple[Fit, ...]:
    """Return each fit of the trained range, moved to each end of the new one."""
    if not (fit.others() or prior.ends):
        return ()
    priors = [Range.point(value) for value in prior.ends or (prior.value,)]
    trained = (fit, *fit.others()) if prior.ends else fit.others()
    return tuple(moved(each, value) for each in trained for value in priors)


def _check(fit: Fit) -> None:
    """Refuse a fit whose scores cannot be moved as log-odds are."""
    loss = fit.settings.loss
    if fit.prior is None:
        raise ValueError(
            f"A {fit.method.name}() fit has no prior to change. To change its predicted classes, "
            "use with_threshold()."
        )
    is_unscaled = loss.scale_note is not None and loss.scale is None
    if is_unscaled or affecting(fit.model.notes(), Affects.LOG_ODDS):
        raise ValueError(
            "This fit's scores are not log-odds, so they cannot be shifted to another prior. "
            f"{_REFIT}."
        )
    if isinstance(fit.model, LinearModel) and not fit.encoder.features.intercept:
        raise ValueError(
            f"Another prior moves the intercept, but the formula has none. {_REFIT}, or keep the "
            "intercept."
        )
