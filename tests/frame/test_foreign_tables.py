"""Polars and Arrow tables give the fit that the same values give in pandas."""

import datetime
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pbnstats as pb
from pbnstats._frame.tables import as_frame

from ..helpers import ROOT, close

WITH_FACTOR = "label ~ x1 + g"


def arrow(data, **columns):
    """Return a table that remembers nothing of pandas."""
    plain = {name: pa.array(values.tolist()) for name, values in data.items()}
    return pa.table(plain | columns)


def polars(data, **columns):
    return pl.DataFrame(data.to_dict("list")).with_columns(**columns)


def in_pandas(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def dictionary(values, **options):
    return pa.array(values.tolist(), from_pandas=True).dictionary_encode(**options)


def in_chunks(values):
    return pa.chunked_array([dictionary(values[:1]), dictionary(values[1:])])


def categorical(values):
    return pl.Series(values.to_numpy(object, na_value=None).tolist(), dtype=pl.Categorical)


def declared(values, levels):
    positions = [levels.index(value) for value in values]
    return pa.DictionaryArray.from_arrays(pa.array(positions, pa.uint8()), levels, ordered=True)


UNORDERED = {
    "polars": lambda rest, g: polars(rest, g=categorical(g)),
    "lazy": lambda rest, g: polars(rest, g=categorical(g)).lazy(),
    "polars to arrow": lambda rest, g: polars(rest, g=categorical(g)).to_arrow(),
    "arrow": lambda rest, g: arrow(rest, g=dictionary(g)),
    "batch": lambda rest, g: arrow(rest, g=dictionary(g)).to_batches()[0],
    "chunks": lambda rest, g: arrow(rest, g=in_chunks(g)),
    "null as a level": lambda rest, g: arrow(rest, g=dictionary(g, null_encoding="encode")),
    "added": lambda rest, g: pa.table(rest).append_column("g", dictionary(g)),
    "pandas": lambda rest, g: in_pandas(arrow(rest, g=dictionary(g))),
    "dict": lambda rest, g: rest.to_dict("list") | {"g": categorical(g)},
}


@pytest.mark.parametrize("kind", UNORDERED)
def test_the_reference_level_does_not_follow_the_rows(kind, data):
    data = data.sort_values("g", ascending=False, ignore_index=True)
    data["g"] = data["g"].mask(data.index == 5)
    table = UNORDERED[kind](data.drop(columns="g"), data["g"])
    res, plain = pb.pn(WITH_FACTOR, table), pb.pn(WITH_FACTOR, data)
    assert list(res.params.index) == ["Intercept", "g[T.b]", "g[T.c]", "x1"]
    close(res.params, plain.params, atol=1e-12)
    close(res.predict(table), plain.predict(data), equal_nan=True)
    assert res.nobs == len(data) - 1


def test_numbers_in_a_dictionary_are_sorted_as_numbers():
    levels = as_frame(pa.table({"g": pa.array([10, None, 2]).dictionary_encode()}))["g"].cat
    assert (levels.categories.tolist(), levels.codes.tolist()) == ([2, 10], [1, -1, 0])


ORDER = ["c", "a", "b"]
ORDERED = {
    "enum": lambda data: polars(data, g=pl.col("g").cast(pl.Enum(ORDER))),
    "arrow": lambda data: arrow(data, g=declared(data["g"], ORDER)),
    "pandas": lambda data: in_pandas(arrow(data, g=declared(data["g"], ORDER))),
    "from pandas": lambda data: pa.table(data.astype({"g": pd.CategoricalDtype(ORDER)})),
}


@pytest.mark.parametrize("kind", ORDERED)
def test_a_declared_order_is_kept_also_in_a_saved_file(kind, data, tmp_path):
    pb.pn(WITH_FACTOR, ORDERED[kind](data), n_boot=0).save(tmp_path / "fit.pbn", data=True)
    res = pb.load(tmp_path / "fit.pbn").update()
    assert list(res.params.index) == ["Intercept", "g[T.a]", "g[T.b]", "x1"]
    close(res.params, pb.pn(WITH_FACTOR, data.astype({"g": pd.CategoricalDtype(ORDER)})).params)


BIG_IDS = {
    "polars": lambda data, ids: (polars(data, id=pl.Series(ids)), "id"),
    "unsigned": lambda data, ids: (polars(data, id=pl.Series(ids, dtype=pl.UInt64)), "id"),
    "arrow": lambda data, ids: (arrow(data, id=pa.array(ids)), "id"),
    "dictionary": lambda data, ids: (arrow(data, id=pa.array(ids).dictionary_encode()), "id"),
    "dict": lambda data, ids: (data.to_dict("list") | {"id": ids}, "id"),
    "polars column": lambda data, ids: (data, pl.Series(ids)),
    "arrow column": lambda data, ids: (data, pa.array(ids)),
    "list": lambda data, ids: (data, ids),
}


@pytest.mark.parametrize("kind", BIG_IDS)
def test_big_ids_beside_a_null_stay_apart(kind, data, tmp_path):
    ids = [None, *(2**60 + row // 2 for row in range(1, len(data)))]
    table, groups = BIG_IDS[kind](data, ids)
    res = pb.pn("label ~ x1", table, groups=groups, cov_type="sandwich")
    plain = pb.pn("label ~ x1", data[1:], groups=data.index[1:] // 2, cov_type="sandwich")
    res.save(tmp_path / "fit.pbn", data=True)
    for found in res, pb.load(tmp_path / "fit.pbn").update():
        assert "105 clusters" in str(found.summary())
        close(found.bse, plain.bse, rtol=1e-9)


def test_every_type_keeps_its_values():
    values = {
        "decimal": [decimal.Decimal("1.10"), None],
        "time": [datetime.time(1), None],
        "bytes": [b"a", None],
        "flag": [True, None],
        "null": [None, None],
        "struct": [{"a": 2**60 + 1}, {"a": None}],
    }
    assert as_frame(pl.DataFrame(values)).to_dict("list") == values
    assert as_frame(pa.table(values)).to_dict("list") == values
    noon = pl.Series([datetime.datetime(2020, 6, 1, 12), None])
    table = pl.DataFrame(
        {
            "zoned": noon.dt.replace_time_zone("Europe/Paris"),
            "naive": noon,
            "date": noon.dt.date(),
            "span": noon - noon,
        }
    )
    for each in table, table.to_arrow():
        pd.testing.assert_frame_equal(as_frame(each), each.to_pandas())


def test_an_unused_column_may_be_of_any_type(data):
    n = len(data)
    whole = pl.Series(range(n))
    odd = {
        "object": pl.Series([object()] * n, dtype=pl.Object),
        "vector": pl.Series([[1.0, 2.0]] * n, dtype=pl.Array(pl.Float32, 2)),
        "ragged": pl.Series([[1.0] * (row % 3) for row in range(n)], dtype=pl.List(pl.Float64)),
    }
    if hasattr(pl, "Int128"):
        odd |= {"wide": whole.cast(pl.Int128), "wides": pl.concat_list(whole.cast(pl.Int128))}
    kinds = pa.array(np.zeros(n, np.int8))
    union = pa.UnionArray.from_sparse(kinds, [pa.array(range(n)), pa.array(["a"] * n)])
    repeated = arrow(data).append_column("g", union)
    expected = pb.pn("label ~ x1", data)
    for table in polars(data, **odd), repeated, in_pandas(arrow(data, g=pa.array([[1]] * n))):
        res = pb.pn("label ~ x1", table)
        close(res.params, expected.params, atol=1e-12)
        assert len(res.augment()) == n


@pytest.mark.skipif(not hasattr(pl, "Int128"), reason="needs a later Polars")
def test_a_used_int128_is_a_number_or_an_id(data):
    ids = pl.Series([2**100 + row // 2 for row in range(len(data))], dtype=pl.Int128)
    data["k"] = data.index % 7
    table = polars(data, id=ids, k=pl.col("k").cast(pl.Int128))
    res = pb.pn("label ~ k", table, groups="id", cov_type="sandwich")
    close(res.bse, pb.pn("label ~ k", data, groups=data.index // 2, cov_type="sandwich").bse)


def test_an_arrow_table_from_pandas_gets_its_index_and_types_back(data):
    data = data.assign(
        band=pd.cut(data["x2"], 3), month=pd.period_range("2000-01", periods=len(data), freq="M")
    )
    data.index = data.index[::-1].map("row {}".format).rename("name")
    found = as_frame(pa.table(data))
    pd.testing.assert_frame_equal(found, data)


def test_inputs_and_labels_may_be_given_apart(data):
    label = data["label"].map({1: "yes", 0: "no"})
    x, expected = polars(data[["x1", "x2"]]).lazy(), pb.pn("label ~ x1 + x2", data)
    for y in categorical(label), dictionary(label), polars(data[["label"]]).lazy():
        close(pb.pn(x, y).predict(data[["x1", "x2"]].to_numpy()), expected.predict())


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import polars as pl, pbnstats as pb
rows = pl.DataFrame({"y": [0, 1, 1, 0, 1, 0, 1], "g": [*"bbbaaa", None], "k": [None, *range(6)]})
print(*pb.pn("y ~ g + k", rows.cast({"g": pl.Categorical})).params.index)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert done.stdout == "Intercept g[T.b] k\n", done.stderr
