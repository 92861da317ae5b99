"""Permutation importance: how much worse a fit does when one input variable is shuffled.

A row takes its new value from the population, not from the rows as they were sampled. So the loss
is the population's, and positives and unlabeled rows estimate the same one as labelled rows do.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .._api.fit import Fit
from .._diagnostics.note import DetailRow, Note, SummaryRow
from .._effects.inputs import named_inputs
from .._effects.moved_rows import Rescorer
from .._frame.sample import Array
from .._inference import union
from .._summary import cells
from .._summary.noted import noted
from .._summary.summary import Summary, shown
from .._utils import options
from .._utils.progress import progress_bar
from . import summary as display
from .evaluation_set import EvaluationSet, Request, evaluation_set
from .labelled_rows import TIE_DECIMALS
from .metrics import METRICS, THRESHOLD_METRICS, ClassifierOutput, Metric
from .weights import EvaluationWeights

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHARED_CREDIT = Note(
    "shared-credit",
    "Importance measures how much this model relies on a variable, and is not a causal effect. "
    "Correlated variables share their importance.",
)
_METRIC_NAMES = [*(name for name in METRICS if name not in THRESHOLD_METRICS), "accuracy"]
_NEEDED_FOR = "importance()"


@dataclass(frozen=True, repr=False, eq=False)
class Importance:
    """The result of `Results.importance`: the permutation importance of each input variable.

    Printing it shows its summary.

    Attributes
    ----------
    table : DataFrame
        A row per input variable, the most important first. ``estimate`` is how much the metric
        worsens when the variable is shuffled. The other columns are ``std.error``, ``conf.low``
        and ``conf.high``.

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

    def summary(self, digits: int | None = None, *, verbose: bool = False) -> Summary:
        """Return the table, ready to print.

        Parameters
        ----------
        digits : int, optional
            Decimal places; by default 4.
        verbose : bool
            Whether to add the technical lines and notes.
        """
        digits = 4 if digits is None else digits
        table = cells.coefficient_cells(self.table, self._alpha, self._heading, digits)
        notes = *self._caveats, _SHARED_CREDIT
        title = "Permutation importance"
        return shown(Summary(title, self._summary_rows, (table,), notes), verbose)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot each variable's importance, with its interval, for at most 50 variables."""
        from .._summary import plots
        from .._summary.plots import caption

        table = self.table[["estimate", "conf.low", "conf.high"]]
        shown, left_out = plots.strongest(table, table["estimate"], "variables")
        words = f"{self._heading[0].upper()}{self._heading[1:]} when shuffled"
        drawn = plots.forest_plot(shown, f"{words}, with {100 * (1 - self._alpha):g}% interval", ax)
        return caption(drawn, [*left_out, *self._caveats], enlarge=ax is None)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def permutation_importance(
    fit: Fit, request: Request, metric: str, n_repeats: int, alpha: float, rng: Any
) -> Importance:
    """Rank a fit's input variables by the loss in `metric` when each is shuffled."""
    chosen = METRICS[options.choice("metric", metric, _METRIC_NAMES)]
    n_repeats = options.integer("n_repeats", n_repeats, 2)
    alpha = options.number("alpha", alpha, 0, 1)
    seed = options.seed(rng)
    if not named_inputs(fit.encoder, "importance()"):
        raise ValueError("This fit has no input variables to rank. Add variables to the formula.")
    held_out = evaluation_set(fit, request)
    table = _importance_table(held_out, chosen, n_repeats, alpha, seed, request.progress)
    caveats = tuple(display.caveats(held_out, of_importance=True))
    heading = f"{'rise' if chosen.lower_is_better else 'loss'} in {chosen.title}"
    summary_rows = (
        *display.summary_rows(held_out),
        DetailRow("Shuffles", f"{n_repeats} of each variable"),
        ("Intervals", "delta method, treating the fitted model as fixed"),
    )
    return Importance(noted(table, caveats), heading, alpha, summary_rows, caveats)


def _importance_table(
    held_out: EvaluationSet,
    metric: Metric,
    n_repeats: int,
    alpha: float,
    seed: int,
    progress: bool | None,
) -> pd.DataFrame:
    """Return a row for each variable, the most important first."""
    variables = named_inputs(held_out.fit.encoder, _NEEDED_FOR)
    rescorers = [Rescorer(fold.fit, fold.inputs, _NEEDED_FOR) for fold in held_out.folds]
    rows = np.concatenate([fold.rows for fold in held_out.folds])
    rng = np.random.default_rng(seed)
    donors = np.array([np.concatenate([*_donors(held_out, rows, rng)]) for _ in range(n_repeats)])
    intact = _output(held_out, [fold.scores for fold in held_out.folds])

    def drop(weights: EvaluationWeights, shuffled: list[ClassifierOutput]) -> tuple[float, ...]:
        """Return the mean loss in the metric, its standard error, and its confidence limits."""
        baseline, baseline_influence = metric.with_influence(weights, intact)
        measured = [metric.with_influence(weights, output) for output in shuffled]
        direction = -1 if metric.lower_is_better else 1
        drops = direction * (baseline - np.array([value for value, _ in measured]))
        shuffled_influence = np.array([influence for _, influence in measured])

        # A row moves the estimate as itself, and through the rows that were given its value.
        as_itself = shuffled_influence.mean(axis=0)
        as_donor = np.bincount(donors.ravel(), (shuffled_influence - as_itself).ravel(), len(rows))
        std_error, df = weights.std_error(baseline_influence - as_itself - as_donor / n_repeats)
        if weights.counts.max() > 1:  # a row's observations share a donor, and so its noise
            std_error = np.hypot(std_error, drops.std(ddof=1) / np.sqrt(n_repeats))
        margin = stdtrit(df, 1 - alpha / 2) * std_error
        return drops.mean() + 0, std_error, drops.mean() - margin, drops.mean() + margin

    results = {}
    for name in progress_bar(variables, len(variables), "Variables", progress):
        values = variables[name].values(held_out.inputs).iloc[rows]
        shuffled = [
            _output(held_out, _shuffled_scores(held_out, rescorers, name, values.iloc[each]))
            for each in donors
        ]
        found = [drop(each, shuffled) for each in (held_out.weights, *held_out.alternatives)]
        results[name] = *found[0][:2], *union.limits([each[2:] for each in found])
    columns = ["estimate", "std.error", "conf.low", "conf.high"]
    table = pd.DataFrame(results.values(), pd.Index(results, name="variable"), columns)
    return table.sort_values("estimate", ascending=False, kind="stable")


def _donors(held_out: EvaluationSet, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield, by fold, the donors: the rows whose values the fold's rows take.

    They are a systematic sample by population weight, so with equal weights each row gives once.
    """
    population = held_out.weights.population()
    for fold in held_out.folds:
        order = rng.permutation(len(rows))
        reached = np.cumsum((population * fold.readable[rows])[order])
        steps = (np.arange(len(fold.rows)) + rng.random()) / max(len(fold.rows), 1)
        yield rng.permutation(order[np.searchsorted(reached, steps * reached[-1], "right")])


def _shuffled_scores(
    held_out: EvaluationSet, rescorers: list[Rescorer], name: str, values: pd.Series
) -> Iterator[Array]:
    """Yield each fold's final scores, with the variable `name` set to `values`."""
    start = 0
    for fold, rescorer in zip(held_out.folds, rescorers, strict=True):
        own = values.iloc[start : start + len(fold.rows)]
        start += len(own)
        try:
            scores = rescorer(name, own)
        except ValueError as error:
            raise ValueError(
                f"Shuffling {name!r} makes rows that the model cannot score. Compute the term that "
                f"combines it with other variables as a column of the data, and refit. ({error})"
            ) from error
        if fold.fit.rule.gate is not None:
            moved = rescorer.variables[name].with_values(fold.inputs, own)
            scores = np.minimum(scores, fold.fit.rule.gate_scores(moved))
        yield scores


def _output(held_out: EvaluationSet, by_fold: Iterable[Array]) -> ClassifierOutput:
    """Return the output for some scores, with the ties restored that rounding error has broken."""
    scores = np.concatenate(list(by_fold))
    cut = held_out.fit.rule.cut
    on_the_cut = np.abs(scores - cut) < 10.0**-TIE_DECIMALS
    return held_out.output_of(np.where(on_the_cut, cut, scores.round(TIE_DECIMALS)))
