"""Every route to a metric gives the same number, whatever the prior, weights and clusters."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import pbnstats as pb
from pbnstats import estimators as sk
from pbnstats._cli.main import main

from ..helpers import FORMULA, close, codes, note_text, simulate

X = ["x1", "x2"]
FORMULAS = {"both": FORMULA, "one": "label ~ x1"}
DESIGNS = [
    {},
    {"weights": "n"},
    {"sampling_weights": "w"},
    {"groups": "site"},
    {"weights": "n", "sampling_weights": "w", "groups": "site"},
]
COMPARED = ["accuracy", "fnr", "fpr", "auc"]


def designed(rows, seed=0):
    """Add weights that depend on an input and on the label, and clusters."""
    rng = np.random.default_rng(seed)
    return rows.assign(
        n=rng.integers(1, 3, len(rows)) + 2 * (rows["x1"] > 0.5),
        w=rng.uniform(0.5, 1.5, len(rows)) * np.exp(0.4 * rows["x2"]),
        site=rng.integers(40, size=len(rows)),
    )


def unlabeled(seed, sampling="case-control"):
    """Return positives and unlabeled rows, whose weights leave the prior at 0.4."""
    rows = simulate(seed, 200, 300, distance=1)
    if sampling == "single":
        rows["label"] = (rows.index < 80).astype(int)
    else:
        positives = simulate(seed + 100, 150, 0)
        rows = pd.concat([positives, rows.assign(label=0)], ignore_index=True)
    design = designed(rows, seed)[["n", "w", "site"]]
    return rows.join(design.sample(frac=1, random_state=seed, ignore_index=True))


TRAIN, TEST = designed(simulate(0, 150, 150)), designed(simulate(1, 200, 300), 1)


def fits_with(**options):
    return {name: pb.pn(formula, TRAIN, n_boot=0, **options) for name, formula in FORMULAS.items()}


def total_weights(rows, design):
    columns = [design[name] for name in ("weights", "sampling_weights") if name in design]
    return rows[columns].prod(axis=1)


def repeated(rows):
    return rows.loc[rows.index.repeat(rows["n"])].drop(columns="n").reset_index(drop=True)


def evaluated(res, test, **options):
    found = res.evaluate(test, **options).table["estimate"].to_dict()
    return pd.Series(found | {"fnr": 1 - found["recall"], "fpr": 1 - found["specificity"]})


def by_sklearn(res, rows, weights, prior):
    y, called, chance = rows["label"], res.predict(rows, "class"), res.predict(rows)
    if prior is not None:
        weights = weights / weights.groupby(y).transform("sum") * np.where(y, prior, 1 - prior)
    functions = {
        "accuracy": (metrics.accuracy_score, called),
        "recall": (metrics.recall_score, called),
        "specificity": (partial(metrics.recall_score, pos_label=0), called),
        "precision": (metrics.precision_score, called),
        "f1": (metrics.f1_score, called),
        "auc": (metrics.roc_auc_score, chance),
        "average_precision": (metrics.average_precision_score, chance),
        "brier": (metrics.brier_score_loss, chance),
        "log_loss": (metrics.log_loss, chance),
    }
    return pd.Series({k: f(y, said, sample_weight=weights) for k, (f, said) in functions.items()})


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@pytest.mark.parametrize("prior", [None, 0.2])
def test_evaluate_compare_and_study_equal_scikit_learn(prior, design):
    fits = fits_with(prior=prior, **design)
    methods = {
        name: partial(pb.pn, formula=formula, prior=prior, n_boot=0, **design)
        for name, formula in FORMULAS.items()
    }
    names = list(evaluated(fits["one"], TEST).index)
    compared = pb.compare(fits, test=TEST)
    studied = pb.study(
        methods, lambda rng: (TRAIN, TEST), metric=[*names, metrics.f1_score], n_trials=2
    )
    for name, res in fits.items():
        found = evaluated(res, TEST)
        expected = by_sklearn(res, TEST, total_weights(TEST, design), prior)
        close(found[expected.index], expected, atol=1e-12)
        close(compared.table.loc[name], found[COMPARED], atol=1e-12)
        close([studied[metric].scores[name][0] for metric in names], found, atol=1e-12)
        close(studied["f1_score"].scores[name], found["f1"], atol=1e-12)


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@pytest.mark.parametrize("sampling", ["case-control", "single"])
def test_pu_metrics_and_the_pu_scorer_equal_evaluate(sampling, design):
    train, test = unlabeled(0, sampling), unlabeled(1, sampling)
    options = {"prior": 0.4, "sampling": sampling, "n_boot": 0}
    res = pb.pu(FORMULA, train, **options, **design)
    found = evaluated(res, test, negatives=False)
    expected = [1 - found["accuracy"], *found[["recall", "precision", "auc"]]]
    close(res.pu_metrics(test), expected, atol=1e-12)

    model = sk.PUClassifier(**options).fit(train[X], train["label"])
    weights = total_weights(test, design)
    score = sk.pu_scorer(0.4, sampling=sampling)(model, test[X], test.label, sample_weight=weights)
    rows = test[X], test["label"] == 1
    found = evaluated(model.results_, rows, negatives=False, sampling_weights=weights)
    close(score, found["accuracy"], atol=1e-12)


def test_the_pbn_scorer_equals_evaluate():
    model = sk.PNClassifier(0.2, n_boot=0).fit(TRAIN[X], TRAIN["label"])
    found = evaluated(model.results_, (TEST[X], TEST["label"] == 1), sampling_weights=TEST["w"])
    score = sk.pbn_scorer(0.2)(model, TEST[X], TEST["label"], sample_weight=TEST["w"])
    close(score, found["accuracy"], atol=1e-12)


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@pytest.mark.parametrize("sampling", ["case-control", "single"])
def test_the_estimated_accuracy_is_that_of_evaluate_on_out_of_fold_scores(sampling, design):
    rows = unlabeled(0, sampling)
    options = {"prior": 0.4, "sampling": sampling, "n_boot": 0, **design}
    res = pb.pu(FORMULA, rows, model=LogisticRegression(), **options)
    line = next(line for line in str(res.summary()).splitlines() if "Estimated accuracy" in line)
    words = line.replace(",", "").split()
    estimate, std_error = (float(words[words.index(each) + 1]) for each in ("accuracy:", "err"))
    found = res.evaluate(rows, negatives=False).table.loc["accuracy"]  # its own rows: out of fold
    close(estimate, found["estimate"], atol=0.0005)
    if "weights" not in design:  # a flexible model counts duplicate rows once
        close(std_error, (found["conf.high"] - found["conf.low"]) / (2 * 1.96), rtol=0.25)


@pytest.mark.parametrize("n_rows", [40, 500])  # for the exact test, and for the t-test
@pytest.mark.parametrize("design", [{}, {"sampling_weights": "w"}, {"groups": "site"}], ids=str)
@pytest.mark.parametrize("prior", [None, 0.2])
def test_a_weight_of_two_is_the_row_twice(prior, design, n_rows):
    fits = fits_with(prior=prior, weights="n", **design)
    test = TEST.sample(n_rows, random_state=0)
    once, twice = (pb.compare(fits, test=rows, margin=0.05) for rows in (test, repeated(test)))
    pd.testing.assert_frame_equal(once.pairwise, twice.pairwise, atol=1e-9)
    pd.testing.assert_frame_equal(once["auc"].table, twice["auc"].table, atol=1e-9)


def test_a_weight_of_two_is_an_unlabeled_row_twice():
    res = pb.pu(FORMULA, unlabeled(0), prior=0.4, weights="n", n_boot=0)
    test = unlabeled(1)
    close(res.pu_metrics(test), res.pu_metrics(repeated(test)), atol=1e-12)
    close(res.evaluate(test).table, res.evaluate(repeated(test)).table, atol=1e-9)


def test_a_table_of_counts_is_compared_as_it_is_evaluated():
    counts = TEST.assign(cases=TEST["n"] * TEST["label"] + 1, controls=TEST["site"] % 3)
    fits = {x: pb.pn(f"cbind(cases, controls) ~ {x}", counts, n_boot=0) for x in X}
    table = pb.compare(fits, test=counts).table
    for name, res in fits.items():
        close(table.loc[name], evaluated(res, counts)[COMPARED], atol=1e-12)


def test_the_design_of_one_fit_holds_for_every_model():
    design = DESIGNS[-1]
    fits = fits_with(**design)
    plain = {"plain": fits_with()["one"], "sk": LogisticRegression().fit(TRAIN[X], TRAIN["label"])}
    found = pb.compare(plain | fits, test=TEST)
    close(found.table.loc["plain"], evaluated(plain["plain"], TEST, **design)[COMPARED], atol=1e-12)
    weights = total_weights(TEST, design)
    close(found.table["accuracy"]["sk"], plain["sk"].score(TEST[X], TEST["label"], weights))
    assert "40, by site" in str(found)
    as_pair = pb.compare(plain | fits, test=(TEST.drop(columns="label"), TEST["label"]))
    pd.testing.assert_frame_equal(as_pair.pairwise, found.pairwise)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"groups": "site"}, {"groups": "g"}, "disagree on groups.*'site'.*'g'"),
        ({"sampling_weights": "w"}, {"sampling_weights": "n"}, "disagree on sampling_weights"),
        ({"weights": "n"}, {"sampling_weights": "n"}, "'n' both as weights"),
    ],
)
@pytest.mark.filterwarnings("ignore::pbnstats.FitWarning")  # g has only three clusters
def test_fits_that_disagree_on_the_design_are_refused(first, second, message):
    fits = {"a": fits_with(**first)["one"], "b": fits_with(**second)["one"]}
    with pytest.raises(ValueError, match=message):
        pb.compare(fits, test=TEST)
    methods = {"a": partial(pb.pn, **first), "b": partial(pb.pn, **second)}
    with pytest.raises(ValueError, match=message):
        pb.study(methods, TEST, formula=FORMULA, labels="pn")


def test_a_single_cluster_is_refused():
    with pytest.raises(ValueError, match="single cluster"):
        pb.compare(fits_with(groups="site"), test=TEST.assign(site=0))


@pytest.mark.parametrize("second", [0.6, None])
def test_fits_with_different_priors_are_compared_on_the_rows_as_they_are(second):
    fits = {"a": fits_with(prior=0.2)["one"], "b": fits_with(prior=second)["one"]}
    found, stated = (pb.compare(fits, test=TEST, prior=prior) for prior in (None, 0.3))
    assert f"('a' 0.2, 'b' {second or 'none'})" in note_text(found, "priors-differ")
    assert "priors-differ" not in codes(stated)
    for name, res in fits.items():
        close(found.table.loc[name], evaluated(res, TEST, prior=TEST["label"].mean())[COMPARED])
        close(stated.table.loc[name], evaluated(res, TEST, prior=0.3)[COMPARED])


def test_the_command_compares_with_the_design_of_the_fits(tmp_path, capsys):
    fits = fits_with(prior=0.2, **DESIGNS[-1])
    paths = [str(tmp_path / f"{name}.pbn") for name in fits]
    for path, res in zip(paths, fits.values(), strict=True):
        res.save(path, data=True)
    TEST.to_csv(tmp_path / "test.csv", index=False)
    main(["compare", *paths, "--test", str(tmp_path / "test.csv"), "--format", "csv"])
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    close(printed[COMPARED], pb.compare(fits, test=TEST).table)


def test_a_study_uses_weights_that_only_a_fit_reveals(tmp_path):
    methods = {
        "weighted": lambda train: pb.pn(FORMULA, train, weights="n", n_boot=0),
        "plain": partial(pb.pn, formula=FORMULA, prior=None, n_boot=0),
    }

    def hits(y, y_pred):
        return (y == y_pred).mean()

    expected = evaluated(fits_with()["both"], TEST, weights="n")["accuracy"]
    options = {"metric": ["accuracy", hits], "n_trials": 2, "checkpoint": tmp_path / "study"}
    for _ in "run", "resumed":
        found = pb.study(methods, lambda rng: (TRAIN, TEST), **options)
        close(found["accuracy"].scores["plain"], expected, atol=1e-12)
        assert "unweighted, on the weighted test rows" in " ".join(str(found).split())


@pytest.mark.parametrize("prior", [None, 0.3])
def test_a_study_draws_and_tells_the_weighted_prior(prior):
    rows = simulate(0, 600, 600).assign(w=lambda rows: 4.0 - 3 * rows["label"])
    told = []

    def method(train, prior, sampling_weights):
        others = train.query("label == 0")
        told.append((prior, np.average(others["w"] == 1, weights=others["w"])))
        return pb.pu(FORMULA, train, prior=prior, sampling_weights=sampling_weights, n_boot=0)

    methods = dict.fromkeys("ab", partial(method, sampling_weights="w"))
    pb.study(methods, rows, formula=FORMULA, labels="pu", prior=prior, n_trials=2)
    close(told, prior or 0.2, atol=0.005)


def test_a_study_holds_out_the_clusters_of_its_methods():
    methods = {
        name: partial(pb.pn, formula=formula, groups="site", n_boot=0)
        for name, formula in FORMULAS.items()
    }
    found, stated = (
        pb.study(methods, TEST, formula=FORMULA, labels="pn", n_trials=2, groups=groups)
        for groups in (None, "site")
    )
    assert found.scores.equals(stated.scores)
    assert "by clusters" in str(found)


def mirrored_clusters(rng, n_clusters, size):
    """Return clusters of like rows, in which x1 and x2 tell the classes apart equally well."""
    label = np.arange(n_clusters) % 2
    centres = 0.9 * rng.standard_normal((n_clusters, 2)) + label[:, None]
    x = centres.repeat(size, axis=0) + 0.4 * rng.standard_normal((n_clusters * size, 2))
    site = np.arange(n_clusters).repeat(size)
    return pd.DataFrame(x, columns=X).assign(label=label[site], site=site, w=1.0)


@pytest.mark.parametrize(
    ("design", "n_clusters", "size"),
    [
        ({"groups": "site"}, 40, 10),
        ({"groups": "site"}, 300, 3),
        ({"sampling_weights": "w"}, 300, 1),
    ],
    ids=str,
)
@pytest.mark.slow
def test_equally_good_fits_differ_in_one_sample_of_twenty(design, n_clusters, size):
    rng = np.random.default_rng(0)
    rows = mirrored_clusters(rng, 100, 5)
    swapped = rows.rename(columns={"x1": "x2", "x2": "x1"}).assign(site=rows["site"] + 100)
    train = pd.concat([rows, swapped], ignore_index=True)
    fits = {x: pb.pn(f"label ~ {x}", train, prior=0.5, n_boot=0, **design) for x in X}
    p_values = []
    for _ in range(100):
        test = mirrored_clusters(rng, n_clusters, size)
        test["w"] = rng.lognormal(size=len(test))
        p_values.append(pb.compare(fits, test=test).pairwise["p.value"])
    rates = (np.array(p_values) < 0.05).mean(axis=0)
    assert rates.max() <= 0.11
    assert 0.025 <= rates.mean() <= 0.075
