"""Formula syntax, awkward column names, and the caller's functions in a formula."""

from math import log  # noqa: F401  (must not shadow the formula's own log)

import numpy as np
import pytest

import pbnstats as pb

from ..helpers import FORMULA, close, fit, simulate


def test_dot(data):
    data = data.assign(id=[None, *map("row {}".format, range(209))], w=2)
    res = fit(data, "label ~ . - id - g", weights="w")
    assert res.params.equals(fit(data, weights="w").params)
    pairs = fit(data[["label", "x1", "x2"]], "label ~ .^2")
    assert list(pairs.params.index) == ["Intercept", "x1", "x2", "x1:x2"]


def test_a_very_long_formula():
    data = simulate(0, 20, 20, columns=600)
    assert len(pb.pn("label ~ . - g", data, solver="newton").params) == 601


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(n^2)", lambda d: d["n"] ** 2),
        ("I(n**-1)", lambda d: 1 / d["n"]),
        ("log(n)", lambda d: np.log(d["n"])),
        ("np.sqrt(n + .5)", lambda d: np.sqrt(d["n"] + 0.5)),
        ("abs(x2)", lambda d: d["x2"].abs()),
        ("x2.clip(lower=0)", lambda d: d["x2"].clip(lower=0)),
        ("I(g == 'a')", lambda d: d["g"] == "a"),
        ("ifelse(x2 > 0, 1, 0)", lambda d: d["x2"] > 0),
        ("factor(n)", lambda d: d["n"].astype(str) + "th"),
        ("as.factor(n)", lambda d: d["n"].astype(str) + "th"),
        ("C(n, Treatment(1))", lambda d: d["n"].astype(str) + "th"),
    ],
)
def test_terms(data, term, values):
    data["n"] = 1 + data.index % 4
    expected = pb.pn("label ~ x1 + z", data.assign(z=values(data)))
    close(pb.pn(f"label ~ x1 + {term}", data).predict(data), expected.predict())


def test_a_numbered_factor_is_a_factor_in_the_densities_too(data):
    data["n"] = data["g"].map({"a": 1.0, "b": 2.0, "c": 7.0})
    res = fit(data, "label ~ x1 + factor(n)")
    close(res.params, fit(data, "label ~ x1 + g").params)
    assert "factor(n)[T.7]" in res.params


@pytest.mark.parametrize("name", ["class", "C", "I", "log", "np", "Sepal.Length", "größe", "df"])
def test_awkward_bare_names(data, name):
    renamed = data.rename(columns={"x1": name})
    res = fit(renamed, f"label ~ {name} + C(g) + bs(x2, df=3)")
    close(res.params[name], fit(data, "label ~ x1 + g + bs(x2, df=3)").params["x1"])


@pytest.mark.parametrize("name", ["my col", "<b>x</b>", "a_b%", "=1+1", "a~b.c^2", "it's", "1"])
def test_quoted_names(data, name):
    renamed = data.rename(columns={"x1": name, "label": "the label"}).drop(columns="g")
    for right in f"`{name}` + x2", f'Q("{name}") + x2', ".":
        res = fit(renamed, f"`the label` ~ {right}")
        assert res.params.index[1] == name
        close(res.predict(renamed), fit(data).predict())


def test_the_callers_functions_and_constants_are_kept_as_they_were(data):
    def hinge(x, at):
        return np.maximum(x - at, 0)

    knot = 0.5
    res = pb.pn("label ~ x1 + hinge(x2, knot)", data)
    expected = pb.pn(FORMULA, data.assign(x2=hinge(data["x2"], knot))).predict()
    knot = 9
    close(res.predict(data), expected)


@pytest.mark.parametrize("right", ["x11", "log(x11)", "I(x2 * x11)", "`x11`"])
def test_a_variable_of_the_callers_is_never_a_column(data, right):
    x11 = data["x1"].to_numpy()  # noqa: F841
    with pytest.raises(ValueError, match=r"'x11' is not in data\. Did you mean 'x1'"):
        pb.pn(f"label ~ {right}", data)


def test_a_term_that_looks_at_other_rows_cannot_predict(data):
    res = fit(data, "label ~ I(x1 - x1.mean()) + x2")
    close(res.predict(), fit(data).predict())
    with pytest.raises(ValueError, match=r"other rows.*center"):
        res.predict(data[:1])


def test_centring_within_groups_is_fitted_but_not_taken_for_plain_centring(data):
    data["g"] = np.where(data["x1"].abs() > 1.5, "a", data["g"].replace("a", "b"))
    res = pb.pn("label ~ x1.groupby(g, observed=True).transform(center)", data)
    by_hand = data.assign(z=data["x1"] - data.groupby("g")["x1"].transform("mean"))
    close(res.predict(), pb.pn("label ~ z", by_hand).predict())
    with pytest.raises(ValueError, match="other rows"):
        res.predict(data[data["g"] == "b"])


def test_an_update_keeps_the_meaning_of_the_old_terms(data):
    res, expected = pb.pn("label ~ tanh(x1)", data), pb.pn("label ~ tanh(x1) + x2", data)
    tanh = np.square  # noqa: F841
    assert res.update(". ~ . + x2").params.equals(expected.params)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x1 + x2", "like 'label ~"),
        ("~ x1", "like 'label ~"),
        (None, "like 'label ~"),
        ("lable ~ x1", "Did you mean 'label'"),
        ("label ~ x1 +", "Cannot evaluate"),
        ("label ~ (x1 + x2", "Cannot evaluate"),
        ("label ~ x1 ~ x2", "one ~"),
        ("label ~ x1 x2", "backticks"),
        ("label ~ 2x1", "'2 x1'"),
        ("label ~ x1 + label", "both sides"),
        ("label ~ x1 + class", "'class' is not in data"),
        ("label ~ . - idd", "'idd' is not in data"),
        ("label ~ lgo(x1)", "Did you mean 'log'"),
        ("label ~ log(x1)", r"'log\(x1\)' has nan in row 2"),
        ("label ~ log(g)", r"at 'log\(g\)'"),
        ("label ~ bs(x1, df=1)", "df must be at least 3"),
        ("label ~ 1", "at least one variable"),
        ("label ~ 0", "nothing to fit"),
        ("label ~ x1 - 1", "calibrate=False"),
    ],
)
def test_bad_formulas(data, formula, message):
    with pytest.raises(ValueError, match=message) as caught:
        fit(data, formula)
    assert "_column" not in str(caught.value)


def test_dummies_in_place_of_an_intercept_give_the_same_rule(data):
    without = fit(data, "label ~ 0 + g + x1", phi=0.1)
    close(without.predict(), fit(data, "label ~ g + x1", phi=0.1).predict())
    by_hand = (
        without.params[data["g"].map("g[{}]".format)].to_numpy() + without.params["x1"] * data["x1"]
    )
    close(without.predict(which="linear"), by_hand)
