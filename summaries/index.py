"""A hash table that numbers distinct (tag, key) pairs 0, 1, 2... in order of arrival.

Pairs are compared in full, so the hash never shows in a result. It is seeded afresh in each
process, which keeps hostile keys from being made to collide.
"""

import secrets
from collections.abc import Iterator

import numpy as np

from .jit import ABSENT, Array, copy_bytes, fold_multiply, inline, kernel, prefetch, word_at
from .spans import Spans, same_bytes, short_words

# An entry is four words. A key of up to 16 bytes lies in the first two; a longer one has its
# hash and its place in the arena there.
_LOW, _HIGH, _SIZE, _TAG = range(4)
_SLOT, _UNSETTLED = 4, 5  # Two more, for rows on their way in.
_INLINE = 16
_STRIDE = 256  # Rows hashed ahead of their probes, so that cache misses overlap.
_RUN = 1 << 16
_SEED = secrets.randbits(62)
_ODD = 0x2545F4914F6CDD1D


class KeyIndex:
    def __init__(self) -> None:
        self.size = 0
        self._arena = np.empty(0, np.uint8)
        self._arena_used = 0
        self._entries = np.empty((0, 4), np.int64)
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

    def number_some(self, tags: Array, keys: Spans, start: int, limit: int) -> Array:
        """Numbers rows from `start`, at least one, stopping once the index holds `limit` pairs."""
        if self.size == self.room:
            self.resize(max(self.size + 1, min(self.size * 4, limit)))
        needed = self._arena_used + int(keys.ends[start] - keys.starts[start])
        if needed > len(self._arena):
            self._arena = np.concatenate([self._arena, np.empty(needed + 256, np.uint8)])
        rows = slice(start, start + _RUN)
        return self._probe(tags[rows], keys[rows], max(self.size + 1, min(limit, self.room)))

    def number(self, tags: Array, keys: Spans) -> Array:
        return np.concatenate([ABSENT, *self._runs(tags, keys)])

    def find(self, tags: Array, keys: Spans) -> Array:
        """Each row's number, or -1. Safe to call from several threads."""
        return self._probe(tags, keys, -1)

    def keep(self, numbers: Array) -> None:
        """Forgets all but these pairs, given in ascending order, and numbers them anew."""
        self._arena_used = _compact(self._entries, self._arena, numbers)
        self.size = len(numbers)
        self._rehash()

    def resize(self, room: int) -> None:
        """Makes room for about this many pairs, no fewer than it holds."""
        slots = 1 << (4 * room - 1).bit_length()
        if slots != len(self._slots):
            entries = np.empty((slots // 4, 4), np.int64)
            entries[: self.size] = self._entries[: self.size]
            self._entries, self._slots = entries, np.empty(slots, np.int32)
            self._rehash()

    def keys(self, numbers: Array) -> Spans:
        sizes = self._entries[:, _SIZE][numbers]
        target = np.empty(sizes.sum(), np.uint8)
        _export(self._entries, self._arena, numbers, target)
        return Spans.consecutive(target, sizes)

    def _runs(self, tags: Array, keys: Spans) -> Iterator[Array]:
        done = 0
        while done < len(keys):
            numbers = self.number_some(tags, keys, done, self.size + len(keys) - done)
            done += len(numbers)
            yield numbers

    def _probe(self, tags: Array, keys: Spans, limit: int) -> Array:
        numbers = np.empty(len(keys), np.int64)
        done, self.size, self._arena_used = _probe(
            self._slots, self._entries, self._arena, self.size, self._arena_used, limit, _SEED,
            tags, keys.data, keys.starts, keys.ends, np.empty((6, _STRIDE), np.int64), numbers,
        )  # fmt: skip
        return numbers[:done]

    def _rehash(self) -> None:
        self._slots.fill(-1)
        if self.size:
            _rehash(self._slots, self._entries, self.size, _SEED)


@inline
def _hash(low: int, high: int, size: int, tag: int, seed: int) -> int:
    mixed = fold_multiply(low ^ seed, high ^ (seed * _ODD))
    return fold_multiply(mixed + size + (tag << 24), _ODD)


@inline
def _hash_long(data: Array, start: int, end: int, seed: int) -> int:
    state = seed * _ODD
    while start < end - 16:
        state = fold_multiply(word_at(data, start) ^ seed, word_at(data, start + 8) ^ state)
        start += 16
    return fold_multiply(word_at(data, end - 16) ^ seed, word_at(data, end - 8) ^ state)


@kernel
def _probe(
    slots: Array, entries: Array, arena: Array, count: int, used: int, limit: int, seed: int,
    tags: Array, data: Array, starts: Array, ends: Array, ahead: Array, numbers: Array,
) -> tuple[int, int, int]:  # fmt: skip
    """Returns the rows done, the pairs held and the arena's fill. A limit of -1 adds nothing.

    Whether a key is new cannot be predicted, so the rows that match at their first slot are
    settled without a branch, and only the rest take the loop that probes and inserts.
    """
    mask = slots.size - 1
    for base in range(0, starts.size, _STRIDE):
        rows = min(_STRIDE, starts.size - base)
        for step in range(rows):
            i, row = np.uint64(step), np.uint64(base + step)
            start, size = starts[row], ends[row] - starts[row]
            if size <= _INLINE:
                low, high = short_words(data, start, size)
            else:
                low, high = _hash_long(data, start, start + size, seed), 0
            tag = tags[row] if tags.size else 0
            slot = _hash(low, high, size, tag, seed) & mask
            prefetch(slots, slot * 4)
            ahead[_LOW, i], ahead[_HIGH, i], ahead[_SIZE, i], ahead[_TAG, i] = low, high, size, tag
            ahead[_SLOT, i] = slot
        for step in range(rows):
            number = slots[np.uint64(ahead[_SLOT, np.uint64(step)])]
            prefetch(entries, number * 32)
            numbers[np.uint64(base + step)] = number
        unsettled = 0
        for step in range(rows):
            i, number = np.uint64(step), numbers[np.uint64(base + step)]
            old = np.uint64(number & ~(number >> 63))
            differs = (entries[old, _LOW] ^ ahead[_LOW, i]) | (entries[old, _TAG] ^ ahead[_TAG, i])
            differs |= (entries[old, _HIGH] ^ ahead[_HIGH, i]) | (number >> 63)
            differs |= (entries[old, _SIZE] ^ ahead[_SIZE, i]) | ((_INLINE - ahead[_SIZE, i]) >> 63)
            ahead[_UNSETTLED, np.uint64(unsettled)] = step
            unsettled += differs != 0
        for turn in range(unsettled):
            step = ahead[_UNSETTLED, np.uint64(turn)]
            i, row = np.uint64(step), np.uint64(base + step)
            low, high, size, tag = ahead[_LOW, i], ahead[_HIGH, i], ahead[_SIZE, i], ahead[_TAG, i]
            slot = ahead[_SLOT, i]
            while True:
                number = slots[np.uint64(slot)]
                if number < 0:
                    break
                old = np.uint64(number)
                differs = (entries[old, _LOW] ^ low) | (entries[old, _SIZE] ^ size)
                differs |= entries[old, _TAG] ^ tag
                stored = entries[old, _HIGH]
                if size <= _INLINE:
                    if not differs | (stored ^ high):
                        break
                elif not differs and same_bytes(arena, stored, data, starts[row], size):
                    break
                slot = (slot + 1) & mask
            if number < 0 and limit >= 0:
                if count == limit or (size > _INLINE and used + size > arena.size):
                    return base + step, count, used
                if size > _INLINE:
                    high, used = used, copy_bytes(arena, used, data, starts[row], size)
                new = np.uint64(count)
                entries[new, _LOW], entries[new, _HIGH] = low, high
                entries[new, _SIZE], entries[new, _TAG] = size, tag
                slots[np.uint64(slot)] = number = count
                count += 1
            numbers[row] = number
    return starts.size, count, used


@kernel
def _rehash(slots: Array, entries: Array, count: int, seed: int) -> None:
    mask = slots.size - 1
    for number in range(count):
        size = entries[number, _SIZE]
        high = entries[number, _HIGH] if size <= _INLINE else 0
        slot = _hash(entries[number, _LOW], high, size, entries[number, _TAG], seed) & mask
        while slots[slot] >= 0:
            slot = (slot + 1) & mask
        slots[slot] = number


@kernel
def _compact(entries: Array, arena: Array, numbers: Array) -> int:
    used = 0
    for new in range(numbers.size):
        for word in range(4):
            entries[new, word] = entries[numbers[new], word]
        if entries[new, _SIZE] > _INLINE:
            place, entries[new, _HIGH] = entries[new, _HIGH], used
            used = copy_bytes(arena, used, arena, place, entries[new, _SIZE])
    return used


@kernel
def _export(entries: Array, arena: Array, numbers: Array, target: Array) -> None:
    at = 0
    for i in range(numbers.size):
        prefetch(entries, numbers[min(i + 16, numbers.size - 1)] * 32)
        number = numbers[i]
        size = entries[number, _SIZE]
        if size > _INLINE:
            copy_bytes(target, at, arena, entries[number, _HIGH], size)
        elif at + _INLINE <= target.size:  # A fixed size compiles to one move.
            copy_bytes(target, at, entries, number * 32, _INLINE)
        else:
            copy_bytes(target, at, entries, number * 32, size)
        at += size
