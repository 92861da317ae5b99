"""Model matrices against R's. tests/reference/formulas.R writes the rows and R's output."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb

REFERENCE = Path(__file__).parents[1] / "reference"
N_TRAINING = 36


def blocks():
    for block in (REFERENCE / "formulas.out").read_text().strip().split("\n\n"):
        right, kept, *columns = block.split("\n")
        named = [column.split("\t") for column in columns]
        matrix = {name: np.array(values.split(), dtype=float) for name, values in named}
        yield right, pd.DataFrame(matrix, np.array(kept.split(), dtype=int))


EXPECTED = dict(blocks())


@pytest.fixture(scope="module")
def rows():
    rows = pd.read_csv(REFERENCE / "formulas.csv")
    return rows.assign(o=pd.Categorical(rows["o"], ["low", "mid", "high", "top"], ordered=True))


def fitted(right, rows):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.FitWarning)  # 36 rows of noise
        return pb.pn(f"y ~ {right}", rows[:N_TRAINING], n_boot=0)


def model_matrix(res, rows):
    encoder = res._fit.encoder
    index, complete, inputs = encoder.read_inputs(rows, "new")
    return pd.DataFrame(encoder.model_spec.build(inputs), index[complete], encoder.model_spec.names)


def test_the_output_is_that_of_every_formula():
    assert list(EXPECTED) == (REFERENCE / "formulas.txt").read_text().splitlines()


@pytest.mark.parametrize("right", EXPECTED)
@pytest.mark.filterwarnings("ignore:.* rows lack an input", "ignore:.* are not estimable")
def test_the_columns_and_rows_are_rs(right, rows, tmp_path):
    expected = EXPECTED[right]
    res = fitted(right, rows)
    assert res.predict().index.tolist() == [row for row in expected.index if row < N_TRAINING]
    ours = model_matrix(res, rows)
    assert ours.index.tolist() == expected.index.tolist()
    assert ours.shape == expected.shape
    same = np.isclose(ours.to_numpy()[:, :, None], expected.to_numpy()[:, None], 1e-8, 1e-9).all(0)
    assert same.any(axis=0).all(), "R has a column that we lack"
    assert same.any(axis=1).all(), "we have a column that R lacks"

    # The same from a file that is not trusted, for a row alone, and after an update.
    res.save(tmp_path / "fit.pbn", data=True)
    loaded = pb.load(tmp_path / "fit.pbn")
    predicted = res.predict(rows)
    assert loaded.predict(rows).equals(predicted)
    alone = pd.concat([loaded.predict(rows.loc[[row]]) for row in (6, 18, 37, 43)])
    np.testing.assert_allclose(alone, predicted[alone.index], rtol=1e-9)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.FitWarning)
        updated = loaded.update(". ~ .")
    pd.testing.assert_frame_equal(model_matrix(updated, rows), ours)


@pytest.mark.parametrize("right", [right for right in EXPECTED if right.startswith("cut(")])
def test_intervals_have_rs_names(right, rows):
    names = model_matrix(fitted(right, rows), rows).columns
    levels = [name.split("[T.")[1][:-1] for name in names if "[T." in name]
    assert all(map(str.endswith, EXPECTED[right].columns[1:], levels))
