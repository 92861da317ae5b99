"""Kernel density estimates against statsmodels, and the σ̃ that is computed from them."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from pbnstats._nuisance.kde import Density

from ..helpers import close, fit, simulate
from ..kde import statsmodels_kde


def test_log_density_is_statsmodels_pdf_on_the_repeated_rows():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(80, 2)), rng.integers(4, size=80)])
    counts, bw = rng.integers(4, size=(3, 60)), np.array([0.4, 0.7, 0.2])
    found = Density(rows[:60], np.array([0, 0, 4]), bw).logpdf(rows[60:], counts.astype(float))
    for row, times in zip(found, counts, strict=True):
        kde = statsmodels_kde(np.repeat(rows[:60], times, axis=0), "ccu", bw)
        close(row, np.log(kde.pdf(rows[60:])), atol=1e-11)


@pytest.mark.parametrize("bandwidth", [0.5, 0.005])
def test_leaving_out_is_exact_where_the_density_underflows(bandwidth):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(40, 7))
    rows[0] = 50
    counts = rng.poisson(1, (20, 40)).astype(float)
    found = Density(rows, np.zeros(7, int), np.full(7, bandwidth)).loo_logpdf(counts, counts)
    kernel = norm.logpdf(rows[:, None], rows, bandwidth).sum(axis=2)
    for b, i in np.ndindex(found.shape):
        others = (np.arange(40) != i) & (counts[b] > 0)
        share = counts[b, others] / counts[b, others].sum()
        close(found[b, i], logsumexp(kernel[i, others], b=share), rtol=1e-9)


def test_a_role_that_lacks_levels_still_has_a_distribution():
    density = Density(np.zeros((5, 1)), np.array([12]), np.array([0.3]))
    close(np.exp(density.logpdf(np.arange(12.0)[:, None], np.ones((1, 5)))).sum(), 1)


@pytest.mark.filterwarnings("ignore:Only 150 positives")
@pytest.mark.parametrize("bandwidth", ["normal_reference", "cv_ml", "cv_ls", 0.01])
@pytest.mark.parametrize("case", ["ties", "constant in a group", "wide", "many levels"])
def test_sigma_stays_in_its_range(case, bandwidth):
    data = simulate(0, 150, 5, columns=8 if case == "wide" else 2)
    negative = data["label"] == 0
    if case == "ties":
        data.loc[negative, "x1"] = [1, 1, 1, 1, 2]
    elif case == "constant in a group":
        data.loc[negative, ["x1", "g"]] = 0.5, "a"
    elif case == "many levels":
        data["g"] = [f"level {j % 12}" for j in range(len(data))]
    res = fit(data, "label ~ .", rho=0.1, bandwidth=bandwidth)
    assert res.sigma.between(0.2 - 1e-12, 1).all()
    assert np.isfinite(res.params).all()


def test_bandwidth_forms_agree(data):
    by_name = fit(data, bandwidth={"x2": 0.6, "x1": 0.3})
    close(by_name.sigma, fit(data, bandwidth=[0.3, 0.6]).sigma)
    close(
        fit(data, bandwidth={"x1": 0.3}).bandwidth.loc["x2"],
        fit(data).bandwidth.loc["x2"],
        rtol=1e-6,
    )
