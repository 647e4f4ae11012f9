"""The Misra-Gries summary (Misra and Gries, 1982), as Agarwal et al. (2012) merge it.

It keeps k counters. With total weight N, however the rows were split up and merged:

    lower <= true count <= upper <= lower + N / (k + 1)

So every key above N / (k + 1) has a counter. `Counters` is the algorithm, in three steps:

    add     adds the weight to the key's counter, and makes one for a new key
    merge   does the same with each of another summary's counters
    shrink  takes the (k+1)-th largest counter from them all, and keeps the k largest
"""

from dataclasses import replace
from typing import Self

import numpy as np

from .columns.jit import Array
from .columns.strings import Strings
from .columns.weights import LARGEST, Weight, plain
from .counted import ONE_GROUP, CounterSummary, above
from .grouped.accumulator import difference
from .grouped.bounds import Bounds, Estimates, estimates_of
from .grouped.counters import MAX_CAPACITY
from .grouped.ranking import Question, rank
from .grouped.recount import Candidates, Doubts, recounted
from .grouped.table import SummaryTable
from .keys import Key, common_kind, decode, encode, key_column, sort_key
from .results import Tally, TopK, exact_top, top_k
from .summary import FEW, whole_number


class MisraGries(CounterSummary):
    """Tracks the heaviest keys in `capacity` counters.

    With total weight N, every key above N / (capacity + 1) is kept, and no key's bounds are
    further apart than that.
    """

    __slots__ = ("_candidates", "_doubts", "_last", "_tallied", "_tally")
    _stored_as = b"M"

    def __init__(self, capacity: int = 10_000) -> None:
        super().__init__(capacity)
        self._doubts: Doubts | None = None  # What a recounter counts,
        self._candidates: Candidates | None = None  # and the same with an index.
        self._tally: Tally = {}  # The weight of each key among those that wait,
        self._tallied = 0  # up to this one.
        self._last: tuple[SummaryTable, Question, TopK] | None = None

    def _absorb(self, keys: Strings, weights: Array | None) -> None:
        self._add(keys, weights, self._candidates.among(keys) if self._candidates else None)

    def bounds(self, key: Key) -> tuple[Weight, Weight]:
        """The least and the most that any key's count can be."""
        if type(key) is not self._trusted:
            key = self._asked_one(key)
        tally = self._tally if self._tallied == len(self._waiting) else self._waiting_tally()
        counters = self._live
        if counters is None and len(tally) <= self._capacity:
            count = plain(tally.get(key, 0))
            return count, count
        counters = counters or self._counters
        if self._candidates or counters.index.size + len(tally) > counters.limit:
            self._flush()  # Otherwise, counting them would only add to their own counters.
        lower, upper = counters.bounds(encode(key))
        waiting = self._tally.get(key, 0)
        return plain(lower + waiting), plain(upper + waiting)

    def top(self, n: int = 10, *, recount: MisraGries | None = None) -> TopK:
        """The `n` heaviest keys, with exact counts if given a finished `recounter`."""
        n = whole_number("n", n, 1, LARGEST)
        if recount is None and (tally := self._whole_tally()) is not None:
            return exact_top(tally, n, self.total, self._kind)
        return self._answer(Question(n), recount)

    def above(self, share: float, *, recount: MisraGries | None = None) -> TopK:
        """Every tracked key that may exceed this share of the total."""
        return self._answer(above(share), recount)

    def changes_since(self, earlier: MisraGries, n: int = 10) -> TopK:
        """The `n` keys whose counts differ most from `earlier`, with signed bounds."""
        change = estimates_of(difference([self._table()], [earlier._table()]))
        question = Question(_top(n).n, by_size=True)
        return _ranked(change, question, common_kind(self._kind, earlier._kind))

    def recounter(self, n: int | None = None, *, share: float | None = None) -> MisraGries:
        """An empty summary for a second pass, which counts only the keys tracked here.

        Told the `n` or `share` that will be asked, it counts what it takes to prove that list.
        On flat data that is every key, up to ten million of them.
        """
        table = self._table()
        keys = table.counters.keys
        doubts = Doubts(ONE_GROUP.names, np.zeros(1, bool), np.zeros(len(keys), np.int64), keys)
        if n is None and share is None:
            return MisraGries(self.capacity)._counting(doubts)
        if n is not None and share is not None:
            raise ValueError("give n or share, not both")
        question = _top(n) if share is None else above(share)
        return MisraGries(MAX_CAPACITY)._counting(Doubts.of(table, question) or doubts)

    def merge(self, other: Self) -> None:
        is_alike = type(other) is type(self) and other._capacity == self._capacity
        if is_alike and not self._candidates and (tally := other._whole_tally()) is not None:
            self._add_tally(other._kind, other.total, tally)
        else:
            super().merge(other)

    def compact(self) -> None:
        if (tally := self._whole_tally()) is None:
            super().compact()
        elif len(tally) < len(self._waiting):
            self._take_waiting()
            self._wait(tally)

    def __reduce__(self) -> tuple[object, ...]:
        if (tally := self._whole_tally()) is not None:
            return self._of_tally, (self._capacity, self._kind, self.total, tally)
        return *super().__reduce__(), self._doubts

    def __setstate__(self, doubts: Doubts) -> None:
        self._counting(doubts)

    @classmethod
    def _of_tally(cls, capacity: int, kind: str, total: Weight, tally: Tally) -> Self:
        summary = cls(capacity=capacity)
        summary._add_tally(kind, total, tally)
        summary._waiting_tally()  # Now, as a worker's threads may share a side input.
        return summary

    def _table(self) -> SummaryTable:
        if (tally := self._whole_tally()) is None:
            return super()._table()
        aside = self._of_tally(self._capacity, self._kind, self.total, tally)
        return CounterSummary._table(aside)

    def _add_tally(self, kind: str, total: Weight, tally: Tally) -> None:
        self._admit(kind, total, 0)
        self._wait(tally)

    def _whole_tally(self) -> Tally | None:
        """Every key's exact count, while there are so few that all of them still wait."""
        if self._live or self._candidates:
            return None
        tally = self._waiting_tally()
        return tally if len(tally) <= min(FEW, self._capacity) else None

    def _waiting_tally(self) -> Tally:
        tally, waiting, weights = self._tally, self._waiting, self._weights
        for place in range(self._tallied, len(waiting)):
            key = waiting[place]
            tally[key] = tally.get(key, 0) + weights.get(place, 1)
        self._tallied = len(waiting)
        return tally

    def _take_waiting(self) -> tuple[list[Key], dict[int, Weight]]:
        self._tally, self._tallied = {}, 0
        return super()._take_waiting()

    def _counting(self, doubts: Doubts | None) -> Self:
        if doubts:
            self._doubts, self._candidates = doubts, Candidates([(0, doubts)])
        return self

    def _blank(self) -> Self:
        return super()._blank()._counting(self._doubts)

    def _answer(self, question: Question, recount: MisraGries | None) -> TopK:
        if recount is None:
            table, last = self._table(), self._last
            if not last or last[0] is not table or last[1] != question:
                last = table, question, _ranked(estimates_of(table), question, self._kind)
            self._last = last
            return replace(last[2], items=last[2].items.copy())
        slack = 1e-9 * self.total if isinstance(self._added, float) else 0
        if abs(recount.total - self.total) > slack:
            raise ValueError("the second pass did not see the same data as the first")
        return _ranked(recounted(self._table(), recount._table(), question), question, self._kind)


def _top(n: int | None) -> Question:
    return Question(whole_number("n", n, 1, LARGEST))


def _ranked(estimates: Estimates, question: Question, kind: str) -> TopK:
    ranking = rank(estimates, question, _ties(kind, estimates.bounds, question))
    return top_k(ranking, [decode(kind, key) for key in ranking.items.keys.to_list()])


def _ties(kind: str, bounds: Bounds, question: Question) -> Strings:
    """Bytes that sort as the keys do in Python. Only keys that can be listed are decoded."""
    scores, places = np.abs(bounds.counts), np.zeros(len(bounds.keys), np.int64)
    few = not question.has_bar and question.n < len(scores)
    rows = np.flatnonzero(scores >= (np.partition(scores, -question.n)[-question.n] if few else 0))
    keys = [sort_key(decode(kind, key)) for key in bounds.keys[rows].to_list()]
    places[rows[sorted(range(len(keys)), key=keys.__getitem__)]] = np.arange(len(keys))
    return key_column(places.byteswap())[1]
