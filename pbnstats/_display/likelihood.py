"""What a summary says of a fit that has a likelihood."""

from __future__ import annotations

from collections.abc import Iterator

from scipy.special import chdtri

from .._methods.base import DISTRUST, Fact
from .._results import likelihood
from .._results.fit import Fit

#: A likelihood is flat if the fit does not beat a constant at this level.
_LEVEL = 0.05


def figures(fit: Fit) -> dict[str, float | None]:
    """Return the columns that `glance` adds."""
    return {"llf": likelihood.llf(fit), "aic": likelihood.aic(fit), "bic": likelihood.bic(fit)}


def facts(fit: Fit) -> Iterator[Fact]:
    llf, aic, bic = figures(fit).values()
    if llf is not None:
        yield "Log-likelihood", f"{llf:.2f} (a constant has {likelihood.null_llf(fit):.2f})"
    if aic is not None:
        yield "AIC, BIC", f"{aic:.2f}, {bic:.2f}"


def flat(fit: Fit) -> Iterator[str]:
    """Yield a note if the inputs do no better than chance would at telling P from U."""
    llf = likelihood.llf(fit)
    n_slopes = fit.encoder.features.width - int(fit.encoder.features.intercept)
    if llf is None or not n_slopes or fit.is_constant():  # the last has a warning of its own
        return
    # A penalty leaves fewer free coefficients than there are columns, and perhaps only one.
    df = n_slopes if fit.has_coefficients and not fit.alpha else 1
    if 2 * (llf - likelihood.null_llf(fit)) < chdtri(df, _LEVEL):
        distrust = f" {DISTRUST}." if fit.has_coefficients else ""
        yield (
            "The likelihood is flat: the fit tells the positives from the unlabeled rows no better "
            f"than a constant does, beyond chance.{distrust} Try other inputs, collect more "
            "positives, or check the prior."
        )


def notes(fit: Fit) -> Iterator[str]:
    """Yield why a linear fit has no information criteria, or why they mislead."""
    if not fit.method.is_likelihood or not fit.has_coefficients or fit.scorer.reports_slopes:
        return
    reason = likelihood.not_a_maximum(fit)
    if reason is not None:
        yield f"There is no AIC or BIC: {reason}."
    elif fit.tally.n_clusters is not None:
        yield "AIC and BIC take the clustered rows as independent, and so favour larger models."
