"""What the summaries that keep one set of Misra-Gries counters share."""

from typing import ClassVar, Self

import numpy as np

from . import envelope
from .columns.jit import Array
from .columns.strings import Strings
from .columns.weights import LARGEST
from .envelope import Settings
from .grouped.counters import MAX_CAPACITY, Counters
from .grouped.ranking import Question
from .grouped.table import CounterSets, Groups, SummaryTable
from .keys import KINDS
from .summary import Summary, whole_number

_ZERO = np.zeros(1, np.int64)
ONE_GROUP = Groups(_ZERO, Strings.blank(1), _ZERO, _ZERO + LARGEST, _ZERO - LARGEST)


class CounterSummary(Summary):
    __slots__ = ("_capacity", "_live", "_snapshot")
    _takes_negative = False
    _stored_as: ClassVar[bytes]
    _SETTINGS: ClassVar[tuple[str, ...]] = ("capacity",)  # What the constructor takes.

    def __init__(self, capacity: int = 10_000) -> None:
        super().__init__()
        self._capacity = whole_number("capacity", capacity, 1, MAX_CAPACITY)
        self._live: Counters | None = None  # Made when first needed, which may be never.
        self._snapshot: SummaryTable | None = None  # What questions are answered from.

    @property
    def capacity(self) -> int:
        return self._capacity

    @property
    def _counters(self) -> Counters:
        if self._live is None:
            self._live = Counters(self._capacity)
            self._live.reserve(2)
        return self._live

    def merge(self, other: Self) -> None:
        for name in self._SETTINGS if isinstance(other, type(self)) else ():
            if (own := getattr(self, name)) != (others := getattr(other, name)):
                raise ValueError(f"cannot merge summaries of {name} {own} and {others}")
        self._admit_summary(other)
        self._merge(other._table().counters)

    def compact(self) -> None:
        """Shrinks to the capacity now, where counting would have waited for a full index."""
        super().compact()
        self._counters.shrink()

    def to_bytes(self) -> bytes:
        return self._packed(self._table())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls._unpacked(data)

    def __reduce__(self) -> tuple[object, ...]:
        """Keeps the counters that `to_bytes` would cut, so a copy goes on as its original does."""
        self._flush()
        whole = SummaryTable(ONE_GROUP, self._counters.snapshot(shrunk=False))
        return self._unpacked, (self._packed(whole), self._counters.limit)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._settings().items())
        return f"{type(self).__name__}({settings}, total={self.total})"

    def _settings(self) -> Settings:
        return {name: getattr(self, name) for name in self._SETTINGS}

    def _blank(self) -> Self:
        return type(self)(**self._settings())

    def _add(self, keys: Strings, weights: Array | None, only: Array | None = None) -> None:
        self._snapshot = None
        self._counters.add(keys, weights, only=only)

    def _merge(self, counters: CounterSets) -> None:
        self._snapshot = None
        self._counters.merge(counters, np.arange(len(counters.sizes)))

    def _table(self) -> SummaryTable:
        self._flush()
        if self._snapshot is None:
            self._snapshot = SummaryTable(ONE_GROUP, self._counters.snapshot())
        return self._snapshot

    def _packed(self, table: SummaryTable) -> bytes:
        settings = {**self._state(), **self._settings()}
        return envelope.pack(self._stored_as, settings, table.columns())

    @classmethod
    def _unpacked(cls, data: bytes, limit: int = 0) -> Self:
        with envelope.unpack(cls._stored_as, data) as (state, columns):
            summary = cls(**{name: state[name] for name in cls._SETTINGS})
            table = SummaryTable.from_columns(columns)
            envelope.require(state["kind"] in KINDS and len(table) <= 1)
            summary._restore(state)
            summary._counters.limit = limit or summary._counters.limit
            summary._merge(table.counters)
            return summary


def above(share: float) -> Question:
    if not 0 <= share < 1:
        raise ValueError(f"share must be at least 0 and below 1, not {share!r}")
    return Question(share=share)
