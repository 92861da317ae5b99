"""Seeded property tests: of the formula rewriter, the model matrix, and the storage round trip."""

import datetime
import decimal
import json
import warnings
from functools import partial

import numpy as np
import pandas as pd
import patsy
import pytest

import pbnstats as pb
from pbnstats._formula.rewriting import Formula
from pbnstats._formula.terms import read_terms
from pbnstats._frame.dataset import Dataset
from pbnstats._frame.encoding import model_frame
from pbnstats._frame.raw_rows import InputTags
from pbnstats._frame.sample import by_size
from pbnstats._io.codec import ValueReader, ValueWriter
from pbnstats._learners.features import without_intercept
from pbnstats._utils.limits import check_size

from ..helpers import close
from ..release.samples import METHODS, NEW, call, rows

#: Names that need no quoting, but could be taken for something else; and those that need it.
BARE = [
    "x",
    "class",
    "lambda",
    "C",
    "I",
    "log",
    "np",
    "print",
    "a.b",
    "größe",
    "e1",
    "exp",
    "_column1_",
]
QUOTED = ["my col", "a+b", "1", "it's", 'say "x"', "a~b", "(", ".", "x^2", "#", "TRUE?", "\\"]


def pick(rng, options):
    return options[rng.integers(len(options))]


def spelt(rng, name):
    plain = [name] if name in BARE else []
    by_q = [] if '"' in name else [f'Q("{name}")']
    return pick(rng, [*plain, *by_q, f"`{name}`"])


def arithmetic(rng, data, depth=3):
    """Return a random expression in R's spelling, and its value worked out apart from any text."""
    if depth == 0 or rng.random() < 0.2:
        name = pick(rng, list(data))
        return spelt(rng, name), data[name].to_numpy()
    (a, x), (b, y) = arithmetic(rng, data, depth - 1), arithmetic(rng, data, depth - 1)
    space = pick(rng, ["", " ", "  ", "\n"])
    return pick(
        rng,
        [
            (f"({a}{space}+{space}{b})", x + y),
            (f"({a} -{space}{b})", x - y),
            (f"({a}*{b})", x * y),
            (f"({a}^2)", x**2),
            (f"(.5 * {a} + 1e-1)", 0.5 * x + 0.1),
            (f"log(abs({a}) + 1.)", np.log(np.abs(x) + 1)),
            (f"pow(base={a}, exp=3)", x**3),
            (f"ifelse({a} >= {b}, 1, {a})", np.where(x >= y, 1, x)),
            (f"({a} * len('x ~ . `y` ^') * TRUE)", x * 11),
        ],
    )


def model_matrix(formula, data):
    dataset = Dataset.read(formula, data, {}, {}, InputTags(), check_size)
    prepare = partial(without_intercept, raw=True)
    frame = model_frame(dataset, prepare, InputTags(), check_size, None, by_size)
    return frame.encoder, frame.sample.x


@pytest.mark.parametrize("seed", range(60))
def test_an_expression_has_its_value_whatever_the_columns_are_called(seed):
    rng = np.random.default_rng(seed)
    names = rng.choice(BARE + QUOTED, 5, replace=False).tolist()
    data = pd.DataFrame(rng.standard_normal((12, 4)), columns=names[1:])
    text, expected = arithmetic(rng, data)
    data[names[0]] = np.arange(12) % 2
    encoder, x = model_matrix(f"{spelt(rng, names[0])} ~ I({text})", data)
    close(x[:, 0], expected, rtol=1e-9)

    # Written out, it means the same: read again as text, or renumbered for other columns.
    written, shuffled = encoder.terms.expanded_formula(), data.iloc[:, rng.permutation(5)]
    assert np.array_equal(model_matrix(written.text, shuffled)[1], x)
    again = read_terms(written.text, shuffled, {}).expanded_formula()
    assert written.rebound(shuffled.columns) == again


@pytest.mark.parametrize("seed", range(30))
def test_a_dot_is_the_other_columns_and_an_update_is_set_arithmetic(seed):
    rng = np.random.default_rng(seed)
    label, reserved, dropped, *rest = names = rng.choice(BARE + QUOTED, 7, replace=False).tolist()
    data = pd.DataFrame(0, range(3), rng.permutation(names))
    terms = read_terms(f"{spelt(rng, label)} ~ . - {spelt(rng, dropped)}", data, {}, [reserved])
    assert list(terms.aliases) == [name for name in data if name in rest]
    change = f". ~ . - {spelt(rng, rest[0])} + {spelt(rng, dropped)}"
    updated = type(terms).expand(terms.expanded_formula().updated(change, names), {})
    assert set(updated.aliases) == {*rest[1:], dropped}
    assert list(updated.label_aliases) == [label]


@pytest.mark.parametrize("seed", range(10))
def test_any_text_is_rewritten_or_refused_in_the_users_own_terms(seed):
    rng, data = np.random.default_rng(seed), rows(0, 6, 6)
    pieces = [*"()+-*:/^.~`'\",= 01", "x1", "g", "I(", "C(", "log(", "if", "Q(", "x1.abs()"]
    for _ in range(100):
        text = "label ~ " + "".join(rng.choice(pieces, rng.integers(1, 8)))
        try:
            encoder, _ = model_matrix(text, data)
        except ValueError as error:
            shown = str(error)
        else:
            shown = " ".join(encoder.names)
            assert Formula.parse(text, list(data), []).text == text
        assert "_column" not in shown, text


NUMERIC = [
    *["x1", "center(x2)", "I(center(x1) ** 2)", "np.log(skewed)", "standardize(x3, ddof=1)"],
    *["cr(x1, df=4)", "cr(x2, df=3, constraints='center')", "cr(x3, knots=[-0.5, 1])"],
    *["cc(x3, df=5, constraints='center')", "cc(x1, df=3, lower_bound=-1, upper_bound=1)"],
    "te(cr(x1, df=3), cc(x2, df=2), constraints='center')",
]
CATEGORICAL = [
    *["g", "flag", "C(g, Sum)", "C(count, Poly)", "C(count, Helmert)", "C(g, Treatment('b'))"],
    *["C(g, Diff, levels=['c', 'a', 'b'])", "I(x1 > 0)", "np.where(x2 > 0, 'up', 'down')"],
    "C(g, [[1, 0], [0, 2], [-1, 0.5]])",
]


def random_right_side(rng, most=4):
    parts = rng.choice(NUMERIC + CATEGORICAL, rng.integers(1, most + 1), replace=False)
    text = parts[0]
    for part in parts[1:]:
        text += pick(rng, [" + ", " + ", ":", " * "]) + part
    return str(text)


@pytest.mark.parametrize("seed", range(60))
def test_the_model_matrix_is_patsys_on_new_rows_too(seed):
    rng, data = np.random.default_rng(seed), rows(seed, 30, 30)
    right = pick(rng, ["", "", "0 + "]) + random_right_side(rng)
    encoder, _ = model_matrix(f"label ~ {right}", data)
    theirs = patsy.dmatrix(right, data)
    assert list(encoder.model_spec.names) == theirs.design_info.column_names
    far = NEW.assign(x1=4 * NEW["x1"], x3=NEW["x3"] - 5)
    for new in data, far:
        ours = encoder.model_spec.build(encoder.read(new, "new").inputs)
        close(ours, patsy.dmatrix(theirs.design_info, new), atol=1e-9)


def random_column(rng, n):
    numbers, gaps = rng.integers(-5, 5, n), rng.random(n) < 0.3
    words = rng.choice(["a", "", "é\n", "NA", "1"], n)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(numbers, "D")
    return pick(
        rng,
        [
            pd.Series(numbers),
            pd.Series(numbers / 3).mask(gaps),
            pd.Series(numbers, dtype="float32"),
            pd.Series(numbers + 2**60, dtype="Int64").mask(gaps),
            pd.Series(numbers > 0),
            pd.Series(numbers > 0, dtype="boolean").mask(gaps),
            pd.Series(words, dtype="string").mask(gaps),
            pd.Series(words, dtype=object).mask(gaps, 2.5),
            pd.Series(pd.Categorical(words, ["1", "NA", "é\n", "", "a"], bool(gaps.any()))),
            pd.Series(pd.cut(numbers, [-9, 0, 9])),
            pd.Series(days),
            pd.Series(days.to_period("M")),
            pd.Series([datetime.date(2020, 1, 6 + int(day)) for day in numbers], dtype=object),
            pd.Series([decimal.Decimal(int(value)) / 10 for value in numbers], dtype=object),
        ],
    )


def round_trip(value):
    writer = ValueWriter()
    text = json.dumps(writer.encode(value), allow_nan=False)
    return ValueReader(writer.files).decode(json.loads(text))


@pytest.mark.parametrize("seed", range(40))
def test_any_frame_survives_the_codec(seed):
    rng = np.random.default_rng(seed)
    n, width = rng.integers(1, 6, 2)
    frame = pd.concat([random_column(rng, n) for _ in range(width)], axis=1)
    frame.columns = [pick(rng, ["a", "type", 3]) for _ in range(width)]
    levels = [pd.Index(rng.permutation(n)), pd.Index(rng.choice(["u", "v"], n), name="kind")]
    frame.index = pick(rng, [frame.index, *levels, pd.MultiIndex.from_arrays(levels)])
    pd.testing.assert_frame_equal(round_trip(frame), frame, check_exact=True)
    pd.testing.assert_series_equal(round_trip(frame.iloc[:, 0]), frame.iloc[:, 0], check_exact=True)


def random_value(rng, depth=3):
    if depth == 0 or rng.random() < 0.3:
        return pick(rng, [None, True, 0, -(2**70), 0.1, 1e-320, -np.inf, "", "type", "\ud800"])
    items = [random_value(rng, depth - 1) for _ in range(rng.integers(4))]
    return pick(rng, [items, tuple(items), dict(zip(["type", 1, (2,)], items, strict=False))])


def test_any_plain_value_survives_the_codec():
    rng = np.random.default_rng(0)
    for _ in range(300):
        value = random_value(rng)
        assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize("seed", range(24))
def test_any_fit_survives_a_file(seed, tmp_path):
    rng, method = np.random.default_rng(seed), METHODS[seed % len(METHODS)]
    possible = [{"weights": "w"}, {"groups": "clinic"}, {"offset": "x3"}, {"loss": "squared"}]
    possible += [pick(rng, [{"model": "rbf"}, {"l1_ratio": 0.5, "alpha": 0.02}, {"alpha": 0.1}])]
    if method == "pbn":
        possible += [{"unseen": "anywhere"}, {"phi": 0.2}, {"validation": rows(2, 40, 0)}]
    options = {"n_boot": pick(rng, [0, 3])}
    for each in possible:
        options |= each if rng.random() < 0.4 else {}
    with warnings.catch_warnings(action="ignore", category=pb.FitWarning):
        res = call(method, f"label ~ x2 + {random_right_side(rng, 2)}", **options)()
        for with_rows in False, True:
            res.save(tmp_path / "fit.pbn", data=with_rows)
            loaded = pb.load(tmp_path / "fit.pbn")
            assert str(loaded.summary(verbose=True)) == str(res.summary(verbose=True))
            assert loaded.augment(NEW).equals(res.augment(NEW))
            assert loaded.tidy().equals(res.tidy())
        assert loaded.augment().filter(like=".").equals(res.augment().filter(like="."))
        assert loaded.update().params.equals(res.params)
