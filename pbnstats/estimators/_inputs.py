"""Read an estimator's ``X``, ``y`` and weights.

``X`` is checked as scikit-learn does, but keeps its columns of text, which are factors.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from .._frame.arrays import TEXT, ArrayLayout, as_objects, as_texts, is_prose
from .._frame.columns import raise_for_rows
from .._frame.sample import Array
from .._frame.tables import as_array, as_frame, is_table
from .._learners.scikit.introspection import input_tags
from .._utils.options import quoted_list

_RECODED = (
    "cross_val_predict, voting, stacking and bagging recode y to 0, 1, ... before a classifier "
    "sees it. If you use one of those tools, code y as "
)


def as_table(X: Any) -> Any:
    """Return a frame if `X` may hold text, and otherwise `X`.

    Bagging and column transformers pass a frame with text on as an array of objects.
    """
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OU":
        return pd.DataFrame(X)
    return as_frame(X) if is_table(X) else X


def is_passed_through(X: Any, model: Any) -> bool:
    """Return whether `X` is texts or a table that `model` reads itself, and so checks itself."""
    texts = as_texts(X)
    if not hasattr(model, "fit") or isinstance(model, type):
        return texts is not None and is_prose(texts)  # for the fit to refuse, with the remedy
    takes = input_tags(model)
    if texts is not None or not isinstance(X, pd.DataFrame):
        return texts is not None
    has_prose = takes.user_code and any(is_prose(values) for _, values in X.items())
    return takes.table or takes.text or has_prose


def passed_through(X: Any) -> pd.DataFrame:
    """Return texts, or a table that the model reads itself, as a frame."""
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
    """Put the factors back into the checked array. Without `names`, columns are x1, x2, ...."""
    rows = pd.DataFrame(
        checked, columns=ArrayLayout.of(checked, None).names if names is None else names
    )
    for j in factors:
        given = X.iloc[:, j] if isinstance(X, pd.DataFrame) else pd.Series(np.array(X, "O")[:, j])
        remedy = "Fill it, as SimpleImputer(strategy='constant') does, or drop such rows."
        raise_for_rows(given.rename(rows.columns[j]), given.isna(), "which is missing", remedy)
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


def find_classes(y: Array, positive: Any, unlabeled: Any = None) -> tuple[Array, Any]:
    """Return the two classes and the positive one. `unlabeled` is any value that `y` should lack.

    A lesser class that is the positive one is also tagged in the classes' dtype. The dtype of its
    predictions is all that `TunedThresholdClassifierCV` shows a scorer of the classifier.
    """
    check_classification_targets(y)
    classes = np.unique(y)
    values = classes.tolist()
    may_be_recoded = values == list(range(len(values)))
    if len(values) != 2:
        noun = "classes" if len(values) > 1 else "class"
        message = f"Only binary classification is supported. y has {len(values)} {noun}."
        if unlabeled is not None and len(values) == 3:
            message += f" None of {quoted_list(values)} is unlabeled={unlabeled!r}."
            if may_be_recoded:
                coding = (
                    "0 for biased negatives, 1 for positives and 2 for unlabeled rows, and give "
                    "unlabeled=2."
                )
                message += f" {_RECODED}{coding}"
        raise ValueError(message)
    if positive is None:
        return classes, classes[1]
    if positive not in values:
        message = f"positive={positive!r} is not among y's {quoted_list(values)}."
        if may_be_recoded:
            message += f" {_RECODED}1 for positives and 0 for the rest, and leave positive out."
        raise ValueError(message)
    if positive == values[0]:
        classes = np.array(values, np.dtype(classes.dtype, metadata={"positive": positive}))
    return classes, positive


def tagged_positive(predicted: Array) -> Any:
    """Return the positive class that `find_classes` put in the dtype's metadata, or None."""
    notes = predicted.dtype.metadata
    return notes.get("positive") if notes else None


def without_tag(classes: Array) -> Array:
    """Return the classes without any metadata in their dtype."""
    return np.array(classes.tolist(), classes.dtype.str)


def weight_arguments(sample_weight: Any, sampling_weights: Any) -> dict[str, Array | None]:
    """Return `weights` and `sampling_weights`.

    scikit-learn has one argument for both. It requires that whole numbers act as repeated rows,
    while boosting and class weights give fractions.
    """
    weights, sampling = (
        None if w is None else as_array(w) for w in (sample_weight, sampling_weights)
    )
    if any(given is not None and not given.any() for given in (weights, sampling)):
        raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
    if weights is None or sampling is not None or not _has_fractions(weights):
        return {"weights": weights, "sampling_weights": sampling}
    return {"weights": None, "sampling_weights": weights}


def _has_fractions(weights: Array) -> bool:
    return weights.dtype.kind == "f" and bool((weights > np.floor(weights)).any())
