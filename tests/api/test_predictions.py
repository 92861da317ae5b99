"""Probabilities under every loss, and the warnings about rows to predict for."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import pbnstats as pb
from pbnstats.datasets import make_pu
from tests.helpers import FORMULA, LOSSES, close, simulate

GRID = pd.DataFrame({"x1": np.linspace(-1.5, 3, 40), "x2": 0.0})


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("method", ["nnpu", "pn"])
def test_every_loss_gives_probabilities_and_keeps_its_classes(method, loss, tmp_path):
    rows = make_pu(distance=1.5, prior=0.4, n_positive=1500, n_unlabeled=4000)
    if method == "pn":
        rows = simulate(0, 1500, 1500, columns=1).assign(x2=rows["x2"][:3000])
    res = getattr(pb, method)(FORMULA, rows, prior=0.4, loss=loss, n_boot=0)
    probability = res.predict(GRID)
    assert np.abs(probability - expit(logit(0.4) + 1.125 - 1.5 * GRID["x1"])).mean() < 0.04
    assert (probability >= 0.5).equals(res.predict(GRID, "linear") >= 0)
    res.save(tmp_path / "fit.pbn", data=False)
    close(pb.load(tmp_path / "fit.pbn").predict(GRID), probability)


@pytest.fixture(scope="module", params=[True, False], ids=["with rows", "without"])
def res(request, tmp_path_factory):
    rows = simulate(0, 200, 200).assign(weight=lambda rows: 75 + 12 * rows["x2"])
    path = tmp_path_factory.mktemp("saved") / "fit.pbn"
    pb.pn("label ~ x1 + weight", rows, n_boot=20).save(path, data=request.param)
    return pb.load(path)


@pytest.fixture(scope="module")
def new():
    return simulate(1, 100, 100).assign(weight=lambda rows: 75 + 12 * rows["x2"])


@pytest.mark.parametrize("how", ["predict", "get_prediction", "augment"])
def test_many_unscored_rows_are_counted_by_column(res, new, how):
    gaps = new.assign(x1=new["x1"].mask(new.index % 5 == 0))
    with pytest.warns(
        pb.FitWarning, match=r"40 rows lack an input, out of 200.*x1 \(40\)"
    ) as caught:
        getattr(res, how)(gaps)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("column", "factor"), [("weight", 2.2), ("weight", 1e-3), ("x1", 12), ("x1", 0.01)]
)
def test_a_column_in_other_units_is_named(res, new, column, factor):
    with pytest.warns(pb.FitWarning, match=rf"training rows: '{column}'[^;]* in \d+ rows\. "):
        res.predict(new.assign(**{column: factor * new[column]}))


def test_ordinary_rows_get_no_warning(res, new):
    one_gap = new.assign(x1=new["x1"].mask(new.index == 0))
    for rows in new, one_gap, new[:1], new[100:], new.assign(x1=0.0), new.assign(x1=new["x1"] + 2):
        assert not res.predict(rows).attrs.get("notes")


@pytest.mark.parametrize("seed", range(10))
def test_skewed_and_sparse_columns_get_no_warning(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.lognormal(0, 2, 400), rng.poisson(0.05, 400), rng.standard_t(2, 400)])
    res = pb.pn(x[:100], np.arange(100) % 2, n_boot=0)
    assert not res.predict(x[100:]).attrs.get("notes")


@pytest.mark.parametrize("seed", range(6))
def test_test_rows_are_read_alike_with_and_without_the_training_rows(seed, tmp_path):
    res = pb.pu(FORMULA, make_pu(distance=1, rng=seed), prior=0.4, n_boot=0)
    res.save(tmp_path / "fit.pbn", data=False)
    labelled = simulate(seed, 1200, 1800, columns=1, distance=1).assign(x2=0.0)
    unlabeled = make_pu(distance=1, n_positive=1200, n_unlabeled=3000, rng=seed + 10)
    for test, negatives in (labelled, True), (unlabeled, False):
        expected = res.evaluate(test, negatives=negatives).table
        close(res.evaluate(test).table, expected)
        close(pb.load(tmp_path / "fit.pbn").evaluate(test).table, expected)
