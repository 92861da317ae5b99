"""The `Results` object: inference, predictions, the summary and plots."""

import csv
import io
import re
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import special, stats

import pbnstats as pb
from pbnstats._diagnostics.note import Affects

from ..helpers import FORMULA, affected, close, codes, fit, note_text, notes, simulate


@pytest.fixture(scope="module")
def res():
    return fit(simulate(), phi=0.1)


@pytest.fixture(scope="module")
def hostile():
    data = simulate(columns=4).drop(columns="g")
    data.columns = ["<b>x</b>", "a_b%", "=1+1", r"$\bad{$", "label"]
    data["label"] = data["label"].map({1: "<i>&", 0: "#2"})
    return fit(data.assign(**{"<script>": 1}), "label ~ .", positive="<i>&", n_boot=20)


def test_inference_follows_from_the_draws(res):
    draws, params = res.draws.to_numpy(), res.params.to_numpy()
    se = draws.std(axis=0, ddof=1)
    close(res.bse, se, rtol=1e-6)
    close(res.cov_params(), np.cov(draws.T), rtol=1e-6)
    close(res.pvalues, 2 * stats.norm.sf(np.abs(params / se)), rtol=1e-12)
    close(res.conf_int(0.1).T, stats.norm.interval(0.9, params, se))
    close(res.conf_int(method="percentile").T, np.percentile(draws, [2.5, 97.5], axis=0))
    close(res.tidy().iloc[:, 1:4].T, [params, se, params / se], rtol=1e-6)


def test_hypothesis_tests(res):
    params, cov, contrast = res.params.to_numpy(), res.cov_params().to_numpy(), np.array([0, 1, -1])
    z = (contrast @ params - 0.1) / np.sqrt(contrast @ cov @ contrast)
    for hypothesis in "x1 - x2 = 0.1", (contrast, 0.1):
        close(res.t_test(hypothesis).tvalue, z, rtol=1e-6)
        close(res.t_test(hypothesis).pvalue, 2 * stats.norm.sf(abs(z)))
    gap = params[1:] + 1
    chi2 = gap @ np.linalg.solve(cov[1:, 1:], gap)
    wald = res.wald_test("x1 = -1, x2 = -1")
    close([wald.statistic, wald.pvalue], [chi2, stats.chi2.sf(chi2, 2)], rtol=1e-6)
    assert "P>|z|" in str(res.t_test("x1"))
    with pytest.raises(ValueError, match="Cannot read the hypothesis"):
        res.t_test("x3 = 0")


def test_predictions_follow_from_params(res, data):
    score = res.params["Intercept"] + data[["x1", "x2"]] @ res.params[1:]
    rows = res.augment(data)
    close(rows[".linear"], score)
    close(rows[".prob"], special.expit(score))
    close(rows[".class"], score >= 0)


def test_results_cannot_be_changed(res):
    with pytest.raises(AttributeError):
        res.params = 0
    for name in "params", "sigma", "draws", "bandwidth":
        value = getattr(res, name)
        value.iloc[:] = -7.0
        assert (getattr(res, name).to_numpy() != -7).all()


def test_summary_states_the_fit(res, data):
    text = re.sub(" +", " ", str(res.summary(verbose=True)))
    for expected in [
        "Positives: 150",
        "Biased negatives: 60",
        "Rows dropped: 0",
        "prior = 0.5 (given)",
        "rho = 0.1 of the population (default)",
        "phi = 0.1 (given)",
        f"k*: {res.k_star:.4g}",
        f"Intercept shift: {res.intercept_shift:+.4f}",
        "False-negative rate: 0.100 (",
        "lbfgs, converged",
        "from 200 bootstrap replicates",
        f"x1 {res.params['x1']:.4f} {res.bse['x1']:.4f}",
    ]:
        assert expected in text
    plain = fit(data)
    assert [note.code for note in notes(plain)] == ["unseen-negatives", "use-bounds", "default-phi"]
    assert "res.bounds()" in note_text(plain, "use-bounds")
    assert re.search(
        r"rho = 0.3 of the population \(given\)\n.*phi = .*default",
        str(fit(data, rho=0.3, n_boot=0).summary(verbose=True)),
    )
    assert str(fit(data, k=1, calibrate=False, n_boot=0).summary()).startswith("Naive")


def test_notes_flag_trouble(data):
    distant = fit(pb.datasets.load_example("distant"), phi=0.05, alpha=1 / 600)
    assert {"k-at-edge", "complete-separation", "sigma-repeats-label"} <= codes(distant)
    assert Affects.INTERVALS in affected(distant)
    near = fit(simulate(1, 500, 100, distance=4.2), alpha=1 / 600, n_boot=0)
    assert "near-separation" in codes(near)
    assert "sigma-at-floor" in codes(fit(data, sigma=np.where(data["label"], 0.9, 0), n_boot=0))
    assert " 3 clusters" in note_text(fit(data, groups="g", n_boot=10), "few-clusters")
    assert "loss-not-log-odds" in codes(fit(data, loss="squared", n_boot=0))


def test_summary_prints_where_there_is_no_greek(res, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr("sys.stdout", stream)
    print(res.summary(verbose=True), flush=True)
    assert b"Debiasing for sigma" in stream.buffer.getvalue()


def test_names_stay_text(hostile):
    summary = hostile.summary()
    page = ElementTree.fromstring(summary._repr_html_())
    assert not {"b", "i", "script"} & {element.tag for element in page.iter()}
    assert {"<b>x</b>", "150 (label = <i>&)"} <= set(page.itertext())
    for escaped in r"a\_b\%", r"\textless{}b\textgreater{}", r"\$\textbackslash{}bad\{\$", r"\#2":
        assert escaped in summary.as_latex()
    assert summary.as_latex().isascii()
    rows = list(csv.reader(io.StringIO(summary.as_csv())))
    assert rows[4][0] == "'=1+1"
    close([row[1] for row in rows[1:]], hostile.params, atol=1e-4)


@pytest.mark.parametrize("plot", ["plot_k_profile", "plot_coef_path", "plot_coef", "plot_boundary"])
def test_plots_take_and_return_axes(hostile, plot):
    ax = plt.subplots()[1]
    options = {"x": r"$\bad{$"} if plot == "plot_boundary" else {}
    assert getattr(hostile, plot)(ax=ax, **options) is ax
    ax.figure.canvas.draw()
    assert getattr(hostile, plot)().figure is not ax.figure


def test_plots_show_the_fit(res):
    profile, phi, k_star = res.plot_k_profile().lines[:3]
    close(profile.get_xydata(), res.k_profile[["k", "fnr"]])
    assert (phi.get_ydata()[0], k_star.get_xdata()[0]) == (res.phi, res.k_star)
    ends = np.array(res.plot_coef().collections[0].get_segments())[:, :, 0]
    close(ends, res.conf_int()[1:])
    path, spread = res.plot_coef_path(), simulate()["x1"].std(ddof=0)
    k, slope = path.lines[0].get_data()
    close(slope[k == res.k_star], res.update(debias=False, alpha=1 / 210).params["x1"] * spread)
    close(path.collections[0].get_offsets()[0], [res.k_star, res.params["x1"] * spread])
    x1, x2 = res.plot_boundary().collections[-1].get_paths()[0].vertices.T
    close(res.predict({"x1": x1, "x2": x2}), 0.5)


def test_plots_at_the_edges(data):
    res = pb.pn("label ~ x1 + g", data, n_boot=0)
    assert res.plot_boundary().get_ylabel() == "Probability"
    assert res.plot_coef().get_xlabel() == "Coefficient"
    assert (res.k_star, res.sigma, res.phi, res.rho, res.k_profile) == (None,) * 5
    with pytest.raises(ValueError, match="no k"):
        res.plot_k_profile()
    with pytest.raises(ValueError, match="numeric variable"):
        pb.pn("label ~ g", data).plot_boundary()
    with pytest.raises(ValueError, match="Did you mean 'x2'"):
        pb.pn(FORMULA, data).plot_boundary(y="X2")
