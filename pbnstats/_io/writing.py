"""Convert a fit to the records of the newest format version, which `reading` reads.

These fields have names that do not explain them:

- In `rows`, `importance` has the sampling weights, scaled to a mean of 1; `counted` maps the fitted
  rows to those of a table of counts; `strata` has each row's stratum, and the strata's `sizes`; and
  `margins` has the columns that were raked. An adapted fit's rows include the unlabeled batch.
- In `tally`, `weighting` describes any sampling weights.
- In `statistics`, `support` has the effective numbers of clusters; `likelihood` has a `pu` fit's
  log-likelihood, and what its notes need; and `unlabeled` has quantiles of a PU fit's scores.
- A `variable` may be `ordered`, and may list its `declared` levels. An indicator of missing values
  `marks` another variable, and has the `filler` that stands in for those values.
- The method "pbn with margins" has the balance table as its `reweighting`. Its `reference` has the
  size of any reference sample, and the covariance of its means.
- The `adaptation` of a `pu` method has what the summary says of a fit that `adapt` made.
- An `ensemble` scorer has each fold's members, with `trees` as arrays of nodes; the `link`; and the
  fingerprints and scores of the `seen` rows. Its `features` map to `variables`.

A file without rows is no formal guarantee of privacy. It has every level of a factor; a spline's
knots, which include the least and greatest value; the median of a variable that may be missing;
each variable's range, rounded to two digits; and quantiles of a PU fit's scores. If inference is
withheld for few clusters or sparse levels, it has two square matrices from which the mean inputs of
those clusters or rows can be derived.
"""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._api.spec import Unsaved
from .._diagnostics import statistics
from .._formula.terms import Terms
from .._frame.model_frame import Encoder, ModelFrame
from .._frame.reference import ReferenceSample, is_reference
from .._frame.sample import Array, moments
from .._frame.sampling_design import DESIGN_ARGUMENTS, reserved_column
from .._frame.tables import as_frame
from .._inference import estimates, likelihood
from .._inference.effective_clusters import EffectiveClusters
from .._learners.linear import KernelModel
from .._learners.settings import Training
from .._methods.base import Method
from .._methods.margins import MarginsPbN
from .._methods.ranges import Range
from .._metrics.labelled_rows import unlabeled_scores
from .._utils.memo import memoized
from .codec import is_savable
from .record import Record
from .safety import encode_user_value, is_unsaved, unsaved

_SAVE_WITH_ROWS = "Save it with data=True, and share the file only as you would the data."
#: Arguments that describe the machine that ran the fit. Their values are not saved.
MACHINE_ARGUMENTS = ("n_jobs", "progress", "device")
#: Arguments that hold further tables of rows.
_TABLE_ARGUMENTS = ("validation", "unlabeled", "negatives")
#: A file without rows keeps an argument only if it is a scalar or is listed here, so a new per-row
#: argument is left out by default.
_NEVER_PER_ROW = ("prior", "rho", "k", "tau", "bandwidth", "training", "margins")
_SINGLE_VALUE = str | numbers.Number | np.generic | None
#: An array in a formula that is shorter than this, or than every class, is no column of data.
_LONGEST_CONSTANT = 30
#: A digest holds this many rows of the fitted columns, and each column's mean absolute value.
_DIGEST_ROWS = 20


def to_record(fit: Fit, with_rows: bool) -> Record:
    """Return the top-level record of a fit, with its training rows or else summary statistics."""
    other_prior = fit.prior_range if fit.original is not None else None
    fit = fit.as_trained
    frame = fit.frame if with_rows else None
    formula = _formula(fit.encoder.terms)
    estimate = _estimate(fit, formula, frame is not None)
    others = [
        Record(
            "other fit",
            **_estimate(other, formula, frame is not None),
            sigma=None if frame is None else other.sigma,
        )
        for other in fit.others()
    ]
    return Record(
        "model",
        **estimate,
        arguments={k: _argument(k, value, frame) for k, value in fit.spec.arguments.items()},
        formula=formula,
        encoder=_encoder(fit.encoder, with_rows),
        tally=fit.sample_sizes.record(),
        rows=None if frame is None else _rows(frame, fit.sigma, fit.method),
        ranges=fit.ranges.record() if fit.ranges else None,
        others=others,
        other_prior=other_prior and other_prior.record(),
    )


def require_no_stored_rows(fit: Fit) -> None:
    """Raise an error if the model cannot predict without some rows of data."""
    parts = fit.encoder.features, fit.model, fit.rule.gate
    if stored := [part.rows_kept for part in parts if part is not None and part.rows_kept]:
        raise ValueError(
            f"This model predicts from training rows ({' and '.join(stored)}), so its file must "
            f"hold them. {_SAVE_WITH_ROWS}"
        )
    n_rows = max(min(fit.sample_sizes.by_role), _LONGEST_CONSTANT)
    for name, value in fit.encoder.terms.user_names.items():
        is_column = isinstance(value, pd.Series | np.ndarray) and value.size >= n_rows
        if is_column or isinstance(value, pd.DataFrame):
            raise ValueError(
                f"The formula uses {name!r}, which looks like rows of data, and the file would "
                f"hold all of it. {_SAVE_WITH_ROWS} Or replace it in the formula with the numbers "
                "that you compute from it."
            )


def _estimate(fit: Fit, formula: Record, with_rows: bool) -> dict[str, Any]:
    """Return the fields that depend on the values of the prior and ρ."""
    return {
        "rule": fit.rule.record(with_rows),
        "method": _method(fit),
        "prior": fit.prior,
        "rho": fit.rho,
        "sigma_origin": fit.fitted_sigma().origin,
        "bandwidth": fit.fitted_sigma().bandwidth,
        "settings": fit.settings.record(),
        "covariance": fit.covariance.record(),
        "regime": fit.regime.record(),
        "statistics": None if with_rows else _statistics(fit, formula),
    }


def digest(x: Array) -> Array:
    """Return a small summary of the columns `x`, to check on loading that they are reproduced."""
    return np.vstack([x[:_DIGEST_ROWS], np.abs(x).mean(axis=0)])


def _method(fit: Fit) -> Record:
    record = fit.method.record(fit.prior)
    if fit.adaptation is not None:
        record.fields["adaptation"] = fit.adaptation.record()
    return record


def _formula(terms: Terms) -> Record:
    formula = terms.formula
    used = {*terms.aliases, *terms.label_aliases}
    return Record(
        "formula",
        text=formula.text,
        left=formula.left,
        sources=[list(pair) for pair in formula.sources],
        terms=[list(term) for term in terms.terms],
        columns=[name if name in used else "" for name in formula.columns],
        names={name: encode_user_value(value) for name, value in terms.user_names.items()},
    )


def _encoder(encoder: Encoder, with_rows: bool) -> Record:
    saved_spec = encoder.model_spec.record()
    if not is_savable(saved_spec):
        saved_spec = None
    if saved_spec is None and not with_rows:
        raise ValueError(
            "Your own transform or levels in the formula must be learnt again from the rows, so "
            f"the file must hold them. {_SAVE_WITH_ROWS} Or compute that term as a column first."
        )
    layout = encoder.layout
    return Record(
        "encoder",
        variables=[variable.record() for variable in encoder.variables],
        design=saved_spec,
        features=encoder.features.record(),
        positive=encoder.labels.positive,
        other=encoder.labels.other,
        layout=layout and Record("layout", shape=layout.shape, names=layout.names),
        extents=encoder.extents and encoder.extents.record(),
        null_space=None if with_rows else encoder.null_space and encoder.null_space.record(),
    )


def _rows(frame: ModelFrame, sigma: Array | None, method: Method) -> Record:
    raking = method.raking if isinstance(method, MarginsPbN) else None
    sample = frame.sample
    terms = frame.encoder.terms
    return Record(
        "rows",
        other_columns=sorted(frame.columns - {*terms.aliases, *terms.label_aliases}),
        given=_used_columns(frame.given, frame),
        data=None if frame.data is frame.given else _used_columns(frame.data, frame),
        used=frame.used,
        inputs=frame.inputs,
        group=sample.role,
        weights=sample.freq_weights,
        importance=sample.sampling_weights,
        clusters=sample.clusters,
        strata=sample.strata
        and Record("strata", of_row=sample.strata.of_row, sizes=sample.strata.sizes),
        sigma=sigma,
        digest=digest(sample.x),
        counted=frame.counted and Record("counted", **frame.counted._asdict()),
        **({} if raking is None else {"margins": raking.values}),
    )


def _statistics(fit: Fit, formula: Record) -> Record:
    """Return the statistics of the training rows that a summary needs."""
    sigma = None
    if fit.has_sigma:
        profile = statistics.sigma_profile(fit)
        sigma = Record(
            "sigma profile",
            lowest=profile.lowest,
            highest=profile.highest,
            mean=profile.mean,
            repeating=profile.repeating,
            floored=profile.floored,
        )
    slopes = None
    if isinstance(fit.model, KernelModel):
        few_clusters, sparse = estimates.params_withholding(fit)
        slopes = Record(
            "slopes",
            names=list(estimates.params(fit).index),
            estimates=estimates.params(fit).to_numpy(),
            sizes=estimates.slope_sizes(fit),
            covariance=estimates.params_covariance(fit).record()
            if fit.covariance.available()
            else None,
            support=_effective_clusters(few_clusters),
            sparse=[] if sparse is None else [sparse.record()],
        )
    positive_risk, negative_risk = statistics.risk_parts(fit)
    overlap, causes = statistics.separation(fit)
    ends = statistics.score_range(fit)
    mean = statistics.mean_probability(fit)
    shape = likelihood.likelihood_shape(fit)
    unlabeled = unlabeled_scores(fit)
    has_user_code = any(map(is_unsaved, formula.value("names").values()))
    return Record(
        "statistics",
        positive_risk=positive_risk,
        negative_risk=negative_risk,
        overlap=overlap,
        separating=list(causes),
        sigma=sigma,
        slopes=slopes,
        scores=ends and Record("score range", lowest=ends[0], highest=ends[1]),
        probability=mean and Record("mean", value=mean.value, error=mean.error),
        support=_effective_clusters(estimates.withholding(fit).few_clusters),
        likelihood=None if shape.llf is None else Record("likelihood shape", **shape._asdict()),
        unlabeled=unlabeled and unlabeled.record(),
        probe=_probe(fit) if has_user_code else None,
    )


def _effective_clusters(clusters: EffectiveClusters | None) -> Record | None:
    return None if clusters is None else clusters.record()


@memoized
def probe_inputs(fit: Fit) -> Array:
    """Return (3, variables): synthetic rows near the mean, on which the formula should work."""
    frame = fit.rows("a check of the formula")
    mean, sd = moments(frame.inputs, frame.sample.freq_weights)
    inputs = mean + np.array([[-0.5], [0], [0.5]]) * sd
    inputs = np.clip(inputs, frame.inputs.min(axis=0), frame.inputs.max(axis=0))
    is_integer = (frame.inputs % 1 == 0).all(axis=0)  # counts and level numbers
    return np.where(is_integer, inputs.round(), inputs)


def _probe(fit: Fit) -> Record:
    """Return synthetic rows and their digest, to check user-defined functions on loading."""
    inputs = probe_inputs(fit)
    try:
        x = fit.encoder.matrix(inputs).x
    except ValueError as error:
        raise ValueError(
            "A file without training rows checks your own functions in the formula on made-up rows "
            f"near the mean, but the functions fail on those rows. {_SAVE_WITH_ROWS} Or compute "
            "those terms as columns."
        ) from error
    return Record("probe", inputs=inputs, digest=digest(x))


def _argument(name: str, value: Any, frame: ModelFrame | None) -> Any:
    """Return the saved form of an argument. `frame` is None if the file is to hold no rows."""
    if name in MACHINE_ARGUMENTS:
        return None
    if isinstance(value, Unsaved):
        return Record("unsaved", kind=value.kind)
    if isinstance(value, Range):
        return value.record()
    is_per_row = name not in _NEVER_PER_ROW or (name == "margins" and is_reference(value))
    if frame is None and is_per_row and not isinstance(value, _SINGLE_VALUE):
        return unsaved(value)
    if isinstance(value, ReferenceSample):
        record = Record("reference sample", rows=value._rows, design=value._design)
        return record if is_savable(record) else unsaved(value)
    if isinstance(value, Training):
        return Record(
            "training",
            epochs=value.epochs,
            batch_size=value.batch_size,
            learning_rate=value.learning_rate,
            patience=value.patience,
            holdout=value.holdout,
            hidden=[int(width) for width in value.hidden],
        )
    if frame is not None and name in _TABLE_ARGUMENTS:
        value = _used_columns(value, frame)
    return value if is_savable(value) else unsaved(value)


def _used_columns(rows: Any, frame: ModelFrame) -> Any:
    """Return a table, or a pair of inputs and labels, with only the columns that the fit read."""
    if isinstance(rows, tuple) and len(rows) == 2:
        return _used_columns(rows[0], frame), rows[1]
    if not isinstance(rows, dict | pd.DataFrame):
        return rows
    table = as_frame(rows)
    names = [*frame.columns, *map(reserved_column, DESIGN_ARGUMENTS)]
    return table.loc[:, table.columns.map(str).isin(names)]
