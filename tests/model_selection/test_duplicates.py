"""Rows that are copies of each other, tied, alike within clusters, or of very great weight."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression

import pbnstats as pb
from pbnstats._model_selection.duplicates import mostly_duplicates

from ..helpers import close, codes, fit, note_text, simulate, warning_codes

GATE = {"unseen": "anywhere", "phi": 0.2, "k": 1, "n_boot": 0}


def missed(res, rows):
    return (res.predict(rows, "class") == 0).mean()


def repeated(rows, times):
    return rows.loc[rows.index.repeat(times)]


@pytest.mark.parametrize(("columns", "decimals"), [(2, 12), (2, 1), (6, 0)])
@pytest.mark.parametrize("copies", ["five", "uneven", "repeated"])
@pytest.mark.slow
def test_the_gate_reaches_phi_on_rows_with_copies(columns, decimals, copies):
    fresh, rates = simulate(99, 1000, 0, columns).round(decimals), []
    for seed in range(3):
        rows = simulate(seed, 250, 60, columns, 3).round(decimals).drop(columns="g")
        if copies == "repeated":
            res = fit(repeated(rows, 3), "label ~ .", **GATE)
        else:
            weights = np.full(310, 5) if copies == "five" else 1 + np.arange(310) % 7
            res = fit(rows, "label ~ .", weights=weights, **GATE)
        rates.append(missed(res, fresh))
    assert np.mean(rates) == pytest.approx(0.2, abs=0.05)  # its standard error is 0.02


@pytest.mark.parametrize(
    ("columns", "options"),
    [(6, {"model": "rbf"}), (30, {"loss": "sigmoid"}), (40, {"alpha": "cv"})],
)
def test_a_flexible_boundary_reaches_phi_on_rows_with_copies(columns, options):
    fresh, rates = simulate(99, 2000, 0, columns), []
    for seed in range(6):
        rows = simulate(seed, 100, 60, columns, 2).drop(columns="g")
        res = fit(rows, "label ~ .", weights=np.full(160, 8), phi=0.2, k=1, n_boot=0, **options)
        rates.append(missed(res, fresh))
    assert np.mean(rates) == pytest.approx(0.2, abs=0.05)  # its standard error is 0.02


def test_leaving_out_matches_refitting_without_all_the_copies():
    rows = simulate(3, 80, 60, columns=12).drop(columns="g").assign(w=2 + np.arange(140) % 5)
    options = {"weights": "w", "alpha": 0, "n_boot": 0}
    res = pb.pn("label ~ .", rows, **options)
    x = sm.add_constant(rows.loc[:, "x1":"x12"])
    wrong = []
    for i in range(80):
        rest = rows.index != i
        glm = sm.GLM(
            rows["label"][rest], x[rest], sm.families.Binomial(), freq_weights=rows["w"][rest]
        )
        wrong.append(x.loc[i] @ glm.fit().params < 0)
    rate = np.average(wrong, weights=rows["w"][:80])
    close(res.fnr, rate, atol=1.5 / 80)
    copies = repeated(rows, rows["w"]).drop(columns="w").sample(frac=1, random_state=0)
    close(pb.pn("label ~ .", copies, alpha=0, n_boot=0).fnr, res.fnr)


@pytest.mark.parametrize("options", [{}, {"model": "rbf"}, {"unseen": "anywhere"}])
@pytest.mark.parametrize("times", [5, 20])
def test_counts_at_design_points_are_not_copies(options, times):
    rates = []
    for seed in range(5):
        points = simulate(seed, 70, 0, columns=4).loc[:, "x1":"x4"]
        chance = expit(0.6 * points.sum(axis=1))
        cases = np.random.default_rng(seed).binomial(times, chance)
        table = pd.concat([points.assign(y=1, n=cases), points.assign(y=0, n=times - cases)])
        res = fit(table[table["n"] > 0], "y ~ .", weights="n", phi=0.2, k=1, n_boot=0, **options)
        rates.append(np.average(res.predict(points, "class") == 0, weights=chance))
    assert np.mean(rates) == pytest.approx(0.2, abs=0.04)


def test_the_summary_says_that_clusters_are_left_out_whole(data):
    assert "leave-one-out" in str(fit(data, n_boot=0).summary())
    assert "leave-one-cluster-out" in str(fit(data, groups=data.index % 30, n_boot=0).summary())


@pytest.mark.parametrize(
    ("decimals", "times", "model"),
    [(0, 1, "rbf"), (12, 1 + (np.arange(600) % 20 == 0), "rbf"), (12, 3, "linear")],
)
def test_chance_ties_few_copies_and_a_rigid_score_leave_out_one_observation(decimals, times, model):
    rows = repeated(simulate(0, 400, 200).round(decimals), times)
    options = {"model": model, "sigma": np.full(len(rows), 0.8), "alpha": 0.01, "phi": 0.2, "k": 1}
    assert fit(rows, **options)._fit.frame.splitter(linear=True).duplicates is None


def test_the_plug_in_fit_holds_out_copies_too(data):
    close(fit(repeated(data, 5), debias=False, **GATE).phi, fit(data, **GATE).phi, atol=0.05)


@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_chance_ties_are_not_taken_for_duplicates(decimals):
    res = fit(simulate(0, 400, 60).round(decimals), **GATE)
    assert len(res._fit.rule.gate.novelty.reference) == 400


def test_the_gate_reaches_phi_on_fresh_clusters():
    fresh, rates = simulate(99, 1000, 0, 5), []
    for seed in range(3):
        rows = repeated(simulate(seed, 150, 40, 5, 3).drop(columns="g"), 3).reset_index()
        rows.loc[:, "x1":"x5"] += 0.1 * np.random.default_rng(seed).standard_normal((570, 5))
        rates.append(missed(fit(rows, "label ~ .", groups="index", **GATE), fresh))
    assert np.mean(rates) == pytest.approx(0.2, abs=0.06)


def test_copies_do_not_move_the_estimate_of_the_prior():
    rows = pb.datasets.make_pu(prior=0.4, distance=4, n_positive=150, n_unlabeled=300)
    once = pb.estimate_prior("label ~ .", rows).estimate
    assert once == pytest.approx(0.4, abs=0.08)
    close(pb.estimate_prior("label ~ .", repeated(rows, 3)).estimate, once)
    heavy = {"weights": np.full(450, 10**7)}
    close(pb.estimate_prior("label ~ .", rows, **heavy).estimate, once)
    close(pb.nnpu("label ~ .", rows, prior="estimate", alpha=0.01, **heavy).prior, once)


def test_like_clusters_do_not_lower_the_estimate_of_the_prior():
    rng = np.random.default_rng(0)
    label, x = np.arange(450) < 150, rng.standard_normal((450, 10))
    x[:270, 0] += 5  # the positives, and 0.4 of the others
    cluster = np.arange(1350) // 3
    x = x[cluster] + 0.05 * rng.standard_normal((1350, 10))
    found = pb.estimate_prior(x, label[cluster], groups=cluster)
    assert found.estimate == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize("sizes", [(2, 300), (15, 300), (100, 15)])
def test_a_prior_estimated_from_few_rows_warns(sizes):
    rows = pb.datasets.make_pu(n_positive=sizes[0], n_unlabeled=sizes[1])
    for estimate in (
        lambda: pb.estimate_prior("label ~ .", rows),
        lambda: pb.nnpu("label ~ .", rows, prior="estimate", n_boot=0),
    ):
        with pytest.warns(pb.FitWarning) as caught:
            found = estimate()
        assert "too-few-for-prior" in warning_codes(caught, found)
        assert caught[0].filename == __file__
        assert f" {sizes[0]} positives" in note_text(found, "too-few-for-prior")


def test_an_estimate_of_the_prior_at_its_limit_warns():
    with pytest.warns(pb.FitWarning) as caught:
        found = pb.estimate_prior("label ~ x1 + x2", simulate(0, 50, 50, distance=12))
    assert warning_codes(caught, found) == {"prior-at-limit"}


def test_a_network_holds_out_the_copies_of_a_row_together():
    pytest.importorskip("torch")
    training = pb.Training(hidden=[64], epochs=15, learning_rate=0.01, patience=None, holdout=0.4)
    rows = repeated(simulate(0, 200, 200, 30, 1).drop(columns="g"), 4)
    res = fit(rows, "label ~ .", model="mlp", training=training, phi=0.2, sigma=np.ones(1600))
    assert missed(res, simulate(1, 2000, 0, 30)) == pytest.approx(0.2, abs=0.12)


@pytest.mark.parametrize("unseen", ["near", "anywhere"])
def test_a_network_keeps_its_guarantee_on_tied_rows_predicted_one_at_a_time(unseen):
    pytest.importorskip("torch")
    options = {"model": "mlp", "training": pb.Training(epochs=2, hidden=[64, 64]), "phi": 0.2}
    for seed in range(4):
        held = simulate(seed + 50, 200, 0).round()[["x1", "x2"]]
        rows = simulate(seed).round()
        res = fit(rows, validation=held, confidence=0.95, unseen=unseen, rng=seed, **options)
        cells = held.value_counts().reset_index()
        alone = pd.concat([res.predict(cells[j : j + 1], "class") for j in range(len(cells))])
        assert binom.cdf(cells["count"] @ (alone == 0), 200, 0.2) <= 0.05
        assert alone.equals(res.predict(cells, "class"))
        assert "validation-duplicates" not in codes(res)


def test_a_guarantee_from_very_heavy_rows_is_found_and_questioned(data):
    held = simulate(1, 100, 0).assign(w=10**9)
    options = {"weights": "w", "phi": 0.105, "confidence": 0.9, "n_boot": 0}
    res = fit(data.assign(w=1), validation=held, **options)
    assert missed(res, held) == 0.1
    assert "validation-duplicates" in codes(res)


def test_a_classifier_as_sigma_is_not_given_great_weights_as_rows(data):
    class Unweighted:
        def fit(self, x, y):
            assert len(x) < 200_000
            self.model = LogisticRegression().fit(x, y)

        def predict_proba(self, x):
            return self.model.predict_proba(x)

    options = {"weights": 10**7 * (1 + np.arange(len(data)) % 3), "k": 1, "n_boot": 0}
    expected = fit(data, sigma="classifier", **options).params
    for classifier in LogisticRegression(), Unweighted():
        close(fit(data, sigma=classifier, **options).params, expected, atol=0.02)


def test_an_estimator_does_not_repeat_unlabeled_rows_of_great_weight():
    estimators = pytest.importorskip("pbnstats.estimators", exc_type=ImportError)
    labelled, population = simulate(0).assign(w=10**7), simulate(1, 100, 100).assign(w=3 * 10**7)
    rows = pd.concat([labelled, population.assign(label=-1)])
    x, options = rows[["x1", "x2"]].to_numpy(), {"prior": 0.5, "rho": 0.2, "tau": 0.7}
    model = estimators.PUbNClassifier(**options).fit(x, rows["label"], rows["w"])
    res = pb.pubn("label ~ x1 + x2", labelled, unlabeled=population, weights="w", **options)
    close(model.predict_proba(x)[:, 1], res.predict(rows))


@pytest.mark.parametrize("weight", [1e13, 1e19, 1e308, 2**63 - 1, 10**30])
def test_weights_have_a_limit(data, weight):
    with pytest.raises(ValueError, match="limit of 1e\\+15 observations"):
        fit(data.assign(w=weight), weights="w")


@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_fitted_rows_are_told_from_fresh_ones_at_any_origin(origin):
    fitted, fresh = origin + np.random.default_rng(0).normal(size=(2, 200, 2))
    assert mostly_duplicates(fitted[::3], fitted)
    assert not mostly_duplicates(fresh, fitted)
    assert not mostly_duplicates(fresh.round(), fitted.round())
