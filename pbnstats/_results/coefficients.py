"""What a result says about its coefficients."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._core.options import choice, number
from . import inference
from .attributes import Attributes


class Coefficients(Attributes):
    @property
    def draws(self) -> pd.DataFrame:
        """The coefficients of each bootstrap replicate that succeeded."""
        self._require_draws()
        return self._linear.restored_draws.copy()

    @property
    def bse(self) -> pd.Series:
        """Bootstrap standard errors."""
        return self.draws.std()

    @property
    def tvalues(self) -> pd.Series:
        """z values: each coefficient over its standard error."""
        return inference.normal_table(self.params, self.bse, 0.05)["statistic"].rename(None)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p values of `tvalues`, from the normal distribution."""
        return inference.normal_table(self.params, self.bse, 0.05)["p.value"].rename(None)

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
        margin = inference.quantile(alpha) * self.bse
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
        return self._table(alpha, method).rename_axis("term").reset_index()

    def odds_ratios(self, alpha: float = 0.05, *, method: str = "normal") -> pd.DataFrame:
        """Return the exponentials of the coefficients, and of their intervals' ends.

        Parameters
        ----------
        alpha, method
            As in `conf_int`.

        Examples
        --------
        >>> list(res.odds_ratios())
        ['odds.ratio', 'conf.low', 'conf.high', 'p.value']
        """
        loss = self._fit.settings.loss
        if loss.scale_note:
            raise ValueError(f"The {loss.name} loss gives no odds. Refit with loss='logistic'.")
        table = self._table(alpha, method).rename(columns={"estimate": "odds.ratio"})
        with np.errstate(over="ignore"):
            ratios = np.exp(table.filter(["odds.ratio", "conf.low", "conf.high"]))
        return ratios.join(table.filter(["p.value"]))

    def anova(self) -> pd.DataFrame:
        """Return a Wald test that all of a term's coefficients are zero, for each term.

        Each term is tested with all others present, as by statsmodels' ``wald_test_terms``.

        Examples
        --------
        >>> res.anova()["df"].to_dict()
        {'x1': 1, 'x2': 1}
        """
        frame = self._linear.frame
        if frame.basis is not None:
            raise ValueError("A kernel model has no terms to test. Use get_margeff().")
        found, params, cov = {}, self.params, self.cov_params().to_numpy()
        for name, at in frame.design.term_columns(frame.scaling.kept).items():
            own = params.iloc[at], cov[np.ix_(at, at)]
            if own[0].any():
                test = inference.wald_test(*own, np.eye(len(at)), len(self.draws))
                found[name] = float(test.statistic), len(at), float(test.pvalue)
            else:  # the lasso left the term out
                found[name] = 0.0, len(at), 1.0
        table = pd.DataFrame(found.values(), list(found), ["statistic", "df", "p.value"])
        return table.rename_axis("term")

    def _table(self, alpha: float, method: str) -> pd.DataFrame:
        if not self._fit.has_errors:
            return self.params.to_frame("estimate")
        table = inference.normal_table(self.params, self.bse, alpha)
        table[["conf.low", "conf.high"]] = self.conf_int(alpha, method=method).to_numpy()
        return table

    def _require_draws(self) -> None:
        fit = self._linear
        if not fit.n_boot:
            raise ValueError("This fit has no standard errors, since n_boot=0. Refit without it.")
        if not fit.has_errors:
            raise ValueError(
                f"Only {len(fit.draws.coef)} of {fit.n_boot} bootstrap replicates succeeded, so "
                "there are no standard errors. The notes of summary() give the cause."
            )
