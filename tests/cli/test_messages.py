"""Errors, warnings and notes in the command's own syntax."""

import pytest

from pbnstats._cli import parser
from pbnstats._cli.messages import reworded

ARGS = parser.build().parse_args(["fit", "y ~ x", "my prior=1.csv"])


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("If they are negatives, give negatives=True.", "If they are negatives, give --negatives."),
        ("Give negatives=False or prior=.", "Give --no-negatives or --prior."),
        ("The lasso (l1_ratio=1) or model='rbf'.", "The lasso (--l1-ratio 1) or --model rbf."),
        ("For example positive='very ill'.", "For example --positive 'very ill'."),
        ("The model's phi=0.2, the fits' rng=1.", "The model's --phi 0.2, the fits' --seed 1."),
        ("Refit with res.update(prior=...).", "Refit with --prior."),
        ("Use res.with_threshold(recall=0.8) or nnpu().", "Use --recall 0.8 or --method nnpu."),
        ("See res.bounds().", "See pbnstats bounds."),
        ("n_boot must be 0.", "--n-boot must be 0."),
    ],
)
def test_arguments_become_flags(python, shell):
    assert reworded(python, ARGS) == shell


@pytest.mark.parametrize(
    "message",
    [
        "Column 'prior=1' has \"it's k=2\" and 'pn()'.",
        "Write ns(x, df=4), f(g(x), k=3) or factor(n_boot ).",
        "Values are missing in: cost_ratio (3).",
        "The term k==2 is constant.",
        "Cannot read my prior=1.csv.",
        "Use model=LogisticRegression().",
    ],
)
def test_the_users_words_stay(message):
    assert reworded(message, ARGS) == message


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "for example --positive ill"),
        (["--positive", "ill", "--margins", "g=0.5"], "as COLUMN:LEVEL=SHARE"),
    ],
)
def test_errors_are_reworded(run, data, flags, message):
    table = data.assign(y=data["label"].map({1: "ill", 0: "well"})).sort_values("y")
    with pytest.raises(SystemExit, match=message):
        run(table, "fit", "y ~ x1", "in", "--prior", "0.4", "--n-boot", "0", *flags)


def test_warnings_and_notes_are_reworded(run, data):
    shown, warned = run(data, "fit", "label ~ x1", "in", "--prior", "0.01", "--n-boot", "0")
    for text in warned, " ".join(shown["notes"]):
        assert "--recall 0.8" in text
        assert "with_threshold" not in text
