"""The `ModelSpec`, which builds the model matrix of any rows from state stored at the fit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._frame.columns import raise_for_rows
from .._frame.sample import Array
from .._frame.variables import Variable, missing_indicators
from .._io.record import Record
from .._optimize.matrix import slices
from .evaluation import explaining_errors, incomplete_rows
from .expressions import Expression, by_alias
from .missing import missing_rows
from .new_rows import NewRowReader
from .terms import INTERCEPT, Term, Terms

#: The name of the column that holds an offset given as an array.
OFFSET = "(offset)"
#: The number of rows multiplied at once, which bounds the size of temporary arrays.
_BLOCK_ROWS = 4096


class Part(NamedTuple):
    """One expression in a `Subterm`, with its (levels, columns) contrast matrix if categorical."""

    expression: Expression
    contrast: Array | None

    @property
    def width(self) -> int:
        return self.expression.width if self.contrast is None else self.contrast.shape[1]


class Subterm(NamedTuple):
    """A block of adjacent columns in the model matrix, which patsy calls a subterm.

    The block has every product of one column from each part, the first part changing fastest. A
    term has several blocks if some of its lower-order terms are not in the formula.
    """

    term: Term
    parts: tuple[Part, ...]

    @property
    def width(self) -> int:
        return math.prod(part.width for part in self.parts)

    def columns(self, values: dict[str, Array], rows: slice) -> Array:
        """Return (rows, width): the block's columns, from `ModelSpec.expression_values`."""
        block = np.ones((rows.stop - rows.start, 1))
        for expression, contrast in self.parts:
            coded = values[expression.code][rows]
            columns = coded if contrast is None else contrast[coded]
            with np.errstate(all="ignore"):  # `build` reports non-finite values
                block = (block[:, None, :] * columns[:, :, None]).reshape(len(block), -1)
        return block


@dataclass(frozen=True)
class ModelSpec:
    """A fitted formula, which builds the model matrix of any rows.

    Rows are passed as `inputs`, an array of (rows, variables) with factors as level numbers.
    """

    terms: Terms
    variables: tuple[Variable, ...]
    #: One for each of `terms.codes`.
    expressions: tuple[Expression, ...]
    products: tuple[Subterm, ...]
    names: tuple[str, ...]
    #: The name of a column or term whose value in a row depends on the other rows, if any does.
    not_rowwise: str | None = None

    def read(self, data: pd.DataFrame, what: str, unseen: dict[str, Array] | None = None) -> Array:
        """Return the inputs of new rows, with NaN throughout any row in which a term is missing.

        Errors call the table `what`. An unseen level is an error unless the dict `unseen` is given.
        Such rows then count as missing, and `unseen` gets their mask under the column's or term's
        name.
        """
        if OFFSET in self.terms.aliases and OFFSET not in data:
            raise ValueError(
                f"The fit's offset was given as values and not as a column name, so {what} needs "
                f"its offset in a column {OFFSET!r}. Add that column, or refit with offset= naming "
                "a column."
            )
        expressions = self.expressions if self.not_rowwise is None else ()
        return NewRowReader(self.terms, data, what, unseen).inputs(self.variables, expressions)

    def complete(self, inputs: Array) -> Array:
        """Return a mask of the complete rows among the `inputs` that `read` returned."""
        return np.asarray(~np.isnan(inputs).any(axis=1))

    def require_rowwise(self) -> None:
        """Raise an error if a term depends on the other rows, and so cannot be used on new rows."""
        if self.not_rowwise is not None:
            raise ValueError(
                f"The term {self.not_rowwise!r} depends on which other rows are present, so it "
                "cannot be applied to new rows. Use center(), scale(), quantile(), cut() or bs(), "
                "which remember the training rows, or compute it as a column before fitting."
            )

    def build(self, inputs: Array, index: Any = None) -> Array:
        """Return the model matrix of complete rows. An error names a row by its `index`."""
        if not len(inputs) or not self.variables:
            return np.ones((len(inputs), len(self.names)))
        if self._is_plain:
            x = np.ones((len(inputs), len(self.names)), order="F")
            x[:, -inputs.shape[1] :] = inputs
            return x
        x = self._model_matrix(self.expression_values(inputs), len(inputs))
        for j in np.flatnonzero(~np.isfinite(x).all(axis=0)):
            values = pd.Series(x[:, j], index, name=self.names[j])
            remedy = "Change the term (log1p(x) allows zeros), or drop such rows."
            raise_for_rows(values, ~np.isfinite(values), "which is not finite", remedy)
        return x

    def finite_rows(self, inputs: Array) -> Array:
        """Return a mask of the complete rows in which every term is finite, as `build` requires."""
        finite = np.ones(len(inputs), bool)
        if len(inputs) and not self._is_plain:
            for values in self.expression_values(inputs).values():
                finite &= np.isfinite(values).reshape(len(inputs), -1).all(axis=1)
        return finite

    @cached_property
    def term_ranges(self) -> dict[Term, range]:
        """The range of each term's columns in the model matrix."""
        spans: dict[Term, range] = {}
        end = 0
        for product in self.products:
            start = spans[product.term].start if product.term in spans else end
            end += product.width
            spans[product.term] = range(start, end)
        return spans

    @property
    def intercept_column(self) -> Array:
        """The position of the intercept; empty if the formula has none."""
        return np.array(self.term_ranges.get(INTERCEPT, ()), dtype=int)

    @property
    def offset_columns(self) -> Array:
        """The positions of the offset columns, whose coefficients are fixed at 1."""
        return np.array([self.term_ranges[term].start for term in self.terms.offsets], dtype=int)

    @property
    def factor_columns(self) -> tuple[tuple[int, Array], ...]:
        """For each factor that is a main effect: its first column, and its contrast matrix."""
        starts = np.cumsum([0, *(product.width for product in self.products)])
        return tuple(
            (int(start), product.parts[0].contrast)
            for start, product in zip(starts, self.products, strict=False)
            if len(product.term) == len(product.parts) == 1
            and product.parts[0].contrast is not None
        )

    def offset(self, x: Array) -> Array | None:
        """Return (rows,): the offset in the model matrix `x`, if there is one."""
        return x[:, self.offset_columns].sum(axis=1) if self.terms.offsets else None

    def unit_columns(self, x: Array) -> Array:
        """Return the leading term's columns if they add up to one, as an intercept does."""
        first = np.array(next(iter(self.term_ranges.values()), ()), dtype=int)
        return first if np.allclose(x[:, first].sum(axis=1), 1, rtol=1e-12, atol=0) else first[:0]

    def term_columns(self, kept: Array) -> dict[str, Array]:
        """Return the positions in `kept` of each term's columns, by name, without the intercept."""
        show = self.terms.formula.show
        return {
            show(":".join(term)): columns for term, columns in self._by_term(kept).items() if term
        }

    def source_variables(self, kept: Array) -> list[int]:
        """Return the positions of the variables that the columns `kept` are made from."""
        used = self.terms.formula.used(" ".join(code for t in self._by_term(kept) for code in t))
        return [j for j, variable in enumerate(self.variables) if variable.column in used]

    def record(self) -> Record | None:
        """Return the record to save, or None if one of the transforms cannot be saved."""
        expressions = [expression.record() for expression in self.expressions]
        if None in expressions:
            return None
        term_numbers = {term: j for j, term in enumerate(self.terms.terms)}
        products = [
            Record(
                "product",
                term=term_numbers[product.term],
                parts=[_part_record(part, product.term) for part in product.parts],
            )
            for product in self.products
        ]
        return Record(
            "design",
            expressions=expressions,
            products=products,
            names=list(self.names),
            not_rowwise=self.not_rowwise,
        )

    @classmethod
    def from_record(cls, record: Record, terms: Terms, variables: tuple[Variable, ...]) -> Self:
        saved = record.items("expressions", Record, len(terms.codes))
        expressions = {
            code: Expression.from_record(each, code)
            for each, code in zip(saved, terms.codes, strict=True)
        }
        products = []
        for each in record.items("products", Record):
            each.require(each.whole("term") < len(terms.terms), "term", "is out of range")
            term = terms.terms[each.whole("term")]
            candidates = [expressions[code] for code in term]
            parts = tuple(_read_part(part, candidates) for part in each.items("parts", Record))
            products.append(Subterm(term, parts))
        has_offsets = {product.term for product in products} >= set(terms.offsets)
        record.require(has_offsets, "products", "lacks an offset")
        names = record.items("names", str, sum(product.width for product in products))
        not_rowwise = record.optional(record.text, "not_rowwise")
        return cls(
            terms, variables, tuple(expressions.values()), tuple(products), names, not_rowwise
        )

    def _by_term(self, kept: Array) -> dict[Term, Array]:
        by_term = {
            term: np.arange(*np.searchsorted(kept, [span.start, span.stop]))
            for term, span in self.term_ranges.items()
        }
        return {term: columns for term, columns in by_term.items() if columns.size}

    @cached_property
    def _is_plain(self) -> bool:
        """Whether the model matrix is just the numeric variables, after any intercept."""
        numeric = all(expression.levels is None for expression in self.expressions)
        columns = [(alias,) for alias in self.terms.aliases.values()]
        return numeric and list(self.term_ranges) in (columns, [INTERCEPT, *columns])

    def _value(self, expression: Expression, inputs: Array, columns: dict[str, pd.Series]) -> Any:
        """Return an expression's value, using a variable's `filler` where it would be missing.

        Only the counterfactual rows of a marginal effect need this, as when ``ifelse(smokes, packs,
        0)`` is evaluated for a non-smoker with `smokes` set to true.
        """
        value = expression.evaluate(self.terms, columns)
        indicators = (
            list(missing_indicators(self.variables).values()) if self.terms.may_be_missing else []
        )
        missing = missing_rows(value, len(inputs)) if indicators else False
        if not np.any(missing):
            return value
        filled = inputs.copy()
        rows = np.flatnonzero(
            missing & incomplete_rows(self.terms.formula, expression.code, columns)
        )
        filled[rows[:, None], indicators] = 0
        return expression.evaluate(self.terms, by_alias(self.terms, self.variables, filled))

    def expression_values(self, inputs: Array) -> dict[str, Array]:
        """Return each expression's numbers, (rows, width), or level numbers, (rows,), by code."""
        columns = by_alias(self.terms, self.variables, inputs)
        by_code = {}
        index = None
        for expression in self.expressions:
            value = self._value(expression, inputs, columns)
            with explaining_errors(self.terms.formula, expression.code):
                by_code[expression.code] = expression.as_array(value, len(inputs))
                if isinstance(value, pd.Series | pd.DataFrame):
                    if index is not None and not index.equals(value.index):
                        raise ValueError("its rows are not in the order of the other terms'")
                    index = value.index
        return by_code

    def _model_matrix(self, values: dict[str, Array], n_rows: int) -> Array:
        x = np.empty((n_rows, len(self.names)))
        for rows in slices(n_rows, _BLOCK_ROWS):
            end = 0
            for product in self.products:
                x[rows, end : end + product.width] = product.columns(values, rows)
                end += product.width
        return x


def _part_record(part: Part, term: Term) -> Record:
    contrast = None
    if part.contrast is not None:  # most of its entries are zero
        nonzero = np.flatnonzero(part.contrast)
        values = part.contrast.ravel()[nonzero]
        contrast = Record("contrast", width=part.width, places=nonzero, values=values)
    return Record("part", position=term.index(part.expression.code), contrast=contrast)


def _read_part(record: Record, candidates: Sequence[Expression]) -> Part:
    record.require(record.whole("position") < len(candidates), "position", "is out of range")
    expression = candidates[record.whole("position")]
    if expression.levels is None:
        record.require(record.value("contrast") is None, "contrast", "is for no factor")
        return Part(expression, None)
    saved = record.child("contrast", "contrast")
    contrast = np.zeros((len(expression.levels), saved.whole("width")))
    nonzero = saved.positions("places", contrast.size)
    contrast.flat[nonzero] = saved.array("values", nonzero.shape)
    return Part(expression, contrast)
