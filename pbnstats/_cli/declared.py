"""Convert a column whose type the file declares. Nothing is guessed from the look of its cells.

This applies to Stata, SPSS, SAS, Parquet, Feather and ARFF. Text is a factor, in which NA and 007
are levels. Categories keep their declared order. A column whose values all have value labels is a
factor of those, in the order of the codes. One with only some labelled, such as a top-coded age,
keeps its codes. In a new file, a column has the type that it had in the fit.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pandas as pd

from .._frame.columns import MANY_LEVELS
from .cells import parse_number
from .formats import ValueLabels


class DeclaredConverter(NamedTuple):
    """Converts the columns of one file. `missing` matches a text, a number or a label."""

    missing: Collection[str]
    labels: Mapping[str, ValueLabels]
    #: The columns that are computed with, and so do not become factors.
    coded: Collection[str]

    def convert(self, values: pd.Series, known: Collection[Any], is_factor: bool) -> pd.Series:
        """Return a column with the type of its `known` values, or else with its declared type."""
        name, labels = values.name, self.labels.get(values.name, {})
        codes = [code for code, label in labels.items() if label in self.missing]
        codes += [*self.missing, *map(parse_number, self.missing)]
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.cat.remove_categories([c for c in values.cat.categories if c in codes])
        elif codes:
            values = values.mask(values.astype(object).isin(codes))

        is_new = not len(known) and name not in self.coded
        knows_labels = not set(level_names(labels).values()).isdisjoint(known)
        if knows_labels or (is_new and is_labelled(values, labels)):
            return as_factor(values, labels)
        if any(isinstance(level, str) for level in known):
            return values.astype(object).map(as_text, "ignore")
        if is_factor and len(known):
            level_of = {as_text(level): level for level in known}
            return values.astype(object).map(lambda value: level_of.get(as_text(value), value))
        if is_new and not is_factor and pd.api.types.infer_dtype(values) == "string":
            texts = values.dropna().unique()
            if len(texts) <= MANY_LEVELS:
                return values.astype("category")
            if sum(parse_number(text) is not None for text in texts) > len(texts) / 2:
                raise ValueError(
                    f"The file declares {name!r} as text, with {len(texts)} distinct values. Write "
                    f"as.numeric({name}) for numbers, or factor({name}) for levels."
                )
        return values


def is_labelled(values: pd.Series, labels: ValueLabels) -> bool:
    """Return whether every value of a column has a label."""
    return bool(labels) and values.dropna().isin(labels.keys()).all()


def as_factor(values: pd.Series, labels: ValueLabels) -> pd.Series:
    """Return a column as a factor of labels, in the order of their codes."""
    return values.astype("category").cat.rename_categories(level_names(labels))


def level_names(labels: ValueLabels) -> ValueLabels:
    """Return each code's level: its label, followed by the code if another has the same label."""
    uses = Counter(labels.values())
    return {c: text if uses[text] == 1 else f"{text} ({as_text(c)})" for c, text in labels.items()}


def as_text(value: Any) -> str:
    """Return a value as text, which is the same for 2 and 2.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
