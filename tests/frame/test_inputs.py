"""Data as people hold it gives the clean data's result, or an error that names the cause."""

import re

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb

from ..helpers import (
    FORMULA,
    LOSSES,
    close,
    codes,
    fit,
    note_text,
    real_data,
    simulate,
    warning_codes,
)

WITH_FACTOR = "label ~ x1 + x2 + g"


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ((1, -1), int),
        ((True, False), bool),
        ((1.0, 0.0), float),
        ((1, 0), "Int64"),
        ((True, False), "boolean"),
        ((1, 0), "category"),
        ((1, 0), object),
        (("1", "0"), str),
        (("Yes", "NO"), "string"),
        (("TRUE", "false"), "category"),
        (("positive", "Negative"), object),
    ],
)
def test_label_codings(data, values, dtype):
    plain = fit(data)
    coded = data.assign(label=data["label"].map({1: values[0], 0: values[1]}).astype(dtype))
    res = fit(coded[::-1])
    close(res.params, plain.params)
    expected = [values[0] if one else values[1] for one in plain.predict(data, "class")]
    assert res.predict(data, "class").tolist() == expected


def test_named_labels(data):
    named = data.assign(label=np.where(data["label"], "ill", "well"))
    close(fit(named, positive="ill").params, fit(data).params)
    close(fit(named, "label == 'ill' ~ x1 + x2").params, fit(data).params)
    close(fit(data, positive=0).params, fit(named, positive="well").params)
    with pytest.raises(ValueError, match=r"'ill', 'well'.*positive="):
        fit(named)
    with pytest.raises(ValueError, match="Did you mean 'ill'"):
        fit(named, positive="Ill")


def test_labels_are_never_merged(data):
    with pytest.raises(ValueError, match="1: 150 rows"):
        fit(data[:150])
    data.loc[200:, "label"] = -1
    with pytest.raises(ValueError, match="1: 150 rows, 0: 50 rows, -1: 10 rows"):
        fit(data, positive=1)


def test_very_few_positives_give_a_warning():
    with pytest.warns(pb.FitWarning) as caught:
        res = fit(simulate(0, 3, 50))
    assert warning_codes(caught, res) == {"tiny-sample"}
    assert "3 positives and 50 biased negatives" in note_text(res, "tiny-sample")
    assert caught[0].filename.endswith("helpers.py")
    assert np.isfinite(res.tidy().drop(columns="term")).all(axis=None)
    with pytest.raises(ValueError, match="1 positive and 50"):
        fit(simulate(0, 1, 50))


@pytest.mark.parametrize(
    "term", ["x1", "center(x1)", "standardize(x1)", "bs(x1, df=4)", "poly(x1, 2)"]
)
def test_missing_rows_are_dropped_first(data, term):
    data = data.assign(w=1 + data.index % 3, id=data.index // 2, unused=np.nan)
    data.loc[2, "x1"] = data.loc[170, "label"] = np.nan
    options = {"weights": "w", "groups": data["id"].to_numpy(), "n_boot": 10}
    res = fit(data, f"label ~ {term} + x2", **options)
    clean = fit(data.drop([2, 170]), f"label ~ {term} + x2", **{**options, "groups": "id"})
    close(res.params, clean.params)
    close(res.bse, clean.bse, rtol=1e-6)
    assert res.glance()["n_dropped"].item() == 2
    assert "label (1), x1 (1)" in note_text(res, "missing-values")


@pytest.mark.parametrize(
    "dtypes",
    [
        {"x1": "Float64", "n": "Int64", "b": "boolean", "g": "string"},
        {"x1": object, "n": object, "b": object, "g": object},
        {"x1": "string", "n": "string", "g": "category"},
    ],
)
def test_dtypes(data, dtypes):
    data = data.assign(n=data.index % 4, b=data.index % 3 == 0)
    formula = "label ~ x1 + n + b + g"
    other = data.astype(dtypes)
    for row, name in enumerate(dtypes):
        other.loc[row, name] = pd.NA
    res, plain = fit(other, formula), fit(data[len(dtypes) :], formula)
    pd.testing.assert_series_equal(res.params, plain.params, rtol=0, atol=1e-6)
    assert res.predict(other).isna().sum() == len(dtypes)
    close(res.predict(other).dropna(), plain.predict())


@pytest.mark.parametrize("value", [np.inf, "1.2.3", "n/a", "-inf"])
def test_a_bad_number_is_named(data, value):
    res = fit(data)
    data = data.astype({"x2": object}).set_index(data.index + 1000)
    data.loc[1017, "x2"] = value
    for use in fit, res.predict:
        with pytest.raises(ValueError, match=r"'x2' has .* in row 1017"):
            use(data)


def test_columns_that_are_no_variable(data):
    with pytest.raises(ValueError, match="'x2' is text with 210 distinct"):
        fit(data.assign(x2=data["x2"].astype(str).str.replace(".", ",")))
    with pytest.raises(ValueError, match="'x2' holds datetime"):
        fit(data.assign(x2=pd.date_range("2020", periods=210)))
    with pytest.raises(ValueError, match="2 columns named 'x1'"):
        fit(pd.concat([data, data["x1"]], axis=1))
    with pytest.raises(ValueError, match=r"missing in: x2 \(210\)"):
        fit(data.assign(x2=None))
    with pytest.raises(TypeError, match="DataFrame"):
        fit(data.to_numpy())


@pytest.mark.parametrize(
    "index", [np.arange(210) % 5, pd.MultiIndex.from_product([list("abc"), range(70)])]
)
def test_any_index(data, index):
    data["w"] = 1 + data.index % 2
    other = data.set_axis(index)
    res = fit(other, WITH_FACTOR, weights=other["w"])
    close(res.params, fit(data, WITH_FACTOR, weights="w").params)
    for result in res.predict(other), res.predict(), res.sigma, res.augment():
        assert result.index.equals(other.index)


def test_a_series_argument_is_matched_by_index(data):
    weights = pd.Series(1 + data.index % 3)
    close(fit(data, weights=weights[::-1]).params, fit(data, weights=weights.to_list()).params)
    with pytest.raises(ValueError, match="index does not match"):
        fit(data, weights=weights.set_axis(data.index + 1))


def test_predictions(data):
    res = fit(data, "label ~ bs(x1, df=4) + scale(x2) + g")
    batch = res.predict(data)
    close(res.predict(data.iloc[[5], ::-1]), batch[[5]], atol=1e-12)
    close(res.predict(data[data["g"] == "c"]), batch[data["g"] == "c"], atol=1e-12)
    assert res.predict(data[:0]).empty
    new = pd.DataFrame({"x1": [0, np.nan, 1000, -1000], "x2": [0, 0, 1000, -1000], "g": "a"})
    for which in "prob", "linear", "class":
        assert res.predict(new, which).isna().tolist() == [False, True, False, False]
        assert res.predict(new[1:2], which).isna().all()
    assert res.predict(new).dropna().between(0, 1).all()
    with pytest.raises(ValueError, match="'g' has 'z' in row 0"):
        res.predict(new.assign(g="z"))
    with pytest.raises(ValueError, match="'x2' is not in the new data"):
        res.predict(new.drop(columns="x2"))


@pytest.mark.parametrize("loss", LOSSES)
def test_a_weight_is_the_row_repeated(data, loss):
    data["w"] = np.random.default_rng(1).integers(0, 4, len(data))
    formula, options = "label ~ bs(x1, df=4) + center(x2) + g", {"loss": loss, "phi": 0.15}
    res = fit(data, formula, weights="w", **options)
    repeated = fit(data.loc[data.index.repeat(data["w"])], formula, **options)
    close(res.params, repeated.params, atol=1e-5)
    close(res.k_profile, repeated.k_profile)
    assert res.nobs == repeated.nobs


@pytest.mark.parametrize("change", [lambda x: x * 1e6, lambda x: x + 1e9, lambda x: x * -1e-9])
def test_units_have_no_say(data, change):
    other = data.assign(x1=change(data["x1"]))
    res, plain = fit(other, phi=0.1, n_boot=30), fit(data, phi=0.1, n_boot=30)
    close(res.predict(other), plain.predict(data), atol=1e-5)
    close(res.wald_test("x1, x2").statistic, plain.wald_test("x1, x2").statistic, rtol=1e-4)


@pytest.mark.parametrize("alpha", [None, 0])
@pytest.mark.parametrize("extra", ["3.7", "'same'", "2 * x1 - x2 + 1"])
def test_constant_and_aliased_columns_are_dropped_by_name(data, extra, alpha):
    data["extra"] = eval(extra, {}, data)
    res = fit(data, "label ~ x1 + x2 + extra", alpha=alpha, n_boot=0)
    pd.testing.assert_series_equal(res.params, fit(data, alpha=alpha).params, rtol=0, atol=1e-6)
    assert "'extra'" in note_text(res, "aliased")


def test_unused_levels_are_dropped_by_name(data):
    res = fit(data.assign(g=pd.Categorical(data["g"], ["none", "a", "b", "c"])), WITH_FACTOR)
    pd.testing.assert_series_equal(res.params, fit(data, WITH_FACTOR).params, rtol=0, atol=1e-6)
    assert re.search("'g'.*'none'", note_text(res, "unused-levels"))


@pytest.mark.parametrize(("level", "name"), [("z", "g = z"), ("A", "g = A")])
def test_a_level_seen_only_among_positives(data, level, name):
    data.loc[:15, "g"] = level
    res = fit(data, WITH_FACTOR)
    assert np.isfinite(res.bse).all()
    assert f"in one of the classes for '{name}'" in note_text(res, "firth")


def test_more_columns_than_rows():
    res = fit(simulate(0, 15, 15, columns=40, distance=4), "label ~ . - g", n_boot=20)
    assert len(res.params) == 41
    assert np.isfinite(res.params).all()
    assert res.conf_int().isna().all(axis=None)
    assert "complete-separation" in codes(res)


def test_factors_alone(data):
    data["g"] = np.where(data["x1"] > 1, "high", np.where(data["x1"] > 0, "mid", "low"))
    res = fit(data, "label ~ g", phi=0.2)
    assert res.predict({"g": ["low", "mid", "high"]}, "class").tolist() == [1, 1, 0]


def test_the_data_is_neither_changed_nor_tracked(data):
    before = data.copy()
    res = fit(data, WITH_FACTOR)
    pd.testing.assert_frame_equal(data, before, check_exact=True)
    data.loc[:, "x1"] = 0.0
    close(res.augment()["x1"], before["x1"], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"prior": value}, r"prior.*\(0, 1\)") for value in (0, 1, 50, np.nan, "0.5", None)],
        ({"rho": 0.6}, r"rho.*\[0, 0.5\]"),
        ({"phi": 5}, r"phi.*\[0, 1\).*percentage"),
        ({"k": 0}, r"k.*\(0, 50\]"),
        ({"k": [1, -1]}, r"k.*\(0, 50\]"),
        ({"k": []}, "empty"),
        ({"alpha": -1}, "alpha"),
        ({"n_boot": 2.5}, "n_boot"),
        ({"n_boot": 1}, "n_boot"),
        ({"rng": "a"}, "rng"),
        ({"calibrate": "no"}, "True or False"),
        ({"loss": "logistc"}, "Did you mean 'logistic'"),
        ({"solver": "L-BFGS"}, "Did you mean 'lbfgs'"),
        ({"bandwidth": "cv-ml"}, "Did you mean 'cv_ml'"),
        ({"bandwidth": [1, 2, 3]}, "each of the 2 variables"),
        ({"bandwidth": 0}, "bandwidth"),
        ({"bandwidth": {"xx1": 1}}, "Did you mean 'x1'"),
        ({"sigma": "kdee"}, "Did you mean 'kde'"),
        ({"sigma": np.full(210, 1.5)}, r"\[0, 1\]"),
        ({"sigma": np.ones(210), "bandwidth": 1}, "only to kernel densities"),
        ({"weights": np.full(210, -1)}, "frequencies"),
        ({"weights": np.full(210, 0.5)}, "frequencies"),
        ({"weights": [1, 2]}, "each of the 210 rows"),
        ({"groups": "gg"}, "Did you mean 'g'"),
        ({"groups": np.zeros(210)}, "single cluster"),
    ],
)
def test_bad_arguments(data, options, message):
    with pytest.raises(ValueError, match=message):
        fit(data, **options)


def test_the_usual_first_mistakes_name_their_remedy(data):
    with pytest.raises(TypeError, match="needs prior=, the prevalence"):
        pb.pbn(FORMULA, data)
    with pytest.raises(TypeError, match="Did you mean 'prior'"):
        pb.pu(FORMULA, data, prevalence=0.5)
    with pytest.raises(ValueError, match="Give the formula first"):
        pb.pbn(data, FORMULA, prior=0.5)


def test_a_misspelt_argument(data):
    with pytest.raises(TypeError, match="Did you mean 'prior'"):
        pb.pbn(FORMULA, data, priors=0.5)


def test_penguins():
    rows = pd.read_csv(real_data("penguins.csv")).query("`class` != 'Gentoo'")
    res = pb.pbn("class ~ . - year", rows, prior=0.44, positive="Adelie")
    assert res.nobs == len(rows.dropna())
    assert (res.predict(which="class") == rows.dropna()["class"]).mean() > 0.95
    assert "island[T.Torgersen]" in note_text(res, "complete-separation")
