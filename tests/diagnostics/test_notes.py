"""A fit's warnings and notes, and the tables, plots and saved files that carry them."""

import html
import pickle
import re
import warnings
from dataclasses import dataclass, replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import pbnstats as pb
from pbnstats._diagnostics.note import Affects, Severity
from pbnstats._inference.covariance import Covariance
from pbnstats._summary import findings
from pbnstats._utils.memo import Memo

from ..helpers import (
    FORMULA,
    METHODS,
    close,
    codes,
    family,
    fit,
    note_text,
    notes,
    predicts_from_rows,
    simulate,
    warning_codes,
    words,
)


def caption(ax):
    return words(" ".join(text.get_text() for text in ax.texts))


def unlabeled(prior):
    """Return 200 positives, and 2,000 unlabeled rows."""
    hidden = round(2000 * prior)
    rows = simulate(0, 200 + hidden, 2000 - hidden)
    return rows.assign(label=(rows.index < 200).astype(int))


def assert_saved_with_its_notes(res, folder):
    for data in {True, predicts_from_rows(res)}:
        res.save(folder / "fit.pbn", data=data)
        loaded = pb.load(folder / "fit.pbn")
        assert str(loaded.summary()) == str(res.summary())
        assert notes(loaded) == notes(res)


@pytest.mark.parametrize(
    ("prior", "options", "said"),
    [
        (0.02, {"loss": "sigmoid"}, "every row negative.*loss='logistic'"),
        (0.98, {"loss": "sigmoid"}, "every row positive"),
        (0.02, {"loss": "double_hinge"}, "every row negative"),
        (0.3, {"loss": "logistic", "alpha": 1e4}, "about 0.3.*Lower alpha"),
        (0.3, {"loss": "logistic", "alpha": 1e4, "model": "rbf"}, "Lower alpha"),
        (0.3, {"loss": "logistic", "alpha": 1e4, "offset": "x2"}, "Lower alpha"),
    ],
)
def test_a_constant_fit_warns(prior, options, said, tmp_path):
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.nnpu("label ~ x1", unlabeled(prior), prior=prior, n_boot=0, **options)
    assert warning_codes(caught, res) == {"constant-fit"}
    assert re.search(said, note_text(res, "constant-fit"))
    assert_saved_with_its_notes(res, tmp_path)


def test_a_fit_that_is_meant_to_be_flat_or_low_does_not_warn(data):
    pb.pn("label ~ 1", data)
    pb.pn("label ~ offset(x1)", data)
    assert not pb.pn(FORMULA, data, prior=1e-5).predict(which="class").any()
    rows = simulate(0, 3000, 3000).assign(rare=lambda rows: (rows.index == 7) * 1.0)
    assert pb.pn("label ~ rare", rows).params["rare"] > 0


def test_a_rare_outcome_gets_a_note_on_the_threshold_and_no_warning():
    prior = 0.03
    rows = simulate(0, 500, 500)
    res = fit(rows, prior=prior, n_boot=0)
    missed = f"At a threshold of 0.5 the model misses {res.fnr:.0%} of the positives."
    assert missed in note_text(res.summary(), "finds-few")
    assert "with_threshold(recall=" in note_text(res, "finds-few")
    assumptions = " ".join(findings.assumed(res._fit, None))
    assert f"the model misses {res.fnr:.1%} of the positives" in assumptions
    assert "finds-few" not in codes(fit(rows, prior=prior, phi=res.phi - 0.01, n_boot=0))


def test_probabilities_that_contradict_the_prior(tmp_path):
    rows = simulate(0, 500, 500)
    res = fit(rows, prior=0.03, phi=0.2, n_boot=3)
    mean = res.predict().groupby(rows["label"]).mean() @ [0.97, 0.03]
    said = note_text(res, "probabilities-off-prior")
    assert f"average {mean:.2g} " in said
    for text in res.summary(), res.get_margeff(), res.get_prediction(rows[:2]):
        assert said in words(text)
    assert said in caption(res.plot_effect("x1"))
    assert "probabilities-off-prior" not in codes(res.get_margeff(which="linear"))
    assert_saved_with_its_notes(res, tmp_path)
    assert "probabilities-off-prior" not in codes(res.update(phi=None, k=1, calibrate=False))
    through_origin = pb.pn("label ~ 0 + x1", rows, prior=0.03, n_boot=0)
    assert "no intercept" in note_text(through_origin, "probabilities-off-prior")


@pytest.mark.parametrize("method", METHODS)
def test_an_ordinary_fit_has_no_caveat(method):
    fit, rows, test = family(method)
    res = fit(rows, n_boot=10, loss="logistic", **({"beta": 1} if method == "nnpu" else {}))
    assert not {"prior-contradicted", "probabilities-off-prior", "large-intercept-shift"} & codes(
        res
    )
    for table in res.tidy(), res.anova(), res.get_prediction(test).conf_int():
        assert type(table) is pd.DataFrame
    assert (type(res.odds_ratios()) is pd.DataFrame) == (method != "pbn")
    assert not res.get_margeff().summary().notes


def test_odds_ratios_from_biased_negatives_say_that_they_are_not_corrected():
    rows = simulate(0, 300, 300)
    res = fit(rows, cov_type="sandwich")
    expected = [note_text(res, "unseen-negatives"), note_text(res, "use-bounds")]
    for table in res.odds_ratios(), res.contrast({"x1": (0, 1)}):
        assert table.attrs["notes"] == expected
    raked = fit(rows, margins={"x1": 0.5}, rho=0.1, cov_type="sandwich")
    for table in raked.odds_ratios(), raked.contrast({"x1": (0, 1)}):
        assert type(table) is pd.DataFrame


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: fit(simulate(0, 60, 30, distance=12), n_boot=10), "complete-separation"),
        (lambda: fit(simulate(0, 150, 15), alpha=0.01, n_boot=10), "small-sample"),
        (lambda: fit(simulate(), l1_ratio=1, alpha=0.01, n_boot=10), "lasso-no-inference"),
    ],
)
def test_distrust_goes_wherever_the_numbers_go(make, code):
    res = make()
    said = note_text(res, code)
    assert code != "small-sample" or " 15 observations" in said
    margins = res.get_margeff()
    tables = [res.tidy(), res.pvalues, res.conf_int(), res.anova(), margins.summary_frame()]
    for table in [*tables, margins.margeff, res.get_prediction().summary_frame()]:
        assert said in words(table)
        assert said in "".join(pickle.loads(pickle.dumps(table)).attrs["notes"])
    assert html.escape(said) in res.tidy()._repr_html_()
    assert said in words(margins)
    assert said in words(res.sensitivity(prior=[0.5]))
    for ax in res.plot_coef(), res.plot_effect("x1"):
        assert said in caption(ax)
    for call in res.odds_ratios, lambda: res.t_test("x1"), lambda: res.wald_test("x1, x2"):
        with pytest.warns(pb.FitWarning, match=re.escape(said)) as caught:
            call()
        assert caught[0].filename == __file__


def test_what_is_no_log_odds_says_so():
    fit, rows, _ = family("pconf")
    res = fit(rows, phi=0.3, n_boot=5)
    with pytest.warns(pb.FitWarning, match=re.escape(note_text(res, "adjusted-confidences"))):
        res.odds_ratios()
    res.t_test("x1")
    res = pb.pn("label ~ x1", simulate(), loss="sigmoid", n_boot=5)
    assert "loss-not-log-odds" in codes(res.get_margeff())
    for ax in res.plot_effect("x1"), res.plot_boundary(), res.plot_coef(plt.subplots()[1]):
        assert note_text(res, "loss-not-log-odds") in caption(ax)
        ax.figure.canvas.draw()
        assert ax.texts[0].get_window_extent().y0 >= 0


@pytest.mark.parametrize("model", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("term", "named"),
    [
        ("g", "'g = A', 'g[T.z]'"),
        ("C(g)", "'g = A', 'C(g)[T.z]'"),
        ("C(g, Sum)", "'g = A', 'g = z'"),
        ("g * np.exp(x2)", "'g = A', 'g[T.z]'"),
        ("I(g == 'z')", "\"I(g == 'z')[T.True]\""),
        ("dummy", "'dummy'"),
    ],
)
def test_separation_names_each_level_once(data, term, named, model, tmp_path):
    data.loc[:5, "g"] = "A"
    data.loc[209, "g"] = "z"
    data["dummy"] = (data["g"] == "z") * 1.0
    res = pb.pn(f"label ~ x1 + {term}", data, model=model, alpha=0.005, n_boot=0)
    assert f" by {named}:" in note_text(res, "quasi-separation")
    assert_saved_with_its_notes(res, tmp_path)


def test_the_overlap_of_many_rows_is_that_of_a_fit_to_them_all():
    rows = simulate(0, 20_000, 20_000, distance=7.2)
    theirs = sm.Logit(rows["label"], sm.add_constant(rows[["x1", "x2"]]))
    with warnings.catch_warnings(action="ignore"):
        wrong = ((theirs.fit(disp=0).predict() > 0.5) != rows["label"]).sum()
    res = pb.pn(FORMULA, rows, alpha=1e-4, n_boot=0)
    assert f" {wrong} observations" in note_text(res, "near-separation")


def test_a_prior_that_the_test_rows_contradict():
    res = pb.upu(FORMULA, unlabeled(0.4), prior=0.4, n_boot=0)
    test = simulate(1, 2800, 1200)
    test["label"] = (test.index < 2000).astype(int)
    assert type(res.pu_metrics(test)) is pd.Series
    called = res.predict(test, "class").groupby(test["label"]).mean()
    precision = 0.7 * called[1] / called[0]
    with pytest.warns(pb.FitWarning, match=f"contradict the prior.*precision {precision:.3g}"):
        assert res.pu_metrics(test, prior=0.7)["precision"] == 1


@pytest.mark.parametrize("name", ["do not trust", "Do not trust", "not log-odds"])
@pytest.mark.parametrize(("alpha", "n_warnings"), [(None, 0), (0.01, 1)], ids=["firth", "small"])
def test_the_name_of_a_column_does_not_decide_where_a_note_goes(name, alpha, n_warnings):
    def placement(column):
        rows = simulate(0, 150, 15).rename(columns={"x2": column})
        rows.loc[0, column] = np.nan
        res = pb.pn(f"label ~ x1 + `{column}`", rows, alpha=alpha, n_boot=10)
        assert column in note_text(res, "missing-values")
        with warnings.catch_warnings(record=True, action="always") as caught:
            odds_ratios = res.odds_ratios()
        assert len(caught) == n_warnings
        tables = odds_ratios, res.tidy(), res.anova(), res.get_prediction().summary_frame()
        return (
            [replace(note, text="") for note in notes(res)],
            [table.attrs.get("notes") for table in tables],
            notes(res.get_margeff()),
            caption(res.plot_coef(plt.subplots()[1])),
            warning_codes(caught, res),
        )

    assert placement(name) == placement("plain name")


def test_codes_severities_and_what_notes_affect_survive_saving(tmp_path):
    rows = simulate(0, 150, 15)
    rows.loc[0, "x1"] = np.nan
    with pytest.warns(pb.FitWarning):
        res = pb.pn(FORMULA, rows, loss="squared", alpha=1e4, n_boot=5)
    kinds = {(note.code, note.severity, note.affects) for note in notes(res)}
    assert kinds >= {
        ("constant-fit", Severity.WARNING, Affects.ESTIMATES),
        ("small-sample", Severity.CAUTION, Affects.INTERVALS),
        ("loss-not-log-odds", Severity.CAUTION, Affects.LOG_ODDS),
        ("missing-values", Severity.INFO, Affects.NOTHING),
    }
    assert_saved_with_its_notes(res, tmp_path)


def test_a_stored_warning_survives_saving(tmp_path):
    """A threshold's notes are read from the file, where most others are derived again."""
    with pytest.warns(pb.FitWarning):
        res = pb.pn(FORMULA, simulate(0, 30, 100), n_boot=0).with_threshold(recall=0.99)
    assert (notes(res)[0].code, notes(res)[0].severity) == ("too-few-for-recall", Severity.WARNING)
    assert_saved_with_its_notes(res, tmp_path)


def test_the_public_notes_are_a_tuple_of_plain_strings(data):
    summary = fit(data, n_boot=0).summary()
    assert type(summary.notes) is tuple
    assert {type(text) for text in summary.notes} == {str}
    assert summary.notes == tuple(note.text for note in notes(summary))


@dataclass(frozen=True)
class Known(Covariance):
    """A covariance that comes from no draws."""

    matrix: np.ndarray
    centre: np.ndarray
    wanted = True

    def available(self):
        return True

    def cov(self):
        return self.matrix

    def mapped(self, function):
        steps = 1e-5 * np.eye(len(self.centre))
        jacobian = (function(self.centre + steps) - function(self.centre - steps)) / 2e-5
        return Known(jacobian.T @ self.matrix @ jacobian, function(self.centre[None])[0])


def without_draws(res):
    known = Known(res._fit.covariance.cov(), res._fit.coef)
    return pb.Results(replace(res._fit, covariance=known, memo=Memo()))


def test_margins_without_draws_are_by_the_delta_method(data):
    res = without_draws(pb.pn(FORMULA, data, alpha=0, n_boot=20))
    x = sm.add_constant(data[["x1", "x2"]]).to_numpy()
    b = res.params.to_numpy()
    p = expit(x @ b)
    jacobian = np.outer(b, (p * (1 - p) * (1 - 2 * p)) @ x) + np.eye(3) * (p * (1 - p)).sum()
    variances = np.diag(jacobian @ res.cov_params().to_numpy() @ jacobian.T) / len(x) ** 2
    close(res.get_margeff().margeff_se, np.sqrt(variances[1:]), rtol=1e-5)


@pytest.mark.parametrize("options", [{"model": "rbf"}, {"alpha": 0.01}])
def test_nothing_needs_draws(data, options, tmp_path):
    res = without_draws(pb.pn(FORMULA, data, groups=np.arange(210) % 15, n_boot=5, **options))
    for word in "ootstrap", "resampled", "replicates":
        assert word not in str(res.summary())
    assert np.isfinite(res.get_margeff().margeff_se).all()
    assert "std.error" in res.sensitivity(prior=[0.6]).coefficients
    if "model" in options:
        assert not res.plot_diagnostics()[3].axison
        res.report(tmp_path / "fit.html", sensitivity=False)
    with pytest.raises(ValueError, match="no draws"):
        res.conf_int(method="percentile")
