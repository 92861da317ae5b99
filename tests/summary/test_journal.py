"""Tables, plots and the report, as a reader meets them."""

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

from ..helpers import FORMULA, close, fit, note_text, simulate


def cells(summary):
    header, *rows = csv.reader(io.StringIO(summary.as_csv()))
    return pd.DataFrame(rows, columns=header).set_index("")


def many_terms(n_terms):
    """Columns of very different scales, of which the last have the strongest effects."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((700, n_terms))
    label = 1 * (x @ np.linspace(0, 1, n_terms) ** 12 + rng.logistic(size=700) > 0)
    scales = np.geomspace(1, 1000, n_terms)
    return pd.DataFrame(x * scales).add_prefix("x").assign(label=label)


@pytest.fixture(scope="module")
def res():
    return pb.pn("label ~ x1 + x2 + g", simulate(), alpha=0, cov_type="sandwich")


@pytest.fixture(scope="module")
def wide():
    return pb.pn("label ~ .", many_terms(30), prior=0.5, alpha=1e-3, n_boot=30)


# Tables.


def test_odds_ratios_in_tidy_and_in_a_summary(res):
    theirs = smf.logit("label ~ x1 + x2 + g", simulate()).fit(disp=0)
    ratios, plain = res.tidy(exponentiate=True), res.tidy()
    close(ratios["estimate"], np.exp(theirs.params))
    ends = ["conf.low", "conf.high"]
    close(ratios[ends], np.exp(plain[ends]))
    same = ["term", "std.error", "statistic", "p.value"]
    assert ratios[same].equals(plain[same])
    shown = cells(res.summary(exponentiate=True, digits=2))
    assert "std err" not in shown
    assert shown["odds ratio"].tolist() == [f"{each:.2f}" for each in np.exp(theirs.params)]


def test_odds_ratios_are_refused_or_flagged_where_there_are_none():
    with pytest.raises(ValueError, match="gives no odds"):
        pb.pn(FORMULA, simulate(), loss="squared", n_boot=0).summary(exponentiate=True)
    small = pb.pn(FORMULA, simulate(0, 100, 15), alpha=0.01)
    with pytest.warns(pb.FitWarning, match=re.escape(note_text(small, "small-sample"))):
        small.tidy(exponentiate=True)


@pytest.mark.parametrize(
    ("unit", "style"), [(1e4, r"-?\d+\.\d{6}"), (1e12, r"-?\d\.\d{3}e[-+]\d+")]
)
def test_a_table_has_one_notation_and_hides_no_estimate(unit, style):
    res = pb.pn(FORMULA, simulate().eval(f"x2 = x2 * {unit}"), cov_type="sandwich")
    shown = cells(res.summary())[["coef", "std err", "[0.025", "0.975]"]]
    assert all(re.fullmatch(style, cell) for cell in shown.to_numpy().ravel())
    close(shown["std err"].astype(float), res.bse, rtol=0.05)
    assert "'x2'" in note_text(res.summary(digits=2), "rounded-away")


@pytest.mark.parametrize("digits", [-1, 2.5, 99])
def test_wrong_digits_are_refused(res, digits):
    with pytest.raises(ValueError, match="digits must be"):
        res.summary(digits=digits)


def test_fits_side_by_side(res):
    other = pb.pu("label ~ x1", pb.datasets.make_pu(), prior=0.4, n_boot=0)
    lasso = res.update(l1_ratio=1, alpha=0.01, cov_type="bootstrap")
    summary = pb.summary_col({"plain": res, "PU": other, "lasso": lasso}, digits=3)
    table = cells(summary)
    assert table.loc["x2"].tolist()[:2] == [f"{res.params['x2']:.3f}", ""]
    below = table.iloc[table.index.get_loc("x1") + 1].tolist()
    assert below[:2] == ["[{:.3f}, {:.3f}]".format(*res.conf_int().loc["x1"]), ""]
    assert table.loc["Method"].tolist() == ["pn", "pu", "pn (lasso)"]
    assert table.loc["Negatives"].tolist() == ["60", "", "60"]
    assert table.loc["Unlabeled", "PU"] == str(other.glance()["n_unlabeled"][0])
    assert summary.notes[0] == f"lasso: {note_text(lasso, 'lasso-no-inference')}"
    assert list(cells(pb.summary_col([res, res], exponentiate=True))) == ["(1)", "(2)"]
    with pytest.raises(TypeError, match="list of fits"):
        pb.summary_col(res)


def test_fits_side_by_side_share_a_row_only_where_the_meaning_is_the_same():
    rng = np.random.default_rng(0)
    rows = simulate(n_positive=200, n_negative=200).assign(g=rng.choice(list("abc"), 400))
    other = rows.assign(g=pd.Categorical(rows["g"], list("bac")))[::2]

    def labels(*fits):
        fitted = [pb.pn(f"label ~ {right}", data, n_boot=0) for right, data in fits]
        table = list(csv.reader(pb.summary_col(fitted).as_csv().splitlines()))
        start = next(j for j, row in enumerate(table) if row[:1] == ["Intercept"])
        named = [row for row in table[start + 1 : -4] if row[0]]
        return {row[0]: [j for j, cell in enumerate(row[1:], 1) if cell] for row in named}

    both = [1, 2]
    assert labels(("x1 * x2", rows), ("x2 * x1", other)) == {"x1": both, "x2": both, "x1:x2": both}
    assert labels(("g", rows), ("factor(g)", rows)) == {"g[T.b]": both, "g[T.c]": both}
    by_reference = {"g[T.b]": [1], "g[T.c] vs a": [1], "g[T.a]": [2, 3], "g[T.c] vs b": [2, 3]}
    assert labels(("g", rows), ("g", other), ("relevel(g, 'b')", rows)) == by_reference
    assert labels(("ns(x1, df=2)", rows), ("ns(x1, df=2)", other), ("ns(x1, 2)", rows)) == {
        f"ns(x1, df=2)[{j}], as in {fits}": numbers
        for fits, numbers in [("(1) and (3)", [1, 3]), ("(2)", [2])]
        for j in range(2)
    }


def test_a_label_cannot_carry_markup(res):
    with pytest.raises(ValueError, match="label must be"):
        res.summary().as_latex(label=r"a}\input{b")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_floating_tables_compile_fit_the_page_and_can_be_referred_to(res, tmp_path):
    summaries = [
        res.summary(),
        fit(simulate(), n_boot=20).summary(exponentiate=True, digits=2),
        pb.summary_col({"a_1 & b": res, "50%": res}, digits=2),
        res.evaluate().summary(),
        res.importance().summary(),
        res.get_margeff(by="g").summary(),
    ]
    body = "\n".join(
        summary.as_latex(caption="Risk & cost, 5% of TNFα_1", label=f"tab:fit_{j}")
        for j, summary in enumerate(summaries)
    )
    source = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "a.tex").write_text(source, encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    assert "Float too large" not in done.stdout
    assert r"\newlabel{tab:fit_5}{{6}" in (tmp_path / "a.aux").read_text()
    assert "$-$1." in body


# Plots.


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def rows_of(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("n_boot", [None, 0])
def test_the_sensitivity_plot_draws_every_slope_and_names_the_strongest(wide, n_boot):
    top = wide.sensitivity(prior=[0.4], n_boot=n_boot).plot()[0, 0]
    assert sum(line.get_linestyle() in ("-", "--") for line in top.lines) == 30 + 1  # and zero
    assert legend(top)[0] == "x29"
    assert legend(top)[20:] == ["10 weaker terms"]


def test_every_term_has_a_row_or_the_plot_says_how_many_do(wide):
    assert rows_of(wide.plot_diagnostics()[3]) == list(wide.params.index)
    wider = pb.pn("label ~ .", many_terms(60), alpha=1e-3, n_boot=10)
    draws, coefficients = wider.plot_diagnostics()[3], wider.plot_coef()
    assert "strongest 50 of 61" in draws.get_title()
    assert "50 strongest of 60" in coefficients.texts[0].get_text()
    assert {"x58", "x59"} < set(rows_of(draws)) & set(rows_of(coefficients))


@pytest.mark.parametrize(("formula", "model"), [("label ~ . - 1", "linear"), ("label ~ .", "rbf")])
def test_a_wide_saved_model_plots_its_strongest(formula, model, tmp_path):
    pb.pn(formula, many_terms(60), model=model, n_boot=0).save(
        tmp_path / "a.pbn", data=model == "rbf"
    )
    shown = rows_of(pb.load(tmp_path / "a.pbn").plot_coef())
    assert len(shown) == 50
    assert "x59" in shown


def test_draws_that_are_left_out_for_want_of_standard_errors_are_not_called_weak():
    rows = many_terms(6).assign(x0=np.arange(700) < 4)
    res = pb.pn("label ~ .", rows, loss="squared", n_boot=10)
    kept = (res.bse > 0).sum()
    assert (
        f"the {kept} of 7 terms that have standard errors" in res.plot_diagnostics()[3].get_title()
    )


@pytest.mark.parametrize("formula", ["label ~ .", "label ~ . - 1"])
def test_standardised_coefficients_are_those_of_standardised_columns(formula):
    rows = many_terms(3).eval("x1 = x1 + 40")
    res = pb.pn(formula, rows, n_boot=0)
    expected = res.params[-3:] * rows.iloc[:, :3].std(ddof=0)
    close(res.plot_coef(standardize=True).lines[0].get_xdata(), expected)
    ax = res.plot_coef(standardize=True, exponentiate=True)
    close(ax.lines[0].get_xdata(), np.exp(expected))
    assert ax.get_xscale() == "log"


def test_the_boundary_plot_shows_ties_and_the_threshold_clear_of_its_legend():
    rows = simulate(0, 300, 300).round(0)
    res = pb.pn(FORMULA, rows, n_boot=0).with_threshold(probability=0.2)
    ax = res.plot_boundary()
    counts = rows[:300].groupby(["x1", "x2"]).size()
    marks = ax.collections[0]
    close(marks.get_offsets(), counts.index.tolist())
    close(np.corrcoef(marks.get_sizes(), counts)[0, 1], 1)
    line = ax.collections[-1].get_paths()[0].vertices
    close(res.predict(pd.DataFrame(line, columns=["x1", "x2"])), 0.2)
    ax.figure.draw_without_rendering()
    _, top = ax.transData.transform((0, rows["x2"].max()))
    assert ax.get_legend().get_window_extent().y0 > top


@pytest.mark.parametrize(
    "right",
    [
        "x + factor(pmin(k, 3))",
        "factor(pmin(k, 4))",
        "x + interaction(k > 1, x > 0)",
        "log(x + 9 - k) + k",
    ],
)
def test_the_boundary_plot_keeps_to_values_that_the_terms_can_take(right):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    k = rng.binomial(5, 0.3 + 0.3 * y)
    rows = pd.DataFrame({"y": y, "k": k, "x": rng.uniform(size=400) * 4 + 2 * k + y - 8.9})
    res = pb.pn(f"y ~ {right}", rows, n_boot=0)
    ax = res.plot_boundary()
    assert "Decision boundary" in ax.get_legend_handles_labels()[1]
    if right == "factor(pmin(k, 4))":
        x, probability = ax.lines[0].get_data()
        close(probability, res.predict({"k": x.round()}))


def test_a_factor_of_a_condition_raises_no_warning_from_pandas(tmp_path):
    res = pb.pbn("label ~ x2 + factor(x1 > 1)", simulate(), prior=0.5, n_boot=0)
    res.report(tmp_path / "report.html")  # any warning is an error here
    assert "deprecated" not in (tmp_path / "report.html").read_text()


def test_the_curve_of_a_rare_outcome_is_not_flattened():
    ax = pb.pn("label ~ x1", simulate(), prior=0.001, alpha=0, n_boot=0).plot_effect("x1")
    assert ax.lines[0].get_ydata().max() > 0.8 * ax.get_ylim()[1]


# The report.


@pytest.mark.slow
def test_the_report_opens_with_the_findings_and_folds_the_rest(wide, tmp_path):
    res = wide.with_threshold(recall=0.9)
    judged = res.evaluate()
    res.report(tmp_path / "a.html", sensitivity=res.sensitivity(prior=[0.4], n_boot=0))
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    opening, _, folded = page.partition("<details>")
    assert re.findall("<h2>(.*?)</h2>", opening) == [
        *("Findings", "Performance as a classifier", "Assumptions"),
        *("Effects", "Odds ratios", "Details"),
    ]
    assert "largest effects are x29" in opening
    assert "6 strongest of 30" in opening
    assert f"AUC is {judged.table['estimate']['auc']:.3f}" in opening
    assert "for a recall of 0.9" in opening
    assert re.findall("<summary>(.*?)</summary>", folded)[2:] == [
        "Diagnostics",
        "Sensitivity to the assumptions",
    ]
    assert not re.search(
        'alt="(Probability of being observed, by class|The weights|The k profile)"', page
    )


def test_a_report_claims_no_odds_and_no_significance_that_the_fit_lacks(tmp_path):
    rows = simulate(0, 40, 12).assign(site=lambda d: d["label"])
    res = pb.pn("label ~ x1", rows, loss="squared", groups="site", n_boot=0)
    res.report(tmp_path / "a.html", sensitivity=False)
    opening = (tmp_path / "a.html").read_text(encoding="utf-8").partition("<details>")[0]
    assert "odds ratio" not in opening.lower()
    assert "significant" not in opening
    assert "cannot be cross-validated" in opening
