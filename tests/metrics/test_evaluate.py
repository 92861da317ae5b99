"""evaluate and importance, against scikit-learn, R and known labels."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn import inspection, metrics
from sklearn.ensemble import RandomForestClassifier
from statsmodels.stats.proportion import proportion_confint

import pbnstats as pb
from pbnstats._effects.moved_rows import Rescorer
from pbnstats._model_selection.folds import Splitter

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
)

ENDS = ["conf.low", "conf.high"]


def by_sklearn(res, rows, weights=None):
    y, p, called = rows["label"], res.predict(rows), res.predict(rows, "class")
    w = {"sample_weight": weights}
    return pd.Series(
        {
            "accuracy": metrics.accuracy_score(y, called, **w),
            "recall": metrics.recall_score(y, called, **w),
            "specificity": metrics.recall_score(y, called, pos_label=0, **w),
            "precision": metrics.precision_score(y, called, **w),
            "f1": metrics.f1_score(y, called, **w),
            "auc": metrics.roc_auc_score(y, p, **w),
            "average_precision": metrics.average_precision_score(y, p, **w),
            "brier": metrics.brier_score_loss(y, p, **w),
            "log_loss": metrics.log_loss(y, p, **w),
        }
    )


def population(seed, n):
    """Correlated and skewed inputs, of which x3 has no effect. About 30% are positive."""
    rng = np.random.default_rng(seed)
    x1, noise, x3 = rng.standard_normal((3, n))
    x2 = np.exp(0.4 * x1 + 0.5 * noise)
    label = 1 * (rng.random(n) < expit(-2 + 1.5 * x1 + 0.7 * x2))
    return pd.DataFrame({"x1": x1, "x2": x2, "x3": x3, "label": label})


def hide(rows, n_positive, n_unlabeled, rng, sampling="case-control"):
    if sampling == "single":
        some = rows.sample(n_positive + n_unlabeled, random_state=rng)
        return some.assign(label=some["label"] * (rng.random(len(some)) < 0.5))
    positives = rows[rows["label"] == 1].sample(n_positive, random_state=rng)
    return pd.concat([positives, rows.sample(n_unlabeled, random_state=rng).assign(label=0)])


def holds(table, truth):
    return (table["conf.low"] <= truth) & (truth <= table["conf.high"])


@pytest.fixture(scope="module")
def world():
    rows = population(0, 60_000)
    prior = rows["label"].mean()
    return rows, pb.pn("label ~ .", population(1, 1500), prior=prior, n_boot=0)


@pytest.mark.parametrize("seed", range(6))
def test_each_metric_is_scikit_learns_under_the_same_weights(seed):
    rng = np.random.default_rng(seed)
    res = pb.pn(FORMULA, population(seed, 300).round(1), n_boot=0).with_threshold(probability=0.3)
    test = population(seed + 10, 400).round(seed % 3)  # with many ties, or few
    test = test.assign(n=rng.integers(1, 4, 400), w=rng.lognormal(size=400))
    given = [{}, {"weights": "n"}, {"weights": "n", "sampling_weights": "w"}][seed // 2]
    total_weights = test[list(given.values())].prod(axis=1)
    for prior in None, 0.01, 0.7:
        weights = total_weights
        if prior is not None:
            shares = total_weights / total_weights.groupby(test["label"]).transform("sum")
            weights = shares * np.where(test["label"], prior, 1 - prior)
        found = res.evaluate(test, prior=prior, **given)
        expected = by_sklearn(res, test, weights)
        close(found.table["estimate"][expected.index], expected, atol=1e-12)
        assert holds(found.table, found.table["estimate"]).all()
        called = res.predict(test, "class")
        cells = metrics.confusion_matrix(test["label"], called, sample_weight=weights)
        size = test["n"].sum() if given else len(test)
        close(found.confusion, size * cells / cells.sum())


def test_the_prior_and_the_weights_are_by_default_the_fits():
    rows, test = (population(seed, 500).eval("w = exp(x3)") for seed in (0, 1))
    res = pb.pn(FORMULA, rows, prior=0.1, sampling_weights="w", n_boot=0)
    stated = res.evaluate(test.rename(columns={"w": "v"}), prior=0.1, sampling_weights="v")
    close(res.evaluate(test).table, stated.table, atol=0)
    assert "test-unweighted" in codes(res.evaluate(test.drop(columns="w")))


def test_the_intervals_are_wilsons_and_those_of_r():
    rows = pd.read_csv(ROOT / "tests/reference/survey_rows.csv")
    in_r = pd.read_csv(ROOT / "tests/reference/measures.csv", index_col=0)
    res = pb.pn("y ~ g * a + s", rows, alpha=0, n_boot=0)
    plain = res.evaluate(rows)
    (_, _), (missed, hit) = plain.confusion.to_numpy()
    close(plain.table.loc["recall", ENDS], proportion_confint(hit, hit + missed, method="wilson"))
    close(plain.table.loc["auc"], in_r.loc["auc"], atol=0.004)
    survey = res.evaluate(rows, sampling_weights="w", groups="cluster").table
    close(survey["estimate"][["recall", "brier"]], in_r["estimate"][["recall", "brier"]])
    close(survey.loc[["recall", "brier"]], in_r.loc[["recall", "brier"]], atol=0.008)
    assert "test-rows-fitted" in codes(plain)


def test_frequency_weights_and_counts_are_repeated_rows():
    rows = population(0, 600).round(0)
    counts = rows.groupby(["x1", "x2"])["label"].agg(yes="sum", n="size").reset_index()
    long = rows.groupby(["x1", "x2", "label"]).size().rename("n").reset_index()
    res = pb.pn(FORMULA, rows, n_boot=0)
    table = pb.pn("cbind(yes, n - yes) ~ x1 + x2", counts, n_boot=0)
    expected = res.evaluate(rows).table
    close(res.evaluate(long, weights="n").table, expected)
    close(table.evaluate(counts).table, expected)
    # A row of many observations is split among the folds, and not held out whole.
    for same in table, pb.pn(FORMULA, long, weights="n", n_boot=0):
        found = same.evaluate()
        assert found.confusion.to_numpy().sum() == 600
        smooth = ["auc", "brier", "log_loss"]  # on so coarse a grid, the classes go by chance
        close(found.table["estimate"][smooth], expected["estimate"][smooth], atol=0.015)


def test_a_perfect_sample_does_not_give_a_perfect_interval():
    test = simulate(1, 40, 40, distance=12)
    found = pb.pn(FORMULA, simulate(distance=12), n_boot=0).evaluate(test, prior=0.01).table
    assert (found["estimate"][:7] > 1 - 1e-12).all()
    assert (found["conf.low"][:7] < 0.995).all()
    assert found["conf.low"]["precision"] < 0.15  # 40 negatives allow many false alarms


@pytest.mark.parametrize("sampling", ["case-control", "single"])
@pytest.mark.slow
def test_the_pu_estimates_and_their_intervals_hold_the_known_labels(world, sampling):
    rows, res = world
    truth = by_sklearn(res, rows)
    rng = np.random.default_rng(0)
    tests = [hide(rows, 300, 1500, rng, sampling) for _ in range(60)]
    tables = [res.evaluate(test, sampling=sampling).table for test in tests]
    estimates = pd.DataFrame(table["estimate"] for table in tables)
    close(estimates.mean(), truth, atol=0.02)
    assert (pd.DataFrame(holds(table, truth) for table in tables).mean() >= 0.88).all()
    widths = pd.DataFrame(table["conf.high"] - table["conf.low"] for table in tables)
    assert (widths.mean() < 1.6 * 2 * 1.96 * estimates.std()).all()
    older = res.pu_metrics(tests[0], sampling=sampling)
    close(tables[0]["estimate"][["recall", "precision", "auc"]], older[1:])


def test_a_pu_fit_tells_negatives_from_unlabeled_rows_and_says_so(world):
    rows, known = world
    rng = np.random.default_rng(1)
    res = pb.pu(FORMULA, hide(rows, 1000, 4000, rng), prior=known.prior, n_boot=0)
    unlabeled, labelled = hide(rows, 1000, 4000, rng), rows[:4000]
    assert "from-unlabeled" in codes(res.evaluate(unlabeled))
    found = res.evaluate(labelled, prior=labelled["label"].mean())
    close(found.table["estimate"], by_sklearn(res, labelled))
    assert found.table.attrs["notes"][0] == note_text(found, "taken-as-negatives")

    # Unlabeled rows with fewer positives are not taken for negatives.
    thin = pd.concat([rows[rows["label"] == 1][:1200], rows[rows["label"] == 0][:10_800]])
    assert "from-unlabeled" in codes(res.evaluate(hide(thin, 1000, 6000, rng), prior=0.1))
    with pytest.warns(pb.FitWarning) as caught:
        found = res.evaluate(labelled, negatives=False)
    assert warning_codes(caught, found) == {"prior-contradicted"}
    assert "negatives=True" in note_text(found, "prior-contradicted")
    with pytest.raises(ValueError, match="negatives=False or negatives=True"):
        res.evaluate(hide(rows, 5, 5, rng))


@pytest.mark.parametrize("arrays", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_cross_validation_finds_the_truth_for_every_method(method, arrays):
    make, rows, _ = family(method)
    res = make(rows, arrays=arrays, n_boot=0)
    found = res.evaluate(alpha=0.01)
    truth = pd.Series({"accuracy": norm.cdf(1), "recall": norm.cdf(1), "auc": norm.cdf(2**0.5)})
    assert holds(found.table.loc[truth.index], truth).all()
    assert ("biased-negatives" in codes(found)) == (method == "pbn")
    assert method != "pbn" or "unobserved" in note_text(found, "biased-negatives")
    assert (res.importance().table["estimate"] > 0.1).all()


def test_cross_validation_does_not_depend_on_the_order_of_the_rows_or_on_saving(tmp_path):
    rows = simulate().assign(n=lambda d: 1 + d.index % 2, site=lambda d: d.index % 30)
    rows.loc[3, "x1"] = np.nan

    def made(rows):
        given = {"weights": rows["n"].to_numpy(), "offset": 0.1 * rows["x2"], "groups": "site"}
        return pb.pn("I(label > 0) ~ x1 + g", rows, n_boot=0, **given)

    made(rows).save(tmp_path / "a.pbn", data=True)
    for same in made(rows.sample(frac=1, random_state=0)), pb.load(tmp_path / "a.pbn"):
        close(same.evaluate().table, made(rows).evaluate().table)


def test_groups_stay_whole_so_that_a_forest_cannot_recognise_them():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(60), 8)
    place = rng.standard_normal((60, 2))[site] + 0.01 * rng.standard_normal((480, 2))
    rows = pd.DataFrame(place, columns=["x1", "x2"]).assign(site=site, label=site % 2)
    res = pb.pn(FORMULA, rows, model=RandomForestClassifier(10))
    assert res.evaluate().table["estimate"]["auc"] > 0.95
    blocked = res.evaluate(groups="site")
    assert holds(blocked.table.loc["auc"], 0.5)
    assert "keeping 60 clusters whole" in blocked.summary().as_text()

    # Copies of a row stay together too.
    copies = rows.groupby("site").first().sample(frac=1, random_state=0).loc[site]
    again = pb.pn(FORMULA, copies, model=RandomForestClassifier(10))
    assert again.evaluate().table["estimate"]["auc"] < 0.7


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_even_and_hold_each_observation_once(seed):
    rng = np.random.default_rng(seed)
    x, group = rng.standard_normal((60, 2)), 1 * (rng.random(60) < 0.8)
    weights = rng.integers(1, 9, 60).astype(float)
    held = Splitter(x, group, weights).folds() * weights
    close(held.sum(axis=0), weights)
    assert all(np.ptp(held[:, group == g].sum(axis=1)) < 1.001 for g in (0, 1))
    clusters = np.arange(60) % (2 + 2 * seed)
    shares = Splitter(x, group, weights, clusters).folds()
    assert shares.any(axis=1).tolist() == [True] * min(5, 2 + 2 * seed)
    assert (shares.sum(axis=0) == 1).all()
    assert (pd.Series(shares.argmax(axis=0)).groupby(clusters).nunique() == 1).all()


def test_margins_reweight_the_negatives_that_are_judged():
    rows = population(0, 12_000)
    seen = rows[
        (rows["label"] == 1) | (np.random.default_rng(0).random(12_000) < expit(-rows["x1"]))
    ]
    options = {"prior": rows["label"].mean(), "rho": 0.05, "n_boot": 0}
    res = pb.pbn(FORMULA, seen, margins={"x1": rows["x1"].mean()}, **options)
    truth = by_sklearn(res, rows)["auc"]
    close(res.evaluate().table["estimate"]["auc"], truth, atol=0.015)
    assert res.evaluate(seen).table["estimate"]["auc"] > truth + 0.03


def test_a_level_that_only_one_fold_has_is_left_out_with_a_note():
    rows = simulate()
    rows.loc[0, "g"] = "once"
    res = pb.pn("label ~ x1 + g", rows, n_boot=0)
    assert ": 1." in note_text(res.evaluate(), "unseen-levels")
    assert res.importance().table.notna().all(axis=None)
    with pytest.raises(ValueError, match="keep the column of groups out"):
        res.evaluate(groups="g")


def test_a_rule_that_calls_nothing_says_so():
    found = pb.pn(FORMULA, simulate(), prior=1e-5, n_boot=0).evaluate(simulate(1))
    assert found.table.loc["precision"].tolist() == [0, 0, 1]
    assert "none-called-positive" in codes(found)
    assert "with_threshold()" in note_text(found, "finds-few")
    assert len(found.plot()) == 4


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"test": simulate(1, 1, 30)}, "at least 2 positives"),
        ({"test": simulate().drop(columns="label")}, "'label' is not in"),
        ({"test": simulate().assign(label=2)}, "not a label of the fit"),
        ({"test": simulate(1), "negatives": False}, "Give it as prior"),
        ({"test": simulate(1), "negatives": True, "sampling": "single"}, "only to unlabeled"),
        ({"test": simulate(1), "groups": np.ones(210)}, "single cluster"),
        ({"weights": "x1"}, "only to test rows"),
        ({"groups": "label"}, "cannot be cross-validated. Use more, smaller groups"),
        ({"groups": "sight"}, "'sight' is not in"),
        ({"groups": [np.nan, *range(209)]}, "missing in 1 "),
        ({"prior": 30}, "not a percentage"),
    ],
)
def test_a_wrong_request_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        pb.pn(FORMULA, simulate(), n_boot=0).evaluate(**given)


def test_without_its_rows_a_model_needs_test_rows(tmp_path):
    res = fit(simulate(), n_boot=0)
    res.save(tmp_path / "a.pbn", data=False)
    bare = pb.load(tmp_path / "a.pbn")
    close(bare.evaluate(simulate(1)).table, res.evaluate(simulate(1)).table)
    close(bare.importance(simulate(1)).table, res.importance(simulate(1)).table)
    with pytest.raises(ValueError, match="give test rows"):
        bare.evaluate()


def test_the_plots_are_scikit_learns_curves(world):
    rows, res = world
    test = rows[:3000]
    y, p = test["label"], res.predict(test)
    roc, precision, calibration, lift = res.evaluate(test, prior=y.mean()).plot()
    close(metrics.auc(*roc.lines[0].get_data()), metrics.roc_auc_score(y, p), atol=1e-3)
    recall, height = precision.lines[0].get_data()
    close(np.diff(recall) @ height[1:], metrics.average_precision_score(y, p), atol=2e-3)
    close(*calibration.lines[1].get_data(), atol=0.08)
    top = y[p >= p.quantile(0.8)].mean() / y.mean()
    close(np.interp(0.2, *lift.lines[0].get_data()), top, atol=0.02)


# Importance.


def test_importance_is_scikit_learns_with_or_without_negatives(world):
    rows, res = world
    test = rows[:10_000]
    x = test[["x1", "x2", "x3"]]

    theirs = inspection.permutation_importance(
        SimpleNamespace(fit=res.update),
        x,
        test["label"],
        scoring=lambda _, x, y: metrics.roc_auc_score(y, res.predict(x)),
        random_state=0,
    ).importances_mean
    ours = res.importance(test).table
    assert list(ours.index) == ["x1", "x2", "x3"]
    close(ours["estimate"], theirs, atol=0.006)
    unlabeled = hide(rows, 4000, 10_000, np.random.default_rng(0))
    hidden = res.importance(unlabeled, negatives=False).table
    close(hidden["estimate"], theirs, atol=0.012)
    assert holds(hidden, theirs).all()

    # Nor does it depend on how the two classes were sampled.
    balanced = test.groupby("label").head(2500)
    close(res.importance(balanced).table["estimate"], theirs, atol=0.012)


@pytest.mark.parametrize("metric", ["auc", "average_precision", "brier", "log_loss", "accuracy"])
def test_a_variable_moves_through_all_its_terms(metric):
    rows = simulate(0, 300, 300, columns=3)
    rows["x3"] = np.random.default_rng(0).standard_normal(600)
    rows["g"] = np.where(np.random.default_rng(1).random(600) < 0.8, rows["label"], 2).astype(str)
    rows.loc[::7, "x2"] = np.nan
    formula = "label ~ bs(x1, df=4) + factor(g) + x2.fillna(0) + x3"
    table = pb.pn(formula, rows, n_boot=0).importance(metric=metric).table
    assert sorted(table.index) == ["g", "x1", "x2", "x3"]
    assert table.index[0] == "g"
    assert table["conf.low"]["g"] > 0.05 > abs(table["estimate"]["x3"])


def test_importance_repeats_with_a_seed_and_refuses_what_it_cannot_do(world):
    rows, res = world
    first, same, other = (res.importance(rows[:500], rng=seed).table for seed in (1, 1, 2))
    assert first.equals(same)
    assert not first.equals(other)
    with pytest.raises(ValueError, match="Did you mean 'brier'"):
        res.importance(metric="briar")
    with pytest.raises(ValueError, match="no input variables"):
        pb.pn("label ~ 1", rows[:100]).importance()


@pytest.mark.parametrize("model", ["ensemble", "pipeline", "mlp"])
@pytest.mark.slow
def test_models_without_coefficients_are_judged_too(model, world):
    rows, known = world
    data = hide(rows, 150, 400, np.random.default_rng(0))
    options = {"model": model}
    if model == "pipeline":
        from sklearn import compose, linear_model, pipeline

        picked = compose.make_column_transformer(("passthrough", ["x1", "x2", "x3"]))
        options["model"] = pipeline.make_pipeline(picked, linear_model.LogisticRegression())
    elif model == "mlp":
        pytest.importorskip("torch")
        options["training"] = pb.Training(epochs=20, hidden=(8,), learning_rate=0.03)
    res = (pb.nnpu if model == "mlp" else pb.pu)("label ~ .", data, prior=known.prior, **options)
    assert holds(res.evaluate(alpha=0.01).table.loc["auc"], by_sklearn(res, rows[:3000])["auc"])
    assert res.importance(n_repeats=2).table.index[0] == "x1"
    assert res.get_margeff().margeff.idxmax() == "x1"
    assert len(res.plot_effect("x1", by="x2").get_legend().texts) == 3


def test_texts_are_evaluated_and_have_no_variables_to_shuffle():
    from sklearn import feature_extraction, linear_model, pipeline

    words = feature_extraction.text.CountVectorizer()
    texts = [f"{'good fine' if j % 2 else 'bad poor'} word{j}" for j in range(60)]
    model = pipeline.make_pipeline(words, linear_model.LogisticRegression())
    res = pb.pn(texts, np.arange(60) % 2, model=model)
    assert res.evaluate().confusion.to_numpy().tolist() == [[30, 0], [0, 30]]
    with pytest.raises(ValueError, match="sparse rows or texts"):
        res.importance()


@pytest.mark.parametrize("model", ["linear", "rbf"])
@pytest.mark.parametrize(
    "right", ["0 + g + x1", "g * bs(x1, df=4) + x2.fillna(0) + offset(x3 / 9)", "g + I(x1 > 0)"]
)
def test_importance_from_the_changed_columns_is_that_from_predicting_anew(
    monkeypatch, right, model
):
    rows = simulate(0, 200, 200, columns=3)
    rows["g"] = np.random.default_rng(0).choice(list("abc"), 400)
    rows.loc[::7, "x2"] = np.nan
    res = pb.pn(f"label ~ {right}", rows, model=model, n_boot=0)
    names = "auc", "accuracy", "log_loss"
    updated = [res.importance(rows, metric=metric).table for metric in names]
    monkeypatch.setattr(
        Rescorer,
        "__call__",
        lambda _, name, values: res.predict(
            rows.assign(**{name: values.array}), "linear"
        ).to_numpy(),
    )
    for metric, found in zip(names, updated, strict=True):
        close(found, res.importance(rows, metric=metric).table.loc[found.index], atol=1e-8)


def test_the_default_summaries_leave_the_technical_lines_to_verbose():
    res = pb.pn(FORMULA, simulate(), prior=0.5, n_boot=0)
    found = res.evaluate()
    rows = dict(found.summary()._summary_rows)
    assert rows["Prevalence"] == "prior = 0.5 (given)"
    assert "refitting" in rows["Intervals"]
    assert not found.summary().notes
    assert codes(found.summary(verbose=True)) == {"cross-validated"}

    ranked = res.importance()
    assert "Intervals:" in str(ranked)
    assert "Shuffles:" not in str(ranked)
    assert "Shuffles:" in str(ranked.summary(verbose=True))


def test_a_prevalence_taken_from_the_rows_is_not_shown_as_given():
    found = pb.pn(FORMULA, simulate(), n_boot=0).evaluate()
    assert "not given" in dict(found.summary()._summary_rows)["Prevalence"]


def test_the_caveat_on_importance_does_not_speak_of_other_measures():
    res = pb.pbn(FORMULA, simulate(), prior=0.5, n_boot=0)
    assert "recall" in note_text(res.evaluate(), "biased-negatives")
    assert "recall" not in note_text(res.importance(), "biased-negatives")
