"""Folds, and held-out estimates that respect the sampling design."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

import pbnstats as pb
from pbnstats._model_selection.folds import Splitter

from ..helpers import FORMULA, close, simulate


def clustered(rng, n_positive, n_negative, size, columns=3, within=0.3):
    """Return clusters of one class each, whose rows lie near the cluster's centre."""
    label = np.repeat([1, 0], [n_positive, n_negative])
    centres = np.sqrt(1 - within**2) * rng.standard_normal((len(label), columns))
    centres[:, 0] += 2 * label
    x = np.repeat(centres, size, axis=0)
    x += within * rng.standard_normal(x.shape)
    rows = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(columns)])
    return rows.assign(label=label.repeat(size), site=np.arange(len(label)).repeat(size))


@pytest.mark.parametrize("seed", range(6))
def test_folds_depend_only_on_the_values(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(30, 200)
    x = np.column_stack([rng.exponential(size=n), rng.normal(size=n), rng.integers(2, size=n)])
    role = (rng.random(n) < rng.uniform(0.2, 0.8)).astype(int)
    weights = rng.integers(1, 4, n).astype(float)
    clusters = np.unique(rng.integers(12, size=n), return_inverse=True)[1] if seed % 2 else None
    folds = Splitter(x, role, weights, clusters).folds()
    close(folds.sum(axis=0), 1, atol=1e-12)

    order = rng.permutation(n)
    moved = 1e6 + x[order][:, [2, 0, 1]] * [1, 1000, 10]
    renamed = None if clusters is None else clusters.max() - clusters[order]
    close(Splitter(moved, role[order], weights[order], renamed).folds(), folds[:, order])

    rows = np.repeat(np.arange(n), weights.astype(int))
    repeated = Splitter(
        x[rows], role[rows], np.ones(len(rows)), None if clusters is None else clusters[rows]
    )
    close([np.bincount(rows, fold) for fold in repeated.folds()], folds * weights)
    if clusters is None:
        for number in 0, 1:
            assert np.ptp((folds * weights) @ (role == number)) < 1.5
    else:
        assert (pd.Series(folds.argmax(axis=0)).groupby(clusters).nunique() == 1).all()


@pytest.mark.parametrize("n_clusters", [8, 40])
def test_leaving_a_cluster_out_is_like_refitting_without_it(n_clusters):
    rows = clustered(np.random.default_rng(1), n_clusters, n_clusters, 8, within=0.8)
    res = pb.pn("label ~ x1 + x2 + x3", rows, prior=0.5, groups="site", alpha=0)
    x = sm.add_constant(rows[["x1", "x2", "x3"]])
    refitted = []
    for site in range(n_clusters):
        rest = rows[rows.site != site]
        weights = 1 / rest.groupby("label").label.transform("size")
        glm = sm.GLM(rest.label, x.loc[rest.index], sm.families.Binomial(), var_weights=weights)
        refitted += list(x[rows.site == site] @ glm.fit().params)
    in_sample = res.predict(which="linear")[rows.label == 1]
    held_out = res._fit.rule.held_out().scores[0]
    assert np.std(held_out - refitted) < 0.2 * np.std(in_sample - refitted)
    close(np.mean(held_out - refitted), 0, atol=0.2 * np.mean(in_sample - refitted))


@pytest.mark.parametrize(
    "options",
    [
        {"model": "rbf"},
        {"model": "rbf", "sigma": "classifier"},
        {"model": "rbf", "loss": "sigmoid", "k": 1},
        {"unseen": "anywhere", "phi": 0.2},
    ],
)
@pytest.mark.slow
def test_the_false_negative_rate_holds_on_new_clusters(options):
    rng = np.random.default_rng(0)
    new = clustered(rng, 2000, 0, 1, columns=5)
    gaps = []
    for _ in range(10):
        rows = clustered(rng, 30, 30, 6, columns=5)
        res = pb.pbn("label ~ .", rows, **{"prior": 0.5, "phi": 0.1, "groups": "site"} | options)
        gaps.append(1 - res.predict(new, which="class").mean() - res.fnr)
    assert abs(np.mean(gaps)) < 0.06


def test_a_threshold_by_recall_holds_on_new_clusters():
    rng = np.random.default_rng(0)
    new = clustered(rng, 2000, 0, 1, columns=5)
    fits = (
        pb.pn("label ~ .", clustered(rng, 30, 30, 6, columns=5), model="rbf", groups="site")
        for _ in range(10)
    )
    recalls = [res.with_threshold(recall=0.9).predict(new, which="class").mean() for res in fits]
    close(np.mean(recalls), 0.9, atol=0.05)


@pytest.mark.parametrize("sigma", ["kde", "classifier", ExtraTreesClassifier(20)])
def test_sigma_learns_nothing_from_a_rows_own_cluster(sigma):
    """The classes are alike, so only a row's own cluster could tell its class."""
    rng = np.random.default_rng(0)
    rows = clustered(rng, 25, 25, 6, columns=9, within=0.1).drop(columns="x1")
    res = pb.pbn("label ~ .", rows, prior=0.5, k=2, sigma=sigma, groups="site", n_boot=0)
    ranks = res.sigma.rank(pct=True).groupby(rows.label).mean()
    assert 0.5 + ranks[1] - ranks[0] < 0.68  # the AUC


def test_kernel_densities_without_a_cluster_equal_the_direct_sum():
    rows = clustered(np.random.default_rng(0), 6, 5, 4, columns=1)
    res = pb.pbn("label ~ x1", rows, prior=0.5, rho=0.1, k=2, bandwidth=0.5, groups="site")
    x, site = rows.x1.to_numpy(), rows.site.to_numpy()
    kernel = norm.pdf(x[:, None], x, 0.5 * x.std())
    others = [(site[:, None] != site) & (rows.label == label).to_numpy() for label in (1, 0)]
    positive, negative = ((kernel * among).sum(axis=1) / among.sum(axis=1) for among in others)
    close(res.sigma, 1 - 0.8 * negative / (negative + positive), atol=1e-9)


def test_clusters_of_one_row_are_no_clusters(data):
    plain = pb.pbn(FORMULA, data, prior=0.5, phi=0.1)
    single = plain.update(groups=np.arange(len(data)))
    close(single.params, plain.params, atol=1e-9)
    assert single.fnr == plain.fnr


def test_a_level_that_only_one_cluster_has_keeps_its_scores_finite():
    rows = simulate(0, 200, 200).assign(site=np.arange(400) % 20)
    rows["own"] = rows.site == 0
    res = pb.pn(f"{FORMULA} + own", rows, prior=0.5, groups="site")
    moves = res._fit.rule.held_out().scores[0] - res.predict(which="linear")[rows.label == 1]
    assert np.abs(moves).max() < 0.5


@pytest.mark.usefixtures("few_trees")
def test_the_order_of_the_terms_changes_nothing():
    rows = pb.datasets.make_pu(n_positive=100, n_unlabeled=250)
    rows["g"] = np.random.default_rng(0).choice(["a", "b", "c"], len(rows))
    first, second = "label ~ x1 + g + x2", "label ~ g + x2 + x1"
    close(*(pb.estimate_prior(formula, rows).estimate for formula in (first, second)))
    for options in {"model": "ensemble"}, {"model": "rbf"}, {"alpha": "cv"}:
        fits = [pb.pu(formula, rows, prior=0.4, **options) for formula in (first, second)]
        close(*(res.predict() for res in fits), atol=1e-4)
        close(*(res.fnr for res in fits))
    close(*(res.evaluate().table for res in fits), atol=1e-4)


def test_a_classifiers_own_folds_see_shuffled_rows():
    rng = np.random.default_rng(0)
    rows, test = (
        pd.DataFrame(rng.uniform(-3, 3, (n, 2)), columns=["x1", "x2"]) for n in (900, 900)
    )
    is_positive = rows.x1 + rng.standard_normal(900) > 0.7
    rows = rows.assign(label=1 * (rows.index < 500))[is_positive | (rows.index >= 500)]
    models = (
        CalibratedClassifierCV(SVC(), cv=cv, ensemble=False)
        for cv in (None, StratifiedKFold(shuffle=True))
    )
    classes = [pb.pu(FORMULA, rows, prior=0.38, model=m).predict(test, "class") for m in models]
    assert np.mean(classes[0] == classes[1]) > 0.97


@pytest.mark.parametrize("method", [pb.pn, pb.pu])
def test_a_classifier_that_did_not_converge_is_reported(method):
    rows = pb.datasets.make_pu()
    with pytest.warns(ConvergenceWarning):
        res = method(FORMULA, rows, prior=0.4, model=LogisticRegression(max_iter=1))
    assert not res.converged
    assert res.update(model=LogisticRegression()).converged


@pytest.mark.parametrize("sigma", [LogisticRegression(), "given", "values"])
def test_a_saved_or_fresh_fit_is_cross_validated_with_its_sigma(data, sigma, tmp_path):
    data["given"] = np.linspace(0.3, 1, len(data))
    is_model = not isinstance(sigma, str)
    sigma = data["given"].to_numpy() if sigma == "values" else sigma
    res = pb.pbn(FORMULA, data, prior=0.5, k=2, sigma=sigma, n_boot=0)
    table = res.evaluate().table
    close(table.loc["auc", "estimate"], norm.cdf(1.5 / np.sqrt(2)), atol=0.06)
    if not is_model:
        res.save(tmp_path / "fit.pbn", data=True)
        close(pb.load(tmp_path / "fit.pbn").evaluate().table, table)
