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
    """A fitted classifier, as returned by `pbn` and its relatives. It cannot be changed.

    Every model predicts and has a summary. A linear or kernel model also has coefficients, whose
    covariance is found once, when a standard error is first needed. A network has a `history` and
    a `module` instead, and asking for its coefficients or their errors raises a ValueError. Any
    other attribute that does not apply to the method or the model is None.

    Where the summary says not to trust the intervals, or that the estimates are no log-odds, every
    other table prints that note too and has it in ``attrs["notes"]``, and plots show it.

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
        """Return the data, assumptions, coefficient table and notes, ready to print.

        Parameters
        ----------
        alpha, method
            As in `conf_int`.
        exponentiate : bool
            Whether to show odds ratios, with the warning of `odds_ratios`.
        digits : int, optional
            Decimal places of the estimates and limits. By default 4, or as many as show two digits
            of each standard error.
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
        """Return one row that describes the fit. It does not run the bootstrap.

        Examples
        --------
        >>> res.glance()[["method", "nobs", "rho"]]
          method  nobs  rho
        0    pbn   600  0.1
        """
        return describe.glance(self._fit)

    @property
    def model(self) -> SimpleNamespace:
        """The ``formula``, and the ``endog_names`` and ``exog_names`` that `summary_col` reads."""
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
        """The number of observations fitted: rows, or the sum of their weights."""
        return self._fit.sample_sizes.n_observations

    @property
    def converged(self) -> bool:
        """Whether the fit is at a minimum; for a network, whether it stopped early."""
        return self._fit.model.converged

    @property
    def prior(self) -> float | None:
        """π, the share of positives in the population; the midpoint of a range that was given."""
        return self._fit.prior

    @property
    def prior_range(self) -> tuple[float, float] | None:
        """The least and greatest π for which the intervals hold, if π is a range or estimated."""
        return self._fit.ranges.prior and self._fit.ranges.prior[:2]

    @property
    def rho_range(self) -> tuple[float, float] | None:
        """The least and greatest ρ over which the intervals hold, if ρ is a range."""
        return self._fit.ranges.rho and self._fit.ranges.rho[:2]

    @property
    def rho(self) -> float | None:
        """ρ, the share of the population that is negative and of the observed kind."""
        return self._fit.rho

    @property
    def phi(self) -> float | None:
        """φ, the false-negative rate aimed at."""
        return self._fit.rule.phi

    @property
    def fnr(self) -> float | None:
        """The false-negative rate that the final rule achieves out of sample."""
        return self._fit.rule.fnr()

    @property
    def intercept_shift(self) -> float:
        """What was added to the intercept, to reach φ or the prior.

        A penalised `pu` fit is shifted to the prior, and so is a classifier whose probabilities
        miss it.
        """
        return self._fit.rule.shift

    @property
    def alpha(self) -> float | None:
        """The ridge or lasso penalty that was used; 0 for none, and for Firth's fit."""
        return None if self._fit.model.has_own_loss else self._fit.alpha

    @property
    def llf(self) -> float | None:
        """The unpenalised log-likelihood of a `pu` fit, or of a logistic `pn` with no prior."""
        return likelihood.llf(self._fit)

    @property
    def aic(self) -> float | None:
        """Akaike's criterion, for a linear fit whose `llf` is a maximum; None for others."""
        return likelihood.aic(self._fit)

    @property
    def bic(self) -> float | None:
        """The Bayesian information criterion, for the fits that have an `aic`."""
        return likelihood.bic(self._fit)

    @property
    def tau(self) -> float | None:
        """The chosen τ of `pubn`."""
        return self._fit.chosen.get("tau")

    @property
    def k_star(self) -> float | None:
        """k*, the chosen power of σ̃ or of the confidence."""
        return self._fit.chosen.get("k_star")

    @property
    def k_profile(self) -> pd.DataFrame | None:
        """For each ``k``, the out-of-sample ``fnr`` and the ``criterion`` (fnr - φ)².

        The rates are those of the plug-in fits, which choose k before any bias correction; but
        that at k = 1 is the corrected fit's if φ follows from it.
        """
        return coefficients.k_profile(self._fit)

    @property
    def sigma(self) -> pd.Series | None:
        """σ, or the confidence, of each row fitted: floored at 0.01, and before any power."""
        return predictions.sigma(self._fit)

    @property
    def bandwidth(self) -> pd.DataFrame | None:
        """Each variable's bandwidth in the ``positive`` and the ``negative`` density."""
        return copy.deepcopy(self._fit.fitted_sigma().bandwidth)

    @property
    def balance(self) -> pd.DataFrame | None:
        """For each of `pbn`'s margins: the ``known`` value, and the rows' ``before`` and ``after``.

        Before the negatives are reweighted, the two groups are only mixed by the prior.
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

        For `pu` with a classifier, it is a list: the clone of each fold, before the link.
        """
        return copy.deepcopy(self._fit.model.module)

    # Coefficients.

    @property
    def params(self) -> pd.Series:
        """Coefficients on the scale of the data, including any intercept shift.

        For ``model="rbf"``: the slope of the score in each variable, averaged over the rows.
        """
        return estimates.params(self._fit).copy()

    @property
    def draws(self) -> pd.DataFrame:
        """The coefficients of each bootstrap replicate that succeeded."""
        return noted(coefficients.draws(self._fit), list(regimes.withheld(self._fit)))

    @property
    def bse(self) -> pd.Series:
        """Standard errors; NaN where none is valid, for a reason that the summary's notes give.

        They are those of the fit at `prior` and `rho`. Only intervals and tests cover any range.
        """
        return coefficients.standard_errors(self._fit)

    @property
    def tvalues(self) -> pd.Series:
        """z values: coefficients over their standard errors, or signed likelihood-ratio roots."""
        return coefficients.tests(self._fit)["statistic"].rename(None)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p values of `tvalues`: normal; or, for a sandwich with strata, Student's t."""
        values = coefficients.tests(self._fit)["p.value"].rename(None)
        return noted(values, fit_notes.on_coefficients(self._fit))

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance matrix of the coefficients, even of those with few clusters.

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
        """Return confidence intervals: the lower ends in column 0, the upper in column 1.

        Firth's fit has profile-likelihood intervals, whatever the `method`. Under complete
        separation a limit can be infinite. An interval that would not be valid is NaN.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.
        method : {"normal", "percentile"}
            Normal intervals agree with `pvalues`. Percentile intervals follow a skewed
            distribution, and want a bootstrap with ``n_boot`` of 1,000 or more.

        Examples
        --------
        >>> bool((res.conf_int(0.1, method="percentile").loc["x1"] < 0).all())
        True
        """
        ends = coefficients.intervals(self._fit, alpha, method)
        return noted(ends, fit_notes.on_coefficients(self._fit))

    def t_test(self, r_matrix: Any) -> Any:
        """Test linear hypotheses one by one, with z statistics.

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
            If the summary says not to trust the p values, or the clusters cannot support one.

        Examples
        --------
        >>> bool(res.t_test("x1 + x2 = 0").pvalue < 0.05)
        True
        """
        return hypotheses.t_test(self._fit, r_matrix)

    def wald_test(self, r_matrix: Any) -> Any:
        """Test linear hypotheses jointly, with a Wald statistic.

        Its p value is from chi-squared; or from Hotelling's T², where the constraints are many
        for the number of replicates or clusters. It is NaN if the clusters cannot support it.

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
            If the summary says not to trust the p values, or the clusters cannot support one.

        Examples
        --------
        >>> bool(res.wald_test("x1 = 0, x2 = 0").pvalue < 0.05)
        True
        """
        return hypotheses.wald_test(self._fit, r_matrix)

    def tidy(
        self, alpha: float = 0.05, *, method: str = "normal", exponentiate: bool = False
    ) -> pd.DataFrame:
        """Return a row per coefficient, with the column names of R's broom.

        Without standard errors there are only ``term`` and ``estimate``. Inference that
        would not be valid is NaN.

        Parameters
        ----------
        alpha, method
            As in `conf_int`.
        exponentiate : bool
            Whether the estimates and limits are odds ratios, with the warning of `odds_ratios`. As
            in broom, ``std.error`` stays that of the logarithm.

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
        """Return the exponentials of the coefficients, and of their intervals' ends.

        Parameters
        ----------
        alpha, method
            As in `conf_int`.

        Warns
        -----
        FitWarning
            If the summary says that the coefficients are no log-odds, or not to trust them.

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

        A factor has its levels beneath it, with their cases and controls, and one joint test. A
        spline has only its joint test: use `contrast` for its odds ratios. The odds ratio of a
        variable in an interaction is averaged over the population, as in `contrast`.

        Parameters
        ----------
        labels : dict, optional
            The text to show for a variable or a term, as in ``{"age": "Age (years)"}``; or for a
            level, as in ``{("sex", "F"): "Female"}``.
        terms : list of str, optional
            The variables or terms to show, in order. A note names the others as adjusted for.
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
        """Return a Wald test that all of a term's coefficients are zero, for each term.

        Each term is tested with all others present, as by statsmodels' ``wald_test_terms``.
        The p values are those of `wald_test`; in Firth's fit, of the penalised likelihood ratio.

        Examples
        --------
        >>> res.anova()["df"].to_dict()
        {'x1': 1, 'x2': 1}
        """
        return hypotheses.anova(self._fit)

    def compare_lr_test(self, restricted: Results) -> tuple[float, float, int]:
        """Test a smaller `pn` or `pu` fit against this one, by their likelihood ratio.

        Both must have an `aic`, and the same rows, prior and sampling; and neither any clusters.
        If this fit is Firth's, the test is of its penalised likelihood, and needs no `aic`.

        Parameters
        ----------
        restricted : Results
            A fit that is nested in this one.

        Returns
        -------
        statistic, pvalue, df : named tuple
            Twice the difference in `llf`, its p value, and the number of constraints. For `pu` the
            p value allows for the likelihood's use of the groups' sizes, so it can be lower than
            that of a plain chi-squared, as it is for a test of the intercept.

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
        """Predict for each row of `new`; a row with a missing input gets NaN.

        Parameters
        ----------
        new : DataFrame, optional
            By default, the rows that were fitted. An array or tensor, if the fit was to one.
        which : {"prob", "linear", "class", "rejected_by"}
            The probability of being positive; the score; the label's own value; or which of
            "boundary", "gate", "both" and "none" rejects the row. With ``unseen="anywhere"``
            the score is the lower of the boundary's and the gate's.
        unknown : {"error", "missing"}
            Whether a level that the fit has not seen is an error, or gives its row NaN.

        Returns
        -------
        Series
            On the index of `new`.

        Warns
        -----
        FitWarning
            If over 5% of the rows lack an input, or a variable seems to be in other units than in
            the fit; and for any row that ``unknown="missing"`` left empty.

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
        """Predict, with standard errors and intervals. A novelty gate is taken as fixed.

        Parameters
        ----------
        new : DataFrame, optional
            As in `predict`.
        which : {"prob", "linear"}
        unknown : {"error", "missing"}
            As in `predict`.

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
        """Return each input variable's effect, through all the terms that it enters.

        That of a numeric variable is a derivative; that of a level is the change from the first
        level, also for a number that enters as levels. A 0/1 variable has its change from 0 to 1.
        They are the boundary's: a novelty gate has no part in them. A model with no coefficients
        has its slopes taken over one standard deviation, and no standard errors. An effect that
        is not estimable, as in an empty cell, is NaN.

        Parameters
        ----------
        at : {"overall", "mean", "median"}, dict or DataFrame
            Average over the population, for which the rows fitted are weighted to stand; or take
            the effects at its means or medians, with each factor at its commonest level; or
            average over the rows given, with any columns of weights that the fit named. A dict of
            only some variables, such as ``{"age": 30}``, sets those in every row of the
            population; a list of values gives effects at each.
        which : {"prob", "linear"}
            The effect on the probability, or on the score.
        by : str or list of str, optional
            Columns of the data. The effects are found within each of their levels.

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
        """Compare two values of a variable, through any splines and interactions that it enters.

        Every row of the population is set to the first value, and then to the second. The odds
        ratio is the exponential of the mean change in the log-odds, and so is adjusted for the
        other variables. The two risks are the mean probabilities.

        Parameters
        ----------
        values : dict
            A variable's two values, the reference first, as in ``{"age": (60, 80)}``. Several
            variables change together, in one contrast.
        scale : {"odds_ratio", "risk_ratio", "risk_difference"}
        by, at
            As in `get_margeff`. They give the contrast within levels, or at values, of others.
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
        """Compare each pair of a factor's levels, by the mean prediction if all rows had each.

        Parameters
        ----------
        variable : str
        at, which, by
            As in `get_margeff`. With ``which="linear"`` a difference is a log odds ratio.
        adjust : {"holm", "tukey"} or None
            How ``p.adjusted`` allows for the number of pairs, within each level of `by`.
        alpha : float
            One minus the confidence level. The intervals are not adjusted.

        Returns
        -------
        DataFrame
            A row per pair: the ``difference`` of ``first`` less ``second``, with any test and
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
        """Return the rows with ``.linear``, ``.prob`` and ``.class`` added.

        A fit with a novelty gate adds ``.rejected_by`` too.

        Parameters
        ----------
        new : DataFrame, optional
            By default, the rows that were fitted; these also get ``.sigma``. With known margins
            they get ``.weight``: the factor on each negative, and 1 for a positive.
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
        """Return the same model for a population with another prevalence. It needs no rows.

        Every row's log-odds move by the change in the prior's. That is right if each class has the
        same inputs in both populations. The classes follow the new probabilities, as does a
        threshold by probability or costs. Classes that `phi`, a gate or a recall set do not change.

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
        """Return the same fit with other classes. Its scores and probabilities do not change.

        Give one argument. The threshold replaces any earlier one, and is saved with the model.
        `update`, `adapt` and `sensitivity` set it again in the same way.

        Parameters
        ----------
        probability : float, optional
            The least probability that is called positive.
        cost_ratio : float, optional
            The cost of a missed positive over that of a false alarm. The threshold is the
            probability 1 / (1 + cost_ratio), which has the least expected cost.
        recall : float, optional
            The share of the positives to find, as measured out of sample.
        share : float, optional
            The share of the population to call positive.

        Warns
        -----
        FitWarning
            If the positives are too few for the recall, ties keep the share out of reach, or the
            probabilities are not fit for weighing costs.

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
        """Measure how well the fit classifies and ranks rows that it has not seen.

        Parameters
        ----------
        test : DataFrame or (inputs, labels), optional
            Positives, and either negatives or unlabeled rows. By default the fit is
            cross-validated on its own rows, in five folds.
        prior : float or (low, high), optional
            The share of positives that the figures are for; the intervals hold over a range. By
            default the fit's; or, if it was given none, that of the rows.
        negatives : bool, optional
            Whether the test rows that are not positive are known negatives, or else unlabeled. By
            default they are negatives. For a PU fit their scores decide; where those cannot
            tell, it must be given.
        sampling : {"case-control", "single"}, optional
            For unlabeled test rows, as in `upu`; by default that of the fit.
        weights, sampling_weights : str or array, optional
            Those of the test rows; by default their columns that have the names of the fit's.
        groups : str or array, optional
            Clusters or spatial blocks, of the test rows or else of the fit's data. The intervals
            allow for them, and each stays in one fold. By default, as for `weights`.
        strata : str or array, optional
            The strata of a survey, of the same rows as `groups`. The intervals allow for them. By
            default the fit's, unless other `groups` are given.
        alpha : float
            One minus the confidence level.
        progress : bool, optional
            As in `pbn`.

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
        """Rank the input variables by how much worse the fit does when each is shuffled.

        A variable moves through all the terms that it enters. No negatives are needed.

        Parameters
        ----------
        test, prior, negatives, sampling, weights, sampling_weights, groups, strata, alpha, progress
            As in `evaluate`.
        metric : {"auc", "average_precision", "brier", "log_loss", "accuracy"}
        n_repeats : int
            The number of shuffles of each variable, at least 2.
        rng : int, Generator or None
            The seed of the shuffles.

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
        """Estimate the error, recall, precision and AUC without any known negatives.

        `evaluate` gives these and more, with intervals. Both use the weights of the test rows.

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

        Warns
        -----
        FitWarning
            If that is more than noise, so that the rows contradict the prior.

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
        """Fit again, with whatever is given in place of what the call had.

        Parameters
        ----------
        formula : str, optional
            As in R, a dot stands for what was on that side: ``". ~ . + x3"``.
        data : DataFrame, optional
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
        """Learn from the rows that are to be scored, which show every kind of negative.

        This is ``pu(..., model="ensemble")`` on this fit's positives and any labelled negatives,
        with `rows` as the unlabeled rows. If this fit's classifier is handed sparse rows, texts or
        a table as they are, that is the model. The formula, weights, clusters, seed and any way
        to set the threshold are kept. Any unlabeled rows, offset, margins, φ, gate and
        guarantee are not.

        Parameters
        ----------
        rows : DataFrame
            A fair sample of the population, not selected by a score or otherwise, in any form
            that `predict` takes. It may have new levels. Any label is ignored, and incomplete
            rows are dropped. It has weights, clusters and strata if it has the columns that the
            fit's `weights`, `sampling_weights`, `groups` and `strata` name.
        prior : float, (low, high) or "estimate", optional
            The share of positives in that population; by default this fit's.
        progress : bool, optional
            As in `pbn`.

        Returns
        -------
        Results
            A new fit. It gives each of `rows` its out-of-fold score, however that is asked for.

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
        """Refit over a range of each assumption in turn, and see what moves.

        Parameters
        ----------
        prior, rho, phi : sequence of float, optional
            The values to try. If none are given, each that the fit has gets a default range.
            A value at which known margins cannot be met is left out, with a note.
        new : DataFrame, optional
            The rows whose predictions are followed; by default, the population.
        alpha : float
            The level at which significance is judged.
        n_boot : int, optional
            Replicates for each refit; by default, as many as this fit has. 0 is much quicker.
        progress : bool, optional
            As in `pbn`.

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
        """Bound the population's coefficients and the rule's rates, for a `pbn` fit.

        The unseen negatives' density is taken to lie within a factor Γ of the seen ones'. No Γ is
        safe: negatives of a kind that was never seen are outside any. The coefficients are those
        of the population's logistic regression, and do not depend on the fit's k, φ or loss.
        If the fit was given no `rho`, they take the worst case, ρ = 0.

        Parameters
        ----------
        ratio : float or sequence of float, optional
            The largest Γ, from 1 to 10,000; or a grid. By default 1, 1.25, 1.5, 2, 3 and 5.
        contrast : dict, optional
            Two values of a variable, as in `Results.contrast`. Their odds ratio is then bounded,
            in place of the coefficients and rates.
        at : dict, optional
            Values for any variables that interact with those of the contrast, as in `get_margeff`.
            Without them such an odds ratio has no bounds.
        alpha : float
            One minus the confidence level, and the level at which significance is judged.

        Examples
        --------
        >>> res.bounds(ratio=[1, 2]).table["term"].unique().tolist()
        ['Intercept', 'x1', 'x2', 'fpr', 'precision', 'accuracy']
        """
        return bound(self._fit, ratio, alpha, contrast, at)

    # Plots. matplotlib is loaded only when one is drawn.

    def plot_k_profile(self, ax: Axes | None = None) -> Axes:
        """Plot the out-of-sample false-negative rate against k, with φ and k* marked.

        Examples
        --------
        >>> res.plot_k_profile().get_xlabel()
        'k'
        """
        from .._summary import plots

        return plots.k_profile(self._fit, ax)

    def plot_coef_path(self, ax: Axes | None = None) -> Axes:
        """Plot each slope, per standard deviation of its column, against k.

        Examples
        --------
        >>> res.plot_coef_path().get_xlabel()
        'k'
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
        """Plot the coefficients, other than the intercept, with their intervals.

        Of over 50, it shows the 50 that are largest per standard deviation, and says so.

        Parameters
        ----------
        ax : Axes, optional
        alpha, method
            As in `conf_int`.
        standardize : bool
            Whether each is per standard deviation of its column, so that sizes can be compared.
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
        """Plot σ̃ by group, the weights, the scores by group, and any bootstrap draws.

        Parameters
        ----------
        axes : four Axes, optional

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
        """Write the fit to a file that `pbnstats.load` reads, here and in later releases.

        The file is no pickle. It holds the bootstrap, which is run first if it has not been.

        Parameters
        ----------
        path : str or Path
        data : bool
            Whether the file holds the training rows, in the columns that the fit used. Without
            them the model still predicts, gives intervals and prints its summary. With them it can
            also be refitted, adapted and cross-validated, and gives effects, bounds and a report.

        Raises
        ------
        ValueError
            Without ``data=True``, if the model predicts from training rows, as a kernel model, a
            novelty gate and the ensemble do.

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
        """Write one self-contained HTML page: findings, performance, assumptions, and the details.

        Parameters
        ----------
        path : str or Path
        sensitivity : bool or Sensitivity
            Whether to include it, which takes about 20 refits; or one that is already made.
        bounds : bool or Bounds
            Whether to include them, if the fit has them and they take only seconds; or some that
            are already made.
        evaluation : bool or Evaluation
            Whether to cross-validate, which takes five refits; or one that is already made, as on
            test rows.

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
