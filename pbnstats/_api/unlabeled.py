"""The fitting functions that take unlabeled rows: `pu`, `upu`, `nnpu` and `pubn`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._diagnostics.note import Affects, Note
from .._diagnostics.selection import selected_on_inputs
from .._frame.model_frame import EncodedRows, ModelFrame
from .._frame.sample import OTHER, POSITIVE, SEPARATE, Sample, as_given, by_size, effective_size
from .._learners.linear import Linear
from .._learners.settings import Training
from .._methods.base import Prior
from .._methods.nnpu import NNPU, default_loss_for_prior
from .._methods.pu import PU, PUWithNegatives
from .._methods.pubn import PUbN
from .._methods.ranges import Range, read_rho
from .._methods.upu import UPU
from .._nuisance.best_bin import too_few_rows
from .._nuisance.prior import learn_prior
from .._optimize.losses import LOSSES
from .._utils import options
from .fit import Fit
from .fitting import fit_call, fits
from .results import Results
from .setup import Problem, Setup
from .spec import FitSpec

#: In a single sample, the labelled share may exceed the prior by this many standard errors.
_MAX_EXCESS = 3
_PROPENSITIES = Note.warning(
    "weights-look-like-propensities",
    "The sampling weights look like inverse probabilities of being labelled, but sampling='single' "
    "reads them as inverse probabilities of being sampled. If they are the former, the unlabeled "
    "positives are counted twice, and the fit is wrong. To correct it, enter every row as "
    "unlabeled with weight 1, enter the labelled rows again as positives with their weights, and "
    "use sampling='case-control'.",
    Affects.ESTIMATES,
)


class UnlabeledSetup(Setup):
    """Checks the sampling scheme and the prior, for every method with unlabeled rows."""

    def __init__(self, spec: FitSpec) -> None:
        super().__init__(spec)
        #: Whether the positives and the unlabeled rows are one sample.
        self.single = options.is_single(spec.arguments.get("sampling", "case-control"))
        self.balance = as_given if self.single else by_size

    def prior_for(
        self,
        frame: ModelFrame,
        unlabeled: int = OTHER,
    ) -> tuple[ModelFrame, Prior, bool]:
        """Return the frame with any note on the prior; the prior; and whether it is an estimate.

        An estimated prior is a function if the bootstrap will redo it. `unlabeled` is the role of
        the unlabeled rows.
        """
        prior, single, sample = self.arguments["prior"], self.single, frame.sample
        sizes = sample.effective_sizes[POSITIVE], sample.effective_sizes[unlabeled]
        if single and _looks_like_propensities(sample):
            frame = replace(frame, notes=(*frame.notes, _PROPENSITIES))
        if isinstance(prior, str):
            options.choice("prior", prior, ["estimate"])
            estimate = learn_prior(frame, self.learner, single, self.settings.seed, unlabeled)
            self.prior = estimate.for_fit(sample)
            if too_few := too_few_rows(sizes):
                frame = replace(frame, notes=(*frame.notes, too_few))
            if isinstance(self.learner, Linear):
                return frame, estimate, True
            return frame, self.prior.value, True
        self.prior = Range.read("prior", prior)
        prior = self.prior.low
        pooled = sample.role != SEPARATE
        n = effective_size(sample.total_weights[pooled], sample.freq_weights[pooled])
        labelled = sample.totals[POSITIVE] / sum(sample.totals[:SEPARATE])
        if single and labelled > prior + _MAX_EXCESS * np.sqrt(prior * (1 - prior) / n):
            raise ValueError(
                "With sampling='single', the prior cannot be under the share that is labelled "
                f"positive, {labelled:.3g}; got {prior:g}. Raise the prior, or use "
                "sampling='case-control' if the positives were sampled separately."
            )
        return frame, self.prior.value, False


class PUSetup(UnlabeledSetup):
    """Checks the arguments of `pu`, and reads any known negatives."""

    method = PU

    def __init__(self, spec: FitSpec) -> None:
        if (loss := spec.arguments["loss"]) != "logistic":
            raise ValueError(
                f"pu() maximises a likelihood, and takes no loss={loss!r}. Leave it out, or use "
                "nnpu()."
            )
        super().__init__(spec)
        if not self.learner.fits_likelihood:
            raise ValueError(
                f"model={self.shared.model!r} cannot fit a likelihood. Use another model, or "
                "nnpu()."
            )
        self.balance = PU(single=self.single).balance
        #: Known negatives that the learner has no use for, and that only check the fit.
        self._only_checked: EncodedRows | None = None

    def row_arguments(self, data: Any) -> dict[str, Any]:
        return (
            self.arguments if self.learner.uses_negatives else self.arguments | {"negatives": None}
        )

    def problem(self, frame: ModelFrame) -> Problem:
        negatives = self.arguments["negatives"]
        if negatives is not None and not self.learner.uses_negatives:
            # They stay out of the frame, so that they move no knot, level, scale or resample.
            weights = self.arguments | {"groups": None, "strata": None}
            self._only_checked = frame.encoder.read_sample(
                negatives, "negatives", weights, unseen={}
            )
            if not self._only_checked.used.any():
                raise ValueError(
                    "Every row of negatives has a missing value, or a factor level that is not in "
                    "data. Supply usable rows, or leave out negatives."
                )
        frame, prior, estimated = self.prior_for(frame)
        kind = PUWithNegatives if len(frame.sample.sizes) > SEPARATE else PU
        return Problem(frame, kind(prior, estimated, self.single), self.settings)

    def notes(self, fit: Fit) -> Iterator[Note]:
        yield from selected_on_inputs(fit)
        rows = self._only_checked
        if rows is None:
            return
        predicted_positive = fit.scores(rows.inputs).min(axis=0) >= 0
        share = np.average(predicted_positive, weights=rows.design.total_weights)
        dropped = ""
        if rows.n_dropped:
            dropped = f" (without {rows.n_dropped} that have a missing value or a new level)"
        yield Note(
            "known-negatives",
            f"The {rows.design.freq_weights.sum():.0f} known negatives{dropped} do not change this "
            "fit, since they may be a biased sample. At the default threshold the fit classes "
            f"{share:.1%} of them as positive. To learn from them, use model='ensemble'.",
        )


@fits(PUSetup)
def pu(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    prior: float | tuple[float, float] | str,
    negatives: pd.DataFrame | ArrayLike | None = None,
    sampling: str = "case-control",
    positive: Any = None,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    strata: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives and unlabeled rows, by maximum likelihood.

    The default is a logistic regression whose coefficients estimate the population's log-odds
    (Lancaster and Imbens 1996; Ward et al. 2009). For the most accurate classes, use
    ``model="ensemble"``. The labelled positives must be a random sample of all positives.

    Parameters
    ----------
    formula : str, array or tensor
        An R formula, such as ``"label ~ x1 + x2"``. The label has two values: one marks the
        labelled positives, and the other the unlabeled rows. Or give the inputs as an array.
    data : DataFrame, array or tensor
        The rows; or the labels, if `formula` is an array of inputs.
    prior : float, (low, high) or "estimate"
        The prevalence: the share of positives in the population. Given a range, the fit uses its
        midpoint, and the intervals hold over the whole range. "estimate" uses the estimate of
        `estimate_prior`, with its 95% interval as the range.
    sampling : {"case-control", "single"}
        With "case-control", the unlabeled rows are a random sample of the whole population, drawn
        separately from the positives. With "single", all the rows are one random sample, in which
        some of the positives were labelled.
    positive : optional
        The label's positive value. Not needed for 1/0, 1/-1, True/False, yes/no or
        positive/negative.
    model : {"linear", "ensemble", "rbf", "mlp"}, scikit-learn classifier or torch module
        "ensemble" combines six classifiers, and needs no tuning. The others are as in `pbn`. The
        ensemble or a scikit-learn classifier is cross-fitted and then calibrated, so `predict`
        gives a row that was in the fit its out-of-fold score.

    Other Parameters
    ----------------
    negatives : DataFrame, array or tensor, optional
        Known negatives, which may be a biased sample. The ensemble or a scikit-learn classifier
        learns from them. A linear, kernel or network fit does not, and only reports the share of
        them that it classes as positive. Any label column is ignored; the columns that `weights`
        and `sampling_weights` name are used.
    loss : {"logistic"}
        For any other loss, use `nnpu`.
    alpha, l1_ratio, solver, weights, sampling_weights
        As in `pbn`.
    groups, strata, offset, cov_type, n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Warns
    -----
    FitWarning
        If the likelihood has no maximum and the fit has no penalty. With the ensemble or a
        classifier, if there are too few rows or the rows contradict the prior. Also in the cases
        of `pbn`.

    Notes
    -----
    A linear fit has a ridge penalty by default only if the maximum is poorly determined without
    one. An unpenalised linear fit with a given prior has `aic`, `bic` and `compare_lr_test`. Every
    fit has `llf`, which excludes any penalty. ``cov_type="sandwich"`` needs a given prior.

    A penalty makes the probabilities too low. The intercept of a kernel model, a network, or a
    linear model with the default ridge is therefore shifted until they average the prior.

    The ensemble takes up to 5,000 columns, and refuses `loss`, `alpha`, `solver` and `offset`. It
    predicts from some of its training rows, so it can be saved only with ``data=True``. On large
    data its classifiers are fitted to subsamples, and may miss a kind of negative that is rarer
    than about 1 in 2,000. `n_jobs` spreads the folds over processes.

    A row of a cross-fitted fit is recognised by its values at single precision, in any order or
    table. A row that has been rounded further is scored as a new row.

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = pb.datasets.make_pu(distance=1, n_positive=5000, n_unlabeled=20000)
    >>> pb.pu("label ~ x1 + x2", rows, prior=0.4).params.round().abs().tolist()
    [0.0, 1.0, 0.0]
    """
    return fit_call("pu", locals())


class UPUSetup(UnlabeledSetup):
    """Checks the arguments of `upu`."""

    method = UPU

    def problem(self, frame: ModelFrame) -> Problem:
        frame, prior, estimated = self.prior_for(frame)
        return Problem(frame, UPU(prior, estimated, self.single), self.settings)


@fits(UPUSetup)
def upu(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    prior: float | tuple[float, float] | str,
    sampling: str = "case-control",
    positive: Any = None,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    strata: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives and unlabeled rows, by the unbiased PU risk (uPU).

    This is the method of du Plessis, Niu and Sugiyama (2015). With the logistic loss it estimates
    the population's log-odds, but less precisely than `pu`. With few rows or a flexible model the
    risk becomes negative and the model overfits: use `nnpu` or `pu` then.

    Parameters
    ----------
    formula : str, array or tensor
        An R formula, such as ``"label ~ x1 + x2"``. The label has two values: one marks the
        labelled positives, and the other the unlabeled rows. Or give the inputs as an array.
    data : DataFrame, array or tensor
        The rows; or the labels, if `formula` is an array of inputs.
    prior : float, (low, high) or "estimate"
        The prevalence: the share of positives in the population. Given a range, the fit uses its
        midpoint, and the intervals hold over the whole range. "estimate" uses the estimate of
        `estimate_prior`, with its 95% interval as the range.
    sampling : {"case-control", "single"}
        With "case-control", the unlabeled rows are a random sample of the whole population, drawn
        separately from the positives. With "single", all the rows are one random sample, in which
        some of the positives were labelled.
    positive : optional
        The label's positive value. Not needed for 1/0, 1/-1, True/False, yes/no or
        positive/negative.
    model : {"linear", "rbf", "mlp"} or torch module
        A linear model, a Gaussian-kernel model or a neural network.

    Other Parameters
    ----------------
    loss, alpha, l1_ratio, solver, weights, sampling_weights
        As in `pbn`.
    groups, strata, offset, cov_type, n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Warns
    -----
    FitWarning
        If the risk is negative or unbounded. Also in the cases of `pbn`.

    Examples
    --------
    >>> import pbnstats as pb
    >>> rows = pb.datasets.make_pu(distance=1, n_positive=5000, n_unlabeled=20000)
    >>> pb.upu("label ~ x1 + x2", rows, prior=0.4).params.round().abs().tolist()
    [0.0, 1.0, 0.0]
    """
    return fit_call("upu", locals())


class NNPUSetup(UnlabeledSetup):
    """Checks the arguments of `nnpu`, and chooses its default loss from the prior."""

    method = NNPU
    # The true default depends on the prior. Until that is known, use a loss that suits any solver.
    default_loss = "logistic"

    def __init__(self, spec: FitSpec) -> None:
        super().__init__(spec)
        self._beta = options.number("beta", spec.arguments["beta"], 0, np.inf, "[)")
        gamma = options.number("gamma", spec.arguments["gamma"], 0, 1, "[]")
        self.settings = replace(self.settings, gamma=gamma)
        if self.settings.solver not in ("sgd", "adam"):
            options.only_for("mini-batches (solver='sgd', or a network)", gamma=gamma != 1)

    def problem(self, frame: ModelFrame) -> Problem:
        frame, prior, estimated = self.prior_for(frame)
        settings = self.settings
        by_prior = None
        if self.shared.loss is None:
            assert self.prior is not None
            by_prior = default_loss_for_prior(self.prior.value, isinstance(self.learner, Linear))
            settings = replace(settings, loss=LOSSES[by_prior or "sigmoid"])
            options.check_solver(self.shared.solver, settings.loss)
        return Problem(frame, NNPU(prior, estimated, self.single, self._beta, by_prior), settings)


@fits(NNPUSetup)
def nnpu(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    prior: float | tuple[float, float] | str,
    sampling: str = "case-control",
    beta: float = 0.0,
    gamma: float = 1.0,
    positive: Any = None,
    model: Any = "linear",
    loss: str | None = None,
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    strata: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives and unlabeled rows, by the non-negative PU risk (nnPU).

    This is the method of Kiryo et al. (2017), which keeps a flexible model from overfitting as it
    does under `upu`. Its coefficients are usually not log-odds: for those, use `pu`.

    Parameters
    ----------
    formula : str, array or tensor
        An R formula, such as ``"label ~ x1 + x2"``. The label has two values: one marks the
        labelled positives, and the other the unlabeled rows. Or give the inputs as an array.
    data : DataFrame, array or tensor
        The rows; or the labels, if `formula` is an array of inputs.
    prior : float, (low, high) or "estimate"
        The prevalence: the share of positives in the population. Given a range, the fit uses its
        midpoint, and the intervals hold over the whole range. "estimate" uses the estimate of
        `estimate_prior`, with its 95% interval as the range.
    sampling : {"case-control", "single"}
        With "case-control", the unlabeled rows are a random sample of the whole population, drawn
        separately from the positives. With "single", all the rows are one random sample, in which
        some of the positives were labelled.
    positive : optional
        The label's positive value. Not needed for 1/0, 1/-1, True/False, yes/no or
        positive/negative.
    model : {"linear", "rbf", "mlp"} or torch module
        A linear model, a Gaussian-kernel model or a neural network.

    Other Parameters
    ----------------
    loss : str, optional
        One of the losses of `pbn`. The default is the sigmoid loss, which classifies best at
        moderate priors but often gives a constant fit at extreme ones. So the default is the
        logistic loss if the prior is 0.15 or less and, except for a network, the squared loss if it
        is over 0.9. ``update(prior=...)`` applies this rule again; the bootstrap and
        `Results.sensitivity` keep the fit's loss.
    beta : float
        The negative class's part of the risk may fall as low as ``-beta``.
    gamma : float
        For mini-batches: the factor on a step that raises that part of the risk back to ``-beta``.
    solver : str, optional
        As in `pbn`. A network, or "sgd", is trained by the mini-batch algorithm of Kiryo et al. The
        other solvers find the exact minimum.
    alpha, l1_ratio, weights, sampling_weights
        As in `pbn`.
    groups, strata, offset, cov_type, n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Examples
    --------
    >>> import pbnstats as pb
    >>> res = pb.nnpu("label ~ x1 + x2", pb.datasets.make_pu(), prior=0.4)
    >>> res.predict({"x1": [0, 4], "x2": [0, 0]}, which="class").tolist()
    [1, 0]
    """
    return fit_call("nnpu", locals())


class PUbNSetup(UnlabeledSetup):
    """Checks the arguments of `pubn`."""

    method = PUbN

    def __init__(self, spec: FitSpec) -> None:
        super().__init__(spec)
        grid = options.grid("tau", spec.arguments["tau"], (0.5, 0.7, 0.9))
        self.settings = replace(self.settings, grid=grid, by_risk=True)
        if spec.arguments["unlabeled"] is None:
            raise ValueError("pubn() needs unlabeled rows. Without any, use pbn().")

    def problem(self, frame: ModelFrame) -> Problem:
        frame, prior, estimated = self.prior_for(frame, SEPARATE)
        assert self.prior is not None
        # An estimate may be too high, and leave less for ρ than was given.
        stated = Range.point(self.prior.low) if estimated else self.prior
        self.rho = read_rho(self.arguments["rho"], stated, may_be_zero=False)
        return Problem(frame, PUbN(prior, estimated, given_rho=self.rho.value), self.settings)


@fits(PUbNSetup)
def pubn(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    unlabeled: pd.DataFrame | ArrayLike,
    prior: float | tuple[float, float] | str,
    rho: float | tuple[float, float],
    tau: float | Sequence[float] | None = None,
    positive: Any = None,
    model: Any = "linear",
    loss: str = "logistic",
    alpha: float | str | None = None,
    l1_ratio: float = 0.0,
    solver: str | None = None,
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    strata: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    cov_type: str = "bootstrap",
    n_boot: int = 200,
    bootstrap: str = "auto",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    training: Training | None = None,
    device: Any = None,
    progress: bool | None = None,
) -> Results:
    """Fit a classifier to positives, biased negatives and unlabeled rows (PUbN).

    This is the method of Hsieh et al. (2019). Unlike ``pu(model="ensemble", negatives=...)``, it
    needs `rho` as well as the prior.

    Parameters
    ----------
    formula : str, array or tensor
        An R formula, such as ``"label ~ x1 + x2"``. Or give the inputs as an array.
    data : DataFrame, array or tensor
        The positives and the biased negatives; or their labels, if `formula` is an array.
    unlabeled : DataFrame, array or tensor
        A random sample of the population. Any label column is ignored. The columns that `weights`,
        `sampling_weights`, `groups` and `strata` name are used if it has them.
    prior : float, (low, high) or "estimate"
        The prevalence: the share of positives in the population. Given a range, the fit uses its
        midpoint, and the intervals hold over the whole range. "estimate" uses the estimate of
        `estimate_prior`, with its 95% interval as the range.
    rho : float or (low, high)
        The share of the population that is negative and of the observed kind; at most
        ``1 - prior``.
    positive : optional
        The label's positive value. Not needed for 1/0, 1/-1, True/False, yes/no or
        positive/negative.
    model : {"linear", "rbf", "mlp"}, scikit-learn classifier or torch module
        As in `pbn`.

    Other Parameters
    ----------------
    tau : float or sequence of float, optional
        The unlabeled rows that are least like the labelled ones stand in for the unobserved
        negatives, and ``tau * (1 - prior - rho)`` is their share of all unlabeled rows. By default
        the best of 0.5, 0.7 and 0.9 by held-out PU risk.
    loss, alpha, l1_ratio, solver, weights, sampling_weights
        As in `pbn`.
    groups, strata, offset, cov_type, n_boot, bootstrap, rng, n_jobs, training, device, progress
        As in `pbn`.

    Returns
    -------
    Results

    Examples
    --------
    >>> import pbnstats as pb
    >>> split = pb.datasets.make_situation(2, bias=3)
    >>> res = pb.pubn("label ~ .", split.train, unlabeled=split.reference, prior=0.5, rho=0.125)
    >>> bool((res.predict(split.test, which="class") == split.test["label"]).mean() > 0.94)
    True
    """
    return fit_call("pubn", locals())


def _looks_like_propensities(sample: Sample) -> bool:
    """Return whether the unlabeled rows have equal sampling weights, and the positives larger."""
    if sample.sampling_weights is None:
        return False
    positives = sample.sampling_weights[sample.positive]
    unlabeled = sample.sampling_weights[sample.role == OTHER]
    excess = (positives / unlabeled[0] - 1).round(9)
    return bool(np.ptp(unlabeled) == 0 and excess.min() >= 0 and excess.any())
