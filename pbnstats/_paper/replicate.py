"""Rerun all of the paper's experiments, and write them out as one page."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from .._io import atomic
from .._summary.summary import Summary
from ..datasets import load_wireless
from . import protocol
from .figure import boundaries
from .tables import accuracy_table, sensitivity_table

_LEGEND = """\
Test accuracy in percent, mean and SD. (+) or (-) marks a result above or below the published one
by more than sampling error (Welch's test at 5%). Bold (* in text) is as printed in the published
rows; in the others it marks the best of those others and its equivalents at 5%."""
_TITLE = "# The paper's tables, rerun"
_UNFINISHED = "**This run has not finished, and some of the seven tables are missing.**"
_FIGURE_LINK = "![Figure 1: decision boundaries](figure1.png)"


def replicate(folder: Path, wireless: Path | None, n_jobs: int) -> None:
    """Print each table as it is finished, and keep `folder` up to date with all so far."""
    folder.mkdir(parents=True, exist_ok=True)
    page_path = folder / "tables.md"
    atomic.check_writable(page_path)
    with atomic.replacing(folder / "figure1.png") as file:
        boundaries().savefig(file, format="png", dpi=90)
    print(_LEGEND, end="\n\n")
    finished = []
    for summary in _tables(wireless, n_jobs):
        print(summary, end="\n\n", flush=True)
        finished.append(summary.as_markdown())
        progress = [_UNFINISHED] if len(finished) < protocol.WIRELESS_TABLE else []
        page = "\n\n".join([_TITLE, *progress, _LEGEND, *finished, _FIGURE_LINK])
        atomic.write(page_path, f"{page}\n".encode())


def _tables(wireless: Path | None, n_jobs: int) -> Iterator[Summary]:
    """Yield Tables 1 to 7. The wireless data is read last, so the others do not need it."""
    for situation in protocol.SYNTHETIC_TABLES:
        yield accuracy_table(protocol.synthetic(situation), n_jobs)
    for situation in protocol.SENSITIVITY_TABLES:
        yield sensitivity_table(protocol.synthetic(situation), n_jobs)
    yield accuracy_table(protocol.wireless(load_wireless(wireless)), n_jobs)
