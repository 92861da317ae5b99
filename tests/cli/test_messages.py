"""Errors, warnings and notes in the command's own syntax."""

import warnings

import pytest

from pbnstats._cli import commands, parser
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
        ("Give phi, or use pn(prior=).", "Give --phi, or use --method pn --prior."),
        (
            "Use pb.pu(model='ensemble', prior=0.3).",
            "Use --method pu --model ensemble --prior 0.3.",
        ),
        ("Give prior=(0.2, 0.4) or rho=(low, high).", "Give --prior 0.2 0.4 or --rho LOW HIGH."),
        (
            "Give margins= or use res.bounds(ratio=3).",
            "Give --margins or use pbnstats bounds --ratio 3.",
        ),
        ("Give it as adapt(prior=).", "Give it as pbnstats predict --adapt --prior."),
        ("See summary(), or res.summary(verbose=True).", "See the summary, or --verbose."),
        ("Use res.get_margeff().", "Use Python's res.get_margeff()."),
        ("Use conf_int(method='percentile').", "Use Python's conf_int(method='percentile')."),
        ("Use pu(model=SVC()).", "Use Python's pu(model=SVC())."),
    ],
)
def test_arguments_become_flags(python, shell):
    assert reworded(python, ARGS) == shell


@pytest.mark.parametrize(
    ("command", "python", "shell"),
    [
        ("predict m in", "Give prior= or margins=.", "Give --prior or pbnstats fit --margins."),
        ("predict m in", "Use res.with_threshold(recall=0.8).", "Use --recall 0.8."),
        ("predict m in", "Use res.update(prior=...).", "Use pbnstats fit --prior."),
        ("bounds m", "Use res.with_threshold(recall=0.8).", "Use pbnstats fit --recall 0.8."),
        ("bounds m", "Give ratio=2 or rho=.", "Give --ratio 2 or pbnstats fit --rho."),
        ("evaluate m", "Raise alpha.", "Raise pbnstats fit --alpha."),
        ("compare m", "Give test= or method='welch'.", "Give --test or --method welch."),
    ],
)
def test_a_flag_of_another_command_is_given_with_that_command(command, python, shell):
    assert reworded(python, parser.build().parse_args(command.split())) == shell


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


def test_warnings_and_notes_are_reworded(run, data, monkeypatch):
    def warn(args):
        warnings.warn("Use res.with_threshold(recall=0.8).", stacklevel=1)

    monkeypatch.setattr(commands, "_check_saving", warn)
    shown, warned = run(data, "fit", "label ~ x1", "in", "--prior", "0.01", "--n-boot", "0")
    for text in warned, " ".join(shown["notes"]):
        assert "--recall 0.8" in text
        assert "with_threshold" not in text
