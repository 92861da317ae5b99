"""The result of a fit. It holds the documentation, and the layers below do the work."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._decision.set_threshold import parse_request, with_threshold_set
from .._diagnostics import fit_notes, regimes
from .._diagnostics.note import Note, warn_of
from .._effects import api as effects
from .._effects.api import MarginalEffects
from .._effects.contrast import contrast
from .._formula.names import caller_names
from .._inference import coefficients, estimates, likelihood
from .._learners.linear import LinearModel
from .._methods.ranges import Range
from .._metrics import api as evaluation
from .._metrics.api import Evaluation
from .._metrics.evaluation_set import Request
from .._metrics.importance import Importance, permutation_importance
from .._nuisance import balance
from .._sensitivity.bounds.api import Bounds, bound
from .._sensitivity.refits.api import Sensitivity, compute_sensitivity
from .._summary import describe
from .._summary.noted import noted
from .._summary.paper_table import paper_table
from .._summary.summary import Summary, shown
from .._utils import options
from . import hypotheses, predictions
from .adapt import adapted
from .fit import Fit
from .predictions import Prediction
from .prevalence import with_prior
from .refit import updated

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """A fitted model, as returned by `pbn`, `pn` and the other fitting functions.

    It is immutable: methods such as `update` and `with_threshold` return a new object.

    Every model has `predict` and `summary`. A linear or kernel model also has coefficients, whose
    standard errors are computed when first needed. A neural network has a `history` and a `module`
    instead, and asking for its coefficients or standard errors raises a ValueError. Any other
    attribute that does not apply to the method or the model is None.

    If the summary notes that the intervals are unreliable, or that the estimates are not log-odds,
    the other tables print the same note and hold it in ``attrs["notes"]``. Plots show it too.

    Examples
    --------
    >>> import pbnstats as pb
    >>> res = pb.pbn("label ~ x1 + x2", pb.datasets.make_situation(1).train, prior=0.5)
    >>> list(res.params.index), res.nobs, res.converged
    (['Intercept', 'x1', 'x2'], 600, True)
    """

    _fit: Fit

    def __repr__(self) -> str:
        return describe.repr_text(self._fit)

    # The fit.

    def summary(
        self,
        alpha: float = 0.05,
        *,
        method: str = "normal",
        exponentiate: bool = False,
        digits: int | None = None,
        verbose: bool = False,
    ) -> Summary:
        """Return a printable summary: the data, assumptions, coefficient table and notes.

        Parameters
        ----------
        alpha, method
            As in `conf_int`.
        exponentiate : bool
            Whether to show odds ratios. It warns when `odds_ratios` would.
        digits : int, optional
            Decimal places of the estimates and limits. By default 4, or enough to show two
            significant digits of each standard error.
        verbose : bool
            Whether to add the technical lines, such as the loss, the solver and unused defaults.

        Examples
        --------
        >>> print(res.summary())  # doctest: +ELLIPSIS
        Adjusted PbN classification
        ...
        """
        exponentiate = options.flag("exponentiate", exponentiate)
        summary = describe.summary(self._fit, alpha, method, exponentiate, digits)
        if exponentiate:
            hypotheses.warn_of_odds(self._fit)
        return shown(summary, verbose)

    def glance(self) -> pd.DataFrame:
        """Return a one-row table of the fit's sizes, settings and statistics, as in R's broom.

        It does not run the bootstrap.

        Examples
        --------
        >>> res.glance()[["method", "nobs", "rho"]]
          method  nobs  rho
        0    pbn   600  0.1
        """
        return describe.glance(self._fit)

    @property
    def model(self) -> SimpleNamespace:
        """The model's ``formula``, response (``endog_names``) and columns (``exog_names``)."""
        encoder = self._fit.encoder
        return SimpleNamespace(
            formula=encoder.terms.formula.text,
            endog_names=encoder.terms.label_name,
            exog_names=list(self.params.index)
            if isinstance(self._fit.model, LinearModel)
            else encoder.names,
        )

    @property
    def nobs(self) -> int:
        """The number of observations fitted: the rows, or the sum of their frequency weights."""
        return self._fit.sample_sizes.n_observations

    @property
    def converged(self) -> bool:
        """Whether the optimiser reached a minimum; for a network, whether it stopped early."""
        return self._fit.model.converged

    @property
    def prior(self) -> float | None:
        """The prevalence that the fit uses; the midpoint, if a range was given."""
        return self._fit.prior

    @property
    def prior_range(self) -> tuple[float, float] | None:
        """The range of prevalences over which the intervals hold, if given or estimated."""
        return self._fit.ranges.prior and self._fit.ranges.prior[:2]

    @property
    def rho_range(self) -> tuple[float, float] | None:
        """The range of `rho` over which the intervals hold, if there is one."""
        return self._fit.ranges.rho and self._fit.ranges.rho[:2]

    @property
    def rho(self) -> float | None:
        """The assumed share of the population in the pool that the negatives were drawn from."""
        return self._fit.rho

    @property
    def phi(self) -> float | None:
        """The target false-negative rate, as given or by default."""
        return self._fit.rule.phi

    @property
    def fnr(self) -> float | None:
        """The false-negative rate of the predicted classes, measured out of sample."""
        return self._fit.rule.fnr()

    @property
    def intercept_shift(self) -> float:
        """The amount that was added to the intercept after fitting.

        `pbn` and `pconf` shift the intercept to reach `phi`. A penalised `pu` fit is shifted so
        that its mean probability is the prior, and so is a classifier whose probabilities miss it.
        """
        return self._fit.rule.shift

    @property
    def alpha(self) -> float | None:
        """The strength of the ridge or lasso penalty; 0 for no penalty, and for Firth's fit."""
        return None if self._fit.model.has_own_loss else self._fit.alpha

    @property
    def llf(self) -> float | None:
        """The unpenalised log-likelihood of a `pu` fit, or of a logistic `pn` with no prior.

        The other fits minimise a weighted risk, which is not a likelihood. For a response of
        counts, it omits the binomial coefficients that R's ``glm`` includes.
        """
        return likelihood.llf(self._fit)

    @property
    def aic(self) -> float | None:
        """Akaike's information criterion, for a linear fit whose `llf` is a maximum."""
        return likelihood.aic(self._fit)

    @property
    def bic(self) -> float | None:
        """The Bayesian information criterion, for the fits that have an `aic`."""
        return likelihood.bic(self._fit)

    @property
    def tau(self) -> float | None:
        """The value of ``tau`` that `pubn` used."""
        return self._fit.chosen.get("tau")

    @property
    def k_star(self) -> float | None:
        """The chosen adjustment power k*, to which `sigma` is raised in the weights."""
        return self._fit.chosen.get("k_star")

    @property
    def k_profile(self) -> pd.DataFrame | None:
        """The out-of-sample ``fnr`` at each power ``k``, and the ``criterion``, (fnr - phi)².

        The rates are those of the plug-in fits that choose k, before debiasing and before the
        intercept is moved. With no `phi`, the rate at k = 1 is that of the reported fit.
        """
        return coefficients.k_profile(self._fit)

    @property
    def sigma(self) -> pd.Series | None:
        """Each training row's probability of being observed; for `pconf`, its confidence.

        The values are at least 0.01, and are not raised to the power `k_star`.
        """
        return predictions.sigma(self._fit)

    @property
    def bandwidth(self) -> pd.DataFrame | None:
        """Each variable's kernel bandwidth, in the ``positive`` and the ``negative`` class."""
        return copy.deepcopy(self._fit.fitted_sigma().bandwidth)

    @property
    def balance(self) -> pd.DataFrame | None:
        """Each margin's ``known`` value, and its value ``before`` and ``after`` reweighting.

        It applies to ``pbn(margins=)``. In ``before``, the classes are weighted by the prior alone.
        """
        return balance.table(self._fit)

    @property
    def history(self) -> pd.DataFrame | None:
        """A network's ``train_risk`` by epoch, with any ``held_out_risk`` and ``test_error``."""
        history = self._fit.model.history
        if history is None:
            return None
        return pd.DataFrame(history.epochs, pd.RangeIndex(1, len(history.epochs) + 1, name="epoch"))

    @property
    def module(self) -> Any:
        """A copy of the fitted classifier or torch module, without the `intercept_shift`.

        For `pu` with a classifier, it is a list with the classifier of each fold, before its scores
        are converted to probabilities of being positive.
        """
        return copy.deepcopy(self._fit.model.module)

    # Coefficients.

    @property
    def params(self) -> pd.Series:
        """The coefficients, in the units of the data and including any `intercept_shift`.

        For ``model="rbf"``, each is the slope of the score in a variable, averaged over the rows.
        """
        return estimates.params(self._fit).copy()

    @property
    def draws(self) -> pd.DataFrame:
        """The coefficients of each bootstrap replicate that succeeded.

        They are available even if the standard errors are withheld. Firth's fit has none.
        """
        return noted(coefficients.draws(self._fit), list(regimes.withheld(self._fit)))

    @property
    def bse(self) -> pd.Series:
        """The standard errors of the coefficients; NaN where the summary says that none is valid.

        If `prior` or `rho` is a range, they are those of the fit at the reported values. Only the
        intervals and tests allow for the range.
        """
        return coefficients.standard_errors(self._fit)

    @property
    def tvalues(self) -> pd.Series:
        """The z statistics: the coefficients divided by their standard errors.

        For a profile-likelihood test, it is the signed root of the likelihood-ratio statistic.
        """
        return coefficients.tests(self._fit)["statistic"].rename(None)

    @property
    def pvalues(self) -> pd.Series:
        """The two-sided p values of the coefficients.

        They are from the normal distribution, or from Student's t for a sandwich with strata.
        """
        values = coefficients.tests(self._fit)["p.value"].rename(None)
        return noted(values, fit_notes.on_coefficients(self._fit))

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance matrix of the coefficients.

        It includes any coefficient whose standard error is withheld for too few clusters.

        Examples
        --------
        >>> res.cov_params().shape
        (3, 3)
        """
        return noted(
            coefficients.covariance(self._fit),
            [*regimes.withheld(self._fit), *fit_notes.unsupported(self._fit)],
        )

    def conf_int(self, alpha: float = 0.05, *, method: str = "normal") -> pd.DataFrame:
        """Return the coefficients' confidence intervals, with the limits in columns 0 and 1.

        Firth's fit has profile-likelihood intervals, whatever the `method`. Under complete
        separation, a slope whose sign the data determine has one finite limit, from Firth's
        likelihood, and one infinite limit. An interval that would not be valid is NaN.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.
        method : {"normal", "percentile"}
            Normal intervals agree with `pvalues`. Percentile intervals follow a skewed
            distribution, and need a bootstrap with ``n_boot`` of 1,000 or more.

        Examples
        --------
        >>> bool((res.conf_int(0.1, method="percentile").loc["x1"] < 0).all())
        True
        """
        ends = coefficients.intervals(self._fit, alpha, method)
        return noted(ends, fit_notes.on_coefficients(self._fit))

    def t_test(self, r_matrix: Any) -> Any:
        """Test linear hypotheses about the coefficients one at a time, with z statistics.

        Parameters
        ----------
        r_matrix : str, array or tuple
            Text such as ``"x1 = x2, x1 = 0"``, a matrix R for Rb = 0, or (R, q) for Rb = q.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Warns
        -----
        FitWarning
            If the summary says not to trust the p values, or there are too few clusters.

        Examples
        --------
        >>> bool(res.t_test("x1 + x2 = 0").pvalue < 0.05)
        True
        """
        return hypotheses.t_test(self._fit, r_matrix)

    def wald_test(self, r_matrix: Any) -> Any:
        """Test linear hypotheses about the coefficients jointly, with a Wald statistic.

        The p value is from the chi-squared distribution. If the constraints are many for the number
        of bootstrap replicates or clusters, it is from Hotelling's T². It is NaN if there are too
        few clusters.

        Parameters
        ----------
        r_matrix : str, array or tuple
            As in `t_test`.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Warns
        -----
        FitWarning
            If the summary says not to trust the p values, or there are too few clusters.

        Examples
        --------
        >>> bool(res.wald_test("x1 = 0, x2 = 0").pvalue < 0.05)
        True
        """
        return hypotheses.wald_test(self._fit, r_matrix)

    def tidy(
        self, alpha: float = 0.05, *, method: str = "normal", exponentiate: bool = False
    ) -> pd.DataFrame:
        """Return the coefficient table as a data frame, with the column names of R's broom.

        A fit without standard errors has only ``term`` and ``estimate``. A standard error, interval
        or p value that would not be valid is NaN.

        Parameters
        ----------
        alpha, method
            As in `conf_int`.
        exponentiate : bool
            Whether the estimates and limits are odds ratios. It warns when `odds_ratios` would. As
            in broom, ``std.error`` stays on the log-odds scale.

        Examples
        --------
        >>> list(res.tidy())
        ['term', 'estimate', 'std.error', 'statistic', 'p.value', 'conf.low', 'conf.high']
        """
        exponentiate = options.flag("exponentiate", exponentiate)
        table = coefficients.tidy(self._fit, alpha, method, exponentiate)
        if exponentiate:
            hypotheses.warn_of_odds(self._fit)
        return noted(table, fit_notes.on_coefficients(self._fit))

    def odds_ratios(self, alpha: float = 0.05, *, method: str = "normal") -> pd.DataFrame:
        """Return the odds ratios, exp(coefficient), with their intervals and p values.

        Parameters
        ----------
        alpha, method
            As in `conf_int`.

        Warns
        -----
        FitWarning
            If the summary says that the coefficients are not log-odds, or are unreliable.

        Examples
        --------
        >>> list(res.odds_ratios())
        ['odds.ratio', 'conf.low', 'conf.high', 'p.value']
        """
        return hypotheses.odds_ratios(self._fit, alpha, method)

    def table(
        self,
        labels: Mapping[Any, str] | None = None,
        terms: Sequence[str] | None = None,
        *,
        alpha: float = 0.05,
        digits: int | None = None,
    ) -> Summary:
        """Return a table of odds ratios for a paper, with a row for each variable.

        A factor has a row for each level, with the numbers of cases and controls, and one joint
        test. A spline has only its joint test: use `contrast` for its odds ratios. The odds ratio
        of a variable in an interaction is averaged over the population, as in `contrast`.

        Parameters
        ----------
        labels : dict, optional
            The text to show for a variable or a term, as in ``{"age": "Age (years)"}``; or for a
            level, as in ``{("sex", "F"): "Female"}``.
        terms : list of str, optional
            The variables or terms to show, in order. A note lists the others as adjusted for.
        alpha : float
            One minus the confidence level.
        digits : int, optional
            Decimal places. By default 2, or as many as an odds ratio near 1 needs.

        Returns
        -------
        Summary
            It prints as text, and has `as_markdown`, `as_html`, `as_latex` and `as_csv`.

        Warns
        -----
        FitWarning
            As `odds_ratios` does.

        Examples
        --------
        >>> res.table({"x1": "Dose"}).as_csv().splitlines()[1].split(",")[:3]
        ['Dose', '500', '100']
        """
        table = paper_table([self._fit], labels, terms, alpha, digits)
        hypotheses.warn_of_odds(self._fit)
        return table

    def anova(self) -> pd.DataFrame:
        """Return, for each term, a Wald test that all of its coefficients are zero.

        Each term is tested with all the others in the model, as by statsmodels' ``wald_test_terms``
        and unlike R's sequential ``anova``. The p values are those of `wald_test`. For Firth's fit
        they are from penalised likelihood-ratio tests.

        Examples
        --------
        >>> res.anova()["df"].to_dict()
        {'x1': 1, 'x2': 1}
        """
        return hypotheses.anova(self._fit)

    def compare_lr_test(self, restricted: Results) -> tuple[float, float, int]:
        """Test a nested `pn` or `pu` fit against this one, by a likelihood-ratio test.

        Both fits must have an `aic`, the same rows, prior and sampling, and no clusters. If this
        fit is Firth's, the test uses its penalised likelihood, and needs no `aic`.

        Parameters
        ----------
        restricted : Results
            A fit that is nested in this one.

        Returns
        -------
        statistic, pvalue, df : named tuple
            Twice the difference in `llf`, its p value, and the number of constraints. The `pu`
            likelihood depends on the numbers of labelled and unlabeled rows. Its p value allows for
            that, and so can be below the chi-squared p value, as in a test of the intercept.

        Examples
        --------
        >>> import pbnstats as pb
        >>> full = pb.pu("label ~ x1 + x2", pb.datasets.make_pu(), prior=0.4)
        >>> statistic, pvalue, df = full.compare_lr_test(full.update(". ~ . - x2"))
        >>> pvalue > 0.05, df
        (True, 1)
        """
        if not isinstance(restricted, Results):
            raise TypeError("restricted must be a fit, such as res.update('. ~ . - x').")
        return likelihood.lr_test(self._fit, restricted._fit)

    # Rows.

    def predict(self, new: Any = None, which: str = "prob", *, unknown: str = "error") -> pd.Series:
        """Predict the probability, score or class of each row. An incomplete row gets NaN.

        Parameters
        ----------
        new : DataFrame, optional
            The rows to predict for; by default the training rows. Give an array or tensor if the
            model was fitted to one.
        which : {"prob", "linear", "class", "rejected_by"}
            "prob" is the probability of being positive. "linear" is the score, or linear
            predictor. "class" is the predicted value of the response. "rejected_by" says what
            rejects the row: "boundary", "gate", "both" or "none". With ``unseen="anywhere"``, the
            score is the lower of the boundary's score and the novelty gate's, and the probability
            is not calibrated.
        unknown : {"error", "missing"}
            Whether a factor level that was not in the training data raises an error, or gives NaN.

        Returns
        -------
        Series
            The predictions, with the index of `new`.

        Warns
        -----
        FitWarning
            If over 5% of the rows have a missing input, a variable seems to be in other units than
            in the training data, or a row gets NaN because it has a new level or is not estimable.

        Examples
        --------
        >>> res.predict({"x1": [0, 3], "x2": [0, 3]}, which="class").tolist()
        [1, 0]
        """
        reader = predictions.NewRowsReader(unknown)
        return noted(predictions.predict(self._fit, new, which, reader), _warned(reader.notes))

    def get_prediction(
        self, new: Any = None, which: str = "prob", *, unknown: str = "error"
    ) -> Prediction:
        """Predict, with standard errors and confidence intervals.

        The intervals treat any novelty gate as fixed.

        Parameters
        ----------
        new : DataFrame, optional
            As in `predict`.
        which : {"prob", "linear"}
            Whether to predict the probability or the score.
        unknown : {"error", "missing"}
            As in `predict`.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> low, high = res.get_prediction({"x1": 0, "x2": 0}).conf_int().iloc[0]
        >>> 0.5 < low < high < 1
        True
        """
        reader = predictions.NewRowsReader(unknown)
        found = predictions.with_errors(self._fit, new, which, reader)
        caveat = fit_notes.on_predictions(self._fit, which, found._withheld)
        return replace(found, _notes=(*caveat, *_warned(reader.notes)))

    def get_margeff(
        self, at: Any = "overall", which: str = "prob", *, by: str | Sequence[str] | None = None
    ) -> MarginalEffects:
        """Return the marginal effect of each variable, through all the terms that it enters.

        The effect of a numeric variable is a derivative. The effect of a factor's level is the
        change from the first level, and that of a 0/1 variable is the change from 0 to 1. A number
        that enters the formula as levels is treated as a factor.

        The effects ignore any novelty gate. For a model with no coefficients, the slopes are taken
        over one standard deviation, and have no standard errors. An effect that is not estimable,
        as in an empty cell of an interaction, is NaN.

        Parameters
        ----------
        at : {"overall", "mean", "median"}, dict or DataFrame
            "overall" averages the effects over the training rows, weighted to represent the
            population. "mean" and "median" take the effects at the population's means or medians,
            with each factor at its commonest level. A frame averages them over its rows, with any
            columns of weights that the fit named. A dict of some variables, such as
            ``{"age": 30}``, sets those variables in every row of the population, and a list of
            values gives the effects at each value.
        which : {"prob", "linear"}
            The effect on the probability, or on the score.
        by : str or list of str, optional
            Columns of the data. The effects are computed within each of their levels.

        Returns
        -------
        MarginalEffects

        Examples
        --------
        >>> bool((res.get_margeff().margeff < 0).all())
        True
        >>> res.get_margeff(at={"x2": [0, 1]}).margeff.index.tolist()
        [(0, 'x1'), (0, 'x2'), (1, 'x1'), (1, 'x2')]
        """
        return effects.marginal_effects(self._fit, at, which, by)

    def contrast(
        self,
        values: Mapping[str, Any],
        *,
        scale: str = "odds_ratio",
        by: str | Sequence[str] | None = None,
        at: Any = "overall",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Return the odds ratio, risk ratio or risk difference between two values of a variable.

        The variable is set to the first value in every row of the population, and then to the
        second, through any splines and interactions that it enters. The odds ratio is the
        exponential of the mean change in the log-odds, and so is adjusted for the other variables.
        The two risks are the mean probabilities.

        Parameters
        ----------
        values : dict
            A variable's two values, the reference first, as in ``{"age": (60, 80)}``. Several
            variables change together, in one contrast.
        scale : {"odds_ratio", "risk_ratio", "risk_difference"}
            The measure of effect.
        by, at
            As in `get_margeff`: the levels or values of other variables at which to compare.
        alpha : float
            One minus the confidence level.

        Returns
        -------
        DataFrame
            A row for each value of `by` and `at`, with the ``estimate``, ``conf.low``,
            ``conf.high`` and ``p.value``. A fit with no standard errors has only the estimate. A
            contrast that is not estimable is NaN.

        Warns
        -----
        FitWarning
            As `odds_ratios` does.

        Examples
        --------
        >>> res.contrast({"x1": (0, 1)}, scale="risk_difference").columns.tolist()
        ['contrast', 'estimate', 'conf.low', 'conf.high', 'p.value']
        """
        table = contrast([self._fit], values, scale, by, at, alpha)
        hypotheses.warn_of_odds(self._fit)
        return table

    def pairwise(
        self,
        variable: str,
        *,
        at: Any = "overall",
        which: str = "prob",
        by: str | Sequence[str] | None = None,
        adjust: str | None = "holm",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Compare each pair of a factor's levels, by their adjusted mean predictions.

        A level's adjusted mean is the mean prediction if every row had that level.

        Parameters
        ----------
        variable : str
            The name of a factor.
        at, which, by
            As in `get_margeff`. With ``which="linear"`` a difference is a log odds ratio.
        adjust : {"holm", "tukey"} or None
            The multiple-comparison adjustment of ``p.adjusted``, within each level of `by`.
        alpha : float
            One minus the confidence level. The intervals are not adjusted.

        Returns
        -------
        DataFrame
            A row per pair: the ``difference`` of ``first`` minus ``second``, with any test and
            interval. A difference that is not estimable is NaN, and does not count as a test.

        Examples
        --------
        >>> import pbnstats as pb
        >>> fit = pb.pn("vote ~ age + factor(educ)", pb.datasets.load_anes(), positive="Dole")
        >>> list(fit.pairwise("educ"))[:7]
        ['first', 'second', 'difference', 'std.error', 'statistic', 'p.value', 'p.adjusted']
        """
        return effects.pairwise(self._fit, variable, at, which, by, adjust, alpha)

    def augment(self, new: Any = None, *, unknown: str = "error") -> pd.DataFrame:
        """Return the rows with their predictions: ``.linear``, ``.prob`` and ``.class``.

        A fit with a novelty gate adds ``.rejected_by`` too.

        Parameters
        ----------
        new : DataFrame, optional
            By default the training rows, which also get the column ``.sigma``. With ``margins=``
            they get ``.weight``: each negative's raking weight, and 1 for a positive.
        unknown : {"error", "missing"}
            As in `predict`.

        Examples
        --------
        >>> list(res.augment())
        ['label', 'x1', 'x2', '.linear', '.prob', '.class', '.sigma']
        """
        reader = predictions.NewRowsReader(unknown)
        return noted(predictions.augment(self._fit, new, reader), _warned(reader.notes))

    # Decisions, and how good they are.

    def with_prior(self, prior: float | tuple[float, float]) -> Results:
        """Return the model adjusted to a population with another prevalence, without refitting.

        Every row's log-odds change by the change in the log-odds of the prior. That is correct if
        the inputs have the same distribution within each class in both populations. The predicted
        classes follow the new probabilities, also under a threshold set by `probability` or
        `cost_ratio`. They do not change if they were set by `phi`, a novelty gate or `recall`.

        Parameters
        ----------
        prior : float or (low, high)
            The share of positives in the new population; a range is as in `pbn`.

        Examples
        --------
        >>> rare = res.with_prior(0.1)
        >>> (rare.params - res.params).round(1).tolist()
        [-2.2, 0.0, 0.0]
        """
        before = self._fit.rule.threshold
        fit = with_prior(self._fit, Range.read("prior", prior))
        after = fit.rule.threshold
        warn_of(n for n in (after.notes if after else ()) if before and n not in before.notes)
        return Results(fit)

    def with_threshold(
        self,
        *,
        probability: float | None = None,
        cost_ratio: float | None = None,
        recall: float | None = None,
        share: float | None = None,
    ) -> Results:
        """Return the model with a new classification threshold.

        Give exactly one argument. The predicted classes change, but the scores and probabilities do
        not. The threshold replaces any earlier one, and is saved with the model. `update`, `adapt`
        and `sensitivity` set it again by the same rule.

        Parameters
        ----------
        probability : float, optional
            The lowest probability that is called positive.
        cost_ratio : float, optional
            The cost of a false negative divided by that of a false positive. The threshold is the
            probability 1 / (1 + cost_ratio), which minimises the expected cost.
        recall : float, optional
            The share of the positives to find (the sensitivity), as measured out of sample.
        share : float, optional
            The share of the population to call positive.

        Warns
        -----
        FitWarning
            If the positives are too few for the `recall`, tied scores put the `share` out of reach,
            or `cost_ratio` is used with probabilities that are not calibrated.

        Examples
        --------
        >>> keen = res.with_threshold(recall=0.99)
        >>> keen.fnr, keen.predict().equals(res.predict())
        (0.01, True)
        """
        ways = {"probability": probability, "cost_ratio": cost_ratio, "recall": recall}
        fit = with_threshold_set(self._fit, *parse_request(ways | {"share": share}))
        warn_of(fit.rule.threshold.notes if fit.rule.threshold else ())
        return Results(fit)

    def evaluate(
        self,
        test: Any = None,
        *,
        prior: float | tuple[float, float] | None = None,
        negatives: bool | None = None,
        sampling: str | None = None,
        weights: Any = None,
        sampling_weights: Any = None,
        groups: Any = None,
        strata: Any = None,
        alpha: float = 0.05,
        progress: bool | None = None,
    ) -> Evaluation:
        """Measure the accuracy, AUC and other metrics, on test rows or by cross-validation.

        Parameters
        ----------
        test : DataFrame or (inputs, labels), optional
            Positives, and either negatives or unlabeled rows. By default the fit is
            cross-validated on its own rows, in five folds.
        prior : float or (low, high), optional
            The prevalence at which the metrics are computed. Given a range, the intervals hold over
            it. The default is the fit's prior or, if none was given, the share of positive rows.
        negatives : bool, optional
            Whether the test rows that are not positive are known negatives, or else unlabeled. By
            default they are negatives. For a PU fit it is inferred from their scores, and must be
            given if the scores are inconclusive.
        sampling : {"case-control", "single"}, optional
            For unlabeled test rows, as in `upu`; by default that of the fit.
        weights, sampling_weights : str or array, optional
            The weights of the test rows. By default, the columns that the fit named, if the test
            rows have them.
        groups : str or array, optional
            Clusters or spatial blocks, of the test rows or else of the fit's data. The intervals
            allow for them, and each stays in one fold. By default, the column that the fit named.
        strata : str or array, optional
            The strata of a survey, of the same rows as `groups`. The intervals allow for them. By
            default the fit's, unless other `groups` are given.
        alpha : float
            One minus the confidence level.
        progress : bool, optional
            As in `pbn`.

        Returns
        -------
        Evaluation

        Warns
        -----
        FitWarning
            If unlabeled rows contradict the prior.

        Examples
        --------
        >>> import pbnstats as pb
        >>> found = res.evaluate(pb.datasets.make_situation(1).test)
        >>> found.table["estimate"][["accuracy", "auc"]].round(1).to_dict()
        {'accuracy': 0.8, 'auc': 0.9}
        """
        extras = weights, sampling_weights, groups, strata
        request = Request(test, prior, negatives, sampling, *extras, progress)
        return evaluation.evaluate(self._fit, request, alpha)

    def importance(
        self,
        test: Any = None,
        *,
        metric: str = "auc",
        n_repeats: int = 5,
        prior: float | tuple[float, float] | None = None,
        negatives: bool | None = None,
        sampling: str | None = None,
        weights: Any = None,
        sampling_weights: Any = None,
        groups: Any = None,
        strata: Any = None,
        alpha: float = 0.05,
        rng: Any = 0,
        progress: bool | None = None,
    ) -> Importance:
        """Return the permutation importance of each variable: how much shuffling it harms the fit.

        A variable is shuffled in all the terms that it enters. Unlabeled rows can take the place of
        negatives.

        Parameters
        ----------
        test, prior, negatives, sampling, weights, sampling_weights, groups, strata, alpha, progress
            As in `evaluate`.
        metric : {"auc", "average_precision", "brier", "log_loss", "accuracy"}
            The metric whose deterioration is measured.
        n_repeats : int
            The number of shuffles of each variable, at least 2.
        rng : int, Generator or None
            The seed of the shuffles.

        Returns
        -------
        Importance

        Examples
        --------
        >>> bool((res.importance().table["conf.low"] > 0).all())
        True
        """
        extras = weights, sampling_weights, groups, strata
        request = Request(test, prior, negatives, sampling, *extras, progress)
        return permutation_importance(self._fit, request, metric, n_repeats, alpha, rng)

    def pu_metrics(
        self, test: Any, *, prior: float | None = None, sampling: str | None = None
    ) -> pd.Series:
        """Estimate the error rate, recall, precision and AUC from positives and unlabeled rows.

        `evaluate` gives these metrics and others, with intervals. Both methods use the weights of
        the test rows.

        Parameters
        ----------
        test : DataFrame or (inputs, labels)
            Held-out positives and unlabeled rows; the latter have the label's other value.
        prior : float, optional
            The prevalence; by default that of the fit.
        sampling : {"case-control", "single"}, optional
            As in `upu`; by default that of the fit.

        Returns
        -------
        Series
            The estimates, clipped to their ranges. Sampling error or a wrong prior can put an
            estimate outside its range.

        Warns
        -----
        FitWarning
            If an estimate is significantly outside its range, so that the rows contradict the
            prior.

        Examples
        --------
        >>> import pbnstats as pb
        >>> fit = pb.nnpu("label ~ .", pb.datasets.make_pu(), prior=0.4)
        >>> held_out = pb.datasets.make_pu(n_positive=5000, n_unlabeled=20000, rng=1)
        >>> fit.pu_metrics(held_out).round(1).to_dict()
        {'error': 0.1, 'recall': 0.9, 'precision': 0.9, 'auc': 1.0}
        """
        return evaluation.pu_metrics(self._fit, test, prior, sampling)

    # Refits.

    def update(self, formula: str | None = None, data: Any = None, **changes: Any) -> Results:
        """Refit with a new formula, new data or other arguments, like R's ``update``.

        Parameters
        ----------
        formula : str, optional
            As in R, a dot stands for what was on that side: ``". ~ . + x3"``.
        data : DataFrame, optional
            New training rows.
        **changes
            Any other arguments of the function that made this fit.

        Examples
        --------
        >>> res.update(". ~ . - x2 + I(x1^2)", prior=0.4).model.formula
        'label ~ x1 + I(x1 ** 2)'
        """
        return _with_warnings(updated(self._fit, formula, data, caller_names(), changes))

    def adapt(
        self,
        rows: Any,
        *,
        prior: float | tuple[float, float] | str | None = None,
        progress: bool | None = None,
    ) -> Results:
        """Refit with a batch of unlabeled rows from the population to be classified.

        The batch contains every kind of negative, including those that were not observed. The new
        fit is ``pu(..., model="ensemble")`` on this fit's positives and any labelled negatives,
        with `rows` as the unlabeled rows. If this fit's model is a classifier that takes sparse
        rows, texts or a table unprocessed, that classifier is used in place of the ensemble.

        The formula, weights, clusters, seed and any rule for the threshold carry over. Earlier
        unlabeled rows, the offset, margins, `phi`, novelty gate and guarantee do not.

        Parameters
        ----------
        rows : DataFrame
            A random sample of the population, not selected by a score or otherwise, in any form
            that `predict` takes. It may have new levels. Any label is ignored, and incomplete
            rows are dropped. If it has the columns that the fit named as `weights`,
            `sampling_weights`, `groups` and `strata`, they are used.
        prior : float, (low, high) or "estimate", optional
            The share of positives in that population; by default this fit's.
        progress : bool, optional
            As in `pbn`.

        Returns
        -------
        Results
            A new fit. Its predictions for the `rows` themselves are always out-of-fold.

        Warns
        -----
        FitWarning
            If the batch contradicts the prior, or is too small.

        Examples
        --------
        >>> import pbnstats as pb
        >>> split = pb.datasets.make_situation(2, bias=3)
        >>> batch = split.test[["x1", "x2"]]
        >>> adapted = pb.pn("label ~ x1 + x2", split.train, prior=0.5).adapt(batch)
        >>> bool((adapted.predict(batch, which="class") == split.test["label"]).mean() > 0.94)
        True
        """
        return _with_warnings(adapted(self._fit, rows, prior, progress, "adapt()'s rows"))

    def sensitivity(
        self,
        *,
        prior: Sequence[float] | None = None,
        rho: Sequence[float] | None = None,
        phi: Sequence[float] | None = None,
        new: Any = None,
        alpha: float = 0.05,
        n_boot: int | None = None,
        progress: bool | None = None,
    ) -> Sensitivity:
        """Run a sensitivity analysis: refit over a range of `prior`, `rho` and `phi` in turn.

        Parameters
        ----------
        prior, rho, phi : sequence of float, optional
            The values to try. By default, each assumption that the fit uses gets a range.
            A value at which known margins cannot be met is left out, with a note.
        new : DataFrame, optional
            The rows whose predictions are compared across the refits; by default the population.
        alpha : float
            The significance level.
        n_boot : int, optional
            Bootstrap replicates for each refit; by default as many as this fit has. 0 is much
            quicker.
        progress : bool, optional
            As in `pbn`.

        Returns
        -------
        Sensitivity

        Examples
        --------
        >>> list(res.sensitivity(prior=[0.3, 0.7], n_boot=0).table["value"])
        [0.3, 0.5, 0.7]
        """
        ranges = {"prior": prior, "rho": rho, "phi": phi}
        return compute_sensitivity(self._fit, ranges, new, alpha, n_boot, progress)

    def bounds(
        self,
        ratio: float | Sequence[float] | None = None,
        *,
        contrast: Mapping[str, Any] | None = None,
        at: Any = "overall",
        alpha: float = 0.05,
    ) -> Bounds:
        """Bound the population's coefficients and error rates under selection bias.

        This applies to a `pbn` fit. It assumes that the density of the missing negatives is within
        a factor Γ of that of the observed negatives. No Γ covers a kind of negative that could
        never have been observed. The coefficients are those of the population's logistic
        regression, and do not depend on the fit's `k`, `phi` or loss. If the fit was given no
        `rho`, the bounds take the worst case, ``rho=0``.

        Parameters
        ----------
        ratio : float or sequence of float, optional
            The largest density ratio Γ to consider, from 1 to 10,000, or a grid of values. The
            default is 1, 1.25, 1.5, 2, 3 and 5.
        contrast : dict, optional
            Two values of a variable, as in `Results.contrast`. Their odds ratio is then bounded,
            in place of the coefficients and rates.
        at : dict, optional
            Values for any variables that interact with those of the contrast, as in `get_margeff`.
            Without them such an odds ratio has no bounds.
        alpha : float
            One minus the confidence level, and the significance level.

        Returns
        -------
        Bounds

        Examples
        --------
        >>> res.bounds(ratio=[1, 2]).table["term"].unique().tolist()
        ['Intercept', 'x1', 'x2', 'fpr', 'precision', 'accuracy']
        """
        return bound(self._fit, ratio, alpha, contrast, at)

    # Plots. matplotlib is loaded only when one is drawn.

    def plot_k_profile(self, ax: Axes | None = None) -> Axes:
        """Plot the out-of-sample false-negative rate against the power k, with `phi` marked.

        The chosen power, `k_star`, is marked too.

        Examples
        --------
        >>> res.plot_k_profile().get_xlabel()
        'Adjustment power k'
        """
        from .._summary import plots

        return plots.k_profile(self._fit, ax)

    def plot_coef_path(self, ax: Axes | None = None) -> Axes:
        """Plot each slope, per standard deviation of its column, against the power k.

        Examples
        --------
        >>> res.plot_coef_path().get_xlabel()
        'Adjustment power k'
        """
        from .._summary import plots

        return plots.coef_path(self._fit, ax)

    def plot_coef(
        self,
        ax: Axes | None = None,
        *,
        alpha: float = 0.05,
        method: str = "normal",
        standardize: bool = False,
        exponentiate: bool = False,
    ) -> Axes:
        """Plot the coefficients, other than the intercept, with their confidence intervals.

        If there are over 50, it shows the 50 that are largest per standard deviation.

        Parameters
        ----------
        ax : Axes, optional
            The axes to draw on; by default those of a new figure.
        alpha, method
            As in `conf_int`.
        standardize : bool
            Whether to show each coefficient per standard deviation of its column.
        exponentiate : bool
            Whether to show odds ratios, on a logarithmic axis.

        Examples
        --------
        >>> [label.get_text() for label in res.plot_coef().get_yticklabels()]
        ['x1', 'x2']
        """
        from .._summary import plots

        scale = options.flag("standardize", standardize), options.flag("exponentiate", exponentiate)
        return plots.coef(self._fit, ax, alpha, method, *scale)

    def plot_boundary(
        self, ax: Axes | None = None, *, x: str | None = None, y: str | None = None
    ) -> Axes:
        """Plot the decision boundary over the rows that were fitted. Tied rows get a larger mark.

        Parameters
        ----------
        ax : Axes, optional
            The axes to draw on; by default those of a new figure.
        x, y : str, optional
            Numeric variables; by default the first two. Any others are held at their median
            or commonest level. If there is only one, the probability is plotted against it.

        Examples
        --------
        >>> res.plot_boundary(x="x2").get_ylabel()
        'x1'
        """
        from .._summary import boundary_plot

        return boundary_plot.draw(self._fit, (x, y), ax)

    def plot_effect(
        self,
        variable: str,
        ax: Axes | None = None,
        *,
        by: str | None = None,
        reference: Any = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Plot the probability or the odds ratio against one variable, with any pointwise band.

        Parameters
        ----------
        variable : str
            An input variable. The others are held at their median or commonest level.
        ax : Axes, optional
            The axes to draw on; by default those of a new figure.
        by : str, optional
            A second variable, to show an interaction: there is a curve for each of its levels,
            up to 10, or for its 10th, 50th and 90th percentile.
        reference : optional
            A value or level of the variable. The plot then shows odds ratios against it.
        alpha : float
            One minus the confidence level.

        Examples
        --------
        >>> res.plot_effect("x1").get_xlabel()
        'x1'
        """
        from .._effects import plot as effect_plot

        return effect_plot.draw(self._fit, variable, by, alpha, ax, reference)

    def plot_diagnostics(self, axes: Sequence[Axes] | None = None) -> list[Axes]:
        """Plot four diagnostics: `sigma` and the scores by class, the weights, and the draws.

        Parameters
        ----------
        axes : sequence of Axes, optional
            Four axes to draw on; by default those of a new figure.

        Examples
        --------
        >>> len(res.plot_diagnostics())
        4
        """
        from .._summary.diagnostics_plot import diagnostics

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
        from .._summary import plots

        return plots.history(self._fit, ax)

    # Files.

    def save(self, path: str | os.PathLike[str], *, data: bool = False) -> None:
        """Save the fit to a file that `pbnstats.load` can read, in this and later releases.

        The file is not a pickle. It holds the bootstrap replicates, which are run first if need be.

        Parameters
        ----------
        path : str or Path
            The file to write.
        data : bool
            Whether the file holds the training rows, in the columns that the fit used. Without
            them the model still predicts, gives intervals and prints its summary. With them it can
            also be refitted, adapted and cross-validated, and gives effects, bounds and a report.

        Raises
        ------
        ValueError
            Without ``data=True``, if the model needs training rows to predict, as a kernel model,
            a novelty gate and the ensemble do.

        Examples
        --------
        >>> import tempfile, pbnstats as pb
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     res.save(f"{folder}/fit.pbn")
        ...     pb.load(f"{folder}/fit.pbn").params.equals(res.params)
        True
        """
        from .._io.archive import save

        save(self._fit, path, options.flag("data", data))

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        sensitivity: Sensitivity | bool = True,
        bounds: Bounds | bool = True,
        evaluation: Evaluation | bool = True,
    ) -> None:
        """Write a self-contained HTML report of the findings, performance and assumptions.

        Parameters
        ----------
        path : str or Path
            The file to write.
        sensitivity : bool or Sensitivity
            Whether to include a sensitivity analysis, which takes about 20 refits. A result of
            `sensitivity` is included as it is.
        bounds : bool or Bounds
            Whether to include the bounds under selection bias, if they apply and take only seconds.
            A result of `bounds` is included as it is.
        evaluation : bool or Evaluation
            Whether to include cross-validated metrics, which take five refits. A result of
            `evaluate`, such as one on test rows, is included as it is.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     res.report(f"{folder}/fit.html", sensitivity=False)
        """
        from .._summary.report import write

        write(self._fit, path, sensitivity, bounds, evaluation)


def _with_warnings(fit: Fit) -> Results:
    """Return the results of a refit, having warned of its problems."""
    warn_of(fit_notes.problems(fit))
    return Results(fit)


def _warned(found: tuple[Note, ...]) -> tuple[Note, ...]:
    """Warn of the notes, and return them."""
    warn_of(found)
    return found
