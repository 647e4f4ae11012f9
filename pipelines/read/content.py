"""Knows an input by what it holds, whatever it is called, and after it has grown.

Saved folders and followed files both go by this. A `Content` is the checksum of a text, with
*marks*: the checksums up to each of its first 32 lines, and then up to 16 lines in each doubling.
The checksum shows that another text starts with all of this one, and the marks that another text
is the start of this one.
"""

from base64 import b64decode, b64encode
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import adler32, crc32

from heavyhitters.summaries.columns.scan import count_byte, split

from .fields.tokens import NEWLINE

type StoredContent = tuple[str, int, int, int]

_MARK_BYTES = 8
_MARKED_BITS = 5  # A line is marked if its number has no more significant bits than this.
# Texts with less variety than this, in bytes of distinct lines, can agree by chance.
_VARIETY, _VARIETY_WITHIN = 64, 1 << 16


class Content(NamedTuple):
    marks: bytes = b""
    size: int = 0
    lines: int = 0
    checksum: int = 1  # CRC-32 and Adler-32, which unlike a hash can be stored and continued.

    @classmethod
    def seeded(cls, seed: bytes) -> Content:
        """No text yet. Texts with different seeds have nothing in common."""
        return cls(checksum=_continued(1, seed))

    def extended(self, text: bytes | memoryview) -> Content:
        text, data = memoryview(text), np.frombuffer(text, np.uint8)
        lines = self.lines + count_byte(data, NEWLINE)
        marks, checksum, done = [self.marks], self.checksum, 0
        if marked := [line - self.lines - 1 for line in _marked(self.lines, lines)]:
            for end in (split(data, NEWLINE).ends[marked] + 1).tolist():
                checksum, done = _continued(checksum, text[done:end]), end
                marks.append(checksum.to_bytes(_MARK_BYTES))
        checksum = _continued(checksum, text[done:])
        return Content(b"".join(marks), self.size + len(text), lines, checksum)

    @property
    def ends_at_mark(self) -> bool:
        return self.marks[-_MARK_BYTES:] == self.checksum.to_bytes(_MARK_BYTES)

    def lines_shared(self, other: Content) -> int:
        """How many lines both surely start with."""
        marks = zip(self._each_mark(), other._each_mark(), _marked(0, self.lines), strict=False)
        return max((it[2] for it in takewhile(lambda it: it[0] == it[1], marks)), default=0)

    def stored(self) -> StoredContent:
        return b64encode(self.marks).decode(), self.size, self.lines, self.checksum

    @classmethod
    def loaded(cls, stored: StoredContent) -> Content:
        return cls(b64decode(stored[0]), *stored[1:])

    def _each_mark(self, start: int = 0) -> Iterator[bytes]:
        places = range(start, len(self.marks), _MARK_BYTES)
        return (self.marks[at : at + _MARK_BYTES] for at in places)


def _continued(checksum: int, text: bytes | memoryview) -> int:
    return crc32(text, checksum >> 32) << 32 | adler32(text, checksum & 0xFFFFFFFF)


def _marked(after: int, up_to: int) -> Iterator[int]:
    while True:
        step = 1 << max(after.bit_length() - _MARKED_BITS, 0)
        if (after := (after // step + 1) * step) > up_to:
            return
        yield after


def is_start_of(short: Content, text: Iterable[bytes], start: Content) -> bool:
    """Whether `text` bears out marks that said so. A text that has since changed cannot object."""
    for piece in text:
        start = start.extended(memoryview(piece)[: short.size - start.size])
        if start.size == short.size:
            return start == short or not start.marks.startswith(short.marks)
    return True


class Known[Owner: Hashable]:
    """Contents, each with whatever it is the content of."""

    def __init__(self, contents: Iterable[tuple[Content, Owner]] = ()) -> None:
        self._owners: dict[Content, dict[Owner, None]] = {}
        self._sorted: list[Content] = []
        self._sizes: defaultdict[bytes, Counter[int]] = defaultdict(Counter)  # By last mark.
        for content, owner in contents:
            self.add(content, owner)

    def __bool__(self) -> bool:
        return bool(self._owners)

    def owners(self, content: Content) -> Iterator[Owner]:
        """The last to be added comes first."""
        return reversed(self._owners.get(content, {}))

    def add(self, content: Content, owner: Owner) -> None:
        if content.size and content not in self._owners:
            self._owners[content] = {}
            self._sizes[content.marks[-_MARK_BYTES:]][content.size] += 1
            insort(self._sorted, content)
        self._owners.get(content, {})[owner] = None

    def remove(self, content: Content, owner: Owner) -> None:
        self._owners.get(content, {}).pop(owner, None)
        if self._owners.get(content) == {}:
            del self._owners[content], self._sorted[bisect_left(self._sorted, content)]
            mark = content.marks[-_MARK_BYTES:]
            self._sizes[mark] -= Counter([content.size])
            if not self._sizes[mark]:
                del self._sizes[mark]

    def ending_in(self, before: Content, text: bytes, after: Content) -> Iterator[Content]:
        """Those that `before` becomes on its way through `text` to `after`, shortest first."""
        marks = [before.marks[-_MARK_BYTES:], *after._each_mark(len(before.marks))]
        sizes = {size for mark in marks for size in self._sizes.get(mark, ())}
        so_far = before
        for size in sorted(it for it in sizes if before.size <= it <= after.size):
            so_far = so_far.extended(
                memoryview(text)[so_far.size - before.size : size - before.size]
            )
            if so_far in self._owners:
                yield so_far

    def longer_than(self, content: Content) -> Content | None:
        """One that has all of its marks, and goes on."""
        beyond = bisect_left(self._sorted, Content(content.marks + b"\xff" * (_MARK_BYTES + 1)))
        for place in range(beyond - 1, -1, -1):
            other = self._sorted[place]
            if not other.marks.startswith(content.marks):
                break
            if other.size > content.size and other.lines >= content.lines:
                return other
        return None

    def holding(self, whole: Content) -> Content | None:
        """The same for a text that has ended, so that its last line counts without its end."""
        if whole.lines >> _MARKED_BITS or whole.ends_at_mark:
            return self.longer_than(whole)
        ended = whole.extended(b"\n")
        return ended if ended in self._owners else self.longer_than(ended)


class Comparison[Owner: Hashable]:
    """Holds one text against what is known, a piece at a time."""

    def __init__(self, known: Known[Owner], content: Content, varied_from: int | None = None):
        self.known, self.content = known, content
        self.passed: list[Content] = []  # What it starts with, shortest first.
        self.varied_from = varied_from  # The size from which agreeing with it is no chance.
        self._top = b""

    def feed(self, text: bytes) -> None:
        before, self.content = self.content, self.content.extended(text)
        found = self.known.ending_in(before, text, self.content)
        self.passed = list(dict.fromkeys([*self.passed, *found]))
        if self.varied_from is None and len(self._top) == before.size < _VARIETY_WITHIN:
            self._top += text[:_VARIETY_WITHIN]
            self.varied_from = varied_from(self._top)
            self._top = self._top if self.varied_from is None else b""

    def is_telling(self, size: int) -> bool:
        """Whether another text that agrees with so much of this one must be the same."""
        return self.varied_from is not None and size >= self.varied_from


def varied_from(top: bytes) -> int | None:
    distinct, variety, size = set(), 0, 0
    for line in top[:_VARIETY_WITHIN].splitlines(keepends=True):
        size += len(line)
        if line not in distinct:
            distinct.add(line)
            if (variety := variety + len(line)) >= _VARIETY:
                return size
    return None
