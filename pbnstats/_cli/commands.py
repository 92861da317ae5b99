"""The subcommands: one function each, which takes the parsed arguments."""

from __future__ import annotations

import argparse
import inspect
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from .._api import predictions
from .._api.adapt import adapted
from .._api.fit import Fit
from .._api.results import Results
from .._api.spec import METHODS
from .._compare.api import compare as compare_methods
from .._decision.set_threshold import parse_request
from .._diagnostics import fit_notes
from .._diagnostics.fit_notes import problems
from .._diagnostics.note import texts, warn_of
from .._formula.response import has_counts, label_column, read_label
from .._formula.rewriting import mentioned
from .._formula.terms import Terms, read_terms
from .._frame.columns import Labels
from .._frame.sampling_design import DESIGN_ARGUMENTS
from .._frame.tables import column
from .._io.load import load
from .._io.safety import UnsafeFormula
from .._learners.linear import LinearModel
from .._nuisance.sigma import ESTIMATES
from . import labels, margins, output
from .cells import clean_text
from .declared import level_names
from .messages import reworded_summary
from .parser import COMPARE_OPTIONS, EVALUATE_OPTIONS, FIT_OPTIONS, THRESHOLD_OPTIONS, flag
from .tables import InputFile

#: A placeholder text level, which makes an ID column be read as text, so that 01 differs from 1.
_TEXT_LEVELS = ("\0",)


def fit(args: argparse.Namespace) -> None:
    """Fit a model to a file, print its summary, and write any saved model and report."""
    function = METHODS[args.method].function
    given = _given_options(args, FIT_OPTIONS)
    _check_flags(function, given, args.method)
    given.pop("reference", None)
    _check_saving(args)
    outputs = [args.out, args.save, args.report]
    inputs = [args.file, args.validation, args.unlabeled, args.negatives, args.reference]
    output.check_output_paths(outputs, inputs)
    output.chosen_format(args)
    if threshold := _given_options(args, THRESHOLD_OPTIONS):
        parse_request(threshold)  # reject an invalid threshold before fitting

    data, from_files = _training_rows(args, given)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = function(args.formula, data, **given | from_files)
    res = _with_threshold(fitted, args)
    resolved = set(texts(problems(fitted._fit))) - set(texts(problems(res._fit)))
    for warning in caught:
        if str(warning.message) not in resolved:
            warnings.warn(warning.message, stacklevel=1)
    summary = res.summary(verbose=args.verbose)
    if args.save:
        res.save(args.save, data=args.with_data)
    if args.report:
        res.report(args.report)
    if isinstance(res._fit.model, LinearModel):
        table = res.tidy()
    else:
        table = pd.DataFrame(res._fit.model.figures()[1].items(), columns=["figure", "value"])
    glance = res.glance().iloc[0].to_dict()
    json_fields = {"formula": args.formula, "fit": glance, "coefficients": table}
    if res.balance is not None:
        json_fields["balance"] = res.balance.reset_index()
    output.write_result(summary, table, json_fields, args)


def predict(args: argparse.Namespace) -> None:
    """Write the rows of a file with a saved model's predictions appended."""
    output.check_output_paths([args.out], [args.model, args.file])
    output_format = output.chosen_format(args)
    _check_adapting(args)
    res = _load(args.model, args.trusted)
    extras = _design_columns(res._fit) if args.adapt else {}
    file, rows = _read_rows([res], args.file, args, labelled=False, extras=extras)
    if args.adapt:
        res = Results(adapted(res._fit, rows, args.prior, None, args.file))
        warn_of(problems(res._fit))
    elif args.prior is not None:
        res = res.with_prior(args.prior)
    res = _with_threshold(res, args)
    inputs = rows.loc[:, rows.columns.isin(res._fit.encoder.terms.aliases)]
    reader = predictions.NewRowsReader(args.unknown, way_out="--unknown missing", strict=True)
    added = predictions.augment(res._fit, inputs, reader).loc[:, ".linear":].copy()
    # A label of 1 was read as 1.0, and is written as it was typed.
    classes = [int(v) if isinstance(v, float) and v % 1 == 0 else v for v in added[".class"]]
    added[".class"] = pd.Series(classes, added.index, object)
    if args.intervals:
        prediction = predictions.with_errors(res._fit, inputs, "prob", reader)
        added[[".lower", ".upper"]] = prediction.conf_int().to_numpy()
        if prediction._withheld:
            for note in fit_notes.on_withheld(res._fit, fit_notes.TOO_FEW_CLUSTERS):
                warnings.warn(note.text, stacklevel=1)
    cells = file.cells(coded=inputs.select_dtypes(exclude="category").columns)
    is_kept = [
        bool(clean_text(name) or values.map(clean_text).any()) for name, values in cells.items()
    ]
    clashes = cells.columns.intersection(added.columns)
    if len(clashes):
        raise ValueError(f"{args.file} already has a column {clashes[0]!r}. Rename or delete it.")
    for note in reader.notes:
        warnings.warn(note.text, stacklevel=1)
    scored = pd.concat([cells.loc[:, is_kept], added], axis=1, join="inner")
    separator = "\t" if output_format == "tsv" else ","
    text = output.as_json(scored) if output_format == "json" else output.as_csv(scored, separator)
    output.write(text, args.out)
    if args.adapt:
        print(reworded_summary(res.summary(verbose=args.verbose), args), file=sys.stderr)


def evaluate(args: argparse.Namespace) -> None:
    """Print a saved model's accuracy on a test file, or by cross-validation."""
    output.check_output_paths([args.out], [args.model, args.file])
    output.chosen_format(args)
    res = _with_threshold(_load(args.model, args.trusted), args)
    given = _given_options(args, EVALUATE_OPTIONS)
    test = None
    if args.file is not None:
        extras = _test_design_columns(res._fit, given)
        _, test = _read_rows([res], args.file, args, labelled=True, extras=extras)
    evaluation = res.evaluate(test, **given)
    table = evaluation.table.reset_index()
    json_fields = {"table": table, "confusion": evaluation.confusion.reset_index()}
    output.write_result(evaluation.summary(verbose=args.verbose), table, json_fields, args)


def bounds(args: argparse.Namespace) -> None:
    """Print a saved model's bounds under selection bias."""
    output.check_output_paths([args.out], [args.model])
    output.chosen_format(args)
    ratio = args.ratio[0] if args.ratio and len(args.ratio) == 1 else args.ratio
    result = _load(args.model, args.trusted).bounds(ratio, alpha=args.alpha)
    json_fields = {
        "breakdown": result.breakdown.reset_index(),
        "selection": result.selection.reset_index(),
    }
    summary = result.summary(verbose=args.verbose)
    output.write_result(summary, result.table, {"table": result.table} | json_fields, args)


def compare(args: argparse.Namespace) -> None:
    """Compare methods from a file of scores, or saved models on a test file."""
    output.check_output_paths([args.out], [*args.files, args.test])
    given = _given_options(args, COMPARE_OPTIONS)
    given.pop("test", None)
    if args.test is not None:
        fits = {path: _load(path, args.trusted) for path in args.files}
        design_columns: dict[str, list[Any]] = {}
        for res in fits.values():
            design_columns |= _test_design_columns(res._fit, {})
        _, test = _read_rows(fits.values(), args.test, args, labelled=True, extras=design_columns)
        comparison = compare_methods(fits, test=test, **given)
    elif len(args.files) > 1:
        raise ValueError("Give one file of scores, or saved models with --test FILE.")
    else:
        wanted = list(filter(None, [args.by, args.reference, *(args.methods or ())]))
        file = InputFile(args.files[0], wanted, args, args.skip)
        ids = {args.by} - file.labels.keys()
        used = {name: _TEXT_LEVELS if name in ids else () for name in file.names if name}
        scores = file.frame(used, [args.by], (), used.keys() - {args.by})
        comparison = compare_methods(scores, **given)
    means = comparison.table.reset_index()
    json_fields = {"best": comparison.best, "equivalent": comparison.equivalent, "table": means}
    if comparison.ranks is not None:
        json_fields |= {
            "pvalue": comparison.pvalue,
            "critical_difference": comparison.critical_difference,
        }
    summary = comparison.summary(verbose=args.verbose)
    output.write_result(summary, means, json_fields | {"pairwise": comparison.pairwise}, args)


def replicate(args: argparse.Namespace) -> None:
    """Regenerate the tables and the figure of Watanabe and Matsui."""
    from .._paper.replicate import replicate

    replicate(args.out, args.wireless, args.n_jobs)


def _given_options(args: argparse.Namespace, options: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in options if getattr(args, name) is not None}


def _with_threshold(res: Results, args: argparse.Namespace) -> Results:
    given = _given_options(args, THRESHOLD_OPTIONS)
    return res.with_threshold(**given) if given else res


def _check_flags(function: Callable[..., Any], given: dict[str, Any], method: str) -> None:
    """Refuse a flag that the method does not take, and require each one that it needs."""
    parameters = inspect.signature(function).parameters
    for name in given:
        if ("margins" if name == "reference" else name) not in parameters:
            raise ValueError(f"--method {method} takes no {flag(name, FIT_OPTIONS)}. Leave it out.")
    if {"margins", "reference"} <= given.keys():
        raise ValueError("--margins and --reference each give the margins. Leave one out.")
    for name, parameter in parameters.items():
        required = parameter.kind is parameter.KEYWORD_ONLY and parameter.default is parameter.empty
        if required and name not in given:
            raise ValueError(
                f"--method {method} needs {flag(name, FIT_OPTIONS)}; see pbnstats fit --help."
            )


def _check_saving(args: argparse.Namespace) -> None:
    """Refuse, before it is fitted, a model that could not then be saved as asked."""
    if args.with_data and not args.save:
        raise ValueError("--with-data needs --save FILE. Add that, or leave it out.")
    predicts_from_rows = args.model in ("rbf", "ensemble") or args.unseen == "anywhere"
    if args.save and predicts_from_rows and not args.with_data:
        raise ValueError(
            "With --model rbf, --model ensemble or --unseen anywhere, the model predicts from "
            "training rows, so the saved file must hold them. Add --with-data, and share the file "
            "only as you would the data."
        )


def _check_adapting(args: argparse.Namespace) -> None:
    if args.prior == "estimate" and not args.adapt:
        raise ValueError("--prior estimate needs --adapt. Add that, or give a number.")
    if args.adapt and args.intervals:
        raise ValueError("An adapted model has no intervals. Leave out --intervals or --adapt.")
    if args.adapt and args.unknown == "missing":
        warnings.warn(
            "--adapt learns the file's new levels, so --unknown missing applies only to a level "
            "whose rows all have a weight of 0, or lack a weight or a cluster.",
            stacklevel=1,
        )


def _design_columns(fit: Fit) -> dict[str, list[Any]]:
    """Return a fit's columns of weights, clusters and strata, each with its known values."""
    *weights, groups, strata = map(fit.spec.arguments.get, DESIGN_ARGUMENTS)
    extras: dict[str, list[Any]] = {name: [] for name in weights if isinstance(name, str)}
    for name in groups, strata:
        if isinstance(name, str) and fit.frame is not None:
            extras[name] = column(fit.frame.given, name).dropna().unique().tolist()
    return extras


def _test_design_columns(fit: Fit, given: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Return a test file's columns of the sampling design: as `given`, or else the fit's."""
    named = {**fit.spec.arguments, **given}
    known = {"weights": (), "sampling_weights": (), "groups": _TEXT_LEVELS, "strata": _TEXT_LEVELS}
    return {
        name: list(values)
        for argument, values in known.items()
        if isinstance(name := named.get(argument), str) and name not in fit.encoder.terms.aliases
    }


def _training_rows(
    args: argparse.Namespace, given: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the training data, and the arguments of the fit whose values depend on the files."""
    names, strings = mentioned(args.formula)
    sigma = None if args.sigma in ESTIMATES else args.sigma
    named = args.weights, args.sampling_weights, args.groups, args.strata, args.offset, sigma
    extra = [name for name in named if name is not None]
    known_margins = args.margins or []
    file = InputFile(
        args.file, [*names, *extra, *(margin.column for margin in known_margins)], args, args.skip
    )
    columns = pd.DataFrame(columns=list(filter(None, file.names)))
    terms = read_terms(args.formula, columns, {}, extra)
    used: dict[str, Any] = dict.fromkeys([*terms.aliases, *terms.label_aliases, *extra], ())
    ids = {
        name: _TEXT_LEVELS
        for name in (args.groups, args.strata)
        if name and name not in terms.aliases
    }
    factors = {*terms.factors, *ids}
    factors |= {
        margin.column
        for margin in known_margins
        if margin.level is not None and margin.column not in used
    }
    margin_columns = dict.fromkeys([margin.column for margin in known_margins], ())
    reference = None if args.reference is None else InputFile(args.reference, [*columns], args)
    if reference is not None:
        margin_columns = dict.fromkeys(filter(None, reference.names), ())
    means = [margin.column for margin in known_margins if margin.level is None]
    only_in_flags = {*extra, *means}.difference(terms.aliases, terms.label_aliases)
    coded = labels.coded_columns(terms) | only_in_flags
    spellings = [*strings, *filter(None, [args.positive])]
    data = file.frame(margin_columns | used | ids, factors, spellings, coded)
    labels.check_formula(terms, data, file.labels)

    from_files: dict[str, Any] = {}
    if known_margins:
        from_files["margins"] = margins.as_argument(known_margins, data, file.labels)
    if reference is not None:
        levels = {
            name: data[name].dropna().unique() if name in data else () for name in margin_columns
        }
        from_files["margins"] = reference.frame(levels | ids, factors, (), coded)
    for argument in {"validation", "unlabeled", "negatives"} & set(given):
        known = {name: values.dropna().unique() for name, values in data.items() if name in used}
        other_file = InputFile(given[argument], used, args)
        from_files[argument] = other_file.frame(known | ids, factors, (), coded)
    if (positive := _positive(args, terms, data, file)) is not None:
        from_files["positive"] = positive
    return data, from_files


def _positive(args: argparse.Namespace, terms: Terms, data: pd.DataFrame, file: InputFile) -> Any:
    """Return the value that --positive denotes, or else the label of a 0/1 response's code 1."""
    value_labels = file.labels.get(label_column(terms), {})
    if args.positive is None and (not value_labels or args.method == "pconf"):
        return None
    response = pd.Series([1, 0]) if has_counts(terms) else read_label(terms, data)
    if args.positive is not None:
        return labels.matching_value(args.positive, response, value_labels)
    try:
        return Labels.find(response.dropna(), None).positive  # as for yes and no
    except ValueError:
        names = level_names(value_labels)
        is_binary = set(response.dropna()) in ({names.get(1), names.get(code)} for code in (0, -1))
        return names[1] if is_binary else None


def _load(path: str, trusted: bool) -> Results:
    try:
        return load(path, trusted=trusted)
    except UnsafeFormula as error:
        raise UnsafeFormula(error.part, "add --trusted") from None


def _read_rows(
    results: Iterable[Results],
    path: str,
    args: argparse.Namespace,
    labelled: bool,
    extras: Mapping[str, list[Any]] = {},
) -> tuple[InputFile, pd.DataFrame]:
    """Read the columns that saved fits need, and any `extras`, matching the fits' known levels."""
    levels: dict[str, list[Any]] = {}
    factors: set[str] = set()
    coded = set(extras)
    for res in results:
        coded |= {each.name for each in res._fit.encoder.variables if each.levels is None}
        coded |= labels.coded_columns(res._fit.encoder.terms)
        factors |= res._fit.encoder.terms.factors
        for variable in res._fit.encoder.variables:
            if variable.indicator_of is None:
                levels.setdefault(variable.name, []).extend(
                    variable.with_unused_levels.levels or ()
                )
        if labelled:
            for name in res._fit.encoder.terms.label_aliases:
                levels.setdefault(name, []).extend(_label_values(res._fit, name))
    factors |= {name for name, known in extras.items() if known and name not in levels}
    levels = {**extras, **levels}
    file = InputFile(path, levels, args, args.skip)
    return file, file.frame(levels, factors, (), coded)


def _label_values(fit: Fit, name: str) -> list[Any]:
    """Return the known values of a column on the left of the formula."""
    if fit.frame is not None:
        return column(fit.frame.given, name).dropna().unique().tolist()
    if name in labels.coded_columns(fit.encoder.terms):
        return []
    # Saved without rows: use the labels, and any strings on the left of the formula.
    _, strings = mentioned(fit.encoder.terms.formula.left)
    return [fit.encoder.labels.positive, fit.encoder.labels.other, *strings]
