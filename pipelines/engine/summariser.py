"""Counts rows into partial summaries in bounded memory, in batch and on streams alike."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from heavyhitters.pipelines.plan.windowing import Windowing
from heavyhitters.pipelines.read.accounts import Accounts
from heavyhitters.pipelines.read.columns import Columns
from heavyhitters.pipelines.read.fields.conventions import Conventions
from heavyhitters.pipelines.read.rows import Rows
from heavyhitters.pipelines.read.select import Selection
from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.repeats import Coded
from heavyhitters.summaries.columns.strings import Strings
from heavyhitters.summaries.grouped.accumulator import Batch, GroupedMisraGries, Level
from heavyhitters.summaries.grouped.table import SummaryTable
from heavyhitters.summaries.hierarchies import HIERARCHIES

from .merging import TableCombiner
from .rankings import group_names

# Takes keys, and their times and group names. Gives the places of those to count, or None for all.
type Only = Callable[[Strings, Array | None, Strings | None], Array | None]

HELD_BYTES = 512 << 20  # A worker passes on what it holds once it has this much.
_CACHED_BYTES = 1 << 20
_WORTH_A_BATCH = 4096  # Rows.
_LATE = (
    "too late for its earliest windows, and counted in the rest",
    "later than --allowed_lateness",
)


@dataclass(frozen=True)
class Counting:
    """How rows become summaries."""

    selection: Selection
    windowing: Windowing
    combiner: TableCombiner
    tracks_times: bool = False  # Whether each group's first and last time are wanted.


class Counted(NamedTuple):
    table: SummaryTable
    saved: bool  # Whether the saved folder has these rows already.


class Summariser:
    """For one thread. `only` picks the rows that a second pass counts."""

    def __init__(
        self,
        counting: Counting,
        accounts: Accounts,
        only: Only | None = None,
    ) -> None:
        self.counting, self.accounts, self.only = counting, accounts, only
        self._accumulators = self._fresh()
        self._panes: tuple[int, int] | None = None  # The oldest and newest in those.
        self._saved = False  # Whether their rows are.
        self._ready: list[Counted] = []

    @property
    def nbytes(self) -> int:
        return self._counting_bytes + sum(it.table.nbytes for it in self._ready)

    @property
    def _counting_bytes(self) -> int:
        return sum(it.nbytes for it in self._accumulators)

    def add(
        self, rows: Rows, conventions: Conventions, watermark: int | Array | None = None
    ) -> Array | None:
        """Gives the times of the rows that were read, those that the `watermark` makes late too."""
        columns = self.counting.selection.select(rows, conventions, self.accounts)
        times = columns.times if columns.size else None
        if watermark is not None and times is not None:
            columns = self._in_time(rows, columns, times, watermark)
        if columns.size:
            if rows.saved != self._saved:
                self._flush()
                self._saved = rows.saved
            if rows.saved:
                self.accounts.counts.saved_before += columns.size
            self._count(columns)
        return times

    def take_ready(self) -> list[Counted]:
        """What had to be set aside to make room."""
        ready, self._ready = self._ready, []
        return ready

    def take_all(self) -> list[Counted]:
        self._flush()
        return self.take_ready()

    def _count(self, columns: Columns) -> None:
        if columns.times is None:
            self._count_in(None, columns)
            return
        counts, pane_of = self.accounts.counts, self.counting.windowing.pane_of
        ends = np.array([columns.times.min(), columns.times.max()])
        counts.latest = max(counts.latest, int(ends[1]))
        first, last = pane_of(ends)
        if first == last:
            self._count_in(np.array([first]), columns)
            return
        panes = pane_of(columns.times)
        changes = np.flatnonzero(panes[1:] != panes[:-1]) + 1
        if len(changes) * _WORTH_A_BATCH >= columns.size:
            self._count_in(panes, columns)
            return
        # One pane is quicker to count than two, and can be passed on whole.
        for start, stop in pairwise([0, *changes.tolist(), columns.size]):
            self._count_in(panes[start : start + 1], columns[start:stop])

    def _count_in(self, panes: Array | None, columns: Columns) -> None:
        counting, times, room = self.counting, columns.times, HELD_BYTES
        # Input that is in order of time is done with its earlier panes, which crowd the cache.
        span = None if panes is None else (int(panes.min()), int(panes.max()))
        if span and self._has_moved_on(*span):
            room = min(room, _CACHED_BYTES)
        if self._counting_bytes > room:
            self._flush()
        if span:
            oldest, newest = self._panes or span
            self._panes = min(span[0], oldest), max(span[1], newest)
        query = counting.selection.query
        spread = columns.spread(columns.weights, panes, times)
        for number, (ranking, (weights, own_panes, own_times)) in enumerate(spread):
            if len(ranking.keys):
                names, held = group_names(query, number, ranking.groups), self._accumulators
                batch = self._completed(Batch(ranking.keys, weights, own_panes, names, own_times))
                held[number] = counting.combiner.add_input(held[number], batch)

    def _completed(self, batch: Batch) -> Batch:
        """With its keys' prefixes, and the rows that a second pass counts."""
        names, times, size = batch.names, batch.times, len(batch.keys)

        def only(rows: Array | None, keys: Strings) -> Array | None:
            if not self.only:
                return None
            chosen = slice(None) if rows is None else rows
            own_names = None if names is None else names.repeated(size)[chosen]
            return self.only(keys, None if times is None else times[chosen], own_names)

        prefixes = self.counting.selection.query.prefixes
        if not self.only and (prefixes or isinstance(batch.keys, Coded)):
            batch = batch.summed()
        if prefixes:
            hierarchy = HIERARCHIES[prefixes]
            keys = hierarchy.encoded(batch.keys)
            levels = [Level(*it, only(*it)) for it in hierarchy.ancestors(keys)]
            batch = batch._replace(keys=keys, levels=levels)
        tracked = times if self.counting.tracks_times else None
        return batch._replace(times=tracked, only=only(None, batch.keys))

    def _fresh(self) -> list[GroupedMisraGries]:
        """One for each ranking, as several small indexes are quicker than one large."""
        return [
            self.counting.combiner.create_accumulator() for _ in self.counting.selection.query.key
        ]

    def _flush(self) -> None:
        tables = map(self.counting.combiner.extract_output, self._accumulators)
        self._ready += [Counted(table, self._saved) for table in tables if len(table)]
        self._accumulators, self._panes = self._fresh(), None

    def _has_moved_on(self, low: int, high: int) -> bool:
        oldest, newest = self._panes or (low, high)
        return not low <= (oldest + newest) / 2 <= high

    def _in_time(
        self, rows: Rows, columns: Columns, times: Array, watermark: int | Array
    ) -> Columns:
        windowing = self.counting.windowing
        if windowing.expires(int(times.min())) > np.max(watermark):
            return columns
        if isinstance(watermark, np.ndarray) and columns.rows is not None:
            watermark = watermark[columns.rows]
        first, last = windowing.first_window(times), windowing.last_window(times)
        late = np.flatnonzero(windowing.expires(windowing.end_of(first)) <= watermark)
        missed = windowing.expires(windowing.end_of(last)) <= watermark
        self.accounts.counts.late += len(late)
        places = late if columns.rows is None else columns.rows[late]
        self.accounts.set_aside(rows, places, _LATE, missed[late].astype(np.int64))
        return columns[np.flatnonzero(~missed)]
