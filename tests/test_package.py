"""The package's public surface and layering."""

import ast
import inspect

import pytest

import pbnstats as pb
import pbnstats.nn

from .helpers import ROOT

LAYERS = ["_arrays", "_methods", "_procedures", "_networks", "_tables"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.split(".")[0]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    banned = {"_api", "_compare", "_paper", "datasets", *LAYERS[LAYERS.index(layer) + 1 :]}
    if layer != "_tables":
        banned |= {"pandas", "matplotlib"}
    for path in (ROOT / "pbnstats" / layer).glob("*.py"):
        assert not set(imports(path)) & banned, path
        assert ("patsy" in imports(path)) == (path.name == "design.py")


def test_public_names_have_examples():
    for module in pb, pb.datasets, pbnstats.nn:
        for name in set(module.__all__) - {"datasets"}:
            assert ">>>" in inspect.getdoc(getattr(module, name)), name
