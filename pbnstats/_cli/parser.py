"""The argument parser and help texts of the command line."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .._api.spec import METHODS
from .margins import parse_margin

_RANGE = "P [HIGH]"


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _number_or_range(text: str) -> Any:
    """Return a number; or a pair, which `joined_ranges` has made one argument; or else the word."""
    values = tuple(map(_number_or_word, re.split("[ ,:]", text)))
    is_range = len(values) == 2 and not any(isinstance(value, str) for value in values)
    return values if is_range else _number_or_word(text)


def joined_ranges(arguments: Sequence[str]) -> list[str]:
    """Join the two numbers after --prior or --rho. ``nargs`` would take a file name too."""
    joined: list[str] = []
    for argument in arguments:
        is_second = len(joined) > 1 and joined[-2] in ("--prior", "--rho")
        if is_second and isinstance(_number_or_range(f"{joined[-1]} {argument}"), tuple):
            joined[-1] += f" {argument}"
        else:
            joined.append(argument)
    return joined


def _separator(text: str) -> str:
    separator = "\t" if text in ("tab", "\\t") else text
    if len(separator) != 1:
        raise argparse.ArgumentTypeError(f"give one character, or tab, not {text!r}")
    return separator


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"no encoding is named {name!r}") from None
    return name


def _lines(text: str) -> range:
    """Parse a line's number, or a range such as 2-3. With no end, it runs to the file's end."""
    match = re.fullmatch(r"(\d+)(-?)(\d*)", text)
    if match:
        first, dash, last = match.groups()
        last = last or (sys.maxsize if dash else first)
        if lines := range(int(first), int(last) + 1):
            return lines
    raise argparse.ArgumentTypeError(f"give a line or lines, such as 2, 2-3 or 305-, not {text!r}")


def _option(
    help: str, type: Any = str, metavar: str | None = None, **keywords: Any
) -> dict[str, Any]:
    """Return keywords for `add_argument`. The extra keyword ``flag`` overrides the flag's name."""
    return {"help": help, "type": type, "metavar": metavar, **keywords}


#: Options of `fit`, keyed by the argument of the fitting function.
FIT_OPTIONS: dict[str, dict[str, Any]] = {
    "prior": _option(
        "the share of positives in the population, or its least and greatest value; or estimate, "
        "if there are unlabeled rows",
        _number_or_range,
        _RANGE,
    ),
    "positive": _option("the label's positive value, unless it is 1, true or yes", metavar="VALUE"),
    "phi": _option("the false-negative rate to aim at (default: at least 0.05)", float, "P"),
    "rho": _option(
        "the share of the population that is negative and observable, or its range",
        _number_or_range,
        _RANGE,
    ),
    "margins": _option(
        "the population's known means and shares, such as age=47.1 sex:f=0.52 sex:m=0.48",
        parse_margin,
        "COLUMN[:LEVEL]=VALUE",
        nargs="+",
        action="extend",
    ),
    "reference": _option(
        "a sample of the population, each of whose columns is a margin", metavar="FILE"
    ),
    "k": _option("the power of sigma, or a grid to choose it from", float, "K", nargs="+"),
    "calibrate": {
        "action": argparse.BooleanOptionalAction,
        "help": "whether to move the intercept to reach phi (default: do)",
    },
    "unseen": _option("near (default), or anywhere to add a novelty gate", metavar="WHERE"),
    "sigma": _option("auto (default), kde, classifier, or a column of known values"),
    "bandwidth": _option("normal_reference (default), cv_ml, cv_ls, or a number", _number_or_word),
    "validation": _option("further positives, to measure the false-negative rate", metavar="FILE"),
    "confidence": _option("guarantee phi with this probability; needs --validation", float, "P"),
    "unlabeled": _option("for pubn: a sample of the population", metavar="FILE"),
    "negatives": _option("for pu: known negatives, which may be biased", metavar="FILE"),
    "tau": _option("for pubn: a value, or a grid to choose it from", float, "T", nargs="+"),
    "sampling": _option("for pu, upu and nnpu: case-control (default) or single"),
    "model": _option("linear (default), rbf or mlp; for pu also ensemble"),
    "loss": _option(
        "logistic (default), sigmoid, squared, squared_hinge or double_hinge; the default of nnpu "
        "is sigmoid, except at extreme priors"
    ),
    "alpha": _option(
        "a ridge penalty, or cv (default: none, unless the data need one)", _number_or_word
    ),
    "l1_ratio": _option("the lasso's share of the penalty (default: 0)", float, "R"),
    "solver": _option("lbfgs (default), newton or sgd"),
    "debias": {
        "flag": "--no-debias",
        "action": "store_const",
        "const": False,
        "help": "for pbn: give the plug-in fit, which takes the estimated sigma as exact",
    },
    "cov_type": _option("standard errors by bootstrap (default) or sandwich", metavar="TYPE"),
    "weights": _option("frequency weights", metavar="COLUMN"),
    "sampling_weights": _option("survey weights, or inverse propensities", metavar="COLUMN"),
    "groups": _option("clusters, which the bootstrap resamples whole", metavar="COLUMN"),
    "strata": _option("a survey's strata, in which any clusters are nested", metavar="COLUMN"),
    "offset": _option("added to the score as it is", metavar="COLUMN"),
    "n_boot": _option("bootstrap replicates (default: 200); 0 for none", int, "N"),
    "bootstrap": _option("auto (default), full or one-step", metavar="SCHEME"),
    "rng": _option("the random seed (default: 0)", int, "N", flag="--seed"),
    "n_jobs": _option("processes for the bootstrap; -1 for every core", int, "N"),
}
COMPARE_OPTIONS: dict[str, dict[str, Any]] = {
    "method": _option("for scores: paired (default), welch, corrected, wilcoxon or friedman"),
    "test_ratio": _option("for the corrected test: test rows per training row", float, "R"),
    "by": _option("for scores: the column of settings, or of data sets", metavar="COLUMN"),
    "methods": _option("for scores: the columns that hold them", metavar="COLUMN", nargs="+"),
    "lower_is_better": {"action": "store_const", "const": True, "help": "the scores are errors"},
    "prior": _option("for models: the share of positives to weight accuracy to", float, "P"),
    "negatives": {
        "action": "store_const",
        "const": True,
        "help": "for PU models: the test rows that are not positive are known negatives",
    },
    "metric": _option("for models: accuracy (default), fnr, fpr or auc"),
    "reference": _option("test against this one, not the best", metavar="NAME"),
    "adjust": _option("holm, to adjust the p values for the number of pairs"),
    "margin": _option("also test whether the methods lie within this of each other", float, "M"),
    "alpha": _option("the significance level (default: 0.05)", float),
}
#: Options for the threshold, keyed by the argument of `with_threshold`.
THRESHOLD_OPTIONS: dict[str, dict[str, Any]] = {
    "probability": _option(
        "call a row positive from this probability", float, "P", flag="--threshold"
    ),
    "cost_ratio": _option("a missed positive costs this many false alarms", float, "C"),
    "recall": _option("find this share of the positives, out of sample", float, "P"),
    "share": _option("call this share of the population positive", float, "P"),
}
EVALUATE_OPTIONS: dict[str, dict[str, Any]] = {
    "prior": _option(
        "the share of positives in the population, or its range (default: the model's)",
        _number_or_range,
        _RANGE,
    ),
    "negatives": {
        "action": argparse.BooleanOptionalAction,
        "help": "whether the rows that are not positive are known negatives, or else unlabeled",
    },
    "sampling": _option("for unlabeled rows: case-control or single"),
    "weights": _option("frequency weights", metavar="COLUMN"),
    "sampling_weights": _option("survey weights, or inverse propensities", metavar="COLUMN"),
    "groups": _option("clusters, each of which stays in one fold", metavar="COLUMN"),
    "strata": _option("a survey's strata, in which any clusters are nested", metavar="COLUMN"),
    "alpha": _option("one minus the confidence level (default: 0.05)", float),
}
#: The formats that a command can write, the default first.
_SUMMARY_FORMATS = ("text", "json", "csv", "markdown", "html", "latex")
_PREDICTION_FORMATS = ("csv", "tsv", "json")
_FILE_HELP = (
    "CSV, TSV, xlsx, Parquet, Stata, SAS, SPSS or ARFF, compressed or not; - for standard input"
)


class _Parser(argparse.ArgumentParser):
    """A parser that reports an error in one line, without the usage."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pbnstats: {' '.join(message.split())}. See {self.prog} --help.\n")


def build() -> argparse.ArgumentParser:
    """Return the parser of the `pbnstats` command, with all its subcommands."""
    about = "Classification and inference when the negatives are biased or missing."
    parser = _Parser(prog="pbnstats", description=about, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"pbnstats {__version__}")
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    _add_fit(commands)
    _add_predict(commands)
    _add_evaluate(commands)
    _add_bounds(commands)
    _add_compare(commands)
    _add_replicate(commands)
    return parser


def flag(name: str, options: dict[str, dict[str, Any]]) -> str:
    """Return how the argument `name` is spelt on the command line."""
    return options[name].get("flag", f"--{name.replace('_', '-')}")


def _add_command(commands: Any, name: str, about: str, example: str) -> argparse.ArgumentParser:
    epilog = f"example: pbnstats {name} {example}"
    return commands.add_parser(
        name, help=about, description=about, epilog=epilog, allow_abbrev=False
    )


def _add_fit(commands: Any) -> None:
    fit = _add_command(
        commands,
        "fit",
        about="Fit a classifier and print its summary.",
        example='"label ~ x1 + x2" data.csv --prior 0.5 --save fit.pbn',
    )
    fit.add_argument("formula", help="as in R; it is run as Python code")
    fit.add_argument("file", help=_FILE_HELP)
    fit.add_argument("--method", choices=METHODS, default="pbn", help="(default: pbn)")
    _add_options(fit, FIT_OPTIONS)
    fit.add_argument("--save", type=Path, metavar="FILE", help="save the model, for predict")
    fit.add_argument(
        "--with-data",
        action="store_true",
        help="save the training rows too, which bounds, --adapt and cross-validation need",
    )
    fit.add_argument("--report", type=Path, metavar="FILE", help="write an HTML report")
    _add_threshold(fit)
    _add_file_options(fit, _SUMMARY_FORMATS)


def _add_predict(commands: Any) -> None:
    predict = _add_command(
        commands,
        "predict",
        about="Add a saved model's predictions to each row of a file.",
        example="fit.pbn new.csv --out scored.csv",
    )
    predict.add_argument("model", help="a file from fit --save, or from res.save()")
    predict.add_argument("file", help=_FILE_HELP)
    predict.add_argument(
        "--intervals", action="store_true", help="add 95%% limits of the probability"
    )
    predict.add_argument(
        "--unknown",
        choices=("error", "missing"),
        default="error",
        help="whether a level that the model has not seen is an error, or leaves its row empty",
    )
    predict.add_argument(
        "--adapt",
        action="store_true",
        help="first learn from the file's rows, which must be a fair sample of the population",
    )
    predict.add_argument(
        "--prior",
        type=_number_or_range,
        metavar=_RANGE,
        help="the file's share of positives, or its range; with --adapt, also estimate (default: "
        "the model's)",
    )
    _add_threshold(predict)
    _add_file_options(predict, _PREDICTION_FORMATS)
    _add_trusted(predict)


def _add_evaluate(commands: Any) -> None:
    evaluate = _add_command(
        commands,
        "evaluate",
        about="Measure how well a saved model classifies: on test rows, or by cross-validation.",
        example="fit.pbn labelled.csv",
    )
    evaluate.add_argument("model", help="a file from fit --save, or from res.save()")
    evaluate.add_argument(
        "file", nargs="?", help=f"test rows (default: cross-validate): {_FILE_HELP}"
    )
    _add_options(evaluate, EVALUATE_OPTIONS)
    _add_threshold(evaluate)
    _add_file_options(evaluate, _SUMMARY_FORMATS)
    _add_trusted(evaluate)


def _add_bounds(commands: Any) -> None:
    bounds = _add_command(
        commands,
        "bounds",
        about="Bound the population's coefficients and a saved pbn model's rates.",
        example="fit.pbn --ratio 3",
    )
    bounds.add_argument("model", help="a file from fit --save --with-data")
    bounds.add_argument(
        "--ratio",
        type=float,
        nargs="+",
        metavar="G",
        help="the largest factor between the unseen and the seen negatives' densities "
        "(default: 5), or a grid",
    )
    bounds.add_argument(
        "--alpha", type=float, default=0.05, help="the significance level (default: 0.05)"
    )
    _add_output_options(bounds, _SUMMARY_FORMATS)
    _add_trusted(bounds)


def _add_compare(commands: Any) -> None:
    compare = _add_command(
        commands,
        "compare",
        about="Compare methods by their scores, or saved models on test rows.",
        example="a.pbn b.pbn --test labelled.csv",
    )
    compare.add_argument(
        "files",
        nargs="+",
        metavar="file",
        help="a table with a column per method and a row per trial; or saved models",
    )
    compare.add_argument("--test", metavar="FILE", help="for models: labelled rows")
    _add_options(compare, COMPARE_OPTIONS)
    _add_file_options(compare, _SUMMARY_FORMATS)
    _add_trusted(compare)


def _add_replicate(commands: Any) -> None:
    replicate = _add_command(
        commands,
        "replicate",
        about="Regenerate Tables 1-7 and Figure 1 of Watanabe and Matsui.",
        example="--out replication",
    )
    replicate.add_argument(
        "--out",
        type=Path,
        default=Path("replication"),
        help="the folder for tables.md and figure1.png (default: %(default)s)",
    )
    replicate.add_argument(
        "--wireless", type=Path, help="wifi_localization.txt or its folder (default: download it)"
    )
    replicate.add_argument("--n-jobs", type=int, default=-1, help="processes (default: every core)")


def _add_trusted(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trusted", action="store_true", help="run a model's formula, whatever it holds"
    )


def _add_threshold(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the threshold, which changes classes and no probability")
    _add_options(group.add_mutually_exclusive_group(), THRESHOLD_OPTIONS)


def _add_options(parser: Any, options: dict[str, dict[str, Any]]) -> None:
    for name, option in options.items():
        details = {keyword: value for keyword, value in option.items() if keyword != "flag"}
        parser.add_argument(flag(name, options), dest=name, **details)


def _add_output_options(parser: argparse.ArgumentParser, formats: tuple[str, ...]) -> None:
    parser.set_defaults(formats=formats)
    out = parser.add_argument_group("output")
    out.add_argument("-o", "--out", type=Path, metavar="FILE", help="(default: standard output)")
    out.add_argument(
        "--format", choices=formats, help=f"(default: by --out's name, or {formats[0]})"
    )


def _add_file_options(parser: argparse.ArgumentParser, formats: tuple[str, ...]) -> None:
    _add_output_options(parser, formats)
    read = parser.add_argument_group("reading files (each is detected if not given)")
    read.add_argument(
        "--sep", type=_separator, metavar="CHAR", help="the separator, such as ';' or tab"
    )
    read.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")
    read.add_argument("--encoding", type=_encoding, metavar="NAME", help="such as cp1250")
    read.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    read.add_argument(
        "--missing",
        action="append",
        metavar="TEXT",
        help="a spelling of missing, in place of the usual ones; may be repeated",
    )
    read.add_argument(
        "--skip",
        type=_lines,
        action="append",
        default=[],
        metavar="LINES",
        help="lines of the main file to leave out, such as 2-3 or 305-; may be repeated",
    )
