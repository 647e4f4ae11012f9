"""Kernels that find where each set of counters is cut, and which counters stay."""

from typing import NamedTuple

import numpy as np

from heavyhitters.summaries.columns.jit import Array, inline, kernel
from heavyhitters.summaries.columns.strings import running_total


class Cut(NamedTuple):
    amounts: Array  # For each set: what comes off each counter,
    dropped: Array  # and how many counters go.
    kept: Array  # The counters that stay, in ascending order,
    kept_sets: Array  # and the set of each.

    @classmethod
    def of_nothing(cls, sets: Array, count: int) -> Cut:
        zeros = np.zeros(count, np.int64)
        return cls(zeros, zeros, np.arange(len(sets)), sets)


def find_cut(values: Array, sets: Array, count: int, capacity: int) -> Cut | None:
    """None if no set of the `count` is over the capacity. Without `sets`, all are in the first.

    Counters that are cut to zero stay too, oldest first, until a set has `capacity` of them. So
    even flat data leaves keys to list.
    """
    if values.dtype.kind == "f":
        values = values.clip(0)  # Rounding may leave a used-up counter just below.
    sizes = np.bincount(sets, minlength=count)
    if not len(sets):
        sizes[0] = len(values)
    if sizes.max() <= capacity:
        return None
    by_set = values[order_by(sets, sizes)] if len(sets) else values.copy()
    amounts, ties = np.zeros(count, values.dtype), np.full(count, capacity)
    _find_amounts(by_set, running_total(sizes), capacity, amounts, ties)
    kept = np.empty(len(values) + 1, np.int64)
    kept = kept[: _find_kept(values, sets, amounts, ties, kept)]
    kept_sets = sets[kept] if len(sets) else np.zeros_like(kept)
    return Cut(amounts, (sizes - capacity).clip(0), kept, kept_sets)


def order_by(values: Array, sizes: Array) -> Array:
    """A stable argsort of small numbers, where `sizes` counts each of them."""
    order = np.empty(len(values), np.int64)
    _order_by(values, running_total(sizes), order)
    return order


@kernel
def _order_by(values: Array, places: Array, order: Array) -> None:
    for i in range(values.size):
        order[places[values[i]]] = i
        places[values[i]] += 1


@inline
def _select(values: Array, rank: int) -> tuple[float, int]:
    """The value with `rank` others before it, and how many of those equal it. Overwrites values.

    Ties, which abound, end the search at once.
    """
    size, state = values.size, 1
    while True:
        state = (state * 48271) % 2147483647
        pivot: float = values[state % size]
        above = equal = 0
        for i in range(size):
            above += 1 if values[i] > pivot else 0
            equal += 1 if values[i] == pivot else 0
        if above <= rank < above + equal:
            return pivot, rank - above
        upward, kept = rank < above, 0
        for i in range(size):
            value = values[np.uint64(kept)] = values[i]
            stays = value > pivot if upward else value < pivot
            kept += 1 if stays else 0
        size = kept
        if not upward:
            rank -= above + equal


@kernel
def _find_amounts(values: Array, edges: Array, capacity: int, amounts: Array, ties: Array) -> None:
    for number in range(amounts.size):
        if edges[number + 1] - edges[number] > capacity:
            own = values[edges[number] : edges[number + 1]]
            amounts[number], ties[number] = _select(own, capacity)


@kernel
def _find_kept(values: Array, sets: Array, amounts: Array, ties: Array, kept: Array) -> int:
    """`ties` says how many counters of each set may stay that equal its amount."""
    count = 0
    for counter in range(values.size):
        number = np.uint64(sets[counter] if sets.size else 0)
        kept[np.uint64(count)] = counter
        count += 1 if values[counter] > amounts[number] else 0
        if ties[number] > 0 and values[counter] == amounts[number]:
            ties[number] -= 1
            count += 1
    return count
