"""The package's public surface and layering."""

import ast
import inspect

import pytest

from .helpers import ROOT

LAYERS = ["_arrays", "_methods", "_procedures", "_networks", "_tables", "_results"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.split(".")[0]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    banned = {
        "_api",
        "_cli",
        "estimators",
        "_compare",
        "_paper",
        "datasets",
        *LAYERS[LAYERS.index(layer) + 1 :],
    }
    if layer not in ("_tables", "_results"):
        banned |= {"pandas", "matplotlib"}
    for path in (ROOT / "pbnstats" / layer).rglob("*.py"):
        assert not set(imports(path)) & banned, path
        assert "patsy" not in imports(path) or path.parent.name == "design"


@pytest.mark.parametrize(
    "path", ["pbnstats", "pbnstats.datasets", "pbnstats.estimators", "pbnstats.nn"]
)
def test_public_names_have_examples(path):
    module = pytest.importorskip(path, exc_type=ImportError)
    for name in set(module.__all__) - {"datasets"}:
        assert ">>>" in inspect.getdoc(getattr(module, name)), name
