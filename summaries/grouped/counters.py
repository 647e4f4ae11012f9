"""The Misra-Gries algorithm, on any number of sets of counters at once.

`add` and `merge` count exactly until the index is full. `shrink` then cuts each set back to k
counters: it takes the (k+1)-th largest counter from every one, adds that to the set's offset, and
keeps the k largest. For a set of total weight N, after these steps in any order:

    seen <= true count <= seen - decremented + offset      (both are 0 for a key with no counter)
    offset <= N / (k + 1)                                  (a cut comes off k + 1 counters or more)
"""

import numpy as np

from heavyhitters.summaries.columns.index import KeyIndex
from heavyhitters.summaries.columns.jit import ABSENT, Array
from heavyhitters.summaries.columns.strings import Strings, extended, running_total
from heavyhitters.summaries.columns.weights import Weight, add_at, checked_total, total_of
from heavyhitters.summaries.combiner import Combiner
from heavyhitters.summaries.count_min import CountMinSketch

from .bounds import slack_of
from .cuts import Cut, find_cut, order_by
from .table import CounterSets

type SketchCombiner = Combiner[CountMinSketch, CountMinSketch, CountMinSketch]

MAX_CAPACITY = 10_000_000
UNLIMITED = 1 << 40
# A late first shrink lets the heavy keys pull clear, so they stay exact. Afterwards, a smaller
# index stays in the cache.
_FIRST_LIMIT = 1 << 17
_LIMIT = 1 << 15


class Counters:
    """With `sketcher`, what a set drops goes into a count-min sketch of that set's own."""

    def __init__(self, capacity: int, sketcher: SketchCombiner | None = None) -> None:
        self.capacity, self.sketcher = capacity, sketcher
        self.limit = max(_FIRST_LIMIT, 2 * capacity)  # How many counters fill the index.
        self.index = KeyIndex()  # Numbers each (set, key). The columns are `CounterSets`'s.
        self.totals = self.offsets = self.dropped = self.seen = self.decremented = ABSENT
        self.sketches: dict[int, CountMinSketch] = {}
        self._sets = 0
        self._beyond_first = False  # Whether any counter is in a set other than the first.
        self._magnitude: Weight = 0

    def add(
        self, keys: Strings, weights: Array | None, sets: Array | int = 0, only: Array | None = None
    ) -> None:
        """Adds each row to its set. With `only`, the other rows add to no counter."""
        total = len(keys) if weights is None else total_of(weights)
        self._admit(total)
        if isinstance(sets, int):
            self.totals[sets] += total
        else:
            add_at(self.totals, sets, weights)
        self.add_again(keys, weights, sets, only)

    def add_again(
        self, keys: Strings, weights: Array | None, sets: Array | int = 0, only: Array | None = None
    ) -> None:
        """For rows that are in the totals already. They count once more in N, above."""
        if isinstance(sets, int):
            self.dropped[sets] += 0 if only is None else len(keys) - len(only)
            sets = np.full(len(keys), sets) if sets else ABSENT
        elif only is not None:
            add_at(self.dropped, np.delete(sets, only), None)
        if only is not None:
            sets = sets[only] if len(sets) else sets
            keys, weights = keys[only], None if weights is None else weights[only]
        self._count(sets, keys, weights, None)

    def merge(self, other: CounterSets, sets: Array) -> None:
        """Adds the counters and offsets of each of the other's sets to those of one of `sets`."""
        self._admit(total_of(other.totals))
        add_at(self.totals, sets, other.totals)
        add_at(self.offsets, sets, other.offsets)
        add_at(self.dropped, sets, other.dropped)
        if self.sketcher:
            for number, sketch in other.sketches.items():
                own = int(sets[number])
                self.sketches[own] = self.sketcher.add_input(self._sketch(own), sketch)
        decremented = other.decremented if other.offsets.any() else None
        self._count(np.repeat(sets, other.sizes), other.keys, other.seen, decremented)

    def shrink(self) -> None:
        """Cuts every set back to the capacity."""
        if cut := self._find_cut():
            size, kept = self.index.size, len(cut.kept)
            if self.sketcher:
                self._sketch_dropped(cut)
            self.offsets[: self._sets] += cut.amounts
            self.dropped[: self._sets] += cut.dropped
            self.seen[:kept] = self.seen[cut.kept]
            self.decremented[:kept] = self.decremented[cut.kept] + cut.amounts[cut.kept_sets]
            self.seen[kept:size] = self.decremented[kept:size] = 0
            self.index.keep(cut.kept)

    def _count(
        self, sets: Array, keys: Strings, seen: Array | None, decremented: Array | None
    ) -> None:
        self._beyond_first = self._beyond_first or bool(sets.any())
        done = 0
        while done < len(keys):
            counters = self.index.number_some(sets, keys, done, self.limit)
            if not len(counters):  # The next key is new, and the index is full.
                self.shrink()
                self.limit = max(_LIMIT, 2 * self.index.size, 2 * self.capacity)
                self.index.resize(self.limit)
                continue
            rows = slice(done, done := done + len(counters))
            self.seen = extended(self.seen, self.index.room)
            self.decremented = extended(self.decremented, self.index.room)
            add_at(self.seen, counters, None if seen is None else seen[rows])
            if decremented is not None:
                add_at(self.decremented, counters, decremented[rows])

    def _find_cut(self) -> Cut | None:
        size = self.index.size
        if size <= self.capacity:
            return None
        values = self.seen[:size] - self.decremented[:size]
        sets = self.index.tags if self._beyond_first else ABSENT
        return find_cut(values, sets, self._sets, self.capacity)

    def bounds(self, key: bytes) -> tuple[Weight, Weight]:
        """Of a key in the first set, from the counters as they are."""
        counter, offset = self.index.find_one(key), self.offsets.item(0)
        if counter < 0:
            return 0, offset
        seen = self.seen.item(counter)
        return seen, seen + slack_of(offset, self.decremented.item(counter), type(seen) is float)

    def snapshot(self, shrunk: bool = True) -> CounterSets:
        """The counters as `shrink` would leave them, or as they are. Changes nothing."""
        return self._at_rest(self._find_cut() if shrunk else None)

    def _at_rest(self, cut: Cut | None) -> CounterSets:
        count = self._sets
        cut = cut or Cut.of_nothing(self.index.tags, count)
        sizes = np.bincount(cut.kept_sets, minlength=count)
        order = order_by(cut.kept_sets, sizes)
        kept = cut.kept[order]
        return CounterSets(
            totals=self.totals[:count].copy(),
            offsets=self.offsets[:count] + cut.amounts,
            dropped=self.dropped[:count] + cut.dropped,
            sizes=sizes,
            keys=self.index.keys(kept),
            seen=self.seen[kept],
            decremented=self.decremented[kept] + np.repeat(cut.amounts, sizes),
            sketches=self.sketches,
        )

    def finished(self) -> CounterSets:
        """Shrunk, when no more is to be counted. That spares `shrink`'s rebuilding of the index."""
        cut = self._find_cut()
        if cut and self.sketcher:
            self._sketch_dropped(cut)
        return self._at_rest(cut)

    def reserve(self, sets: int) -> None:
        """Makes there be this many sets."""
        self._sets = sets
        self.totals = extended(self.totals, sets)
        self.offsets = extended(self.offsets, sets)
        self.dropped = extended(self.dropped, sets)

    @property
    def nbytes(self) -> int:
        sketches = sum(sketch.nbytes for sketch in self.sketches.values())
        return self.index.nbytes + self.index.size * 32 + sketches

    def _admit(self, weight: Weight) -> None:
        """No counter exceeds the weight of all sets, so one check for overflow covers them all."""
        self._magnitude = checked_total(self._magnitude + weight)
        if isinstance(weight, float) and self.seen.dtype.kind != "f":
            self.totals, self.offsets, self.seen, self.decremented = (
                column.astype(np.float64)
                for column in (self.totals, self.offsets, self.seen, self.decremented)
            )

    def _sketch_dropped(self, cut: Cut) -> None:
        counters = np.delete(np.arange(self.index.size), cut.kept)
        sizes = np.array([len(counters)])
        if self._beyond_first:
            sets = self.index.tags[counters]
            sizes = np.bincount(sets)
            counters = counters[order_by(sets, sizes)]
        edges = running_total(sizes)
        for number in np.flatnonzero(sizes).tolist():
            own = counters[edges[number] : edges[number + 1]]
            self._sketch(number).add_column(self.index.keys(own), self.seen[own])

    def _sketch(self, number: int) -> CountMinSketch:
        if number not in self.sketches and self.sketcher:
            self.sketches[number] = self.sketcher.create_accumulator()
        return self.sketches[number]
