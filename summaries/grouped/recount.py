"""Exact answers from a second pass over the same rows.

If the first pass shows that no untracked key can belong in a group's list, only the keys that
may belong are recounted. Otherwise the group is *flat*, and all its keys are.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heavyhitters.summaries.columns.index import KeyIndex
from heavyhitters.summaries.columns.jit import ABSENT, Array
from heavyhitters.summaries.columns.strings import Strings, extended
from heavyhitters.summaries.columns.weights import LARGEST

from .bounds import Bounds, Estimates, bounds_of, estimates_of
from .heap import best_of_each
from .ranking import Question
from .table import SummaryTable


class Doubts(NamedTuple):
    """What a second pass must count."""

    names: Strings  # Of some groups,
    flat: Array  # and whether each is flat.
    groups: Array  # Which of them each key is in.
    keys: Strings

    @classmethod
    def of(cls, table: SummaryTable, question: Question) -> Doubts | None:
        """None if the answers are exact and proven already."""
        estimates = estimates_of(table)
        rows, flat = _doubtful(estimates, question)
        if not len(rows) and not flat.any():
            return None
        doubtful = estimates.bounds[rows]
        return cls(table.groups.names.packed(), flat, doubtful.groups, doubtful.keys.packed())


class Candidates:
    """Tells the rows that a second pass counts. Doubts hold for a period, which is any number."""

    def __init__(self, doubts: Iterable[tuple[int, Doubts]]) -> None:
        self._groups, self._keys = KeyIndex(), KeyIndex()
        self._flat = np.zeros(1, bool)
        for period, some in doubts:
            numbers = self._groups.number(np.full(len(some.names), period), some.names)
            # One more, which is never flat, stands for the groups that are not found.
            self._flat = extended(self._flat, self._groups.size + 1)
            self._flat[numbers[some.flat]] = True
            self._keys.number(numbers[some.groups], some.keys)

    def __bool__(self) -> bool:
        return self._groups.size > 0

    def among(
        self, keys: Strings, periods: Array | None = None, names: Strings | None = None
    ) -> Array | None:
        """The places of the rows to count, or None for all of them."""
        if periods is None and names is None:
            return None if self._flat[0] else np.flatnonzero(self._keys.find(ABSENT, keys) >= 0)
        names = Strings.blank(len(keys)) if names is None else names
        groups = self._groups.find(ABSENT if periods is None else periods, names)
        return np.flatnonzero(self._flat[groups] | (self._keys.find(groups, keys) >= 0))


def recounted(first: SummaryTable, second: SummaryTable, question: Question) -> Estimates:
    """`second` has the same groups in the same order, and has counted the first's doubts."""
    before, after = estimates_of(first), estimates_of(second)
    tracked, whole = before.bounds, after.complete
    rows, _ = _doubtful(before, question, even_if_flat=True)
    settled = bounds_of(second, tracked.groups[rows], tracked.keys[rows])
    untouched = tracked[np.delete(np.arange(len(tracked.keys)), rows)]
    parts = [part[np.flatnonzero(~whole[part.groups])] for part in (untouched, settled)]
    parts.append(after.bounds[np.flatnonzero(whole[after.bounds.groups])])
    bounds = Bounds(
        groups=np.concatenate([part.groups for part in parts]),
        keys=Strings.concat([part.keys for part in parts]),
        lower=np.concatenate([part.lower for part in parts]),
        upper=np.concatenate([part.upper for part in parts]),
    )
    in_order = bounds[np.argsort(bounds.groups, kind="stable")]
    return replace(before, bounds=in_order, complete=before.complete | whole)


def _doubtful(
    estimates: Estimates, question: Question, even_if_flat: bool = False
) -> tuple[Array, Array]:
    """The inexact keys that may belong in an answer, and whether each group is flat."""
    bounds, size = estimates.bounds, len(estimates)
    _, least, most = question.scores(bounds)
    untracked = question.untracked(estimates)
    if not question.has_bar:
        best = best_of_each(bounds.edges(size), least, bounds.keys, question.n)
        bars = np.full(size, LARGEST, least.dtype)
        np.minimum.at(bars, bounds.groups[best], least[best])
        short = np.bincount(bounds.groups[best], minlength=size) < question.n
        # A key that ties with the last one listed may come before it.
        contends = most >= bars[bounds.groups]
        flat = ~estimates.complete & (short | (untracked >= bars))
    else:
        bars = question.bars(estimates)
        contends = most > bars[bounds.groups]
        flat = untracked > bars
    if not even_if_flat:
        contends &= ~flat[bounds.groups]
    return np.flatnonzero(contends & (bounds.lower != bounds.upper)), flat
