"""study(): its scores, its splits of the rows, and its report of failures and warnings."""

import re
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import pbnstats as pb
from pbnstats.datasets import make_pu, make_situation

from ..helpers import FORMULA, close, codes, fit, note_text, simulate, warning_codes

METHODS = {"PbN": pb.pbn, "PN": partial(pb.pn, prior=None)}


def draw(rng):
    return simulate(rng), simulate(rng, 100, 100)


@pytest.fixture
def frame():
    near, far = simulate(0, 200, 100, distance=2.5), simulate(1, 0, 100, distance=7)
    rows = pd.concat([near.assign(kind="near"), far.assign(kind="far")], ignore_index=True)
    return rows.drop(columns="g").assign(kind=rows["kind"].mask(rows["label"] == 1))


def test_scores_are_those_of_fitting_by_hand():
    drawn = []

    def recorded(rng):
        drawn.append(draw(rng))
        return drawn[-1]

    methods = {**METHODS, "sklearn": LogisticRegression(), "own": lambda train: fit(train, phi=0.3)}
    found = pb.study(methods, recorded, formula=FORMULA, prior=0.3, n_trials=3)
    for (train, test), (_, row) in zip(drawn, found.scores.iterrows(), strict=True):
        fits = fit(train, prior=0.3), pb.pn(FORMULA, train), fit(train, phi=0.3)
        called = [res.predict(test, "class") for res in fits]
        x, new = train[["x1", "x2"]], test[["x1", "x2"]]
        called.insert(2, LogisticRegression().fit(x, train["label"]).predict(new))
        close(row, [0.3 * c[:100].mean() + 0.7 * (1 - c[100:].mean()) for c in called])
    assert found.pairwise.equals(pb.compare(found.scores).pairwise)
    assert not hasattr(methods["sklearn"], "coef_")


def test_a_frame_is_split_by_kind(frame):
    splits = []

    def spy(train, split):
        splits.append(split)
        return pb.pn("label ~ .", train)

    found = pb.study({"PbN": pb.pbn, "spy": spy}, frame, kind="kind", n_trials=4, test_size=0.25)
    assert list(found) == ["kind = far", "kind = near", "all kinds"]
    for j, (train, test) in enumerate(splits):
        assert list(train) == ["x1", "x2", "label"]
        assert (
            set(frame["kind"][train.index].dropna()) == [{"far"}, {"near"}, {"far", "near"}][j % 3]
        )
        assert frame["kind"][test.index].value_counts().tolist() == [25, 25]
        assert train.index.intersection(test.index).empty
        assert test.index.equals(splits[j - j % 3][1].index)
    assert found.best["kind = far"] == "PbN"
    assert "corrected-test" in codes(found)
    far = found["kind = far"]
    assert far.pairwise.equals(
        pb.compare(far.scores, method="corrected", test_ratio=100 / 225).pairwise
    )


def test_the_label_can_come_from_the_kind(frame):
    rows = frame.fillna("ours").drop(columns="label")
    options = {"kind": "kind", "seen": {"both": ["far", "near"]}, "n_trials": 3}
    found = pb.study(METHODS, rows, formula="kind == 'ours' ~ .", **options)
    assert found.scores.equals(pb.study(METHODS, frame, **options).scores)
    with pytest.raises(ValueError, match="kind == 'ours' ~"):
        pb.study(METHODS, rows, formula="kind ~ .", positive="ours", **options)


def test_shared_rows_are_noticed_in_a_generator(frame):
    def resplit(rng):
        rows = frame.drop(columns="kind").sample(frac=1, random_state=rng).reset_index(drop=True)
        return rows[:300], rows[300:]

    def discrete(rng):
        return tuple(rows.round().drop(columns="g") for rows in draw(rng))

    assert "corrected-test" in codes(pb.study(METHODS, resplit, n_trials=2))
    assert "anti-conservative" in codes(pb.study(METHODS, resplit, n_trials=2, method="paired"))
    independent = pb.study(METHODS, discrete, n_trials=2)
    assert not {"corrected-test", "anti-conservative"} & codes(independent)
    assert "corrected" not in str(independent.summary()._summary_rows)


def test_shared_rows_are_noticed_when_the_inputs_are_far_from_zero(frame):
    shifted = frame[["label"]].join(frame[["x1", "x2"]] + 1.7e9)

    def resplit(rng):
        rows = shifted.sample(frac=1, random_state=rng).reset_index(drop=True)
        return rows[:300], rows[300:]

    assert "corrected-test" in codes(pb.study(METHODS, resplit, n_trials=2))


@pytest.mark.slow
def test_any_number_of_jobs_gives_the_same_result():
    def cube(x):
        return x**3

    methods = {**METHODS, "forest": RandomForestClassifier(5)}
    settings = {cell: partial(make_situation, *cell) for cell in [(1, 0), (2, 3)]}
    options = {"formula": "label ~ x1 + cube(x2)", "n_trials": 3, "metric": "auc"}
    serial = pb.study(methods, settings, **options)
    assert serial.failures.empty
    assert serial[2, 3].scores.shape == (3, 3)
    assert serial.scores.equals(pb.study(methods, settings, n_jobs=2, **options).scores)
    assert not serial.scores.equals(pb.study(methods, settings, rng=1, **options).scores)


def test_failures_and_warnings_are_reported_and_the_rest_is_kept():
    calls = []

    def generator(rng):
        calls.append(None)
        if len(calls) == 2:
            raise OSError("disk gone")
        return draw(rng)

    def flaky(train):
        if len(calls) == 4:
            raise RuntimeError("out of luck")
        warnings.warn("careful", stacklevel=1)
        return fit(train)

    methods = {"PbN": pb.pbn, "flaky": flaky, "broken": lambda train: None}
    found = pb.study(methods, generator, formula=FORMULA, n_trials=5)
    assert found.scores.count().tolist() == [4, 3, 0]
    assert found.table["n"].to_dict() == {"PbN": 4, "flaky": 3}
    errors = found.failures.query("method == 'flaky'").set_index("trial")["error"]
    assert errors.to_dict() == {1: "OSError: disk gone", 3: "RuntimeError: out of luck"}
    assert re.search("'broken'.* 5 of 5", note_text(found, "method-failed"))
    assert re.search("'flaky'.* 3 of 5", note_text(found, "method-warned"))
    alone = pb.study({"PbN": pb.pbn, "broken": lambda train: None}, draw, n_trials=2, adjust="holm")
    assert "PbN" in str(alone)
    assert alone.pairwise.empty


def test_progress_is_shown_on_request_and_not_in_a_pipe(capsys):
    pb.study(METHODS, draw, n_trials=2)
    assert capsys.readouterr() == ("", "")
    pb.study(METHODS, draw, n_trials=2, progress=True)
    assert "0/2" in capsys.readouterr().err


def test_lower_is_better_for_error_rates():
    found = pb.study(METHODS, draw, n_trials=3, metric="fnr")
    assert found.best == found.scores.mean().idxmin()
    assert np.ptp(found.scores.mean()) > 0


def test_unlabeled_test_rows_give_a_warning():
    methods = {"PU": partial(pb.nnpu, prior=0.4), "PN": pb.pn}
    with pytest.warns(pb.FitWarning) as caught:
        found = pb.study(methods, lambda rng: (make_pu(rng=rng), make_pu(rng=rng)), n_trials=3)
    assert warning_codes(caught, found) == {"test-rows-unlabeled"}
    assert "true labels" in note_text(found, "test-rows-unlabeled")

    def labelled(rng):
        test = simulate(rng, 100, 100, distance=0)
        return make_pu(rng=rng), test.assign(x1=test["x1"] + 3 * (1 - test["label"]))

    found = pb.study(methods, labelled, formula=FORMULA, n_trials=3)
    assert not {"test-rows-unlabeled", "method-warned"} & codes(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "kind="),
        ({"kind": "knd"}, "Did you mean 'kind'"),
        ({"kind": "kind", "seen": ["fra"]}, "Did you mean 'far'"),
        ({"kind": "kind", "seen": []}, "at least one"),
        ({"kind": "x1"}, "200 kinds"),
        ({"kind": "kind", "n_trials": 1}, "n_trials"),
        ({"kind": "kind", "formula": "label ~ x3"}, "'x3' is not in data"),
        ({"kind": "kind", "formula": "label ~ log(x1)", "n_trials": 2}, "No method.*not finite"),
    ],
)
def test_bad_studies(frame, options, message):
    with pytest.raises(ValueError, match=message):
        pb.study(METHODS, frame, **options)
