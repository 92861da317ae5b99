"""Data sets that load without a download."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from .._utils.options import choice, flag


def load_anes(*, biased: bool = True) -> pd.DataFrame:
    """Load voters of the 1996 American National Election Study (public domain).

    Parameters
    ----------
    biased : bool
        If true, keep every Dole voter but, of the Clinton voters, only the strong Democrats.
        Otherwise keep all 944 respondents, 42% of whom chose Dole.

    Returns
    -------
    DataFrame
        statsmodels' ``anes96``, with ``vote`` as "Dole" or "Clinton". ``selfLR``, ``ClinLR``
        and ``DoleLR`` place the respondent and the candidates from left (1) to right (7).
        ``PID`` runs from strong Democrat (0) to strong Republican (6).

    Examples
    --------
    >>> from pbnstats.datasets import load_anes
    >>> load_anes()["vote"].value_counts().to_dict()
    {'Dole': 393, 'Clinton': 197}
    """
    from statsmodels.datasets import anes96

    data = anes96.load_pandas().data.drop(columns="logpopul").astype(int)
    if flag("biased", biased):
        chose_dole = data["vote"] == 1
        strong_democrat = data["PID"] == 0
        data = data[chose_dole | strong_democrat]
    return data.assign(vote=data["vote"].map({1: "Dole", 0: "Clinton"}))


def load_example(name: str) -> pd.DataFrame:
    """Load a small simulated training set of positives and biased negatives.

    The rows are stored, and so are the same under every version of NumPy.

    Parameters
    ----------
    name : {"overlapping", "distant"}
        Where the negatives are centred: at (1, 1) or at (5, 5). The positives are centred at 0.

    Returns
    -------
    DataFrame
        500 positives (``label`` 1) and 100 negatives (``label`` 0), with the inputs ``x1`` and
        ``x2``.

    Examples
    --------
    >>> from pbnstats.datasets import load_example
    >>> load_example("distant").shape
    (600, 3)
    """
    return _read(choice("example", name, ("overlapping", "distant")))


def load_published() -> pd.DataFrame:
    """Load the results published in Tables 1 to 7 of Watanabe and Matsui, with a row per cell.

    Returns
    -------
    DataFrame
        ``table``, ``setting`` and ``column`` locate the cell; ``mean`` and ``sd`` are in percent;
        ``bold`` marks the cells printed in bold. Each table's estimated false-negative rate is in
        the row whose ``column`` is "phi" and whose ``setting`` is "all".

    Examples
    --------
    >>> from pbnstats.datasets import load_published
    >>> load_published().query("table == 7 and column == 'A.PbN'")["mean"].tolist()
    [81.44, 98.77, 77.14, 97.02]
    """
    return _read("watanabe_matsui")


def _read(name: str) -> pd.DataFrame:
    package = Path(__file__).resolve().parents[1]
    # A wheel has the folder inside the package; a checkout has it alongside.
    folder = package / "_data" if (package / "_data").is_dir() else package.parent / "data"
    return pd.read_csv(folder / f"{name}.csv")
