"""The loss that nnpu takes when none is asked for."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu, norm

import pbnstats as pb

from ..helpers import close, codes, note_text, notes

FORMULA = "label ~ x1 + x2"


def rows(prior, distance=1.5, seed=0, n_unlabeled=2000):
    sizes = {"n_positive": 200, "n_unlabeled": n_unlabeled}
    return pb.datasets.make_pu(prior=prior, distance=distance, rng=seed, **sizes)


def loss_of(res):
    return res.glance()["loss"].item()


def auc(res, distance):
    x1, x2 = np.random.default_rng(99).standard_normal((2, 1000))
    positives, negatives = (res.predict({"x1": x1 + by, "x2": x2}) for by in (0, distance))
    return mannwhitneyu(positives, negatives).statistic / 1000**2


@pytest.mark.parametrize("model", ["linear", "rbf"])
@pytest.mark.parametrize(("prior", "distance", "gap"), [(0.02, 1.5, 0.03), (0.96, 3, 0.2)])
def test_a_fit_ranks_at_an_extreme_prior(model, prior, distance, gap):
    fits = [pb.nnpu(FORMULA, rows(prior, distance, s), prior=prior, model=model) for s in range(3)]
    best = norm.cdf(distance / np.sqrt(2))
    assert np.mean([auc(res, distance) for res in fits]) > best - gap
    assert all(np.ptp(res.predict()) > 0.05 for res in fits)


@pytest.mark.parametrize(
    ("prior", "loss"), [(0.15, "logistic"), (0.2, "sigmoid"), (0.9, "sigmoid"), (0.91, "squared")]
)
def test_the_default_is_the_fit_with_that_loss_and_says_so(prior, loss, tmp_path):
    res = pb.nnpu(FORMULA, rows(prior, 4, n_unlabeled=400), prior=prior, n_boot=0)
    asked = res.update(loss=loss)
    assert res.params.equals(asked.params)
    assert ("default-loss" in codes(res)) == (loss != "sigmoid")
    assert loss == "sigmoid" or f"{loss} loss" in note_text(res, "default-loss")
    assert "default-loss" not in codes(asked)
    res.save(tmp_path / "fit.pbn", data=True)
    assert notes(pb.load(tmp_path / "fit.pbn")) == notes(res)


def test_the_rule_runs_again_unless_a_loss_was_asked_for():
    res = pb.nnpu(FORMULA, rows(0.1, 4, n_unlabeled=400), prior=0.3, n_boot=0)
    assert loss_of(res.update(prior=0.1)) == "logistic"
    assert loss_of(res.update(prior="estimate")) == "logistic"
    assert loss_of(res.update(prior=0.1, solver="newton")) == "logistic"
    assert loss_of(res.update(prior=0.1, loss="sigmoid")) == "sigmoid"
    with pytest.raises(ValueError, match="cannot fit the sigmoid"):
        res.update(solver="newton")


def test_a_network_keeps_the_sigmoid_at_a_high_prior():
    pytest.importorskip("torch")
    options = {"model": "mlp", "training": pb.Training(epochs=1, hidden=[8])}
    for prior, loss in (0.05, "logistic"), (0.95, "sigmoid"):
        assert loss_of(pb.nnpu(FORMULA, rows(prior), prior=prior, **options)) == loss


def test_the_estimator_has_the_same_default():
    estimators = pytest.importorskip("pbnstats.estimators", exc_type=ImportError)
    data = rows(0.02)
    model = estimators.NNPUClassifier(0.02).fit(data[["x1", "x2"]], data["label"])
    assert auc(model.results_, 1.5) > 0.8


def test_sensitivity_keeps_the_loss_of_the_fit():
    rows = pb.datasets.make_pu(prior=0.2)
    table = pb.nnpu("label ~ .", rows, prior=0.2).sensitivity(prior=[0.1], n_boot=0).coefficients
    expected = pb.nnpu("label ~ .", rows, prior=0.1, loss="sigmoid").params
    close(table.query("value == 0.1")["estimate"], expected)
