"""Windows that are the same for all groups: fixed, sliding, or the one of all time."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from heavyhitters.pipelines.plan.units import END
from heavyhitters.pipelines.plan.windowing import Windowing
from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.grouped.accumulator import GroupedMisraGries, difference
from heavyhitters.summaries.grouped.table import SummaryTable

from . import revisions
from .merging import TableCombiner

type _Pane = tuple[int, GroupedMisraGries]


class AlignedPanes:
    """Holds each pane once, however many windows it is in.

    The panes within one `block` of time share an accumulator. Many to a block are quicker to
    report together, and one to a block is quicker to add to.
    """

    def __init__(self, windowing: Windowing, combiner: TableCombiner, block: int) -> None:
        self.windowing, self.combiner, self.block = windowing, combiner, block
        self._blocks: dict[int, GroupedMisraGries] = {}

    def add(self, table: SummaryTable, windows: Array, watermark: int, own: range) -> Array:
        windowing = self.windowing
        self.restore([table])
        starts = np.array(windowing.windows_of(np.unique(table.groups.panes).tolist()), np.int64)
        starts = starts[(starts >= own.start) & (starts < own.stop)]
        starts = starts[windowing.expires(windowing.end_of(starts)) > watermark]
        ends = windowing.end_of(starts)
        new = revisions.touched(starts, ends, windowing.closes(ends) > watermark)
        windows = np.concatenate([windows, new])
        return revisions.joined(windows, np.unique(windows["start"], return_inverse=True)[1])

    def summaries(self, windows: Array, due: Array) -> Iterator[tuple[SummaryTable, Array]]:
        windowing, starts = self.windowing, windows["start"][due]
        needed = np.union1d(starts, windowing.previous(starts))
        tables = self._sliding(needed) if windowing.overlaps else self.panes(needed)
        for table in self._changes(tables, starts) if windowing.changes else tables:
            if len(wanted := table.where(np.isin(table.groups.panes, starts))):
                yield wanted, np.searchsorted(starts, wanted.groups.panes)

    def panes(self, starts: Array) -> Iterator[SummaryTable]:
        """Those of these panes that have rows. Each table's are later than the one's before."""
        for block in np.unique(starts // self.block).tolist():
            if block in self._blocks:
                table = self.combiner.extract_output(self._blocks[block])
                if len(table := table.where(np.isin(table.groups.panes, starts))):
                    yield table

    def forget(self, windows: Array, kept: Array) -> None:
        oldest = self.windowing.previous(int(windows["start"][kept].min(initial=END)))
        for block in [block for block in self._blocks if block < oldest // self.block]:
            del self._blocks[block]

    def tables(self) -> list[SummaryTable]:
        return [self.combiner.extract_output(held) for held in self._blocks.values()]

    def restore(self, tables: Iterable[SummaryTable]) -> None:
        for table in tables:
            for block, part in table.split_by(table.groups.panes // self.block):
                held = self._blocks.get(block) or self.combiner.create_accumulator()
                self._blocks[block] = self.combiner.add_input(held, part)

    def _sliding(self, starts: Array) -> Iterator[SummaryTable]:
        """Three merges a window, however many panes it has.

        Time is cut into runs as long as a window. A window is then a tail of one run and a head
        of the next, and each tail and head is built from the one before.
        """
        end_of = self.windowing.end_of
        runs = self._by_run(int(starts[0]), end_of(int(starts[-1])))
        for run, begun in groupby(starts.tolist(), self._run_of):
            before, after = runs.pop(run, []), runs[run + 1][::-1]
            tails: list[tuple[int, list[GroupedMisraGries]]] = []
            for start in reversed(list(begun)):
                tail = list(tails[-1][1]) if tails else []
                while before and before[-1][0] >= start:
                    tail.append(before.pop()[1])
                tails.append((start, self._merged(tail)))
            head: list[GroupedMisraGries] = []
            while tails:
                start, tail = tails.pop()
                while after and after[-1][0] < end_of(start):
                    head.append(after.pop()[1])
                head = self._merged(head)
                for window in self._merged(tail + head):
                    yield self.combiner.extract_output(window).moved(start)

    def _by_run(self, start: int, stop: int) -> defaultdict[int, list[_Pane]]:
        """Each pane from `start` to `stop`, in order. All are moved to 0, so that they merge."""
        combiner, runs = self.combiner, defaultdict(list)
        for block in sorted(self._blocks):
            if start // self.block <= block <= (stop - 1) // self.block:
                table = combiner.extract_output(self._blocks[block])
                for pane, part in table.split_by(table.groups.panes):
                    moved = combiner.add_input(combiner.create_accumulator(), part.moved(0))
                    runs[self._run_of(pane)].append((pane, moved))
        return runs

    def _run_of(self, time: int) -> int:
        return self.windowing.even(time) // self.windowing.reach

    def _merged(self, parts: list[GroupedMisraGries]) -> list[GroupedMisraGries]:
        """As one accumulator, or none. The parts stay as they are."""
        if len(parts) < 2:
            return parts
        merged = self.combiner.merge_accumulators([self.combiner.create_accumulator(), *parts])
        merged.compact()
        return [merged]

    def _changes(self, windows: Iterable[SummaryTable], due: Array) -> Iterator[SummaryTable]:
        """Each due window less its earlier one. A window with no rows still shows what vanished."""
        waiting = deque[SummaryTable]()  # Moved to the windows that they are taken from.
        for table in windows:
            moved = table.moved(self.windowing.following(table.groups.panes))
            if len(moved := moved.where(np.isin(moved.groups.panes, due))):
                waiting.append(moved)
            earlier, last = [], table.groups.panes.max()
            while waiting and (reached := waiting[0].groups.panes <= last).any():
                earlier.append((some := waiting.popleft()).where(reached))
                if not reached.all():
                    waiting.appendleft(some.where(~reached))
            yield difference([table.where(np.isin(table.groups.panes, due))], earlier)
        yield difference([], waiting)
