"""A user's scikit-learn classifier as the model, on dense rows."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    IsolationForest,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import pbnstats as pb
from pbnstats._learners.scikit.fitting import fit_clone, log_odds
from pbnstats.estimators import PbNClassifier, PUClassifier

from ..helpers import codes, note_text, warning_codes

EXACT = LogisticRegression(C=1e12, tol=1e-10, solver="newton-cholesky")
FOREST = RandomForestClassifier(8)


def normal(n=300, distance=1.0, columns=2, seed=0):
    """Return n positives around 0, and half as many negatives around `distance`."""
    y = np.repeat([1, 0], [n, n // 2])
    x = np.random.default_rng(seed).normal(size=(len(y), columns)) + distance * (1 - y[:, None])
    return x, y


def missed(res, positives):
    return (res.predict(positives, "linear") < 0).mean()


X, Y = normal()
ROWS = pd.DataFrame(X, columns=["a", "b"]).assign(label=Y)


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps what it was fitted to."""

    def fit(self, X, y, sample_weight=None):
        self.seen_ = X, y, sample_weight
        self.inner_ = LogisticRegression().fit(X, y, sample_weight)
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(C=0.01),
        RandomForestClassifier(5, random_state=1),
        KNeighborsClassifier(),
        make_pipeline(StandardScaler(), GaussianNB()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_pn_is_the_classifiers_own_fit(model):
    res = pb.pn("label ~ .", ROWS, model=model)
    assert_allclose(res.predict(), clone(model).fit(X, Y).predict_proba(X)[:, 1], atol=1e-12)
    assert np.isfinite(res.predict(which="linear")).all()
    assert 0 < res.fnr < 0.4


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosting_libraries(library):
    module = pytest.importorskip(library)
    if library == "lightgbm":
        model = module.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)
    else:
        model = module.XGBClassifier(n_estimators=10, n_jobs=1)
    weights = np.where(Y == 1, 0.2 / Y.mean(), 0.8 / (1 - Y.mean()))
    expected = clone(model).fit(X, Y, sample_weight=weights).predict_proba(X)[:, 1]
    res = pb.pn(X, Y, prior=0.2, model=model)
    assert_allclose(expit(res.predict(X, "linear") - res.intercept_shift), expected, atol=1e-6)

    # Far from the negatives the scores are a plateau, whose height differs from fold to fold.
    split = pb.datasets.make_situation(2, bias=3)
    res = pb.pbn("label ~ .", split.train, prior=0.5, phi=0.1, model=model)
    assert missed(res, split.test[split.test["label"] == 1]) == pytest.approx(res.fnr, abs=0.04)


@pytest.mark.parametrize(
    "model",
    [
        EXACT,
        make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), EXACT)),
        GridSearchCV(make_pipeline(StandardScaler(), EXACT), {"logisticregression__C": [1e12]}),
        VotingClassifier([("one", make_pipeline(StandardScaler(), EXACT))], voting="soft"),
    ],
    ids=["plain", "nested", "search", "ensemble"],
)
def test_weights_reach_the_classifier_and_give_the_linear_fit(model):
    own = {"prior": 0.3, "k": 2, "calibrate": False, "sigma": expit(1 - X[:, 0])}
    expected = pb.pbn(X, Y, alpha=0, **own).predict(X, "linear")
    with sklearn.config_context(enable_metadata_routing=True):
        res = pb.pbn(X, Y, model=model, **own)
    assert_allclose(res.predict(X, "linear"), expected, atol=1e-4)


def test_a_search_over_a_pipeline_scores_with_the_weights_too():
    def search(model, name):
        grid = GridSearchCV(model, {name: [0.01, 1]}, cv=2, scoring="neg_log_loss")
        return pb.pn(X, Y, prior=0.05, model=grid).module.cv_results_["mean_test_score"]

    inside = search(make_pipeline(LogisticRegression()), "logisticregression__C")
    assert_allclose(inside, search(LogisticRegression(), "C"))


def test_the_classifier_gets_the_model_matrix_and_each_row_under_both_labels():
    rows = ROWS.assign(r=expit(-X[:, 0]).clip(0.02), g=np.tile(["u", "v"], len(X) // 2))
    x, y, weights = pb.pconf("r ~ g + I(100 * a)", rows, model=Spy()).module.seen_
    assert_allclose(x[::2], np.column_stack([rows["g"] == "v", 100 * rows["a"]]))
    assert_array_equal(x[::2], x[1::2])
    assert_array_equal(y, np.tile([1, 0], len(rows)))
    assert_allclose(weights[1::2] / weights[::2], (1 - rows["r"]) / rows["r"])
    assert weights.sum() == pytest.approx(len(rows))


@pytest.mark.parametrize("model", [FOREST, KNeighborsClassifier()], ids=["forest", "neighbours"])
def test_weight_two_is_the_row_twice(model):
    times = np.random.default_rng(0).integers(1, 4, len(Y))
    weighted = pb.pn(X, Y, weights=times, model=model)
    repeated = pb.pn(X.repeat(times, axis=0), Y.repeat(times), model=model)
    assert_array_equal(weighted.predict(X), repeated.predict(X))
    assert weighted.fnr == pytest.approx(repeated.fnr)


def test_huge_weights_are_not_repeated():
    res = pb.pn(X, Y, weights=np.full(len(Y), 10**9), model=Spy())
    assert_allclose(res.module.seen_[2], np.full(len(Y), 1e9))


def test_the_rate_is_that_of_the_closed_form():
    x, y = normal(3000, distance=2, columns=1)
    assert pb.pn(x, y, prior=0.5, model=EXACT).fnr == pytest.approx(norm.cdf(-1), abs=0.015)
    res = pb.pbn(x, y, prior=0.5, phi=0.05, model=EXACT, sigma="classifier")
    assert res.predict([[norm.ppf(0.95)]], "linear").item() == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize(
    ("model", "distance", "coarse"),
    [
        (FOREST, 1, False),
        (LinearSVC(), 1, False),
        (DecisionTreeClassifier(max_depth=2), 4, False),
        (LogisticRegression(), 1, True),
    ],
    ids=["flexible", "decision values", "few leaves", "few cells"],
)
def test_the_reported_rate_holds_on_fresh_rows(model, distance, coarse):
    gaps = []
    for seed in range(3):
        (x, y), (fresh, _) = normal(400, distance, seed=seed), normal(4000, 0, seed=9)
        x, fresh = (x > 0.5, fresh > 0.5) if coarse else (x, fresh)
        res = pb.pbn(1.0 * x, y, prior=0.5, phi=0.2, model=model, sigma="classifier")
        gaps.append(missed(res, 1.0 * fresh) - res.fnr)
    assert np.abs(gaps).mean() < 0.035


def test_a_threshold_under_every_score_warns():
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.pbn(X, Y, prior=0.5, phi=0.01, model=DecisionTreeClassifier(), sigma=np.ones(450))
    assert warning_codes(caught, res) == {"accepts-all"}
    assert res.fnr == missed(res, X) == 0


def test_copies_and_clusters_are_held_out_together():
    tree = DecisionTreeClassifier()
    alone = pb.pn(X, Y, model=tree).fnr
    x, y = X.repeat(4, axis=0), Y.repeat(4)
    near = x + np.random.default_rng(0).normal(0, 1e-3, x.shape)
    assert pb.pn(near, y, model=tree).fnr < 0.03
    clustered = pb.pn(near, y, model=tree, groups=np.arange(len(y)) // 4)
    assert [pb.pn(x, y, model=tree).fnr, clustered.fnr] == pytest.approx([alone] * 2, abs=0.06)
    with pytest.raises(ValueError, match="too few clusters"):
        pb.pn(X, Y, model=tree, groups=np.where(Y == 1, -1, np.arange(len(Y))))


def test_validation_guarantee_gate_and_grid():
    positives = normal(200, 0, seed=1)[0]
    own = {"prior": 0.5, "phi": 0.1, "model": LogisticRegression()}
    res = pb.pbn(X, Y, validation=positives, **own)
    assert res.fnr == missed(res, positives) == pytest.approx(0.1)
    res = pb.pbn(X, Y, validation=positives, confidence=0.95, **own)
    assert res.fnr == missed(res, positives) < 0.08
    gated = pb.pbn(X, Y, unseen="anywhere", **own)
    assert gated.predict([[0, 0], [-6, -6]], "rejected_by").tolist() == ["none", "gate"]
    profile = pb.pbn(X, Y, calibrate=False, k=[0.5, 1, 2], **own).k_profile
    assert profile["fnr"].is_monotonic_increasing


def test_pubn_finds_sigma_and_the_unseen_negatives():
    rng = np.random.default_rng(0)
    positives, seen, unseen = (rng.normal(mean, 1, (1500, 1)) for mean in (0, 0, 3))
    x = np.block([[positives, rng.normal(size=(1500, 1))], [seen, rng.normal(4, 1, (1500, 1))]])
    centres = rng.choice([[0, 0], [0, 4], [3, 0]], 3000, p=[0.5, 0.25, 0.25])
    unlabeled = centres + rng.normal(size=centres.shape)
    y = np.repeat([1, 0], 1500)
    res = pb.pubn(x, y, unlabeled=unlabeled, prior=0.5, rho=0.25, model=LinearSVC())
    density = norm.pdf(unlabeled[:, None], [[0, 0], [0, 4], [3, 0]]).prod(axis=2) * [2, 1, 1]
    assert np.abs(res.sigma[3000:] - density[:, :2].sum(axis=1) / density.sum(axis=1)).mean() < 0.1
    assert missed(res, np.hstack([unseen, seen])) > 0.75 > 0.15 > res.fnr
    assert "decision-values" in codes(res)


def test_an_estimated_prior_rests_on_the_classifiers_scores():
    split = pb.datasets.make_situation(2)
    scale = {"x1": lambda rows: 1e3 * rows["x1"]}
    own = {"prior": "estimate", "rho": 0.1, "tau": 0.7, "model": GaussianNB()}
    found = pb.pubn("label ~ .", split.train, unlabeled=split.reference, **own).prior
    assert found == pytest.approx(0.5, abs=0.04)
    own["unlabeled"] = split.reference.assign(**scale)  # which this classifier does not mind
    scaled = pb.pubn("label ~ .", split.train.assign(**scale), **own).prior
    assert scaled == pytest.approx(found, abs=1e-3)


def test_the_users_object_is_seeded_and_left_alone():
    model = GridSearchCV(
        RandomForestClassifier(2), {"max_depth": [1, 2]}, cv=KFold(2, shuffle=True)
    )
    before = pickle.dumps(model)
    first, again, other = (pb.pn(X, Y, model=model, rng=rng) for rng in (1, 1, 2))
    assert pickle.dumps(model) == before
    assert first.module.best_score_ == again.module.best_score_
    assert first.predict().equals(again.predict())
    assert not first.predict().equals(other.predict())
    assert first.module is not first.module


def test_log_odds_are_finite_and_keep_their_order():
    model = fit_clone(GaussianNB(), X, 1.0 * Y, 1.0 - Y, seed=0)
    far = np.linspace(0, 60, 9)[:, None] * np.ones(2)
    exact = np.diff(model.predict_joint_log_proba(far))[:, 0]
    scores = log_odds(model, far)
    assert_array_equal(np.argsort(scores), np.argsort(exact))
    assert np.abs(scores).max() < 37 < np.abs(exact).max()


def test_results(tmp_path, capsys):
    res = pb.pbn("label ~ .", ROWS, prior=0.5, model=LogisticRegression(), progress=True)
    assert "Folds" in capsys.readouterr().err
    summary = res.summary(verbose=True)
    for text in summary.as_text(), summary.as_html(), summary.as_csv(), summary.as_latex():
        assert "LogisticRegression" in text
        assert not any(word in text for word in ("alpha", "Solver", "Loss"))
    assert res.alpha is None
    assert {"loss", "alpha", "solver"}.isdisjoint(res.glance())
    scores = res.module.decision_function(X) + res.intercept_shift
    assert_allclose(pickle.loads(pickle.dumps(res)).augment()[".linear"], scores, atol=1e-9)
    assert res.sensitivity(phi=[0.1]).table["fnr"][0] == pytest.approx(0.1, abs=0.01)
    assert res.update(". ~ a").module.n_features_in_ == 1
    assert res.plot_effect("a").get_xlabel() == res.plot_boundary().get_xlabel() == "a"
    estimator = PbNClassifier(0.5, model=LogisticRegression()).fit(X, Y)
    assert_allclose(estimator.decision_function(X), scores, atol=1e-9)
    with pytest.raises(ValueError, match="has no coefficients"):
        res.tidy()
    with pytest.raises(ValueError, match="Pickle the result"):
        res.save(tmp_path / "fit.pbn")


BALANCED = LogisticRegression(class_weight="balanced")
FAVOURING = LogisticRegression(class_weight={0: 1, 1: 3})


class Undersampling(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        kept = (y == 1) | (np.arange(len(y)) % 3 == 0)
        return super().fit(X[kept], y[kept], sample_weight[kept])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model",
    [
        BALANCED,
        GridSearchCV(EXACT, {"class_weight": [None, "balanced"]}, scoring="recall", cv=2),
        GaussianNB(priors=[0.5, 0.5]),
        Undersampling(),
    ],
    ids=["class weights", "search", "own priors", "resampling"],
)
def test_probabilities_at_another_prior_are_corrected(model, seed):
    x, y = normal(1000, seed=seed)
    res = pb.pn(x, y, prior=0.2, model=model)
    truth = expit(1 - X.sum(axis=1) + np.log(0.2 / 0.8))
    assert np.abs(res.module.predict_proba(X)[:, 1] - truth).mean() > 0.15
    assert np.abs(res.predict(X) - truth).mean() < 0.03
    assert f"{res.intercept_shift:+.2f}" in note_text(res, "class-weights")
    assert_allclose(res.predict(X, "linear"), log_odds(res.module, X) + res.intercept_shift)
    assert res.fnr == pytest.approx(norm.cdf((np.log(4) - 1) / np.sqrt(2)), abs=0.06)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_forests_probabilities_average_the_prior_on_new_rows(class_weight):
    forest = RandomForestClassifier(20, class_weight=class_weight)
    res = pb.pn(*normal(600), prior=0.1, model=forest)
    x, y = normal(4000, seed=1)
    probability = res.predict(x)
    mean = 0.1 * probability[y == 1].mean() + 0.9 * probability[y == 0].mean()
    assert mean == pytest.approx(0.1, abs=0.025)
    assert "probabilities-off-prior" not in codes(res)


@pytest.mark.parametrize("prior", [0.05, 0.95])
def test_overfitted_boosting_averages_the_prior_on_new_rows(prior):
    boosting = HistGradientBoostingClassifier(learning_rate=0.3, max_iter=40)
    res = pb.pn(*normal(600, 0.6, columns=5), prior=prior, model=boosting)
    x, y = normal(4000, 0.6, columns=5, seed=1)
    population = np.where(y == 1, prior / y.sum(), (1 - prior) / (1 - y).sum())
    assert abs(population @ res.module.predict_proba(x)[:, 1] - prior) > 0.05
    assert population @ res.predict(x) == pytest.approx(prior, abs=0.02)
    assert "class-weights" in codes(res)


@pytest.mark.parametrize(
    "fit",
    [
        partial(pb.pbn, X, Y, prior=0.3),
        partial(pb.pbn, X, Y, prior=0.3, phi=0.2, calibrate=False, k=[0.5, 1, 2]),
        partial(pb.pbn, X, Y, prior=0.3, validation=X[:100] + 0.01),
        partial(pb.pconf, X, expit(1 - X.sum(axis=1)).clip(0.02)),
        partial(pb.pubn, X, Y, unlabeled=normal(seed=1)[0], prior=0.6, rho=0.3, tau=0.7),
        partial(pb.pu, np.vstack([X[:300], normal(seed=1)[0]]), np.arange(750) < 300, prior=0.67),
    ],
    ids=["pbn", "grid of k", "validation", "pconf", "pubn", "pu"],
)
def test_class_weights_change_no_methods_probabilities(fit):
    found, expected = fit(model=FAVOURING), fit(model=LogisticRegression())
    assert np.abs(found.predict(X + 0.1) - expected.predict(X + 0.1)).mean() < 0.02
    assert "class-weights" not in codes(expected)


def test_a_calibrated_classifier_is_fitted_once_unless_the_prior_reweights_it():
    sizes = []

    class Counting(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            sizes.append(len(y))
            return super().fit(X, y, sample_weight)

    assert pb.pn(X, Y, prior=Y.mean(), model=Counting()).intercept_shift == 0
    assert sizes == [len(Y)]
    sizes.clear()
    assert pb.pn(X, Y, prior=0.1, model=Counting()).intercept_shift == 0
    assert sizes == [len(Y), *[0.8 * len(Y)] * 5]


def test_only_the_verbose_summary_has_the_caveat_on_log_odds():
    res = pb.pn(X, Y, model=LogisticRegression())
    caveat = note_text(res, "classifier-log-odds")
    assert caveat not in res.summary().notes
    assert caveat in res.summary(verbose=True).notes


def test_a_classifier_that_did_not_converge_is_reported():
    with pytest.warns(ConvergenceWarning):
        assert not pb.pn(X, Y, model=LogisticRegression(max_iter=1)).converged


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"loss": "sigmoid"}, "loss has no effect"),
        ({"alpha": 0}, "alpha has no effect"),
        ({"solver": "lbfgs"}, "solver has no effect"),
        ({"l1_ratio": 1}, "l1_ratio applies only"),
        ({"training": pb.Training()}, "training applies only"),
        ({"offset": "a"}, "offset needs"),
        ({"cov_type": "sandwich"}, "no coefficients"),
        ({"model": LogisticRegression}, "not a class"),
        ({"model": LinearRegression()}, "is a regressor"),
        ({"model": IsolationForest()}, "must be a classifier"),
        ({"model": make_pipeline(StandardScaler())}, "must be a classifier"),
        ({"model": FrozenEstimator(GaussianNB().fit(X, Y))}, "frozen"),
        ({"model": make_pipeline(StandardScaler(), KNeighborsClassifier())}, "no sample_weight"),
        ({"model": GridSearchCV(KNeighborsClassifier(), {})}, "no sample_weight"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pb.pn("label ~ .", ROWS, prior=0.5, **({"model": GaussianNB()} | arguments))


class CautiousForest(RandomForestClassifier):
    def predict(self, X):
        return 1 * (self.predict_proba(X)[:, 1] > 0.55)


class LikeAnSVC(LogisticRegression):
    """Its classes follow its decision values, and its probabilities are set apart from them."""

    def predict(self, X):
        return 1 * (self.decision_function(X) > 0)

    def predict_proba(self, X):
        return expit(np.outer(self.decision_function(X) + 0.1, [-1, 1]))


CUT = FixedThresholdClassifier(LogisticRegression(), threshold=0.2)


@pytest.mark.parametrize(
    "model",
    [
        CUT,
        make_pipeline(StandardScaler(), TunedThresholdClassifierCV(LogisticRegression())),
        GridSearchCV(make_pipeline(GaussianNB()), {"gaussiannb": [CUT]}),
        GridSearchCV(FixedThresholdClassifier(GaussianNB()), {"threshold": [0.2]}, cv=2),
        make_pipeline(StandardScaler(), CautiousForest(20)),
    ],
    ids=["fixed", "tuned", "in a grid", "set by a grid", "subclass"],
)
@pytest.mark.parametrize(
    "fit",
    [
        partial(pb.pn, X, Y),
        partial(pb.pbn, X, Y, prior=0.5),
        partial(pb.pu, X, Y, prior=0.3),
        partial(pb.pubn, X, Y, unlabeled=X + 0.5, prior=0.5, rho=0.2),
        lambda model: PUClassifier(0.3, model=model).fit(X, Y),
    ],
    ids=["pn", "pbn", "pu", "pubn", "estimator"],
)
def test_a_classifiers_own_threshold_is_refused(fit, model):
    with pytest.raises(ValueError, match=r"threshold of its own.*with_threshold"):
        fit(model=model)


def test_with_threshold_gives_the_classes_of_that_threshold():
    res = pb.pn(X, Y, model=CUT.estimator).with_threshold(probability=0.2)
    assert_array_equal(res.predict(X, "class"), clone(CUT).fit(X, Y).predict(X))


@pytest.mark.parametrize(
    "model",
    [LikeAnSVC(), NearestCentroid(priors="empirical"), FixedThresholdClassifier(GaussianNB())],
)
def test_classes_that_differ_from_the_probabilities_are_no_threshold(model):
    expected = clone(model).fit(X, Y).predict_proba(X)[:, 1]
    assert_allclose(pb.pn(X, Y, model=model).predict(X), expected)


@pytest.mark.parametrize("method", [pb.upu, pb.nnpu])
def test_negative_weights_point_to_pu(method):
    with pytest.raises(ValueError, match=r"negative weights.*Use pu\(\)"):
        method(X, Y, prior=0.5, model=GaussianNB())
