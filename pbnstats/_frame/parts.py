"""Some of a fit's observations, as the arguments of the same call."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from .._formula.response import label_column
from .model_frame import ModelFrame
from .sample import SEPARATE, Array
from .sampling_design import named_in, own_values, reserved
from .tables import per_row

#: The arguments that can give a value for each row, and those that can give the group `SEPARATE`.
_PER_ROW = ("sampling_weights", "groups", "offset", "sigma", "weights")
_SEPARATE = ("unlabeled", "negatives")


@dataclass(frozen=True)
class Parts:
    """`arguments` are those of the call that read `frame`."""

    frame: ModelFrame
    arguments: Mapping[str, Any]

    def values(self, name: str, given: Any) -> pd.Series:
        """Return a column, or values for the rows as given, for each row of the sample.

        They are missing in the rows of a separate table that lacks the column.
        """
        values = per_row(self.frame.given, name, given).astype(object).tolist()
        if self._separate is not None:
            own = named_in(self._separate[1], given)
            values += [None] * len(self._separate[1]) if own is None else own.tolist()
        return pd.Series(values, dtype=object).iloc[self.frame.positions]

    def keeping(self, counts: Array) -> tuple[Any, dict[str, Any]]:
        """Return the data, and the arguments that change, if each row counts so many times."""
        frame = self.frame
        encoder = frame.encoder
        is_separate = frame.sample.group == SEPARATE
        kept = (counts > 0) & ~is_separate
        at = frame.positions[kept]
        data = frame.given.iloc[at].copy()
        changes: dict[str, Any] = {}
        for name in _PER_ROW:
            given = self.arguments.get(name)
            if given is not None and not isinstance(given, str):
                changes[name] = per_row(frame.given, name, given).to_numpy()[at]

        # A left side that is computed may depend on the other rows, or give counts.
        label = label_column(encoder.terms)
        if label not in encoder.terms.label_aliases and len(frame.sample.sizes) > 1:
            data[label] = encoder.labels.decode(frame.sample.positive[kept] - 0.5)

        weights = self.arguments.get("weights")
        column = reserved("weights")
        if isinstance(weights, str) and weights not in encoder.terms.aliases:
            column = weights
            data[self._named(data, column)] = counts[kept]
        elif weights is not None or frame.counted is not None:
            changes["weights"] = counts[kept]

        if self._separate is not None:
            name, table = self._separate
            kept = (counts > 0) & is_separate
            changes[name] = table.iloc[frame.positions[kept] - len(frame.given)].copy()
            if own_values(table, "weights", weights) is not None:
                changes[name][self._named(table, column)] = counts[kept]
        return data if encoder.layout is None else encoder.layout.inputs(data), changes

    @cached_property
    def _separate(self) -> tuple[str, pd.DataFrame] | None:
        """The name of the argument that gave the group `SEPARATE`, and its table."""
        if len(self.frame.sample.sizes) <= SEPARATE:
            return None
        name = next(name for name in _SEPARATE if name in self.arguments)
        return name, self.frame.encoder.as_rows(self.arguments[name], name)

    @staticmethod
    def _named(table: pd.DataFrame, text: str) -> Any:
        """Return the column that answers to `text`, though its name may be a number."""
        return next((name for name in table.columns if str(name) == text), text)
