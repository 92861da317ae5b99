"""Check ``X`` as scikit-learn does, but keep its columns of text, which are factors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._frame.arrays import TEXT, ArrayLayout
from .._frame.columns import refuse
from .._frame.sample import Array
from .._frame.tables import as_frame, is_table
from .._frame.texts import as_objects, as_texts, is_prose
from .._learners.scikit.introspection import input_tags


def as_table(X: Any) -> Any:
    """Return a frame if `X` may hold text, and otherwise `X`.

    Bagging and column transformers pass a frame with text on as an array of objects.
    """
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OU":
        return pd.DataFrame(X)
    return as_frame(X) if is_table(X) else X


def is_handed_over(X: Any, model: Any) -> bool:
    """Return whether `X` is texts or a table that `model` reads itself, and so checks itself."""
    texts = as_texts(X)
    if not hasattr(model, "fit") or isinstance(model, type):
        return texts is not None and is_prose(texts)  # for the fit to refuse, with the remedy
    takes = input_tags(model)
    if texts is not None or not isinstance(X, pd.DataFrame):
        return texts is not None
    has_prose = takes.own_code and any(is_prose(values) for _, values in X.items())
    return takes.table or takes.text or has_prose


def handed_over(X: Any) -> pd.DataFrame:
    """Return such texts or such a table as a frame."""
    rows = pd.DataFrame(X) if getattr(X, "ndim", 1) == 2 else as_objects(X).to_frame(TEXT)
    return rows.reset_index(drop=True)


def factor_columns(X: Any) -> list[int]:
    """Return the positions of the columns of text or categories that are not all numbers."""
    if not isinstance(X, pd.DataFrame):
        return []
    return [j for j, (_, values) in enumerate(X.items()) if _is_factor(values)]


def without_factors(X: Any, factors: Iterable[int]) -> Any:
    """Return `X` with zeros in those columns, so that scikit-learn can check the rest."""
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        for j in set(factors).intersection(range(X.shape[1])):
            X.isetitem(j, np.zeros(len(X)))
    return X


def with_factors(checked: Array, X: Any, factors: Iterable[int], names: Any) -> pd.DataFrame:
    """Undo `without_factors` on the checked array. Without `names`, the columns are x1, x2, ...."""
    rows = pd.DataFrame(
        checked, columns=ArrayLayout.of(checked, None).names if names is None else names
    )
    for j in factors:
        given = X.iloc[:, j] if isinstance(X, pd.DataFrame) else pd.Series(np.array(X, "O")[:, j])
        remedy = "Fill it, as SimpleImputer(strategy='constant') does, or drop such rows."
        refuse(given.rename(rows.columns[j]), given.isna(), "which is missing", remedy)
        rows.isetitem(j, given.array)
    return rows


def _is_factor(values: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(values):
        return False
    try:
        values.dropna().astype(object).astype(float)
    except (TypeError, ValueError):
        is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
        return is_categorical or any(isinstance(value, str) for value in values)
    return False
