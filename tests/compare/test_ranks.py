"""Comparisons across data sets, against R, scipy and Demšar's (2006) worked example."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pbnstats as pb
from pbnstats._cli.main import main

from ..helpers import ROOT, close, codes, note_text, words

#: Table 6 of Demšar (2006, JMLR 7): the AUC of four forms of C4.5 on 14 data sets, in thousandths.
#: His ranks part the two 975s of the last row but one, so one of them has a further digit here.
DEMSAR = pd.DataFrame(
    {
        "C4.5": [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
        "m": [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
        "cf": [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975.1, 946],
        "m+cf": [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
    }
)


def ranked(scores, **options):
    return pb.compare(scores, method="friedman", **options)


def bars(ax):
    return [tuple(line.get_xdata()) for line in ax.lines if line.get_linewidth() > 3]


def test_demsars_example():
    found = ranked(DEMSAR)
    close(found.ranks, [3.143, 2.000, 2.893, 1.964], atol=5e-4)
    close(found.critical_difference, 1.25, atol=5e-3)
    assert (found.best, found.equivalent) == ("m+cf", list(DEMSAR))
    # His 9.28 has no correction for ties: there is one of four methods, and three of two.
    correction = 1 - (60 + 3 * 6) / (14 * 4 * 15)
    close(stats.chi2.isf(found.pvalue, 3) * correction, 9.28, atol=5e-3)
    assert found.pairwise.loc[0, ["wins", "ties", "losses"]].tolist() == [2, 2, 10]

    at_ten_percent = ranked(DEMSAR, alpha=0.1)
    close(at_ten_percent.critical_difference, 1.12, atol=5e-3)
    assert at_ten_percent.equivalent == ["m", "cf", "m+cf"]
    close(bars(at_ten_percent.plot()), [(1.964, 2.893), (2.893, 3.143)], atol=5e-4)


@pytest.mark.parametrize("case", ["few", "many", "tied"])
def test_every_statistic_is_rs(case):
    scores, expected = (
        pd.read_csv(ROOT / "tests" / "reference" / name).query(f"case == {case!r}")
        for name in ("ranks_scores.csv", "ranks.csv")
    )
    found = ranked(scores.pivot(index="data", columns="method", values="score"), margin=1.5)
    close(found.pvalue, expected["friedman"], rtol=1e-9)
    close(found.critical_difference, expected["critical"], rtol=1e-6)
    close(found.pairwise["p.nemenyi"], expected["p.nemenyi"], atol=1e-7)
    columns = ["p.value", "p.adjusted", "p.lower", "p.upper", "p.tost"]
    close(found.pairwise[columns], expected[columns], rtol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_it_is_scipys_and_does_not_depend_on_order_direction_or_units(seed):
    rng = np.random.default_rng(seed)
    scores = pd.DataFrame(rng.integers(0, 6, (rng.integers(3, 20), 4)), columns=list("abcd"))
    found = ranked(scores)
    close(found.pvalue, stats.friedmanchisquare(*scores.T.to_numpy()).pvalue, rtol=1e-10)
    close(found.ranks, scores.rank(axis=1, ascending=False).mean())
    for pair in found.pairwise.itertuples():
        signs = np.sign(scores[pair.first] - scores[pair.second])
        assert [pair.wins, pair.ties, pair.losses] == [(signs == s).sum() for s in (1, 0, -1)]

    # Summing in another order leaves equal scores a rounding error apart.
    errors = (scores[::-1] / 10).assign(a=lambda rows: rows["a"] + 0.7 - 0.7)[list("dcba")]
    again = ranked(1 - errors, lower_is_better=True)
    close(again.ranks[list("abcd")], found.ranks)
    close(again.pvalue, found.pvalue)


def test_two_methods_and_all_ties():
    found = ranked({"a": [3] * 9 + [1], "b": [2] * 10})
    close(found.pvalue, stats.chi2.sf((9 - 1) ** 2 / 10, 1))
    tied = ranked({name: [1, 2, 3] for name in "abc"})
    assert (tied.pvalue, tied.equivalent) == (1, list("abc"))
    assert not tied.pairwise.isna().any(axis=None)
    assert bars(tied.plot()) == [(2, 2)]


def test_trials_are_averaged_and_add_no_data_sets():
    rng = np.random.default_rng(0)
    trials = DEMSAR.loc[DEMSAR.index.repeat(rng.integers(1, 9, 14))]
    trials = trials + rng.normal(size=trials.shape)
    found = ranked(trials.assign(table=trials.index), by="table")
    expected = ranked(trials.groupby(level=0).mean())
    close(found.pvalue, expected.pvalue, rtol=1e-12)
    assert found.table["n"].tolist() == [14] * 4
    assert "which are averaged" in str(found)
    for rows in trials, DEMSAR.rename_axis("trial"):
        with pytest.raises(ValueError, match=r"a row for each data set.*by="):
            ranked(rows)


@pytest.mark.slow
def test_false_alarms_under_the_null():
    rng = np.random.default_rng(0)
    alarms = []
    for _ in range(100):
        found = ranked(pd.DataFrame(rng.normal(size=(12, 1)) * 9 + rng.standard_t(3, (12, 3))))
        alarms.append(
            [
                found.pvalue < 0.05,
                len(found.equivalent) < 3,
                min(found.pairwise["p.adjusted"]) < 0.05,
            ]
        )
    assert (np.sum(alarms, axis=0) <= stats.binom.ppf(0.995, 100, 0.05)).all()
    assert np.sum(alarms) > 0


def test_a_reference_has_its_own_pairs():
    found = ranked(DEMSAR, reference="C4.5", alpha=0.1)
    assert found.pairwise["second"].tolist() == ["C4.5"] * 3
    close(found.pairwise["p.adjusted"].min(), 3 * found.pairwise["p.value"].min())
    assert found.equivalent == ["C4.5", "cf"]


def test_missing_scores_are_named():
    scores = DEMSAR.astype(float).assign(rare=[1000.0] * 3 + [np.nan] * 11)
    scores.loc[5, "cf"] = np.nan
    found = ranked(scores)
    assert found.pvalue == ranked(DEMSAR.drop(5)).pvalue
    assert "'rare'" in note_text(found, "not-ranked")
    left_out = note_text(found, "data-sets-left-out")
    assert ": 5" in left_out
    assert left_out in found.summary().as_latex()
    assert any(left_out in words(text.get_text()) for text in found.plot().texts)
    for few in DEMSAR[:1], DEMSAR[:0], scores[["C4.5", "rare"]]:
        with pytest.raises(ValueError, match="at least 2 data sets"):
            ranked(few)


def test_the_summary_says_when_no_pair_could_be_significant():
    sweep = pd.DataFrame(np.outer(np.arange(1, 8), [3, 2, 1]), columns=list("abc"))
    assert ranked(sweep).pairwise["p.adjusted"].max() < 0.05
    assert "too-few-data-sets" not in codes(ranked(sweep))
    assert ranked(sweep[:6]).pairwise["p.adjusted"].min() > 0.05
    assert "at least 7. Add data sets." in note_text(ranked(sweep[:6]), "too-few-data-sets")


@pytest.mark.parametrize("n_sets", range(4, 9))
def test_a_reference_is_advised_only_where_it_would_help(n_sets):
    sweep = pd.DataFrame(np.outer(np.arange(1, n_sets + 1), [5, 4, 3, 2, 1]), columns=list("abcde"))
    helps = ranked(sweep, reference="a").pairwise["p.adjusted"].min() < 0.05
    assert ("reference" in note_text(ranked(sweep), "too-few-data-sets")) == helps


def test_the_summary_the_diagram_and_a_pickle():
    found = ranked(DEMSAR.rename(columns={"m": "$m_1$ <b>"}) / 1000)
    text = found.summary(digits=3).as_markdown()
    assert "| 5 | 0.936 (1) | 0.931 (2.5) | 0.916 (4) | 0.931 (2.5) |" in text
    assert "| mean rank | **3.14** | **2.00** | **2.89** | **1.96** |" in text
    ax = found.plot()
    ax.figure.canvas.draw()
    assert r"\$m_1\$ <b> (2.00) " in [text.get_text() for text in ax.texts]
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    with pytest.raises(KeyError, match="cannot be indexed"):
        found[5]
    over_trials = pb.compare(DEMSAR)
    assert (over_trials.ranks, over_trials.pvalue, over_trials.critical_difference) == (None,) * 3


def test_the_command(tmp_path, capsys):
    DEMSAR.to_csv(tmp_path / "a.csv", index_label="table")
    command = ["compare", str(tmp_path / "a.csv"), "--method", "friedman", "--format", "json"]
    main([*command, "--by", "table", "--margin", "20"])
    shown, expected = json.loads(capsys.readouterr().out), ranked(DEMSAR, margin=20)
    close(shown["pvalue"], expected.pvalue, rtol=1e-12)
    close([row["p.tost"] for row in shown["pairwise"]], expected.pairwise["p.tost"])
    DEMSAR.to_csv(tmp_path / "a.csv", index_label="trial")
    with pytest.raises(SystemExit, match="numbers trials"):
        main(command)
