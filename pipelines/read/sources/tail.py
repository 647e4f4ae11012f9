"""Reads the text of one file as it grows, and notices when what it has read is overwritten."""

import os
from collections import OrderedDict
from collections.abc import Iterator

from heavyhitters.pipelines.plan.input import Input

from .compression import MAGIC_BYTES, Decompressor, compression_of, may_become_archive
from .listing import File
from .text import BLOCK_BYTES, Transcoder

type Inode = tuple[int, int]

_MOST_OPEN = 64
_EDGE_BYTES = 256


class OverwrittenError(Exception):
    """The file has been truncated, though it may have grown back."""


class Descriptors:
    """Keeps the files open that were read last, so that they can be read once moved or deleted."""

    def __init__(self) -> None:
        self._open: OrderedDict[Inode, int] = OrderedDict()

    def of(self, file: File) -> int:
        if file.inode not in self._open:
            descriptor = os.open(file.path, os.O_RDONLY | os.O_NONBLOCK)
            if File.of(file.name, os.fstat(descriptor)).inode != file.inode:
                os.close(descriptor)
                raise FileNotFoundError(file.path)
            self._open[file.inode] = descriptor
            if len(self._open) > _MOST_OPEN:
                self.close(next(iter(self._open)))
        self._open.move_to_end(file.inode)
        return self._open[file.inode]

    def status(self, inode: Inode) -> os.stat_result | None:
        return os.fstat(self._open[inode]) if inode in self._open else None

    def close(self, inode: Inode) -> None:
        if inode in self._open:
            os.close(self._open.pop(inode))


class Tail:
    """Gives UTF-8. `file` is kept up to date by whoever sees it renamed."""

    def __init__(self, source: Input, descriptors: Descriptors, file: File) -> None:
        self.source, self.descriptors, self.file = source, descriptors, file
        self.offset = 0  # In the file,
        self.size = 0  # and in its text.
        self.at_end = False
        self._first = self._last = b""  # Of the bytes before the offset.
        self._transcode = Transcoder(source, file.name)
        self._archive: Decompressor | None = None

    @property
    def is_archive(self) -> bool:
        return self._archive is not None

    @property
    def is_whole_archive(self) -> bool:
        return self.at_end and self._archive is not None and self._archive.is_whole

    @property
    def is_cut_archive(self) -> bool:
        return self.at_end and self._archive is not None and not self._archive.is_whole

    def read(self, most: int = BLOCK_BYTES) -> bytes:
        """The text of up to so many more bytes. Raises `OSError`, or `JobError` for damage."""
        if not self.offset:
            head = self._at(0, MAGIC_BYTES)
            if may_become_archive(head):
                self.at_end = True
                return b""
            if packed := compression_of(head):
                self._archive = Decompressor(packed, self.file.name)
        data = self._archive.read(self._next, most) if self._archive else self._next(most)
        self.at_end = len(data) < most
        text = data and self._transcode(data)
        self.size += len(text)
        return text

    def rest(self) -> Iterator[bytes]:
        while not self.at_end:
            yield self.read()

    def from_top(self) -> Tail:
        return Tail(self.source, self.descriptors, self.file)

    def back_at(self, size: int) -> Tail:
        """One that goes on after so much of the text, which ends with a whole character."""
        if size == self.size:
            return self
        tail = self.from_top()
        if size and self.source.is_utf8 and not self._archive:
            tail._transcode, tail.size, tail.offset = (
                self._transcode,
                size,
                self.offset - self.size + size,
            )
            tail._first = self._first[: tail.offset]
            tail._last = self._at(max(tail.offset - _EDGE_BYTES, 0), min(tail.offset, _EDGE_BYTES))
        while tail.size < size and not tail.at_end:
            tail.read(min(max((size - tail.size) // _widening(self.source), 1), BLOCK_BYTES))
        if tail.size != size:
            raise OverwrittenError
        return tail

    def _next(self, size: int) -> bytes:
        data = self._at(self.offset, size)
        # Checked after the read, so that the data cannot be of what has replaced the text.
        last = self._at(self.offset - len(self._last), len(self._last))
        if last != self._last or self._at(0, len(self._first)) != self._first:
            raise OverwrittenError
        self._first += data[: _EDGE_BYTES - len(self._first)]
        self._last = (self._last + data[-_EDGE_BYTES:])[-_EDGE_BYTES:]
        self.offset += len(data)
        return data

    def _at(self, offset: int, size: int) -> bytes:
        return os.pread(self.descriptors.of(self.file), size, offset)


def _widening(source: Input) -> int:
    """The most UTF-8 that a byte can become."""
    return 1 if source.is_utf8 else 4
