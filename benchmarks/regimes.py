"""How often do the default 95% intervals miss a truth that is known in closed form?

The classes are normal with equal covariance and the negatives are a fair sample, so the true
log-odds are linear. All figures are percentages of the samples. "missed" is for the worse of the
first column and the last, and "any slope" for the worst of all columns. "finite" is how often those
two have finite intervals. "contrast" is the first slope less the last, and "score" the worse of two
predictions, among fits whose intercept was not calibrated. The last columns are how often
the fit was Firth's, and how often it had no standard errors.
"""

import argparse
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

import pbnstats as pb


@dataclass(frozen=True)
class Setting:
    #: The Mahalanobis distance between the classes. The first half of the columns carry it.
    distance: float
    columns: int = 2
    correlation: float = 0.0
    sizes: tuple[int, int] = (500, 100)
    prior: float = 0.5
    #: For a last, 0/1 column: its expected number of rows, and its log odds ratio.
    rare: tuple[int, float] | None = None
    #: The rows of a cluster, which share half of their variance, and the 0/1 column.
    cluster_size: int = 1
    #: Whether the rows are drawn with chances that depend on the first column, and weighted.
    weighted: bool = False
    method: str = "pbn"
    options: dict = field(default_factory=dict)

    @property
    def cov(self) -> np.ndarray:
        return self.correlation + (1 - self.correlation) * np.eye(self.columns)

    @property
    def slopes(self) -> np.ndarray:
        direction = 1.0 * (np.arange(self.columns) < self.columns // 2)
        return direction * self.distance / np.sqrt(direction @ self.cov @ direction)

    @property
    def shares(self) -> np.ndarray:
        """The share of the positives, and of the negatives, in which the 0/1 column is 1."""
        assert self.rare is not None
        rows, effect = self.rare
        base = rows / (self.sizes[0] * np.exp(effect) + self.sizes[1])
        return special.expit(special.logit(base) + np.array([effect, 0]))

    def truth(self) -> np.ndarray:
        intercept = special.logit(self.prior) - self.distance**2 / 2
        if self.rare is None:
            return np.array([intercept, *self.slopes])
        level = np.log((1 - self.shares[0]) / (1 - self.shares[1]))
        return np.array([intercept + level, *self.slopes, self.rare[1]])

    def draw(self, rng: np.random.Generator, positive: bool, size: int) -> pd.DataFrame:
        pool = 6 * size if self.weighted else size
        noise = rng.standard_normal((pool, self.columns))
        cluster = np.arange(pool) // self.cluster_size
        if self.cluster_size > 1:
            noise = (noise + rng.standard_normal(noise.shape)[cluster]) / np.sqrt(2)
        x = noise @ np.linalg.cholesky(self.cov).T + positive * self.cov @ self.slopes
        if self.rare is not None:
            x = np.column_stack([x, (rng.random(pool) < self.shares[1 - positive])[cluster]])
        rows = pd.DataFrame(x).add_prefix("x").assign(label=positive, cluster=cluster)
        if not self.weighted:
            return rows
        chance = 0.2 + 0.8 * special.expit(2 * noise[:, 0])
        return rows.assign(weight=1 / chance)[rng.random(pool) < chance][:size]

    def fit(self, seed: int) -> pb.Results:
        rng = np.random.default_rng(seed)
        n_positive, n_other = self.sizes
        hidden = rng.binomial(n_other, self.prior) if self.method == "pu" else 0
        parts = [(True, n_positive), (False, n_other - hidden), (True, hidden)]
        first, *others = (self.draw(rng, *part) for part in parts)
        other = pd.concat(others).assign(label=False, cluster=lambda rows: -1 - rows["cluster"])
        data = pd.concat([first, other], ignore_index=True)
        design = {"groups": "cluster"} if self.cluster_size > 1 else {}
        design |= {"sampling_weights": "weight"} if self.weighted else {}
        formula = f"label ~ {' + '.join(data.filter(regex='^x'))}"
        return getattr(pb, self.method)(formula, data, prior=self.prior, **design, **self.options)


EVEN = (600, 600)
SETTINGS = {
    "1:1": Setting(1.0, sizes=EVEN),
    "1:5": Setting(1.0, sizes=(200, 1000)),
    "1:1, prior 0.8": Setting(1.0, sizes=EVEN, prior=0.8),
    "1:1, prior 0.02": Setting(2.0, sizes=EVEN, prior=0.02),
    "25 positives, 2,000 negatives": Setting(1.5, columns=4, sizes=(25, 2000), prior=0.05),
    "40 and 20 rows": Setting(2.0, columns=3, sizes=(40, 20)),
    "3.5 SD apart": Setting(3.5),
    "4.5 SD apart": Setting(4.5),
    "4.5 SD apart, φ 0.1": Setting(4.5, options={"phi": 0.1}),
    "4.5 SD apart, pn": Setting(4.5, method="pn"),
    "5.5 SD apart": Setting(5.5),
    "7 SD apart": Setting(7.0),
    "7 correlated columns, 4 SD": Setting(4.0, columns=7, correlation=0.5),
    "7 correlated columns, 6 SD": Setting(6.0, columns=7, correlation=0.5),
    "20 columns, 3.5 SD": Setting(3.5, columns=20),
    "a level with 6 rows": Setting(1.4, rare=(6, 0.0)),
    "a level with 15 rows": Setting(1.4, rare=(15, 0.0)),
    "15 rows, odds ratio 5": Setting(1.4, rare=(15, np.log(5)), sizes=(300, 300), method="pn"),
    "40 rows, odds ratio 5": Setting(1.4, rare=(40, np.log(5)), sizes=(300, 300), method="pn"),
    "120 clusters of 5": Setting(1.4, cluster_size=5),
    "60 clusters of 10": Setting(1.4, cluster_size=10, sizes=(300, 300)),
    "30 clusters of 20": Setting(1.4, cluster_size=20),
    "clusters, 3.5 SD": Setting(3.5, cluster_size=5),
    "clusters, 4.5 SD": Setting(4.5, cluster_size=5, sizes=(300, 300)),
    "clusters, a level with 30 rows": Setting(1.4, cluster_size=3, rare=(30, 0.0)),
    "weights": Setting(1.4, weighted=True),
    "weights, 4.5 SD": Setting(4.5, weighted=True),
    "weights, a level with 15 rows": Setting(1.4, weighted=True, rare=(15, 0.0)),
    "pu, 4 SD": Setting(4.0, sizes=(200, 600), prior=0.4, method="pu"),
    "pu, 6 SD": Setting(6.0, sizes=(200, 600), prior=0.4, method="pu"),
    "pu, 25 positives": Setting(2.0, columns=6, sizes=(25, 600), prior=0.4, method="pu"),
    "pu, a level with 8 rows": Setting(2.0, sizes=(300, 900), prior=0.4, rare=(8, 0), method="pu"),
}


def misses(limits: object, truth: np.ndarray) -> np.ndarray:
    low, high = np.asarray(limits).T
    return (truth < low) | (truth > high)


def trial(setting: Setting, seed: int) -> dict | None:
    warnings.simplefilter("ignore", pb.FitWarning)
    res = setting.fit(seed)
    truth = setting.truth()
    if len(res.params) < len(truth):  # no row has the level
        return None
    limits = res.conf_int().to_numpy()
    contrast = np.eye(len(truth))[1] - np.eye(len(truth))[-1]
    # A typical positive, with any rare level; and a row halfway between the classes.
    rows = np.outer([1, 0.5], setting.cov @ setting.slopes)
    rows = np.column_stack([rows, [1, 0]]) if setting.rare else rows
    scores = res.get_prediction(pd.DataFrame(rows).add_prefix("x"), "linear").conf_int()
    is_unmoved = res.intercept_shift == 0
    return {
        "slopes": misses(limits, truth)[1:],
        "finite": np.isfinite(limits[[1, -1]]).all(),
        "contrast": misses(res.t_test(contrast[None]).conf_int(), contrast @ truth)[0],
        "score": misses(scores, truth[0] + rows @ truth[1:]) & is_unmoved,
        "Firth": "Firth" in str(res.summary()),
        "no errors": res.bse.isna().all(),
    }


def study(setting: Setting, samples: int, jobs: int) -> dict:
    runs = [*filter(None, Parallel(jobs)(delayed(trial)(setting, j) for j in range(samples)))]
    means = {name: 100 * np.mean([run[name] for run in runs], axis=0) for name in runs[0]}
    slopes = means.pop("slopes")
    worst = {"missed": slopes[[0, -1]].max(), "any slope": slopes.max()}
    return worst | {name: np.max(values) for name, values in means.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", help="words in their names; by default, all")
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    names = [name for name in SETTINGS if any(word in name for word in args.settings or [""])]
    for j, name in enumerate(names):
        row = study(SETTINGS[name], args.samples, args.jobs)
        table = pd.DataFrame([row], [name.ljust(32)]).round(1).to_string(col_space=9)
        print(table if j == 0 else table.splitlines()[1], flush=True)
