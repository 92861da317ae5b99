"""From input variables to a model matrix."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy

from .._core.limits import check_size
from .._core.options import suggest
from .._core.sample import Array
from .._inputs.columns import Variable, column, read_all, refuse
from .terms import Terms, explained

#: The column that holds an offset that was given as values.
OFFSET = "(offset)"
#: Frequency weights are written out to about this many rows for knots and centres to see them.
_EXPANDED_ROWS = 10**6


@dataclass(frozen=True)
class Design:
    """Builds the model matrix for any rows, as learnt from the complete rows `coded`."""

    terms: Terms
    variables: tuple[Variable, ...]
    coded: Array = field(repr=False)
    weights: Array = field(repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """patsy's objects cannot be pickled, so they are learnt again."""
        return Design, (self.terms, self.variables, self.coded, self.weights)

    @cached_property
    def info(self) -> patsy.DesignInfo:
        # Plain columns and factors have nothing to learn: their levels are known.
        rows = self.coded[:1]
        if self._computed:
            scale = min(1, _EXPANDED_ROWS / self.weights.sum())
            rows = np.repeat(self.coded, np.ceil(self.weights * scale).astype(int), axis=0)
        with explained(self.terms.formula):
            return patsy.design_matrix_builders(
                [self.terms.terms],
                lambda: iter([self._named(rows)]),
                patsy.EvalEnvironment([self.terms.namespace]),
                NA_action=patsy.NAAction(NA_types=[]),
            )[0]

    def check_size(self, dense: bool) -> None:
        """Refuse a matrix that would be too large: first by its levels, which is quicker."""
        formula, at = self.terms.formula, {v.name: j for j, v in enumerate(self.variables)}

        def width(code: str) -> int:
            j = at[next(iter(formula.used(code)))]
            if formula.is_factor_call(code):
                return len(self.variables[j].levels or np.unique(self.coded[:, j])) - 1
            return len(self.variables[j].levels or "..") - 1 if formula.is_column(code) else 1

        least = sum(math.prod(width(f.code) for f in term.factors) for term in self.terms.terms)
        check_size(len(self.coded), least, dense)
        check_size(len(self.coded), len(self.info.column_names), dense)

    @property
    def offset_columns(self) -> Array:
        """The columns that are added to the score as they are."""
        for term in self.terms.offsets:
            at = self.info.term_slices[term]
            if (
                self.info.factor_infos[term.factors[0]].type != "numerical"
                or at.stop > at.start + 1
            ):
                shown = self.terms.formula.show(term.name())
                raise ValueError(f"{shown} must be one number per row. Convert it to numbers.")
        return np.array([self.info.term_slices[term].start for term in self.terms.offsets], int)

    def term_columns(self, kept: Array) -> dict[str, Array]:
        """Return, for each term but the intercept, where its columns are among those `kept`."""
        found = {
            self.terms.formula.show(term.name()): np.arange(
                *np.searchsorted(kept, [at.start, at.stop])
            )
            for term, at in self.info.term_slices.items()
            if term.factors
        }
        return {name: at for name, at in found.items() if at.size}

    @property
    def names(self) -> list[str]:
        return [self.terms.formula.show(name) for name in self.info.column_names]

    def sources(self, columns: Array) -> list[int]:
        """Return the positions of the variables that the given columns are made from."""
        slices = self.info.term_slices.items()
        live = [
            term for term, at in slices if np.ptp(np.searchsorted(columns, [at.start, at.stop]))
        ]
        used = self.terms.formula.used(" ".join(term.name() for term in live))
        return [j for j, variable in enumerate(self.variables) if variable.name in used]

    def intercept_column(self) -> Array:
        """Return the position of the intercept; none if the formula has none."""
        return np.arange(int(patsy.INTERCEPT in self.info.terms))

    def unit_columns(self, x: Array) -> Array:
        """Return the leading term's columns if they add up to one, as an intercept does."""
        first = np.arange(x.shape[1])[next(iter(self.info.term_slices.values()), slice(0))]
        return first if np.allclose(x[:, first].sum(axis=1), 1, rtol=1e-12, atol=0) else first[:0]

    def read(self, data: pd.DataFrame, what: str) -> Array:
        """Return the input variables of new rows, NaN where missing."""
        if OFFSET in self.terms.aliases and OFFSET not in data:
            raise ValueError(
                f"The fit's offset was given as values, so {what} needs its own in a column "
                f"{OFFSET!r}. Or refit with offset= naming a column."
            )
        return read_all(self.variables, lambda name: column(data, name, what), len(data))

    def matrix(self, coded: Array, index: Any) -> Array:
        """Return the model matrix of new, complete rows."""
        if self.not_rowwise:
            raise ValueError(
                f"The term {self.not_rowwise[0]!r} depends on which other rows are present, so it "
                "cannot be applied to new rows. Use center(), scale() or bs(), which remember "
                "the training rows, or compute it as a column before fitting."
            )
        return self.build(coded, index)

    def build(self, coded: Array, index: Any) -> Array:
        """Return the model matrix of complete rows."""
        if not len(coded) or not self.variables:
            return np.ones((len(coded), len(self.info.column_names)))
        if self._plain:  # patsy takes several times as long to copy the columns
            x = np.ones((len(coded), len(self.info.column_names)), order="F")
            x[:, -coded.shape[1] :] = coded
            return x
        with explained(self.terms.formula):
            named = self._named(coded)
            # Missing rows are gone already; what a term itself makes NaN is named below.
            built = patsy.build_design_matrices([self.info], named, patsy.NAAction(NA_types=[]))
        x = np.asarray(built[0])
        for j in np.flatnonzero(~np.isfinite(x).all(axis=0)):
            values = pd.Series(x[:, j], index, name=self.names[j])
            remedy = "Change the term (log1p(x) allows zeros), or drop such rows."
            refuse(values, ~np.isfinite(values), "which is not finite", remedy)
        return x

    @cached_property
    def not_rowwise(self) -> tuple[str, ...]:
        """Columns whose value in a row turns out to depend on the other rows."""
        if not self._computed:
            return ()
        coded, x = self.coded, self.build(self.coded, range(len(self.coded)))
        differs = np.zeros(x.shape[1], dtype=bool)
        for row in {0, int(x[:, -1].argmin()), int(x[:, -1].argmax())}:
            try:
                alone = self.build(coded[[row]], [row])[0]
            except ValueError:
                return (self.terms.formula.show(self.terms.formula.right),)
            differs |= ~np.isclose(alone, x[row], rtol=1e-6, atol=1e-9 * np.abs(x).max(axis=0))
        return tuple(name for name, bad in zip(self.names, differs, strict=True) if bad)

    @cached_property
    def _computed(self) -> bool:
        """Whether any term is more than a column, or a factor of a categorical one."""
        formula = self.terms.formula
        calls = [code for code in self.terms.codes if not formula.is_column(code)]
        factors = {variable.name for variable in self.variables if variable.levels}
        return not all(formula.is_factor_call(c) and factors >= set(formula.used(c)) for c in calls)

    @cached_property
    def _plain(self) -> bool:
        """Whether the columns are the variables themselves, after any intercept."""
        names = self.info.column_names[len(self.intercept_column()) :]
        return names == list(self.terms.aliases.values())

    def _named(self, coded: Array) -> dict[str, pd.Series]:
        aliases = self.terms.aliases
        return {aliases[v.name]: v.values(coded[:, j]) for j, v in enumerate(self.variables)}


def constraints(hypotheses: Any, names: list[str]) -> tuple[Array, Array]:
    """Return R and q of the hypotheses R b = q, from text, R, or the pair (R, q)."""
    try:
        found = patsy.DesignInfo(names).linear_constraint(hypotheses)
    except (patsy.PatsyError, ValueError) as error:
        origin = getattr(error, "origin", None)
        word = origin.code[origin.start :].split("=")[0] if origin else ""
        raise ValueError(
            f"Cannot read the hypothesis {hypotheses!r}: {getattr(error, 'message', error)}. "
            f"Write it like '{names[-1]} = 0', in the names of params. {suggest(word, names)}"
        ) from None
    return found.coefs, found.constants.ravel()
