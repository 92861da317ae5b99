"""The public functions `compare` and `study`."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._api.results import Results
from .._diagnostics.note import warn_of
from .._formula.names import caller_names
from .._frame.tables import is_table
from .._utils import options
from .comparison import Comparison
from .fitted import COMPARED_METRICS, compare_fits
from .models import TestRows, check_fitted
from .pairwise import FRIEDMAN, MIN_DATA_SETS, MIN_TRIALS, TESTS, Criteria, ResultKey
from .scores import check_enough_trials, compare_data_sets, compare_scores, read_scores
from .study import compare_outcomes, describe_study, problems, run_trials
from .study_data import DataArguments, frame_settings, generator_settings
from .study_methods import assign_labels, set_arguments
from .study_trial import StudyPlan, check_probabilities, read_metrics

#: The share of a frame's rows that a study holds out by default.
_TEST_SIZE = 0.3


@options.spell_checked
def compare(
    scores: pd.DataFrame | Mapping[Any, Any],
    *,
    test: pd.DataFrame | tuple[Any, Any] | None = None,
    by: str | None = None,
    methods: Sequence[Hashable] | None = None,
    method: str = "paired",
    test_ratio: float | None = None,
    lower_is_better: bool = False,
    prior: float | None = None,
    positive: Any = None,
    negatives: bool = False,
    metric: str = "accuracy",
    reference: Hashable | None = None,
    adjust: str | None = None,
    margin: float | None = None,
    alpha: float = 0.05,
) -> Comparison:
    """Compare methods by their scores over trials or data sets, or fitted models on test rows.

    Parameters
    ----------
    scores : DataFrame or dict
        A column per method and a row per trial or data set; or a dict, by name, of fits and fitted
        scikit-learn classifiers.
    test : DataFrame or (X, y), optional
        For fits: labelled rows that none of them was fitted to, with negatives of every kind. If
        all are classifiers, a frame's label is the one column that none reads, or "label". As in
        `Results.evaluate`, the rows have weights and clusters if they have a fit's columns.
    by : str, optional
        For scores: a column of settings. Each is compared on its own, and all share one table.
        For "friedman" it names the data sets, and each one's rows are averaged.
    methods : list, optional
        For scores: the columns that hold them. By default all but `by`; then a column whose values
        look like numbers of folds, trials, seeds or data sets is refused, or is left out if it is
        named "fold", "trial", "run" or "seed".
    method : {"paired", "welch", "corrected", "wilcoxon", "friedman"}
        For scores: the paired t-test; Welch's, for unpaired trials; Nadeau and Bengio's, for
        trials that resample one data set; the signed-rank test; or, with a row per data set,
        Friedman's test, Nemenyi's critical difference and Holm-adjusted signed-rank tests.
    test_ratio : float, optional
        For the corrected test: test rows per training row, such as 1/9 in 10-fold
        cross-validation.
    lower_is_better : bool
        For scores: true of an error rate or a loss.
    prior : float, optional
        For fits: give the accuracy at this share of positives. By default the prior that all the
        models have; or, if they differ or one has none, the share in `test`.
    positive : optional
        For classifiers: the positive class. By default that of any fit, or else ``classes_[1]``.
    negatives : bool
        For PU fits: state that the test rows that are not positive are known negatives. Otherwise
        they are refused if they look like the unlabeled rows of a fit.
    metric : {"accuracy", "fnr", "fpr", "auc"}
        For fits: which metric decides ``best`` and ``equivalent``. All four are tested.
    reference : optional
        A method to test the others against, in place of the best.
    adjust : {"holm"}, optional
        Adjust the p values for the number of pairs.
    margin : float, optional
        A difference too small to matter. Two one-sided t-tests then show which methods lie
        within it, which a test that merely finds no difference cannot.
    alpha : float
        The significance level; intervals have confidence 1 - alpha.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import pbnstats as pb
    >>> pb.compare({"a": [0.11, 0.09, 0.10], "b": [0.21, 0.18, 0.22]}, lower_is_better=True).best
    'a'
    >>> split = pb.datasets.make_situation(2, bias=3)
    >>> fits = {f.__name__: f("label ~ .", split.train, prior=0.5) for f in (pb.pbn, pb.pn)}
    >>> pb.compare(fits, test=split.test).equivalent
    ['pbn']
    >>> by_data_set = {"a": [91, 75, 62, 88], "b": [90, 71, 63, 84], "c": [85, 70, 55, 80]}
    >>> found = pb.compare(by_data_set, method="friedman")
    >>> found.ranks.tolist(), round(found.pvalue, 3), round(found.critical_difference, 2)
    ([1.25, 1.75, 3.0], 0.039, 1.66)
    """
    if isinstance(test, str):
        raise TypeError(f"test= takes labelled rows. To choose a test, write method={test!r}.")
    method = options.choice("method", method, [*TESTS, FRIEDMAN])
    metric = options.choice("metric", metric, COMPARED_METRICS)

    entries = scores.values() if isinstance(scores, Mapping) else ()
    are_models = any(isinstance(entry, Results) or hasattr(entry, "predict") for entry in entries)
    if test is not None or are_models:
        if test is None or not are_models:
            raise TypeError(
                "To compare fitted models, write compare({name: fit, ...}, test=frame)."
            )
        options.only_for("scores", by=by, method=method != "paired", test_ratio=test_ratio)
        options.only_for("scores", methods=methods, lower_is_better=lower_is_better)
        criteria = Criteria.checked(alpha, adjust, reference, margin, list(scores), most=1)
        prior = None if prior is None else options.number("prior", prior, 0, 1)
        negatives = options.flag("negatives", negatives)
        for name, fit in scores.items():
            check_fitted(name, fit)
        rows = TestRows.read(scores, test, positive)
        return compare_fits(scores, rows, prior, negatives, metric, criteria)

    options.only_for("fitted models", prior=prior, negatives=negatives, metric=metric != "accuracy")
    options.only_for("fitted models", positive=positive is not None)
    if method == "corrected":
        ratio = options.number("test_ratio (test rows per training row)", test_ratio, 0, np.inf)
    else:
        options.only_for("method='corrected'", test_ratio=test_ratio)
        ratio = 0.0
    tables, notes = read_scores(scores, by, methods)
    names = list(next(iter(tables.values())).columns)
    criteria = Criteria.checked(alpha, adjust, reference, margin, names, most=np.inf)
    lower_is_better = options.flag("lower_is_better", lower_is_better)
    if method == FRIEDMAN:
        found = compare_data_sets(tables, lower_is_better, criteria)
    else:
        for setting, table in tables.items():
            check_enough_trials(table, setting)
        keyed = {ResultKey(setting=setting): table for setting, table in tables.items()}
        directions: dict[Hashable, bool] = {None: lower_is_better}
        found = compare_scores(keyed, method, dict.fromkeys(keyed, ratio), directions, criteria)
    return replace(found, _notes=(*notes, *found._notes))


@options.spell_checked
def study(
    methods: Mapping[Any, Any],
    data: pd.DataFrame | Callable[..., Any] | Mapping[Any, Any],
    *,
    formula: str | Mapping[Any, str] = "label ~ .",
    positive: Any = None,
    prior: float | Sequence[float] | Mapping[Any, Any] | None = None,
    kind: str | Mapping[Any, str] | None = None,
    seen: Any = None,
    labels: str | Mapping[Any, str] | None = None,
    sizes: Mapping[Any, Any] | Sequence[Mapping[str, int]] | None = None,
    groups: Any = None,
    strata: Any = None,
    test_size: float = _TEST_SIZE,
    n_trials: int = 20,
    metric: Any = "accuracy",
    lower_is_better: bool = False,
    method: str | None = None,
    reference: Hashable | None = None,
    adjust: str | None = None,
    margin: float | None = None,
    alpha: float = 0.05,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Fit each method to biased or partly labelled samples, score it on true labels, and compare.

    In a trial all methods learn from the same rows. A failure is recorded in ``failures`` and noted
    in the summary, and the study goes on. After Ctrl-C it warns, and returns the trials done. Test
    rows with a level that a method's training rows lack are left out for all the methods, and
    counted in ``dropped``.

    Parameters
    ----------
    methods : dict
        By name: a fitting function or a ``functools.partial`` of one, which is given `formula`,
        `positive`, `prior` and the design unless it sets them; a function from the training rows to
        a fit, which gets any of those, ``unlabeled``, ``negatives`` or the generator's ``split``
        that it has a parameter for; or a scikit-learn classifier, which is fitted to the formula's
        columns. Columns that a method has as ``weights`` or ``sampling_weights`` weight the test
        rows, for all the methods.
    data : DataFrame, function, or dict of either
        Rows with true labels, and every kind of negative; or a function of ``rng`` that returns
        ``(train, test)`` or a `datasets.Split`. Frames in a dict are data sets, across which the
        methods are ranked; functions are settings. With a dict, each of `formula`, `positive`,
        `prior`, `kind`, `seen`, `sizes`, `groups` and `strata` may be dicts with the same keys.
    formula : str
    positive : optional
        As in `pbn`. A dot leaves out `kind`, `groups` and `strata`.
    prior : float or list of float, optional
        The share of positives that methods are told, that unlabeled rows are drawn at, and that
        metrics are weighted to. By default that of the data; but metrics are weighted to a prior
        that all the methods set. For frames, a list gives a setting for each.
    kind : str
        For biased negatives from a frame: the column that holds each negative's kind.
    seen : list or dict, optional
        With `kind`: the settings. Each is a kind, or a list of kinds, that training negatives
        are limited to; a dict names them. By default each kind alone, then all together.
    labels : {"pbn", "pu", "pubn", "pn"} or dict, optional
        For frames: whether a method learns from the positives with biased negatives, unlabeled
        rows, both, or fair negatives. A dict says so by method. This package's methods take what
        they are made for, and by default any others get the same. Without `kind`, a single value
        also applies to `pbn` and `pn`.
    sizes : dict or list of dict, optional
        For frames: the number of "positive", "negative" and "unlabeled" training rows; by default
        as many as can be had. A list gives a setting for each.
    groups : str or array, optional
        For frames: clusters, none of which has both training and test rows. By default any column
        that a method sets as its own ``groups``.
    strata : str or array, optional
        A survey's strata, in which the clusters are nested. They are found and passed on to the
        methods as `groups` is.
    test_size : float
        For frames: the share of the positives, and of each kind, held out in a trial.
    n_trials : int
        Trials in each setting.
    metric : str, function, or a list or dict of them
        "fnr", "fpr", or a row of `Results.evaluate`; or a function of the labels, as 1 and 0, and
        the probabilities. If its second parameter is ``y_pred`` it gets the classes, and if
        ``y_score`` the scores. The first metric decides ``best``.
    lower_is_better : bool
        For functions. It is always true of one whose name ends in "loss" or "error".
    method : {"paired", "welch", "corrected", "wilcoxon", "friedman"}, optional
        By default "friedman" for several frames. Over trials, the default is the corrected t-test
        if they share rows, and otherwise the paired one.
    reference, adjust, margin, alpha
        As in `compare`.
    rng : int, Generator or None
        The seed of the trials, and of any classifier that has none.
    n_jobs : int, optional
        Processes for the trials, as in `pbn`.
    checkpoint : str or Path, optional
        A file that records each trial as it ends. The same call, with as many trials or more,
        goes on from it. It is refused if a method, the data or a value that they use has changed.
    progress : bool, optional
        Whether to show a bar; by default, on a terminal or in a notebook.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import functools, pbnstats as pb
    >>> found = pb.study(
    ...     {"PbN": pb.pbn, "logistic": functools.partial(pb.pn, prior=None)},
    ...     pb.datasets.load_anes(biased=False),
    ...     formula="vote ~ selfLR + ClinLR", positive="Dole", kind="PID", seen=[0], n_trials=5,
    ... )
    >>> found.best
    'PbN'
    >>> tables = {n: pb.datasets.make_situation(n).test for n in (1, 2)}
    >>> methods = {"likelihood": pb.pu, "uPU": pb.upu}
    >>> found = pb.study(methods, tables, prior=0.3, metric=["auc", "brier"], n_trials=3)
    >>> float(found.ranks.sum()), found["brier"][2].scores.shape
    (3.0, (3, 2))
    """
    # 1. Check the arguments that all the data sets share.
    _check_methods(methods)
    metrics = read_metrics(metric, options.flag("lower_is_better", lower_is_better))
    check_probabilities(methods, metrics)
    most = 1 if all(each.is_a_share for each in metrics.values()) else np.inf
    criteria = Criteria.checked(alpha, adjust, reference, margin, list(methods), most)
    n_jobs = options.jobs(n_jobs)
    n_trials = options.integer("n_trials", n_trials, MIN_TRIALS)
    method = None if method is None else options.choice("method", method, [*TESTS, FRIEDMAN])
    named = data if isinstance(data, Mapping) else {None: data}
    if method == FRIEDMAN and len(named) < MIN_DATA_SETS:
        raise ValueError(
            "Friedman's test is across data sets, and trials or settings of one are no such thing. "
            f"Give a dict of at least {MIN_DATA_SETS} as the data, or leave method out."
        )

    # 2. Find the settings, and the labels that each method gets in them.
    given = DataArguments(
        formula, positive, prior, kind, seen, sizes, groups, strata, set_arguments(methods)
    )
    assigned = None
    if named and all(map(is_table, named.values())):
        has_kinds = all(given.of(name, named).kind is not None for name in named)
        assigned = assign_labels(methods, labels, has_kinds)
        test_size = options.number("test_size", test_size, 0, 1)
        settings = frame_settings(
            named, given, caller_names(), frozenset(assigned.values()), test_size
        )
        if method is None and len(named) >= MIN_DATA_SETS:
            method = FRIEDMAN
    else:
        settings = generator_settings(data, given, caller_names(), are_data_sets=method == FRIEDMAN)
        options.only_for("a DataFrame", labels=labels, test_size=test_size != _TEST_SIZE)
    plan = StudyPlan(dict(methods), assigned, metrics, options.seed(rng))
    description = describe_study(plan, settings)

    # 3. Run the trials, and compare.
    outcomes = run_trials(plan, settings, n_trials, n_jobs, progress, checkpoint)
    comparison = compare_outcomes(plan, outcomes, method, criteria)
    study_warnings = list(problems(outcomes, n_trials))
    warn_of(study_warnings)
    is_weighted = any(each.is_weighted for trials in outcomes.values() for each in trials)
    return replace(
        comparison,
        _description=replace(description, is_weighted=is_weighted),
        _notes=(*study_warnings, *comparison._notes),
        _interrupted=min(map(len, outcomes.values())) < n_trials,
    )


def _check_methods(methods: Any) -> None:
    if not isinstance(methods, Mapping):
        raise TypeError("methods must be a dict, such as {'PbN': pb.pbn, 'PN': pb.pn}.")
    for name, method in methods.items():
        if isinstance(method, type) or not (callable(method) or hasattr(method, "fit")):
            raise TypeError(
                f"The method {name!r} must be a fitting function or a classifier object, such as "
                "pb.pbn or LogisticRegression()."
            )
