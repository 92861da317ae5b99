"""A column that numbers the rows of a table of scores is never compared as a method."""

import numpy as np
import pandas as pd
import pytest

import pbnstats as pb

from ..helpers import codes, note_text

N = 12
SHUFFLED = np.random.default_rng(0).permutation(N)
COUNTERS = {
    "from 0": np.arange(N),
    "floats from 1": np.arange(1.0, N + 1),
    "down": np.arange(N)[::-1],
    "shuffled": SHUFFLED,
    "tiled": np.tile([1, 2], N // 2),
    "repeated": np.repeat([0, 1], N // 2),
    "tiled and shuffled": SHUFFLED % 4,
    "with gaps": np.delete(np.arange(N + 2), [3, 8]),
    "tiled and cut short": np.arange(N) % 5,
    "seeds": np.arange(42, 42 + N),
    "hundreds": 100 * (1 + np.arange(N) % 3),
}


def scores(kind="fractions", n=N):
    rng = np.random.default_rng(1)
    values = rng.normal([0.8, 0.85, 0.7], 0.02, (n, 3))
    return pd.DataFrame(
        values if kind == "fractions" else rng.poisson([5, 3, 8], (n, 3)), columns=list("abc")
    )


@pytest.mark.parametrize("kind", ["fractions", "counts"])
@pytest.mark.parametrize("counter", COUNTERS)
def test_a_counter_is_refused_or_left_out(kind, counter):
    table = scores(kind)
    with pytest.raises(ValueError, match=r"'split' looks as if.*methods=\['a', 'b', 'c'\]"):
        pb.compare(table.assign(split=COUNTERS[counter]))
    found = pb.compare(table.assign(Fold=COUNTERS[counter]))
    assert found.pairwise.equals(pb.compare(table).pairwise)
    assert "'Fold'" in note_text(found, "counters-left-out")


@pytest.mark.parametrize("method", ["paired", "welch", "corrected", "wilcoxon", "friedman"])
def test_every_test_with_settings_of_unequal_sizes(method):
    options = {"by": "site", "method": method, "test_ratio": 0.2 if method == "corrected" else None}
    table = scores("counts").assign(site=np.repeat(list("xyz"), [3, 4, 5]))
    numbered = table.assign(number=table.groupby("site").cumcount()).iloc[SHUFFLED]
    expected = pb.compare(table.iloc[SHUFFLED], **options).pairwise
    with pytest.raises(ValueError, match="'number' looks as if"):
        pb.compare(numbered, **options)
    assert pb.compare(numbered, methods=list("abc"), **options).pairwise.equals(expected)
    named = numbered.rename(columns={"number": "run"}).assign(seed=7)
    found = pb.compare(named, **options)
    assert found.pairwise.equals(expected)
    assert list(found.scores) == list("abc")


@pytest.mark.parametrize("values", [[1, 2], [0, 1, 2], [42, 7, 2024, 123]])
def test_few_rows_and_arbitrary_seeds_beside_fractions(values):
    with pytest.raises(ValueError, match="'number' looks as if"):
        pb.compare(scores(n=len(values)).assign(number=values))


@pytest.mark.parametrize(
    ("name", "values"),
    [("trial", ["one", "two", "three"]), ("seed", [977, 42, 123]), ("Unnamed: 0", [0, 1, 2])],
)
def test_a_usual_name_settles_the_doubt(name, values):
    table = scores("counts", 3)
    assert pb.compare(table.assign(**{name: values})).table.equals(pb.compare(table).table)


def test_friedmans_rows_may_be_numbered_but_not_as_trials():
    table = scores()
    found = pb.compare(table.assign(**{"Unnamed: 0": range(N)}), method="friedman")
    assert found.ranks.equals(pb.compare(table, method="friedman").ranks)
    with pytest.raises(ValueError, match=r"column numbers trials.*by="):
        pb.compare(table.assign(fold=range(N)), method="friedman")


@pytest.mark.parametrize(
    "table",
    [
        scores("counts"),
        (100 * scores()).round(),
        (100 * scores()).round({"a": 0}),
        scores("counts").rank(axis=1, method="first"),
        scores().assign(perfect=1, baseline=50),
        scores().assign(run=scores()["a"] - 0.1),
        pd.DataFrame({"a": [90, 91, 92], "b": [80, 83, 81]}),
        pd.DataFrame({"a": [1, 2], "b": [7, 9]}),
    ],
)
def test_scores_that_are_whole_numbers_are_compared(table):
    found = pb.compare(table)
    assert list(found.table.index) == list(table)
    assert "counters-left-out" not in codes(found)


def test_scores_that_look_like_a_counter_can_be_listed():
    table = scores("counts").assign(run=range(N))
    assert pb.compare(table, methods=["run", "a"]).table["mean"]["run"] == (N - 1) / 2
    with pytest.raises(ValueError, match="Did you mean 'run'"):
        pb.compare(table, methods=["runs", "a"])
    with pytest.raises(TypeError, match="write method="):
        pb.compare(table, methods="welch")
