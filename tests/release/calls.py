"""A spread of calls over every method and option, and what is observed of each.

It uses public names alone, so that it runs on the first release as it does on this code.
"""

import inspect
import warnings
from functools import partial

import numpy as np
import pandas as pd

import pbnstats as pb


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
GAPS = PN.assign(x2=PN["x2"].mask(PN.index % 37 == 0), x3=2 * PN["x1"])
LARGE = rows(4, 15_000, 7000)
PLAIN = "label ~ x1 + x2"
PAIRS = "label ~ (x1 + x2 + x3 + skewed + count + g)^2"
INPUTS = ["x1", "x2"]
#: What asks later code for the first release's numbers.
AS_RELEASED = {"debias": False} if "debias" in inspect.signature(pb.pbn).parameters else {}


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
    options = {"n_boot": 6, **AS_RELEASED, **required, **options}
    return partial(getattr(pb, method), formula, usual if data is None else data, **options)


def with_a_classifier():
    from sklearn.linear_model import LogisticRegression

    return call("pbn", sigma=LogisticRegression(), n_boot=3)()


def with_a_module():
    import torch

    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        module = torch.nn.Linear(2, 1)
    return call("pn", model=module, training=SHORT)()


METHODS = ["pbn", "pn", "upu", "nnpu", "pubn", "pconf"]
SHARED = {
    "default": {},
    "rbf": {"model": "rbf", "n_boot": 3},
    "lasso": {"l1_ratio": 1, "alpha": 0.02, "n_boot": 3},
    "alpha by cv": {"alpha": "cv", "n_boot": 2},
    "squared, newton": {"loss": "squared", "solver": "newton"},
    "weights and clusters": {"weights": "w", "groups": "clinic"},
    "offset, no bootstrap": {"offset": "x3", "n_boot": 0},
}
FORMULAS = [
    "label ~ bs(x1, df=4) + poly(x2, 2) + scale(skewed) + standardize(x3)",
    "label ~ cr(x1, df=3, constraints='center') + cc(x3, df=3, constraints='center') + center(x2)",
    "label ~ te(cr(x1, df=3), cc(x3, df=2), constraints='center')",
    "label ~ cr(center(x1), knots=[0], lower_bound=-1, upper_bound=1) + I(center(x2)^2)",
    "label ~ C(g, Sum) * x1 + C(count, Helmert) + flag",
    "label ~ C(g, Treatment('b')):flag + C(count, Poly):x1 + I(x2 > 0)",
    "label ~ 0 + g + log(skewed) + C(count, Diff) + offset(x3 / 4)",
    "label == 1 ~ (x1 + x2 + g)^2 + ifelse(count > 2, 'many', 'few') + np.tanh(x3)",
]
SHORT = pb.Training(epochs=3, hidden=[8])
CALLS = {
    **{
        f"{method}: {name}": call(method, **options)
        for method in METHODS
        for name, options in SHARED.items()
    },
    **{formula: call("pbn", formula, weights="w", n_boot=3) for formula in FORMULAS},
    "phi": call("pbn", phi=0.2, n_boot=40),
    "as printed": call("pbn", calibrate=False, phi=0.2, validation=HELD, k=[0.5, 1, 2]),
    "naive": call("pbn", k=1, calibrate=False, rho=0.3, alpha=0),
    "gate": call("pbn", "label ~ x1 + skewed + g", unseen="anywhere"),
    "gate, uncalibrated": call("pbn", unseen="anywhere", phi=0.05, calibrate=False, k=2),
    "guarantee": call("pbn", phi=0.2, confidence=0.9, validation=HELD),
    "guarantee and gate": call("pbn", confidence=0.8, validation=HELD, unseen="anywhere"),
    "kernel and gate": call("pbn", model="rbf", unseen="anywhere", phi=0.2, n_boot=0),
    "sigma given": call("pbn", sigma="confidence", phi=0.1),
    "sigma by the classifier": call("pbn", sigma="classifier", phi=0.1),
    "sigma, many columns": call("pbn", PAIRS, sigma="classifier", phi=0.1),
    "sigma, more columns than rows": call("pbn", PAIRS, rows(8, 12, 12), sigma="classifier"),
    "sigma, kernel": call("pbn", model="rbf", sigma="classifier", k=1, n_boot=2),
    "sigma by a user's classifier": with_a_classifier,
    "bandwidth by cv": call("pbn", "label ~ x1 + g", bandwidth="cv_ml"),
    "bandwidth given": call("pbn", bandwidth={"x1": 0.4}, rng=7),
    "double hinge": call("pbn", loss="double_hinge", k=[1, 2], n_boot=2),
    "sigmoid": call("pbn", loss="sigmoid", k=1, phi=0.2, n_boot=2),
    "sgd": call("pn", solver="sgd", loss="squared_hinge", prior=0.3),
    "elastic net": call("pn", "label ~ x1 + x2 + x3 + g", l1_ratio=0.5),
    "empty lasso": call("pn", l1_ratio=1, alpha=5),
    "gaps and an aliased column": call("pbn", "label ~ x1 + x2 + x3", GAPS),
    "separated": call("pbn", data=rows(5, 60, 15, distance=12)),
    "separated, no penalty": call("pn", data=rows(5, 60, 8, distance=12), alpha=0),
    "arrays": call("pbn", PN[INPUTS].to_numpy(), PN["label"].to_numpy()),
    "one step": call("pbn", data=LARGE, phi=0.3),
    "one step, validation": call("pbn", data=LARGE, phi=0.3, validation=rows(6, 3000, 0)),
    "thinned start": call("pbn", data=rows(9, 40_000, 12_000), k=[0.5, 1], phi=0.2, n_boot=2),
    "one step, refused": call("pn", data=rows(7, 15, 15), bootstrap="one-step"),
    "one step, upu": call("upu", data=LARGE, prior=0.1),
    "estimated prior": call("nnpu", prior="estimate", loss="logistic"),
    "estimated prior, pubn": call("pubn", prior="estimate", rho=0.1, tau=0.7, n_boot=3),
    "single sample": call("upu", sampling="single", prior=0.65),
    "negative risk": call("upu", prior=0.9),
    "kiryo": call("nnpu", solver="sgd", beta=0.01, gamma=0.5, n_boot=2),
    "pconf with phi": call("pconf", phi=0.2),
}
NETWORKS = {
    **{f"{method}: mlp": call(method, model="mlp", training=SHORT) for method in METHODS},
    "mlp, gate and grid": call(
        "pbn", model="mlp", training=SHORT, unseen="anywhere", k=[0.5, 2], alpha="cv"
    ),
    "mlp, guarantee": call(
        "pbn", model="mlp", training=SHORT, phi=0.2, confidence=0.9, validation=HELD
    ),
    "mlp, no holding out": call(
        "nnpu",
        model="mlp",
        prior="estimate",
        training=pb.Training(epochs=2, hidden=[4], patience=None, test=POPULATION),
    ),
    "module": with_a_module,
}


def observe(make):
    """Return the numbers and the words that a call gives."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        res = make()
    return describe(res) | {"warnings": [str(warning.message) for warning in caught]}


def describe(res, has_rows=True):
    found = {
        "summary": res.summary().as_text(),
        "scores": res.predict(NEW, "linear").tolist(),
    }
    if has_rows:
        found["fitted"] = res.predict()[::40][:12].tolist()
    if res.history is None:
        found["params"] = res.params.tolist()
        if "std.error" in res.tidy():
            found["draws"] = res.draws.to_numpy().tolist()
            found["intervals"] = res.get_prediction(NEW[:3]).conf_int().to_numpy().tolist()
    return found
