"""Firth's penalised likelihood, against R's logistf: `reference/firth.R`."""

import pandas as pd
import pytest

import pbnstats as pb

from .helpers import ROOT, close

ROWS = pd.read_csv(ROOT / "tests" / "reference" / "firth_rows.csv")
LOGISTF = pd.read_csv(ROOT / "tests" / "reference" / "firth.csv")
CASES = list(ROWS["case"].unique())
FORMULA = "y ~ x1 + x2 + x3 + g"


def fitted(case, function=pb.pn, **options):
    weights = "w" if case == "weights" else None
    return function(FORMULA, ROWS[ROWS["case"] == case], weights=weights, **options)


def table(res, alpha=0.05):
    return res.tidy(alpha).set_index("term")


def expected(case, res):
    found = LOGISTF[LOGISTF["case"] == case]
    names = found["term"].str.replace(r"^g(.)", r"g[T.\1]", regex=True).str.strip("()")
    return found.set_axis(names).loc[res.params.index]


@pytest.mark.parametrize("case", CASES)
def test_estimates_limits_and_p_values_are_those_of_logistf(case):
    res = fitted(case)
    theirs = expected(case, res)
    close(res.params, theirs["estimate"], atol=1e-6)
    close(res.bse, theirs["error"], rtol=1e-5)
    close(res.conf_int(), theirs[["low", "high"]], atol=1e-4)
    close(res.conf_int(0.02), theirs[["low_02", "high_02"]], atol=2e-4)
    close(res.pvalues, theirs["p"], atol=1e-6)
    close(res.anova().loc["g", "p.value"], theirs["p_of_g"].iloc[0], atol=1e-6)
