"""Classification and inference when the negatives are biased or missing.

Examples
--------
>>> import pbnstats as pb
>>> data = pb.datasets.load_anes()
>>> res = pb.pbn("vote ~ selfLR + ClinLR + DoleLR", data, prior=0.42, positive="Dole")
>>> res.converged
True
"""

from . import datasets
from ._api.bounds import Bounds
from ._api.effects import MarginalEffects
from ._api.evaluation import Evaluation, Importance
from ._api.fitting import pbn, pconf, pn
from ._api.prior import PriorEstimate, estimate_prior
from ._api.results import Results
from ._api.saved import load
from ._api.sensitivity import Sensitivity
from ._api.tables import summary_col
from ._api.unlabeled import nnpu, pu, pubn, upu
from ._compare.api import compare, study
from ._compare.comparison import Comparison
from ._core.options import FitWarning
from ._display.summary import Summary
from ._learners.training import Training
from ._results.predictions import Prediction

__version__ = "0.2.0"
__all__ = [
    "Bounds",
    "Comparison",
    "Evaluation",
    "FitWarning",
    "Importance",
    "MarginalEffects",
    "Prediction",
    "PriorEstimate",
    "Results",
    "Sensitivity",
    "Summary",
    "Training",
    "compare",
    "datasets",
    "estimate_prior",
    "load",
    "nnpu",
    "pbn",
    "pconf",
    "pn",
    "pu",
    "pubn",
    "study",
    "summary_col",
    "upu",
]
