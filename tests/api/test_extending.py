"""A new method and a new learner, each defined here alone, work throughout the package."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import pbnstats as pb
from pbnstats._api.fitting import fit_call, fits
from pbnstats._api.setup import Problem, Setup
from pbnstats._api.spec import METHODS
from pbnstats._cli.main import main
from pbnstats._frame.sample import OTHER, POSITIVE, shares
from pbnstats._io.record import Record
from pbnstats._learners.base import LEARNERS, FittedModel, Learner, PathFit, register
from pbnstats._methods.base import NEGATIVES, POSITIVES, Method
from pbnstats._model_selection.folds import cross_fit
from pbnstats._model_selection.out_of_fold import held_out_positives, held_out_risk

from .. import helpers
from ..helpers import FORMULA, close, family, simulate


@pytest.fixture
def costly():
    """A method: logistic regression in which missing a positive costs `cost` false alarms."""

    @dataclass(frozen=True)
    class Costly(Method):
        name = "costly"
        title = "Cost-weighted classification"
        roles = (POSITIVES, NEGATIVES)

        cost: float = 1.0

        def weights(self, counts, sigma, k):
            share = shares(counts.times)
            return self.cost * share * (counts.role == POSITIVE), share * (counts.role == OTHER)

        @property
        def summary_rows(self):
            return (("Cost of a miss", f"{self.cost:g}"),)

        def record(self, prior):
            return Record(self.name, cost=self.cost)

        @classmethod
        def from_record(cls, record):
            return cls(cost=record.number("cost"))

    class CostlySetup(Setup):
        method = Costly

        def problem(self, frame):
            return Problem(frame, Costly(cost=self.arguments["cost"]), self.settings)

    @fits(CostlySetup)
    def costly(formula, data, *, cost=2.0, model="linear", alpha=None, n_boot=20):
        return fit_call("costly", locals())

    yield costly
    METHODS.pop("costly", None)


@pytest.fixture
def centroids():
    """A learner: the log-odds of two round normal clouds, centred by the method's weights."""

    @dataclass(frozen=True)
    class CentroidModel(FittedModel):
        centres: np.ndarray
        level: float

        def __call__(self, matrix):
            to_positive, to_negative = ((matrix.x[:, None] - self.centres) ** 2).sum(axis=2).T
            return self.level + (to_negative - to_positive) / 2

        def shifted(self, amount):
            return replace(self, level=self.level + amount)

        def describe(self, features):
            return "two centroids"

        def figures(self):
            return "value", {"distance": np.linalg.norm(self.centres[0] - self.centres[1])}

        def record(self):
            return Record("centroids", centres=self.centres, level=self.level)

        @classmethod
        def from_record(cls, record, width):
            return cls(record.array("centres", (2, width)), record.number("level"))

    @register
    class Centroids(Learner):
        name = "centroids"
        model_class = CentroidModel

        def path(self, task):
            sample, counts = task.sample, task.sample.counts()
            for k in task.settings.path:

                def fit(counts, k=k):
                    weights = np.vstack(task.method.weights(counts, task.sigma, k))
                    totals = weights.sum(axis=1)
                    centres = weights @ sample.x / totals[:, None]
                    return CentroidModel(centres, float(np.log(totals[0] / totals[1])))

                def fit_and_score(fold, rows, fit=fit):
                    return None, fit(counts.without(fold))(sample)[rows]

                scores = cross_fit(fit_and_score, task.splitter.folds())
                risk = held_out_risk(scores, counts, task.method, task.settings.loss, task.sigma)
                held_out = held_out_positives(scores, counts)
                yield PathFit(k, fit(counts), np.array([True]), held_out, risk)

    yield
    LEARNERS.pop("centroids", None)


def assert_survives_saving(res, new, folder):
    for data in True, False:
        res.save(folder / "fit.pbn", data=data)
        loaded = pb.load(folder / "fit.pbn")
        assert str(loaded.summary(verbose=True)) == str(res.summary(verbose=True))
        assert loaded.predict(new).equals(res.predict(new))
    res.save(folder / "fit.pbn", data=True)
    assert pb.load(folder / "fit.pbn").update().predict(new).equals(res.predict(new))


def test_a_new_method(costly, data, tmp_path, capsys):
    res = costly(FORMULA, data, cost=3, alpha=0)
    x, weights = sm.add_constant(data[["x1", "x2"]]), 1 + 2 * data["label"]
    close(
        res.params,
        sm.GLM(data["label"], x, sm.families.Binomial(), var_weights=weights).fit().params,
    )
    summary = " ".join(str(res.summary()).split())
    assert summary.startswith("Cost-weighted classification")
    assert "Cost of a miss: 3" in summary
    assert "from 20 bootstrap replicates" in summary
    assert_survives_saving(res, data, tmp_path)
    assert_survives_saving(
        costly(FORMULA, data, model="rbf").update(model="linear"), data, tmp_path
    )
    res.report(tmp_path / "fit.html")

    data.to_csv(tmp_path / "rows.csv", index=False)
    main(["fit", FORMULA, str(tmp_path / "rows.csv"), "--method", "costly"])
    assert "Cost of a miss" in capsys.readouterr().out


@pytest.mark.usefixtures("centroids")
@pytest.mark.parametrize("method", helpers.METHODS)
def test_a_new_learner_serves_every_weighted_risk(method, tmp_path):
    fit, rows, test = family(method)
    if method == "pu":  # its weights alone would give a model of which rows are labelled
        with pytest.raises(ValueError, match="cannot fit a likelihood"):
            fit(rows, model="centroids")
        return
    res = fit(rows, model="centroids")
    assert (res.predict(test, "class") == test["label"]).mean() > 0.75
    assert "two centroids" in str(res.summary())
    assert "distance" in res.summary().as_csv()
    assert_survives_saving(res, test, tmp_path)
    with pytest.raises(ValueError, match="has no coefficients"):
        res.conf_int()


@pytest.mark.usefixtures("centroids")
def test_a_new_learner_is_the_closed_form_and_is_calibrated(data, tmp_path):
    x = data[["x1", "x2"]]
    x = (x - x.mean()) / x.std(ddof=0)
    negative, positive = x.groupby(data["label"]).mean().to_numpy()
    expected = (x - (positive + negative) / 2) @ (positive - negative) + np.log(150 / 60)
    close(pb.pn(FORMULA, data, model="centroids").predict(which="linear"), expected)

    rows, fresh = simulate(1, 1500, 300), simulate(2, 20_000, 0)
    for unseen in "near", "anywhere":
        options = {"prior": 0.5, "phi": 0.2, "k": [0.5, 1, 2], "unseen": unseen}
        res = pb.pbn(FORMULA, rows, model="centroids", **options)
        close((res.predict(fresh, "class") == 0).mean(), 0.2, atol=0.03)  # 3 SE of 1,500 positives
    assert len(res.k_profile) == 3
    res.report(tmp_path / "fit.html", sensitivity=res.sensitivity(phi=[0.1]))


@pytest.mark.usefixtures("centroids")
def test_a_release_without_them_says_to_upgrade(costly, data, tmp_path):
    costly(FORMULA, data, model="centroids").save(tmp_path / "fit.pbn", data=True)
    assert isinstance(pb.load(tmp_path / "fit.pbn").predict(), pd.Series)
    for registry, name in (LEARNERS, "centroids"), (METHODS, "costly"):
        del registry[name]
        with pytest.raises(
            ValueError, match=f"'{name}', which this release does not know. Upgrade"
        ):
            pb.load(tmp_path / "fit.pbn")
