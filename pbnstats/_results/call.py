"""The call that made a fit, kept so that it can be made again with changes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._formula.rewriting import BoundText
from .._formula.terms import Terms
from .._inputs.arrays import Layout


@dataclass(frozen=True)
class Unsaved:
    """Stands for an argument, such as a classifier, that a saved file cannot hold."""

    kind: str


@dataclass(frozen=True)
class Call:
    """`data` is the frame as given, and `arguments` are those that follow it."""

    function: Callable[..., Any]
    formula: str
    terms: Terms
    data: pd.DataFrame
    layout: Layout | None
    arguments: dict[str, Any]

    def again(self, formula: Any = None, data: Any = None, **changes: Any) -> Any:
        """Repeat the call, with whatever is given in place of what it had."""
        arguments = self.arguments | changes
        for name, value in arguments.items():
            if isinstance(value, Unsaved):
                raise ValueError(
                    f"A saved file does not hold the {value.kind} that was given as {name}. "
                    f"Give it again: res.update({name}=...)."
                )
        if self.layout is None:
            given = (
                formula or BoundText.of(self.formula, self.terms.own),
                self.data if data is None else data,
            )
        elif formula is not None or not (data is None or isinstance(data, tuple)):
            raise ValueError(
                "This fit is to arrays, and has no formula. Give data=(inputs, labels)."
            )
        else:
            given = data or self.layout.inputs(self.data)
        return self.function(*given, **arguments)
