"""Sampling weights, against R, statsmodels, and populations that were sampled unevenly."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import norm
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pbnstats as pb
from pbnstats import estimators
from pbnstats._cli.main import main

from ..helpers import (
    FORMULA,
    METHODS,
    ROOT,
    close,
    codes,
    family,
    fit,
    note_text,
    simulate,
    warning_codes,
    words,
)

SURVEY = pd.read_csv(ROOT / "tests/reference/survey_rows.csv")
SVYGLM = pd.read_csv(ROOT / "tests/reference/survey.csv")


def weighted(rows, seed=0):
    return rows.assign(w=np.random.default_rng(seed).lognormal(0, 0.6, len(rows)))


def thinned(rows, chance, seed=7):
    """Keep each row with its chance, and give it the inverse as its weight."""
    return rows.assign(w=1 / chance)[np.random.default_rng(seed).random(len(rows)) < chance]


def few_hard_positives(n_positive=1500, n_negative=300):
    """Keep only a fifth of the positives that lie towards the negatives."""
    rows = simulate(0, n_positive, n_negative, distance=2)
    return thinned(rows, np.where((rows.label == 1) & (rows.x1 + rows.x2 > 0), 0.2, 1))


def unevenly_sampled_pu(n_positive=1200, n_unlabeled=2000, distance=2):
    """Return P and U, each drawn by x2, which has no effect; and at a prior of 0.4."""
    rows = pb.datasets.make_pu(
        prior=0.4, distance=distance, n_positive=n_positive, n_unlabeled=n_unlabeled
    )
    return thinned(rows, np.where((rows.x2 > 0) == (rows.label == 1), 1, 0.25))


# Against other programs.


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ("weighted", {"sampling_weights": "w"}),
        ("equal", {"sampling_weights": "equal"}),
        ("prior", {"sampling_weights": "w", "prior": 0.2}),
    ],
)
def test_clusters_equal_svyglm(design, options):
    res = pb.pn("y ~ g + a + s", SURVEY, groups="cluster", alpha=0, cov_type="sandwich", **options)
    expected = SVYGLM[SVYGLM.design == design]
    close(res.params, expected.estimate)
    close(res.bse, expected.error, rtol=1e-6)


def test_the_bootstrap_of_clusters_is_near_svyglm():
    res = pb.pn("y ~ g + a + s", SURVEY, groups="cluster", sampling_weights="w", n_boot=600)
    close(res.bse, SVYGLM[SVYGLM.design == "weighted"].error, rtol=0.15)


def test_rows_have_hc3_standard_errors():
    rows = weighted(simulate())
    res = pb.pn(FORMULA, rows, sampling_weights="w", alpha=0, cov_type="sandwich")
    x = sm.add_constant(rows[["x1", "x2"]])
    glm = sm.GLM(rows.label, x, sm.families.Binomial(), var_weights=rows.w).fit(tol=1e-12)
    variance = glm.mu * (1 - glm.mu)
    last_step = sm.WLS(x @ glm.params + (rows.label - glm.mu) / variance, x, variance * rows.w)
    close(res.params, glm.params)
    close(res.bse, last_step.fit(cov_type="HC3").bse, rtol=1e-5)


def test_densities_are_weighted_and_leave_out_the_whole_row():
    rows = weighted(simulate(0, 60, 25))
    res = fit(rows, "label ~ x1", sampling_weights="w", rho=0.2, debias=False, n_boot=0)

    def density(own):
        mean = np.average(own.x1, weights=own.w)
        spread = np.sqrt(np.average((own.x1 - mean) ** 2, weights=own.w))
        width = 1.06 * spread * (own.w.sum() ** 2 / (own.w @ own.w)) ** -0.2
        others = (rows.index.to_numpy()[:, None] != own.index.to_numpy()) * own.w.to_numpy()
        kernels = norm.pdf(rows.x1.to_numpy()[:, None], own.x1.to_numpy(), width)
        return (kernels * others).sum(axis=1) / others.sum(axis=1)

    positive, negative = density(rows[rows.label == 1]), density(rows[rows.label == 0])
    close(res.sigma, (0.5 * positive + 0.2 * negative) / (0.5 * positive + 0.5 * negative))


# What must not matter.


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_factor_changes_nothing(method):
    function, rows, _ = family(method)
    rows = weighted(rows[::3])
    rows["confidence"] **= 1 + rows.x2**2 / 4  # or the model would fit them exactly
    first, *others = (
        function(rows.assign(w=rows.w * factor), sampling_weights="w", n_boot=10)
        for factor in (1, 1e-7, 12345.678)
    )
    for other in others:
        close(other.params, first.params, atol=1e-5)
        close(other.bse, first.bse, rtol=1e-4)
    assert np.abs(first.params - function(rows, n_boot=0).params).max() > 0.01


@pytest.mark.parametrize("method", METHODS)
def test_equal_weights_give_the_unweighted_fit(method):
    function, rows, _ = family(method)
    rows = rows[::3].assign(confidence=rows.confidence ** (1 + rows.x2**2 / 4))
    plain = function(rows, n_boot=10)
    res = function(rows, sampling_weights=np.full(len(rows), 0.3), n_boot=10)
    close(res.params, plain.params, atol=1e-5)
    close(res.bse, plain.bse, rtol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"unseen": "anywhere"},
        {"phi": 0.2, "cov_type": "sandwich"},
        {"sigma": "classifier", "debias": False},
        {"sigma": LogisticRegression()},
        {"bandwidth": "cv_ml"},
        {"model": "rbf"},
        {"groups": "cluster"},
    ],
)
def test_equal_weights_and_row_order_leave_each_part_of_pbn_as_it_is(options):
    rows = weighted(simulate(0, 200, 80, distance=1)).assign(one=7.7, cluster=np.arange(280) // 4)
    plain, res = (fit(rows, sampling_weights=w, n_boot=5, **options) for w in (None, "one"))
    close(res.predict(rows), plain.predict(rows), atol=1e-5)
    close(res.bse, plain.bse, rtol=1e-3)
    first, second = (fit(r, sampling_weights="w", n_boot=0, **options) for r in (rows, rows[::-1]))
    close(first.predict(rows), second.predict(rows), atol=1e-4)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "pubn"])
def test_integer_sampling_weights_match_frequency_weights_but_for_larger_standard_errors(method):
    function, rows, _ = family(method)
    rows = rows.assign(w=np.random.default_rng(0).integers(20, 60, len(rows)))
    rows["confidence"] **= 1 + rows.x2**2 / 4
    options = {"alpha": 0, "loss": "logistic" if method == "pu" else "squared", "n_boot": 40}
    if method == "pbn":  # a weight of 40 is then one observation, or 40, to be left out
        rows = rows[:500].assign(chance=expit(2 - rows.x1))
        options |= {"sigma": "chance", "calibrate": False, "k": 1.5}
    sampled, counted = (
        function(rows, **options, **{w: "w"}) for w in ("sampling_weights", "weights")
    )
    close(sampled.params, counted.params, atol=1e-5)
    assert (sampled.bse / counted.bse).min() > 4


def test_a_frequency_of_two_is_the_weighted_row_twice():
    rows = weighted(simulate(0, 200, 80, distance=1)).assign(n=np.arange(280) % 2 + 1)
    options = {"sampling_weights": "w", "phi": 0.2, "cov_type": "sandwich"}
    counted = fit(rows, weights="n", **options)
    repeated = fit(rows.loc[rows.index.repeat(rows.n)], **options)
    close(counted.params, repeated.params, atol=1e-5)
    close(counted.bse, repeated.bse, rtol=1e-4)


def test_a_table_of_counts_takes_a_weight_for_each_of_its_rows():
    table = pd.DataFrame({"x": range(6), "yes": [1, 3, 4, 8, 9, 12], "w": [5, 1, 2.5, 1, 3, 0.5]})
    table["no"] = 14 - table.yes
    res = pb.pn("cbind(yes, no) ~ x", table, sampling_weights="w", alpha=0, n_boot=0)
    binomial = sm.families.Binomial()
    glm = sm.GLM(table[["yes", "no"]], sm.add_constant(table.x), binomial, var_weights=table.w)
    close(res.params, glm.fit().params)


def test_with_a_prior_only_the_weights_within_a_role_matter():
    rows = weighted(simulate())
    scaled = rows.assign(w=rows.w * np.where(rows.label == 1, 1e-12, 1))
    first, second = (pb.pn(FORMULA, r, prior=0.3, sampling_weights="w") for r in (rows, scaled))
    close(first.tidy().iloc[:, 1:], second.tidy().iloc[:, 1:])


# Populations with a known truth.


@pytest.mark.parametrize("function", [pb.pn, pb.pbn])
def test_inverse_propensities_recover_the_log_odds(function):
    rows = simulate(0, 4000, 4000, distance=1)
    rows = thinned(rows, np.where(rows.label == 1, 1, expit(rows.x1 - 1.5)))
    truth = np.array([0.5, -(0.5**0.5), -(0.5**0.5)])
    options = {"prior": 0.5, "cov_type": "sandwich"}
    res = function(FORMULA, rows, sampling_weights="w", **options)
    plain = function(FORMULA, rows, **options)
    assert (np.abs(res.params - truth) / res.bse).max() < 2.5
    assert (np.abs(plain.params - truth) / plain.bse).max() > 10


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": "classifier"},
        {"sigma": make_pipeline(StandardScaler(), LogisticRegression())},
        {"unseen": "anywhere"},
        {"model": "rbf"},
        {"model": LogisticRegression()},
        {"loss": "sigmoid"},
    ],
)
def test_phi_is_reached_in_the_population(options):
    fresh = simulate(1, 5000, 2, distance=2)[:5000]
    rows = few_hard_positives()

    def missed(weights):
        res = fit(rows, phi=0.2, k=1, sampling_weights=weights, n_boot=0, **options)
        return 1 - res.predict(fresh, which="class").mean()

    close(missed("w"), 0.2, atol=0.045)
    assert missed(None) > 0.28


def test_a_network_reaches_phi_in_the_population(seeded_torch):
    training = pb.Training(epochs=3, hidden=[8], holdout=0.5, learning_rate=0.01)
    res = fit(
        few_hard_positives(4000), phi=0.2, sampling_weights="w", model="mlp", training=training
    )
    close(
        res.predict(simulate(1, 5000, 2, distance=2)[:5000], which="class").mean(), 0.8, atol=0.05
    )


def test_the_gate_does_not_learn_from_positives_that_weigh_nothing():
    rows = simulate(0, 400, 100).assign(w=1.0)
    far = rows[:100].assign(x1=rows.x1[:100] - 9, w=1e-5)
    both = pd.concat([rows, far], ignore_index=True)
    res, plain = (fit(both, unseen="anywhere", sampling_weights=w, n_boot=0) for w in ("w", None))
    assert res.predict(far, which="class").mean() == 0
    assert plain.predict(far, which="class").mean() > 0.7


def test_validation_positives_have_their_own_weights():
    rows, validation = weighted(simulate(0, distance=2)), few_hard_positives().query("label == 1")
    res = fit(rows, phi=0.2, sampling_weights="w", validation=validation, n_boot=0)
    close(np.average(res.predict(validation, which="class"), weights=validation.w), 0.8, atol=0.005)
    fair = res.update(validation=validation.drop(columns="w"))
    assert "validation" in note_text(fair, "table-unweighted")
    with pytest.raises(ValueError, match="drawn with equal chances"):
        res.update(confidence=0.9)


@pytest.mark.parametrize("model", ["linear", "rbf", "ensemble", LogisticRegression()])
def test_pu_does_not_take_the_sampling_for_an_effect(model, few_trees):
    rows = unevenly_sampled_pu()
    new = pd.DataFrame({"x1": np.tile(np.linspace(0, 2, 9), 2), "x2": np.repeat([-0.8, 0.8], 9)})

    def gap(weights):
        res = pb.pu(FORMULA, rows, prior=0.4, model=model, sampling_weights=weights)
        return np.diff(res.predict(new).groupby(new.x2).mean()).item()

    assert abs(gap("w")) < 0.12
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.FitWarning)  # such rows can contradict the prior
        assert gap(None) > 0.3


@pytest.mark.parametrize("model", ["rbf", LogisticRegression()])
def test_the_prior_is_estimated_for_the_population(model):
    rows = pb.datasets.make_pu(prior=0.3, distance=4, n_positive=600, n_unlabeled=2000)
    rows = thinned(rows, np.where((rows.label == 0) & (rows.x1 > 2), 0.3, 1))
    found = pb.estimate_prior(FORMULA, rows, model=model, sampling_weights="w")
    close(found.estimate, 0.3, atol=0.05)
    assert 0.01 < found.bse < 0.05
    assert pb.estimate_prior(FORMULA, rows, model=model).estimate > 0.5


def test_a_single_sample_takes_the_labelled_share_from_the_weights():
    rng = np.random.default_rng(0)
    rows = simulate(0, 2000, 8000, distance=2)
    rows["label"] *= rng.random(len(rows)) < 0.5
    rows = thinned(rows, np.where(rows.label == 1, 1, 0.2))
    options = {"prior": 0.2, "sampling": "single", "sampling_weights": "w"}
    res = pb.pu(FORMULA, rows, cov_type="sandwich", **options)
    truth = [2 - np.log(4), -(2**0.5), -(2**0.5)]
    assert (np.abs(res.params - truth) / res.bse).max() < 3
    close(res.bse, pb.pu(FORMULA, rows, **options).bse, rtol=0.2)
    assert "all-positives-labelled" not in codes(res)


def test_the_calibrated_sandwich_and_one_step_agree_with_full_refits():
    rows = few_hard_positives(8000, 2500)
    options = {"phi": 0.3, "k": 1, "sigma": "classifier", "sampling_weights": "w"}
    full, stepped = (fit(rows, bootstrap=way, **options) for way in ("full", "one-step"))
    assert "one-step bootstrap replicates" in str(stepped.summary())
    close(stepped.bse, full.bse, rtol=0.1)
    close(fit(rows, cov_type="sandwich", **options).bse, full.bse, rtol=0.2)


def test_weights_that_sum_to_the_number_of_rows_are_not_taken_for_ones():
    rows = simulate(0, 200, 200).assign(w=np.tile([0.1, 1.9], 200))
    res = pb.pn(FORMULA, rows, sampling_weights="w", n_boot=500)
    close(res.draws.mean(), res.params, atol=0.06)
    close(res.bse, res.update(cov_type="sandwich").bse, rtol=0.15)
    assert (res.bse / res.update(sampling_weights=None).bse).min() > 1.2


def test_effects_average_over_the_weighted_rows():
    rows = few_hard_positives()
    res = pb.pn(FORMULA, rows, sampling_weights="w", n_boot=2)
    chance = res.predict(rows)
    expected = np.average(chance * (1 - chance), weights=rows.w) * res.params[1:]
    close(res.get_margeff().margeff, expected, atol=1e-4)


@pytest.mark.parametrize("as_array", [False, True])
def test_adapting_keeps_the_weights(as_array, few_trees):
    rows = few_hard_positives(500, 100)
    batch = simulate(1, 200, 200, distance=2)

    def adapted(factor):
        scaled = rows.assign(w=rows.w * factor)
        return fit(scaled, sampling_weights=scaled.w if as_array else "w").adapt(batch)

    res = adapted(1)
    positives = rows.w[rows.label == 1]
    assert f"effective sizes {positives.sum() ** 2 / (positives @ positives):.0f}, 400" in str(
        res.summary()
    )
    assert "sampling_weights" in note_text(res, "batch-design-assumed")
    close(adapted(1024).predict(batch), res.predict(batch))


# What is said.


def test_a_fractional_frequency_points_to_sampling_weights():
    with pytest.raises(ValueError, match=r"not a whole number.*sampling_weights"):
        fit(weighted(simulate()), weights="w")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (-1, "negative"),
        (np.inf, "not finite"),
        ("high", "not a number"),
        (1e200, "negligible beside"),
    ],
)
def test_a_bad_weight_is_refused(value, message):
    rows = weighted(simulate()).astype({"w": object})
    rows.loc[3, "w"] = value
    with pytest.raises(ValueError, match=f"'w' has .*{message}"):
        fit(rows, sampling_weights="w")


def test_rows_of_no_weight_or_a_missing_one_are_dropped_and_counted():
    rows = weighted(simulate()).drop(columns="g")
    rows.loc[[0, 1, 2], "w"] = [0, np.nan, 0]
    res = fit(rows, "label ~ .", sampling_weights="w", n_boot=0)
    close(res.params, fit(rows[3:], sampling_weights="w", n_boot=0).params)
    assert ": w (1)" in note_text(res, "missing-values")
    assert ": 2" in note_text(res, "zero-weights")


def test_a_few_heavy_weights_are_called_out():
    rows = simulate(0, 300, 300).assign(w=1.0)
    even = pb.pn(FORMULA, weighted(rows), sampling_weights="w")
    assert not {"small-effective-size", "tiny-effective-size", "table-unweighted"} & codes(even)
    rows.loc[599, "w"] = 60
    uneven = pb.pn(FORMULA, rows, sampling_weights="w")
    assert re.search("300 negatives.* 33", note_text(uneven, "small-effective-size"))
    rows.loc[599, "w"] = 299
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.pn(FORMULA, rows, sampling_weights="w")
    assert warning_codes(caught, res) == {"tiny-effective-size"}
    assert "3.99" in note_text(res, "tiny-effective-size")
    assert "50%" in note_text(res, "tiny-effective-size")


@pytest.mark.parametrize("phi", [None, 0.1])
def test_the_scale_of_each_roles_weights_has_no_effect(phi):
    rows = simulate()
    for weights in 1 + 4999 * rows.label, 5000 - 4999 * rows.label:
        close(fit(rows, phi=phi, sampling_weights=weights).params, fit(rows, phi=phi).params)


def test_chances_of_being_labelled_need_two_samples_and_the_remedy_works():
    rows = simulate(0, 4000, 6000, distance=1)
    chance = 0.15 + 0.7 * expit(2 * rows.x1)
    rows["label"] *= np.random.default_rng(1).random(len(rows)) < chance
    rows["w"] = np.where(rows.label == 1, 1 / chance, 1)
    options = {"prior": 0.4, "sampling_weights": "w", "cov_type": "sandwich"}
    with pytest.warns(pb.FitWarning) as caught:
        single = pb.pu(FORMULA, rows, sampling="single", **options)
    assert warning_codes(caught, single) == {"weights-look-like-propensities"}
    both = pd.concat([rows.assign(label=0, w=1.0), rows[rows.label == 1]])
    res = pb.pu(FORMULA, both, groups=both.index.to_numpy(), **options)
    truth = [0.5 + np.log(4 / 6), -(0.5**0.5), -(0.5**0.5)]
    assert (np.abs(res.params - truth) / res.bse).max() < 2.5


def test_a_pseudo_likelihood_has_no_aic_or_ratio_test():
    res = pb.pu(
        FORMULA, unevenly_sampled_pu(distance=1), prior=0.4, sampling_weights="w", alpha=0, n_boot=0
    )
    assert res.aic is None
    assert "Log pseudo-likelihood" in str(res.summary(verbose=True))
    with pytest.raises(ValueError, match=r"pseudo-likelihood\. Use wald_test"):
        res.compare_lr_test(res.update(". ~ x1"))


def test_test_rows_without_the_weights_of_the_fit_get_a_note():
    rows = weighted(simulate())
    res = pb.pn(FORMULA, rows, prior=0.5, sampling_weights="w")
    fits = {"a": res, "b": res.update(". ~ x1")}
    unweighted = rows.drop(columns="w")
    text = note_text(pb.compare(fits, test=unweighted), "test-unweighted")
    assert text in words(res.pu_metrics(unweighted, prior=0.1))
    assert "test-unweighted" not in codes(pb.compare(fits, test=rows))
    assert text not in words(res.pu_metrics(rows, prior=0.1))


def test_a_classifier_that_takes_no_weights_is_refused():
    rows = weighted(simulate())
    for options in {"sigma": KNeighborsClassifier()}, {"model": KNeighborsClassifier()}:
        with pytest.raises(ValueError, match="takes no sample_weight"):
            fit(rows, sampling_weights="w", **options)


# The other ways in and out.


@pytest.mark.parametrize("as_array", [False, True])
def test_saved_files_keep_the_weights(tmp_path, as_array):
    rows = weighted(simulate())
    res = fit(rows, sampling_weights=rows.w.to_numpy() if as_array else "w", n_boot=20)
    res.save(tmp_path / "whole.pbn", data=True)
    res.save(tmp_path / "bare.pbn", data=False)
    whole, bare = pb.load(tmp_path / "whole.pbn"), pb.load(tmp_path / "bare.pbn")
    for copy in whole, bare, pickle.loads(pickle.dumps(res)):
        assert str(copy.summary(verbose=True)) == str(res.summary(verbose=True))
    close(whole.update().params, res.params)
    close(whole.get_margeff().margeff, res.get_margeff().margeff)


@pytest.mark.slow
def test_the_command_and_the_report(tmp_path, capsys):
    SURVEY.to_csv(tmp_path / "rows.csv", index=False)
    flags = "--method pn --sampling-weights w --groups cluster --cov-type sandwich --alpha 0"
    report = tmp_path / "report.html"
    main(
        [
            "fit",
            "y ~ g + a + s",
            str(tmp_path / "rows.csv"),
            *flags.split(),
            "--report",
            str(report),
        ]
    )
    for text in capsys.readouterr().out, report.read_text(encoding="utf-8"):
        assert "effective sizes" in text
        assert f"{SVYGLM.error[0]:.4f}" in text


@pytest.mark.parametrize("name", ["PN", "PbN", "PU", "UPU", "NNPU"])
def test_estimators_take_fractions_for_sampling_weights(name):
    function, rows, _ = family(name.lower())
    rows = weighted(rows[::3])
    expected = function(rows, sampling_weights="w", n_boot=5)
    model = getattr(estimators, f"{name}Classifier")(0.5, n_boot=5)
    x = rows[["x1", "x2"]]
    for keyword in "sample_weight", "sampling_weights":
        found = model.fit(x, rows.label, **{keyword: rows.w}).results_
        close(found.params, expected.params)
        close(found.bse, expected.bse)


def test_the_pubn_estimator_weights_its_unlabeled_rows_too():
    labelled, unlabeled = weighted(simulate()), weighted(simulate(1, 150, 150), 1)
    both = pd.concat([labelled, unlabeled.assign(label=-1)])
    options = {"prior": 0.5, "rho": 0.2, "n_boot": 0}
    model = estimators.PUbNClassifier(**options).fit(both[["x1", "x2"]], both.label, both.w)
    res = pb.pubn(FORMULA, labelled, unlabeled=unlabeled, sampling_weights="w", **options)
    close(model.results_.params, res.params)
    fair = res.update(unlabeled=unlabeled.drop(columns="w"))
    assert np.abs(fair.params - res.params).max() > 0.01
    assert "unlabeled" in note_text(fair, "table-unweighted")


def test_an_estimator_can_be_boosted():
    rows = simulate(distance=3)
    model = AdaBoostClassifier(estimators.PNClassifier(), n_estimators=2, learning_rate=0.3)
    assert model.fit(rows[["x1", "x2"]], rows.label).score(rows[["x1", "x2"]], rows.label) > 0.9
