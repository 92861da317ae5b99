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
        return "assumed: the sample's share"
    if not fit.method.prior_estimated:
        return "given"
    is_bound = fit.ranges.prior is not None and is_upper_bound(fit.ranges.prior)
    return "estimated upper bound" if is_bound else "estimated"


def rho_origin(fit: Fit) -> str:
    """Return the source of ρ: "given" or "assumed"."""
    return "assumed" if fit.method.given_rho is None else "given"


def phi_origin(fit: Fit) -> str:
    """Return the source of φ: "given" or "assumed"."""
    return "assumed" if fit.settings.phi is None else "given"


def assumptions(fit: Fit) -> Iterator[str]:
    """Yield the report's sentences on how the method assumes that the rows were sampled."""
    match method := fit.method:
        case MarginsPbN():
            selection = _selection_assumption(method)
            yield (
                "The known margins are exact, and are those of the cases to be classified."
                if method.reference is None
                else "The reference sample is an independent, fair sample of the cases to be "
                "classified."
            )
            yield selection[0].upper() + selection[1:]
        case PbN() if fit.rule.gate is not None:
            yield "Unseen negatives may lie anywhere, but do not look like the positives."
        case PbN():
            yield (
                "Unseen negatives lie towards the observed ones. Any on another side are accepted."
            )
        case Pconf():
            yield "Each confidence is the probability that such a case is positive."
        case PN():
            yield "The negatives are a fair sample of all negatives."
        case PUBase(single=True):
            yield "All the rows together are a fair sample of the cases to be classified."
        case PUBase() | PUbN():
            yield "The unlabeled rows are a fair sample of the cases to be classified."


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
            text = "Every confidence is 1, which says nothing of where the negatives are."
            yield Note.warning("confidences-all-one", text)
        case PU():
            yield from _pu_likelihood(fit, method)
        case UPU():
            yield from _negative_risk(fit)
        case NNPU(loss_by_prior=str(loss)):
            yield Note(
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
            "No rho was given, so the estimates are for ρ = 0, and the intervals allow for any "
            f"share of observable negatives up to {fit.ranges.rho.high:.2g} of the population. "
            "Giving rho, or a smaller range for it, narrows them.",
        )
    if fit.adaptation is not None:
        yield from _adaptation(fit.adaptation)


def fair_positives(single: bool) -> Note:
    """Return the note on what every method for unlabeled rows assumes about the sampling."""
    design = (
        "the positives and the unlabeled rows together are a single sample of the population"
        if single
        else "the unlabeled rows are a separate sample of the whole population (case-control)"
    )
    return Note(
        "fair-positives",
        f"Assumed: the labelled positives are a fair sample of all positives, and {design}.",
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
                f"With phi the {moved} moved to set the false-negative rate, and so not the "
                "population's log-odds. Differences between rows are as without phi.",
                Affects.LOG_ODDS,
            )
        case MarginsPbN():
            text = f"The {estimates} estimate the population's log-odds, if what follows holds."
            return Note("population-log-odds", text)
        case Pconf() if calibrated or fit.rule.k != 1:
            return Note.caution(
                "adjusted-confidences",
                f"The {estimates} describe the adjusted rule, and are not the population's "
                "log-odds.",
                Affects.LOG_ODDS,
            )
        case NNPU() if rests_on_floor(fit):
            return Note.caution(
                "risk-on-floor",
                f"The risk's floor holds the fit back, so {estimates} are shrunk and are not "
                "log-odds.",
                Affects.LOG_ODDS,
            )
        case PUbN():
            text = f"The {estimates} are log-odds only as far as the model for σ is right."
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
        text = "Degenerate σ̃: it is 1 on every row, so no negative is unseen and k has no effect."
        yield Note("sigma-all-one", text)
        return
    if sigma.highest - sigma.lowest < _MIN_SIGMA_RANGE:
        text = f"Degenerate σ̃: it is about {sigma.mean:.3g} on every row, so it tells none apart."
        yield Note("sigma-constant", text)
        return
    if sigma.repeating > _MAX_REPEATING_SHARE:
        has_bandwidth = fit.fitted_sigma().bandwidth is not None
        other_cause = ", or the bandwidth is too small" if has_bandwidth else ""
        yield Note(
            "sigma-repeats-label",
            f"Degenerate σ̃: on over {_MAX_REPEATING_SHARE:.0%} of rows it only repeats the label, "
            f"so k merely reweights the two groups. They barely overlap{other_cause}.",
        )
    if sigma.floored > _MAX_FLOORED_SHARE:
        yield Note(
            "sigma-at-floor",
            f"Degenerate σ̃: {sigma.floored:.0%} of rows are at its floor of {SIGMA_FLOOR}, "
            "where a row has the largest weight. Check rho, or the sigma values given.",
        )


def _unseen_negatives(fit: Fit) -> Iterator[Note]:
    if isinstance(fit.model, LinearModel):
        yield Note(
            "unseen-negatives",
            "Coefficients describe the adjusted rule. Intervals cover sampling noise, not the "
            "bias that unseen negatives leave.",
            affects=Affects.INTERPRETATION,
        )
        text = "To bound that bias under an assumption, use res.bounds()."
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
            f"A few rows carry the weights: reweighted to the margins, the negatives "
            f"are worth {outcome.size_after:.0f}, and one has {outcome.heaviest:.0%} "
            f"of their weight. {DISTRUST}. Check the margins and the prior, lower rho, or "
            "collect negatives of the kinds that are scarce.",
            Affects.INTERVALS,
        )
    elif efficiency < _VERY_LOW_EFFICIENCY:
        yield Note(
            "raking-weights-uneven",
            f"Reweighting leaves {efficiency:.0%} of the negatives' effective size. Some kinds "
            "were then seldom seen, and may be missing, so that the intervals can be too narrow.",
        )


def _margins_assumption(fit: Fit, method: MarginsPbN) -> Note:
    text = f"Assumed: {_selection_assumption(method)} Balance does not test that."
    if isinstance(fit.model, LinearModel):
        noise, fault = "the weights", "an error in the margins, or"
        if method.reference is not None:
            noise, fault = (
                "the weights and the reference sample",
                "a bias in that sample, or an error",
            )
        text += (
            f" Intervals cover sampling noise, that of {noise} included, but neither a failure of "
            f"this assumption nor {fault} in what is assumed of π and ρ."
        )
    return Note("margins-assumption", text, affects=Affects.INTERPRETATION)


def _selection_assumption(method: MarginsPbN) -> str:
    return (
        "whether a negative is seen depends only on "
        f"{quoted_list(method.raking_summary.variables)}, with log-odds that are linear in the "
        "margins, and every kind of negative can be seen."
    )


def _pu_likelihood(fit: Fit, method: PU) -> Iterator[Note]:
    """Yield notes on a PU likelihood with no maximum, and on a labelled share over the prior."""
    if fit.rule.failed and not fit.alpha:
        yield Note.warning(
            "no-maximum",
            "The likelihood has no maximum, and coefficients run off towards infinity. That "
            "happens when the classes separate, a level holds one class only, or the prior is "
            f"wrong. {DISTRUST}, or the estimates. Leave alpha at its default, simplify the "
            "formula, or check the prior.",
            Affects.ESTIMATES,
        )
    share = fit.sample_sizes.labelled_share
    if method.single and share >= (fit.prior or 0):
        yield Note(
            "all-positives-labelled",
            f"The share that is labelled, {share:.3g}, is at least the prior. So every "
            "positive is taken as labelled, and this is ordinary logistic regression. If some "
            "are not, raise the prior.",
        )


def _negative_risk(fit: Fit) -> Iterator[Note]:
    """Yield a note if the uPU training risk, or its negatives' part, is below zero."""
    positive, negative = statistics.risk_parts(fit)
    if positive + negative < 0:
        state = "unbounded below, so no estimate exists" if fit.rule.failed else "negative"
        yield Note.warning(
            "negative-risk",
            f"The uPU risk is {state}. A true risk is never negative: the fit has learnt which "
            "rows were labelled. Use nnpu(), raise alpha or lower the prior.",
            Affects.ESTIMATES,
        )
    elif negative < 0:
        yield Note.caution(
            "negative-risk-part",
            "The negatives' part of the risk is negative, a sign of overfitting or of too high "
            f"a prior. {DISTRUST}; nnpu() prevents this.",
            Affects.INTERVALS,
        )


def _adaptation(adaptation: Adaptation) -> Iterator[Note]:
    yield Note(
        "fair-batch",
        "The batch must be a fair sample of the population. If its rows were selected, by a score "
        "or in any other way, the probabilities and classes are wrong.",
    )
    if adaptation.prior_origin is not None and not adaptation.prior_was_given:
        yield Note(
            "prior-kept",
            "The prior was not given, but is what the first fit took from its own rows. If the "
            "batch may have another share of positives, give it as prior=.",
        )
    yield Note(
        "adapted-afresh",
        "This is a new fit, to the first fit's labelled rows and the batch. Any φ, gate or "
        "guarantee of the first fit does not carry over.",
    )
    yield from adaptation.notes
