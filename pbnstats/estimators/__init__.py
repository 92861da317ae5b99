"""Classifiers and scorers for scikit-learn, which this module needs.

Each classifier is its fitting function under scikit-learn's conventions. Of the two values of
``y``, the greater is the positive one unless ``positive`` says otherwise. Columns of text are
factors.
"""

try:
    from sklearn.utils.validation import validate_data  # noqa: F401
except ImportError as error:
    raise ImportError(
        "pbnstats.estimators needs scikit-learn 1.7 or later. Install it with `pip install -U "
        "scikit-learn`, or with `pip install '.[sklearn]'` in the pbnstats folder."
    ) from error

from ._classifiers import (
    NNPUClassifier,
    PbNClassifier,
    PNClassifier,
    PUbNClassifier,
    PUClassifier,
    UPUClassifier,
)
from ._scorers import pbn_scorer, pu_scorer

__all__ = [
    "NNPUClassifier",
    "PNClassifier",
    "PUClassifier",
    "PUbNClassifier",
    "PbNClassifier",
    "UPUClassifier",
    "pbn_scorer",
    "pu_scorer",
]
