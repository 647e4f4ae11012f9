"""The verbs that both summaries share: every route ends in one call on columns."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import ClassVar, Self, cast

import numpy as np

from .batches import Column, KeyBatch, batches_of
from .columns.jit import Array
from .columns.strings import Strings
from .columns.weights import LARGEST, Weight, checked_total, one_weight, plain, total_of
from .envelope import Settings
from .keys import PLAIN_TYPES, Key, common_kind, key_column, plain_key

_BUFFER = 8192
_CHECKED_AHEAD = 16  # Batches.
_ONE = 1
_NEAR_OVERFLOW = LARGEST // 2 + LARGEST // 4
FEW = 1024  # Keys that cost less in Python than the making of columns does.


def whole_number(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = operator.index(value)
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least:,} to {most:,}, not {number:,}")
    return number


class Summary(ABC):
    """A mergeable summary of weighted keys. Not safe to share between threads."""

    __slots__ = ("_added", "_kind", "_removed", "_trusted", "_waiting", "_weights")
    _takes_negative: ClassVar[bool]

    def __init__(self) -> None:
        self._kind = ""
        self._added: Weight = 0  # Without the waiting keys that `_weights` leaves out.
        self._removed: Weight = 0
        # Single keys wait in order, so that it makes no difference when they are counted.
        self._waiting: list[Key] = []
        self._weights: dict[int, Weight] = {}  # By place among those. The others weigh 1.
        # A type whose keys, at weight 1, need no checks.
        self._trusted: type | None = None

    @property
    def total(self) -> Weight:
        """The sum of all weights."""
        return plain(self._added + self._unchecked() - self._removed)

    def add(self, key: Key, weight: Weight = _ONE) -> None:
        """Counts one key."""
        if type(key) is self._trusted and weight is _ONE:
            waiting = self._waiting
            waiting.append(key)
            if len(waiting) >= _BUFFER:
                self._flush()
        else:
            kind, key = plain_key(key)
            weight = one_weight(weight)
            self._admit(kind, *((weight, 0) if weight >= 0 else (0, -weight)))
            self._weights[len(self._waiting)] = weight
            self._waiting.append(key)
            if len(self._waiting) >= _BUFFER:
                self._flush()

    def update(self, keys: Column, weights: Column | None = None) -> None:
        """Counts an iterable, a NumPy or Arrow array, or a pandas or Polars series.

        A mapping gives keys and their weights. If a key or weight is refused, nothing is counted.
        """
        if isinstance(keys, Mapping):
            if weights is not None:
                raise TypeError("a mapping has weights of its own")
            weights = list(keys.values())
            keys = list(keys)
        if weights is None and type(keys) is list and self._lets_wait(keys):
            return
        self._flush()
        batches = batches_of(keys, weights)
        checked = list(islice(batches, _CHECKED_AHEAD))
        if len(checked) < _CHECKED_AHEAD:
            self._count(checked)
            return
        # Too much to check ahead, so it is counted aside until all of it has proved sound.
        aside = self._blank()
        for batch in chain(checked, batches):
            aside._count([batch])
        self.merge(aside)

    @abstractmethod
    def merge(self, other: Self) -> None:
        """Adds in everything that `other` has counted, and leaves `other` as it is."""

    def compact(self) -> None:
        """Gives up working memory, as before the summary is sent or kept for long."""
        self._flush()

    @abstractmethod
    def to_bytes(self) -> bytes:
        """Versioned, checksummed bytes for `from_bytes`."""

    @classmethod
    @abstractmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Loads what `to_bytes` wrote. Raises ValueError for anything else."""

    @abstractmethod
    def _absorb(self, keys: Strings, weights: Array | None) -> None: ...

    @abstractmethod
    def _blank(self) -> Self:
        """An empty summary with the same settings."""

    def _count(self, batches: list[KeyBatch]) -> None:
        kind, added, removed = "", cast(Weight, 0), cast(Weight, 0)
        for batch in batches:
            kind = common_kind(kind, batch.kind)
            added += len(batch.keys) if batch.weights is None else total_of(batch.weights.clip(0))
            removed += 0 if batch.weights is None else total_of((-batch.weights).clip(0))
        self._admit(kind, added, removed)
        for batch in batches:
            self._absorb(batch.keys, batch.weights)

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def _lets_wait(self, keys: list[Key]) -> bool:
        """Takes a few keys that need no checks, as `add` would."""
        if not 0 < len(keys) <= FEW or len(self._waiting) + len(keys) >= _BUFFER:
            return False
        if len(set(map(type, keys))) > 1 or type(keys[0]) not in PLAIN_TYPES.values():
            return False
        self._admit(type(keys[0]).__name__, 0, 0)
        if self._trusted:
            self._waiting += keys
        return bool(self._trusted)

    def _wait(self, tally: Mapping[Key, Weight]) -> None:
        """For plain keys whose kind and weight have been admitted."""
        self._weights.update(enumerate(tally.values(), len(self._waiting)))
        self._waiting += tally
        if len(self._waiting) >= _BUFFER:
            self._flush()

    def _asked_one(self, key: Key) -> Key:
        kind, key = plain_key(key)
        common_kind(self._kind, kind)
        return key

    def _unchecked(self) -> int:
        return len(self._waiting) - len(self._weights)

    def _admit(self, kind: str, added: Weight, removed: Weight) -> None:
        """Accepts keys of this kind and weight, or raises and changes nothing."""
        if removed and not self._takes_negative:
            raise ValueError(f"{type(self).__name__} takes no negative weights")
        kind = common_kind(self._kind, kind)
        checked_total(self._added + self._unchecked() + added)
        self._removed = checked_total(self._removed + removed)
        self._kind = kind
        self._added += added
        self._trusted = None if self._added > _NEAR_OVERFLOW else PLAIN_TYPES.get(kind)

    def _admit_summary(self, other: Summary) -> None:
        if not isinstance(other, type(self)):
            raise TypeError(f"cannot merge {type(other).__name__} into {type(self).__name__}")
        self._flush()
        self._admit(other._kind, other._added + other._unchecked(), other._removed)

    def _flush(self) -> None:
        if not self._waiting:
            return
        (keys, by_place), weights = self._take_waiting(), None
        if by_place:
            given = np.array(list(by_place.values()))
            weights = np.ones(len(keys), given.dtype)
            weights[list(by_place)] = given
        self._absorb(key_column(keys)[1], weights)

    def _take_waiting(self) -> tuple[list[Key], dict[int, Weight]]:
        taken = self._waiting, self._weights
        self._added += self._unchecked()
        self._waiting, self._weights = [], {}
        return taken

    def _asked(self, keys: Column) -> Iterator[Strings]:
        """The bytes of keys that are being looked up."""
        self._flush()
        for batch in batches_of(keys, None):
            common_kind(self._kind, batch.kind)
            yield batch.keys

    def _state(self) -> Settings:
        added = self._added + self._unchecked()
        return {"kind": self._kind, "added": added, "removed": self._removed}

    def _restore(self, state: Settings) -> None:
        self._admit(state["kind"], one_weight(state["added"]), one_weight(state["removed"]))
