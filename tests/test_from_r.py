"""Every call in the tables of docs/from-r.md runs, and gives the numbers that the page says."""

import contextlib
import re
import shutil
import subprocess
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from .helpers import ROOT, close

PAGE = (ROOT / "docs/from-r.md").read_text(encoding="utf-8")
SET_UP = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]


class Row(NamedTuple):
    """A piece of code for each package, or "" where there is none."""

    r: str
    statsmodels: str
    pbnstats: str


ROWS = [
    Row(*(cell.replace("`", "").strip() for cell in line.split("|")[1:-1]))
    for line in PAGE.splitlines()
    if line.startswith("| `")
]

#: Relative tolerances: for the same number from different solvers, for another small-sample
#: correction, and for a bootstrap standard error against a model-based one.
SAME, NEARLY, BOOTSTRAP = 1e-3, 0.01, 0.15
COEFFICIENTS = Row("coef(v)", "v.params", "v.params")
VARIANCES = Row("diag(v)", "np.diag(v)", "np.diag(v)")
VALUES = Row("v", "v", "v")
#: Text that identifies an R cell; the numbers to compare, from each cell's value `v`; a tolerance.
CHECKS = [
    ("m <- glm", COEFFICIENTS, SAME),
    ("m <- glm", Row("se(v)", "v.bse", "v.bse"), BOOTSTRAP),
    ("m2 <- update", COEFFICIENTS, SAME),
    ("weights=n", COEFFICIENTS, SAME),
    ("weights=n", Row("se(v)", "v.bse", "v.bse"), BOOTSTRAP),
    ("cbind", COEFFICIENTS, SAME),
    ("logistf", Row("c(coef(v), confint(v))", "", "[*v.params, *v.conf_int().T.stack()]"), SAME),
    ("::glmnet", COEFFICIENTS, SAME),
    # The penalties differ, so the slope of x is only near. A Gaussian fit's is a fifth as large.
    ("cv.glmnet", Row("coef(v, s='lambda.min')['x', ]", "", "v.params['x']"), 0.1),
    ("mice", Row("v$pooled$estimate", "", "v.params"), SAME),
    ("vcovHC", VARIANCES, SAME),
    ("vcovCL", VARIANCES._replace(r=""), SAME),
    ("vcovCL", VARIANCES, NEARLY),
    ("svyglm", Row("c(coef(v), se(v))", "", "[*v.params, *v.bse]"), SAME),
    ("confint", Row("v[, 2] + v[, 1]", "v[1] + v[0]", "v[1] + v[0]"), SAME),
    ("confint", Row("v[, 2] - v[, 1]", "v[1] - v[0]", "v[1] - v[0]"), BOOTSTRAP),
    ("exp(coef", Row("v", "v", "v['odds.ratio']"), SAME),
    ("logLik", VALUES, SAME),
    ("LRT", Row("v[2, 'Pr(>Chi)']", "v", "v.pvalue"), SAME),
    ("Anova", Row("v$Chisq[-1]^.5", "v.table.statistic[1:]**.5", "v.statistic**.5"), BOOTSTRAP),
    ("Hypothesis", Row("v$Chisq[2]^.5", "v.statistic**.5", "v.statistic**.5"), BOOTSTRAP),
    ("readRDS", COEFFICIENTS, SAME),
    ('type="response")', VALUES, SAME),
    ("se.fit", Row("v$fit", "v.predicted", "v.summary_frame()['mean']"), SAME),
    ("se.fit", Row("v$se.fit", "v.se", "v.summary_frame()['mean_se']"), BOOTSTRAP),
    ("avg_slopes(m)", Row("v$estimate", "", "v.margeff.sort_index()"), SAME),
    ("avg_slopes(m)", Row("", "v.margeff[-1]", "v.margeff['x']"), SAME),
    ("avg_slopes(m, by", Row("sort(v$estimate)", "", "sorted(v.margeff)"), SAME),
    ("avg_comparisons", Row("v$estimate", "", "v.estimate"), SAME),
    ("emmeans", Row("summary(v)$estimate", "-v.result_frame.coef", "v.difference"), SAME),
    ("pROC::auc", Row("v", "", "v.table.estimate['auc']"), SAME),
    ("roc.test", Row("v$p.value", "", "v.pairwise['p.value']"), SAME),
    ("paired=TRUE)", Row("v$p.value", "", "v.pairwise['p.value'][0]"), SAME),
    ("conf.level", Row("", "v[0]", "v.pairwise['p.tost'][0]"), SAME),
    ("conf.level", Row("all(abs(v$conf.int) < 1)", "", "v.pairwise['p.tost'][0] < 0.05"), SAME),
    ("friedman", Row("v$p.value", "", "v.pvalue"), SAME),
    ("Nemenyi", Row("na.omit(c(v$p.value))", "", "v"), SAME),
]


def find(text):
    (row,) = (row for row in ROWS if text in row.r)
    return row


def checks_in(package):
    return [
        pytest.param(find(text), numbers, rtol, id=text)
        for text, numbers, rtol in CHECKS
        if getattr(numbers, package) and getattr(find(text), package)
    ]


@pytest.fixture(scope="module")
def names():
    """Return the names that the page's set-up defines."""
    namespace = {}
    exec(SET_UP, namespace)
    return namespace


@pytest.fixture(scope="module")
def values(names, tmp_path_factory):
    """Run the Python cells in the page's order, and return each one's value by its code."""
    found = {}
    with contextlib.chdir(tmp_path_factory.mktemp("python")):
        for cell in filter(None, (cell for row in ROWS for cell in row[1:])):
            exec(f"v = {cell}", names)
            found[cell] = names["v"]
    return found


def python_numbers(code, value):
    return np.ravel(eval(code, {"np": np, "v": value}))


def r_code(row, numbers="NULL"):
    """Return R code that runs a row's call, or its several calls, and then gives `numbers`."""
    return f"v <- list({row.r}); v <- if (length(v) == 1) v[[1]] else v; {numbers}"


@pytest.fixture(scope="module")
def run_r(names, tmp_path_factory):
    """Run all the R code in one process, and return a function that looks up its numbers."""
    if not shutil.which("Rscript"):
        pytest.skip("needs Rscript")
    folder = tmp_path_factory.mktemp("r")
    codes = [r_code(row) for row in ROWS]
    codes += [r_code(find(text), numbers.r) for text, numbers, _ in CHECKS if numbers.r]
    tables = {name: names[name] for name in ("d", "new", "scores")}
    tables["imputed"] = pd.concat(t.assign(imputation=i) for i, t in enumerate(names["imputed"]))
    tables["cells"] = pd.DataFrame({"code": codes})
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "formula.txt").write_text(names["f"] + "\n", encoding="utf-8")
    subprocess.run(["Rscript", ROOT / "tests/reference/from_r.R"], cwd=folder, check=True)
    results = pd.read_csv(folder / "results.csv", dtype=str, na_filter=False).set_axis(codes)

    def look_up(code):
        status, output = results.loc[code]
        if status == "skipped":
            pytest.skip(output)
        assert status == "ran", output
        return np.array(output.split(), float)

    return look_up


def test_every_python_cell_runs(values):
    assert len(ROWS) == PAGE.count("\n| ") - PAGE.count("\n| R |")
    assert all(row.pbnstats in values for row in ROWS)


@pytest.mark.parametrize(("row", "numbers", "rtol"), checks_in("statsmodels"))
def test_statsmodels_agrees(values, row, numbers, rtol):
    expected = python_numbers(numbers.statsmodels, values[row.statsmodels])
    close(python_numbers(numbers.pbnstats, values[row.pbnstats]), expected, rtol=rtol)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.r)
def test_every_r_cell_runs(run_r, row):
    run_r(r_code(row))


@pytest.mark.parametrize(("row", "numbers", "rtol"), checks_in("r"))
def test_r_agrees(values, run_r, row, numbers, rtol):
    expected = run_r(r_code(row, numbers.r))
    close(python_numbers(numbers.pbnstats, values[row.pbnstats]), expected, rtol=rtol)


@pytest.mark.parametrize("function", ["svyglm", "::glmnet", "cv.glmnet"])
def test_r_calls_that_are_gaussian_by_default_name_their_family(function):
    """This much can be checked without R."""
    assert re.search(r'family=("binomial"|quasibinomial)', find(function).r)


def test_statsmodels_logit_ignores_frequency_weights_and_hc3(names):
    logit, f, d = names["smf"].logit, names["f"], names["d"]
    with pytest.warns(UserWarning, match="freq_weights"):
        close(logit(f, d, freq_weights=d.n).fit().params, logit(f, d).fit().params)
    close(logit(f, d).fit(cov_type="HC3").bse, logit(f, d).fit(cov_type="HC0").bse)
