"""Read the argument `margins`: known population means and shares, the targets of raking."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._nuisance.raking import Margin
from .._utils.limits import TooLarge
from .._utils.options import quoted_list, suggest
from . import columns
from .arrays import ArrayLayout, has_sparse
from .columns import level_numbers, spelling
from .sample import Array
from .tables import column

#: For each column: its population mean, or the population shares of some of its levels.
Margins: TypeAlias = dict[Any, float | dict[Any, float]]

#: The name for all the levels that have no share of their own, pooled.
_OTHER_LEVELS = "(other)"
#: Rounded shares may not sum to exactly 1. The tolerance for that lies within these limits.
_MIN_TOLERANCE = 0.002
_MAX_TOLERANCE = 0.025
#: A remaining share below this counts as zero.
_NEGLIGIBLE_SHARE = 1e-9
#: The maximum number of means and shares, since raking is repeated in every resample.
_MAX_MARGINS = 500
_EXAMPLE = "margins={'age': 47.1, 'sex': {'f': 0.52, 'm': 0.48}}"


class MarginTable(NamedTuple):
    """The margins as constraints: column j of `values` has the population mean ``known[j]``."""

    margins: tuple[Margin, ...]
    #: (rows, margins); and (margins,).
    values: Array
    known: Array


def checked_margins(given: Any) -> Margins:
    """Return `margins` as plain dicts and floats, after the checks that need no data."""
    if not isinstance(given, Mapping | pd.Series):
        raise TypeError(
            "margins must be a dict of the population's known means and shares, such as "
            f"{_EXAMPLE}, or a table of rows from the population; got {type(given).__name__}. For "
            "marginal effects, use res.get_margeff()."
        )
    if not len(given):
        raise ValueError(f"margins is empty. Give some, such as {_EXAMPLE}, or leave it out.")
    return {name: _mean_or_shares(name, value) for name, value in _items("margins", given)}


def require_dense(data: pd.DataFrame) -> None:
    """Raise an error if the training rows are sparse, and so have no columns for margins."""
    if has_sparse(data):
        raise ValueError(
            "margins cannot be used with a sparse matrix of inputs. Give the "
            "inputs as a dense array or a table."
        )


def margin_columns(
    margins: Margins, data: pd.DataFrame, layout: ArrayLayout | None
) -> dict[Any, pd.Series]:
    """Return each margin's column: numbers for a mean, and a categorical for shares."""
    require_dense(data)
    by_margin = {}
    for key, known in margins.items():
        values = column(data, column_name(key, layout))
        if isinstance(known, dict):
            by_margin[key] = columns.interpret(values, factor=True)
        else:
            remedy = "A single number is a mean; for a factor, give a dict of its levels' shares."
            by_margin[key] = columns.as_floats(values, remedy)
    names = pd.Index([values.name for values in by_margin.values()])
    if names.has_duplicates:
        raise ValueError(
            f"margins has the column {names[names.duplicated()][0]!r} twice. Keep one."
        )
    return by_margin


def margin_table(margins: Margins, by_margin: Mapping[Any, pd.Series]) -> MarginTable:
    """Return the raking constraints. `by_margin` has the `margin_columns` of the fitted rows."""
    count = sum(len(known) if isinstance(known, dict) else 1 for known in margins.values())
    if count > _MAX_MARGINS:
        raise TooLarge(
            f"margins has {count:,} means and shares, and the limit is {_MAX_MARGINS}. Give the "
            "shares of the commoner levels only; the rest are pooled."
        )
    parts: list[tuple[Margin, Array, Any]] = []
    for key, known in margins.items():
        values = by_margin[key]
        if isinstance(known, dict):
            parts += _level_margins(values, known)
        else:
            parts.append((Margin(values.name), values.to_numpy(), known))
    names, indicators, targets = zip(*parts, strict=True)
    return MarginTable(names, np.column_stack(indicators).astype(float), np.array(targets))


def _items(what: str, given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, pd.Series) and given.index.has_duplicates:
        twice = quoted_list(given.index[given.index.duplicated()][:1])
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
        raise ValueError(
            f"The margin of {name!r} has no levels. Give each level's share, or leave it out."
        )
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
    if total > 1 + _sum_tolerance(shares):
        raise ValueError(
            f"The shares of {name!r} add up to {total:.6g}, which is over 1. Give proportions: "
            "divide percentages by 100, and counts by the size of the population."
        )
    return shares


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _sum_tolerance(shares: Mapping[Any, float]) -> float:
    """Return how far the sum of all shares may be from 1, given the digits they are rounded to."""
    in_percent = all(share == round(share, 2) for share in shares.values())
    rounding = len(shares) * (0.005 if in_percent else 0.0005)
    return min(max(rounding, _MIN_TOLERANCE), _MAX_TOLERANCE) + _NEGLIGIBLE_SHARE


def column_name(key: Any, layout: ArrayLayout | None) -> str:
    """Return a margin's column name. With array inputs, an integer key may be a position."""
    if layout is None or key in layout.names or not isinstance(key, numbers.Integral):
        return str(key)
    if not 0 <= int(key) < len(layout.names):
        raise ValueError(
            f"margins has the position {key}, but the inputs have {len(layout.names)} columns. "
            "Count them from 0, or give a name."
        )
    return str(layout.names[int(key)])


def _level_margins(
    values: pd.Series, shares: dict[Any, float]
) -> Iterator[tuple[Margin, Array, float]]:
    """Yield each level's margin, indicator and share, and then those of the other levels pooled."""
    name = values.name
    values = values.cat.remove_unused_categories()
    levels = values.cat.categories.tolist()
    by_position: dict[int, float] = {}
    for level, share in shares.items():
        position = _level_position(level, levels)
        if position in by_position:
            raise ValueError(f"{levels[position]!r} is twice in the margin of {name!r}. Keep one.")
        if position is not None:
            by_position[position] = share
        elif share:
            raise ValueError(
                f"The margin of {name!r} has the level {level!r}, which is not in the fitted rows. "
                f"{suggest(level, levels)} If the data do lack that level, add its share to that "
                "of a similar level."
            )

    total = math.fsum(by_position.values())
    others = [level for position, level in enumerate(levels) if position not in by_position]
    if others and total > 1 - _NEGLIGIBLE_SHARE:
        raise ValueError(
            f"The shares of {name!r} add up to {total:.6g}, and leave nothing for "
            f"{quoted_list(others)}, which are also in the data. Give those levels a share, or "
            "drop their rows."
        )
    if not others and total < 1 - _sum_tolerance(shares):
        raise ValueError(
            f"The shares of {name!r} add up to {total:.6g}, but the data have no other level to "
            "make up the rest. Check the shares. If the data lack a level of the population, add "
            "its share to that of a similar level."
        )
    codes = values.cat.codes.to_numpy()
    for position, share in by_position.items():
        margin = Margin(name, _label(levels[position]))
        yield margin, codes == position, share if others else share / total
    if others:
        rest = _label(others[0]) if len(others) == 1 else _OTHER_LEVELS
        yield Margin(name, rest), ~np.isin(codes, list(by_position)), 1 - total


def _level_position(level: Any, levels: list[Any]) -> int | None:
    """Return a level's position, matched by value or else as text, since JSON keys are text."""
    position = int(level_numbers(pd.Series([level], dtype=object), levels)[0][0])
    if position >= 0:
        return position
    return next((j for j, known in enumerate(levels) if _label(known) == _label(level)), None)


def _label(level: Any) -> str:
    return str(level) if isinstance(level, bool | np.bool_) else str(spelling(level))
