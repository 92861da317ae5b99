"""Inspect a scikit-learn classifier, which may be a pipeline, a search or an ensemble."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from ..._frame.raw_rows import InputTags

#: Parameters that weight the classes, each with the values that turn the weighting off.
_CLASS_WEIGHTS = {
    "class_weight": (None,),
    "is_unbalance": (None, False),
    "scale_pos_weight": (None, 1),
}


def check_classifier(model: Any) -> None:
    """Raise `TypeError` unless `model` is a classifier instance that can be refitted."""
    from sklearn.frozen import FrozenEstimator

    if isinstance(model, type):
        raise TypeError(
            f"model must be an object, not a class. Write model={model.__name__}(), with brackets."
        )
    kind = model.__sklearn_tags__().estimator_type if hasattr(model, "__sklearn_tags__") else None
    has_scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    if kind != "classifier" and not (kind is None and has_scores):
        found = f"a {kind.replace('_', ' ')}" if kind else "none"
        raise TypeError(
            f"model must be a classifier, and {name_of(model)} is {found}. Give one that has "
            "predict_proba or decision_function, such as HistGradientBoostingClassifier()."
        )
    if any(isinstance(part, FrozenEstimator) for part in nested_classifiers(model)):
        raise TypeError("A frozen classifier cannot be fitted again. Give the one inside it.")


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
    parameters = _parameters(model, deep=False)
    named = [pair[-1] for pair in parameters.get("estimators") or []]
    found = [parameters.get("estimator"), *named, parameters.get("final_estimator")]
    return [estimator for estimator in found if hasattr(estimator, "fit")]


def nested_classifiers(model: Any) -> Iterator[Any]:
    """Yield the model and its nested classifiers, outermost first, skipping transformers."""
    if is_pipeline(model):
        yield from nested_classifiers(model.steps[-1][1])
        return
    yield model
    for estimator in sub_estimators(model):
        yield from nested_classifiers(estimator)


def first_without_sample_weight(model: Any) -> Any:
    """Return the first of the `nested_classifiers` that takes no `sample_weight`, or None."""
    for part in nested_classifiers(model):
        parameters = inspect.signature(part.fit).parameters
        open_ended = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        if "sample_weight" not in parameters and not (open_ended and sub_estimators(part)):
            return part
    return None


def class_weighting(model: Any) -> str | None:
    """Return the name of a class-weight parameter that is set on the classifier, or None."""
    for part in nested_classifiers(model):
        parameters = _parameters(part, deep=False)
        for name, neutral in _CLASS_WEIGHTS.items():
            if parameters.get(name) not in neutral:
                return name
    return None


def input_tags(model: Any) -> InputTags:
    """Return the kinds of raw input that the model accepts in place of a model matrix."""
    from sklearn.compose import ColumnTransformer
    from sklearn.preprocessing import FunctionTransformer

    first = list(_first_steps(model))
    parts = [model, *_parameters(model, deep=True).values()]
    if any(map(_reads_text, first)):
        return InputTags(sparse=True, text=True)
    user_code = any(
        isinstance(step, FunctionTransformer) or _is_custom_transformer(step) for step in first
    )
    selectors = [part for part in parts if isinstance(part, ColumnTransformer)]
    selections = [
        each[1:] for selector in selectors for each in selector.transformers if each[1] != "drop"
    ]
    names = [_column_names(columns) for _, columns in selections]
    selects_first = all(
        isinstance(step, ColumnTransformer) and step.remainder == "drop" for step in first
    )
    # A column that is selected by a bare name, not in a list, is passed as a vector of documents.
    documents = frozenset(columns for _, columns in selections if isinstance(columns, str))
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


def _parameters(model: Any, deep: bool) -> dict[str, Any]:
    return model.get_params(deep=deep) if hasattr(model, "get_params") else {}
