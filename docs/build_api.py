"""Write api.md from the docstrings of the public names. Needs numpydoc."""

import argparse
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path

from numpydoc.docscrape import NumpyDocString, Parameter

import pbnstats.estimators
import pbnstats.nn

PAGE = Path(__file__).with_name("api.md")
INTRO = """# API reference

Only these names are public. `help()` on any of them gives the same text, with an example."""
#: The sections of a docstring that are shown: those that list names, and those of plain text.
LISTS = "Parameters", "Other Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns"
TEXTS = "Warnings", "Notes", "References"


def signature(name: str, function: object) -> str:
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return f"{name}{found.replace(parameters=bare, return_annotation=found.empty)}"


def prose(thing: object) -> str:
    """Return a numpydoc docstring as Markdown, without its examples."""
    doc = NumpyDocString((inspect.getdoc(thing) or "").replace("``", "`"))
    parts = ["\n".join(doc["Summary"]), "\n".join(doc["Extended Summary"])]
    for title in *LISTS, *TEXTS:
        lines = map(bullet, doc[title]) if title in LISTS else doc[title]
        if doc[title]:
            parts.append(f"{title}:\n\n" + "\n".join(lines))
    return "\n\n".join(part for part in parts if part)


def bullet(item: Parameter) -> str:
    """Return an item of a list. What is returned or raised may have a type and no name."""
    head = (
        f"`{item.name}` ({item.type})" if item.name and item.type else f"`{item.name or item.type}`"
    )
    words = " ".join(" ".join(item.desc).split())
    return f"- {head}: {words}" if words else f"- {head}"


def entries(module: object) -> Iterator[str]:
    yield f"## {module.__name__}"
    things = {name: getattr(module, name) for name in module.__all__ if name != "datasets"}
    for name, thing in sorted(things.items(), key=lambda pair: inspect.isclass(pair[1])):
        yield f"### {name}"
        if inspect.isfunction(thing) or name.endswith(("Classifier", "Training")):
            yield f"`{signature(name, thing)}`"
        yield prose(thing)
        if not inspect.isclass(thing):
            continue
        own = {k: v for k, v in inspect.getmembers(thing) if not k.startswith("_")}
        values = {k: v for k, v in own.items() if isinstance(v, property)}
        if values:
            yield "\n".join(f"- `{k}`: {' '.join(prose(v).split())}" for k, v in values.items())
        for key, method in own.items():
            ours = inspect.isfunction(method) and method.__module__.startswith("pbnstats")
            if ours and not name.endswith("Classifier"):
                yield f"#### `{signature(f'{name}.{key}', method)}`\n\n{prose(method)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the page is out of date")
    modules = pbnstats, pbnstats.datasets, pbnstats.estimators, pbnstats.nn
    page = "\n\n".join([INTRO, *(part for module in modules for part in entries(module))]) + "\n"
    if not parser.parse_args().check:
        PAGE.write_text(page, encoding="utf-8")
    elif page != PAGE.read_text(encoding="utf-8"):
        sys.exit("docs/api.md is out of date. Run: python docs/build_api.py")
