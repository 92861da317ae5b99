"""The result of a fit: one class for every method."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from .._arrays.metrics import pu_measures
from .._tables.options import choice, is_single, number
from .._tables.rows import read_truth
from . import inference
from .describe import describe_linear, describe_network
from .fit import Fit, LinearFit, NetworkFit
from .summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """A fitted classifier, as returned by `pbn` and its relatives. It cannot be changed.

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
        """Coefficients on the scale of the data, including any intercept shift."""
        return pd.Series(self._fit.frame.scaling.restore(self._linear.coef), self._fit.frame.names)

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
        settings = self._fit.settings
        return float(self._fit.choice.phi[0]) if settings.uses_phi else settings.phi

    @property
    def fnr(self) -> float | None:
        """The false-negative rate that the final rule achieves out of sample."""
        return None if self._fit.fnr is None else self._fit.fnr[0]

    @property
    def intercept_shift(self) -> float:
        """What calibration added to the intercept."""
        return float(self._fit.choice.shift[0])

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

    @property
    def draws(self) -> pd.DataFrame:
        """The coefficients of each bootstrap replicate that succeeded."""
        fit = self._linear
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
            By default, the rows that were fitted. An array or tensor, if the fit was to one.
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
        frame, apply = self._fit.frame, self._fit.score
        if new is None:
            return pd.Series(apply(frame.sample.x), frame.index)
        new = frame.as_rows(new, "new")
        coded = frame.design.read(new, "the new data")
        complete = ~np.isnan(coded).any(axis=1)
        score = np.full(len(new), np.nan)
        score[complete] = apply(frame.standardised(coded[complete], new.index[complete]))
        return pd.Series(score, new.index)

    def _convert(self, score: pd.Series, which: str) -> pd.Series:
        values = score.to_numpy()
        if which == "prob":
            values = self._fit.settings.loss.probability(values)
        elif which == "class":
            values = self._fit.frame.labels.decode(values)
        return pd.Series(values, score.index, name=which)

    def pu_metrics(
        self, test: Any, *, prior: float | None = None, sampling: str | None = None
    ) -> pd.Series:
        """Estimate the error, recall, precision and AUC without any known negatives.

        Parameters
        ----------
        test : DataFrame or (inputs, labels)
            Held-out positives and unlabeled rows; the latter have the label's other value.
        prior : float, optional
        sampling : {"case-control", "single"}, optional
            As in `upu`; by default, those of the fit.

        Returns
        -------
        Series
            Sampling noise or a wrong prior can put an estimate out of range; it is cut back.

        Examples
        --------
        >>> import pbnstats as pb
        >>> fit = pb.nnpu("label ~ .", pb.datasets.make_pu(), prior=0.4)
        >>> held_out = pb.datasets.make_pu(n_positive=5000, n_unlabeled=20000, rng=1)
        >>> fit.pu_metrics(held_out).round(1).to_dict()
        {'error': 0.1, 'recall': 0.9, 'precision': 0.9, 'auc': 1.0}
        """
        frame, method = self._fit.frame, self._fit.method
        prior = number("prior", self.prior if prior is None else prior, 0, 1)
        single = is_single(sampling) if sampling else method.single
        test = frame.as_rows(test, "test")
        truth, score = (
            read_truth(frame.design.terms, frame.labels, test),
            self._score(test).to_numpy(),
        )
        positives, rest = (score[(truth == value) & ~np.isnan(score)] for value in (1, 0))
        if not (len(positives) and len(rest)):
            raise ValueError(
                f"test needs positives and unlabeled rows; it has {len(positives)} and {len(rest)}."
            )
        return pd.Series(
            pu_measures(positives, np.append(positives, rest) if single else rest, prior)
        )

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
        if isinstance(self._fit, NetworkFit):
            return describe_network(self._fit)
        return describe_linear(self._linear, self.tidy(alpha, method=method), alpha, method)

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
        row: dict[str, Any] = {"method": fit.method.name, "nobs": self.nobs}
        for group, size in zip(fit.method.groups, fit.sizes, strict=True):
            row[f"n_{group.lower().replace(' ', '_')}"] = size
        row["n_dropped"] = int((~fit.frame.used).sum())
        for name in "prior", "rho", "phi", "k_star", "tau", "intercept_shift", "fnr", "converged":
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
            added[".sigma"] = self._fit.sigma[0].copy()
        rows = frame.data[frame.used] if new is None else frame.as_rows(new, "new")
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
        from . import plots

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
