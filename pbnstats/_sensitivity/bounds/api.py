"""The public `Bounds` class, and the functions that compute it for a fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..._api.fit import Fit
from ..._diagnostics.note import Note
from ..._effects.contrast import Contrast
from ..._effects.grids import label_of
from ..._frame.estimability import not_estimable
from ..._inference import union
from ..._learners.linear import KernelModel
from ..._summary.noted import noted
from ..._summary.summary import Summary
from ..._utils import options
from ..._utils.limits import TooLarge
from . import summary as display
from . import tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Bounds(tables.BoundsData):
    """Bounds on the population's coefficients under selection bias, from `Results.bounds`.

    Gamma, called ``ratio`` in the tables, is the strength of the selection bias: any kind of
    negative may be up to gamma times as common, or as rare, among the unobserved negatives as among
    the observed ones. The object prints as its summary.

    Attributes
    ----------
    table : DataFrame
        A row per ``ratio`` and ``term``: the ``lower`` and ``upper`` bound, and the confidence
        limits ``conf.low`` and ``conf.high``. The terms are the coefficients of the population's
        logistic regression, and then the fitted classifier's ``fpr`` (false-positive rate),
        ``precision`` and ``accuracy``. With a contrast, the numbers are its odds ratios.
    breakdown : DataFrame
        For each coefficient, the smallest gamma at which the bounds include 0 (``sign``), and at
        which the confidence interval does (``significance``). For an odds ratio, read 1 for 0.
        The value is 1 if that is so without any bias, and infinite if it is not so by gamma = 100
        or any larger ``ratio``.
    selection : DataFrame
        Benchmarks for judging gamma. For each input variable, the gamma needed to move its mean (or
        its levels' shares) among the unobserved negatives ``halfway``, or ``all_the_way``, from the
        observed negatives' mean to the positives'. It is infinite if no reweighting can do so.
        Selection on one variable moves every coefficient, so compare a breakdown value with the
        largest benchmark that you find plausible.

    Notes
    -----
    The bounds need a `pbn` fit with its training rows. A kernel model has bounds on its rates only,
    and networks and other classifiers have none. The coefficients are penalised only if the fit was
    given ``alpha``. Separation makes a bound infinite, and near separation leaves it without an
    interval. The time grows as the number of rows times the cube of the number of coefficients, and
    a call that would take over several minutes is refused.

    Examples
    --------
    >>> import pbnstats as pb
    >>> fit = pb.pbn("vote ~ selfLR + age", pb.datasets.load_anes(), prior=0.42, positive="Dole")
    >>> found = fit.bounds(ratio=3)
    >>> (found.conf_int()[0] > 0).to_dict()
    {'Intercept': False, 'selfLR': True, 'age': False}
    """

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return each coefficient's confidence limits at the largest ratio, in columns 0 and 1.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.
        """
        if self._regression is None:
            raise ValueError(
                "A kernel model has bounds on its rates only; see .table. For coefficients, use "
                "model='linear'."
            )
        alpha = options.number("alpha", alpha, 0, 1)
        limits = union.limits([each.bounds.intervals(alpha)[-1].T for each in self._regressions])
        table = pd.DataFrame(tables.as_reported(limits, self._is_contrast), self._regression.names)
        caveats = display.caveats(self._fit, self._regression, self._ratios[-1])
        return noted(table, (*self._contrast_notes, *caveats))

    def summary(self, *, verbose: bool = False) -> Summary:
        """Return the bounds at the largest gamma, and the gamma that overturns each finding.

        Parameters
        ----------
        verbose : bool
            Also show the classifier's rates at every gamma, and the benchmarks in `selection`.
        """
        return display.summary(self, verbose)

    def plot(self, axes: Sequence[Axes] | None = None) -> list[Axes]:
        """Plot the bounds and their intervals against gamma, with a panel per slope and rate.

        Parameters
        ----------
        axes : Axes, optional
            One for each panel. At most 21 slopes are shown: those that keep their sign longest.
        """
        from .plot import draw

        return draw(self, axes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def bound(
    fit: Fit, ratio: Any = None, alpha: float = 0.05, contrast: Any = None, at: Any = "overall"
) -> Bounds:
    """Validate the arguments of `Results.bounds`, and compute its tables."""
    if reason := tables.unsupported_reason(fit):
        raise ValueError(reason)
    frame = fit.rows("bounds()")
    ratios = tables.ratio_grid(ratio)
    alpha = options.number("alpha", alpha, 0, 1)
    targets = tables.Targets(fit.encoder.names, fit.encoder.features.scaling.combinations)
    notes: tuple[Note, ...] = ()
    if contrast is not None:
        targets, notes = _contrast_targets(fit, Contrast.read(fit, contrast, at))
    elif not isinstance(at, str) or at != "overall":
        raise ValueError("at applies only to the bounds on a contrast. Give contrast, or omit at.")
    if (excess := tables.cost(fit, ratios, len(targets.names)) / tables.MAX_COST) > 1:
        raise TooLarge(
            f"Bounds on {len(fit.coef):,} coefficients from {fit.sample_sizes.n_rows:,} rows at "
            f"{len(ratios):,} ratios would take {excess:,.1f} times the limit on work, which is "
            "several minutes. Use fewer terms or ratios, sample the rows, or merge equal rows and "
            "give their counts as weights."
        )
    regressions = []
    caveats: tuple[Note, ...] = ()
    breakdown_caveats = caveats
    if not isinstance(fit.model, KernelModel):
        regressions = [
            tables.regression(fit, assumed, targets, ratios, alpha)
            for assumed in tables.populations(fit)
        ]
        regression = regressions[0]
        caveats = display.caveats(fit, regression, ratios[-1])
        breakdown_caveats = display.caveats(fit, regression, regression.max_breakdown)
    rates = tables.rule_rates(fit, frame, alpha) if contrast is None else None
    table = noted(tables.table(fit, regressions, rates, ratios, alpha), (*notes, *caveats))
    breakdown = noted(tables.breakdown(regressions), (*notes, *breakdown_caveats))
    benchmarks = tables.gamma_benchmarks(frame)
    return Bounds(table, breakdown, benchmarks, fit, ratios, alpha, regressions, rates, notes)


def _contrast_targets(fit: Fit, contrast: Contrast) -> tuple[tables.Targets, tuple[Note, ...]]:
    """Return a contrast's log odds ratios as combinations of the coefficients, and any notes."""
    if isinstance(fit.model, KernelModel):
        raise ValueError("A kernel model has no bounds on a contrast. Use model='linear'.")
    encoder = fit.encoder
    keys, changes = zip(*contrast.changes(fit), strict=True)
    vectors = np.vstack([change.in_columns(fit) for change in changes])
    if vectors[:, encoder.model_spec.offset_columns].any():
        raise ValueError(
            "The contrast moves an offset, which is not bounded. Leave that variable out."
        )
    matrix = vectors[:, encoder.features.scaling.kept]
    if not encoder.estimable_changes(vectors).all():
        raise ValueError(not_estimable("The odds ratios of this contrast"))
    if not matrix.any(axis=1).all():
        raise ValueError(f"The formula gives '{contrast}' an odds ratio of 1. Give other values.")
    names = [
        ", ".join([str(contrast), *(f"{name} = {label_of(v)}" for name, v in key.items())])
        for key in keys
    ]
    notes = list(contrast.extrapolation(fit))
    over_population = isinstance(contrast.at, str | Mapping)
    is_averaged = np.array([over_population and each.varies_by_row(fit) for each in changes])
    if is_averaged.any():
        text = (
            "No bounds for gamma > 1: the odds ratio depends on other variables, whose "
            "distribution in the population is unknown. Give their values, as in "
            "at={'sex': ['F', 'M']}."
        )
        notes.append(Note.caution("contrast-averaged", text))
    combinations = matrix @ encoder.features.scaling.combinations
    return tables.Targets(names, combinations, is_averaged), tuple(notes)


def for_report(fit: Fit, requested: Bounds | bool) -> Bounds | str | None:
    """Return the report's bounds, a message if they are too costly, or None to omit them."""
    if isinstance(requested, Bounds):
        return requested
    if not options.flag("bounds", requested) or tables.unsupported_reason(fit):
        return None
    if tables.cost(fit, tables.ratio_grid(None)) > tables.MAX_REPORT_COST:
        return (
            "The bounds are left out, since they are slow for a fit of this size. Run "
            "res.bounds(), or the command pbnstats bounds."
        )
    return bound(fit)
