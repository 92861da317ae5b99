"""Predictions for rows with a factor level that the fit has not seen."""

import numpy as np
import pytest

import pbnstats as pb

from ..helpers import close, fit


@pytest.fixture
def res(data):
    return fit(data, "label ~ x1 + g + factor(sign(x2))", n_boot=20)


@pytest.fixture
def new(data):
    return data[:5].assign(g=["a", "new", None, "newer", "b"], x2=[1, 1, 1, 0, 0])


@pytest.mark.parametrize("rows", [slice(0, 2), slice(4, 5)])
def test_the_error_names_the_way_out(res, new, rows):
    with pytest.raises(ValueError, match=r"has not seen.*unknown=\"missing\""):
        res.predict(new[rows])


@pytest.mark.parametrize(
    "predicted",
    [
        lambda res, new, **more: res.predict(new, **more),
        lambda res, new, **more: res.predict(new, "class", **more),
        lambda res, new, **more: res.augment(new, **more)[".linear"],
        lambda res, new, **more: res.get_prediction(new, **more).se_mean,
    ],
)
def test_such_rows_are_left_empty_and_counted(res, new, predicted):
    count = r"3 of 5 rows.*g \(2\), factor\(sign\(x2\)\) \(1\)"
    with pytest.warns(pb.FitWarning, match=count) as caught:
        found = predicted(res, new, unknown="missing")
    assert [each.filename for each in caught] == [__file__]
    close(found, [predicted(res, new[:1]).iloc[0], *[np.nan] * 4], equal_nan=True)


def test_the_count_stays_with_the_predictions(res, new):
    with pytest.warns(pb.FitWarning):
        found = res.predict(new[1:2], unknown="missing")
    assert "1 of 1 rows" in found.attrs["notes"][0]


def test_known_levels_give_no_warning(res, data):
    assert res.predict(data, unknown="missing").equals(res.predict(data))
    with pytest.raises(ValueError, match="Did you mean 'missing'"):
        res.predict(data, unknown="mising")


def test_a_new_level_is_not_taken_for_a_missing_one(data):
    res = fit(data.assign(g=data["g"].mask(data.index % 5 == 0)), "label ~ x1 + addNA(g)")
    with pytest.warns(pb.FitWarning, match="1 of 2 rows"):
        found = res.predict({"x1": [0, 0], "g": [None, "new"]}, unknown="missing")
    assert found.isna().tolist() == [False, True]
