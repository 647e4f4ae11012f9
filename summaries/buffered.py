"""The verbs that both summaries share: every route ends in one call on columns."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from .jit import Array
from .keys import Key, common_kind, encode, key_column, kind_of
from .spans import Spans
from .weights import LARGEST, Weight, checked_total, one_weight, plain, total_of, weight_column

_BUFFER = 8192
_BATCH = 1 << 16
_ONE = 1


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least:,} to {most:,}, not {value:,}")
    return operator.index(value)


class Summary(ABC):
    """A mergeable summary of weighted keys. Not safe to share between threads."""

    __slots__ = ("_added", "_kind", "_ones", "_removed", "_trusted", "_weighted")
    _takes_negative: ClassVar[bool]

    def __init__(self) -> None:
        self._kind = ""
        self._added: Weight = 0  # Without the keys waiting in `_ones`.
        self._removed: Weight = 0
        self._ones: list[Key] = []
        self._weighted: list[tuple[Key, Weight]] = []
        # A type whose keys, at weight 1, need no checks.
        self._trusted: type | None = None

    @property
    def total(self) -> Weight:
        """The sum of all weights."""
        return plain(self._added + len(self._ones) - self._removed)

    def add(self, key: Key, weight: Weight = _ONE) -> None:
        """Counts one key."""
        if type(key) is self._trusted and weight is _ONE:
            waiting = self._ones
            waiting.append(key)
            if len(waiting) >= _BUFFER:
                self._flush()
        else:
            self._add_checked(key, one_weight(weight))

    def update(self, keys: Iterable[Any], weights: Iterable[Any] | None = None) -> None:
        """Counts an iterable, a NumPy or Arrow array, or a pandas or Polars series.

        A mapping gives keys and their weights. If a key or weight is refused, nothing is counted,
        except that an iterator keeps the batches of 65,536 before the one at fault.
        """
        if isinstance(keys, Mapping) and weights is None:
            weights = list(keys.values())
            keys = list(keys)
        for kind, columns, column in _batches(keys, weights):
            added: Weight = sum(map(len, columns))
            removed: Weight = 0
            if column is not None:
                added, removed = total_of(column.clip(0)), total_of((-column).clip(0))
            self._admit(kind, added, removed)
            at = 0
            for spans in columns:
                self._absorb(spans, None if column is None else column[at : at + len(spans)])
                at += len(spans)

    @abstractmethod
    def merge(self, other: Self) -> None:
        """Adds in everything that `other` has counted, and leaves `other` as it is."""

    @abstractmethod
    def to_bytes(self) -> bytes:
        """Versioned, checksummed bytes for `from_bytes`."""

    @classmethod
    @abstractmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Loads what `to_bytes` wrote. Raises ValueError for anything else."""

    @abstractmethod
    def _absorb(self, keys: Spans, weights: Array | None) -> None: ...

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def _add_checked(self, key: Key, weight: Weight) -> None:
        if isinstance(key, tuple):
            encode(key)  # Refuses a bad member now, before it can spoil the buffer.
        self._admit(kind_of(key), max(weight, 0), max(-weight, 0))
        self._weighted.append((key, weight))
        if len(self._weighted) >= _BUFFER:
            self._flush()

    def _admit(self, kind: str, added: Weight, removed: Weight) -> None:
        """Books keys of this kind and weight, or raises and changes nothing."""
        if removed and not self._takes_negative:
            raise ValueError(f"{type(self).__name__} takes no negative weights")
        kind = common_kind(self._kind, kind)
        checked_total(self._added + len(self._ones) + added)
        self._removed = checked_total(self._removed + removed)
        self._kind = kind
        self._added += added
        near_overflow = self._added > LARGEST // 2 + LARGEST // 4
        self._trusted = (
            None if near_overflow else {"str": str, "bytes": bytes, "int": int}.get(kind)
        )

    def _admit_summary(self, other: Summary) -> None:
        if not isinstance(other, type(self)):
            raise TypeError(f"cannot merge {type(other).__name__} into {type(self).__name__}")
        other._flush()
        self._admit(other._kind, other._added, other._removed)

    def _flush(self) -> None:
        if self._ones:
            keys, self._ones = self._ones, []
            self._added += len(keys)
            self._absorb(key_column(keys)[1], None)
        if self._weighted:
            pairs, self._weighted = self._weighted, []
            weights = np.array([weight for _, weight in pairs])
            self._absorb(key_column([key for key, _ in pairs])[1], weights)

    def _asked(self, keys: Iterable[Any]) -> Iterator[Spans]:
        """The bytes of keys that are being looked up."""
        self._flush()
        for kind, columns, _ in _batches(keys, None):
            common_kind(self._kind, kind)
            yield from columns

    def _state(self) -> dict[str, Any]:
        self._flush()
        return {"kind": self._kind, "added": self._added, "removed": self._removed}

    def _restore(self, state: dict[str, Any]) -> None:
        self._admit(state["kind"], one_weight(state["added"]), one_weight(state["removed"]))


def _batches(keys: Any, weights: Any) -> Iterator[tuple[str, list[Spans], Array | None]]:
    """Checked columns: all at once for a container, and in bounded batches for an iterator."""
    if isinstance(keys, str | bytes):
        raise TypeError("expected a collection of keys, not one key")
    keys = _as_arrow(keys)
    if isinstance(keys, list | tuple | np.ndarray | pa.Array | pa.ChunkedArray):
        yield _columns(keys, weights)
        return
    keys, weights = iter(keys), None if weights is None else iter(weights)
    while batch := list(islice(keys, _BATCH)):
        yield _columns(batch, None if weights is None else list(islice(weights, len(batch))))
    if weights is not None and list(islice(weights, 1)):
        raise ValueError("there are more weights than keys")


def _as_arrow(values: Any) -> Any:
    if hasattr(values, "iloc") and values.dtype == object:
        # Arrow would turn a mix of text and bytes into bytes, and tuples into lists.
        return values.where(values.notna(), None).tolist()
    if hasattr(values, "__arrow_c_stream__") and not isinstance(values, pa.ChunkedArray):
        return pa.chunked_array(values)
    return values


def _columns(keys: Any, weights: Any) -> tuple[str, list[Spans], Array | None]:
    column = None
    if weights is not None:
        weights = _as_arrow(weights)
        indexed = hasattr(weights, "__getitem__")
        column = weight_column(weights if indexed else list(islice(weights, len(keys) + 1)))
        if len(column) != len(keys):
            raise ValueError(f"there are {len(keys):,} keys but {len(column):,} weights")
    kind, columns = "", []
    for chunk in keys.chunks if isinstance(keys, pa.ChunkedArray) else [keys]:
        # Slices this size are converted within the cache, which Python objects fill sooner.
        size = _BATCH // 4 if isinstance(chunk, list | tuple) else _BATCH
        for start in range(0, len(chunk), size):
            found, spans = key_column(chunk[start : start + size])
            kind = common_kind(kind, found)
            columns.append(spans)
    return kind, columns, column
