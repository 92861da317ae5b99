"""The rows behind the saved files, and the numbers that are read from a file.

It uses public names alone, so that it runs on a release as it does on this code.
"""

from functools import partial

import numpy as np
import pandas as pd

import pbnstats as pb

METHODS = ["pbn", "pn", "upu", "nnpu", "pubn", "pconf"]
PLAIN = "label ~ x1 + x2"


def rows(seed, n_positive=120, n_other=70, distance=1.2):
    """Return correlated, skewed and tied columns, from a stream that numpy never changes."""
    stream = np.random.RandomState(seed)
    label = np.repeat([1, 0], [n_positive, n_other])
    n = len(label)
    x1, noise, x3 = stream.standard_normal((3, n))
    x1 += distance * (label == 0)
    columns = {
        "label": label,
        "x1": x1,
        "x2": 0.5 * x1 + noise,
        "x3": x3,
        "skewed": np.exp(stream.standard_normal(n) + 0.4 * (label == 0)),
        "count": stream.randint(1, 5, n),
        "g": stream.choice(["a", "b", "c"], n),
        "flag": stream.random_sample(n) < 0.4,
        "w": stream.randint(1, 4, n),
        "clinic": stream.randint(0, 40, n),
        "confidence": 1 / (1 + np.exp(1.2 * x1 - 1)),
    }
    return pd.DataFrame(columns)


PN, NEW, HELD = rows(0), rows(1, 6, 6), rows(2, 90, 0)
POPULATION = rows(3, 120, 120)
PU = pd.concat([PN[:120], POPULATION.assign(label=0)], ignore_index=True)


def call(method, formula=PLAIN, data=None, **options):
    own = {
        "pbn": (PN, {"prior": 0.4}),
        "pn": (PN, {}),
        "upu": (PU, {"prior": 0.45}),
        "nnpu": (PU, {"prior": 0.5}),
        "pubn": (PN, {"prior": 0.5, "rho": 0.2, "unlabeled": POPULATION}),
        "pconf": (PN[:120], {}),
    }
    usual, required = own[method]
    if method == "pconf":
        formula = formula.replace("label", "confidence")
    options = {"n_boot": 6, **required, **options}
    return partial(getattr(pb, method), formula, usual if data is None else data, **options)


def stored_numbers(res, new, has_rows):
    """Return every kind of number that a loaded model gives, as lists."""
    found = {"scores": res.predict(new, "linear")}
    found["called"] = pd.factorize(res.predict(new, "class"))[0]
    for name in "nobs", "prior", "rho", "phi", "fnr", "k_star", "tau", "alpha", "intercept_shift":
        found[name] = getattr(res, name)
    found |= {"k_profile": res.k_profile, "bandwidth": res.bandwidth, "balance": res.balance}
    if res.glance()["method"].item() == "pu":
        found |= {"llf": res.llf, "aic": res.aic}
    if has_rows:
        found["fitted"] = res.predict()[::40][:12]
        found["sigma"] = None if res.sigma is None else res.sigma[::40][:12]
    if res.history is None and res.alpha is not None:
        found["params"] = res.params
        if "std.error" in res.tidy():
            found["tidy"] = res.tidy().drop(columns="term")
            found["intervals"] = res.get_prediction(new[:3]).conf_int()
            if "replicates" in str(res.summary()):
                found["draws"] = res.draws
    return {k: np.asarray(v, float).tolist() for k, v in found.items() if v is not None}
