"""Effects, contrasts and predictions that the training rows cannot estimate are NaN."""

import itertools

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

import pbnstats as pb
from pbnstats.estimators import PbNClassifier

from ..helpers import ROOT, close, codes

ROWS = pd.read_csv(ROOT / "tests/reference/estimability_rows.csv")
EMMEANS = pd.read_csv(ROOT / "tests/reference/estimability.csv").fillna({"by": ""})
CELLS = pd.DataFrame(itertools.product("abcd", "uvw", [0.3]), columns=["g", "h", "x"])
IS_EMPTY = (CELLS["g"] + CELLS["h"]).isin(["av", "cw", "dw"])


def fit(formula, rows=ROWS, **options):
    return pb.pn(formula, rows, **{"cov_type": "sandwich", **options})


def predicted(res, rows):
    with pytest.warns(pb.FitWarning, match="not estimable"):
        return res.predict(rows)


@pytest.mark.parametrize(("case", "expected"), list(EMMEANS.groupby(["formula", "variable", "by"])))
@pytest.mark.parametrize("adjust", ["holm", "tukey"])
def test_contrasts_are_those_of_emmeans(case, expected, adjust):
    formula, variable, by = case
    found = fit(formula).pairwise(variable, by=by or None, which="linear", adjust=adjust)
    assert list(found["first"] + " - " + found["second"]) == list(expected["contrast"])
    close(found["difference"], expected["estimate"], equal_nan=True)
    close(found["std.error"], expected["SE"], rtol=1e-4, equal_nan=True)
    close(found["p.adjusted"], expected[adjust], atol=1e-4, equal_nan=True)
    assert found[expected["estimate"].isna().to_numpy()].iloc[:, -7:].isna().all(axis=None)
    notes = " ".join(found.attrs.get("notes", ()))
    assert ("not estimable" in notes) == expected["estimate"].isna().any()
    assert "clusters" not in notes


@pytest.mark.parametrize("formula", ["y ~ g * h + x", "y ~ x + h * C(g, Sum)", "y ~ 0 + h:g + x"])
@pytest.mark.parametrize("order", ["abcd", "dbca"])
def test_no_result_depends_on_the_coding(formula, order):
    res = fit(formula, ROWS.assign(g=pd.Categorical(ROWS["g"], list(order))))
    cells = smf.logit("y ~ I(g + h) + x", ROWS).fit(disp=0)
    expected = cells.predict(CELLS[~IS_EMPTY]).reindex(CELLS.index)
    close(predicted(res, CELLS), expected, equal_nan=True)

    by_cell = expected.set_axis(pd.MultiIndex.from_frame(CELLS[["g", "h"]]))
    for _, row in res.pairwise("g", at={"x": 0.3}, by="h").iterrows():
        difference = by_cell[row["first"], row["h"]] - by_cell[row["second"], row["h"]]
        close(row["difference"], difference, equal_nan=True)


@pytest.mark.parametrize("seed", range(12))
def test_a_prediction_is_given_if_and_only_if_its_row_adds_nothing_to_the_rank(seed):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame(itertools.product("abc", "uvw", "pq"), columns=["g", "h", "k"])
    some = pd.concat([cells.iloc[[0, 9, 17]], cells.sample(6, random_state=seed)])
    rows = some.sample(400, replace=True, random_state=seed).assign(y=np.arange(400) % 2)
    rows["x"] = np.where(rows["g"] == "b", 1, rng.normal(size=400))
    new = pd.concat([cells.assign(x=1), cells.assign(x=2)], ignore_index=True)
    right = ["g * h + k", "(g + h + k) ** 2", "g * x + h * k", "0 + g:h:k + x"][seed % 4]
    x = patsy.dmatrix(right, rows)
    (candidates,) = patsy.build_design_matrices([x.design_info], new)
    rank = np.linalg.matrix_rank(x)
    adds_rank = [np.linalg.matrix_rank(np.vstack([x, row])) > rank for row in candidates]

    scale, shift = [(1, 0), (1e6, 0), (1e-4, 0), (1, 1e4)][seed // 4 + seed % 2]
    rows, new = (each.assign(x=each["x"] * scale + shift) for each in (rows, new))
    assert list(predicted(fit(f"y ~ {right}", rows), new).isna()) == adds_rank


@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0.1}, {"cov_type": "bootstrap", "n_boot": 20}, {"model": "rbf"}]
)
def test_a_mean_probability_needs_every_row_to_be_estimable(options):
    effects = fit("y ~ g * h + x", **options).get_margeff(by="h")
    table = effects.summary_frame()
    missing = {("v", f"g[T.{level}]") for level in "bcd"} | {("w", "g[T.c]"), ("w", "g[T.d]")}
    missing |= {(h, f"h[T.{level}]") for h, level in ["uv", "uw", "vw", "wv"]}
    assert set(table.index[table.isna().all(axis=1)]) == missing
    assert table.drop(list(missing)).notna().all(axis=None)
    assert "not-estimable" in codes(effects)


def test_a_slope_on_the_score_is_estimable_where_the_score_is_not():
    res = fit("y ~ g * h + x")
    empty = CELLS[IS_EMPTY]
    close(res.get_margeff(empty, which="linear").margeff["x"], res.params["x"])
    assert np.isnan(res.get_margeff(empty).margeff["x"])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_collinear_columns_have_no_effects_of_their_own(dtype):
    rng = np.random.default_rng(0)
    rows = ROWS.assign(z=rng.normal(size=len(ROWS)), w=rng.normal(size=len(ROWS)))
    rows["total"] = (rows["x"] + rows["z"]).astype(dtype)
    res, short = fit("y ~ x + z + total + w", rows), fit("y ~ x + z + w", rows)
    for which in "prob", "linear":
        effects = res.get_margeff(which=which).margeff
        assert effects[["x", "z"]].isna().all()
        close(effects["w"], short.get_margeff(which=which).margeff["w"])
    close(res.predict(rows), short.predict(rows))
    assert predicted(res, rows.assign(x=rows["x"] + 0.01)).isna().all()


@pytest.mark.parametrize("extra", ["I(2 * x)", "bs(x, df=4)", "I(x + 1e6)", "one"])
def test_a_redundant_term_withholds_nothing(extra):
    res = fit(f"y ~ x + g + {extra}", ROWS.assign(one=1))
    assert "aliased" in codes(res)
    assert res.get_margeff().summary_frame().notna().all(axis=None)
    assert res.predict(CELLS.assign(x=2.5, one=1)).notna().all()


def test_rare_features_that_coincide_by_chance_withhold_no_prediction():
    in_one_row = 1.0 * (ROWS.index == 0)
    res = fit(
        "y ~ x + word + other + never", ROWS.assign(word=in_one_row, other=in_one_row, never=0)
    )
    new = {"x": 0, "word": 0, "other": [0, 1, 0], "never": [0, 0, 1]}
    close(res.predict(new), res.predict(new)[0])
    with pytest.warns(pb.FitWarning, match="2 of 3 rows"):
        assert list(res.get_prediction(new).predicted_mean.isna()) == [False, True, True]
    effects = res.get_margeff(which="linear").margeff
    assert list(effects.index[effects.isna()]) == ["word"]


def test_a_slope_needs_its_variable_to_vary_within_the_level():
    slopes = fit("y ~ g * dose").get_margeff(by="g", which="linear").margeff.xs("dose", level=1)
    assert list(slopes.index[slopes.isna()]) == ["b"]


@pytest.mark.parametrize("data", [True, False])
def test_a_saved_model_withholds_the_same_predictions(tmp_path, data):
    fit("y ~ g * h + x").save(tmp_path / "fit.pbn", data=data)
    with pytest.warns(pb.FitWarning, match="3 of 12 rows, such as row 1,"):
        table = pb.load(tmp_path / "fit.pbn").get_prediction(CELLS).summary_frame()
    assert table[IS_EMPTY].isna().all(axis=None)
    assert table[~IS_EMPTY].notna().all(axis=None)


def test_test_rows_without_a_prediction_are_left_out_of_an_evaluation():
    res = fit("y ~ g * h + x")
    test = CELLS.sample(200, replace=True, random_state=0).assign(y=np.arange(200) % 2)
    close(res.evaluate(test).table, res.evaluate(test[~IS_EMPTY[test.index].to_numpy()]).table)


def test_a_fit_to_arrays_classifies_every_row_but_gives_it_no_interval():
    x = np.column_stack([ROWS["x"], 2 * ROWS["x"]])
    new = np.array([[1.0, 2.0], [1.0, 0.0]])
    res = pb.pn(x, ROWS["y"].to_numpy(), cov_type="sandwich")
    assert res.predict(new).notna().all()
    with pytest.warns(pb.FitWarning, match="not estimable"):
        assert list(res.get_prediction(new).se_mean.isna()) == [False, True]
    model = PbNClassifier(prior=0.5).fit(pd.DataFrame(x, columns=["a", "b"]), ROWS["y"])
    assert np.isfinite(model.predict_proba(pd.DataFrame(new, columns=["a", "b"]))).all()


def test_plots_leave_out_what_is_not_estimable(tmp_path):
    ax = fit("y ~ g * h + x").plot_effect("g", by="h", ax=Figure().subplots())
    gaps = np.isnan([line.get_ydata() for line in ax.lines[:3]]).T.ravel()
    assert list(gaps) == list(IS_EMPTY)

    # The medians of a full set of dummies are all 0, which no row is.
    dummies = ROWS.join(pd.get_dummies(ROWS["h"], dtype=float))
    res = fit("y ~ x + u + v + w", dummies)
    assert np.isfinite(res.plot_effect("x", ax=Figure().subplots()).lines[0].get_ydata()).all()
    with pytest.raises(ValueError, match="other values of 'u' are not estimable"):
        res.plot_effect("u", ax=Figure().subplots())
    res.report(tmp_path / "report.html", sensitivity=False, evaluation=False)
    page = (tmp_path / "report.html").read_text()
    assert "The probability against x" in page
    assert "The probability against u" not in page
