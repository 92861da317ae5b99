"""The argument parser and help texts of the command line."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from .. import __version__
from .._api.spec import METHODS
from .margins import parse_margin

_RANGE = "P [HIGH]"
#: The keywords of `add_argument` for each option, keyed by the Python argument that it sets.
Options: TypeAlias = dict[str, dict[str, Any]]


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


def _switch(help: str, value: bool = True, **keywords: Any) -> dict[str, Any]:
    """Return keywords for a flag that sets its argument to `value`, and is None if not given."""
    return {"help": help, "action": "store_const", "const": value, **keywords}


_DESIGN_OPTIONS: Options = {
    "weights": _option(
        "the column of frequency weights, which must be whole numbers", metavar="COLUMN"
    ),
    "sampling_weights": _option(
        "the column of survey weights, or of inverse selection probabilities", metavar="COLUMN"
    ),
    "groups": _option(
        "the column that identifies clusters, for cluster-robust intervals; cross-validation keeps "
        "each cluster in one fold",
        metavar="COLUMN",
    ),
    "strata": _option(
        "the column of survey strata, in which any clusters are nested", metavar="COLUMN"
    ),
}
_MAIN_FIT_OPTIONS: Options = {
    "prior": _option(
        "the prevalence: the share of positives in the population, not in the file. Every method "
        "needs it except pn and pconf. Give a number, a range such as 0.3 0.6, or the word "
        "estimate if there are unlabeled rows",
        _number_or_range,
        _RANGE,
    ),
    "positive": _option(
        "the value of the response that marks a positive; not needed if it is 1, true, yes or "
        "positive",
        metavar="VALUE",
    ),
}
#: The other options of `fit`, by the title of their section in the help.
_FIT_SECTIONS: dict[str, Options] = {
    "biased negatives (for pbn)": {
        "phi": _option(
            "the target false-negative rate: the share of positives that the classifier may miss "
            "(default: the rate of the unadjusted fit, but at least 0.05 unless the prior is above "
            "0.5)",
            float,
            "P",
        ),
        "rho": _option(
            "the share of the population that is negative and in the pool that the negatives were "
            "drawn from, or a range; at most 1 - prior. Required for pubn (default: a fifth of 1 - "
            "prior, or 0 with --margins or --reference)",
            _number_or_range,
            _RANGE,
        ),
        "margins": _option(
            "known means and shares of the population, such as age=47.1 sex:f=0.52 sex:m=0.48. The "
            "negatives are reweighted to match them, which corrects the odds ratios if these "
            "columns explain the selection",
            parse_margin,
            "COLUMN[:LEVEL]=VALUE",
            nargs="+",
            action="extend",
        ),
        "reference": _option(
            "a random sample or survey of the population, from which to estimate the margins. "
            "Every column is used, except the response and any weights, clusters and strata",
            metavar="FILE",
        ),
        "unseen": _option(
            "where the unobserved negatives lie: near (default), in the direction of the observed "
            "ones; or anywhere, which also rejects rows that are unlike the positives (a novelty "
            "gate)",
            metavar="WHERE",
        ),
        "validation": _option(
            "a file of further positives, used only to measure the false-negative rate",
            metavar="FILE",
        ),
        "confidence": _option(
            "guarantee with this probability that the false-negative rate is at most --phi; needs "
            "--validation",
            float,
            "P",
        ),
    },
    "unlabeled rows (for pu, upu, nnpu and pubn)": {
        "sampling": _option(
            "how the unlabeled rows were sampled: case-control (default), as a separate sample of "
            "the population; or single, as the rest of one sample in which some positives were "
            "labelled. Not for pubn",
            metavar="DESIGN",
        ),
        "negatives": _option(
            "for pu: a file of known negatives, which may be biased", metavar="FILE"
        ),
        "unlabeled": _option(
            "required for pubn: a file of unlabeled rows, sampled at random from the population",
            metavar="FILE",
        ),
        "tau": _option(
            "for pubn: scales the number of unlabeled rows that stand in for the unobserved "
            "negatives. Give a value, or several to choose from (default: 0.5 0.7 0.9)",
            float,
            "T",
            nargs="+",
        ),
    },
    "weights, clusters and strata": _DESIGN_OPTIONS,
    "model": {
        "model": _option(
            "linear (default); rbf, a non-linear Gaussian kernel model; mlp, a neural network, "
            "which needs PyTorch; or, for pu, ensemble, which averages several flexible models"
        ),
        "loss": _option(
            "logistic (default), sigmoid, squared, squared_hinge or double_hinge. Only the "
            "logistic loss gives log-odds. For nnpu the default is sigmoid, except at extreme "
            "priors"
        ),
        "alpha": _option(
            "the strength of the ridge or lasso penalty, or cv to choose it by cross-validation "
            "(default: no penalty, unless the fit needs one, as under separation)",
            _number_or_word,
        ),
        "l1_ratio": _option(
            "the type of penalty: 0 for ridge (default), 1 for the lasso, and in between for the "
            "elastic net",
            float,
            "R",
        ),
        "offset": _option(
            "a column to add to the linear predictor with a coefficient of 1", metavar="COLUMN"
        ),
        "solver": _option(
            "the optimiser: lbfgs (default), newton or sgd; for mlp, adam (default) or sgd"
        ),
    },
    "standard errors": {
        "cov_type": _option(
            "bootstrap (default), or sandwich, which is much faster on many rows", metavar="TYPE"
        ),
        "n_boot": _option(
            "the number of bootstrap replicates (default: 200); 0 gives no standard errors",
            int,
            "N",
        ),
        "bootstrap": _option(
            "full refits every replicate; one-step approximates each by one Newton step; auto "
            "(default) uses one-step on large data",
            metavar="SCHEME",
        ),
        "rng": _option("the random seed (default: 0)", int, "N", flag="--seed"),
        "n_jobs": _option(
            "the number of processes for the bootstrap (default: 1); -1 uses every core", int, "N"
        ),
    },
    "tuning of pbn (rarely needed)": {
        "sigma": _option(
            "how to estimate sigma, the probability that a row with given inputs is a positive or "
            "an observed negative: kde for kernel densities, classifier for logistic regression, "
            "or auto (default) to choose by the size of the data. Or name a column of known values"
        ),
        "bandwidth": _option(
            "the bandwidth of the kernel densities: normal_reference (default) for the rule of "
            "thumb, cv_ml or cv_ls for likelihood or least-squares cross-validation, or a number "
            "of standard deviations",
            _number_or_word,
        ),
        "k": _option(
            "the power to which sigma is raised. Give a value, or several from which to choose the "
            "one whose false-negative rate is nearest to --phi (default: 0.25 to 4 with --phi, and "
            "otherwise 1)",
            float,
            "K",
            nargs="+",
        ),
        "calibrate": {
            "action": argparse.BooleanOptionalAction,
            "help": (
                "whether to shift the intercept so that the false-negative rate equals --phi "
                "(default: shift it)"
            ),
        },
        "debias": _switch(
            "treat the estimated sigma as exact, without correcting the coefficients for its "
            "estimation error",
            value=False,
            flag="--no-debias",
        ),
    },
}
#: Options of `fit`, keyed by the argument of the fitting function.
FIT_OPTIONS: Options = _MAIN_FIT_OPTIONS | {
    name: option for section in _FIT_SECTIONS.values() for name, option in section.items()
}

_COMPARE_MODELS: Options = {
    "test": _option(
        "the file of labelled test rows, to which none of the models was fitted", metavar="FILE"
    ),
    "metric": _option(
        "the metric that decides which model is best: accuracy (default), fnr (false-negative "
        "rate), fpr (false-positive rate) or auc"
    ),
    "prior": _option(
        "the prevalence at which to compute accuracy (default: the models' prior if they share "
        "one, and otherwise the share of positives in the test file)",
        float,
        "P",
    ),
    "negatives": _switch(
        "for models fitted to unlabeled rows: state that the test rows that are not positive are "
        "known negatives"
    ),
}
_COMPARE_SCORES: Options = {
    "methods": _option(
        "the columns of scores to compare (default: every column, except one that numbers the "
        "trials or folds)",
        metavar="COLUMN",
        nargs="+",
    ),
    "lower_is_better": _switch("lower scores are better, as for an error rate or a loss"),
    "method": _option(
        "the test: paired (default) for the paired t-test, welch for unpaired trials, corrected "
        "for trials that resample one data set (Nadeau and Bengio), wilcoxon for the signed-rank "
        "test, or friedman if each row is a data set",
        metavar="TEST",
    ),
    "test_ratio": _option(
        "for --method corrected: the number of test rows per training row, such as 0.111 in "
        "10-fold cross-validation",
        float,
        "R",
    ),
    "by": _option(
        "a column of settings, each of which is compared separately; for --method friedman, the "
        "column that names the data sets",
        metavar="COLUMN",
    ),
}
_COMPARE_TESTS: Options = {
    "reference": _option(
        "the model or column to test the others against (default: the best one)", metavar="NAME"
    ),
    "adjust": _option(
        "holm adjusts the p values for multiple comparisons (default: no adjustment)"
    ),
    "margin": _option(
        "also test for equivalence: whether the methods differ by less than this amount", float, "M"
    ),
    "alpha": _option("the significance level (default: 0.05)", float),
}
#: Options of `compare`, keyed by the argument of the function `compare`.
COMPARE_OPTIONS: Options = _COMPARE_MODELS | _COMPARE_SCORES | _COMPARE_TESTS

#: Options for the threshold, keyed by the argument of `with_threshold`.
THRESHOLD_OPTIONS: Options = {
    "probability": _option(
        "classify a row as positive if its probability is at least P",
        float,
        "P",
        flag="--threshold",
    ),
    "cost_ratio": _option(
        "minimise the expected cost, if a false negative costs C times as much as a false positive",
        float,
        "C",
    ),
    "recall": _option(
        "find this share of the positives, as measured out of sample; a saved model needs its "
        "training rows",
        float,
        "P",
    ),
    "share": _option(
        "classify this share of the population as positive; a saved model needs its training rows",
        float,
        "P",
    ),
}

_MAIN_EVALUATE_OPTIONS: Options = {
    "prior": _option(
        "the prevalence at which to compute the metrics, or a range such as 0.3 0.6 (default: the "
        "model's prior)",
        _number_or_range,
        _RANGE,
    ),
    "negatives": {
        "action": argparse.BooleanOptionalAction,
        "help": (
            "whether the test rows that are not positive are known negatives (--negatives) or "
            "unlabeled (--no-negatives). By default they are negatives; for a model fitted to "
            "unlabeled rows, their scores decide"
        ),
    },
    "sampling": _option(
        "how unlabeled test rows were sampled: case-control or single, as for fit (default: as in "
        "the model)",
        metavar="DESIGN",
    ),
    "alpha": _option("one minus the confidence level (default: 0.05)", float),
}
#: Options of `evaluate`, keyed by the argument of `Results.evaluate`.
EVALUATE_OPTIONS: Options = _MAIN_EVALUATE_OPTIONS | _DESIGN_OPTIONS

#: Options of `bounds`, keyed by the argument of `Results.bounds`.
BOUNDS_OPTIONS: Options = {
    "ratio": _option(
        "the largest selection bias to allow for: the factor by which the density of the "
        "unobserved negatives may differ from that of the observed ones, where 1 means no bias "
        "(default: 5). Several values give the bounds at each",
        float,
        "G",
        nargs="+",
    ),
    "alpha": _option("one minus the confidence level (default: 0.05)", float, default=0.05),
}

#: The formats that a command can write, the default first.
_SUMMARY_FORMATS = ("text", "json", "csv", "markdown", "html", "latex")
_PREDICTION_FORMATS = ("csv", "tsv", "json")
_MODEL_HELP = "a model saved by pbnstats fit --save, or by res.save() in Python"
_READING_HELP = (
    "A data file may be delimited text such as CSV, or Stata, SPSS, SAS or ARFF; xlsx, Parquet and "
    "Feather need pbnstats to be installed with its files extra. It may be compressed by gzip, "
    "bzip2, xz or zip, and the name - means standard input. The format and the settings below are "
    "detected, so give them only if the file is misread."
)


class _Parser(argparse.ArgumentParser):
    """A parser that reports an error in one line, without the usage."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pbnstats: {' '.join(message.split())}. See {self.prog} --help.\n")


def build() -> argparse.ArgumentParser:
    """Return the parser of the `pbnstats` command, with all its subcommands."""
    parser = _Parser(
        prog="pbnstats",
        description="Classification and inference when the negatives are biased or missing.",
        epilog="Run pbnstats COMMAND --help for a command's options and an example.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pbnstats {__version__}")
    commands = parser.add_subparsers(
        title="commands", required=True, dest="command", metavar="COMMAND"
    )
    _add_fit(commands)
    _add_predict(commands)
    _add_evaluate(commands)
    _add_bounds(commands)
    _add_compare(commands)
    _add_replicate(commands)
    return parser


def flag(name: str, options: Options) -> str:
    """Return how the argument `name` is spelt on the command line."""
    return options[name].get("flag", f"--{name.replace('_', '-')}")


def _add_command(
    commands: Any, name: str, *, about: str, details: str, usage: str, example: str
) -> argparse.ArgumentParser:
    return commands.add_parser(
        name,
        help=about,
        description=f"{about} {details}",
        usage=f"%(prog)s {usage}",
        epilog=f"example: pbnstats {name} {example}",
        allow_abbrev=False,
    )


def _add_fit(commands: Any) -> None:
    fit = _add_command(
        commands,
        "fit",
        about="Fit a model to a data file and print its summary.",
        details="Most fits need only --prior, and --save to predict later.",
        usage="formula file [--prior P] [--method METHOD] [options]",
        example='"label ~ x1 + x2" data.csv --prior 0.5 --save fit.pbn',
    )
    fit.add_argument(
        "formula",
        help=(
            'a model formula as in R, in quotes, such as "ill ~ age + sex". It is run as Python '
            "code, so use only a formula that you trust"
        ),
    )
    fit.add_argument("file", help="the data file, such as a CSV file with a header row")
    main = fit.add_argument_group("main options")
    _add_options(main, _MAIN_FIT_OPTIONS)
    main.add_argument(
        "--method",
        choices=METHODS,
        default="pbn",
        help=(
            "what the rows that are not positive are: a biased sample of negatives for pbn "
            "(default); representative negatives for pn, which is logistic regression; unlabeled "
            "for pu (maximum likelihood), upu (unbiased risk) and nnpu (non-negative risk). pubn "
            "is pbn with a file of unlabeled rows. pconf takes positives only, and its response is "
            "the probability that each is positive"
        ),
    )
    main.add_argument(
        "--save", type=Path, metavar="FILE", help="save the model, for the other commands to use"
    )
    main.add_argument(
        "--with-data",
        action="store_true",
        help=(
            "put the training rows in the saved file. They are needed by bounds, predict --adapt "
            "and cross-validation, and to save a fit with --model rbf, --model ensemble or "
            "--unseen anywhere"
        ),
    )
    main.add_argument(
        "--report",
        type=Path,
        metavar="FILE",
        help="write an HTML report with the summary and plots",
    )
    _add_output_options(fit, _SUMMARY_FORMATS)
    _add_threshold(fit)
    for title, options in _FIT_SECTIONS.items():
        _add_options(fit.add_argument_group(title), options)
    _add_reading_options(fit)


def _add_predict(commands: Any) -> None:
    predict = _add_command(
        commands,
        "predict",
        about="Add a saved model's predictions to each row of a data file.",
        details=(
            "The new columns are .linear (the linear predictor), .prob (the probability of being "
            "positive) and .class, and also .rejected_by for a model fitted with --unseen "
            "anywhere. They are empty in a row with a missing input."
        ),
        usage="model file [--out FILE] [options]",
        example="fit.pbn new.csv --out scored.csv",
    )
    predict.add_argument("model", help=_MODEL_HELP)
    predict.add_argument(
        "file", help="the data file, with the columns on the right of the model's formula"
    )
    main = predict.add_argument_group("main options")
    main.add_argument(
        "--intervals",
        action="store_true",
        help="add a 95%% confidence interval for each probability, as .lower and .upper",
    )
    main.add_argument(
        "--prior",
        type=_number_or_range,
        metavar=_RANGE,
        help=(
            "the prevalence among the file's rows, or a range such as 0.3 0.6; with --adapt, the "
            "word estimate also works (default: the model's prior)"
        ),
    )
    main.add_argument(
        "--unknown",
        choices=("error", "missing"),
        default="error",
        help=(
            "what to do with a factor level that was not in the training data: error (default) "
            "stops, and missing leaves that row's predictions empty"
        ),
    )
    main.add_argument(
        "--adapt",
        action="store_true",
        help=(
            "first refit as an ensemble, with the file's rows as unlabeled data, and give each row "
            "its out-of-fold prediction. The rows must be a random sample of the population, and "
            "the model must have been saved with --with-data. New levels are learnt, any response "
            "is ignored, and the model's columns of weights, clusters and strata are used if "
            "present. The new fit's summary goes to standard error, and the saved model is not "
            "changed"
        ),
    )
    _add_output_options(predict, _PREDICTION_FORMATS, summary="the summary that --adapt prints")
    _add_threshold(predict)
    _add_trusted(_add_reading_options(predict))


def _add_evaluate(commands: Any) -> None:
    evaluate = _add_command(
        commands,
        "evaluate",
        about="Measure how well a saved model classifies.",
        details="The metrics come from a test file, or else from cross-validation.",
        usage="model [file] [options]",
        example="fit.pbn labelled.csv",
    )
    evaluate.add_argument("model", help=_MODEL_HELP)
    evaluate.add_argument(
        "file",
        nargs="?",
        help=(
            "the test file, which has the response too. Without it, the model is cross-validated, "
            "and must have been saved with --with-data"
        ),
    )
    _add_options(evaluate.add_argument_group("main options"), _MAIN_EVALUATE_OPTIONS)
    _add_output_options(evaluate, _SUMMARY_FORMATS)
    _add_threshold(evaluate)
    design = evaluate.add_argument_group(
        "weights, clusters and strata",
        "By default, the columns that were named in the fit are used. A saved model holds only the "
        "columns that it used, so to cross-validate by cluster, give --groups to fit.",
    )
    _add_options(design, _DESIGN_OPTIONS)
    _add_trusted(_add_reading_options(evaluate))


def _add_bounds(commands: Any) -> None:
    bounds = _add_command(
        commands,
        "bounds",
        about="Show how far selection bias could change a saved pbn model's results.",
        details=(
            "It bounds the population's coefficients and the classifier's error rates, for each "
            "assumed strength of the bias in the negatives."
        ),
        usage="model [--ratio G] [options]",
        example="fit.pbn --ratio 3",
    )
    bounds.add_argument("model", help="a model saved by pbnstats fit --save FILE --with-data")
    _add_options(bounds.add_argument_group("main options"), BOUNDS_OPTIONS)
    _add_output_options(bounds, _SUMMARY_FORMATS)
    _add_trusted(bounds.add_argument_group("reading files"))


def _add_compare(commands: Any) -> None:
    compare = _add_command(
        commands,
        "compare",
        about="Test which of several models or methods performs best.",
        details="Give saved models and a test file, or one file of scores such as accuracies.",
        usage="file [file ...] [--test FILE] [options]",
        example="a.pbn b.pbn --test labelled.csv",
    )
    compare.add_argument(
        "files",
        nargs="+",
        metavar="file",
        help="saved models; or one data file with a column per method and a row per trial",
    )
    _add_options(compare.add_argument_group("comparing saved models"), _COMPARE_MODELS)
    _add_options(compare.add_argument_group("comparing a file of scores"), _COMPARE_SCORES)
    _add_options(compare.add_argument_group("significance tests"), _COMPARE_TESTS)
    _add_output_options(compare, _SUMMARY_FORMATS)
    _add_trusted(_add_reading_options(compare))


def _add_replicate(commands: Any) -> None:
    replicate = _add_command(
        commands,
        "replicate",
        about="Rerun the experiments of the paper that introduced the PbN method.",
        details=(
            "It regenerates Tables 1-7 and Figure 1 of Watanabe and Matsui. The file tables.md is "
            "rewritten after each table, and says so if it is unfinished."
        ),
        usage="[--out FOLDER] [--wireless PATH] [--n-jobs N]",
        example="--out replication",
    )
    replicate.add_argument(
        "--out",
        type=Path,
        default=Path("replication"),
        metavar="FOLDER",
        help="the folder for tables.md and figure1.png (default: %(default)s)",
    )
    replicate.add_argument(
        "--wireless",
        type=Path,
        metavar="PATH",
        help=(
            "the UCI Wireless Indoor Localization data: the file wifi_localization.txt, or its "
            "folder (default: download it)"
        ),
    )
    replicate.add_argument(
        "--n-jobs",
        type=int,
        default=-1,
        metavar="N",
        help="the number of processes (default: one per core)",
    )


def _add_trusted(group: Any) -> None:
    group.add_argument(
        "--trusted",
        action="store_true",
        help=(
            "let a saved model's formula run any Python code, and not only the standard formula "
            "functions. Give it only for a model whose source you trust"
        ),
    )


def _add_threshold(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "classification threshold",
        "Give at most one. It changes the predicted classes, but not the probabilities.",
    )
    _add_options(group.add_mutually_exclusive_group(), THRESHOLD_OPTIONS)


def _add_options(parser: Any, options: Options) -> None:
    for name, option in options.items():
        details = {keyword: value for keyword, value in option.items() if keyword != "flag"}
        parser.add_argument(flag(name, options), dest=name, **details)


def _add_output_options(
    parser: argparse.ArgumentParser, formats: tuple[str, ...], summary: str = "the summary"
) -> None:
    parser.set_defaults(formats=formats)
    out = parser.add_argument_group("output")
    out.add_argument(
        "-o",
        "--out",
        type=Path,
        metavar="FILE",
        help="write to this file (default: standard output)",
    )
    out.add_argument(
        "--format",
        choices=formats,
        help=f"the output format (default: from the extension of --out, or else {formats[0]})",
    )
    out.add_argument(
        "--verbose", action="store_true", help=f"add the technical details and notes to {summary}"
    )


def _add_reading_options(parser: argparse.ArgumentParser) -> Any:
    """Add the options for reading data files, and return their section of the help."""
    read = parser.add_argument_group("reading files", _READING_HELP)
    read.add_argument(
        "--sep", type=_separator, metavar="CHAR", help="the column separator, such as ';' or tab"
    )
    read.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: a point or a comma"
    )
    read.add_argument(
        "--encoding",
        type=_encoding,
        metavar="NAME",
        help=(
            "the text encoding, such as cp1250. UTF-8 and Windows-1252 are detected, and so are "
            "UTF-16 and UTF-32 with a byte order mark"
        ),
    )
    read.add_argument(
        "--sheet",
        metavar="NAME",
        help="the sheet of an Excel workbook (default: the one that has the needed columns)",
    )
    read.add_argument(
        "--missing",
        action="append",
        metavar="TEXT",
        help=(
            "a code for a missing value, such as -9999; may be repeated. In text and xlsx files it "
            "replaces the usual codes (NA, NaN, null, ? and the like), and in other formats it "
            "adds to the declared ones"
        ),
    )
    read.add_argument(
        "--skip",
        type=_lines,
        action="append",
        default=[],
        metavar="LINES",
        help=(
            "lines of the main data file to leave out, such as 2-3 for rows of units, or 305- for "
            "line 305 onwards; may be repeated. Only for text and xlsx files"
        ),
    )
    return read
