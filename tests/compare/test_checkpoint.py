"""A study goes on from a checkpoint only if nothing that decides its scores has changed."""

import json
import subprocess
import sys
import types
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import pbnstats as pb

from ..helpers import FORMULA, ROOT, simulate

PRIOR = 0.5
ROWS = simulate(0, 60, 60).drop(columns="g")


def draw(rng):
    return simulate(rng, 40, 40), simulate(rng, 40, 40)


def with_rows(rows, train):
    return pb.pn(FORMULA, pd.concat([train, rows]))


def with_global(train):
    return pb.pn(FORMULA, train, prior=PRIOR)


class Threshold:
    def __init__(self, cut):
        self.cut = cut

    def fit(self, x, y):
        pass

    def predict(self, x):
        return (x["x1"] < self.cut).to_numpy(int)


def closure(value, read=float):
    return lambda train: pb.pn(FORMULA, train, prior=read(value))


def from_module(value):
    settings = types.ModuleType("settings")
    settings.prior = value
    return lambda train: pb.pn(FORMULA, train, prior=settings.prior)


def shifted_later(value):
    """Return a generator whose first trial does not depend on `value`."""
    return lambda rng: draw(rng) if value else None


def swapped(rows):
    return rows.rename(columns={"x1": "x2", "x2": "x1"})


def changed_in_the_middle(value):
    return ROWS.assign(x1=ROWS["x1"].mask(ROWS.index == 60, value))


def run(path, method=pb.pn, data=draw, **options):
    options = {"formula": FORMULA, "n_trials": 2} | options
    return pb.study({"plain": pb.pn, "own": method}, data, checkpoint=path, **options)


#: Each makes a study's arguments from one of two values.
CHANGES = {
    "closure": lambda v: {"method": closure(v)},
    "list": lambda v: {"method": closure([v], sum)},
    "long array": lambda v: {"method": closure(np.insert(np.zeros(5000), 2500, v), np.sum)},
    "default": lambda v: {"method": lambda train, p=v: pb.pn(FORMULA, train, prior=p)},
    "code": lambda v: {"method": eval(f"lambda train: pb.pn(FORMULA, train, prior={v})")},
    "module": lambda v: {"method": from_module(v)},
    "object": lambda v: {"method": Threshold(v)},
    "classifier": lambda v: {"method": LogisticRegression(C=v)},
    "rows in a partial": lambda v: {"method": partial(with_rows, changed_in_the_middle(v))},
    "names in a partial": lambda v: {
        "method": partial(with_rows, ROWS if v < 0.5 else swapped(ROWS))
    },
    "names in the data": lambda v: {
        "data": (ROWS if v < 0.5 else swapped(ROWS)).assign(kind="k"),
        "kind": "kind",
    },
    "generator": lambda v: {"data": shifted_later(v)},
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_is_refused_and_a_copy_is_not(tmp_path, change):
    path = tmp_path / "study.jsonl"
    first = run(path, **change(0.3))
    assert first.failures.empty
    kept = path.read_bytes()
    with pytest.raises(ValueError, match=r"another study: the (method 'own'|data) has changed"):
        run(path, **change(0.6))
    assert path.read_bytes() == kept
    assert run(path, **change(0.3)).scores.equals(first.scores)
    assert list(tmp_path.iterdir()) == [path]


def test_a_changed_global_is_refused(tmp_path, monkeypatch):
    run(tmp_path / "file", with_global)
    monkeypatch.setitem(globals(), "PRIOR", 0.2)
    with pytest.raises(ValueError, match="the method 'own' has changed"):
        run(tmp_path / "file", with_global)


def test_the_formulas_functions_count_and_variables_named_like_columns_do_not(tmp_path):
    def study(power, x1):
        def bend(x):
            return x**power

        methods = {"a": pb.pn, "b": LogisticRegression()}
        path = tmp_path / "file"
        return pb.study(methods, draw, formula="label ~ bend(x1)", n_trials=2, checkpoint=path)

    assert study(3, x1=0).scores.equals(study(3, x1=1).scores)
    with pytest.raises(ValueError, match="a name in the formula has changed"):
        study(1, x1=0)


@pytest.mark.slow
def test_a_script_resumes_in_a_new_process(tmp_path):
    script = """
import sys, pandas as pd, pbnstats as pb
from scipy.stats import norm
NAMES = {"x1", "x2", "x3"}
calls = []
def draw(rng):
    label = rng.integers(2, size=60)
    columns = {name: norm.rvs(label, random_state=rng) for name in sorted(NAMES)}
    rows = pd.DataFrame(columns).assign(label=label)
    return rows[:40], rows[40:]
def counted(train):
    calls.append(1)
    return pb.pn("label ~ x1", train)
pb.study({"a": pb.pn, "b": counted}, draw, n_trials=int(sys.argv[2]), checkpoint=sys.argv[1])
print(len(calls))
"""
    for n_trials, n_new in ("2", 2), ("3", 1):
        command = [sys.executable, "-c", script, tmp_path / "file", n_trials]
        assert int(subprocess.check_output(command, cwd=ROOT)) == n_new


def test_a_checkpoint_in_another_format_is_refused_and_kept(tmp_path):
    path = tmp_path / "file"
    content = json.dumps({"format": "pbnstats study checkpoint 1", "study": "2df4766d"}) + "\n"
    path.write_text(content)
    with pytest.raises(ValueError, match="another release's format"):
        run(path)
    assert path.read_text() == content
