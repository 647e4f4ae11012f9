"""Runs one step on its operands' columns, so that a row's result depends on that row alone."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from heavyhitters.pipelines.read.fields.numbers import Numbers

from .columns import Column, numbers_of, series_of
from .terms import Constant, Kind

type Given = Column | Constant

_EXACT_IN_FLOATS = 1 << 26  # The product of two whole numbers below this is.
_EXACT_IN_64_BITS = 1 << 31
_expression = lru_cache(1024)(pl.sql_expr)


def run_sql(sql: str, for_fractions: str | None, given: Sequence[Given], kind: Kind) -> Column:
    """Rows whose numbers are all whole are computed in integers, and the others in floats."""
    columns = [it for it in given if isinstance(it, Numbers)]
    constants = [it.value for it in given if isinstance(it, Constant) and it.kind is Kind.NUMBER]
    sizes = [max(it.whole.max(initial=0), -it.whole.min(initial=0)) for it in columns]
    largest = max([0, *sizes, *(abs(it) for it in constants if isinstance(it, int))])
    integers = pl.Int64() if largest < _EXACT_IN_64_BITS else pl.Int128()

    def run(sql: str, as_whole: pl.DataType | None) -> pl.Series | Numbers:
        result = _selected(sql, given, as_whole)
        return numbers_of(result) if kind is Kind.NUMBER else result

    are_whole = [it.real == it.whole for it in columns if it.real is not None]
    is_whole = np.logical_and.reduce(are_whole)
    if any(isinstance(it, float) for it in constants):
        return run(for_fractions or sql, None)
    if is_whole.all():
        return run(sql, integers)
    rounded = run(for_fractions or sql, None)
    if largest < _EXACT_IN_FLOATS:
        return rounded
    exact = run(sql, integers)
    if isinstance(exact, Numbers) and isinstance(rounded, Numbers):
        return exact.where(is_whole, rounded)
    return series_of(exact).zip_with(pl.Series(is_whole), series_of(rounded))


def _selected(sql: str, given: Sequence[Given], as_whole: pl.DataType | None) -> pl.Series:
    columns, places = {}, []
    for place, operand in enumerate(given):
        if isinstance(operand, Constant):
            places.append(_literal(operand.value))
        else:
            places.append(f"c{place}")
            columns[places[-1]] = series_of(operand, as_whole)
    frame = pl.DataFrame(columns).with_columns(result=_expression(sql.format(*places)))
    return frame.get_column("result")


def _literal(value: object) -> str:
    if isinstance(value, str):
        return "'{}'".format(value.replace("'", "''"))
    if isinstance(value, float):
        return f"({value:.17e})"  # Without an exponent it would be a decimal.
    return "NULL" if value is None else f"({value})"
