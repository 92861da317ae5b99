"""Fit a clone of a user's classifier to weighted rows, and read its scores as log-odds."""

from __future__ import annotations

import itertools
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._frame.raw_rows import RawRows
from ..._frame.sample import Array
from ..._utils.limits import max_repeated_rows
from ..._utils.process_state import one_fit_at_a_time
from .introspection import first_without_sample_weight, name_of, nested_parts, parameters_of

#: Beyond this, log-odds grow only as their logarithm. They keep their order, and a probability of
#: exactly 0 or 1 has log-odds of about 36.5.
_SOFT_CLIP = 30.0
#: The relative tolerance for rounding error in weights and probabilities.
_ROUNDING = 1e-9
#: The name of a parameter that holds a seed, with any prefix.
_SEED_NAME = re.compile(r"(.*_)?(random_state|seed)")
#: Boosting libraries take these as names of one seed. If one is given, the others stay unset.
_SEED_SYNONYMS = frozenset({"random_state", "random_seed", "seed"})


def seeded_clone(model: Any, seed: int) -> Any:
    """Return an unfitted copy of a classifier, seeded wherever the user left it unseeded.

    Each part gets a seed of its own, so that equal members of an ensemble still differ.
    """
    from sklearn.base import clone

    model = clone(model, safe=False)
    seeds = (each % 2**32 for each in itertools.count(seed))  # scikit-learn's range of seeds
    for part in nested_parts(model):
        parameters = parameters_of(part)
        unset = {name for name in _SEED_SYNONYMS if parameters.get(name) is None}
        left_unset = set() if unset == _SEED_SYNONYMS else unset
        seeded = {
            name: _seeded(value, seeds)
            for name, value in parameters.items()
            if _SEED_NAME.fullmatch(str(name)) and name not in left_unset
        }
        if not hasattr(part, "get_params"):
            parameters.update(seeded)
        elif seeded:
            part.set_params(**seeded)
    return model


def _seeded(value: Any, seeds: Iterator[int]) -> Any:
    """Return a seed, or a grid's list of seeds, with each None replaced."""
    if isinstance(value, list | tuple | np.ndarray) and any(each is None for each in value):
        return [_seeded(each, seeds) for each in value]
    return next(seeds) if value is None else value


def fit_clone(
    model: Any, x: Any, w_pos: Array, w_neg: Array, seed: int, freq_weights: Array | None = None
) -> Any:
    """Return a seeded clone, fitted to the rows `x`, which are an array or `RawRows`.

    `w_pos` and `w_neg` are (rows,) and non-negative; an ordinary observation has weight 1. A row
    with both weights is entered under both labels. `freq_weights` is the number of observations
    that each row's weights cover: the row is repeated that often, unless that makes too many rows.
    """
    weights = np.column_stack([w_pos, w_neg]).astype(float)
    if not weights.any(axis=0).all():
        raise ValueError(
            f"No row has any weight as a {'negative' if w_pos.any() else 'positive'}, and a "
            "classifier needs both classes. Collect more rows; for pconf(), check the confidences."
        )
    rows = np.arange(len(weights))
    if freq_weights is not None and freq_weights.sum() <= max_repeated_rows(len(rows), _width(x)):
        rows = np.repeat(rows, np.round(freq_weights).astype(int))
        weights = weights[rows] / freq_weights[rows, None]
    at, side = np.nonzero(weights)
    weights = weights[at, side]
    inputs, labels = _unwrap(x[rows[at]]), 1 - side

    model = seeded_clone(model, seed)
    unweighted = first_without_sample_weight(model)
    all_equal = np.allclose(weights, weights[0] if unweighted is not None else 1, _ROUNDING, 0)
    if all_equal:
        model.fit(inputs, labels)
    else:
        from .sample_weight import fit_weighted

        fit_weighted(model, inputs, labels, weights)
    return model


def with_convergence(fit: Callable[[], Any]) -> tuple[Any, bool]:
    """Call `fit`, and return its classifier and whether it converged. Warnings are re-raised.

    `ConvergenceWarning` is the only report of non-convergence that all classifiers share.
    """
    from sklearn.exceptions import ConvergenceWarning

    with one_fit_at_a_time():  # another thread's fit must not record these warnings
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = fit()
        for each in {str(each.message): each for each in caught}.values():
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    return model, not any(issubclass(each.category, ConvergenceWarning) for each in caught)


def log_odds(model: Any, x: Any) -> Array:
    """Return (rows,): a fitted classifier's finite log-odds, or else its decision values."""
    if not len(x):
        return np.empty(0)
    inputs = model_inputs(x)
    if not gives_log_odds(model):
        if not hasattr(model, "decision_function"):
            raise TypeError(
                f"{name_of(model)} predicts classes but no scores. Use a classifier that has "
                "predict_proba or decision_function."
            )
        scores = np.asarray(model.decision_function(inputs), dtype=float).ravel()
        _require(model, len(scores) == len(x) and np.isfinite(scores).all(), "one finite score")
        return scores
    probabilities = np.asarray(model.predict_proba(inputs), dtype=float)
    in_range = ((probabilities >= 0) & (probabilities <= 1 + _ROUNDING)).all()
    _require(model, probabilities.shape == (len(x), 2) and in_range, "two probabilities")
    logs = np.log(np.maximum(probabilities, np.finfo(float).tiny))
    scores = logs[:, 1] - logs[:, 0]
    clipped = np.clip(scores, -_SOFT_CLIP, _SOFT_CLIP)
    return clipped + np.sign(scores) * np.log1p(np.abs(scores - clipped))


def model_inputs(x: Any) -> Any:
    """Return the rows as a classifier takes them. They are copied, as a step may work in place."""
    return _unwrap(x[np.arange(len(x))])


def gives_log_odds(model: Any) -> bool:
    """Return whether the classifier gives probabilities, and not only decision values."""
    return hasattr(model, "predict_proba")


def _require(model: Any, condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(
            f"{name_of(model)} must return {what} for each row, and did not. Check its "
            "parameters, or use another classifier."
        )


def _unwrap(x: Any) -> Any:
    return x.values if isinstance(x, RawRows) else x


def _width(x: Any) -> int:
    """Return the number of entries that are stored for a row."""
    return _unwrap(x).size // max(len(x), 1)
