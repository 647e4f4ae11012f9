"""Transforms of plain keys. They inherit the input's windows and triggers."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.transforms.trigger import AccumulationMode
from apache_beam.transforms.window import GlobalWindows, TimestampCombiner
from apache_beam.typehints import KV
from apache_beam.typehints.row_type import RowTypeConstraint

from heavyhitters.pipelines.plan import limits
from heavyhitters.pipelines.plan.query import Query
from heavyhitters.summaries import CountMinSketch, MisraGries, TopK
from heavyhitters.summaries.summary import whole_number

from .combiners import CountMinCombineFn, MisraGriesCombineFn, SummaryCombineFn
from .presummarise import Presummarise, PresummariseAll, PresummariseGroups

_GROUP, _ROW = beam.typehints.TypeVariable("K"), beam.typehints.Any


class _Summarise(beam.PTransform):
    keyed = False

    def __init__(self, fn: SummaryCombineFn, input_batched: bool) -> None:
        super().__init__()
        self.fn, self.input_batched = fn, input_batched

    def display_data(self) -> dict[str, object]:
        return {**self.fn.display_data(), "input_batched": self.input_batched}

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        windowing = rows.windowing
        settings = self.fn, self.keyed, self.input_batched, windowing
        plain = (
            isinstance(windowing.windowfn, GlobalWindows)
            and windowing.timestamp_combiner == TimestampCombiner.OUTPUT_AT_EOW
            and not self.input_batched
        )
        if plain:
            step = (PresummariseGroups if self.keyed else PresummariseAll)(*settings)
            return self._merged(rows, "Summarise", beam.ParDo(step), self.fn)
        return self._merged(rows, "Summarise", beam.ParDo(Presummarise(*settings), None), self.fn)

    def _merged(
        self, rows: beam.PCollection, label: str, step: beam.ParDo, fn: SummaryCombineFn
    ) -> beam.PCollection:
        if self.keyed:
            group = beam.typehints.trivial_inference.key_value_types(rows.element_type)[0]
            partials = rows | label >> step.with_output_types(KV[group, _ROW])
            merged = partials | f"{label}/Merge" >> beam.CombinePerKey(fn)
        else:
            merge = beam.CombineGlobally(fn)
            answers_empty_input = rows.windowing.is_default() and rows.is_bounded
            merge = merge if answers_empty_input else merge.without_defaults()
            merged = rows | label >> step.with_output_types(_ROW) | f"{label}/Merge" >> merge
        if rows.windowing.accumulation_mode == AccumulationMode.ACCUMULATING:
            merged |= f"{label}/WithRows" >> beam.Filter(_has_rows, fn, self.keyed)
        return merged


def _has_rows(merged: Any, fn: SummaryCombineFn, keyed: bool) -> bool:
    """Flink may close a window with an empty pane, which would replace the whole one."""
    summary = merged[1] if keyed else merged
    return bool(summary.total or summary.to_bytes() != fn.create_accumulator().to_bytes())


class _HeavyHitters(_Summarise):
    def __init__(
        self,
        n: int | None = None,
        *,
        threshold: float | None = None,
        capacity: int | None = None,
        weighted: bool = False,
        input_batched: bool = False,
        exact: bool = False,
    ) -> None:
        """Lists the top `n` keys (10 by default), or those above a `threshold` share of the total.

        Args:
            capacity: counters per summary. The default grows with the list.
            weighted: rows are (key, weight).
            input_batched: each row is an array of keys, or a pair of arrays if `weighted`.
            exact: proves the list with a second pass over bounded input.
        """
        if threshold is not None and (n is not None or not 0 < threshold < 1):
            raise ValueError("give either n, or a threshold between 0 and 1")
        self.n = whole_number("n", 10 if n is None else n, 1, limits.CAPACITY)
        self.threshold, self.exact = threshold, exact
        if capacity is not None:
            whole_number("capacity", capacity, 1, limits.CAPACITY)
        counters = Query(
            n=None if threshold else self.n, threshold=threshold, capacity=capacity
        ).counters
        super().__init__(MisraGriesCombineFn(counters, weighted), input_batched)

    def display_data(self) -> dict[str, object]:
        question = {"threshold": self.threshold} if self.threshold else {"n": self.n}
        return {**super().display_data(), **question, "exact": self.exact}

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        if isinstance(rows.element_type, RowTypeConstraint) and not self.keyed:
            rows |= "Fields" >> beam.Map(_fields_of)
        summaries, question = super().expand(rows), (self.n, self.threshold)
        if not self.exact:
            return summaries | "Rank" >> beam.Map(_rank_keyed if self.keyed else _rank, *question)
        windows = rows.windowing.windowfn
        if not rows.is_bounded or type(windows) not in (GlobalWindows, beam.window.FixedWindows):
            raise ValueError("exact=True needs bounded input, in the global or fixed windows")
        firsts = summaries if self.keyed else summaries | "Key" >> beam.Map(_under_none)
        fn = MisraGriesCombineFn(limits.CAPACITY, self.fn.weighted)
        n = None if self.threshold else self.n
        recounter = partial(MisraGries.recounter, n=n, share=self.threshold)
        recount = Presummarise(fn, self.keyed, self.input_batched, rows.windowing, recounter)
        seconds = self._merged(rows, "Recount", beam.ParDo(recount, beam.pvalue.AsIter(firsts)), fn)
        seconds = seconds if self.keyed else seconds | "KeyRecounts" >> beam.Map(_under_none)
        ranked = (firsts, seconds) | beam.CoGroupByKey() | beam.Map(_rank_both, *question)
        return ranked if self.keyed else ranked | beam.Values()


def _fields_of(row: Any) -> object:
    """A row of one field is that value."""
    fields = tuple(row)
    return fields if len(fields) > 1 else fields[0]


def _rank(
    summary: MisraGries, n: int, share: float | None, recount: MisraGries | None = None
) -> TopK:
    return summary.above(share, recount=recount) if share else summary.top(n, recount=recount)


def _rank_keyed[K](pair: tuple[K, MisraGries], n: int, share: float | None) -> tuple[K, TopK]:
    return pair[0], _rank(pair[1], n, share)


def _rank_both[K](
    passes: tuple[K, tuple[Iterable[MisraGries], ...]], n: int, share: float | None
) -> tuple[K, TopK]:
    group, ((first,), (second,)) = passes
    return group, _rank(first, n, share, second)


def _under_none(summary: MisraGries) -> tuple[None, MisraGries]:
    return None, summary


class _Frequencies(_Summarise):
    def __init__(
        self,
        width: int = 2**14,
        depth: int = 5,
        seed: int = 0,
        *,
        weighted: bool = False,
        input_batched: bool = False,
    ) -> None:
        """Builds count-min sketches. `weighted` and `input_batched` are as for `HeavyHitters`."""
        super().__init__(CountMinCombineFn(width, depth, seed, weighted), input_batched)


@beam.typehints.with_output_types(TopK)
class Globally(_HeavyHitters):
    """Rows to one `TopK` for each window."""


@beam.typehints.with_input_types(KV[_GROUP, _ROW])
@beam.typehints.with_output_types(KV[_GROUP, TopK])
class PerKey(_HeavyHitters):
    """(group, row) to one (group, `TopK`) for each group and window."""

    keyed = True


class Frequencies:
    """Sketches that estimate the count of any key."""

    @beam.typehints.with_output_types(CountMinSketch)
    class Globally(_Frequencies):
        """Rows to one `CountMinSketch` for each window."""

    @beam.typehints.with_input_types(KV[_GROUP, _ROW])
    @beam.typehints.with_output_types(KV[_GROUP, CountMinSketch])
    class PerKey(_Frequencies):
        """(group, row) to one (group, `CountMinSketch`) for each group and window."""

        keyed = True
