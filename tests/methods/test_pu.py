"""pu(): the PU likelihood against R, closed forms and populations with known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import logit
from scipy.stats import chi2

import pbnstats as pb
from pbnstats._cli.main import main
from pbnstats._learners.linear import Linear
from pbnstats._optimize.losses import Likelihood
from pbnstats.datasets import make_pu

from ..helpers import FORMULA, ROOT, close, codes, note_text, warning_codes

DESIGNS = ["case-control", "single"]
ROWS = pd.read_csv(ROOT / "tests/reference/pu_rows.csv")
TERMS = "y ~ g + a + s"


def fit(formula=TERMS, rows=ROWS, **options):
    return pb.pu(formula, rows, **{"prior": 0.4, "n_boot": 0, **options})


def log_likelihood(f, y, prior, sampling):
    """From each row's probability of being positive, as the literature writes it."""
    odds = f * y.sum() / (prior * (1 - y).sum())
    labelled = f * y.mean() / prior if sampling == "single" else odds / (1 + odds)
    return np.log(np.where(y, labelled, 1 - labelled)).sum()


def one_dummy(rng, sampling, n=2000):
    """Return rows at a prior of 0.5, with x = 1 in 80% of the positives and 20% of the rest."""
    positive = rng.random(n) < 0.5
    y = positive & (rng.random(n) < 0.8)
    if sampling != "single":
        y = np.arange(n) < n / 2
        positive |= y
    return pd.DataFrame({"x": 1.0 * (rng.random(n) < np.where(positive, 0.8, 0.2)), "y": 1 * y})


# The estimates.


@pytest.mark.parametrize("sampling", DESIGNS)
@pytest.mark.parametrize("options", [{}, {"alpha": 0, "solver": "sgd"}])
def test_the_fit_is_the_maximum_that_r_finds(sampling, options):
    found = pd.read_csv(ROOT / "tests/reference/pu.csv").query("sampling == @sampling")["value"]
    *params, llf = found
    res = fit(sampling=sampling, weights="w", **options)
    close(res.params, params, atol=1e-5)
    close([res.llf, res.aic, res.bic], [llf, 10 - 2 * llf, 5 * np.log(res.nobs) - 2 * llf])
    close(res.glance()[["llf", "aic", "bic"]].iloc[0], [res.llf, res.aic, res.bic])
    assert f"{res.aic:.2f}, {res.bic:.2f}" in str(res.summary(verbose=True))


@pytest.mark.parametrize("single", [False, True])
def test_the_derivatives_are_those_of_the_value(single):
    score = np.linspace(-12, 12, 25)
    w_pos, w_neg = np.full(25, 0.2), np.full(25, 0.9)
    loss = Likelihood.of(w_pos, w_neg, 0.4, single)
    below, at, above = (loss.weighted(score + step, w_pos, w_neg) for step in (-1e-5, 0, 1e-5))
    close((np.array(above) - below)[:2] / 2e-5, at[1:], atol=1e-8)
    assert np.isfinite(loss.weighted(np.array([-1e4, 1e4]), 1.0, 1.0)).all()


def test_with_every_positive_labelled_it_is_logistic_regression():
    res = fit(prior=ROWS["y"].mean() - 0.01, sampling="single")
    expected = smf.logit(TERMS, ROWS).fit(disp=0)
    close(res.params, expected.params)
    close([res.llf, res.aic, res.bic], [expected.llf, expected.aic, expected.bic])
    smaller = smf.logit("y ~ a + s", ROWS).fit(disp=0)
    statistic = 2 * (expected.llf - smaller.llf)
    close(res.compare_lr_test(res.update(". ~ . - g")), [statistic, chi2.sf(statistic, 2), 2])
    assert "all-positives-labelled" in codes(res)


def test_an_offset_and_a_table_of_counts():
    res = fit()
    held = fit("y ~ g + s", ROWS.assign(o=res.params["a"] * ROWS["a"]), offset="o")
    close(held.params, res.params.drop("a"))
    table = pd.crosstab(ROWS["g"], ROWS["y"]).set_axis(["u", "p"], axis=1).reset_index()
    counted, long = fit("cbind(p, u) ~ g", table), fit("y ~ g")
    close([*counted.params, counted.llf], [*long.params, long.llf])


def test_several_starts_pass_a_lesser_maximum():
    # There is one at a slope of 0.5. But it is likelier that every row with x > 0 is positive.
    rows = pd.DataFrame({"x": range(5), "p": [10, 25, 17, 1, 35], "u": [48, 24, 74, 42, 29]})
    with pytest.warns(pb.FitWarning) as caught:
        res = fit("cbind(p, u) ~ x", rows, prior=0.8, alpha=0)
    assert warning_codes(caught, res) == {"no-maximum"}
    labelled = np.array([10 / 58, *[88 / (88 + 0.8 * 217)] * 4])
    close(res.llf, rows["p"] @ np.log(labelled) + rows["u"] @ np.log(1 - labelled))


@pytest.mark.parametrize("sampling", DESIGNS)
@pytest.mark.parametrize("model", ["rbf", "mlp"])
def test_a_flexible_fit_agrees_with_the_prior(model, sampling):
    options = {}
    if model == "mlp":
        pytest.importorskip("torch")
        options["training"] = pb.Training(epochs=15, hidden=(8,), learning_rate=0.02, patience=None)
    res = fit(model=model, sampling=sampling, **options)
    f, y = res.predict().to_numpy(), ROWS["y"].to_numpy()
    close(f.mean() if sampling == "single" else f[y == 0].mean(), 0.4)
    close(res.llf, log_likelihood(f, y, 0.4, sampling), atol=1e-3)
    assert res.llf > fit(sampling=sampling).llf - 5
    assert (res.aic, res.bic) == (None, None)


def test_the_network_has_the_same_likelihood():
    torch = pytest.importorskip("torch")
    from pbnstats._learners.neural.training import likelihood

    score, w_pos, w_neg = np.random.default_rng(0).random((3, 9)) * [[8], [1], [3]]
    for prior, single in (0.4, False), (0.5, True), (0.01, True):
        loss = Likelihood.of(w_pos, w_neg, prior, single)
        given = torch.tensor(score - 4, requires_grad=True)
        value = likelihood(given, torch.tensor(w_pos), torch.tensor(w_neg), loss)
        value.backward()
        expected, slope, _ = loss.weighted(score - 4, w_pos, w_neg)
        close(value.item(), expected.sum())
        close(given.grad, slope / loss.ceiling)


# Standard errors and tests.


@pytest.mark.parametrize("sampling", DESIGNS)
def test_standard_errors_are_those_of_the_closed_form(sampling):
    # With one dummy, P(positive | x) = π P(x | positive) / P(x).
    def estimates(counts):
        u0, p0, u1, p1 = counts.T
        p = p1 / (p0 + p1)
        u = (u1 + p1) / counts.sum(axis=-1) if sampling == "single" else u1 / (u0 + u1)
        at_zero = logit(0.5 * (1 - p) / (1 - u))
        return np.array([at_zero, logit(0.5 * p / u) - at_zero])

    rng = np.random.default_rng(0)
    rows = one_dummy(rng, sampling, 40000).groupby(["x", "y"]).size().reset_index(name="n")
    counts = rows["n"].to_numpy()
    spread = estimates(rng.multinomial(40000, counts / 40000, 50000)).std(axis=1)
    res = fit("y ~ x", rows, prior=0.5, sampling=sampling, weights="n", n_boot=1000)
    close(res.params, estimates(counts))
    close(res.bse, spread, rtol=0.06)
    close(res.update(bootstrap="full").bse, spread, rtol=0.06)
    close(res.update(cov_type="sandwich").bse, spread, rtol=0.015)
    assert "one-step" in str(res.summary())


@pytest.mark.parametrize("sampling", DESIGNS)
def test_the_test_has_its_size_where_plain_chi_squared_has_not(sampling):
    # The true intercept is known. The statistic is then the square of its z value times a factor,
    # which the p value must take out.
    rows = one_dummy(np.random.default_rng(1), sampling, 20000).assign(o=logit(0.2) + 0.05)
    options = {"prior": 0.5, "sampling": sampling, "cov_type": "sandwich"}
    full = fit("y ~ x", rows, **options)
    test = full.compare_lr_test(fit("y ~ 0 + x + offset(o)", rows, **options))
    z = (full.params["Intercept"] - rows["o"][0]) / full.bse["Intercept"]
    close(chi2.isf(test.pvalue, 1), z**2, rtol=0.05)
    assert test.statistic < 0.9 * z**2


def test_a_kernel_fits_sandwich_follows_its_shift():
    rows = make_pu(distance=5)
    res = fit("label ~ x1", rows, model="rbf", n_boot=100)
    new = {"x1": [1.0, 2.5, 3.5]}
    errors = (
        r.get_prediction(new, "linear").se_mean for r in (res, res.update(cov_type="sandwich"))
    )
    close(*errors, rtol=0.25)


def test_an_estimated_prior_is_estimated_in_each_replicate():
    res = fit(FORMULA, make_pu(), prior="estimate", n_boot=60)
    known = res.update(prior=res.prior)
    close(res.params, known.params)
    assert res._fit.covariance.prior_standard_error() > 0.005
    assert not np.allclose(res.draws, known.draws, atol=0.05)
    assert (res.aic, res.llf) == (None, pytest.approx(known.llf))
    with pytest.raises(ValueError, match="error in the estimated prior"):
        res.update(cov_type="sandwich")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"formula": "y ~ I(a^2)"}, "not nested"),
        ({"formula": TERMS}, "must have fewer coefficients"),
        ({"offset": "w"}, "not nested.*offset"),
        ({"prior": 0.5}, "different priors"),
        ({"sampling": "single"}, "values of sampling"),
        ({"rows": ROWS[1:]}, "different rows"),
        ({"rows": ROWS[::-1]}, "labels or their order"),
        ({"rows": ROWS.assign(a=ROWS["a"] + ROWS["w"])}, "not nested"),
        ({"weights": "w"}, "different weights"),
        ({"alpha": 0.1}, "restricted fit: the fit is penalised"),
        ({"model": "rbf"}, "no fixed number"),
        ({"groups": np.arange(len(ROWS)) // 5}, "clustered rows"),
    ],
)
def test_the_test_refuses(changes, cause):
    with pytest.raises(ValueError, match=cause):
        fit().compare_lr_test(fit(**{"formula": "y ~ a"} | changes))


def test_other_methods_have_no_likelihood():
    res = pb.pn(TERMS, ROWS, prior=0.4, alpha=0)
    assert (res.llf, res.aic, res.bic) == (None, None, None)
    assert "llf" not in res.glance()
    with pytest.raises(ValueError, match=r"pn\(\) fit has no likelihood"):
        res.compare_lr_test(fit("y ~ a"))
    with pytest.raises(ValueError, match="use nnpu"):
        fit(loss="sigmoid")


# Diagnoses.


def test_an_ordinary_fit_notes_only_its_assumption():
    assert codes(pb.pu(FORMULA, make_pu(), prior=0.4)) == {"fair-positives"}


def test_a_level_without_a_maximum():
    rows = ROWS.copy()
    rows.loc[rows.index[rows["y"] == 1][:8], "g"] = "z"
    res = fit(rows=rows)
    assert "for 'g[T.z]'" in note_text(res, "sparse-levels")
    assert res.aic is None
    with pytest.warns(pb.FitWarning) as caught:
        free = fit(rows=rows, alpha=0)
    assert warning_codes(caught, free) == {"no-maximum"}
    assert np.isfinite(free.params).all()
    assert (free.converged, free.aic) == (False, None)
    close(res.params[["a", "s"]], free.params[["a", "s"]], atol=0.02)


def test_classes_that_separate():
    rows = make_pu(distance=8)
    res = fit(FORMULA, rows)
    assert res.bse.isna().all()
    close(res.predict()[rows["label"] == 0].mean(), 0.4)
    assert "may-separate" in codes(fit(FORMULA, rows, alpha=0))


@pytest.mark.parametrize("model", ["linear", "rbf"])
def test_useless_inputs_and_a_wrong_prior(model):
    shuffled = ROWS.assign(y=np.random.default_rng(0).permutation(ROWS["y"]))
    assert "flat-likelihood" in codes(fit(rows=shuffled, model=model))
    assert "flat-likelihood" not in codes(fit(model=model))
    wrong = fit(FORMULA, make_pu(), prior=0.8, model=model)
    assert {"probabilities-off-prior", "large-intercept-shift"} & codes(wrong)


# Known negatives, files and the command.


@pytest.mark.parametrize("model", ["linear", "rbf"])
def test_known_negatives_are_only_a_check(model):
    negatives = ROWS[:40].assign(a=ROWS["a"] - 1, g=["new", *ROWS["g"][1:40]])
    options = {"formula": "y ~ g + bs(s, df=4) + a", "model": model, "weights": "w", "n_boot": 3}
    plain, res = fit(**options), fit(negatives=negatives, **options)
    assert res.draws.equals(plain.draws)
    assert (res.llf, res.nobs) == (plain.llf, plain.nobs)
    share = np.average(res.predict(negatives[1:], "class"), weights=negatives["w"][1:])
    assert f" {share:.1%} " in note_text(res, "known-negatives")
    assert "without 1 " in note_text(res, "known-negatives")
    with pytest.raises(ValueError, match="'a' is not in negatives"):
        fit(negatives=negatives.drop(columns="a"))


@pytest.mark.parametrize("sampling", DESIGNS)
def test_a_learner_may_have_the_negatives_in_its_sample(monkeypatch, tmp_path, sampling):
    plain = fit(sampling=sampling, alpha=0)
    estimated = fit(sampling=sampling, prior="estimate").prior
    monkeypatch.setattr(Linear, "uses_negatives", True)
    res = fit(sampling=sampling, alpha=0, negatives=ROWS[ROWS["a"] < -1])
    close([*res.params, res.llf, res.bic], [*plain.params, plain.llf, plain.bic])
    assert res.glance()["n_known_negatives"].item() == (ROWS["a"] < -1).sum()
    assert "known-negatives" not in codes(res)
    close(res.update(prior="estimate", alpha=None).prior, estimated, atol=0.05)
    res.plot_boundary()
    res.save(tmp_path / "fit.pbn", data=True)
    assert str(pb.load(tmp_path / "fit.pbn").summary(verbose=True)) == str(
        res.summary(verbose=True)
    )


@pytest.mark.parametrize("data", [True, False])
def test_a_saved_fit_keeps_its_likelihood(tmp_path, data):
    res = fit("y ~ a + s", negatives=ROWS[:30].assign(secret=1))
    res.save(tmp_path / "fit.pbn", data=data)
    loaded = pb.load(tmp_path / "fit.pbn")
    close([loaded.llf, loaded.aic, loaded.bic], [res.llf, res.aic, res.bic], atol=1e-9)
    assert str(loaded.summary(verbose=True)) == str(res.summary(verbose=True))
    if data:
        assert "secret" not in loaded._fit.spec.arguments["negatives"]
        close(loaded.compare_lr_test(loaded.update("y ~ a")), res.compare_lr_test(fit("y ~ a")))
    else:
        with pytest.raises(ValueError, match="rows are needed for a likelihood-ratio test"):
            loaded.compare_lr_test(fit("y ~ a"))


def test_the_command(tmp_path, capsys):
    ROWS[:30].drop(columns="y").to_csv(tmp_path / "negatives.csv", index=False)
    flags = ["--method", "pu", "--prior", "0.4", "--sampling", "single", "--n-boot", "0"]
    file = str(ROOT / "tests/reference/pu_rows.csv")
    assert not main(["fit", TERMS, file, *flags, "--negatives", str(tmp_path / "negatives.csv")])
    expected = fit(rows=ROWS.astype({"y": float}), sampling="single", negatives=ROWS[:30]).summary()
    text = str(expected).replace("n_boot=0", "--n-boot 0")
    text = text.replace("model='ensemble'", "--model ensemble")
    assert capsys.readouterr().out.strip() == text.strip()
