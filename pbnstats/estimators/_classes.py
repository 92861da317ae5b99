"""Which value of ``y`` is the positive one, for a classifier and for whatever wraps it."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from .._frame.sample import Array
from .._utils.options import listing

_RECODED = (
    "cross_val_predict, voting, stacking and bagging recode y to 0, 1, ... before a classifier "
    "sees it. With those, code y so yourself: "
)


def find_classes(y: Array, positive: Any, unlabeled: Any = None) -> tuple[Array, Any]:
    """Return the two classes and the positive one. `unlabeled` is any value that `y` should lack.

    A lesser class that is the positive one is also noted in the classes' type. The type of its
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
            message += f" None of {listing(values)} is unlabeled={unlabeled!r}."
            if may_be_recoded:
                coding = "0 for biased negatives, 1 for positives and 2, with unlabeled=2."
                message += f" {_RECODED}{coding}"
        raise ValueError(message)
    if positive is None:
        return classes, classes[1]
    if positive not in values:
        message = f"positive={positive!r} is not among y's {listing(values)}."
        if may_be_recoded:
            message += f" {_RECODED}1 for positives and 0 for the rest, and leave positive out."
        raise ValueError(message)
    if positive == values[0]:
        classes = np.array(values, np.dtype(classes.dtype, metadata={"positive": positive}))
    return classes, positive


def noted_positive(predicted: Array) -> Any:
    """Return the positive class that `find_classes` noted in these classes' type, or None."""
    notes = predicted.dtype.metadata
    return notes.get("positive") if notes else None


def without_note(classes: Array) -> Array:
    """Return the classes in their plain type."""
    return np.array(classes.tolist(), classes.dtype.str)
