"""Run the Python blocks of each vignette, and write their output and figures beneath them."""

import argparse
import contextlib
import io
import os
import re
import warnings
from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).resolve().parent
#: A Python block, with whatever an earlier run put after it.
BLOCK = re.compile(
    r"(```python\n(.*?)```\n)(?:\n```text\n.*?```\n)?(?:\n!\[[^\n]*\]\(figures/[^\n]*\)\n)*",
    re.DOTALL,
)


def run(page: Path, write: bool) -> None:
    namespace, figures = {"__name__": "__main__"}, []

    def execute(block: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(block[2], page.name, "exec"), namespace)
        text = block[1] + (f"\n```text\n{printed.getvalue()}```\n" if printed.getvalue() else "")
        for figure in map(plt.figure, plt.get_fignums()):
            figures.append(f"figures/{page.stem}-{len(figures) + 1}.png")
            figure.savefig(HERE / figures[-1] if write else io.BytesIO(), dpi=90)
            text += f"\n![The plot drawn by the code above]({figures[-1]})\n"
        plt.close("all")
        return text

    text = BLOCK.sub(execute, page.read_text(encoding="utf-8"))
    if write:
        page.write_text(text, encoding="utf-8")
    print(f"ran {page.name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=sorted(HERE.glob("*.md")))
    parser.add_argument("--check", action="store_true", help="run the code but write nothing")
    args = parser.parse_args()
    plt.switch_backend("Agg")
    warnings.simplefilter("error")
    for page in args.pages:
        if 'PBNSTATS_DATA"]' in page.read_text(encoding="utf-8") and not os.getenv("PBNSTATS_DATA"):
            print(f"skipped {page.name}, which needs the folder PBNSTATS_DATA")
        else:
            run(page, write=not args.check)
