"""The summary of a comparison, its plot in several settings, and its LaTeX."""

import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb

from ..helpers import FORMULA, close, codes, note_text, simulate


def scores_in(n_settings, n_methods):
    values = np.random.default_rng(0).normal(80, 1, (3 * n_settings, n_methods))
    table = pd.DataFrame(values, columns=[f"method_{j}" for j in range(n_methods)])
    return table.assign(setting=[f"50% & more {j // 3}" for j in range(len(table))])


@pytest.mark.parametrize("reference", [None, "method_0"])
def test_every_setting_has_the_same_reference(reference):
    scores = scores_in(3, 3)
    scores["method_1"] += 10
    scores.loc[:2, "method_2"] += 100  # the best in the first setting, and on the mean
    found = pb.compare(scores, by="setting", reference=reference)
    ax = found.plot()
    anchor = reference or "method_1"
    assert ax.get_title() == f"Each method minus {anchor}"
    means = scores.groupby("setting").mean()
    gaps = means.sub(means[anchor], axis=0).drop(columns=anchor)
    close(ax.lines[0].get_xdata(), gaps.to_numpy().ravel())
    assert [label.get_text() for label in ax.get_yticklabels()] == list(gaps) * 3
    assert [text.get_text() for text in ax.texts] == list(means.index)
    above = [text.get_position()[1] for text in ax.texts]
    assert np.searchsorted(ax.get_yticks(), above).tolist() == [0, 2, 4]


def test_one_settings_notes_say_that_they_count_the_whole_studys_trials():
    def fussy(train):
        if "flag" in train:
            raise RuntimeError("not these rows")
        return pb.pn(FORMULA, train)

    settings = {
        "plain": lambda rng: (simulate(rng), simulate(rng)),
        "flagged": lambda rng: (simulate(rng).assign(flag=1), simulate(rng)),
    }
    methods = {"PN": lambda train: pb.pn(FORMULA, train), "fussy": fussy}
    plain = pb.study(methods, settings, n_trials=3)["plain"]
    assert plain.failures.empty
    assert "3 of 6 trials in the whole study" in note_text(plain, "method-failed")


def test_the_latex_is_a_whole_table_without_the_warnings():
    calls = []

    def noisy(train):
        calls.append(None)
        warnings.warn("mind the gap", stacklevel=1)
        if len(calls) == 1:
            raise RuntimeError("out of luck")
        return pb.pn(FORMULA, train)

    methods = {"PbN": pb.pbn, "noisy": noisy}
    found = pb.study(methods, lambda rng: (simulate(rng), simulate(rng)), n_trials=3)
    assert "mind the gap" in note_text(found, "method-warned")
    latex = found.summary().as_latex()
    assert latex.startswith(r"\begin{table}")
    assert latex.endswith(r"\end{table}")
    for expected in r"\caption{Comparison of methods}", "failed in 1 of 3 trials.", "paired t-test":
        assert expected in latex
    for left_out in "mind the gap", "warned", "out of luck", ".failures":
        assert left_out not in latex
    assert r"\caption{Ours}\label{tab:x}" in found.summary().as_latex(caption="Ours", label="tab:x")


@pytest.mark.parametrize(("n_settings", "n_methods"), [(1, 2), (1, 12), (6, 9), (70, 5)])
def test_large_tables_keep_every_cell_and_fit_the_page(n_settings, n_methods, tmp_path):
    found = pb.compare(scores_in(n_settings, n_methods), by="setting", margin=3)
    latex = found.summary().as_latex(label="tab:x")
    for mean, sd in found.table[["mean", "sd"]].to_numpy():
        assert rf"{mean:.2f} $\pm$ {sd:.2f}" in latex
    assert latex.count(r"\label") == 1
    if shutil.which("pdflatex"):
        after = r"\begin{table}\caption{Next}\label{tab:y}\end{table}"
        source = rf"\documentclass{{article}}\begin{{document}}{latex}{after}\end{{document}}"
        (tmp_path / "a.tex").write_text(source, encoding="ascii")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
        log = subprocess.check_output(command, cwd=tmp_path, errors="replace")
        assert "Float too large" not in log
        assert "Overfull" not in log
        assert r"\newlabel{tab:y}{{2}" in (tmp_path / "a.aux").read_text()


def test_only_the_verbose_summary_has_effect_sizes_and_technical_notes():
    methods = {"PbN": pb.pbn, "PN": pb.pn}
    found = pb.study(methods, simulate(), formula=FORMULA, labels="pn", n_trials=2, adjust="holm")
    short, full = found.summary(), found.summary(verbose=True)
    assert codes(short) == {"legend"}
    assert codes(full) == {"legend", "corrected-test", "adjusted-within", "effect-size"}
    assert "corrected t-test" in str(short)
    assert "effect size" not in str(short)
    assert "effect size" in full._tables[1][0]


def test_the_summary_of_fits_says_where_its_prevalence_came_from():
    def rows(fitted_at, verbose=False, **options):
        fits = {f: pb.pn(f, simulate(), prior=fitted_at) for f in ("label ~ x1", FORMULA)}
        found = pb.compare(fits, test=simulate(1, 50, 150), **options)
        return dict(found.summary(verbose=verbose)._summary_rows)

    assert rows(0.4)["Prevalence"] == "prior = 0.4 (as in the models)"
    assert rows(0.4, prior=0.1)["Prevalence"] == "prior = 0.1 (given)"
    assert rows(None)["Prevalence"] == "prior = 0.25 (the test rows' share)"
    assert rows(None, verbose=True).keys() - rows(None).keys() == {"Rows dropped"}
