"""Summary rows and notes for fits that have a likelihood."""

from __future__ import annotations

from collections.abc import Iterator

from .._api.fit import Fit
from .._inference import likelihood
from .._learners.linear import KernelModel, LinearModel
from .._methods.pu import PU
from . import statistics
from .note import DISTRUST, Affects, DetailRow, Note, SummaryRow

#: On real data with the correct prior, a penalty calls for an intercept shift of up to about 1.
_LARGE_INTERCEPT_SHIFT = 1.5


def fit_statistics(fit: Fit) -> dict[str, float | None]:
    """Return the log-likelihood, AIC and BIC, as columns of `glance`."""
    return {"llf": likelihood.llf(fit), "aic": likelihood.aic(fit), "bic": likelihood.bic(fit)}


def summary_rows(fit: Fit) -> Iterator[SummaryRow]:
    """Yield the summary's rows for the intercept shift, log-likelihood, AIC and BIC."""
    llf, aic, bic = fit_statistics(fit).values()
    if llf is not None and fit.rule.shift:
        yield DetailRow(
            "Intercept shift",
            f"{fit.rule.shift:+.4f} (so that the probabilities average the prior)",
        )
    if llf is not None:
        name = "Log-likelihood" if fit.sample_sizes.weighting is None else "Log pseudo-likelihood"
        yield DetailRow(name, f"{llf:.2f} (null model {likelihood.null_llf(fit):.2f})")
    if aic is not None:
        yield DetailRow("AIC, BIC", f"{aic:.2f}, {bic:.2f}")


def shape_notes(fit: Fit) -> Iterator[Note]:
    """Yield notes on a flat likelihood, a prior that the data contradict, and separation."""
    shape = likelihood.likelihood_shape(fit)
    if shape.flat and not statistics.is_constant(fit):  # a constant fit has its own warning
        distrust = f" {DISTRUST}." if isinstance(fit.model, LinearModel) else ""
        yield Note.caution(
            "flat-likelihood",
            "The likelihood is flat: the model does not tell the positives from the unlabeled rows "
            f"significantly better than the null model.{distrust} Try other inputs, collect more "
            "positives, or check the prior.",
            Affects.INTERVALS,
        )
    if shape.llf is not None and abs(fit.rule.shift) > _LARGE_INTERCEPT_SHIFT:
        yield Note(
            "large-intercept-shift",
            "The data may contradict the prior: the intercept had to shift by "
            f"{fit.rule.shift:+.2g} for the mean probability to equal it. Check the prior; if it "
            "is right, lower alpha.",
        )
    if shape.separable:
        yield Note.caution(
            "may-separate",
            "The classes may separate: infinitely steep slopes have about as high a likelihood, so "
            f"the data set no upper limit on their size. {DISTRUST}. Leave alpha at its default, "
            "and use the fit to rank and classify.",
            Affects.INTERVALS,
        )


def notes(fit: Fit) -> Iterator[Note]:
    """Yield why a linear fit has no information criteria, or why they mislead."""
    if (
        likelihood.llf(fit) is None
        or not isinstance(fit.model, LinearModel)
        or isinstance(fit.model, KernelModel)
    ):
        return
    reason = likelihood.not_a_maximum(fit)
    if reason is not None and isinstance(fit.method, PU):
        yield Note.detail("no-aic", f"There is no AIC or BIC: {reason}.")
    elif reason is None and fit.sample_sizes.n_clusters is not None:
        yield Note.detail(
            "aic-ignores-clusters",
            "AIC and BIC take the clustered rows as independent, and so favour larger models.",
        )
