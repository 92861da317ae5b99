"""The two promises. The saved files and their expected values are never regenerated.

Each file was written by a release, or on the way to one. `expected.json` has what the release read
from it.
"""

import json
import warnings

import numpy as np
import pandas as pd  # noqa: F401  (a formula in a file takes it from the caller)
import pytest

import pbnstats as pb
from pbnstats._formula.names import TRANSFORMS

from .archives import KEPT, nodes, unpack
from .helpers import ROOT, close, predicts_from_rows
from .release.samples import NEW, PN, stored_numbers
from .release.surface import surface


def pinned(path):
    return json.loads((ROOT / "tests" / path).read_text(encoding="utf-8"))


FILES = pinned("saved/expected.json")
#: Their formulas use names of their authors'.
TRUSTED = ("v1-python-functions", "v2-own-function-no-rows")
#: These are scored on their own rows, whose columns are not those of NEW.
OWN_COLUMNS = ("v1-python", "v2-ensemble", "v2-margins")


def cube(x):
    return x**3


def load(name):
    if "mlp" in name:
        pytest.importorskip("torch")
    return pb.load(KEPT / f"{name}.pbn", trusted=name in TRUSTED)


def assert_as_released(res, name, has_rows):
    new = load(name)._fit.frame.given[:12] if name in OWN_COLUMNS else NEW
    found = stored_numbers(res, new, has_rows)
    expected = {k: v for k, v in FILES[name].items() if has_rows or k not in ("fitted", "sigma")}
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        size = max(np.nanmax(np.abs(values), initial=0), 1e-9)
        close(found[key], values, atol=1e-5 * size, equal_nan=True)


def test_no_public_name_argument_or_flag_is_lost_or_changed():
    now = surface()
    for name, released in pinned("release/surface.json").items():
        if name not in ("pbnstats.pbn", "pbnstats.estimators.PbNClassifier"):  # see CHANGELOG.md
            released = [each for each in released if not each.startswith("debias ")]
        if name == "pbnstats.Results.save":
            released = [each.replace("True", "False") for each in released]
        assert set(released) <= set(now[name]), name
        positional = [each for each in released if "POSITIONAL" in each]
        assert now[name][: len(positional)] == positional, name
        assert not [each for each in set(now[name]) - set(released) if each.endswith("required")]


def test_the_files_have_every_formula_function_that_learns():
    assert {file.stem for file in KEPT.glob("*.pbn")} == set(FILES)
    kinds = {node.get("type") for name in FILES for node in nodes(unpack(KEPT / f"{name}.pbn")[0])}
    assert set(TRANSFORMS) <= kinds


@pytest.mark.parametrize("name", FILES)
def test_a_saved_file_opens_with_its_numbers_and_keeps_them_when_saved_again(name, tmp_path):
    res = load(name)
    has_rows = "fitted" in FILES[name]
    assert_as_released(res, name, has_rows)
    for data in {True, predicts_from_rows(res)}:
        res.save(tmp_path / "again.pbn", data=data)
        again = pb.load(tmp_path / "again.pbn", trusted=name in TRUSTED)
        assert_as_released(again, name, data and has_rows)
        assert str(again.summary(verbose=True)) == str(res.summary(verbose=True))


@pytest.mark.parametrize("name", [name for name in FILES if "fitted" in FILES[name]])
def test_a_saved_file_with_rows_can_be_refitted(name, few_trees):
    res = load(name)
    changes = {"sigma": "auto"} if name == "v2-plug-in" else {}
    if "python-functions" in name:  # in log(skewed, w), w becomes the base
        changes = {"data": PN.assign(w=2)}
    with warnings.catch_warnings(action="ignore", category=pb.FitWarning):
        assert res.update(**changes).nobs >= res.nobs


def test_a_saved_file_keeps_the_held_out_scores_that_a_recall_needs():
    keen = load("v2-corrected-threshold").with_threshold(recall=0.7)
    close(keen.predict(PN, "class").mean(), 0.6052631578947368)
