"""How much longer do `importance` and `get_margeff` take with ten times the columns or levels?

The fit is a linear pn() on 10,000 rows, with 25 or 250 numeric columns, or levels of one factor.
Its sandwich standard errors are computed before the timing starts. The peers are scikit-learn's
`permutation_importance` and statsmodels' `get_margeff`.
"""

import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression

import pbnstats as pb

ROWS, SIZES, REPEATS = 10_000, (25, 250), 2


def seconds(call: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def simulate(grown: str, size: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    y = np.arange(ROWS) % 2
    x = rng.standard_normal((ROWS, size if grown == "columns" else 1)) + 0.1 * y[:, None]
    rows = pd.DataFrame(x).add_prefix("x").assign(y=y)
    if grown == "levels":
        rows["g"] = pd.Categorical(np.arange(ROWS) // 2 % size)
    return rows


def measure(grown: str, size: int) -> dict[tuple[str, str], float]:
    rows = simulate(grown, size)
    res = pb.pn("y ~ .", rows, cov_type="sandwich")
    res.summary()  # the standard errors belong to the fit
    x = pd.get_dummies(rows.drop(columns="y"), drop_first=True, dtype=float).to_numpy()
    classifier = LogisticRegression().fit(x, rows["y"])
    logit = sm.Logit(rows["y"].to_numpy(), sm.add_constant(x)).fit(disp=0)

    def their_importance() -> object:
        return permutation_importance(
            classifier, x, rows["y"], scoring="roc_auc", n_repeats=REPEATS
        )

    return {
        ("importance", "ours"): seconds(lambda: res.importance(rows, n_repeats=REPEATS), 3),
        ("importance", "peer"): seconds(their_importance, 1),
        ("get_margeff", "ours"): seconds(res.get_margeff, 3),
        ("get_margeff", "peer"): seconds(lambda: logit.get_margeff(dummy=True), 1),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| call | ten times the | growth | peer's growth | time over the peer's, at 250 |")
    print("|---|---|--:|--:|--:|")
    for grown in "columns", "levels":
        small, large = (measure(grown, size) for size in SIZES)
        for call in "importance", "get_margeff":
            ours, peer = (large[call, who] / small[call, who] for who in ("ours", "peer"))
            ratio = large[call, "ours"] / large[call, "peer"]
            print(f"| `{call}` | {grown} | {ours:.1f} | {peer:.0f} | {ratio:.2g} |")
