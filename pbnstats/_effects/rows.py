"""The rows that effects are averaged over, as ``at=`` and ``by=`` ask for them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._diagnostics.note import Note
from .._formula.response import has_counts, read_counts
from .._frame.model_frame import ModelFrame
from .._frame.sample import Array
from .._frame.sampling_design import SamplingDesign
from .._frame.tables import column
from .._frame.variables import as_columns
from .._model_selection.fingerprints import as_numbers
from .._model_selection.ordering import systematic_sample
from .._utils.limits import TooLarge
from .._utils.options import choice
from .grids import label_of, variable_grids
from .inputs import Input, named_inputs

#: Effects are averaged over at most this many rows, spread evenly over the data.
MOST_ROWS = 20_000
#: The most combinations of the values in `at` and `by`.
_MOST_SCENARIOS = 100
GAPS = Note(
    "gaps-in-plot",
    "Nothing is drawn where a term is undefined, or the prediction is not estimable.",
)


class WeightedRows(NamedTuple):
    """Rows to average effects over: inputs, (rows, variables), and weights, (rows,)."""

    inputs: Array
    weights: Array


#: One combination of the values in `at` and `by`, by variable, and its rows.
Scenario: TypeAlias = tuple[dict[str, Any], WeightedRows]


def fitted_rows(frame: ModelFrame, weights: Array) -> WeightedRows:
    """Return the training rows with positive weight, or a systematic sample of `MOST_ROWS`."""
    has_weight = weights > 0
    if has_weight.sum() <= MOST_ROWS:
        return WeightedRows(frame.inputs[has_weight], weights[has_weight])
    chosen = systematic_sample(as_numbers(frame.sample.x), weights, MOST_ROWS)
    return WeightedRows(frame.inputs[chosen], np.ones(len(chosen)))


def typical_row(fit: Fit, weights: Array, centre: str = "median") -> Any:
    """Return one row of inputs: each numeric variable's "median" or "mean", and each factor's mode.

    Missing values are left out of each. In a raw table, a column that has no grid or no value
    keeps its value from the row with the largest weight.
    """
    frame = fit.rows("a typical row")
    grids = variable_grids(fit, "A typical row")
    row = frame.inputs[np.array([weights.argmax()])]
    for name, own in named_inputs(fit.encoder, "A typical row").items():
        grid = grids.get(name)
        if grid is None and frame.is_raw:
            continue
        own = own if grid is None else grid.input
        x = own.numbers(frame.inputs)
        x, known_weights = x[~np.isnan(x)], weights[~np.isnan(x)]
        if not known_weights.any():
            if frame.is_raw:
                continue
            value = own.filler
        elif grid is not None and grid.labels is not None:
            value = grid.level_values[np.bincount(grid.level_of(x), known_weights).argmax()]
        elif own.variable.levels is not None:
            value = float(np.bincount(x.astype(int), known_weights).argmax())
        elif centre == "mean" and not (grid and grid.only_observed):
            value = np.average(x, weights=known_weights)
        else:
            value = _weighted_median(x, known_weights)
        row = own.with_numbers(row, value)
    return row


def row_for_plots(fit: Fit) -> Any:
    """Return the typical row; or, if its prediction is not estimable, the nearest training row."""
    frame = fit.rows("a typical row")
    row = typical_row(fit, frame.sample.total_weights)
    if fit.encoder.null_space is None or not np.isnan(scores_where_defined(fit, row)).any():
        return row
    spread = frame.inputs.std(axis=0)
    differences = (frame.inputs - row) / np.where(spread > 0, spread, 1)
    is_factor = [each.levels is not None for each in fit.encoder.variables]
    distances = np.where(is_factor, differences != 0, differences**2).sum(axis=1)
    return frame.inputs[[distances.argmin()]]


def scores_where_defined(fit: Fit, inputs: Array) -> Array:
    """Return the final scores of made-up rows; NaN where undefined or not estimable."""
    if fit.rows("a plot").is_raw:
        return fit.scores(inputs).min(axis=0)
    table = pd.DataFrame(as_columns(fit.encoder.variables, inputs))
    rows = fit.encoder.read_inputs(table, "the plot's grid", unseen={})
    rows = rows.keeping(fit.encoder.model_spec.finite_rows(rows.inputs))
    rows = rows.keeping(fit.encoder.estimable(rows))
    scores = np.full(len(inputs), np.nan)
    scores[rows.complete] = fit.scores(rows.inputs).min(axis=0)
    return scores


def _weighted_median(x: Array, weights: Array) -> float:
    """Return the least of `x` that has half of the weight at or under it."""
    order = np.argsort(x)
    return x[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]]


def scenarios(fit: Fit, at: Any, by: Any, needed_for: str) -> tuple[list[Scenario], str]:
    """Return the sets of rows that `at` and `by` ask for, and a description for the summary."""
    fit.rows(needed_for)
    inputs = named_inputs(fit.encoder, needed_for)
    names = _by_names(by)
    fixed: dict[str, list[Any]] = {}
    if isinstance(at, Mapping) and not set(inputs) <= set(map(str, at)):
        fixed = {choice("variable", str(k), inputs): _at_values(k, each) for k, each in at.items()}
        at = "overall"
    if both := [name for name in names if name in fixed]:
        raise ValueError(f"{both[0]!r} is in both at and by. Leave it out of one.")
    if isinstance(at, str):
        subgroups, description = _from_training_rows(fit, at, names, inputs)
    else:
        subgroups, description = _from_table(fit, at, names)
    _check_n_scenarios(len(subgroups) * math.prod([len(each) for each in fixed.values()]))

    found = []
    for values in itertools.product(*fixed.values()):
        chosen = dict(zip(fixed, values, strict=True))
        varied = {name: value for name, value in chosen.items() if len(fixed[name]) > 1}
        for key, (rows, weights) in subgroups:
            for name, value in chosen.items():
                rows = inputs[name].with_value(rows, value)
            found.append((varied | key, WeightedRows(rows, weights)))
    if names:
        description += f", within each {' and '.join(names)}"
    for name, each in fixed.items():
        description += f", with {name} set to {' or '.join(map(label_of, each))}"
    return found, description


def _by_names(by: Any) -> list[str]:
    names = [] if by is None else [by] if isinstance(by, str) else by
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError("by must be the name of a column, or a list of names.")
    return list(dict.fromkeys(names))


def _at_values(name: Any, given: Any) -> list[Any]:
    values = pd.Series([given] if np.ndim(given) == 0 else list(given), dtype=object)
    if values.empty or values.isna().any():
        raise ValueError(f"at gives no value for {name!r}. Give one, or leave it out.")
    return values.drop_duplicates().tolist()


def _from_training_rows(
    fit: Fit, at: str, by: list[str], inputs: dict[str, Input]
) -> tuple[list[Scenario], str]:
    frame = fit.rows("effects")
    population = fit.population()
    columns = {
        name: inputs[name].values(frame.inputs) if name in inputs else frame.values("by", name)
        for name in by
    }
    subgroups = [(key, population * inside) for key, inside in _subgroups(columns, population > 0)]
    as_fitted = population is frame.sample.freq_weights
    if choice("at", at, ("overall", "mean", "median")) != "overall":
        found = [
            (key, WeightedRows(typical_row(fit, each, at), np.ones(1))) for key, each in subgroups
        ]
        return found, f"at the {at} of each variable{'' if as_fitted else ' in the population'}"
    found = [(key, fitted_rows(frame, weights)) for key, weights in subgroups]
    training_rows = f"{sum(len(rows.weights) for _, rows in found)} training rows"
    whole = training_rows if as_fitted else f"the population, as represented by {training_rows}"
    return found, f"averaged over {whole}"


def _from_table(fit: Fit, at: Any, by: list[str]) -> tuple[list[Scenario], str]:
    """Return the rows of `at`, weighted by any of the fit's columns of weights or counts."""
    encoder = fit.encoder
    table = encoder.as_rows(at, "at")
    _, complete, rows = encoder.read_inputs(table, "at")
    design = SamplingDesign.for_new_table(
        table, {**fit.spec.arguments, "groups": None, "strata": None}
    )
    weights = design.total_weights
    is_weighted = bool(design.columns)
    if has_counts(encoder.terms) and set(encoder.terms.label_aliases) <= set(map(str, table)):
        weights, is_weighted = weights * read_counts(encoder.terms, table).sum(axis=1), True
    weights = weights[complete]
    has_weight = weights > 0
    if not has_weight.any():
        raise ValueError("at has no complete rows with a weight. Supply some, or leave it out.")
    columns = {name: column(table, name, "at")[complete] for name in by}
    found = [
        (key, WeightedRows(rows[inside], weights[inside]))
        for key, inside in _subgroups(columns, has_weight)
    ]
    description = f"averaged over the {has_weight.sum()} rows given"
    if is_weighted:
        return found, f"{description}, with their weights"
    return (
        found,
        description if fit.sample_sizes.weighting is None else f"{description}, unweighted",
    )


def _subgroups(
    columns: dict[str, pd.Series], has_weight: Array
) -> Iterator[tuple[dict[str, Any], Array]]:
    """Yield each combination of values among the rows with weight, and a mask of its rows."""
    if not columns:
        yield {}, has_weight
        return
    table = pd.DataFrame({name: values.reset_index(drop=True) for name, values in columns.items()})
    subgroups = table[has_weight].groupby(list(columns), observed=True)
    if not subgroups.ngroups:
        raise ValueError("by is missing in every row that is averaged over. Give another column.")
    _check_n_scenarios(subgroups.ngroups)
    for values, rows in subgroups:
        inside = np.zeros(len(table), bool)
        inside[rows.index] = True
        yield dict(zip(columns, values, strict=True)), inside


def _check_n_scenarios(number: float) -> None:
    if number > _MOST_SCENARIOS:
        raise TooLarge(
            f"at and by ask for {number:,.0f} sets of effects, and the limit is {_MOST_SCENARIOS}. "
            "For a numeric variable, give a few values, as in at={'age': [30, 50]}."
        )
