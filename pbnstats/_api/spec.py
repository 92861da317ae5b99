"""The call that made a fit, kept so that it can be made again with changes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from .._formula.rewriting import BoundText, Formula
from .._formula.terms import Terms
from .._frame.arrays import Layout
from .._frame.tables import as_frame
from .._methods.base import METHODS


@dataclass(frozen=True)
class Unsaved:
    """Stands for a value, such as a classifier, that a saved file does not hold."""

    kind: str


@dataclass(frozen=True)
class Call:
    """A fitting function's arguments, other than the data."""

    method: str
    #: The formula as the user typed it, in which a dot follows the data; or as written out since.
    formula: str | Formula
    terms: Terms
    layout: Layout | None
    #: The keyword arguments.
    arguments: dict[str, Any]

    def again(self, formula: BoundText | None, data: Any, **changes: Any) -> Any:
        """Repeat the call on `data`, with any other formula and arguments."""
        arguments = self.arguments | changes
        replace(self, arguments=arguments).require_saved()
        function = METHODS[self.method].function
        if self.layout is not None:
            return function(*data, **arguments)
        return function(formula or _bound(self.formula, self.terms.own), data, **arguments)

    def require_saved(self) -> None:
        """Refuse to be made again if a file left out one of the arguments."""
        for name, value in self.arguments.items():
            if isinstance(value, Unsaved):
                raise ValueError(
                    f"A saved file does not hold the {value.kind} that was given as {name}. "
                    f"Give it again: res.update({name}=...)."
                )

    def as_written(self) -> Call:
        """Return the call with each expression run as it reads, whatever a file substituted."""
        if not isinstance(self.formula, Formula):
            return self
        return replace(self, formula=replace(self.formula, sources=()))

    def updated_formula(self, text: str, data: Any, caller: Mapping[str, Any]) -> BoundText:
        """Return the formula `text`, in which a dot stands for that side of this call's."""
        rows: pd.DataFrame = as_frame(data)
        names = {**caller, **self.terms.namespace}  # the old terms keep their meaning
        old = written_out(self.terms, self.arguments)
        new = Terms.expand(old.updated(text, rows.columns.map(str)), names, len(rows))
        return _bound(new.written_out(), names)


def written_out(terms: Terms, arguments: Mapping[str, Any]) -> Formula:
    """Return the formula as a sum of its terms, less that which an `offset` argument will add."""
    return terms.written_out(without_last_offset=arguments.get("offset") is not None)


def _bound(formula: str | Formula, names: Mapping[str, Any]) -> BoundText:
    if isinstance(formula, Formula):
        return BoundText.of(formula.text, names, formula)
    return BoundText.of(formula, names)
