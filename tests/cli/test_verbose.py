"""The flag --verbose of each command that prints a summary."""

import pytest

import pbnstats as pb
from pbnstats._cli.main import main
from pbnstats._diagnostics.note import Note
from pbnstats._summary.summary import Summary, shown

SPLIT = pb.datasets.make_situation(1, n_positive=150, n_test=200)
FIT = "fit", "label ~ x1 + x2", "train.csv", "--prior", "0.5", "--n-boot", "20"


@pytest.fixture
def printed(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command beside two saved models, and gives all its output."""
    monkeypatch.chdir(tmp_path)
    SPLIT.train.to_csv("train.csv", index=False)
    SPLIT.test.to_csv("test.csv", index=False)
    for method in pb.pbn, pb.pn:
        method("label ~ x1 + x2", SPLIT.train, prior=0.5, n_boot=0).save(method.__name__, data=True)

    def printed(*arguments):
        main(arguments)
        return "".join(capsys.readouterr())

    return printed


def test_verbose_adds_the_technical_rows_of_a_fit(printed):
    brief, whole = printed(*FIT), printed(*FIT, "--verbose")
    assert "Prevalence:" in brief
    assert "Prevalence:" in whole
    assert "Loss:" not in brief
    assert "Loss:" in whole


@pytest.mark.parametrize(
    ("result", "command"),
    [
        (pb.Results, FIT),
        (pb.Results, (*FIT, "--format", "json")),
        (pb.Results, ("predict", "pbn", "test.csv", "--adapt", "--out", "scored.csv")),
        (pb.Evaluation, ("evaluate", "pbn", "test.csv")),
        (pb.Bounds, ("bounds", "pbn", "--ratio", "1.5")),
        (pb.Comparison, ("compare", "pbn", "pn", "--test", "test.csv")),
    ],
)
def test_each_summary_is_verbose_on_request_and_in_the_commands_syntax(
    printed, monkeypatch, few_trees, result, command
):
    notes = Note("advice", "Use pn(prior=)."), Note.detail("technical", "A technical note.")
    summary = Summary("Title", (("Row", "value"),), (((("figure", "value"), ("a", "1"))),), notes)
    monkeypatch.setattr(result, "summary", lambda self, verbose: shown(summary, verbose))
    brief, whole = printed(*command), printed(*command, "--verbose")
    assert "Use --method pn --prior." in brief
    assert "A technical note." not in brief
    assert "A technical note." in whole
