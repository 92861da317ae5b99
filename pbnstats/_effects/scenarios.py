"""The sets of rows that effects are averaged over, as ``at=`` and ``by=`` ask for them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._frame.sample import Array
from .._frame.tables import column
from .._utils.limits import TooLarge
from .._utils.options import choice
from .effects import Averaged, fitted_rows, typical_row
from .grids import label_of
from .inputs import Input, named_inputs

#: The most sets of rows.
_MOST = 100


class Scenario(NamedTuple):
    #: What sets it apart from the others: values by the name of their variable.
    key: dict[str, Any]
    rows: Averaged


def scenarios(fit: Fit, at: Any, by: Any, needed_for: str) -> tuple[list[Scenario], str]:
    """Return them, and what they are in words."""
    fit.rows(needed_for)
    inputs = named_inputs(fit.encoder, needed_for)
    names = _names(by)
    fixed: dict[str, list[Any]] = {}
    if isinstance(at, Mapping) and not set(inputs) <= set(map(str, at)):
        fixed = {choice("variable", str(k), inputs): _values(k, each) for k, each in at.items()}
        at = "overall"
    if both := [name for name in names if name in fixed]:
        raise ValueError(f"{both[0]!r} is in both at and by. Leave it out of one.")
    if isinstance(at, str):
        groups, words = _from_the_fit(fit, at, names, inputs)
    else:
        groups, words = _from_a_table(fit, at, names)
    _check_number(len(groups) * math.prod([len(each) for each in fixed.values()]))

    found = []
    for values in itertools.product(*fixed.values()):
        chosen = dict(zip(fixed, values, strict=True))
        varied = {name: value for name, value in chosen.items() if len(fixed[name]) > 1}
        for key, (rows, weights) in groups:
            for name, value in chosen.items():
                rows = inputs[name].with_values(rows, pd.Series([value]))
            found.append(Scenario(varied | key, Averaged(rows, weights)))
    if names:
        words += f", within each {' and '.join(names)}"
    for name, each in fixed.items():
        words += f", with {name} set to {' or '.join(map(label_of, each))}"
    return found, words


def _names(by: Any) -> list[str]:
    names = [] if by is None else [by] if isinstance(by, str) else by
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError("by must be the name of a column, or a list of names.")
    return list(dict.fromkeys(names))


def _values(name: Any, given: Any) -> list[Any]:
    values = pd.Series([given] if np.ndim(given) == 0 else list(given), dtype=object)
    if values.empty or values.isna().any():
        raise ValueError(f"at gives no value for {name!r}. Give one, or leave it out.")
    return values.drop_duplicates().tolist()


def _from_the_fit(
    fit: Fit, at: str, by: list[str], inputs: dict[str, Input]
) -> tuple[list[Scenario], str]:
    frame = fit.rows("effects")
    population = fit.population()
    columns = {
        name: inputs[name].values(frame.inputs) if name in inputs else frame.values("by", name)
        for name in by
    }
    groups = [(key, population * inside) for key, inside in _groups(columns, population > 0)]
    as_fitted = population is frame.sample.freq_weights
    if choice("at", at, ("overall", "mean", "median")) != "overall":
        found = [
            Scenario(key, Averaged(typical_row(fit, each, at), np.ones(1))) for key, each in groups
        ]
        return found, f"at the {at} of each variable{'' if as_fitted else ' in the population'}"
    found = [Scenario(key, fitted_rows(frame, weights)) for key, weights in groups]
    of_the_fit = f"{sum(len(each.rows.weights) for each in found)} rows of the fit"
    whole = of_the_fit if as_fitted else f"the population, from {of_the_fit}"
    return found, f"averaged over {whole}"


def _from_a_table(fit: Fit, at: Any, by: list[str]) -> tuple[list[Scenario], str]:
    table = fit.encoder.as_rows(at, "at")
    _, complete, rows = fit.encoder.read(table, "at")
    if not len(rows):
        raise ValueError("at has no complete rows. Supply some, or leave it out.")
    columns = {name: column(table, name, "at")[complete] for name in by}
    found = [
        Scenario(key, Averaged(rows[inside], np.ones(inside.sum())))
        for key, inside in _groups(columns, np.ones(len(rows), bool))
    ]
    return found, f"averaged over the {len(rows)} rows given"


def _groups(
    columns: dict[str, pd.Series], counted: Array
) -> Iterator[tuple[dict[str, Any], Array]]:
    """Yield each combination of values that some `counted` row has, and which rows have it."""
    if not columns:
        yield {}, counted
        return
    table = pd.DataFrame({name: values.reset_index(drop=True) for name, values in columns.items()})
    groups = table[counted].groupby(list(columns), observed=True)
    if not groups.ngroups:
        raise ValueError("by is missing in every row that stands for the population.")
    _check_number(groups.ngroups)
    for values, rows in groups:
        inside = np.zeros(len(table), bool)
        inside[rows.index] = True
        yield dict(zip(columns, values, strict=True)), inside


def _check_number(number: float) -> None:
    if number > _MOST:
        raise TooLarge(
            f"at and by ask for {number:,.0f} sets of effects, and the limit is {_MOST}. For a "
            "numeric variable, give a few values, as in at={'age': [30, 50]}."
        )
