"""Summarises each bundle before the shuffle, as streaming runners lift no combiner."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Sized
from functools import reduce

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.core import Windowing
from apache_beam.transforms.window import BoundedWindow, GlobalWindows, TimestampCombiner, WindowFn
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from heavyhitters.summaries import MisraGries
from heavyhitters.summaries.batches import Column
from heavyhitters.summaries.summary import Summary

from .combiners import Element, SummaryCombineFn

type Firsts = Iterable[tuple[Hashable, MisraGries]]

_BATCH = 1 << 14
_MOST_OPEN = 100_000  # Windows and groups held at once.
_MOST_WAITING = 1 << 20  # Rows, in all of those.
_MOST_SUMMARIES = 64
_SINGLY = 100  # Rows that are counted sooner one by one than as a column.


class _Open:
    """The rows of one group in one window."""

    __slots__ = ("group", "rows", "summary", "timestamp")

    def __init__(self, group: Hashable, timestamp: Timestamp) -> None:
        self.group, self.timestamp = group, timestamp
        self.rows: list[Element] = []
        self.summary: Summary | None = None


class _Merging(WindowFn.MergeContext):
    def __init__(
        self, held: dict[BoundedWindow, _Open], join: Callable[[list[_Open]], _Open]
    ) -> None:
        super().__init__(held)
        self.held, self.join = held, join

    def merge(self, to_be_merged: Iterable[BoundedWindow], merge_result: BoundedWindow) -> None:
        self.held[merge_result] = self.join([self.held.pop(window) for window in to_be_merged])


class Presummarise(beam.DoFn):
    """Gives summaries and a few plain rows, either of which the CombineFn takes.

    With `firsts`, the summaries of an earlier pass, it counts into their `recounter`s.
    """

    def __init__(
        self,
        fn: SummaryCombineFn,
        keyed: bool,
        batched: bool,
        windowing: Windowing,
        recounter: Callable[[MisraGries], MisraGries] = MisraGries.recounter,
    ) -> None:
        self.fn, self.keyed, self.batched = fn, keyed, batched
        self.window_fn, self.recounter = windowing.windowfn, recounter
        self.latest = windowing.timestamp_combiner == TimestampCombiner.OUTPUT_AT_LATEST
        self.rows_in = Metrics.counter("heavyhitters", "rows")
        self.summaries_out = Metrics.counter("heavyhitters", "partial_summaries")

    def start_bundle(self) -> None:
        self.open: dict[tuple[BoundedWindow, Hashable], _Open] = {}
        self.firsts: dict[BoundedWindow, dict[Hashable, MisraGries]] = {}
        self.summaries = self.waiting = 0

    def process(
        self,
        element: Element,
        firsts: Firsts | None,
        window: BoundedWindow = beam.DoFn.WindowParam,
        timestamp: Timestamp = beam.DoFn.TimestampParam,
    ) -> Sequence[WindowedValue]:
        group, row = element if self.keyed else (None, element)
        place = window, group
        held = self.open.get(place)
        if held is None:
            held = self.open[place] = _Open(group, timestamp)
            if firsts is not None:
                if window not in self.firsts:
                    self.firsts[window] = dict(firsts)
                held.summary = self.recounter(self.firsts[window][group])
        elif timestamp is not held.timestamp and (timestamp > held.timestamp) == self.latest:
            held.timestamp = timestamp
        return self._hold(held, row, len(self.open))

    def _hold(self, held: _Open, row: Element, opened: int) -> Sequence[WindowedValue]:
        if self.batched:
            self._count(held, *(row if self.fn.weighted else (row, None)))
        else:
            held.rows.append(row)
            self.waiting += 1
            if len(held.rows) >= _BATCH:
                self.waiting -= _BATCH
                self._count_rows(held)
        if opened > _MOST_OPEN or self.waiting > _MOST_WAITING or self.summaries > _MOST_SUMMARIES:
            return list(self.finish_bundle())
        return ()

    def finish_bundle(self) -> Iterator[WindowedValue]:
        for window, held in self._merged() if self.window_fn.is_merging() else self._apart():
            if held.summary or len(held.rows) > self.fn.few_rows:
                self._count_rows(held)
                self.summaries_out.inc()
            self.rows_in.inc(len(held.rows))
            for value in [self.fn.compact(held.summary)] if held.summary else held.rows:
                output = (held.group, value) if self.keyed else value
                yield WindowedValue(output, held.timestamp, (window,))
        self.start_bundle()

    def _apart(self) -> list[tuple[BoundedWindow, _Open]]:
        return [(window, held) for (window, _), held in self.open.items()]

    def _merged(self) -> list[tuple[BoundedWindow, _Open]]:
        """Every row arrives in a session of its own, so Beam's window function joins them here."""
        by_group: defaultdict[Hashable, dict[BoundedWindow, _Open]] = defaultdict(dict)
        for (window, group), held in self.open.items():
            by_group[group][window] = held
        for windows in by_group.values():
            self.window_fn.merge(_Merging(windows, self._joined))
        return [pair for windows in by_group.values() for pair in windows.items()]

    def _joined(self, parts: list[_Open]) -> _Open:
        pick = max if self.latest else min
        joint = _Open(parts[0].group, pick(part.timestamp for part in parts))
        joint.rows = [row for part in parts for row in part.rows]
        if summaries := [part.summary for part in parts if part.summary]:
            joint.summary = self.fn.merge_accumulators(summaries)
        return joint

    def _count_rows(self, held: _Open) -> None:
        rows, held.rows = held.rows, []
        if len(rows) <= _SINGLY:
            reduce(self.fn.add_input, rows, self._summary_of(held))
            self.rows_in.inc(len(rows))
        elif self.fn.weighted:
            self._count(held, [key for key, _ in rows], [weight for _, weight in rows])
        else:
            self._count(held, rows, None)

    def _count(self, held: _Open, keys: Column, weights: Column | None) -> None:
        self._summary_of(held).update(keys, weights)
        self.rows_in.inc(len(keys) if isinstance(keys, Sized) else 0)

    def _summary_of(self, held: _Open) -> Summary:
        if held.summary is None:
            held.summary = self.fn.create_accumulator()
            self.summaries += 1
        return held.summary


class PresummariseAll(Presummarise):
    """For single rows in the global window. Asking Beam for nothing else makes its call cheaper."""

    def start_bundle(self) -> None:
        super().start_bundle()
        self.whole = GlobalWindows.windowed_value(None)
        self.held = _Open(None, self.whole.timestamp)

    def process(self, element: Element) -> None:  # type: ignore[override]
        rows = self.held.rows
        rows.append(element)
        if len(rows) >= _BATCH:
            self._count_rows(self.held)

    def _apart(self) -> list[tuple[BoundedWindow, _Open]]:
        return [(self.whole.windows[0], self.held)]


class PresummariseGroups(Presummarise):
    """The same for (group, row) pairs."""

    def start_bundle(self) -> None:
        super().start_bundle()
        self.whole = GlobalWindows.windowed_value(None)
        self.groups: dict[Hashable, _Open] = {}

    def process(self, element: Element) -> Sequence[WindowedValue]:  # type: ignore[override]
        group, row = element
        if (held := self.groups.get(group)) is None:
            held = self.groups[group] = _Open(group, self.whole.timestamp)
        return self._hold(held, row, len(self.groups))

    def _apart(self) -> list[tuple[BoundedWindow, _Open]]:
        return [(self.whole.windows[0], held) for held in self.groups.values()]
