"""`estimate_prior` and its result, `PriorEstimate`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._api.setup import kind_of_learner
from .._diagnostics.fit_notes import PRIOR_ASSUMPTION
from .._diagnostics.methods import fair_positives
from .._diagnostics.note import DetailRow, Note, warn_of
from .._formula.names import caller_names
from .._frame.dataset import Dataset
from .._frame.encoding import model_frame
from .._frame.model_frame import ModelFrame
from .._frame.sample import OTHER, Array, as_given, by_size
from .._frame.tables import defensive_copy
from .._inference.bootstrap import resamples
from .._inference.hypotheses import quantile
from .._learners.base import Learner
from .._learners.features import for_coefficients
from .._learners.linear import Linear
from .._learners.settings import Settings
from .._methods.base import POSITIVES, UNLABELED
from .._methods.upu import sampling_row
from .._optimize.losses import LOSSES
from .._summary.describe import data_rows
from .._summary.summary import Summary, shown
from .._utils import options
from .._utils.limits import explaining_memory
from .._utils.memo import Memo
from .best_bin import MARGIN, NO_POSITIVES, EstimatedPrior, too_few_rows
from .prior_range import is_upper_bound


@options.spell_checked
def estimate_prior(
    formula: str | ArrayLike,
    data: pd.DataFrame | ArrayLike,
    *,
    sampling: str = "case-control",
    positive: Any = None,
    model: Any = "rbf",
    weights: str | ArrayLike | None = None,
    sampling_weights: str | ArrayLike | None = None,
    groups: str | ArrayLike | None = None,
    strata: str | ArrayLike | None = None,
    n_boot: int = 200,
    rng: int | np.random.Generator | None = 0,
    progress: bool | None = None,
) -> PriorEstimate:
    """Estimate the share of positives in the population from positives and unlabeled rows.

    The method is best-bin estimation (Garg et al. 2021) on cross-fitted scores. It assumes that
    the highest scores belong to positives alone. If negatives score as high, the estimate is only
    an upper bound, and its confidence interval is wide to allow for that.

    Parameters
    ----------
    formula, data
        As in `pbn`, but the label's other value means unlabeled.
    sampling : {"case-control", "single"}
        Whether the unlabeled rows are a sample of the population on their own, or what is left
        of one sample when its labelled positives are taken out.
    model : {"rbf", "ensemble"} or scikit-learn classifier
        The model that scores the rows: a kernel logistic model; the ensemble of `pu`, which is
        slower and more flexible; or your own classifier, which may take sparse rows or text.
    positive, weights, sampling_weights, groups, strata, n_boot, rng, progress
        As in `pbn`.

    Returns
    -------
    PriorEstimate

    Warns
    -----
    FitWarning
        If there are fewer than 20 positives or unlabeled rows, the estimate is at 0 or 1, or the
        unlabeled rows show no positives like the labelled ones.

    Examples
    --------
    >>> import pbnstats as pb
    >>> round(pb.estimate_prior("label ~ x1 + x2", pb.datasets.make_pu(prior=0.3)).estimate, 1)
    0.3
    """
    single = options.is_single(sampling)
    n_boot = options.replicates(n_boot)
    seed = options.seed(rng)
    if isinstance(model, str):
        options.choice("model", model, ("rbf", "ensemble"))
    learner = kind_of_learner(model)(defensive_copy(model), progress=progress)
    if not (learner.cross_fits or isinstance(model, str)):
        raise TypeError("model must be 'rbf', 'ensemble' or a scikit-learn classifier.")
    unused = Settings(LOSSES["logistic"], learner.solvers[0], alpha=None, seed=seed)
    design = {
        "weights": weights,
        "sampling_weights": sampling_weights,
        "groups": groups,
        "strata": strata,
    }
    check = partial((learner if learner.cross_fits else Linear()).check_size, settings=unused)
    dataset = Dataset.read(
        formula, data, caller_names(), defensive_copy(design), learner.input_tags, check
    )
    prepare = partial(learner.prepare, settings=unused) if learner.cross_fits else for_coefficients
    balance = as_given if single else by_size
    with explaining_memory():
        frame = model_frame(dataset, prepare, learner.input_tags, check, positive, balance)
        estimate = learn_prior(frame, learner, single, seed)
    found = PriorEstimate(frame, estimate, n_boot, seed)
    warn_of(found._problems())
    return found


def learn_prior(
    frame: ModelFrame, learner: Learner, single: bool, seed: int, role: int = OTHER
) -> EstimatedPrior:
    """Return the estimator of the prior from the positives and the unlabeled rows of this `role`.

    It uses the learner's own scores if the learner cross-fits, and otherwise kernel scores.
    """
    sample = frame.sample
    if learner.cross_fits:
        # The learner takes `OTHER` for the unlabeled rows, and `SEPARATE` for negatives.
        exchanged = np.where(sample.role == OTHER, role, sample.role)
        sample = replace(sample, role=np.where(sample.role == role, OTHER, exchanged))
        return learner.estimated_prior(sample, frame.splitter(), seed, single)
    return EstimatedPrior.fit(sample, single, frame.splitter(), role)


@dataclass(frozen=True, repr=False, eq=False)
class PriorEstimate:
    """An estimate of the prevalence, from `estimate_prior`. It prints as its summary.

    Examples
    --------
    >>> import pbnstats as pb
    >>> found = pb.estimate_prior("label ~ .", pb.datasets.make_pu(prior=0.3))
    >>> low, high = found.conf_int()
    >>> low < 0.3 < high
    True
    """

    _frame: ModelFrame
    _prior: EstimatedPrior
    _n_boot: int
    _seed: int
    _memo: Memo = field(default_factory=Memo)

    @property
    def estimate(self) -> float:
        """The estimated share of positives in the population."""
        return self._prior(self._frame.sample.total_weights[None]).item()

    @property
    def bse(self) -> float:
        """The bootstrap standard error, which leaves out the bias that `conf_int` allows for."""
        if len(self._draws()) < 2:
            raise ValueError(f"No standard error: n_boot={self._n_boot} gave too few replicates.")
        return float(self._draws().std(ddof=1))

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """Return the confidence limits at level 1 - `alpha`, which allow for class overlap."""
        return self._prior.range(self._frame.sample, quantile(alpha))[:2]

    def summary(self, alpha: float = 0.05, *, verbose: bool = False) -> Summary:
        """Return the estimate, its interval and its assumptions, ready to print."""
        is_bound = is_upper_bound(self._prior.range(self._frame.sample))
        heading = "upper bound" if is_bound else "estimate"
        figures = (f"{value:.4f}" for value in (self.estimate, *self.conf_int(alpha)))
        table = ("", heading, f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"), ("prior", *figures)
        summary_rows = (
            *data_rows(self._frame.encoder, self._frame.sample_sizes(), (POSITIVES, UNLABELED)),
            sampling_row(self._prior.single),
            DetailRow("Estimator", "best-bin estimation on cross-fitted scores"),
            ("Intervals", "profile likelihood, widened for overlap of the classes"),
        )
        assumptions = fair_positives(self._prior.single), PRIOR_ASSUMPTION
        notes = *self._problems(), *assumptions, *self._frame.notes
        title = "Estimated prevalence"
        return shown(Summary(title, summary_rows, (table,), notes), verbose)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def _problems(self) -> Iterator[Note]:
        if too_few := too_few_rows(self._frame.sample.effective_sizes):
            yield too_few
        if self._prior.finds_no_positives(self._frame.sample):
            yield Note.warning("no-positives-found", NO_POSITIVES)
        elif not MARGIN < self.estimate < 1 - MARGIN:
            yield Note.warning(
                "prior-at-limit",
                f"The estimated prevalence is at its limit, {self.estimate}: the unlabeled rows "
                "look either just like the positives or nothing like them. Take the prior from "
                "another source.",
            )

    def _draws(self) -> Array:
        def draw() -> Array:
            stratified = not self._prior.single
            chunks = resamples(self._frame.sample, stratified, self._seed, range(self._n_boot))
            return np.concatenate([[], *(self._prior(counts.times) for counts in chunks)])

        return self._memo.get("draws", draw)
