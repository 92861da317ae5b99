"""Formatting of numbers in tables. All the estimates of a table share one notation, as in R."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._diagnostics.note import Note
from .._utils.options import integer, quoted_list
from .text import Table

Formatter: TypeAlias = Callable[[float], str]

#: A table's default decimals, and the maximum before it switches to scientific notation.
_DECIMALS, _MAX_DECIMALS = 4, 8
_SCIENTIFIC_DECIMALS = 3
#: The maximum of `digits=`, which is the precision of a float.
_MAX_DIGITS = 15
#: Numbers this large are not written in fixed notation.
_SCIENTIFIC_FROM = 1e6
_ESTIMATE_COLUMNS = ["estimate", "std.error", "conf.low", "conf.high"]


def _checked_digits(digits: Any) -> int | None:
    if digits is not None and integer("digits", digits) > _MAX_DIGITS:
        raise ValueError(f"digits must be at most {_MAX_DIGITS}; got {digits}.")
    return digits


def number_formatter(
    magnitudes: Any, values: Any, digits: int | None = None, min_decimals: int = _DECIMALS
) -> Formatter:
    """Return a function that formats all the `values` in one notation, fixed or scientific.

    Without `digits`, it shows at least `min_decimals` decimals, and at least two significant digits
    of each of the `magnitudes`.
    """
    needed = _decimals(magnitudes, min_decimals)
    decimals = needed if _checked_digits(digits) is None else digits
    values = np.abs(np.asarray(values, float))
    too_small = digits is None and needed > _MAX_DECIMALS
    if too_small or (values[np.isfinite(values)] >= _SCIENTIFIC_FROM).any():
        return f"{{:.{_SCIENTIFIC_DECIMALS if digits is None else digits}e}}".format
    return f"{{:.{decimals}f}}".format


def estimate_formatter(
    table: pd.DataFrame, digits: int | None, ratios: bool, min_decimals: int = _DECIMALS
) -> Formatter:
    """Return the formatter for a table with the columns of `tidy`; of odds ratios if `ratios`."""
    if not ratios:
        return number_formatter(
            _magnitudes(table), table.filter(_ESTIMATE_COLUMNS), digits, min_decimals
        )
    # Odds ratios near 1 set the decimals. Extreme ones are shown as inequalities.
    near_one = table[table["estimate"].between(0.5, 2)]
    magnitudes = _magnitudes(near_one.assign(estimate=near_one["estimate"] - 1))
    needed = min(_decimals(magnitudes, min_decimals), _MAX_DECIMALS)
    digits = _checked_digits(digits)
    return partial(_format_ratio, decimals=needed if digits is None else digits)


def coefficient_cells(
    table: pd.DataFrame,
    alpha: float,
    heading: str,
    digits: int | None = None,
    ratios: bool = False,
    has_t: bool = False,
) -> Table:
    """Format a table with the columns of `tidy`. `heading` is the title of the estimates."""
    format_estimate = estimate_formatter(table, digits, ratios)
    statistic = "t" if has_t else "z"
    formats: dict[str, tuple[str, Formatter]] = {
        "estimate": (heading, format_estimate),
        "std.error": ("std err", format_estimate),
        "statistic": (statistic, "{:.2f}".format),
        "p.value": (f"P>|{statistic}|", p_value),
        "conf.low": (f"[{alpha / 2:g}", format_estimate),
        "conf.high": (f"{1 - alpha / 2:g}]", format_estimate),
        "df": ("df", "{:.0f}".format),
        "fmi": ("fmi", "{:.2f}".format),
        "range": ("range", "{:.0%}".format),
        "size": ("size", "{:.3f}".format),
        "kept": ("kept", "{:.2f}".format),
    }
    columns = [["", *map(str, table.index)]]
    # The standard error is that of the log odds ratio, and would be misread beside the ratio.
    shown = table.drop(columns="std.error", errors="ignore") if ratios else table
    for name, values in shown.items():
        title, formatter = formats[name]
        columns.append([title, *("NA" if pd.isna(value) else formatter(value) for value in values)])
    return tuple(zip(*columns, strict=True))


def rounded_away(table: pd.DataFrame, digits: int | None, ratios: bool = False) -> Iterator[Note]:
    """Yield a note if `digits` rounds an estimate and its interval to the null value."""
    if digits is None:
        return
    magnitudes = (table.filter(["estimate", "conf.low", "conf.high"]) - ratios).abs().max(axis=1)
    hidden = table.index[(magnitudes > 0) & (magnitudes < 0.5 * 10.0**-digits)]
    if len(hidden):
        yield Note(
            "rounded-away",
            f"At digits={digits} the estimates for {quoted_list(hidden)} round to no effect. Raise "
            "digits, or measure such a variable in a larger unit.",
        )


def p_value(value: float) -> str:
    """Format a p value to three decimals, or as "<0.001"."""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _magnitudes(table: pd.DataFrame) -> pd.Series:
    """Return the magnitude that each row must resolve: its standard error, or else its estimate."""
    std_errors = table["std.error"] if "std.error" in table else table["estimate"]
    return std_errors.where(std_errors > 0, table["estimate"])


def _decimals(magnitudes: Any, min_decimals: int) -> int:
    """Return the decimals needed for two significant digits of the smallest nonzero magnitude."""
    magnitudes = np.abs(np.asarray(magnitudes, float))
    smallest = magnitudes[magnitudes > 0].min(initial=1.0)
    return max(min_decimals, 1 - int(np.floor(np.log10(smallest))))


def _format_ratio(value: float, decimals: int) -> str:
    if value >= _SCIENTIFIC_FROM:
        return f">{_SCIENTIFIC_FROM - 1:.0f}"
    smallest = 10.0**-decimals
    return f"<{smallest:.{decimals}f}" if value < smallest else f"{value:.{decimals}f}"
