"""compare() of fitted scikit-learn models, against scikit-learn's own metrics."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import pbnstats as pb
from pbnstats.estimators import NNPUClassifier, PbNClassifier

from ..helpers import FORMULA, close, codes, fit, note_text, simulate

X = ["x1", "x2"]
TRAIN, TEST = simulate(), simulate(1, 200, 300)


def fitted(*models, x=TRAIN[X], y=TRAIN["label"]):
    return {str(j): model.fit(x, y) for j, model in enumerate(models)}


def worded(rows):
    return rows.assign(label=rows["label"].map({1: "ill", 0: "well"}))


@pytest.mark.parametrize("positive", ["ill", "well"])
def test_the_measures_are_scikit_learns(positive):
    train, test = worded(TRAIN), worded(TEST)
    models = fitted(LogisticRegression(), LinearSVC(), GaussianNB(), y=train["label"])
    found = pb.compare(models, test=test, positive=positive)
    assert f"positive ({positive!r})" in str(found)
    for name, model in models.items():
        called = model.predict(test[X])
        scorer = metrics.get_scorer("roc_auc")
        recalls = [
            metrics.recall_score(test["label"], called, pos_label=c) for c in ("ill", "well")
        ]
        misses = 1 - np.array(recalls if positive == "ill" else recalls[::-1])
        expected = [
            model.score(test[X], test["label"]),
            *misses,
            scorer(model, test[X], test.label),
        ]
        close(found.table.loc[name], expected, atol=1e-12)

    beside = pb.compare(models | {"ours": fit(train, positive=positive)}, test=test)
    close(beside.table[:3], found.table, atol=1e-12)


def test_our_estimator_is_our_fit_whichever_class_is_positive():
    train, test = worded(TRAIN), worded(TEST)
    models = fitted(PbNClassifier(0.5, positive="ill"), GaussianNB(), y=train["label"])
    found = pb.compare(models | {"fit": fit(train, positive="ill")}, test=test, prior=0.3)
    close(found.table.loc["0"], found.table.loc["fit"], atol=1e-12)
    close(pb.compare(models, test=test, prior=0.3).table, found.table[:2], atol=1e-12)


def test_every_form_of_the_test_rows_gives_the_same():
    pl = pytest.importorskip("polars")
    by_name = fitted(LogisticRegression(), GaussianNB())
    expected = pb.compare(by_name, test=TEST).pairwise
    shuffled = TEST[["label", "x2", "x1"]].rename(columns={"label": "outcome"})
    for test in shuffled, (TEST[X[::-1]], TEST["label"]), pl.DataFrame(TEST.to_dict("list")):
        assert pb.compare(by_name, test=test).pairwise.equals(expected)
    by_place = fitted(LogisticRegression(), GaussianNB(), x=TRAIN[X].to_numpy())
    for test in (TEST[X].to_numpy(), list(TEST["label"])), TEST[[*X, "label"]]:
        found = pb.compare(by_place, test=test)
        close(found.pairwise["p.value"], expected["p.value"], atol=1e-12)
    assert "'x1', 'x2'" in note_text(found, "columns-by-position")

    ours = {"formula": fit(TRAIN), "arrays": pb.pbn(TRAIN[X], TRAIN["label"], prior=0.5)}
    for fits in ours | by_name, dict(reversed(ours.items())) | by_name:
        table = pb.compare(fits, test=(TEST[X], TEST["label"])).table
        close(table.loc["formula"], table.loc["arrays"], atol=1e-12)
        close(table[2:], pb.compare(by_name, test=TEST).table, atol=1e-12)


def test_texts_and_sparse_rows():
    texts = [
        f"{'good' if x < 0.5 else 'poor'} {g}{g}" for x, g in zip(TEST.x1, TEST.g, strict=True)
    ]
    readers = [make_pipeline(CountVectorizer(), m) for m in (LogisticRegression(), LinearSVC())]
    sparse = csr_array(TEST[X].to_numpy())
    for x, models in (texts, readers), (sparse, [LogisticRegression(), LinearSVC()]):
        found = pb.compare(fitted(*models, x=x, y=TEST["label"]), test=(x, TEST["label"]))
        close(found.table["accuracy"], [model.score(x, TEST["label"]) for model in models])


def test_rows_that_a_model_cannot_score_are_dropped_for_all():
    test = TEST.assign(x1=TEST["x1"].mask(TEST.index < 7), label=TEST.label.mask(TEST.index == 9))
    models = fitted(LogisticRegression(), GaussianNB())
    found = pb.compare(models, test=test)
    assert found.table.equals(pb.compare(models, test=test.dropna()).table)
    assert dict(found.summary()._summary_rows)["Rows dropped"] == "8"
    trees = fitted(*(HistGradientBoostingClassifier(max_iter=n) for n in (2, 4)))
    assert dict(pb.compare(trees, test=test).summary()._summary_rows)["Rows dropped"] == "1"


def test_classes_that_are_codes_are_matched_with_a_note():
    fits = {"ours": fit(worded(TRAIN), positive="ill")} | fitted(GaussianNB())
    found = pb.compare(fits, test=worded(TEST))
    close(found.table["accuracy"]["0"], fits["0"].score(TEST[X], TEST["label"]))
    assert re.search("class 1 of '0'.*'ill'", note_text(found, "positive-class-assumed"))


def test_a_pu_estimator_is_not_scored_on_unlabeled_rows():
    train, test = (pb.datasets.make_pu(rng=seed) for seed in (0, 1))
    wrapped = make_pipeline(StandardScaler(), NNPUClassifier(0.4))
    models = fitted(wrapped, GaussianNB(), x=train[X], y=train["label"])
    with pytest.raises(ValueError, match="look like the unlabeled rows"):
        pb.compare(models, test=test)
    assert len(pb.compare(models, test=test, negatives=True).table) == 2


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (LogisticRegression(), {}, "not a fitted classifier"),
        (LinearRegression().fit(TRAIN[X], TRAIN["label"]), {}, "not a fitted classifier"),
        (GaussianNB().fit(TRAIN[X], TRAIN["g"]), {}, "has 3 classes"),
        (GaussianNB().fit(TRAIN[X], TRAIN["label"] + 1), {}, "Fit it to the same labels"),
        (GaussianNB().fit(TRAIN[X].to_numpy(), TRAIN["label"]), {}, "2 columns without names"),
        (None, {"test": TEST.drop(columns="x2")}, "'x2' is not in the test rows"),
        (None, {"test": TEST.rename(columns={"label": "y"})}, r"any of 'g', 'y'.*\(X, y\)"),
        (None, {"test": (TEST[X], TEST["label"][:5])}, "a label for each of the 500 rows"),
        (None, {"test": (TEST[X], TEST["label"][::-1])}, "a different order"),
        (None, {"test": None}, "test=frame"),
        (pb.pn(FORMULA, TRAIN), {"positive": 0}, "positive class is 1"),
    ],
)
def test_bad_models_and_rows(other, options, message):
    models = fitted(GaussianNB(), LogisticRegression())
    with pytest.raises((TypeError, ValueError), match=message):
        pb.compare(models | ({} if other is None else {"x": other}), **{"test": TEST} | options)


def test_fits_that_disagree_with_y_are_refused():
    fits = {"a": pb.pn(FORMULA, TRAIN), "b": pb.pn(FORMULA, TRAIN, positive=0)}
    with pytest.raises(ValueError, match="disagree"):
        pb.compare(fits, test=(TEST[X], pd.Series(TEST["label"])))


def test_a_fit_that_was_trained_on_the_test_rows_is_named():
    fits = {"same": fit(TRAIN), "other": fit(simulate(2))}
    text = note_text(pb.compare(fits, test=TRAIN).summary(), "test-rows-fitted")
    assert "training rows of 'same'," in text
    assert "test-rows-fitted" not in codes(pb.compare(fits, test=TEST))
