"""The effects in one set of rows, with their covariance; and the contrasts of a factor's levels."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._compare.significance import holm
from .._frame.sample import Array
from .._inference.covariance import Covariance
from .._inference.effective_clusters import Withholding
from .._inference.estimates import effects_withholding, variable_changes
from .._inference.hypotheses import normal_table
from .._learners.linear import LinearModel
from .._optimize.matrix import Matrix
from .effects import Averaged, Effects
from .spans import spans

ADJUSTMENTS = ("holm", "tukey")


class Found(NamedTuple):
    names: list[str]
    values: Array
    covariance: Covariance
    withholding: Withholding
    #: The variables whose slope is taken over a wide step.
    jumping: list[str]

    def errors(self) -> Array | None:
        if not self.covariance.available():
            return None
        return self.withholding.masked(self.covariance.errors())


def effects_in(fit: Fit, rows: Averaged, which: str, only: Collection[str] | None = None) -> Found:
    """Return the effects of all the variables, or of `only` some, on "prob" or "linear"."""
    link = fit.settings.loss.probability if which == "prob" else None
    if not isinstance(fit.model, LinearModel):
        wanted = [s for name, s in spans(fit, "Effects").items() if only is None or name in only]
        names = [name for span in wanted for name in span.effects]
        values = np.concatenate([[], *(span.mean_effects(fit, rows, link) for span in wanted)])
        numeric = [span.name for span in wanted if span.labels is None]
        return Found(names, values, Covariance(), Withholding(), numeric)

    changes = [each for each in variable_changes(fit) if only is None or each.name in only]
    found = Effects.over(fit.rows("effects"), changes, rows)
    linearised = cache(partial(found.linearised, fit.coef, link))
    if not fit.covariance.available():
        return Found(found.names, linearised().values, Covariance(), Withholding(), found.jumping)
    if link is None or fit.covariance.draws() is None:
        # One pass over the rows gives the delta method all that it needs.
        values, covariance = fit.covariance.derived(linearised(), fit.coef)
    else:
        values, covariance = fit.covariance.derived(partial(found.means, link=link), fit.coef)
    withholding = effects_withholding(fit, found.changes, linearised)
    return Found(found.names, values, covariance, withholding, found.jumping)


def pairs(found: Found, labels: tuple[str, ...], adjust: str | None, alpha: float) -> pd.DataFrame:
    """Return each level less each later one. `found` has one factor's changes from its first."""
    first, second = np.triu_indices(len(labels), 1)
    levels = np.eye(len(labels))[:, 1:]
    contrasts = levels[first] - levels[second]
    table = pd.DataFrame({"estimate": contrasts @ found.values})
    if found.covariance.available():
        variances = Matrix(contrasts).quadratic(found.covariance.cov()[None])[0]
        errors = found.withholding.masked(np.sqrt(np.abs(variances)), contrasts)
        table = normal_table(table["estimate"], pd.Series(errors), alpha)
        if adjust is not None:
            table.insert(4, "p.adjusted", _adjusted(table, adjust, len(labels)))
    named = pd.DataFrame({"first": np.take(labels, first), "second": np.take(labels, second)})
    return named.join(table.rename(columns={"estimate": "difference"}))


def _adjusted(table: pd.DataFrame, adjust: str, n_levels: int) -> pd.Series:
    """A pair that has no p value still counts as a comparison."""
    from scipy.stats import studentized_range

    p_values = table["p.value"]
    if adjust == "tukey":
        ranges = np.sqrt(2) * table["statistic"].abs().fillna(0)
        adjusted = np.maximum(studentized_range.sf(ranges, n_levels, np.inf), p_values)
    else:
        adjusted = holm(p_values.fillna(1).to_numpy())
    return pd.Series(adjusted).where(p_values.notna())
