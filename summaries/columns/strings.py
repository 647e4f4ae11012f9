"""A column of byte strings that points into a buffer instead of copying from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .jit import Array, byte_at, copy_bytes, differ_32, inline, kernel, prefetch, word_at

type Buffer = bytes | Array | pa.Buffer

# _KEEP[n] masks the first n of sixteen bytes, as two words.
_KEEP = np.tril(np.full((17, 16), 255, np.uint8), -1).ravel()


def as_bytes(buffer: Buffer) -> Array:
    """A read-only view. Numba would compile each kernel again for a writable one."""
    view = np.frombuffer(buffer, np.uint8)
    view.flags.writeable = False
    return view


def padded(strings: Strings) -> Strings:
    """With room after the last string, which lets kernels compare it 32 bytes at a time."""
    return Strings(as_bytes(strings.data.tobytes() + bytes(32)), strings.starts, strings.ends)


def running_total(sizes: Array) -> Array:
    """Where each of these consecutive pieces starts, and where the last one ends."""
    edges = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=edges[1:])
    return edges


def extended(array: Array, size: int, fill: int = 0) -> Array:
    """With at least this size. It doubles, so that growing a little at a time is cheap."""
    if size <= len(array):
        return array
    return np.concatenate([array, np.full(max(size - len(array), len(array)), fill, array.dtype)])


def ranges(starts: Array, sizes: Array) -> Array:
    """The numbers of several ranges, one after another."""
    edges = running_total(sizes)
    return np.asarray(np.repeat(starts - edges[:-1], sizes) + np.arange(edges[-1]))


@dataclass(frozen=True, slots=True)
class Strings:
    """String `i` is `data[starts[i]:ends[i]]`."""

    data: Array
    starts: Array
    ends: Array

    @classmethod
    def consecutive(cls, buffer: Buffer, sizes: Array) -> Strings:
        edges = running_total(sizes)
        return cls(as_bytes(buffer), edges[:-1], edges[1:])

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> Strings:
        return cls.consecutive(b"".join(strings), np.fromiter(map(len, strings), np.int64))

    @classmethod
    def blank(cls, count: int) -> Strings:
        zeros = np.zeros(count, np.int64)
        return cls(as_bytes(b""), zeros, zeros)

    @classmethod
    def from_arrow(cls, array: pa.Array, null: bytes = b"") -> Strings:
        """Views a string or binary array, with `null` in place of its nulls."""
        if array.type not in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
            array = array.cast(pa.large_binary())
        if array.null_count:
            array = array.cast(pa.large_binary()).fill_null(null)
        if not len(array):
            return cls.blank(0)
        _, offsets, data = array.buffers()
        width = np.int32 if array.type in (pa.string(), pa.binary()) else np.int64
        edges = np.frombuffer(offsets, width)[array.offset : array.offset + len(array) + 1]
        edges = edges.astype(np.int64)
        return cls(as_bytes(data or b""), edges[:-1], edges[1:])

    @classmethod
    def concat(cls, columns: Sequence[Strings]) -> Strings:
        """Back to back, in a buffer that holds nothing else."""
        target = np.empty(sum(it.nbytes for it in columns), np.uint8)
        edges, done = np.zeros(sum(map(len, columns)) + 1, np.int64), 0
        for column in columns:
            _pack(column.data, column.starts, column.ends, target, edges[done:])
            done += len(column)
        return cls(as_bytes(target), edges[:-1], edges[1:])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Array) -> Strings:
        return Strings(self.data, self.starts[rows], self.ends[rows])

    def __reduce__(self) -> tuple[object, ...]:
        return Strings.consecutive, (self.packed().data.tobytes(), self.sizes)

    @property
    def sizes(self) -> Array:
        return np.subtract(self.ends, self.starts)

    @property
    def nbytes(self) -> int:
        """Of the text alone."""
        return _total_size(self.starts, self.ends)

    def repeated(self, count: int) -> Strings:
        """If it is a single string, that many of it."""
        if len(self) != 1:
            return self
        return Strings(self.data, np.full(count, self.starts[0]), np.full(count, self.ends[0]))

    def without(self, rows: Array) -> Strings:
        """With these rows empty."""
        if not len(rows):
            return self
        ends = self.ends.copy()
        ends[rows] = self.starts[rows]
        return Strings(self.data, self.starts, ends)

    def replaced(self, rows: Array, others: Strings) -> Strings:
        """With one of the others in each of these rows."""
        if not len(rows):
            return self
        starts, ends = self.starts.copy(), self.ends.copy()
        starts[rows], ends[rows] = others.starts + len(self.data), others.ends + len(self.data)
        return Strings(as_bytes(np.concatenate([self.data, others.data])), starts, ends)

    def packed(self) -> Strings:
        """The same strings, back to back in a buffer that holds nothing else."""
        if not len(self):
            return Strings.blank(0)
        if not _are_consecutive(self.starts, self.ends):
            return Strings.concat([self])
        first, data = self.starts[0], self.data[self.starts[0] : self.ends[-1]]
        if not first:
            return Strings(data, self.starts, self.ends)
        return Strings(data, self.starts - first, self.ends - first)

    def copy_to(self, target: Array, places: Array) -> None:
        _copy_to(self.data, self.starts, self.ends, target, places)

    def to_arrow(self, kind: pa.DataType = pa.large_binary()) -> pa.Array:  # noqa: B008
        packed = self.packed()
        buffers = [None, pa.py_buffer(np.append(0, packed.ends)), pa.py_buffer(packed.data)]
        return pa.Array.from_buffers(kind, len(self), buffers)

    def to_list(self) -> list[bytes]:
        packed = self.packed()
        data = packed.data.tobytes()
        pairs = zip(packed.starts.tolist(), packed.ends.tolist(), strict=True)
        return [data[start:end] for start, end in pairs]


@kernel
def _total_size(starts: Array, ends: Array) -> int:
    total = 0
    for row in range(starts.size):
        total += ends[row] - starts[row]
    return total


@kernel
def _are_consecutive(starts: Array, ends: Array) -> bool:
    for row in range(starts.size - 1):  # noqa: SIM110
        if ends[row] != starts[row + 1]:
            return False
    return True


@kernel
def _pack(data: Array, starts: Array, ends: Array, target: Array, edges: Array) -> None:
    """From `edges[0]`."""
    at = edges[0]
    for row in range(starts.size):
        prefetch(data, starts[np.uint64(min(row + 16, starts.size - 1))])
        start, size = starts[row], ends[row] - starts[row]
        if size <= 32 and start + 32 <= data.size and at + 32 <= target.size:
            copy_bytes(target, at, data, start, 32)  # A fixed size compiles to one move.
        else:
            copy_bytes(target, at, data, start, size)
        edges[row + 1] = at = at + size


@kernel
def _copy_to(data: Array, starts: Array, ends: Array, target: Array, places: Array) -> None:
    for row in range(starts.size):
        copy_bytes(target, places[row], data, starts[row], ends[row] - starts[row])


@inline
def short_words(data: Array, start: int, size: int) -> tuple[int, int]:
    """Up to sixteen bytes as two zero-padded words."""
    if start + 16 <= len(data):
        return (
            word_at(data, start) & word_at(_KEEP, size * 16),
            word_at(data, start + 8) & word_at(_KEEP, size * 16 + 8),
        )
    low = high = 0
    for i in range(size):
        if i < 8:
            low |= byte_at(data, start + i) << (8 * i)
        else:
            high |= byte_at(data, start + i) << (8 * i - 64)
    return low, high


@inline
def same_bytes(a: Array, a_at: int, b: Array, b_at: int, size: int) -> bool:
    if a_at + size + 32 <= len(a) and b_at + size + 32 <= len(b):
        differs = 0
        while size > 32:
            differs |= differ_32(a, a_at, b, b_at)
            a_at, b_at, size = a_at + 32, b_at + 32, size - 32
        return not differs | (differ_32(a, a_at, b, b_at) & ((1 << size) - 1))
    while size and byte_at(a, a_at + size - 1) == byte_at(b, b_at + size - 1):
        size -= 1
    return not size
