"""compare() against scipy, R and worked examples."""

from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import pbnstats as pb

from ..helpers import FORMULA, close, codes, fit, note_text, simulate, warning_codes

TEST = ["statistic", "p.value", "conf.low", "conf.high"]
METHODS = [
    {},
    {"method": "welch"},
    {"method": "wilcoxon"},
    {"method": "corrected", "test_ratio": 0.2},
]


@pytest.fixture
def scores():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 1)) + rng.normal([90, 89.9, 88, 89], [0.5, 0.5, 1, 0.6], (12, 4))
    return pd.DataFrame(values, columns=list("abcd"))


def pairs(found):
    return ((row["first"], row["second"], row) for _, row in found.pairwise.iterrows())


def test_paired_and_welch_are_scipys(scores):
    scores.loc[3, "b"] = np.nan
    paired, welch = pb.compare(scores, alpha=0.1), pb.compare(scores, method="welch")
    assert len(paired.pairwise) == 6
    for a, b, row in pairs(paired):
        gap = (scores[a] - scores[b]).dropna()
        expected = stats.ttest_rel(scores[a][gap.index], scores[b][gap.index])
        close(row[TEST], [*expected, *expected.confidence_interval(0.9)], rtol=1e-10)
        close(row[["n", "effect.size"]], [len(gap), gap.mean() / gap.std()])
    for a, b, row in pairs(welch):
        expected = stats.ttest_ind(scores[a].dropna(), scores[b].dropna(), equal_var=False)
        close(
            row[[*TEST, "df"]],
            [*expected, *expected.confidence_interval(), expected.df],
            rtol=1e-10,
        )
    assert ": 1" in note_text(paired, "missing-scores")
    close(paired.table[["mean", "sd", "n"]].T, scores.agg(["mean", "std", "count"]), rtol=1e-6)


def test_corrected_t_by_hand():
    # Differences 1, 2, 3, 6: mean 3, variance 14/3, and 1/4 + 1/2 in place of 1/4.
    found = pb.compare({"a": [2, 3, 4, 7], "b": [1] * 4}, method="corrected", test_ratio=0.5)
    t, margin = 3 / np.sqrt(3.5), stats.t.ppf(0.975, 3) * np.sqrt(3.5)
    close(found.pairwise.loc[0, TEST], [t, 2 * stats.t.sf(t, 3), 3 - margin, 3 + margin])


def test_wilcoxon_is_that_of_scipy_and_r(scores):
    for a, b, row in pairs(pb.compare(scores[["a", "b"]].round(), method="wilcoxon")):
        exact = stats.PermutationMethod(n_resamples=np.inf)  # with ties, not every SciPy's default
        close(row[TEST[:2]], stats.wilcoxon(scores[a].round(), scores[b].round(), method=exact))
    # wilcox.test(x, y, paired = TRUE, conf.int = TRUE)
    x = [1.83, 0.50, 1.62, 2.48, 1.68, 1.88, 1.55, 3.06, 1.30]
    y = [0.878, 0.647, 0.598, 2.05, 1.06, 1.29, 1.06, 3.14, 1.29]
    row = pb.compare({"x": x, "y": y}, method="wilcoxon").pairwise.loc[0]
    close(row[["difference", *TEST[1:], "effect.size"]], [0.46, 0.0390625, 0.01, 0.786, 35 / 45])
    assert "too-few-trials" in codes(pb.compare(scores[:4], method="wilcoxon"))


def test_holm(scores):
    found = pb.compare(scores, adjust="holm").pairwise.sort_values("p.value")
    close(
        found["p.adjusted"],
        np.maximum.accumulate(found["p.value"] * np.arange(6, 0, -1)).clip(0, 1),
    )
    p = pb.compare(scores).pairwise.set_index(["first", "second"])["p.value"]
    p = p[pb.compare(scores).best, "d"]
    assert "d" not in pb.compare(scores, alpha=1.5 * p).equivalent
    assert "d" in pb.compare(scores, alpha=1.5 * p, adjust="holm").equivalent


def test_best_equivalent_and_reference(scores):
    assert sorted(pb.compare(scores).equivalent) == ["a", "b"]
    lowest = pb.compare(scores, lower_is_better=True)
    assert (lowest.best, lowest.equivalent) == ("c", ["c"])
    against = pb.compare(scores, reference="d")
    assert (against.best, against.equivalent) == (scores.mean().idxmax(), ["d"])
    assert against.pairwise["second"].tolist() == ["d"] * 3


def test_a_method_that_skips_hard_trials_does_not_shut_out_a_better_one():
    found = pb.compare({"skips": [90, 91, 92.1], "steady": [91, 92.1, 93, 50, 50]})
    assert found.equivalent == ["skips", "steady"]


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("values", [[0.1, 0.7, 0.3, 0.9, 0.2, 0.6], [1.0] * 6, [0.0] * 6])
def test_identical_columns(options, values):
    found = pb.compare(
        {"a": values, "b": np.add(values, 3 * max(values)) - 3 * max(values)}, **options
    )
    assert found.equivalent == ["a", "b"]
    close(found.pairwise.loc[0, ["difference", *TEST[:2]]], [0, 0, 1])
    assert found.pairwise.notna().all(axis=None)
    assert "nan" not in str(found)


def test_a_constant_difference(scores):
    found = pb.compare({"a": scores["a"], "b": scores["a"] + 0.1})
    assert found.equivalent == ["b"]
    assert found.pairwise.loc[0, TEST[:2]].tolist() == [-np.inf, 0]
    assert "constant-difference" in codes(found)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"a": [1], "b": [2]}, {}, "1 trial, and a test needs at least 2"),
        ({"a": [1, 2]}, {}, "two methods"),
        ({"a": [1, 2, None, None], "b": [None, None, 1, 2]}, {}, "0 trials in common.*welch"),
        ({"a": [1, 2], "b": [1, np.inf]}, {}, "'b' has inf in row 1"),
        ({"a": [1, 2], "b": [1, 3], "s": ["x", "y"]}, {}, "by="),
        ({"a": [1, 5], "b": [1, 3], "Trial": [1, 2]}, {}, "numbers the trials"),
        ({"a": [1, 2], "b": [1, 3]}, {"method": "corrected"}, "test_ratio"),
        ({"a": [1, 2], "b": [1, 3]}, {"test_ratio": 0.2}, "applies only"),
        ({"a": [1, 2], "b": [1, 3]}, {"method": "Welsh"}, "Did you mean 'welch'"),
        ({"a": [1, 2], "b": [1, 3]}, {"reference": "B"}, "Did you mean 'b'"),
        ({"a": [1, 2], "b": [1, 3]}, {"prior": 0.5}, "applies only"),
    ],
)
def test_bad_scores(table, options, message):
    with pytest.raises(ValueError, match=message):
        pb.compare(table, **options)


def test_several_settings(scores):
    both = pd.concat([scores.assign(bias="mild"), (180 - scores).assign(bias="harsh")])
    found, alone = pb.compare(both, by="bias"), pb.compare(scores)
    assert list(found) == ["mild", "harsh"]
    assert found.best == {"mild": alone.best, "harsh": "c"}
    assert found["mild"].pairwise.equals(alone.pairwise)
    assert found["mild"].scores.equals(scores)
    assert found.table.loc["mild"].equals(alone.table)
    assert found.pairwise["setting"].tolist() == ["mild"] * 6 + ["harsh"] * 6
    row = next(line for line in found.summary().as_markdown().splitlines() if "harsh" in line)
    assert row.count("±") == 4
    assert f"**{180 - scores['c'].mean():.2f} ± {scores['c'].std():.2f}**" in row
    assert len(found.plot().get_yticks()) == 6


def test_exports_bold_the_equivalent_and_keep_names_as_text(scores):
    scores.columns = ["<i>a|b", "x_1%", "=1+1", "$*$"]
    summary = pb.compare(scores).summary(digits=1)
    cell = f"{scores['x_1%'].mean():.1f} ± {scores['x_1%'].std():.1f}"
    page = ElementTree.fromstring(summary.as_html())
    assert [b.text for b in page.iter("b")][1:] == [cell]
    assert "<i>a|b" in page.itertext()
    assert f"{cell}*" in summary.as_text()
    assert rf"| x\_1% | **{cell}** |" in summary.as_markdown()
    assert r"| &lt;i&gt;a\|b |" in summary.as_markdown()
    assert rf"x\_1\% & \textbf{{{cell}}}".replace("±", r"$\pm$") in summary.as_latex()
    assert "\n'=1+1," in summary.as_csv()
    pb.compare(scores).plot().figure.canvas.draw()


def test_plot_shows_the_intervals(scores):
    ax, found = plt.subplots()[1], pb.compare(scores, reference="c")
    assert found.plot(ax) is ax
    close(np.array(ax.collections[0].get_segments())[:, :, 0], found.pairwise[TEST[2:]])


@pytest.mark.slow
def test_false_alarms_under_the_null():
    rng = np.random.default_rng(0)
    null = pd.DataFrame(rng.normal(size=(4000, 2))).assign(run=np.arange(4000) // 10)
    for method in "paired", "welch":
        p = pb.compare(null, by="run", method=method).pairwise["p.value"]
        assert stats.kstest(p, "uniform").pvalue > 0.01


@pytest.fixture(scope="module")
def fits():
    data = simulate()
    return {"pbn": fit(data), "pn": pb.pn("label ~ I(x1 > 0.5)", data)}


def test_fits_on_test_rows(fits):
    test = simulate(1, 200, 300)
    truth = test["label"] == 1
    right = {
        name: 1.0 * (res.predict(test, "class") == test["label"]) for name, res in fits.items()
    }
    found = pb.compare(fits, test=test)
    for name, res in fits.items():
        errors = 1 - right[name][truth].mean(), 1 - right[name][~truth].mean()
        auc = roc_auc_score(truth, res.predict(test))
        close(found.table.loc[name], [right[name].mean(), *errors, auc])
    for metric, rows, sign in ("accuracy", test.index, 1), ("fnr", truth, -1), ("fpr", ~truth, -1):
        expected = stats.ttest_rel(sign * right["pbn"][rows], sign * right["pn"][rows])
        close(found[metric].pairwise.loc[0, TEST], [*expected, *expected.confidence_interval()])
    assert found.best == found.table["accuracy"].idxmax()
    assert pb.compare(fits, test=test, metric="fnr").best == found.table["fnr"].idxmin()

    # At a prior, the difference is a sum of two independent means: Welch's test.
    gap = right["pbn"] - right["pn"]
    expected = stats.ttest_ind(0.2 * gap[truth], -0.8 * gap[~truth], equal_var=False)
    close(pb.compare(fits, test=test, prior=0.2).pairwise.loc[0, TEST[:2]], expected)


def test_auc_test_is_delongs(fits):
    test = simulate(2, 40, 50)
    scores = np.array([res.predict(test) for res in fits.values()])
    wins = (1 + np.sign(scores[:, :40, None] - scores[:, None, 40:])) / 2
    cov, contrast = (
        np.cov(wins.mean(axis=2)) / 40 + np.cov(wins.mean(axis=1)) / 50,
        np.array([1, -1]),
    )
    z = contrast @ wins.mean(axis=(1, 2)) / np.sqrt(contrast @ cov @ contrast)
    auc = pb.compare(fits, test=test)["auc"]
    close(auc.pairwise.loc[0, TEST[:2]], [z, 2 * stats.norm.sf(abs(z))])
    close(auc.table["std.error"], np.sqrt(np.diag(cov)), rtol=1e-6)


def test_fits_at_the_edges(fits, data):
    test = simulate(1)
    same = pb.compare({"a": fits["pbn"], "b": fits["pbn"]}, test=test, prior=0.3)
    assert same.pairwise["p.value"].tolist() == [1] * 4
    assert "nan" not in str(same)
    gappy = test.assign(x2=test["x2"].mask(test.index < 5))
    assert pb.compare(fits, test=gappy).table.equals(pb.compare(fits, test=test[5:]).table)
    with pytest.raises(ValueError, match="not a label of the fit"):
        pb.compare(fits, test=test.assign(label=2 * test["label"] - 1))
    with pytest.raises(ValueError, match="150 and 0"):
        pb.compare(fits, test=test[:150])
    with pytest.raises(ValueError, match="disagree"):
        pb.compare({**fits, "flipped": pb.pn(FORMULA, data, positive=0)}, test=test)
    with pytest.raises(TypeError, match="test=frame"):
        pb.compare(fits)


def pu_rows(seed, single=False):
    """Return positives and unlabeled rows, from a population with 40% of positives."""
    population = simulate(seed, 400, 600, distance=2)
    if single:
        return population.assign(label=(population.index < 160).astype(int))
    return pd.concat([simulate(seed + 100, 200, 0), population.assign(label=0)], ignore_index=True)


@pytest.mark.parametrize("sampling", ["case-control", "single"])
@pytest.mark.parametrize("with_rows", [True, False])
def test_unlabeled_test_rows_are_not_scored_as_negatives(sampling, with_rows, tmp_path):
    train, test = (pu_rows(seed, sampling == "single") for seed in (0, 1))
    res = pb.nnpu(FORMULA, train, prior=0.4, sampling=sampling, n_boot=0)
    res.save(tmp_path / "fit", data=with_rows)
    fits = {"PN": pb.pn(FORMULA, train), "PU": pb.load(tmp_path / "fit")}
    with pytest.raises(ValueError, match=r"labelled 0 look like the unlabeled.*'PU'.*pu_metrics"):
        pb.compare(fits, test=test)
    stated = pb.compare(fits, test=test, negatives=True)
    close(stated.table["fpr"]["PU"], res.predict(test.query("label == 0"), "class").mean())
    assert not {"taken-as-negatives", "test-rows-ambiguous"} & codes(stated)

    labelled = simulate(2, 200, 300, distance=2)
    found = pb.compare(fits, test=labelled)
    assert found.table.equals(pb.compare(fits, test=labelled, negatives=True).table)
    assert "taken-as-negatives" in codes(found)


def test_test_rows_that_could_be_either_give_a_warning():
    res = pb.nnpu(FORMULA, pu_rows(0), prior=0.4, n_boot=0)
    with pytest.warns(pb.FitWarning) as caught:
        found = pb.compare({"a": res, "b": res}, test=pu_rows(1).iloc[np.r_[:20, 200:1200:200]])
    assert warning_codes(caught, found) == {"test-rows-ambiguous"}
    assert "negatives=True" in note_text(found, "test-rows-ambiguous")
    assert caught[0].filename == __file__
