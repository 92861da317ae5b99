"""A study leaves out, for all methods, the rows with a level that the training rows lack."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import pbnstats as pb
from pbnstats.datasets import make_situation
from pbnstats.estimators import PNClassifier

from ..helpers import codes, note_text, simulate

WITH_G = "label ~ x1 + g"


def with_codes(rows):
    return rows.assign(code=rows["g"].map(ord), high=rows["x2"] > 0)


def draw(rng, keep_new=True):
    """Return test rows of which one is incomplete, and three have either of two new levels."""
    train, test = simulate(rng), simulate(rng, 40, 40)
    test.loc[[0, 1, 70], "g"] = ["y", "z", "z"]
    test.loc[5, "x1"] = np.nan
    return with_codes(train), with_codes(test if keep_new else test.drop([0, 1, 70]))


def assert_scored_without_new_levels(methods, formula):
    run = partial(pb.study, methods, formula=formula, prior=0.5, n_trials=2, metric="brier")
    found = run(draw)
    assert found.failures.empty
    pd.testing.assert_frame_equal(found.scores, run(partial(draw, keep_new=False)).scores)
    assert found.dropped[["missing", "unseen"]].to_numpy().tolist() == [[1, 3], [1, 3]]
    assert "6 in 2 of 2 trials, and at most 3" in note_text(found, "unseen-levels")


@pytest.mark.parametrize("term", ["g", "factor(code)", "x2:g", "interaction(g, high)"])
def test_every_kind_of_term_and_method(term):
    methods = {
        "function": pb.pbn,
        "classifier": LogisticRegression(),
        "pipeline": make_pipeline(StandardScaler(), PNClassifier()),
        "without the factor": lambda train: pb.pn("label ~ x1", train),
    }
    assert_scored_without_new_levels(methods, f"label ~ x1 + {term}")


def test_a_pipeline_that_encodes_the_levels_itself():
    columns = make_column_transformer((OneHotEncoder(), ["g"]), ("passthrough", ["x1"]))
    encoding = partial(pb.pn, model=make_pipeline(columns, LogisticRegression()))
    assert_scored_without_new_levels({"a": encoding, "b": partial(pb.pn, "label ~ x1")}, WITH_G)


def test_a_level_must_be_in_the_training_rows_of_every_method(tmp_path):
    rows = simulate(0, 200, 200)
    rows.loc[::20, "g"] = list("pqrstuvwxy") * 2
    splits = []

    def spy(train, split):
        splits.append(split)
        return pb.pn(WITH_G, train)

    labels = {"a": "pu", "b": "pn"}
    run = partial(pb.study, dict.fromkeys(labels, spy), rows, labels=labels, prior=[0.3, 0.5])
    found = run(n_trials=2, checkpoint=tmp_path / "file")
    unseen = np.array([~test["g"].isin(train["g"]) for train, test in splits]).reshape(4, 2, -1)
    expected = unseen.any(axis=1).sum(axis=1)
    assert (expected > unseen.sum(axis=2).max(axis=1)).any()
    assert found.failures.empty
    assert found["prior = 0.5"].dropped["unseen"].tolist() == expected[1::2].tolist()
    resumed = run(n_trials=2, checkpoint=tmp_path / "file")
    assert len(splits) == 8
    assert resumed.dropped.equals(found.dropped)
    assert str(resumed) == str(found)


def test_validation_rows():
    validation = simulate(1, 60, 0)
    validation.loc[:1, "g"] = "z"

    def split(rng):
        parts = {"train": simulate(rng), "validation": validation, "test": simulate(rng)}
        return replace(make_situation(1, n_positive=9, n_test=9), **parts)

    fit = partial(pb.pbn, phi=0.2)
    methods = {
        "without": partial(fit, validation=validation[2:]),
        "partial": partial(fit, validation=validation),
        "split": lambda train, split: fit(WITH_G, train, prior=0.5, validation=split.validation),
    }
    found = pb.study(methods, split, formula=WITH_G, n_trials=2, metric="brier")
    assert found.failures.empty
    assert found.scores.nunique(axis=1).tolist() == [1, 1]
    assert found.dropped["unseen_validation"].tolist() == [2, 2]
    assert "unseen-validation-levels" in codes(found)


@pytest.mark.parametrize("method", [pb.pn, LogisticRegression()])
def test_test_rows_with_only_new_levels_are_refused_by_name(method):
    def new_sites(rng):
        return simulate(rng), simulate(rng).assign(g="z")

    with pytest.raises(ValueError, match="level of 'g' that the training rows lack"):
        pb.study({"a": method, "b": method}, new_sites, formula=WITH_G, n_trials=2)
