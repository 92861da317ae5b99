"""Bootstrap resampling and standard errors, against refits, the sandwich and simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import pbnstats as pb
from pbnstats._inference import bootstrap
from pbnstats._inference import bootstrap as resampling

from ..helpers import FORMULA, close, fit, note_text, simulate
from ..kde import statsmodels_kde


def counts_of(res, n):
    return resampling.resample(res._fit.frame.sample, True, res._fit.settings.seed, range(n))


def plain_sigma(data, res, source, groups=None, prior=0.5):
    """Formula (4) on resampled rows, at the original bandwidth and without a row's cluster."""
    unit = np.arange(len(data)) if groups is None else groups
    x = data[["x1", "x2"]].to_numpy()
    positive = data["label"].to_numpy()[source] == 1
    pdfs = []
    for name, group in ("positive", positive), ("negative", ~positive):
        bw = res.bandwidth[name].to_numpy() * x.std(axis=0)
        kdes = (
            statsmodels_kde(x[source[group & (unit[source] != unit[i])]], "cc", bw) for i in source
        )
        pdfs.append(np.array([kde.pdf(x[i]) for kde, i in zip(kdes, source, strict=True)]))
    rho = (1 - prior) / 5
    return (prior * pdfs[0] + rho * pdfs[1]) / (prior * pdfs[0] + (1 - prior) * pdfs[1])


@pytest.mark.parametrize("groups", [None, np.arange(210) % 35], ids=["rows", "clusters"])
@pytest.mark.parametrize("options", [{}, {"phi": 0.3}, {"phi": 0.1, "loss": "double_hinge"}])
def test_a_plug_in_replicate_is_a_plain_refit(data, options, groups):
    held = simulate(7, 100, 0)
    options = options | {"alpha": 1 / 210}
    res = fit(data, validation=held, groups=groups, n_boot=3, debias=False, **options)
    counts = counts_of(res, 3)
    for b in range(3):
        source = np.repeat(np.arange(len(data)), counts.times[b].astype(int))  # 35/34 of each
        again = held.loc[held.index.repeat(counts.validation[b].astype(int))]
        sigma = plain_sigma(data, res, source, groups)
        refit = fit(data.iloc[source], validation=again, sigma=sigma, debias=False, **options)
        close(res.draws.iloc[b], refit.params, atol=1e-5)


def test_a_replicate_without_validation_rows_leaves_out_all_copies(data):
    res = fit(data, phi=0.2, k=1, n_boot=2, debias=False, alpha=1 / 210)
    times = counts_of(res, 1).times[0].astype(int)
    source = np.repeat(np.arange(len(data)), times)
    sigma, rows = plain_sigma(data, res, source), data.iloc[source]
    refit = fit(rows, sigma=sigma, k=1, calibrate=False, alpha=1 / 210)
    close(res.draws.iloc[0, 1:], refit.params[1:])

    # One Newton step from the refit, on the risk without the observation's copies.
    x = np.column_stack([np.ones(len(rows)), rows[["x1", "x2"]]])
    positive, p = rows["label"].to_numpy() == 1, refit.predict().to_numpy()
    w_pos = 0.5 * positive / 150
    w_neg = 0.1 * ~positive / 60 / sigma + w_pos * (1 - sigma) / sigma
    ridge, scores = np.diag(x.var(axis=0)) / 210, []
    for i in np.flatnonzero(positive):
        keep = source != source[i]
        gradient = (keep * (w_neg * p - w_pos * (1 - p))) @ x + ridge @ refit.params
        hessian = (x.T * keep * (w_pos + w_neg) * p * (1 - p)) @ x + ridge
        scores.append(x[i] @ (refit.params - np.linalg.solve(hessian, gradient)))
    values, ties = np.unique(np.round(scores, 9), return_counts=True)
    cut = np.argmin(np.abs(np.cumsum(ties) - 30))
    close(res.draws.iloc[0, 0], refit.params["Intercept"] - values[cut : cut + 2].mean())


def test_resampling_keeps_the_size_of_each_role_and_whole_clusters(data):
    rows = counts_of(fit(data), 50).times
    assert set(rows[:, :150].sum(axis=1)) == {150}
    assert set(rows[:, 150:].sum(axis=1)) == {60}
    rows = counts_of(fit(data, groups=np.arange(210) // 3), 50).times
    assert (rows[:, 0::3] == rows[:, 2::3]).all()
    close(rows[:, :150].sum(axis=1), 150, atol=1e-10)


@pytest.mark.slow
def test_clustered_standard_errors_match_the_sandwich():
    data = simulate(2, 400, 300)
    data = data.loc[data.index.repeat(4)].reset_index(names="id")
    robust = smf.logit(FORMULA, data).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": data["id"]}
    )
    res = pb.pn(FORMULA, data, groups="id", alpha=0, n_boot=3000)
    close(res.bse / robust.bse, 1, rtol=0.06)


def test_frequency_weights_give_the_standard_errors_of_the_repeated_rows(data):
    data["w"] = np.random.default_rng(0).integers(1, 5, len(data))
    repeated = data.loc[data.index.repeat(data["w"])]
    close(fit(data, weights="w", n_boot=4000).bse / fit(repeated, n_boot=4000).bse, 1, rtol=0.06)


@pytest.mark.slow
def test_standard_errors_match_the_sampling_distribution():
    estimates = [fit(simulate(seed, 300, 100), solver="newton").params for seed in range(150)]
    errors = [fit(simulate(seed, 300, 100), n_boot=60).bse for seed in range(12)]
    ratio = pd.DataFrame(errors).mean() / pd.DataFrame(estimates).std()
    assert ratio.between(0.8, 1.25).all()


def test_draws_depend_on_the_seed_and_not_on_the_batch_size(data, monkeypatch):
    draws = fit(data, n_boot=20).draws
    assert draws.equals(fit(data, n_boot=20).draws)
    assert not np.allclose(draws, fit(data, n_boot=20, rng=np.random.default_rng(1)).draws)
    monkeypatch.setattr(resampling, "CHUNK", 7 * len(data))
    monkeypatch.setattr(bootstrap, "BATCH", 1)
    close(draws, fit(data, n_boot=20).draws)


def test_the_bootstrap_runs_once_and_only_when_needed(data, monkeypatch):
    calls = []
    original = resampling.resample
    monkeypatch.setattr(resampling, "resample", lambda *a: calls.append(a) or original(*a))
    res = fit(data)
    res.predict(data), res.glance(), res.augment(), repr(res)
    assert not calls
    res.summary(), res.conf_int()
    assert [replicate for call in calls for replicate in call[3]] == list(range(200))


def test_failed_replicates_are_counted(data):
    data["rare"] = data.index.isin([0, 1, 200]).astype(float)
    res = pb.pn("label ~ x1 + rare", data, alpha=0)
    inner = res._fit
    rows = resampling.resample(inner.frame.sample, False, inner.settings.seed, range(200)).times
    estimable = ((rows[:, :2].sum(axis=1) > 0) & (rows[:, 200] > 0)).sum()
    assert len(res.draws) == estimable < 190
    assert f"{200 - estimable} of 200" in note_text(res, "many-replicates-failed")


def test_without_a_bootstrap(data):
    res = fit(data, n_boot=0)
    assert list(res.tidy()) == ["term", "estimate"]
    assert "n_boot=0" in note_text(res, "no-bootstrap")
    with pytest.raises(ValueError, match="n_boot=0"):
        res.t_test("x1 = 0")
