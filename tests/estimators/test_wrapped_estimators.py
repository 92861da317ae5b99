"""The classifiers and scorers inside scikit-learn's searches, thresholds and ensembles."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pbnstats as pb
from pbnstats import estimators as sk

from ..helpers import close, simulate

ROWS = simulate()
X, Y = ROWS[["x1", "x2"]], ROWS["label"]
WEIGHTS = np.arange(len(Y)) % 4
FOLDS = KFold(3, shuffle=True, random_state=0)
SCORERS = [sk.pu_scorer, sk.pbn_scorer]
#: The same rows, with every third marked as unlabeled.
UNLABELED = ROWS.index % 3 == 0


def at_prior(y, predicted, positive, other, **weights):
    recall, specificity = recall_score(
        y, predicted, labels=[positive, other], average=None, **weights
    )
    return 0.3 * recall + 0.7 * specificity


@pytest.mark.parametrize("scorer", SCORERS)
def test_a_weight_scores_as_that_many_rows(scorer):
    model, copies = sk.PNClassifier().fit(X, Y), Y.index.repeat(WEIGHTS)
    scorer = pickle.loads(pickle.dumps(scorer(0.3)))
    close(scorer(model, X, Y, sample_weight=WEIGHTS), scorer(model, X.loc[copies], Y[copies]))
    for weights, message in (-WEIGHTS, "number ≥ 0"), (Y, "has no weight"):
        with pytest.raises(ValueError, match=message):
            scorer(model, X, Y, sample_weight=weights)


def test_weights_reach_the_scorer_of_a_search_with_or_without_routing():
    expected = []
    for train, test in FOLDS.split(X):
        model = sk.PNClassifier().fit(X.loc[train], Y[train], WEIGHTS[train])
        predicted = model.predict(X.loc[test])
        expected.append(at_prior(Y[test], predicted, 1, 0, sample_weight=WEIGHTS[test]))
    search = GridSearchCV(sk.PNClassifier(), {}, scoring=sk.pbn_scorer(0.3), cv=FOLDS)
    close(search.fit(X, Y, sample_weight=WEIGHTS).best_score_, np.mean(expected))
    with sklearn.config_context(enable_metadata_routing=True):
        model = sk.PNClassifier().set_fit_request(sample_weight=True)
        scoring = {f.__name__: f(0.3).set_score_request(sample_weight=True) for f in SCORERS}
        params = {"sample_weight": WEIGHTS}
        found = cross_validate(model, X, Y, scoring=scoring, cv=FOLDS, params=params)
    close(found["test_pbn_scorer"], expected)


def test_a_tuned_threshold_is_the_best_by_the_pu_risk():
    rows = pb.datasets.make_pu(distance=2)
    x, y = rows[["x1", "x2"]], rows["label"]
    model = LogisticRegression().fit(x, y)
    tuned = TunedThresholdClassifierCV(model, scoring=sk.pu_scorer(0.4), cv="prefit", refit=False)
    chance = model.predict_proba(x)[:, 1]
    called = chance[:, None] >= np.linspace(chance.min(), chance.max(), 100)
    on_p, on_u = called[y == 1].mean(axis=0), called[y == 0].mean(axis=0)
    close(tuned.fit(x, y).best_score_, 1 - (0.4 * (1 - on_p) + on_u - 0.4 * on_p).min())


@pytest.mark.parametrize("scorer", SCORERS)
@pytest.mark.parametrize("labels", [{1: 0, 0: 1}, {1: "case", 0: "control"}])
@pytest.mark.parametrize("told", [True, False])
def test_a_threshold_is_tuned_for_a_positive_class_that_sorts_first(scorer, labels, told):
    def tuned(y, positive):
        model = make_pipeline(StandardScaler(), sk.PNClassifier(positive=positive))
        scoring = scorer(0.3, positive=positive if told else None)
        return TunedThresholdClassifierCV(model, scoring=scoring, cv=FOLDS).fit(X, y)

    found, expected = tuned(Y.map(labels), labels[1]), tuned(Y, None)
    close(found.best_score_, expected.best_score_, atol=0.005)
    assert np.mean((found.predict(X) == labels[1]) == expected.predict(X)) > 0.98


WRAPPERS = {
    "threshold": FixedThresholdClassifier,
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "voting": lambda model: VotingClassifier([("a", model), ("b", LogisticRegression())]),
    "bagging": lambda model: BaggingClassifier(model, 2, random_state=0),
    "frozen": lambda model: FrozenEstimator(model.fit(X, 1 - Y)),
    "nested": lambda model: make_pipeline(GridSearchCV(FixedThresholdClassifier(model), {}, cv=2)),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_scorer_finds_the_positive_class_inside_a_wrapper(wrapper):
    model = WRAPPERS[wrapper](sk.PNClassifier(positive=0)).fit(X, 1 - Y)
    close(sk.pbn_scorer(0.3)(model, X, 1 - Y), at_prior(1 - Y, model.predict(X), 0, 1))


def test_members_that_disagree_are_not_scored():
    members = [("a", sk.PNClassifier(positive=0)), ("b", sk.PNClassifier())]
    with pytest.raises(ValueError, match="differ in positive: 0, 1"):
        sk.pu_scorer(0.3)(VotingClassifier(members).fit(X, Y), X, Y)


def test_predictions_are_plain_arrays():
    assert sk.PNClassifier(positive=0).fit(X, Y).predict(X).dtype.metadata is None


RECODING = {
    "cross_val_predict": lambda m, y: cross_val_predict(m, X, y, method="predict_proba", cv=FOLDS),
    "voting": lambda m, y: VotingClassifier([("a", m)], voting="soft").fit(X, y).predict_proba(X),
    "bagging": lambda m, y: BaggingClassifier(m, 2, random_state=0).fit(X, y).predict_proba(X),
}


@pytest.mark.parametrize("run", RECODING)
def test_where_y_is_recoded_the_error_says_how_to_code_it(run):
    run = RECODING[run]
    with pytest.raises(ValueError, match=r"recode y.*1 for positives and 0 for the rest"):
        run(sk.PbNClassifier(0.5, positive="case"), Y.map({1: "case", 0: "control"}))
    with pytest.raises(ValueError, match=r"recode y.*unlabeled=2"):
        run(sk.PUbNClassifier(0.5, rho=0.25), Y.mask(UNLABELED, -1))
    close(run(sk.PNClassifier(0.3), Y.map({1: "yes", 0: "no"})), run(sk.PNClassifier(0.3), Y))


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
@pytest.mark.filterwarnings("ignore::pbnstats.FitWarning")
def test_the_coding_that_the_error_asks_for_is_right():
    y, expected = Y.mask(UNLABELED, -1), np.empty(len(Y))
    for train, test in FOLDS.split(X):
        model = sk.PUbNClassifier(0.5, rho=0.25, tau=0.7).fit(X.loc[train], y[train])
        expected[test] = model.predict_proba(X.loc[test])[:, 1]
    recoded, y = sk.PUbNClassifier(0.5, rho=0.25, tau=0.7, unlabeled=2), y.replace(-1, 2)
    close(RECODING["cross_val_predict"](recoded, y)[:, 1], expected)
    voting = VotingClassifier([("a", recoded)], voting="soft").fit(X, y)
    predicted = recoded.fit(X, y).predict(X)
    close(voting.predict(X), predicted)
    expected = at_prior(Y[~UNLABELED], predicted[~UNLABELED], 1, 0)
    close([sk.pbn_scorer(0.3)(model, X, y) for model in (voting, recoded)], [expected] * 2)


@pytest.mark.parametrize(
    "kind",
    [
        lambda x: x,
        lambda x: x.astype({"g": object}).set_axis(x.index[::-1]),
        lambda x: x.astype({"g": "category"}),
        lambda x: pl.DataFrame(x.to_dict("list")).cast({"g": pl.Categorical}),
        lambda x: x.to_numpy(),
    ],
)
def test_text_columns_are_factors(kind):
    x = ROWS[["x1", "g"]]
    model, expected = (
        sk.PbNClassifier(0.5).fit(kind(x), Y),
        pb.pbn("label ~ x1 + g", ROWS, prior=0.5),
    )
    close(model.results_.params, expected.params)
    close(model.predict_proba(kind(x[:1]))[:, 1], expected.predict()[:1])
    assert model.n_features_in_ == 2


def test_text_among_unlabeled_rows_with_weights():
    x, y, weights = ROWS[["x1", "g"]], Y.mask(UNLABELED, -1), WEIGHTS + 1
    model = sk.PUbNClassifier(0.5, rho=0.25, tau=0.7).fit(x, y, weights)
    rows, options = ROWS.assign(w=weights), {"prior": 0.5, "rho": 0.25, "tau": 0.7, "weights": "w"}
    expected = pb.pubn("label ~ x1 + g", rows[~UNLABELED], unlabeled=rows[UNLABELED], **options)
    close(model.results_.params, expected.params, atol=1e-4)


def test_which_columns_are_factors_is_settled_by_the_fit():
    x = X.assign(
        children=ROWS["g"].map({"a": "1", "b": "2", "c": "3+"}).astype("category"),
        dose=pd.Categorical(ROWS.index % 3),
        band=pd.cut(ROWS.index % 5, 2),
    )
    model = sk.PNClassifier().fit(x, Y)
    assert {"children[T.3+]", "dose"} < set(model.results_.params.index)
    some = x["children"] == "2"
    close(model.predict_proba(x[some].astype({"children": str})), model.predict_proba(x)[some])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.assign(g=x["g"].mask(x.index == 3)), "'g' has .* in row 3, which is missing"),
        (lambda x: x.assign(g="d"), "a level that the fit has not seen"),
        (lambda x: x.assign(x1=np.nan), "contains NaN"),
        (lambda x: x[["x1"]], "feature names should match"),
    ],
)
def test_bad_rows_get_no_class(change, message):
    x = ROWS[["x1", "g"]]
    with pytest.raises(ValueError, match=message):
        sk.PNClassifier().fit(x, Y).predict(change(x))


def test_numbers_with_a_typo_or_a_blank_are_no_factor():
    text = X.astype(str)
    with pytest.raises(ValueError, match="'x2' has '1,5' in row 4"):
        sk.PNClassifier().fit(text.assign(x2=text["x2"].mask(X.index == 4, "1,5")), Y)
    blank = text.assign(x2=text["x2"].mask(X.index == 4, ""))
    with pytest.raises(ValueError, match="Row 4 of X has a blank"):
        sk.PNClassifier().fit(blank, Y).predict(blank)
