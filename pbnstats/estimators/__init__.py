"""Classifiers and scorers for scikit-learn.

Each classifier is its fitting function under scikit-learn's conventions. Of the two values of
``y``, the greater is the positive one unless ``positive`` says otherwise. Columns of text are
factors.
"""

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
