"""A `SummaryTable` while it is being counted: finds each row's group for `Counters`."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from heavyhitters.summaries.columns.index import KeyIndex
from heavyhitters.summaries.columns.jit import ABSENT, Array
from heavyhitters.summaries.columns.repeats import distinct_if_repeating
from heavyhitters.summaries.columns.strings import Strings, extended, running_total
from heavyhitters.summaries.columns.weights import LARGEST, add_at, checked_total, total_of

from .backlog import Backlog
from .counters import UNLIMITED, Counters, SketchCombiner
from .table import CounterSets, Groups, SummaryTable, sets_of

_WAITING_BYTES = 1 << 20
_TABLE_BYTES = 2000
_CACHED_COUNTERS = 1 << 17
_WORTH_SPARING = 1 << 12  # Counters that it pays not to index.
_BACKLOG_BYTES = 64 << 20
_NO_NAME = Strings.blank(1)


class Level(NamedTuple):
    """Further keys of a batch's rows, such as their prefixes."""

    rows: Array | None  # None for all.
    keys: Strings
    only: Array | None = None


class Batch(NamedTuple):
    """Rows to count. Without `panes` or `names`, all have pane 0 or the empty name.

    A single pane or name stands for all the rows.
    """

    keys: Strings
    weights: Array | None = None
    panes: Array | None = None
    names: Strings | None = None
    times: Array | None = None  # For each group's first and last.
    only: Array | None = None  # The rows that get a counter, if not all do.
    levels: Sequence[Level] = ()
    rows: int | None = None  # How many it stands for, if it is `summed`.

    @property
    def is_one_group(self) -> bool:
        is_one_pane = self.panes is None or self.panes.min() == self.panes.max()
        return bool(is_one_pane and (self.names is None or len(self.names) == 1))

    def summed(self) -> Batch:
        """With one row for each key, where that is simple and leaves far fewer."""
        if not self.is_one_group or (self.weights is not None and self.weights.min() < 0):
            return self
        if not (repeating := distinct_if_repeating(self.keys)):
            return self
        keys, places = repeating
        weights = rows = np.zeros(len(keys), np.int64)
        add_at(rows, places, None)
        if self.weights is not None:
            checked_total(total_of(self.weights))
            weights = np.zeros(len(keys), self.weights.dtype)
            add_at(weights, places, self.weights)
        used = np.flatnonzero(rows)
        return self._replace(keys=keys[used], weights=weights[used], rows=len(self.keys))


class GroupedMisraGries:
    """A Misra-Gries summary of signed weights for each pane and group name."""

    def __init__(self, capacity: int, sketcher: SketchCombiner | None = None) -> None:
        self.capacity, self.sketcher = capacity, sketcher
        self._waiting: list[SummaryTable] = []
        self._waiting_bytes = 0
        self._live: _Live | None = None

    @property
    def nbytes(self) -> int:
        return self._waiting_bytes + (self._live.nbytes if self._live else 0)

    def add(self, batch: Batch) -> None:
        if len(batch.keys):
            self._unpacked().add(batch)

    def merge(self, other: SummaryTable | GroupedMisraGries) -> None:
        """Tables wait until there is enough to do, and a lone one may never be unpacked."""
        table = other.table() if isinstance(other, GroupedMisraGries) else other
        if len(table):
            self._waiting.append(table)
            self._waiting_bytes += table.nbytes + _TABLE_BYTES
            if len(self._waiting) > 1 and self._waiting_bytes > _WAITING_BYTES:
                self._unpacked()

    def compact(self) -> None:
        """Shrinks each summary to the capacity, and gives up the index."""
        if self._live or len(self._waiting) != 1 or not self._is_compact(self._waiting[0]):
            table = self._unpacked().table()
            self._live, self._waiting, self._waiting_bytes = None, [table], table.nbytes

    def table(self) -> SummaryTable:
        self.compact()
        return self._waiting[0]

    def __reduce__(self) -> tuple[object, ...]:
        return GroupedMisraGries, (self.capacity, self.sketcher), [self.table()]

    def __setstate__(self, tables: list[SummaryTable]) -> None:
        self.merge(*tables)

    def _is_compact(self, table: SummaryTable) -> bool:
        if table.counters.sizes.max(initial=0) > self.capacity:
            return False
        if len(table) < 2:
            return True
        index = KeyIndex()
        index.number(table.groups.panes, table.groups.names)
        return index.size == len(table)

    def _unpacked(self) -> _Live:
        self._live = self._live or _Live(partial(Counters, self.capacity, self.sketcher))
        for table in self._waiting:
            self._live.merge(table)
        self._waiting, self._waiting_bytes = [], 0
        return self._live


def difference(later: Iterable[SummaryTable], earlier: Iterable[SummaryTable]) -> SummaryTable:
    """Each group less the one of the same pane and name. No counter is dropped on the way."""
    change = GroupedMisraGries(UNLIMITED)
    for table in chain(later, map(SummaryTable.negated, earlier)):
        change.merge(table)
    return change.table()


class _Live:
    """The columns of `Groups`, with an index and room to grow, and their counters."""

    def __init__(self, fresh: Callable[[], Counters]) -> None:
        self.fresh, self.index = fresh, KeyIndex()
        self.counters, self.backlog = fresh(), Backlog()
        self.backlog_limit = _BACKLOG_BYTES  # For tables. Whoever adds rows watches `nbytes`.
        self.rows = self.first = self.last = ABSENT
        self.is_live = np.zeros(0, bool)  # Whether `counters` has any of each group.

    @property
    def nbytes(self) -> int:
        return self.index.nbytes * 4 + self.counters.nbytes + self.backlog.nbytes

    def add(self, batch: Batch) -> None:
        keys, weights, panes, names, times, only, levels, size = batch
        groups: Array | int
        names = _NO_NAME if names is None else names
        if batch.is_one_group:
            groups = self._number_one(0 if panes is None else int(panes[0]), names)
            self.rows[groups] += size or len(keys)
            if times is not None:
                self._widen(groups, times.min(), times.max())
        else:
            if panes is not None and len(panes) == 1:
                panes = np.full(len(keys), panes[0])
            groups = self._number(panes, names.repeated(len(keys)))
            add_at(self.rows, groups, None)
            if times is not None:
                self._widen(groups, times, times)
        sets = 2 * groups
        if weights is not None and weights.min() < 0:
            sets, weights = np.where(weights < 0, sets + 1, sets), np.abs(weights)
        is_crowded = self.counters.index.size > _CACHED_COUNTERS
        if is_crowded and not isinstance(groups, int) and only is None and not levels:
            self.backlog.add(keys, weights, np.asarray(sets))
            return
        self.is_live[groups] = True
        self.counters.add(keys, weights, sets, only)
        for level in levels:
            rows = slice(None) if level.rows is None else level.rows
            self.counters.add_again(
                level.keys,
                None if weights is None else weights[rows],
                sets if isinstance(sets, int) else sets[rows],
                level.only,
            )

    def merge(self, table: SummaryTable) -> None:
        known, size = self.index.size, len(table.counters.keys)
        groups = self._number(table.groups.panes, table.groups.names)
        add_at(self.rows, groups, table.groups.rows)
        self._widen(groups, table.groups.first, table.groups.last)
        adds_groups = size >= _WORTH_SPARING and self.index.size > max(known, 1)
        crowds = self.index.size > 1 and self.counters.index.size + size > _CACHED_COUNTERS
        if not (adds_groups or crowds):
            self.is_live[groups] = True
            self.counters.merge(table.counters, sets_of(groups))
            return
        self.backlog.merge(table.counters, groups)
        if self.backlog.nbytes > self.backlog_limit:
            counted = self._take_counters()
            self.backlog.merge(counted, np.arange(self.index.size))
            self.backlog_limit = max(_BACKLOG_BYTES, 3 * self.backlog.nbytes)

    def table(self) -> SummaryTable:
        size = self.index.size
        names = self.index.keys(np.arange(size))
        numbers = self.rows[:size], self.first[:size], self.last[:size]
        return SummaryTable(Groups(self.index.tags, names, *numbers), self._take_counters())

    def _take_counters(self) -> CounterSets:
        size, counters, backlog = self.index.size, self.counters, self.backlog
        self.counters, self.backlog = self.fresh(), Backlog()
        self.counters.reserve(2 * size)
        if not backlog.nbytes:
            return counters.finished()
        if len(used := np.flatnonzero(self.is_live[:size])):
            live = counters.snapshot(shrunk=False)
            backlog.merge(live.take(sets_of(used), running_total(live.sizes)), used)
        self.is_live[:] = False
        return backlog.counted(size, self.fresh)

    def _number_one(self, pane: int, name: Strings) -> int:
        group = self.index.find_one(name.data[name.starts[0] : name.ends[0]].tobytes(), pane)
        return group if group >= 0 else int(self._number(np.array([pane]), name)[0])

    def _number(self, panes: Array | None, names: Strings) -> Array:
        before = self.index.size
        groups = self.index.number(ABSENT if panes is None else panes, names)
        if (size := self.index.size) > before:
            self.rows, self.is_live = extended(self.rows, size), extended(self.is_live, size)
            self.first = extended(self.first, size, LARGEST)
            self.last = extended(self.last, size, -LARGEST)
            self.counters.reserve(2 * size)
        return groups

    def _widen(self, groups: Array | int, first: Array, last: Array) -> None:
        np.minimum.at(self.first, groups, first)
        np.maximum.at(self.last, groups, last)
