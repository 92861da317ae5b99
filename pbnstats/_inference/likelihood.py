"""A fit's log-likelihood, its information criteria, and the likelihood-ratio test."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from .._api.fit import Fit
from .._diagnostics import statistics
from .._frame.sample import OTHER, POSITIVE, Array, shares
from .._learners.linear import KernelModel, LinearModel
from .._methods.pn import PN
from .._methods.pu import PU
from .._optimize.losses import Likelihood
from .._optimize.matrix import Matrix
from .._utils.memo import memoized
from . import union
from .regime import RegimeKind

#: A likelihood is flat if the fit does not beat a constant at this level.
_LEVEL = 0.05
#: A standardised column is in the span of others if its root mean square residual is under this.
_IN_SPAN = 1e-6
#: Log-likelihoods closer than this are equal but for the solvers' tolerance.
_TOLERANCE = 1e-4
_UPDATE_THIS = "Make the restricted fit from this one, as in res.update('. ~ . - x')."


class LRTest(NamedTuple):
    """A likelihood-ratio test, in the order of statsmodels."""

    statistic: float
    pvalue: float
    df: int


class Shape(NamedTuple):
    """The value of a PU log-likelihood, and the two diagnostics of it that a summary reports."""

    #: The log-likelihood of the scores as they are reported, without any penalty.
    llf: float | None = None
    #: Whether the fit is not significantly better than a constant.
    flat: bool = False
    #: Whether an unpenalised fit is not significantly better than a step function.
    separable: bool = False


@memoized
def likelihood_shape(fit: Fit) -> Shape:
    """Return the likelihood's diagnostics for a `pu` fit, and the defaults for other methods."""
    if not isinstance(fit.method, PU):
        return Shape()
    score = fit.fitted_scores()[0]
    value = -sum(_sizes(fit)) * fit.loss().weighted(score, *fit.weights())[0].sum()
    flat = _is_flat(fit)
    return Shape(float(value), flat, not flat and _is_separable(fit))


def is_logistic_regression(fit: Fit) -> bool:
    """Return whether the risk is minus the log-likelihood of the labels, over their number."""
    is_linear = isinstance(fit.model, LinearModel) and not isinstance(fit.model, KernelModel)
    is_unweighted = isinstance(fit.method, PN) and fit.method.prior is None
    return is_linear and is_unweighted and fit.settings.loss.name == "logistic"


def llf(fit: Fit) -> float | None:
    """Return the unpenalised log-likelihood, or None if the method has none."""
    if is_logistic_regression(fit):
        return float(-sum(_sizes(fit)) * sum(statistics.risk_parts(fit)))
    return likelihood_shape(fit).llf


def null_llf(fit: Fit) -> float:
    """Return the log-likelihood if every row is as likely to be labelled as any other."""
    sizes = np.array(_sizes(fit))
    return float(sizes @ np.log(sizes / sizes.sum()))


def aic(fit: Fit) -> float | None:
    """Return Akaike's information criterion, or None if `llf` is missing or is no maximum."""
    return _criterion(fit, 2.0)


def bic(fit: Fit) -> float | None:
    """Return the Bayesian information criterion, or None if `llf` is missing or is no maximum."""
    return _criterion(fit, np.log(sum(_sizes(fit))))


def not_a_maximum(fit: Fit) -> str | None:
    """Return why `llf` is not the maximum over a known number of coefficients, and the remedy."""
    if not isinstance(fit.model, LinearModel) or isinstance(fit.model, KernelModel):
        return "the model has no fixed number of coefficients. Use model='linear'"
    if fit.sample_sizes.weighting is not None:
        return "sampling weights make it a pseudo-likelihood. Use wald_test() or anova()"
    if fit.alpha or fit.regime.kind is RegimeKind.FIRTH:
        return "the fit is penalised, so it is not at the likelihood's maximum. Use alpha=0"
    if fit.rule.failed:
        return "the fit reached no maximum. Simplify the formula, or check the prior"
    if fit.method.prior_estimated:
        return "the likelihood does not include the estimation of the prior. Give prior as a number"
    return None


def lr_test(full: Fit, restricted: Fit) -> LRTest:
    """Return the likelihood-ratio test of the `restricted` fit against the `full` one."""
    full, restricted = full.as_trained, restricted.as_trained
    tests = [_lr_test(full, restricted)]
    if full.ranges.points != restricted.ranges.points:
        raise ValueError(f"The fits have different ranges for the prior. {_UPDATE_THIS}")
    tests += map(_lr_test, full.others(), restricted.others())
    if len(tests) == 1:
        return tests[0]

    # Between the fits of a range, the statistic can be less than at any of them.
    tested, null = _constraints(full, restricted)
    deviations = np.array([tested @ each.coef - null for each in (full, *full.others())])
    cov = np.linalg.pinv(_information(full.rows("a likelihood-ratio test").matrix, full))
    df = tests[0].df
    statistic = union.least_statistic(
        union.whitened(deviations, tested @ cov @ tested.T), [test.statistic for test in tests]
    )
    weakest = max(tests, key=lambda test: test.pvalue)
    # Its p value is on the scale of the weakest test's, which need not be a plain chi-squared.
    scale = chdtri(df, max(weakest.pvalue, np.finfo(float).tiny)) / max(
        weakest.statistic, _TOLERANCE
    )
    return LRTest(statistic, min(float(chdtrc(df, scale * statistic)), 1.0), df)


def _constraints(full: Fit, restricted: Fit) -> tuple[Array, Array]:
    """Return the combinations of `full`'s coefficients that `restricted` fixes, and at what."""
    within, offset = _nested(full, restricted)
    tested = np.linalg.qr(within, mode="complete")[0][:, within.shape[1] :].T
    return tested, tested @ offset


def _lr_test(full: Fit, restricted: Fit) -> LRTest:
    profile = full.regime.profile if full.regime.kind is RegimeKind.FIRTH else None
    for which, fit in ("this", full), ("the restricted", restricted):
        _require_testable(fit, which, needs_maximum=profile is None)
    _require_same_rows(full, restricted)
    tested, null = _constraints(full, restricted)
    df = len(tested)
    if profile is not None:  # both likelihoods must have the larger model's penalty
        statistic = profile.statistic(tested, null)
        return LRTest(statistic, float(chdtrc(df, statistic)), df)
    statistic = 2 * ((llf(full) or 0) - (llf(restricted) or 0))
    if statistic < -_TOLERANCE:
        raise ValueError(
            "The restricted fit has the higher likelihood, so the full fit is at a local maximum. "
            "The likelihood is too flat for a test: simplify the formula, or collect more "
            "positives."
        )
    statistic = max(statistic, 0.0)
    if not isinstance(full.method, PU):
        return LRTest(statistic, float(chdtrc(df, statistic)), df)
    # Satterthwaite: the scaled chi-squared with the mean and variance of the weighted sum.
    factors = _variance_factors(full, restricted, _nested(full, restricted)[0])
    scale = (factors @ factors) / factors.sum()
    return LRTest(statistic, float(chdtrc(factors.sum() / scale, statistic / scale)), df)


def _sizes(fit: Fit) -> tuple[float, ...]:
    """Return the sizes of P and U, or with sampling weights their shares of the effective size."""
    sample_sizes = fit.sample_sizes
    if sample_sizes.weighting is None:
        return sample_sizes.by_role[: OTHER + 1]
    share = shares(np.array(sample_sizes.totals[: OTHER + 1]))
    return tuple(share / (share**2 / sample_sizes.effective_sizes[: OTHER + 1]).sum())


def _n_slopes(fit: Fit) -> int:
    return fit.encoder.features.width - int(fit.encoder.features.intercept)


def _is_flat(fit: Fit) -> bool:
    gain = 2 * (-sum(_sizes(fit)) * sum(statistics.risk_parts(fit)) - null_llf(fit))
    if not _n_slopes(fit) or gain > chdtri(_n_slopes(fit), _LEVEL):
        return False
    return bool(gain < chdtri(max(_effective_df(fit), 1), _LEVEL))


def _effective_df(fit: Fit) -> float:
    """Return the effective degrees of freedom: the mean likelihood-ratio statistic of noise."""
    if not isinstance(fit.model, LinearModel):  # held-out rows limit its overfitting
        return 1
    first = int(fit.encoder.features.intercept)
    if fit.settings.l1_ratio:
        return int(np.count_nonzero(fit.coef[first:]))
    if not fit.alpha or fit.settings.ridge_columns:
        return _n_slopes(fit)
    information = _information(fit.rows("the notes").matrix, fit)
    ridge = np.diag(fit.alpha * (np.arange(len(information)) >= first))
    kept = np.linalg.pinv(information + ridge, hermitian=True) @ information
    return float(np.trace(2 * kept - kept @ kept)) - first


def _is_separable(fit: Fit) -> bool:
    if not isinstance(fit.model, LinearModel) or fit.alpha or fit.rule.failed or not _n_slopes(fit):
        return False
    loss = fit.loss()
    assert isinstance(loss, Likelihood)
    return not loss.rules_out_separation(fit.fitted_scores()[:1], *fit.weights(), sum(_sizes(fit)))


def _information(matrix: Matrix, fit: Fit) -> Array:
    """Return the expected Hessian of the mean loss in these columns, at the scores of `fit`."""
    return matrix.gram(fit.loss().information(fit.fitted_scores()[0], *fit.weights()))[0]


def _criterion(fit: Fit, per_coefficient: float) -> float | None:
    value = llf(fit)
    if value is None or not_a_maximum(fit):
        return None
    return float(per_coefficient * len(fit.coef) - 2 * value)


def _require_testable(fit: Fit, which: str, needs_maximum: bool) -> None:
    reason: str | None
    if not (isinstance(fit.method, PU) or is_logistic_regression(fit)):
        reason = (
            f"this {fit.method.name}() fit has no likelihood. Use pu(), a linear logistic pn() "
            "with no prior, or wald_test() or anova()"
        )
    elif fit.sample_sizes.n_clusters is not None:
        reason = "the likelihood takes clustered rows as independent. Use wald_test() or anova()"
    else:
        reason = not_a_maximum(fit) if needs_maximum or fit.sample_sizes.weighting else None
    if reason is not None:
        raise ValueError(f"There is no likelihood-ratio test with {which} fit: {reason}.")


def _require_same_rows(full: Fit, restricted: Fit) -> None:
    ours, theirs = (fit.rows("a likelihood-ratio test").sample for fit in (full, restricted))
    if full.method.name != restricted.method.name:
        raise ValueError(f"The fits are by different methods. {_UPDATE_THIS}")
    if full.method.prior != restricted.method.prior:
        raise ValueError(
            f"The fits have different priors, {full.prior:g} and {restricted.prior:g}. "
            f"{_UPDATE_THIS}"
        )
    if full.method.single_sample != restricted.method.single_sample:
        raise ValueError(f"The fits have different values of sampling. {_UPDATE_THIS}")
    if len(ours.role) != len(theirs.role):
        raise ValueError(
            f"The fits are to different rows: {len(ours.role)} and {len(theirs.role)} of them. "
            "Give both the same data, without the rows that have a missing value for either."
        )
    if not np.array_equal(ours.role, theirs.role):
        raise ValueError(f"The fits' rows differ in their labels or their order. {_UPDATE_THIS}")
    if not np.array_equal(ours.freq_weights, theirs.freq_weights):
        raise ValueError(f"The fits have different weights. {_UPDATE_THIS}")


def _nested(full: Fit, restricted: Fit) -> tuple[Array, Array]:
    """Return the restricted fit's columns and extra offset, as combinations of the full fit's."""
    ours, theirs = (fit.rows("a likelihood-ratio test").matrix for fit in (full, restricted))
    if theirs.x.shape[1] >= ours.x.shape[1]:
        raise ValueError(
            f"The restricted fit must have fewer coefficients than this one's {ours.x.shape[1]}, "
            f"but has {theirs.x.shape[1]}. Call the test on the larger of two nested fits."
        )
    our_offset, their_offset = (m.score(np.zeros(m.x.shape[1])) for m in (ours, theirs))
    wanted = np.column_stack([theirs.x, their_offset - our_offset])
    within = np.linalg.lstsq(ours.x, wanted, rcond=None)[0]
    outside = np.sqrt(((wanted - ours.x @ within) ** 2).mean(axis=0)) > _IN_SPAN
    if outside.any():
        name = [*restricted.encoder.names, "offset"][np.argmax(outside)]
        raise ValueError(
            f"The fits are not nested: the restricted fit's {name} is not a linear combination of "
            "the full fit's columns. Check that both have the same data, or compare them by aic."
        )
    return within[:, :-1], within[:, -1]


def _variance_factors(full: Fit, restricted: Fit, within: Array) -> Array:
    """Return (df,): the weights of the chi-squared variables, of 1 df, that sum to the statistic.

    They would be 1 if the labelled share of the rows were no part of the likelihood. But the
    likelihood takes its constant from that share, so the gradient lacks the share's noise, and a
    plain chi-squared test would be conservative (Rao and Scott 1984 have the same for surveys).
    """
    sample = full.rows("a likelihood-ratio test").sample
    score = restricted.fitted_scores()[0]
    w_pos, w_neg = restricted.weights()
    information = _information(Matrix(sample.x), restricted)
    assert isinstance(restricted.method, PU)
    effects = restricted.method.share_effects(sample.counts(), score)
    along, against = ((w_pos + w_neg) * np.vstack(effects)) @ sample.x
    share = sample.sizes[POSITIVE] / sum(_sizes(full))
    both = np.outer(along, against)
    variance = information - both - both.T + share * (1 - share) * np.outer(against, against)
    # Whiten, and keep the directions that the restricted fit cannot move in.
    root = np.linalg.cholesky(information).T
    tested = np.linalg.qr(root @ within, mode="complete")[0][:, within.shape[1] :]
    directions = np.linalg.solve(root, tested)
    return np.maximum(np.linalg.eigvalsh(directions.T @ variance @ directions), 1e-6)
