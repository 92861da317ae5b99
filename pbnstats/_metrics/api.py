"""Score one fit, and rank its variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._api.fit import Fit
from .._diagnostics.note import Note, SummaryRow, warn_of
from .._effects.inputs import named_inputs
from .._summary import cells
from .._summary.noted import noted
from .._summary.summary import Summary
from .._utils import options
from . import permutation
from . import summary as display
from . import tables as evaluation
from .evaluation_set import Request, trial
from .performance import WITH_INFLUENCE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHARED_CREDIT = Note(
    "shared-credit",
    "This is what the fit relies on, not what causes the outcome. Correlated variables share the "
    "credit, and the intervals hold the fit fixed.",
)


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `Results.evaluate` returns. It prints as its summary.

    Attributes
    ----------
    table : DataFrame
        The ``estimate``, ``conf.low`` and ``conf.high`` of ``accuracy``, ``recall``,
        ``specificity``, ``precision``, ``f1``, ``auc``, ``average_precision``, ``brier`` and
        ``log_loss``.
    confusion : DataFrame
        The actual classes by those called, negative first, in as many observations as were scored.
        They are reweighted to the prior, and so need not be whole.

    Examples
    --------
    >>> found = res.evaluate()
    >>> found.confusion.sum(axis=1).round().to_dict(), len(found.plot())
    ({'negative': 300.0, 'positive': 300.0}, 4)
    """

    table: pd.DataFrame
    confusion: pd.DataFrame
    _measured: evaluation.Measured
    _summary_rows: tuple[SummaryRow, ...]
    #: The notes that qualify the numbers, and so go with every table and plot; and the rest.
    _caveats: tuple[Note, ...]
    _remarks: tuple[Note, ...]

    def summary(self, digits: int | None = None) -> Summary:
        """Return the measures and the confusion table, ready to print.

        Parameters
        ----------
        digits : int, optional
            As in `Results.summary`.
        """
        found = self._measured
        measures = cells.coefficient_cells(found.table, found.alpha, "estimate", digits)
        tables = measures, display.confusion_cells(found)
        return Summary("Evaluation", self._summary_rows, tables, self._caveats + self._remarks)

    def plot(self, axes: Sequence[Axes] | None = None) -> list[Axes]:
        """Plot the ROC curve, precision against recall, calibration and lift.

        Parameters
        ----------
        axes : four Axes, optional
        """
        from .plot import draw

        return draw(self._measured, self._caveats, axes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


@dataclass(frozen=True, repr=False, eq=False)
class Importance:
    """What `Results.importance` returns. It prints as its summary.

    Attributes
    ----------
    table : DataFrame
        A row per input variable, the most important first: the ``estimate`` of how much worse the
        metric is when that is shuffled, with its ``std.error``, ``conf.low`` and ``conf.high``.

    Examples
    --------
    >>> res.importance().plot().get_xlabel()
    'Loss in AUC when shuffled, with 95% interval'
    """

    table: pd.DataFrame
    _heading: str
    _alpha: float
    _summary_rows: tuple[SummaryRow, ...]
    _caveats: tuple[Note, ...]

    def summary(self, digits: int | None = None) -> Summary:
        """Return the table, ready to print.

        Parameters
        ----------
        digits : int, optional
            Decimal places; by default 4.
        """
        digits = 4 if digits is None else digits
        table = cells.coefficient_cells(self.table, self._alpha, self._heading, digits)
        notes = *self._caveats, _SHARED_CREDIT
        return Summary("Importance of the variables", self._summary_rows, (table,), notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot each variable's importance, with its interval. Of over 50, the first 50."""
        from .._summary import plots
        from .._summary.captions import caption

        table = self.table[["estimate", "conf.low", "conf.high"]]
        shown, left_out = plots.strongest(table, table["estimate"], "variables")
        words = f"{self._heading[0].upper()}{self._heading[1:]} when shuffled"
        drawn = plots.intervals(shown, f"{words}, with {100 * (1 - self._alpha):g}% interval", ax)
        return caption(drawn, [*left_out, *self._caveats], enlarge=ax is None)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def evaluate(fit: Fit, request: Request, alpha: float = 0.05, warn: bool = True) -> Evaluation:
    alpha = options.number("alpha", alpha, 0, 1)
    tried = trial(fit, request)
    found = evaluation.measure(tried, alpha)
    problems = list(display.problems(tried, found))
    warn_of(problems if warn else ())
    caveats = *problems, *display.caveats(tried), *display.on_measures(tried, found)
    summary_rows = *display.summary_rows(tried), display.threshold_row(tried)
    table, confusion = (noted(each.copy(), caveats) for each in (found.table, found.confusion))
    return Evaluation(
        table, confusion, found, summary_rows, caveats, tuple(display.on_method(tried))
    )


def importance(
    fit: Fit, request: Request, metric: str, n_repeats: int, alpha: float, rng: Any
) -> Importance:
    chosen = WITH_INFLUENCE[options.choice("metric", metric, WITH_INFLUENCE)]
    n_repeats = options.whole("n_repeats", n_repeats, 2)
    alpha = options.number("alpha", alpha, 0, 1)
    seed = options.seed(rng)
    if not named_inputs(fit.encoder, "importance()"):
        raise ValueError("This fit has no input variables to rank. Add some to the formula.")
    tried = trial(fit, request)
    problems = list(display.problems(tried))
    warn_of(problems)
    table = permutation.losses(tried, chosen, n_repeats, alpha, seed, request.progress)
    caveats = *problems, *display.caveats(tried)
    heading = f"{'loss' if chosen.direction > 0 else 'rise'} in {chosen.title}"
    summary_rows = *display.summary_rows(tried), ("Shuffles", f"{n_repeats} of each variable")
    return Importance(noted(table, caveats), heading, alpha, summary_rows, caveats)
