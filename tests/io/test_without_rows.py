"""Models saved without their rows, as they are by default."""

import json

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb
from pbnstats._cli.main import main

from ..archives import arrays, unpack
from ..helpers import FORMULA, METHODS, family, fit, simulate


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.pbn"


def without_rows(res, path):
    res.save(path)
    return pb.load(path)


def assert_serves_as(loaded, res, new):
    for method in "normal", "percentile":
        ours, theirs = (each.summary(0.1, method=method, verbose=True) for each in (loaded, res))
        assert str(ours) == str(theirs)
    assert loaded.glance().equals(res.glance())
    assert loaded.augment(new).equals(res.augment(new))
    if res.history is None:
        assert loaded.tidy().equals(res.tidy())
        assert loaded.draws.equals(res.draws)
        ours, theirs = (each.get_prediction(new).summary_frame() for each in (loaded, res))
        assert ours.equals(theirs)


@pytest.mark.parametrize("method", METHODS)
def test_every_method(method, path):
    fit, rows, test = family(method)
    res = fit(rows, "{} ~ bs(x1, df=4) + scale(x2) * g", alpha=1e-3, n_boot=20)
    loaded = without_rows(res, path)
    assert_serves_as(loaded, res, test)
    assert loaded.anova().equals(res.anova())
    loaded.plot_coef()
    assert_serves_as(without_rows(loaded, path), res, test)


def test_a_network(data, path):
    pytest.importorskip("torch")
    res = fit(data, model="mlp", training=pb.Training(epochs=3, hidden=[8], test=data))
    assert_serves_as(without_rows(res, path), res, data)


@pytest.mark.parametrize("as_values", [np.array, list, pd.Series, tuple])
def test_nothing_per_row_is_in_the_file(path, as_values):
    rows, held = simulate(0, 137, 74, columns=3), simulate(1, 53, 0, columns=3)
    rows.index = [f"patient {j}" for j in range(len(rows))]
    per_row = {
        "weights": 1 + np.arange(len(rows)) % 2,
        "groups": np.array([f"clinic {j % 40}" for j in range(len(rows))]),
        "sigma": np.linspace(0.4, 0.9, len(rows)),
    }
    given = {name: as_values(pd.Series(values, rows.index)) for name, values in per_row.items()}
    res = fit(rows, "label ~ x1 + x2 + g", validation=held, confidence=0.9, phi=0.2, **given)
    assert_serves_as(without_rows(res, path), res, rows)
    manifest, files = unpack(path)
    text = json.dumps(manifest)
    assert "patient" not in text
    assert "clinic" not in text
    assert len(text) < 6000
    inputs = pd.concat([rows, held])[["x1", "x2"]].to_numpy()
    for values in arrays(files).values():
        assert not {len(rows), len(held), 137, 74} & set(values.shape)
        assert not np.isin(inputs, values).any()


def test_the_file_does_not_grow_with_the_rows(path):
    sizes = []
    for n in 200, 5000:
        rows = simulate(0, n, n)
        pb.pubn(FORMULA, rows, unlabeled=rows, prior=0.5, rho=0.2, n_boot=0).save(path)
        sizes.append(path.stat().st_size)
    assert abs(sizes[1] - sizes[0]) < 50


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"unseen": "anywhere"}, "the novelty gate's 150 reference positives"),
        ({"model": "rbf"}, "the kernel's 100 landmarks"),
        ({"model": "rbf", "unseen": "anywhere"}, "100 landmarks and the novelty gate's"),
    ],
)
def test_a_model_that_predicts_from_rows_is_saved_only_with_them(data, path, options, kept):
    res = fit(data, "label ~ x1 + x2 + g", n_boot=5, **options)
    path.write_text("an earlier file")
    with pytest.raises(ValueError, match=f"{kept}.*data=True"):
        res.save(path)
    assert path.read_text() == "an earlier file"
    res.save(path, data=True)
    assert_serves_as(pb.load(path), res, data)


@pytest.mark.parametrize("mean", ["cohort.x1.mean()", "of_cases.mean()"])
def test_rows_that_a_formula_reads_from_the_caller_are_not_saved_by_default(data, path, mean):
    cohort = data
    of_cases = cohort["x1"][cohort["label"] == 1]  # noqa: F841
    res = pb.pn(f"label ~ I(x1 - {mean})", cohort[1:], n_boot=0)
    with pytest.raises(ValueError, match=r"looks like rows of data.*data=True"):
        res.save(path)


@pytest.mark.parametrize(
    "use",
    [
        lambda res: res.predict(),
        lambda res: res.get_prediction(),
        lambda res: res.augment(),
        lambda res: res.sigma,
        lambda res: res.update(prior=0.4),
        lambda res: res.update(". ~ . - x2"),
        lambda res: res.sensitivity(),
        lambda res: res.get_margeff(),
        lambda res: res.plot_boundary(),
        lambda res: res.plot_effect("x1"),
        lambda res: res.plot_diagnostics(),
        lambda res: res.report("never written.html"),
    ],
)
def test_what_needs_the_rows_says_so(data, path, use):
    with pytest.raises(ValueError, match=r"training rows are needed.*data=True"):
        use(without_rows(fit(data, n_boot=3), path))


def test_it_can_be_fitted_to_rows_that_are_given(data, path):
    weights = 1 + np.arange(len(data)) % 2
    res = fit(data, weights=weights, k=[0.5, 1], n_boot=0)
    loaded = without_rows(res, path)
    with pytest.raises(ValueError, match=r"was given as weights\. Give it again"):
        loaded.update(data=data)
    assert loaded.update(data=data, weights=weights).params.equals(res.params)


def test_the_command_predicts_and_compares(data, tmp_path, capsys):
    rows = data.assign(label=data["label"].map({1: "ill", 0: "well"}))
    test = simulate(1)
    test["label"] = test["label"].map({1: "ILL", 0: "WELL"})
    test.to_csv(tmp_path / "rows.csv", index=False)
    outputs = []
    for with_rows in True, False:
        files = [str(tmp_path / name) for name in ("a.pbn", "b.pbn", "rows.csv")]
        fit(rows, positive="ill", n_boot=5).save(files[0], data=with_rows)
        pb.pn("label == 'ill' ~ x1", rows, n_boot=0).save(files[1], data=with_rows)
        main(["predict", files[0], files[2], "--intervals"])
        main(["compare", *files[:2], "--test", files[2]])
        outputs.append(capsys.readouterr().out)
    assert outputs[0] == outputs[1]
    assert ".upper" in outputs[1]
