"""Adapting a fit to a batch: which rows it gathers, what it says, and the command."""

import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pbnstats as pb
from pbnstats._api import adapt
from pbnstats._cli.main import main
from pbnstats.estimators import PUClassifier, pu_scorer

from ..helpers import FORMULA, ROOT, close, codes, note_text, warning_codes

PRIOR = 0.4
GIVEN = {"prior": PRIOR, "n_boot": 0}
INPUTS = ["x1", "x2"]
DISTANCE = 4


def draw(seed, n_positive, n_seen, n_unseen=0):
    """Return positives at the origin, and negatives that lie along x1 (seen) or x2 (unseen)."""
    rng = np.random.default_rng(seed)
    kind = np.repeat([0, 1, 2], [n_positive, n_seen, n_unseen])
    x = rng.standard_normal((len(kind), 2)) + DISTANCE * np.eye(3)[kind, 1:]
    rows = pd.DataFrame(x, columns=INPUTS)
    return rows.assign(g=rng.choice(["a", "b", "c"], len(kind)), label=(kind == 0) * 1)


@pytest.fixture(scope="module")
def train():
    return draw(0, 120, 50)


@pytest.fixture(scope="module")
def truth():
    return draw(1, 120, 90, 90).set_axis(range(1000, 1300))


@pytest.fixture(scope="module")
def batch(truth):
    return truth.drop(columns="label")


@pytest.fixture(scope="module")
def first(train):
    return pb.pbn("label ~ x1 + x2 + g", train, **GIVEN)


@pytest.fixture(scope="module")
def adapted(first, batch):
    return first.adapt(batch)


@pytest.fixture
def cheap(monkeypatch):
    """Put a quick model in the ensemble's place, where only the gathering of rows is tested."""
    monkeypatch.setattr(adapt, "_MODEL", LogisticRegression())


def by_hand(positives, batch, negatives=None, formula=FORMULA, model=None, **options):
    rows = pd.concat([positives.assign(label=1), batch.assign(label=0)])
    model = model or LogisticRegression()
    return pb.pu(formula, rows, negatives=negatives, model=model, **{"prior": PRIOR} | options)


def same(res, expected, rows):
    assert res._fit.sample_sizes.by_role == expected._fit.sample_sizes.by_role
    close(res.predict(rows, "linear"), expected.predict(rows, "linear"), atol=1e-8)


def summary_row(res, name):
    return dict(res.summary()._summary_rows)[name]


def reloaded(res, folder, data=True):
    res.save(folder / "fit.pbn", data=data)
    return pb.load(folder / "fit.pbn")


# With the ensemble.


def test_it_learns_the_negatives_that_the_first_fit_had_not_seen(first, adapted, truth):
    best = 1 - norm.sf(DISTANCE / 2) * 1.4  # about the Bayes accuracy
    for rows in truth, draw(2, 800, 600, 600):
        assert (first.predict(rows, "class") == rows["label"]).mean() < 0.8
        assert (adapted.predict(rows, "class") == rows["label"]).mean() > best - 0.035


def test_it_is_the_ensemble_on_the_same_rows(train, batch, adapted):
    formula = "label ~ x1 + x2 + g"
    same(adapted, by_hand(train[:120], batch, train[120:], formula, "ensemble"), batch)


def test_a_row_of_the_batch_has_one_score_however_it_is_asked_for(adapted, batch, tmp_path):
    scores = adapted.predict(which="linear")[batch.index]
    shuffled = batch.sample(40, random_state=0)
    from_text = pd.read_csv(io.StringIO(batch.to_csv()), index_col=0)
    models = adapted, reloaded(adapted, tmp_path), pickle.loads(pickle.dumps(adapted))
    for model in models:
        for rows in batch, shuffled, batch[:1], from_text, batch[["g", "x2", "x1"]]:
            close(model.predict(rows, "linear"), scores[rows.index], atol=1e-12)
        close(model.augment(batch)[".linear"], scores, atol=1e-12)
        close(model.augment().loc[batch.index, ".linear"], scores, atol=1e-12)
    # A row that is all but the same is new, and is scored by members that have seen its twin.
    assert (adapted.predict(batch.assign(x1=batch["x1"] + 1e-4), "linear") - scores).std() > 0.05


def test_the_summary_says_what_was_done_and_a_file_keeps_that(adapted, tmp_path):
    assert summary_row(adapted, "Adapted from") == "pbn (Adjusted PbN classification)"
    assert summary_row(adapted, "Unlabeled") == "300"
    assert "fair-batch" in codes(adapted)
    assert "adapted-afresh" in codes(adapted)
    assert (adapted.prior, adapted.phi) == (PRIOR, None)
    assert str(reloaded(adapted, tmp_path).summary()) == str(adapted.summary())


def test_it_can_be_compared_with_the_first_fit(first, adapted):
    found = pb.compare({"first": first, "adapted": adapted}, test=draw(3, 200, 150, 150))
    assert found.best == "adapted"


def test_it_estimates_the_prior(first, batch):
    res = first.adapt(batch, prior="estimate")
    close(res.prior, PRIOR, atol=0.08)
    low, high = res.prior_range
    assert low < PRIOR < high
    assert summary_row(res, "Prevalence").endswith(f"; range {low:.3g} to {high:.3g})")


def test_a_warning_points_at_the_caller(first, batch):
    with pytest.warns(pb.FitWarning) as caught:
        res = first.adapt(batch[110:])
    assert warning_codes(caught, res) == {"prior-contradicted"}
    assert {warning.filename for warning in caught} == {__file__}


# Which rows it gathers.


@pytest.mark.usefixtures("cheap")
class TestRows:
    @pytest.mark.parametrize(
        "options",
        [
            {"unseen": "anywhere"},
            {"sigma": "s"},
            {"model": "rbf", "k": 1},
            {"model": LogisticRegression(C=0.1)},
            {"validation": draw(4, 100, 0), "confidence": 0.9, "phi": 0.1},
        ],
    )
    def test_from_pbn(self, train, batch, options):
        rows = train[[*INPUTS, "label"]]
        rows = rows.assign(s=np.linspace(0.5, 1, len(rows))) if "sigma" in options else rows
        first = pb.pbn("label ~ .", rows, **GIVEN, **options)
        before = str(first.summary()), first.augment()
        same(first.adapt(batch), by_hand(train[:120], batch, train[120:]), batch)
        assert str(first.summary()) == before[0]
        pd.testing.assert_frame_equal(first.augment(), before[1])

    @pytest.mark.parametrize("method", [pb.pu, pb.upu, pb.nnpu])
    def test_old_unlabeled_rows_are_left_out(self, train, batch, method):
        old = pd.concat([train[:120], draw(5, 100, 100, 50).assign(label=0)])
        res = method(FORMULA, old, **GIVEN, alpha=0.1).adapt(batch)
        same(res, by_hand(train[:120], batch), batch)
        assert "250 unlabeled rows" in note_text(res, "unlabeled-left-out")

    def test_known_negatives_are_kept(self, train, batch, tmp_path):
        old = draw(5, 100, 100, 50).assign(label=0)
        expected = by_hand(train[:120], batch, train[120:])
        pu = pb.pu(FORMULA, pd.concat([train[:120], old]), negatives=train[120:], **GIVEN)
        pubn = pb.pubn(FORMULA, train, unlabeled=old, rho=0.3, tau=0.7, **GIVEN)
        for first in pu, reloaded(pu, tmp_path), pubn, pubn.adapt(old):
            same(first.adapt(batch), expected, batch)

    def test_pconf_needs_a_prior(self, train, batch):
        rows = train[:120].assign(r=lambda rows: norm.cdf(2 - rows["x1"]))
        first = pb.pconf("r ~ x1 + x2", rows, n_boot=0)
        with pytest.raises(ValueError, match="no prior to keep"):
            first.adapt(batch)
        res = first.adapt(batch, prior=PRIOR)
        same(res, by_hand(train[:120], batch), batch)
        assert set(res.predict(batch, "class")) == {0, 1}

    def test_a_prior_that_was_not_given_is_not_called_so(self, train, batch):
        res = pb.pn(FORMULA, train[90:], n_boot=0).adapt(batch)
        close(res.prior, 30 / 80)
        for kept in res, res.adapt(batch), res.update(". ~ . + g"):
            assert summary_row(kept, "Prevalence") == (
                "prior = 0.375 (kept from the first fit, where it was not given: the sample's "
                "share)"
            )
            assert "prior-kept" in codes(kept)
        for given in res.update(prior=PRIOR), res.adapt(batch, prior=PRIOR):
            assert summary_row(given, "Prevalence") == "prior = 0.4 (given)"
            assert "prior-kept" not in codes(given)

    def test_refits(self, train, batch):
        res = pb.pn(FORMULA, train, rng=7, **GIVEN).adapt(batch)
        wider = res.update(". ~ . + g")
        same(wider, by_hand(train[:120], batch, train[120:], f"{FORMULA} + g", rng=7), batch)
        assert summary_row(wider, "Adapted from") == "pn (PN classification)"
        assert "Adapted" not in str(res.update(data=res.augment()[:420]).summary())
        assert res.sensitivity(prior=[0.3]).table["positive"].is_monotonic_increasing

    @pytest.mark.parametrize(
        ("left", "positive", "classes"),
        [
            ("status", "ill", ["ill", "well"]),
            ("factor(status)", "ill", ["ill", "well"]),
            ("I(y == 2)", None, [True, False]),
            ("I(y < 2)", False, [False, True]),
            ("I(y > y.mean())", None, [True, False]),
            ("cbind(label, 1 - label)", None, [1, 0]),
        ],
    )
    def test_left_sides(self, train, truth, batch, left, positive, classes):
        def labelled(rows):
            return rows.assign(y=2 * rows["label"], status=np.where(rows["label"], "ill", "well"))

        first = pb.pn(f"{left} ~ x1 + x2", labelled(train), positive=positive, **GIVEN)
        res = first.adapt(batch.assign(status="other", y="text", label=1))
        expected = by_hand(train[:120], batch, train[120:])
        for each in res, res.update(), res.adapt(batch):
            same(each, expected, batch)
        assert res.predict({"x1": [-1, 5], "x2": [-1, 5]}, "class").tolist() == classes
        found = pb.compare({"first": first, "new": res}, test=labelled(truth), negatives=True)
        right = expected.predict(truth, "class") == truth["label"]
        close(found.table.loc["new", "accuracy"], right.mean())

    def test_counts_become_weights(self, train, batch):
        rng = np.random.default_rng(0)
        table = train.assign(
            cases=train["label"] * rng.integers(1, 4, 170),
            controls=np.where(train["label"], train.index % 9 == 0, 2),
            w=rng.integers(1, 3, 170),
        )
        first = pb.pn("cbind(cases, controls) ~ x1 + x2", table, weights="w", **GIVEN)
        positives, negatives = (
            table.assign(w=table["w"] * table[n]).query("w > 0") for n in ("cases", "controls")
        )
        weighted = batch.assign(w=1 + batch.index % 2)
        expected = by_hand(positives, weighted, negatives, weights="w")
        same(first.adapt(weighted), expected, batch)
        same(first.adapt(batch).adapt(weighted), expected, batch)

    @pytest.mark.parametrize("form", ["names", "values", "arrays"])
    def test_weights_and_clusters(self, train, batch, form):
        rows = train.assign(w=1 + train.index % 3, id=train.index // 2)
        if form == "names":
            first = pb.pn(FORMULA, rows, weights="w", groups="id", **GIVEN)
        else:
            leading = (FORMULA, train) if form == "values" else (train[INPUTS], train["label"])
            first = pb.pn(*leading, weights=rows["w"], groups=rows["id"].to_numpy(), **GIVEN)
        plain = batch.assign(w=1, id=batch.index)
        expected = by_hand(rows[:120], plain, rows[120:], weights="w", groups="id")
        res = first.adapt(batch)
        for each in res, res.update(), res.adapt(batch):
            same(each, expected, batch)
            assert each._fit.sample_sizes.n_clusters == 85 + 300
            assert "no weights" in note_text(each, "batch-design-assumed")

    def test_the_batch_may_have_weights_and_share_clusters(self, train, batch):
        rows = train.assign(w=1 + train.index % 3, id=train.index // 2)
        own = batch.assign(w=batch.index % 3, id=batch.index % 100)
        res = pb.pn(FORMULA, rows, weights="w", groups="id", **GIVEN).adapt(own)
        same(res, by_hand(rows[:120], own, rows[120:], weights="w", groups="id"), batch)
        assert res._fit.sample_sizes.n_clusters == 100

    @pytest.mark.parametrize(
        ("formula", "offset"),
        [(f"{FORMULA} + offset(log(t))", None), (FORMULA, "t"), (FORMULA, np.ones(170))],
    )
    def test_offsets_are_dropped(self, train, batch, formula, offset):
        rows = train.assign(t=np.linspace(1, 2, 170))
        res = pb.pn(formula, rows, offset=offset, **GIVEN).adapt(batch)
        same(res, by_hand(train[:120], batch, train[120:]), batch)
        assert "offset-left-out" in codes(res)
        assert res.model.formula == FORMULA

    def test_an_offset_among_arrays_does_not_become_an_input(self, train, batch):
        x = train[INPUTS].assign(t=np.linspace(1, 2, 170))
        res = pb.pn(x, train["label"], offset="t", **GIVEN).adapt(batch)
        same(res, by_hand(train[:120], batch, train[120:]), batch)

    def test_the_formula_keeps_its_own_functions(self, train, batch):
        def fitted():
            def bent(x):
                return np.abs(x - 1)

            return pb.pn("label ~ bent(x1) + x2", train, **GIVEN)

        def bent(x):  # another of the same name, which the caller of adapt() can see
            return x

        def computed(rows):
            return rows.assign(x1=np.abs(rows["x1"] - 1))

        expected = by_hand(*map(computed, [train[:120], batch, train[120:]]))
        close(fitted().adapt(batch).predict(batch), expected.predict(computed(batch)))

    def test_forms_of_the_batch(self, first, batch):
        polars = pytest.importorskip("polars")
        expected = first.adapt(batch)
        forms = [
            batch.to_dict("list"),
            polars.from_pandas(batch),
            batch[["g", "x2", "x1"]].set_axis([0] * 300),
            batch.astype({"g": pd.CategoricalDtype(["z", "c", "b", "a"]), "x1": object}),
            first.augment(batch).convert_dtypes(),
        ]
        for form in forms:
            res = first.adapt(form)
            same(res, expected, batch)
            assert list(res.augment()) == list(expected.augment())

    def test_new_levels_and_missing_values(self, train, batch):
        gappy = train.assign(x2=train["x2"].mask(train.index % 50 == 0))
        rows = batch.copy()
        rows.loc[1280:, "g"] = "new"
        rows.loc[1000, ["x1", "g"]] = np.nan, "once"
        formula = f"{FORMULA} + g"
        res = pb.pn(formula, gappy, **GIVEN).adapt(rows)
        positives, negatives = gappy[:120].dropna(), gappy[120:].dropna()
        same(res, by_hand(positives, rows[1:], negatives, formula), rows[1:])
        assert summary_row(res, "Rows dropped") == "1"
        assert re.search(r"\b21 rows.*'g'", note_text(res, "batch-new-levels"))
        assert res.predict(rows).isna().tolist() == [True] + [False] * 299

    def test_arrays_and_tensors(self, train, batch, seeded_torch):
        x, new = (rows[INPUTS].to_numpy().reshape(-1, 1, 2) for rows in (train, batch))
        expected = by_hand(train[:120], batch, train[120:]).predict(batch)
        network = {"model": "mlp", "training": pb.Training(epochs=2)}
        for form, options in (np.asarray, {}), (seeded_torch.tensor, network):
            first = pb.pn(form(x), form(train["label"].to_numpy()), **GIVEN, **options)
            close(first.adapt(form(new)).predict(form(new)), expected)

    @pytest.mark.parametrize(
        "name", ["v1-arrays", "v1-clusters", "v1-pconf", "v1-pubn", "v1-terms", "v2-terms"]
    )
    @pytest.mark.filterwarnings("ignore::pbnstats.FitWarning")
    def test_files_of_earlier_releases(self, name):
        first = pb.load(ROOT / "tests" / "saved" / f"{name}.pbn")
        rows = first._fit.frame.given
        res = first.adapt(rows, prior=0.5)
        assert res._fit.sample_sizes.by_role[0] == first._fit.sample_sizes.by_role[0]
        assert res.predict(rows).isna().equals(first.predict(rows).isna())

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            (lambda rows: rows.drop(columns="x2"), r"'x2' is not in adapt\(\)'s rows"),
            (lambda rows: rows[:0], r"adapt\(\)'s rows is empty"),
            (lambda rows: rows[:1], r"adapt\(\)'s rows has 1 of 1 complete"),
            (lambda rows: rows.assign(x1=np.nan), "0 of 300 complete.*entirely missing: 'x1'"),
            (lambda rows: rows.assign(x1="high"), "'x1' has 'high' in row 1000"),
            (lambda rows: rows.assign(x1=np.inf), "'x1' has inf in row 1000"),
        ],
    )
    def test_bad_batches(self, first, batch, change, message):
        with pytest.raises(ValueError, match=message):
            first.adapt(change(batch))

    def test_a_new_level_has_no_place_in_an_order(self, train, batch):
        rows = train.astype({"g": pd.CategoricalDtype(["c", "b", "a"], ordered=True)})
        first = pb.pn(f"{FORMULA} + I(g > 'c')", rows, **GIVEN)
        expected = by_hand(train[:120], batch, train[120:], f"{FORMULA} + I(g != 'c')")
        same(first.adapt(batch), expected, batch)
        with pytest.raises(ValueError, match="a level that the fit has not seen"):
            first.adapt(batch.assign(g="new"))

    def test_a_file_without_rows_cannot_be_adapted(self, first, batch, tmp_path):
        with pytest.raises(ValueError, match=r"needed for adapting it.*data=True"):
            reloaded(first, tmp_path, data=False).adapt(batch)


@pytest.mark.usefixtures("few_trees")
def test_a_file_keeps_a_computed_label_and_the_negatives_weights(train, batch, tmp_path):
    weights = 1 + train.index.to_numpy() % 3
    res = pb.pn("I(label > 0) ~ x1 + x2", train, weights=weights, **GIVEN).adapt(batch)
    same(reloaded(res, tmp_path).update(), res, batch)


def as_text(rows):
    return [f"first{round(a)} second{round(b)}".replace("-", "_") for a, b in rows[INPUTS].values]


@pytest.mark.parametrize(
    ("form", "steps"),
    [
        (lambda rows: sparse.csr_matrix(rows[INPUTS]), []),
        (as_text, [CountVectorizer()]),
        (
            lambda rows: rows[[*INPUTS, "g"]],
            [make_column_transformer((OneHotEncoder(), ["g"]), remainder="passthrough")],
        ),
    ],
)
def test_a_classifier_that_reads_the_rows_itself_is_kept(train, batch, form, steps):
    model = make_pipeline(*steps, LogisticRegression())
    res = pb.pn(form(train), train["label"].to_numpy(), prior=PRIOR, model=model).adapt(form(batch))
    x, y = form(pd.concat([train[:120], batch])), np.repeat([1, 0], [120, 300])
    same(res, pb.pu(x, y, negatives=form(train[120:]), prior=PRIOR, model=model), form(batch))


# The command, and scikit-learn.


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        main(arguments)
        return capsys.readouterr()

    return run


def test_the_command_adapts_to_the_file(run, first, adapted, batch):
    first.save("fit.pbn", data=True)
    batch.to_csv("new.csv", index=False)
    out, err = run("predict", "fit.pbn", "new.csv", "--adapt")
    scored = pd.read_csv(io.StringIO(out))
    assert list(scored) == [*batch, ".linear", ".prob", ".class"]
    close(scored[".prob"], adapted.predict(batch))
    assert "Adapted from" in err
    assert "random sample" in err


def test_the_command_reads_new_levels_weights_and_clusters(run, cheap, train, batch):
    rows = train.round(3).assign(w=1 + train.index % 2, id=train.index // 2)
    first = pb.pn(f"{FORMULA} + g", rows, weights="w", groups="id", n_boot=0)
    first.save("fit.pbn", data=True)
    new = batch.round(3).assign(w=1 + batch.index % 3, id=batch.index % 80)
    new.loc[1280:, "g"] = "new"
    new.loc[1000, ["x1", "g"]] = np.nan, "once"
    new.to_csv("new.csv", index=False)
    out, err = run("predict", "fit.pbn", "new.csv", "--adapt", "--prior", "0.4")
    expected = first.adapt(new, prior=0.4).predict(new)
    close(pd.read_csv(io.StringIO(out))[".prob"], expected, equal_nan=True)
    assert "1 rows lack an input" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--prior", "estimate"], "--prior estimate needs --adapt"),
        (["--adapt", "--intervals"], "no intervals"),
        (["--adapt", "--prior", "40"], "prior"),
        (["--adapt", "--prior", "estimat"], "Did you mean 'estimate'"),
    ],
)
def test_the_command_refuses(run, first, batch, flags, message):
    first.save("fit.pbn", data=True)
    batch.to_csv("new.csv", index=False)
    with pytest.raises(SystemExit, match=message):
        run("predict", "fit.pbn", "new.csv", *flags)


def test_the_command_fits_the_ensemble(run, train, batch, truth):
    pd.concat([train[:120], batch.assign(label=0)]).to_csv("pu.csv", index=False)
    train[120:].to_csv("negatives.csv", index=False)
    flags = "--method pu --model ensemble --negatives negatives.csv --prior estimate"
    flags += " --save fit.pbn --with-data"
    out, _ = run("fit", FORMULA, "pu.csv", *flags.split())
    res = pb.load("fit.pbn")
    assert out.strip() == str(res.summary())
    assert summary_row(res, "Known negatives") == "50"
    assert (res.predict(truth, "class") == truth["label"]).mean() > 0.92


@pytest.mark.parametrize("model", ["ensemble", LogisticRegression()])
@pytest.mark.usefixtures("few_trees")
def test_the_scikit_learn_classifier(train, batch, truth, model):
    rows = pd.concat([train[:120], batch.assign(label=0)]).sample(frac=1, random_state=0)
    x, y = rows[[*INPUTS, "g"]], rows["label"]
    fitted = clone(PUClassifier(PRIOR, model=model)).fit(x, y)
    copy = pickle.loads(pickle.dumps(fitted))
    close(copy.predict_proba(batch), fitted.predict_proba(batch), atol=0)
    assert copy.score(batch, truth["label"]) > 0.9
    assert cross_val_score(fitted, x, y, cv=2, scoring=pu_scorer(PRIOR)).mean() > 0.85
