"""The first step of a bounded job: it sends on summaries, never rows.

Each DoFn gives `Partial`s, and `Receipt`s under their tag. Given `doubts`, it is the second pass.
"""

from collections.abc import Iterable, Iterator

import apache_beam as beam
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows

from heavyhitters.pipelines.engine.exact import Recount
from heavyhitters.pipelines.engine.shards import Sharding
from heavyhitters.pipelines.engine.summariser import Counted, Counting, Summariser
from heavyhitters.pipelines.plan.input import Notation
from heavyhitters.pipelines.read.accounts import Accounts, RowCounts
from heavyhitters.pipelines.read.arrow import rows_of
from heavyhitters.pipelines.read.fields.conventions import Conventions
from heavyhitters.pipelines.read.rows import Rows
from heavyhitters.pipelines.read.sources.pieces import Piece
from heavyhitters.pipelines.sinks.saved.rollup import load_panes
from heavyhitters.pipelines.sinks.saved.segments import Segment
from heavyhitters.pipelines.sinks.saved.unsaved import Unsaved
from heavyhitters.summaries.combiner import combine
from heavyhitters.summaries.envelope import Settings
from heavyhitters.summaries.grouped.recount import Doubts
from heavyhitters.summaries.grouped.table import SummaryTable

from .handover import Task
from .scan import RECEIPTS, Accounting, FileScan, Receipt, work_through

type Partial = tuple[int, Counted]  # Keyed by shard.
type Shard = tuple[int, SummaryTable]
type AllDoubts = Iterable[tuple[int, Doubts]]


def _sharded(tables: Iterable[Counted], sharding: Sharding) -> Iterator[Partial]:
    for table, saved in tables:
        yield from ((shard, Counted(part, saved)) for shard, part in sharding.split(table))


class _Pass:
    """One thread's way through some rows."""

    def __init__(self, step: Summarise, recount: Recount | None) -> None:
        self.sharding, self.accounting, self.parts = step.sharding, step.accounting, list[str]()
        if recount:
            self.summariser = Summariser(step.counting, Accounts(), recount.only)
        else:
            self.summariser = Summariser(step.counting, step.accounting.accounts())

    def add(self, blocks: Iterable[tuple[Rows, Conventions]]) -> Iterator[Partial]:
        for rows, conventions in blocks:
            self.summariser.add(rows, conventions)
            self.accounting.spill(self.summariser.accounts, self.parts)
            yield from _sharded(self.summariser.take_ready(), self.sharding)

    def finish(self, order: int) -> Iterator[Partial | Receipt]:
        yield from _sharded(self.summariser.take_all(), self.sharding)
        yield self.accounting.receipt(order, self.summariser.accounts, self.parts)


class Summarise(beam.DoFn):
    always_runs = True  # Then it gives at least an empty table, so that even no rows get a report.

    def __init__(self, counting: Counting, sharding: Sharding, accounting: Accounting) -> None:
        self.counting, self.sharding, self.accounting = counting, sharding, accounting

    def at_least[Part](self, task: Task[Part]) -> Iterator[Partial]:
        if not task.number:
            yield 0, Counted(combine(self.counting.combiner, []), saved=False)

    def recount(self, doubts: AllDoubts | None) -> Recount | None:
        return None if doubts is None else Recount(self.sharding, doubts)


class SummariseFiles(Summarise):
    def __init__(
        self, counting: Counting, sharding: Sharding, accounting: Accounting, *, scan: FileScan
    ) -> None:
        super().__init__(counting, sharding, accounting)
        self.scan = scan

    def process(
        self, task: Task[Piece], doubts: AllDoubts | None = None, unsaved: Unsaved | None = None
    ) -> Iterator[object]:
        def work(order: int, pieces: list[Piece]) -> Iterator[Partial | Receipt]:
            one = _Pass(self, recount)
            if unsaved:
                pieces = [it._replace(saved=unsaved.saved.get(it.file.path, ())) for it in pieces]
            yield from one.add(self.scan(pieces))
            yield from one.finish(order)

        recount = self.recount(doubts)
        if recount is None:
            yield from self.at_least(task)
        if recount is None or recount.candidates:
            yield from work_through(task, work, self.accounting.monitor)


class SummariseTables(Summarise):
    """Tables have no top to learn from, so each value is read by itself."""

    always_runs = False

    def __init__(
        self, counting: Counting, sharding: Sharding, accounting: Accounting, *, notation: Notation
    ) -> None:
        super().__init__(counting, sharding, accounting)
        self.conventions = Conventions(notation, learns=False)

    def start_bundle(self) -> None:
        self.current: _Pass | None = None

    def process(self, table: pa.Table, doubts: AllDoubts | None = None) -> Iterator[object]:
        self.current = self.current or _Pass(self, self.recount(doubts))
        blocks = rows_of(table, self.counting.selection.wanted)
        yield from self.current.add((rows, self.conventions) for rows in blocks)

    def finish_bundle(self) -> Iterator[object]:
        for output in self.current.finish(0) if self.current else ():
            value = GlobalWindows.windowed_value(output)
            yield (
                beam.pvalue.TaggedOutput(RECEIPTS, value) if isinstance(output, Receipt) else value
            )


class LoadSaved(Summarise):
    def __init__(
        self,
        counting: Counting,
        sharding: Sharding,
        accounting: Accounting,
        *,
        definition: Settings,
    ) -> None:
        super().__init__(counting, sharding, accounting)
        self.definition = definition

    def process(self, task: Task[list[Segment]]) -> Iterator[object]:
        yield from self.at_least(task)
        yield from work_through(task, self._load, self.accounting.monitor)

    def _load(self, order: int, panes: list[list[Segment]]) -> Iterator[Partial | Receipt]:
        counts = RowCounts()
        for table in load_panes(panes, self.definition, self.counting, counts):
            yield from _sharded([Counted(table, saved=False)], self.sharding)
        yield Receipt(order, counts, [])
