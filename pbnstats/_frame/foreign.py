"""Convert Polars and Arrow tables and columns to pandas, without changing any value.

The libraries' own conversions round large integers in a column with nulls, order a factor's levels
by first appearance, and fail on a whole table because of one column's type.
"""

from __future__ import annotations

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

#: The integer types that NumPy has.
_INTEGERS = (nw.Int8, nw.Int16, nw.Int32, nw.Int64, nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64)
#: The other types that `to_numpy` keeps, with their nulls.
_PLAIN = (nw.Float32, nw.Float64, nw.Boolean, nw.String, nw.Duration)


def table_as_frame(table: Any) -> pd.DataFrame:
    """Convert a Polars frame, which may be lazy, or any Arrow-compatible table to pandas."""
    if nw.dependencies.is_polars_dataframe(table) or nw.dependencies.is_polars_lazyframe(table):
        frame = nw.from_native(table).lazy().collect()
        return pd.DataFrame({name: _converted(frame.get_column(name)) for name in frame.columns})
    import pyarrow as pa

    return _from_arrow(pa.table(table))


def column_as_array(values: Any) -> Any:
    """Return a Polars or Arrow column as an array of NumPy or pandas."""
    if not nw.dependencies.is_polars_series(values):
        import pyarrow as pa

        if isinstance(values, pd.arrays.ArrowExtensionArray):
            values = pa.array(values)
        if isinstance(values, pa.Array):
            values = pa.chunked_array([values])
    return _converted(nw.from_native(values, series_only=True))


def _from_arrow(table: Any) -> pd.DataFrame:
    """Convert an Arrow table column by column, by position, since names may repeat.

    A table that was made from a pandas frame gets back that frame's index and its order of levels.
    """
    meta = table.schema.pandas_metadata or {"index_columns": [], "columns": []}
    factors = {c.get("field_name") for c in meta["columns"] if c["pandas_type"] == "categorical"}
    names = table.column_names
    index = [j for j, name in enumerate(names) if name in meta["index_columns"]]
    columns = {
        j: _converted(nw.from_native(values, series_only=True), names[j] in factors)
        for j, values in enumerate(table.columns)
        if j not in index
    }
    frame = pd.DataFrame(columns, table.select(index).to_pandas().index)
    return frame.set_axis([names[j] for j in columns], axis=1)


def _converted(values: nw.Series[Any], keep_order: bool = False) -> Any:
    dtype = values.dtype
    if dtype in _INTEGERS:
        if not values.null_count():
            return values.to_numpy()
        return pd.arrays.IntegerArray(values.fill_null(0).to_numpy(), values.is_null().to_numpy())
    if dtype in _PLAIN:
        return values.to_numpy()
    if dtype in (nw.Categorical, nw.Enum):
        return _factor(values, keep_order)
    if isinstance(dtype, nw.Datetime):
        times = pd.array(values.to_numpy())
        return times.tz_localize("UTC").tz_convert(dtype.time_zone) if dtype.time_zone else times
    if dtype == nw.Date and values.implementation.is_polars():
        return values.cast(nw.Datetime("ms")).to_numpy()  # as Polars itself gives dates to pandas
    if values.implementation.is_pyarrow() and "<pandas." in str(values.to_native().type):
        return values.to_native().to_pandas().array  # periods or intervals
    # Vectors of numbers stay arrays, which take a fraction of the memory of lists.
    vectors = isinstance(dtype, nw.List | nw.Array) and dtype.inner in (*_INTEGERS, *_PLAIN)
    return np.fromiter(values.to_numpy() if vectors else values.to_list(), object, len(values))


def _factor(values: nw.Series[Any], keep_order: bool) -> pd.Categorical:
    """Return a categorical. Levels are sorted unless `keep_order` or the type gives an order."""
    if values.implementation.is_polars():
        levels = values.dtype.categories if isinstance(values.dtype, nw.Enum) else None
        return pd.Categorical(values.cast(nw.String).to_numpy(), levels, ordered=levels is not None)
    # Each chunk has a dictionary of its own. Arrow's `to_numpy` would turn a null into a level.
    native = values.to_native()
    dictionaries, chunks = [], []
    for chunk in native.chunks or [native.combine_chunks()]:
        dictionaries.append(pd.array(column_as_array(chunk.dictionary), object))
        positions = chunk.indices.cast("int64").fill_null(-1).to_numpy()
        chunks.append(dictionaries[-1].take(positions, allow_fill=True))
    if not (keep_order or native.type.ordered):
        return pd.Categorical(np.concatenate(chunks))
    levels = pd.Index(np.concatenate(dictionaries)).dropna().unique()
    return pd.Categorical(np.concatenate(chunks), levels, ordered=native.type.ordered)
