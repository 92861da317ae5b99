"""What a result says about rows."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._core.options import choice, is_single, listing, number
from .._core.sample import Array
from .._formula.rows import read_truth
from .._inference.metrics import pu_measures
from . import margins
from .coefficients import Coefficients
from .estimates import MarginalEffects, Prediction

_REASONS = ["none", "boundary", "gate", "both"]


class Predictions(Coefficients):
    def predict(self, new: Any = None, which: str = "prob") -> pd.Series:
        """Predict for each row of `new`; a row with a missing input gets NaN.

        Parameters
        ----------
        new : DataFrame, optional
            By default, the rows that were fitted. An array or tensor, if the fit was to one.
        which : {"prob", "linear", "class", "rejected_by"}
            The probability of being positive; the score; the label's own value; or which of
            "boundary", "gate", "both" and "none" rejects the row. With ``unseen="anywhere"``
            the score is the lower of the boundary's and the gate's.

        Returns
        -------
        Series
            On the index of `new`.

        Examples
        --------
        >>> res.predict({"x1": [0, 3], "x2": [0, 3]}, which="class").tolist()
        [1, 0]
        """
        choice("which", which, ("prob", "linear", "class", "rejected_by"))
        index, scores = self._scores(new)
        return pd.Series(self._convert(scores, which), index, name=which)

    def get_prediction(self, new: Any = None, which: str = "prob") -> Prediction:
        """Predict, with standard errors and intervals. A novelty gate is taken as fixed.

        Parameters
        ----------
        new : DataFrame, optional
            As in `predict`.
        which : {"prob", "linear"}

        Examples
        --------
        >>> low, high = res.get_prediction({"x1": 0, "x2": 0}).conf_int().iloc[0]
        >>> 0.5 < low < high < 1
        True
        """
        choice("which", which, ("prob", "linear"))
        self._require_draws()
        fit = self._linear
        index, complete, coded = fit.frame.read(new, "new")
        matrix = fit.frame.matrix(coded, index[complete])
        variance = matrix.quadratic(np.atleast_2d(np.cov(fit.draws.coef.T))[None])[0]
        found = np.full((3, len(index)), np.nan)
        found[:, complete] = fit.boundary(matrix), np.sqrt(np.abs(variance)), fit.margin(coded)
        link = partial(self._through_gate, found[2], which)
        return Prediction(pd.Series(found[0], index), found[1], link)

    def get_margeff(self, at: Any = "overall", which: str = "prob") -> MarginalEffects:
        """Return each input variable's effect, through all the terms that it enters.

        That of a numeric variable is a derivative; that of a level is the change from the first
        level. They are the boundary's: a novelty gate has no part in them.

        Parameters
        ----------
        at : {"overall", "mean", "median"} or DataFrame
            Average over the rows fitted; or take the effects at the variables' means or medians,
            with each factor at its commonest level; or average over the rows given.
        which : {"prob", "linear"}
            The effect on the probability, or on the score.

        Examples
        --------
        >>> bool((res.get_margeff().margeff < 0).all())
        True
        """
        choice("which", which, ("prob", "linear"))
        self._require_draws()
        fit, frame = self._linear, self._fit.frame
        if not isinstance(at, str):
            rows = frame.read(at, "at")[2]
            weights, where = np.ones(len(rows)), f"averaged over the {len(rows)} rows given"
            if not len(rows):
                raise ValueError("at has no complete rows. Supply some, or leave it out.")
        elif choice("at", at, ("overall", "mean", "median")) == "overall":
            rows, weights = margins.averaged_rows(frame)
            where = f"averaged over {len(rows)} rows of the fit"
        else:
            rows, weights = margins.typical_row(frame, at)[None], np.ones(1)
            where = f"at the {at} of each variable"
        coef, link = (
            np.vstack([fit.coef, fit.draws.coef]),
            partial(self._through_gate, np.inf, which),
        )
        found = margins.average_effects(frame, coef, link, rows, weights)
        notes = ["The gate has no part in these effects."] * (fit.gate is not None)
        if jumping := margins.stepwise(frame):
            notes.append(
                f"A term jumps in {listing(jumping)}, so that slope is taken over one standard "
                "deviation."
            )
        facts = (
            ("Effect on", "the probability" if which == "prob" else "the score"),
            ("Rows", where),
        )
        return MarginalEffects(found.iloc[0].rename(None), found[1:].std(), facts, tuple(notes))

    def augment(self, new: Any = None) -> pd.DataFrame:
        """Return the rows with ``.linear``, ``.prob`` and ``.class`` added.

        A fit with a novelty gate adds ``.rejected_by`` too.

        Parameters
        ----------
        new : DataFrame, optional
            By default, the rows that were fitted; these also get ``.sigma``.

        Examples
        --------
        >>> list(res.augment())
        ['label', 'x1', 'x2', '.linear', '.prob', '.class', '.sigma']
        """
        frame, scores = self._fit.frame, self._scores(new)[1]
        kinds = ["linear", "prob", "class"] + ["rejected_by"] * (self._fit.gate is not None)
        added = {f".{which}": self._convert(scores, which) for which in kinds}
        if new is None and self._fit.sigma is not None:
            added[".sigma"] = self._fit.sigma[0].copy()
        rows = frame.data[frame.used] if new is None else frame.as_rows(new, "new")
        for name in rows.columns.intersection(list(added)):
            raise ValueError(f"The data already has a column {name!r}. Rename or drop it first.")
        return rows.assign(**added)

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
            self._scores(test)[1].min(axis=0),
        )
        positives, rest = (score[(truth == value) & ~np.isnan(score)] for value in (1, 0))
        if not (len(positives) and len(rest)):
            raise ValueError(
                f"test needs positives and unlabeled rows; it has {len(positives)} and {len(rest)}."
            )
        return pd.Series(
            pu_measures(positives, np.append(positives, rest) if single else rest, prior)
        )

    def _scores(self, new: Any) -> tuple[pd.Index, Array]:
        """Return the rows' index, and the boundary's and the gate's scores; NaN if incomplete."""
        index, complete, coded = self._fit.frame.read(new, "new")
        scores = np.full((2, len(index)), np.nan)
        scores[:, complete] = self._fit.scores(coded, index[complete])
        return index, scores

    def _convert(self, scores: Array, which: str) -> Any:
        score = scores.min(axis=0)
        if which == "rejected_by":
            codes = np.where(np.isnan(score), -1, (scores[0] < 0) + 2 * (scores[1] < 0))
            return pd.Categorical.from_codes(codes, _REASONS)
        if which == "class":
            return self._fit.frame.labels.decode(score)
        return self._through_gate(scores[1], which, scores[0])

    def _through_gate(self, margin: Array | float, which: str, boundary: Array) -> Array:
        score = np.minimum(boundary, margin)
        return self._fit.settings.loss.probability(score) if which == "prob" else score
