"""The public `load` function."""

from __future__ import annotations

import os

from .._api.results import Results
from .._formula.names import caller_names
from .._utils import options


@options.spell_checked
def load(path: str | os.PathLike[str], *, trusted: bool = False) -> Results:
    """Read a fit that `Results.save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or Path
    trusted : bool
        A formula is code. By default only arithmetic and the standard functions are run. If
        true, the formula is run whatever it holds, and may call functions of the caller's.

    Returns
    -------
    Results

    Raises
    ------
    ValueError
        If the file is damaged, is no model, is from a newer format, or needs to be trusted.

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
