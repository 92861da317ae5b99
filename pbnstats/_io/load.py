"""The public `load` function."""

from __future__ import annotations

import os

from .._api.results import Results
from .._formula.names import caller_names
from .._utils import options


@options.spell_checked
def load(path: str | os.PathLike[str], *, trusted: bool = False) -> Results:
    """Load a fitted model that `Results.save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or Path
        The saved model.
    trusted : bool
        Whether the saved formula may run any Python code. Give True only if you trust the file's
        source. It is needed if the formula calls your own functions, which are not saved: define
        them before loading, and their values are checked against those at the time of the fit.

    Returns
    -------
    Results
        A fit with the same predictions and summary as the one that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved model, needs a newer release of pbnstats, or has a
        formula that needs ``trusted=True``.

    Notes
    -----
    Without ``trusted=True``, a formula may use columns, constants, arithmetic, comparisons, the
    package's formula functions, NumPy's element-wise functions, ``pd.cut``, pandas' tests for
    missing values, and the column methods ``isin``, ``between``, ``clip``, ``abs``, ``round`` and
    ``fillna``. Later refits run the same checked expressions. The check stops a file from running
    other code, but does not limit the time or memory that it can take.

    Examples
    --------
    >>> import tempfile, pbnstats as pb
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     res.save(f"{folder}/fit.pbn")
    ...     str(pb.load(f"{folder}/fit.pbn").summary()) == str(res.summary())
    True
    """
    from .archive import read

    return Results(read(path, caller_names() if options.flag("trusted", trusted) else None))
