"""Our columns as Polars series, and back."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from heavyhitters.pipelines.read.fields import numbers
from heavyhitters.pipelines.read.fields.numbers import Numbers
from heavyhitters.pipelines.read.fields.text import arrow_text, as_text
from heavyhitters.pipelines.read.rows import Field
from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.strings import Strings


class Text(NamedTuple):
    """Computed text, which unlike a field's may be empty and yet not NULL."""

    strings: Strings
    is_known: Array


type Column = Strings | Text | Numbers | pl.Series


def series_of(column: Column, as_whole: pl.DataType | None = None) -> pl.Series:
    """An empty field is NULL. Numbers are floats, unless told which integers they are."""
    if isinstance(column, Strings):
        return pl.Series(arrow_text(column))
    if isinstance(column, Text):
        return pl.Series(arrow_text(*column))
    if isinstance(column, Numbers):
        missing = None
        if column.codes.any():
            missing = (column.codes == numbers.EMPTY) | (column.codes >= numbers.BAD)
        series = masked(column.whole if as_whole else column.as_real, missing)
        return series.cast(as_whole) if as_whole else series
    return column


def text_of(column: Column) -> Text:
    if isinstance(column, Strings):
        return Text(column, column.starts < column.ends)
    if isinstance(column, Text):
        return column
    return Text(as_text(field_of(column)), series_of(column).is_not_null().to_numpy())


def masked(values: Array, missing: Array | None) -> pl.Series:
    if missing is None or not missing.any():
        return pl.Series(values)
    return pl.Series(pa.array(values, mask=missing))


def field_of(column: Column) -> Field:
    """A whole number is spelled without a point, whatever the rows around it hold."""
    if isinstance(column, Numbers):
        text = series_of(column, pl.Int64()).to_arrow()
        if column.real is not None and (fractions := column.real != column.whole).any():
            spelled = (as_text(it).to_arrow() for it in (pa.array(column.real), text))
            return Strings.from_arrow(pc.if_else(fractions, *spelled))
        return text
    if isinstance(column, Strings | Text):
        return text_of(column).strings
    return Strings.from_arrow(column.to_arrow()) if column.dtype == pl.String else column.to_arrow()


def numbers_of(series: pl.Series) -> Numbers:
    """One that is not finite, or beyond 64 bits, is unreadable."""
    if series.dtype.is_float():
        return numbers.read_numbers(series.to_arrow(), None)
    narrow = series.cast(pl.Int64, strict=False)
    found = numbers.read_numbers(narrow.to_arrow(), None)
    if narrow.null_count() > series.null_count():
        found.codes[rows_where(narrow.is_null() & series.is_not_null())] = numbers.BAD
    return found


def rows_where(truths: pl.Series) -> Array:
    return np.flatnonzero(holds(truths))


def holds(truths: pl.Series) -> Array:
    return truths.fill_null(False).to_numpy()


def taken(column: Column, rows: Array) -> Column:
    if isinstance(column, Numbers):
        whole, real, codes = column
        return Numbers(whole[rows], None if real is None else real[rows], codes[rows])
    if isinstance(column, pl.Series) and column.dtype != pl.String:
        return column.gather(rows)
    strings, is_known = text_of(column)
    return Text(strings[rows], is_known[rows])
