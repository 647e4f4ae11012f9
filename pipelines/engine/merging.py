"""The CombineFn that the engine is given, through which it does all counting and merging."""

from heavyhitters.summaries.combiner import Combiner
from heavyhitters.summaries.grouped.accumulator import Batch, GroupedMisraGries
from heavyhitters.summaries.grouped.table import SummaryTable

type TableCombiner = Combiner[Batch | SummaryTable, GroupedMisraGries, SummaryTable]
