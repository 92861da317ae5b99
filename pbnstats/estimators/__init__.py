"""Classifiers and scorers for scikit-learn.

Each classifier wraps one fitting function. Of the two values of ``y``, the greater is the positive
class unless ``positive`` says otherwise. Text and categorical columns are treated as factors,
unless all their values are numbers. Missing values are refused.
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
