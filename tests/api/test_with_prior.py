"""`with_prior`, against Bayes' rule, refits and known truths."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import pbnstats as pb
from pbnstats._cli.main import main
from tests.helpers import FORMULA, close, codes, family, fit, note_text, simulate

SHIFT = logit(0.1) - logit(0.5)
TEST = simulate(1, 300, 2700)


@pytest.fixture(scope="module")
def res():
    return pb.pn(FORMULA, simulate(0, 400, 400), prior=0.5, n_boot=50)


@pytest.mark.parametrize("method", ["pn", "pbn", "pu", "upu", "nnpu", "pubn"])
def test_the_log_odds_move_by_those_of_the_prior_without_any_rows(method, tmp_path):
    make, rows, test = family(method)
    made = make(rows, n_boot=0)
    made.save(tmp_path / "fit.pbn", data=False)
    moved = pb.load(tmp_path / "fit.pbn").with_prior(0.1)
    some = test[made.predict(test).between(0.01, 0.99)]
    close(logit(moved.predict(some)) - logit(made.predict(some)), SHIFT)
    assert moved.predict(test, "class").eq(moved.predict(test) >= 0.5).all()
    assert moved.prior == 0.1
    assert "other-prior" in codes(moved)


@pytest.mark.parametrize("model", ["rbf", "ensemble"])
@pytest.mark.slow
def test_a_flexible_model_is_calibrated_in_the_new_population(model):
    make, rows, _ = family("pu")
    moved = make(rows, model=model, n_boot=0).with_prior(0.1)
    close(moved.predict(simulate(1, 300, 2700, distance=2)).mean(), 0.1, atol=0.03)
    assert "Estimated accuracy" not in str(moved.summary(verbose=True))


def test_only_the_intercept_moves_in_every_table(res):
    moved = res.with_prior(0.1)
    by = pd.Series([SHIFT, 0, 0], res.params.index)
    close(moved.params, res.params + by)
    close(moved.draws, res.draws + by)
    close(moved.bse, res.bse)
    close(moved.conf_int(method="percentile"), res.conf_int(method="percentile").add(by, axis=0))
    close(moved.tvalues, moved.params / moved.bse)
    before, after = (each.get_prediction(TEST, "linear").conf_int() for each in (res, moved))
    close(after, before + SHIFT)
    close(moved.with_prior(0.5).params, res.params)


def test_effects_evaluation_and_bounds_are_about_those_of_a_refit():
    res = fit(simulate(0, 3000, 3000), cov_type="sandwich")
    moved, refit = res.with_prior(0.2), res.update(prior=0.2)
    close(moved.get_margeff().conf_int(), refit.get_margeff().conf_int(), atol=0.005)
    close(moved.evaluate().table, refit.evaluate().table, atol=0.02)
    close(moved.bounds([2]).conf_int(), refit.bounds([2]).conf_int())
    close(moved.fnr, refit.fnr, atol=0.02)


@pytest.mark.parametrize("with_rows", [True, False])
def test_profile_intervals_and_tests_move_too(tmp_path, with_rows):
    pb.pn(FORMULA, simulate(2, 60, 60, distance=3.5), prior=0.5).save(
        tmp_path / "f", data=with_rows
    )
    res = pb.load(tmp_path / "f")
    moved, refit = (
        res.with_prior(0.1),
        res.update(data=simulate(2, 60, 60, distance=3.5), prior=0.1),
    )
    close(moved.conf_int(), refit.conf_int(), atol=1e-4)
    close(moved.pvalues, refit.pvalues, atol=0.01)


def test_a_threshold_by_costs_follows_and_one_by_recall_stays(res):
    costly = res.with_threshold(cost_ratio=4).with_prior(0.1)
    assert costly.predict(TEST, "class").eq(costly.predict(TEST) >= 0.2).all()
    close(costly.fnr, 1 - costly.predict(TEST[:300], "class").mean(), atol=0.08)
    keen = res.with_threshold(recall=0.9)
    assert keen.with_prior(0.1).predict(TEST, "class").equals(keen.predict(TEST, "class"))
    by_share = res.with_threshold(share=0.2).with_prior(0.1)
    close(by_share.predict(TEST, "class").mean(), 0.2, atol=0.04)


@pytest.mark.parametrize("options", [{"phi": 0.1}, {"unseen": "anywhere"}])
def test_a_given_phi_or_a_gate_keeps_its_classes(options):
    res = fit(simulate(), n_boot=0, **options)
    moved = res.with_prior(0.1)
    close(moved.predict(TEST, "linear") - res.predict(TEST, "linear"), SHIFT)
    assert moved.predict(TEST, "class").equals(res.predict(TEST, "class"))
    assert (moved.phi, moved.fnr) == (res.phi, res.fnr)


def test_unlabeled_rows_evaluate_a_fit_for_another_population():
    rows = pb.datasets.make_pu(distance=1.5, prior=0.4, n_positive=3000, n_unlabeled=9000)
    moved = pb.pu(FORMULA, rows, prior=0.4, n_boot=0).with_prior(0.2)
    rng = np.random.default_rng(0)
    label = 1 * (rng.random(100_000) < 0.2)
    truth = pd.DataFrame({"x1": rng.normal(1.5 * (1 - label)), "x2": 0.0, "label": label})
    found = moved.evaluate().table
    known = moved.evaluate(truth, negatives=True).table["estimate"]
    assert known.between(found["conf.low"] - 0.01, found["conf.high"] + 0.01).all()


def test_the_new_prior_may_be_a_range(res):
    low, high = (res.with_prior(prior).conf_int() for prior in (0.05, 0.2))
    ranged = res.with_prior((0.05, 0.2))
    close(ranged.conf_int(), np.column_stack([low[0], high[1]]))
    assert ranged.prior_range == (0.05, 0.2)
    both = fit(simulate(), prior=(0.4, 0.6), rho=(0.1, 0.2), n_boot=20).with_prior((0.05, 0.15))
    close(both.rho_range, [0.18, 0.36])
    assert "for prior from 0.05 to 0.15" in note_text(both, "over-range")


@pytest.mark.parametrize("way", [{"cost_ratio": 4}, {"recall": 0.9}])
def test_it_is_saved_and_updated(res, tmp_path, way):
    moved = res.with_prior((0.05, 0.2)).with_threshold(**way)
    moved.save(tmp_path / "fit.pbn", data=True)
    for again in pb.load(tmp_path / "fit.pbn"), moved.update():
        assert str(again.summary(verbose=True)) == str(moved.summary(verbose=True))
        assert again.predict(TEST, "class").equals(moved.predict(TEST, "class"))
    close(moved.update(prior=0.5).params, res.params)


def test_the_command_predicts_at_another_prior(res, tmp_path):
    model, rows, out = (str(tmp_path / name) for name in ("fit.pbn", "new.csv", "out.csv"))
    res.save(model, data=False)
    TEST[:20].to_csv(rows, index=False)
    main(["predict", model, rows, "--prior", "0.1", "--out", out])
    close(pd.read_csv(out)[".prob"], res.with_prior(0.1).predict(TEST[:20]))


def test_what_cannot_be_moved_is_refused(res):
    make, rows, _ = family("pconf")
    with pytest.raises(ValueError, match="no prior to change"):
        make(rows).with_prior(0.1)
    with pytest.raises(ValueError, match="formula has none"):
        res.update(". ~ . - 1").with_prior(0.1)
    with pytest.raises(ValueError, match="between 0 and 1"):
        res.with_prior(10)
    with pytest.raises(ValueError, match="before with_prior"):
        res.with_prior(0.1).sensitivity()
