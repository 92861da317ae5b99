"""Expand a formula's right side by patsy's rules, for files of format version 1.

patsy's rules differ from R's in where the intercept can be removed, and in ``(x + z > 0)``.
"""

from __future__ import annotations

from typing import Any

import patsy.desc
from patsy.parse_formula import parse_formula

from ..._formula.evaluation import explaining_errors
from ..._formula.rewriting import Formula
from ..._formula.terms import Term


def patsy_terms(formula: Formula) -> list[Term]:
    """Return the terms of the right side as patsy expands it, without evaluating them."""
    with explaining_errors(formula):
        described = _IterativeEvaluator().eval_tree(parse_formula(formula.right))
    return [tuple(factor.code for factor in term.factors) for term in described.rhs_termlist]


class _IterativeEvaluator(patsy.desc.Evaluator):
    """patsy's private evaluator, run from the leaves of the parse tree without recursion.

    The public `ModelDesc.from_formula` overflows the stack on a sum of several hundred terms.
    """

    def eval_tree(self, tree: Any) -> Any:
        nodes = [tree]
        for node in nodes:
            nodes += node.args
        self._results: dict[int, Any] = {}
        for node in reversed(nodes):
            if node.type != "NUMBER":  # an exponent, which has no terms
                self._results[id(node)] = super().eval(node, require_evalexpr=False)
        return self._results[id(tree)]

    def eval(self, tree: Any, require_evalexpr: bool = True) -> Any:
        return self._results.pop(id(tree))
