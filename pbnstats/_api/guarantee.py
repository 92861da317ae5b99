"""The steps that `confidence=` adds to a fit."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core import options
from .._formula.frame import ModelFrame
from .._results.fit import Fit
from .._rule.guarantee import Guarantee


def check_guarantee(confidence: Any, phi: float | None, validation: Any, calibrate: bool) -> float:
    """Return the confidence, if the other arguments allow a guarantee."""
    if validation is None:
        raise ValueError("A guarantee needs positives that are not in data. Give validation=.")
    if phi == 0 or not calibrate:
        raise ValueError("A guarantee moves the threshold, so it needs calibrate=True and phi > 0.")
    return options.number("confidence", confidence, 0, 1)


def set_aside(frame: ModelFrame) -> ModelFrame:
    """Return the frame without its validation positives, having checked their independence."""
    held, coded = frame.sample.validation, frame.validation_coded
    assert held is not None
    if held.clusters is not None and held.clusters.max() + 1 < held.sizes[0]:
        raise ValueError(
            "A guarantee needs independent validation positives. Keep one from each cluster."
        )
    ours, theirs = (
        pd.util.hash_pandas_object(pd.DataFrame(rows), index=False)
        for rows in (frame.coded[frame.sample.positive], coded)
    )
    # With few distinct values, equal rows are as common within the training positives.
    if theirs.isin(ours).mean() > 0.5 > 4 * ours.duplicated(keep=False).mean():
        raise ValueError(
            "Most validation rows are also in data, which voids a guarantee. Take them out of data."
        )
    return replace(frame, sample=replace(frame.sample, validation=None), validation_coded=None)


def with_guarantee(fit: Fit, frame: ModelFrame, confidence: float) -> Fit:
    """Move the threshold of `fit` by the validation positives of `frame`."""
    held, phi = frame.sample.validation, fit.phi or 0.0
    assert held is not None
    boundary, margin = fit.scores(np.asarray(frame.validation_coded))
    return replace(fit, guarantee=Guarantee.of(held, boundary, margin, phi, confidence))
