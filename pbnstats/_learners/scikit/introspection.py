"""Inspect a scikit-learn classifier, which may be a pipeline, a search or an ensemble."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._frame.raw_rows import InputTags


def check_classifier(model: Any) -> None:
    """Raise `TypeError` unless `model` is a classifier instance that can be refitted."""
    from sklearn.frozen import FrozenEstimator

    if isinstance(model, type):
        raise TypeError(
            f"model must be an object, not a class. Write model={model.__name__}(), with brackets."
        )
    kind = _kind(model)
    if kind != "classifier" and (kind or not any(map(_is_classifier, nested_classifiers(model)))):
        found = f"a {kind.replace('_', ' ')}" if kind else "not one"
        raise TypeError(
            f"model must be a classifier, and {name_of(model)} is {found}. Give one that has "
            "predict_proba or decision_function, such as HistGradientBoostingClassifier()."
        )
    if any(isinstance(part, FrozenEstimator) for part in nested_classifiers(model)):
        raise TypeError(
            "A frozen classifier cannot be refitted. Give the classifier that it wraps."
        )


def name_of(model: Any) -> str:
    """Return the class names of a model and its nested estimators, without their parameters."""
    if is_pipeline(model):
        return " > ".join(map(name_of, _steps(model)))
    inner = ", ".join(map(name_of, sub_estimators(model)))
    return f"{type(model).__name__}({inner})" if inner else type(model).__name__


def is_pipeline(model: Any) -> bool:
    """Return whether the model is a scikit-learn `Pipeline`."""
    from sklearn.pipeline import Pipeline

    return isinstance(model, Pipeline)


def sub_estimators(model: Any) -> list[Any]:
    """Return the estimators directly inside a search or an ensemble."""
    parameters = parameters_of(model)
    named = [pair[-1] for pair in parameters.get("estimators") or []]
    found = [parameters.get("estimator"), *named, parameters.get("final_estimator")]
    return [estimator for estimator in found if hasattr(estimator, "fit")]


def nested_parts(model: Any) -> Iterator[Any]:
    """Yield the model and every object among its parameters, however deep, outermost first.

    Unlike ``get_params``, this enters lists and dicts, and so a search's grid. It skips what a
    clone shares with the user's model: classes and frozen estimators.
    """
    seen: dict[int, Any] = {}  # holding each part keeps its id from being reused
    waiting = [model]
    while waiting:
        part = waiting.pop()
        if id(part) in seen or _is_its_own_clone(part):
            continue
        seen[id(part)] = part
        yield part
        if isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.dtype == "O"):
            waiting.extend(reversed(part))
        else:
            waiting.extend(reversed(parameters_of(part).values()))


def _is_its_own_clone(part: Any) -> bool:
    from sklearn.base import BaseEstimator

    usual = BaseEstimator.__sklearn_clone__
    method = getattr(type(part), "__sklearn_clone__", usual)
    return isinstance(part, type) or (method is not usual and method(part) is part)


def parameters_of(part: Any) -> dict[Any, Any]:
    """Return an estimator's or splitter's own parameters, or a dict itself; otherwise nothing."""
    if isinstance(part, dict):
        return part
    if hasattr(part, "get_params"):
        return part.get_params(deep=False)
    is_plain_object = hasattr(part, "fit") or hasattr(part, "get_n_splits")
    return getattr(part, "__dict__", {}) if is_plain_object else {}


def nested_classifiers(model: Any) -> Iterator[Any]:
    """Yield the model and its nested classifiers, outermost first, skipping transformers.

    They include a pipeline as well as its last step, and the classifiers in a search's grid.
    """
    if not hasattr(model, "fit"):  # a placeholder, such as "passthrough"
        return
    yield model
    inner = [model.steps[-1][1]] if is_pipeline(model) else sub_estimators(model)
    for estimator in (*inner, *_grid_classifiers(model)):
        yield from nested_classifiers(estimator)


def _grid_classifiers(search: Any) -> Iterator[Any]:
    """Yield the classifiers in a search's grids, other than those that serve as transformers."""
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", None)
    if not grids:
        return
    pipelines = filter(is_pipeline, nested_classifiers(getattr(search, "estimator", None)))
    earlier_steps = {name for pipeline in pipelines for name, _ in pipeline.steps[:-1]}
    for grid in grids if isinstance(grids, list | tuple) else [grids]:
        for name, values in parameters_of(grid).items():
            if earlier_steps.isdisjoint(name.split("__")) and np.iterable(values):
                yield from filter(_is_classifier, values)


def _is_classifier(part: Any) -> bool:
    has_scores = hasattr(part, "predict_proba") or hasattr(part, "decision_function")
    return not isinstance(part, type) and _kind(part) in ("classifier", None) and has_scores


def _kind(part: Any) -> str | None:
    """Return scikit-learn's type of estimator, such as "regressor", if the object declares one."""
    return part.__sklearn_tags__().estimator_type if hasattr(part, "__sklearn_tags__") else None


def first_without_sample_weight(model: Any) -> Any:
    """Return the first of the `nested_classifiers` that takes no `sample_weight`, or None."""
    for part in nested_classifiers(model):
        parameters = inspect.signature(part.fit).parameters
        open_ended = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        passes_them_on = open_ended and (is_pipeline(part) or sub_estimators(part))
        if "sample_weight" not in parameters and not passes_them_on:
            return part
    return None


def input_tags(model: Any) -> InputTags:
    """Return the kinds of raw input that the model accepts in place of a model matrix."""
    from sklearn.compose import ColumnTransformer
    from sklearn.preprocessing import FunctionTransformer

    first = list(_first_steps(model))
    parts = list(nested_parts(model))
    if any(map(_reads_text, first)):
        return InputTags(sparse=True, text=True)
    user_code = any(
        isinstance(step, FunctionTransformer) or _is_custom_transformer(step) for step in first
    )
    selectors = [part for part in parts if isinstance(part, ColumnTransformer)]
    selects_first = all(
        isinstance(step, ColumnTransformer) and step.remainder == "drop" for step in first
    )
    # A later step selects from an earlier step's output, and not from the table.
    names = [_column_names(columns) for columns in _selections(first)] if selects_first else []
    # A column that is selected by a bare name, not in a list, is passed as a vector of documents.
    documents = frozenset(each for each in _selections(selectors) if isinstance(each, str))
    imputes = any(type(part).__name__.endswith("Imputer") for part in parts)
    return InputTags(
        sparse=True,
        text=not selectors and any(map(_reads_text, parts)),
        user_code=user_code,
        table=bool(selectors),
        selected_columns=frozenset().union(*names) if selects_first and all(names) else None,
        not_imputed=documents if imputes else None,
    )


def _first_steps(model: Any) -> Iterator[Any]:
    """Yield the nested estimators that receive the raw input."""
    from sklearn.pipeline import FeatureUnion

    if is_pipeline(model):
        inner = _steps(model)[:1]
    elif isinstance(model, FeatureUnion):
        inner = [part for _, part in model.transformer_list if hasattr(part, "fit")]
    else:
        inner = [
            m for m in sub_estimators(model) if m is not getattr(model, "final_estimator", None)
        ]
    if not inner:
        yield model
    for part in inner:
        yield from _first_steps(part)


def _selections(selectors: list[Any]) -> list[Any]:
    """Return the column selections that these `ColumnTransformer`s do not drop."""
    listed = [each for selector in selectors for each in selector.transformers]
    return [columns for _, transformer, columns in listed if transformer != "drop"]


def _column_names(columns: Any) -> frozenset[str]:
    """Return the names in a `ColumnTransformer` selection; empty unless it selects by name."""
    listed = [columns] if isinstance(columns, str | slice | int) or callable(columns) else columns
    return frozenset(listed if all(isinstance(name, str) for name in listed) else ())


def _reads_text(part: Any) -> bool:
    return hasattr(part, "build_analyzer")


def _is_custom_transformer(part: Any) -> bool:
    return hasattr(part, "transform") and not type(part).__module__.startswith("sklearn.")


def _steps(pipeline: Any) -> list[Any]:
    return [step for _, step in pipeline.steps if hasattr(step, "fit")]
