"""The two promises. The expected values and the saved files are never regenerated.

The first release wrote those of the calls, of the public surface and of format version 1.
"""

import json
import re
import warnings

import numpy as np
import pytest

import pbnstats as pb

from .helpers import ROOT
from .release import calls
from .release.surface import surface


def pinned(path):
    return json.loads((ROOT / "tests" / path).read_text(encoding="utf-8"))


CALLS, FILES = pinned("release/calls.json"), pinned("saved/expected.json")
#: Files with the records that were added to version 2: debiasing, R's formulas, `pu`, thresholds.
ADDED_FILES = pinned("saved/added.json")
#: How the notes begin that the first release lacked; and what it called the best of a search.
ADDED_NOTES = (
    "No bias correction",
    "With no phi",
    "The probabilities contradict the prior",
    "To bound that bias",
    "At a probability of one half",
    "A column that the lasso dropped",
)
BY_CONSTRUCTION = "(by construction, with no phi)"
NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]\d+)?")


def as_released(summary):
    """Return a summary without what later releases have added, and with its notes unnumbered."""
    summary = re.sub(r"Bias correction: +none .*\n", "", summary)
    summary = re.sub(r"(={78}|-{78})[-=]+", r"\1", summary)  # as wide as the table's notation
    summary = re.sub(r"( 0\.0000 +\S+) +0\.00 +1\.000 ", r"\1 NA NA ", summary)  # the lasso's
    body, _, notes = summary.partition("Notes:")
    notes = (" ".join(note.split()) for note in re.split(r"\n\[\d+\] ", notes))
    return " ".join([body, *(note for note in notes if not note.startswith(ADDED_NOTES))])


def last_digit(number):
    digits, _, exponent = number.partition("e")
    return 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))


def assert_same_text(found, expected, tolerance):
    """Another BLAS can move a last printed digit, and the gradient, which is rounding error."""
    if BY_CONSTRUCTION in found:
        expected = re.sub(r"(?<= 1 )\(best of .*\)", BY_CONSTRUCTION, expected)
    found, expected = (re.sub(r"gradient \S+\)", "", as_released(s)) for s in (found, expected))
    assert NUMBER.sub("#", found).split() == NUMBER.sub("#", expected).split()
    for ours, theirs in zip(NUMBER.findall(found), NUMBER.findall(expected), strict=True):
        # A table now has one notation, where the release chose one for each cell.
        written_out = "e" in theirs and "e" not in ours
        step = max(last_digit(theirs), last_digit(ours) if written_out else 0)
        allowed = max(1.01 * step, tolerance * abs(float(theirs)))
        assert abs(float(ours) - float(theirs)) <= allowed


def assert_same(found, expected, tolerance):
    assert found.keys() == expected.keys()
    assert_same_text(found.pop("summary"), expected["summary"], tolerance)
    assert found.pop("warnings", None) == expected.get("warnings")
    for name, values in found.items():
        size = np.abs(expected[name]).max()
        np.testing.assert_allclose(values, expected[name], rtol=0, atol=tolerance * size)


def test_no_public_name_argument_or_flag_is_lost_or_changed():
    pytest.importorskip("sklearn")
    now = surface()
    # The one default that differs: at extreme priors the sigmoid loss gave constant fits, so
    # nnPU chooses its loss by the prior. With debias=False it is the sigmoid.
    for name in "pbnstats.nnpu", "pbnstats.estimators.NNPUClassifier":
        now[name][now[name].index("loss KEYWORD_ONLY None")] = "loss KEYWORD_ONLY 'sigmoid'"
    for name, released in pinned("release/surface.json").items():
        assert set(released) <= set(now[name]), name
        positional = [each for each in released if "POSITIONAL" in each]
        assert now[name][: len(positional)] == positional, name
        assert not [each for each in set(now[name]) - set(released) if each.endswith("required")]


@pytest.mark.parametrize("name", calls.CALLS)
def test_a_call_gives_what_the_release_gave(name):
    assert_same(calls.observe(calls.CALLS[name]), CALLS[name], 1e-5)


@pytest.mark.parametrize("name", calls.NETWORKS)
def test_a_network_gives_what_the_release_gave(name):
    pytest.importorskip("torch")
    assert_same(calls.observe(calls.NETWORKS[name]), CALLS[name], 1e-3)


@pytest.mark.parametrize("name", FILES)
def test_a_saved_file_still_opens(name):
    if "mlp" in name:
        pytest.importorskip("torch")
    res = pb.load(ROOT / "tests" / "saved" / f"{name}.pbn")
    has_rows = "fitted" in FILES[name]
    assert_same(calls.describe(res, has_rows), FILES[name], 1e-5)
    if has_rows:
        with warnings.catch_warnings(action="ignore", category=pb.FitWarning):
            again = res.update()
        assert again.nobs == res.nobs
        if res.history is None and "kernel" not in name:  # a refit is not debiased either
            np.testing.assert_allclose(again.params, res.params, atol=1e-5)


@pytest.mark.parametrize("name", ADDED_FILES)
def test_a_saved_file_with_added_records_still_opens(name):
    res = pb.load(ROOT / "tests" / "saved" / f"{name}.pbn")
    expected = ADDED_FILES[name]
    found = calls.describe(res, has_rows="fitted" in expected)
    found["called"] = res.predict(calls.POPULATION, "class").mean()
    if "aic" in expected:
        found["aic"] = res.aic
    if "at_recall" in expected:  # this needs the held-out scores
        found["at_recall"] = res.with_threshold(recall=0.7).predict(calls.PN, "class").mean()
    assert_same(found, expected, 1e-5)
