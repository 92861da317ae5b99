"""Do bootstrap standard errors and intervals match the true sampling distribution?

Each setting is simulated many times. The truth is the mean and SD of the estimates over those
samples. "limit" is the coverage of a fit to 30 times as many rows, which also counts the bias of
the kernel densities and the ridge. Ranges are over the coefficients, the intercept included.
"""

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import pbnstats as pb

#: Name: columns, distance between the means of P and bN, and arguments of pbn().
SETTINGS = {
    "overlap, 2 columns": (2, 1.4, {}),
    "overlap, 2 columns, phi=0.1": (2, 1.4, {"phi": 0.1}),
    "less overlap, 2 columns": (2, 2.8, {}),
    "overlap, 7 columns": (7, 1.4, {}),
    "overlap, 7 columns, phi=0.1": (7, 1.4, {"phi": 0.1}),
    "less overlap, 7 columns": (7, 2.8, {}),
    "little overlap, 2 columns": (2, 3.5, {}),
    "little overlap, 7 columns": (7, 3.5, {}),
    "near-separable, 2 columns": (2, 4.5, {}),
    "near-separable, 7 columns": (7, 4.5, {}),
    "separable, 2 columns": (2, 7.0, {}),
    "separable, 7 columns": (7, 7.0, {}),
}


def fit(seed: int, columns: int, distance: float, options: dict, times: int = 1) -> pb.Results:
    label = np.repeat([1, 0], [500 * times, 100 * times])
    x = np.random.default_rng(seed).standard_normal((len(label), columns))
    x[label == 0] += distance / np.sqrt(columns)
    data = pd.DataFrame(x).add_prefix("x").assign(label=label)
    return pb.pbn("label ~ .", data, prior=0.5, sigma="kde", rng=seed, **options)


def trial(seed: int, *setting) -> tuple:
    res = fit(seed, *setting)
    flagged = any("Do not trust" in note for note in res.summary().notes)
    return res.params, res.bse, res.conf_int(), res.conf_int(method="percentile"), flagged


def study(setting: tuple, first_seed: int, trials: int) -> dict:
    seeds = range(first_seed, first_seed + trials)
    runs = Parallel(n_jobs=-1)(delayed(trial)(seed, *setting) for seed in seeds)
    params, bse, normal, percentile, flagged = map(np.array, zip(*runs, strict=True))
    limit = np.mean([fit(seeds.stop + j, *setting, times=30).params for j in range(3)], axis=0)

    def coverage(ends: np.ndarray, truth: np.ndarray) -> str:
        share = 100 * ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).mean(axis=0)
        return f"{share.min():.1f}-{share.max():.1f}"

    ratio = bse.mean(axis=0) / params.std(axis=0, ddof=1)
    return {
        "SE / SD": f"{ratio.min():.2f}-{ratio.max():.2f}",
        "normal %": coverage(normal, params.mean(axis=0)),
        "percentile %": coverage(percentile, params.mean(axis=0)),
        "normal, limit %": coverage(normal, limit),
        "flagged %": f"{100 * flagged.mean():.0f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    table = {
        # The settings that overlap are the ones held to a standard, so they get more trials.
        name: study(setting, 100_000 * j, trials if setting[1] < 3 else trials // 4)
        for j, (name, setting) in enumerate(SETTINGS.items())
    }
    print(pd.DataFrame(table).T.to_string())
