"""The estimates against statsmodels, scipy, R and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import linprog
from scipy.stats import norm

import pbnstats as pb

from ..helpers import FORMULA, ROOT, close, fit, simulate
from ..kde import statsmodels_kde


def formula_4(points, positive, var_type, prior, rho, bandwidths=None):
    densities = []
    for j, group in enumerate([positive, ~positive]):
        given = "normal_reference" if bandwidths is None else bandwidths[j]
        bw = statsmodels_kde(points[group], var_type, given).bw
        others = [group & (np.arange(len(points)) != i) for i in range(len(points))]
        pdfs = [statsmodels_kde(points[rows], var_type, bw).pdf for rows in others]
        densities.append(np.array([pdf(x) for pdf, x in zip(pdfs, points, strict=True)]))
    p, b = densities
    return np.maximum((prior * p + rho * b) / (prior * p + (1 - prior) * b), 0.01)


def standardised(data, names):
    return ((data[names] - data[names].mean()) / data[names].std(ddof=0)).to_numpy()


def risk_weights(data, sigma, k, prior, rho):
    p = (data["label"] == 1).to_numpy()
    unseen = np.where(p, prior / p.sum(), rho / (~p).sum()) * (1 - sigma**k) / sigma**k
    return prior * p / p.sum(), rho * ~p / (~p).sum() + unseen


@pytest.mark.parametrize(("bandwidth", "rho"), [(None, 0.2), (0.3, 0.2), (0.3, 0.001)])
def test_sigma_is_formula_4(data, bandwidth, rho):
    res = fit(data, prior=0.4, rho=rho, bandwidth=bandwidth or "normal_reference")
    widths = bandwidth and [[bandwidth] * 2] * 2
    points, positive = standardised(data, ["x1", "x2"]), (data["label"] == 1).to_numpy()
    close(res.sigma, formula_4(points, positive, "cc", 0.4, rho, widths), atol=1e-10)


def test_sigma_uses_input_variables_and_factors(data):
    res = fit(data, "label ~ bs(x1, df=4) + I(x2^2) + g", rho=0.2)
    points = np.column_stack([standardised(data, ["x1", "x2"]), pd.factorize(data["g"])[0]])
    widths = res.bandwidth.loc[["x1", "x2", "g"]].to_numpy().T
    close(
        res.sigma,
        formula_4(points, (data["label"] == 1).to_numpy(), "ccu", 0.5, 0.2, widths),
        atol=1e-10,
    )


@pytest.mark.parametrize("rule", ["cv_ml", "cv_ls"])
def test_cross_validated_bandwidth_is_statsmodels(data, rule):
    points = standardised(data, ["x1", "x2"])[data["label"] == 0]
    expected = statsmodels_kde(points, "cc", rule).bw
    close(fit(data, bandwidth=rule).bandwidth["negative"], expected, rtol=0.01)


@pytest.mark.parametrize("solver", ["lbfgs", "newton", "sgd"])
@pytest.mark.parametrize("k", [0.3, 1, 4])
def test_fixed_k_is_a_stacked_weighted_glm(data, k, solver):
    res = fit(data, prior=0.4, rho=0.2, k=k, calibrate=False, alpha=0, solver=solver)
    weights = np.concatenate(risk_weights(data, res.sigma.to_numpy(), k, 0.4, 0.2))
    x = np.tile(sm.add_constant(data[["x1", "x2"]]), (2, 1))
    y, rows = np.repeat([1, 0], len(data)), weights > 0
    glm = sm.GLM(y[rows], x[rows], sm.families.Binomial(), var_weights=weights[rows])
    close(res.params, glm.fit(tol=1e-13).params)


@pytest.mark.parametrize(
    "right", ["x1 + x2", "x1 * g + np.exp(x2)", "0 + g + x1", "x1 + x2 - 1", "bs(x1, df=4)", "1"]
)
def test_pn_is_logistic_regression(data, right):
    res = pb.pn(f"label ~ {right}", data, alpha=0)
    expected = smf.logit(f"label ~ {right}", data).fit(disp=0)
    assert list(res.params.index) == list(expected.params.index)
    close(res.params, expected.params, rtol=1e-6)
    close(res.predict(data), expected.predict(data))


def test_pn_standard_errors_are_those_of_the_likelihood():
    data = simulate(1, 1200, 800, distance=0.6)
    ratio = (
        pb.pn(FORMULA, data, alpha=0, n_boot=4000).bse / smf.logit(FORMULA, data).fit(disp=0).bse
    )
    close(ratio, 1, rtol=0.05)


def test_squared_loss_is_ridge_regression(data):
    x = sm.add_constant(standardised(data, ["x1", "x2"]))
    y, n = 2 * data["label"] - 1, len(data)
    coef = np.linalg.solve(x.T @ x / (2 * n) + np.diag([0, 1, 1]) / n, x.T @ y / (2 * n))
    close(pb.pn(FORMULA, data, loss="squared", alpha=1 / n).predict(which="linear"), x @ coef)


def test_double_hinge_is_a_linear_programme(data):
    n = len(data)
    margin = sm.add_constant(data[["x1", "x2"]].to_numpy()) * (2 * data[["label"]].to_numpy() - 1)
    limits = np.block([[-margin, -np.eye(n)], [-margin / 2, -np.eye(n)]])
    bounds = [(None, None)] * 3 + [(0, None)] * n
    exact = linprog(np.repeat([0, 1 / n], [3, n]), limits, np.repeat([0, -0.5], n), bounds=bounds)
    res = pb.pn(FORMULA, data, loss="double_hinge", alpha=0)
    z = margin @ res.params
    assert np.maximum(-z, np.maximum(0, (1 - z) / 2)).mean() < exact.fun + 1e-4
    close(res.params, exact.x[:3], atol=0.02)


def test_naive_pbn_with_exact_sigma_recovers_the_true_log_odds():
    # Negatives are N(1, 1), and each is observed with a chance that falls with x.
    rng = np.random.default_rng(0)
    positives, negatives = rng.normal(0, 1, 40_000), rng.normal(1, 1, 40_000)
    seen = negatives[rng.random(40_000) < 0.2 + 0.6 * norm.cdf(-negatives)]
    x = np.append(positives, seen)
    p, n = norm.pdf(x), norm.pdf(x, 1)
    data = pd.DataFrame({"x": x, "label": np.arange(len(x)) < 40_000})
    data["s"] = (p + n * (0.2 + 0.6 * norm.cdf(-x))) / (p + n)
    res = fit(data, "label ~ .", rho=0.5 * len(seen) / 40_000, sigma="s", k=1, calibrate=False)
    close(res.params, [0.5, -1], atol=0.02)


def test_agrees_with_base_r():
    r = pd.read_csv(ROOT / "tests/reference/pbn.csv", index_col="name")["value"]
    rows = pb.datasets.load_example("overlapping")
    options = {"rho": 0.2, "phi": 0.12, "k": [0.3, 0.5, 0.7, 1, 1.5, 2, 4], "alpha": 0}
    paper = fit(rows[200:], validation=rows[:200], calibrate=False, **options)
    close(paper.sigma, r["sigma"], atol=1e-10)
    close(paper.k_profile["fnr"], r["fnr"], atol=1e-12)
    close(paper.params, r["params"])
    assert paper.k_star == r["k_star"]
    calibrated = fit(rows[200:], validation=rows[:200], debias=False, **options)
    close(calibrated.params, r["params"] + [r["shift"], 0, 0])
    assert calibrated.fnr == pytest.approx(0.12)


def test_poly_and_bs_are_those_of_r():
    from pbnstats._formula.splines import BSpline
    from pbnstats._formula.transforms import Polynomial

    x = np.array([1.0, 2, 4, 7, 8, 10, 13])
    poly, spline = Polynomial.fit(x, 2), BSpline.fit(x, df=4)
    # predict(poly(x, 2), c(0, 5)) and predict(bs(x, df = 4), c(-1, 15))
    close(poly.apply(np.array([0.0, 5])), [[-0.6028468, 0.7716956], [-0.133966, -0.3518102]])
    close(
        spline.apply(np.array([-1.0, 15])),
        [[-1.564815, 0.2037037, -0.0092593, 0.0], [-0.0092593, 0.2037037, -1.564815, 2.37037]],
    )
