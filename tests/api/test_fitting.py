"""Solvers, the choice of k, and calibration."""

import re

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb
from pbnstats._model_selection.out_of_fold import HeldOutScores

from ..helpers import (
    FORMULA,
    LOSSES,
    close,
    codes,
    fit,
    note_text,
    real_data,
    simulate,
    warning_codes,
)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("example", ["overlapping", "distant"])
def test_sgd_reaches_the_optimum_of_lbfgs(loss, example):
    data = pb.datasets.load_example(example)
    lbfgs, sgd = (fit(data, loss=loss, k=2, phi=0.1, solver=name) for name in ("lbfgs", "sgd"))
    assert lbfgs.converged
    assert sgd.converged
    close(sgd.params, lbfgs.params, atol=1e-4)


@pytest.mark.parametrize("table", ["steel_plates", "dry_bean", "segment"])
def test_solvers_agree_on_badly_scaled_real_data(table):
    rows = pd.read_csv(real_data(f"{table}.csv")).sample(900, random_state=0)
    kinds = rows["class"].value_counts().index
    rows = rows[rows["class"].isin(kinds[:2])]
    fits = [
        fit(rows, "class ~ .", positive=kinds[0], solver=name)
        for name in ("lbfgs", "sgd", "newton")
    ]
    for res in fits:
        assert res.converged
        close(res.predict(which="linear"), fits[0].predict(which="linear"), atol=1e-4)


@pytest.mark.parametrize(("loss", "reason"), [("sigmoid", "convex"), ("double_hinge", "curvature")])
def test_newton_is_refused_where_it_cannot_work(data, loss, reason):
    with pytest.raises(ValueError, match=f"{reason}.*lbfgs"):
        fit(data, loss=loss, solver="newton")


@pytest.mark.parametrize("solver", ["lbfgs", "sgd", "newton"])
def test_an_estimate_that_runs_to_infinity_is_not_called_converged(solver):
    data = simulate(distance=12)
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.pn(FORMULA, data, alpha=0, solver=solver, n_boot=5)
    assert warning_codes(caught, res) == {"not-converged"}
    assert re.search("Complete separation.*alpha", note_text(res, "not-converged"))
    assert not res.converged
    assert np.isfinite(res.params).all()
    assert "from 0 of 5 bootstrap replicates" in res.summary().as_text()
    with pytest.raises(ValueError, match="0 of 5"):
        res.conf_int()


def test_defaults(data):
    res = fit(data, prior=0.3)
    profile = res.k_profile.set_index("k")
    assert res.rho == pytest.approx(0.7 / 5)
    assert fit(data, prior=0.8).rho == pytest.approx(0.2 / 5)
    assert res.phi == profile.loc[1, "fnr"] > 0.05
    assert res.k_star == 1
    assert profile.index[0] <= 0.3 < 4 <= profile.index[-1]
    assert fit(simulate(distance=6)).phi == 0.05
    assert fit(data, prior=0.3, k=[2, 3]).phi == res.phi


def test_k_star_minimises_the_criterion(data):
    res = fit(data, phi=0.3, k=[4, 0.5, 2, 1], calibrate=False)
    profile = res.k_profile
    assert profile["k"].tolist() == [0.5, 1, 2, 4]
    close(profile["criterion"], (profile["fnr"] - 0.3) ** 2)
    assert res.k_star == profile["k"][profile["criterion"].idxmin()]
    close(res.params, fit(data, k=res.k_star, calibrate=False).params)


def test_ties_go_to_the_k_nearest_one(data):
    res = fit(data, prior=0.7, rho=0.3, phi=0.4, k=[0.2, 1.5, 4])
    assert res.k_star == 1.5
    assert "sigma-all-one" in codes(res)
    close(res.params[1:], pb.pn(FORMULA, data, prior=0.7).params[1:])


def test_leave_one_out_matches_refitting_without_each_positive():
    data = simulate(3, 80, 60, columns=12).drop(columns="g")
    options = {"sigma": "s", "rho": 0.25, "k": 1, "calibrate": False, "alpha": 1 / 140}
    data["s"] = fit(data, "label ~ .", rho=0.25).sigma
    res = fit(data, "label ~ .", **options)
    refits = (fit(data.drop(i), "label ~ .", solver="newton", **options) for i in range(80))
    missed = [refit.predict(data.loc[[i]]).item() < 0.5 for i, refit in enumerate(refits)]
    assert abs(res.fnr - np.mean(missed)) <= 1 / 80 + 1e-9
    assert res.fnr > (res.predict(data[:80]) < 0.5).mean() + 2 / 80


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.slow
def test_calibration_holds_on_fresh_positives(loss):
    fresh, rates = simulate(99, 4000, 0, columns=10), []
    for seed in range(8):
        data = simulate(seed, 300, 60, columns=10, distance=3)
        res = fit(data, "label ~ . - g", phi=0.1, k=1, loss=loss)
        assert res.fnr == pytest.approx(0.1)
        rates.append((res.predict(fresh, "class") == 0).mean())
    assert np.mean(rates) == pytest.approx(0.1, abs=0.025)


def test_calibration_holds_with_100_columns():
    fresh = simulate(99, 3000, 0, columns=100)
    samples = (simulate(seed, 400, 100, 100, 3) for seed in range(5))
    fits = (fit(data, "label ~ . - g", phi=0.1, solver="newton") for data in samples)
    rates = [(res.predict(fresh, "class") == 0).mean() for res in fits]
    assert np.mean(rates) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("seed", range(20))
def test_the_shift_gives_the_nearest_reachable_rate(seed):
    rng = np.random.default_rng(seed)
    scores, counts = rng.normal(size=(5, 30)).round(1), rng.poisson(1, (5, 30)).astype(float)
    held, phi = HeldOutScores(scores, counts), rng.random(5) * [0, 0.1, 0.3, 0.5, 0.8]
    best = np.min([np.abs(held.fnr(-cut) - phi) for cut in np.arange(-5.05, 5, 0.1)], axis=0)
    close(np.abs(held.fnr(held.shift_to(phi)) - phi), best)


@pytest.mark.parametrize("loss", LOSSES)
def test_row_order_has_no_say(data, loss):
    shuffled = data.sample(frac=1, random_state=1)
    close(fit(shuffled, loss=loss, phi=0.2).params, fit(data, loss=loss, phi=0.2).params, atol=1e-5)


def test_validation_rows_set_the_rate_and_stay_out_of_the_fit(data):
    held = simulate(5, 200, 0)
    res = fit(data, validation=held, phi=0.1, k=1)
    assert (res.predict(held, "class") == 0).mean() == res.fnr == 0.1
    close(res.params[1:], fit(data, k=1).params[1:])
    close(res.params, fit(data, validation=held.drop(columns="label"), phi=0.1, k=1).params)
    with pytest.raises(ValueError, match="positives only"):
        fit(data, validation=data)


def test_distant_negatives_need_the_calibration():
    splits = [pb.datasets.make_situation(2, 3, rng=seed) for seed in range(5)]

    def accuracy(**options):
        hits = [fit(s.train, **options).predict(s.test, "class") == s.test["label"] for s in splits]
        return np.mean(hits)

    assert accuracy() > max(0.95, accuracy(calibrate=False) + 0.02)


@pytest.mark.parametrize("room", [1, 3, 4, None])
def test_wireless_accuracy(room):
    wireless = pb.datasets.load_wireless(real_data("wifi_localization.txt"))
    splits = [pb.datasets.split_wireless(wireless, room, rng=seed) for seed in range(5)]
    fits = [fit(s.train, "label ~ .", prior=s.prior) for s in splits]
    hits = [
        r.predict(s.test, "class") == s.test["label"] for r, s in zip(fits, splits, strict=True)
    ]
    assert np.mean(hits) > 0.955
