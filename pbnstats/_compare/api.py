"""The comparing functions."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._api.results import Results
from .._core import options
from .._formula.names import caller_names
from .._formula.rewriting import BoundText
from .._inference.metrics import METRICS
from .._inputs.tables import is_table
from .._methods.base import METHODS
from .._results.unlabeled import takes_unlabeled
from .comparison import Comparison
from .contest import MIN_TRIALS, TESTS, Rules
from .fitted import compare_fits
from .runner import gather, run_trials
from .scores import compare_scores, read_scores
from .sources import biased_splits, generators
from .trial import Plan

#: The share of a frame's rows that a study holds out by default.
_TEST_SIZE = 0.3


@options.spell_checked
def compare(
    scores: pd.DataFrame | Mapping[Any, Any],
    *,
    test: pd.DataFrame | None = None,
    by: str | None = None,
    method: str = "paired",
    test_ratio: float | None = None,
    lower_is_better: bool = False,
    prior: float | None = None,
    negatives: bool = False,
    metric: str = "accuracy",
    reference: Hashable | None = None,
    adjust: str | None = None,
    alpha: float = 0.05,
) -> Comparison:
    """Compare methods by their scores over trials, or fitted models on test rows.

    Parameters
    ----------
    scores : DataFrame or dict
        A column per method and a row per trial; or a dict of fits, by name.
    test : DataFrame, optional
        For fits: labelled rows that none of them was fitted to, with negatives of every kind.
    by : str, optional
        For scores: a column of settings. Each is compared on its own, and all share one table.
    method : {"paired", "welch", "corrected", "wilcoxon"}
        For scores: the paired t-test; Welch's, for unpaired trials; Nadeau and Bengio's, for
        trials that resample one data set; or the signed-rank test.
    test_ratio : float, optional
        For the corrected test: test rows per training row, such as 1/9 in 10-fold
        cross-validation.
    lower_is_better : bool
        For scores: true of an error rate or a loss.
    prior : float, optional
        For fits: give the accuracy at this share of positives, not at that of `test`.
    negatives : bool
        For PU fits: state that the test rows that are not positive are known negatives. Otherwise
        they are refused if they look like the unlabeled rows of a fit.
    metric : {"accuracy", "fnr", "fpr", "auc"}
        For fits: which metric decides ``best`` and ``equivalent``. All four are tested.
    reference : optional
        A method to test the others against, in place of the best.
    adjust : {"holm"}, optional
        Adjust the p values for the number of pairs.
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
    """
    if isinstance(test, str):
        raise TypeError(f"test= takes labelled rows. To choose a test, write method={test!r}.")
    method = options.choice("method", method, TESTS)
    metric = options.choice("metric", metric, METRICS)

    entries = scores.values() if isinstance(scores, Mapping) else ()
    is_fit = [isinstance(entry, Results) for entry in entries]
    if test is not None or any(is_fit):
        if test is None or not is_fit or not all(is_fit):
            raise TypeError(
                "To compare fitted models, write compare({name: fit, ...}, test=frame)."
            )
        options.only_for("scores", by=by, method=method != "paired", test_ratio=test_ratio)
        options.only_for("scores", lower_is_better=lower_is_better)
        rules = Rules.checked(alpha, adjust, reference, list(scores))
        prior = None if prior is None else options.number("prior", prior, 0, 1)
        negatives = options.flag("negatives", negatives)
        return compare_fits(scores, test, prior, negatives, metric, rules)

    options.only_for("fitted models", prior=prior, negatives=negatives, metric=metric != "accuracy")
    if method == "corrected":
        ratio = options.number("test_ratio (test rows per training row)", test_ratio, 0, np.inf)
    else:
        options.only_for("method='corrected'", test_ratio=test_ratio)
        ratio = 0.0
    tables = read_scores(scores, by)
    first_table = next(iter(tables.values()))
    rules = Rules.checked(alpha, adjust, reference, list(first_table.columns))
    lower_is_better = options.flag("lower_is_better", lower_is_better)
    return compare_scores(tables, method, dict.fromkeys(tables, ratio), lower_is_better, rules)


@options.spell_checked
def study(
    methods: Mapping[Any, Any],
    data: pd.DataFrame | Callable[..., Any] | Mapping[Any, Callable[..., Any]],
    *,
    formula: str = "label ~ .",
    positive: Any = None,
    prior: float | None = None,
    kind: str | None = None,
    seen: Any = None,
    test_size: float = _TEST_SIZE,
    n_trials: int = 20,
    metric: str = "accuracy",
    method: str | None = None,
    reference: Hashable | None = None,
    adjust: str | None = None,
    alpha: float = 0.05,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Fit each method to biased samples, score it on unbiased ones, and compare them.

    In a trial all methods get the same rows. A failure is recorded in ``failures`` and noted in
    the summary, and the study goes on. After Ctrl-C it warns, and returns the trials done.

    Parameters
    ----------
    methods : dict
        By name: `pbn`, `pn`, or a ``functools.partial`` of one, which is given `formula`,
        `positive` and `prior` unless it sets them; a function from the training frame to a fit,
        which also gets the generator's whole output if it has a parameter ``split``; or a
        scikit-learn classifier, which is fitted to the formula's columns.
    data : DataFrame, function, or dict of functions
        Rows that hold every kind of negative; or a function of ``rng`` that returns
        ``(train, test)`` or a `datasets.Split`; or one such function for each setting.
    formula : str
    positive : optional
        As in `pbn`. A dot leaves out `kind`.
    prior : float, optional
        The share of positives that methods are told, and that accuracy is weighted to. By
        default that of the Split or of the test rows.
    kind : str
        For a frame: the column that holds each negative's kind.
    seen : list or dict, optional
        For a frame: the settings. Each is a kind, or a list of kinds, that training negatives
        are limited to; a dict names them. By default each kind alone, then all together.
    test_size : float
        For a frame: the share of the positives, and of each kind, held out in a trial.
    n_trials : int
        Trials in each setting.
    metric : {"accuracy", "fnr", "fpr", "auc"}
        The score.
    method : {"paired", "welch", "corrected", "wilcoxon"}, optional
        By default the corrected t-test if trials share rows, and otherwise the paired one.
    reference, adjust, alpha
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
    """
    _check_methods(methods)
    rules = Rules.checked(alpha, adjust, reference, list(methods))
    n_jobs = options.jobs(n_jobs)
    n_trials = options.whole("n_trials", n_trials, MIN_TRIALS)
    plan = Plan(
        methods=dict(methods),
        formula=BoundText.of(formula, caller_names()),
        positive=positive,
        prior=None if prior is None else options.number("prior", prior, 0, 1),
        metric=options.choice("metric", metric, METRICS),
        seed=options.seed(rng),
    )
    method = None if method is None else options.choice("method", method, TESTS)

    one_frame = is_table(data)
    if one_frame:
        _refuse_pu_methods(methods)
        test_size = options.number("test_size", test_size, 0, 1)
        sources = biased_splits(data, plan.formula, positive, kind, seen, test_size)
    else:
        options.only_for("a DataFrame", kind=kind, seen=seen, test_size=test_size != _TEST_SIZE)
        sources = generators(data)

    outcomes = run_trials(plan, sources, n_trials, n_jobs, progress, checkpoint)
    comparison = gather(plan, outcomes, method, one_frame, rules)
    problems = []
    if any(np.mean([o.looks_unlabeled for o in trials]) > 0.5 for trials in outcomes.values()):
        problems.append(
            "The test rows that are scored as negatives look like unlabeled rows. If they are, the "
            "scores are wrong: have the generator give the test rows their true labels."
        )
    n_done = min(len(trials) for trials in outcomes.values())
    if n_done < n_trials:
        problems.append(
            f"The study was interrupted, and has only {n_done} of its {n_trials} trials."
        )
    for problem in problems:
        options.warn(problem)
    notes = (*problems, *comparison._notes)
    return replace(comparison, _notes=notes, _interrupted=n_done < n_trials)


def _check_methods(methods: Any) -> None:
    if not isinstance(methods, Mapping):
        raise TypeError("methods must be a dict, such as {'PbN': pb.pbn, 'PN': pb.pn}.")
    for name, method in methods.items():
        if isinstance(method, type) or not (callable(method) or hasattr(method, "fit")):
            raise TypeError(
                f"The method {name!r} must be a fitting function or a classifier object, such as "
                "pb.pbn or LogisticRegression()."
            )


def _refuse_pu_methods(methods: Mapping[Any, Any]) -> None:
    for_unlabeled = [known.function for known in METHODS.values() if takes_unlabeled(known.method)]
    for name, method in methods.items():
        function = getattr(method, "func", method)  # inside a functools.partial
        if function in for_unlabeled:
            raise ValueError(
                f"{name!r} would take the frame's negatives for unlabeled rows. To study PU "
                "methods, give a generator whose training rows are positive and unlabeled."
            )
