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
from ._api.fitting import pbn, pconf, pn
from ._api.pooled import PooledResults, pool
from ._api.predictions import Prediction
from ._api.results import Results
from ._api.unlabeled import nnpu, pu, pubn, upu
from ._compare.api import compare, study
from ._compare.comparison import Comparison
from ._effects.api import MarginalEffects
from ._frame.reference import ReferenceSample, reference_sample
from ._io.load import load
from ._learners.settings import Training
from ._metrics.api import Evaluation
from ._metrics.importance import Importance
from ._nuisance.prior import PriorEstimate, estimate_prior
from ._sensitivity.bounds.api import Bounds
from ._sensitivity.refits.api import Sensitivity
from ._summary.side_by_side import summary_col
from ._summary.summary import Summary
from ._utils.options import FitWarning

__version__ = "0.2.0"
__all__ = [
    "Bounds",
    "Comparison",
    "Evaluation",
    "FitWarning",
    "Importance",
    "MarginalEffects",
    "PooledResults",
    "Prediction",
    "PriorEstimate",
    "ReferenceSample",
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
    "pool",
    "pu",
    "pubn",
    "reference_sample",
    "study",
    "summary_col",
    "upu",
]
