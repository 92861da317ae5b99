"""Known margins, against R's raking, closed forms, the jackknife, and known populations."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from sklearn.base import clone
from statsmodels.genmod.families import Binomial

import pbnstats as pb
from pbnstats import estimators
from pbnstats._cli.main import main
from pbnstats._diagnostics.note import Affects

from .. import archives
from ..helpers import ROOT, affected, close, codes, note_text, warning_codes

SURVEY = pd.read_csv(ROOT / "tests/reference/survey_rows.csv")
RAKED = pd.read_csv(ROOT / "tests/reference/margins.csv")
FORMULA = "y ~ a + b"
TRUTH = [-0.2, 1.0, -0.5]


def people(rng, n):
    """Return a logistic population, with a factor that goes with `a` and is outside the model."""
    a = rng.normal(size=n)
    b = np.exp(0.3 * a + 0.4 * rng.normal(size=n))
    region = np.array(["north", "west", "south"])[np.digitize(a + rng.normal(size=n), [-0.6, 0.6])]
    y = rng.random(n) < expit(np.column_stack([np.ones(n), a, b]) @ TRUTH)
    return pd.DataFrame({"y": 1 * y, "a": a, "b": b, "region": region})


CENSUS = people(np.random.default_rng(0), 500_000)
PRIOR = CENSUS.y.mean()
MEANS = CENSUS[["a", "b"]].mean().to_dict()
REGIONS = CENSUS.region.value_counts(normalize=True).to_dict()


def sample(seed=1, n=1200, selection=lambda rows: -0.8 - 0.8 * rows.a):
    """Keep every positive, and the negatives by these log-odds."""
    rng = np.random.default_rng(seed)
    rows = people(rng, n)
    return rows[(rows.y == 1) | (rng.random(n) < expit(selection(rows)))].reset_index(drop=True)


ROWS = sample()


def fit(rows=ROWS, formula=FORMULA, **options):
    usual = {"prior": PRIOR, "margins": MEANS, "cov_type": "sandwich"}
    return pb.pbn(formula, rows, **usual | options)


def population_weights(res, rows):
    weights = res.augment()[".weight"]
    shares = weights / weights.groupby(rows.y).transform("sum")
    return shares * np.where(rows.y == 1, res.prior, 1 - res.prior)


# Against other programs and closed forms.


@pytest.mark.parametrize("weights", ["equal", "w"])
def test_equals_raking_and_glm_in_r(weights):
    margins = {"a": 0.1, "g": {"v": 0.33, "w": 0.12}}
    options = {"prior": 0.3, "rho": 0.25, "alpha": 0, "sampling_weights": weights}
    res = fit(SURVEY, "y ~ a + s", margins=margins, **options)
    *expected, effective = RAKED[RAKED.weights == weights].value
    close(res.params, expected)
    assert f"{effective:.0f} after" in str(res.summary())


def test_a_factors_margins_are_post_stratification():
    res = fit(formula="y ~ 0 + region", margins={"region": REGIONS}, alpha=0, rho=0.1)
    positives = PRIOR * ROWS[ROWS.y == 1].region.value_counts(normalize=True).sort_index()
    close(res.params, np.log(positives / (pd.Series(REGIONS).sort_index() - positives)))


@pytest.mark.parametrize("seed", range(4))
def test_the_weights_meet_the_margins_and_give_the_fit(seed):
    rows = sample(seed + 10)
    res = fit(rows, margins={"b": MEANS["b"], "region": REGIONS}, alpha=0)
    weights = population_weights(res, rows)
    close(weights @ rows.b, MEANS["b"])
    close(weights.groupby(rows.region).sum()[list(REGIONS)], list(REGIONS.values()))
    close(res.params, smf.glm(FORMULA, rows, family=Binomial(), var_weights=weights).fit().params)
    p = res.predict(rows)
    close(res.get_margeff().margeff, weights @ (p * (1 - p)) * res.params[1:])
    means = rows.groupby("y").b.mean()
    close(res.balance.loc["b"], [MEANS["b"], means @ [1 - PRIOR, PRIOR], MEANS["b"]])


def test_margins_that_already_hold_give_the_prior_weighted_fit():
    already = ROWS.groupby("y")[["a", "b"]].mean().T @ [1 - PRIOR, PRIOR]
    res = fit(margins=already, alpha=0)
    close(res.params, pb.pn(FORMULA, ROWS, prior=PRIOR, alpha=0).params)


@pytest.mark.slow
def test_standard_errors_count_the_weights_as_the_jackknife_does():
    rows = sample(3, 400)
    options = {"rho": 0.15, "alpha": 0}
    res = fit(rows, **options)
    refits = pd.DataFrame(
        [fit(rows.drop(i), cov_type="bootstrap", n_boot=0, **options).params for i in rows.index]
    )
    sizes = rows.y.value_counts()
    jackknife = np.sqrt(refits.groupby(rows.y).var(ddof=0).mul(sizes - 1, axis=0).sum())
    close(res.bse, jackknife, rtol=0.04)
    close(fit(rows, cov_type="bootstrap", n_boot=600, **options).bse, jackknife, rtol=0.12)

    as_if_known = rows.assign(w=res.augment()[".weight"])
    known = pb.pn(FORMULA, as_if_known, prior=PRIOR, sampling_weights="w", cov_type="sandwich")
    assert abs(known.bse["a"] / jackknife["a"] - 1) > 0.08


# Against the truth.


@pytest.mark.slow
def test_intervals_cover_the_log_odds_where_the_prior_alone_does_not():
    held = []
    for seed in range(100):
        rows = sample(seed + 100)
        fits = fit(rows), pb.pn(FORMULA, rows, prior=PRIOR, cov_type="sandwich")
        ends = np.array([res.conf_int() for res in fits])
        held.append((ends[..., 0] <= TRUTH) & (ends[..., 1] >= TRUTH))
    with_margins, without = np.mean(held, axis=0)
    assert with_margins.min() >= 0.89
    assert without[1] < 0.1


def test_a_variable_outside_the_formula_removes_the_bias():
    rows = sample(2, 40_000, lambda rows: rows.region.map({"north": 0.5, "west": -1, "south": -2}))
    res = fit(rows, margins={"region": REGIONS})
    assert (abs(res.params - TRUTH) < 3 * res.bse).all()
    assert pb.pn(FORMULA, rows, prior=PRIOR).params["a"] > TRUTH[1] + 8 * res.bse["a"]


def test_balance_does_not_show_a_u_shaped_selection_and_the_summary_says_so():
    res = fit(sample(2, 20_000, lambda rows: -2 + 1.2 * (rows.a + 0.4) ** 2))
    close(res.balance["after"], res.balance["known"])
    assert TRUTH[1] - res.params["a"] > 5 * res.bse["a"]
    assert "function of 'a', 'b' alone" in note_text(res, "margins-assumption")
    assert "The data cannot test this" in note_text(res, "margins-assumption")


# What must make no difference.


def test_units_order_and_the_form_of_the_margins_change_nothing():
    res = fit(margins=MEANS | {"region": REGIONS})
    rows = ROWS.assign(cents=1e9 + 1e7 * ROWS.b, copy=ROWS.a)[::-1]
    margins = {"region": pd.Series(REGIONS)[:2], "cents": 1e9 + 1e7 * MEANS["b"]}
    other = fit(rows, margins=margins | {"a": MEANS["a"], "copy": MEANS["a"]})
    close(other.params, res.params)
    close(other.bse, res.bse, rtol=1e-6)


def test_frequencies_are_repeated_rows():
    rows = ROWS.assign(n=np.random.default_rng(0).integers(1, 4, len(ROWS)))
    counted, repeated = fit(rows, weights="n"), fit(rows.loc[rows.index.repeat(rows.n)])
    close(counted.params, repeated.params)
    close(counted.bse, repeated.bse, rtol=1e-6)


def test_the_scale_of_sampling_weights_changes_nothing():
    w = np.random.default_rng(0).lognormal(0, 0.3, len(ROWS))
    one, other = (fit(sampling_weights=k * w, cov_type="bootstrap", n_boot=30) for k in (1, 1e4))
    close(one.draws, other.draws)


def test_rows_that_lack_a_margins_variable_are_dropped_and_new_rows_need_none():
    rows = ROWS.assign(region=ROWS.region.mask(ROWS.index < 7))
    res = fit(rows, margins={"region": REGIONS})
    assert res.glance()["n_dropped"].item() == 7
    close(res.params, fit(ROWS[7:], margins={"region": REGIONS}).params)
    close(res.predict(pd.DataFrame({"a": [1], "b": [1]}), which="linear"), [res.params.sum()])


def test_phi_moves_only_the_intercept():
    plain, moved = fit(), fit(phi=0.1)
    close(moved.params[1:], plain.params[1:])
    close(moved.fnr, 0.1, atol=0.01)
    assert "moved-by-phi" in codes(moved)


# Warnings and refusals.


def test_many_levels_lose_no_replicate_and_raise_no_alarm():
    rows = sample(4, 2000)
    rows["district"] = np.random.default_rng(0).integers(25, size=len(rows))
    margins = MEANS | {"district": dict.fromkeys(range(25), 0.04)}
    res = fit(rows, margins=margins, cov_type="bootstrap", n_boot=100)
    assert len(res.draws) == 100
    assert not affected(res) & (Affects.ESTIMATES | Affects.INTERVALS)
    close(res.bse, res.update(cov_type="sandwich").bse, rtol=0.25)


def test_weights_that_few_rows_carry_get_a_note_and_then_a_warning():
    assert "raking-weights-uneven" not in codes(fit())
    assert "raking-weights-uneven" in codes(fit(sample(2, 8000), margins={"a": 0.45}))
    with pytest.warns(pb.FitWarning) as caught:
        res = fit(margins={"a": 0.45}, rho=0.4 * (1 - PRIOR))
    assert warning_codes(caught, res) == {"raking-weights-extreme"}


def test_an_unmet_mean_is_refused_with_the_range_that_can_be_met():
    means = ROWS.groupby("y").a.mean()
    ends = PRIOR * means[1] + 0.2 * means[0] + (0.8 - PRIOR) * ROWS[ROWS.y == 0].a.quantile([0, 1])
    with pytest.raises(ValueError, match="the mean of 'a' is given as 5") as caught:
        fit(margins={"b": MEANS["b"], "a": 5}, rho=0.2)
    assert f"from {ends.iloc[0]:.4g} to {ends.iloc[1]:.4g}" in str(caught.value)


def test_the_rho_that_a_refusal_offers_does_meet_the_margins():
    margins = {"region": {"north": 0.25}}
    with pytest.raises(ValueError, match="can be met up to rho=") as caught:
        fit(margins=margins, rho=0.45)
    offered = float(str(caught.value).split("up to rho=")[1].split(",")[0])
    close(fit(margins=margins, rho=offered).balance["after"], [0.25, 0.75])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margins": {"a": 0, "twice": 0.5}}, "'twice'.*other margins of 'a'"),
        ({"margins": {"kind": {"odd": 0.2}}}, r"'kind\[odd\]'.*No negative has that level"),
        ({"margins": {"y": PRIOR}}, "same value of 'y'"),
        ({"margins": {"regoin": REGIONS}}, "region"),
        ({"margins": {"region": {"nort": 0.3}}}, "level 'nort'.*north"),
        ({"margins": {"region": 0.3}}, "dict of its levels' shares"),
        ({"margins": {"region": {"north": 33, "west": 33}}}, "divide percentages by 100"),
        ({"margins": {"region": {"north": 0.5, "west": 0.5}}}, "leave nothing for 'south'"),
        ({"margins": {"region": dict.fromkeys(REGIONS, 0.2)}}, "no other level"),
        ({"margins": {"region": {"north": -0.1}}}, "from 0 to 1"),
        ({"margins": {"a": np.nan}}, "finite number"),
        ({"margins": {}}, "empty"),
        ({"margins": True}, "get_margeff"),
        ({"k": 2}, "k has no effect"),
        ({"sigma": "classifier"}, "sigma has no effect"),
        ({"unseen": "anywhere"}, "Leave one of the two out"),
        ({"rho": 1 - PRIOR}, "do not know it, leave it out"),
    ],
)
def test_refusals_name_the_cause(options, message):
    kind = np.where((ROWS.y == 1) & (ROWS.index % 9 == 0), "odd", "even")
    with pytest.raises((ValueError, TypeError), match=message):
        fit(ROWS.assign(twice=2 * ROWS.a, kind=kind), **options)


# Everywhere else.


def test_a_kernel_model_is_as_near_the_truth_as_with_the_true_weights():
    rows = sample(5, 4000)
    truth = expit(np.column_stack([np.ones(2000), CENSUS[["a", "b"]][:2000]]) @ TRUTH)
    inverse_chance = np.where(rows.y == 1, 1, 1 / expit(-0.8 - 0.8 * rows.a))
    options = {"prior": PRIOR, "model": "rbf", "n_boot": 0}
    fits = (
        pb.pbn(FORMULA, rows, margins=MEANS, **options),
        pb.pn(FORMULA, rows, sampling_weights=inverse_chance, **options),
        pb.pn(FORMULA, rows, **options),
    )
    with_margins, ideal, without = (abs(res.predict(CENSUS[:2000]) - truth).mean() for res in fits)
    assert with_margins < 1.2 * ideal < 0.8 * without


def test_the_estimator_takes_margins_by_position():
    by_position = estimators.PbNClassifier(PRIOR, margins=dict(enumerate(MEANS.values())))
    fitted = clone(by_position).fit(ROWS[["a", "b"]].to_numpy(), ROWS.y)
    close(fitted.results_.params, fit().params)


@pytest.mark.parametrize("cov_type", ["bootstrap", "sandwich"])
def test_saved_files_keep_the_margins(tmp_path, cov_type):
    res = fit(margins={"b": MEANS["b"], "region": REGIONS}, cov_type=cov_type, n_boot=20)
    res.save(tmp_path / "whole.pbn", data=True)
    res.save(tmp_path / "bare.pbn", data=False)
    whole, bare = pb.load(tmp_path / "whole.pbn"), pb.load(tmp_path / "bare.pbn")
    for copy in whole, bare, pickle.loads(pickle.dumps(res)):
        assert str(copy.summary()) == str(res.summary())
        assert copy.balance.equals(res.balance)
    close(whole.augment()[".weight"], res.augment()[".weight"])
    close(whole.update().bse, res.bse)
    close(bare.update(data=ROWS).params, res.params)


def test_a_kept_file_with_margins_sampling_weights_and_a_sandwich_opens():
    kept = pb.load(archives.KEPT / "v2-margins.pbn")
    expected = json.loads((archives.KEPT / "v2-margins.json").read_text(encoding="utf-8"))
    for res in kept, kept.update():
        close(res.params, RAKED[RAKED.weights == "w"].value[:-1])
        close(res.bse, expected["bse"])
        close(res.balance, expected["balance"])
    close(kept.predict(SURVEY[:5], "linear"), expected["linear"])
    close(kept.augment()[".weight"][:20], expected["weight"])


@pytest.mark.slow
def test_the_command_and_the_report(tmp_path, capsys):
    SURVEY.to_csv(tmp_path / "rows.csv", index=False)
    command = ["fit", "y ~ a + s", str(tmp_path / "rows.csv"), "--prior", "0.3", "--rho", "0.25"]
    flags = "--alpha 0 --cov-type sandwich --margins a=0.1 g:v=0.33 g:W=0.12 --report"
    main([*command, *flags.split(), str(tmp_path / "report.html")])
    for text in capsys.readouterr().out, (tmp_path / "report.html").read_text(encoding="utf-8"):
        assert f"{RAKED.value[1]:.4f}" in text
        assert "g[w]" in text
        assert "chance of being sampled is never 0" in " ".join(text.lower().split())
    with pytest.raises(SystemExit, match="the mean of 'a'"):
        main([*command, "--margins", "a=50"])
