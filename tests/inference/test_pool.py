"""`pool`: Rubin's rules over fits to imputed data sets."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pbnstats as pb
from tests.helpers import ROOT, close, codes, words

REFERENCE = ROOT / "tests" / "reference"
FORMULA = "y ~ g + a + I(a^2) + s"
ENDS = ["conf.low", "conf.high"]


@pytest.fixture(scope="module")
def sets():
    long = pd.read_csv(REFERENCE / "pooling_rows.csv")
    return [rows.reset_index(drop=True) for _, rows in long.groupby(".imp")]


def pooled_fits(sets, formula=FORMULA, method=pb.pn, **options):
    return pb.pool(method(formula, rows, **{"cov_type": "sandwich", **options}) for rows in sets)


@pytest.fixture(scope="module")
def pooled(sets):
    return pooled_fits(sets, alpha=0)


def test_the_coefficient_table_equals_that_of_mice_and_mitools(pooled):
    expected = pd.read_csv(REFERENCE / "pooling.csv")
    found = pooled.tidy()
    assert list(found) == list(expected)[:-1]
    close(found.iloc[:, 1:], expected.iloc[:, 1:-1], rtol=1e-5)
    close(pooled.bse, expected["mitools"], rtol=1e-6)
    close(pooled.params, expected["estimate"])
    close(pooled.conf_int(), expected[ENDS])
    close(pooled.pvalues, expected["p.value"])
    close(pooled.tidy(exponentiate=True)[ENDS], np.exp(expected[ENDS]))


def test_joint_tests_equal_the_d1_of_mice(pooled):
    expected = pd.read_csv(REFERENCE / "pooling_tests.csv", index_col=0)
    close(pooled.anova().loc["g"], expected.loc["g"], rtol=1e-5)
    close(pooled.anova().loc["s", "p.value"], pooled.pvalues["s"])
    by_name = {line.split(",")[0]: line for line in pooled.table().as_csv().splitlines()}
    for name in "ga":
        p_value = expected.loc[name, "p.value"]
        assert by_name[name].endswith(f"{p_value:.3f}" if p_value > 0.001 else "<0.001")


def test_a_risk_ratio_is_pooled_on_the_log_scale(pooled):
    expected = pd.read_csv(REFERENCE / "pooling_contrast.csv")
    close(pooled.contrast({"a": (-1, 1)}, scale="risk_ratio")[list(expected)], expected, rtol=1e-4)
    unit = pooled.contrast({"s": (1, 2)}, by="g")
    close(unit[ENDS], np.tile(np.exp(pooled.conf_int().loc["s"]), (3, 1)))


def test_predictions_are_those_of_the_pooled_coefficients(pooled, sets):
    new = pd.DataFrame({"g": ["v", "u", "u"], "a": [2, 0, np.nan], "s": 1.0}, [7, 8, 9])
    scores = pooled.params @ np.array([[1, 1, 0, 2, 4, 1], [1, 0, 0, 0, 0, 1], [np.nan] * 6]).T
    close(pooled.predict(new), expit(scores), equal_nan=True)
    assert pooled.predict(new[:2], "class").to_dict() == {7: 1, 8: 0}
    own = [pb.pn(FORMULA, rows, alpha=0, n_boot=0).predict(which="linear") for rows in sets]
    close(pooled.predict(which="linear"), np.mean(own, axis=0))


def test_the_summary_and_table_say_that_they_are_pooled(pooled, sets):
    text = words(pooled.summary())
    assert "Imputations: 5, pooled by Rubin's rules" in text
    assert "t P>|t| [0.025 0.975] df fmi" in text
    cases = np.mean([((rows["g"] == "w") & (rows["y"] == 1)).sum() for rows in sets])
    assert f"\nw,{cases:.0f}," in pooled.table().as_csv()
    assert "5 imputed data sets" in repr(pooled)


def test_intervals_and_tests_hold_over_a_range(sets):
    ranged = pooled_fits(sets, prior=(0.3, 0.5))
    singles = [pooled_fits(sets, prior=prior) for prior in (0.3, 0.4, 0.5)]
    for table_of in pb.PooledResults.tidy, lambda p: p.contrast({"s": (1, 2)}, scale="risk_ratio"):
        tables = [table_of(each) for each in singles]
        close(table_of(ranged)["conf.low"], np.min([t["conf.low"] for t in tables], axis=0))
        close(table_of(ranged)["conf.high"], np.max([t["conf.high"] for t in tables], axis=0))
    largest = np.max([each.anova()["p.value"] for each in singles], axis=0)
    assert (ranged.anova()["p.value"] >= largest - 1e-9).all()
    close(ranged.anova().loc["g", "p.value"], largest[0], rtol=0.1)


def test_the_default_range_of_rho_may_differ_between_imputations(sets):
    fits = [
        pb.pbn(FORMULA, rows, prior=0.4, margins={"a": 0.75}, cov_type="sandwich") for rows in sets
    ]
    assert len({each.rho_range for each in fits}) > 1
    ends, at_zero = pb.pool(fits).conf_int(), pb.pool(f.update(rho=0) for f in fits).conf_int()
    assert (ends[0] <= at_zero[0]).all()
    assert (ends[1] - ends[0] > at_zero[1] - at_zero[0]).all()
    with pytest.raises(ValueError, match="their list of margins"):
        pb.pool([fits[0], fits[1].update(margins={"s": 1.2})])


def test_clusters_set_the_complete_data_degrees_of_freedom(sets):
    fit = pb.pn(FORMULA, sets[0], groups=np.arange(240) % 24, cov_type="sandwich")
    close(pb.pool([fit, fit]).tidy()["df"], 23 * 24 / 26)


def test_equal_imputations_are_noted(sets, pooled):
    assert "equal-imputations" in codes(pooled_fits([sets[0]] * 3))
    assert "equal-imputations" not in codes(pooled)


def test_a_fit_without_valid_standard_errors_leaves_none(sets):
    apart = sets[1].assign(s=sets[1]["y"] + sets[1]["s"] / 100)
    pooled = pooled_fits([sets[0], apart], "y ~ s + g", cov_type="bootstrap", n_boot=20)
    assert pooled.bse.isna().all()
    assert pooled.anova()["p.value"].isna().all()
    assert "complete-separation" in codes(pooled)
    assert "In imputation 2" in words(pooled.summary())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ ns(a, 3)", r"different knots.*Boundary\.knots="),
        ("y ~ poly(a, 2)", "raw=True"),
        ("y ~ scale(a)", "centre or scale"),
        ("y ~ center(a) * s", "centre or scale"),
        ("y ~ cut(a, quantile(a), include.lowest=True)", "breaks"),
        ("y ~ I(a - a.mean())", "own rows"),
    ],
)
def test_terms_that_learn_from_imputed_values_are_refused(sets, formula, message):
    with pytest.raises(ValueError, match=message):
        pooled_fits(sets, formula)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ ns(a, knots=[-1, 1], Boundary.knots=[-2, 2])",
        "y ~ poly(a, 2, raw=True) + ns(s, 2)",
        "y ~ cut(a, [-9, 0, 9])",
    ],
)
def test_the_remedies_work(sets, formula):
    assert pooled_fits(sets, formula).bse.notna().all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"formula": ". ~ . - s"}, "different terms"),
        ({"prior": 0.2}, "their prior"),
        ({"positive": 0}, "their label"),
        ({"loss": "squared"}, "their loss"),
        ({"model": "rbf"}, "no coefficients"),
        ({"cov_type": "bootstrap", "n_boot": 0}, "n_boot=0"),
    ],
)
def test_fits_of_different_things_are_refused(sets, changes, message):
    first = pb.pn(FORMULA, sets[0], cov_type="sandwich")
    with pytest.raises(ValueError, match=message):
        pb.pool([first, first.update(**changes)])


def test_other_levels_are_refused(sets):
    reordered = sets[1].astype({"g": pd.CategoricalDtype(["v", "u", "w"])})
    for other in reordered, sets[1].replace({"g": {"w": "v"}}):
        with pytest.raises(ValueError, match=r"'g' has the levels 'u', 'v', 'w' in one.*merge"):
            pooled_fits([sets[0], other])


def test_pool_needs_several_fits(sets):
    fit = pb.pn(FORMULA, sets[0])
    for given in fit, [fit], [], sets:
        with pytest.raises((TypeError, ValueError), match="at least two fits"):
            pb.pool(given)


def test_saved_fits_pool_without_their_rows(sets, pooled, tmp_path):
    for j, rows in enumerate(sets):
        pb.pn(FORMULA, rows, alpha=0, cov_type="sandwich").save(tmp_path / f"{j}.pbn")
    loaded = pb.pool(map(pb.load, sorted(tmp_path.iterdir())))
    assert loaded.summary(verbose=True).as_text() == pooled.summary(verbose=True).as_text()
    with pytest.raises(ValueError, match="data=True"):
        loaded.table()
