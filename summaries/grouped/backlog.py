"""Counting that is put off, so that it can be done a few groups at a time.

That keeps the index in the cache, however many groups there are. It also cuts each group once,
when the most is known of its keys, and leaves alone the groups that have nothing to merge with.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.strings import Strings, running_total

from .counters import Counters
from .cuts import order_by
from .table import CounterSets, sets_of

_BUCKET_BITS = 9  # Rows are sorted into so many buckets of consecutive groups.
_JOINED_AT_ONCE = 1 << 20  # Rows.
_COUNTED_AT_ONCE = 1 << 16  # Rows and counters.


class _Rows(NamedTuple):
    sets: Array
    keys: Strings
    weights: Array | None

    def take(self, rows: slice | Array) -> _Rows:
        weights = None if self.weights is None else self.weights[rows]
        return _Rows(self.sets[rows], self.keys[rows], weights)

    def by_bucket(self, shift: int) -> _Rows:
        """A copy, which holds on to no block of input."""
        buckets = (self.sets >> shift + 1).astype(np.int64, copy=False)
        sets, keys, weights = self.take(order_by(buckets, np.bincount(buckets)))
        return _Rows(sets.astype(np.int32, copy=False), Strings.concat([keys]), weights)


class _Summaries(NamedTuple):
    groups: Array  # The number of each.
    counters: CounterSets


class Backlog:
    def __init__(self) -> None:
        self.nbytes = 0
        self._shift = 0  # From a group's number to its bucket's. It only grows.
        self._recent: list[_Rows] = []
        self._recent_rows = 0
        self._rows: list[_Rows] = []
        self._summaries: list[_Summaries] = []

    def add(self, keys: Strings, weights: Array | None, sets: Array) -> None:
        self._shift = max(self._shift, int(sets.max() >> 1).bit_length() - _BUCKET_BITS)
        rows = _Rows(sets, keys, weights).by_bucket(self._shift)
        self._recent.append(rows)
        self._recent_rows += len(keys)
        self.nbytes += rows.keys.data.nbytes + len(keys) * (12 if weights is None else 20)
        if self._recent_rows >= _JOINED_AT_ONCE:
            self._join()

    def merge(self, counters: CounterSets, groups: Array) -> None:
        self._summaries.append(_Summaries(groups, counters))
        self.nbytes += counters.nbytes

    def counted(self, groups: int, fresh: Callable[[], Counters]) -> CounterSets:
        """The shrunk counters of so many groups."""
        self._join()
        bounds = self._ranges(groups)
        rows: list[list[_Rows]] = [[] for _ in bounds[1:]]
        summaries: list[list[_Summaries]] = [[] for _ in bounds[1:]]
        for run in self._rows:
            for number, part in _parts(run.sets, (2 * bounds).astype(np.int32)):
                rows[number].append(run.take(part))
        for numbers, counters in self._summaries:
            order, edges = np.argsort(numbers, kind="stable"), running_total(counters.sizes)
            for number, part in _parts(numbers[order], bounds):
                own = order[part]
                summaries[number].append(
                    _Summaries(numbers[own], counters.take(sets_of(own), edges))
                )
        work = zip(pairwise(bounds.tolist()), rows, summaries, strict=True)
        return CounterSets.concat(
            [_counted(range(*ends), new, old, fresh()) for ends, new, old in work]
        )

    def _ranges(self, groups: int) -> Array:
        """The first group of each, and the end of the last."""
        work = np.zeros(2 * groups, np.int64)
        for rows in self._rows:
            work += np.bincount(rows.sets, minlength=len(work))
        for numbers, counters in self._summaries:
            np.add.at(work, sets_of(numbers), counters.sizes)
        turns = running_total(work)[: -1 : 2 << self._shift] // _COUNTED_AT_ONCE
        return np.append(np.flatnonzero(np.diff(turns, prepend=-1)) << self._shift, groups)

    def _join(self) -> None:
        parts, self._recent, self._recent_rows = self._recent, [], 0
        if not parts:
            return
        sets, weights = np.concatenate([it.sets for it in parts]), None
        if any(it.weights is not None for it in parts):
            weights = np.concatenate(
                [
                    np.ones(len(it.sets), np.int64) if it.weights is None else it.weights
                    for it in parts
                ]
            )
        rows = _Rows(sets, Strings.concat([it.keys for it in parts]), weights)
        self._rows.append(rows.by_bucket(self._shift))


def _parts(ascending: Array, bounds: Array) -> Iterator[tuple[int, slice]]:
    """Each range that has any of these values, and where those are. They ascend by range."""
    places = np.searchsorted(ascending, bounds)
    for number in np.flatnonzero(np.diff(places)).tolist():
        yield number, slice(places[number], places[number + 1])


def _counted(
    groups: range, rows: list[_Rows], summaries: list[_Summaries], counters: Counters
) -> CounterSets:
    if not rows and _are_whole(summaries, groups, counters.capacity):
        return CounterSets.concat([it.counters for it in summaries])
    counters.reserve(2 * len(groups))
    counters.index.resize(_COUNTED_AT_ONCE)
    for numbers, other in summaries:
        counters.merge(other, sets_of(numbers - groups.start))
    for sets, keys, weights in rows:
        counters.add(keys, weights, sets - np.int64(2 * groups.start))
    return counters.finished()


def _are_whole(summaries: list[_Summaries], groups: range, capacity: int) -> bool:
    """Whether these have each of the groups once, in order and within the capacity."""
    numbers = np.concatenate([it.groups for it in summaries])
    fit = all(it.counters.sizes.max() <= capacity for it in summaries)
    return fit and np.array_equal(numbers, np.arange(groups.start, groups.stop))
