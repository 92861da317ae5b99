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
    """Test for differences between fitted models, or between methods' scores.

    Give either a dict of fitted models with `test`, or a table of scores. Fitted models are
    compared on the test rows that every model can score. To fit the methods as well, use `study`.

    Parameters
    ----------
    scores : DataFrame or dict
        A table with a column per method and a row per trial or data set. Or a dict, by name, of
        this package's fits and fitted scikit-learn classifiers.
    test : DataFrame or (X, y), optional
        For fitted models: rows with true labels that no model was fitted to, including every kind
        of negative. If all the models are scikit-learn classifiers, the label is the one column
        that no model uses, or else "label". If a fit has weights, sampling weights, clusters or
        strata, the test columns of the same names are used for every model. Models that name
        different columns for one of these are refused.
    by : str, optional
        For scores: the column that names the settings. The methods are compared within each
        setting. With ``method="friedman"`` the column names the data sets, and the rows of each
        data set are averaged.
    methods : list, optional
        For scores: the columns to compare. By default every column except `by`. In that case a
        column of whole numbers that looks like trial numbers raises an error, or is left out if
        it is named "fold", "trial", "run" or "seed". List the columns to override that check.
    method : {"paired", "welch", "corrected", "wilcoxon", "friedman"}
        For scores: the test. "paired" is the paired t-test, on the trials that both methods have.
        "welch" is Welch's t-test, for unpaired trials. "corrected" is Nadeau and Bengio's t-test,
        for folds or resamples of one data set. "wilcoxon" is the signed-rank test. "friedman"
        takes a row per data set, and gives Friedman's test, Nemenyi's critical difference and
        Holm-adjusted signed-rank tests. It leaves out any method with no score on half of the
        data sets or more, and then any data set with a missing score.
    test_ratio : float, optional
        For the corrected t-test: test rows per training row, such as 1/9 in 10-fold
        cross-validation.
    lower_is_better : bool
        For scores: set to True for an error rate or a loss.
    prior : float, optional
        For fitted models: the prevalence at which accuracy is computed. By default the models'
        prior if they all have the same one, and otherwise the share of positives in `test`.
    positive : optional
        For scikit-learn classifiers: the positive class. By default the positive class of any fit
        of this package, or else ``classes_[1]``.
    negatives : bool
        For PU fits: set to True if the test rows that are not positive are known negatives.
        Otherwise their scores are compared with those of the fit's unlabeled rows. Test rows that
        look unlabeled raise an error, and unclear cases give a warning. A saved fit that lacks
        those scores refuses the unclear cases too.
    metric : {"accuracy", "fnr", "fpr", "auc"}
        For fitted models: the metric that decides ``best`` and ``equivalent``. All four are tested.
    reference : optional
        The name of a method to test the others against. By default every pair is tested.
    adjust : {"holm"}, optional
        Adjust the p values for the number of pairs in each setting. Intervals are not adjusted.
    margin : float, optional
        The equivalence margin: the largest difference that does not matter, in the score's units.
        It adds two one-sided t-tests (TOST) for each pair. With a rank test, these are paired.
    alpha : float
        The significance level. Intervals have confidence 1 - alpha.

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
    """Compare methods by fitting them repeatedly to biased or partly labelled samples.

    In each trial, all the methods are fitted to the same sample and scored on the same test rows,
    which have their true labels. A fit that fails is recorded in ``failures``, and the study
    continues. After Ctrl-C the study warns and returns the completed trials, if there are two.

    Parameters
    ----------
    methods : dict
        The methods, by name. Each is one of the following.

        - A fitting function such as `pbn`, or a ``functools.partial`` of one. It is given
          `formula`, `positive`, `prior`, `groups` and `strata`, unless the partial sets them.
        - Your own function from the training rows to a fit. It is given those arguments, and
          ``unlabeled``, ``negatives`` or ``split``, if it has parameters of those names.
        - A scikit-learn classifier. It is fitted to the formula's columns, with every training
          row that is not a labelled positive as class 0.
    data : DataFrame, function, or dict of either
        A data frame with true labels and every kind of negative, or a function of ``rng`` that
        returns ``(train, test)`` or a `datasets.Split`. A dict of frames holds data sets, across
        which the methods are ranked. A dict of functions holds settings, or data sets if
        ``method="friedman"``. With a dict, each of `formula`, `positive`, `prior`, `kind`, `seen`,
        `sizes`, `groups` and `strata` may be a dict with the same keys.
    formula : str
        The model formula, as in `pbn`. A dot leaves out the columns `kind`, `groups` and `strata`.
    positive : optional
        The label of the positive class, as in `pbn`.
    prior : float or list of float, optional
        The prevalence. The methods are given it, unlabeled rows are drawn with exactly this share
        of positives, and the metrics are weighted to it. By default the share of positives in the
        data; if all the methods set the same prior, the metrics are weighted to that. For frames,
        a list gives one setting for each value.
    kind : str, optional
        For frames: the column that holds each negative's kind. It is needed to draw biased
        negatives.
    seen : list or dict, optional
        The settings, with `kind`. Each entry is a kind, or a list of kinds, to which the training
        negatives are limited. A dict names the settings. By default each kind alone, and then all
        the kinds together.
    labels : {"pbn", "pu", "pubn", "pn"} or dict, optional
        For frames: what a method gets besides the positives. "pbn" is biased negatives, "pu" is
        unlabeled rows, "pubn" is both, and "pn" is representative negatives. A dict gives a value
        for each method. By default `pbn` and `pn` get "pbn"; `pu`, `upu` and `nnpu` get "pu";
        `pubn` gets "pubn" and the true rho; and other methods get what this package's methods
        share. A single value leaves a method that needs other data with its default. It applies
        to `pbn` and `pn` if there is no `kind`, or if no other method takes it.
    sizes : dict or list of dict, optional
        For frames: the numbers of "positive", "negative" and "unlabeled" training rows. Rows are
        drawn without replacement. By default all available rows are used; with unlabeled rows,
        half of the positives are labelled, and so are half of the negatives if a method needs
        them. A list gives one setting for each dict.
    groups : str or array, optional
        For frames: clusters, each of which goes wholly to the training or the test rows. By
        default any column that a method sets as its own ``groups``.
    strata : str or array, optional
        A survey's strata, in which the clusters are nested. By default any column that a method
        sets as its own ``strata``.
    test_size : float
        For frames: the share of the positives, and of each kind of negative, held out in a trial.
        With `groups`, it is a share of the clusters.
    n_trials : int
        The number of trials in each setting.
    metric : str, function, or a list or dict of them
        "fnr", "fpr", a measure of `Results.evaluate`, or a function of the labels (1 and 0) and
        the probabilities. A function gets the predicted classes instead if its second parameter
        is named ``y_pred``, and the scores if it is named ``y_score``. It is weighted to the prior
        only if it takes ``sample_weight``. The first metric decides ``best``.
    lower_is_better : bool
        For metric functions: whether lower values are better. That is always assumed of a
        function whose name ends in "loss" or "error".
    method : {"paired", "welch", "corrected", "wilcoxon", "friedman"}, optional
        The test, as in `compare`. The default is "friedman" for several frames. Otherwise it is
        "corrected" if the trials reuse the same rows, and "paired" if they do not.
    reference, adjust, margin, alpha
        As in `compare`.
    rng : int, Generator or None
        The seed of the trials, and of any classifier that has none. Results do not depend on
        `n_jobs`.
    n_jobs : int, optional
        The number of processes for the trials, as in `pbn`.
    checkpoint : str or Path, optional
        A file that records each completed trial. Repeating the call resumes from the file, and
        may change `n_trials`, `n_jobs` and the options of the test. The file is refused if the
        data, another argument, the code of your own functions or a value that they use has
        changed, or after a change of Python's minor version if you have such functions. A new
        version of an installed package, or a change to a file that a method reads, is not noticed.
    progress : bool, optional
        Whether to show a progress bar. By default it is shown on a terminal or in a notebook.

    Returns
    -------
    Comparison

    Notes
    -----
    A test row with a missing value, or with a level that any method's training rows lack, is left
    out of that trial for all the methods, and counted in ``dropped``. Validation rows with such a
    level are left out too. Merge rare levels to keep these rows.

    A column that any method uses as ``weights`` or ``sampling_weights`` weights the test rows for
    all the methods. If it is set in a ``functools.partial``, it also weights the default prior,
    rho and the share of positives among the unlabeled rows.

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
            "Friedman's test compares methods across data sets, but data holds only one. "
            f"Give a dict of at least {MIN_DATA_SETS} data sets, or leave method out."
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
