"""The ratio of pn()'s sandwich standard errors to statsmodels', for each small-sample correction.

pn() uses HC3 for independent rows, and Mancl and DeRouen's correction for clusters, so the first
and third ratios should be 1. The data have a skewed column, a factor, and a random effect for each
cluster of 10 rows.
"""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit

import pbnstats as pb

FORMULA = "y ~ x + skewed + g"

for n in 400, 4000, 40_000:
    rng, cluster = np.random.default_rng(n), np.arange(n) // 10
    x, skewed = rng.normal(size=n) + rng.normal(size=n // 10)[cluster], rng.lognormal(size=n)
    y = rng.random(n) < expit(x - 0.3 * skewed + rng.normal(size=n // 10)[cluster])
    data = pd.DataFrame({"y": 1 * y, "x": x, "skewed": skewed, "g": rng.choice([*"abc"], n)})
    model = smf.glm(FORMULA, data, family=sm.families.Binomial())
    glm = model.fit(tol=1e-12)
    # statsmodels' GLM gives HC0 whatever is asked for; least squares on its last step has HC3.
    variance = glm.mu * (1 - glm.mu)
    last_step = sm.WLS(model.exog @ glm.params + (y - glm.mu) / variance, model.exog, variance)
    gee = smf.gee(FORMULA, cluster, data, family=sm.families.Binomial())
    theirs = {
        "rows, HC3": last_step.fit(cov_type="HC3"),
        "rows, HC0": model.fit(cov_type="HC0"),
        "clusters, bias_reduced": gee.fit(cov_type="bias_reduced", ctol=1e-10),
        "clusters, cluster": model.fit(cov_type="cluster", cov_kwds={"groups": cluster}),
    }
    for name, other in theirs.items():
        groups = cluster if name.startswith("clusters") else None
        ours = pb.pn(FORMULA, data, alpha=0, groups=groups, cov_type="sandwich")
        ratio = ours.bse.to_numpy() / np.asarray(other.bse)
        print(f"n={n:,} {name}: {ratio.min():.6f} to {ratio.max():.6f}")
