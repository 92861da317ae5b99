"""Rerun all of the paper's experiments, and write them out as one page."""

from __future__ import annotations

from pathlib import Path

from ..datasets import load_wireless
from . import protocol
from .figure import boundaries
from .tables import accuracy_table, sensitivity_table

_KEY = """\
Test accuracy in percent, mean and SD. (+) or (-) marks a result above or below the published one
by more than sampling error (Welch's test at 5%). Bold (* in text) is as printed in the published
rows; in the others it marks the best of those others and its equivalents at 5%."""


def replicate(folder: Path, wireless: Path | None, n_jobs: int) -> None:
    """Print each table as it is finished, and keep `folder` up to date with all so far."""
    folder.mkdir(parents=True, exist_ok=True)
    boundaries().savefig(folder / "figure1.png", dpi=90)
    parts = ["# The paper's tables, rerun", _KEY, "![Figure 1: decision boundaries](figure1.png)"]
    print(_KEY, end="\n\n")
    for table in range(1, 8):
        if table <= 4:
            summary = accuracy_table(protocol.synthetic(table), n_jobs)
        elif table <= 6:
            summary = sensitivity_table(protocol.synthetic(table - 4), n_jobs)
        else:
            summary = accuracy_table(protocol.wireless(load_wireless(wireless)), n_jobs)
        print(summary, end="\n\n", flush=True)
        parts.insert(-1, summary.as_markdown())
        (folder / "tables.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
