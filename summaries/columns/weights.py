"""Weights: whole ones stay exact in int64, and fractional ones are summed in float64."""

import math
import numbers
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa

from .jit import Array, kernel

type Weight = int | float
LARGEST = 2**63 - 1
_RUN = 1 << 16


def checked_total(total: Weight) -> Weight:
    if total > LARGEST if isinstance(total, int) else not math.isfinite(total):
        raise OverflowError("the weights add up to more than a 64-bit counter holds")
    return total


def plain(number: Weight | np.int64 | np.float64) -> Weight:
    """A Python number, and an int if it is exactly whole."""
    if type(number) is int:
        return number
    value: Weight = number.item() if isinstance(number, np.generic) else number
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        return int(value)
    return value


def plain_list(column: Array) -> list[Weight]:
    values: list[Weight] = column.tolist()
    return list(map(plain, values)) if column.dtype.kind == "f" else values


def one_weight(weight: object) -> Weight:
    if type(weight) is int and -LARGEST <= weight <= LARGEST:
        return weight
    if isinstance(weight, numbers.Integral):
        checked_total(abs(int(weight)))
        return int(weight)
    if not isinstance(weight, numbers.Real | Decimal):
        raise TypeError(f"a weight must be a number, not {type(weight).__name__}")
    if not math.isfinite(weight):
        raise ValueError(f"a weight must be finite, not {weight}")
    whole = math.floor(weight)
    return one_weight(whole) if weight == whole else float(weight)


def weight_column(weights: Sequence[object] | Array | pa.Array) -> Array:
    """Checks a list or an array of weights, and gives int64 if all of them are whole."""
    if isinstance(weights, pa.Array | pa.ChunkedArray) and weights.null_count:
        raise ValueError("a weight must be a number, not null")
    column = np.asarray(weights)
    if column.ndim != 1:
        raise TypeError("weights must be a flat sequence of numbers")
    # NumPy rounds large ints in a list that also holds a float.
    rounded = column.dtype.kind == "f" and np.abs(column).max(initial=0) >= 2**53
    if column.dtype.kind not in "iubf" or rounded:
        source = weights if isinstance(weights, list | tuple) else column.tolist()
        return np.array([one_weight(weight) for weight in source])
    if column.dtype.kind == "f":
        if not np.isfinite(column).all():
            raise ValueError("a weight must be finite, not NaN or infinity")
        if (column != np.floor(column)).any():
            return column.astype(np.float64)
    elif len(column):
        checked_total(max(int(column.max()), -int(column.min())))
    return column.astype(np.int64)


def total_of(weights: Array) -> Weight:
    """The sum, which for whole weights never wraps."""
    if weights.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return float(weights.sum())
    if max(int(weights.max(initial=0)), -int(weights.min(initial=0))) * len(weights) <= LARGEST:
        return int(weights.sum())
    return (int((weights >> 32).sum()) << 32) + int((weights & 0xFFFFFFFF).sum())


def add_at(sums: Array, places: Array, weights: Array | None) -> None:
    """Adds each weight, or 1, to the sum at its place."""
    if weights is None:
        _count_at(sums, places)
    elif sums.dtype.kind == "i":
        _add_at(sums, places, weights)
    else:
        # Subtotals keep rounding under 1e-9 where one long running sum would drift past it.
        subtotals = np.empty_like(sums)
        for start in range(0, len(places), _RUN):
            run = slice(start, start + _RUN)
            _add_subtotals(sums, subtotals, places[run], weights[run].astype(np.float64))


@kernel
def _count_at(sums: Array, places: Array) -> None:
    for i in range(places.size):
        sums[np.uint64(places[i])] += 1


@kernel
def _add_at(sums: Array, places: Array, weights: Array) -> None:
    for i in range(places.size):
        sums[np.uint64(places[i])] += weights[i]


@kernel
def _add_subtotals(sums: Array, subtotals: Array, places: Array, weights: Array) -> None:
    for place in places:
        subtotals[place] = 0
    for i in range(places.size):
        subtotals[places[i]] += weights[i]
    for place in places:
        sums[place] += subtotals[place]
        subtotals[place] = 0
