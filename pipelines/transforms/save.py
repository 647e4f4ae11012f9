"""A bounded job's `--save`: find the rows that are new, stage their panes, and commit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsSingleton
from apache_beam.transforms.combiners import TupleCombineFn

from heavyhitters.pipelines.engine.merging import TableCombiner
from heavyhitters.pipelines.engine.shards import Sharding
from heavyhitters.pipelines.read.accounts import RowCounts
from heavyhitters.pipelines.read.layout import Layouts
from heavyhitters.pipelines.read.sources.pieces import Piece
from heavyhitters.pipelines.sinks.saved import records
from heavyhitters.pipelines.sinks.saved.store import SavedFolder
from heavyhitters.pipelines.sinks.saved.unsaved import Examined, Unsaved, decide, examine
from heavyhitters.summaries.combiner import combine
from heavyhitters.summaries.grouped.table import SummaryTable

from .handover import Task, Unread
from .monitor import Monitor
from .scan import work_through
from .shuffle import merge_per_key
from .summarise import Partial, Shard

type _Pair = tuple[int, tuple[SummaryTable, SummaryTable]]


class Save:
    """`unsaved` has one element, which tells the reading step what the folder holds already."""

    def __init__(self, unread: Unread, layouts: Layouts, folder: SavedFolder) -> None:
        monitor, workers = unread.reading.monitor, unread.reading.workers
        self.writer = _Writer(folder, folder.begin(monitor.cleanup, workers.in_process), monitor)
        finder = _Finder(layouts, *folder.recorded(), folder.has_running_stream(), monitor)
        examined = unread | "Examine" >> beam.FlatMap(finder.examine).with_output_types(
            beam.typehints.Any
        )
        once = unread.pipeline | "OnceExamined" >> beam.Impulse()
        self.unsaved = once | "FindUnsaved" >> beam.Map(
            finder.decide, AsIter(examined)
        ).with_output_types(beam.typehints.Any)

    def merge(
        self, partials: beam.PCollection, combiner: TableCombiner
    ) -> tuple[beam.PCollection, beam.PCollection]:
        """Each shard with all its rows, and with only the new ones, from one shuffle."""

        def whole(pair: _Pair) -> Shard:
            shard, (new, saved) = pair
            return shard, combine(combiner, [new, saved]) if len(saved) else new

        pairs = partials | "NewAndSaved" >> beam.Map(_new_and_saved, combine(combiner, []))
        pairs |= "Merge" >> merge_per_key(TupleCombineFn(combiner, combiner), pairs.pipeline)
        return pairs | "All" >> beam.Map(whole), pairs | "New" >> beam.Map(_new)

    def write(
        self,
        tables: beam.PCollection,
        counts: beam.PCollection,
        sharding: Sharding,
        combiner: TableCombiner,
    ) -> beam.PCollection:
        """Takes each shard's new rows, and gives `counts` again once they are saved."""
        panes = tables | "Panes" >> beam.FlatMap(_own_panes, sharding)
        if sharding.groups > 1:
            panes |= "JoinGroups" >> beam.CombinePerKey(combiner)
        staged = AsIter(panes | "Stage" >> beam.Map(self.writer.stage, AsSingleton(counts)))
        return counts | "Commit" >> beam.Map(self.writer.commit, staged, AsSingleton(self.unsaved))


def _new_and_saved(partial: Partial, nothing: SummaryTable) -> _Pair:
    shard, (table, saved) = partial
    return shard, (nothing, table) if saved else (table, nothing)


def _new(pair: _Pair) -> Shard:
    shard, (new, _) = pair
    return shard, new


def _own_panes(merged: Shard, sharding: Sharding) -> Iterator[Shard]:
    shard, table = merged
    panes = table.split_by(table.groups.panes)
    return ((start, pane) for start, pane in panes if start in sharding.own(shard))


@dataclass(frozen=True)
class _Finder:
    layouts: Layouts
    runs: list[str]
    recorded: list[records.Entry]
    streaming: bool
    monitor: Monitor

    def examine(self, task: Task[Piece]) -> Iterator[object]:
        def work(_: int, pieces: list[Piece]) -> Iterator[Examined]:
            return (examine(self.layouts, it.file, known) for it in pieces if not it.start)

        known = records.known(self.recorded)
        return work_through(task, work, self.monitor)

    def decide(self, _: bytes, files: Iterable[Examined]) -> Unsaved:
        with self.monitor.watching():
            return decide(self.layouts, files, self.recorded, self.runs, self.streaming)


@dataclass(frozen=True)
class _Writer:
    folder: SavedFolder
    staging: str
    monitor: Monitor

    def stage(self, pane: Shard, _: RowCounts) -> str:
        with self.monitor.watching():
            return self.folder.stage(self.staging, pane[1])

    def commit(self, counts: RowCounts, names: Iterable[str], unsaved: Unsaved) -> RowCounts:
        with self.monitor.watching():
            notices = self.folder.commit(self.staging, list(names), unsaved)
        if counts.saved_before:
            notices.append(
                f"{counts.saved_before:,} rows are saved already, and are not added again"
            )
        for notice in notices:
            self.monitor.listener.say(notice)
        return counts
