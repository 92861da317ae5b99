"""with_threshold: the classes change, and the probabilities do not."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.ensemble import RandomForestClassifier

import pbnstats as pb

from ..helpers import (
    FORMULA,
    METHODS,
    close,
    codes,
    family,
    fit,
    note_text,
    simulate,
    warning_codes,
)

RARE = 0.02


def called(res, rows):
    return res.predict(rows, "class").to_numpy() == 1


@pytest.fixture(scope="module")
def rare():
    return pb.pn(FORMULA, simulate(0, 1500, 3000, distance=2), prior=RARE, n_boot=0)


@pytest.fixture(scope="module")
def fresh():
    rows = simulate(1, 5000, 5000, distance=2)
    return rows[:5000], rows[5000:]


@pytest.mark.parametrize("method", METHODS)
def test_only_the_classes_change_and_a_file_keeps_them(method, tmp_path):
    make, rows, test = family(method)
    res = make(rows, n_boot=0)
    before = called(res, test)
    moved = res.with_threshold(probability=0.2)
    assert moved.predict(test).equals(res.predict(test))
    assert moved.params.equals(res.params)
    assert (called(moved, test) == (res.predict(test) >= 0.2)).all()
    assert (called(res, test) == before).all()
    assert moved.fnr < res.fnr
    close(moved.glance()["threshold"], 0.2)
    assert "probability 0.2 (given)" in moved.summary().as_text()
    assert (moved.predict(test, "rejected_by") == "none").tolist() == called(moved, test).tolist()
    for data in True, False:
        moved.save(tmp_path / "a.pbn", data=data)
        again = pb.load(tmp_path / "a.pbn")
        assert again.augment(test).equals(moved.augment(test))
        assert again.summary(verbose=True).as_text() == moved.summary(verbose=True).as_text()

    keen = res.with_threshold(recall=0.95)
    close(called(keen, test[:1000]).mean(), 0.95, atol=0.03)
    res.save(tmp_path / "a.pbn", data=True)
    for copy in pb.load(tmp_path / "a.pbn"), pickle.loads(pickle.dumps(res)):
        assert copy.with_threshold(recall=0.95).glance().equals(keen.glance())


def test_each_way_finds_the_true_threshold(rare, fresh):
    """The classes are normal and two standard deviations apart."""
    positives, negatives = fresh

    def rates(**way):
        res = rare.with_threshold(**way)
        return called(res, positives).mean(), called(res, negatives).mean()

    cut = np.log((1 - RARE) / RARE / 20) / 2  # in standard deviations from the middle
    close(rates(cost_ratio=20), [norm.sf(cut - 1), norm.sf(cut + 1)], atol=0.025)
    close(rates(recall=0.9), [0.9, norm.sf(2 - norm.ppf(0.9))], atol=0.025)
    close(np.dot(rates(share=0.1), [RARE, 1 - RARE]), 0.1, atol=0.012)
    assert 0.1 - 1 / 1500 <= rare.with_threshold(recall=0.9).fnr <= 0.1


def test_a_threshold_replaces_an_earlier_one(rare):
    twice = rare.with_threshold(share=0.3).with_threshold(recall=0.7)
    assert twice.glance().equals(rare.with_threshold(recall=0.7).glance())


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_a_row_just_at_the_probability_is_positive(loss):
    rows = simulate()
    res = pb.pn(FORMULA, rows, loss=loss, n_boot=0)
    chances = res.predict()
    for chance in chances[chances.between(0.01, 0.99)][:20]:
        assert (called(res.with_threshold(probability=chance), None) == (chances >= chance)).all()


def test_a_forest_that_learns_its_rows_by_heart_still_reaches_the_aim(fresh):
    forest = RandomForestClassifier(40, min_samples_leaf=2)
    res = pb.pn(FORMULA, simulate(0, 500, 500, distance=2), prior=0.3, model=forest)
    close(called(res.with_threshold(recall=0.85), fresh[0]).mean(), 0.85, atol=0.04)
    flagged = [called(res.with_threshold(share=0.2), rows).mean() for rows in fresh]
    close(np.dot(flagged, [0.3, 0.7]), 0.2, atol=0.04)


def test_a_gate_counts_in_the_recall(fresh):
    res = fit(simulate(0, 600, 300, distance=2), unseen="anywhere", phi=0.1, n_boot=0)
    close(res.with_threshold(probability=0.5).fnr, res.fnr, atol=1e-12)
    close(called(res.with_threshold(recall=0.7), fresh[0]).mean(), 0.7, atol=0.05)


@pytest.mark.parametrize("holdout", [{}, {"patience": None}])
@pytest.mark.slow
def test_a_network_reaches_the_recall(holdout, fresh):
    pytest.importorskip("torch")
    training = pb.Training(epochs=15, hidden=(8,), learning_rate=0.02, **holdout)
    res = pb.pn(FORMULA, simulate(0, 600, 600, distance=2), model="mlp", training=training)
    close(called(res.with_threshold(recall=0.9), fresh[0]).mean(), 0.9, atol=0.06)


def test_weights_count_in_the_recall_and_the_share():
    rows = simulate(3, 300, 300).assign(w=lambda d: np.where(d["x1"] > 0.5, 6.0, 1.0))
    res = pb.pn(FORMULA, rows, sampling_weights="w", n_boot=0)
    flagged = called(res.with_threshold(share=0.25), rows)
    close(np.average(flagged, weights=rows["w"]), 0.25, atol=0.003)
    found = called(res.with_threshold(recall=0.8), rows[:300])
    close(np.average(found, weights=rows["w"][:300]), 0.8, atol=0.02)


def test_all_that_uses_the_classes_follows_them(rare, fresh):
    res = rare.with_threshold(recall=0.9)
    test = pd.concat(fresh)
    recall = called(res, fresh[0]).mean()
    close(pb.compare({"a": res, "b": rare}, test=test).table["fnr"]["a"], 1 - recall)
    close(res.pu_metrics(test, prior=0.001)["recall"], recall)
    close(res.evaluate(test).table["estimate"]["recall"], recall)
    close(res.update(". ~ x1").fnr, 0.1, atol=1e-3)
    close(res.sensitivity(prior=[0.01, 0.1]).table["fnr"], [0.1] * 3, atol=1e-3)


def test_an_adapted_fit_has_its_threshold_set_again():
    res = pb.pn(FORMULA, simulate(0, 100, 100), prior=0.5).with_threshold(share=0.2)
    batch = simulate(1, 150, 150)
    close(called(res.adapt(batch), batch).mean(), 0.2, atol=0.01)


def test_the_bounds_are_those_of_the_new_classes():
    rows = simulate(0, 400, 400)
    res = fit(rows, n_boot=0).with_threshold(probability=0.2)
    bound = res.bounds(ratio=[1]).table.set_index("term")["lower"]["fpr"]
    close(bound, called(res, rows[400:]).mean(), atol=0.02)


def test_the_note_for_rare_outcomes_points_to_it_and_is_then_gone(rare):
    res = fit(simulate(0, 200, 400, distance=1), prior=0.01, n_boot=0)  # it does not warn
    assert "finds-few" in codes(res.summary())
    assert "res.with_threshold(recall" in note_text(res, "finds-few")
    assert "finds-few" not in codes(res.with_threshold(recall=0.8))
    assert "res.with_threshold(recall" in note_text(rare, "finds-few")
    assert "finds-few" not in codes(rare.with_threshold(probability=0.6))
    assert "share-ignores-unseen" in codes(res.with_threshold(share=0.1))


def test_a_guarantee_is_not_claimed_above_its_threshold():
    held = simulate(5, 200, 2)[:200]
    res = fit(simulate(), phi=0.2, confidence=0.9, validation=held, n_boot=0)
    assert "Guarantee" in res.with_threshold(probability=0.3).summary().as_text()
    strict = res.with_threshold(probability=0.8)
    assert "Guarantee" not in strict.summary(verbose=True).as_text()
    assert "guarantee-void" in codes(strict)
    close(strict.fnr, 1 - called(strict, held).mean())


def test_an_aim_that_cannot_be_held_warns_at_the_caller():
    rows = simulate(0, 30, 100)
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.pn(FORMULA, rows).with_threshold(recall=0.99)
    assert warning_codes(caught, res) == {"too-few-for-recall"}
    assert "30 positives" in note_text(res, "too-few-for-recall")
    assert caught[0].filename == __file__
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.pn("label ~ I(x1 > 1)", rows).with_threshold(share=0.05)
    assert warning_codes(caught, res) == {"share-not-reached"}
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.pbn(FORMULA, simulate(), prior=0.5, phi=0.1).with_threshold(cost_ratio=5)
    assert warning_codes(caught, res) == {"costs-need-probabilities"}


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({}, TypeError, "exactly one of .*got none"),
        ({"recall": 0.9, "share": 0.1}, TypeError, "got recall and share"),
        ({"recall": 90}, ValueError, "not a percentage"),
        ({"probability": 1}, ValueError, "between 0 and 1"),
        ({"cost_ratio": -2}, ValueError, "cost_ratio must be"),
        ({"share": np.nan}, ValueError, "share must be"),
    ],
)
def test_a_wrong_request_is_refused(rare, given, error, message):
    with pytest.raises(error, match=message):
        rare.with_threshold(**given)


def test_without_its_rows_a_model_takes_a_probability_and_claims_no_rate(rare, tmp_path):
    rare.save(tmp_path / "a.pbn", data=False)
    bare = pb.load(tmp_path / "a.pbn")
    assert bare.with_threshold(cost_ratio=9).fnr is None
    for way in "recall", "share":
        with pytest.raises(ValueError, match="before saving"):
            bare.with_threshold(**{way: 0.5})
