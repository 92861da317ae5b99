"""How often do pbn()'s 95% intervals hold the true coefficients, when the negatives are biased?

populations.py has the settings. Each truth minimises the population's adjusted risk, with exact
densities, at the k that the fit reports (for Firth's fit, at k = 1). Coverage is the lowest over
the coefficients, the intercept included. A coefficient with no interval counts as missed.
"Firth" is the percentage of the fits that used Firth's penalty.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from populations import MAIN, MORE, truth

import pbnstats as pb

SETTINGS = MAIN | MORE


def trial(name: str, seed: int, cov_types: list[str], debias: bool) -> tuple:
    warnings.simplefilter("ignore", pb.FitWarning)
    call = SETTINGS[name].call(seed) | {"rng": seed, "debias": debias}
    fits = [pb.pbn(**call, cov_type=cov_type) for cov_type in cov_types]
    is_firth = "Firth" in str(fits[0].summary())
    limits = [fit.conf_int().to_numpy().T for fit in fits]
    return 1.0 if is_firth else fits[0].k_star, fits[0].params.to_numpy(), limits, is_firth


def study(name: str, samples: int, jobs: int, cov_types: list[str], debias: bool) -> dict:
    runs = Parallel(jobs)(delayed(trial)(name, seed, cov_types, debias) for seed in range(samples))
    k, params, limits, is_firth = map(np.array, zip(*runs, strict=True))
    true = np.array([truth(SETTINGS[name], value) for value in k])
    miss = params - true
    found = {"samples": samples, "bias / SD": f"{np.abs(miss.mean(0) / miss.std(0)).max():.2f}"}
    for cov_type, (low, high) in zip(cov_types, limits.transpose(1, 2, 0, 3), strict=True):
        found[f"{cov_type} %"] = f"{100 * ((low <= true) & (true <= high)).mean(axis=0).min():.1f}"
    return found | {"Firth %": round(100 * is_firth.mean())}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=list(SETTINGS), help="by default, all")
    parser.add_argument("--samples", type=int, default=1000, help="the further settings get 30%%")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cov-types", nargs="+", default=["bootstrap", "sandwich"])
    parser.add_argument("--no-debias", action="store_true", help="measure the plug-in fit")
    args = parser.parse_args()
    cov_types = ["bootstrap"] if args.no_debias else args.cov_types
    for j, name in enumerate(args.settings):
        samples = args.samples if name in MAIN else round(0.3 * args.samples)
        row = study(name, samples, args.jobs, cov_types, not args.no_debias)
        table = pd.DataFrame([row], [name.ljust(36)]).to_string(col_space=9)
        print(table if j == 0 else table.splitlines()[1], flush=True)
