"""The package's layering, and its public names' examples."""

import ast
import graphlib
import inspect

import pytest

from .helpers import ROOT

PACKAGE = ROOT / "pbnstats"
#: From the top. Each may import only from itself and from those after it.
LAYERS = [
    *["__main__", "_cli", "_paper", "estimators", "nn", "_compare", "datasets"],
    *["_api", "_storage", "_display", "_results", "_formula", "_inputs"],
    *["_inference", "_rule", "_learners", "_sigma", "_methods", "_core"],
]
#: The parts of the package that may import each library.
ONLY_IN = {
    "pandas": LAYERS[: LAYERS.index("_inputs") + 1],
    "matplotlib": LAYERS[: LAYERS.index("_display") + 1],
    "patsy": ["_formula"],
    "torch": ["nn", "_learners.neural"],
}


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in PACKAGE.rglob("*.py")}


def imports(source, package):
    """Yield the full name of each module that is imported: lazily, for typing, or otherwise."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package.rsplit(".", node.level - 1)[:1] if node.level else []
            base = ".".join(filter(None, [*start, node.module]))
            for alias in node.names:
                yield f"{base}.{alias.name}" if f"{base}.{alias.name}" in MODULES else base


def imported_by(name):
    path = MODULES[name]
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    return set(imports(path.read_text(encoding="utf-8"), package))


def rank(name):
    """Return a module's place among the layers; the package itself is above them all."""
    return LAYERS.index(name.split(".")[1]) if "." in name else -1


def test_every_way_to_import_is_seen():
    source = "import pbnstats._api.prior\nfrom pbnstats import _cli\nfrom .. import nn\n"
    source += "def f():\n    from ..datasets import Split\n    from . import risk"
    expected = ["_api.prior", "_cli", "nn", "datasets", "_core.risk"]
    assert list(imports(source, "pbnstats._core")) == [f"pbnstats.{name}" for name in expected]


def test_every_folder_is_a_layer():
    assert {name.split(".")[1] for name in MODULES if "." in name} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    for name in (name for name in MODULES if rank(name) == LAYERS.index(layer)):
        for target in imported_by(name):
            library = target.split(".")[0]
            if library == "pbnstats":
                assert target in MODULES, f"{name} imports {target}"
                asks_for_version = (layer, target) == ("_cli", "pbnstats")
                assert rank(target) >= rank(name) or asks_for_version, f"{name} imports {target}"
            elif library in ONLY_IN:
                allowed = tuple(f"pbnstats.{part}." for part in ONLY_IN[library])
                assert f"{name}.".startswith(allowed), f"{name} imports {target}"


def test_no_import_circles():
    graph = {name: imported_by(name) & set(MODULES) for name in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


def test_every_folder_is_installed():
    listed = (ROOT / "setup.cfg").read_text(encoding="utf-8").split()
    assert {name for name, path in MODULES.items() if path.name == "__init__.py"} <= set(listed)


@pytest.mark.parametrize(
    "path", ["pbnstats", "pbnstats.datasets", "pbnstats.estimators", "pbnstats.nn"]
)
def test_public_names_have_examples(path):
    module = pytest.importorskip(path, exc_type=ImportError)
    for name in set(module.__all__) - {"datasets"}:
        assert ">>>" in inspect.getdoc(getattr(module, name)), name
