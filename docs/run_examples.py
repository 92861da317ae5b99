"""Run the manual's code blocks, and write each one's output and figures beneath it.

The blocks are those in Python, and those in the shell that start with `pbnstats`. The blocks of a
page share a namespace and a temporary working folder, and any warning is an error.
"""

import argparse
import contextlib
import io
import itertools
import os
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent
#: A code block, with the output and the figures that an earlier run put after it.
BLOCK = re.compile(
    r"(?P<block>```(?P<language>python|sh(?=\npbnstats ))\n(?P<code>.*?)```\n)"
    r"(?:\n```text\n.*?```\n)?"
    r"(?P<figures>(?:\n!\[[^\n]*\]\((?:docs/)?figures/[^\n]*\)\n)*)",
    re.DOTALL,
)


def run_python(code: str, page: Path, namespace: dict) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(code, page.name, "exec"), namespace)
    return printed.getvalue()


def run_shell(code: str) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(["sh", "-ec", code], env=os.environ | {"PATH": path}, text=True)


def run(page: Path, write: bool) -> None:
    namespace, numbers = {"__name__": "__main__"}, itertools.count(1)
    folder = "figures" if DOCS in page.parents else "docs/figures"

    def execute(found: re.Match) -> str:
        is_python = found["language"] == "python"
        output = (
            run_python(found["code"], page, namespace) if is_python else run_shell(found["code"])
        )
        text = found["block"] + (f"\n```text\n{output}```\n" if output else "")
        descriptions = iter(re.findall(r"!\[(.*)\]", found["figures"]))
        for figure in map(plt.figure, plt.get_fignums()):
            name = f"{folder}/{page.stem.lower()}-{next(numbers)}.png"
            figure.savefig(page.parent / name if write else io.BytesIO(), dpi=90)
            text += f"\n![{next(descriptions, 'The plot drawn by the code above')}]({name})\n"
        plt.close("all")
        return text

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        text, n_blocks = BLOCK.subn(execute, page.read_text(encoding="utf-8"))
    if write:
        page.write_text(text, encoding="utf-8")
    print(f"ran {n_blocks} blocks of {page.relative_to(DOCS.parent)}")


if __name__ == "__main__":
    every_page = [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=every_page)
    parser.add_argument("--check", action="store_true", help="run the code but write nothing")
    args = parser.parse_args()
    plt.switch_backend("Agg")
    warnings.simplefilter("error")
    for page in args.pages:
        run(page.resolve(), write=not args.check)
