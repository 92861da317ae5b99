"""Read format version 2. docs/reference/file-format.md lists its keys, and says how it may grow.

An early file may lack fields that were added later, which are read with `Record.added`:

- Without the `scores`, `probability` and `support` of `statistics`, the summary cannot detect a
  constant fit, probabilities that contradict the prior, or too few clusters behind a coefficient.
  ``update(data=...)`` restores those checks.
- Without the `unlabeled` scores of `statistics`, or rows, `evaluate` may need ``negatives=``.
- Without a `regime`, the fit keeps the intervals and notes that it had; ``update()`` gives the
  current ones.
- Without the `scale` of `settings`, probabilities stay as they were: the logistic function of the
  score, or (score + 1) / 2 for the squared losses.
- Without the `extents` of `encoder`, the units of new rows are not checked. With neither rows nor
  its `null_space`, predictions that are not estimable are not detected.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._api.fit import Adaptation, Fit, FittedSigma
from .._api.prevalence import moved
from .._api.spec import METHODS, FitSpec, Registered, Unsaved, expanded_formula
from .._decision.rule import DecisionRule
from .._diagnostics import statistics
from .._diagnostics.statistics import Mean, SigmaProfile
from .._formula.coding import FittedTerms
from .._formula.model_spec import ModelSpec
from .._formula.rewriting import ALIAS, Formula
from .._formula.terms import Terms
from .._frame.arrays import ArrayLayout
from .._frame.columns import Labels
from .._frame.estimability import NullSpace
from .._frame.extent import Extents
from .._frame.model_frame import CountTable, Encoder, ModelFrame, SampleSizes
from .._frame.reference import ReferenceSample
from .._frame.sample import Array, Sample
from .._frame.strata import Strata
from .._frame.variables import Variable
from .._inference import estimates
from .._inference.covariance import read_covariance
from .._inference.effective_clusters import EffectiveClusters, Withholding
from .._inference.likelihood import Shape, likelihood_shape
from .._inference.profile import Rows
from .._inference.regime import Regime
from .._inference.separation import Separation
from .._learners.features import Features
from .._learners.linear import KernelModel, LinearModel
from .._learners.settings import Settings, Training
from .._methods.base import Method
from .._methods.margins import MarginsPbN
from .._methods.pbn import PbN
from .._methods.ranges import Range, Ranges
from .._metrics.labelled_rows import UnlabeledScores, unlabeled_scores
from .._nuisance.sigma import gives_values
from .._utils.memo import Lazy
from .migrations.upgrade import upgrade
from .record import Damaged, Record, TooNew
from .safety import decode_user_values, is_unsaved, require_safe
from .writing import MACHINE_ARGUMENTS, digest, probe_inputs

#: The relative and absolute tolerance for comparing rebuilt columns with the saved digest.
_TOLERANCE = 1e-6


def read(model: Record, caller: Mapping[str, Any] | None) -> Fit:
    """Build a `Fit` from a file's records. `caller` has the caller's names, if it is trusted."""
    upgrade(model, caller)
    method = _method(model)
    arguments = _arguments(model.of_type("arguments", dict), METHODS[method.name])
    sample_sizes = SampleSizes.from_record(model.child("tally", "tally"), len(method.roles))
    terms = _terms(model.child("formula", "formula"), caller)
    rows = model.optional(model.child, "rows", "rows")
    encoder = _encoder(model.child("encoder", "encoder"), terms, rows, sample_sizes)
    frame = None if rows is None else _frame(rows, encoder, sample_sizes)
    shared = _Shared(arguments, sample_sizes, frame.encoder if frame else encoder, rows, frame)
    fit = _estimate(model, rows, shared)

    if ranges := model.added(model.child, "ranges", "ranges"):
        fit = replace(fit, ranges=Ranges.from_record(ranges))
    others = model.added(model.items, "others", Record) or ()
    expected = len(fit.ranges.points) if isinstance(fit.model, LinearModel) else 0
    model.require(len(others) == expected, "others", "does not match its ranges")
    fit = replace(fit, others=Lazy.known(tuple(_estimate(each, each, shared) for each in others)))
    other_prior = model.added(model.child, "other_prior", "assumed range")
    model.require(other_prior is None or fit.prior is not None, "prior", "is missing")
    return fit if other_prior is None else moved(fit, Range.from_record(other_prior))


class _Shared(NamedTuple):
    """The parts of a saved model that all the fits of a range share."""

    arguments: dict[str, Any]
    sample_sizes: SampleSizes
    encoder: Encoder
    rows: Record | None
    frame: ModelFrame | None


def _method(model: Record) -> Method:
    saved = model.child("method")
    kinds = {name: known.method for name, known in METHODS.items()} | {MarginsPbN.kind: MarginsPbN}
    return saved.chosen(kinds, "method").from_record(saved)


def _estimate(model: Record, with_sigma: Record | None, shared: _Shared) -> Fit:
    """Build the fit at one value of the prior and ρ. `with_sigma` has the field of its rows' σ."""
    arguments, sample_sizes, encoder, rows, frame = shared
    method = _method(model)
    settings = Settings.from_record(model.child("settings", "settings"))
    statistics_record = model.optional(model.child, "statistics", "statistics")
    model.require(
        (rows is None) != (statistics_record is None), "rows", "or its statistics is missing"
    )
    width = encoder.features.width
    in_range = all(0 <= column < width for column in settings.ridge_columns or ())
    model.require(in_range, "settings", "names a column that is out of range")
    rule = DecisionRule.from_record(
        model.child("rule", "rule"), settings, width, len(encoder.variables)
    )
    sigma = None
    if with_sigma is not None:
        sigma = with_sigma.optional(with_sigma.array, "sigma", (1, sample_sizes.n_rows))
    if rows is not None and frame is not None:
        if sigma is not None and (len(method.roles) == 1 or gives_values(arguments.get("sigma"))):
            frame = replace(frame, given_sigma=sigma[0])
        if isinstance(method, MarginsPbN):
            method = method.with_rows(rows, frame.sample)
    if isinstance(method, PbN):
        method = replace(method, saved_rho=model.number("rho"))
    saved_method = model.child("method")
    adaptation = saved_method.added(saved_method.child, "adaptation", "adaptation")
    origin = model.optional(model.text, "sigma_origin")
    bandwidth = model.optional(model.of_type, "bandwidth", pd.DataFrame)
    formula = expanded_formula(encoder.terms, arguments)
    fit = Fit(
        method=method,
        prior=model.optional(model.number, "prior"),
        rho=model.optional(model.number, "rho"),
        encoder=encoder,
        sample_sizes=sample_sizes,
        rule=rule,
        covariance=read_covariance(model.child("covariance"), width),
        spec=FitSpec(method.name, formula, arguments, settings.seed),
        regime=_regime(model, method, rule, encoder, frame),
        has_sigma=sigma is not None or bool(statistics_record and statistics_record.value("sigma")),
        fitted_sigma=Lazy.known(FittedSigma(sigma, origin, bandwidth)),
        frame=frame,
        adaptation=None if adaptation is None else Adaptation.from_record(adaptation),
    )
    if statistics_record is not None:
        _restore_statistics(fit, statistics_record)
    return fit


def _regime(
    model: Record, method: Method, rule: DecisionRule, encoder: Encoder, frame: ModelFrame | None
) -> Regime:
    record = model.added(model.child, "regime", "regime")
    if record is None:
        return Regime()
    rows = None
    if frame is not None and record.value("profile") is not None:
        record.require(isinstance(rule.model, LinearModel), "profile", "is for no coefficients")
        assert isinstance(rule.model, LinearModel)
        start = rule.model.shifted(-rule.shift).coef
        rows = Rows(frame.sample, method, start[None], encoder.features.scaling.combinations)
    return Regime.from_record(record, encoder.features.width, rows)


def aliased_formula(record: Record, right: str) -> Formula:
    """Return a record's `Formula`, after checking that each alias names a distinct column."""
    sources = record.added(record.items, "sources", list) or ()
    are_pairs = all(list(map(type, pair)) == [str, str] for pair in sources)
    record.require(are_pairs, "sources", "has a wrong item")
    columns = record.items("columns", str)
    formula = Formula(
        record.text("text"), record.text("left"), right, columns, tuple(map(tuple, sources))
    )
    aliases = {found[0] for found in ALIAS.finditer(f"{formula.left} {right} {sources}")}
    possible = {f"_column{j}_" for j in range(len(formula.columns))}
    record.require(aliases <= possible, "columns", "lacks one that is used")
    record.require(len(formula.used(" ".join(aliases))) == len(aliases), "columns", "repeats one")
    return formula


def _terms(record: Record, caller: Mapping[str, Any] | None) -> Terms:
    saved = record.items("terms", list)
    all_text = all(isinstance(code, str) for term in saved for code in term)
    record.require(all_text, "terms", "has a wrong item")
    formula = aliased_formula(record, " + ".join(":".join(term) for term in saved if term))
    names = decode_user_values(record.of_type("names", dict), caller)
    terms = Terms(formula, [tuple(term) for term in saved], names)
    if caller is None:
        require_safe(terms)
    return terms


def _arguments(saved: dict[Any, Any], registered: Registered) -> dict[str, Any]:
    known = registered.defaults
    arguments = {}
    for name, value in saved.items():
        if name not in known:
            raise TooNew(f"the argument {name!r}")
        if name in MACHINE_ARGUMENTS:
            value = None
        elif is_unsaved(value):
            value = Unsaved(value.text("kind"))
        elif isinstance(value, Record) and value.kind == "training":
            value = _training(value)
        elif isinstance(value, Record) and value.kind == "assumed range":
            value = Range.from_record(value)
        elif isinstance(value, Record) and value.kind == "reference sample":
            rows = value.of_type("rows", pd.DataFrame | np.ndarray)
            value = ReferenceSample(rows, value.of_type("design", dict))
        arguments[name] = value
    return arguments


def _training(record: Record) -> Training:
    options = {
        "epochs": record.whole("epochs"),
        "batch_size": record.optional(record.whole, "batch_size"),
        "learning_rate": record.number("learning_rate"),
        "patience": record.optional(record.whole, "patience"),
        "holdout": record.number("holdout"),
        "hidden": list(record.of_type("hidden", list | tuple | np.ndarray)),
    }
    try:
        return Training(**options)  # type: ignore[arg-type]
    except ValueError as error:
        raise Damaged(f"its training is out of range ({error})") from None


def _encoder(
    record: Record, terms: Terms, rows: Record | None, sample_sizes: SampleSizes
) -> Encoder:
    variables = tuple(map(Variable.from_record, record.items("variables", Record)))
    optional = [name for name in terms.aliases if name in terms.may_be_missing]
    expected = [*((name, False) for name in terms.aliases), *((name, True) for name in optional)]
    agree = [
        (variable.column, variable.indicator_of is not None) for variable in variables
    ] == expected
    record.require(agree, "variables", "does not match the formula")
    saved_spec = record.optional(record.child, "design", "design")
    if saved_spec is not None:
        spec = ModelSpec.from_record(saved_spec, terms, variables)
    else:
        record.require(rows is not None, "design", "is missing")
        assert rows is not None
        inputs = _inputs(rows, variables, sample_sizes.n_rows)
        weights = _freq_weights(rows, sample_sizes)
        if (count_table := _count_table(rows, sample_sizes)) is not None:
            inputs, weights = inputs[count_table.first], count_table.weights
        # Early files, whose expressions are plain Python, kept a column for each unused level.
        fitted_terms = FittedTerms.fit(terms, variables, inputs, weights)
        spec, _ = fitted_terms.build_spec(unused_levels=bool(terms.formula.sources))
    saved_features = record.child("features", "features")
    if saved_spec is None and (saved_features.array("kept", (None,)) >= len(spec.names)).any():
        raise _changed_columns_error()
    features = Features.from_record(saved_features, len(spec.names))
    saved_layout = record.optional(record.child, "layout", "layout")
    layout = None
    if saved_layout is not None:
        layout = ArrayLayout(saved_layout.items("shape", int), saved_layout.items("names"))
    labels = Labels(record.value("positive"), record.value("other"))
    saved_extents = record.added(record.child, "extents", "extents")
    extents = None if saved_extents is None else Extents.from_record(saved_extents, len(variables))
    null_space = None
    if saved_null_space := record.added(record.child, "null_space", "null space"):
        null_space = NullSpace.from_record(saved_null_space, len(spec.names))
    return Encoder(spec, features, labels, layout, extents, null_space)


def _frame(rows: Record, encoder: Encoder, sample_sizes: SampleSizes) -> ModelFrame:
    n_rows = sample_sizes.n_rows
    given = rows.of_type("given", pd.DataFrame)
    data = rows.optional(rows.of_type, "data", pd.DataFrame)
    data = given if data is None else data
    columns = frozenset(
        [*encoder.terms.aliases, *encoder.terms.label_aliases, *rows.items("other_columns", str)]
    )
    rows.require(columns <= set(given.columns.map(str)), "given", "lacks a column of the fit")
    used = rows.array("used", (len(data),)).astype(bool)
    count_table = _count_table(rows, sample_sizes)
    n_used = n_rows if count_table is None else len(count_table.weights)
    adds_up = used.sum() == n_used == len(data) - sample_sizes.n_dropped
    rows.require(bool(adds_up), "used", "does not match the counts of rows")

    inputs = _inputs(rows, encoder.variables, n_rows)
    x = encoder.model_spec.build(inputs)
    sample = Sample(
        x=encoder.features(x),
        role=rows.positions("group", len(sample_sizes.by_role), n_rows),
        freq_weights=_freq_weights(rows, sample_sizes),
        clusters=rows.optional(rows.positions, "clusters", n_rows, n_rows),
        intercept=encoder.features.intercept,
        offset=encoder.model_spec.offset(x),
        kernel=encoder.features.basis is not None,
        sampling_weights=_sampling_weights(rows, sample_sizes),
    )
    sample = replace(sample, strata=_strata(rows, sample))
    rows.require(
        tuple(sample.sizes) == sample_sizes.by_role, "group", "does not match the groups' sizes"
    )
    _check_digest(rows, sample.x)
    null_space = NullSpace.of(encoder.model_spec, encoder.features.scaling, inputs, x)
    encoder = replace(encoder, null_space=null_space)
    return ModelFrame(
        encoder, given, data, columns, used, inputs, sample, sample_sizes.notes, counted=count_table
    )


def _strata(rows: Record, sample: Sample) -> Strata | None:
    record = rows.added(rows.child, "strata", "strata")
    if record is None:
        return None
    sizes = record.array("sizes", (None,))
    of_row = record.positions("of_row", len(sizes), len(sample.role))
    strata = Strata.of(of_row, sample.clusters, sample.freq_weights, sizes)
    present = strata.present
    agree = len(present) == len(sizes) and bool(((present > 0) & (present <= sizes)).all())
    record.require(agree, "sizes", "does not match its rows")
    return strata


def _count_table(rows: Record, sample_sizes: SampleSizes) -> CountTable | None:
    record = rows.added(rows.child, "counted", "counted")
    if record is None:
        return None
    weights = record.array("weights", (None,))
    count_table = CountTable(
        record.positions("origins", len(weights), sample_sizes.n_rows), weights
    )
    record.require(len(count_table.first) == len(weights), "origins", "lacks a row")
    record.require(bool((weights > 0).all()), "weights", "is not positive")
    return count_table


def _inputs(record: Record, variables: tuple[Variable, ...], n_rows: int | None) -> Array:
    inputs = record.array("inputs", (n_rows, len(variables)))
    for variable, values in zip(variables, inputs.T, strict=True):
        if variable.levels is not None:
            known = np.isin(values, np.arange(len(variable.levels))).all()
            record.require(bool(known), "inputs", "has a level that is out of range")
    return inputs


def _freq_weights(rows: Record, sample_sizes: SampleSizes) -> Array:
    weights = rows.array("weights", (sample_sizes.n_rows,))
    rows.require(bool(weights.size and weights.min() > 0), "weights", "is not positive")
    return weights


def _sampling_weights(rows: Record, sample_sizes: SampleSizes) -> Array | None:
    values = rows.added(rows.array, "importance", (sample_sizes.n_rows,))
    rows.require(values is None or bool(values.min() > 0), "importance", "is not positive")
    return values


def _restore_statistics(fit: Fit, record: Record) -> None:
    """Put in the fit's memo the saved statistics that would otherwise need the training rows."""
    put = fit.memo.put
    parts = record.number("positive_risk", False), record.number("negative_risk", False)
    put(statistics.risk_parts, parts)
    causes = record.items("separating", str)
    put(statistics.separation, Separation(record.number("overlap", False), causes))
    # Earlier files lack the next fields, and so lack the notes that depend on them.
    ends = record.added(record.child, "scores", "score range")
    put(
        statistics.score_range,
        ends and (ends.number("lowest", False), ends.number("highest", False)),
    )
    mean = record.added(record.child, "probability", "mean")
    put(
        statistics.mean_probability,
        mean and Mean(mean.number("value", False), mean.number("error", False)),
    )
    if shape := record.added(record.child, "likelihood", "likelihood shape"):
        flags = shape.flag("flat"), shape.flag("separable")
        put(likelihood_shape, Shape(shape.number("llf", False), *flags))
    unlabeled = record.added(record.child, "unlabeled", "unlabeled scores")
    put(unlabeled_scores, unlabeled and UnlabeledScores.from_record(unlabeled))
    few_clusters = _effective_clusters(record, fit.encoder.features.width)
    put(estimates.withholding, Withholding(few_clusters, fit.regime.effective_clusters))
    if sigma := record.optional(record.child, "sigma", "sigma profile"):
        put(statistics.sigma_profile, SigmaProfile(*map(sigma.number, SigmaProfile._fields)))

    slopes = record.optional(record.child, "slopes", "slopes")
    needs_slopes = isinstance(fit.model, KernelModel)
    record.require(slopes is not None or not needs_slopes, "slopes", "is missing")
    if slopes is not None:
        names = list(slopes.items("names", str))
        put(estimates.trained_params, pd.Series(slopes.array("estimates", (len(names),)), names))
        put(estimates.slope_sizes, slopes.array("sizes", (len(names),)))
        saved = slopes.added(slopes.items, "sparse", Record) or ()
        sparse = EffectiveClusters.from_record(saved[0], len(names)) if saved else None
        few_clusters = _effective_clusters(slopes, len(names))
        put(estimates.params_withholding, Withholding(few_clusters, sparse))
        if covariance := slopes.optional(slopes.child, "covariance"):
            put(estimates.trained_covariance, read_covariance(covariance, len(names)))

    if probe := record.optional(record.child, "probe", "probe"):
        inputs = _inputs(probe, fit.encoder.variables, None)
        put(probe_inputs, inputs)
        _check_digest(probe, fit.encoder.matrix(inputs).x)


def _effective_clusters(record: Record, size: int) -> EffectiveClusters | None:
    support = record.added(record.child, "support", "support")
    return None if support is None else EffectiveClusters.from_record(support, size)


def _check_digest(record: Record, x: Array) -> None:
    found = digest(x)
    if not np.allclose(
        found, record.array("digest", found.shape), rtol=_TOLERANCE, atol=_TOLERANCE
    ):
        raise _changed_columns_error()


def _changed_columns_error() -> ValueError:
    return ValueError(
        "The formula no longer gives the columns that were fitted. Define any functions of your "
        "own as they were. If it has none, the file was altered, or it is of format version 1 and "
        "needs the version of patsy that it was saved with."
    )
