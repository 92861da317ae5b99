"""What a study draws from labelled frames, what it measures, and how it ranks across them."""

import ast
import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import pbnstats as pb
from pbnstats.estimators import PbNClassifier, PNClassifier, PUbNClassifier, PUClassifier

from ..helpers import FORMULA, close, note_text, simulate, warning_codes

X = ["x1", "x2"]
SIZES = {"positive": 60, "negative": 25, "unlabeled": 200}
PLAIN = {"PN": pb.pn, "Bayes": GaussianNB()}


def population(seed=0):
    """Return 400 positives, 300 near negatives and 200 far ones, sorted by class."""
    near, far = simulate(seed, 400, 300, distance=2), simulate(seed + 100, 0, 200, distance=4)
    rows = pd.concat([near.assign(kind="near"), far.assign(kind="far")], ignore_index=True)
    return rows.drop(columns="g").assign(kind=rows["kind"].mask(rows["label"] == 1, "ours"))


ROWS = population()
TABLES = {name: population(seed) for seed, name in enumerate("abc")}


def study(methods, data=ROWS, **options):
    return pb.study(methods, data, **{"kind": "kind", "seen": ["far"], "n_trials": 2} | options)


def spy(log):
    """Return a method that records its training and test rows."""

    def method(train, split):
        log.append(split)
        return pb.pn(FORMULA, train, positive=train["label"].iloc[0] if "label" in train else None)

    return method


def test_every_method_gets_its_labels_from_the_same_rows():
    logs = {labels: [] for labels in ("pbn", "pu", "pubn", "pn")}
    methods = {labels: spy(log) for labels, log in logs.items()}
    found = study(methods, labels={name: name for name in logs}, prior=0.3, sizes=SIZES)
    sizes = "60 positives, 25 biased negatives, 25 representative negatives, 200 unlabeled rows"
    assert sizes in dict(found.summary()._summary_rows)["Training sizes"]
    for trial in range(2):
        train = {labels: log[trial][0] for labels, log in logs.items()}
        test = logs["pu"][trial][1]
        positives = train["pbn"].query("label == 1").index
        others = {labels: rows.query("label == 0").index for labels, rows in train.items()}
        for rows in train.values():
            assert rows.index.is_unique
            assert rows.index.intersection(test.index).empty
            assert rows.query("label == 1").index.equals(positives)
            assert rows[X].equals(ROWS.loc[rows.index, X])
            assert list(rows) == [*X, "label"]
        assert ROWS["kind"][positives].value_counts().to_dict() == {"ours": 60}
        assert ROWS["kind"][others["pbn"]].value_counts().to_dict() == {"far": 25}
        assert set(ROWS["kind"][others["pn"]]) == {"far", "near"}
        hidden = ROWS["label"][others["pu"]]
        assert (len(hidden), hidden.sum()) == (200, 60)
        assert abs(np.corrcoef(hidden, range(200))[0, 1]) < 0.3
        assert others["pubn"].equals(others["pbn"].append(others["pu"]))


def test_unlabeled_rows_are_a_fair_sample_though_the_seen_kind_is_used_up():
    logs = [], []
    methods = {"u": spy(logs[0]), "b": spy(logs[1])}
    study(methods, labels={"u": "pu", "b": "pbn"}, n_trials=20)
    kinds = pd.concat(ROWS["kind"][train.query("label == 0").index] for train, _ in logs[0])
    shares = kinds.value_counts(normalize=True)[["ours", "near", "far"]]
    close(shares, np.array([400, 300, 200]) / 900, atol=0.015)
    assert len(logs[0][0][0].query("label == 1")) == 140


@pytest.mark.parametrize("formula", ["kind == 'ours' ~ x1 + x2", "text ~ x1 + x2"])
def test_any_kind_of_label_is_hidden(formula):
    rows = ROWS.assign(text=pd.Categorical(np.where(ROWS["label"], "yes", "no")))
    rows = rows.set_axis([0] * len(rows))
    methods = {"pu": pb.pu, "PUbN": pb.pubn, "Bayes": GaussianNB()}
    found, expected = (study(methods, rows, formula=f, labels="pu") for f in (formula, FORMULA))
    assert found.failures.empty
    close(found.scores, expected.scores, atol=1e-12)


def test_the_packages_methods_and_estimators_get_what_they_need():
    calls = []

    def by_hand(train, unlabeled, prior, rho, split):
        calls.append((train, unlabeled, split[1]))
        close([prior, rho], [0.3, 0.7 * 200 / 500])
        assert list(unlabeled) == X
        return pb.pubn(FORMULA, train, unlabeled=unlabeled, prior=prior, rho=rho)

    functions = {"pbn": pb.pbn, "pn": partial(pb.pn, prior=None), "pu": pb.pu, "pubn": pb.pubn}
    scaled = make_pipeline(StandardScaler(), PUClassifier())
    estimators = dict(enumerate([PbNClassifier(), PNClassifier(), scaled, PUbNClassifier()]))
    found = study(functions | estimators | {"own": by_hand}, prior=0.3, sizes=SIZES, metric="brier")
    close(found.scores[list(estimators)], found.scores[list(functions)], atol=1e-6)
    assert estimators[0].prior is None
    for (train, unlabeled, test), (_, scores) in zip(calls, found.scores.iterrows(), strict=True):
        both = pd.concat([train.query("label == 1"), unlabeled.assign(label=0)])
        fits = {"pbn": pb.pbn(FORMULA, train, prior=0.3), "pu": pb.pu(FORMULA, both, prior=0.3)}
        for name, res in fits.items():
            close(scores[name], res.evaluate(test, negatives=True).table["estimate"]["brier"])
        close(scores["pubn"], scores["own"])


def test_pu_takes_known_negatives_on_request():
    sizes = []

    def method(train, negatives=None):
        sizes.append((len(train), None if negatives is None else len(negatives)))
        return pb.pu(FORMULA, train, prior=0.4, negatives=negatives)

    study({"a": method, "b": method}, labels={"a": "pu", "b": "pubn"}, sizes=SIZES)
    assert sizes[:2] == [(260, None), (260, 25)]


def test_pu_methods_need_no_kinds_and_a_classifier_follows_them():
    methods = {"pu": pb.pu, "plain": LogisticRegression()}
    found = pb.study(methods, ROWS.drop(columns="kind"), n_trials=3)
    assert dict(found.summary()._summary_rows)["Training data"] == "positives and unlabeled rows"
    assert found.best == "pu"


@pytest.mark.parametrize(
    ("methods", "options", "expected"),
    [
        ({"a": pb.pu, "b": pb.pn}, {"kind": None, "seen": None}, {"a": "pu", "b": "pu"}),
        ({"a": pb.pu, "b": pb.pn}, {}, {"a": "pu", "b": "pbn"}),
        ({"a": pb.pbn, "b": pb.pn}, {"seen": None}, {"a": "pu", "b": "pu"}),
    ],
)
def test_one_value_of_labels_is_never_ignored(methods, options, expected):
    found = study(methods, formula=FORMULA, labels="pu", **options)
    assert found.scores.equals(study(methods, formula=FORMULA, labels=expected, **options).scores)


@pytest.mark.parametrize("kind", [None, "kind"])
def test_the_labels_that_an_error_suggests_work(kind):
    methods = {"a": pb.pu, "b": pb.pn, "c": GaussianNB(), "d": LogisticRegression()}
    run = partial(study, methods, formula=FORMULA, kind=kind, seen=kind and ["far"])
    with pytest.raises(ValueError, match="labels=") as refusal:
        run()
    suggested = ast.literal_eval(re.search(r"labels=({.*})", str(refusal.value))[1])
    assert run(labels=suggested).failures.empty


def test_a_pu_fit_inside_a_function_that_is_given_negatives_is_noted():
    found = study({"a": pb.pn, "b": lambda train: pb.pu(FORMULA, train, prior=0.4)})
    assert "treated known negatives as unlabeled rows" in note_text(found, "method-warned")


def test_priors_and_sizes_are_settings():
    log = []
    sizes = [{"positive": 20, "unlabeled": 100}, {"positive": 80, "unlabeled": 100}]
    options = {"labels": "pu", "prior": [0.1, 0.5], "sizes": sizes, "seen": None}
    found = study({"a": spy(log), "b": pb.upu}, **options)
    assert list(found)[1] == "prior = 0.1, positive = 80, unlabeled = 100"
    drawn = [(train["label"].sum(), ROWS["label"][train.index].sum()) for train, _ in log[:4]]
    assert drawn == [(20, 30), (80, 90), (20, 70), (80, 130)]
    last = found[list(found)[-1]]
    assert "accuracy at prior = 0.5" in str(last)
    alone = study({"a": spy([]), "b": pb.upu}, **options | {"prior": 0.5, "sizes": sizes[1]})
    assert last.scores.equals(alone.scores)


@pytest.mark.parametrize("prior", [None, 0.2])
def test_the_metrics_are_those_of_evaluate_and_scikit_learn(prior):
    log = []
    names = ["f1", "accuracy", "recall", "specificity", "precision", "auc", "average_precision"]
    names += ["brier", "log_loss"]
    functions = [metrics.f1_score, metrics.roc_auc_score, metrics.brier_score_loss]
    named = {each: each for each in names} | {each.__name__: each for each in functions}
    found = study({"a": spy(log), "b": GaussianNB()}, metric=named, prior=prior)
    scores = found.scores.xs(0, level="trial")
    train, test = log[0]
    expected = pb.pn(FORMULA, train).evaluate(test, prior=prior).table["estimate"]
    close(scores["a"][names], expected[names], atol=1e-12)
    close(scores[-3:], scores.loc[["f1", "auc", "brier"]], atol=1e-12)
    assert list(found) == list(named)
    assert found.best == found["f1"].scores.mean().idxmax()
    for loss in "brier", "log_loss", "brier_score_loss":
        assert found[loss].best == found[loss].scores.mean().idxmin()
    alone = study({"a": spy([]), "b": GaussianNB()}, metric="auc", prior=prior)
    assert str(found["auc"]) == str(alone)


def test_a_method_may_take_the_formula_before_or_after_the_rows():
    methods = {
        "before": lambda formula, data, prior: pb.pn(formula, data, prior=prior),
        "after": lambda train, formula, prior: pb.pn(formula, train, prior=prior),
    }
    scores = study(methods).scores
    close(scores["after"], scores["before"])


def test_a_function_of_ones_own():
    def cost(y, y_pred):
        return np.mean(5 * (y > y_pred) + (y < y_pred))

    found = study(PLAIN, metric=[cost, "fnr", "fpr"], lower_is_better=True, test_size=0.25)
    scores = found.scores
    close(scores.loc["cost"], (5 * 4 * scores.loc["fnr"] + 5 * scores.loc["fpr"]) / 9)
    assert found.best == scores.loc["cost"].mean().idxmin()
    assert "cost of the classes" in str(pickle.loads(pickle.dumps(found)))
    assert "probabilities, unweighted" in str(study(PLAIN, metric=lambda y, p: y @ p, prior=0.2))
    with pytest.raises(ValueError, match="one finite number"):
        study(PLAIN, metric=lambda y, p: np.nan)


@pytest.mark.parametrize("as_array", [False, True])
def test_no_cluster_is_on_both_sides_or_among_the_inputs(as_array):
    site = np.random.default_rng(0).integers(0, 40, len(ROWS)).astype(str)
    data, groups = (ROWS, site) if as_array else (ROWS.assign(site=site), "site")
    splits, fits = [], []

    def with_groups(formula, data, groups):
        fits.append(pb.pn(formula, data, groups=groups))
        return fits[-1]

    methods = {"spy": spy(splits), "own": with_groups, "plain": LogisticRegression(C=1e9)}
    found = study(methods | {"PUbN": pb.pubn}, data, groups=groups, labels="pbn", metric="auc")
    assert found.failures.empty
    for train, test in splits:
        assert list(train) == [*X, "label"]
        assert set(site[train.index]).isdisjoint(site[test.index])
        assert 11 <= len(set(site[test.index])) <= 13
    assert list(fits[0].params.index) == ["Intercept", *X]
    assert "clusters" in str(fits[0].summary()).lower()
    close(found.scores["plain"], found.scores["own"], atol=2e-3)
    assert "by clusters" in str(found)


def test_clusters_of_a_rare_class_reach_both_sides():
    site = np.where(ROWS["label"] == 1, ROWS.index % 4, 4 + ROWS.index % 60)
    assert study(PLAIN, groups=site, n_trials=12).failures.empty


def test_data_sets_are_ranked_by_their_means_and_each_is_its_own_study():
    methods = PLAIN | {"PbN": pb.pbn}
    found = study(methods, TABLES, seen=["far", "near"], n_trials=3, metric=["accuracy", "fnr"])
    means = found["accuracy"].scores.groupby("data").mean()
    close(found.ranks, means.rank(axis=1, ascending=False).mean())
    close(found.pvalue, stats.friedmanchisquare(*means.T.to_numpy()).pvalue)
    assert found.pairwise["n"].eq(3).all()
    assert found.scores.index.names == ["metric", "data", "setting", "trial"]
    assert list(found["fnr"]) == list(TABLES)
    far = found["fnr", "kind = far"]
    close(far.ranks, far.scores.groupby("data").mean().rank(axis=1).mean())
    alone = study(methods, TABLES["b"], seen=["far", "near"], n_trials=3)
    assert found["accuracy"]["b"].pairwise.equals(alone.pairwise)
    assert found["b"].ranks is None
    with pytest.raises(KeyError, match="Did you mean 'kind = far'"):
        found["kind = fra"]
    unranked = study(methods, TABLES, method="corrected")
    assert (unranked.ranks, list(unranked.best)) == (None, list(TABLES))


def test_arguments_can_differ_between_data_sets():
    other = TABLES["b"].rename(columns={"label": "y", "kind": "sort"}).replace("far", "afar")
    found = pb.study(
        PLAIN,
        {"a": ROWS, "b": other},
        formula={"a": "label ~ .", "b": "y ~ x1"},
        kind={"a": "kind", "b": "sort"},
        seen={"a": "near", "b": "afar"},
        prior={"a": 0.2, "b": None},
        n_trials=2,
    )
    assert found["a"].scores.equals(study(PLAIN, seen=["near"], prior=0.2).scores)
    assert found["b"].scores.equals(study(PLAIN, TABLES["b"], formula="label ~ x1").scores)


def test_generators_are_data_sets_on_request():
    def draw(distance, rng):
        return simulate(rng, distance=distance), simulate(rng, distance=distance)

    tables = {distance: partial(draw, distance) for distance in (1, 2, 3)}
    run = partial(pb.study, PLAIN, tables, formula=FORMULA, n_trials=2)
    close(
        run(method="friedman").ranks, (-run().scores.groupby("setting").mean()).rank(axis=1).mean()
    )


def test_a_data_set_on_which_a_method_fails_is_named():
    def picky(train):
        if "odd" in train:
            raise RuntimeError("not here")
        return pb.pn(FORMULA, train)

    tables = TABLES | {"d": ROWS.assign(odd=ROWS["x1"] ** 2)}
    found = study(PLAIN | {"picky": picky}, tables)
    assert found.pvalue == study(PLAIN | {"picky": picky}, TABLES).pvalue
    assert found.failures["data"].tolist() == ["d", "d"]
    assert found["a"].failures.empty
    assert "'d'" in note_text(found, "data-sets-left-out")
    with pytest.warns(pb.FitWarning) as caught:
        unranked = study({"PN": pb.pn, "picky": picky}, {"a": ROWS, "d": tables["d"]})
    assert warning_codes(caught, unranked) == {"no-ranking"}
    assert "failed" in unranked.summary().as_csv()


@pytest.mark.slow
def test_jobs_and_a_checkpoint_give_the_same_scores(tmp_path):
    calls = []

    def counted(y, p):
        calls.append(None)
        return y @ p

    tables = {name: rows.assign(site=rows.index % 50) for name, rows in TABLES.items()}
    options = {"sizes": {"positive": 40}, "groups": "site", "metric": ["auc", counted]}
    run = partial(study, {"pu": pb.pu, "PN": pb.pn}, tables, **options)
    expected = run(n_trials=3).scores
    pd.testing.assert_frame_equal(run(n_trials=3, n_jobs=2).scores, expected, rtol=1e-9)
    calls.clear()
    run(checkpoint=tmp_path / "file")
    assert run(checkpoint=tmp_path / "file", n_trials=3).scores.equals(expected)
    assert len(calls) == 3 * 3 * 2
    changes = {"sizes": {"positive": 41}, "groups": None, "prior": 0.3, "metric": "auc"}
    for name, value in (changes | {"labels": {"pu": "pubn"}}).items():
        with pytest.raises(ValueError, match=f"{name} has changed"):
            run(checkpoint=tmp_path / "file", **{name: value})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": {"a": pb.pu, "b": pb.pbn, "c": GaussianNB()}}, "which labels 'c'"),
        ({"methods": {"a": pb.upu, "b": pb.pn}, "labels": {"a": "pbn"}}, "needs unlabeled rows"),
        ({"methods": {"a": pb.upu, "b": pb.nnpu}, "labels": "pn"}, "or leave labels out"),
        ({"methods": {"a": pb.pubn, "b": pb.pu}, "kind": None}, "kind=.*leave out 'a'"),
        ({"methods": {"a": partial(pb.pu, sampling="single"), "b": pb.pn}}, "whole population"),
        ({"methods": {"a": pb.pu, "b": pb.upu}}, "seen applies only"),
        ({"methods": {"a": pb.pn, "b": LinearSVC()}, "metric": "brier"}, "no predict_proba"),
        ({"labels": {"Bayse": "pu"}}, "Did you mean 'Bayes'"),
        ({"labels": "up"}, "Unknown labels"),
        ({"sizes": 100}, "must be a dict"),
        ({"sizes": {"positives": 100}}, "Did you mean 'positive'"),
        ({"sizes": {"unlabeled": 100}}, "no method gets any"),
        ({"sizes": {"positive": 0.5}}, "whole number"),
        ({"sizes": {"negative": 141}}, "141 negatives of the kinds seen.*leave 140"),
        ({"data": TABLES, "labels": "pu", "sizes": {"unlabeled": 900}}, "In a: kind = far, 400"),
        ({"prior": [0.2, 0.2]}, "none twice"),
        ({"prior": [20, 30]}, "not a percentage"),
        ({"metric": ["auc", "brire"]}, "Did you mean 'brier'"),
        ({"metric": [lambda y, p: 0, lambda y, p: 1]}, "no name twice"),
        ({"metric": metrics.get_scorer("f1")}, "not a scorer"),
        ({"lower_is_better": True}, "applies only to a function"),
        ({"groups": "site"}, "'site' is not in data"),
        ({"groups": np.zeros(900)}, "single cluster"),
        ({"groups": [None, *range(899)]}, "in no cluster"),
        ({"formula": "x1 < quantile(x1, 0.3) ~ x2", "labels": "pu"}, "depends on the other rows"),
        ({"method": "friedman"}, "across data sets"),
        ({"data": TABLES, "formula": {"a": FORMULA}}, "an entry for each data set"),
        ({"data": TABLES | {"d": ROWS[X]}}, "In the data set 'd': Column 'kind'"),
        ({"data": {"a": ROWS, "b": print}}, "dict of DataFrames or"),
        ({"data": print, "kind": None, "seen": None, "labels": "pu"}, "only to a DataFrame"),
    ],
)
def test_bad_studies(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        study(**{"methods": PLAIN} | options)
