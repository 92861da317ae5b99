"""What effects and shares are averaged over, and how each variable is changed."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit

import pbnstats as pb

from ..helpers import close, codes, family, note_text

PRIOR = 0.028
SHIFT = 1.5


def draw(rng, n, prior):
    y = rng.random(n) < prior
    return pd.DataFrame({"x": rng.standard_normal(n) + SHIFT * y, "y": y.astype(int)})


def posterior(x, prior):
    return expit(SHIFT * x - SHIFT**2 / 2 + np.log(prior / (1 - prior)))


def true_margin(prior):
    def weighted_slope(x):
        p = posterior(x, prior)
        density = prior * stats.norm.pdf(x, SHIFT) + (1 - prior) * stats.norm.pdf(x)
        return density * SHIFT * p * (1 - p)

    return integrate.quad(weighted_slope, -10, 10)[0]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    n = 500
    rows = pd.DataFrame({"x": rng.standard_normal(n), "k": rng.integers(1, 6, n)})
    rows["v"] = np.exp(rng.uniform(np.log(1e-4), np.log(5000), n))
    rows["g"] = rng.choice(["a", "b", "c"], n)
    rows["above"] = rows["x"] + rng.uniform(0.01, 1, n)
    score = rows["x"] + 0.3 * (rows["k"] - 3) - 0.1 * np.log(rows["v"])
    return rows.assign(y=(rng.random(n) < expit(score)).astype(int))


@pytest.mark.parametrize("method", ["pn", "pbn", "pu", "upu", "single", "pubn", "pconf"])
def test_margins_are_those_of_the_population(method):
    rng = np.random.default_rng(1)
    prior = PRIOR if method in ("pn", "pbn") else 0.2
    cases, controls = draw(rng, 4000, 1), draw(rng, 4000, 0)
    population = draw(rng, 8000, prior)
    options = {"prior": prior, "n_boot": 2}
    if method == "pconf":
        res = pb.pconf("r ~ x", cases.assign(r=posterior(cases["x"], prior)), n_boot=2)
    elif method == "single":
        population["y"] *= rng.random(8000) < 0.7
        res = pb.upu("y ~ x", population, sampling="single", **options)
    elif method in ("pu", "upu"):
        res = getattr(pb, method)("y ~ x", pd.concat([cases, population.assign(y=0)]), **options)
    else:
        own = {"unlabeled": population, "rho": 0.4, "tau": 0.7} if method == "pubn" else {}
        own |= {"k": 1, "calibrate": False, "sigma": "classifier"} if method == "pbn" else {}
        res = getattr(pb, method)("y ~ x", pd.concat([cases, controls]), **options, **own)
    # The mean over the rows themselves is a quarter higher, or more.
    close(res.get_margeff().margeff, true_margin(prior), rtol=0.1)


def test_typical_rows_and_shares_are_those_of_the_population():
    rows = draw(np.random.default_rng(2), 1000, 0.5)
    res = pb.pn("y ~ x", rows, prior=0.2, n_boot=2)

    def mean(values, prior=0.2):
        return values.groupby(rows["y"]).mean() @ [1 - prior, prior]

    p = res.predict()
    close(res.get_margeff().margeff, mean(p * (1 - p)) * res.params["x"])
    close(res.get_margeff("mean").margeff, res.get_margeff({"x": mean(rows["x"])}).margeff)
    median = min(x for x in rows["x"].sort_values()[250:450] if mean(rows["x"] <= x) >= 0.5)
    close(res.get_margeff("median").margeff, res.get_margeff({"x": median}).margeff)
    other = res.sensitivity(prior=[0.4], n_boot=0).table.iloc[1]
    called = res.update(prior=0.4).predict(which="class")
    close(other["positive"], mean(called, 0.4))
    close(other["changed"], mean(called != res.predict(which="class"), 0.4))


def test_a_weight_is_so_many_rows_in_the_shares(rows):
    weights = 1 + 3 * (rows["x"] > 0)
    tables = [
        pb.pn("y ~ x", data, weights=w, n_boot=0).sensitivity(prior=[0.3]).table
        for data, w in ((rows, weights), (rows.loc[rows.index.repeat(weights)], None))
    ]
    close(*(table[["positive", "changed"]] for table in tables))


@pytest.mark.parametrize("model", ["linear", "rbf"])
@pytest.mark.parametrize("term", ["C(k.astype(int))", "C(k.astype(str))", "C(k) + k:x"])
def test_a_number_that_enters_as_levels_has_contrasts(rows, term, model):
    res = pb.pn(f"y ~ x + {term}", rows, model=model, n_boot=2)
    means = np.array([res.predict(rows.assign(k=k)).mean() for k in range(1, 6)])
    close(res.get_margeff().margeff[[f"k[T.{k}]" for k in range(2, 6)]], means[1:] - means[0])
    typical = {"x": rows["x"].mean(), "k": rows["k"].mode()[0]}
    close(res.get_margeff("mean").margeff, res.get_margeff(typical).margeff)
    assert [tick.get_text() for tick in res.plot_effect("k").get_xticklabels()] == list("12345")


@pytest.mark.parametrize(
    ("term", "values"),
    [("C(np.minimum(k, 3))", {"2": 2, "3": 5}), ("C(k % 3)", {"1": 4, "2": 2})],
)
def test_values_gathered_into_levels(rows, term, values):
    res = pb.pn(f"y ~ {term}", rows, n_boot=2)
    found = res.get_margeff(which="linear").margeff
    assert list(found.index) == [f"k[T.{level}]" for level in values]
    close(found, res.params[1:])


@pytest.mark.parametrize("term", ["I(k.astype(int))", "np.trunc(k + 0.5)", "floor(k)"])
def test_a_staircase_has_the_slope_of_its_steps(rows, term):
    res = pb.pn(f"y ~ {term}", rows, n_boot=2)
    close(res.get_margeff(which="linear").margeff, res.params[1:])
    assert "'k'" in note_text(res.get_margeff(), "wide-step")


def step(x):
    return np.heaviside(x, 0)


def ramp_with_step(x):
    return x + 0.01 * step(x)


def is_two(k):
    return k == 2


def cut(x):
    """A continuous function under the name of one that jumps."""
    return np.tanh(x)


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(x > 0)", lambda x, k: step(x)),
        ("step(x)", lambda x, k: step(x)),
        ("ramp_with_step(x)", lambda x, k: ramp_with_step(x)),
        ("np.trunc(x)", lambda x, k: np.trunc(x)),
        ("round(x, 4)", lambda x, k: x.round(4)),
        ("ifelse(k == 5 & x > 1.5, 1, 0)", lambda x, k: (k == 5) * step(x - 1.5)),
    ],
)
def test_a_jump_gets_a_wide_step_however_it_is_written(rows, term, values):
    res = pb.pn(f"y ~ {term}", rows, n_boot=0)
    x, half = rows["x"], rows["x"].std(ddof=0) / 2
    low, high = (x - half).clip(x.min()), (x + half).clip(None, x.max())
    slope = ((values(high, rows["k"]) - values(low, rows["k"])) / (high - low)).mean()
    effects = res.get_margeff(which="linear")
    close(effects.margeff["x"], res.params.iloc[1] * slope)
    assert "'x'" in note_text(effects, "wide-step")


@pytest.mark.parametrize(
    ("term", "derivative"),
    [
        ("I(x * (x > 0))", lambda x, k: x > 0),
        ("I(x * floor(k / 2))", lambda x, k: k // 2),
        ("cut(x)", lambda x, k: np.cosh(x) ** -2),
        ("I(1 / x)", lambda x, k: -(x**-2)),
        ("log(abs(x - k))", lambda x, k: 1 / (x - k)),
    ],
)
def test_a_term_without_a_jump_gets_its_derivative(rows, term, derivative):
    res = pb.pn(f"y ~ {term}", rows, n_boot=0)
    slope = derivative(rows["x"], rows["k"]).mean()
    close(res.get_margeff(which="linear").margeff["x"], res.params.iloc[1] * slope, rtol=1e-4)


@pytest.mark.parametrize("term", ["is_two(k)", "I(2 == k)", "I(k != 1)", "I(k %% 2 == 0)"])
def test_a_match_gets_a_contrast_however_it_is_written(rows, term):
    res = pb.pn(f"y ~ {term}", rows, n_boot=0)
    effects = res.get_margeff(which="linear").margeff
    assert list(effects.index) == ["k[T.True]"]
    close(effects, res.params[1:])


def test_symbols_in_a_name_or_a_string_make_no_jump(rows):
    odd = rows.assign(**{"v>0%": rows["v"], "g": rows["g"].replace("a", "<5%")})
    res = pb.pn("y ~ log(`v>0%`) + I(x * g.str.startswith('<'))", odd, n_boot=0)
    effects = res.get_margeff(which="linear")
    close(effects.margeff["v>0%"], res.params.iloc[1] * (1 / rows["v"]).mean(), rtol=1e-4)
    assert "wide-step" not in codes(effects)


@pytest.mark.parametrize(
    ("term", "derivative"),
    [
        ("log(v)", lambda rows: 1 / rows["v"]),
        ("I(1 / v)", lambda rows: -1 / rows["v"] ** 2),
        ("np.sqrt(v):x", lambda rows: rows["x"] / 2 / np.sqrt(rows["v"])),
        ("log(v + above - x)", lambda rows: 1 / (rows["v"] + rows["above"] - rows["x"])),
    ],
)
def test_a_derivative_is_right_on_any_scale(rows, term, derivative):
    res = pb.pn(f"y ~ v + {term}", rows, n_boot=2)
    p = res.predict()
    slopes = p * (1 - p) * (res.params["v"] + res.params.iloc[2] * derivative(rows))
    close(res.get_margeff().margeff["v"], slopes.mean(), rtol=1e-4)
    least = [rows["v"].idxmin()]
    close(res.get_margeff(rows.loc[least]).margeff["v"], slopes[least], rtol=1e-4)


def test_an_infinite_slope_is_not_averaged(rows):
    res = pb.pn("y ~ np.sqrt(z)", rows.assign(z=rows["x"].clip(0)), n_boot=2)
    assert 0 < res.get_margeff().margeff["z"] < 1
    assert "'z'" in note_text(res.get_margeff(), "wide-step")
    assert "wide-step" not in codes(res.get_margeff("mean"))


@pytest.mark.parametrize("model", ["linear", "rbf"])
def test_effects_are_those_of_predictions_on_changed_rows(rows, model):
    formula = "y ~ 0 + g * x + bs(above, df=4):k + offset(x / 3)"
    res = pb.pn(formula, rows, model=model, n_boot=2)
    for which in "prob", "linear":
        found = res.get_margeff(which=which).margeff

        def mean(which=which, **changed):
            return res.predict(rows.assign(**changed), which).mean()

        close(found["g[T.c]"], mean(g="c") - mean(g="a"))
        for name in "x", "k":
            rise = mean(**{name: rows[name] + 1e-4}) - mean(**{name: rows[name] - 1e-4})
            close(found[name], rise / 2e-4, atol=1e-5)


def test_the_size_of_a_slope_is_over_the_population():
    fit, rows, _ = family("pn")
    res = fit(rows, model="rbf", prior=0.05, n_boot=0)
    rise = res.predict(rows.assign(x1=rows["x1"] + 1e-5)) - res.predict(rows)
    size = (rise.abs() / 1e-5).groupby(rows["label"]).mean() @ [0.95, 0.05] * rows["x1"].std()
    close(float(res.summary().as_csv().splitlines()[1].split(",")[-1]), size, atol=1e-3)


@pytest.mark.parametrize("values", [(0, 1), (1, 2), (-1, 1)])
@pytest.mark.parametrize(
    ("right", "model"), [("b + x", "linear"), ("scale(b) * x", "linear"), ("b + x", "rbf")]
)
def test_a_number_with_two_values_has_the_change_between_them(values, right, model):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"high": rng.integers(0, 2, 600), "x": rng.standard_normal(600)})
    rows["y"] = rng.random(600) < expit(-2 + 4 * rows["high"] + rows["x"] / 2)
    rows["b"] = np.take(values, rows["high"])
    res = pb.pn(f"y ~ {right}", rows, model=model, cov_type="sandwich")
    low, high = (res.predict(rows.assign(b=value)) for value in values)
    effects = res.get_margeff()
    close(effects.margeff["b"], (high - low).mean() / np.ptp(values))
    assert "wide-step" not in codes(effects)
    if model == "linear":
        as_factor = pb.pn(
            f"y ~ {right.replace('scale(b)', 'b')}",
            rows.assign(b=rows["high"] == 1),
            cov_type="sandwich",
        )
        expected = as_factor.get_margeff().margeff_se["b[T.True]"]
        close(effects.margeff_se["b"] * np.ptp(values), expected, rtol=1e-4)


@pytest.mark.parametrize("kind", ["weights", "sampling_weights", "counts"])
def test_rows_that_are_given_keep_their_weights(kind):
    rng = np.random.default_rng(0)
    rows = draw(rng, 300, 0.4).assign(g=rng.choice(["a", "b"], 300))
    rows["w"] = np.where(rows["x"] > 1, 9, 1)
    if kind == "counts":
        rows = rows.assign(yes=rows["w"] * rows["y"], no=rows["w"] * (1 - rows["y"]))
        res = pb.pn("cbind(yes, no) ~ x + g", rows, n_boot=0)
    else:
        res = pb.pn("y ~ x + g", rows, n_boot=0, **{kind: "w"})
    given = rows[:100].assign(w=rows["w"].where(rows.index > 0))
    given = given if kind != "counts" else given[1:]
    repeated = rows.loc[rows.index[1:100].repeat(rows["w"][1:100]), ["x", "g"]]
    for by in None, "g":
        close(res.get_margeff(given, by=by).margeff, res.get_margeff(repeated, by=by).margeff)
    close(res.pairwise("g", at=given)["difference"], res.pairwise("g", at=repeated)["difference"])


def test_a_factor_with_many_levels_has_the_effects_and_errors_of_the_closed_form():
    rng = np.random.default_rng(0)
    rows = draw(rng, 3000, 0.5).assign(
        g=rng.integers(10, 40, 3000).astype(str).astype(object) + "L"
    )
    res = pb.pn("y ~ g + x", rows, cov_type="sandwich")
    x = np.column_stack([np.ones(3000), np.zeros((3000, 29)), rows["x"]])
    moved = [x, *(x + np.eye(31)[j] for j in range(1, 30))]
    p = np.array([expit(each @ res.params) for each in moved])
    gradients = np.array([q * (1 - q) @ each / 3000 for q, each in zip(p, moved, strict=True)])
    jacobian = gradients[1:] - gradients[0]
    effects = res.get_margeff().summary_frame().drop("x")
    close(effects["estimate"], (p[1:] - p[0]).mean(axis=1))
    variances = np.diag(jacobian @ res.cov_params().to_numpy() @ jacobian.T)
    close(effects["std.error"], np.sqrt(variances), rtol=1e-5)
