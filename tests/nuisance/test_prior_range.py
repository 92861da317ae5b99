"""The range of an estimated prior, and what is claimed when the positives are biased."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import pbnstats as pb
from pbnstats.datasets import make_pu
from tests.helpers import (
    FORMULA,
    codes,
    family,
    note_text,
    real_data,
    simulate,
    warning_codes,
    words,
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("distance", "prior", "widest"), [(1, 0.3, 0.65), (2, 0.1, 0.2), (3, 0.02, 0.06), (5, 0.7, 0.3)]
)
def test_the_range_covers_the_prior_whatever_the_overlap(distance, prior, widest):
    samples = (make_pu(distance=distance, prior=prior, n_positive=500, rng=s) for s in range(40))
    low, high = np.transpose([pb.estimate_prior(FORMULA, rows).conf_int() for rows in samples])
    assert np.mean((low <= prior) & (prior <= high)) >= 0.9
    assert np.mean(high - low) < widest


@pytest.mark.slow
def test_the_range_covers_a_low_prior_when_an_input_has_an_exponential_tail():
    held = []
    for rng in map(np.random.default_rng, range(20)):
        label = np.arange(2500) < 500
        x = rng.gumbel(size=(2500, 2))
        x[:, 0] += 2 * (label | (rng.random(2500) < 0.1))
        low, high = pb.estimate_prior(x, 1 * label).conf_int()
        held.append(low <= 0.1 <= high)
    assert np.mean(held) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("design", ["single", "clusters"])
def test_the_range_allows_for_the_sampling_design(design):
    held = []
    for rng in map(np.random.default_rng, range(40)):
        cluster = np.arange(2400) // 20
        if design == "single":
            truth = rng.random(2400) < 0.4
            label, options = truth & (rng.random(2400) < 0.5), {"sampling": "single"}
        else:  # a cluster is all of one class
            label, options = cluster < 30, {"groups": cluster}
            truth = label | (rng.random(120) < 0.4)[cluster]
        x = rng.normal(size=(2400, 2)) + 2.5 * truth[:, None]
        low, high = pb.estimate_prior(x, label, **options).conf_int()
        held.append(low <= 0.4 <= high)
    assert np.mean(held) >= 0.9


def test_an_estimate_under_overlap_is_called_an_upper_bound():
    near, far = (pb.estimate_prior(FORMULA, make_pu(distance=distance)) for distance in (1, 5))
    assert "upper bound" in str(near)
    assert "upper bound" not in str(far)
    assert (
        far.conf_int(0.01)[0] < far.conf_int(0.2)[0] < far.conf_int(0.2)[1] < far.conf_int(0.01)[1]
    )


@pytest.mark.parametrize("distance", [0.01, 0.5])
def test_classes_that_are_alike_do_not_identify_the_prior(distance):
    for seed in range(4):
        rows = make_pu(distance=distance, prior=0.3, n_positive=200, n_unlabeled=400, rng=seed)
        with warnings.catch_warnings(action="ignore"):  # the estimate may be at 1
            assert pb.estimate_prior(FORMULA, rows).conf_int()[0] < 0.3


def test_pubn_takes_a_rho_that_only_a_lower_prior_than_its_estimate_allows():
    rows = make_pu(distance=0.7, prior=0.6)
    labelled = simulate(0, columns=1, distance=0.7).assign(x2=rows["x2"][:210])
    res = pb.pubn(FORMULA, labelled, unlabeled=rows[300:], prior="estimate", rho=0.35, n_boot=0)
    assert res.prior > 0.65
    assert np.isfinite(res.evaluate().table).all(axis=None)


def test_a_table_of_counts_gives_a_range():
    rows = pd.DataFrame({"label": [1, 0, 0], "x": [1, 1, 0], "n": [500, 400, 600]})
    low, high = pb.estimate_prior("label ~ x", rows, weights="n").conf_int()
    assert 0.3 < low < 0.4 < high < 0.45


@pytest.mark.slow
def test_an_estimated_prior_carries_its_range_into_every_result():
    rows = make_pu(distance=1, prior=0.3, n_positive=2000, n_unlabeled=8000)
    res = pb.pu(FORMULA, rows, prior="estimate", n_boot=40)
    assert res.prior > 0.4
    ends, truth = res.conf_int(), [logit(0.3) + 0.5, -1, 0]
    assert ((ends[0] < truth) & (truth < ends[1])).all()

    rng = np.random.default_rng(1)
    label = 1 * (rng.random(50_000) < 0.3)
    test = pd.DataFrame(rng.normal(size=(50_000, 2)), columns=["x1", "x2"]).assign(label=label)
    test["x1"] += 1 - label
    known, found = res.evaluate(test, prior=0.3, negatives=True).table, res.evaluate().table
    assert known["estimate"].between(found["conf.low"], found["conf.high"]).all()

    flexible = pb.pu(FORMULA, rows, prior="estimate", model=LogisticRegression())
    claim = re.search(r"Estimated accuracy: (\S+) to (\S+) ", words(flexible.summary()))
    assert float(claim[1]) < np.mean(flexible.predict(test, "class") == label) < float(claim[2])


def test_the_estimator_of_the_prior_is_named_only_in_the_verbose_summary():
    found = pb.estimate_prior("label ~ .", pb.datasets.make_pu(prior=0.3))
    assert "Intervals:" in str(found)
    assert "best-bin" not in str(found)
    assert "best-bin" in str(found.summary(verbose=True))


@pytest.mark.parametrize("method", ["pu", "upu", "nnpu", "pubn"])
def test_every_summary_states_the_sampling_that_it_assumes(method):
    make, rows, _ = family(method)
    text = note_text(make(rows, n_boot=0), "fair-positives")
    assert "random sample of all positives" in text
    assert "the unlabeled rows are a random sample of the whole population" in text
    if method != "pubn":
        single = make(rows, prior=0.6, sampling="single", n_boot=0)
        assert "all the rows together" in note_text(single, "fair-positives")


def shifted(by):
    """Return labelled positives that lie `by` beyond the unlabeled rows' positives."""
    rows = make_pu(distance=4, prior=0.4, n_positive=600, n_unlabeled=2500)
    return rows.assign(x2=rows["x2"] + by * rows["label"])


def test_a_contradicted_prior_gets_no_estimated_accuracy():
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.pu(FORMULA, shifted(2), prior=0.4, model=LogisticRegression())
    assert warning_codes(caught, res) == {"prior-contradicted"}
    assert "Estimated accuracy" not in str(res.summary())
    advice = note_text(res, "prior-contradicted")
    assert "positives may not be a random sample" in advice
    assert "'estimate'" not in advice
    with pytest.raises(ValueError, match="known negatives"):
        res.evaluate()


def test_a_range_is_contradicted_only_if_all_of_it_is():
    res = pb.pu(FORMULA, shifted(0), prior=(0.35, 0.9), model=LogisticRegression())
    assert "Estimated accuracy" in str(res.summary())


def test_test_rows_that_contradict_the_prior_widen_the_intervals():
    res = pb.pu(FORMULA, make_pu(prior=0.4), prior=0.4, n_boot=0)
    test = make_pu(prior=0.1, rng=1)
    right = res.evaluate(test, prior=0.1, negatives=False).table["estimate"]
    with pytest.warns(pb.FitWarning):
        found = res.evaluate(test, negatives=False).table
    assert right.between(found["conf.low"], found["conf.high"]).all()


@pytest.mark.parametrize("method", [pb.pu, pb.nnpu])
def test_the_prior_is_not_estimated_from_positives_unlike_the_batch(method):
    with pytest.raises(ValueError, match="not a random sample"):
        method(FORMULA, shifted(3.5), prior="estimate")


def test_estimate_prior_warns_of_such_positives_and_not_of_rare_ones():
    with pytest.warns(pb.FitWarning) as caught:
        found = pb.estimate_prior(FORMULA, shifted(3.5))
    assert warning_codes(caught, found) == {"no-positives-found"}
    rare = make_pu(distance=4, prior=0.01, n_unlabeled=5000)
    low, high = pb.pu(FORMULA, rare, prior="estimate", n_boot=0).prior_range
    assert low < 0.01 < high < 0.03


@pytest.mark.slow
def test_shifted_network_traffic_gets_no_claim():
    rows = pd.read_csv(real_data("nsl_kdd.csv")).drop(columns="kind")
    old, new = (rows[rows["part"] == part].drop(columns="part") for part in ("train", "test"))
    with pytest.raises(ValueError, match="not a random sample"):
        pb.pbn("normal ~ .", old, prior=0.44, n_boot=0).adapt(new, prior="estimate")


def applicants(seed, n):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n, 2)), columns=["x1", "x2"])
    return rows.assign(label=1 * (rng.random(n) < expit(rows["x1"] + 0.5 * rows["x2"])))


@pytest.mark.slow
def test_rows_that_were_selected_on_the_inputs_get_a_warning():
    everyone, batch = applicants(0, 3000), applicants(1, 1000)
    accepted = everyone[everyone["x1"] + applicants(2, 3000)["x1"] > 0]
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.pn(FORMULA, accepted, prior=0.5, n_boot=0).adapt(batch)
    assert "selected-on-inputs" in warning_codes(caught, res)
    by_class = everyone[(everyone["label"] == 1) | (everyone.index % 2 == 0)]
    fair = pb.pn(FORMULA, by_class, prior=0.5, n_boot=0).adapt(batch)
    assert "selected-on-inputs" not in codes(fair)
