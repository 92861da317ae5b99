"""Each method's title, assumptions and notes, for the summary and the report.

A method that has no case here gets its `Method.title`, and no notes of its own.
"""

from __future__ import annotations

from collections.abc import Iterator

from .._api.fit import Adaptation, Fit
from .._learners.linear import LinearModel
from .._methods.base import SIGMA_FLOOR
from .._methods.margins import MarginsPbN
from .._methods.nnpu import LOSS_PRIOR_RANGES, NNPU
from .._methods.pbn import PbN
from .._methods.pconf import Pconf
from .._methods.pn import PN
from .._methods.pu import PU
from .._methods.pubn import PUbN
from .._methods.upu import UPU, PUBase
from .._nuisance.prior_range import is_upper_bound
from .._utils.options import quoted_list
from . import statistics
from .note import DISTRUST, Affects, Note

#: How a note introduces σ̃.
_SIGMA = "The probability of being observed (sigma)"
#: σ̃ is degenerate if it is this near 1 on every row, or if its range is this narrow.
_EPSILON = 1e-9
_MIN_SIGMA_RANGE = 1e-3
#: σ̃ is also degenerate if larger shares of the rows than these reproduce the label, or are at the
#: floor.
_MAX_REPEATING_SHARE = 0.95
_MAX_FLOORED_SHARE = 0.05
#: Efficiency is the negatives' effective sample size after raking over that before. The weights are
#: extreme if it is low, and either the size is too small or one row's weight is too large.
_LOW_EFFICIENCY = 0.5
_MIN_EFFECTIVE_SIZE = 30
_MAX_WEIGHT_SHARE = 0.1
#: Below this efficiency, confidence intervals undercover at any sample size.
_VERY_LOW_EFFICIENCY = 0.25
#: The negatives' part of the nnPU risk is at its floor if it is within this distance of it.
_FLOOR_TOLERANCE = 1e-3


def title(fit: Fit) -> str:
    """Return the title of the fit's summary."""
    method = fit.method
    is_adjusted = fit.settings.calibrate or fit.settings.grid != (1.0,)
    if fit.adaptation is not None:
        return f"{method.title}, adapted to a batch"
    if isinstance(method, PbN | Pconf) and is_adjusted:
        return f"Adjusted {method.title}"
    return f"Naive {method.title}" if isinstance(method, PbN) else method.title


def prior_origin(fit: Fit) -> str:
    """Return the source of the prior, in words, such as "given" or "estimated"."""
    if fit.original is not None:
        return f"given after a fit at {fit.original.prior_range}"
    if fit.adaptation is not None and fit.adaptation.prior_origin is not None:
        return f"kept from the first fit, where it was {fit.adaptation.prior_origin}"
    if fit.method.prior is None:
        return "not given: the sample's share"
    if not fit.method.prior_estimated:
        return "given"
    is_bound = fit.ranges.prior is not None and is_upper_bound(fit.ranges.prior)
    return "estimated upper bound" if is_bound else "estimated"


def rho_origin(fit: Fit) -> str:
    """Return the source of ρ: "given" or "default"."""
    return "default" if fit.method.given_rho is None else "given"


def uses_rho(fit: Fit) -> bool:
    """Return whether ρ was given, or else has any effect on the fit."""
    return not isinstance(fit.method, PbN) or fit.uses_sigma or fit.method.given_rho is not None


def phi_origin(fit: Fit) -> str:
    """Return the source of φ: "given" or "default"."""
    return "default" if fit.settings.phi is None else "given"


def assumptions(fit: Fit) -> Iterator[str]:
    """Yield the report's sentences on how the method assumes that the rows were sampled."""
    match method := fit.method:
        case MarginsPbN():
            selection = _selection_assumption(method)
            yield (
                "The known margins are exact, and are those of the cases to be classified."
                if method.reference is None
                else "The reference sample is an independent random sample of the cases to be "
                "classified."
            )
            yield selection[0].upper() + selection[1:]
        case PbN() if fit.rule.gate is not None:
            yield (
                "The missing negatives may lie in any direction, but do not look like the "
                "positives."
            )
        case PbN():
            yield (
                "The missing negatives differ from the positives in the same direction as the "
                "observed ones do. Any that differ in another direction are classed as positive."
            )
        case Pconf():
            yield "Each confidence is the probability that a case with those inputs is positive."
        case PN():
            yield "The negatives are a random sample of all negatives."
        case PUBase(single=True):
            yield "All the rows together are a random sample of the cases to be classified."
        case PUBase() | PUbN():
            yield "The unlabeled rows are a random sample of the cases to be classified."


def method_notes(fit: Fit) -> Iterator[Note]:
    """Yield the notes that are particular to the fit's method. This does not run the bootstrap."""
    match method := fit.method:
        case MarginsPbN():
            yield from _raking_weights(method)
            yield _margins_assumption(fit, method)
        case PbN():
            yield from _degenerate_sigma(fit)
            yield from _unseen_negatives(fit)
        case Pconf() if statistics.sigma_profile(fit).lowest == 1:
            text = (
                "Every confidence is 1, so the data say nothing about the negatives. Pconf needs "
                "each positive's probability of being positive, with some well below 1."
            )
            yield Note.warning("confidences-all-one", text)
        case PU():
            yield from _pu_likelihood(fit, method)
        case UPU():
            yield from _negative_risk(fit)
        case NNPU(loss_by_prior=str(loss)):
            yield Note.detail(
                "default-loss",
                f"The {loss} loss is the default at a prior of {LOSS_PRIOR_RANGES[loss]}, where "
                "the sigmoid loss ranks rows worse and can give them all the same score. Give "
                "loss= to choose another.",
            )
    if isinstance(method, PUBase | PUbN):
        yield fair_positives(method.single_sample)
    if isinstance(method, MarginsPbN) and method.given_rho is None and fit.ranges.rho is not None:
        yield Note(
            "rho-unknown",
            "rho is the share of the population in the pool that the negatives were drawn from, "
            "such as hospital patients. It was not given, so the estimates take it as negligible, "
            f"and the intervals hold for any rho up to {fit.ranges.rho.high:.2g}. Giving rho "
            "narrows them, but a wrong value biases the estimates.",
        )
    if fit.adaptation is not None:
        yield from _adaptation(fit.adaptation)


def fair_positives(single: bool) -> Note:
    """Return the note on what every method for unlabeled rows assumes about the sampling."""
    design = (
        "all the rows together are a random sample of the population"
        if single
        else "the unlabeled rows are a random sample of the whole population, positives included"
    )
    return Note(
        "fair-positives",
        "Assumes that the labelled positives are a random sample of all positives, and that "
        f"{design}.",
    )


def log_odds_note(fit: Fit, estimates: str) -> Note | None:
    """Return the method's note on whether the `estimates` are log-odds, if it has one.

    `estimates` is the word to use: "coefficients" or "scores".
    """
    calibrated = fit.settings.calibrate
    match fit.method:
        case MarginsPbN() if calibrated:
            moved = "intercept is" if isinstance(fit.model, LinearModel) else "scores are"
            return Note.caution(
                "moved-by-phi",
                f"The {moved} shifted to meet phi, so predictions are not the population's "
                "log-odds. Odds ratios are unchanged. For probabilities, leave out phi.",
                Affects.LOG_ODDS,
            )
        case MarginsPbN():
            text = f"The {estimates} estimate the population's log-odds, under the assumptions."
            return Note.detail("population-log-odds", text)
        case Pconf() if calibrated or fit.rule.k != 1:
            return Note.caution(
                "adjusted-confidences",
                f"The confidences were adjusted to meet phi, so the {estimates} are not the "
                "population's log-odds.",
                Affects.LOG_ODDS,
            )
        case NNPU() if rests_on_floor(fit):
            return Note.caution(
                "risk-on-floor",
                f"nnPU's non-negativity constraint is active, so the {estimates} are shrunk and "
                "are not log-odds. For log-odds, use pu().",
                Affects.LOG_ODDS,
            )
        case PUbN():
            text = (
                f"The {estimates} are log-odds only if the model for each row's probability of "
                "being labelled is right."
            )
            return Note("log-odds-need-sigma", text)
    return None


def rests_on_floor(fit: Fit) -> bool:
    """Return whether the negatives' part of the training risk is at the method's floor."""
    floor = fit.method.floor
    return floor is not None and statistics.risk_parts(fit)[1] < floor + _FLOOR_TOLERANCE


def _degenerate_sigma(fit: Fit) -> Iterator[Note]:
    if not fit.uses_sigma:
        return
    sigma = statistics.sigma_profile(fit)
    if sigma.lowest > 1 - _EPSILON:
        text = (
            f"{_SIGMA} is 1 on every row, so no negative is taken as missing, and k has no effect."
        )
        yield Note("sigma-all-one", text)
        return
    if sigma.highest - sigma.lowest < _MIN_SIGMA_RANGE:
        text = f"{_SIGMA} is about {sigma.mean:.3g} on every row, so k only reweights the classes."
        yield Note("sigma-constant", text)
        return
    if sigma.repeating > _MAX_REPEATING_SHARE:
        has_bandwidth = fit.fitted_sigma().bandwidth is not None
        other_cause = ", or the bandwidth is too small" if has_bandwidth else ""
        yield Note.detail(
            "sigma-repeats-label",
            f"{_SIGMA} only repeats the label on over {_MAX_REPEATING_SHARE:.0%} of the rows, so k "
            f"only reweights the classes. The classes barely overlap{other_cause}.",
        )
    if sigma.floored > _MAX_FLOORED_SHARE:
        yield Note(
            "sigma-at-floor",
            f"{_SIGMA} was raised to its minimum, {SIGMA_FLOOR}, on {sigma.floored:.0%} of the "
            "rows, which get the largest weights. Check rho, or the values given as sigma.",
        )


def _unseen_negatives(fit: Fit) -> Iterator[Note]:
    if isinstance(fit.model, LinearModel):
        yield Note(
            "unseen-negatives",
            "The coefficients compare the positives with the observed negatives, and are not "
            "corrected for how those negatives were selected.",
            affects=Affects.INTERPRETATION,
        )
        text = "For the population's odds ratios, give margins= or use res.bounds()."
        yield Note("use-bounds", text, affects=Affects.INTERPRETATION)


def _raking_weights(method: MarginsPbN) -> Iterator[Note]:
    """Yield a note if raking leaves a small effective sample size or a dominant row."""
    outcome = method.raking_summary
    efficiency = outcome.size_after / outcome.size_before
    is_concentrated = (
        outcome.size_after < _MIN_EFFECTIVE_SIZE or outcome.heaviest > _MAX_WEIGHT_SHARE
    )
    if is_concentrated and efficiency <= _LOW_EFFICIENCY:
        yield Note.warning(
            "raking-weights-extreme",
            f"A few negatives carry the weights that meet the margins: their effective sample "
            f"size is {outcome.size_after:.0f}, and one has {outcome.heaviest:.0%} of the weight. "
            f"{DISTRUST}. Check the margins and the prior, lower rho, or collect negatives of the "
            "kinds that are scarce.",
            Affects.INTERVALS,
        )
    elif efficiency < _VERY_LOW_EFFICIENCY:
        yield Note(
            "raking-weights-uneven",
            f"Reweighting to the margins leaves {efficiency:.0%} of the negatives' effective "
            "sample size. Some kinds of negatives were seldom sampled, and if others are missing "
            "the intervals are too narrow.",
        )


def _margins_assumption(fit: Fit, method: MarginsPbN) -> Note:
    text = f"Assumes that {_selection_assumption(method)} The data cannot test this."
    if isinstance(fit.model, LinearModel):
        text += (
            " The intervals take the margins as exact."
            if method.reference is None
            else " The intervals include the reference sample's noise, but not any bias in it."
        )
    return Note("margins-assumption", text, affects=Affects.INTERPRETATION)


def _selection_assumption(method: MarginsPbN) -> str:
    return (
        "a negative's chance of being sampled is never 0, and is a logistic function of "
        f"{quoted_list(method.raking_summary.variables)} alone."
    )


def _pu_likelihood(fit: Fit, method: PU) -> Iterator[Note]:
    """Yield notes on a PU likelihood with no maximum, and on a labelled share over the prior."""
    if fit.rule.failed and not fit.alpha:
        yield Note.warning(
            "no-maximum",
            "The maximum-likelihood estimate does not exist: some coefficients diverge. That "
            "happens when the classes separate, a level holds one class only, or the prior is "
            "wrong. Do not use the estimates. Leave alpha at its default, simplify the "
            "formula, or check the prior.",
            Affects.ESTIMATES,
        )
    share = fit.sample_sizes.labelled_share
    if method.single and share >= (fit.prior or 0):
        yield Note(
            "all-positives-labelled",
            f"The share of the rows that is labelled, {share:.3g}, is at least the prior. So every "
            "positive is taken to be labelled, and this is ordinary logistic regression. If some "
            "positives are unlabeled, raise the prior.",
        )


def _negative_risk(fit: Fit) -> Iterator[Note]:
    """Yield a note if the uPU training risk, or its negatives' part, is below zero."""
    positive, negative = statistics.risk_parts(fit)
    if positive + negative < 0:
        state = "unbounded below, so no estimate exists" if fit.rule.failed else "negative"
        yield Note.warning(
            "negative-risk",
            f"The uPU risk is {state}. A true risk is never negative, so the model has "
            "overfitted the labelled rows. Use nnpu(), raise alpha or lower the prior.",
            Affects.ESTIMATES,
        )
    elif negative < 0:
        yield Note.caution(
            "negative-risk-part",
            "The estimated risk on the negatives is below 0, a sign of overfitting or of too high "
            f"a prior. {DISTRUST}; nnpu() prevents this.",
            Affects.INTERVALS,
        )


def _adaptation(adaptation: Adaptation) -> Iterator[Note]:
    yield Note(
        "fair-batch",
        "If the batch's rows were selected, by a score or in any other way, the probabilities and "
        "classes are wrong.",
    )
    if adaptation.prior_origin is not None and not adaptation.prior_was_given:
        yield Note(
            "prior-kept",
            "No prior was given, so the batch is taken to have the prevalence that the first fit "
            "took from its own rows. If the batch's may differ, give it as adapt(prior=).",
        )
    yield Note.detail(
        "adapted-afresh",
        "This is a new fit, to the first fit's labelled rows and the batch. The first fit's phi, "
        "novelty gate and guarantee do not carry over.",
    )
    yield from adaptation.notes
