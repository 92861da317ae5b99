"""A result's plots. matplotlib is loaded only when one is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from .fit import NetworkFit
from .predictions import Predictions

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plotting(Predictions):
    def plot_k_profile(self, ax: Axes | None = None) -> Axes:
        """Plot the out-of-sample false-negative rate against k, with φ and k* marked.

        Examples
        --------
        >>> res.plot_k_profile().get_xlabel()
        'k'
        """
        from .._display import plots

        return plots.k_profile(self._fit, self._needs_k(), ax)

    def plot_coef_path(self, ax: Axes | None = None) -> Axes:
        """Plot each slope, per standard deviation of its column, against k.

        Examples
        --------
        >>> res.plot_coef_path().get_xlabel()
        'k'
        """
        from .._display import plots

        self._needs_k()
        return plots.coef_path(self._linear, ax)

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
        from .._display import plots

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
        from .._display import plots

        return plots.boundary(self._fit, (x, y), ax)

    def plot_effect(self, variable: str, ax: Axes | None = None, *, alpha: float = 0.05) -> Axes:
        """Plot the probability against one variable, with a pointwise band.

        Parameters
        ----------
        variable : str
            An input variable. The others are held at their median or commonest level.
        ax : Axes, optional
        alpha : float
            One minus the confidence level.

        Examples
        --------
        >>> res.plot_effect("x1").get_xlabel()
        'x1'
        """
        from .._display import plots

        def predict(rows: pd.DataFrame) -> pd.DataFrame:
            if not self._fit.has_errors:
                return self.predict(rows).to_frame()
            return self.get_prediction(rows).summary_frame(alpha).drop(columns="mean_se")

        return plots.effect(self._fit, variable, predict, alpha, ax)

    def plot_diagnostics(self, axes: Sequence[Axes] | None = None) -> list[Axes]:
        """Plot σ̃ by group, the weights, the scores by group, and the bootstrap draws.

        Parameters
        ----------
        axes : four Axes, optional

        Examples
        --------
        >>> len(res.plot_diagnostics())
        4
        """
        from .._display.diagnostics import diagnostics

        return diagnostics(self._fit, axes)

    def plot_history(self, ax: Axes | None = None) -> Axes:
        """Plot a network's `history`: its risks, and any test error, by epoch.

        Examples
        --------
        >>> import pbnstats as pb
        >>> rows, short = pb.datasets.make_pu(), pb.Training(epochs=3)
        >>> net = pb.nnpu("label ~ .", rows, prior=0.4, model="mlp", training=short)
        >>> net.plot_history().get_xlabel()
        'Epoch'
        """
        from .._display import plots

        if not isinstance(self._fit, NetworkFit):
            raise ValueError("Only a network has a history. Fit one with model='mlp'.")
        return plots.history(self.history, self._fit.trained.epoch, ax)

    def _needs_k(self) -> pd.DataFrame:
        profile = self.k_profile
        if profile is None:
            raise ValueError(
                f"{self._fit.method.name}() has no k to plot against. Use plot_coef()."
            )
        return profile
