"""`Results.table`, and the report's use of it."""

import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import pbnstats as pb
from tests.helpers import close, codes, note_text, simulate


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(1)
    more = {"year": rng.integers(1995, 2000, 700), "smokes": rng.integers(2, size=700)}
    return simulate(0, 300, 400).assign(dose=rng.lognormal(size=700), **more)


def fit(rows, right, **options):
    return pb.pn(f"label ~ {right}", rows, **{"cov_type": "sandwich", **options})


def cells(table):
    """Return the table's rows by their names. A level's name must be unique in the table."""
    return {name: rest for name, *rest in csv.reader(io.StringIO(table.as_csv()))}


def numbers(row):
    return [float(row[2]), *map(float, row[3].split(" to "))]


def test_each_variable_has_a_row_in_the_order_of_the_formula(rows):
    res = fit(rows, "ns(x1, 3) + g + log(dose) + factor(year > 1996) + smokes + x2 + I(x2^2)")
    labels = {"x1": "Age", "year": "Year", ("g", "a"): "First", "log(dose)": "Dose (log)"}
    table = res.table(labels)
    found = cells(table)
    assert list(found) == [
        *("", "Age", "g", "First", "b", "c", "Dose (log)", "Year", "≤ 1996", "> 1996"),
        *("smokes", "0", "1", "x2"),
    ]
    assert found[""] == ["Cases", "Controls", "Odds ratio", "95% CI", "p value"]
    assert found["Age"][:4] == ["300", "400", "", ""]
    assert found["First"][2:] == ["reference", "", ""]
    assert "\n  First " in table.as_text()
    assert "Age (3 df); g (2 df); x2 (2 df)" in note_text(table, "joint-tests")
    assert not re.search(r"\[T\.|factor\(|ns\(|year", table.as_text())


def test_counts_odds_ratios_and_tests_are_those_of_statsmodels(rows):
    right = "x1 + g + smokes + dose + I(dose ** 2)"
    found = cells(fit(rows, right, alpha=0).table(digits=6, alpha=0.1))
    theirs = smf.logit(f"label ~ {right}", rows).fit(disp=False, cov_type="HC0")
    expected = np.exp(pd.concat([theirs.params, theirs.conf_int(0.1)], axis=1))
    for ours, name in ("x1", "x1"), ("b", "g[T.b]"), ("c", "g[T.c]"), ("1", "smokes"):
        close(numbers(found[ours]), expected.loc[name], rtol=0.01)  # HC3 is a little wider
    counts = pd.crosstab(rows["g"], rows["label"])[[1, 0]]
    close([found[level][:2] for level in "abc"], counts)
    joint = theirs.wald_test("g[T.b] = 0, g[T.c] = 0", scalar=True).pvalue
    close(float(found["g"][4]), joint, atol=0.01)


@pytest.mark.parametrize("right", ["C(g, Sum)", "0 + g", "ordered(g)", "C(g, Helmert)"])
def test_the_coding_of_a_factor_does_not_change_the_table(rows, right):
    assert cells(fit(rows, f"{right} + x1").table()) == cells(fit(rows, "g + x1").table())


def test_a_chosen_reference_is_marked(rows):
    res = fit(rows, "C(g, Treatment('b')) + x1")
    found = cells(res.table(digits=6))
    assert found["b"][2] == "reference"
    close(numbers(found["c"]), res.contrast({"g": ("b", "c")}).iloc[0, 1:4])


@pytest.mark.parametrize("right", ["g * x1 * smokes", "ns(x2, 2) * g + x1 * smokes + g:x1"])
def test_in_an_interaction_an_odds_ratio_is_the_populations_average(rows, right):
    res = fit(rows, right, prior=(0.05, 0.2))
    table = res.table(digits=6)
    found = cells(table)
    for name, values in ("c", {"g": "ac"}), ("x1", {"x1": (0, 1)}), ("1", {"smokes": (0, 1)}):
        expected = res.contrast({key: tuple(each) for key, each in values.items()})
        close(numbers(found[name]), expected.iloc[0, 1:4])
    assert "g; x1; smokes" in note_text(table, "averaged-over-interactions")
    assert found["g × x1"][2] == ""


def test_a_joint_test_covers_the_interactions_of_its_variable(rows):
    res = fit(rows, "g * x2 + x1")
    found = cells(res.table())
    with_g = np.eye(len(res.params))[res.params.index.str.contains("g")]
    close(float(found["g"][4]), res.wald_test(with_g).pvalue, atol=5e-4)
    close(float(found["g × x2"][4]), res.anova().loc["g:x2", "p.value"], atol=5e-4)


def test_a_sparse_level_has_its_profile_interval_and_likelihood_ratio_test(rows):
    rare = rows.assign(g=rows["g"].mask(np.arange(700) < 4, "rare"))
    res = pb.pn("label ~ x1 + g", rare)
    found = cells(res.table(digits=6))
    assert found["rare"][:2] == ["4", "0"]
    close(numbers(found["rare"]), res.odds_ratios().loc["g[T.rare]"][:3])
    close(float(found["g"][4]), res.anova().loc["g", "p.value"], atol=5e-4)


def test_frequency_weights_and_counts_give_the_table_of_the_repeated_rows(rows):
    counted = pd.crosstab([rows["g"], rows["smokes"]], rows["label"]).set_axis(
        ["no", "yes"], axis=1
    )
    res = pb.pn("cbind(yes, no) ~ g + smokes", counted.reset_index(), cov_type="sandwich")
    assert cells(res.table()) == cells(fit(rows, "g + smokes").table())


def test_what_has_no_valid_number_is_na(rows):
    table = fit(rows.assign(twice=2 * rows["x1"]), "x1 + twice + x2").table()
    found = cells(table)
    assert found["x1"][2:] == found["twice"][2:] == ["NA"] * 3
    assert "not-estimable" in codes(table)
    assert cells(fit(rows.assign(is_a=rows["g"] == "a"), "g + is_a").table())["g"][4] == "NA"
    many = rows.assign(site=np.arange(700) % 12)
    few_draws = pb.pn("label ~ x1 + factor(site)", many, n_boot=8)
    assert cells(few_draws.table())["site"][4] == "NA"
    assert cells(pb.pn("label ~ x1", rows, n_boot=0).table())[""][-1] == "Odds ratio"


def test_terms_chooses_and_orders_the_rows(rows):
    res = fit(rows, "x1 * smokes + g + I(x2^2)")
    table = res.table({"x1": "Age", "dose": "Not in the formula"}, ["I(x2^2)", "smokes:x1", "g"])
    assert list(cells(table))[1:4] == ["x2 ** 2", "Age × smokes", "g"]
    assert note_text(table, "also-adjusted") == "Also adjusted for: Age; smokes."
    assert cells(table)["b"] == cells(res.table())["b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"somkes": "Smoker"}}, "Did you mean 'smokes'"),
        ({"labels": {("g", "z"): "Last"}}, "level 'z'"),
        ({"labels": {"g": {"a": "First"}}}, "To label a level"),
        ({"labels": ["Age"]}, "must be a dict"),
        ({"terms": ["x2"]}, "not a variable or term"),
        ({"terms": []}, "no variables"),
        ({"alpha": 95}, "alpha"),
    ],
)
def test_bad_arguments_are_named(rows, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(rows, "x1 + g + smokes").table(**options)


def test_labels_stay_text_in_every_format(rows):
    table = fit(rows, "x1 + g").table({"x1": "<b>a_b%</b>", "g": "=1+1", ("g", "a"): "x|y & z"})
    assert "&lt;b&gt;a_b%" in table.as_html()
    assert "&emsp;x|y &amp; z" in table.as_html()
    assert r"| &emsp;x\|y &amp; z |" in table.as_markdown()
    assert r"\quad x\textbar{}y \& z" in table.as_latex()
    assert "'=1+1" in cells(table)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_fits_the_page(rows, tmp_path):
    res = fit(rows.assign(site=np.arange(700) % 60), "x1 * smokes + I(year > 1996) + factor(site)")
    body = res.table({"x1": "TNFα, 50% & more"}).as_latex(caption="Risk factors", label="tab:or")
    source = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "a.tex").write_text(source, encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    assert not re.search("Float too large|Overfull", done.stdout)


def test_the_report_has_the_table_and_counts_variables(rows, tmp_path):
    res = fit(rows, "ns(x1, 4) + g * x2 + factor(year > 1996)")
    res.report(tmp_path / "a.html", sensitivity=False, evaluation=False)
    opening = (tmp_path / "a.html").read_text(encoding="utf-8").partition("<details>")[0]
    assert "Variables that are significant at 5%: 2 of 4." in opening
    assert "Interactions that are significant at 5%: 0 of 1." in opening
    assert re.search(r"<table><thead>.*?</table>", res.table().as_html(), re.DOTALL)[0] in opening
    assert "[0]" not in opening
