import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb

ROOT = Path(__file__).resolve().parents[1]
FORMULA = "label ~ x1 + x2"
LOSSES = ["logistic", "sigmoid", "squared", "squared_hinge", "double_hinge"]


def simulate(seed=0, n_positive=150, n_negative=60, columns=2, distance=1.5):
    """Return overlapping normal groups in x1, x2, ..., with an unrelated factor g."""
    rng = np.random.default_rng(seed)
    label = np.repeat([1, 0], [n_positive, n_negative])
    x = rng.standard_normal((len(label), columns))
    x[label == 0] += distance / np.sqrt(columns)
    data = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(columns)])
    return data.assign(g=rng.choice(["a", "b", "c"], len(label)), label=label)


def fit(data, formula=FORMULA, **options):
    return pb.pbn(formula, data, **{"prior": 0.5, **options})


def close(actual, expected, tol=1e-6):
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(expected, float), tol, tol)


def notes(res):
    return "\n".join(res.summary().notes)


def real_data(name):
    """Return the path of a real data set, which the repository does not hold."""
    path = Path(os.environ.get("PBNSTATS_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"set PBNSTATS_DATA to a folder that holds {name}")
    return path
