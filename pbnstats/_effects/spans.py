"""Vary an input of any model, by scoring the changed rows: for plots, trees and networks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._frame.sample import Array, moments
from .._inference.estimates import variable_changes
from .._learners.linear import LinearModel
from .effects import Averaged, Link, typical_row, weighted_median
from .finite_differences import JUMP_STEP, Levels, around, level_effects, out_to_seen
from .inputs import Input, has_inputs, named_inputs

#: A column of a raw table that has more distinct texts than this is no factor.
MOST_LEVELS = 100
#: The variables are ranked on this many rows, and only so many of a model without coefficients.
_ROWS_TRIED = 300
_MOST_RANKED = 200


@dataclass(frozen=True)
class Span:
    """An input variable, and the values that it takes."""

    input: Input
    #: One for each level, with its name in `labels`; or a number's distinct values, sorted.
    values: pd.Series
    labels: tuple[str, ...] | None = None
    spread: float = 0.0
    #: Whether a term may refuse a value between those.
    needs_seen_values: bool = False

    @property
    def name(self) -> str:
        return self.input.variable.name

    @property
    def effects(self) -> list[str]:
        return [self.name] if self.labels is None else level_effects(self.name, self.labels)

    def mean_effects(self, fit: Fit, rows: Averaged, link: Link) -> Array:
        """Return its `effects`. A slope is over a wide step, since a tree has no derivative."""

        def outcome(inputs: Any, values: pd.Series) -> Array:
            score = fit.scores(self.input.with_values(inputs, values))[0]
            return score if link is None else link(score)

        if self.labels is not None:
            each = (self.values.iloc[[j]] for j in range(len(self.values)))
            means = np.array(
                [np.average(outcome(rows.inputs, v), weights=rows.weights) for v in each]
            )
            return means[1:] - means[0]
        seen = self.values.to_numpy(float)
        at = self.input.values(rows.inputs).to_numpy(float, na_value=np.nan)
        at = np.where(np.isnan(at), np.median(seen), at)
        low, high = out_to_seen(*around(at, JUMP_STEP * self.spread, seen), seen)
        rise = outcome(rows.inputs, pd.Series(high)) - outcome(rows.inputs, pd.Series(low))
        return np.array([np.average(rise / (high - low), weights=rows.weights)])


def spans(fit: Fit, needed_for: str) -> dict[str, Span]:
    """Return, by name, the variables that vary."""
    frame = fit.rows(needed_for)
    inputs = named_inputs(fit.encoder, needed_for)
    found = _of_table(fit, inputs) if frame.is_raw else _of_changes(fit, inputs)
    return {span.name: span for span in found}


def by_strength(fit: Fit) -> list[str]:
    """Return the variables, first those whose shuffling moves the scores most.

    There are none if the model cannot be given made-up rows, or if it has very many.
    """
    frame = fit.rows("the variables")
    if not has_inputs(fit.encoder) or fit.encoder.model_spec.not_rowwise:
        return []
    if not isinstance(fit.model, LinearModel) and len(fit.encoder.variables) > _MOST_RANKED:
        return []
    rng = np.random.default_rng(0)
    rows, donors = (
        frame.inputs[at] for at in rng.integers(len(frame.inputs), size=(2, _ROWS_TRIED))
    )
    intact = fit.scores(rows)[0]
    moves = {}
    for name, span in spans(fit, "The variables").items():
        with contextlib.suppress(ValueError):  # a term refuses some of the shuffled rows
            moved = span.input.with_values(rows, span.input.values(donors))
            moves[name] = np.abs(fit.scores(moved)[0] - intact).mean()
    return sorted((name for name in moves if moves[name]), key=lambda name: -moves[name])


def typical(fit: Fit, weights: Array, centre: str = "median") -> Any:
    """Return one row of inputs: each number's "median" or "mean", and each commonest level."""
    frame = fit.rows("a typical row")
    if not frame.is_raw:
        return typical_row(frame, variable_changes(fit), weights, centre)[None]
    row = frame.inputs[np.array([weights.argmax()])]
    for span in spans(fit, "A typical row").values():
        values = span.input.values(frame.inputs)
        known = values.notna().to_numpy() & (weights > 0)
        if not known.any():
            continue
        if span.labels is not None:
            value = pd.Series(weights[known]).groupby(values[known].to_numpy()).sum().idxmax()
        elif centre == "mean":
            value = np.average(values[known].to_numpy(float), weights=weights[known])
        else:
            value = weighted_median(values[known].to_numpy(float), weights[known])
        row = span.input.with_values(row, pd.Series([value]))
    return row


def _of_changes(fit: Fit, inputs: dict[str, Input]) -> Iterator[Span]:
    frame = fit.rows("effects")
    for change in variable_changes(fit):
        j = change.columns.variable
        own = inputs.get(change.name) or Input(fit.encoder.variables[j], j)  # or it is a marker
        if isinstance(change, Levels):
            yield Span(own, own.variable.values(change.values.astype(float)), change.labels)
        else:
            seen = pd.Series(np.unique(frame.inputs[frame.known(j), j]))
            yield Span(own, seen, None, change.spread, change.needs_seen_values)


def _of_table(fit: Fit, inputs: dict[str, Input]) -> Iterator[Span]:
    frame = fit.rows("effects")
    for own in inputs.values():
        values = own.values(frame.inputs)
        known = values.notna().to_numpy()
        distinct = values[known].drop_duplicates()
        is_number = pd.api.types.is_any_real_numeric_dtype(values)
        if is_number and len(distinct) > 1:
            _, spread = moments(
                values[known].to_numpy(float)[:, None], frame.sample.total_weights[known]
            )
            yield Span(own, distinct.sort_values(), None, float(spread[0]))
        elif 1 < len(distinct) <= MOST_LEVELS:
            by_text = None if isinstance(values.dtype, pd.CategoricalDtype) else _as_text
            distinct = distinct.sort_values(key=by_text)
            yield Span(own, distinct, tuple(map(str, distinct)))


def _as_text(values: pd.Series) -> pd.Series:
    return values.astype(str)
