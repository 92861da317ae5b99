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
    """Load a small simulated training set that is the same in every version of numpy.

    Parameters
    ----------
    name : {"overlapping", "distant"}
        500 positives and 100 biased negatives, centred at (1, 1) or at (5, 5).

    Examples
    --------
    >>> from pbnstats.datasets import load_example
    >>> load_example("distant").shape
    (600, 3)
    """
    return _read(choice("example", name, ("overlapping", "distant")))


def load_published() -> pd.DataFrame:
    """Load Tables 1 to 7 of Watanabe and Matsui, a row per cell.

    Returns
    -------
    DataFrame
        ``table``, ``setting`` and ``column`` locate the cell; ``mean`` and ``sd`` are in percent;
        ``bold`` is as printed. Each table's φ̂ is the column "phi" of the setting "all".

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
