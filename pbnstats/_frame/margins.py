"""Known means and shares of the population, and the columns of the rows that they are means of."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._nuisance.raking import Margin
from .._utils.limits import TooLarge
from .._utils.options import listing, suggest
from . import columns
from .arrays import ArrayLayout
from .columns import level_numbers, spelling
from .sample import Array
from .sparse import has_sparse
from .tables import column

#: By column: its mean, or the share of each of some levels.
Margins: TypeAlias = dict[Any, float | dict[Any, float]]

#: What the levels that have no share of their own are called together.
_REST = "(other)"
#: Shares may miss a sum of 1 by what their rounding allows, taken as within these limits.
_LEAST_SLACK = 0.002
_MOST_SLACK = 0.025
#: Shares that leave less than this leave nothing.
_NOTHING = 1e-9
#: Every resample solves for this many means and shares at most.
_MOST_MARGINS = 500
_EXAMPLE = "margins={'age': 47.1, 'sex': {'f': 0.52, 'm': 0.48}}"


class MarginTable(NamedTuple):
    """Each margin as the mean of a column."""

    margins: tuple[Margin, ...]
    #: (rows, margins); and (margins,).
    values: Array
    known: Array


def checked_margins(given: Any) -> Margins:
    """Return the argument as plain dicts and floats, having checked all that needs no rows."""
    if not isinstance(given, Mapping | pd.Series):
        raise TypeError(
            "margins must be a dict of the population's known means and shares, such as "
            f"{_EXAMPLE}; got {type(given).__name__}. For marginal effects, use res.get_margeff()."
        )
    if not len(given):
        raise ValueError(f"margins is empty. Give some, such as {_EXAMPLE}, or leave it out.")
    return {name: _mean_or_shares(name, value) for name, value in _items("margins", given)}


def margin_columns(
    margins: Margins, data: pd.DataFrame, layout: ArrayLayout | None
) -> dict[Any, pd.Series]:
    """Return each margin's column: numbers for a mean, and a categorical for shares."""
    if has_sparse(data):
        raise ValueError(
            "margins needs columns, but this model is handed a sparse matrix as it is. Give the "
            "inputs as a dense array or a table."
        )
    found = {}
    for key, known in margins.items():
        values = column(data, _column_name(key, layout))
        if isinstance(known, dict):
            found[key] = columns.interpret(values, factor=True)
        else:
            remedy = "A single number is a mean; for a factor, give a dict of its levels' shares."
            found[key] = columns.numbers(values, remedy)
    names = pd.Index([values.name for values in found.values()])
    if names.has_duplicates:
        raise ValueError(
            f"margins has the column {names[names.duplicated()][0]!r} twice. Keep one."
        )
    return found


def margin_table(margins: Margins, found: Mapping[Any, pd.Series]) -> MarginTable:
    """`found` has the `margin_columns` of the rows that are fitted."""
    count = sum(len(known) if isinstance(known, dict) else 1 for known in margins.values())
    if count > _MOST_MARGINS:
        raise TooLarge(
            f"margins has {count:,} means and shares, and the limit is {_MOST_MARGINS}. Give the "
            "shares of the commoner levels only; the rest are pooled."
        )
    parts: list[tuple[Margin, Array, Any]] = []
    for key, known in margins.items():
        values = found[key]
        if isinstance(known, dict):
            parts += _levels(values, known)
        else:
            parts.append((Margin(values.name), values.to_numpy(), known))
    names, each, knowns = zip(*parts, strict=True)
    return MarginTable(names, np.column_stack(each).astype(float), np.array(knowns))


def _items(what: str, given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, pd.Series) and given.index.has_duplicates:
        twice = listing(given.index[given.index.duplicated()][:1])
        raise ValueError(f"{twice} is twice in {what}. Keep one.")
    return list(given.items())


def _mean_or_shares(name: Any, given: Any) -> float | dict[Any, float]:
    what = f"the margin of {name!r}"
    if not isinstance(given, Mapping | pd.Series):
        if not _is_number(given):
            raise ValueError(
                f"The margin of {name!r} must be a finite number, which is its mean, or a dict of "
                f"its levels' shares; got {given!r}."
            )
        return float(given)
    shares = dict(_items(what, given))
    if not shares:
        raise ValueError(f"The margin of {name!r} has no levels. Give some, or leave it out.")
    for level, share in shares.items():
        if spelling(level) is None:
            raise ValueError(
                f"The margin of {name!r} has a share of missing values, but such rows are dropped. "
                "Give the shares of the other levels, or make a level of the missing values."
            )
        if not _is_number(share) or share < 0:
            raise ValueError(
                f"In {what}, the share of {level!r} must be a number from 0 to 1; got {share!r}."
            )
    shares = {level: float(share) for level, share in shares.items()}
    total = math.fsum(shares.values())
    if total > 1 + _slack(shares):
        raise ValueError(
            f"The shares of {name!r} add up to {total:.6g}, which is over 1. Give proportions: "
            "divide percentages by 100, and counts by the size of the population."
        )
    return shares


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _slack(shares: Mapping[Any, float]) -> float:
    """Return how far from 1 the shares of all levels could add up, to judge by their digits."""
    in_percent = all(share == round(share, 2) for share in shares.values())
    rounding = len(shares) * (0.005 if in_percent else 0.0005)
    return min(max(rounding, _LEAST_SLACK), _MOST_SLACK) + _NOTHING


def _column_name(key: Any, layout: ArrayLayout | None) -> str:
    """Of inputs given as an array, a whole number that names no column is a position."""
    if layout is None or key in layout.names or not isinstance(key, numbers.Integral):
        return str(key)
    if not 0 <= int(key) < len(layout.names):
        raise ValueError(
            f"margins has the position {key}, but the inputs have {len(layout.names)} columns. "
            "Count them from 0, or give a name."
        )
    return str(layout.names[int(key)])


def _levels(values: pd.Series, shares: dict[Any, float]) -> Iterator[tuple[Margin, Array, float]]:
    """Yield the margin, the indicator and the share of each level, and of any others together."""
    name = values.name
    values = values.cat.remove_unused_categories()
    levels = values.cat.categories.tolist()
    by_place: dict[int, float] = {}
    for level, share in shares.items():
        place = _place(level, levels)
        if place in by_place:
            raise ValueError(f"{levels[place]!r} is twice in the margin of {name!r}. Keep one.")
        if place is not None:
            by_place[place] = share
        elif share:
            raise ValueError(
                f"The margin of {name!r} has the level {level!r}, which no row that is fitted has. "
                f"{suggest(level, levels)} If the rows do lack it, add its share to a like level's."
            )

    total = math.fsum(by_place.values())
    others = [level for place, level in enumerate(levels) if place not in by_place]
    if others and total > 1 - _NOTHING:
        raise ValueError(
            f"The shares of {name!r} add up to {total:.6g}, and leave nothing for "
            f"{listing(others)}, which the rows have too. Give those a share, or drop their rows."
        )
    if not others and total < 1 - _slack(shares):
        raise ValueError(
            f"The shares of {name!r} add up to {total:.6g}, but the rows have no other level. "
            "Check them; or add the share of a level that the rows lack to a like level's."
        )
    codes = values.cat.codes.to_numpy()
    for place, share in by_place.items():
        yield Margin(name, _text(levels[place])), codes == place, share if others else share / total
    if others:
        rest = _text(others[0]) if len(others) == 1 else _REST
        yield Margin(name, rest), ~np.isin(codes, list(by_place)), 1 - total


def _place(level: Any, levels: list[Any]) -> int | None:
    """Find a level by its value; or else by its spelling, since the keys of JSON are all text."""
    place = int(level_numbers(pd.Series([level], dtype=object), levels)[0][0])
    if place >= 0:
        return place
    return next((j for j, known in enumerate(levels) if _text(known) == _text(level)), None)


def _text(level: Any) -> str:
    return str(level) if isinstance(level, bool | np.bool_) else str(spelling(level))
