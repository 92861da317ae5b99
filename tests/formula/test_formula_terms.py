"""Formula terms beyond R's model matrix: Python syntax, missing values, effects and messages."""

import datetime
import decimal
import sys

import numpy as np
import pandas as pd
import patsy
import pytest

import pbnstats as pb
from pbnstats._formula.terms import Expansion

from ..helpers import ROOT, close, codes, note_text


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    n = 400
    rows = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.normal(size=n),
            "t": rng.lognormal(size=n),
            "a": rng.random(n) < 0.5,
            "k": rng.integers(0, 4, n),
            "g": rng.choice(["n", "s", "w"], n),
            "clinic": rng.integers(0, 20, n),
        },
        index=rng.integers(0, 100, n),
    )
    rows["y"] = (rng.random(n) < 1 / (1 + np.exp(-rows["x"] - rows["z"]))).astype(int)
    gaps = rng.random((3, n)) < 0.2
    rows["u"] = rows["z"].mask(gaps[0])
    rows["w"] = rows["g"].mask(gaps[1])
    rows["v"] = rows["a"].astype(object).mask(gaps[2])
    return rows.assign(died=np.where(gaps[0], np.datetime64("NaT"), np.datetime64("2020-01-01")))


def filled(values):
    return values.fillna(0)


def above(values):
    return values > 0


def doubled(values):
    values *= 2
    return values


@pytest.mark.parametrize(
    ("term", "by_hand"),
    [
        ("u.fillna(0)", lambda d: d["u"].fillna(0)),
        ("np.isnan(u)", lambda d: d["u"].isna()),
        ("pd.notna(died)", lambda d: d["u"].notna()),
        ("np.nan_to_num(u)", lambda d: d["u"].fillna(0)),
        ("np.where(np.isnan(u), 0, u)", lambda d: d["u"].fillna(0)),
        ("w.fillna('none')", lambda d: d["w"].fillna("none")),
        ("v.fillna(False)", lambda d: d["v"].isin([True])),
        ("filled(u)", lambda d: d["u"].fillna(0)),
        ("u.fillna(quantile(u, 0.5))", lambda d: d["u"].fillna(d["u"].median())),
        ("ifelse(is.na(u), 0, center(u))", lambda d: (d["u"] - d["u"].mean()).fillna(0)),
        # Python would take each of these for false where u or w is missing.
        ("above(u)", lambda d: np.sign(d["u"])),
        ("np.where(u > 0, 1, -1)", lambda d: np.sign(d["u"])),
        ("I(above(u) | a)", lambda d: np.sign(d["u"]).mask(d["a"].to_numpy(), 1)),
        ("I((u > 0).astype(int) + 0 * is.na(u))", lambda d: np.sign(d["u"])),
        ("I(w.str.startswith('n') | False)", lambda d: d["w"].map({"n": 1, "s": 0, "w": 0})),
        ("pd.cut(z, [-1, 0, 1])", lambda d: np.sign(d["z"]).where(d["z"].abs() < 1)),
        ("cut(z, 2)", lambda d: d["z"] > (d["z"].min() + d["z"].max()) / 2),
        (
            "cut(z, quantile(z, 0:2 / 2))",
            lambda d: np.sign(d["z"] - d["z"].median()).where(d["z"] > d["z"].min()),
        ),
        ("I((z > 0) & (a))", lambda d: (d["z"] > 0) & d["a"]),
        ("I(~a)", lambda d: ~d["a"]),
        ("I(z > 0 && a)", lambda d: (d["z"] > 0) & d["a"]),
        ("g %in% c('n')", lambda d: d["g"] == "n"),
        ("I(k.astype(int) & 1)", lambda d: d["k"] % 2),
        ("I(k % 2L)", lambda d: d["k"] % 2),
        ("z.apply(lambda q: q if q > 0 else -2 * q)", lambda d: np.maximum(d["z"], -2 * d["z"])),
        ("I([q * q for q in z])", lambda d: d["z"] ** 2),
        (
            "g.map({'n': 1, 's': 2, 'w': 7}).astype(int)",
            lambda d: d["g"].map({"n": 1, "s": 2, "w": 7}),
        ),
        ("poly(z, 2)[:, 0]", lambda d: d["z"]),
        ("np.log(t, k + 2)", lambda d: np.log(d["t"]) / np.log(d["k"] + 2)),
        ("factor(g, Sum)", lambda d: d["g"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.* rows lack an input")
def test_a_term_is_the_column_made_by_hand(rows, term, by_hand):
    made = rows.assign(made=by_hand(rows))
    expected = pb.pn("y ~ x + made", made, alpha=0, n_boot=0)
    res = pb.pn(f"y ~ x + {term}", rows, alpha=0, n_boot=0)
    assert res.nobs == expected.nobs
    close(res.predict(), expected.predict())
    close(res.predict(rows), expected.predict(made), equal_nan=True)
    gap = [rows["u"].isna().argmax()]
    close(res.predict(rows.iloc[gap]), expected.predict(made.iloc[gap]), equal_nan=True)


def test_a_function_cannot_change_a_column_for_other_terms(rows):
    res = pb.pn("y ~ I(doubled(z)^2) + z", rows, alpha=0)
    close(res.params["z"], pb.pn("y ~ I(z^2) + z", rows, alpha=0).params["z"])


def test_a_column_named_np_leaves_numpy_in_reach(rows):
    res = pb.pn("y ~ np.clip(0, 1) + np.where(x > 0, np, np.log(t))", rows.assign(np=rows["z"]))
    close(res.params, pb.pn("y ~ z.clip(0, 1) + ifelse(x > 0, z, log(t))", rows).params)


def test_rows_outside_the_breaks_are_counted_and_teach_other_terms_nothing(rows):
    formula = "y ~ bs(x, df=4) + cut(z, c(-1, 0, 1)) + g"
    rows["g"] = rows["g"].mask(rows["z"] > 2, "rare")
    inside = rows["z"].abs() < 1
    res = pb.pbn(formula, rows, prior=0.5, n_boot=0)
    assert f"cut(z, c(-1, 0, 1)) ({(~inside).sum()})" in note_text(res, "missing-values")
    assert f"Rows dropped: {(~inside).sum()}" in " ".join(str(res.summary()).split())
    assert res.params.equals(pb.pbn(formula, rows[inside], prior=0.5, n_boot=0).params)


def test_an_interval_with_no_training_row_is_a_new_level(rows):
    res = pb.pn("y ~ cut(z, c(-9, 0, 9, 99))", rows)
    with pytest.raises(ValueError, match=r"not seen: it gives '\(9,99\]'"):
        res.predict({"z": 50})


@pytest.mark.parametrize("term", ["u.fillna(u.median())", "u.fillna(u.mean())"])
def test_a_gap_filled_from_other_rows_cannot_predict(rows, term):
    res = pb.pn(f"y ~ {term} + x", rows)
    assert res.nobs == len(rows)
    with pytest.raises(ValueError, match=r"other rows.*quantile"):
        res.predict(rows)


def test_a_gap_can_be_filled_in_new_rows_though_the_fit_had_none(rows):
    res = pb.pbn("y ~ x + z.fillna(0)", rows, prior=0.5, unseen="anywhere", bandwidth=[0.4, 0.4])
    plain = pb.pbn("y ~ x + z", rows, prior=0.5, unseen="anywhere", bandwidth=[0.4, 0.4])
    close(res.params, plain.params)
    close(res.predict({"x": 0, "z": np.nan}), plain.predict({"x": 0, "z": 0}), atol=0.01)


def test_effects_are_those_of_a_variable_that_is_present(rows):
    res = pb.pn("y ~ x + ifelse(is.na(u), 0, u) + is.na(u) + addNA(w)", rows)
    effects = res.get_margeff(which="linear").margeff
    close(effects["u"], res.params["ifelse(is.na(u), 0, u)"])
    close(effects["w[T.s]"], res.params["addNA(w)[T.s]"])
    assert "is.na(u)[T.True]" in effects
    assert "wide-step" not in codes(res.get_margeff())
    assert len(res.plot_boundary().collections[0].get_offsets()) < (rows["y"] == 1).sum()
    low, high = res.plot_effect("u").lines[0].get_ydata()[[0, -1]]
    assert low < 0.2 < 0.8 < high


def test_an_effect_can_switch_on_a_variable_that_is_missing(rows):
    rows["packs"] = rows["t"].where(rows["a"])
    res = pb.pn("y ~ x + a + ifelse(a, packs, 0)", rows)
    assert res.nobs == len(rows)
    effects = res.get_margeff(which="linear").margeff
    assert list(effects.index) == ["x", "a[T.True]", "packs"]
    packs = rows["packs"].fillna(rows["packs"].quantile(interpolation="lower")).mean()
    close(effects["a[T.True]"], res.params["a[T.True]"] + res.params.iloc[-1] * packs)


@pytest.mark.parametrize("term", ["I(k == 2)", "I(k %in% c(1, 2))"])
def test_the_effect_of_a_match_is_a_contrast(rows, term):
    res = pb.pn(f"y ~ x + {term}", rows)
    close(res.get_margeff(which="linear").margeff["k[T.True]"], res.params[f"{term}[T.True]"])


@pytest.mark.parametrize(
    ("level", "later"),
    [
        (lambda k: decimal.Decimal("1.1") * k, float),
        (lambda k: datetime.date(2020, 1, 1 + k), pd.Timestamp),
        (lambda k: pd.Timestamp(2020, 1, 1 + k), pd.Timestamp.date),
        (lambda k: 2**60 + k, decimal.Decimal),
    ],
)
def test_a_factor_of_any_type_predicts_from_any_equal_type(rows, level, later, tmp_path):
    rows["f"] = [level(k) for k in rows["k"]]
    pb.pn("y ~ x + factor(f)", rows, n_boot=0).save(tmp_path / "fit.pbn", data=True)
    res = pb.load(tmp_path / "fit.pbn")
    expected = pb.pn("y ~ x + factor(k)", rows).predict()
    close(res.predict(rows), expected)
    close(res.predict(rows.assign(f=[later(each) for each in rows["f"]])), expected)


@pytest.mark.parametrize(
    ("left", "by_hand"),
    [
        ("x > 0 & a", lambda d: (d["x"] > 0) & d["a"]),
        ("g %in% c('n', 's')", lambda d: d["g"] != "w"),
        ("is.na(u)", lambda d: d["u"].isna()),
        ("a + (x > 0) == 2", lambda d: (d["x"] > 0) & d["a"]),
        ("u > 0 | a", lambda d: np.sign(d["u"]).mask(d["a"].to_numpy(), 1)),
    ],
)
def test_the_left_side_follows_the_same_rules(rows, left, by_hand):
    expected = pb.pn("made ~ t", rows.assign(made=by_hand(rows)))
    close(pb.pn(f"{left} ~ t", rows).params, expected.params)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("I(x - mean(x))", r"center\(x\)"),
        ("I(x / sd(x))", r"scale\(x\)"),
        ("x + (1 | clinic)", "groups='clinic'"),
        ("x + (1 + x | g)", "groups='g'"),
        ("x + (x || clinic/g)", "groups='clinic'"),
        ("s(x)", r"ns\(x"),
        ("rank(x)", "Define a function"),
        ("cumsum(x)", "Define a function"),
        ("as.numerc(a)", "Did you mean 'as.numeric'"),
        ("x + outcome", "Choose from"),
        ("sqrt(t, z)", "takes 1 of these 2"),
        ("I(x * T)", "write TRUE"),
        ("I(g & a)", "compare them"),
        ("I(x:z)", r"multiply columns with \*"),
        ("x^0.5", r"I\(x\^0.5\)"),
        ("rows$x", "without its table"),
        ("x # + z", "stray #"),
        ("cbind(x, z)", "left side"),
        ("relevel(g, 'e')", "not one of the levels 'n', 's', 'w'"),
        ("cut(x, c(0, 0, 1))", "breaks must differ"),
        ("cut(x, c(10, 11))", r"missing in: cut\(x, c\(10, 11\)\)"),
        ("cut(x, 0:2, labels=c('a', 'b', 'c'))", "needs 2 labels"),
        ("ifelse(a, log(x), 0)", "not finite"),
    ],
)
def test_an_error_names_the_remedy(rows, right, message):
    with pytest.raises(ValueError, match=message):
        pb.pn(f"y ~ {right}", rows.assign(income=1))


def test_terms_come_in_patsys_order():
    rng = np.random.default_rng(0)

    def random_side(depth):
        if depth == 0 or rng.random() < 0.2:
            return str(rng.choice(["a", "b", "c", "d", "log( e+1 )", "f(g,h = -2)[ :,0]"]))
        operator = rng.choice([" + ", " + ", "*", ":", "/", " - ", "**"])
        left = random_side(depth - 1)
        if operator == "**":
            return f"({left})**{rng.integers(1, 4)}"
        right = random_side(depth - 1)
        return f"(k + {left} - {right})" if operator == " - " else f"({left}){operator}{right}"

    for right in (random_side(3) for _ in range(300)):
        terms = patsy.ModelDesc.from_formula(right).rhs_termlist
        expected = [tuple(factor.code for factor in term.factors) for term in terms]
        assert Expansion(right).terms == expected, right


def test_any_number_of_terms_leaves_the_recursion_limit_alone(monkeypatch):
    monkeypatch.delattr(sys, "setrecursionlimit")
    names = [f"_column{j}_" for j in range(19_000)]
    assert Expansion(f"({' + '.join(names)}) - {names[0]}").terms[1:] == [(n,) for n in names[1:]]
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 1500))).add_prefix("v")
    wide = pd.concat([wide, pd.DataFrame({"id": range(40), "y": wide["v0"] > 0})], axis=1)
    res = pb.pn("y ~ . - id", wide, l1_ratio=1, alpha=0.1, n_boot=0)
    assert res.params[1:].abs().idxmax() == "v0"


def test_a_saved_python_expression_keeps_its_meaning_until_it_is_updated(tmp_path):
    res = pb.load(ROOT / "tests" / "saved" / "v1-python.pbn")
    res.save(tmp_path / "again.pbn", data=True)
    new = {"x": 1.0, "a": [True, False], "b": [True, False], "k": 0, "u": [0.0, np.nan]}
    logical = res.params[["Intercept", "I(a + b)[T.True]", "I(x > 0 & a)[T.True]"]].sum()
    for model in res, pb.load(tmp_path / "again.pbn"):
        close(model.predict(new, "linear"), [logical, np.nan], equal_nan=True)
        terms = model.sensitivity(prior=[0.3], n_boot=0).coefficients["term"]
        assert set(terms) == set(res.params.index)
    assert "I(a + b)" in res.update().params
    assert res.update().nobs > res.nobs
