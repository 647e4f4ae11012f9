"""The summaries of past and open windows, in bounded memory.

Over its budget, it shrinks them all to fewer counters, which keeps their bounds true. Only when
they can shrink no further does it let the oldest windows go.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from heavyhitters.pipelines.engine.reports import Report, Reporter
from heavyhitters.pipelines.engine.revisions import EARLY, PARTIAL, Revision
from heavyhitters.pipelines.plan import limits
from heavyhitters.pipelines.plan.units import NEVER
from heavyhitters.pipelines.sinks.formats.page import Page
from heavyhitters.summaries.grouped.accumulator import GroupedMisraGries
from heavyhitters.summaries.grouped.table import SummaryTable

_BLOCK_WINDOWS = 32  # Share a table, so that a long range takes few calls.
_FEWEST_COUNTERS = 64


class Window(NamedTuple):
    end: int
    timing: int


class Update(NamedTuple):
    window: Window
    table: SummaryTable  # With all its groups.


@dataclass(frozen=True, eq=False)
class History:
    """It never changes, so a request sees one moment and takes no lock."""

    page: Page
    capacity: int
    windows: dict[int, Window] = field(default_factory=dict)  # By their start, in order.
    blocks: dict[int, SummaryTable] = field(default_factory=dict)
    horizon: int = NEVER  # Windows that start before this have been let go.
    last_closed: tuple[int, Sequence[Report]] = NEVER, ()

    @classmethod
    def of(cls, page: Page) -> History:
        return cls(page, page.query.counters)

    @property
    def is_shrunk(self) -> bool:
        return self.capacity < self.page.query.counters

    @property
    def newest(self) -> int | None:
        """One row from the future does not make its window the present."""
        now = time.time_ns() // 1000
        return next(
            (it for it in reversed(self.windows) if it <= now), max(self.windows, default=None)
        )

    def tables(self, starts: range) -> list[SummaryTable]:
        first, last = self._block_of(starts.start), self._block_of(starts.stop - 1)
        blocks = (it for block, it in sorted(self.blocks.items()) if first <= block <= last)
        return [
            it.where((it.groups.panes >= starts.start) & (it.groups.panes < starts.stop))
            for it in blocks
        ]

    def reports(self, table: SummaryTable, window: Window) -> list[Report]:
        ends, timings, numbers = (np.full(len(table), it) for it in (*window, 0))
        return Reporter(self.page.query, self.page.windowing).reports(
            Revision(table, ends, timings, numbers)
        )

    def updated(self, updates: Mapping[int, Update | None]) -> History:
        """By their start. None removes a window."""
        windows, blocks, changed = dict(self.windows), dict(self.blocks), defaultdict(list)
        for start, update in updates.items():
            windows.pop(start, None)
            changed[self._block_of(start)].append(start)
            if update and start >= self.horizon:
                windows[start] = update.window
        for block, starts in changed.items():
            new = [it.table for at in starts if at in windows and (it := updates[at])]
            tables = [merged([it], self.capacity) for it in new]
            if (old := blocks.pop(block, None)) is not None:
                tables.append(old.where(~np.isin(old.groups.panes, starts)))
            if tables := [it for it in tables if len(it)]:
                blocks[block] = SummaryTable.concat(tables)
        history = replace(self, windows=dict(sorted(windows.items())), blocks=blocks)
        return history._with_last_closed(updates)._within_budget()

    def _with_last_closed(self, updates: Mapping[int, Update | None]) -> History:
        """A running total never closes, so it stands for that."""
        newest, is_timed = self.newest, self.page.windowing.is_timed
        for start, window in reversed(self.windows.items()):
            if (
                newest is not None
                and start <= newest
                and not (is_timed and window.timing in (EARLY, PARTIAL))
            ):
                if start == self.last_closed[0] and start not in updates:
                    return self
                update = updates.get(start)
                table = update.table if update else self.tables(range(start, start + 1))[0]
                return replace(self, last_closed=(start, self.reports(table, window)))
        return replace(self, last_closed=(NEVER, ()))

    def _within_budget(self) -> History:
        history = self
        while len(history.blocks) > 1:
            is_large = sum(it.nbytes for it in history.blocks.values()) > limits.SERVED_BYTES
            fewer = min(history.capacity, _most_counters(history)) // 2 if is_large else 0
            if fewer >= max(_FEWEST_COUNTERS, self.page.query.list_length):
                shrunk = {block: merged([it], fewer) for block, it in history.blocks.items()}
                history = replace(history, capacity=fewer, blocks=shrunk)
            elif is_large or len(history.windows) > limits.SERVED_WINDOWS:
                history = history._without_oldest()
            else:
                break
        return history

    def _without_oldest(self) -> History:
        oldest = min(self.blocks)
        horizon = int(self.blocks[oldest].groups.panes.max()) + 1
        blocks = {block: it for block, it in self.blocks.items() if block != oldest}
        windows = {start: it for start, it in self.windows.items() if start >= horizon}
        return replace(self, windows=windows, blocks=blocks, horizon=horizon)

    def _block_of(self, start: int) -> int:
        return start // (_BLOCK_WINDOWS * (self.page.windowing.period or 1))


def merged(tables: list[SummaryTable], capacity: int) -> SummaryTable:
    accumulator = GroupedMisraGries(capacity)
    for table in tables:
        accumulator.merge(table)
    return accumulator.table()


def _most_counters(history: History) -> int:
    return max(int(it.counters.sizes.max()) for it in history.blocks.values())
