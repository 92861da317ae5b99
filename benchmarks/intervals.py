"""How often do pbn()'s 95% intervals hold the true coefficients?

populations.py has the settings, and computes each truth from the exact densities, at the k that
the fit reports. Coverage is the lowest over the coefficients, the intercept included. SE / SD is
the range of the mean standard error over the SD of the estimates' errors. "plug-in" is how often
the correction was unsafe, and "warned" how often the summary says not to trust the intervals.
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
    notes = " ".join(fits[0].summary().notes)
    errors = [fit.bse.to_numpy() for fit in fits]
    return (
        fits[0].k_star,
        fits[0].params.to_numpy(),
        errors,
        "unsafe" in notes,
        "not trust" in notes,
    )


def study(name: str, samples: int, jobs: int, cov_types: list[str], debias: bool) -> dict:
    runs = Parallel(jobs)(delayed(trial)(name, seed, cov_types, debias) for seed in range(samples))
    k, params, errors, unsafe, warned = map(np.array, zip(*runs, strict=True))
    miss = params - [truth(SETTINGS[name], value) for value in k]
    found = {"samples": samples, "bias / SD": f"{np.abs(miss.mean(0) / miss.std(0)).max():.2f}"}
    for cov_type, error in zip(cov_types, errors.swapaxes(0, 1), strict=True):
        coverage = 100 * (np.abs(miss) <= 1.959964 * error).mean(axis=0)
        ratio = error.mean(axis=0) / miss.std(axis=0, ddof=1)
        found[f"{cov_type} %"] = f"{coverage.min():.1f}"
        found[f"{cov_type} SE / SD"] = f"{ratio.min():.2f}-{ratio.max():.2f}"
    return found | {"plug-in %": round(100 * unsafe.mean()), "warned %": round(100 * warned.mean())}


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
