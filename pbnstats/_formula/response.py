"""The left side of a formula: a label for each row, or counts, as in ``cbind(cases, controls)``."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._frame.columns import as_floats, raise_for_rows
from .._frame.sample import Array
from .._frame.sampling_design import reserved_column
from .._frame.tables import column
from . import tokens
from .evaluation import explaining_errors, run
from .functions import cbind
from .terms import Terms


def has_counts(terms: Terms) -> bool:
    """Return whether the left side is a call of ``cbind()``."""
    if terms.namespace.get("cbind") is not cbind:
        return False
    items = tokens.read(terms.formula.left)
    return len(items) == 2 and items[0] == "cbind"


def count_names(terms: Terms) -> list[str]:
    """Return the two expressions in ``cbind()``, or an empty list if the left side is a label."""
    if not has_counts(terms):
        return []
    arguments = tokens.read(terms.formula.left)[1]
    assert isinstance(arguments, tokens.Bracket)
    parts, _ = tokens.split(arguments.items, [","])
    return [terms.formula.show(tokens.spaced(part)) for part in parts]


def label_column(terms: Terms) -> str:
    """Return the name of the column that can hold the labels, in place of a computed left side.

    A fit made by `adapt` needs this, because its batch lacks the columns of the left side.
    """
    formula = terms.formula
    if formula.is_column(formula.left) or formula.is_factor_call(formula.left):
        return next(iter(terms.label_aliases))
    return reserved_column(terms.label_name)


def read_label(terms: Terms, data: pd.DataFrame) -> pd.Series:
    """Return each row's label. Counts are accepted only if each row is a single observation."""
    formula = terms.formula
    if formula.is_column(formula.left) or formula.is_factor_call(formula.left):
        return column(data, next(iter(terms.label_aliases)))
    if has_counts(terms):
        counts = read_counts(terms, data)
        total = pd.Series(counts.sum(axis=1), data.index, name=terms.label_name)
        remedy = (
            "Only the training data may be a table of counts. Expand it to one row per "
            "observation, with counts of 1 and 0."
        )
        raise_for_rows(
            total, total.notna() & (total != 1), "but here a row is one observation", remedy
        )
        return pd.Series(counts[:, 0], data.index, name=terms.label_name)
    values = _evaluate_left_side(terms, data)
    with explaining_errors(formula):
        label = pd.Series(np.asarray(values), data.index, object, terms.label_name)
    missing = [column(data, name).isna() for name in terms.required_columns(formula.left)]
    return label.mask(np.any(missing, axis=0)) if missing else label


def read_counts(terms: Terms, data: pd.DataFrame) -> Array:
    """Return (rows, 2) counts of positives and of others. Both are NaN if either is missing."""
    columns = []
    for values in _evaluate_left_side(terms, data):
        with explaining_errors(terms.formula):
            counts = pd.Series(np.asarray(values), data.index, name=terms.label_name)
        counts = as_floats(counts)
        # A count may have been computed from a proportion.
        wrong = (counts < 0) | ((counts - counts.round()).abs() > 1e-7)
        remedy = "Give the number of positives, and then the number of other observations."
        raise_for_rows(counts, wrong, "which is not a whole number ≥ 0", remedy)
        columns.append(counts.round())
    both = np.column_stack(columns)
    both[np.isnan(both).any(axis=1)] = np.nan
    return both


def _evaluate_left_side(terms: Terms, data: pd.DataFrame) -> Any:
    aliases = terms.label_aliases
    columns = {aliases[name]: column(data, name).reset_index(drop=True) for name in aliases}
    return run(terms.formula, terms.formula.left, terms.namespace, columns)
