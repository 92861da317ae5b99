"""The result of a fit: one class for every method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from . import inference
from .columns import as_frame
from .describe import describe
from .fit import Fit
from .options import choice, number
from .summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """A fitted classifier, as returned by `pbn` and `pn`. It cannot be changed.

    The bootstrap runs once, when a standard error is first needed. An attribute that does
    not apply to the method is None.

    Examples
    --------
    >>> import pbnstats as pb
    >>> res = pb.pbn("label ~ x1 + x2", pb.datasets.make_situation(1).train, prior=0.5)
    >>> list(res.params.index), res.nobs, res.converged
    (['Intercept', 'x1', 'x2'], 600, True)
    """

    _fit: Fit

    def __repr__(self) -> str:
        formula = self._fit.frame.design.terms.formula.text
        return f"<{self._fit.method.name} fit of {formula!r}>\n{self.params.to_string()}"

    @property
    def params(self) -> pd.Series:
        """Coefficients on the scale of the data, including any intercept shift."""
        return pd.Series(self._fit.frame.scaling.restore(self._fit.coef), self._fit.frame.names)

    @property
    def nobs(self) -> int:
        """The number of observations fitted: rows, or the sum of their weights."""
        return sum(self._fit.sizes)

    @property
    def converged(self) -> bool:
        """Whether the gradient vanishes at the coefficients (before the intercept shift)."""
        return bool(self._fit.estimate.converged[0])

    @property
    def prior(self) -> float:
        """π, the share of positives in the population."""
        return self._fit.method.prior or self._fit.sizes[0] / self.nobs

    @property
    def rho(self) -> float | None:
        """ρ, the share of the population that is negative and of the observed kind."""
        rho = self._fit.method.rho(self._fit.frame.sample.weights[None])
        return None if rho is None else float(rho[0])

    @property
    def phi(self) -> float | None:
        """φ, the false-negative rate aimed at."""
        return None if self._fit.sigma is None else float(self._fit.estimate.phi[0])

    @property
    def fnr(self) -> float:
        """The false-negative rate that the final rule achieves out of sample."""
        return float(self._fit.estimate.fnr[0])

    @property
    def intercept_shift(self) -> float:
        """What calibration added to the intercept."""
        return float(self._fit.estimate.shift[0])

    @property
    def k_star(self) -> float | None:
        """k*, the chosen power of σ̃."""
        return None if self._fit.sigma is None else float(self._fit.estimate.k_star[0])

    @property
    def k_profile(self) -> pd.DataFrame | None:
        """For each ``k``, the out-of-sample ``fnr`` and the ``criterion`` (fnr - φ)²."""
        if self._fit.sigma is None:
            return None
        settings, estimate = self._fit.settings, self._fit.estimate
        fnr = estimate.path_fnr[0, np.isin(settings.powers, settings.grid)]
        return pd.DataFrame({"k": settings.grid, "fnr": fnr, "criterion": (fnr - self.phi) ** 2})

    @property
    def sigma(self) -> pd.Series | None:
        """σ̃ of each row fitted: floored at 0.01, and before the power k."""
        sigma = self._fit.sigma
        return (
            None if sigma is None else pd.Series(sigma.copy(), self._fit.frame.index, name="sigma")
        )

    @property
    def bandwidth(self) -> pd.DataFrame | None:
        """Each variable's bandwidth in the ``positive`` and the ``negative`` density."""
        return None if self._fit.bandwidth is None else self._fit.bandwidth.copy()

    @property
    def draws(self) -> pd.DataFrame:
        """The coefficients of each bootstrap replicate that succeeded."""
        fit = self._fit
        if not fit.n_boot:
            raise ValueError("This fit has no standard errors, since n_boot=0. Refit without it.")
        if not fit.has_errors:
            raise ValueError(
                f"Only {len(fit.draws.coef)} of {fit.n_boot} bootstrap replicates succeeded, so "
                "there are no standard errors. The notes of summary() give the cause."
            )
        return pd.DataFrame(fit.frame.scaling.restore(fit.draws.coef), columns=fit.frame.names)

    @property
    def bse(self) -> pd.Series:
        """Bootstrap standard errors."""
        return self.draws.std()

    @property
    def tvalues(self) -> pd.Series:
        """z values: each coefficient over its standard error."""
        params = self.params
        return (params / self.bse).mask(params == 0, 0.0)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p values of `tvalues`, from the normal distribution."""
        return 2 * ndtr(-self.tvalues.abs())

    def cov_params(self) -> pd.DataFrame:
        """Return the bootstrap covariance matrix of the coefficients.

        Examples
        --------
        >>> res.cov_params().shape
        (3, 3)
        """
        return self.draws.cov()

    def conf_int(self, alpha: float = 0.05, *, method: str = "normal") -> pd.DataFrame:
        """Return confidence intervals: the lower ends in column 0, the upper in column 1.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.
        method : {"normal", "percentile"}
            Normal intervals agree with `pvalues`. Percentile intervals follow a skewed
            bootstrap distribution, and want ``n_boot`` of 1,000 or more.

        Examples
        --------
        >>> bool((res.conf_int(0.1, method="percentile").loc["x1"] < 0).all())
        True
        """
        tail = number("alpha", alpha, 0, 1) / 2
        if choice("method", method, ("normal", "percentile")) == "percentile":
            return self.draws.quantile([tail, 1 - tail]).reset_index(drop=True).T
        margin = ndtri(1 - tail) * self.bse
        return pd.DataFrame({0: self.params - margin, 1: self.params + margin})

    def t_test(self, r_matrix: Any) -> Any:
        """Test linear hypotheses one by one, with z statistics.

        Parameters
        ----------
        r_matrix : str, array or tuple
            Text such as ``"x1 = x2, x1 = 0"``, a matrix R for Rb = 0, or (R, q) for Rb = q.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Examples
        --------
        >>> bool(res.t_test("x1 + x2 = 0").pvalue < 0.05)
        True
        """
        return inference.t_test(self.params, self.cov_params().to_numpy(), r_matrix)

    def wald_test(self, r_matrix: Any) -> Any:
        """Test linear hypotheses jointly, with a chi-squared statistic.

        Parameters
        ----------
        r_matrix : str, array or tuple
            As in `t_test`.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Examples
        --------
        >>> bool(res.wald_test("x1 = 0, x2 = 0").pvalue < 0.05)
        True
        """
        cov = self.cov_params().to_numpy()
        return inference.wald_test(self.params, cov, r_matrix, len(self.draws))

    def predict(self, new: Any = None, which: str = "prob") -> pd.Series:
        """Predict for each row of `new`; a row with a missing input gets NaN.

        Parameters
        ----------
        new : DataFrame, optional
            By default, the rows that were fitted.
        which : {"prob", "linear", "class"}
            The probability of being positive, the score, or the label's own value.

        Returns
        -------
        Series
            On the index of `new`.

        Examples
        --------
        >>> res.predict({"x1": [0, 3], "x2": [0, 3]}, which="class").tolist()
        [1, 0]
        """
        choice("which", which, ("prob", "linear", "class"))
        return self._convert(self._score(new), which)

    def _score(self, new: Any) -> pd.Series:
        frame, coef = self._fit.frame, self._fit.coef
        if new is None:
            return pd.Series(frame.sample.x @ coef, frame.index)
        new = as_frame(new, "new")
        coded = frame.design.read(new, "the new data")
        complete = ~np.isnan(coded).any(axis=1)
        score = np.full(len(new), np.nan)
        score[complete] = frame.standardised(coded[complete], new.index[complete]) @ coef
        return pd.Series(score, new.index)

    def _convert(self, score: pd.Series, which: str) -> pd.Series:
        values = score.to_numpy()
        if which == "prob":
            values = self._fit.settings.loss.probability(values)
        elif which == "class":
            values = self._fit.frame.labels.decode(values)
        return pd.Series(values, score.index, name=which)

    def summary(self, alpha: float = 0.05, *, method: str = "normal") -> Summary:
        """Return the assumptions, coefficient table and notes, ready to print.

        Parameters
        ----------
        alpha, method
            As in `conf_int`.

        Examples
        --------
        >>> print(res.summary())  # doctest: +ELLIPSIS
        Adjusted PbN classification
        ...
        """
        return describe(self._fit, self.tidy(alpha, method=method), alpha, method)

    def tidy(self, alpha: float = 0.05, *, method: str = "normal") -> pd.DataFrame:
        """Return a row per coefficient, with the column names of R's broom.

        Without a bootstrap there are only ``term`` and ``estimate``.

        Parameters
        ----------
        alpha, method
            As in `conf_int`.

        Examples
        --------
        >>> list(res.tidy())
        ['term', 'estimate', 'std.error', 'statistic', 'p.value', 'conf.low', 'conf.high']
        """
        table = {"estimate": self.params}
        if self._fit.has_errors:
            ends = self.conf_int(alpha, method=method)
            table |= {"std.error": self.bse, "statistic": self.tvalues, "p.value": self.pvalues}
            table |= {"conf.low": ends[0], "conf.high": ends[1]}
        return pd.DataFrame(table).rename_axis("term").reset_index()

    def glance(self) -> pd.DataFrame:
        """Return one row that describes the fit. It does not run the bootstrap.

        Examples
        --------
        >>> res.glance()[["method", "nobs", "rho"]]
          method  nobs  rho
        0    pbn   600  0.1
        """
        fit = self._fit
        row = {"method": fit.method.name, "nobs": self.nobs}
        row |= {"n_positive": fit.sizes[0], "n_other": fit.sizes[1]}
        row["n_dropped"] = int((~fit.frame.used).sum())
        for name in "prior", "rho", "phi", "k_star", "intercept_shift", "fnr", "converged":
            if getattr(self, name) is not None:
                row[name] = getattr(self, name)
        row |= {"loss": fit.settings.loss.name, "alpha": fit.alpha, "solver": fit.settings.solver}
        return pd.DataFrame([row])

    def augment(self, new: Any = None) -> pd.DataFrame:
        """Return the rows with ``.linear``, ``.prob`` and ``.class`` added.

        Parameters
        ----------
        new : DataFrame, optional
            By default, the rows that were fitted; these also get ``.sigma``.

        Examples
        --------
        >>> list(res.augment())
        ['label', 'x1', 'x2', '.linear', '.prob', '.class', '.sigma']
        """
        frame, score = self._fit.frame, self._score(new)
        added = {f".{w}": self._convert(score, w).to_numpy() for w in ("linear", "prob", "class")}
        if new is None and self._fit.sigma is not None:
            added[".sigma"] = self._fit.sigma.copy()
        rows = frame.data[frame.used] if new is None else as_frame(new, "new")
        for name in rows.columns.intersection(list(added)):
            raise ValueError(f"The data already has a column {name!r}. Rename or drop it first.")
        return rows.assign(**added)

    def plot_k_profile(self, ax: Axes | None = None) -> Axes:
        """Plot the out-of-sample false-negative rate against k, with φ and k* marked.

        Examples
        --------
        >>> res.plot_k_profile().get_xlabel()
        'k'
        """
        from . import plots

        return plots.k_profile(self._fit, self._needs_k(), ax)

    def plot_coef_path(self, ax: Axes | None = None) -> Axes:
        """Plot each slope, per standard deviation of its column, against k.

        Examples
        --------
        >>> res.plot_coef_path().get_xlabel()
        'k'
        """
        from . import plots

        self._needs_k()
        return plots.coef_path(self._fit, ax)

    def plot_coef(
        self, ax: Axes | None = None, *, alpha: float = 0.05, method: str = "normal"
    ) -> Axes:
        """Plot the coefficients, other than the intercept, with their intervals.

        Parameters
        ----------
        ax : Axes, optional
        alpha, method
            As in `conf_int`.

        Examples
        --------
        >>> [label.get_text() for label in res.plot_coef().get_yticklabels()]
        ['x1', 'x2']
        """
        from . import plots

        table = self.tidy(alpha, method=method).set_index("term")
        table = table.filter(["estimate", "conf.low", "conf.high"])
        table = table.drop("Intercept", errors="ignore") if len(table) > 1 else table
        level = f", with {100 * (1 - alpha):g}% interval" if self._fit.has_errors else ""
        return plots.intervals(table, f"Coefficient{level}", ax)

    def plot_boundary(
        self, ax: Axes | None = None, *, x: str | None = None, y: str | None = None
    ) -> Axes:
        """Plot the decision boundary over the rows that were fitted.

        Parameters
        ----------
        ax : Axes, optional
        x, y : str, optional
            Numeric variables; by default the first two. Any others are held at their median
            or commonest level. If there is only one, the probability is plotted against it.

        Examples
        --------
        >>> res.plot_boundary(x="x2").get_ylabel()
        'x1'
        """
        from . import plots

        return plots.boundary(self._fit, (x, y), ax)

    def _needs_k(self) -> pd.DataFrame:
        profile = self.k_profile
        if profile is None:
            raise ValueError(
                f"{self._fit.method.name}() has no k to plot against. Use plot_coef()."
            )
        return profile
