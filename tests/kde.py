"""statsmodels' own kernel density, as an oracle."""

import inspect
from functools import partial

from statsmodels.nonparametric.kernel_density import KDEMultivariate

#: statsmodels 0.15 warns without a seed, and 0.14 takes none.
SEED = {"rng": 0} if "rng" in inspect.signature(KDEMultivariate).parameters else {}
statsmodels_kde = partial(KDEMultivariate, **SEED)
