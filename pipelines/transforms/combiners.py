"""The CombineFns around the summaries. They do all merging, for the command and for users."""

from collections.abc import Iterable
from typing import Any, cast

import apache_beam as beam

from heavyhitters.pipelines.engine.merging import TableCombiner
from heavyhitters.summaries import CountMinSketch, HeavyPrefixes, MisraGries
from heavyhitters.summaries.grouped.accumulator import GroupedMisraGries
from heavyhitters.summaries.grouped.counters import SketchCombiner
from heavyhitters.summaries.grouped.table import SummaryTable
from heavyhitters.summaries.summary import Summary

type Accumulator = Any  # What `create_accumulator` gives.
type Element = Any  # A key, a (key, weight) pair, a batch of rows, or a summary to merge.


class SummaryCombineFn(beam.CombineFn):
    """Takes rows, and summaries to merge, in any mix."""

    few_rows = 64  # Up to this many are smaller, and quicker to send, than their summary.

    def __init__(self, weighted: bool) -> None:
        self.weighted = weighted
        self.create_accumulator()  # Refuses bad settings now, not on a worker.

    def add_input(self, accumulator: Accumulator, element: Element) -> Accumulator:
        # Asking an abstract class is slow, so the usual keys go first.
        if type(element) not in (str, tuple, int) and isinstance(element, Summary | SummaryTable):
            accumulator.merge(element)
        elif self.weighted:
            key, weight = element
            accumulator.add(key, weight)
        else:
            accumulator.add(element)
        return accumulator

    def merge_accumulators(self, accumulators: Iterable[Accumulator]) -> Accumulator:
        rest = iter(accumulators)
        first = next(rest, None) or self.create_accumulator()
        for other in rest:
            first.merge(other)
        return first

    def compact(self, accumulator: Accumulator) -> Accumulator:
        accumulator.compact()
        return accumulator

    def extract_output(self, accumulator: Accumulator) -> Summary | SummaryTable:
        """It shares nothing with the accumulator, which state and triggers go on adding to."""
        if isinstance(accumulator, GroupedMisraGries):
            return accumulator.table()
        output: Summary = self.create_accumulator()
        output.merge(accumulator)
        return output


@beam.typehints.with_output_types(CountMinSketch)
class CountMinCombineFn(SummaryCombineFn):
    """Combines keys, or (key, weight) pairs if `weighted`, into a `CountMinSketch`."""

    def __init__(
        self, width: int = 2**14, depth: int = 5, seed: int = 0, weighted: bool = False
    ) -> None:
        self.width, self.depth, self.seed = width, depth, seed
        super().__init__(weighted)

    def create_accumulator(self) -> CountMinSketch:
        return CountMinSketch(self.width, self.depth, self.seed)

    def display_data(self) -> dict[str, object]:
        shape = {"width": self.width, "depth": self.depth, "seed": self.seed}
        return {**shape, "weighted": self.weighted}


@beam.typehints.with_output_types(MisraGries)
class MisraGriesCombineFn(SummaryCombineFn):
    """Combines keys, or (key, weight) pairs if `weighted`, into a `MisraGries`."""

    few_rows = 2
    grouped = False
    dropped: CountMinCombineFn | None = None

    def __init__(self, capacity: int = 10_000, weighted: bool = False) -> None:
        self.capacity = capacity
        super().__init__(weighted)

    @classmethod
    def per_group(cls, capacity: int, dropped: CountMinCombineFn | None = None) -> TableCombiner:
        """Combines `Batch`es of columns into a `SummaryTable`: a summary for each pane and group.

        The weight that each summary drops is combined by `dropped`, which bounds any other key.
        """
        fn = cls()
        fn.capacity, fn.grouped, fn.dropped = capacity, True, dropped
        return cast(TableCombiner, fn.with_output_types(SummaryTable))

    def create_accumulator(self) -> MisraGries | GroupedMisraGries:
        if self.grouped:
            return GroupedMisraGries(self.capacity, cast("SketchCombiner | None", self.dropped))
        return MisraGries(self.capacity)

    def display_data(self) -> dict[str, object]:
        return {"capacity": self.capacity, "weighted": self.weighted}


@beam.typehints.with_output_types(HeavyPrefixes)
class HeavyPrefixesCombineFn(SummaryCombineFn):
    """Combines keys, or (key, weight) pairs if `weighted`, into a `HeavyPrefixes`."""

    def __init__(self, prefixes: str, capacity: int = 10_000, weighted: bool = False) -> None:
        self.prefixes, self.capacity = prefixes, capacity
        super().__init__(weighted)

    def create_accumulator(self) -> HeavyPrefixes:
        return HeavyPrefixes(self.prefixes, self.capacity)

    def display_data(self) -> dict[str, object]:
        return {"prefixes": self.prefixes, "capacity": self.capacity, "weighted": self.weighted}
