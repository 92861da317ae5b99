"""Simulated data, a numerical comparison, and access to a result's notes, for all tests."""

import os
from functools import reduce
from operator import or_
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb
from pbnstats._diagnostics.note import Affects
from pbnstats._summary.summary import Summary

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


def close(actual, expected, *, atol=None, rtol=None, equal_nan=False):
    """Assert that each value is within `atol` of the expected one, or within `rtol` times it.

    Only one bound applies, by default atol=1e-6. Use rtol for ratios, standard errors and values
    of arbitrary scale, and atol for probabilities, rates and coefficients of order 1. A NaN fails
    unless `equal_nan` says that the test expects missing values.
    """
    if atol is not None and rtol is not None:
        raise TypeError("Give atol or rtol, not both: numpy would allow their sum.")
    if atol is None and rtol is None:
        atol = 1e-6
    actual = np.asarray(actual, float)
    expected = np.asarray(expected, float)
    assert actual.size > 0, "There are no values to compare."
    assert expected.size > 0, "There are no values to compare with."
    np.testing.assert_allclose(
        actual, expected, rtol=rtol or 0, atol=atol or 0, equal_nan=equal_nan
    )


def notes(result):
    """Return the `Note` objects of a `Summary`, or of any result's verbose summary."""
    summary = result if isinstance(result, Summary) else result.summary(verbose=True)
    return summary._notes


def codes(result):
    """Return the set of the codes of the result's notes.

    Compare it with literal codes, so that test_helpers.py can check their spelling.
    """
    return {note.code for note in notes(result)}


def note_text(result, code):
    """Return the text of the result's notes with this code. Fail if there is no such note."""
    found = [note.text for note in notes(result) if note.code == code]
    assert found, f"No note has the code {code!r}. The codes are {sorted(codes(result))}."
    return "\n".join(found)


def affected(result):
    """Return the union of what the result's notes affect."""
    return reduce(or_, (note.affects for note in notes(result)), Affects.NOTHING)


def warning_codes(caught, result):
    """Return the code of each warning caught, or its text if it is no note of the result."""
    code_of = {note.text: note.code for note in notes(result)}
    messages = (str(warning.message) for warning in caught)
    return {code_of.get(message, message) for message in messages}


def predicts_from_rows(res):
    """Return whether a fit has a kernel, a gate or the ensemble, and so is saved only with rows."""
    fit = res._fit
    return fit.rule.gate is not None or type(fit.model).__name__ in ("KernelModel", "EnsembleModel")


def words(text):
    """Return the text on one line, with single spaces."""
    return " ".join(str(text).split())


def real_data(name):
    """Return the path of a real data set, which the repository does not hold."""
    path = Path(os.environ.get("PBNSTATS_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"set PBNSTATS_DATA to a folder that holds {name}")
    return path


METHODS = ["pn", "pbn", "pu", "upu", "nnpu", "pubn", "pconf"]


def family(method):
    """Return a function that fits the method, rows of the kind it takes, and labelled test rows."""
    rows, test = simulate(0, 400, 400, distance=2), simulate(1, 1000, 1000, distance=2)
    population = simulate(2, 500, 500, distance=2)
    if method in ("pu", "upu", "nnpu"):
        rows = pd.concat([rows[:400], population.assign(label=0)], ignore_index=True)
    noise = 0.1 * np.random.default_rng(3).standard_normal(len(rows))
    rows["confidence"] = 1 / (1 + np.exp(np.sqrt(2) * (rows["x1"] + rows["x2"]) - 2 + noise))
    left = "confidence" if method == "pconf" else "label"
    own = {} if method == "pconf" else {"prior": 0.5}

    def fit(rows, formula="{} ~ x1 + x2", arrays=False, **options):
        def inputs(frame):
            return frame[["x1", "x2"]].to_numpy() if arrays else frame

        if method == "pubn":
            options = {"unlabeled": inputs(population), "rho": 0.25, **options}
        given = (inputs(rows), rows[left].to_numpy()) if arrays else (formula.format(left), rows)
        return getattr(pb, method)(*given, **{**own, **options})

    return fit, rows[:400] if method == "pconf" else rows, test
