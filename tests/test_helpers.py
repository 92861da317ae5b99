"""The numerical comparison and the note codes that the other tests rest on."""

import ast

import numpy as np
import pytest

from .helpers import ROOT, close


@pytest.mark.parametrize(
    ("expected", "bound", "allowed"),
    [
        (1, {}, 1e-6),
        (1000, {}, 1e-6),
        (1, {"atol": 0.05}, 0.05),
        (1000, {"atol": 0.05}, 0.05),
        (1, {"rtol": 0.05}, 0.05),
        (1e-9, {"rtol": 0.05}, 5e-11),
    ],
)
def test_a_bound_allows_what_it_states_and_no_more(expected, bound, allowed):
    for sign in 1, -1:
        close(expected + sign * 0.99 * allowed, expected, **bound)
        with pytest.raises(AssertionError):
            close(expected + sign * 1.01 * allowed, expected, **bound)


def test_two_bounds_are_refused():
    with pytest.raises(TypeError, match="not both"):
        close(1, 1, atol=0.1, rtol=0.1)


def test_missing_values_must_be_expected():
    with pytest.raises(AssertionError):
        close([1, np.nan], [1, np.nan])
    close([1, np.nan], [1, np.nan], equal_nan=True)
    with pytest.raises(AssertionError):
        close([1, np.nan], [1, 2], equal_nan=True)


def test_comparing_nothing_fails():
    for actual, expected in ([], 1), (1, []), ([], []):
        with pytest.raises(AssertionError, match="no values"):
            close(actual, expected)


def syntax_nodes(folder):
    for path in (ROOT / folder).rglob("*.py"):
        yield from ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def is_call(node, *names):
    return isinstance(node, ast.Call) and ast.unparse(node.func) in names


def test_every_code_that_a_test_names_exists():
    """A misspelt code would pass any check that a note is absent."""
    known = {
        node.args[0].value
        for node in syntax_nodes("pbnstats")
        if is_call(node, "Note", "Note.detail", "Note.caution", "Note.warning")
        and isinstance(node.args[0], ast.Constant)
    }
    named = set()
    for node in syntax_nodes("tests"):
        operands = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Compare | ast.BinOp) and is_call(operands[-1], "codes"):
            literal = ast.literal_eval(operands[0])
            named |= {literal} if isinstance(literal, str) else literal
    assert named
    assert named <= known
