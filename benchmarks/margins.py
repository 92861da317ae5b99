"""Coverage of the population's log-odds with known margins, beside pn(prior=).

The population is that of `weights.py`, with factors `region` and `district` that are outside the
formula. Every positive is in the sample, and each negative by a chance that the fit is not told.
The margins, the prior and the true coefficients are those of two million rows. The fit is given the
true ρ; or, in the part "no rho", none. In the part "reference" the margins come from a sample.
`python benchmarks/margins.py [trials] [reference]`
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import optimize, special
from weights import FORMULA, TRIALS, population

import pbnstats as pb
from pbnstats._diagnostics.note import DISTRUST


class ModelSpec(NamedTuple):
    #: From the rows to the log-odds that a negative is seen.
    selection: object
    known: tuple = ("a", "b", "c")
    n: int = 2000
    intercept: float = 0.0
    cluster_size: int = 1
    #: Whether rows are also drawn by a survey, whose weights are known.
    surveyed: bool = False


def logistic(strength, level=-0.8):
    return lambda rows: level - strength * (rows.a - 0.6 * rows.c)


def by_region(rows):
    return -0.8 + rows.region.map({"north": 1.0, "south": -1.2, "west": 0.0}) + 0.5 * rows.c


DESIGNS = {
    "no selection": ModelSpec(logistic(0)),
    "logistic selection": ModelSpec(logistic(0.8)),
    "the same on few rows": ModelSpec(logistic(0.8), n=500),
    "the same on many rows": ModelSpec(logistic(0.8), n=10_000),
    "strong selection": ModelSpec(logistic(1.6)),
    "on the skewed column": ModelSpec(lambda rows: 0.6 - 1.3 * rows.b),
    "on a factor outside the formula": ModelSpec(by_region, known=("region", "c")),
    "with margins of 20 districts": ModelSpec(logistic(0.8), known=("a", "c", "district")),
    "a prior of 0.05": ModelSpec(logistic(0.8), n=4000, intercept=-3.0),
    "100 clusters": ModelSpec(logistic(0.8), n=3000, cluster_size=30),
    "with survey weights": ModelSpec(logistic(0.8), n=4000, surveyed=True),
    "U-shaped selection": ModelSpec(lambda rows: -2.0 + 1.2 * (rows.a + 0.4) ** 2),
    "margins that miss the cause": ModelSpec(logistic(0.8), known=("c",)),
}
#: The rows in each cluster of the population from which a survey draws a reference sample.
REFERENCE_CLUSTER = 500


def people(rng, n, design):
    rows = population(rng, n, design.intercept, design.cluster_size)
    place = np.digitize(rows.a + 0.7 * rng.normal(size=n), [-0.5, 0.5])
    district = rng.choice([*"ABCDEFGHIJKLMNOPQRST"], size=n)
    return rows.assign(region=np.array(["north", "west", "south"])[place], district=district)


def sample(rng, design):
    rows = people(rng, design.n, design)
    chance = np.where(rows.y == 1, 1.0, special.expit(design.selection(rows)))
    rows["w"] = np.where(design.surveyed & (rows.b < 1), 3.0, 1.0)
    return rows[rng.random(design.n) < chance / rows.w]


def coverage(name, design):
    large = people(np.random.default_rng(0), 2_000_000, design)
    truth = smf.logit(FORMULA, large).fit(disp=0).params
    margins = {
        name: large[name].mean() if name in [*"abc"] else large[name].value_counts(normalize=True)
        for name in design.known
    }
    options = {"prior": large.y.mean()}
    options |= {"groups": "cluster"} if design.cluster_size > 1 else {}
    options |= {"sampling_weights": "w"} if design.surveyed else {}
    rho = np.mean((large.y == 0) * special.expit(design.selection(large)))
    held = {"pn(prior=)": [], "bootstrap": [], "sandwich": []}
    effective = []
    doubted = []
    for trial in range(TRIALS):
        rows = sample(np.random.default_rng([trial, design.n]), design)
        try:
            res = pb.pbn(FORMULA, rows, margins=margins, rho=rho, **options)
        except ValueError:
            continue
        plain = pb.pn(FORMULA, rows, cov_type="sandwich", **options)
        for way, fit in zip(held, [plain, res, res.update(cov_type="sandwich")], strict=True):
            ends = fit.conf_int()
            held[way].append((ends[0] <= truth) & (truth <= ends[1]))
        weights = (res.augment()[".weight"] * rows.w)[rows.y == 0]
        effective.append(weights.sum() ** 2 / (weights @ weights))
        doubted.append(DISTRUST in " ".join(str(res.summary()).split()))
    rates = {way: 100 * np.mean(found, axis=0) for way, found in held.items()}
    ranges = ", ".join(f"{way} {r.min():.1f}-{r.max():.1f}" for way, r in rates.items())
    print(
        f"{name} (effective negatives {np.median(effective):.0f}): {ranges}; "
        f"{TRIALS - len(effective)} refused, {sum(doubted)} called untrustworthy",
        flush=True,
    )


def without_rho(seen_share, n):
    """Print the coverage and widths for `n` rows a class, if this share of negatives is seen."""
    large = population(np.random.default_rng(0), 1_000_000, 0.0)
    truth = smf.logit(FORMULA, large).fit(disp=0).params
    positives, negatives = large[large.y == 1], large[large.y == 0]
    tilt = logistic(0.8, 0)(negatives)
    level = optimize.brentq(lambda c: special.expit(c + tilt).mean() - seen_share, -10, 10)
    chance = special.expit(level + tilt).to_numpy()
    options = {"prior": large.y.mean(), "margins": large[[*"abc"]].mean()}
    held, widths = [], []
    for trial in range(TRIALS):
        rng = np.random.default_rng([trial, n])
        seen = negatives.iloc[rng.choice(len(chance), n, p=chance / chance.sum())]
        res = pb.pbn(FORMULA, pd.concat([positives.sample(n, random_state=rng), seen]), **options)
        ends = res.conf_int()
        known = res.update(rho=seen_share * (1 - res.prior), cov_type="sandwich").conf_int()
        held.append(truth.between(ends[0], ends[1]))
        widths.append([each.loc["a", 1] - each.loc["a", 0] for each in (ends, known)])
    rates, (width, at_true_rho) = 100 * np.mean(held, axis=0), np.nanmedian(widths, axis=0)
    print(
        f"no rho, {seen_share:.0%} seen, {n} a class: {rates.min():.1f}-{rates.max():.1f}; the "
        f"interval of a is {width:.2f} wide, and {at_true_rho:.2f} with the true rho",
        flush=True,
    )


def surveyed_reference(rng, large, n):
    """Draw two clusters from each of 15 strata, which are bands of the clusters' means of `a`."""
    means = large.groupby("cluster").a.mean()
    parts = []
    for stratum, members in enumerate(np.array_split(means.sort_values().index, 15)):
        size = round(n / 30 * (0.5 + stratum / 14))
        for psu, cluster in enumerate(rng.choice(members, 2)):
            rows = large.iloc[cluster * REFERENCE_CLUSTER + rng.choice(REFERENCE_CLUSTER, size)]
            parts.append(rows.assign(stratum=stratum, psu=psu, w=len(members) / size))
    return pd.concat(parts)


def with_reference(n, known=("a", "b", "c"), surveyed=False):
    """Print the coverage with a reference sample of `n` rows, and with its means taken as exact."""
    design = ModelSpec(logistic(0.8), cluster_size=REFERENCE_CLUSTER if surveyed else 1)
    large = people(np.random.default_rng(0), 1_000_000, design)
    truth = smf.logit(FORMULA, large).fit(disp=0).params
    chance = np.where(large.y == 1, 1.0, special.expit(design.selection(large)))
    options = {"prior": large.y.mean(), "rho": np.mean((large.y == 0) * chance)}
    held = {"bootstrap": [], "sandwich": [], "taken as exact": []}
    for trial in range(TRIALS):
        rng = np.random.default_rng([trial, n])
        drawn = rng.integers(len(large), size=design.n)
        rows = large.iloc[drawn[rng.random(design.n) < chance[drawn]]]
        if surveyed:
            survey = surveyed_reference(rng, large, n)[[*known, "w", "psu", "stratum"]]
            reference = pb.reference_sample(
                survey, sampling_weights="w", groups="psu", strata="stratum"
            )
        else:
            reference = large.iloc[rng.integers(len(large), size=n)][[*known]]
        try:
            res = pb.pbn(FORMULA, rows, margins=reference, rng=trial, **options)
        except ValueError:
            continue
        fits = [res, res.update(cov_type="sandwich")]
        if "district" not in known:
            fits.append(res.update(margins=res.balance["known"], cov_type="sandwich"))
        for way, fit in zip(held, fits, strict=False):
            ends = fit.conf_int()
            held[way].append(truth.between(ends[0], ends[1]).where(ends[0].notna()).astype(float))
    rates = {way: 100 * np.nanmean(found, axis=0) for way, found in held.items() if found}
    print(
        f"a {'surveyed ' * surveyed}reference of {n} rows, for {', '.join(known)}: "
        + ", ".join(f"{way} {r.min():.1f}-{r.max():.1f}" for way, r in rates.items())
        + f"; {TRIALS - len(held['bootstrap'])} refused, "
        f"{np.isnan(held['bootstrap']).any(axis=1).sum()} without intervals",
        flush=True,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", pb.FitWarning)
    for n in 200, 1000, 5000:
        with_reference(n)
    with_reference(1000, surveyed=True)
    for n in 200, 1000:
        with_reference(n, known=("a", "c", "district"))
    if "reference" in sys.argv:
        sys.exit()
    for n in 400, 2000:
        for seen_share in 0.02, 0.1, 0.3, 0.6:
            without_rho(seen_share, n)
    for name, design in DESIGNS.items():
        coverage(name, design)
