"""A fit's predictions for rows, and their standard errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._frame.columns import UnseenLevel
from .._frame.estimability import not_estimable
from .._frame.extent import is_notable
from .._frame.model_frame import NewRows
from .._frame.sample import Array
from .._inference import estimates, union
from .._inference.estimates import withholding
from .._inference.hypotheses import quantile
from .._methods.margins import MarginsPbN
from .._nuisance.balance import row_weights
from .._optimize.losses import Loss
from .._summary.noted import noted
from .._utils.options import choice
from .fit import Fit

#: By the sum of 1 if the boundary rejects a row, and 2 if the gate does.
_REJECTED_BY = ["none", "boundary", "gate", "both"]
#: The step, in standard errors, of the difference quotient behind the delta method.
_STEP = 1e-4


@dataclass(frozen=True, repr=False, eq=False)
class Prediction:
    """Predictions with their standard errors and intervals, from `Results.get_prediction`.

    Every series and table has the index of the rows that were predicted for.

    Examples
    --------
    >>> list(res.get_prediction({"x1": 1.0, "x2": 0.5}).summary_frame())
    ['mean', 'mean_se', 'mean_ci_lower', 'mean_ci_upper']
    """

    _score: pd.Series
    _error: Array
    #: From the boundary's score to what is predicted.
    _link: Callable[[Array], Array]
    _df: float
    #: The predictions of the other fits of a range.
    _others: tuple[Prediction, ...] = ()
    _notes: tuple[Note, ...] = ()

    @property
    def predicted_mean(self) -> pd.Series:
        """The predicted probabilities or scores."""
        mean = pd.Series(self._link(self._score.to_numpy()), self._score.index, name="mean")
        return noted(mean, self._notes)

    @property
    def se_mean(self) -> pd.Series:
        """The standard errors of the predictions, by the delta method."""
        errors = (self._moved(_STEP) - self._moved(-_STEP)) / (2 * _STEP)
        return noted(errors.rename("mean_se"), self._notes)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the confidence limits of the predictions, in columns 0 and 1.

        An interval is computed for the score, and then transformed to a probability if need be.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.
        """
        sides = -quantile(alpha, self._df), quantile(alpha, self._df)
        ends = [np.column_stack([*map(each._moved, sides)]) for each in (self, *self._others)]
        return noted(pd.DataFrame(union.limits(ends), self._score.index), self._notes)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return a table of the predictions, their standard errors and their confidence limits.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.
        """
        values = np.column_stack([self.predicted_mean, self.se_mean, self.conf_int(alpha)])
        names = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        return noted(pd.DataFrame(values, self._score.index, names), self._notes)

    @property
    def _withheld(self) -> bool:
        """Whether some row has a prediction, and no standard error."""
        errors = sum(each._error for each in (self, *self._others))
        return bool((np.isnan(errors) & self._score.notna().to_numpy()).any())

    def _moved(self, errors: float) -> pd.Series:
        moved = self._score.to_numpy() + errors * self._error
        return pd.Series(self._link(moved), self._score.index)

    def __repr__(self) -> str:
        return repr(self.summary_frame())


class NewRowsReader:
    """Reads the rows to predict for, and keeps notes on those that are unscored or unusual."""

    def __init__(
        self, unknown: str, way_out: str = 'unknown="missing"', strict: bool = False
    ) -> None:
        """With `strict`, even a single row that lacks an input gets a warning."""
        self._strict = strict
        self._way_out = way_out
        is_error = choice("unknown", unknown, ("error", "missing")) == "error"
        self._rows: dict[str, Array] | None = None if is_error else {}
        self._checks: tuple[Note, ...] = ()

    def read(self, fit: Fit, new: Any, for_intervals: bool = False) -> NewRows:
        """Read the rows. Intervals need estimable rows, even if the fit predicts for others."""
        encoder = fit.encoder
        try:
            rows = encoder.read_inputs(new, "new", self._rows)
        except UnseenLevel as error:
            raise UnseenLevel(
                f"{error} Or leave those rows without a prediction, with {self._way_out}."
            ) from None
        self._checks = tuple(self._incomplete(fit, new, rows))
        if encoder.extents is not None:
            self._checks += tuple(encoder.extents.notes(encoder.variables, rows.inputs))
        kept = encoder.estimable(rows) if for_intervals else encoder.predictable(rows)
        if not kept.all():
            first = rows.row_index[rows.complete][~kept][0]
            what = f"The predictions for {(~kept).sum()} of {len(rows.complete)} rows"
            text = not_estimable(f"{what}, such as row {first},")
            self._checks += (Note.warning("not-estimable", text),)
        return rows.keeping(kept)

    def _incomplete(self, fit: Fit, new: Any, rows: NewRows) -> Iterator[Note]:
        incomplete = ~rows.complete & ~self._unseen
        count, total = incomplete.sum(), len(incomplete)
        if not (is_notable(count, total) or (count and self._strict)):
            return
        table = fit.encoder.as_rows(new, "new").iloc[incomplete]
        needed = table.columns.map(str).isin(fit.encoder.terms.aliases)
        gaps = table.loc[:, needed].isna()
        causes = [f"{name} ({n})" for name, n in gaps.sum().nlargest(8).items() if n]
        if n_others := count - gaps.any(axis=1).sum():
            causes.append(f"the value of a term in the formula ({n_others})")
        yield Note.warning(
            "unscored-rows",
            f"{count} rows lack an input, out of {total}, and so have no prediction. The missing "
            f"values are in {', '.join(causes)}. Fill in those values, or drop the rows.",
        )

    @property
    def _unseen(self) -> Any:
        """Whether each row has a level that the fit has not seen."""
        return np.any(list((self._rows or {}).values()), axis=0)

    @property
    def notes(self) -> tuple[Note, ...]:
        if not self._rows:
            return self._checks
        each = ", ".join(f"{name} ({rows.sum()})" for name, rows in self._rows.items())
        total = len(next(iter(self._rows.values())))
        text = (
            f"No prediction for {self._unseen.sum()} of {total} rows, which have a level that the "
            f"fit has not seen: {each}."
        )
        return Note.warning("unseen-levels", text), *self._checks


def predict(fit: Fit, new: Any, which: str, reader: NewRowsReader | None = None) -> pd.Series:
    return mean_prediction([fit], new, which, reader)


def mean_prediction(
    fits: Sequence[Fit], new: Any, which: str, reader: NewRowsReader | None
) -> pd.Series:
    """Predict from the mean score of fits to imputed data sets, or from the score of one fit."""
    choice("which", which, ("prob", "linear", "class", "rejected_by"))
    indexes, scores = zip(*(_scores(fit, new, reader) for fit in fits), strict=True)
    if not all(indexes[0].equals(each) for each in indexes[1:]):
        raise ValueError("The fits have different rows. Give the rows to predict for.")
    cut = float(np.mean([fit.rule.cut for fit in fits]))
    converted = _converted(fits[0], np.mean(scores, axis=0), which, cut)
    return pd.Series(converted, indexes[0], name=which)


def with_errors(fit: Fit, new: Any, which: str, reader: NewRowsReader) -> Prediction:
    choice("which", which, ("prob", "linear"))
    estimates.require_standard_errors(fit)
    if new is None:
        frame = fit.rows("predictions on them", "give the rows to predict for")
        index = frame.index
        complete = np.ones(len(index), dtype=bool)
        inputs = frame.inputs[frame.as_given]
        matrix = frame.matrix[frame.as_given]
    else:
        index, complete, inputs = reader.read(fit, new, for_intervals=True)
        matrix = fit.encoder.matrix(inputs, index[complete])

    def prediction(fit: Fit) -> Prediction:
        variance = matrix.quadratic(estimates.covariance_for(fit, which).cov()[None])[0]
        score, error, gate_score = np.full((3, len(index)), np.nan)
        score[complete] = fit.model(matrix)
        error[complete] = withholding(fit).masked(np.sqrt(np.abs(variance)), matrix.x)
        gate_score[complete] = fit.rule.gate_scores(inputs)
        link = partial(on_scale, fit.settings.loss, which, gate_score)
        return Prediction(pd.Series(score, index), error, link, estimates.interval_df(fit))

    own, *others = map(prediction, fit.over_range())
    return replace(own, _others=tuple(others))


def augment(fit: Fit, new: Any, reader: NewRowsReader) -> pd.DataFrame:
    _, scores = _scores(fit, new, reader)
    kinds = ["linear", "prob", "class", *(["rejected_by"] if fit.rule.gate is not None else [])]
    added = {f".{which}": _converted(fit, scores, which, fit.rule.cut) for which in kinds}
    if new is None:
        frame = fit.rows("augment()")
        rows = frame.data[frame.used]
        if fit.sigma is not None:
            added[".sigma"] = fit.sigma[0, frame.as_given].copy()
        if isinstance(fit.method, MarginsPbN):
            added[".weight"] = row_weights(fit)
    else:
        rows = fit.encoder.as_rows(new, "new")
    taken = rows.columns.intersection(list(added))
    if len(taken):
        raise ValueError(f"The data already has a column {taken[0]!r}. Rename or drop it first.")
    return rows.assign(**added)


def sigma(fit: Fit) -> pd.Series | None:
    if not fit.has_sigma:
        return None
    frame = fit.rows("the values of sigma")
    assert fit.sigma is not None
    return pd.Series(fit.sigma[0, frame.as_given].copy(), frame.index, name="sigma")


def on_scale(loss: Loss, which: str, gate_score: Array | float, boundary: Array) -> Array:
    """Return the final score if `which` is "linear", and its probability if "prob"."""
    score = np.minimum(boundary, gate_score)
    return loss.probability(score) if which == "prob" else score


def _scores(fit: Fit, new: Any, reader: NewRowsReader | None = None) -> tuple[pd.Index, Array]:
    """Return the rows' index, and their `Fit.scores`, which are NaN for an incomplete row."""
    if new is None:
        frame = fit.rows("predictions on them", "give the rows to predict for")
        return frame.index, fit.fitted_scores(frame.as_given)
    index, complete, inputs = reader.read(fit, new) if reader else fit.encoder.read(new, "new")
    scores = np.full((2, len(index)), np.nan)
    scores[:, complete] = fit.scores(inputs, index[complete])
    return index, scores


def _converted(fit: Fit, scores: Array, which: str, cut: float) -> Any:
    boundary, gate = scores
    final = scores.min(axis=0)
    if which == "rejected_by":
        codes = np.where(np.isnan(final), -1, (boundary < cut) + 2 * (gate < cut))
        return pd.Categorical.from_codes(codes, _REJECTED_BY)
    if which == "class":
        return fit.encoder.labels.decode(final - cut)
    return on_scale(fit.settings.loss, which, gate, boundary)
