"""Tell whether a formula or a flag means a labelled column's codes or its labels.

``sex``, ``relevel(sex, "Female")`` and ``I(sex == "Female")`` use the labels. ``as.numeric(sex)``,
``I(sex == 2)``, weights and offsets use the codes. Using one column in both ways is an error.
--positive and --margins take either. In a response coded 0 and 1 the positive class is 1, unless
the labels are a pair such as yes and no.
"""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from .._formula.rewriting import mentioned
from .._formula.terms import Terms
from .._formula.tokens import STRING
from .._utils.options import quoted_list
from .cells import clean_text, parse_number
from .declared import as_text, is_labelled, level_names
from .formats import ValueLabels

_COLUMN = r"_column\d+_"
#: A test of a column against quoted text or for missing values, which needs no codes.
_TEXT_TEST = re.compile(
    rf"""{_COLUMN} \s* (?:[=!]=|%in%) \s* (?: {STRING} | c\( (?:\s*{STRING}\s*,?)+ \) )
      | {STRING} \s* [=!]= \s* {_COLUMN}
      | is\.na\({_COLUMN}\)""",
    re.VERBOSE,
)
#: An expression that has nothing but columns, quoted text and the functions of factors.
_FACTOR = re.compile(
    rf"""(?: {_COLUMN} | {STRING} | [\w.]+=(?!=) | [(),\s] | True | False
      | (?:factor|ordered|relevel|addNA|interaction|c|C|Treatment|Sum|Helmert|Poly|Diff)\b )++""",
    re.VERBOSE,
)


def coded_columns(terms: Terms) -> set[str]:
    """Return the columns that a formula computes with, as in ``sex == 2`` or ``log(dose)``."""
    computed = (code for code in _expressions(terms) if not _FACTOR.fullmatch(code))
    return {name for code in computed for name in terms.formula.used(_TEXT_TEST.sub("", code))}


def check_formula(terms: Terms, data: pd.DataFrame, labels: Mapping[str, ValueLabels]) -> None:
    """Refuse a formula that takes a labelled column's codes for labels, or its labels for codes."""
    for code in _expressions(terms):
        for name in filter(labels.__contains__, terms.formula.used(code)):
            tests = [test for test in _TEXT_TEST.findall(code) if name in terms.formula.used(test)]
            _check_expression(code, " ".join(tests), data[name], level_names(labels[name]))


def _check_expression(code: str, tests: str, values: pd.Series, names: ValueLabels) -> None:
    """Check one expression's use of one column. `tests` are its comparisons of that with text."""
    listed = f"Its labels are {quoted_list(names.values())}, for the codes {quoted_list(names)}."
    distinct = set(values.dropna().unique())
    has_codes = not distinct <= set(names.values())
    needs_factor = _FACTOR.fullmatch(code) or "relevel(" in code
    if needs_factor and has_codes and is_labelled(values, names):
        raise ValueError(
            f"The formula uses {values.name!r} both as a factor and by its codes. Use a label in "
            f"quotes in place of a code, or as.numeric({values.name}) for a slope. {listed}"
        )
    _, compared = mentioned(tests)
    _, other_texts = mentioned(_TEXT_TEST.sub("", code))
    texts = {*compared, *set(other_texts).intersection(names.values())}
    if unknown := texts.difference(map(as_text, distinct) if has_codes else names.values()):
        reason = "some values have no label, or the formula also uses its codes"
        remedy = f"Use the code, since {reason}" if has_codes else "Use a label"
        raise ValueError(f"{min(unknown)!r} is not a value of {values.name!r}. {remedy}. {listed}")


def matching_value(typed: str, values: pd.Series, labels: ValueLabels) -> Any:
    """Return the value of a column that a flag's text denotes, or the text if that is unclear.

    In order of preference, the text is the value itself, the value but for case or the form of a
    number, or its code or label.
    """
    text, number = clean_text(typed), parse_number(clean_text(typed), ".")
    distinct = values.dropna().unique().tolist()
    names = level_names(labels)
    synonyms = [names.get(text), names.get(number), *(c for c in names if names[c] == text)]
    for matches in (
        [value for value in distinct if value in (typed, text)],
        [
            value
            for value in distinct
            if str(value).casefold() == text.casefold() or value == number
        ],
        [value for value in distinct if value in synonyms],
    ):
        if len(matches) == 1:
            return matches[0]
    return text


def _expressions(terms: Terms) -> list[str]:
    return [terms.formula.left, *terms.codes]
