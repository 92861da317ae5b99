"""unseen="anywhere", and the guarantee on the false-negative rate."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import beta, norm

import pbnstats as pb
from pbnstats._decision import gate
from pbnstats._learners import novelty

from ..helpers import close, codes, fit, real_data, simulate, words


def anywhere(data, formula="label ~ x1 + x2", **options):
    return fit(data, formula, unseen="anywhere", **options)


def missed(res, rows):
    return (res.predict(rows, "class") == 0).mean()


def test_negatives_on_every_side_are_rejected_and_the_reason_is_given():
    data = simulate(0, 400, 100, distance=4)
    res = anywhere(data, n_boot=20)
    new = pd.DataFrame({"x1": [0, -4, 4, 3, np.nan], "x2": [0, -4, -5, 3, 0]}, list("abcde"))
    assert fit(data).predict(new[:3], "class").tolist() == [1, 1, 1]
    reasons = res.predict(new, "rejected_by")
    assert reasons[:4].tolist() == ["none", "gate", "gate", "both"]
    assert reasons.isna().tolist() == [False] * 4 + [True]
    rows = res.augment(simulate(1, 500, 500, distance=2))
    assert set(rows[".rejected_by"]) == {"none", "gate", "boundary", "both"}
    assert ((rows[".prob"] >= 0.5) == (rows[".class"] == 1)).all()
    assert ((rows[".rejected_by"] == "none") == (rows[".class"] == 1)).all()
    assert list(res.bse.index) == ["Intercept", "x1", "x2"]
    assert "Novelty gate" in str(res.summary())
    away = res.predict({"x1": [0, -3, -6, -1e3, -1e300], "x2": [0.0] * 5})
    assert away.is_monotonic_decreasing
    assert away[0] > 0.8 > 0.05 > away[2]


@pytest.mark.parametrize(("columns", "phi"), [(2, 0.1), (10, 0.05), (60, 0.2), (5, None)])
@pytest.mark.slow
def test_the_rate_on_fresh_positives_is_phi(columns, phi):
    fresh, gaps = simulate(99, 2000, 0, columns), []
    for seed in range(8):
        res = anywhere(simulate(seed, 300, 80, columns, 3), "label ~ .", phi=phi)
        assert res.fnr == pytest.approx(res.phi, abs=0.005)
        gaps.append(missed(res, fresh) - res.phi)
    assert abs(np.mean(gaps)) < 0.02


def test_the_rate_holds_when_only_some_positives_are_the_reference(monkeypatch):
    monkeypatch.setattr(gate, "MAX_REFERENCE", 200)
    monkeypatch.setattr(gate, "_MAX_SCORED", 2500)
    res = anywhere(simulate(0, 5000, 500, distance=4), phi=0.1, sigma="classifier")
    assert missed(res, simulate(1, 10_000, 0)) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("options", [{}, {"loss": "sigmoid"}, {"model": "rbf"}, {"k": 2}])
def test_validation_positives_set_the_rate(data, options):
    held = simulate(1, 200, 0)
    assert missed(anywhere(data, phi=0.2, validation=held, **options), held) == pytest.approx(0.2)
    assert anywhere(data, phi=0.2, **options).fnr == pytest.approx(0.2, abs=0.01)


def test_factors():
    data = simulate(0, 600, 100, distance=4)
    data["g"] = np.where(data["label"] == 0, "seen", np.where(data["x1"] > 0, "right", "left"))
    data.loc[:300, "g"] = data["g"].replace({"left": "also left"})
    res = anywhere(data, "label ~ x1 + x2 + g")
    new = {"x1": [-1.5, -1.5, -1], "x2": [0, 0, 0], "g": ["left", "right", "seen"]}
    assert res.predict(new, "rejected_by").isin(["gate", "both"]).tolist() == [False, True, True]
    only = anywhere(data, "label ~ g")
    assert only.predict({"g": ["right", "seen"]}, "class").tolist() == [1, 0]


def test_units_order_and_weights_have_no_say(data):
    new, data["w"] = simulate(1, 50, 50), 1 + np.arange(len(data)) % 2
    expected = anywhere(data.loc[data.index.repeat(data["w"])]).predict(new)
    close(anywhere(data[::-1], weights="w").predict(new), expected, atol=1e-6)
    moved = [rows.assign(x1=rows["x1"] * 1e6 + 1e9) for rows in (data, new)]
    close(anywhere(moved[0]).predict(moved[1]), anywhere(data).predict(new), atol=1e-5)
    close(anywhere(data).predict(new[:1]), anywhere(data).predict(new)[:1], atol=1e-12)


def test_the_patch_distance_is_the_minimum_that_it_claims():
    reference, point = np.split(np.random.default_rng(0).normal(size=(16, 4)), [15])
    ridge = reference.var(axis=0).sum()

    def objective(free):
        w = np.append(free, 1 - free.sum())
        return ((w @ reference - point) ** 2).sum() + ridge * w @ w

    least = np.sqrt(minimize(objective, np.zeros(14)).fun)
    close(np.exp(novelty._log_distances(point, reference)[0]), least + 0.01, rtol=1e-6)


@pytest.mark.slow
def test_real_kinds_that_were_never_seen():
    rows = pd.read_csv(real_data("segment.csv"))
    kinds, gains = rows.pop("class"), []
    for positive, seen in zip(kinds.unique(), np.roll(kinds.unique(), 1), strict=True):
        rows["label"] = (kinds == positive) * 1
        train, test = rows[::2][kinds[::2].isin([positive, seen])], rows[1::2]
        fits = {u: fit(train, "label ~ .", unseen=u) for u in ("near", "anywhere")}
        gains.append(pb.compare(fits, test=test, prior=0.5).table["accuracy"].diff().iloc[1])
    assert np.mean(gains) > 0.05


@pytest.mark.slow
def test_the_guarantee_holds_and_wastes_no_rank():
    data, rates = simulate(0, 60, 30, columns=1), []
    for seed in range(150):
        held = simulate(seed + 1, 100, 0, columns=1)
        res = fit(data, "label ~ x1", k=1, phi=0.1, validation=held, confidence=0.9)
        rates.append(norm.sf(-res.params["Intercept"] / res.params["x1"]))
    # The rate under the r-th lowest of n scores is Beta(r, n + 1 - r).
    rank = round(100 * missed(res, held)) + 1
    assert beta.cdf(0.1, rank, 101 - rank) >= 0.9 > beta.cdf(0.1, rank + 1, 100 - rank)
    assert np.mean(np.array(rates) <= 0.1) >= 0.9
    assert np.mean(rates) == pytest.approx(rank / 101, abs=0.006)


@pytest.mark.parametrize("unseen", ["near", "anywhere"])
def test_validation_rows_of_a_guarantee_move_only_the_threshold(data, unseen):
    held, options = simulate(1, 100, 0), {"phi": 0.1, "unseen": unseen, "n_boot": 50}
    res, plain = fit(data, validation=held, confidence=0.9, **options), fit(data, **options)
    assert res.params[1:].equals(plain.params[1:])
    close(res.bse[1:], plain.bse[1:], rtol=1e-6)
    assert res.fnr == missed(res, held) == 0.05
    assert "at most phi, with 90% confidence" in words(res.summary())
    assert "phi-not-reached" not in codes(res)


def test_a_guarantee_that_cannot_be_given(data):
    held = simulate(1, 40, 0)
    for options, message in [
        ({"validation": held}, "needs 59 validation positives, and there are 40. Collect 19 more"),
        ({}, "Give validation="),
        ({"validation": data[:100]}, "also in data"),
        ({"validation": held, "groups": "g"}, "independent"),
        ({"validation": held, "calibrate": False}, "calibrate=True"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(data, phi=0.05, confidence=0.95, **options)
