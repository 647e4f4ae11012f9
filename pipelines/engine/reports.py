"""Ranks the windows that are due, and gives them as `Report`s."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from heavyhitters.pipelines.plan.query import Query
from heavyhitters.pipelines.plan.units import show_moment
from heavyhitters.pipelines.plan.windowing import Windowing
from heavyhitters.pipelines.read.fields.text import Label, labels
from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.weights import Weight, plain, plain_list
from heavyhitters.summaries.grouped.bounds import estimates_of
from heavyhitters.summaries.grouped.prefixes import rank_prefixes
from heavyhitters.summaries.grouped.ranking import Question, Ranking, look_up, rank
from heavyhitters.summaries.grouped.recount import recounted
from heavyhitters.summaries.grouped.table import SummaryTable
from heavyhitters.summaries.hierarchies import HIERARCHIES

from .keys import labels_of, spelled_keys, stored_keys
from .rankings import by_ranking
from .revisions import TIMINGS, Revision

_moment = lru_cache(1024)(show_moment)


class Item(NamedTuple):
    """A key whose true count lies in [lower, upper]. If `certain`, it belongs in the list."""

    rank: int
    key: Label
    count: Weight  # type: ignore[assignment]  # It hides the tuple's method of that name.
    lower: Weight
    upper: Weight
    certain: bool
    # Of a prefix: the bounds of the weight that is under no narrower listed one.
    own_lower: Weight | None = None
    own_upper: Weight | None = None


class Report(NamedTuple):
    """The answer for one window, group and ranking, with the fields of the JSON Lines report."""

    window_start: str | None
    window_end: str | None
    group: Label
    timing: str
    revision: int
    total: Weight
    unlisted_at_most: Weight
    exact: bool
    proven: bool
    items: list[Item]
    ranking: str = ""  # The text of its key.

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Report:
        """From the JSON Lines report's object, or from what Beam's coder has made of a report."""
        items = (it if isinstance(it, Mapping) else it._asdict() for it in fields["items"])
        return cls(**{**_restored(fields), "items": [Item(**_restored(it)) for it in items]})

    def cut_to(self, length: int) -> Report:
        """With no more keys than that, and with what is then still true."""
        if not (cut := self.items[length:]):
            return self
        ceiling = max(self.unlisted_at_most, *(max(it.upper, -it.lower) for it in cut))
        items = [
            it._replace(certain=it.certain and abs(it.count) >= ceiling)
            for it in self.items[:length]
        ]
        return self._replace(items=items, unlisted_at_most=ceiling, proven=False)


def _restored(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: tuple(it) if isinstance(it, list) else plain(it) if isinstance(it, float) else it
        for name, it in fields.items()
    }


@dataclass(frozen=True)
class Reporter:
    query: Query
    windowing: Windowing

    @property
    def question(self) -> Question:
        query = self.query
        return Question(query.list_length, query.share, self.windowing.changes, query.min_count)

    def reports(self, revision: Revision, recount: SummaryTable | None = None) -> list[Report]:
        """`recount` is the second pass's table, with the same groups in the same order."""
        reports: list[Report] = []
        for number, own, names in by_ranking(self.query, revision.table.groups.names):
            if not self._is_wanted(number):
                continue
            table = revision.table.where(own)
            ranking = self._ranking(number, table, recount and recount.where(own))
            columns = (
                self._moments(table.groups.panes),
                self._moments(revision.ends[own]),
                labels(names, len(self.query.by)),
                [TIMINGS[timing] for timing in revision.timings[own].tolist()],
                revision.numbers[own].tolist(),
                plain_list(ranking.totals),
                plain_list(ranking.unlisted_at_most),
                ranking.exact.tolist(),
                ranking.proven.tolist(),
                self._items(ranking, len(self.query.rankings[number])),
                [self.query.key[number]] * len(table),
            )
            reports += map(Report._make, zip(*columns, strict=True))
        return reports

    def of_nothing(self) -> list[Report]:
        """With no rows there are no windows or groups, but there is a total."""
        return [] if self.windowing.is_timed or self.query.by else self.of_no_rows()

    def of_no_rows(self) -> list[Report]:
        """For each ranking, with the keys of `count` in the order asked."""
        return [self._blank(it) for it in range(len(self.query.key)) if self._is_wanted(it)]

    def _blank(self, number: int) -> Report:
        asked = stored_keys(self.query, number, self.query.asked)
        keys = labels_of(self.query, number, asked) if len(asked) else ()
        items = [Item(place, key, 0, 0, 0, True) for place, key in enumerate(keys, 1)]
        return Report(
            None, None, None, "on_time", 0, 0, 0, True, True, items, self.query.key[number]
        )

    def _is_wanted(self, number: int) -> bool:
        query = self.query
        return query.key[number] in (query.shown or query.key)

    def _ranking(self, number: int, table: SummaryTable, recount: SummaryTable | None) -> Ranking:
        question, prefixes = self.question, self.query.prefixes
        if self.query.asked:
            found = look_up(table, stored_keys(self.query, number, self.query.asked))
            return replace(
                found, items=replace(found.items, keys=spelled_keys(self.query, found.items.keys))
            )
        estimates = estimates_of(table) if recount is None else recounted(table, recount, question)
        if prefixes:
            return rank_prefixes(estimates, question, HIERARCHIES[prefixes])
        return rank(estimates, question)

    def _moments(self, times: Array) -> list[str | None]:
        return (
            list(map(_moment, times.tolist())) if self.windowing.is_timed else [None] * len(times)
        )

    def _items(self, ranking: Ranking, fields: int) -> list[list[Item]]:
        found, own, edges = ranking.items, ranking.own, ranking.items.edges(len(ranking.totals))
        columns = (
            (np.arange(len(found.keys)) - edges[found.groups] + 1).tolist(),
            labels(found.keys, fields),
            *map(plain_list, (found.counts, found.lower, found.upper)),
            ranking.certain.tolist(),
            *(map(plain_list, (own.lower, own.upper)) if own else [[None] * len(found.keys)] * 2),
        )
        items = list(map(Item._make, zip(*columns, strict=True)))
        return [items[start:stop] for start, stop in pairwise(edges.tolist())]
