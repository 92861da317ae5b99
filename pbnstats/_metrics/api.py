"""Score one fit, and rank its variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from .._api.fit import Fit
from .._diagnostics.note import Note, SummaryRow, warn_of
from .._summary import cells
from .._summary.noted import noted
from .._summary.summary import Summary
from .._utils import options
from . import summary as display
from .evaluation_set import Request, evaluation_set
from .performance import PerformanceEstimates, measure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    _performance: PerformanceEstimates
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
        performance = self._performance
        measures = cells.coefficient_cells(performance.table, performance.alpha, "estimate", digits)
        tables = measures, display.confusion_cells(performance)
        return Summary("Evaluation", self._summary_rows, tables, self._caveats + self._remarks)

    def plot(self, axes: Sequence[Axes] | None = None) -> list[Axes]:
        """Plot the ROC curve, precision against recall, calibration and lift.

        Parameters
        ----------
        axes : four Axes, optional
        """
        from .plot import draw

        return draw(self._performance, self._caveats, axes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def evaluate(fit: Fit, request: Request, alpha: float = 0.05, warn: bool = True) -> Evaluation:
    alpha = options.number("alpha", alpha, 0, 1)
    held_out = evaluation_set(fit, request)
    performance = measure(held_out, alpha)
    problems = list(display.problems(held_out, performance))
    warn_of(problems if warn else ())
    caveats = *problems, *display.caveats(held_out), *display.metric_caveats(held_out, performance)
    summary_rows = *display.summary_rows(held_out), display.threshold_row(held_out)
    table, confusion = (
        noted(each.copy(), caveats) for each in (performance.table, performance.confusion)
    )
    return Evaluation(
        table, confusion, performance, summary_rows, caveats, tuple(display.method_notes(held_out))
    )
