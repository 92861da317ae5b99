"""The tests and odds ratios of `Results`, with their warnings and notes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics import fit_notes, regimes
from .._diagnostics.note import Note, texts
from .._inference import coefficients, pooling
from .._summary.noted import noted
from .._utils.options import warn
from .fit import Fit

_UNTESTABLE = Note.caution(
    "test-needs-clusters",
    "A test has no p value if too few clusters inform it, or if it has about as many constraints "
    "as there are clusters. Merge rare levels, test fewer coefficients at once, or collect more "
    "clusters.",
)


def odds_ratios(fit: Fit, alpha: float, method: str) -> pd.DataFrame:
    """Return the table of odds ratios with its notes, and warn if they are in doubt."""
    table = coefficients.odds_ratios(fit, alpha, method)
    warn_of_odds(fit)
    return noted(table, (*fit_notes.on_coefficients(fit), *fit_notes.on_selection(fit)))


def warn_of_odds(*fits: Fit) -> None:
    """Warn if the coefficients' exponentials are no odds ratios, or are not to be trusted."""

    def doubts(fit: Fit) -> list[Note]:
        of_all = () if fit.regime.has_standard_errors else regimes.withheld(fit)
        return [*fit_notes.on_log_odds(fit), *of_all, *fit_notes.on_standard_errors(fit)]

    _warn(pooling.notes(fits, doubts))


def t_test(fit: Fit, r_matrix: Any) -> Any:
    """Test each linear hypothesis separately, and warn of any caveat."""
    test = coefficients.t_test(fit, r_matrix)
    _warn(caveats(fit, test.pvalue))
    return test


def wald_test(fit: Fit, r_matrix: Any) -> Any:
    """Test linear hypotheses jointly, and warn of any caveat."""
    test = coefficients.wald_test(fit, r_matrix)
    _warn(caveats(fit, test.pvalue))
    return test


def anova(fit: Fit) -> pd.DataFrame:
    """Return the table of tests by term, with any caveats as its notes."""
    table = coefficients.anova(fit)
    return noted(table, caveats(fit, table["p.value"].to_numpy(float)))


def caveats(fit: Fit, p_values: Any) -> list[Note]:
    """Return the notes that qualify some tests, or say why they have no p value."""
    reasons = fit_notes.on_withheld(fit, _UNTESTABLE) if np.isnan(p_values).any() else ()
    return [*reasons, *fit_notes.on_standard_errors(fit)]


def _warn(notes: Sequence[Note]) -> None:
    if notes:
        warn(" ".join(texts(notes)))
