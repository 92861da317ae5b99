"""Sparse matrices, texts and tables that reach a classifier as they are; and rows' fingerprints."""

import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import pbnstats as pb
from pbnstats._model_selection.fingerprints import fingerprints
from pbnstats.estimators import PbNClassifier, PNClassifier, PUbNClassifier

from ..helpers import note_text

LOGISTIC = LogisticRegression()
READER = make_pipeline(TfidfVectorizer(), LOGISTIC)
WORDS = np.array([f"w{j:02}" for j in range(40)])


def corpus(n=200, seed=0):
    """Return texts of two topics that favour opposite halves of the words, and their labels."""
    rng = np.random.default_rng(seed)
    y = np.tile([1, 0], n // 2)
    shares = np.repeat([[1, 2], [2, 1]], 20, axis=1) / 60
    return [" ".join(rng.choice(WORDS, 12, p=shares[label])) for label in y], y


def counted(texts):
    return CountVectorizer(vocabulary=WORDS).transform(texts)


TEXTS, Y = corpus()
FRESH, FRESH_Y = corpus(1000, seed=1)
X = counted(TEXTS)
TABLE = pd.DataFrame({"text": TEXTS, "kind": list("abcd") * 50, "size": np.arange(200.0) % 7})


def picker(*numeric):
    parts = (TfidfVectorizer(), "text"), (OneHotEncoder(), ["kind"]), (*numeric, ["size"])
    return make_pipeline(make_column_transformer(*parts), LOGISTIC)


@pytest.mark.parametrize(
    "form", ["csr_matrix", "csc_array", "coo_array", "lil_matrix", "dok_array"]
)
def test_sparse_rows_give_the_classifiers_own_fit(form):
    given = getattr(sparse, form)(X)
    expected = clone(LOGISTIC).fit(X, Y).predict_proba(X)[:, 1]
    res = pb.pn(given, Y, model=LOGISTIC)
    for new in None, given, X.toarray(), pd.DataFrame(X.toarray()):
        assert_allclose(res.predict(new), expected, atol=1e-9)


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pd.DataFrame])
def test_texts_give_the_pipelines_own_fit(form):
    expected = clone(READER).fit(TEXTS, Y).predict_proba(FRESH[:2])[:, 1]
    assert_allclose(pb.pn(form(TEXTS), Y, model=READER).predict(form(FRESH[:2])), expected)


def test_texts_by_formula_and_by_own_code():
    expected = pb.pbn(TEXTS, Y, prior=0.5, model=READER).predict(FRESH)
    res = pb.pbn("label ~ text", TABLE.assign(label=Y), prior=0.5, model=READER)
    assert_array_equal(res.predict({"text": FRESH}), expected)
    assert "the same model, cross-fitted" in str(res.summary(verbose=True))
    own = pb.pn(TEXTS, Y, model=make_pipeline(FunctionTransformer(counted), LOGISTIC))
    assert_allclose(own.predict(TEXTS), pb.pn(X, Y, model=LOGISTIC).predict())


def test_a_table_reaches_a_pipeline_that_picks_columns():
    model = picker("passthrough")
    expected = clone(model).fit(TABLE, Y).predict_proba(TABLE)[:, 1]
    res = pb.pn(TABLE.assign(unused=np.nan), Y, model=model)
    assert_allclose(res.predict(TABLE.iloc[:, ::-1]), expected)
    assert_allclose(pb.pn("label ~ .", TABLE.assign(label=Y), model=model).predict(), expected)
    assert_allclose(PNClassifier(model=model).fit(TABLE, Y).predict_proba(TABLE)[:, 1], expected)

    gaps = TABLE.copy()
    gaps.loc[0, "text"] = gaps.loc[1, "size"] = None
    assert pb.pn(gaps, Y, model=model).nobs == 198
    assert pb.pn(gaps, Y, model=picker(SimpleImputer())).nobs == 199


@pytest.mark.parametrize(("form", "model"), [(counted, LOGISTIC), (list, READER)])
def test_everything_takes_such_rows(form, model):
    x, fresh, positives = form(TEXTS), form(FRESH), form(FRESH[::2])
    res = pb.pbn(x, Y, prior=0.5, phi=0.2, model=model)
    assert (res.predict(positives, "class") == 0).mean() == pytest.approx(res.fnr, abs=0.08)
    assert res.update().predict().equals(pickle.loads(pickle.dumps(res)).predict(x))
    assert res.update(data=(fresh, FRESH_Y)).nobs == len(res.augment(fresh)) == 1000
    assert res.update(sigma=clone(model)).sigma.equals(res.sigma)
    sure = res.update(validation=positives, confidence=0.9)
    assert 0.15 < sure.fnr == (sure.predict(positives, "class") == 0).mean() < 0.19

    called = res.predict(fresh, "class")
    recall = res.pu_metrics((fresh, FRESH_Y), prior=0.05)["recall"]
    assert recall == pytest.approx(called[::2].mean())
    three = pb.pubn(x, Y, unlabeled=fresh, prior=0.5, rho=0.25, tau=0.7, model=model)
    found = pb.compare({"pbn": res, "pubn": three}, test=(fresh, FRESH_Y))
    assert f"{(called == FRESH_Y).mean():.3f}" in str(found)
    assert (three.predict(fresh, "class") == FRESH_Y).mean() > 0.75

    assert_array_equal(PbNClassifier(0.5, phi=0.2, model=model).fit(x, Y).predict(fresh), called)
    estimator = PUbNClassifier(0.5, rho=0.25, tau=0.7, model=model)
    estimator.fit(form(TEXTS + FRESH), [*Y, *[-1] * 1000])
    assert_allclose(estimator.decision_function(fresh), three.predict(fresh, "linear"))


def test_sigma_is_near_the_truth_even_from_a_shrunk_classifier():
    x = counted(FRESH)
    log_ratio = x @ np.repeat([np.log(2), -np.log(2)], 20)
    truth = 1 - 0.5 / (1 + np.exp(log_ratio))
    res = pb.pbn(x, FRESH_Y, prior=0.5, rho=0.25, phi=0.2, model=MultinomialNB(alpha=2000))
    assert np.abs(res.sigma - truth).mean() < 0.04


def test_missing_values_are_dropped_and_counted():
    labels = pd.Series(Y, np.arange(200)[::-1] * 2, float)
    labels.iloc[2] = np.nan
    res = pb.pn(pd.Series([None, np.nan, *TEXTS[2:]], labels.index), labels, model=READER)
    assert_array_equal(res.predict(), pb.pn(TEXTS[3:], Y[3:], model=READER).predict())
    assert res.predict().index.equals(labels.index[3:])
    assert "(label) (1), text (2)" in note_text(res, "missing-values")
    assert res.predict(["w01", None, ""]).isna().tolist() == [False, True, False]

    x = X.astype(float).tolil()
    x[1, 4] = np.nan
    for model in LOGISTIC, "linear":
        res = pb.pn(x, Y, model=model)
        assert res.nobs == 199
        assert res.predict(x[:3]).isna().tolist() == [False, True, False]
    x[3, 4] = np.inf
    for model in LOGISTIC, "linear":
        with pytest.raises(ValueError, match="'x5' has inf in row 3"):
            pb.pn(x, Y, model=model)


@pytest.mark.parametrize(("x", "model"), [(X, LOGISTIC), (X.toarray(), "linear"), (TEXTS, READER)])
def test_labels_with_a_shuffled_index_go_by_position(x, model):
    labels = pd.Series(Y, np.random.default_rng(0).permutation(200))
    assert_array_equal(pb.pn(x, labels, model=model).predict(), pb.pn(x, Y, model=model).predict())


def test_copies_of_a_text_are_held_out_together():
    tree = make_pipeline(CountVectorizer(), DecisionTreeClassifier())
    assert pb.pn(TEXTS * 4, np.tile(Y, 4), model=tree).fnr > 0.2


def test_a_wide_matrix_is_never_made_dense():
    wide = sparse.hstack([X, sparse.csr_matrix((200, 200_000))], format="csr")
    tracemalloc.start()
    res = pb.pbn(wide, Y, prior=0.5, model=MultinomialNB(alpha=0.01), validation=wide[::2])
    with pytest.raises(ValueError, match=r"5,000 columns.*model=LogisticRegression\(\)"):
        pb.pbn(wide, Y, prior=0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (res.predict(wide, "class") == Y).mean() > 0.8
    assert peak < 200 * 200_000 * 8 / 8


def test_a_dense_array_has_no_limit_either():
    x = np.random.default_rng(0).normal(size=(30, 20_001))
    x[0, 5] = np.nan
    model = LogisticRegression(solver="liblinear")
    expected = clone(model).fit(x[1:], Y[1:30]).predict_proba(x[1:])[:, 1]
    assert_allclose(pb.pn(x, Y[:30], model=model).predict(x), [np.nan, *expected])


@pytest.mark.parametrize("model", ["linear", "rbf"])
def test_other_models_take_a_sparse_matrix_as_the_dense_one(model):
    res, dense = (pb.pn(x, Y, model=model, n_boot=0) for x in (X, X.toarray()))
    assert_allclose(res.params, dense.params, atol=1e-8)
    assert_allclose(res.predict(X), dense.predict(X), atol=1e-8)
    other = pb.pn(X, Y, model=LOGISTIC)
    assert pb.compare({"a": other, "b": res}, test=(counted(FRESH), FRESH_Y)).equivalent


def test_refusals():
    table = TABLE.assign(label=Y)
    many = pd.DataFrame({"text": (FRESH + TEXTS) * 3, "label": [0, 1] * 1800})
    res = pb.pn(X, Y, model=LOGISTIC)
    calls = [
        (lambda: pb.pn(TEXTS[:20], Y[:20]), "raw text.*TfidfVectorizer"),
        (lambda: pb.pn(TEXTS, Y, model=LOGISTIC), "raw text.*TfidfVectorizer"),
        (lambda: pb.pn("label ~ text", table), "TfidfVectorizer"),
        (lambda: pb.pn("label ~ text", many), "raw text"),
        (lambda: PNClassifier().fit(TEXTS, Y), "TfidfVectorizer"),
        (lambda: pb.pn(X, Y, model=READER), "reads text"),
        (lambda: pb.pn("label ~ .", table, model=READER), "one column of text"),
        (lambda: pb.pn([3.5, *TEXTS[1:]], Y, model=READER), "3.5 in row 0, which is not text"),
        (
            lambda: pb.pn("label ~ text", table, model=picker("passthrough")),
            "selects 'kind', 'size'",
        ),
        (lambda: pb.pn("label ~ text + kind * size", table, model=picker("drop")), "just list"),
        (lambda: pb.pbn(X, Y, prior=0.5, model=LOGISTIC, sigma="kde"), "kernel density needs"),
        (lambda: pb.pbn(TEXTS, Y, prior=0.5, model=READER, sigma=LOGISTIC), "vectorizer"),
        (lambda: pb.pbn(X, Y, prior=0.5, model=LOGISTIC, unseen="anywhere"), "'anywhere' needs"),
        (lambda: res.predict(X[:, :5]), r"rows of shape \(40,\)"),
        (res.plot_boundary, "plot_diagnostics"),
    ]
    for call, message in calls:
        with pytest.raises(ValueError, match=message):
            call()


def test_fingerprints_go_by_a_rows_values_alone():
    x = np.random.default_rng(0).normal(size=(200, 5)).round(1)  # with both 0.0 and -0.0
    x[:2] = [[0, 0, 0, 0, 0], [1, np.nan, 0, 0, 2]]
    found = fingerprints(x)
    assert found.dtype == np.uint64
    alike = np.vstack([x[2:], x[2:, ::-1], -x[2:]])
    assert len(set(fingerprints(alike))) == len(set(map(tuple, alike)))
    for same in x + 0.0, x * (1 + 1e-12), sparse.coo_array(x), pd.DataFrame(x):
        assert_array_equal(fingerprints(same), found)
    untidy = sparse.csr_matrix(([2, 0, np.nan, 0.5, 0.5], [4, 2, 1, 0, 0], [0, 0, 5]))
    assert_array_equal(fingerprints(untidy), found[:2])

    table = TABLE.assign(value=x[:, 1] / 3, kind=TABLE["kind"].astype("category"))
    again = pd.read_csv(io.StringIO(table.astype({"size": int}).to_csv(index=False)))
    assert_array_equal(fingerprints(again[::-1]), fingerprints(table)[::-1])
    assert len(set(fingerprints([*TEXTS, "", None, TEXTS[0]]))) == 202
