"""Notes on predictions that are constant, nearly all one class, or at odds with the prior."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._api.fit import Fit
from .._learners.linear import LinearModel
from .._methods.pbn import PbN
from .._methods.pu import PU
from . import statistics
from .methods import rests_on_floor
from .note import DISTRUST, Affects, Note, affecting
from .statistics import is_one_class

#: A false-negative rate of at least this, which the user did not ask for, gets a note.
_EXTREME_FNR = 0.8
#: The mean probability contradicts the prior if their odds differ by this factor, and they are this
#: many standard errors apart.
_ODDS_FACTOR = 1.5
_MIN_Z_SCORE = 3
#: Beyond this absolute score the loss is taken as flat, so the solver's stopping point is
#: arbitrary.
_SATURATED_SCORE = 5


def constant_fit(fit: Fit) -> Iterator[Note]:
    """Yield a warning if the model has predictors, but its predictions are constant."""
    terms = fit.encoder.terms
    if not any(term and term not in terms.offsets for term in terms.terms):
        return
    first_slope = int(fit.encoder.features.intercept)
    if fit.settings.l1_ratio and not fit.coef[first_slope:].any():
        yield Note.warning(
            "constant-fit",
            "The lasso kept no column, so every row gets the same score. Lower alpha.",
            Affects.ESTIMATES,
        )
        return
    if not statistics.is_constant(fit):
        return
    lowest, highest = statistics.score_range(fit) or (0.0, 0.0)
    loss = fit.settings.loss
    distrust = f" {DISTRUST}." if isinstance(fit.model, LinearModel) else ""
    if is_one_class(loss, lowest, highest):
        yield Note.warning(
            "constant-fit",
            f"The fit is constant: it calls every row {'positive' if lowest >= 0 else 'negative'}, "
            f"as the {loss.name} loss does when one class is rare or the inputs are weak."
            f"{distrust} Use loss='logistic'.",
            Affects.ESTIMATES,
        )
        return
    if fit.model.has_own_loss:
        advice = "Check the inputs, and that the model suits so few rows."
    elif loss.gives_only_classes:
        advice = f"The {loss.name} loss can stall at such a fit.{distrust} Use loss='logistic'."
    elif min(abs(lowest), abs(highest)) > _SATURATED_SCORE:
        advice = f"The intercept has diverged.{distrust} Check the prior, or raise alpha."
    elif not isinstance(fit.model, LinearModel):
        advice = "Check the inputs, train for longer, or lower alpha."
    elif fit.settings.alpha and fit.encoder.features.width > first_slope:
        advice = f"The penalty may be too strong.{distrust} Lower alpha, or try other inputs."
    else:
        advice = "These inputs do not tell the classes apart. Try other inputs or terms."
    probability = loss.probability(np.array((lowest + highest) / 2))
    yield Note.warning(
        "constant-fit",
        f"The fit is constant: every row gets a probability of about {probability:.2g}. {advice}",
        Affects.ESTIMATES,
    )


def accepts_all(fit: Fit) -> Iterator[Note]:
    """Yield a warning if ties at the lowest score make the rule call every row positive."""
    if (
        not fit.model.has_own_loss
        or _shift_by_rule(fit) <= 0
        or fit.rule.gate is not None
        or statistics.is_constant(fit)
    ):
        return
    lowest, _ = statistics.score_range(fit) or (0.0, 0.0)
    if lowest >= 0 and fit.rule.threshold is None:
        yield Note.warning(
            "accepts-all",
            f"The model calls every row positive: to miss only phi = {fit.rule.phi:.3g} of the "
            "positives, it had to accept the lowest score that the classifier gives. Raise phi, "
            "or use a classifier with finer scores, such as more trees or larger leaves.",
        )


def _shift_by_rule(fit: Fit) -> float:
    """Return the intercept shift, less any that only corrects the model's probabilities."""
    return fit.rule.shift - (fit.model.correction or 0.0)


def was_moved_to_phi(fit: Fit) -> bool:
    """Return whether k or the intercept was changed to meet φ."""
    return fit.method.aims_at_phi and bool(_shift_by_rule(fit) or fit.rule.k != 1)


def low_recall(fit: Fit) -> Iterator[Note]:
    """Yield a note if the default threshold misses most positives. Computes that rate."""
    if fit.settings.phi is not None or fit.rule.threshold is not None:
        return
    if (fnr := fit.rule.fnr() or 0) >= _EXTREME_FNR:
        training = " If training was short, train for longer." if fit.model.history else ""
        yield Note(
            "finds-few",
            f"At a threshold of 0.5 the model misses {fnr:.0%} of the positives. To find more of "
            f"them, lower the threshold: use res.with_threshold(recall=0.8).{training}",
        )


def is_uncalibrated(fit: Fit) -> bool:
    """Return whether the probabilities serve only to rank rows, and are not calibrated."""
    was_moved = fit.method.aims_at_phi and fit.settings.phi is not None
    not_log_odds = any(affecting(fit.model.notes(), Affects.LOG_ODDS))
    loss = fit.settings.loss
    is_unscaled = loss.gives_only_classes and loss.scale is None
    return is_unscaled or not_log_odds or was_moved


def prior_mismatch(fit: Fit) -> Iterator[Note]:
    """Yield a note if the population mean of the probabilities is far from the prior."""
    fit = fit.as_trained
    if fit.model.correction is not None and not was_moved_to_phi(fit) and fit.rule.gate is None:
        return  # out-of-fold probabilities have settled this, and the training rows' are overfitted
    mean = statistics.mean_probability(fit)
    prior = fit.prior
    if mean is None or prior is None or abs(mean.value - prior) <= _MIN_Z_SCORE * mean.error:
        return
    fitted_odds, prior_odds = mean.value * (1 - prior), prior * (1 - mean.value)
    if max(fitted_odds, prior_odds) > _ODDS_FACTOR * min(fitted_odds, prior_odds):
        yield Note.caution(
            "probabilities-off-prior",
            f"The probabilities contradict the prior: they average {_format_share(mean.value)} in "
            f"the population, whose prevalence is {prior:.3g}. {_mismatch_cause(fit)}",
            Affects.PROBABILITIES,
        )


def _format_share(value: float) -> str:
    """Format a probability with two significant digits, of its complement if it is 0.9 or more."""
    return f"{value:.2g}" if value < 0.9 else f"{1 - float(f'{1 - value:.2g}'):.6g}"


def _mismatch_cause(fit: Fit) -> str:
    """Return the likely reason that the probabilities contradict the prior, and a remedy."""
    loss = fit.settings.loss
    method = fit.method
    only_ranks = "Use them only to rank and classify rows"
    if statistics.is_constant(fit):
        return "The fit is constant, so do not use them."
    if was_moved_to_phi(fit):
        remedy = "give margins= and no phi" if isinstance(method, PbN) else "leave out phi"
        return (
            f"They were shifted to meet the false-negative target, phi. {only_ranks}; for "
            f"the population's probabilities, {remedy}."
        )
    if fit.model.has_own_loss and fit.rule.gate is None:
        return f"The classifier is miscalibrated. {only_ranks}, or try another."
    if loss.scale_note:
        return (
            f"The {loss.name} loss does not estimate probabilities. {only_ranks}, or use "
            "loss='logistic'."
        )
    if rests_on_floor(fit):
        return (
            "nnPU's non-negativity constraint is active, as it is when the model is too flexible "
            f"or the prior too high. {only_ranks}; or raise alpha, simplify the model, or check "
            "the prior."
        )
    if isinstance(fit.model, LinearModel) and not fit.encoder.features.intercept:
        return "The formula has no intercept to calibrate them. Keep the intercept."
    if fit.rule.gate is not None:
        return f"The novelty gate lowers them. {only_ranks}, or refit without it."
    if not isinstance(fit.model, LinearModel):
        return f"The network is miscalibrated. {only_ranks}, or train for longer."
    if isinstance(method, PU):
        penalty = ", or lower alpha" if fit.alpha else ""
        return (
            f"The prior is wrong, or the model does not fit. {only_ranks}; check the prior, add "
            f"non-linear terms{penalty}."
        )
    if fit.uses_sigma:
        return f"sigma does not agree with the prior and rho. {only_ranks}, and check all three."
    return f"The fit is not at a true minimum of the risk. {only_ranks}, and check the prior."
