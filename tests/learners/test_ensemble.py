"""The ensemble and a user's classifier, with scores calibrated by the PU likelihood."""

import io
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import pbnstats as pb
from pbnstats._learners.ensemble import growing, logistic
from pbnstats._model_selection import calibration
from pbnstats._optimize.losses import Likelihood

from .. import archives
from ..helpers import close, codes, note_text, warning_codes

PRIOR = 0.4
KINDS = np.array(list("abcdef"))


def population(rng, n, prior=PRIOR):
    """Return rows and their classes. Negatives lie on all sides, in a ring."""
    positive = rng.random(n) < prior
    angle = rng.uniform(0, 2 * np.pi, n)
    ring = 3.5 * np.column_stack([np.cos(angle), np.sin(angle)])
    x = rng.standard_normal((n, 2)) * 0.7 + np.where(positive[:, None], 0, ring)
    rows = pd.DataFrame({"x": x[:, 0], "skewed": np.exp(x[:, 1] / 2)})
    return rows.assign(kind=rng.choice(KINDS, n)), positive


def case_control(seed=0, n_positive=120, n_unlabeled=360, prior=PRIOR):
    rng = np.random.default_rng(seed)
    unlabeled, truth = population(rng, n_unlabeled, prior)
    parts = [population(rng, n_positive, 1)[0].assign(label=1), unlabeled.assign(label=0)]
    return pd.concat(parts, ignore_index=True), np.append(np.ones(n_positive, bool), truth)


def normal_rows(seed, n_positive, n_unlabeled, prior=PRIOR, distance=2.0):
    """Return inputs and labels in which the true log-odds are linear in the first column."""
    rng = np.random.default_rng(seed)
    positive = np.append(np.ones(n_positive, bool), rng.random(n_unlabeled) < prior)
    x = rng.standard_normal((len(positive), 2))
    x[:, 0] += distance * positive
    return x, (np.arange(len(x)) < n_positive).astype(int)


ROWS, TRUTH = case_control()
FRESH, FRESH_TRUTH = population(np.random.default_rng(1), 600)


@pytest.fixture(scope="module")
def res():
    return pb.pu("label ~ .", ROWS, prior=PRIOR, model="ensemble")


def ensemble(rows, formula="label ~ .", **options):
    return pb.pu(formula, rows, **{"prior": PRIOR, "model": "ensemble", **options})


def summary_row(res, name):
    return next(line for line in str(res.summary()).splitlines() if line.startswith(name))


def test_it_learns_a_ring_and_knows_its_accuracy(res):
    accuracy = (res.predict(FRESH, "class") == FRESH_TRUTH).mean()
    assert accuracy > 0.95
    close(float(summary_row(res, "Estimated accuracy").split()[2]), accuracy, atol=0.05)
    close(res.predict()[ROWS["label"] == 0].mean(), PRIOR)
    close(res.fnr, (res.predict(ROWS[ROWS["label"] == 1], "class") == 0).mean())
    weights = list(map(float, re.findall(r"\d\.\d+", note_text(res, "ensemble-weights"))))
    assert len(weights) == 6
    assert min(weights) >= 0
    close(sum(weights), 1, atol=1e-3)
    assert res.aic is None


def test_the_default_summary_leaves_the_weights_to_the_verbose_one(res):
    default, verbose = (" ".join(str(res.summary(verbose=v)).split()) for v in (False, True))
    assert "ensemble of 6 classifiers" in default
    assert "Estimated accuracy" in default
    for detail in "extra trees", "its out-of-fold score":
        assert detail not in default
        assert detail in verbose


def test_a_row_of_the_fit_has_one_score_however_it_is_asked_for(res):
    own = res.predict(which="linear")
    shuffled = ROWS.sample(frac=0.5, random_state=0)
    asked = [
        shuffled[["kind", "skewed", "x"]],
        shuffled.astype({"x": "float32", "skewed": "float32"}),
        pd.read_csv(io.StringIO(shuffled.to_csv()), index_col=0),
        shuffled[:1],
    ]
    for rows in asked:
        assert res.predict(rows, "linear").equals(own[rows.index])
    mixed = res.predict(pd.concat([FRESH[:5], ROWS[:5]]), "linear")
    close(mixed, np.append(res.predict(FRESH, "linear")[:5], own[:5]), atol=1e-9)


@pytest.mark.filterwarnings("ignore:The fit is constant", "ignore:.*just like positives")
def test_a_model_that_learns_by_heart_gives_no_row_away():
    """The inputs are noise. Each unlabeled row comes three times, and some positives twice."""
    unlabeled = ROWS["label"] == 0
    again = ROWS[~unlabeled][:30].assign(label=0)
    rows = pd.concat([ROWS, ROWS[unlabeled], ROWS[unlabeled], again])
    noise = rows.assign(x=np.sin(1e4 * rows["x"]), skewed=np.sin(1e4 * rows["skewed"]))
    tree = DecisionTreeClassifier()
    scores = pb.pu("label ~ .", noise, prior=PRIOR, model=tree).predict(noise[: len(ROWS)])
    close(roc_auc_score(ROWS["label"], scores), 0.5, atol=0.07)


def test_hidden_positives_score_as_fresh_ones_do(res):
    hidden = res.predict(ROWS[TRUTH & (ROWS["label"] == 0)]).mean()
    close(hidden, res.predict(FRESH[FRESH_TRUTH]).mean(), atol=0.04)


def test_the_fit_depends_on_the_seed_and_the_observations_alone(few_trees):
    def scores(rows, new=FRESH, **options):
        return ensemble(rows, "label ~ x + skewed + kind", **options).predict(new[:50], "linear")

    times = 1 + np.arange(len(ROWS)) % 2
    expected = scores(ROWS.assign(n=times), weights="n")
    repeated = ROWS.loc[ROWS.index.repeat(times)].sample(frac=1, random_state=0)
    close(scores(repeated), expected, atol=1e-6)
    assert np.abs(scores(repeated, rng=1) - expected).max() > 0.01

    def in_other_units(rows):
        return rows.assign(x=rows["x"] + 1e9, skewed=rows["skewed"] * 1e6)

    close(
        expit(scores(in_other_units(repeated), in_other_units(FRESH))), expit(expected), atol=0.02
    )


def test_a_table_of_a_few_cells_is_learnt(few_trees):
    """Equal rows cannot all be held out together here. The truth is a chequerboard."""
    cells = pd.MultiIndex.from_product([list("abc"), list("xyz")], names=["a", "b"]).to_frame(False)
    chance = np.where(np.arange(9) % 2, 0.1, 0.9)
    table = cells.assign(labelled=(200 * chance).round(), others=400)
    fit = ensemble(table, "cbind(labelled, others) ~ a + b", prior=chance.mean())
    close(fit.predict(cells), chance, atol=0.07)


def test_a_factor_of_many_levels_counts_in_any_contrast(few_trees):
    rng = np.random.default_rng(0)
    level = np.append(rng.integers(20, size=300), rng.integers(50, size=700))
    rows = pd.DataFrame({"k": [f"k{j * 7 % 50:02}" for j in level], "x": rng.normal(size=1000)})
    rows["label"] = np.arange(1000) < 300
    fit = ensemble(rows, "label ~ k + x")
    assert (fit.predict(rows, "class") == (level < 20)).mean() > 0.97
    close(ensemble(rows, "label ~ x + C(k, Sum)").predict(), fit.predict())


def test_known_negatives_train_the_members_and_stay_out_of_the_likelihood():
    negatives = FRESH[~FRESH_TRUTH][:100]
    fit = pb.pu("label ~ .", ROWS, prior=PRIOR, model=GaussianNB(), negatives=negatives)
    close(sum(clone.class_count_ for clone in fit.module), 4 * np.array([360 + 100, 120]))
    odds = 120 / (PRIOR * 360) * fit.predict(ROWS)
    close(fit.llf, np.log(np.where(ROWS["label"], odds, 1) / (1 + odds)).sum())
    assert summary_row(fit, "Known negatives").endswith("100")


def test_rows_of_a_cluster_are_held_out_together():
    """Each cluster is one point, and has one label at random."""
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(200), 4)
    x = rng.normal(size=(200, 2))[cluster] + 1e-3 * rng.normal(size=(800, 2))
    label, model = cluster < 60, KNeighborsClassifier(3)
    with pytest.warns(pb.FitWarning) as caught:
        apart = pb.pu(x, label, prior=PRIOR, model=model)
    assert warning_codes(caught, apart) == {"prior-contradicted"}
    with pytest.warns(pb.FitWarning, match="just like positives|constant"):
        together = pb.pu(x, label, prior=PRIOR, model=model, groups=cluster)
    assert roc_auc_score(label, apart.predict()) > 0.9
    close(roc_auc_score(label, together.predict()), 0.5, atol=0.12)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(), GaussianNB()], ids=repr)
@pytest.mark.parametrize("sampling", ["case-control", "single"])
def test_any_classifier_gives_the_true_probabilities(model, sampling):
    rng = np.random.default_rng(0)
    x, label = normal_rows(0, 1500, 5000)
    if sampling == "single":
        positive = rng.random(len(x)) < PRIOR
        x = rng.standard_normal(x.shape) + np.outer(positive, [2, 0])
        label = positive & (rng.random(len(x)) < 0.5)
    fit = pb.pu(x, label, prior=PRIOR, model=model, sampling=sampling)
    new = normal_rows(1, 0, 500)[0]
    truth = expit(np.log(PRIOR / (1 - PRIOR)) + 2 * new[:, 0] - 2)
    assert np.abs(fit.predict(new) - truth).mean() < 0.035
    close(float(summary_row(fit, "Estimated accuracy").split()[2]), 0.847, atol=0.03)  # Bayes' rule
    assert len(fit.module) == 5


def test_the_calibrator_maximises_the_likelihood(monkeypatch):
    monkeypatch.setattr(calibration, "_SHRINKAGE", 0.0)
    x, label = normal_rows(0, 200, 600)
    z = np.column_stack([x[:, 0] + x[:, 1], x[:, 0] - x[:, 1], -x[:, 0]])

    def loss(line):
        odds = 200 / (PRIOR * 600) * expit(line[0] + z[:, :2] @ line[1:])
        return np.log1p(odds).sum() - np.log(odds[label == 1]).sum()

    best = minimize(loss, [0, 1, 1], method="Nelder-Mead", tol=1e-9)

    def fitted(scores):
        weights = label * 1.0, 1.0 - label
        start = calibration.Calibrator.average(scores, np.ones(800))
        return start.fit(scores, Likelihood.of(*weights, PRIOR, False), *weights, ridge=0.0)

    found, llf = fitted(z[:, :2])
    close(found.slopes / found.scale, best.x[1:], atol=1e-4)
    close(llf, -best.fun)
    assert fitted(z[:, 2:])[0].slopes == 0  # a score that points the wrong way


def test_copied_trees_give_the_scores_of_scikit_learn(monkeypatch):
    fitted = []
    for kind in ExtraTreesRegressor, HistGradientBoostingClassifier:

        def keep(*args, kind=kind, **options):
            fitted.append(kind(*args, **options))
            return fitted[-1]

        monkeypatch.setattr(growing, kind.__name__, keep)
    x, label = normal_rows(0, 100, 200)
    x, new = x.round(1).astype("f"), normal_rows(1, 0, 40_000)[0].astype("f")
    given = x, label == 1, np.linspace(0.5, 1.5, 300), 0
    forest, boosting = growing.extra_trees(*given), growing.boosted_trees(*given)
    close(forest(new), fitted[0].predict(new), atol=1e-12)
    close(np.ptp(boosting(new) - fitted[1].decision_function(new)), 0, atol=1e-12)


def test_the_linear_member_is_a_ridge_logistic_regression():
    x, label = normal_rows(0, 100, 200)
    weights = np.linspace(0.5, 1.5, 300)

    def objective(coef):
        scores = coef[0] + x @ coef[1:]
        log_loss = weights @ (np.logaddexp(0, scores) - label * scores)
        return log_loss + logistic._LINEAR_RIDGE * coef[1:] @ coef[1:] / 2

    expected = minimize(objective, np.zeros(1 + x.shape[1])).x[1:]
    close(logistic.linear_slopes(x, label == 1, weights), expected, atol=1e-4)


def test_the_prior_is_estimated_from_the_same_scores(few_trees):
    found = pb.estimate_prior("label ~ .", ROWS, model="ensemble")
    low, high = found.conf_int()
    assert low < TRUTH[ROWS["label"] == 0].mean() < high < low + 0.2
    fit = ensemble(ROWS, prior="estimate")
    assert fit.prior == found.estimate
    assert "estimated" in summary_row(fit, "Prevalence")


def test_a_classifier_estimates_the_prior_from_sparse_rows():
    x, label = normal_rows(0, 500, 1500, distance=4)
    x, options = csr_array(x), {"model": LogisticRegression()}
    close(pb.estimate_prior(x, label, **options).estimate, PRIOR, atol=0.04)
    known = normal_rows(1, 300, 200, prior=0, distance=4)
    rows = {"unlabeled": x[500:], "prior": "estimate", "rho": 0.2}
    close(pb.pubn(csr_array(known[0]), known[1], **rows, **options).prior, PRIOR, atol=0.05)


@pytest.mark.filterwarnings("ignore:The fit is constant")
@pytest.mark.parametrize(
    ("truth", "said"), [(0, "at most"), (0.1, "at most"), (0.8, "like"), (1, "like")]
)
def test_rows_that_contradict_the_prior_warn(truth, said):
    samples = (normal_rows(seed, 400, 1000, truth, distance=4) for seed in range(10))
    with pytest.warns(pb.FitWarning, match=f"prior of 0.4.*{said}"):
        fits = [pb.pu(x, label, prior=PRIOR, model=LogisticRegression()) for x, label in samples]
    warned = [fit for fit in fits if "prior-contradicted" in codes(fit)]
    assert sum(said in note_text(fit, "prior-contradicted") for fit in warned) >= 9
    close(np.mean([fit._fit.model.evidence.other_prior for fit in warned]), truth, atol=0.05)


@pytest.mark.parametrize("distance", [1, 2, 4])
@pytest.mark.parametrize("prior", [0.03, 0.4, 0.8])
def test_the_right_prior_gives_no_warning(prior, distance):
    x, label = normal_rows(distance, 300, 1000, prior, distance)
    fit = pb.pu(x, label, prior=prior, model=GaussianNB())
    assert not {"prior-contradicted", "probabilities-off-prior", "large-intercept-shift"} & codes(
        fit
    )


def test_few_rows_warn_and_too_few_are_refused(few_trees):
    with pytest.warns(pb.FitWarning) as caught:
        res = ensemble(ROWS[:160])
    assert warning_codes(caught, res) == {"too-few-to-learn"}
    assert "120 distinct positives and 40 unlabeled" in note_text(res, "too-few-to-learn")
    assert res.predict(FRESH).notna().all()
    with pytest.raises(ValueError, match="2 distinct positives and 360 other"):
        ensemble(ROWS[118:])


def test_far_and_missing_values(res):
    new = pd.DataFrame({"x": [1000, -1e300, np.nan, 0], "skewed": [1, 1, 1, 1e300], "kind": "a"})
    chances = res.predict(new)
    assert np.isnan(chances[2])
    assert chances.dropna().between(0, 0.5).sum() == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pb.nnpu("label ~ .", ROWS, prior=PRIOR, model="ensemble"), r"is for pu\(\)"),
        (lambda: ensemble(ROWS, alpha=0.1), "alpha has no effect"),
        (lambda: ensemble(ROWS, offset="x"), "An offset needs"),
        (lambda: ensemble(ROWS, cov_type="sandwich"), "not valid"),
        (lambda: ensemble(ROWS, "label ~ 1"), "no input that varies"),
        (lambda: pb.estimate_prior("label ~ .", ROWS, model="ensamble"), "Did you mean"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_file_holds_it_whole_and_predicts_without_importing_scikit_learn(res, tmp_path):
    res.save(tmp_path / "whole.pbn", data=True)
    with pytest.raises(ValueError, match=r"fingerprint of every row.*data=True"):
        res.save(tmp_path / "bare.pbn")
    rows = pd.concat([ROWS[::5], FRESH[:50]])
    for copy in pb.load(tmp_path / "whole.pbn"), pickle.loads(pickle.dumps(res)):
        assert copy.predict(rows).equals(res.predict(rows))
        assert str(copy.summary()) == str(res.summary())
    script = (
        "import sys; sys.modules['sklearn'] = None; import pbnstats as pb; "
        "res = pb.load(sys.argv[1]); new = {'x': 0.1, 'skewed': 1.1, 'kind': 'a'}; "
        "print(res.predict(new).item())"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "whole.pbn"], capture_output=True, text=True
    )
    close(float(run.stdout), res.predict({"x": 0.1, "skewed": 1.1, "kind": "a"}))


def test_a_file_whose_trees_go_in_circles_is_refused(res, tmp_path):
    path = tmp_path / "fit.pbn"
    res.save(path, data=True)
    manifest, files = archives.unpack(path)
    trees = next(node for node in archives.nodes(manifest) if node.get("type") == "trees")
    name, content = archives.encoded(0 * archives.arrays(files)[trees["left"]["file"]])
    trees["left"]["file"] = name
    archives.pack(path, manifest, files | {name: content})
    with pytest.raises(ValueError, match="never ends"):
        pb.load(path)


def test_a_file_cannot_hold_a_users_classifier(tmp_path):
    fit = pb.pu("label ~ .", ROWS, prior=PRIOR, model=KNeighborsClassifier(15))
    with pytest.raises(ValueError, match="Pickle the result"):
        fit.save(tmp_path / "fit.pbn", data=True)
    assert pickle.loads(pickle.dumps(fit)).predict(FRESH).equals(fit.predict(FRESH))


def test_processes_and_a_progress_bar_change_nothing(capsys):
    options = {"prior": PRIOR, "model": KNeighborsClassifier(15)}
    fit = pb.pu("label ~ .", ROWS, **options, n_jobs=2, progress=True)
    assert "Folds" in capsys.readouterr().err
    assert fit.predict(FRESH).equals(pb.pu("label ~ .", ROWS, **options).predict(FRESH))
