"""The plain attributes of a result."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from .fit import Fit, LinearFit, NetworkFit


@dataclass(frozen=True, repr=False, eq=False)
class Attributes:
    _fit: Fit

    def __repr__(self) -> str:
        fit = self._fit
        shown = "arrays" if fit.frame.layout else repr(fit.frame.design.terms.formula.text)
        body = fit.description if isinstance(fit, NetworkFit) else self.params.to_string()
        return f"<{fit.method.name} fit of {shown}>\n{body}"

    @property
    def _linear(self) -> LinearFit:
        if not isinstance(self._fit, LinearFit):
            raise ValueError("A network has no coefficients. For those, use model='linear'.")
        return self._fit

    @property
    def params(self) -> pd.Series:
        """Coefficients on the scale of the data, including any intercept shift.

        For ``model="rbf"``: the slope of the score in each variable, averaged over the rows.
        """
        return self._linear.params.copy()

    @property
    def model(self) -> SimpleNamespace:
        """The ``formula``, and the ``endog_names`` and ``exog_names`` that `summary_col` reads."""
        formula = self._fit.frame.design.terms.formula
        names = {"endog_names": formula.show(formula.left), "exog_names": list(self.params.index)}
        return SimpleNamespace(formula=str(formula.text), **names)

    @property
    def nobs(self) -> int:
        """The number of observations fitted: rows, or the sum of their weights."""
        return sum(self._fit.sizes)

    @property
    def converged(self) -> bool:
        """Whether the fit is at a minimum; for a network, whether it stopped early."""
        return self._fit.converged

    @property
    def prior(self) -> float | None:
        """π, the share of positives in the population."""
        return self._fit.prior

    @property
    def rho(self) -> float | None:
        """ρ, the share of the population that is negative and of the observed kind."""
        return self._fit.rho

    @property
    def phi(self) -> float | None:
        """φ, the false-negative rate aimed at."""
        return self._fit.phi

    @property
    def fnr(self) -> float | None:
        """The false-negative rate that the final rule achieves out of sample."""
        return None if self._fit.fnr is None else self._fit.fnr[0]

    @property
    def intercept_shift(self) -> float:
        """What calibration added to the intercept."""
        return self._fit.shift

    @property
    def alpha(self) -> float:
        """The penalty that was used."""
        return self._fit.alpha

    @property
    def tau(self) -> float | None:
        """The chosen τ of `pubn`."""
        return float(self._fit.choice.k_star[0]) if self._fit.method.knob == "tau" else None

    @property
    def k_star(self) -> float | None:
        """k*, the chosen power of σ̃ or of the confidence."""
        return float(self._fit.choice.k_star[0]) if self._fit.method.knob == "k" else None

    @property
    def k_profile(self) -> pd.DataFrame | None:
        """For each ``k``, the out-of-sample ``fnr`` and the ``criterion`` (fnr - φ)²."""
        if self._fit.method.knob != "k" or self._fit.fnr is None:
            return None
        settings, choice = self._fit.settings, self._fit.choice
        fnr = choice.path_fnr[0, np.isin(settings.powers, settings.grid)]
        return pd.DataFrame({"k": settings.grid, "fnr": fnr, "criterion": (fnr - choice.phi) ** 2})

    @property
    def sigma(self) -> pd.Series | None:
        """σ, or the confidence, of each row fitted: floored at 0.01, and before any power."""
        sigma, index = self._fit.sigma, self._fit.frame.index
        return None if sigma is None else pd.Series(sigma[0].copy(), index, name="sigma")

    @property
    def history(self) -> pd.DataFrame | None:
        """A network's ``train_risk`` by epoch, with any ``held_out_risk`` and ``test_error``."""
        if not isinstance(self._fit, NetworkFit):
            return None
        epochs = self._fit.trained.history
        return pd.DataFrame(epochs, pd.RangeIndex(1, len(epochs) + 1, name="epoch"))

    @property
    def module(self) -> Any:
        """A copy of the trained torch module. Its scores lack the `intercept_shift`."""
        fit = self._fit
        return copy.deepcopy(fit.trained.network.module) if isinstance(fit, NetworkFit) else None

    @property
    def bandwidth(self) -> pd.DataFrame | None:
        """Each variable's bandwidth in the ``positive`` and the ``negative`` density."""
        return None if self._fit.bandwidth is None else self._fit.bandwidth.copy()
