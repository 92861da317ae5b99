"""From the weights that an estimator's `fit` is given to the fitting functions' two kinds."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._frame.sample import Array
from .._frame.tables import as_array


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
