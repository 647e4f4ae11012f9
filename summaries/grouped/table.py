"""Many Misra-Gries summaries at rest, as columns. docs/storage.md specifies their bytes.

A *group* is the rows of one pane of time that share a name, as in GROUP BY. It has two *sets* of
counters: set `2 * group` for the weight added, and set `2 * group + 1` for the weight removed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import accumulate
from typing import Any

import numpy as np

from heavyhitters.summaries import envelope
from heavyhitters.summaries.columns.index import KeyIndex
from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.strings import Strings, ranges, running_total
from heavyhitters.summaries.count_min import CountMinSketch

TABLE_COLUMNS = 17
_GROUP_BYTES, _SET_BYTES, _COUNTER_BYTES = 36, 32, 32


def sets_of(groups: Array) -> Array:
    return np.ravel(2 * groups[:, None] + np.arange(2))


@dataclass(frozen=True, slots=True)
class Groups:
    panes: Array  # The start of each one's pane or window.
    names: Strings
    rows: Array
    first: Array  # The earliest and latest time counted, where the job tracks them.
    last: Array

    def __len__(self) -> int:
        return len(self.panes)

    def __getitem__(self, chosen: Array) -> Groups:
        numbers = self.rows[chosen], self.first[chosen], self.last[chosen]
        return Groups(self.panes[chosen], self.names[chosen], *numbers)

    def find(self, panes: Array, names: Strings) -> Array:
        """Where each of these is among the groups, which must be distinct, or -1."""
        index = KeyIndex()
        index.number(self.panes, self.names)
        return index.find(panes, names)


@dataclass(frozen=True, slots=True)
class CounterSets:
    """`Counters` at rest. Its counters are stored set after set."""

    # For each set.
    totals: Array
    offsets: Array  # What shrinking has taken from every counter.
    dropped: Array  # Zero only if the set has a counter for every key that it was given.
    sizes: Array
    # For each counter, whose value is `seen - decremented`.
    keys: Strings
    seen: Array  # The weight since the key was last admitted.
    decremented: Array
    # By set, where asked for: a sketch of the weight that the dropped counters had seen.
    sketches: dict[int, CountMinSketch]

    @property
    def sets(self) -> Array:
        """The set of each counter."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def nbytes(self) -> int:
        fixed = len(self.sizes) * _SET_BYTES + len(self.keys) * _COUNTER_BYTES
        return fixed + self.keys.nbytes + sum(sketch.nbytes for sketch in self.sketches.values())

    @classmethod
    def concat(cls, parts: Sequence[CounterSets]) -> CounterSets:
        if len(parts) == 1:
            return parts[0]
        firsts = accumulate((len(it.sizes) for it in parts), initial=0)
        sketches = {
            first + number: sketch
            for part, first in zip(parts, firsts, strict=False)
            for number, sketch in part.sketches.items()
        }
        names = [it.name for it in fields(cls) if it.name != "sketches"]
        return cls(**{name: _joined(parts, name) for name in names}, sketches=sketches)

    def take(self, sets: Array, edges: Array) -> CounterSets:
        """`edges` is the running total of the sizes."""
        sizes = self.sizes[sets]
        counters: slice | Array
        if len(sets) and (np.diff(sets) == 1).all():
            counters = slice(edges[sets[0]], edges[sets[-1] + 1])
        else:
            counters = ranges(edges[sets], sizes)
        sketched = np.flatnonzero(np.isin(sets, list(self.sketches))) if self.sketches else ()
        return CounterSets(
            totals=self.totals[sets],
            offsets=self.offsets[sets],
            dropped=self.dropped[sets],
            sizes=sizes,
            keys=self.keys[counters],
            seen=self.seen[counters],
            decremented=self.decremented[counters],
            sketches={int(new): self.sketches[int(sets[new])] for new in sketched},
        )


@dataclass(frozen=True, slots=True)
class SummaryTable:
    groups: Groups
    counters: CounterSets

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def nbytes(self) -> int:
        return len(self) * _GROUP_BYTES + self.counters.nbytes

    @classmethod
    def concat(cls, tables: Sequence[SummaryTable]) -> SummaryTable:
        """The groups of them all, unmerged."""
        groups = [it.groups for it in tables]
        return cls(
            Groups(**{it.name: _joined(groups, it.name) for it in fields(Groups)}),
            CounterSets.concat([it.counters for it in tables]),
        )

    def take(self, groups: Array) -> SummaryTable:
        """These groups, in this order."""
        return self._take(groups, sets_of(groups), running_total(self.counters.sizes))

    def where(self, chosen: Array) -> SummaryTable:
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def split_by(
        self, labels: Array, groups: Array | None = None
    ) -> Iterator[tuple[int, SummaryTable]]:
        """The groups of each label, in order of label. `groups` may give one under several."""
        if groups is None and len(labels) and labels.min() == labels.max():
            yield int(labels[0]), self
        elif len(labels):
            order, edges = np.argsort(labels, kind="stable"), running_total(self.counters.sizes)
            found, firsts = np.unique(labels[order], return_index=True)
            parts = np.split(order if groups is None else groups[order], firsts[1:])
            for label, part in zip(found.tolist(), parts, strict=True):
                yield label, self._take(part, sets_of(part), edges)

    def negated(self) -> SummaryTable:
        """With added and removed weight exchanged."""
        groups = np.arange(len(self))
        return self._take(groups, sets_of(groups) ^ 1, running_total(self.counters.sizes))

    def moved(self, panes: Array | int) -> SummaryTable:
        """With its groups in other panes. Merging then joins those that coincide."""
        moved = replace(self.groups, panes=np.zeros(len(self), np.int64) + panes)
        return SummaryTable(moved, self.counters)

    def _take(self, groups: Array, sets: Array, edges: Array) -> SummaryTable:
        return SummaryTable(self.groups[groups], self.counters.take(sets, edges))

    def columns(self) -> list[Array]:
        groups, counters = self.groups, self.counters
        columns = [groups.panes, groups.rows, groups.first, groups.last]
        columns += [counters.totals, counters.offsets, counters.dropped, counters.sizes]
        columns += [counters.seen, counters.decremented, np.array([*counters.sketches], np.int64)]
        sketches = Strings.of([sketch.to_bytes() for sketch in counters.sketches.values()])
        for strings in groups.names, counters.keys, sketches:
            columns += [strings.sizes, strings.packed().data]
        return columns

    @classmethod
    def from_columns(cls, columns: list[Array], with_sketches: bool = True) -> SummaryTable:
        panes, rows, first, last, dropped, sizes, sketched = (
            columns[i].astype(np.int64) for i in (0, 1, 2, 3, 6, 7, 10)
        )
        totals, offsets, seen, decremented = (envelope.widen(columns[i]) for i in (4, 5, 8, 9))
        names, keys, stored = (_strings(columns[i], columns[i + 1]) for i in (11, 13, 15))
        envelope.require(
            len(panes) == len(rows) == len(first) == len(last) == len(names)
            and 2 * len(panes) == len(totals) == len(offsets) == len(dropped) == len(sizes)
            and _adds_up(sizes, len(keys))
            and len(keys) == len(seen) == len(decremented)
            and totals.dtype == offsets.dtype == seen.dtype == decremented.dtype
            and ((sketched >= 0) & (sketched < len(sizes))).all()
        )
        loaded = map(CountMinSketch.from_bytes, stored.to_list()) if with_sketches else ()
        sketches = dict(zip(sketched.tolist(), loaded, strict=with_sketches))
        counters = CounterSets(totals, offsets, dropped, sizes, keys, seen, decremented, sketches)
        return cls(Groups(panes, names, rows, first, last), counters)

    def to_bytes(self) -> bytes:
        return envelope.pack(b"T", {}, self.columns())

    @classmethod
    def from_bytes(cls, data: bytes) -> SummaryTable:
        with envelope.unpack(b"T", data) as (_, columns):
            return cls.from_columns(columns)

    def __reduce__(self) -> tuple[Callable[[bytes], SummaryTable], tuple[bytes]]:
        return SummaryTable.from_bytes, (self.to_bytes(),)


def _joined(parts: Sequence[object], name: str) -> Any:
    columns = [getattr(part, name) for part in parts]
    return (Strings.concat if isinstance(columns[0], Strings) else np.concatenate)(columns)


def _adds_up(sizes: Array, total: int) -> bool:
    return bool(sizes.min(initial=0) >= 0 and sizes.max(initial=0) <= total == sizes.sum())


def _strings(sizes: Array, data: Array) -> Strings:
    envelope.require(sizes.dtype.kind != "f" and data.dtype == np.uint8)
    envelope.require(_adds_up(sizes, len(data)))
    return Strings.consecutive(data, sizes)
