"""A hash table that numbers distinct (tag, key) pairs 0, 1, 2... in order of arrival.

Pairs are compared in full, so the hash never shows in a result. It is seeded afresh in each
process, which keeps hostile keys from being made to collide.
"""

import secrets
from collections.abc import Iterator
from typing import Any

import numpy as np

from .jit import (
    ABSENT,
    Array,
    copy_bytes,
    differ_32,
    fold_multiply,
    inline,
    kernel,
    prefetch,
    shift_right,
    word_at,
)
from .strings import Strings, same_bytes, short_words

# An entry is four words. A key of up to 16 bytes lies in the first two. A longer one has its hash
# there, and its bytes in the arena.
_LOW, _HIGH, _SIZE, _TAG = range(4)
_INLINE = 16
_STRIDE = 256  # Rows hashed ahead of their probes, so that cache misses overlap.
_RUN = 1 << 16
_CACHED_SLOTS = 1 << 15
_seed = secrets.randbits(62)  # An argument of the kernels, and no constant within them.
_ODD = 0x2545F4914F6CDD1D


class KeyIndex:
    def __init__(self) -> None:
        self.size = 0
        self._arena = np.empty(0, np.uint8)
        self._arena_used = 0
        self._entries = np.empty((0, 4), np.int64)
        self._places = ABSENT  # Of long keys, in the arena.
        self._slots = np.empty(0, np.int32)
        self.resize(16)

    @property
    def room(self) -> int:
        return len(self._entries)

    @property
    def nbytes(self) -> int:
        return self.size * 32 + self._arena_used

    @property
    def tags(self) -> Array:
        return self._entries[: self.size, _TAG].copy()

    def number_some(self, tags: Array, keys: Strings, start: int, limit: int) -> Array:
        """Numbers rows from `start`. Gives none only if the first is new and there are `limit`."""
        if self.size == self.room < limit:
            self.resize(max(self.size + 1, min(self.size * 4, limit)))
        needed = self._arena_used + int(keys.ends[start] - keys.starts[start])
        if needed > len(self._arena):
            self._arena = np.concatenate([self._arena, np.empty(needed + 256, np.uint8)])
        rows = slice(start, start + _RUN)
        return self._probe(tags[rows], keys[rows], max(self.size, min(limit, self.room)))

    def number(self, tags: Array, keys: Strings) -> Array:
        return np.concatenate([ABSENT, *self._runs(tags, keys)])

    def find(self, tags: Array, keys: Strings) -> Array:
        """Each row's number, or -1. Safe to call from several threads."""
        return self._probe(tags, keys, -1)

    def find_one(self, key: bytes, tag: int = 0) -> int:
        return _find_one(self._slots, self._entries, self._places, self._arena, _seed, tag, key)

    def keep(self, numbers: Array) -> None:
        """Forgets all but these pairs, given in ascending order, and numbers them anew."""
        self._arena_used = _compact(self._entries, self._places, self._arena, numbers)
        self.size = len(numbers)
        self._rehash()

    def resize(self, room: int) -> None:
        """Makes room for about this many pairs, no fewer than it holds."""
        slots = 1 << (4 * room - 1).bit_length()
        if slots != len(self._slots):
            entries, places = np.empty((slots // 4, 4), np.int64), np.empty(slots // 4, np.int64)
            entries[: self.size] = self._entries[: self.size]
            if self._arena_used:
                places[: self.size] = self._places[: self.size]
            self._entries, self._places, self._slots = entries, places, np.empty(slots, np.int32)
            self._rehash()

    def keys(self, numbers: Array) -> Strings:
        sizes = self._entries[:, _SIZE][numbers]
        target = np.empty(sizes.sum(), np.uint8)
        _export(self._entries, self._places, self._arena, numbers, target)
        return Strings.consecutive(target, sizes)

    def _runs(self, tags: Array, keys: Strings) -> Iterator[Array]:
        done = 0
        while done < len(keys):
            numbers = self.number_some(tags, keys, done, self.size + len(keys) - done)
            done += len(numbers)
            yield numbers

    def _probe(self, tags: Array, keys: Strings, limit: int) -> Array:
        numbers = np.empty(len(keys), np.int64)
        done, self.size, self._arena_used = _probe(
            self._slots,
            self._entries,
            self._places,
            self._arena,
            self.size,
            self._arena_used,
            limit,
            _seed,
            tags,
            keys.data,
            keys.starts,
            keys.ends,
            np.empty(4 * _STRIDE, np.int64),
            np.empty(_STRIDE, np.int64),
            np.empty(_STRIDE, np.int64),
            numbers,
        )
        return numbers[:done]

    def _rehash(self) -> None:
        self._slots.fill(-1)
        if self.size:
            _rehash(self._slots, self._entries, self.size, _seed)


@inline
def _hash(low: int, high: int, size: int, tag: int, seed: int) -> int:
    mixed = fold_multiply(low ^ seed, (high ^ (seed * _ODD)) + (size << 40))
    return shift_right((mixed + tag) * _ODD, 32)


@inline
def _hash_of(entries: Array, number: int, seed: int) -> int:
    low, high = entries[number, _LOW], entries[number, _HIGH]
    return _hash(low, high, entries[number, _SIZE], entries[number, _TAG], seed)


@inline
def _hash_long(data: Array, start: int, end: int, seed: int) -> tuple[int, int]:
    """Two independent chains, which the processor runs side by side."""
    low, high = seed * _ODD, fold_multiply(seed, _ODD)
    for at in range(start, end, 32):
        first, second = min(at, end - 16), min(at + 16, end - 16)
        low = fold_multiply(word_at(data, first) ^ seed, word_at(data, first + 8) ^ low)
        high = fold_multiply(word_at(data, second) ^ seed, word_at(data, second + 8) ^ high)
    return low, high


@inline
def _words(data: Array, start: int, size: int, seed: int) -> tuple[int, int]:
    """What an entry holds of a key."""
    if size <= _INLINE:
        return short_words(data, start, size)
    return _hash_long(data, start, start + size, seed)


@kernel
def _find_one(
    slots: Array, entries: Array, places: Array, arena: Array, seed: int, tag: int, key: Any
) -> int:
    size = len(key)
    low, high = _words(key, 0, size, seed)
    slot = _hash(low, high, size, tag, seed)
    while True:
        number: int = slots[slot & (slots.size - 1)]
        if number < 0:
            return number
        entry, slot = entries[number], slot + 1
        differs = (entry[_LOW] ^ low) | (entry[_HIGH] ^ high)
        differs |= (entry[_SIZE] ^ size) | (entry[_TAG] ^ tag)
        if not differs and (size <= _INLINE or same_bytes(arena, places[number], key, 0, size)):
            return number


@kernel
def _probe(
    slots: Array,
    entries: Array,
    places: Array,
    arena: Array,
    count: int,
    used: int,
    limit: int,
    seed: int,
    tags: Array,
    data: Array,
    starts: Array,
    ends: Array,
    ahead: Array,
    homes: Array,
    unsettled: Array,
    numbers: Array,
) -> tuple[int, int, int]:
    """Returns the rows done, the pairs held and the arena's fill. A limit of -1 adds nothing.

    Whether a key is new cannot be predicted, so the rows that match at their first slot are
    settled without a branch, and only the rest take the loop that probes and inserts.
    """
    mask = slots.size - 1
    for base in range(0, starts.size, _STRIDE):
        rows, longest = min(_STRIDE, starts.size - base), 0
        for step in range(rows):
            row = np.uint64(base + step)
            start, size = starts[row], ends[row] - starts[row]
            low, high = _words(data, start, size, seed)
            longest = size if size > _INLINE else longest
            tag = tags[row] if tags.size else 0
            homes[np.uint64(step)] = slot = _hash(low, high, size, tag, seed) & mask
            prefetch(slots, slot * 4)
            ahead[np.uint64(4 * step + _LOW)], ahead[np.uint64(4 * step + _HIGH)] = low, high
            ahead[np.uint64(4 * step + _SIZE)], ahead[np.uint64(4 * step + _TAG)] = size, tag
        if slots.size > _CACHED_SLOTS:
            for step in range(rows):
                number = slots[np.uint64(homes[np.uint64(step)])]
                prefetch(entries, number * 32)
                if longest:
                    prefetch(places, number * 8)
        left = 0
        for step in range(rows):
            number = numbers[np.uint64(base + step)] = slots[np.uint64(homes[np.uint64(step)])]
            empty = number >> 63
            unsettled[np.uint64(left)] = step
            left += 1 if differ_32(entries, (number & ~empty) * 32, ahead, step * 32) | empty else 0
        if longest and not _matches_hold(
            places, arena, data, starts, ends, numbers, base, rows, unsettled, left
        ):
            left = rows  # Two long keys share all 128 bits of their hash.
            for step in range(rows):
                unsettled[step] = step
        for turn in range(left):
            step = unsettled[np.uint64(turn)]
            row, slot = np.uint64(base + step), homes[np.uint64(step)]
            start, size = starts[row], ends[row] - starts[row]
            while True:
                number = slots[np.uint64(slot)]
                if number < 0:
                    break
                if not differ_32(entries, number * 32, ahead, step * 32):  # noqa: SIM102
                    if size <= _INLINE or same_bytes(arena, places[number], data, start, size):
                        break
                slot = (slot + 1) & mask
            if number < 0 and limit >= 0:
                if count == limit or (size > _INLINE and used + size > arena.size):
                    return base + step, count, used
                if size > _INLINE:
                    places[count], used = used, copy_bytes(arena, used, data, start, size)
                copy_bytes(entries, count * 32, ahead, step * 32, 32)
                slots[np.uint64(slot)] = number = count
                count += 1
            numbers[row] = number
    return starts.size, count, used


@inline
def _matches_hold(
    places: Array,
    arena: Array,
    data: Array,
    starts: Array,
    ends: Array,
    numbers: Array,
    base: int,
    rows: int,
    unsettled: Array,
    left: int,
) -> bool:
    """Compares in full the long keys that were settled by their hash."""
    for turn in range(left):
        numbers[np.uint64(base + unsettled[np.uint64(turn)])] = -1
    for step in range(rows):
        place = places[np.uint64(max(numbers[np.uint64(base + step)], 0))]
        prefetch(arena, place)
        prefetch(arena, place + 63)
    holds = True
    for step in range(rows):
        row = np.uint64(base + step)
        number, size = numbers[row], ends[row] - starts[row]
        if size > _INLINE:
            empty = number >> 63
            same = same_bytes(
                arena,
                places[np.uint64(number & ~empty)] & ~empty,
                data,
                starts[row],
                min(size, arena.size),
            )
            holds &= same | (empty != 0)
    return holds


@kernel
def _rehash(slots: Array, entries: Array, count: int, seed: int) -> None:
    mask = slots.size - 1
    for number in range(count):
        if slots.size > _CACHED_SLOTS:
            prefetch(slots, (_hash_of(entries, min(number + 16, count - 1), seed) & mask) * 4)
        slot = _hash_of(entries, number, seed) & mask
        while slots[slot] >= 0:
            slot = (slot + 1) & mask
        slots[slot] = number


@kernel
def _compact(entries: Array, places: Array, arena: Array, numbers: Array) -> int:
    used = 0
    for new in range(numbers.size):
        copy_bytes(entries, new * 32, entries, numbers[new] * 32, 32)
        if entries[new, _SIZE] > _INLINE:
            place, places[new] = places[numbers[new]], used
            used = copy_bytes(arena, used, arena, place, entries[new, _SIZE])
    return used


@kernel
def _export(entries: Array, places: Array, arena: Array, numbers: Array, target: Array) -> None:
    at = 0
    for i in range(numbers.size):
        prefetch(entries, numbers[min(i + 16, numbers.size - 1)] * 32)
        number = numbers[i]
        size = entries[number, _SIZE]
        if size > _INLINE:
            copy_bytes(target, at, arena, places[number], size)
        elif at + _INLINE <= target.size:  # A fixed size compiles to one move.
            copy_bytes(target, at, entries, number * 32, _INLINE)
        else:
            copy_bytes(target, at, entries, number * 32, size)
        at += size
