"""`pool`: Rubin's rules over fits to imputed data sets, and its result, `PooledResults`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics import fit_notes
from .._diagnostics.note import Note, warn_of
from .._diagnostics.ranges import range_rows
from .._effects.contrast import contrast
from .._formula import meanings
from .._inference import coefficients, estimates, pooling
from .._learners.linear import KernelModel, LinearModel
from .._methods.margins import MarginsPbN
from .._summary import cells, describe
from .._summary.noted import noted
from .._summary.paper_table import method_rows, paper_table
from .._summary.summary import Summary, shown
from .._utils import options
from . import hypotheses, predictions
from .fit import Fit
from .results import Results

_INTERVALS = "Intervals", "t, with Barnard and Rubin's degrees of freedom"
_FMI = Note(
    "fmi-defined",
    "'fmi' is the fraction of missing information. Use at least 100 times the largest fmi as the "
    "number of imputations.",
)
_EQUAL_FITS = Note.caution(
    "equal-imputations",
    "All the fits are equal, so the standard errors ignore the uncertainty of imputation. If "
    "values were imputed, draw them at random, and copy each data set before drawing the next.",
)


def pool(fits: Iterable[Results]) -> PooledResults:
    """Combine fits of one model to multiply imputed data sets, by Rubin's rules.

    Impute with statsmodels' ``MICEData``, or scikit-learn's ``IterativeImputer`` with
    ``sample_posterior=True``, and include the label among the predictors. The degrees of freedom
    are Barnard and Rubin's (1999). Intervals hold over any range of ``prior`` or ``rho``.

    Parameters
    ----------
    fits : list of Results
        A linear fit with standard errors for each of at least two imputed data sets.

    Returns
    -------
    PooledResults

    Raises
    ------
    ValueError
        If the fits differ in their method or assumptions, or in what a coefficient means, as when
        a spline has other knots or a factor other levels.

    Examples
    --------
    >>> import numpy as np, pbnstats as pb
    >>> rows, rng = pb.datasets.make_situation(1).train, np.random.default_rng(0)
    >>> rows.loc[::10, "x2"] = np.nan
    >>> donors = rows.groupby("label")["x2"]  # a simple hot deck, within each class
    >>> imputed = [
    ...     rows.fillna({"x2": donors.transform(lambda x: rng.choice(x.dropna(), len(x)))})
    ...     for _ in range(5)
    ... ]
    >>> pooled = pb.pool(pb.pbn("label ~ x1 + x2", each, prior=0.5) for each in imputed)
    >>> list(pooled.tidy())[-2:]
    ['df', 'fmi']
    """
    if isinstance(fits, Mapping):
        fits = fits.values()
    results = list(fits) if isinstance(fits, Iterable) else []
    if len(results) < 2 or not all(isinstance(each, Results) for each in results):
        kind = ValueError if len(results) == 1 and isinstance(results[0], Results) else TypeError
        raise kind("pool() needs a list of at least two fits, one for each imputed data set.")
    first = results[0]._fit
    for number, fit in enumerate((each._fit for each in results), 1):
        if not isinstance(fit.model, LinearModel) or isinstance(fit.model, KernelModel):
            raise ValueError(f"Fit {number} has no coefficients to pool. Use model='linear'.")
        estimates.require_standard_errors(fit)
        if difference := next(_differences(first, fit), None) if number > 1 else None:
            raise ValueError(f"Fits 1 and {number} cannot be pooled: {difference}.")
    return PooledResults(tuple(each._fit for each in results))


@dataclass(frozen=True, repr=False, eq=False)
class PooledResults:
    """Fits to imputed data sets, combined by Rubin's rules. `pool` returns it.

    Each method takes the same arguments as the method of `Results` with that name. Tests and
    intervals use the t distribution. A standard error is NaN if any of the fits withholds it.
    Firth fits enter with the variances that their contrasts use, since profile-likelihood intervals
    cannot be pooled.

    Examples
    --------
    >>> import pbnstats as pb
    >>> pooled = pb.pool([res, res])  # with nothing missing, the fits are all the same
    >>> bool((pooled.bse - res.bse).abs().max() < 1e-12)
    True
    """

    _fits: tuple[Fit, ...]

    def __repr__(self) -> str:
        method = self._fits[0].method.name
        return f"<{method} fits to {len(self._fits)} imputed data sets>\n{self.params.to_string()}"

    @property
    def params(self) -> pd.Series:
        """The means of the fits' coefficients."""
        return pd.concat(map(estimates.params, self._fits), axis=1).mean(axis=1)

    @property
    def bse(self) -> pd.Series:
        """Standard errors, from the variance within the imputations and between them."""
        return self._table()["std.error"].rename(None)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p values."""
        return noted(self._table()["p.value"].rename(None), self._caveats())

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return confidence intervals: the lower ends in column 0, the upper in column 1."""
        ends = self._table(alpha)[["conf.low", "conf.high"]].set_axis([0, 1], axis=1)
        return noted(ends, self._caveats())

    def tidy(self, alpha: float = 0.05, *, exponentiate: bool = False) -> pd.DataFrame:
        """Return the table of `Results.tidy`, with two more columns.

        ``df`` is the degrees of freedom, and ``fmi`` the fraction of missing information.
        """
        table = self._table(alpha, exponentiate)
        return noted(table.rename_axis("term").reset_index(), self._caveats())

    def summary(
        self,
        alpha: float = 0.05,
        *,
        exponentiate: bool = False,
        digits: int | None = None,
        verbose: bool = False,
    ) -> Summary:
        """Return the assumptions, pooled coefficients and notes, ready to print."""
        fit = self._fits[0]
        table = self._table(alpha, exponentiate)
        heading = "odds ratio" if exponentiate else "coef"
        rows = describe.data_rows(fit.encoder, fit.sample_sizes, fit.method.roles)
        notes = (
            *self._caveats(),
            *pooling.notes(self._fits, fit_notes.on_interpretation),
            _FMI,
            *cells.rounded_away(table, digits, exponentiate),
        )
        summary = Summary(
            "Pooled fits to imputed data",
            (*rows, *method_rows(self._fits), _INTERVALS, *range_rows(fit.ranges)),
            (cells.coefficient_cells(table, alpha, heading, digits, exponentiate, has_t=True),),
            notes,
        )
        return shown(summary, verbose)

    def table(
        self,
        labels: Mapping[Any, str] | None = None,
        terms: Sequence[str] | None = None,
        *,
        alpha: float = 0.05,
        digits: int | None = None,
    ) -> Summary:
        """Return the table of odds ratios for a paper. Counts are means over the imputations."""
        table = paper_table(self._fits, labels, terms, alpha, digits)
        hypotheses.warn_of_odds(*self._fits)
        return table

    def contrast(
        self,
        values: Mapping[str, Any],
        *,
        scale: str = "odds_ratio",
        by: str | Sequence[str] | None = None,
        at: Any = "overall",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Return a contrast, pooled over the imputed data sets. Ratios are pooled as logarithms."""
        table = contrast(self._fits, values, scale, by, at, alpha)
        hypotheses.warn_of_odds(*self._fits)
        return table

    def anova(self) -> pd.DataFrame:
        """Return an F test that all of a term's coefficients are zero, for each term.

        It is the test D1 of Li, Raghunathan and Rubin (1991). The denominator's degrees of freedom,
        ``df.denom``, are Reiter's (2007), or Barnard and Rubin's where those are undefined. A term
        with one coefficient has the summary's p value.
        """
        terms = coefficients.term_matrices(self._fits[0])
        tests = list(map(pooling.joint_tester(self._fits), terms.values()))
        table = pd.DataFrame(tests, list(terms), ["statistic", "df", "p.value", "df.denom"])
        table = table[["statistic", "df", "df.denom", "p.value"]].rename_axis("term")
        caveats = pooling.notes(self._fits, lambda fit: hypotheses.caveats(fit, table["p.value"]))
        return noted(table, caveats)

    def predict(self, new: Any = None, which: str = "prob", *, unknown: str = "error") -> pd.Series:
        """Predict from the mean of the fits' scores, which is the score at the pooled `params`.

        Without `new`, each fit scores its own imputed rows.
        """
        reader = predictions.NewRowsReader(unknown)
        predicted = predictions.mean_prediction(self._fits, new, which, reader)
        warn_of(reader.notes)
        return noted(predicted, reader.notes)

    def _table(self, alpha: float = 0.05, exponentiate: bool = False) -> pd.DataFrame:
        encoder = self._fits[0].encoder
        vectors = np.eye(len(encoder.names))
        table = pooling.table(
            self._fits, lambda fit: coefficients.linear(fit, vectors, alpha), alpha
        )
        if options.flag("exponentiate", exponentiate):
            coefficients.require_odds(self._fits[0])
            hypotheses.warn_of_odds(*self._fits)
            table = coefficients.exponentiated(table)
        return table.set_axis(encoder.names)

    def _caveats(self) -> list[Note]:
        found = pooling.notes(self._fits, fit_notes.on_coefficients)
        are_equal = all(np.array_equal(fit.coef, self._fits[0].coef) for fit in self._fits)
        return [_EQUAL_FITS, *found] if are_equal else found


def _differences(first: Fit, other: Fit) -> Iterator[str]:
    """Yield each way in which two fits estimate different things, with its remedy."""
    settings = _settings(first), _settings(other)
    for name in settings[0]:
        a, b = (each[name] for each in settings)
        if a != b:
            yield f"their {name} differs ({a} against {b}). Fit each data set by the same call"
    yield from meanings.differences(first.encoder.model_spec, other.encoder.model_spec)
    if aliased := set(first.encoder.names) ^ set(other.encoder.names):
        yield (
            f"{min(aliased)!r} is constant or aliased in only one of them. Merge rare levels, or "
            "drop the term"
        )


def _settings(fit: Fit) -> dict[str, Any]:
    """Return the choices that decide what a fit estimates, by their names in a message."""
    is_given = fit.original is not None or isinstance(fit.method.prior, float)
    return {
        "method": fit.method.title,
        "label": f"{fit.encoder.terms.label_name} = {fit.encoder.labels.positive}",
        "prior": str(fit.ranges.prior or fit.prior) if is_given else "from the data",
        "rho": np.array(fit.spec.arguments.get("rho")).tolist(),
        "list of margins": fit.method.raking_summary.variables
        if isinstance(fit.method, MarginsPbN)
        else None,
        "phi": fit.settings.phi,
        "loss": fit.settings.loss.name,
        "use of sampling weights": fit.sample_sizes.weighting is not None,
    }
