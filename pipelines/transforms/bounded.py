"""The graph of a job on input that ends: summarise, merge, and window each shard.

Summarise -> Merge -> Rank -> lists of reports
    |          |-> Stage -> Commit                      with --save, of the rows that are new
    |          |-> FindDoubts -> Recount -> Rank        with --exact
    |          '-> Trace                                for a page's chart
    '-> CheckRows, for which Rank and Stage wait
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsSingleton

from heavyhitters.pipelines.engine.exact import aligned
from heavyhitters.pipelines.engine.merging import TableCombiner
from heavyhitters.pipelines.engine.reports import Report, Reporter
from heavyhitters.pipelines.engine.revisions import Revision
from heavyhitters.pipelines.engine.shards import Sharding
from heavyhitters.pipelines.engine.summariser import Counting
from heavyhitters.pipelines.engine.traces import Chosen, Point, points_of
from heavyhitters.pipelines.engine.windower import Windower
from heavyhitters.pipelines.plan.units import END
from heavyhitters.pipelines.read.accounts import RowCounts
from heavyhitters.summaries.combiner import combine
from heavyhitters.summaries.grouped.counters import UNLIMITED
from heavyhitters.summaries.grouped.recount import Doubts
from heavyhitters.summaries.grouped.table import SummaryTable

from .combiners import MisraGriesCombineFn
from .handover import Outputs
from .monitor import Monitor
from .save import Save
from .scan import RECEIPTS, Accounting
from .shuffle import merge_per_key
from .summarise import Partial, Shard, Summarise

type Step = Callable[[Counting, Sharding, Accounting], Summarise]

# Beam encodes a stage's first few elements just to learn their size, so they should be small.
_REPORTS_AT_ONCE = 100
_EXACT = MisraGriesCombineFn.per_group(UNLIMITED)


def build(
    elements: beam.PCollection,
    step: Step,
    counting: Counting,
    accounting: Accounting,
    group_shards: int,
    save: Save | None = None,
) -> Outputs:
    query, monitor = counting.selection.query, accounting.monitor
    sharding = Sharding(counting.windowing, group_shards if query.by else 1)
    ranker = _Ranker(Reporter(query, counting.windowing), counting.combiner, sharding, monitor)

    unsaved = {"unsaved": AsSingleton(save.unsaved)} if save else {}
    summarise = step(counting, sharding, accounting)
    first = elements | "Summarise" >> _par_do(summarise, **unsaved)
    counts = accounting.checked(first[RECEIPTS])
    if save:
        tables, new = save.merge(first[None], counting.combiner)
    else:
        tables = first[None] | "Tables" >> beam.Map(_table)
        tables |= "Merge" >> merge_per_key(counting.combiner, elements.pipeline)
    if not summarise.always_runs:
        empty = elements.pipeline | "NoRows" >> beam.Create([(-1, combine(counting.combiner, []))])
        tables = (tables, empty) | "OrNoRows" >> beam.Flatten()
    if query.exact:
        doubts = tables | "FindDoubts" >> beam.FlatMap(ranker.doubts)
        recount = step(replace(counting, combiner=_EXACT), sharding, accounting)
        second = elements | "Recount" >> _par_do(recount, doubts=AsIter(doubts))
        recounts = second[None] | "RecountedTables" >> beam.Map(_table)
        recounts |= "MergeRecounts" >> merge_per_key(_EXACT, elements.pipeline)
        both = (tables, recounts) | "Join" >> beam.CoGroupByKey()
        ranked = both | "Rank" >> beam.FlatMap(ranker.rank_both, AsSingleton(counts))
    else:
        ranked = tables | "Rank" >> beam.FlatMap(ranker.rank, AsSingleton(counts))
    if save:
        counts = save.write(new, counts, sharding, counting.combiner)

    def trace(chosen: beam.PCollection) -> beam.PCollection:
        return tables | "Trace" >> beam.FlatMap(ranker.trace, AsSingleton(chosen))

    return Outputs(ranked, counts, trace)


def _par_do(step: Summarise, **side_inputs: AsIter | AsSingleton) -> beam.PTransform:
    return beam.ParDo(step, **side_inputs).with_output_types(Partial).with_outputs(RECEIPTS)


def _table(partial: Partial) -> Shard:
    shard, (table, _) = partial
    return shard, table


def in_lists(reports: list[Report]) -> Iterator[list[Report]]:
    return (reports[at : at + _REPORTS_AT_ONCE] for at in range(0, len(reports), _REPORTS_AT_ONCE))


@dataclass(frozen=True)
class _Ranker:
    reporter: Reporter
    combiner: TableCombiner
    sharding: Sharding
    monitor: Monitor

    def rank(self, merged: Shard, counts: RowCounts) -> Iterator[list[Report]]:
        yield from self._of_nothing(merged[1], counts)
        with self.monitor.watching():
            for window in self._windows(*merged, self.combiner, counts.latest):
                yield from in_lists(self.reporter.reports(window))

    def doubts(self, merged: Shard) -> Iterator[tuple[int, Doubts]]:
        for window in self._windows(*merged, self.combiner, END):
            if doubts := Doubts.of(window.table, self.reporter.question):
                yield merged[0], doubts

    def trace(self, merged: Shard, chosen: Chosen) -> Iterator[list[Point]]:
        for window in self._windows(*merged, self.combiner, END):
            yield list(points_of(self.reporter.query, window.table, chosen))

    def rank_both(
        self, passes: tuple[int, tuple[Iterable[SummaryTable], ...]], counts: RowCounts
    ) -> Iterator[list[Report]]:
        shard, (firsts, seconds) = passes
        recounts = (
            it.table
            for second in seconds
            for it in self._windows(shard, second, _EXACT, counts.latest)
        )
        with self.monitor.watching():
            for first in firsts:
                yield from self._of_nothing(first, counts)
                for window in self._windows(shard, first, self.combiner, counts.latest):
                    recount = next(recounts, None)
                    is_recounted = Doubts.of(window.table, self.reporter.question)
                    second = aligned(recount, window.table) if is_recounted else None
                    yield from in_lists(self.reporter.reports(window, second))

    def _of_nothing(self, table: SummaryTable, counts: RowCounts) -> Iterator[list[Report]]:
        """A job that counts no row has one empty table."""
        if not len(table) and counts.read == counts.filtered + counts.rejected:
            yield self.reporter.of_nothing()

    def _windows(
        self, shard: int, table: SummaryTable, combiner: TableCombiner, latest: int
    ) -> Iterator[Revision]:
        own = self.sharding.own(shard)
        windower = Windower(self.sharding.windowing, combiner, own=own, at_once=True)
        windower.add(table)
        windower.latest = latest
        return windower.advance(END)
