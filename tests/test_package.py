"""The package's imports, and its public names' examples."""

import ast
import graphlib
import inspect

import pytest

from .helpers import ROOT

PACKAGE = ROOT / "pbnstats"
PUBLIC = ["pbnstats", "pbnstats.datasets", "pbnstats.estimators", "pbnstats.nn"]
NUMERICAL = ["_methods", "_optimize", "_learners", "_model_selection", "_decision"]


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


def test_every_way_to_import_is_seen():
    source = "import pbnstats._nuisance.prior\nfrom pbnstats import _cli\nfrom .. import nn\n"
    source += "def f():\n    from ..datasets import Split\n    from . import risk"
    expected = ["_nuisance.prior", "_cli", "nn", "datasets", "_optimize.risk"]
    assert list(imports(source, "pbnstats._optimize")) == [f"pbnstats.{name}" for name in expected]


@pytest.mark.parametrize("folder", NUMERICAL)
def test_numerical_folders_import_no_tables_or_plots(folder):
    names = [name for name in MODULES if name.startswith(f"pbnstats.{folder}")]
    assert names
    for name in names:
        libraries = {target.split(".")[0] for target in imported_by(name)}
        assert libraries.isdisjoint({"pandas", "matplotlib"}), name


def test_no_import_circles():
    graph = {name: imported_by(name) & set(MODULES) for name in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


def test_every_folder_is_installed():
    listed = (ROOT / "setup.cfg").read_text(encoding="utf-8").split()
    assert {name for name, path in MODULES.items() if path.name == "__init__.py"} <= set(listed)


@pytest.mark.parametrize("path", PUBLIC)
def test_public_names_have_examples(path):
    module = pytest.importorskip(path, exc_type=ImportError)
    for name in set(module.__all__) - {"datasets"}:
        assert ">>>" in inspect.getdoc(getattr(module, name)), name


@pytest.mark.parametrize("path", PUBLIC)
def test_the_reference_lists_every_public_name(path):
    module = pytest.importorskip(path, exc_type=ImportError)
    page = (ROOT / "docs" / "reference" / "index.md").read_text(encoding="utf-8")
    assert set(module.__all__) - {"datasets"} <= {line.strip() for line in page.splitlines()}
