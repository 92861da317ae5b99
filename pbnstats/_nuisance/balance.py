"""The results of raking: the balance table, and each row's raking weight."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._frame.sample import OTHER, Array, shares
from .._methods.margins import MarginsPbN


def table(fit: Fit) -> pd.DataFrame | None:
    """Return the known margins, and their values before and after raking; None if not raked."""
    if not isinstance(fit.method, MarginsPbN):
        return None
    summary = fit.method.raking_summary
    columns = {"known": summary.known, "before": summary.before, "after": summary.after}
    return pd.DataFrame(columns, pd.Index(summary.labels, name="margin"), copy=True)


def row_weights(fit: Fit) -> Array:
    """Return the raking weight of each row of the user's table; 1 for a row with no negatives."""
    frame = fit.rows("their weights")
    negatives = np.flatnonzero(frame.sample.role == OTHER)
    table_rows = negatives if frame.counted is None else frame.counted.origins[negatives]
    factors = np.ones(len(frame.index))
    raked = shares(fit.weights()[1][0, negatives])
    factors[table_rows] = raked / shares(frame.sample.total_weights[negatives])
    return factors
