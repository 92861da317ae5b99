"""Coverage of the population's log-odds in a stratified survey, with its strata and without.

The population is that of `weights.py`, but each stratum has its own intercept, mean of `a` and
sampling weight. The truth is the fit of statsmodels to a million rows.
`python benchmarks/strata.py [trials]`
"""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special
from weights import FORMULA, SLOPES, TRIALS

import pbnstats as pb

#: The number of strata, of clusters in each, and of rows in each cluster.
SHAPES = [(15, 2, 100), (5, 2, 100), (10, 6, 30), (100, 2, 10), (400, 3, 1)]


def survey(rng, n_strata, n_clusters, size):
    cluster = np.repeat(np.arange(n_strata * n_clusters), size)
    stratum, n = cluster // n_clusters, len(cluster)
    shared = 0.4 * rng.normal(size=(2, cluster.max() + 1))[:, cluster]
    a = rng.normal(size=n) + shared[0] + 0.5 * np.cos(2 * stratum)
    b = np.exp(0.3 * a + 0.4 * rng.normal(size=n))
    c = (rng.random(n) < 0.3).astype(float)
    score = np.column_stack([a, b, c]) @ SLOPES + shared[1] + 0.8 * np.sin(3 * stratum)
    y = (rng.random(n) < special.expit(score)).astype(int)
    design = {"stratum": stratum, "psu": cluster % n_clusters, "w": 1.0 + stratum % 3}
    return pd.DataFrame({"y": y, "a": a, "b": b, "c": c, "cluster": cluster, **design})


def coverage(n_strata, n_clusters, size):
    large = survey(np.random.default_rng(0), n_strata, 1_000_000 // n_strata, 1)
    truth = smf.glm(FORMULA, large, family=sm.families.Binomial(), var_weights=large.w).fit().params
    design = {"sampling_weights": "w", "strata": "stratum", "groups": "psu" if size > 1 else None}
    ways = {
        "bootstrap": design,
        "sandwich": design | {"cov_type": "sandwich"},
        "prior, bootstrap": design | {"prior": np.average(large.y, weights=large.w)},
        "no strata, bootstrap": design | {"strata": None, "groups": "cluster"},
    }
    held, widths = ({way: [] for way in ways} for _ in range(2))
    for trial in range(TRIALS):
        rows = survey(np.random.default_rng([trial, n_strata]), n_strata, n_clusters, size)
        for way, options in ways.items():
            ends = pb.pn(FORMULA, rows, rng=trial, **options).conf_int()
            held[way].append(truth.between(ends[0], ends[1]).where(ends[0].notna()).astype(float))
            widths[way].append(ends[1].iloc[0] - ends[0].iloc[0])
    print(f"{n_strata} strata of {n_clusters} clusters of {size}:")
    for way in ways:
        rates = 100 * np.nanmean(held[way], axis=0)
        print(
            f"  {way}: {rates.min():.1f}-{rates.max():.1f}; the intercept's interval is "
            f"{np.nanmedian(widths[way]):.2f} wide; {np.isnan(held[way]).mean():.0%} withheld",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", pb.FitWarning)
    for shape in SHAPES:
        coverage(*shape)
