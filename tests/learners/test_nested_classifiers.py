"""Weights, seeds and configuration reach every part of a user's classifier."""

import pickle
from functools import partial

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import randint
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    ShuffleSplit,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import pbnstats as pb
from pbnstats._learners.scikit.fitting import fit_clone, seeded_clone

from .test_classifiers import ROWS, X, Y

#: The weights of a prior of 0.2.
WEIGHTS = np.where(Y == 1, 0.2 / Y.mean(), 0.8 / (1 - Y.mean()))
routing = partial(sklearn.config_context, enable_metadata_routing=True)


def weighted_fit(model):
    return fit_clone(model, X, WEIGHTS * Y, WEIGHTS * (1 - Y), seed=0)


class NeedsWeights(LogisticRegression):
    """Fails unless every fit, and every call of `score`, gets each row's own weight."""

    def fit(self, X, y, sample_weight=None):
        assert_allclose(sample_weight, np.where(y == 1, WEIGHTS[0], WEIGHTS[-1]))
        return super().fit(X, y, sample_weight)

    def score(self, X, y, sample_weight=None):
        assert_allclose(sample_weight, np.where(y == 1, WEIGHTS[0], WEIGHTS[-1]))
        return super().score(X, y, sample_weight)


class OwnPipeline(Pipeline):
    pass


class Foreign:
    """Follows scikit-learn's conventions without its base class, and so without routing."""

    def get_params(self, deep=True):
        return {}

    def __sklearn_tags__(self):
        return LogisticRegression().__sklearn_tags__()

    def fit(self, X, y, sample_weight=None):
        self.inner_ = NeedsWeights().fit(X, y, sample_weight)
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)

    def score(self, X, y):
        return 0


def search(model, grid=None, **options):
    return GridSearchCV(model, grid or {}, cv=2, error_score="raise", **options)


def scaled(model, kind=Pipeline):
    return kind([("scale", StandardScaler()), ("last", model)])


WRAPPERS = {
    "one against the rest": OneVsRestClassifier,
    "default threshold": FixedThresholdClassifier,
    "elimination": partial(RFECV, cv=2),
    "nested pipelines": lambda m: scaled(scaled(m)),
    "own pipeline": lambda m: search(scaled(m, OwnPipeline)),
    "calibrated": lambda m: CalibratedClassifierCV(scaled(m, OwnPipeline), cv=2),
    "stacking": lambda m: StackingClassifier([("a", scaled(m))], scaled(m), cv=2),
    "only in a grid": lambda m: search(scaled(LogisticRegression()), {"last": [scaled(m)]}),
    "wrapper in a grid": lambda m: search(scaled(m), [{}, {"last": [OneVsRestClassifier(m)]}]),
    "selector": lambda m: make_pipeline(RFECV(LogisticRegression(), cv=2), OneVsRestClassifier(m)),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("setting", ["off", "on", "requested", "aliased"])
def test_weights_reach_every_nested_classifier(wrapper, setting):
    with routing(enable_metadata_routing=setting != "off"):
        inner = NeedsWeights()
        if setting in ("requested", "aliased"):
            inner.set_fit_request(sample_weight=setting == "requested" or "alias")
        model = WRAPPERS[wrapper](inner)
        before = pickle.dumps(model)
        fitted = weighted_fit(model)
    assert pickle.dumps(model) == before
    probabilities = pickle.loads(pickle.dumps(fitted)).predict_proba(X)[:, 1]
    assert np.average(probabilities, weights=WEIGHTS) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("scaler", [True, False])
@pytest.mark.parametrize("scorer", [True, False])
def test_the_users_requests_are_followed(scaler, scorer):
    with routing():
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=scaler),
            LogisticRegression(C=0.01).set_fit_request(sample_weight=True),
        )
        scoring = get_scorer("neg_log_loss").set_score_request(sample_weight=scorer)
        model = search(model, scoring=scoring)
        expected = clone(model).fit(X, Y, sample_weight=WEIGHTS)
        res = pb.pn(X, Y, prior=0.2, model=model)
    assert res.module.best_score_ == pytest.approx(expected.best_score_)
    assert_allclose(res.predict(X), expected.predict_proba(X)[:, 1])


@pytest.mark.parametrize("scoring", ["neg_log_loss", ["neg_log_loss", "recall"]])
def test_a_named_scorer_is_weighted_under_routing(scoring):
    options = {"scoring": scoring, "refit": "neg_log_loss"}
    expected = search(LogisticRegression(), **options).fit(X, Y, sample_weight=WEIGHTS)
    found = weighted_fit(search(OneVsRestClassifier(LogisticRegression()), **options))
    assert found.best_score_ == pytest.approx(expected.best_score_)


def test_bagging_passes_weights_through_a_wrapper():
    wrapped, plain = (
        weighted_fit(BaggingClassifier(model, 20)).predict_proba(X)
        for model in (OneVsRestClassifier(LogisticRegression()), LogisticRegression())
    )
    assert_allclose(wrapped, plain, atol=0.01)


@pytest.mark.parametrize("last", [AdaBoostClassifier(n_estimators=3, random_state=0), Foreign()])
def test_a_classifier_without_routing_gets_weights_though_routing_is_on(last):
    expected = scaled(clone(last)).fit(X, Y, last__sample_weight=WEIGHTS)
    with routing():
        found = weighted_fit(search(scaled(last, OwnPipeline), scoring=lambda *_, sample_weight: 0))
    assert_allclose(found.predict_proba(X), expected.predict_proba(X))
    with pytest.raises(ValueError, match="only by metadata routing, which cannot reach"):
        weighted_fit(OneVsRestClassifier(last))


def test_a_searchs_own_workers_get_the_weights():
    model = search(scaled(NeedsWeights(), OwnPipeline), {"last__C": [1, 2]}, n_jobs=2)
    assert isinstance(weighted_fit(model).best_estimator_, OwnPipeline)


def test_a_grid_may_fill_a_placeholder_and_use_a_classifier_as_a_transformer():
    grid = {"scale": [LinearDiscriminantAnalysis()], "last": [NeedsWeights()]}
    model = GridSearchCV(scaled("passthrough"), grid, cv=ShuffleSplit(2), scoring="neg_log_loss")
    expected = scaled(LogisticRegression()).set_params(scale=LinearDiscriminantAnalysis())
    expected.fit(X, Y, last__sample_weight=WEIGHTS)
    assert_allclose(pb.pn(X, Y, prior=0.2, model=model).predict(X), expected.predict_proba(X)[:, 1])


class Halves(BaseEstimator):
    def fit_resample(self, X, y):
        return X[::2], y[::2]


class ResamplingPipeline(Pipeline):
    def fit(self, X, y, **params):
        x, y = self[0].fit_resample(X, y)
        Pipeline(self.steps[1:]).fit(x, y, **params)
        return self


def test_weights_that_cannot_arrive_are_refused():
    in_grid = search(scaled(LogisticRegression()), {"last": [KNeighborsClassifier()]})
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no sample_weight"):
        weighted_fit(in_grid)
    with pytest.raises(ValueError, match="Halves resamples the rows"):
        weighted_fit(ResamplingPipeline([("a", Halves()), ("b", LogisticRegression())]))
    with pytest.raises(ValueError, match="score takes no sample_weight"):
        weighted_fit(search(scaled(Foreign())))
    with routing(), pytest.raises(ValueError, match="declines weights"):
        weighted_fit(scaled(LogisticRegression().set_fit_request(sample_weight=False)))


class Noise(TransformerMixin, BaseEstimator):
    def __init__(self, noise_seed=None):
        self.noise_seed = noise_seed

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X + np.random.default_rng(self.noise_seed).normal(size=X.shape[1])


class Booster(ClassifierMixin, BaseEstimator):
    def __init__(self, seed=None, random_state=None):
        self.seed = seed
        self.random_state = random_state


FOREST = RandomForestClassifier(3)
LINEAR = scaled(LogisticRegression())
RANDOM = {
    "grid": search(LINEAR, {"last": [FOREST]}),
    "grids": search(LINEAR, [{"scale": (RBFSampler(),)}]),
    "seeds in a grid": search(FOREST, {"random_state": [None]}),
    "seeds in an array": search(FOREST, {"random_state": np.array([None])}),
    "distributions": RandomizedSearchCV(
        LINEAR, {"last": [FOREST], "last__max_depth": randint(1, 9)}, n_iter=2, cv=2
    ),
    "splitter in a grid": search(
        LINEAR, {"last": [CalibratedClassifierCV(LogisticRegression(), cv=ShuffleSplit(1))]}
    ),
    "union": search(LINEAR, {"scale": [make_union(make_column_transformer((RBFSampler(), [0])))]}),
    "own name": make_pipeline(Noise(), LogisticRegression()),
}


@pytest.mark.parametrize("name", RANDOM)
def test_rng_seeds_every_part(name):
    model = RANDOM[name]
    before = pickle.dumps(model)
    first, again, other = (pb.pn(X, Y, model=model, rng=rng) for rng in (1, 1, 2))
    assert pickle.dumps(model) == before
    assert first.predict().equals(again.predict())
    assert not first.predict().equals(other.predict())


@pytest.mark.parametrize("seed", [int, np.random.RandomState])
def test_a_given_seed_is_kept(seed):
    model = search(LINEAR, {"last": [RandomForestClassifier(3, random_state=seed(7))]})
    expected = clone(model).fit(X, Y).predict_proba(X)
    for rng in 1, 2:
        assert_array_equal(pb.pn(X, Y, model=model, rng=rng).module.predict_proba(X), expected)
    assert seeded_clone(Booster(seed=7), 1).get_params() == {"seed": 7, "random_state": None}


def test_equal_members_of_an_ensemble_get_different_seeds():
    voting = VotingClassifier([("a", FOREST), ("b", FOREST)], voting="soft")
    first, second = pb.pn(X, Y, model=voting).module.estimators_
    assert (first.predict_proba(X) != second.predict_proba(X)).any()


def test_a_frozen_step_is_left_alone():
    step = RBFSampler().fit(X)
    seeded_clone(make_pipeline(FrozenEstimator(step), LogisticRegression()), 1)
    assert step.random_state is None


def test_workers_give_the_serial_fit():
    serial, parallel = (pb.pu(X, Y, prior=0.3, model=RANDOM["grid"], n_jobs=n) for n in (1, 2))
    assert_array_equal(serial.predict(X + 0.1), parallel.predict(X + 0.1))


def by_name(first_step):
    """Return a pipeline that works only if its first step's output is a frame."""
    second_step = make_column_transformer((StandardScaler(), ["standardscaler__a"]))
    return make_pipeline(first_step, second_step, LogisticRegression())


def both_columns():
    return make_column_transformer((StandardScaler(), ["a", "b"]))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("method", [pb.pn, pb.pbn, pb.pu])
def test_the_configuration_stays_with_the_fit(method, n_jobs):
    fit = partial(method, "label ~ a + b", ROWS, prior=0.25, n_jobs=n_jobs)
    expected = fit(model=by_name(both_columns().set_output(transform="pandas")))
    with sklearn.config_context(transform_output="pandas"):
        res = fit(model=by_name(both_columns()))
    new = ROWS[["a", "b"]] + 0.1
    assert_allclose(pickle.loads(pickle.dumps(res)).predict(new), expected.predict(new))
    assert res.fnr == expected.fnr
    assert_allclose(res.update(rng=1).predict(new), expected.update(rng=1).predict(new))
    assert sklearn.get_config()["transform_output"] == "default"


def test_adapting_and_resampling_keep_the_configuration():
    batch = ROWS[["a", "b"]] + 0.1
    pick = make_column_transformer((StandardScaler(), ["x0"]))
    with sklearn.config_context(transform_output="pandas"):
        res = pb.pn("label ~ a + b", ROWS, prior=0.6, model=by_name(both_columns()))
        sigma = make_pipeline(StandardScaler(), pick, LogisticRegression())
        fit = partial(pb.pbn, X, Y, prior=(0.4, 0.5), k=2, sigma=sigma, n_boot=3)
        later, expected = fit(), (res.adapt(batch).predict(batch), fit().conf_int())
    assert_allclose(res.adapt(batch).predict(batch), expected[0])
    assert_allclose(later.conf_int(), expected[1])
