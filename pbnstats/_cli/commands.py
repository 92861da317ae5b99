"""What each command does."""

from __future__ import annotations

import argparse
import inspect
import re
import warnings
from collections.abc import Iterable
from typing import Any

import pandas as pd

from .._api.results import Results
from .._api.saved import FUNCTIONS, load
from .._compare.api import compare as compare_methods
from .._formula.rewriting import mentioned
from .._formula.rows import read_terms
from .._inputs.columns import column
from .._storage.safety import Untrusted
from . import output
from .grids import tidy
from .parser import COMPARE_OPTIONS, FIT_OPTIONS, flag
from .tables import InputFile


def fit(args: argparse.Namespace) -> None:
    function, given = FUNCTIONS[args.method], _given(args, FIT_OPTIONS)
    known = inspect.signature(function).parameters
    for name in set(given) - set(known):
        raise ValueError(
            f"--method {args.method} takes no {flag(name, FIT_OPTIONS)}. Leave it out."
        )
    for name, parameter in list(known.items())[2:]:
        if parameter.default is parameter.empty and name not in given:
            raise ValueError(
                f"--method {args.method} needs {flag(name, FIT_OPTIONS)}; see pbnstats fit --help."
            )
    output.check_targets(
        [args.out, args.save, args.report], [args.file, args.validation, args.unlabeled]
    )
    output.chosen_format(args)

    names, strings = mentioned(args.formula)
    extra = [given[k] for k in ("weights", "groups", "offset", "sigma") if k in given]
    table = InputFile.open(args.file, [*names, *extra], args)
    terms = read_terms(args.formula, table.cells, {}, extra)
    label = list(terms.formula.used(terms.formula.left))
    used = [*terms.aliases, *label, *extra]
    ids = [name for name in [args.groups] if name and name not in terms.aliases]
    data = table.frame(used, [*strings, *filter(None, [args.positive])], ids=ids)
    categories = {
        name: data[name].dropna().unique()
        for name in data
        if name in used and name not in ids and data.columns.is_unique
    }
    for name in {"validation", "unlabeled"} & set(given):
        text, spellings = _texts(categories)
        given[name] = InputFile.open(given[name], used, args).frame(used, spellings, text, ids)
    if args.positive is not None:
        values = terms.label(data).dropna().unique().tolist()
        given["positive"] = next((v for v in values if _means(args.positive, v)), args.positive)
    res = function(args.formula, data, **given)

    described = {"formula": args.formula, "fit": res.glance().iloc[0].to_dict()}
    summary = res.summary()
    if args.save:
        res.save(args.save)
    if args.report:
        res.report(args.report)
    shown = (
        pd.DataFrame(summary._tables[0][1:], columns=["figure", "value"])
        if args.model == "mlp"
        else res.tidy()
    )
    output.show(summary, shown, described | {"coefficients": shown}, args)


def predict(args: argparse.Namespace) -> None:
    output.check_targets([args.out], [args.model, args.file])
    kind, res = output.chosen_format(args), _load(args.model, args.trusted)
    table, rows = _rows_for([res], args.file, args, labelled=False)
    added = res.augment(rows.loc[:, rows.columns.isin(res._fit.frame.design.terms.aliases)])
    added = added.loc[:, ".linear":].copy()
    # A label of 1 was read as 1.0, and is written as it was typed.
    classes = [int(v) if isinstance(v, float) and v % 1 == 0 else v for v in added[".class"]]
    added[".class"] = pd.Series(classes, added.index, object)
    if args.intervals:
        added[[".lower", ".upper"]] = res.get_prediction(rows).conf_int().to_numpy()
    for name in table.grid.cells.columns.intersection(added.columns):
        raise ValueError(f"{args.file} already has a column {name!r}. Rename or delete it.")
    if gaps := added[".linear"].isna().sum():
        warnings.warn(f"{gaps} rows lack an input, and so a prediction.", stacklevel=1)
    both = pd.concat([table.grid.cells, added], axis=1)
    separator = "\t" if kind == "tsv" else ","
    output.write(
        output.as_json(both) if kind == "json" else output.as_csv(both, separator), args.out
    )


def compare(args: argparse.Namespace) -> None:
    output.check_targets([args.out], [*args.files, args.test])
    given = _given(args, COMPARE_OPTIONS)
    if args.test is not None:
        fits = {path: _load(path, args.trusted) for path in args.files}
        found = compare_methods(
            fits, test=_rows_for(fits.values(), args.test, args, True)[1], **given
        )
    elif len(args.files) > 1:
        raise ValueError("Give one file of scores, or saved models with --test FILE.")
    else:
        table = InputFile.open(args.files[0], list(filter(None, [args.by, args.reference])), args)
        counters = [
            n for n in table.cells if re.fullmatch("(?i)trial|fold|run|seed", n) and n != args.by
        ]
        scores = table.frame(list(table.cells), ids=[args.by]).drop(columns=counters)
        found = compare_methods(scores, **given)
    means = found.table.reset_index()
    more = {"best": found.best, "equivalent": found.equivalent, "table": means}
    output.show(found.summary(), means, more | {"pairwise": found.pairwise}, args)


def replicate(args: argparse.Namespace) -> None:
    from .._paper.replicate import replicate

    replicate(args.out, args.wireless, args.n_jobs)


def _given(args: argparse.Namespace, options: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in options if getattr(args, name) is not None}


def _means(typed: str, value: Any) -> bool:
    """Return whether what was typed after --positive is this value of the label."""
    forms = {str(value), f"{value:g}"} if isinstance(value, float) else {str(value)}
    return tidy(typed).casefold() in {form.casefold() for form in forms}


def _load(path: str, trusted: bool) -> Results:
    try:
        return load(path, trusted=trusted)
    except Untrusted as error:
        if "your own" in str(error):
            raise
        raise ValueError(
            str(error).replace("call load(path, trusted=True)", "add --trusted")
        ) from None


def _texts(levels: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Return the columns whose known values are text, and those values."""
    words = {name: [v for v in values if isinstance(v, str)] for name, values in levels.items()}
    return [name for name in words if words[name]], [v for each in words.values() for v in each]


def _rows_for(
    fits: Iterable[Results], path: str, args: argparse.Namespace, labelled: bool
) -> tuple[InputFile, pd.DataFrame]:
    """Read the columns that saved fits need, spelt as they know them."""
    levels: dict[str, list[Any]] = {}
    for frame in (res._fit.frame for res in fits):
        formula = frame.design.terms.formula
        for variable in frame.design.variables:
            levels.setdefault(variable.name, []).extend(variable.levels or ())
        for name in formula.used(formula.left) if labelled else ():
            levels[name] = column(frame.given, name).dropna().unique().tolist()
    text, spellings = _texts(levels)
    table = InputFile.open(path, levels, args)
    return table, table.frame(levels, spellings, text)
